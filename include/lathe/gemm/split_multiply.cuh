// The second pass of the split product: A * B = high * high + (high * low + low * high) * 2^-11, on the tensor cores.
//
// The tensor cores truncate as they add, which over a long sum is a bias far above FP32's rounding. So they add only
// one stage of high * high, from zero, and the ordinary cores "promote" that into the total with proper rounding. The
// cross terms weigh 2^-11, so their bias does not matter and they stay in the tensor cores to the end.
#pragma once

#include "split_operands.cuh"

namespace lathe {
namespace split {

constexpr int ring_stages = 3, accumulators = tile_size / 2;

struct SharedMemory {
    char stages[ring_stages][2][panel_bytes]; // A's panel, then B's
    ring<ring_stages, pair_blocks> barriers;
};

#if KAT_HOPPER
using Position = ring<ring_stages, pair_blocks>::position;

template <typename Visit>
__device__ __forceinline__ void for_each_tile(const Plan &plan, Visit visit) {
    hopper::for_each_tile<pair_blocks>(plan.tile_rows / pair_blocks, plan.tile_columns, 8, visit);
}

__device__ __forceinline__ void produce(const Plan &plan, SharedMemory &shared) {
    constexpr unsigned share_bytes = panel_bytes / pair_blocks;
    const unsigned my_share = blockIdx.x % pair_blocks * share_bytes;
    Position at;
    bool backwards = false; // Every other tile runs down K, and so starts on what L2 still holds.
    for_each_tile(plan, [&](TilePlace tile) {
        const char *a = plan.a.panels + static_cast<size_t>(tile.row) * plan.stages * panel_bytes;
        const char *b = plan.b.panels + static_cast<size_t>(tile.column) * plan.stages * panel_bytes + my_share;
        for (int stage = 0; stage < plan.stages; stage++, at.advance()) {
            const size_t offset = static_cast<size_t>(backwards ? plan.stages - 1 - stage : stage) * panel_bytes;
            mbarrier &full = shared.barriers.acquire(at, 2 * panel_bytes);
            tma::load_bytes(shared_address(shared.stages[at.stage][0]), a + offset, panel_bytes, full);
            tma::multicast_bytes(shared_address(shared.stages[at.stage][1]) + my_share, b + offset, share_bytes, full,
                                 every_block(pair_blocks));
        }
        backwards = !backwards;
    });
    shared.barriers.drain(at);
}

// Leaves the scaled product of this warpgroup's 64 rows in `total`. Promotion comes after every `Run` values of K.
template <int Run>
__device__ __forceinline__ void multiply_tile(int stages, SharedMemory &shared, int consumer, Position &at,
                                              float (&total)[accumulators]) {
    using wgmma::input;
    float recent[accumulators], cross[accumulators];
#pragma unroll
    for (float &sum : total)
        sum = 0;
#pragma unroll 1
    for (int stage = 0; stage < stages; stage++, at.advance()) {
        const wgmma::descriptor a_high =
            wgmma::describe_k_major(shared_address(shared.stages[at.stage][0]) + consumer * 64 * 128);
        const wgmma::descriptor b_high =
            wgmma::describe(shared_address(shared.stages[at.stage][1]), b_chunk_pitch, 128, wgmma::swizzle::none);
        const wgmma::descriptor a_low = a_high + half_panel_bytes, b_low = b_high + b_low_offset;
        constexpr unsigned a_bytes = sizeof(__half), b_bytes = b_chunk_pitch / chunk_values; // for each value of K
        shared.barriers.wait(at);
#pragma unroll
        for (int start = 0; start < stage_depth; start += Run) {
            wgmma::pin(recent);
            wgmma::begin();
#pragma unroll
            for (int k = start; k < start + Run; k += 16)
                wgmma::multiply<tile_size, input::f16>(recent, a_high + k * a_bytes, b_high + k * b_bytes, k > start);
            wgmma::commit();
#pragma unroll
            for (int k = start; k < start + Run; k += 16) {
                wgmma::multiply<tile_size, input::f16>(cross, a_high + k * a_bytes, b_low + k * b_bytes, stage || k);
                wgmma::multiply<tile_size, input::f16>(cross, a_low + k * a_bytes, b_high + k * b_bytes, true);
            }
            wgmma::commit();
            // Promote while the cross terms keep the tensor cores busy.
            wgmma::wait<1>();
            wgmma::pin(recent);
#pragma unroll
            for (int i = 0; i < accumulators; i++)
                total[i] += recent[i];
        }
        wgmma::pin(total);
        wgmma::wait<0>();
        shared.barriers.release(at, threadIdx.x % warpgroup::size);
    }
    wgmma::pin(cross);
#pragma unroll
    for (int i = 0; i < accumulators; i++)
        total[i] = fmaf(cross[i], 1 / low_scale, total[i]);
}

// Stores an entry whose row or column has an extreme range, unless the range guard leaves it to the third pass.
__device__ __forceinline__ bool store_if_trusted(const Problem<float> &problem, const Plan &plan, int row, int column,
                                                 float scaled) {
    if (row >= problem.m || column >= problem.n)
        return true;
    const LineRange a = plan.a.ranges[row], b = plan.b.ranges[column];
    if (!(fabsf(scaled) >= a.trusted_from + b.trusted_from))
        return false;
    // Both scales are undone at once, in FP64's range, lest the first alone overflow or underflow.
    const double scale = __hiloint2double((1023 + a.exponent + b.exponent) << 20, 0);
    store_one(problem, row, column, static_cast<float>(scaled * scale));
    return true;
}

__device__ __forceinline__ void store_tile(const Problem<float> &problem, const Plan &plan, TilePlace tile,
                                           const float (&total)[accumulators]) {
    const int thread = threadIdx.x - warpgroup::size;
    const int top = tile.row * tile_size + wgmma::accumulator_row(thread, 0);
    const int left = tile.column * tile_size + column_of(thread, 0);
    const float row_scales[] = {plan.a.scales[top], plan.a.scales[top + 8]};
    float4 column_scales[accumulators / 8];
    float any_nan = row_scales[0] + row_scales[1];
#pragma unroll
    for (int i = 0; i < accumulators / 8; i++) {
        const float4 four = column_scales[i] = *reinterpret_cast<const float4 *>(plan.b.scales + left + 16 * i);
        any_nan += (four.x + four.y) + (four.z + four.w);
    }

    unsigned long long flags = 0;
    if (!isnan(any_nan)) {
#pragma unroll
        for (int i = 0; i < accumulators / 8; i++)
#pragma unroll
            for (int half = 0; half < 2; half++) {
                const float *sums = total + 8 * i + 2 * half, row = row_scales[half];
                const float4 columns = column_scales[i];
                store_four(problem, top + 8 * half, left + 16 * i,
                           make_float4(sums[0] * (row * columns.x), sums[1] * (row * columns.y),
                                       sums[4] * (row * columns.z), sums[5] * (row * columns.w)));
            }
    } else {
#pragma unroll
        for (int i = 0; i < accumulators; i++)
            if (!store_if_trusted(problem, plan, top + wgmma::accumulator_row(0, i), left + column_of(0, i), total[i]))
                flags |= 1ull << i;
    }

    const size_t tile_index = static_cast<size_t>(tile.row) * plan.tile_columns + tile.column;
    const unsigned count = __reduce_add_sync(~0u, __popcll(flags));
    if (count)
        plan.flags[tile_index * consumer_threads + thread] = flags;
    if (thread % 32 == 0) {
        plan.flag_counts[tile_index * consumer_warps + thread / 32] = count;
        if (count)
            atomicAdd(&plan.repairs->entries, static_cast<unsigned long long>(count));
    }
}
#endif

template <int Run>
__global__ void LATHE_CLUSTER(pair_blocks) __launch_bounds__(block_threads, 1)
    multiply(const Problem<float> problem, const Plan plan) {
#if KAT_HOPPER
    extern __shared__ __align__(1024) char tensor_stages[];
    SharedMemory &shared = *reinterpret_cast<SharedMemory *>(tensor_stages);
    run_roles(
        shared.barriers, true, [&] { produce(plan, shared); },
        [&](int consumer) {
            Position at;
            for_each_tile(plan, [&](TilePlace tile) {
                float total[accumulators];
                multiply_tile<Run>(plan.stages, shared, consumer, at, total);
                store_tile(problem, plan, tile, total);
            });
        });
#endif
}

} // namespace split
} // namespace lathe
