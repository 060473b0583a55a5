// The BF16 product with FP32 accumulation, on Hopper's tensor cores.
//
// A tile is 128 rows by up to 256 columns, and a stage holds 64 values of K. TMA fills what lies outside a matrix with
// zeros, so there are no edge tests. Operands lie in a stage as they do in memory: wgmma can transpose as it reads. The
// roles in a block are in hopper.cuh, the dealing of tiles in schedule.cuh, and a tile's way out in bf16_output.cuh.
#pragma once

#include "bf16_output.cuh"
#include "bf16_repack.cuh"
#include "partial_sums.cuh"

#include <array>

namespace lathe {
namespace bf16 {

constexpr int stage_depth = box_values<Value>;
constexpr unsigned box_bytes = stage_depth * box_columns * sizeof(Value), a_stage_bytes = consumers * box_bytes;

// A tile is Width columns wide, and a cluster of Blocks blocks takes a stack of them. Tiles that lie one above the
// other share their piece of B. Narrow ones gain more side by side, where they share the larger piece of A.
template <int Width, int Blocks, bool SideBySide = false>
struct Shape {
    static constexpr int a_sharers = SideBySide ? Blocks : 1, b_sharers = SideBySide ? 1 : Blocks;
    static constexpr int width = Width, blocks = Blocks;
};

template <typename S>
struct SharedMemory {
    static constexpr unsigned stage_bytes = a_stage_bytes + S::width / box_columns * box_bytes;
    static constexpr int stage_count = 192 * 1024 / stage_bytes;
    using Ring = ring<stage_count, S::blocks>;

