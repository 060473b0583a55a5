// Reductions and scans within a block. Each warp combines its own values and leaves the total in shared memory; after
// one barrier, whoever needs several warps' totals combines them itself. No step needs a neutral value.
#ifndef KAT_ON_DEVICE_DETAIL_BLOCK_ALGORITHMS_CUH
#define KAT_ON_DEVICE_DETAIL_BLOCK_ALGORITHMS_CUH

#include <kat/on_device/collaboration/block.cuh>
#include <kat/on_device/detail/warp_algorithms.cuh>

namespace kat {
namespace detail {

// Room for one total a warp. The barrier keeps the previous call's readers ahead of this call's writers. It comes
// first because there it costs least: the loads that produce the caller's value are still in flight.
template <typename T>
KAT_FD T *claim_warp_totals() {
    __syncthreads();
    return detail::shared_storage<T, warp_size, T>();
}

// Four totals come in one load, whether or not all are wanted.
template <typename T, typename Op> KAT_FD void fold_four(T &result, const T *totals, unsigned first, unsigned count, Op &op) {
    const T four[] = {totals[first], totals[first + 1], totals[first + 2], totals[first + 3]};
#pragma unroll
    for (unsigned i = first == 0 ? 1 : 0; i < 4; i++)
        if (first + i < count) detail::accumulate(op, result, four[i]);
}

// Lane i takes total i, and the lanes past `count` repeat the last, so that `op` sees no stale value.
template <typename T, typename Op, enable_if_t<!redux<Op, T>::value> = 0> KAT_FD T fold_across_lanes(const T *totals, unsigned count, Op &op) {
    return kat::shuffle_arbitrary(detail::scan_leading_lanes(totals[builtins::minimum(own_lane(), count - 1)], op), count - 1);
}
template <typename T, typename Op, enable_if_t<redux<Op, T>::value> = 0> KAT_FD T fold_across_lanes(const T *totals, unsigned count, Op &) {
    const T spare = is_one_of<Op, ops::plus, ops::bit_xor>::value ? T(0) : totals[0];
    return redux<Op, T>::reduce(own_lane() < count ? totals[own_lane()] : spare, full_warp_mask);
}

// The first `count` totals, at least one, combined in order. A whole warp calls. Up to 8 totals, each thread is quicker
// on its own than the warp is together.
template <typename T, typename Op> KAT_FD T fold_totals(const T *totals, unsigned count, Op &op) {
    if (block::size() > 8 * warp_size && block::size() % warp_size == 0) return detail::fold_across_lanes(totals, count, op);
    T result = totals[0];
    detail::fold_four(result, totals, 0, count, op);
    if (count > 4) {
        detail::fold_four(result, totals, 4, count, op);
#pragma unroll 1
        for (unsigned i = 8; i < count; i++) detail::accumulate(op, result, totals[i]);
    }
    return result;
}

template <typename T, typename Op> KAT_FD void publish_warp_totals(T value, Op &op, T *totals) {
    // The block's size tells what a vote would, and is known to be the same in every thread.
    if (redux<Op, T>::value)
        value = detail::warp_reduce(value, op, full_warp_mask);
    else if (block::size() % warp_size == 0)
        value = detail::reduce_all_lanes(value, op);
    else
        value = kat::shuffle_arbitrary(detail::scan_leading_lanes(value, op), warp::num_lanes() - 1);
    if (lane::id() == 0) totals[warp::id()] = value;
    __syncthreads();
}

template <bool Inclusivity, typename T, typename Op> KAT_FD T block_scan(T value, Op &op, const T &neutral, T *totals) {
    const T inclusive = detail::scan_leading_lanes(value, op);
    if (thread::id() == builtins::minimum(thread::id() | warp::last_lane, block::size() - 1)) totals[warp::id()] = inclusive;
    T result = Inclusivity ? inclusive : detail::exclude_own<Op>(inclusive, value);
    __syncthreads();
    const bool starts_warp = !Inclusivity && lane::id() == 0;
    const T earlier = detail::fold_totals(totals, builtins::maximum(warp::id(), 1u), op);
    if (warp::is_first_in_block()) return starts_warp ? neutral : result;
    if (starts_warp) return earlier;
    detail::prepend(op, earlier, result);
    return result;
}

} // namespace detail
} // namespace kat

#endif
