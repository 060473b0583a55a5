// How the tensor-core products deal out their tiles, so that no multiprocessor stands idle.
//
// Blocks are persistent. They come in clusters, whose tiles are neighbours and make a "stack". Full rounds of clusters
// take whole stacks. The stacks that are left, which may be all of them, are laid end to end along K, and each cluster
// takes an equal share of that line. A share may end in one stack and go on in the next. The "parts" into which a stack
// is cut are added up by partial_sums.cuh.
#pragma once

#include "hopper.cuh"

#include <algorithm>

namespace lathe {
namespace hopper {

// A number to divide by with a multiplication. A real division takes some 25 instructions, each waiting for the last,
// and a block needs five before it can load a tile.
class Divisor {
  public:
    Divisor() = default;
    explicit Divisor(int number) : value(number) {
        shift = value > 1 ? 32 - __builtin_clz(value - 1) : 0; // 2^shift is the least power that reaches the value
        multiplier = static_cast<unsigned>((((1ULL << shift) - value) << 32) / value + 1);
    }

    __host__ __device__ operator int() const { return value; }

    // The dividend must not be negative.
    __host__ __device__ friend int operator/(int dividend, const Divisor &divisor) {
        const unsigned number = dividend;
        return (static_cast<unsigned>(1ULL * number * divisor.multiplier >> 32) + number) >> divisor.shift;
    }

  private:
    int value = 1;
    unsigned multiplier = 1, shift = 0;
};

struct Schedule {
    int rows, columns;                                   // of one matrix, in stacks
    int steps;                                           // of K, in a whole tile
    bool is_side_by_side;                                // the tiles of a stack share A, not B
    Divisor matrix_stacks, band_stacks, band, last_band; // see place_tile()
    int whole_stacks, cut_stacks;
    // In steps along the line of cut stacks. Where the pitch is rounded up to a multiple of the share, all stacks are
    // cut at the same values of K, and so share their operands through L2.
    Divisor share, pitch;
    float4 *partial_sums; // by slot and warp
    unsigned *tickets;    // likewise; null if a second kernel adds the parts up

    __host__ __device__ int first_cluster(int cut_stack) const { return cut_stack * pitch / share; }

    __host__ __device__ int parts(int cut_stack) const {
        return (cut_stack * pitch + steps - 1) / share - first_cluster(cut_stack) + 1;
    }

    // The parts of a tile have consecutive slots. There are fewer than clusters + cut stacks for each rank.
    __host__ __device__ int first_slot(int cut_stack, int rank, int blocks) const {
        return (first_cluster(cut_stack) + cut_stack) * blocks + rank * parts(cut_stack);
    }

