// std::tuple for host and device. It can be built from, assigned from and compared with kat's and std's tuples and
// pairs.
#ifndef KAT_TUPLE_HPP
#define KAT_TUPLE_HPP

#include <kat/detail/tuple_storage.hpp>

KAT_TUPLE_PROTOCOL((typename... Ts), (kat::tuple<Ts...>), (typename kat::detail::type_at<I, Ts...>::type),
                   sizeof...(Ts))
KAT_TUPLE_PROTOCOL((typename... Ts), (kat::tuple_types<Ts...>), (typename kat::detail::type_at<I, Ts...>::type),
                   sizeof...(Ts))

namespace kat {

// The position of the one T in a tuple or a tuple_types.
template <typename T, typename List>
struct tuple_index : tuple_index<T, detail::types_of<List>> {};
template <typename T>
struct tuple_index<T, tuple_types<>> {
    static_assert(sizeof(detail::identity<T>) == 0, "kat: the tuple has no element of this type");
    static constexpr size_t index = 0;
};
template <typename T, typename... Rest>
struct tuple_index<T, tuple_types<T, Rest...>> {
    static_assert(!is_any_of<T, Rest...>::value, "kat: the tuple has several elements of this type");
    static constexpr size_t index = 0;
};
template <typename T, typename First, typename... Rest>
struct tuple_index<T, tuple_types<First, Rest...>> {
    static constexpr size_t index = 1 + tuple_index<T, tuple_types<Rest...>>::index;
};

namespace detail {

struct tuple_access {
    template <size_t I, typename... Ts>
    static constexpr KAT_FHD auto &get(tuple<Ts...> &t) noexcept {
        return static_cast<tuple_leaf<I, tuple_element_t<I, tuple<Ts...>>> &>(t.storage_).get();
    }
    template <size_t I, typename... Ts>
    static constexpr KAT_FHD auto &get(const tuple<Ts...> &t) noexcept {
        return static_cast<const tuple_leaf<I, tuple_element_t<I, tuple<Ts...>>> &>(t.storage_).get();
    }
};

// A braced list is evaluated in order.
struct in_order {
    template <typename... Ts>
    constexpr KAT_FHD in_order(Ts...) {}
};

} // namespace detail

template <size_t I, typename... Ts>
constexpr KAT_FHD tuple_element_t<I, tuple<Ts...>> &get(tuple<Ts...> &t) noexcept {
    return detail::tuple_access::get<I>(t);
}
template <size_t I, typename... Ts>
constexpr KAT_FHD const_tuple_element_t<I, tuple<Ts...>> &get(const tuple<Ts...> &t) noexcept {
    return detail::tuple_access::get<I>(t);
}
template <size_t I, typename... Ts>
constexpr KAT_FHD tuple_element_t<I, tuple<Ts...>> &&get(tuple<Ts...> &&t) noexcept {
    return detail::forward<tuple_element_t<I, tuple<Ts...>>>(kat::get<I>(t));
}
template <size_t I, typename... Ts>
constexpr KAT_FHD const_tuple_element_t<I, tuple<Ts...>> &&get(const tuple<Ts...> &&t) noexcept {
    return detail::forward<const_tuple_element_t<I, tuple<Ts...>>>(kat::get<I>(t));
}
template <typename T, typename Tuple, typename List = detail::types_of<Tuple>>
constexpr KAT_FHD decltype(auto) get(Tuple &&t) noexcept {
    return detail::element<tuple_index<T, List>::index>(detail::forward<Tuple>(t));
}

template <typename... Ts>
class tuple {
  private:
    using indices = make_index_sequence<sizeof...(Ts)>;
    template <typename... Us>
    using is_self = detail::is_same<tuple_types<tuple>, tuple_types<detail::remove_cvref_t<Us>...>>;
    template <template <typename, typename> class Test, typename... Us>
    using takes = conjunction<bool_constant<sizeof...(Us) != 0 && !is_self<Us...>::value>,
                              detail::each_pair<Test, tuple, tuple_types<Ts...>, tuple_types<Us...>>>;

    friend struct detail::tuple_access;
    detail::tuple_storage<indices, Ts...> storage_;

