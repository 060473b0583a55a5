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

// The first `count` totals, at least one, combined in order.
template <typename T, typename Op>
KAT_FD T fold_totals(const T *totals, unsigned count, Op &op) {
    T result = totals[0];
    for (unsigned i = 1; i < count; i++)
        detail::accumulate(op, result, totals[i]);
    return result;
}

template <typename T, typename Op>
KAT_FD void publish_warp_totals(T value, Op &op, T *totals) {
    value = detail::warp_reduce(value, op, full_warp_mask);
    if (own_lane() == 0)
        totals[warp::id()] = value;
    __syncthreads();
}

template <bool Inclusivity, typename T, typename Op>
KAT_FD T block_scan(T value, Op &op, const T &neutral, T *totals) {
    const T inclusive = detail::scan_leading_lanes(value, op);
    if (own_lane() == warp_size - 1 || thread::id() == block::size() - 1)
        totals[warp::id()] = inclusive;
    T result = Inclusivity ? inclusive : detail::exclude_own<Op>(inclusive, value);
    __syncthreads();
    const bool starts_warp = !Inclusivity && own_lane() == 0;
    if (warp::id() == 0)
        return starts_warp ? neutral : result;
    const T earlier = detail::fold_totals(totals, warp::id(), op);
    if (starts_warp)
        return earlier;
    detail::prepend(op, earlier, result);
    return result;
}

} // namespace detail
} // namespace kat

#endif
