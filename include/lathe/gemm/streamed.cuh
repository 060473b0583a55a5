// An FP32-accurate product that reads its operands only once, for shapes on which a pass to split them (split.cuh)
// would cost too much: few rows, few columns, a long K, or many small matrices. It is one launch.
//
// The arithmetic is that of split_multiply.cuh, and streamed_operands.cuh splits the values on their way in. Either A
// or B may be the wide operand. With operands in its registers, a consumer has room for only one set of tensor-core
// sums beside its total, so it must stop to promote each. The two consumers therefore take turns on the tensor cores.
#pragma once

#include "streamed_operands.cuh"

namespace lathe {
namespace streamed {

// A warp with more untrusted pairs than this multiplies all its rows again.
constexpr unsigned most_single_repairs = 32;

// Up to this K there are too few other roundings to hide the tensor cores' bias, so it is halved. See multiply_step.
constexpr int short_sum = 128;

#if KAT_HOPPER
// Lets the two consumers start their steps in turn. Side by side, they would both leave the tensor cores idle at once.
struct Turns {
    int consumer;

    __device__ __forceinline__ void wait() const { asm volatile("bar.sync %0, 256;" ::"r"(2 + consumer) : "memory"); }
    __device__ __forceinline__ void pass() const { asm volatile("bar.arrive %0, 256;" ::"r"(3 - consumer) : "memory"); }
};

// Sums high * high over slices First to End - 1 on the tensor cores, from zero, and promotes that.
template <int First, int End, int Count, typename Meanwhile>
__device__ __forceinline__ void add_high_terms(const WideLines &wide, wgmma::descriptor narrow, float2 shrinkage,
                                               float (&total)[Count], Meanwhile meanwhile) {
    float recent[Count];
    wgmma::begin();
#pragma unroll
    for (int slice = First; slice < End; slice++)
        wgmma::multiply_registers(recent, wide.high[slice], narrow + slice * 32, slice > First);
    wgmma::commit();
    meanwhile();
    wgmma::wait<0>();
    wgmma::pin(recent);

#pragma unroll
    for (int i = 0; i < Count; i++)
        total[i] = fmaf(total[i], wgmma::accumulator_row(0, i) ? shrinkage.y : shrinkage.x, recent[i]);
    wgmma::pin(total);
}

template <int Count>
__device__ __forceinline__ void add_cross_terms(const WideLines &wide, wgmma::descriptor narrow_high, Turns turns,
                                                float (&total)[Count]) {
    const wgmma::descriptor narrow_low = narrow_high + 2 * Count * line_bytes;
    float recent[Count];
    wgmma::begin();
#pragma unroll
    for (int slice = 0; slice < WideLines::slices; slice++) {
        wgmma::multiply_registers(recent, wide.low[slice], narrow_high + slice * 32, slice > 0);
        wgmma::multiply_registers(recent, wide.high[slice], narrow_low + slice * 32, true);
    }
    wgmma::commit();
    turns.pass();
    wgmma::wait<0>();
    wgmma::pin(recent);

#pragma unroll
    for (int i = 0; i < Count; i++)
        total[i] = fmaf(recent[i], 1 / low_scale, total[i]);
}

template <int Width>
__device__ __forceinline__ void multiply_step(WideLines &wide, SharedMemory<Width> &shared,
                                              ring<split_stages>::position at, float2 shrinkage, bool halves_bias,
                                              Turns turns, float (&total)[Width / 2]) {
    const wgmma::descriptor narrow = wgmma::describe_k_major(shared_address(shared.split[at.stage]));
    const auto make_lows = [&] {
        // Both waits pass at once. Their loops keep the compiler from moving the work before or after the products.
        shared.split_ring.wait(at);
        wide.make_lows();
        shared.split_ring.wait(at);
    };

    turns.wait();
    if (halves_bias) {
        add_high_terms<0, 2>(wide, narrow, shrinkage, total, make_lows);
        add_high_terms<2, 4>(wide, narrow, make_float2(1, 1), total, [] {});
    } else {
        add_high_terms<0, 4>(wide, narrow, shrinkage, total, make_lows);
    }
    add_cross_terms(wide, narrow, turns, total);
}

template <int Count>
__device__ __forceinline__ void shrink_columns(const StepScales<2 * Count> &scales, float (&total)[Count]) {
    if (!LATHE_RARELY(*reinterpret_cast<const unsigned *>(scales.has_shrunk)))
        return;
    for_each_four(total, [&](int, int across, float2 &front, float2 &back) {
        const float4 four = *reinterpret_cast<const float4 *>(scales.shrinkage + column_of(threadIdx.x, 0) + across);
        front = make_float2(front.x * four.x, front.y * four.y);
        back = make_float2(back.x * four.z, back.y * four.w);
    });
}

// Multiplies a thread's entries again, on the ordinary cores and straight from global memory.
template <int Count>
__device__ __forceinline__ void repair_all(const Lines<float> &wide, const Lines<float> &narrow, int row, int column,
                                           int k_begin, int k_end, float (&sums)[Count]) {
#pragma unroll
    for (float &sum : sums)
        sum = 0;
#pragma unroll 1
    for (int k = k_begin; k < k_end; k++) {
        const float factors[] = {wide.at(min(row, wide.count - 1), k), wide.at(min(row + 8, wide.count - 1), k)};
#pragma unroll
        for (int i = 0; i < Count; i++)
            sums[i] = fmaf(factors[i / 2 % 2], narrow.at(min(column + column_of(0, i), narrow.count - 1), k), sums[i]);
    }
}

// Computes the flagged pairs again from the FP32 inputs. The whole warp calls it.
template <int Count>
__device__ __forceinline__ void repair(const Problem<float> &problem, const Plan &plan, const Work &work, int row,
                                       int column, unsigned flags, float (&sums)[Count]) {
    const Lines<float> a = lines_of_a(problem, work.tile.batch), b = lines_of_b(problem, work.tile.batch);
    const Lines<float> wide = plan.is_b_wide ? b : a, narrow = plan.is_b_wide ? a : b;
    const int k_begin = work.first_step * step_depth, k_end = min(k_begin + work.steps * step_depth, problem.k);
    if (__reduce_add_sync(~0u, __popc(flags)) > most_single_repairs) {
        repair_all(wide, narrow, row, column, k_begin, k_end, sums);
        return;
    }

    while (const unsigned lanes = __ballot_sync(~0u, flags)) {
        const int owner = __ffs(lanes) - 1, index = 2 * (__ffs(flags) - 1);
        const float2 exact = exact_pair(wide, narrow, __shfl_sync(~0u, row + wgmma::accumulator_row(0, index), owner),
                                        __shfl_sync(~0u, column + column_of(0, index), owner), k_begin, k_end);
        if (threadIdx.x % 32 != owner)
            continue;
#pragma unroll
        for (int i = 0; i < Count; i += 2)
            if (i == index)
                sums[i] = exact.x, sums[i + 1] = exact.y;
        flags &= flags - 1;
    }
}

template <int Width>
__device__ __forceinline__ void consume(const Problem<float> &problem, const Plan &plan, SharedMemory<Width> &shared) {
    const int warp = __shfl_sync(~0u, threadIdx.x / 32 % consumer_warps, 0), lane = threadIdx.x % 32;
    const Turns turns = {warp / 4};
    if (turns.consumer == 1)
        turns.pass();

    typename SharedMemory<Width>::RawPosition raw_at;
    ring<split_stages>::position at;
    for_each_work<1>(plan.schedule, [&](const Work &work) {
        float total[Width / 2] = {};
        WideLines wide;
#pragma unroll 1
        for (int step = 0;; step++) {
            const float2 shrinkage = wide.make_highs(plan, shared, raw_at, warp);
            shared.split_ring.wait(at);
            if (step > 0)
                shrink_columns(shared.scales[at.stage], total);
            multiply_step(wide, shared, at, shrinkage, Width < 128 || problem.k <= short_sum, turns, total);
            if (step == work.steps - 1) // The last stage also holds the final scales.
                break;
            shared.split_ring.release(at, lane);
            at.advance();
        }

        const int row = work.tile.row * tile_rows + wide_line(warp);
        const int column = work.tile.column * Width + column_of(lane, 0);
        const unsigned flags = unscale(total, wide.final_scales(plan.wide.lines - row),
                                       shared.scales[at.stage].final_scales + column_of(lane, 0), plan.wide.lines - row,
                                       plan.narrow.lines - column, work.steps * step_depth);
        __syncwarp();
        shared.split_ring.release(at, lane);
        at.advance();

        if (LATHE_RARELY(__any_sync(~0u, flags)))
            repair(problem, plan, work, row, column, flags, total);
        const bool has_rows = work.tile.row * tile_rows + warp * warp_rows < plan.wide.lines;
        if (!has_rows || !merge_parts(plan.schedule, work, warp, total))
            return;

        const Output<float> output(problem, work.tile.batch);
        if (plan.is_b_wide)
            store_transposed(output, column, row, total);
        else
            store_accumulators(output, row, column, total);
        __syncwarp();
    });
}
#endif

template <int Width>
__global__ void __launch_bounds__(threads, 1)
    multiply(const __grid_constant__ Problem<float> problem, const __grid_constant__ Plan plan) {
#if KAT_HOPPER
    extern __shared__ __align__(1024) char tensor_stages[];
    SharedMemory<Width> &shared = *reinterpret_cast<SharedMemory<Width> *>(tensor_stages);
    if (threadIdx.x == 0) {
        tma::prefetch(plan.wide.map);
        tma::prefetch(plan.narrow.map);
        shared.raw_ring.init(consumer_warps + splitter_warps);
        shared.split_ring.init(consumer_warps);
    }
    __syncthreads();
    wait_for_previous_kernel();
    allow_next_kernel();

    const int role = warpgroup::id();
    if (role == 0) {
        warpgroup::shrink_registers<24>();
        if (threadIdx.x < 32 && elect_one())
            produce(plan, shared);
    } else if (role == 1) {
        warpgroup::shrink_registers<88>();
        split_narrow(plan, shared);
    } else {
        warpgroup::grow_registers<200>();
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
inline Choice estimate(const Context &context, const Problem<float> &problem, int width, bool is_b_wide) {
    constexpr double launch_microseconds = 3;
    double store_microseconds = 1 + width * (is_b_wide ? 0.012 : 0.01);
    if (!rows_take_fours(problem))
        store_microseconds += width * (is_b_wide ? 0.04 : 0.08);

    const Tiling tiling = {1, width, step_depth, 8, 0.75 + 0.0085 * width, store_microseconds};
    const int wide = is_b_wide ? problem.n : problem.m, narrow = is_b_wide ? problem.m : problem.n;
    const Deal deal = deal_tiles(context, tiling, wide, narrow, problem.k, problem.batches);
    return {width, is_b_wide, deal, launch_microseconds + with_memory(problem, deal.microseconds)};
}

inline Choice choose(const Context &context, const Problem<float> &problem) {
    Choice best = {0, false, {}, HUGE_VAL};
    if (!can_run(context, problem))
        return best;
    for (const int width : {128, 64, 32})
        for (const bool is_b_wide : {false, true}) {
            const Choice other = estimate(context, problem, width, is_b_wide);
            if (other.microseconds < best.microseconds)
                best = other;
        }
    return best;
}

template <int Width>
cudaError_t launch_width(const Context &context, const Problem<float> &problem, const Plan &plan, unsigned blocks) {
    return launch(multiply<Width>, {blocks, threads, sizeof(SharedMemory<Width>), true}, context, problem, plan);
}

template <int = 0>
cudaError_t run_choice(Context &context, const Problem<float> &problem, const Choice &choice) {
    if (choice.microseconds == HUGE_VAL)
        return cudaErrorNotSupported;
    Plan plan = {{}, {}, choice.deal.schedule, choice.is_b_wide};
    LATHE_TRY(context.gemm_workspace.reserve(choice.deal.partial_bytes));
    LATHE_TRY(attach_memory(context, plan.schedule, context.gemm_workspace.data()));

    const auto map = [&](bool is_wide, const Lines<float> &lines, long long stride) {
        if (is_wide)
            return map_operand(plan.wide, lines, stride, problem.batches, tile_rows);
        return map_operand(plan.narrow, lines, stride, problem.batches, choice.width);
    };
    LATHE_TRY(map(!choice.is_b_wide, lines_of_a(problem), problem.stride_a));
    LATHE_TRY(map(choice.is_b_wide, lines_of_b(problem), problem.stride_b));
    plan.wide.is_read_once = plan.schedule.columns == 1;
    plan.narrow.is_read_once = plan.schedule.rows == 1;

    context.last_method = GemmMethod::streamed_fp16;
    if (choice.width == 32)
        return launch_width<32>(context, problem, plan, choice.deal.blocks);
    if (choice.width == 64)
        return launch_width<64>(context, problem, plan, choice.deal.blocks);
    return launch_width<128>(context, problem, plan, choice.deal.blocks);
}

template <int = 0>
cudaError_t run(Context &context, const Problem<float> &problem) {
    return run_choice(context, problem, choose(context, problem));
}

} // namespace streamed
} // namespace lathe