    KAT_ANY_SPACE
    template <typename Other, size_t... I>
    constexpr KAT_FHD tuple(detail::from_elements tag, index_sequence<I...>, Other &&other)
        : storage_(tag, detail::element<I>(detail::forward<Other>(other))...) {
        (void)other;
    }
    KAT_ANY_SPACE
    template <typename Other, size_t... I>
    constexpr KAT_FHD void assign(Other &&other, index_sequence<I...>) {
        detail::in_order{(void(kat::get<I>(*this) = detail::element<I>(detail::forward<Other>(other))), 0)...};
        (void)other;
    }
    template <size_t... I>
    constexpr KAT_FHD void swap(tuple &other, index_sequence<I...>) {
        detail::in_order{(detail::swap_values(kat::get<I>(*this), kat::get<I>(other)), 0)...};
        (void)other;
    }
#if KAT_HAS_STD
    template <size_t... I>
    std::tuple<Ts...> to_std(index_sequence<I...>) const {
        return std::tuple<Ts...>(kat::get<I>(*this)...);
    }
#endif

  public:
    KAT_ANY_SPACE
    constexpr KAT_FHD tuple() : storage_() {}
    KAT_ANY_SPACE
    template <bool Any = sizeof...(Ts) != 0, detail::enable_if_t<Any> = 0>
    constexpr KAT_FHD tuple(const Ts &...xs) : storage_(detail::from_elements{}, xs...) {}
    KAT_ANY_SPACE
    template <typename... Us, detail::enable_if_t<takes<detail::can_convert, Us...>::value> = 0>
    constexpr KAT_FHD tuple(Us &&...xs) : storage_(detail::from_elements{}, detail::forward<Us>(xs)...) {}
    KAT_ANY_SPACE
    template <typename... Us, detail::enable_if_t<takes<detail::can_construct, Us...>::value &&
                                                  !takes<detail::can_convert, Us...>::value> = 0>
    constexpr KAT_FHD explicit tuple(Us &&...xs) : storage_(detail::from_elements{}, detail::forward<Us>(xs)...) {}
    // A one-element tuple that could hold `other` whole does that instead.
    template <typename Other, detail::enable_if_t<conjunction<
                                  negation<is_self<Other>>, detail::each_element<detail::can_construct, tuple, Other>,
                                  negation<takes<detail::can_construct, Other>>>::value> = 0>
    constexpr KAT_FHD tuple(Other &&other) : tuple(detail::from_elements{}, indices{}, detail::forward<Other>(other)) {}

    template <
        typename Other,
        detail::enable_if_t<conjunction<negation<is_self<Other>>, detail::tuple_assignable<tuple, Other>>::value> = 0>
    constexpr KAT_FHD tuple &operator=(Other &&other) {
        assign(detail::forward<Other>(other), indices{});
        return *this;
    }

