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

template <typename S, typename Piece>
__global__ void __launch_bounds__(S::threads, S::resident) multiply(Problem<float> problem, Schedule schedule) {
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
        multiply_tile<S, Piece>(problem, top, left, step * S::depth, min((step + steps) * S::depth, problem.k),
                                reinterpret_cast<float *>(simt_stages), sums);
#pragma unroll
        for (int i = 0; i < S::patch_rows; i++)
#pragma unroll
            for (int j = 0; j < S::patch_columns; j += 4) {
                const float4 four = make_float4(sums[i][j], sums[i][j + 1], sums[i][j + 2], sums[i][j + 3]);
                const int row = S::row_of(i), column = S::column_of(j);
                if (run < 0)
                    store_four(problem, top + row, left + column, four);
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
template <typename S>
__global__ void __launch_bounds__(gather_threads) gather(Problem<float> problem, Schedule schedule) {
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
    store_four(problem, place.row * S::rows + four * 4 / S::columns, place.column * S::columns + four * 4 % S::columns,
               sum);
}

template <typename S>
cudaError_t run_with_shape(Context &context, const Problem<float> &problem, bool share) {
    Schedule schedule = {};
    schedule.tile_rows = ceil_div(problem.m, S::rows);
    schedule.tile_columns = ceil_div(problem.n, S::columns);
    schedule.tile_steps = ceil_div(problem.k, S::depth);
    const int tiles = schedule.tile_rows * schedule.tile_columns, slots = context.multiprocessors * S::resident;
    schedule.shared_tiles = share ? tiles % slots : 0;
    schedule.whole_tiles = tiles - schedule.shared_tiles;
    const auto even_share = static_cast<int>(ceil_div(1LL * schedule.shared_tiles * schedule.tile_steps, slots));
    schedule.run_steps = std::max(even_share, std::min(schedule.tile_steps, shortest_run / S::depth));
    const size_t pieces = schedule.sharing_blocks() + schedule.shared_tiles;
    LATHE_TRY(context.gemm_workspace.reserve(pieces * S::rows * S::columns * sizeof(float), context.stream));
    schedule.pieces = reinterpret_cast<float4 *>(context.gemm_workspace.data());

    const bool wide = is_aligned(problem.b, 16) && problem.ldb % 4 == 0 && problem.n % 4 == 0;
    const unsigned blocks = schedule.whole_tiles + schedule.sharing_blocks();
    LATHE_TRY(launch(wide ? multiply<S, float4> : multiply<S, float>, {blocks, S::threads, S::shared_bytes}, context,
                     problem, schedule));
    if (!schedule.shared_tiles)
        return cudaSuccess;
    const unsigned gather_blocks = schedule.shared_tiles * (S::rows * S::columns / 4 / gather_threads);
    return launch(gather<S>, {gather_blocks, gather_threads, 0, true}, context, problem, schedule);
}

using Large = Shape<128, 256, 16, 16, 8, 3, 1>;
using Medium = Shape<128, 64, 16, 8, 8, 3, 3>;
using Small = Shape<32, 64, 16, 4, 4, 3, 4>;

// A way to run a product, and how long that would take. The constants were measured on Hopper.
struct Choice {
    double microseconds;
    cudaError_t (*run)(Context &, const Problem<float> &, bool);
    bool share;
};

template <typename S>
Choice estimate(const Context &context, const Problem<float> &problem, double tflops, double gather_microseconds) {
    if (S::shared_bytes > static_cast<size_t>(context.most_shared_bytes))
        return {HUGE_VAL, run_with_shape<S>, false};
    constexpr double launch_microseconds = 2.5, measured_multiprocessors = 132, store_as_k = 24;
    const double tiles = 1.0 * ceil_div(problem.m, S::rows) * ceil_div(problem.n, S::columns);
    const double tile = 2e-6 * S::rows * S::columns * (problem.k + store_as_k) * measured_multiprocessors / tflops;
    const double rounds = tiles / context.multiprocessors;
    // A block that was made to have neighbours cannot hide its waits alone.
    const double whole = tile * (rounds <= 1 && S::resident > 1 ? 1.3 : ceil(rounds));
    const double shared = tile * rounds + gather_microseconds;
    return {launch_microseconds + std::min(whole, shared), run_with_shape<S>, shared < whole};
}

template <int = 0>
Choice choose(const Context &context, const Problem<float> &problem) {
    return std::min({estimate<Large>(context, problem, 53.5, 12), estimate<Medium>(context, problem, 50.5, 10),
                     estimate<Small>(context, problem, 38, 2.5)},
                    [](const Choice &a, const Choice &b) { return a.microseconds < b.microseconds; });
}

template <int = 0>
cudaError_t run(Context &context, const Problem<float> &problem) {
    const Choice choice = choose(context, problem);
    context.last_method = GemmMethod::simt;
    return choice.run(context, problem, choice.share);
}

} // namespace simt
} // namespace lathe
