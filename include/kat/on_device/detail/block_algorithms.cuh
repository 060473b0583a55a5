// Reductions and scans within a block. Each warp combines its own values and leaves the total in shared memory; after
// one barrier, whoever needs several warps' totals combines them itself. No step needs a neutral value.
//
// The second step is up to a third quicker when the number of warps is a constant. So the code is a template over the
// block's size, and one uniform branch picks the instance for the most common sizes.
#ifndef KAT_ON_DEVICE_DETAIL_BLOCK_ALGORITHMS_CUH
#define KAT_ON_DEVICE_DETAIL_BLOCK_ALGORITHMS_CUH

#include <kat/on_device/collaboration/block.cuh>
#include <kat/on_device/detail/warp_algorithms.cuh>

namespace kat {
namespace detail {

// Room for one total a warp. The barrier keeps the previous call's readers ahead of this call's writers. It comes
// first because there it costs least: the loads that produce the caller's value are still in flight.
template <typename T> KAT_FD T *claim_warp_totals() {
    __syncthreads();
    return detail::shared_storage<T, warp_size, T>();
}

// Lane i takes total i, and the lanes past `count` repeat the last, so that `op` sees no stale value.
template <typename T, typename Op, enable_if_t<!redux<Op, T>::value> = 0> KAT_FD T fold_across_lanes(const T *totals, unsigned count, unsigned lane, Op &op) {
    return kat::shuffle_arbitrary(detail::scan_leading_lanes(totals[builtins::minimum(lane, count - 1)], op), count - 1);
}
template <typename T, typename Op, enable_if_t<redux<Op, T>::value> = 0> KAT_FD T fold_across_lanes(const T *totals, unsigned count, unsigned lane, Op &) {
    const T spare = is_one_of<Op, ops::plus, ops::bit_xor>::value ? T(0) : totals[0];
    return redux<Op, T>::reduce(lane < count ? totals[lane] : spare, full_warp_mask);
}

// Size is that of a linear block, or 0 for any block.
template <unsigned Size> struct block_algorithms {
    static KAT_FD unsigned size() { return Size != 0 ? Size : block::size(); }
    static KAT_FD unsigned id() { return Size != 0 ? threadIdx.x : thread::id(); }
    static KAT_FD unsigned lane_id() { return id() % warp_size; }
    static KAT_FD bool has_whole_warps() { return size() % warp_size == 0; }

    // The first `count` totals combined in order, for 1 <= count <= Limit. A whole warp calls.
    template <unsigned Limit, typename T, typename Op> static KAT_FD T fold(const T *totals, unsigned count, Op &op) {
        // Up to 8 totals, each thread is quicker on its own than the warp is together.
        if (has_whole_warps() && (size() > 8 * warp_size || (true && redux<Op, T>::value && Limit % 2 == 1)))
            return detail::fold_across_lanes(totals, count, lane_id(), op);
        T result = totals[0];
#pragma unroll
        for (unsigned i = 1; i < (Limit < 8 ? Limit : 8); i++) {
            const T total = totals[i]; // wanted or not, so that four come in one load
            if (i < count) detail::accumulate(op, result, total);
        }
#pragma unroll 1
        for (unsigned i = 8; i < count; i++) detail::accumulate(op, result, totals[i]);
        return result;
    }

    template <bool ToAllThreads, typename T, typename Op> static KAT_FD T reduce(T value, Op &op, const T &neutral, T *totals) {
        constexpr unsigned warps = Size / warp_size;
        // The block's size tells what a vote would, and is known to be the same in every thread.
        if (redux<Op, T>::value)
            value = detail::warp_reduce(value, op, full_warp_mask);
        else if (has_whole_warps())
            value = detail::reduce_all_lanes(value, op);
        else
            value = kat::shuffle_arbitrary(detail::scan_leading_lanes(value, op), warp::num_lanes() - 1);
        if (lane_id() == 0) totals[id() / warp_size] = value;
        __syncthreads();
        if (!ToAllThreads && id() >= warp_size) return neutral;
        if (warps > 8 && !redux<Op, T>::value) return detail::reduce_all_lanes<warps>(totals[lane_id() & (warps - 1)], op);
        return fold<Size != 0 ? warps : 32>(totals, (size() + warp_size - 1) / warp_size, op);
    }

    template <bool Inclusivity, typename T, typename Op> static KAT_FD T scan(T value, Op &op, const T &neutral, T *totals) {
        const T inclusive = detail::scan_leading_lanes(value, op);
        if (lane_id() == warp::last_lane || (Size == 0 && id() == size() - 1)) totals[id() / warp_size] = inclusive;
        T result = Inclusivity ? inclusive : detail::exclude_own<Op>(inclusive, value);
        __syncthreads();
        const bool starts_warp = !Inclusivity && lane_id() == 0;
        const T earlier = fold<Size != 0 ? Size / warp_size - 1 : 31>(totals, builtins::maximum(id() / warp_size, 1u), op);
        if (id() < warp_size) return starts_warp ? neutral : result;
        if (starts_warp) return earlier;
        detail::prepend(op, earlier, result);
        return result;
    }
};

// Copies for several sizes pay only for types that are cheap to combine. The translator specialises kernels itself.
template <typename T> KAT_FD bool is_linear_block_of(unsigned size) {
#ifdef __LATHE_CC__
    return void(size), false;
#else
    return is_arithmetic<T>::value && blockDim.x == size && block::size() == size;
#endif
}

template <bool ToAllThreads, typename T, typename Op> KAT_FD T block_reduce(T value, Op &op, const T &neutral, T *totals) {
    if (is_linear_block_of<T>(256)) return block_algorithms<256>::reduce<ToAllThreads>(value, op, neutral, totals);
    if (is_linear_block_of<T>(1024)) return block_algorithms<1024>::reduce<ToAllThreads>(value, op, neutral, totals);
    if (is_linear_block_of<T>(512)) return block_algorithms<512>::reduce<ToAllThreads>(value, op, neutral, totals);
    if (is_linear_block_of<T>(128)) return block_algorithms<128>::reduce<ToAllThreads>(value, op, neutral, totals);
    return block_algorithms<0>::reduce<ToAllThreads>(value, op, neutral, totals);
}

template <bool Inclusivity, typename T, typename Op> KAT_FD T block_scan(T value, Op &op, const T &neutral, T *totals) {
    if (is_linear_block_of<T>(256)) return block_algorithms<256>::scan<Inclusivity>(value, op, neutral, totals);
    if (is_linear_block_of<T>(128)) return block_algorithms<128>::scan<Inclusivity>(value, op, neutral, totals);
    return block_algorithms<0>::scan<Inclusivity>(value, op, neutral, totals);
}

// The block's total, from what a scan left behind.
template <typename T, typename Op> KAT_FD T total_after_scan(const T *totals, Op &op) { return block_algorithms<0>::fold<32>(totals, block::num_warps(), op); }

} // namespace detail
} // namespace kat

#endif
