// An FP32-accurate product for one large operand and one small one, such as many tokens and a layer's weights.
//
// The small ("narrow") operand meets every tile of the other, so it is split once, beforehand, by the first pass of
// split.cuh. The large ("wide") one is read just as it is, and split in registers (wide_operand.cuh). Each has a ring
// and producers of its own: the wide one comes from memory, and is needed a step earlier.
#pragma once

#include "split.cuh"
#include "wide_multiply.cuh"

namespace lathe {
namespace hybrid {

using namespace hopper;
using split::panel_bytes;
using split::tile_size;

constexpr int raw_stages = 3, panel_stages = 3, raw_box_bytes = tile_rows * line_bytes;
constexpr int wide_consumer_registers = 240, wide_producer_registers = 24; // Consumers read a step ahead.
using RawRing = ring<raw_stages>;
using PanelRing = ring<panel_stages, pair_blocks>;

struct SharedMemory {
    char raw[raw_stages][2 * raw_box_bytes];
    char panels[panel_stages][panel_bytes];
    OutputSlots slots;
    float scales[panel_stages][tile_size]; // of the narrow lines, in a tile's last step
    RawRing raw_ring;
    PanelRing panel_ring;
    Inboxes inboxes;
};

struct Plan : WidePlan {
    split::Operand narrow;
    bool is_narrow_along;
};

#if KAT_HOPPER
// The first pass let this kernel start only once all before it had ended. So just the panels must wait for it, and
// nothing is written before they arrive.
__device__ __forceinline__ void start_beside_first_pass() {
    cluster::wait();
    allow_next_kernel();
}

// A warp takes one half of each step.
__device__ __forceinline__ void produce_wide(const Plan &plan, SharedMemory &shared, int half) {
    RawRing::position at;
    const auto load_tile = [&](const Work &work) {
        const StageLoader<float> loader(plan.wide, work.tile.row, work.tile.batch);
#pragma unroll 1
        for (int step = work.first_step; step < work.first_step + work.steps; step++, at.advance()) {
            const shared_address_t to = shared_address(shared.raw[at.stage]) + half * raw_box_bytes;
            loader.load(shared.raw_ring, at, to, step * step_depth + half * raw_depth);
            __syncwarp();
        }
    };
    for_each_work<pair_blocks>(plan.schedule, load_tile, [] { start_beside_first_pass(); });
    shared.raw_ring.drain(at);
}

__device__ __forceinline__ void produce_narrow(const Plan &plan, SharedMemory &shared) {
    constexpr unsigned share_bytes = panel_bytes / pair_blocks, scale_bytes = sizeof shared.scales[0];
    const unsigned my_share = blockIdx.x % pair_blocks * share_bytes;
    PanelRing::position at;
    for_each_work<pair_blocks>(plan.schedule, [&](const Work &work) {
        const size_t tile = plan.narrow.tile_index(work.tile.batch, work.tile.column);
        const char *from = plan.narrow.panels + (tile * plan.schedule.steps + work.first_step) * panel_bytes + my_share;
#pragma unroll 1
        for (int steps_left = work.steps; steps_left > 0; steps_left--, from += panel_bytes, at.advance()) {
            shared.panel_ring.reserve(at);
            if (elect_one()) {
                mbarrier &full = shared.panel_ring.announce(at, panel_bytes + (steps_left == 1 ? scale_bytes : 0));
                tma::multicast_bytes(shared_address(shared.panels[at.stage]) + my_share, from, share_bytes, full,
                                     ranks_of_pair());
                if (steps_left == 1)
                    tma::load_bytes(shared_address(shared.scales[at.stage]), plan.narrow.scales + tile * tile_size,
                                    scale_bytes, full);
            }
            __syncwarp();
        }
    });
    shared.panel_ring.drain(at);
}

__device__ __forceinline__ void consume(const Problem<float> &problem, const Plan &plan, SharedMemory &shared) {
    const int warp = __shfl_sync(~0u, threadIdx.x / 32 - 4, 0), lane = threadIdx.x % 32;
    const split::PanelLayout layout = {plan.is_narrow_along};
    const Turns turns(warp);

    RawRing::position raw_at;
    PanelRing::position at;
    const auto release_panel = [&] {
        shared.panel_ring.release(at, lane);
        at.advance();
    };

    const auto multiply_tile = [&](const Work &work) {
        Sums<tile_size / 2> sums;
        WideLines wide;
        const auto read_step = [&] {
            const unsigned first = raw_at.stage * sizeof shared.raw[0];
            shared.raw_ring.wait(raw_at);
            wide.read(plan.wide.runs_along_memory, shared.raw[0], first, first + raw_box_bytes, warp);
            __syncwarp();
            shared.raw_ring.release(raw_at, lane);
            raw_at.advance();
        };

        read_step();
        wide.fit_scales();
#pragma unroll 1
        for (int step = 0;; step++) {
            wide.split();
            const wgmma::descriptor high = layout.high(shared_address(shared.panels[at.stage]), 0);
            shared.panel_ring.wait(at);
            multiply_step(plan, wide, {high, high + layout.low_offset(), layout.slice_bytes(), layout.line_bytes()},
                          turns, sums);
            const bool is_last = step == work.steps - 1;
            if (!is_last)
                read_step();
            sums.wait();
            if (is_last) // The last stage also holds the scales.
                break;

            release_panel();
            if (LATHE_RARELY(wide.outgrows_scales()))
                sums.shrink_rows(wide.fit_scales());
        }

        sums.add_cross_to_total(plan.gives_bias_back);
        finish_tile<pair_blocks>(problem, plan, work, shared, warp, wide, shared.scales[at.stage], sums.total,
                                 release_panel);
    };
    for_each_work<pair_blocks>(plan.schedule, multiply_tile, [] { start_beside_first_pass(); });
    tma::wait_stores_read();
}
#endif

template <int = 0>
__global__ void __launch_bounds__(block_threads, 1)
    multiply(const __grid_constant__ Problem<float> problem, const __grid_constant__ Plan plan) {
#if KAT_HOPPER
    extern __shared__ __align__(1024) char tensor_stages[];
    SharedMemory &shared = *reinterpret_cast<SharedMemory *>(tensor_stages);
    if (threadIdx.x == 0) {
        tma::prefetch(plan.wide.map);
        shared.raw_ring.init(consumer_warps, producer_warps);
        shared.panel_ring.init(consumer_warps);
    }
    begin_start();

    if (!is_producer()) {
        warpgroup::grow_registers<wide_consumer_registers>();
        consume(problem, plan, shared);
    } else {
        warpgroup::shrink_registers<wide_producer_registers>();
        const int warp = warp_number();
        if (warp >= first_producer_warp)
            produce_wide(plan, shared, warp - first_producer_warp);
        else if (warp == 1)
            produce_narrow(plan, shared);
    }
#endif
}

// A way to run a product.
struct Choice {
    bool is_b_wide;
    Deal deal;
    size_t workspace_bytes;
    double microseconds;
};

// The plan of a first pass that splits only the narrow operand.
inline split::Plan plan_first_pass(const Problem<float> &problem, bool is_b_wide, const Schedule &schedule) {
    split::Plan plan = {schedule};
    split::Operand &narrow = is_b_wide ? plan.a : plan.b;
    narrow.tiles = schedule.columns;
    narrow.matrices = side_of(problem, !is_b_wide).stride ? problem.batches : 1;
    narrow.is_shuffled = true;
    return plan;
}

// The constants were measured on Hopper.
inline Tiling tiling_of(const Context &context, const Problem<float> &problem, bool is_b_wide) {
    double store_microseconds = rows_take_fours(problem) ? 2.5 : 12;
    if (is_b_wide)
        store_microseconds = 3.1;
    return {pair_blocks, tile_size, step_depth, 8, 1.27, store_microseconds, memory_microseconds(context, problem)};
}

inline Choice choice_with(const Context &context, const Problem<float> &problem, bool is_b_wide, const Deal &deal) {
    constexpr double launch_microseconds = 7.4;
    split::Plan first_pass = plan_first_pass(problem, is_b_wide, deal.schedule);
    const size_t bytes = split::lay_out(first_pass, problem.batches, nullptr) + deal.partial_bytes;
    const double splitting = split::first_pass_microseconds(context, problem, first_pass);
    return {is_b_wide, deal, bytes, launch_microseconds + splitting + deal.microseconds};
}

inline Choice estimate(const Context &context, const Problem<float> &problem, bool is_b_wide) {
    const Side<float> wide = side_of(problem, is_b_wide), narrow = side_of(problem, !is_b_wide);
    if (!context.hopper || !tma_can_read(wide.lines, wide.stride, problem.batches))
        return {is_b_wide, {}, 0, HUGE_VAL};

    const Tiling tiling = tiling_of(context, problem, is_b_wide);
    const Deal deal =
        Dealer(context, tiling, wide.lines.count, narrow.lines.count, problem.k, problem.batches).fastest();
    return choice_with(context, problem, is_b_wide, deal);
}

inline Choice choose(const Context &context, const Problem<float> &problem) {
    const Choice a_wide = estimate(context, problem, false), b_wide = estimate(context, problem, true);
    return b_wide.microseconds < a_wide.microseconds ? b_wide : a_wide;
}

template <int Unused = 0>
cudaError_t run_choice(Context &context, const Problem<float> &problem, const Choice &choice) {
    if (choice.microseconds == HUGE_VAL)
        return cudaErrorNotSupported;
    LATHE_TRY(context.gemm_workspace.reserve(choice.workspace_bytes));
    char *base = context.gemm_workspace.data();
    split::Plan first_pass = plan_first_pass(problem, choice.is_b_wide, choice.deal.schedule);
    const size_t used = split::lay_out(first_pass, problem.batches, base);

    Plan plan = {};
    LATHE_TRY(make_wide_plan(context, problem, choice.is_b_wide, choice.deal, base + used, plan));
    plan.narrow = choice.is_b_wide ? first_pass.a : first_pass.b;
    plan.is_narrow_along = side_of(problem, !choice.is_b_wide).lines.runs_along_memory;

    LATHE_TRY(split::launch_first_pass(context, problem, first_pass));
    context.last_method = GemmMethod::hybrid_fp16;
    const LaunchShape shape = choice.deal.launch_shape(block_threads, sizeof(SharedMemory));
    LATHE_TRY(launch(multiply<Unused>, shape, context, problem, plan));
    return launch_sum_parts(context, plan.schedule, pair_blocks, tile_size, plan.wide.lines,
                            WidePieceStore{problem, plan.is_b_wide});
}

template <int = 0>
cudaError_t run(Context &context, const Problem<float> &problem) {
    return run_choice(context, problem, choose(context, problem));
}

} // namespace hybrid
} // namespace lathe
