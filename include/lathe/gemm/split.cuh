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
double split_microseconds(const Context &context, const Lines<T> &lines, const Operand &operand, int stages) {
    constexpr double least_for_a_tile = 0.1;
    const double bytes_a_microsecond = context.bytes_a_microsecond * (lines.runs_along_memory ? 1.05 : 0.8);
    const double passes = lines.length > held_values ? 3 : 2;
    const double tile_microseconds = std::max(passes * stages * panel_bytes / bytes_a_microsecond, least_for_a_tile);

    // Fewer than four tiles leave multiprocessors idle.
    const double tiles = 1.0 * operand.matrices * operand.tiles;
    return tile_microseconds * std::max(tiles, sqrt(4 * tiles));
}

template <typename T>
double first_pass_microseconds(const Context &context, const Problem<T> &problem, const Plan &plan) {
    return split_microseconds(context, lines_of_a(problem), plan.a, plan.schedule.steps) +
           split_microseconds(context, lines_of_b(problem), plan.b, plan.schedule.steps);
}

template <typename T>
Choice choose(const Context &context, const Problem<T> &problem) {
    constexpr double launch_microseconds = 6.6;
    const Tiling tiling = {pair_blocks, tile_size, stage_depth, 8, 1.0, rows_take_fours(problem) ? 3.0 : 12, 0, false};
    if (!context.hopper)
        return {{}, {}, 0, HUGE_VAL};

    const Deal deal =
        Dealer(context, tiling, problem.m, problem.n * reals<T>, problem.k * reals<T>, problem.batches).fastest();
    Plan plan = {deal.schedule};
    plan.a.tiles = deal.schedule.rows * pair_blocks;
    plan.b.tiles = deal.schedule.columns;
    plan.b.is_shuffled = true;
    plan.a.matrices = problem.stride_a ? problem.batches : 1;
    plan.b.matrices = problem.stride_b ? problem.batches : 1;

    const double first_pass = first_pass_microseconds(context, problem, plan);
    const size_t bytes = lay_out(plan, problem.batches, nullptr) + deal.partial_bytes;
    return {plan, deal, bytes, launch_microseconds + first_pass + deal.microseconds};
}

template <typename T>
cudaError_t launch_first_pass(const Context &context, const Problem<T> &problem, const Plan &plan) {
    // Just enough threads to hold a block's lines in registers.
    const int line_threads = round_up(ceil_div(plan.schedule.steps * panel_chunks, held_chunks), 32);
    const unsigned threads = std::min(line_threads * block_lines, most_split_threads);
    const auto blocks = static_cast<unsigned>(operand_tiles(plan) * tile_blocks);

    // Clusters are slower to schedule, and only lines that run across memory need them.
    const bool a_is_across = plan.a.tiles > 0 && !lines_of_a(problem).runs_along_memory;
    const bool b_is_across = plan.b.tiles > 0 && !lines_of_b(problem).runs_along_memory;
    const unsigned cluster_blocks = a_is_across || b_is_across ? strip_blocks : 1;
    return launch(split_operands<T>, {blocks, threads, 0, true, cluster_blocks}, context, problem, plan);
}

template <typename T>
cudaError_t run_choice(Context &context, const Problem<T> &problem, const Choice &choice) {
    if (choice.microseconds == HUGE_VAL)
        return cudaErrorNotSupported;
    LATHE_TRY(context.gemm_workspace.reserve(choice.workspace_bytes));
    Plan plan = choice.plan;
    char *base = context.gemm_workspace.data();
    const size_t used = lay_out(plan, problem.batches, base);
    LATHE_TRY(attach_memory(context, choice.deal, base + used, plan.schedule));

    LATHE_TRY(launch_first_pass(context, problem, plan));
    context.last_method = GemmMethod::split_fp16;

    // Promoting twice a stage halves the tensor cores' bias. In a long sum the rounding of twice the promotions
    // outweighs that.
    const bool promotes_twice = problem.k * reals<T> <= 2048 || longest_run(problem) < 64;
    const auto kernel = promotes_twice ? multiply<T, stage_depth / 2> : multiply<T, stage_depth>;
    LATHE_TRY(launch(kernel, choice.deal.launch_shape(block_threads, sizeof(SharedMemory)), context, problem, plan));

    const unsigned repair_blocks = context.multiprocessors * RepairShape::resident;
    return launch(repair<T>, {repair_blocks, RepairShape::threads, 0, true}, context, problem, plan);
}

template <typename T = float>
cudaError_t run(Context &context, const Problem<T> &problem) {
    return run_choice(context, problem, choose(context, problem));
}

} // namespace split
} // namespace lathe
