// The consumers' work in the two products whose wide operand is in registers (streamed.cuh and hybrid.cuh): the three
// products of a step, and a finished tile's way to C. Either A or B may be the wide operand.
//
// The arithmetic is that of split_multiply.cuh. But with operands in its registers, a consumer has room for only half a
// tile of high * high beside its total and its cross terms, and cannot split one step while it multiplies another. So
// the two consumers take turns: one splits while the other multiplies.
#pragma once

#include "partial_sums.cuh"
#include "wide_operand.cuh"

namespace lathe {
namespace hopper {

// What the two kernels' consumers must know of a product.
struct WidePlan {
    OperandMap wide;
    tensor_map c;
    bool c_is_mapped;
    Schedule schedule;
    int narrow_lines;
    bool is_b_wide;       // the tiles are then those of C's transpose
    int run_terms;        // see range_guard.cuh
    bool gives_bias_back; // likewise
};

// A warp sends its rows to C in boxes of 32 columns, through two slots.
constexpr int output_box_columns = box_values<float>;
using OutputSlots = char[consumer_warps][2][warp_rows * line_bytes];

// A warp with more untrusted pairs than this multiplies all its rows again.
constexpr unsigned most_warp_repairs = 32;

#if KAT_HOPPER
// Lets the two consumers start their steps in turn. Side by side, they would both leave the tensor cores idle at once.
struct Turns {
    int consumer;

    __device__ __forceinline__ explicit Turns(int warp) : consumer(warp / 4) {
        if (consumer == 1)
            pass();
    }

    __device__ __forceinline__ void wait() const { asm volatile("bar.sync %0, 256;" ::"r"(2 + consumer) : "memory"); }
    __device__ __forceinline__ void pass() const { asm volatile("bar.arrive %0, 256;" ::"r"(3 - consumer) : "memory"); }
};

// The narrow operand's halves in shared memory.
struct NarrowHalves {
    wgmma::descriptor high, low;
    unsigned slice_bytes, line_bytes;
};

// A consumer thread's part of a tile. The product so far is total + cross * 2^-11.
template <int Count>
struct Sums {
    float total[Count] = {}, cross[Count] = {};

    // Waits for the last cross terms of a step.
    __device__ __forceinline__ void wait() {
        wgmma::wait<0>();
        wgmma::pin(cross);
    }

    __device__ __forceinline__ void shrink_rows(float2 shrinkage) {
#pragma unroll
        for (int i = 0; i < Count; i++) {
            const float factor = wgmma::accumulator_row(0, i) ? shrinkage.y : shrinkage.x;
            total[i] *= factor;
            cross[i] *= factor;
        }
    }

