// Reductions and scans within a block. Each warp combines its own values and leaves the total in shared memory; after
// one barrier, whoever needs several warps' totals combines them itself. No step needs a neutral value.
//
// The second step is quicker when the number of warps has a constant bound, so there are copies of it for a few ranges
// of block sizes, behind uniform branches.
#ifndef KAT_ON_DEVICE_DETAIL_BLOCK_ALGORITHMS_CUH
#define KAT_ON_DEVICE_DETAIL_BLOCK_ALGORITHMS_CUH

#include <kat/on_device/collaboration/block.cuh>
#include <kat/on_device/detail/warp_algorithms.cuh>

namespace kat {
namespace detail {

// Through `lathe cc`, every copy of a shuffle or barrier costs an OpenCL driver build time, so it gets the one path
// that serves all blocks.
#ifdef __LATHE_CC__
constexpr bool has_fast_paths = false;
#else
constexpr bool has_fast_paths = true;
#endif

// Room for one total a warp. The barrier keeps the previous call's readers ahead of this call's writers. It comes
// first because there it costs least: the loads that produce the caller's value are still in flight.
template <typename T>
KAT_FD T *claim_warp_totals() {
    __syncthreads();
    return detail::shared_storage<T, warp_size, T>();
}

// Lane i takes total i, and the lanes past `count` repeat the last, so that `op` sees no stale value.
template <typename T, typename Op, enable_if_t<!redux<Op, T>::value> = 0>
KAT_FD T fold_across_lanes(const T *totals, unsigned count, unsigned lane, Op &op) {
    return kat::shuffle_arbitrary(detail::scan_leading_lanes(totals[builtins::minimum(lane, count - 1)], op),
                                  count - 1);
}
template <typename T, typename Op, enable_if_t<redux<Op, T>::value> = 0>
KAT_FD T fold_across_lanes(const T *totals, unsigned count, unsigned lane, Op &) {
    const T spare = is_one_of<Op, ops::plus, ops::bit_xor>::value ? T(0) : totals[0];
    return redux<Op, T>::reduce(lane < count ? totals[lane] : spare, full_warp_mask);
}

// A thread's place in its block.
struct block_place {
    unsigned id, size;

