// An FP32-accurate product that reads its operands only once, for shapes on which a pass to split them (split.cuh)
// would cost too much: few rows, few columns, a long K, or many small matrices.
//
// streamed_operands.cuh brings the operands in, and wide_multiply.cuh has the arithmetic.
#pragma once

#include "streamed_operands.cuh"

namespace lathe {
namespace streamed {

#if KAT_HOPPER
template <int Count>
__device__ __forceinline__ void shrink_columns(const StepScales<2 * Count> &scales, float (&sums)[Count]) {
    for_each_four(sums, [&](int, int across, float2 &front, float2 &back) {
        const float4 four = *reinterpret_cast<const float4 *>(scales.shrinkage + column_of(threadIdx.x, 0) + across);
        front = make_float2(front.x * four.x, front.y * four.y);
        back = make_float2(back.x * four.z, back.y * four.w);
    });
}

template <int Width>
__device__ __forceinline__ void consume(const Problem<float> &problem, const Plan &plan, SharedMemory<Width> &shared) {
    constexpr bool reads_ahead = Width < 128; // while the tensor cores finish a step, if there are registers to spare
    const int warp = __shfl_sync(~0u, threadIdx.x / 32 % consumer_warps, 0);
    const Turns turns(warp);

    typename SharedMemory<Width>::RawPosition raw_at;
    ring<split_stages>::position at;
    const auto release_split = [&] {
        shared.split_ring.release(at, threadIdx.x % 32);
        at.advance();
    };

    for_each_work<1>(plan.schedule, [&](const Work &work) {
        Sums<Width / 2> sums;
        WideLines wide;
        const auto read_step = [&] {
            const RawStep<Width> raw(shared, raw_at);
            wide.read(plan.wide.runs_along_memory, shared.raw[0], raw.halves[0].stage * shared.raw_bytes,
                      raw.halves[1].stage * shared.raw_bytes, warp);
            raw.release(shared);
        };

        read_step();
        wide.fit_scales();
#pragma unroll 1
        for (int step = 0;; step++) {
            wide.split();
            shared.split_ring.wait(at);
            const StepScales<Width> &scales = shared.scales[at.stage];
            if (LATHE_RARELY(step > 0 && *reinterpret_cast<const unsigned *>(scales.has_shrunk))) {
                shrink_columns(scales, sums.total);
                shrink_columns(scales, sums.cross);
            }

            const wgmma::descriptor high = wgmma::describe_k_major(shared_address(shared.split[at.stage]));
            multiply_step(plan, wide, {high, high + Width * line_bytes, 32, line_bytes}, turns, sums);
            const bool is_last = step == work.steps - 1;
            if (reads_ahead && !is_last)
                read_step();
            sums.wait();
            if (is_last) // The last stage also holds the final scales.
                break;

            release_split();
            if (!reads_ahead)
                read_step();
            if (LATHE_RARELY(wide.outgrows_scales()))
                sums.shrink_rows(wide.fit_scales());
        }

        sums.add_cross_to_total(plan.gives_bias_back);
        finish_tile<1>(problem, plan, work, shared, warp, wide, shared.scales[at.stage].final_scales, sums.total,
                       release_split);
    });
    tma::wait_stores_read();
}
#endif

template <int Width>
__global__ void __launch_bounds__(threads, 1)
    multiply(const __grid_constant__ Problem<float> problem, const __grid_constant__ Plan plan) {
#if KAT_HOPPER
    extern __shared__ __align__(1024) char tensor_stages[];
    SharedMemory<Width> &shared = *reinterpret_cast<SharedMemory<Width> *>(tensor_stages);
    if (threadIdx.x == 0) {
        shared.raw_ring.init(consumer_warps + splitter_warps, producer_warps);
        shared.split_ring.init(consumer_warps, splitter_warps);
    } else if (threadIdx.x == 32) {
        tma::prefetch(plan.wide.map);
        tma::prefetch(plan.narrow.map);
    }
    begin_start();

    const int role = warpgroup::id();
    if (role == 0) {
        warpgroup::shrink_registers<24>();
        const int warp = warp_number();
        if (warp >= first_producer_warp)
            produce(plan, shared, warp > first_producer_warp);
    } else if (role == 1) {
        warpgroup::shrink_registers<72>();
        split_narrow(plan, shared);
    } else {
        warpgroup::grow_registers<208>();
        consume(problem, plan, shared);
    }
#endif
}

// A way to run a product.
struct Choice {
    int width;
    bool is_b_wide;
    Deal deal;
    double microseconds;
};

inline bool can_run(const Context &context, const Problem<float> &problem) {
    return context.hopper && tma_can_read(lines_of_a(problem), problem.stride_a, problem.batches) &&
           tma_can_read(lines_of_b(problem), problem.stride_b, problem.batches);
}

// The constants were measured on Hopper.
inline Tiling tiling_of(const Context &context, const Problem<float> &problem, int width, bool is_b_wide) {
    double store_microseconds = 0.6 + width * (is_b_wide ? 0.0125 : 0.0083);
    if (!rows_take_fours(problem) && !is_b_wide)
        store_microseconds += width * 0.08;

    const double step_microseconds = std::max(0.51 + 0.0098 * width, 0.96);
    return {1, width, step_depth, 8, step_microseconds, store_microseconds, memory_microseconds(context, problem)};
}

// Its time is infinite unless it is less than `limit`.
inline Choice estimate(const Context &context, const Problem<float> &problem, int width, bool is_b_wide, double limit) {
    constexpr double launch_microseconds = 7;
    const Tiling tiling = tiling_of(context, problem, width, is_b_wide);
    const int wide = is_b_wide ? problem.n : problem.m, narrow = is_b_wide ? problem.m : problem.n;
    const Deal deal =
        Dealer(context, tiling, wide, narrow, problem.k, problem.batches).fastest(limit - launch_microseconds);
    return {width, is_b_wide, deal, launch_microseconds + deal.microseconds};
}

inline Choice choose(const Context &context, const Problem<float> &problem) {
    Choice best = {0, false, {}, HUGE_VAL};
    if (!can_run(context, problem))
        return best;
    for (const int width : {128, 64, 32})
        for (const bool is_b_wide : {false, true}) {
            const Choice other = estimate(context, problem, width, is_b_wide, best.microseconds);
            if (other.microseconds < best.microseconds)
                best = other;
        }
    return best;
}

template <int Width>
cudaError_t launch_width(const Context &context, const Problem<float> &problem, const Plan &plan, const Deal &deal) {
    LATHE_TRY(launch(multiply<Width>, deal.launch_shape(threads, sizeof(SharedMemory<Width>)), context, problem, plan));
    return launch_sum_parts(context, plan.schedule, 1, Width, plan.wide.lines, WidePieceStore{problem, plan.is_b_wide});
}

template <int = 0>
cudaError_t run_choice(Context &context, const Problem<float> &problem, const Choice &choice) {
    if (choice.microseconds == HUGE_VAL)
        return cudaErrorNotSupported;
    LATHE_TRY(context.gemm_workspace.reserve(choice.deal.partial_bytes));

    Plan plan = {};
    const Side<float> narrow = side_of(problem, !choice.is_b_wide);
    LATHE_TRY(make_wide_plan(context, problem, choice.is_b_wide, choice.deal, context.gemm_workspace.data(), plan));
    LATHE_TRY(map_operand(plan.narrow, narrow.lines, narrow.stride, problem.batches, choice.width));
    plan.narrow.is_read_once = plan.schedule.rows == 1;

    context.last_method = GemmMethod::streamed_fp16;
    if (choice.width == 32)
        return launch_width<32>(context, problem, plan, choice.deal);
    if (choice.width == 64)
        return launch_width<64>(context, problem, plan, choice.deal);
    return launch_width<128>(context, problem, plan, choice.deal);
}

template <int = 0>
cudaError_t run(Context &context, const Problem<float> &problem) {
    return run_choice(context, problem, choose(context, problem));
}

} // namespace streamed
} // namespace lathe
