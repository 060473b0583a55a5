// How the tensor-core products deal out their tiles, so that no multiprocessor stands idle.
//
// Blocks are persistent. They work in teams of one or two, whose tiles are neighbours and make a "stack". Full rounds
// of teams take whole stacks. The stacks that are left, which may be all of them, are laid end to end along K, and each
// team takes an equal share of that line. A share may end in one stack and go on in the next. The "parts" into which a
// stack is cut are added up by partial_sums.cuh.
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

// How the parts of a cut tile are added up. See partial_sums.cuh.
enum class Merge { tickets, second_kernel, in_cluster };

struct Schedule {
    int rows, columns;                                   // of one matrix, in stacks
    int steps;                                           // of K, in a whole tile
    bool is_side_by_side;                                // the tiles of a stack share A, not B
    Divisor matrix_stacks, band_stacks, band, last_band; // see place_tile()
    int whole_stacks, cut_stacks;
    // In steps along the line of cut stacks. Where the pitch is rounded up to a multiple of the share, all stacks are
    // cut at the same values of K, and so share their operands through L2.
    Divisor share, pitch;
    Merge merge;
    float4 *partial_sums; // by slot and warp
    unsigned *tickets;    // likewise

    __host__ __device__ int first_team(int cut_stack) const { return cut_stack * pitch / share; }

    __host__ __device__ int parts(int cut_stack) const {
        return (cut_stack * pitch + steps - 1) / share - first_team(cut_stack) + 1;
    }

