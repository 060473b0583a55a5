// The FP32 product on the ordinary cores: tiles (simt_tile.cuh) dealt out so that no multiprocessor stands idle.
//
// 512 tiles on 132 multiprocessors take four rounds, the last one partly empty, and 8 tiles leave most of the chip
// unused. So only full rounds get whole tiles. The steps of K of the remaining tiles are laid end to end and cut into
// equal runs, one for each block ("stream-K"); a second kernel adds the pieces in order, so results are repeatable.
#pragma once

#include "../../kat/hopper/dependent_launch.cuh"
#include "simt_tile.cuh"

#include <algorithm>
#include <math.h>

namespace lathe {
namespace simt {

struct Schedule {
    int tile_rows, tile_columns;
    int whole_tiles;  // blocks 0 to whole_tiles - 1 take one tile each
    int shared_tiles; // the other blocks share these
    int tile_steps;   // the steps of K in a tile
    int run_steps;    // the steps in a sharing block's run: at most a tile's, so it touches at most two tiles
    float4 *pieces;   // two tiles' worth for each sharing block

    __host__ __device__ int sharing_blocks() const {
        return shared_tiles ? static_cast<int>(ceil_div(1LL * shared_tiles * tile_steps, run_steps)) : 0;
    }
    __device__ TilePlace place(int tile) const { return place_tile(tile, tile_rows, tile_columns, 16); }

