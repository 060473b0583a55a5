// An FP32-accurate product on Hopper's FP16 tensor cores, in three launches and with no wait on the host:
//   split_operands.cuh  scales each row of A and column of B, and splits every value into two FP16 halves;
//   split_multiply.cuh  forms three FP16 products, and flags the entries for which FP16's range was not enough;
//   split_repair.cuh    recomputes those from the FP32 inputs.
// The method is Ootomo and Yokota's, with scaling and a range guard added.
#pragma once

#include "split_repair.cuh"

namespace lathe {
namespace split {

// A way to run a product.
struct Choice {
    Plan plan; // without its memory
    Deal deal;
    size_t workspace_bytes;
    double microseconds;
};

// Lays the plan's arrays out from `base`, the repair counts first, and returns the bytes that they take.
inline size_t lay_out(Plan &plan, int batches, const char *base) {
    size_t used = 0;
    const auto take = [&](auto *&array, size_t count) {
        array = reinterpret_cast<decltype(+array)>(reinterpret_cast<size_t>(base) + used);
        used += round_up(count * sizeof(*array), 1024);
    };

    take(plan.repairs, 1);
    for (Operand *operand : {&plan.a, &plan.b}) {
        const size_t tiles = static_cast<size_t>(operand->matrices) * operand->tiles;
        take(operand->panels, tiles * plan.schedule.steps * panel_bytes);
        take(operand->scales, tiles * tile_size);
    }

    const size_t tiles = static_cast<size_t>(batches) * plan.a.tiles * plan.b.tiles;
    take(plan.flag_counts, tiles * consumer_warps);
    take(plan.flags, tiles * consumer_threads);
    return used;
}

inline size_t operand_tiles(const Plan &plan) {
    return static_cast<size_t>(plan.a.matrices) * plan.a.tiles + static_cast<size_t>(plan.b.matrices) * plan.b.tiles;
}

// The constants here and below were measured on Hopper. Short lines leave most of the first pass's threads idle.
template <typename T>
double split_microseconds(const Lines<T> &lines, const Operand &operand, int stages) {
    constexpr double least_for_a_tile = 0.1;
    const double bytes_a_microsecond = lines.runs_along_memory ? 2.7e6 : 2.2e6;
    const double passes = lines.length > held_values ? 3 : 2;
    return std::max(passes * stages * panel_bytes / bytes_a_microsecond, least_for_a_tile) * operand.matrices *
           operand.tiles;
}

template <typename T>
Choice choose(const Context &context, const Problem<T> &problem) {
    constexpr double launch_microseconds = 6;
    const Tiling tiling = {pair_blocks, tile_size, stage_depth, 8, 1.0, rows_take_fours(problem) ? 2.4 : 12};
    if (!context.hopper)
        return {{}, {}, 0, HUGE_VAL};

    const Deal deal =
        deal_tiles(context, tiling, problem.m, problem.n * reals<T>, problem.k * reals<T>, problem.batches);
    Plan plan = {deal.schedule};
    plan.a.tiles = deal.schedule.rows * pair_blocks;
    plan.b.tiles = deal.schedule.columns;
    plan.a.matrices = problem.stride_a ? problem.batches : 1;
    plan.b.matrices = problem.stride_b ? problem.batches : 1;

    const double first_pass = split_microseconds(lines_of_a(problem), plan.a, deal.schedule.steps) +
                              split_microseconds(lines_of_b(problem), plan.b, deal.schedule.steps);
    const size_t bytes = lay_out(plan, problem.batches, nullptr) + deal.partial_bytes;
    return {plan, deal, bytes, launch_microseconds + first_pass + deal.microseconds};
}

template <typename T>
cudaError_t run_choice(Context &context, const Problem<T> &problem, const Choice &choice) {
    if (choice.microseconds == HUGE_VAL)
        return cudaErrorNotSupported;
    LATHE_TRY(context.gemm_workspace.reserve(choice.workspace_bytes));
    Plan plan = choice.plan;
    char *base = context.gemm_workspace.data();
    const size_t used = lay_out(plan, problem.batches, base);
    LATHE_TRY(attach_memory(context, plan.schedule, base + used));
    context.last_method = GemmMethod::split_fp16;

    // Just enough threads to hold a block's lines in registers.
    const int line_threads = round_up(ceil_div(plan.schedule.steps * panel_chunks, held_chunks), 32);
    const unsigned split_threads = std::min(line_threads * block_lines, most_split_threads);
    const auto split_blocks = static_cast<unsigned>(operand_tiles(plan) * tile_blocks);
    LATHE_TRY(launch(split_operands<T>, {split_blocks, split_threads, 0, true}, context, problem, plan));

    // Promoting twice a stage halves the tensor cores' bias. In a long sum the rounding of twice the promotions
    // outweighs that.
    const auto kernel = problem.k * reals<T> <= 2048 ? multiply<T, stage_depth / 2> : multiply<T, stage_depth>;
    LATHE_TRY(launch(kernel, {choice.deal.blocks, block_threads, sizeof(SharedMemory), true}, context, problem, plan));

    const unsigned repair_blocks = context.multiprocessors * RepairShape::resident;
    return launch(repair<T>, {repair_blocks, RepairShape::threads, 0, true}, context, problem, plan);
}

template <typename T = float>
cudaError_t run(Context &context, const Problem<T> &problem) {
    return run_choice(context, problem, choose(context, problem));
}

} // namespace split
} // namespace lathe
