// A complete sum of FP32 values in one launch, with the same bits on every run.
//
// Each block adds its batches and leaves the result in a slot of its own. It then takes a ticket, and the block that
// draws the last one adds the slots in index order. Which block that is varies; what it computes does not. The grid
// depends on the count alone, and a value's place in the tree on its index alone, so neither the card nor the address
// of the values changes a bit. A thread adds 32 values as an FP32 tree, and all above that is FP64, at no cost in time.
#pragma once

#include "context.cuh"

#include <algorithm>

namespace lathe {
namespace reduce {

// Four blocks for each of Hopper's 132 multiprocessors, with 32 KB of loads in flight each, saturate its memory.
constexpr int threads = 256, warps = threads / 32, loads = 8, resident = 4, most_blocks = 528;
constexpr unsigned batch_values = threads * loads * 4;

struct Scratch {
    double slots[most_blocks];
    unsigned tickets; // wraps to zero with the last one, ready for the next launch
};

// Up to this many values are read as "first to evict", which spares L2 writing back what earlier kernels left in it.
// A longer stream is faster with the whole cache to flow through.
constexpr size_t most_passing_values = size_t{32} << 20;

template <bool Passing>
__device__ __forceinline__ float4 read_four(const float *from) {
#ifndef __LATHE_CC__
    if (Passing)
        return __ldcs(reinterpret_cast<const float4 *>(from));
#endif
    return *reinterpret_cast<const float4 *>(from);
}

// Publishes this thread's earlier writes, and lets its block see those of all earlier ticket holders.
__device__ __forceinline__ unsigned take_ticket(unsigned *tickets, unsigned last) {
#ifdef __LATHE_CC__
    __threadfence();
    const unsigned ticket = atomicInc(tickets, last);
    __threadfence();
#else
    unsigned ticket;
    asm volatile("atom.acq_rel.gpu.global.inc.u32 %0, [%1], %2;" : "=r"(ticket) : "l"(tickets), "r"(last) : "memory");
#endif
    return ticket;
}

template <typename T, int Count>
__device__ __forceinline__ T tree_sum(T (&values)[Count]) {
#pragma unroll
    for (int width = Count / 2; width; width /= 2)
#pragma unroll
        for (int i = 0; i < width; i++)
            values[i] += values[i + width];
    return values[0];
}

// This thread's part of a batch, of which only the first `left` values may exist.
template <bool Passing>
__device__ __forceinline__ float batch_sum(const float *batch, size_t left) {
    float4 fours[loads];
    if (left >= batch_values && is_aligned(batch, 16)) {
#pragma unroll
        for (int i = 0; i < loads; i++)
            fours[i] = read_four<Passing>(batch + (i * threads + threadIdx.x) * 4);
    } else {
        const unsigned limit = left < batch_values ? static_cast<unsigned>(left) : batch_values;
        const auto read = [&](unsigned at) { return at < limit ? batch[at] : 0.0f; };
#pragma unroll
        for (int i = 0; i < loads; i++) {
            const unsigned at = (i * threads + threadIdx.x) * 4;
            fours[i] = make_float4(read(at), read(at + 1), read(at + 2), read(at + 3));
        }
    }
    float sums[loads];
#pragma unroll
    for (int i = 0; i < loads; i++)
        sums[i] = (fours[i].x + fours[i].y) + (fours[i].z + fours[i].w);
    return tree_sum(sums);
}

// Thread 0 gets the sum over the block.
__device__ __forceinline__ double block_sum(double value, double (&warp_sums)[warps]) {
#pragma unroll
    for (int distance = 16; distance; distance /= 2)
        value += __shfl_xor_sync(~0u, value, distance);
    if (threadIdx.x % 32 == 0)
        warp_sums[threadIdx.x / 32] = value;
    __syncthreads();
    double sums[warps];
#pragma unroll
    for (int warp = 0; warp < warps; warp++)
        sums[warp] = threadIdx.x == 0 ? warp_sums[warp] : 0;
    return tree_sum(sums);
}

template <bool Passing>
__global__ void __launch_bounds__(threads, resident)
    sum_all(const float *__restrict__ values, size_t count, float *result, Scratch *scratch) {
    __shared__ double warp_sums[warps];
    __shared__ bool is_last;
    double sum = 0;
#pragma unroll 1
    for (size_t at = size_t{blockIdx.x} * batch_values; at < count; at += size_t{gridDim.x} * batch_values)
        sum += batch_sum<Passing>(values + at, count - at);
    sum = block_sum(sum, warp_sums);

    if (gridDim.x > 1) {
        volatile double *slots = scratch->slots; // volatile reads go past L1, which other blocks' writes do not reach
        if (threadIdx.x == 0) {
            slots[blockIdx.x] = sum;
            is_last = take_ticket(&scratch->tickets, gridDim.x - 1) == gridDim.x - 1;
        }
        __syncthreads();
        if (!is_last)
            return;
        double mine[4]; // all asked for before any is added, to wait for L2 only once
        static_assert(4 * threads >= most_blocks, "each slot has a reader");
#pragma unroll
        for (unsigned i = 0; i < 4; i++)
            mine[i] = i * threads + threadIdx.x < gridDim.x ? slots[i * threads + threadIdx.x] : 0;
        sum = block_sum(tree_sum(mine), warp_sums);
    }
    if (threadIdx.x == 0)
        *result = static_cast<float>(sum);
}

template <int = 0>
cudaError_t run(Context &context, const float *values, size_t count, float *result) {
    if (!result || (count && !values))
        return cudaErrorInvalidValue;
    LATHE_TRY(context.sum_workspace.reserve_zeros(sizeof(Scratch), context.stream));
    const auto blocks = static_cast<unsigned>(std::clamp<size_t>(ceil_div(count, batch_values), 1, most_blocks));
    return launch(count <= most_passing_values ? sum_all<true> : sum_all<false>, {blocks, threads}, context, values,
                  count, result, reinterpret_cast<Scratch *>(context.sum_workspace.data()));
}

} // namespace reduce
} // namespace lathe