    char stages[stage_count][stage_bytes]; // A's lines, then B's
    OutputSlots slots[consumer_warps];
    Ring barriers;
};

struct Plan {
    OperandMap a, b;
    tensor_map c;
    bool c_is_mapped;
    Schedule schedule;
};

#if KAT_HOPPER
template <typename S>
using Position = typename SharedMemory<S>::Ring::position;

template <typename S>
__device__ __forceinline__ void produce(const Plan &plan, SharedMemory<S> &shared, int warp) {
    Position<S> at;
    bool backwards = false; // Every other tile runs down K, and so starts on what L2 still holds.
    for_each_work<S::blocks>(plan.schedule, [&](const Work &work) {
        const StageLoader<Value, tile_rows, S::a_sharers> a(plan.a, work.tile.row * tile_rows, work.tile.batch);
        const StageLoader<Value, S::width, S::b_sharers> b(plan.b, work.tile.column * S::width, work.tile.batch);
        for (int step = 0; step < work.steps; step++, at.advance()) {
            if (at.stage % producer_warps != warp)
                continue;
            const int k = (work.first_step + (backwards ? work.steps - 1 - step : step)) * stage_depth;
            mbarrier &full = shared.barriers.acquire(at, a.bytes() + b.bytes());
            const shared_address_t stage = shared_address(shared.stages[at.stage]);
            a.load(stage, k, full);
            b.load(stage + a_stage_bytes, k, full);
        }
        backwards = !backwards;
    });
    shared.barriers.drain(at);
}

// The operand that starts at `start`, from its value `k` on.
template <wgmma::major Major>
__device__ __forceinline__ wgmma::descriptor describe_slice(shared_address_t start, int k) {
    if (Major == wgmma::major::k)
        return wgmma::describe_k_major(start) + k * sizeof(Value);
    return wgmma::describe_mn_major(start, box_bytes) + k * box_columns * sizeof(Value);
}

// Multiplies this warpgroup's 64 rows of a tile, and meanwhile sends the previous tile.
template <typename S, wgmma::major MajorA, wgmma::major MajorB>
__device__ __forceinline__ void multiply_tile(int steps, SharedMemory<S> &shared, int consumer, Position<S> &at,
                                              TileWriter<S::width> &writer, float (&sums)[S::width / 2]) {
    Position<S> previous;
    wgmma::pin(sums);
    __builtin_assume(steps > 0);
#pragma unroll 1
    for (int step = 0; step < steps; step++, previous = at, at.advance()) {
        const shared_address_t stage = shared_address(shared.stages[at.stage]);
        shared.barriers.wait(at);
        wgmma::begin();
#pragma unroll
        for (int k = 0; k < stage_depth; k += 16)
            wgmma::multiply<S::width, wgmma::input::bf16, MajorA, MajorB>(
                sums, describe_slice<MajorA>(stage + consumer * box_bytes, k),
                describe_slice<MajorB>(stage + a_stage_bytes, k), step || k);
        wgmma::commit();

        // This stage's products stay in flight while the one before is handed back.
        wgmma::wait<1>();
        if (step > 0)
            shared.barriers.release(previous, threadIdx.x % warpgroup::size);
        if (step < writer.boxes)
            writer.send(step);
    }

    wgmma::wait<0>();
    wgmma::pin(sums);
    shared.barriers.release(previous, threadIdx.x % warpgroup::size);
}

// For a warpgroup whose rows all lie below the matrix: there is nothing to multiply, but the ring must turn.
template <typename S>
__device__ __forceinline__ void skip_tile(int steps, SharedMemory<S> &shared, int consumer, Position<S> &at) {
    for (int step = 0; step < steps; step++, at.advance()) {
        shared.barriers.wait(at);
        warpgroup::sync(1 + consumer); // No warp may fall a lap behind the one that releases.
        shared.barriers.release(at, threadIdx.x % warpgroup::size);
    }
}

template <typename S>
__device__ __forceinline__ void consume(const Problem<Value> &problem, const Plan &plan, SharedMemory<S> &shared,
                                        int consumer) {
    using wgmma::major;
    const int warp = __shfl_sync(~0u, threadIdx.x / 32 - 4, 0);
    TileWriter<S::width> writer(problem, plan.c_is_mapped ? &plan.c : nullptr, shared.slots[warp]);
    Position<S> at;
    for_each_work<S::blocks>(plan.schedule, [&](const Work &work) {
        if (work.tile.row * tile_rows + consumer * (tile_rows / consumers) >= problem.m) {
            skip_tile(work.steps, shared, consumer, at);
            return;
        }

        // Transposing is part of the instruction, so each pair of layouts has a loop of its own.
        float sums[S::width / 2] = {};
        if (plan.a.runs_along_memory && plan.b.runs_along_memory)
            multiply_tile<S, major::k, major::k>(work.steps, shared, consumer, at, writer, sums);
        else if (plan.a.runs_along_memory)
            multiply_tile<S, major::k, major::mn>(work.steps, shared, consumer, at, writer, sums);
        else if (plan.b.runs_along_memory)
            multiply_tile<S, major::mn, major::k>(work.steps, shared, consumer, at, writer, sums);
        else
            multiply_tile<S, major::mn, major::mn>(work.steps, shared, consumer, at, writer, sums);
        writer.send_from(work.steps);

        const int top = work.tile.row * tile_rows + warp * warp_rows;
        const bool is_mine_to_store = top < problem.m && merge_parts<S::blocks>(plan.schedule, work, warp, sums);
        writer.take(sums, work.tile.batch, is_mine_to_store ? top : problem.m, work.tile.column * S::width);
    });
    writer.send_from(0);
    tma::wait_stores_read();
}
#endif

template <typename S>
__global__ void LATHE_CLUSTER(S::blocks) __launch_bounds__(block_threads, 1)
    multiply(const __grid_constant__ Problem<Value> problem, const __grid_constant__ Plan plan) {
#if KAT_HOPPER
    extern __shared__ __align__(1024) char tensor_stages[];
    SharedMemory<S> &shared = *reinterpret_cast<SharedMemory<S> *>(tensor_stages);
    if (threadIdx.x == 0) {
        tma::prefetch(plan.a.map);
        tma::prefetch(plan.b.map);
        if (plan.c_is_mapped)
            tma::prefetch(plan.c);
    }
    run_roles(
        shared.barriers, [&](int warp) { produce(plan, shared, warp); },
        [&](int consumer) { consume(problem, plan, shared, consumer); });
#endif
}

// For the summing kernel of partial_sums.cuh.
struct PieceStore {
    Problem<Value> problem;

