// Rung 3 leaves the last six steps of the tree to one warp, which needs no block-wide barrier.
//
// It does need __syncwarp. A warp's threads need not run in step, so the old way, with `volatile` alone, is a race.
constexpr int THREADS = 256, EACH = 4, WARP = 32;

__global__ void warp_unrolling(size_t count, const float *values, float *sums) {
    __shared__ float tree[THREADS];
    unsigned thread = threadIdx.x;
    size_t index = blockIdx.x * size_t(THREADS * EACH) + thread;

    float sum = 0;
#pragma unroll
    for (int i = 0; i < EACH; i++)
        sum += index + i * THREADS < count ? values[index + i * THREADS] : 0;
    tree[thread] = sum;
    __syncthreads();

    for (unsigned half = THREADS / 2; half > WARP; half /= 2) {
        if (thread < half)
            tree[thread] += tree[thread + half];
        __syncthreads();
    }

    if (thread >= WARP)
        return;
#pragma unroll
    for (unsigned half = WARP; half > 0; half /= 2) {
        if (thread < half)
            tree[thread] += tree[thread + half];
        __syncwarp();
    }

    if (thread == 0)
        sums[blockIdx.x] = tree[0];
}