    // The parts of a tile have consecutive slots. There are fewer than teams + cut stacks for each rank.
    __host__ __device__ int first_slot(int cut_stack, int rank, int blocks) const {
        return (first_team(cut_stack) + cut_stack) * blocks + rank * parts(cut_stack);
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
// Whole warps call it. It calls `start` just before the first visit; see hopper.cuh.
template <int Blocks, typename Visit, typename Start = void (&)()>
__device__ __forceinline__ void for_each_work(const Schedule &schedule, Visit visit, Start start = finish_start) {
    const int team = blockIdx.x / Blocks, teams = gridDim.x / Blocks;
    for (int item = team, later_parts = 0;; item += teams) {
        Work work = {{}, 0, schedule.steps, -1};
        int stack = item;
        if (item >= schedule.whole_stacks) {
            if (schedule.cut_stacks == 0)
                return;
            const int begin = team * schedule.share, end = begin + schedule.share;
            work.cut_stack = begin / schedule.pitch + later_parts++;
            const int origin = work.cut_stack * schedule.pitch;
            if (work.cut_stack >= schedule.cut_stacks || origin >= end)
                return;

            stack = schedule.whole_stacks + work.cut_stack;
            work.first_step = max(begin, origin) - origin;
            work.steps = min(end - origin, schedule.steps) - work.first_step;
        }

        work.tile = schedule.place(stack, blockIdx.x % Blocks, Blocks);
        if (item == team)
            start();
        visit(work);
    }
}
#endif

// A kernel's tiles, and what they cost in microseconds.
struct Tiling {
    int team_blocks, width, depth, band_tiles;
    double step_microseconds, store_microseconds;
    double memory_microseconds; // for the whole product
    bool stores_pieces = true, is_side_by_side = false;
};

// A schedule, with what it takes.
struct Deal {
    Schedule schedule;
    unsigned blocks, cluster_blocks;
    size_t partial_bytes;
    double microseconds;

    LaunchShape launch_shape(unsigned threads, size_t shared_bytes) const {
        return {blocks, threads, shared_bytes, true, cluster_blocks};
    }
};

constexpr int tree_fan_in = 4;

// The constants from here on were measured on Hopper.
inline double tree_microseconds(const Tiling &tiling, int parts) {
    constexpr double ticket_microseconds = 1.4, microseconds_a_column = 0.0065;
    double total = 0;
    for (; parts > 1; parts = ceil_div(parts, tree_fan_in))
        total += ticket_microseconds + (1 + std::min(parts, tree_fan_in)) * tiling.width * microseconds_a_column;
    return total;
}

inline double summing_microseconds(size_t partial_bytes) {
    constexpr double launch_microseconds = 4.8, bytes_a_microsecond = 6e6;
    return launch_microseconds + partial_bytes / bytes_a_microsecond;
}

inline double cluster_merge_microseconds(const Tiling &tiling) {
    return 0.9 + 0.015 * tiling.width;
}

// Deals tiles out in each way that is worth trying.
template <typename Consider>
class Dealer {
  public:
    Dealer(const Context &on, const Tiling &tiles, const Schedule &uncut, Consider &visit)
        : context(on), tiling(tiles), whole(uncut), consider(visit) {}

    void deal() const {
        // Take the fewest blocks that need no more rounds than the whole chip would. Power limits these kernels, and
        // blocks that keep in step share more through L2.
        const unsigned blocks = team_blocks * ceil_div(stacks, rounds);
        consider(Deal{whole, blocks, team_blocks, 0, run_microseconds(blocks, 1.0 * rounds * whole.steps, rounds)});
        if (left == 0 || 1.0 * left * whole.steps > largest_dimension / 2)
            return;

        const int most_parts = teams / left;
        if (rounds == 1 && tiling.stores_pieces)
            for (int parts = 2; parts <= most_parts && parts * team_blocks <= most_cluster_blocks; parts++)
                cut_within_clusters(parts);

        for (const int parts : {2, tree_fan_in})
            if (parts < most_parts)
                cut_alike(parts);
        cut_alike(most_parts);

        // Stacks that are cut at different places share less through L2, so an even share must be clearly shorter.
        const int even_share = ceil_div(left * whole.steps, teams);
        if (even_share < 0.9 * ceil_div(whole.steps, most_parts))
            cut(even_share, whole.steps);
    }

  private:
    // The time of blocks that each take so many steps and store so many tiles.
    double run_microseconds(unsigned blocks, double steps, int tiles) const {
        // Idle multiprocessors leave their power to the others.
        const double idle = 1 - 1.0 * blocks / context.multiprocessors;
        const double work = (steps * tiling.step_microseconds + tiles * tiling.store_microseconds) * (1 - 0.2 * idle);

        // Work and memory overlap, but not perfectly.
        return std::max(work, tiling.memory_microseconds) + 0.08 * std::min(work, tiling.memory_microseconds);
    }

    Schedule cut_schedule(int share, int pitch, Merge merge) const {
        Schedule schedule = whole;
        schedule.whole_stacks = stacks - left;
        schedule.cut_stacks = left;
        schedule.share = Divisor(share);
        schedule.pitch = Divisor(pitch);
        schedule.merge = merge;
        return schedule;
    }

    void cut_within_clusters(int parts) const {
        const int share = ceil_div(whole.steps, parts);
        const unsigned cluster_blocks = parts * team_blocks;
        if (ceil_div(whole.steps, share) < parts || stacks > context.resident_clusters[cluster_blocks])
            return;

        const unsigned blocks = stacks * cluster_blocks;
        consider(Deal{cut_schedule(share, share * parts, Merge::in_cluster), blocks, cluster_blocks, 0,
                      run_microseconds(blocks, share, 1) + cluster_merge_microseconds(tiling)});
    }

    void cut_alike(int parts) const {
        const int share = ceil_div(whole.steps, parts);
        cut(share, round_up(whole.steps, share));
    }

    void cut(int share, int pitch) const {
        if (share >= whole.steps)
            return;
        const bool straddles = pitch % share != 0;
        const int busy = ceil_div(left * pitch, share), parts = ceil_div(pitch, share) + straddles;
        const size_t bytes = sizeof(float) * tile_rows * tiling.width * team_blocks * (busy + left);
        const unsigned blocks = team_blocks * (rounds > 1 ? teams : busy);
        const double microseconds = run_microseconds(blocks, (rounds - 1.0) * whole.steps + share, rounds + straddles);

        Deal deal = {cut_schedule(share, pitch, Merge::tickets), blocks, team_blocks, bytes,
                     microseconds + (straddles ? 1.6 : 1) * tree_microseconds(tiling, parts)};
        consider(deal);
        if (!tiling.stores_pieces)
            return;

        deal.schedule.merge = Merge::second_kernel;
        deal.microseconds = microseconds + summing_microseconds(bytes);
        consider(deal);
    }

    const Context &context;
    const Tiling &tiling;
    const Schedule &whole;
    Consider &consider;
    const unsigned team_blocks = tiling.team_blocks;
    const int stacks = whole.whole_stacks, teams = context.multiprocessors / tiling.team_blocks;
    const int rounds = ceil_div(stacks, teams), left = stacks % teams;
};

// Calls consider(deal) for each way to deal the tiles out that is worth trying, with whole tiles first.
template <typename Consider>
void for_each_deal(const Context &context, const Tiling &tiling, int rows, int columns, int depth, int batches,
                   Consider consider) {
    const int stack_rows = tiling.is_side_by_side ? 1 : tiling.team_blocks;
    const int stack_columns = tiling.team_blocks / stack_rows;
    Schedule whole = {ceil_div(rows, tile_rows * stack_rows), ceil_div(columns, tiling.width * stack_columns),
                      ceil_div(depth, tiling.depth), tiling.is_side_by_side};
    if (1.0 * whole.rows * whole.columns * batches > largest_dimension)
        return;

    const int band = std::min(tiling.band_tiles / stack_rows, whole.rows);
    whole.matrix_stacks = Divisor(whole.rows * whole.columns);
    whole.band_stacks = Divisor(band * whole.columns);
    whole.band = Divisor(band);
    whole.last_band = Divisor((whole.rows - 1) % band + 1);
    whole.whole_stacks = whole.rows * whole.columns * batches;
    Dealer<Consider>(context, tiling, whole, consider).deal();
}

inline Deal no_deal() {
    return {{}, 0, 0, 0, HUGE_VAL};
}

inline Deal deal_tiles(const Context &context, const Tiling &tiling, int rows, int columns, int depth, int batches) {
    Deal best = no_deal();
    for_each_deal(context, tiling, rows, columns, depth, batches, [&](const Deal &deal) {
        if (deal.microseconds < best.microseconds)
            best = deal;
    });
    return best;
}

} // namespace hopper
} // namespace lathe
