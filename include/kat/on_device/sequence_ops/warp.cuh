// Reductions, scans and array operations by one warp.
//
// With a `mask`, exactly those lanes call. Without one, all of the warp's lanes do, less those that a partial warp
// lacks and those that have returned from the kernel. Array operations take the same arguments in every lane, need
// arrays that do not overlap, and do not order memory as a barrier does.
#ifndef KAT_ON_DEVICE_SEQUENCE_OPS_WARP_CUH
#define KAT_ON_DEVICE_SEQUENCE_OPS_WARP_CUH

#include <kat/on_device/detail/warp_algorithms.cuh>

namespace kat {
namespace warp {
inline namespace any_shape {

// Every lane gets the total. `op` is associative and commutative.
template <typename T, typename Op>
KAT_FD T reduce(T value, Op op, lane_mask_t mask = full_warp_mask) {
    return detail::warp_reduce(value, op, mask);
}
template <typename T>
KAT_FD detail::sum_t<T> sum(T value, lane_mask_t mask = full_warp_mask) {
    return any_shape::reduce<detail::sum_t<T>>(value, ops::plus{}, mask);
}
template <typename T>
KAT_FD T min(T value, lane_mask_t mask = full_warp_mask) {
    return any_shape::reduce(value, ops::minimum{}, mask);
}
template <typename T>
KAT_FD T max(T value, lane_mask_t mask = full_warp_mask) {
    return any_shape::reduce(value, ops::maximum{}, mask);
}

// In lane order; `op` is associative. An exclusive scan gives the first lane Neutral.
template <typename T, typename Op, inclusivity_t Inclusivity = Inclusive, KAT_NEUTRAL_TYPE(T) Neutral = 0>
KAT_FD T scan(T value, Op op, lane_mask_t mask = full_warp_mask) {
    return detail::warp_scan<Inclusivity>(value, op, detail::neutral_value<!Inclusivity>(value, Neutral), mask);
}
// For a neutral value that cannot be a template argument, such as -INFINITY.
template <typename T, typename Op>
KAT_FD T exclusive_scan(T value, Op op, detail::identity_t<T> neutral, lane_mask_t mask = full_warp_mask) {
    return detail::warp_scan<Exclusive>(value, op, neutral, mask);
}
template <typename T, inclusivity_t Inclusivity = Inclusive, KAT_NEUTRAL_TYPE(T) Neutral = 0>
KAT_FD detail::sum_t<T> prefix_sum(T value, lane_mask_t mask = full_warp_mask) {
    return any_shape::scan<detail::sum_t<T>, ops::plus, Inclusivity, Neutral>(value, {}, mask);
}
template <typename T, KAT_NEUTRAL_TYPE(T) Neutral = 0>
KAT_FD detail::sum_t<T> exclusive_prefix_sum(T value, lane_mask_t mask = full_warp_mask) {
    return any_shape::prefix_sum<T, Exclusive, Neutral>(value, mask);
}

template <typename It, typename Size, typename T>
KAT_FD void fill_n(It start, Size count, const T &value) {
    detail::share_among_lanes(count, [&](promoted_size_t<Size> i) { start[i] = value; });
}
template <typename It, typename T, typename Size = decltype(detail::declval<It>() - detail::declval<It>())>
KAT_FD void fill(It start, It end, const T &value) {
    any_shape::fill_n(start, Size(end - start), value);
}
template <typename It, typename Size>
KAT_FD void memzero_n(It start, Size count) {
    any_shape::fill_n(start, count, detail::remove_cvref_t<decltype(*start)>{});
}
template <typename It, typename Size = decltype(detail::declval<It>() - detail::declval<It>())>
KAT_FD void memzero(It start, It end) {
    any_shape::memzero_n(start, Size(end - start));
}

template <typename T, typename S, typename Op, typename Size>
KAT_FD void transform_n(const S *__restrict__ source, Size length, T *__restrict__ target, Op op) {
    detail::share_among_lanes(length, [&](promoted_size_t<Size> i) { target[i] = op(source[i]); });
}
template <typename S, typename T, typename Op, typename Size = ptrdiff_t>
KAT_FD void transform(const S *source, const S *source_end, T *target, Op op) {
    any_shape::transform_n(source, Size(source_end - source), target, op);
}
template <typename S, typename T, typename Size>
KAT_FD void cast_and_copy_n(const S *source, Size length, T *target) {
    any_shape::transform_n(source, length, target, [](const S &x) { return static_cast<T>(x); });
}
template <typename T, typename S, typename Size = ptrdiff_t>
KAT_FD void cast_and_copy(const S *source, const S *source_end, T *target) {
    any_shape::cast_and_copy_n(source, Size(source_end - source), target);
}

// Small elements travel as words where both arrays allow it. MayHaveSlack = false promises a whole number of words.
template <typename T, typename Size, bool MayHaveSlack = true>
KAT_FD void copy_n(const T *source, Size length, T *target) {
    constexpr unsigned per_word = sizeof(T) <= 2 && __is_trivially_copyable(T) ? 4 / sizeof(T) : 1;
    if (per_word == 1 || detail::is_negative(length) ||
        (reinterpret_cast<size_t>(source) | reinterpret_cast<size_t>(target)) % 4 != 0)
        return any_shape::cast_and_copy_n(source, length, target);
    const promoted_size_t<Size> count = length, in_words = count - count % per_word;
    any_shape::cast_and_copy_n(reinterpret_cast<const detail::aliasing_word *>(source), count / per_word,
                               reinterpret_cast<detail::aliasing_word *>(target));
    if (MayHaveSlack)
        any_shape::cast_and_copy_n(source + in_words, unsigned(count % per_word), target + in_words);
}
template <typename T, bool MayHaveSlack = true, typename Size = ptrdiff_t>
KAT_FD void copy(const T *source, const T *source_end, T *target) {
    any_shape::copy_n<T, Size, MayHaveSlack>(source, Size(source_end - source), target);
}

// target[i] = table[indices[i]]
template <typename T, typename I, typename Size, typename U = T>
KAT_FD void lookup(T *target, const U *table, const I *indices, Size num_indices) {
    any_shape::transform_n(indices, num_indices, target, [=](I position) { return table[position]; });
}

// op(destination[i], source[i]), which is atomic only if `op` is.
template <typename D, typename It, typename Op, typename Size>
KAT_FD void elementwise_accumulate_n(Op op, D *destination, It source, Size length) {
    detail::share_among_lanes(length,
                              [&](promoted_size_t<Size> i) { detail::accumulate(op, destination[i], source[i]); });
}
template <typename D, typename It, typename Op, typename Size = ptrdiff_t>
KAT_FD void elementwise_accumulate(Op op, D *destination, It source, It source_end) {
    any_shape::elementwise_accumulate_n(op, destination, source, Size(source_end - source));
}

} // namespace any_shape
} // namespace warp
} // namespace kat

#endif
