/* Warp operations in branches that whole warps take, which sub-groups can serve. */
#include "check.cuh"

static __device__ unsigned sum_over_warp(unsigned value) {
    for (unsigned flipped = 16; flipped; flipped /= 2)
        value += __shfl_xor_sync(FULL, value, flipped);
    return value;
}

KERNEL(first_warp_sums_the_sums, 2, 128, 1, 1) {
    __shared__ unsigned sums[32];
    unsigned sum = sum_over_warp(t);
    if (t % 32 == 0)
        sums[t / 32] = sum;
    __syncthreads();

    if (threadIdx.x < 32)
        CHECK(sum_over_warp(t < 4 ? sums[t] : 0) == 127 * 128 / 2);
}

KERNEL(each_warp_has_its_own_count_of_turns, 2, 96, 1, 1) {
    unsigned warp = (blockIdx.x * blockDim.x + threadIdx.x) / 32, value = t % 32;
#pragma unroll 1
    for (unsigned turn = 0; turn < warp; turn++)
        value = __shfl_sync(FULL, value, t + 1);
    CHECK(value == (t + warp) % 32);
}

KERNEL(odd_rows_vote, 1, 32, 4, 1) {
    if (threadIdx.y % 2) {
        CHECK(__ballot_sync(FULL, threadIdx.x < threadIdx.y) == (1U << threadIdx.y) - 1);
        CHECK(__all_sync(FULL, threadIdx.x < 31 + threadIdx.y / 2) == threadIdx.y / 2);
        CHECK(__activemask() == FULL);
    }
}

KERNEL(last_warp_keeps_step, 2, 64, 1, 1) {
    __shared__ volatile unsigned partial[128];
    partial[t] = t;
    partial[t + 64] = 0;
    __syncthreads();

    if (threadIdx.x >= 32) {
        for (unsigned distance = 16; distance; distance /= 2)
            partial[t] += partial[t + distance];
        CHECK(partial[32] == (32 + 63) * 16);
    }
}
