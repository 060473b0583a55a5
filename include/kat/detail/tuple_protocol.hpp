// tuple_size and tuple_element, in `kat` and, for structured bindings, in `std`.
#ifndef KAT_DETAIL_TUPLE_PROTOCOL_HPP
#define KAT_DETAIL_TUPLE_PROTOCOL_HPP

#include <kat/utility.hpp>

#if !KAT_HAS_STD
// Declared as libcu++ declares them under NVRTC, so that both libraries can be used together.
namespace std {
template <class... T>
struct tuple_size;
template <decltype(sizeof(0)) I, class... T>
struct tuple_element;
} // namespace std
#endif

namespace kat {

// A type joins by specialising std's templates, so std::tuple and std::pair are members too.
template <typename T>
struct tuple_size : integral_constant<size_t, std::tuple_size<detail::remove_cv_t<T>>::value> {};
template <size_t I, typename T>
struct tuple_element : detail::identity<typename std::tuple_element<I, T>::type> {};
template <size_t I, typename T>
using tuple_element_t = typename tuple_element<I, T>::type;
template <size_t I, typename T>
struct tuple_element<I, const T> : detail::identity<const tuple_element_t<I, T>> {};
template <size_t I, typename T>
struct tuple_element<I, volatile T> : detail::identity<volatile tuple_element_t<I, T>> {};
template <size_t I, typename T>
struct tuple_element<I, const volatile T> : detail::identity<const volatile tuple_element_t<I, T>> {};
template <size_t I, typename T>
using const_tuple_element_t = tuple_element_t<I, const T>;
#if __cplusplus >= 201703L
template <typename T>
inline constexpr size_t tuple_size_v = tuple_size<T>::value;
#endif

} // namespace kat

#define KAT_UNPARENTHESIZE(...) __VA_ARGS__

// The first three arguments come in parentheses; the element type may depend on the index I.
#define KAT_TUPLE_PROTOCOL_FOR(qualifier, parameters, Type, Element, count)                                            \
    template <KAT_UNPARENTHESIZE parameters>                                                                           \
    struct tuple_size<qualifier KAT_UNPARENTHESIZE Type> : ::kat::integral_constant<::kat::size_t, count> {};          \
    template <::kat::size_t I, KAT_UNPARENTHESIZE parameters>                                                          \
    struct tuple_element<I, qualifier KAT_UNPARENTHESIZE Type> {                                                       \
        static_assert(I < count, "kat: the index is out of range");                                                    \
        using plain_type = KAT_UNPARENTHESIZE Element;                                                                 \
        using type = qualifier plain_type;                                                                             \
    };

#if KAT_HAS_STD
#define KAT_TUPLE_PROTOCOL(...)                                                                                        \
    namespace std {                                                                                                    \
    KAT_TUPLE_PROTOCOL_FOR(, __VA_ARGS__)                                                                              \
    }
#else
#define KAT_TUPLE_PROTOCOL(...)                                                                                        \
    namespace std {                                                                                                    \
    KAT_TUPLE_PROTOCOL_FOR(, __VA_ARGS__) KAT_TUPLE_PROTOCOL_FOR(const, __VA_ARGS__)                                   \
    }
#endif

// The four comparisons that follow from == and <.
#define KAT_DERIVED_COMPARISON(parameters, A, B, name, ...)                                                            \
    template <KAT_UNPARENTHESIZE parameters>                                                                           \
    constexpr KAT_FHD bool name(const KAT_UNPARENTHESIZE A &a, const KAT_UNPARENTHESIZE B &b) {                        \
        return __VA_ARGS__;                                                                                            \
    }
#define KAT_DERIVED_COMPARISONS(...)                                                                                   \
    KAT_DERIVED_COMPARISON(__VA_ARGS__, operator!=, !(a == b))                                                         \
    KAT_DERIVED_COMPARISON(__VA_ARGS__, operator>, b < a)                                                              \
    KAT_DERIVED_COMPARISON(__VA_ARGS__, operator<=, !(b < a))                                                          \
    KAT_DERIVED_COMPARISON(__VA_ARGS__, operator>=, !(a < b))

#endif
