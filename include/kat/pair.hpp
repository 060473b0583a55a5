// std::pair for host and device.
#ifndef KAT_PAIR_HPP
#define KAT_PAIR_HPP

#include <kat/detail/tuple_protocol.hpp>
#include <kat/reference_wrapper.hpp>

namespace kat {

#if KAT_HAS_STD
using std::add_const_t;
using std::add_cv_t;
using std::add_lvalue_reference_t;
using std::add_pointer_t;
using std::add_rvalue_reference_t;
using std::add_volatile_t;
using std::common_type_t;
using std::conditional_t;
using std::decay_t;
using std::enable_if_t;
using std::make_signed_t;
using std::make_unsigned_t;
using std::remove_all_extents_t;
using std::remove_const_t;
using std::remove_cv_t;
using std::remove_extent_t;
using std::remove_pointer_t;
using std::remove_reference_t;
using std::remove_volatile_t;
using std::underlying_type_t;
#else
using detail::common_type_t;
using detail::conditional_t;
using detail::decay_t;
using detail::make_unsigned_t;
using detail::remove_cv_t;
using detail::remove_reference_t;
template <bool Condition, typename T = void>
using enable_if_t = detail::enable_if_t<Condition, T>;
#endif

template <typename T, typename = void>
struct is_nothrow_swappable : false_type {};
template <typename T>
struct is_nothrow_swappable<T, detail::enable_if_t<__is_constructible(T, T &&) && __is_assignable(T &, T &&), void>>
    : bool_constant<noexcept(swap(detail::declval<T &>(), detail::declval<T &>()))> {};

template <typename T1, typename T2>
struct pair {
    using first_type = T1;
    using second_type = T2;
    using this_type = pair;

    T1 first;
    T2 second;

  private:
    template <typename U1, typename U2>
    using if_constructible = detail::enable_if_t<__is_constructible(T1, U1) && __is_constructible(T2, U2)>;

  public:
    KAT_ANY_SPACE
    constexpr KAT_FHD pair() : first(), second() {}
    KAT_ANY_SPACE
    constexpr KAT_FHD pair(const T1 &x, const T2 &y) : first(x), second(y) {}
    KAT_ANY_SPACE
    template <typename U1 = T1, typename U2 = T2, if_constructible<U1 &&, U2 &&> = 0>
    constexpr KAT_FHD pair(U1 &&x, U2 &&y) : first(detail::forward<U1>(x)), second(detail::forward<U2>(y)) {}
    template <typename U1, typename U2, if_constructible<const U1 &, const U2 &> = 0>
    constexpr KAT_FHD pair(const pair<U1, U2> &other) : pair(other.first, other.second) {}
    template <typename U1, typename U2, if_constructible<U1 &&, U2 &&> = 0>
    constexpr KAT_FHD pair(pair<U1, U2> &&other)
        : pair(detail::forward<U1>(other.first), detail::forward<U2>(other.second)) {}

    // A pair of references has no implicit assignment, and these take its place.
    KAT_ANY_SPACE
    template <typename U1, typename U2>
    constexpr KAT_FHD pair &operator=(const pair<U1, U2> &other) {
        first = other.first;
        second = other.second;
        return *this;
    }
    KAT_ANY_SPACE
    template <typename U1, typename U2>
    constexpr KAT_FHD pair &operator=(pair<U1, U2> &&other) {
        first = detail::forward<U1>(other.first);
        second = detail::forward<U2>(other.second);
        return *this;
    }

    constexpr KAT_FHD void swap(pair &other) {
        detail::swap_values(first, other.first);
        detail::swap_values(second, other.second);
    }
};

#if __cplusplus >= 201703L
template <typename T1, typename T2>
KAT_DEDUCTION_GUIDE pair(T1, T2)->pair<T1, T2>;
#endif

template <typename T1, typename T2>
constexpr KAT_FHD void swap(pair<T1, T2> &a, pair<T1, T2> &b) {
    a.swap(b);
}

KAT_ANY_SPACE
template <typename T1, typename T2>
constexpr KAT_FHD pair<detail::stored_t<T1>, detail::stored_t<T2>> make_pair(T1 &&x, T2 &&y) {
    return {detail::forward<T1>(x), detail::forward<T2>(y)};
}

KAT_ANY_SPACE
template <typename T1, typename T2>
constexpr KAT_FHD bool operator==(const pair<T1, T2> &a, const pair<T1, T2> &b) {
    return a.first == b.first && a.second == b.second;
}
KAT_ANY_SPACE
template <typename T1, typename T2>
constexpr KAT_FHD bool operator<(const pair<T1, T2> &a, const pair<T1, T2> &b) {
    return a.first < b.first || (!(b.first < a.first) && a.second < b.second);
}
KAT_DERIVED_COMPARISONS((typename T1, typename T2), (pair<T1, T2>), (pair<T1, T2>))

namespace detail {
template <typename Pair>
constexpr KAT_FHD auto &pair_member(Pair &p, integral_constant<size_t, 0>) noexcept {
    return p.first;
}
template <typename Pair>
constexpr KAT_FHD auto &pair_member(Pair &p, integral_constant<size_t, 1>) noexcept {
    return p.second;
}
} // namespace detail

template <size_t I, typename T1, typename T2>
constexpr KAT_FHD auto &get(pair<T1, T2> &p) noexcept {
    return detail::pair_member(p, integral_constant<size_t, I>{});
}
template <size_t I, typename T1, typename T2>
constexpr KAT_FHD auto &get(const pair<T1, T2> &p) noexcept {
    return detail::pair_member(p, integral_constant<size_t, I>{});
}
template <size_t I, typename T1, typename T2>
constexpr KAT_FHD detail::conditional_t<I == 0, T1, T2> &&get(pair<T1, T2> &&p) noexcept {
    return detail::forward<detail::conditional_t<I == 0, T1, T2>>(kat::get<I>(p));
}

} // namespace kat

KAT_TUPLE_PROTOCOL((typename T1, typename T2), (kat::pair<T1, T2>), (kat::detail::conditional_t<I == 0, T1, T2>), 2)

#endif
