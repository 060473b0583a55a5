// The BF16 product with FP32 accumulation, on Hopper's tensor cores.
//
// A tile is 128 rows by up to 256 columns, and a stage holds 64 values of K. TMA fills what lies outside a matrix with
// zeros, so there are no edge tests. B stays row-major: wgmma transposes it as it reads. The roles in a block are in
// hopper.cuh, and the way out for a finished tile is in bf16_output.cuh.
#pragma once

#include "bf16_output.cuh"
#include "bf16_repack.cuh"

#include <algorithm>

namespace lathe {
namespace bf16 {

constexpr int tile_rows = 128, stage_depth = 64;
constexpr unsigned a_stage_bytes = tile_rows * stage_depth * sizeof(Value);
constexpr unsigned b_box_bytes = stage_depth * box_columns * sizeof(Value);

// A tile is Width columns wide, and a cluster of Blocks blocks takes a stack of them.
template <int Width, int Blocks>
struct Shape {
    static constexpr int width = Width, blocks = Blocks;

    __host__ __device__ static int stack_rows(const Problem<Value> &problem) {
        return ceil_div(problem.m, tile_rows * Blocks);
    }
    __host__ __device__ static int stack_columns(const Problem<Value> &problem) { return ceil_div(problem.n, Width); }
};

template <typename S>
struct SharedMemory {
    static constexpr unsigned stage_bytes = a_stage_bytes + S::width / box_columns * b_box_bytes;
    static constexpr int stage_count = 192 * 1024 / stage_bytes;
    using Ring = ring<stage_count, S::blocks>;

