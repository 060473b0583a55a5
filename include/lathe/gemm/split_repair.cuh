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

using RepairShape = simt::Shape<tile_size, tile_size, 8, 8, 8, 3, 2>;
static_assert(RepairShape::threads == consumer_threads, "a repairing thread reads the flags of one consumer thread");

// A dot product reads its column of B one value to a sector, so about this many cost as much as the whole tile.
constexpr unsigned most_single_repairs = 192;

#if KAT_HOPPER
// One warp, one entry. Adding in FP64 costs nothing beside the reads.
__device__ __forceinline__ void repair_entry(const Problem<float> &problem, int row, int column) {
    const float *a = problem.a + row * problem.lda, *b = problem.b + column;
    double sum = 0;
#pragma unroll 16
    for (int k = threadIdx.x % 32; k < problem.k; k += 32)
        sum = fma(static_cast<double>(a[k]), static_cast<double>(b[k * problem.ldb]), sum);
    for (int distance = 16; distance; distance /= 2)
        sum += __shfl_xor_sync(~0u, sum, distance);
    if (threadIdx.x % 32 == 0)
        store_one(problem, row, column, static_cast<float>(sum));
}

// Lists the tile's flagged entries, and deals them out to the warps.
__device__ __forceinline__ void repair_entries(const Problem<float> &problem, int top, int left,
                                               unsigned long long flags) {
    __shared__ unsigned listed;
    __shared__ uchar2 list[most_single_repairs];
    if (threadIdx.x == 0)
        listed = 0;
    __syncthreads();
    for (; flags; flags &= flags - 1) {
        const int index = __ffsll(static_cast<long long>(flags)) - 1;
        list[atomicAdd(&listed, 1)] =
            make_uchar2(wgmma::accumulator_row(threadIdx.x, index), column_of(threadIdx.x, index));
    }
    __syncthreads();
    for (unsigned i = threadIdx.x / 32; i < listed; i += consumer_warps)
        repair_entry(problem, top + list[i].x, left + list[i].y);
}

__device__ __forceinline__ void repair_tile(const Problem<float> &problem, int top, int left,
                                            unsigned long long flags) {
    using S = RepairShape;
    __shared__ float4 stages[S::shared_bytes / sizeof(float4)];
    __shared__ unsigned long long all_flags[consumer_threads];
    all_flags[threadIdx.x] = flags;
    float sums[S::patch_rows][S::patch_columns];
    simt::multiply_tile<S, float>(problem, top, left, 0, problem.k, reinterpret_cast<float *>(stages), sums);
#pragma unroll
    for (int i = 0; i < S::patch_rows; i++)
#pragma unroll
        for (int j = 0; j < S::patch_columns; j++) {
            // Find the consumer thread and the accumulator that held this entry.
            const int row = S::row_of(i), column = S::column_of(j), place = shuffled_column(column);
            const int thread = row / 16 * 32 + row % 8 * 4 + place % 8 / 2;
            if (all_flags[thread] >> (place / 8 * 4 + row / 8 % 2 * 2 + place % 2) & 1)
                store_one(problem, top + row, left + column, sums[i][j]);
        }
}
#endif

template <int = 0>
__global__ void __launch_bounds__(RepairShape::threads, RepairShape::resident)
    repair(const Problem<float> problem, const Plan plan) {
#if KAT_HOPPER
    wait_for_previous_kernel();
    if (plan.repairs->entries == 0)
        return;
    for (size_t tile = blockIdx.x; tile < static_cast<size_t>(plan.tile_rows) * plan.tile_columns; tile += gridDim.x) {
        const unsigned *counts = plan.flag_counts + tile * consumer_warps;
        const unsigned count = __reduce_add_sync(~0u, threadIdx.x % 32 < consumer_warps ? counts[threadIdx.x % 32] : 0);
        if (count == 0)
            continue;
        const unsigned long long flags =
            counts[threadIdx.x / 32] ? plan.flags[tile * consumer_threads + threadIdx.x] : 0;
        const int top = tile / plan.tile_columns * tile_size, left = tile % plan.tile_columns * tile_size;
        if (count <= most_single_repairs) {
            repair_entries(problem, top, left, flags);
        } else {
            repair_tile(problem, top, left, flags);
            if (threadIdx.x == 0)
                atomicAdd(&plan.repairs->tiles, 1ull);
        }
        __syncthreads();
    }
#endif
}

} // namespace split
} // namespace lathe
