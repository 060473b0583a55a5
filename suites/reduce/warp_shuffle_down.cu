// Rung 4 replaces the tree by shuffles, which pass values between the registers of a warp. Shared memory then holds
// one sum for each warp, and a block needs one barrier.
//
// What is left is to keep the memory busy: a grid of bounded size strides over the input with 16-byte loads. Its sums
// are few enough for one block, so there are two launches where the rungs below have three.
constexpr int THREADS = 256, WARP = 32;

// The result is in lane 0.
__device__ float warp_sum(float sum) {
#pragma unroll
    for (int distance = WARP / 2; distance > 0; distance /= 2)
        sum += __shfl_down_sync(0xffffffff, sum, distance);
    return sum;
}

__device__ float thread_sum(size_t count, const float *values) {
    size_t thread = blockIdx.x * size_t(THREADS) + threadIdx.x, threads = gridDim.x * size_t(THREADS);
    // Up to three values lie before the first aligned quad, and up to three after the last.
    size_t misalignment = -reinterpret_cast<size_t>(values) / sizeof(float) % 4;
    size_t head = misalignment < count ? misalignment : count, quads = (count - head) / 4, tail = head + 4 * quads;
    float sum = (thread < head ? values[thread] : 0) + (tail + thread < count ? values[tail + thread] : 0);

    const float4 *aligned = reinterpret_cast<const float4 *>(values + head);
#pragma unroll 4
    for (size_t i = thread; i < quads; i += threads) {
        float4 quad = aligned[i];
        sum += (quad.x + quad.y) + (quad.z + quad.w);
    }
    return sum;
}

__global__ void warp_shuffle_down(size_t count, const float *values, float *sums) {
    __shared__ float warp_sums[THREADS / WARP];
    unsigned warp = threadIdx.x / WARP, lane = threadIdx.x % WARP;
    float sum = warp_sum(thread_sum(count, values));
    if (lane == 0)
        warp_sums[warp] = sum;
    __syncthreads();
    if (warp > 0)
        return;
    sum = warp_sum(lane < THREADS / WARP ? warp_sums[lane] : 0);
    if (lane == 0)
        sums[blockIdx.x] = sum;
}
