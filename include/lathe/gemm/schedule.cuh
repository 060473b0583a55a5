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
    constexpr double ticket_microseconds = 1.8, microseconds_a_column = 0.0065;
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

// The ways to deal out a product's tiles that are worth trying.
class Dealer {
  public:
    Dealer(const DeviceTraits &on, const Tiling &tiles, int rows, int columns, int depth, int matrices)
        : device(on), tiling(tiles), batches(matrices), team_blocks(tiles.team_blocks),
          teams(on.multiprocessors / tiles.team_blocks), steps(ceil_div(depth, tiles.depth)),
          stack_rows(ceil_div(rows, tile_rows * (tiles.is_side_by_side ? 1 : tiles.team_blocks))),
          stack_columns(ceil_div(columns, tiles.width * (tiles.is_side_by_side ? tiles.team_blocks : 1))) {}

    // Calls consider(deal) for each deal that takes less than `limit`, which `consider` may lower. A product tries
    // hundreds as it is launched, so a deal's schedule is made only once it has passed that test.
    template <typename Consider>
    void for_each_deal(const double &limit, Consider consider) const {
        const double all_stacks = 1.0 * stack_rows * stack_columns * batches;
        const double even_microseconds = all_stacks * steps * tiling.step_microseconds / teams;
        if (all_stacks > largest_dimension || even_microseconds >= limit)
            return;

        const auto offer = [&](const Cut &cut) {
            if (cut.microseconds < limit)
                consider(make_deal(cut));
        };
        offer(uncut());

        const int left = stacks() % teams;
        const double least_microseconds = std::max(even_microseconds, tiling.memory_microseconds);
        const bool cuts_may_pay = least_microseconds + cluster_merge_microseconds(tiling) < limit;
        if (left == 0 || !cuts_may_pay || 1.0 * left * steps > largest_dimension / 2)
            return;

        const int most_parts = teams / left;
        if (stacks() < teams && tiling.stores_pieces)
            for (int parts = 2; parts <= most_parts && parts * team_blocks <= most_cluster_blocks; parts++)
                offer(cut_within_clusters(parts));

        const auto offer_shares = [&](int share, int pitch) {
            if (share >= steps)
                return;
            offer(cut_into_shares(share, pitch, Merge::tickets));
            if (tiling.stores_pieces)
                offer(cut_into_shares(share, pitch, Merge::second_kernel));
        };
        for (const int parts : {2, tree_fan_in})
            if (parts < most_parts)
                offer_shares(ceil_div(steps, parts), round_up(steps, ceil_div(steps, parts)));
        const int aligned_share = ceil_div(steps, most_parts);
        offer_shares(aligned_share, round_up(steps, aligned_share));

        // Stacks that are cut at different places share less through L2, so an even share must be clearly shorter.
        const int even_share = ceil_div(left * steps, teams);
        if (even_share < 0.9 * aligned_share)
            offer_shares(even_share, steps);
    }

    // The fastest deal. Its time is infinite if none takes less than `limit`.
    Deal fastest(double limit = HUGE_VAL) const {
        Deal best = {{}, 0, 0, 0, HUGE_VAL};
        for_each_deal(limit, [&](const Deal &deal) {
            best = deal;
            limit = deal.microseconds;
        });
        return best;
    }

  private:
    // A deal in outline.
    struct Cut {
        double microseconds;
        int blocks, cluster_blocks;
        int share, pitch; // 0 if no stack is cut
        Merge merge;
        size_t partial_bytes;
    };

    int stacks() const { return stack_rows * stack_columns * batches; }

    // The time of blocks that each take so many steps and store so many tiles.
    double run_microseconds(int blocks, double block_steps, int tiles) const {
        // Idle multiprocessors leave their power to the others.
        const double idle = 1 - 1.0 * blocks / device.multiprocessors;
        const double work =
            (block_steps * tiling.step_microseconds + tiles * tiling.store_microseconds) * (1 - 0.2 * idle);

        // Work and memory overlap, but not perfectly.
        return std::max(work, tiling.memory_microseconds) + 0.08 * std::min(work, tiling.memory_microseconds);
    }

    // Takes the fewest blocks that need no more rounds than the whole chip would. Power limits these kernels, and
    // blocks that keep in step share more through L2.
    Cut uncut() const {
        const int rounds = ceil_div(stacks(), teams), blocks = team_blocks * ceil_div(stacks(), rounds);
        return {run_microseconds(blocks, 1.0 * rounds * steps, rounds), blocks, team_blocks};
    }

    Cut cut_within_clusters(int parts) const {
        const int share = ceil_div(steps, parts), cluster_blocks = parts * team_blocks;
        const bool leaves_a_part_empty = share * (parts - 1) >= steps;
        if (leaves_a_part_empty || stacks() > device.resident_clusters[cluster_blocks])
            return {HUGE_VAL};

        const int blocks = stacks() * cluster_blocks;
        const double microseconds = run_microseconds(blocks, share, 1) + cluster_merge_microseconds(tiling);
        return {microseconds, blocks, cluster_blocks, share, share * parts, Merge::in_cluster};
    }

    Cut cut_into_shares(int share, int pitch, Merge merge) const {
        const bool straddles = pitch % share != 0;
        const int whole_rounds = stacks() / teams, left = stacks() % teams, busy = ceil_div(left * pitch, share);
        const int blocks = team_blocks * (whole_rounds > 0 ? teams : busy);
        const size_t bytes = sizeof(float) * tile_rows * tiling.width * team_blocks * (busy + left);

        double microseconds =
            run_microseconds(blocks, 1.0 * whole_rounds * steps + share, whole_rounds + 1 + straddles);
        if (merge == Merge::tickets)
            microseconds += (straddles ? 1.6 : 1) * tree_microseconds(tiling, ceil_div(pitch, share) + straddles);
        else
            microseconds += summing_microseconds(bytes);
        return {microseconds, blocks, team_blocks, share, pitch, merge, bytes};
    }

    Deal make_deal(const Cut &cut) const {
        Schedule schedule = {stack_rows, stack_columns, steps, tiling.is_side_by_side};
        const int band = std::min(tiling.band_tiles / (tiling.is_side_by_side ? 1 : team_blocks), stack_rows);
        schedule.matrix_stacks = Divisor(stack_rows * stack_columns);
        schedule.band_stacks = Divisor(band * stack_columns);
        schedule.band = Divisor(band);
        schedule.last_band = Divisor((stack_rows - 1) % band + 1);

        if (cut.share > 0) {
            schedule.cut_stacks = stacks() % teams;
            schedule.share = Divisor(cut.share);
            schedule.pitch = Divisor(cut.pitch);
            schedule.merge = cut.merge;
        }
        schedule.whole_stacks = stacks() - schedule.cut_stacks;
        return {schedule, static_cast<unsigned>(cut.blocks), static_cast<unsigned>(cut.cluster_blocks),
                cut.partial_bytes, cut.microseconds};
    }

    const DeviceTraits &device;
    const Tiling &tiling;
    const int batches, team_blocks, teams, steps;
    const int stack_rows, stack_columns; // of one matrix
};

} // namespace hopper
} // namespace lathe