    __host__ __device__ TilePlace place(int stack, int rank, int blocks) const {
        const TilePlace tile = place_tile(stack, columns, matrix_stacks, band_stacks, band, last_band);
        if (is_side_by_side)
            return {tile.row, tile.column * blocks + rank, tile.batch};
        return {tile.row * blocks + rank, tile.column, tile.batch};
    }
};

// What a block does next.
struct Work {
    TilePlace tile;
    int first_step, steps;
    int cut_stack; // negative if the stack is whole
};

#if KAT_HOPPER
template <int Blocks, typename Visit>
__device__ __forceinline__ void for_each_work(const Schedule &schedule, Visit visit) {
    const int cluster = blockIdx.x / Blocks, clusters = gridDim.x / Blocks;
    for (int item = cluster, later_parts = 0;; item += clusters) {
        Work work = {{}, 0, schedule.steps, -1};
        int stack = item;
        if (item >= schedule.whole_stacks) {
            if (schedule.cut_stacks == 0)
                return;
            const int begin = cluster * schedule.share, end = begin + schedule.share;
            work.cut_stack = begin / schedule.pitch + later_parts++;
            const int origin = work.cut_stack * schedule.pitch;
            if (work.cut_stack >= schedule.cut_stacks || origin >= end)
                return;

            stack = schedule.whole_stacks + work.cut_stack;
            work.first_step = max(begin, origin) - origin;
            work.steps = min(end - origin, schedule.steps) - work.first_step;
        }

        work.tile = schedule.place(stack, blockIdx.x % Blocks, Blocks);
        visit(work);
    }
}
#endif

// A kernel's tiles, and what they cost in microseconds.
struct Tiling {
    int cluster_blocks, width, depth, band_tiles;
    double step_microseconds, store_microseconds;
    bool has_summing_kernel = true, is_side_by_side = false;
};

// A schedule, with what it takes.
struct Deal {
    Schedule schedule;
    unsigned blocks;
    size_t partial_bytes;
    double microseconds;
    bool uses_tickets;
};

constexpr int tree_fan_in = 4;

inline double tree_microseconds(const Tiling &tiling, int parts) {
    constexpr double ticket_microseconds = 1.1, microseconds_a_column = 0.006;
    double total = 0;
    for (; parts > 1; parts = ceil_div(parts, tree_fan_in))
        total += ticket_microseconds + (1 + std::min(parts, tree_fan_in)) * tiling.width * microseconds_a_column;
    return total;
}

inline double summing_microseconds(size_t partial_bytes) {
    constexpr double launch_microseconds = 3.2, bytes_a_microsecond = 3.5e6;
    return launch_microseconds + partial_bytes / bytes_a_microsecond;
}

// Calls consider(deal) for each way to deal the tiles out that is worth trying, with whole tiles first.
template <typename Consider>
void for_each_deal(const Context &context, const Tiling &tiling, int rows, int columns, int depth, int batches,
                   Consider consider) {
    const int stack_rows = tiling.is_side_by_side ? 1 : tiling.cluster_blocks;
    const int stack_columns = tiling.cluster_blocks / stack_rows;
    Schedule whole = {ceil_div(rows, tile_rows * stack_rows), ceil_div(columns, tiling.width * stack_columns),
                      ceil_div(depth, tiling.depth), tiling.is_side_by_side};
    if (1.0 * whole.rows * whole.columns * batches > largest_dimension)
        return;

    const int band = std::min(tiling.band_tiles / stack_rows, whole.rows);
    whole.matrix_stacks = Divisor(whole.rows * whole.columns);
    whole.band_stacks = Divisor(band * whole.columns);
    whole.band = Divisor(band);
    whole.last_band = Divisor((whole.rows - 1) % band + 1);

    const int stacks = whole.whole_stacks = whole.rows * whole.columns * batches;
    const int clusters = context.multiprocessors / tiling.cluster_blocks;
    const double round_microseconds = whole.steps * tiling.step_microseconds + tiling.store_microseconds;

    // Take the fewest blocks that need no more rounds than the whole chip would. Power limits these kernels, and blocks
    // that keep in step share more through L2.
    const int rounds = ceil_div(stacks, clusters);
    const unsigned fewest_blocks = tiling.cluster_blocks * ceil_div(stacks, rounds);
    consider(Deal{whole, fewest_blocks, 0, rounds * round_microseconds});

    const int left = stacks % clusters;
    if (left == 0 || 1.0 * left * whole.steps > largest_dimension / 2)
        return;
    const auto consider_cut = [&](int share, int pitch) {
        if (share >= whole.steps)
            return;
        Schedule cut = whole;
        cut.whole_stacks = stacks - left;
        cut.cut_stacks = left;
        cut.share = Divisor(share);
        cut.pitch = Divisor(pitch);

        const bool straddles = pitch % share != 0;
        const int busy = ceil_div(left * pitch, share), parts = ceil_div(pitch, share) + straddles;
        const unsigned blocks = tiling.cluster_blocks * (cut.whole_stacks ? clusters : busy);
        const size_t bytes = sizeof(float) * tile_rows * tiling.width * tiling.cluster_blocks * (busy + left);
        const double microseconds = (rounds - 1) * round_microseconds + share * tiling.step_microseconds +
                                    (1 + straddles) * tiling.store_microseconds;
        const double tree = (straddles ? 1.5 : 1) * tree_microseconds(tiling, parts);
        consider(Deal{cut, blocks, bytes, microseconds + tree, true});
        if (tiling.has_summing_kernel)
            consider(Deal{cut, blocks, bytes, microseconds + summing_microseconds(bytes), false});
    };

    const int most_parts = clusters / left;
    for (const int parts : {2, tree_fan_in})
        if (parts < most_parts)
            consider_cut(ceil_div(whole.steps, parts), round_up(whole.steps, ceil_div(whole.steps, parts)));
    const int aligned_share = ceil_div(whole.steps, most_parts);
    consider_cut(aligned_share, round_up(whole.steps, aligned_share));

    // Stacks that are cut at different places share less through L2, so an even share must be clearly shorter.
    const int even_share = ceil_div(left * whole.steps, clusters);
    if (even_share < 0.9 * aligned_share)
        consider_cut(even_share, whole.steps);
}

inline Deal deal_tiles(const Context &context, const Tiling &tiling, int rows, int columns, int depth, int batches) {
    Deal best = {{}, 0, 0, HUGE_VAL};
    for_each_deal(context, tiling, rows, columns, depth, batches, [&](const Deal &deal) {
        // A cut must clearly pay, since idle multiprocessors leave their power to the others.
        if (deal.microseconds < (best.schedule.cut_stacks ? 1 : 0.95) * best.microseconds)
            best = deal;
    });
    return best;
}

} // namespace hopper
} // namespace lathe
