// Reductions, scans and array operations by a whole block, of any size and shape.
//
// Reductions and scans contain barriers, may follow each other directly, and use 32 values of static shared memory
// unless given `scratch` of that size. Array operations take the same arguments in every thread, need arrays that do
// not overlap, and contain no barrier.
#ifndef KAT_ON_DEVICE_SEQUENCE_OPS_BLOCK_CUH
#define KAT_ON_DEVICE_SEQUENCE_OPS_BLOCK_CUH

#include <kat/on_device/detail/block_algorithms.cuh>
#include <kat/on_device/sequence_ops/warp.cuh>

namespace kat {
namespace block {
inline namespace any_shape {

// The first warp gets the total and the others Neutral, unless all are to get it. `op` is associative and commutative.
template <typename T, typename Op, bool AllThreadsObtainResult = false, KAT_NEUTRAL_TYPE(T) Neutral = 0>
KAT_FD T reduce(T value, Op op) {
    return detail::block_reduce<AllThreadsObtainResult>(detail::place_in_any_block(), value, op,
                                                        detail::neutral_value<!AllThreadsObtainResult>(value, Neutral));
}
template <typename T, bool AllThreadsObtainResult = false>
KAT_FD detail::sum_t<T> sum(T value) {
    return any_shape::reduce<detail::sum_t<T>, ops::plus, AllThreadsObtainResult>(value, {});
}
// Every thread gets the total.
template <typename T, typename Op>
KAT_FD T all_reduce(T value, Op op) {
    return any_shape::reduce<T, Op, true>(value, op);
}

// In thread order; `op` is associative. An exclusive scan gives the first thread Neutral.
template <typename T, typename Op, bool Inclusivity = Inclusive, KAT_NEUTRAL_TYPE(T) Neutral = 0>
KAT_FD T scan(T value, Op op) {
    return detail::block_scan<Inclusivity>(value, op, detail::neutral_value<!Inclusivity>(value, Neutral),
                                           detail::claim_warp_totals<T>());
}
template <typename T, typename Op, bool Inclusivity = Inclusive, KAT_NEUTRAL_TYPE(T) Neutral = 0>
KAT_FD T scan(T value, Op op, T *scratch) {
    const T result =
        detail::block_scan<Inclusivity>(value, op, detail::neutral_value<!Inclusivity>(value, Neutral), scratch);
    barrier(); // the scratch is the caller's again
    return result;
}
// For a neutral value that cannot be a template argument, such as -INFINITY.
template <typename T, typename Op>
KAT_FD T exclusive_scan(T value, Op op, detail::identity_t<T> neutral) {
    return detail::block_scan<Exclusive>(value, op, neutral, detail::claim_warp_totals<T>());
}
template <typename T>
KAT_FD detail::sum_t<T> prefix_sum(T value) {
    return any_shape::scan<detail::sum_t<T>, ops::plus>(value, {});
}
template <typename T>
KAT_FD detail::sum_t<T> exclusive_prefix_sum(T value) {
    return any_shape::scan<detail::sum_t<T>, ops::plus, Exclusive>(value, {});
}

// Every thread gets both results.
template <typename T, typename Op, bool Inclusivity = Inclusive, KAT_NEUTRAL_TYPE(T) Neutral = 0>
KAT_FD void scan_and_reduce(T value, Op op, T &scan_result, T &reduction_result) {
    T *totals = detail::claim_warp_totals<T>();
    scan_result =
        detail::block_scan<Inclusivity>(value, op, detail::neutral_value<!Inclusivity>(value, Neutral), totals);
    reduction_result = detail::total_after_scan(totals, op);
}
template <typename T, typename Op, bool Inclusivity = Inclusive, KAT_NEUTRAL_TYPE(T) Neutral = 0>
KAT_FD void scan_and_reduce(T *scratch, T value, Op op, T &scan_result, T &reduction_result) {
    scan_result =
        detail::block_scan<Inclusivity>(value, op, detail::neutral_value<!Inclusivity>(value, Neutral), scratch);
    reduction_result = detail::total_after_scan(scratch, op);
    barrier();
}

// results[i] = op(arrays[i]...)
template <typename Op, typename Size, typename Result, typename... Args>
KAT_FD void elementwise_apply(Result *results, Size length, Op op, const Args *...arrays) {
    any_shape::at_block_stride(length, [&](promoted_size_t<Size> i) { results[i] = op(arrays[i]...); });
}

template <typename It, typename Size, typename T>
KAT_FD void fill_n(It start, Size count, const T &value) {
    any_shape::at_block_stride(count, [&](promoted_size_t<Size> i) { start[i] = value; });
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
    any_shape::elementwise_apply(target, length, op, source);
}
template <typename S, typename T, typename Op, typename Size = ptrdiff_t>
KAT_FD void transform(const S *source, const S *source_end, T *target, Op op) {
    any_shape::transform_n(source, Size(source_end - source), target, op);
}
template <typename S, typename T, typename Size>
KAT_FD void cast_and_copy_n(const S *source, Size length, T *target) {
    any_shape::transform_n(source, length, target, [](const S &x) { return static_cast<T>(x); });
}
template <typename S, typename T, typename Size = ptrdiff_t>
KAT_FD void cast_and_copy(const S *source, const S *source_end, T *target) {
    any_shape::cast_and_copy_n(source, Size(source_end - source), target);
}
template <typename T, typename Size>
KAT_FD void copy_n(const T *source, Size length, T *target) {
    any_shape::cast_and_copy_n(source, length, target);
}
template <typename T, typename Size = ptrdiff_t>
KAT_FD void copy(const T *source, const T *source_end, T *target) {
    any_shape::copy_n(source, Size(source_end - source), target);
}

// target[i] = table[indices[i]]
template <typename T, typename I, typename Size, typename U = T>
KAT_FD void lookup(T *target, const U *table, const I *indices, Size num_indices) {
    any_shape::transform_n(indices, num_indices, target, [=](I position) { return table[position]; });
}

// op(destination[i], source[i]), which is atomic only if `op` is.
template <typename D, typename It, typename Op, typename Size>
KAT_FD void elementwise_accumulate_n(Op op, D *destination, It source, Size length) {
    any_shape::at_block_stride(length,
                               [&](promoted_size_t<Size> i) { detail::accumulate(op, destination[i], source[i]); });
}
template <typename D, typename It, typename Op, typename Size = ptrdiff_t>
KAT_FD void elementwise_accumulate(Op op, D *destination, It source, It source_end) {
    any_shape::elementwise_accumulate_n(op, destination, source, Size(source_end - source));
}

} // namespace any_shape
} // namespace block

// A linear block's reductions need not read y and z, which is a measurable part of a short kernel.
namespace linear_grid {
namespace block {
template <typename T, typename Op, bool AllThreadsObtainResult = false, KAT_NEUTRAL_TYPE(T) Neutral = 0>
KAT_FD T reduce(T value, Op op) {
    return detail::block_reduce<AllThreadsObtainResult>(detail::place_in_linear_block(), value, op,
                                                        detail::neutral_value<!AllThreadsObtainResult>(value, Neutral));
}
template <typename T, bool AllThreadsObtainResult = false>
KAT_FD detail::sum_t<T> sum(T value) {
    return block::reduce<detail::sum_t<T>, ops::plus, AllThreadsObtainResult>(value, {});
}
template <typename T, typename Op>
KAT_FD T all_reduce(T value, Op op) {
    return block::reduce<T, Op, true>(value, op);
}
} // namespace block
} // namespace linear_grid

} // namespace kat

#endif
