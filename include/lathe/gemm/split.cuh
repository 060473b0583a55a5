// An FP32-accurate product on Hopper's FP16 tensor cores, in three launches and with no wait on the host:
//   split_operands.cuh  scales each row of A and column of B, and splits every value into two FP16 halves;
//   split_multiply.cuh  forms three FP16 products, and flags the entries for which FP16's range was not enough;
//   split_repair.cuh    recomputes those from the FP32 inputs.
// The method is Ootomo and Yokota's, with scaling and a range guard added.
#pragma once

#include "split_repair.cuh"

namespace lathe {
namespace split {

// Lays the plan's arrays out from address `base`, the repair counts first, and returns the bytes they take.
inline size_t lay_out(Plan &plan, const Problem<float> &problem, const char *base) {
    plan.tile_rows = round_up(ceil_div(problem.m, tile_size), pair_blocks);
    plan.tile_columns = ceil_div(problem.n, tile_size);
    plan.stages = ceil_div(problem.k, stage_depth);
    size_t used = 0;
    const auto take = [&](auto *&array, size_t count) {
        array = reinterpret_cast<decltype(+array)>(reinterpret_cast<size_t>(base) + used);
        used += round_up(count * sizeof(*array), 1024);
    };
    const auto take_operand = [&](Operand &operand, size_t tiles) {
        take(operand.panels, tiles * plan.stages * panel_bytes);
        take(operand.ranges, tiles * tile_size);
        take(operand.scales, tiles * tile_size);
    };
    const size_t tiles = static_cast<size_t>(plan.tile_rows) * plan.tile_columns;
    take(plan.repairs, 1);
    take_operand(plan.a, plan.tile_rows);
    take_operand(plan.b, plan.tile_columns);
    take(plan.flag_counts, tiles * consumer_warps);
    take(plan.flags, tiles * consumer_threads);
    return used;
}

// The constants were measured on Hopper: the launches, the first pass at memory's speed, and the rounds of tiles.
inline double estimate_microseconds(const Context &context, const Problem<float> &problem) {
    Plan plan;
    lay_out(plan, problem, nullptr);
    const double moved_bytes = 2.0 * (plan.tile_rows + plan.tile_columns) * plan.stages * panel_bytes;
    const int rounds = ceil_div(plan.tile_rows * plan.tile_columns, context.multiprocessors);
    return 7 + moved_bytes / 2.6e6 + rounds * (plan.stages + 2.0);
}

template <int = 0>
cudaError_t run(Context &context, const Problem<float> &problem) {
    if (!context.hopper)
        return cudaErrorNotSupported;
    Plan plan;
    LATHE_TRY(context.gemm_workspace.reserve(lay_out(plan, problem, nullptr), context.stream));
    lay_out(plan, problem, context.gemm_workspace.data());
    context.last_method = GemmMethod::split_fp16;

    // Just enough threads to hold a block's lines in registers.
    const int line_threads = round_up(ceil_div(plan.stages * panel_chunks, held_chunks), 32);
    const unsigned split_threads = min(line_threads * block_rows, most_split_threads);
    const unsigned split_blocks = (plan.tile_rows + plan.tile_columns) * (tile_size / block_rows);
    LATHE_TRY(launch(split_operands<>, {split_blocks, split_threads}, context, problem, plan));

    const unsigned blocks = persistent_blocks<pair_blocks>(context, plan.tile_rows / pair_blocks * plan.tile_columns);
    // Promoting twice a stage halves the tensor cores' bias. In a long sum the rounding of twice the promotions
    // outweighs that.
    const auto kernel = problem.k <= 2048 ? multiply<stage_depth / 2> : multiply<stage_depth>;
    LATHE_TRY(launch(kernel, {blocks, block_threads, sizeof(SharedMemory), true}, context, problem, plan));

    const unsigned repair_blocks = context.multiprocessors * RepairShape::resident;
    return launch(repair<>, {repair_blocks, RepairShape::threads, 0, true}, context, problem, plan);
}

} // namespace split
} // namespace lathe