    // Run r's piece of shared tile t. A later piece has a larger r or t or both, so r + t numbers the pieces.
    template <typename S>
    __device__ float4 *piece(int run, int tile) const {
        return pieces + static_cast<size_t>(run + tile) * (S::rows * S::columns / 4);
    }
};

// Pieces are stored with neighbours swapped. A 16-byte access takes four registers in a row, and even and odd registers
// lie in different banks, so this puts each sum in the other bank from the value of B that is multiplied into it.
// Without it the multiply-adds wait for their operands, which costs up to a sixth of the speed.
__device__ __forceinline__ float4 swap_pairs(float4 four) {
    return make_float4(four.y, four.x, four.w, four.z);
}

template <typename S, typename TileLoader, typename T, bool Fused>
__global__ void __launch_bounds__(S::threads, S::resident) multiply(Problem<T> problem, Schedule schedule) {
    extern __shared__ float4 simt_stages[];
    const int run = static_cast<int>(blockIdx.x) - schedule.whole_tiles;
    int tile = blockIdx.x, step = 0, steps_left = schedule.tile_steps;
    if (run >= 0) {
        const long long start = 1LL * run * schedule.run_steps;
        tile = schedule.whole_tiles + static_cast<int>(start / schedule.tile_steps);
        step = static_cast<int>(start % schedule.tile_steps);
        steps_left = schedule.run_steps;
    }
    do {
        const int steps = min(steps_left, schedule.tile_steps - step);
        const TilePlace place = schedule.place(tile);
        const int top = place.row * S::rows, left = place.column * S::columns;
        float sums[S::patch_rows][S::patch_columns];
        multiply_tile<S, TileLoader>(problem, place, step * S::depth,
                                     min((step + steps) * S::depth, problem.k * reals<T>),
                                     reinterpret_cast<float *>(simt_stages), sums);

        const Output<T, Fused> output(problem, place.batch);
#pragma unroll
        for (int i = 0; i < S::patch_rows; i++)
#pragma unroll
            for (int j = 0; j < S::patch_columns; j += 4) {
                const float4 four = make_float4(sums[i][j], sums[i][j + 1], sums[i][j + 2], sums[i][j + 3]);
                const int row = S::row_of(i), column = S::column_of(j);
                if (run < 0)
                    output.store_four(top + row, left + column, four);
                else
                    schedule.piece<S>(run, tile - schedule.whole_tiles)[(row * S::columns + column) / 4] =
                        swap_pairs(four);
            }
        steps_left -= steps;
        step = 0;
    } while (steps_left > 0 && ++tile < schedule.whole_tiles + schedule.shared_tiles);
}

constexpr int gather_threads = 256;
constexpr int shortest_run = 32; // in values of K; a shorter one costs more to gather than to multiply

// Adds up the pieces of the shared tiles, four entries to a thread.
template <typename S, typename T>
__global__ void __launch_bounds__(gather_threads) gather(Problem<T> problem, Schedule schedule) {
    constexpr int tile_fours = S::rows * S::columns / 4;
    const int thread = blockIdx.x * gather_threads + threadIdx.x, tile = thread / tile_fours,
              four = thread % tile_fours;
    const long long start = 1LL * tile * schedule.tile_steps;
    const int first_run = static_cast<int>(start / schedule.run_steps);
    const int last_run = static_cast<int>((start + schedule.tile_steps - 1) / schedule.run_steps);
    const TilePlace place = schedule.place(schedule.whole_tiles + tile);
    kat::hopper::wait_for_previous_kernel();
    float4 sum = make_float4(0, 0, 0, 0);
#pragma unroll 4
    for (int run = first_run; run <= last_run; run++) {
        const float4 piece = swap_pairs(schedule.piece<S>(run, tile)[four]);
        sum = make_float4(sum.x + piece.x, sum.y + piece.y, sum.z + piece.z, sum.w + piece.w);
    }
    Output<T>(problem, place.batch)
        .store_four(place.row * S::rows + four * 4 / S::columns, place.column * S::columns + four * 4 % S::columns,
                    sum);
}

using Large = Shape<128, 256, 16, 16, 8, 3, 1>;
using Medium = Shape<128, 64, 16, 8, 8, 3, 3>;
using Small = Shape<32, 64, 16, 4, 4, 3, 4>;
using General = Shape<64, 64, 8, 4, 4, 4, 2>; // for transposes, complex values, a bias or an activation

template <typename S, typename T>
Schedule make_schedule(const Context &context, const Problem<T> &problem, bool share) {
    Schedule schedule = {};
    schedule.tile_rows = ceil_div(problem.m, S::rows);
    schedule.tile_columns = ceil_div(problem.n * reals<T>, S::columns);
    schedule.tile_steps = ceil_div(problem.k * reals<T>, S::depth);

    const int tiles = schedule.tile_rows * schedule.tile_columns * problem.batches;
    const int slots = context.multiprocessors * S::resident;
    schedule.shared_tiles = share ? tiles % slots : 0;
    schedule.whole_tiles = tiles - schedule.shared_tiles;

    const auto even_share = static_cast<int>(ceil_div(1LL * schedule.shared_tiles * schedule.tile_steps, slots));
    schedule.run_steps = std::max(even_share, std::min(schedule.tile_steps, shortest_run / S::depth));
    return schedule;
}

template <typename S>
size_t workspace_bytes(const Schedule &schedule) {
    return sizeof(float) * S::rows * S::columns * (schedule.sharing_blocks() + schedule.shared_tiles);
}

template <typename S, typename T>
auto kernel_for(const Problem<T> &problem) {
    if constexpr (std::is_same<S, General>::value) {
        return multiply<S, AnyLoader<S, T>, T, true>;
    } else {
        const bool wide = is_aligned(problem.b, 16) && (problem.ldb | problem.stride_b | problem.n) % 4 == 0;
        return wide ? multiply<S, Loader<S, float4>, T, false> : multiply<S, Loader<S, float>, T, false>;
    }
}

template <typename S, typename T = float>
cudaError_t run_with_shape(Context &context, const Problem<T> &problem, bool share) {
    Schedule schedule = make_schedule<S>(context, problem, share);
    LATHE_TRY(context.gemm_workspace.reserve(workspace_bytes<S>(schedule)));
    schedule.pieces = reinterpret_cast<float4 *>(context.gemm_workspace.data());
    context.last_method = GemmMethod::simt;

    const unsigned blocks = schedule.whole_tiles + schedule.sharing_blocks();
    LATHE_TRY(launch(kernel_for<S>(problem), {blocks, S::threads, S::shared_bytes}, context, problem, schedule));
    if (!schedule.shared_tiles)
        return cudaSuccess;

    const unsigned gather_blocks = schedule.shared_tiles * (S::rows * S::columns / 4 / gather_threads);
    return launch(gather<S, T>, {gather_blocks, gather_threads, 0, true}, context, problem, schedule);
}

// A way to run a product, and how long that would take. The constants were measured on Hopper.
template <typename T>
struct Choice {
    double microseconds;
    cudaError_t (*run)(Context &, const Problem<T> &, bool);
    bool share;
};

template <typename S, typename T>
Choice<T> estimate(const Context &context, const Problem<T> &problem, double tflops, double gather_microseconds) {
    if (S::shared_bytes > static_cast<size_t>(context.most_shared_bytes))
        return {HUGE_VAL, run_with_shape<S, T>, false};

    constexpr double launch_microseconds = 4.5, measured_multiprocessors = 132, store_as_k = 24;
    const double tiles =
        1.0 * problem.batches * ceil_div(problem.m, S::rows) * ceil_div(problem.n * reals<T>, S::columns);
    const double tile_flops = 2.0 * S::rows * S::columns * (problem.k * reals<T> + store_as_k);
    const double tile = 1e-6 * tile_flops * measured_multiprocessors / tflops, rounds = tiles / context.multiprocessors;

    // A block that was made to have neighbours cannot hide its waits alone.
    const double whole = tile * (rounds <= 1 && S::resident > 1 ? 1.3 : ceil(rounds));
    const double shared = tile * rounds + gather_microseconds;

    // Of two kernels that both wait for memory, the one with less to do is still the better.
    const double work = std::min(whole, shared), memory = memory_microseconds(context, problem);
    const double microseconds = std::max(work, memory) + 0.15 * std::min(work, memory);
    return {launch_microseconds + microseconds, run_with_shape<S, T>, shared < whole};
}

template <typename T>
Choice<T> choose(const Context &context, const Problem<T> &problem) {
    if constexpr (!is_complex<T>) {
        const bool is_transposed = problem.op_a != Op::none || problem.op_b != Op::none;
        if (!is_transposed && !problem.bias && problem.activation == Activation::none)
            return std::min({estimate<Large>(context, problem, 53.5, 12), estimate<Medium>(context, problem, 50.5, 10),
                             estimate<Small>(context, problem, 38, 2.5)},
                            [](const Choice<T> &a, const Choice<T> &b) { return a.microseconds < b.microseconds; });
    }
    return estimate<General>(context, problem, is_complex<T> ? 15 : 25, 2.5);
}

template <typename T = float>
cudaError_t run(Context &context, const Problem<T> &problem) {
    const Choice<T> choice = choose(context, problem);
    return choice.run(context, problem, choice.share);
}

} // namespace simt
} // namespace lathe