    KAT_FD unsigned lane() const { return id % warp_size; }
    KAT_FD unsigned warp() const { return id / warp_size; }
    KAT_FD unsigned num_warps() const { return (size + warp_size - 1) / warp_size; }
    KAT_FD bool has_whole_warps() const { return has_fast_paths && size % warp_size == 0; }
};
KAT_FD block_place place_in_any_block() {
    return {thread::id(), block::size()};
}
KAT_FD block_place place_in_linear_block() {
    return {threadIdx.x, blockDim.x};
}

// Copies of the code for several block sizes pay only for types that are cheap to combine.
template <typename T>
using has_copies_by_size = bool_constant<has_fast_paths && is_arithmetic<T>::value>;

// The first `count` totals combined in order, where 1 <= count <= Limit. A whole warp calls.
template <unsigned Limit = warp_size, typename T, typename Op>
KAT_FD T fold_totals(block_place place, const T *totals, unsigned count, Op &op) {
    // Up to 8 totals, each thread is quicker on its own than the warp's shuffles are.
    if (place.has_whole_warps() && (redux<Op, T>::value || place.size > 8 * warp_size))
        return detail::fold_across_lanes(totals, count, place.lane(), op);
    constexpr unsigned unrolled = !has_fast_paths ? 1 : Limit < 8 ? Limit : 8;
    T result = totals[0];
#pragma unroll
    for (unsigned i = 1; i < unrolled; i++) {
        const T total = totals[i]; // wanted or not, so that four come in one load
        if (i < count)
            detail::accumulate(op, result, total);
    }
#pragma unroll 1
    for (unsigned i = unrolled; Limit > unrolled && i < count; i++)
        detail::accumulate(op, result, totals[i]);
    return result;
}

// Least <= count <= Most totals, in four chains that do not wait for each other. All Most are loaded, four at a time,
// and the tests of `count` become predicates, so there is no branch.
template <unsigned Least, unsigned Most, typename T, typename Op>
KAT_FD T reduce_totals(const T *totals, unsigned count, Op &op) {
    const auto has = [count](unsigned i) { return i < Least || i < count; };

    T chains[] = {totals[0], totals[1], totals[2], totals[3]};
#pragma unroll
    for (unsigned i = 4; i < Most; i++) {
        const T total = totals[i];
        if (has(i))
            detail::accumulate(op, chains[i % 4], total);
    }

    if (has(1))
        detail::accumulate(op, chains[0], chains[1]);
    if (has(3))
        detail::accumulate(op, chains[2], chains[3]);
    if (has(2))
        detail::accumulate(op, chains[0], chains[2]);
    return chains[0];
}

// Leaves each warp's total in `totals`, for the whole block to read. `last_lane` is that of the caller's warp.
template <typename T, typename Op>
KAT_FD void share_warp_totals(block_place place, T value, Op &op, unsigned last_lane, T *totals) {
    if (redux<Op, T>::value)
        value = detail::warp_reduce(value, op, full_warp_mask);
    else
        value = detail::reduce_to_first_lane(value, op, last_lane);

    if (place.lane() == 0)
        totals[place.warp()] = value;
    __syncthreads();
}

template <bool ToAllThreads, typename T, typename Op>
KAT_FD T block_reduce(block_place place, T value, Op &op, const T &neutral) {
    T *totals = detail::claim_warp_totals<T>();

    if (has_copies_by_size<T>::value && !redux<Op, T>::value && __builtin_expect(place.has_whole_warps(), 1)) {
        detail::share_warp_totals(place, value, op, warp::last_lane, totals);
        if (!ToAllThreads && place.id >= warp_size)
            return neutral;

        if (place.size <= 8 * warp_size)
            return detail::reduce_totals<1, 8>(totals, place.num_warps(), op);
        if (place.size > 16 * warp_size)
            return detail::reduce_totals<17, 32>(totals, place.num_warps(), op);
        return detail::reduce_totals<9, 16>(totals, place.num_warps(), op);
    }

    const unsigned last_lane = builtins::minimum(place.size - 1 - place.warp() * warp_size, 31u);
    detail::share_warp_totals(place, value, op, last_lane, totals);
    if (!ToAllThreads && place.id >= warp_size)
        return neutral;

    // The first warp has a lane for each total even in a block that ends in a partial warp.
    if (redux<Op, T>::value && !ToAllThreads)
        return detail::fold_across_lanes(totals, place.num_warps(), place.lane(), op);
    return detail::fold_totals(place, totals, place.num_warps(), op);
}

template <bool Inclusivity, unsigned MostWarps, typename T, typename Op>
KAT_FD T scan_at(block_place place, T value, Op &op, const T &neutral, T *totals) {
    const T inclusive = detail::scan_leading_lanes(value, op);
    if (place.lane() == warp::last_lane || (MostWarps == warp_size && place.id == place.size - 1))
        totals[place.warp()] = inclusive;
    T result = Inclusivity ? inclusive : detail::exclude_own<Op>(inclusive, value);
    __syncthreads();

    const bool starts_warp = !Inclusivity && place.lane() == 0;
    const T earlier = detail::fold_totals<MostWarps - 1>(place, totals, builtins::maximum(place.warp(), 1u), op);
    if (place.id < warp_size)
        return starts_warp ? neutral : result;
    if (starts_warp)
        return earlier;
    detail::prepend(op, earlier, result);
    return result;
}

template <bool Inclusivity, typename T, typename Op>
KAT_FD T block_scan(T value, Op &op, const T &neutral, T *totals) {
    if (has_copies_by_size<T>::value && blockDim.x == 256 && block::size() == 256)
        return detail::scan_at<Inclusivity, 8>({threadIdx.x, 256}, value, op, neutral, totals);
    if (has_copies_by_size<T>::value && blockDim.x == 128 && block::size() == 128)
        return detail::scan_at<Inclusivity, 4>({threadIdx.x, 128}, value, op, neutral, totals);

    const block_place place = place_in_any_block();
    if (has_copies_by_size<T>::value && place.size < 256 && place.has_whole_warps())
        return detail::scan_at<Inclusivity, 8>(place, value, op, neutral, totals);
    return detail::scan_at<Inclusivity, warp_size>(place, value, op, neutral, totals);
}

// The block's total, from what a scan left behind.
template <typename T, typename Op>
KAT_FD T total_after_scan(const T *totals, Op &op) {
    return detail::fold_totals(place_in_any_block(), totals, block::num_warps(), op);
}

} // namespace detail
} // namespace kat

#endif