    char stages[stage_count][stage_bytes]; // A's rows, then B's boxes
    OutputSlots slots[consumer_warps];
    Ring barriers;
};

struct Maps {
    tensor_map a, b, c;
    bool c_is_mapped;
};

// TMA is slow to make up rows that do not exist, so a flat A gets a flat box. The rest of the stage then holds garbage,
// which reaches only rows of the tile that are never stored.
__host__ __device__ inline int a_box_rows(const Problem<Value> &problem) {
    return problem.m < tile_rows ? problem.m : tile_rows;
}

#if KAT_HOPPER
template <typename S, typename Visit>
__device__ __forceinline__ void for_each_corner(const Problem<Value> &problem, Visit visit) {
    for_each_tile<S::blocks>(S::stack_rows(problem), S::stack_columns(problem), 16,
                             [&](TilePlace tile) { visit(tile.row * tile_rows, tile.column * S::width); });
}

template <typename S>
__device__ __forceinline__ void produce(const Problem<Value> &problem, const Maps &maps, SharedMemory<S> &shared) {
    const int rank = blockIdx.x % S::blocks;
    typename SharedMemory<S>::Ring::position at;
    const int steps = ceil_div(problem.k, stage_depth);
    bool backwards = false; // Every other tile runs down K, and so starts on what L2 still holds.
    for_each_corner<S>(problem, [&](int top, int left) {
        // Boxes wholly outside the matrices are left out too.
        const bool has_rows = top < problem.m;
        const int boxes = ceil_div(min(problem.n - left, S::width), box_columns);
        const unsigned bytes = has_rows * a_box_rows(problem) * stage_depth * sizeof(Value) + boxes * b_box_bytes;
        for (int step = 0; step < steps; step++, at.advance()) {
            const int k = (backwards ? steps - 1 - step : step) * stage_depth;
            mbarrier &full = shared.barriers.acquire(at, bytes);
            const shared_address_t a = shared_address(shared.stages[at.stage]);
            const shared_address_t b = a + a_stage_bytes + rank * (b_box_bytes / S::blocks);
            if (has_rows)
                tma::load_box(a, maps.a, k, top, full);
            for (int box = 0; box < boxes; box++) {
                const int column = left + box * box_columns, row = k + rank * (stage_depth / S::blocks);
                if (S::blocks == 1)
                    tma::load_box(b + box * b_box_bytes, maps.b, column, row, full);
                else
                    tma::multicast_box(b + box * b_box_bytes, maps.b, column, row, full, every_block(S::blocks));
            }
        }
        backwards = !backwards;
    });
    shared.barriers.drain(at);
}

template <typename S>
__device__ __forceinline__ void consume(const Problem<Value> &problem, const Maps &maps, SharedMemory<S> &shared,
                                        int consumer) {
    const int warp = __shfl_sync(~0u, threadIdx.x / 32 - 4, 0), steps = ceil_div(problem.k, stage_depth);
    Output<S::width> output(problem, maps.c_is_mapped ? &maps.c : nullptr, shared.slots[warp]);
    typename SharedMemory<S>::Ring::position at, previous;
    float sums[S::width / 2];
    for_each_corner<S>(problem, [&](int top, int left) {
        if (top + consumer * (tile_rows / consumers) >= problem.m) { // Nothing to multiply, but the ring must turn.
            for (int step = 0; step < steps; step++, at.advance()) {
                shared.barriers.wait(at);
                warpgroup::sync(1 + consumer); // No warp may fall a lap behind the one that releases.
                shared.barriers.release(at, threadIdx.x % warpgroup::size);
            }
            return;
        }
#pragma unroll 1
        for (int step = 0; step < steps; step++, previous = at, at.advance()) {
            const shared_address_t stage = shared_address(shared.stages[at.stage]);
            const wgmma::descriptor a = wgmma::describe_k_major(stage + consumer * (a_stage_bytes / consumers));
            const wgmma::descriptor b = wgmma::describe_mn_major(stage + a_stage_bytes, b_box_bytes);
            shared.barriers.wait(at);
            wgmma::begin();
#pragma unroll
            for (int k = 0; k < stage_depth; k += 16)
                wgmma::multiply<S::width, wgmma::input::bf16, wgmma::major::k, wgmma::major::mn>(
                    sums, a + k * sizeof(Value), b + k * box_columns * sizeof(Value), step || k);
            wgmma::commit();
            // This stage's products stay in flight while the one before is handed back.
            wgmma::wait<1>();
            if (step > 0)
                shared.barriers.release(previous, threadIdx.x % warpgroup::size);
            if (step < output.boxes)
                output.send(step);
        }
        wgmma::wait<0>();
        wgmma::pin(sums);
        shared.barriers.release(previous, threadIdx.x % warpgroup::size);
        output.send_from(steps);
        output.take(sums, top + warp * output_box_rows, left);
    });
    output.send_from(0);
    tma::wait_stores_read();
}
#endif

template <typename S>
__global__ void LATHE_CLUSTER(S::blocks) __launch_bounds__(block_threads, 1)
    multiply(const __grid_constant__ Problem<Value> problem, const __grid_constant__ Maps maps, bool needs_previous) {
#if KAT_HOPPER
    extern __shared__ __align__(1024) char tensor_stages[];
    SharedMemory<S> &shared = *reinterpret_cast<SharedMemory<S> *>(tensor_stages);
    if (threadIdx.x == 0) {
        tma::prefetch(maps.a);
        tma::prefetch(maps.b);
    }
    run_roles(
        shared.barriers, needs_previous, [&] { produce(problem, maps, shared); },
        [&](int consumer) { consume(problem, maps, shared, consumer); });
#endif
}

inline cudaError_t map_matrix(tensor_map &map, const Value *base, int rows, int columns, long long pitch,
                              int box_rows) {
    const matrix_view view = {base, CU_TENSOR_MAP_DATA_TYPE_BFLOAT16, static_cast<size_t>(rows),
                              static_cast<size_t>(columns), pitch * sizeof(Value)};
    return make_tensor_map(map, view, box_rows, box_columns);
}

// A and B must suit TMA.
template <typename S>
cudaError_t run_with_shape(Context &context, const Problem<Value> &problem, bool needs_previous) {
    Maps maps = {};
    LATHE_TRY(map_matrix(maps.a, problem.a, problem.m, problem.k, problem.lda, a_box_rows(problem)));
    LATHE_TRY(map_matrix(maps.b, problem.b, problem.k, problem.n, problem.ldb, stage_depth / S::blocks));
    // TMA writes whole 16-byte pieces, so a row must also end on one.
    maps.c_is_mapped = tma_can_address(problem.c, problem.ldc * sizeof(Value)) && problem.n * sizeof(Value) % 16 == 0;
    if (maps.c_is_mapped)
        LATHE_TRY(map_matrix(maps.c, problem.c, problem.m, problem.n, problem.ldc, output_box_rows));
    const unsigned blocks = persistent_blocks<S::blocks>(context, S::stack_rows(problem) * S::stack_columns(problem));
    return launch(multiply<S>, {blocks, block_threads, sizeof(SharedMemory<S>), true}, context, problem, maps,
                  needs_previous);
}

// A way to run a product, and how long that would take. The constants were measured.
struct Choice {
    double microseconds;
    cudaError_t (*run)(Context &, const Problem<Value> &, bool);
};

template <typename S>
Choice estimate(const Context &context, const Problem<Value> &problem, double step_microseconds) {
    const int stacks = S::stack_rows(problem) * S::stack_columns(problem);
    const int rounds = ceil_div(stacks, context.multiprocessors / S::blocks);
    return {stacks ? 2.5 + rounds * step_microseconds * ceil_div(problem.k, stage_depth) : 0, run_with_shape<S>};
}

// Wide tiles reuse the most, but narrow ones can fill the multiprocessors' last round better.
template <int = 0>
Choice choose(const Context &context, const Problem<Value> &problem) {
    return std::min({estimate<Shape<256, pair_blocks>>(context, problem, 0.66),
                     estimate<Shape<192, pair_blocks>>(context, problem, 0.52),
                     estimate<Shape<128, pair_blocks>>(context, problem, 0.36),
                     estimate<Shape<64, 1>>(context, problem, 0.24)},
                    [](const Choice &a, const Choice &b) { return a.microseconds < b.microseconds; });
}

inline Problem<Value> part_of(Problem<Value> problem, int top, int left, int rows, int columns) {
    problem.m = rows, problem.n = columns;
    problem.a += top * problem.lda;
    problem.b += left;
    problem.c += top * problem.ldc + left;
    return problem;
}

// C as a body and strips to its right and below it, any of which may be empty.
struct Partition {
    Problem<Value> parts[3];
    double microseconds;
};

template <int = 0>
Partition cut(const Context &context, const Problem<Value> &problem, int rows, int columns) {
    const Problem<Value> body = part_of(problem, 0, 0, rows, columns);
    const Problem<Value> right = part_of(problem, 0, columns, rows, problem.n - columns);
    const Problem<Value> below = part_of(problem, rows, 0, problem.m - rows, problem.n);
    return {{body, right, below},
            choose(context, body).microseconds + choose(context, right).microseconds +
                choose(context, below).microseconds};
}

// A few rows or columns too many can cost a whole round of wide tiles. They then get launches of their own, with
// narrower tiles, which start on the multiprocessors that the body leaves free.
template <int = 0>
cudaError_t run(Context &context, Problem<Value> problem) {
    if (!context.hopper)
        return cudaErrorNotSupported;
    LATHE_TRY(align_operands(context, problem));
    constexpr int side = 256, cuts_tried = 3;
    Partition best = cut(context, problem, problem.m, problem.n);
    for (int i = 0, rows = problem.m / side * side; i < cuts_tried && rows > 0; i++, rows -= side)
        for (const int columns : {problem.n, problem.n / side * side}) {
            const Partition other = cut(context, problem, rows, columns);
            if (columns > 0 && other.microseconds < best.microseconds)
                best = other;
        }
    for (const Problem<Value> &part : best.parts)
        if (part.m && part.n)
            LATHE_TRY(choose(context, part).run(context, part, &part == best.parts));
    return cudaSuccess;
}

} // namespace bf16
} // namespace lathe
