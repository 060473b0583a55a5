// The last launch of rungs 0 to 3: one block adds whatever two passes have left, so that any size ends in one number.
#include <kat/on_device/sequence_ops/block.cuh>

__global__ void finish(size_t count, const float *values, float *sums) {
    float sum = 0;
    for (size_t i = threadIdx.x; i < count; i += blockDim.x)
        sum += values[i];
    sum = kat::block::sum(sum);
    if (threadIdx.x == 0)
        sums[0] = sum;
}
