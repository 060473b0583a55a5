// The BF16 product with FP32 accumulation, on Hopper's tensor cores.
//
// A tile is 128 rows by up to 256 columns, and a stage holds 64 values of K. TMA fills what lies outside a matrix with
// zeros, so there are no edge tests. Operands lie in a stage as they do in memory: wgmma can transpose as it reads. The
// roles in a block are in hopper.cuh, the dealing of tiles in schedule.cuh, and a tile's way out in bf16_output.cuh.
// bf16_choice.cuh picks the shape.
#pragma once

#include "bf16_output.cuh"
#include "bf16_repack.cuh"
#include "partial_sums.cuh"

namespace lathe {
namespace bf16 {

constexpr int stage_depth = box_values<Value>, box_lines = box_values<Value>;
constexpr unsigned box_bytes = stage_depth * box_lines * sizeof(Value), a_stage_bytes = consumers * box_bytes;

// A tile is Width columns wide, and a team of Blocks blocks takes a stack of them.
template <int Width, int Blocks>
struct Shape {
    static constexpr int width = Width, blocks = Blocks;
};

template <typename S>
struct SharedMemory {
    using Slots = OutputSlots<S::width>[consumer_warps];
    static constexpr unsigned stage_bytes = a_stage_bytes + ceil_div(S::width, box_lines) * box_bytes;
    static constexpr int stage_count = (224 * 1024 - sizeof(Slots)) / stage_bytes;
    using Ring = ring<stage_count, S::blocks>;

    char stages[stage_count][stage_bytes]; // A's lines, then B's
    Slots slots;
    Ring barriers;
    Inboxes inboxes;
};

// Where the tiles are those of C's transpose, B comes first.
struct Plan {
    OperandMap operands[2];
    OutputMap c;
    Schedule schedule;
};

#if KAT_HOPPER
template <typename S>
using Position = typename SharedMemory<S>::Ring::position;

template <typename S>
__device__ __forceinline__ void produce(const Plan &plan, SharedMemory<S> &shared, int operand) {
    Position<S> at;
    bool backwards = false; // Every other tile runs down K, and so starts on what L2 still holds.
    for_each_work<S::blocks>(plan.schedule, [&](const Work &work) {
        const StageLoader<Value, (S::blocks > 1)> loader(plan.operands[operand],
                                                         operand ? work.tile.column : work.tile.row, work.tile.batch);
#pragma unroll 1
        for (int step = 0; step < work.steps; step++, at.advance()) {
            const int k = (work.first_step + (backwards ? work.steps - 1 - step : step)) * stage_depth;
            loader.load(shared.barriers, at, shared_address(shared.stages[at.stage]) + operand * a_stage_bytes, k);
            __syncwarp();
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
    return wgmma::describe_mn_major(start, box_bytes) + k * box_lines * sizeof(Value);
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
    TileWriter<S::width> writer(problem, plan.c, shared.slots[warp]);
    Position<S> at;
    for_each_work<S::blocks>(plan.schedule, [&](const Work &work) {
        if (work.tile.row * tile_rows + consumer * (tile_rows / consumers) >= plan.c.rows) {
            skip_tile(work.steps, shared, consumer, at);
            return;
        }

        // Transposing is part of the instruction, so each pair of layouts has a loop of its own.
        float sums[S::width / 2] = {};
        if (plan.operands[0].runs_along_memory && plan.operands[1].runs_along_memory)
            multiply_tile<S, major::k, major::k>(work.steps, shared, consumer, at, writer, sums);
        else if (plan.operands[0].runs_along_memory)
            multiply_tile<S, major::k, major::mn>(work.steps, shared, consumer, at, writer, sums);
        else if (plan.operands[1].runs_along_memory)
            multiply_tile<S, major::mn, major::k>(work.steps, shared, consumer, at, writer, sums);
        else
            multiply_tile<S, major::mn, major::mn>(work.steps, shared, consumer, at, writer, sums);
        writer.send_from(work.steps);

        const int top = work.tile.row * tile_rows + warp * warp_rows, left = work.tile.column * S::width;
        bool is_mine_to_store = top < plan.c.rows;
        if (is_mine_to_store && plan.schedule.merge == Merge::in_cluster) {
            merge_in_cluster<S::blocks>(warp, shared.inboxes, shared.stages[0], sums, [&](int across, auto &piece) {
                store_piece(problem, plan.c.is_transposed, work.tile.batch, top, left + across, piece);
            });
            is_mine_to_store = false;
        } else if (is_mine_to_store) {
            is_mine_to_store = merge_parts<S::blocks>(plan.schedule, work, warp, sums);
        }
        writer.take(sums, work.tile.batch, is_mine_to_store ? top : plan.c.rows, left);
    });
    writer.send_from(0);
    tma::wait_stores_read();
}
#endif

template <typename S>
__global__ void __launch_bounds__(block_threads, 1)
    multiply(const __grid_constant__ Problem<Value> problem, const __grid_constant__ Plan plan) {
#if KAT_HOPPER
    extern __shared__ __align__(1024) char tensor_stages[];
    SharedMemory<S> &shared = *reinterpret_cast<SharedMemory<S> *>(tensor_stages);
    if (threadIdx.x == 32) {
        tma::prefetch(plan.operands[0].map);
        tma::prefetch(plan.operands[1].map);
        if (plan.c.is_mapped)
            tma::prefetch(plan.c.map);
    }
    run_roles<producer_warps>(
        shared.barriers, [&](int operand) { produce(plan, shared, operand); },
        [&](int consumer) { consume(problem, plan, shared, consumer); });
#endif
}

// For the summing kernel of partial_sums.cuh.
struct PieceStore {
    Problem<Value> problem;
    bool is_transposed;

#if KAT_HOPPER
    __device__ __forceinline__ void operator()(int batch, int top, int left, float (&sums)[summed_values]) const {
        store_piece(problem, is_transposed, batch, top, left, sums);
    }
#endif
};

template <typename S>
cudaError_t run_with_shape(Context &context, Problem<Value> problem, bool is_transposed, const Deal &deal) {
    LATHE_TRY(align_operands(context, problem, deal.partial_bytes));
    Plan plan = {};
    LATHE_TRY(attach_memory(context, deal, context.gemm_workspace.data(), plan.schedule));

    // Tiles that lie one above the other share their piece of B, and tiles side by side their piece of A.
    const int a_sharers = plan.schedule.is_side_by_side ? S::blocks : 1, b_sharers = S::blocks / a_sharers;
    const Side<Value> a = side_of(problem, is_transposed), b = side_of(problem, !is_transposed);
    LATHE_TRY(map_operand(plan.operands[0], a.lines, a.stride, problem.batches, tile_rows, a_sharers));
    LATHE_TRY(map_operand(plan.operands[1], b.lines, b.stride, problem.batches, S::width, b_sharers));
    plan.operands[0].is_read_once = plan.schedule.columns == 1;
    plan.operands[1].is_read_once = plan.schedule.rows == 1;
    LATHE_TRY(map_output(plan.c, problem, S::width, is_transposed));

    LATHE_TRY(launch(multiply<S>, deal.launch_shape(block_threads, sizeof(SharedMemory<S>)), context, problem, plan));
    return launch_sum_parts(context, plan.schedule, S::blocks, S::width, plan.c.rows,
                            PieceStore{problem, is_transposed});
}

} // namespace bf16
} // namespace lathe
