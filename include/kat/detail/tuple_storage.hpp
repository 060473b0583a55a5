// How a tuple stores its elements, and which other types count as tuples.
#ifndef KAT_DETAIL_TUPLE_STORAGE_HPP
#define KAT_DETAIL_TUPLE_STORAGE_HPP

#include <kat/pair.hpp>

#if KAT_HAS_STD
#include <tuple>
#endif

namespace kat {

template <typename... Ts>
class tuple;
template <typename... Ts>
struct tuple_types {};

namespace detail {

template <size_t I, typename... Ts>
struct type_at;
template <typename T, typename... Rest>
struct type_at<0, T, Rest...> : identity<T> {};
template <size_t I, typename T, typename... Rest>
struct type_at<I, T, Rest...> : type_at<I - 1, Rest...> {};

struct from_elements {};

// One element. Copying stays trivial for values; an empty class takes no room; assignment goes through a reference.
template <size_t I, typename T, bool Empty = __is_empty(T) && !__is_final(T)>
struct tuple_leaf {
    T value;
    KAT_ANY_SPACE
    constexpr KAT_FHD tuple_leaf() : value() {}
    KAT_ANY_SPACE
    template <typename U>
    constexpr KAT_FHD tuple_leaf(from_elements, U &&x) : value(detail::forward<U>(x)) {}
    constexpr KAT_FHD T &get() noexcept { return value; }
    constexpr KAT_FHD const T &get() const noexcept { return value; }
};

template <size_t I, typename T>
struct tuple_leaf<I, T, true> : private remove_cv_t<T> {
    using base = remove_cv_t<T>;
    KAT_ANY_SPACE
    constexpr KAT_FHD tuple_leaf() : base() {}
    KAT_ANY_SPACE
    template <typename U>
    constexpr KAT_FHD tuple_leaf(from_elements, U &&x) : base(detail::forward<U>(x)) {}
    constexpr KAT_FHD T &get() noexcept { return *this; }
    constexpr KAT_FHD const T &get() const noexcept { return *this; }
};

template <size_t I, typename T>
struct tuple_leaf<I, T &, false> {
    T &value;
    constexpr KAT_FHD tuple_leaf(from_elements, T &x) : value(x) {}
    tuple_leaf(const tuple_leaf &) = default;
    KAT_ANY_SPACE
    constexpr KAT_FHD tuple_leaf &operator=(const tuple_leaf &other) { return value = other.value, *this; }
    constexpr KAT_FHD T &get() const noexcept { return value; }
};

template <size_t I, typename T>
struct tuple_leaf<I, T &&, false> : tuple_leaf<I, T &> {
    constexpr KAT_FHD tuple_leaf(from_elements tag, T &&x) : tuple_leaf<I, T &>(tag, x) {}
};

template <typename Indices, typename... Ts>
struct tuple_storage;
template <size_t... I, typename... Ts>
struct tuple_storage<index_sequence<I...>, Ts...> : tuple_leaf<I, Ts>... {
    KAT_ANY_SPACE
    constexpr KAT_FHD tuple_storage() : tuple_leaf<I, Ts>()... {}
    KAT_ANY_SPACE
    template <typename... Us>
    constexpr KAT_FHD tuple_storage(from_elements, Us &&...xs)
        : tuple_leaf<I, Ts>(from_elements{}, detail::forward<Us>(xs))... {}
};

// The element types of anything that a tuple can be built from, assigned from or compared with.
template <typename T>
struct tuple_like {};
template <typename... Ts>
struct tuple_like<tuple<Ts...>> : identity<tuple_types<Ts...>> {};
template <typename... Ts>
struct tuple_like<tuple_types<Ts...>> : identity<tuple_types<Ts...>> {};
template <typename A, typename B>
struct tuple_like<pair<A, B>> : identity<tuple_types<A, B>> {};
#if KAT_HAS_STD
template <typename... Ts>
struct tuple_like<std::tuple<Ts...>> : identity<tuple_types<Ts...>> {};
template <typename A, typename B>
struct tuple_like<std::pair<A, B>> : identity<tuple_types<A, B>> {};
#endif
template <typename T>
using types_of = typename tuple_like<remove_cvref_t<T>>::type;

// The type of get<I>(forward<Source>(source)) for an element of type T.
template <typename Source, typename T>
struct element_as : identity<T &&> {};
template <typename Source, typename T>
struct element_as<Source &, T> : identity<T &> {};
template <typename Source, typename T>
struct element_as<const Source &, T> : identity<const T &> {};
template <typename Source, typename T>
struct element_as<const Source, T> : identity<const T &&> {};

template <typename To, typename From>
struct can_construct : bool_constant<__is_constructible(To, From)> {};
template <typename To, typename From>
struct can_convert : is_convertible<From, To> {};
template <typename To, typename From>
struct can_assign : bool_constant<__is_assignable(To &, From)> {};

// Whether two lists are equally long, and Test holds for each pair.
template <template <typename, typename> class Test, typename Source, typename Tos, typename Froms, typename = void>
struct each_pair : false_type {};
template <template <typename, typename> class Test, typename Source, typename... Tos, typename... Froms>
struct each_pair<Test, Source, tuple_types<Tos...>, tuple_types<Froms...>,
                 enable_if_t<sizeof...(Tos) == sizeof...(Froms), void>>
    : conjunction<Test<Tos, typename element_as<Source, Froms>::type>...> {};

template <template <typename, typename> class Test, typename To, typename From, typename = void>
struct each_element : false_type {};
template <template <typename, typename> class Test, typename To, typename From>
struct each_element<Test, To, From, decltype(void(types_of<To>{}), void(types_of<From>{}))>
    : each_pair<Test, From, types_of<To>, types_of<From>> {};

template <typename From, typename To>
struct tuple_convertible : each_element<can_convert, To, From> {};
template <typename Target, typename From>
struct tuple_assignable : each_element<can_assign, Target, From> {};

// Finds kat::get or std::get.
KAT_ANY_SPACE
template <size_t I, typename Tuple>
constexpr KAT_FHD decltype(auto) element(Tuple &&t) noexcept {
    using kat::get;
    return get<I>(detail::forward<Tuple>(t));
}

} // namespace detail
} // namespace kat

#endif
