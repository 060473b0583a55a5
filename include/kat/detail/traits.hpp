// The few type traits that kat needs. They are spelled out because NVRTC has no <type_traits>, and libcu++'s would
// cost more compile time than all of kat.
#ifndef KAT_DETAIL_TRAITS_HPP
#define KAT_DETAIL_TRAITS_HPP

#include <kat/detail/execution_space_specifiers.hpp>

#if KAT_HAS_STD
#include <cassert>
#include <climits>
#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>
#endif

static_assert(__cplusplus >= 201402L, "kat needs C++14 or later");

namespace kat {

using size_t = decltype(sizeof(0));
using ptrdiff_t = decltype(static_cast<char *>(nullptr) - static_cast<char *>(nullptr));

#if KAT_HAS_STD
using std::integral_constant;
#else
template <typename T, T Value>
struct integral_constant {
    static constexpr T value = Value;
    using value_type = T;
    using type = integral_constant;
    constexpr KAT_HD operator T() const noexcept { return Value; }
    constexpr KAT_HD T operator()() const noexcept { return Value; }
};
#endif

template <bool Value>
using bool_constant = integral_constant<bool, Value>;
using true_type = bool_constant<true>;
using false_type = bool_constant<false>;

namespace detail {

template <typename T>
struct identity {
    using type = T;
};
// Keeps a parameter out of template argument deduction.
template <typename T>
using identity_t = typename identity<T>::type;

template <bool Condition, typename T>
struct enable_if {};
template <typename T>
struct enable_if<true, T> : identity<T> {};
template <bool Condition, typename T = int>
using enable_if_t = typename enable_if<Condition, T>::type;

template <bool Condition, typename Then, typename Else>
struct conditional : identity<Then> {};
template <typename Then, typename Else>
struct conditional<false, Then, Else> : identity<Else> {};
template <bool Condition, typename Then, typename Else>
using conditional_t = typename conditional<Condition, Then, Else>::type;

template <typename A, typename B>
struct is_same : false_type {};
template <typename T>
struct is_same<T, T> : true_type {};

template <bool... Values>
struct bools;
template <bool... Values>
using all_true = is_same<bools<true, Values...>, bools<Values..., true>>;
template <typename T, typename... Ts>
using is_one_of = bool_constant<!all_true<!is_same<T, Ts>::value...>::value>;

template <typename T>
struct remove_reference : identity<T> {};
template <typename T>
struct remove_reference<T &> : identity<T> {};
template <typename T>
struct remove_reference<T &&> : identity<T> {};
template <typename T>
using remove_reference_t = typename remove_reference<T>::type;

template <typename T>
struct remove_cv : identity<T> {};
template <typename T>
struct remove_cv<const T> : identity<T> {};
template <typename T>
struct remove_cv<volatile T> : identity<T> {};
template <typename T>
struct remove_cv<const volatile T> : identity<T> {};
template <typename T>
using remove_cv_t = typename remove_cv<T>::type;
template <typename T>
using remove_cvref_t = remove_cv_t<remove_reference_t<T>>;

template <typename T>
struct decay : remove_cv<T> {};
template <typename T, size_t N>
struct decay<T[N]> : identity<T *> {};
template <typename R, typename... Args>
struct decay<R(Args...)> : identity<R (*)(Args...)> {};
template <typename T>
using decay_t = typename decay<remove_reference_t<T>>::type;

template <typename T>
KAT_HD T &&declval() noexcept;
template <typename T>
KAT_HD void accept(T) noexcept;

template <typename T>
constexpr KAT_FHD remove_reference_t<T> &&move(T &&x) noexcept {
    return static_cast<remove_reference_t<T> &&>(x);
}
template <typename T>
constexpr KAT_FHD T &&forward(remove_reference_t<T> &x) noexcept {
    return static_cast<T &&>(x);
}

template <typename From, typename To, typename = void>
struct is_convertible : false_type {};
template <typename From, typename To>
struct is_convertible<From, To, decltype(detail::accept<To>(detail::declval<From>()))> : true_type {};

template <typename A, typename B>
using common_type_t = decay_t<decltype(true ? detail::declval<A>() : detail::declval<B>())>;

template <typename T>
using is_integral = is_one_of<remove_cv_t<T>, bool, char, signed char, unsigned char, wchar_t, char16_t, char32_t,
                              short, unsigned short, int, unsigned, long, unsigned long, long long, unsigned long long>;
template <typename T>
using is_floating_point = is_one_of<remove_cv_t<T>, float, double>;
template <typename T>
using is_arithmetic = bool_constant<is_integral<T>::value || is_floating_point<T>::value>;

template <typename T, bool = is_arithmetic<T>::value>
struct is_signed : false_type {};
template <typename T>
struct is_signed<T, true> : bool_constant<(T(-1) < T(1))> {};

template <size_t Bytes>
using unsigned_of_size =
    conditional_t<Bytes == 1, unsigned char,
                  conditional_t<Bytes == 2, unsigned short, conditional_t<Bytes <= 4, unsigned, unsigned long long>>>;
template <typename I>
using make_unsigned_t =
    conditional_t<is_one_of<remove_cv_t<I>, long, unsigned long>::value, unsigned long, unsigned_of_size<sizeof(I)>>;

KAT_FHD void copy_bytes(void *to, const void *from, size_t size) {
#if defined(__CUDA_ARCH__) && !defined(__clang__)
    ::memcpy(to, from, size);
#else
    __builtin_memcpy(to, from, size);
#endif
}

// Written so that unsigned types draw no warning about a pointless comparison.
template <typename T>
constexpr KAT_FHD bool is_negative(T x) noexcept {
    return !(x > T(0)) && x != T(0);
}

template <typename I>
constexpr KAT_FHD I largest(identity<I>) noexcept {
    return I(make_unsigned_t<I>(~0ull) >> (is_signed<I>::value ? 1 : 0));
}
constexpr KAT_FHD float largest(identity<float>) noexcept {
    return 3.40282346638528859812e+38f;
}
constexpr KAT_FHD double largest(identity<double>) noexcept {
    return 1.79769313486231570815e+308;
}

} // namespace detail
} // namespace kat

#endif