    __device__ __forceinline__ void operator()(int batch, int top, int left, float (&sums)[summed_values]) const {
        const Output<Value> output(problem, batch);
#pragma unroll
        for (int i = 0; i < summed_values; i += 2)
            output.store_pair(top + wgmma::accumulator_row(threadIdx.x % 32, i),
                              left + wgmma::accumulator_column(threadIdx.x % 32, i), make_float2(sums[i], sums[i + 1]));
    }
};

// Leaves C unmapped where TMA cannot write it. TMA writes whole 16-byte pieces, so a row must also end on one.
inline cudaError_t map_output(Plan &plan, const Problem<Value> &problem) {
    const long long stride = problem.batches > 1 ? problem.stride_c : problem.ldc;
    plan.c_is_mapped = tma_can_address(problem.c, problem.ldc * sizeof(Value)) && stride > 0 &&
                       (stride | problem.n) * sizeof(Value) % 16 == 0;
    if (!plan.c_is_mapped)
        return cudaSuccess;

    matrix_view view = {problem.c, CU_TENSOR_MAP_DATA_TYPE_BFLOAT16};
    view.rows = problem.m;
    view.columns = problem.n;
    view.pitch_bytes = problem.ldc * sizeof(Value);
    view.matrices = problem.batches;
    view.stride_bytes = stride * sizeof(Value);
    return make_tensor_map(plan.c, view, output_box_rows, box_columns);
}

template <typename S>
cudaError_t run_with_shape(Context &context, Problem<Value> problem, const Deal &deal) {
    LATHE_TRY(align_operands(context, problem, deal.partial_bytes));
    Plan plan = {};
    LATHE_TRY(attach_memory(context, deal, context.gemm_workspace.data(), plan.schedule));

    LATHE_TRY(map_operand(plan.a, lines_of_a(problem), problem.stride_a, problem.batches, tile_rows, S::a_sharers));
    LATHE_TRY(map_operand(plan.b, lines_of_b(problem), problem.stride_b, problem.batches, S::width, S::b_sharers));
    plan.a.is_read_once = plan.schedule.columns == 1;
    plan.b.is_read_once = plan.schedule.rows == 1;
    LATHE_TRY(map_output(plan, problem));
    LATHE_TRY(launch(multiply<S>, {deal.blocks, block_threads, sizeof(SharedMemory<S>), true}, context, problem, plan));
    return launch_sum_parts(context, plan.schedule, S::blocks, S::width, problem.m, PieceStore{problem});
}

// A way to run a product.
struct Choice {
    Deal deal;
    cudaError_t (*run)(Context &, Problem<Value>, const Deal &);
};

template <typename S>
Choice estimate(const Context &context, const Problem<Value> &problem, double step_microseconds) {
    Tiling tiling = {S::blocks, S::width, stage_depth, 16, step_microseconds, 0.1 + 0.0045 * S::width};
    tiling.is_side_by_side = S::a_sharers > 1;

    // A block's share of a flat A would be rows that do not exist, which TMA is slow to make up.
    if (problem.m <= tile_rows / S::a_sharers && tiling.is_side_by_side)
        tiling.step_microseconds *= 2;
    return {deal_tiles(context, tiling, problem.m, problem.n, problem.k, problem.batches), run_with_shape<S>};
}

// Wide tiles reuse the most, but narrow ones can fill the multiprocessors better. The constants were measured.
template <int = 0>
std::array<Choice, 6> choices(const Context &context, const Problem<Value> &problem) {
    return {estimate<Shape<256, pair_blocks>>(context, problem, 0.58),
            estimate<Shape<192, pair_blocks>>(context, problem, 0.47),
            estimate<Shape<128, pair_blocks>>(context, problem, 0.33),
            estimate<Shape<128, 1>>(context, problem, 0.44),
            estimate<Shape<64, pair_blocks, true>>(context, problem, 0.22),
            estimate<Shape<64, 1>>(context, problem, 0.29)};
}

template <int = 0>
cudaError_t run(Context &context, const Problem<Value> &problem) {
    if (!context.hopper)
        return cudaErrorNotSupported;
    const auto all = choices(context, problem);
    const Choice &best = *std::min_element(all.begin(), all.end(), [](const Choice &a, const Choice &b) {
        return a.deal.microseconds < b.deal.microseconds;
    });
    return best.run(context, problem, best.deal);
}

} // namespace bf16
} // namespace lathe