    __device__ __forceinline__ void add_cross_to_total(bool gives_bias_back) {
        if (gives_bias_back) {
#pragma unroll
            for (int i = 0; i < Count; i++)
                total[i] = add_cross_and_bias(total[i], cross[i]);
            return;
        }
#pragma unroll
        for (int i = 0; i < Count; i++)
            total[i] = fmaf(cross[i], 1 / low_scale, total[i]);
    }
};

// Adds a step's three products to `sums`. high * high goes in rounds, each of `Run` slices by up to 64 columns, which
// start from zero. Behind each comes a share of the cross terms, to keep the tensor cores busy while it is promoted.
template <int Run, int Count>
__device__ __forceinline__ void multiply_rounds(WideLines &wide, const NarrowHalves &narrow, Turns turns,
                                                Sums<Count> &sums) {
    constexpr int recent_count = Count < 32 ? Count : 32, strips = Count / recent_count;
    constexpr int rounds = strips * WideLines::slices / Run, cross_terms = 2 * WideLines::slices / rounds;
    float recent[recent_count];
#pragma unroll
    for (int round = 0; round < rounds; round++) {
        const int strip = round % strips, first = round / strips * Run;
        const wgmma::descriptor high = narrow.high + strip * 2 * recent_count * narrow.line_bytes;
        wgmma::begin();
#pragma unroll
        for (int slice = first; slice < first + Run; slice++)
            wgmma::multiply_registers(recent, wide.high[slice], high + slice * narrow.slice_bytes, slice > first);
        wgmma::commit();

#pragma unroll
        for (int term = round * cross_terms; term < (round + 1) * cross_terms; term++) {
            const int slice = term / 2;
            if (term % 2 == 0)
                wgmma::multiply_registers(sums.cross, wide.low[slice], narrow.high + slice * narrow.slice_bytes, true);
            else
                wgmma::multiply_registers(sums.cross, wide.high[slice], narrow.low + slice * narrow.slice_bytes, true);
        }
        wgmma::commit();
        if (round == rounds - 1)
            turns.pass();

        wgmma::wait<1>();
        wgmma::pin(recent);
#pragma unroll
        for (int i = 0; i < recent_count; i++)
            sums.total[strip * recent_count + i] += recent[i];
        wgmma::pin(sums.total);
    }
}

// The last cross terms are still in flight when this returns: follow it with sums.wait().
template <int Count>
__device__ __forceinline__ void multiply_step(const WidePlan &plan, WideLines &wide, const NarrowHalves &narrow,
                                              Turns turns, Sums<Count> &sums) {
    wgmma::pin(sums.cross);
    turns.wait();
    if (plan.run_terms == 32)
        multiply_rounds<2>(wide, narrow, turns, sums);
    else if (plan.run_terms == 64)
        multiply_rounds<4>(wide, narrow, turns, sums);
    else
        multiply_rounds<1>(wide, narrow, turns, sums);
}

// Multiplies a thread's entries again, on the ordinary cores and straight from global memory.
template <int Pairs>
__device__ __forceinline__ void repair_all(const Lines<float> &wide, const Lines<float> &narrow, int row, int column,
                                           int k_begin, int k_end, float2 (&pairs)[Pairs]) {
#pragma unroll 1
    for (int run = k_begin; run < k_end; run += repair_run) {
        float sums[2 * Pairs] = {};
#pragma unroll 1
        for (int k = run; k < min(run + repair_run, k_end); k++) {
            const float factors[] = {wide.at(min(row, wide.count - 1), k), wide.at(min(row + 8, wide.count - 1), k)};
#pragma unroll
            for (int i = 0; i < 2 * Pairs; i++)
                sums[i] =
                    fmaf(factors[i / 2 % 2], narrow.at(min(column + column_of(0, i), narrow.count - 1), k), sums[i]);
        }

#pragma unroll
        for (int i = 0; i < Pairs; i++) {
            const float2 before = run > k_begin ? pairs[i] : float2{};
            pairs[i] = make_float2(before.x + sums[2 * i], before.y + sums[2 * i + 1]);
        }
    }
}

// Computes the flagged pairs again from the FP32 inputs. The whole warp calls it. See hopper.cuh for why it is not
// inlined.
template <int Pairs>
__device__ __noinline__ void repair(const Problem<float> &problem, bool is_b_wide, Work work, int row, int column,
                                    unsigned flags, float2 (&pairs)[Pairs]) {
    const Lines<float> a = lines_of_a(problem, work.tile.batch), b = lines_of_b(problem, work.tile.batch);
    const Lines<float> wide = is_b_wide ? b : a, narrow = is_b_wide ? a : b;
    const int k_begin = work.first_step * step_depth, k_end = min(k_begin + work.steps * step_depth, problem.k);
    if (__reduce_add_sync(~0u, __popc(flags)) > most_warp_repairs) {
        repair_all(wide, narrow, row, column, k_begin, k_end, pairs);
        return;
    }

    while (const unsigned lanes = __ballot_sync(~0u, flags)) {
        const int owner = __ffs(lanes) - 1, index = 2 * (__ffs(flags) - 1);
        const float2 exact = exact_pair(wide, narrow, __shfl_sync(~0u, row + wgmma::accumulator_row(0, index), owner),
                                        __shfl_sync(~0u, column + column_of(0, index), owner), k_begin, k_end);
        if (threadIdx.x % 32 == owner) {
            pairs[index / 2] = exact;
            flags &= flags - 1;
        }
    }
}

// Stores a warp's 16 wide lines from `top` on, by its narrow lines from `left` on.
template <int Count>
__device__ __forceinline__ void store_lines(const Problem<float> &problem, bool is_b_wide, int batch, int top, int left,
                                            float (&sums)[Count]) {
    const Output<float> output(problem, batch);
    const int wide = top + wide_line(0), narrow = left + column_of(threadIdx.x, 0);
    const bool is_short = is_plain(output) && (is_b_wide || stores_fours<Count>(output, narrow));

    // The votes keep the compiler from merging these branches, and so keep the short code before the long.
    if (__all_sync(~0u, is_short && !is_b_wide))
        store_plain_fours(output, wide, narrow, sums);
    if (__all_sync(~0u, is_short && is_b_wide))
        store_plain_transposed(output, narrow, wide, sums);
    if (__all_sync(~0u, is_short))
        return;

    if (is_b_wide)
        store_transposed(output, narrow, wide, sums);
    else
        store_accumulators(output, wide, narrow, sums);
}

// The same for a plain C that TMA can write. Ordinary stores would stop the warp, and hold up the other warps' reads of
// shared memory, until L2 had taken them.
template <int Count>
__device__ __forceinline__ void send_lines(const Output<float> &output, const tensor_map &map, int batch, int top,
                                           int left, char (&slots)[2][warp_rows * line_bytes], float (&sums)[Count]) {
    constexpr int box_sums = output_box_columns / 2;
    const int column = column_of(threadIdx.x, 0);
    const unsigned first = swizzle_128(wide_line(0), column * sizeof(float));
#pragma unroll
    for (int box = 0; box < Count / box_sums; box++) {
        const int box_left = left + box * output_box_columns;
        float4 bias[2] = {};
        if (output.bias)
            for (int i = 0; i < 2; i++)
                if (box_left + column + 16 * i < output.columns)
                    bias[i] = *reinterpret_cast<const float4 *>(output.bias + box_left + column + 16 * i);

        char *slot = slots[box % 2];
        tma::wait_stores_read<(Count > box_sums)>();
        __syncwarp();
        for_each_four(reinterpret_cast<float(&)[box_sums]>(sums[box * box_sums]),
                      [&](int down, int across, float2 front, float2 back) {
                          const float4 four = bias[across / 16];
                          front = multiply_add(output.alpha, front, make_float2(four.x, four.y));
                          back = multiply_add(output.alpha, back, make_float2(four.z, four.w));
                          *reinterpret_cast<float4 *>(slot + (first ^ across * sizeof(float)) + down * line_bytes) =
                              make_float4(front.x, front.y, back.x, back.y);
                      });

        fence_async_proxy();
        __syncwarp();
        if (elect_one()) {
            tma::store_box(map, box_left, top, batch, shared_address(slot));
            tma::commit_stores();
        }
    }
}

// Takes a warp's sums to C. `shared` is either kernel's SharedMemory, and `release` hands back the stage that holds
// `narrow_scales`.
template <int Blocks, typename Shared, int Count, typename Release>
__device__ __forceinline__ void finish_tile(const Problem<float> &problem, const WidePlan &plan, const Work &work,
                                            Shared &shared, int warp, const WideLines &wide, const float *narrow_scales,
                                            float (&sums)[Count], Release release) {
    const int top = work.tile.row * tile_rows + warp * warp_rows, left = work.tile.column * 2 * Count;
    const int row = top + wide_line(0), column = left + column_of(threadIdx.x, 0);
    const unsigned flags =
        unscale(sums, wide.final_scales(plan.wide.lines - row), narrow_scales + column_of(threadIdx.x, 0),
                plan.wide.lines - row, plan.narrow_lines - column, work.steps * step_depth);
    __syncwarp();
    release();

    if (LATHE_RARELY(__any_sync(~0u, flags))) {
        float2 pairs[Count / 2]; // a copy in memory, which the call needs
#pragma unroll
        for (int i = 0; i < Count; i += 2)
            pairs[i / 2] = make_float2(sums[i], sums[i + 1]);
        repair(problem, plan.is_b_wide, work, row, column, flags, pairs);
#pragma unroll
        for (int i = 0; i < Count; i += 2)
            sums[i] = pairs[i / 2].x, sums[i + 1] = pairs[i / 2].y;
    }

    if (top >= plan.wide.lines)
        return;

    // As in store_lines(), the votes keep the short code before the long.
    const Output<float> output(problem, work.tile.batch);
    const bool is_in_cluster = plan.schedule.merge == Merge::in_cluster, is_sent = plan.c_is_mapped && is_plain(output);
    const bool is_mine = !is_in_cluster && merge_parts<Blocks>(plan.schedule, work, warp, sums);
    if (__all_sync(~0u, is_mine && is_sent))
        send_lines(output, plan.c, work.tile.batch, top, left, shared.slots[warp], sums);
    if (__all_sync(~0u, is_in_cluster))
        merge_in_cluster<Blocks>(warp, shared.inboxes, shared.raw[0], sums, [&](int across, auto &piece) {
            store_lines(problem, plan.is_b_wide, work.tile.batch, top, left + across, piece);
        });
    if (__all_sync(~0u, is_mine && !is_sent))
        store_lines(problem, plan.is_b_wide, work.tile.batch, top, left, sums);
    __syncwarp();
}
#endif

// For the summing kernel of partial_sums.cuh.
struct WidePieceStore {
    Problem<float> problem;
    bool is_b_wide;

#if KAT_HOPPER
    __device__ __forceinline__ void operator()(int batch, int top, int left, float (&sums)[summed_values]) const {
        store_lines(problem, is_b_wide, batch, top, left, sums);
    }
#endif
};

// `partial_sums` is where the deal's part of the workspace starts.
inline cudaError_t make_wide_plan(Context &context, const Problem<float> &problem, bool is_b_wide, const Deal &deal,
                                  char *partial_sums, WidePlan &plan) {
    const Side<float> wide = side_of(problem, is_b_wide);
    LATHE_TRY(attach_memory(context, deal, partial_sums, plan.schedule));
    LATHE_TRY(map_operand(plan.wide, wide.lines, wide.stride, problem.batches, tile_rows));

    plan.wide.is_read_once = plan.schedule.columns == 1;
    plan.narrow_lines = is_b_wide ? problem.m : problem.n;
    plan.is_b_wide = is_b_wide;
    plan.run_terms = longest_run(problem);
    plan.gives_bias_back = plan.run_terms == shortest_run || problem.k >= 256; // It would slow shorter tiles.

    const bool bias_takes_fours = is_aligned(problem.bias, 16) && problem.stride_bias % 4 == 0;
    plan.c_is_mapped = !is_b_wide && tma_can_write(problem) && bias_takes_fours;
    if (!plan.c_is_mapped)
        return cudaSuccess;
    return make_tensor_map(plan.c, view_of_c(problem), warp_rows, output_box_columns);
}

} // namespace hopper
} // namespace lathe
