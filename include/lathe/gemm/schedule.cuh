// How the tensor-core products deal out their tiles, so that no multiprocessor stands idle.
//
// Blocks are persistent. They come in clusters, whose tiles lie one above the other and make a "stack". Full rounds of
// clusters take whole stacks. The stacks that are left, which may be all of them, are each cut into parts along K.
//
// No block waits for another. A warp leaves its part of the sum in the workspace and draws a ticket, and whichever warp
// draws the last of four adds those four up, in their own order, and goes on up the tree. So the bits are repeatable.
#pragma once

#include "hopper.cuh"

#include <algorithm>

namespace lathe {
namespace hopper {

constexpr int tree_fan_in = 4, most_rounds_of_parts = 4;

struct Schedule {
    int rows, columns, band; // of one matrix, in stacks
    int steps;               // of K, in a whole tile
    int whole_stacks, cut_stacks;
    int parts, part_steps; // of a cut stack
    float4 *partial_sums;  // by tile, part and warp
    unsigned *tickets;     // likewise; they wrap round to zero, ready for the next launch

    __host__ __device__ int items() const { return whole_stacks + cut_stacks * parts; }
};

// What a block does next.
struct Work {
    TilePlace tile;
    int first_step, steps;
    int cut_tile, part; // cut_tile is negative if the tile is whole
};

#if KAT_HOPPER
template <int Blocks>
__device__ __forceinline__ Work work_of(const Schedule &schedule, int item) {
    const int rank = blockIdx.x % Blocks, cut_item = item - schedule.whole_stacks;
    Work work = {{}, 0, schedule.steps, -1, 0};
    int stack = item;
    if (cut_item >= 0) {
        // Neighbours take the same part of different stacks, so that they share their operands through L2.
        stack = schedule.whole_stacks + cut_item % schedule.cut_stacks;
        work.cut_tile = cut_item % schedule.cut_stacks * Blocks + rank;
        work.part = cut_item / schedule.cut_stacks;
        work.first_step = work.part * schedule.part_steps;
        work.steps = min(schedule.part_steps, schedule.steps - work.first_step);
    }

    work.tile = place_tile(stack, schedule.rows, schedule.columns, schedule.band);
    work.tile.row = work.tile.row * Blocks + rank;
    return work;
}

template <int Blocks, typename Visit>
__device__ __forceinline__ void for_each_work(const Schedule &schedule, Visit visit) {
    for (int item = blockIdx.x / Blocks; item < schedule.items(); item += gridDim.x / Blocks)
        visit(work_of<Blocks>(schedule, item));
}

// Publishes this warp's writes. True for the last of `warps` warps to call it, which then sees the writes of all.
__device__ __forceinline__ bool is_last_to_arrive(unsigned *tickets, unsigned warps) {
    unsigned ticket = 0;
    __syncwarp();
    if (threadIdx.x % 32 == 0)
        asm volatile("atom.acq_rel.gpu.global.inc.u32 %0, [%1], %2;"
                     : "=r"(ticket)
                     : "l"(tickets), "r"(warps - 1)
                     : "memory");
    __syncwarp();
    return __shfl_sync(~0u, ticket, 0) == warps - 1;
}

// True if `sums` now holds the sum over all of K, for this warp to store. False if another warp will.
template <int Count>
__device__ __forceinline__ bool merge_parts(const Schedule &schedule, const Work &work, int warp,
                                            float (&sums)[Count]) {
    if (work.cut_tile < 0)
        return true;
    const auto slot_of = [&](int part) { return (work.cut_tile * schedule.parts + part) * consumer_warps + warp; };
    const auto sums_of = [&](int part) {
        return schedule.partial_sums + slot_of(part) * (Count * 8) + threadIdx.x % 32;
    };

    int part = work.part;
#pragma unroll 1
    for (int span = 1; span < schedule.parts; span *= tree_fan_in) {
        const int first = part - part % (span * tree_fan_in);
        const int members = min(tree_fan_in, ceil_div(schedule.parts - first, span));
        if (members == 1)
            continue;

        float4 *mine = sums_of(part);
#pragma unroll
        for (int i = 0; i < Count; i += 4)
            __stcg(mine + i * 8, make_float4(sums[i], sums[i + 1], sums[i + 2], sums[i + 3]));
        // A part is the second member of at most one group, so its ticket can be that group's.
        if (!is_last_to_arrive(schedule.tickets + slot_of(first + span), members))
            return false;

#pragma unroll
        for (float &sum : sums)
            sum = 0;
#pragma unroll(Count <= 32 ? tree_fan_in : 1)
        for (int member = 0; member < tree_fan_in; member++) {
            const float4 *theirs = sums_of(first + member * span);
#pragma unroll
            for (int i = 0; i < Count; i += 4) {
                const float4 four = member < members ? __ldcg(theirs + i * 8) : float4{};
                sums[i] += four.x, sums[i + 1] += four.y, sums[i + 2] += four.z, sums[i + 3] += four.w;
            }
        }
        part = first;
    }
    return true;
}
#endif

// A kernel's tiles, and what they cost in microseconds.
struct Tiling {
    int cluster_blocks, width, depth, band_tiles;
    double step_microseconds, store_microseconds;
};

// A schedule, with what it takes.
struct Deal {
    Schedule schedule;
    unsigned blocks;
    size_t partial_bytes;
    double microseconds;
};

inline double merge_microseconds(const Tiling &tiling, int parts) {
    constexpr double ticket_microseconds = 1.2, microseconds_a_column = 0.005;
    double total = 0;
    for (; parts > 1; parts = ceil_div(parts, tree_fan_in))
        total += ticket_microseconds + (1 + std::min(parts, tree_fan_in)) * tiling.width * microseconds_a_column;
    return total;
}

inline Deal deal_tiles(const Context &context, const Tiling &tiling, int rows, int columns, int depth, int batches) {
    Schedule whole = {ceil_div(rows, tile_rows * tiling.cluster_blocks), ceil_div(columns, tiling.width),
                      tiling.band_tiles / tiling.cluster_blocks, ceil_div(depth, tiling.depth)};
    if (1.0 * whole.rows * whole.columns * batches > largest_dimension)
        return {whole, 0, 0, HUGE_VAL};
    const int stacks = whole.whole_stacks = whole.rows * whole.columns * batches;
    const int clusters = context.multiprocessors / tiling.cluster_blocks;
    const auto rounds_microseconds = [&](int items, int steps) {
        return ceil_div(items, clusters) * (steps * tiling.step_microseconds + tiling.store_microseconds);
    };

    // Take the fewest blocks that need no more rounds than the whole chip would. Power limits these kernels, and blocks
    // that keep in step share more through L2.
    const unsigned fewest_blocks = tiling.cluster_blocks * ceil_div(stacks, ceil_div(stacks, clusters));
    Deal best = {whole, fewest_blocks, 0, rounds_microseconds(stacks, whole.steps)};
    const int left = stacks % clusters;
    if (left == 0)
        return best;

    // The numbers of parts worth trying fill some rounds, or some levels of the tree. A cut must clearly pay, since
    // idle multiprocessors leave their power to the others.
    double to_beat = 0.95 * best.microseconds;
    const int most_parts = most_rounds_of_parts * clusters / left;
    for (const int wanted : {2, 4, 16, clusters / left, 2 * clusters / left, 3 * clusters / left, most_parts}) {
        Schedule cut = whole;
        cut.whole_stacks = stacks - left;
        cut.cut_stacks = left;
        cut.part_steps = ceil_div(cut.steps, std::min(wanted, most_parts));
        cut.parts = ceil_div(cut.steps, cut.part_steps);

        const double microseconds = rounds_microseconds(cut.whole_stacks, cut.steps) +
                                    rounds_microseconds(left * cut.parts, cut.part_steps) +
                                    ceil_div(left * cut.parts, clusters) * merge_microseconds(tiling, cut.parts);
        if (microseconds < to_beat) {
            const unsigned blocks = tiling.cluster_blocks * std::min(cut.items(), clusters);
            const size_t tile_bytes = sizeof(float) * tile_rows * tiling.width;
            best = {cut, blocks, tile_bytes * tiling.cluster_blocks * left * cut.parts, microseconds};
            to_beat = microseconds;
        }
    }
    return best;
}

inline size_t ticket_bytes(const Context &context) {
    return sizeof(unsigned) * most_rounds_of_parts * context.multiprocessors * consumer_warps;
}

// Gives the schedule its memory: the context's tickets, and `partial_bytes` at `partial_sums`.
inline cudaError_t attach_memory(Context &context, Schedule &schedule, char *partial_sums) {
    if (schedule.cut_stacks)
        LATHE_TRY(context.tickets.reserve_zeros(ticket_bytes(context), context.stream));
    schedule.tickets = reinterpret_cast<unsigned *>(context.tickets.data());
    schedule.partial_sums = reinterpret_cast<float4 *>(partial_sums);
    return cudaSuccess;
}

} // namespace hopper
} // namespace lathe
