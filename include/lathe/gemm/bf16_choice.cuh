// The choice of a shape of tile for the BF16 product.
//
// Wide tiles reuse the most, but a round of tiles takes as long whether or not it is full. So every width is tried, on
// C and on its transpose, with the two tiles of a pair one above the other or side by side. A model picks the fastest.
#pragma once

#include "bf16.cuh"

namespace lathe {
namespace bf16 {

// A way to run a product, but for the dealing of its tiles.
struct Choice {
    Tiling tiling;
    int rows, columns; // as the tiles see them
    bool is_transposed;
    cudaError_t (*run)(Context &, Problem<Value>, bool is_transposed, const Deal &);
};

// The constants here and below were measured on Hopper. A line is 128 bytes of a stage.
inline double step_microseconds(const Problem<Value> &problem, const Choice &choice) {
    const Tiling &tiling = choice.tiling;
    const double a_lines = std::min(choice.rows, tile_rows);
    int b_lines = std::min(choice.columns, tiling.width);
    if (!side_of(problem, !choice.is_transposed).lines.runs_along_memory)
        b_lines = round_up(b_lines, box_lines);

    const double shared_lines = tiling.is_side_by_side ? a_lines : b_lines;
    const double fetched_lines = a_lines + b_lines - shared_lines + shared_lines / tiling.team_blocks;
    const int busy_consumers = choice.rows > tile_rows / consumers ? consumers : 1;

    const double multiplying = 0.0011 * busy_consumers * tiling.width;
    const double receiving = 0.04 + 0.0007 * (a_lines + b_lines), fetching = 0.00105 * fetched_lines;
    double slowest = std::max({multiplying, receiving, fetching});

    // A block's share of a flat A would be rows that do not exist, which TMA is slow to make up.
    if (tiling.is_side_by_side && busy_consumers == 1)
        slowest *= 1.15;
    return slowest + 0.0004 * fetched_lines;
}

// Narrow boxes leave more slowly.
inline double store_microseconds(int width, bool is_transposed) {
    const double narrowness = (is_transposed ? 0.25 : 0) + (output_box_columns(width) < 64 ? 0.4 : 0);
    return 0.3 + 0.005 * width * (1 + narrowness);
}

template <typename S, typename Consider>
void consider_shape(const Context &context, const Problem<Value> &problem, Consider &consider) {
    for (const bool is_transposed : {false, true}) {
        if (is_transposed && !can_store_transposed(problem))
            continue;

        Choice choice = {{S::blocks, S::width, stage_depth, 16},
                         is_transposed ? problem.n : problem.m,
                         is_transposed ? problem.m : problem.n,
                         is_transposed,
                         run_with_shape<S>};
        choice.tiling.store_microseconds = store_microseconds(S::width, is_transposed);
        choice.tiling.memory_microseconds = memory_microseconds(context, problem);
        for (const bool is_side_by_side : {false, true}) {
            if (is_side_by_side && S::blocks == 1)
                continue;
            choice.tiling.is_side_by_side = is_side_by_side;
            choice.tiling.step_microseconds = step_microseconds(problem, choice);
            consider(choice);
        }
    }
}

template <typename Consider>
void for_each_choice(const Context &context, const Problem<Value> &problem, Consider consider) {
    consider_shape<Shape<256, pair_blocks>>(context, problem, consider);
    consider_shape<Shape<224, pair_blocks>>(context, problem, consider);
    consider_shape<Shape<192, pair_blocks>>(context, problem, consider);
    consider_shape<Shape<160, pair_blocks>>(context, problem, consider);
    consider_shape<Shape<128, pair_blocks>>(context, problem, consider);
    consider_shape<Shape<96, pair_blocks>>(context, problem, consider);
    consider_shape<Shape<64, pair_blocks>>(context, problem, consider);
    consider_shape<Shape<64, 1>>(context, problem, consider);
}

template <int = 0>
cudaError_t run(Context &context, const Problem<Value> &problem) {
    if (!context.hopper)
        return cudaErrorNotSupported;

    Choice best = {};
    Deal best_deal = {};
    best_deal.microseconds = HUGE_VAL;
    for_each_choice(context, problem, [&](const Choice &choice) {
        const Dealer dealer(context, choice.tiling, choice.rows, choice.columns, problem.k, problem.batches);
        const Deal deal = dealer.fastest(best_deal.microseconds);
        if (deal.microseconds < best_deal.microseconds) {
            best = choice;
            best_deal = deal;
        }
    });
    if (!best.run)
        return cudaErrorNotSupported; // There are too many tiles to count.
    return best.run(context, problem, best.is_transposed, best_deal);
}

} // namespace bf16
} // namespace lathe