    constexpr KAT_FHD void swap(tuple &other) {
        swap(other, indices{});
    }

#if KAT_HAS_STD
    operator std::tuple<Ts...>() const {
        return to_std(indices{});
    }
#endif
};

#if __cplusplus >= 201703L
template <typename... Ts>
KAT_DEDUCTION_GUIDE tuple(Ts...)->tuple<Ts...>;
#endif

template <typename... Ts>
constexpr KAT_FHD void swap(tuple<Ts...> &a, tuple<Ts...> &b) {
    a.swap(b);
}

KAT_ANY_SPACE
template <typename... Ts>
constexpr KAT_FHD tuple<detail::stored_t<Ts>...> make_tuple(Ts &&...xs) {
    return tuple<detail::stored_t<Ts>...>(detail::forward<Ts>(xs)...);
}
template <typename... Ts>
constexpr KAT_FHD tuple<Ts &&...> forward_as_tuple(Ts &&...xs) noexcept {
    return tuple<Ts &&...>(detail::forward<Ts>(xs)...);
}
template <typename... Ts>
constexpr KAT_FHD tuple<Ts &...> tie(Ts &...xs) noexcept {
    return tuple<Ts &...>(xs...);
}

namespace detail {

template <typename = void>
struct ignore_t {
    template <typename T>
    constexpr KAT_FHD const ignore_t &operator=(const T &) const {
        return *this;
    }
};

template <typename T>
struct is_kat_tuple : false_type {};
template <typename... Ts>
struct is_kat_tuple<tuple<Ts...>> : true_type {};
template <typename A, typename B>
using if_comparable_tuples = enable_if_t<(is_kat_tuple<A>::value || is_kat_tuple<B>::value) &&
                                         tuple_size<types_of<A>>::value == tuple_size<types_of<B>>::value>;

// Comparisons of the last `Left` elements.
template <size_t Left>
struct tuple_tail {
    KAT_ANY_SPACE
    template <typename A, typename B, size_t I = tuple_size<A>::value - Left>
    static constexpr KAT_FHD bool equal(const A &a, const B &b) {
        return detail::element<I>(a) == detail::element<I>(b) && tuple_tail<Left - 1>::equal(a, b);
    }
    KAT_ANY_SPACE
    template <typename A, typename B, size_t I = tuple_size<A>::value - Left>
    static constexpr KAT_FHD bool less(const A &a, const B &b) {
        return detail::element<I>(a) < detail::element<I>(b) ||
               (!(detail::element<I>(b) < detail::element<I>(a)) && tuple_tail<Left - 1>::less(a, b));
    }
};
template <>
struct tuple_tail<0> {
    template <typename A, typename B>
    static constexpr KAT_FHD bool equal(const A &, const B &) {
        return true;
    }
    template <typename A, typename B>
    static constexpr KAT_FHD bool less(const A &, const B &) {
        return false;
    }
};

template <typename T>
using indices_of = make_index_sequence<tuple_size<remove_reference_t<T>>::value>;

KAT_ANY_SPACE
template <typename A, typename B, size_t... I, size_t... J>
constexpr KAT_FHD auto join_tuples(A &&a, index_sequence<I...>, B &&b, index_sequence<J...>) {
    (void)a, (void)b;
    return tuple<tuple_element_t<I, remove_cvref_t<A>>..., tuple_element_t<J, remove_cvref_t<B>>...>(
        detail::element<I>(detail::forward<A>(a))..., detail::element<J>(detail::forward<B>(b))...);
}

template <typename Done>
constexpr KAT_FHD Done append_tuples(Done done) {
    return done;
}
KAT_ANY_SPACE
template <typename Done, typename Next, typename... Rest>
constexpr KAT_FHD auto append_tuples(Done done, Next &&next, Rest &&...rest) {
    return detail::append_tuples(
        detail::join_tuples(detail::move(done), indices_of<Done>{}, detail::forward<Next>(next), indices_of<Next>{}),
        detail::forward<Rest>(rest)...);
}

KAT_ANY_SPACE
template <typename F, typename Tuple, size_t... I>
constexpr KAT_FHD decltype(auto) apply_to_elements(F &&f, Tuple &&t, index_sequence<I...>) {
    (void)t;
    return detail::forward<F>(f)(detail::element<I>(detail::forward<Tuple>(t))...);
}

} // namespace detail

// Takes the place of a variable in `tie`.
#ifdef __CUDA_ARCH__
static __device__ const detail::ignore_t<> ignore{};
#else
static constexpr detail::ignore_t<> ignore{};
#endif

template <typename A, typename B, detail::if_comparable_tuples<A, B> = 0>
constexpr KAT_FHD bool operator==(const A &a, const B &b) {
    return detail::tuple_tail<tuple_size<A>::value>::equal(a, b);
}
template <typename A, typename B, detail::if_comparable_tuples<A, B> = 0>
constexpr KAT_FHD bool operator<(const A &a, const B &b) {
    return detail::tuple_tail<tuple_size<A>::value>::less(a, b);
}
KAT_DERIVED_COMPARISONS((typename A, typename B, detail::if_comparable_tuples<A, B> = 0), (A), (B))

template <typename... Tuples>
constexpr KAT_FHD auto tuple_cat(Tuples &&...tuples) {
    return detail::append_tuples(tuple<>(), detail::forward<Tuples>(tuples)...);
}

template <typename F, typename Tuple>
constexpr KAT_FHD decltype(auto) apply(F &&f, Tuple &&t) {
    return detail::apply_to_elements(detail::forward<F>(f), detail::forward<Tuple>(t), detail::indices_of<Tuple>{});
}

} // namespace kat

#endif
