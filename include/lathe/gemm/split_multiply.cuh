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

// A tile's scales come with its first stage, and outlast it. The producer is never this many tiles ahead.
constexpr int scale_slots = 8;

struct SharedMemory {
    char stages[ring_stages][2][panel_bytes]; // A's panel, then B's
    float scales[scale_slots][2][tile_size];  // likewise
    ring<ring_stages, pair_blocks> barriers;
};

#if KAT_HOPPER
using Position = ring<ring_stages, pair_blocks>::position;

// How wgmma finds its way round a panel, in either layout. See split_operands.cuh.
struct PanelLayout {
    bool along;

    __device__ __forceinline__ wgmma::descriptor high(shared_address_t panel, int first_line) const {
        if (along)
            return wgmma::describe_k_major(panel + first_line * 128);
        return wgmma::describe(panel + first_line * 16, across_chunk_pitch, 128, wgmma::swizzle::none);
    }
    __device__ __forceinline__ unsigned low_offset() const { return along ? half_panel_bytes : across_low_offset; }
    __device__ __forceinline__ unsigned line_bytes() const { return along ? 128 : 16; }
    __device__ __forceinline__ unsigned slice_bytes() const { return along ? 32 : 2 * across_chunk_pitch; }
};

__device__ __forceinline__ void load_scales(const Plan &plan, TilePlace tile, float (&to)[2][tile_size],
                                            mbarrier &full) {
    const float *of_a = plan.a.scales + plan.a.tile_index(tile.batch, tile.row) * tile_size;
    const float *of_b = plan.b.scales + plan.b.tile_index(tile.batch, tile.column) * tile_size;
    tma::load_bytes(shared_address(to[0]), of_a, sizeof to[0], full);
    tma::load_bytes(shared_address(to[1]), of_b, sizeof to[1], full);
}

__device__ __forceinline__ void produce(const Plan &plan, SharedMemory &shared) {
    constexpr unsigned share_bytes = panel_bytes / pair_blocks;
    const unsigned my_share = blockIdx.x % pair_blocks * share_bytes;
    Position at;
    unsigned tiles_done = 0;
    for_each_work<pair_blocks>(plan.schedule, [&](const Work &work) {
        const auto first_panel = [&](const Operand &operand, int tile) {
            const size_t panel = operand.tile_index(work.tile.batch, tile) * plan.schedule.steps + work.first_step;
            return operand.panels + panel * panel_bytes;
        };
        const char *a = first_panel(plan.a, work.tile.row), *b = first_panel(plan.b, work.tile.column) + my_share;

        const bool backwards = tiles_done % 2; // Every other tile runs down K, and so starts on what L2 still holds.
        for (int stage = 0; stage < work.steps; stage++, at.advance()) {
            const size_t offset = static_cast<size_t>(backwards ? work.steps - 1 - stage : stage) * panel_bytes;
            shared.barriers.reserve(at);
            if (elect_one()) {
                mbarrier &full =
                    shared.barriers.announce(at, 2 * panel_bytes + (stage == 0 ? sizeof shared.scales[0] : 0));
                tma::load_bytes(shared_address(shared.stages[at.stage][0]), a + offset, panel_bytes, full);
                tma::multicast_bytes(shared_address(shared.stages[at.stage][1]) + my_share, b + offset, share_bytes,
                                     full, ranks_of_pair());
                if (stage == 0)
                    load_scales(plan, work.tile, shared.scales[tiles_done % scale_slots], full);
            }
            __syncwarp();
        }
        tiles_done++;
    });
    shared.barriers.drain(at);
}

// Leaves the scaled product of this warpgroup's 64 rows in `total`. Promotion comes after every `Run` values of K.
template <int Run>
__device__ __forceinline__ void multiply_tile(int stages, SharedMemory &shared, int consumer, PanelLayout a,
                                              PanelLayout b, Position &at, float (&total)[accumulators]) {
    using wgmma::input;
    float recent[accumulators], cross[accumulators];
#pragma unroll
    for (float &sum : total)
        sum = 0;
#pragma unroll 1
    for (int stage = 0; stage < stages; stage++, at.advance()) {
        const wgmma::descriptor a_high = a.high(shared_address(shared.stages[at.stage][0]), consumer * 64);
        const wgmma::descriptor b_high = b.high(shared_address(shared.stages[at.stage][1]), 0);
        const wgmma::descriptor a_low = a_high + a.low_offset(), b_low = b_high + b.low_offset();
        const unsigned a_bytes = a.slice_bytes() / 16, b_bytes = b.slice_bytes() / 16; // for each value of K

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
        total[i] = add_cross_and_bias(total[i], cross[i]);
}

template <typename T>
__device__ __forceinline__ void store_tile(const Problem<T> &problem, const Plan &plan, TilePlace tile,
                                           const float (&scales)[2][tile_size], float (&total)[accumulators]) {
    const int thread = threadIdx.x - warpgroup::size;
    const int down = wgmma::accumulator_row(thread, 0), across = column_of(thread, 0);

    const Output<T> output(problem, tile.batch);
    const int row = tile.row * tile_size + down, column = tile.column * tile_size + across;
    const unsigned flags = unscale(total, make_float2(scales[0][down], scales[0][down + 8]), scales[1] + across,
                                   output.rows - row, output.columns - column, problem.k * reals<T>);
    store_accumulators(output, row, column, total, flags);

    const size_t tile_index = (static_cast<size_t>(tile.batch) * plan.a.tiles + tile.row) * plan.b.tiles + tile.column;
    const unsigned count = __reduce_add_sync(~0u, __popc(flags));
    if (count)
        plan.flags[tile_index * consumer_threads + thread] = flags;
    if (thread % 32 == 0) {
        plan.flag_counts[tile_index * consumer_warps + thread / 32] = count;
        if (count)
            atomicAdd(&plan.repairs->entries, 2ull * count);
    }
}
#endif

template <typename T, int Run>
__global__ void __launch_bounds__(block_threads, 1)
    multiply(const __grid_constant__ Problem<T> problem, const __grid_constant__ Plan plan) {
#if KAT_HOPPER
    extern __shared__ __align__(1024) char tensor_stages[];
    SharedMemory &shared = *reinterpret_cast<SharedMemory *>(tensor_stages);

    const auto consume = [&](int consumer) {
        const PanelLayout a = {lines_of_a(problem).runs_along_memory}, b = {lines_of_b(problem).runs_along_memory};
        Position at;
        unsigned tiles_done = 0;
        for_each_work<pair_blocks>(plan.schedule, [&](const Work &work) {
            float total[accumulators];
            multiply_tile<Run>(work.steps, shared, consumer, a, b, at, total);
            if (merge_parts<pair_blocks>(plan.schedule, work, (threadIdx.x - warpgroup::size) / 32, total))
                store_tile(problem, plan, work.tile, shared.scales[tiles_done % scale_slots], total);
            tiles_done++;
        });
    };

    run_roles<1>(
        shared.barriers, [&](int) { produce(plan, shared); }, consume);
#endif
}

} // namespace split
} // namespace lathe
