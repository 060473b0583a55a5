// The parts of <utility> that device code needs.
#ifndef KAT_UTILITY_HPP
#define KAT_UTILITY_HPP

#include <kat/common.hpp>

namespace kat {

#ifdef KAT_DEFINE_MOVE_AND_FORWARD
using detail::forward;
using detail::move;
#endif

// The second type parameter makes std::swap the better match wherever both are candidates.
KAT_ANY_SPACE
template <typename T, typename Same = T>
constexpr KAT_FHD detail::enable_if_t<detail::is_same<T, Same>::value, void>
swap(T &a, Same &b) noexcept(noexcept(T(detail::move(a))) &&noexcept(a = detail::move(b))) {
    T kept(detail::move(a));
    a = detail::move(b);
    b = detail::move(kept);
}

namespace detail {
// Swaps with the type's own function, if it has one.
KAT_ANY_SPACE
template <typename T>
constexpr KAT_FHD void swap_values(T &a, T &b) {
    using kat::swap;
    swap(a, b);
}
template <typename T, size_t N>
constexpr KAT_FHD void swap_values(T (&a)[N], T (&b)[N]) {
    for (size_t i = 0; i < N; i++)
        detail::swap_values(a[i], b[i]);
}
} // namespace detail

KAT_ANY_SPACE
template <typename T, typename U = T>
constexpr KAT_FHD T exchange(T &x, U &&new_value) {
    T old(detail::move(x));
    x = detail::forward<U>(new_value);
    return old;
}

template <typename T>
constexpr KAT_FHD T *addressof(T &x) noexcept {
    return __builtin_addressof(x);
}
template <typename T>
const T *addressof(const T &&) = delete;

#if KAT_HAS_STD
using std::index_sequence;
using std::integer_sequence;
using std::make_index_sequence;
using std::make_integer_sequence;
#else
template <typename T, T... Values>
struct integer_sequence {
    using value_type = T;
    static constexpr KAT_HD size_t size() noexcept { return sizeof...(Values); }
};
namespace detail {
template <typename Half, bool Odd>
struct doubled;
template <typename T, T... Values>
struct doubled<integer_sequence<T, Values...>, false>
    : identity<integer_sequence<T, Values..., T(sizeof...(Values) + Values)...>> {};
template <typename T, T... Values>
struct doubled<integer_sequence<T, Values...>, true>
    : identity<integer_sequence<T, Values..., T(sizeof...(Values) + Values)..., T(2 * sizeof...(Values))>> {};
template <typename T, size_t N>
struct counting : doubled<typename counting<T, N / 2>::type, N % 2 != 0> {};
template <typename T>
struct counting<T, 0> : identity<integer_sequence<T>> {};
} // namespace detail
template <size_t... Values>
using index_sequence = integer_sequence<size_t, Values...>;
template <typename T, T N>
using make_integer_sequence = typename detail::counting<T, N>::type;
template <size_t N>
using make_index_sequence = make_integer_sequence<size_t, N>;
#endif

namespace detail {
template <typename Sequence>
struct sequence_edits;
template <typename T, T... Values>
struct sequence_edits<integer_sequence<T, Values...>> {
    using counted_down = integer_sequence<T, T(sizeof...(Values) - 1 - Values)...>;
    template <T Value>
    using push_front = integer_sequence<T, Value, Values...>;
    template <T Value>
    using push_back = integer_sequence<T, Values..., Value>;
};
} // namespace detail

// N - 1 down to 0.
template <typename T, T N>
using make_reversed_integer_sequence = typename detail::sequence_edits<make_integer_sequence<T, N>>::counted_down;
template <size_t N>
using make_reversed_index_sequence = make_reversed_integer_sequence<size_t, N>;
template <typename T, T Value, typename Sequence>
using integer_sequence_push_front = typename detail::sequence_edits<Sequence>::template push_front<Value>;
template <typename T, T Value, typename Sequence>
using integer_sequence_push_back = typename detail::sequence_edits<Sequence>::template push_back<Value>;

} // namespace kat

#endif
