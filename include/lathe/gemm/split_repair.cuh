// The third pass of the split product: the entries that the range guard flagged, computed from the FP32 inputs.
//
// On ordinary data there are none, and the kernel ends after reading one word. A tile with a few gets a dot product
// for each. A tile with many is multiplied again on the ordinary cores. The second pass left the flagged entries
// untouched, so beta still finds the old C there.
#pragma once

#include "simt_tile.cuh"
#include "split_multiply.cuh"

namespace lathe {
namespace split {

using RepairShape = simt::Shape<tile_size, tile_size, 8, 8, 8, 3, 1>;
static_assert(RepairShape::threads == consumer_threads, "a repairing thread reads the flags of one consumer thread");

// A dot product reads its column of B one value to a sector, so about this many pairs cost as much as the whole tile.
constexpr unsigned most_single_repairs = 192;

#if KAT_HOPPER
// Lists the tile's flagged pairs, and deals them out to the warps.
template <typename T>
__device__ __forceinline__ void repair_pairs(const Problem<T> &problem, TilePlace tile, unsigned flags) {
    __shared__ unsigned listed;
    __shared__ uchar2 list[most_single_repairs];
    if (threadIdx.x == 0)
        listed = 0;
    __syncthreads();

    for (; flags; flags &= flags - 1) {
        const int index = 2 * (__ffs(flags) - 1);
        list[atomicAdd(&listed, 1)] =
            make_uchar2(wgmma::accumulator_row(threadIdx.x, index), column_of(threadIdx.x, index));
    }
    __syncthreads();

    const Lines<T> a = lines_of_a(problem, tile.batch), b = lines_of_b(problem, tile.batch);
    for (unsigned i = threadIdx.x / 32; i < listed; i += consumer_warps) {
        const int row = tile.row * tile_size + list[i].x, column = tile.column * tile_size + list[i].y;
        const float2 exact = exact_pair(a, b, row, column, 0, a.length);
        if (threadIdx.x % 32 == 0)
            Output<T>(problem, tile.batch).store_pair(row, column, exact);
    }
}

template <typename T>
__device__ __forceinline__ void repair_tile(const Problem<T> &problem, TilePlace tile, unsigned flags) {
    using S = RepairShape;
    __shared__ float4 stages[S::shared_bytes / sizeof(float4)];
    __shared__ unsigned all_flags[consumer_threads];
    all_flags[threadIdx.x] = flags;

    const int top = tile.row * tile_size, left = tile.column * tile_size;
    const int terms = problem.k * reals<T>;
    float total[S::patch_rows * S::patch_columns] = {};
#pragma unroll 1
    for (int k = 0; k < terms; k += repair_run) {
        float sums[S::patch_rows][S::patch_columns];
        simt::multiply_tile<S, simt::AnyLoader<S, T>>(problem, tile, k, min(k + repair_run, terms),
                                                      reinterpret_cast<float *>(stages), sums);
#pragma unroll
        for (int i = 0; i < S::patch_rows * S::patch_columns; i++)
            total[i] += sums[i / S::patch_columns][i % S::patch_columns];
    }

    const Output<T> output(problem, tile.batch);
    for_each_pair(total, [&](int index, float2 pair) {
        // Find the consumer thread and the accumulators that held this pair.
        const int row = S::row_of(index / S::patch_columns), column = S::column_of(index % S::patch_columns);
        const int place = shuffled_column(column), thread = row / 16 * 32 + row % 8 * 4 + place % 8 / 2;
        if (all_flags[thread] >> (place / 8 * 2 + row / 8 % 2) & 1)
            output.store_pair(top + row, left + column, pair);
    });
}
#endif

template <typename T>
__global__ void __launch_bounds__(RepairShape::threads, RepairShape::resident)
    repair(const Problem<T> problem, const Plan plan) {
#if KAT_HOPPER
    wait_for_previous_kernel();
    if (plan.repairs->entries == 0)
        return;

    const int matrix_tiles = plan.a.tiles * plan.b.tiles;
    for (size_t index = blockIdx.x; index < static_cast<size_t>(problem.batches) * matrix_tiles; index += gridDim.x) {
        const unsigned *counts = plan.flag_counts + index * consumer_warps;
        const unsigned count = __reduce_add_sync(~0u, threadIdx.x % 32 < consumer_warps ? counts[threadIdx.x % 32] : 0);
        if (count == 0)
            continue;

        const unsigned flags = counts[threadIdx.x / 32] ? plan.flags[index * consumer_threads + threadIdx.x] : 0;
        const int number = static_cast<int>(index), within = number % matrix_tiles;
        const TilePlace tile = {within / plan.b.tiles, within % plan.b.tiles, number / matrix_tiles};
        if (count <= most_single_repairs) {
            repair_pairs(problem, tile, flags);
        } else {
            repair_tile(problem, tile, flags);
            if (threadIdx.x == 0)
                atomicAdd(&plan.repairs->tiles, 1ull);
        }
        __syncthreads();
    }
#endif
}

} // namespace split
} // namespace lathe
