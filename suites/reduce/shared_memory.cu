// Rung 1 moves the tree into shared memory, so that global memory is read once and written once a block.
constexpr int THREADS = 256;

__global__ void shared_memory(size_t count, const float *values, float *sums) {
    __shared__ float tree[THREADS];
    unsigned thread = threadIdx.x;
    size_t index = blockIdx.x * size_t(THREADS) + thread;
    tree[thread] = index < count ? values[index] : 0;
    for (unsigned half = THREADS / 2; half > 0; half /= 2) {
        __syncthreads();
        if (thread < half)
            tree[thread] += tree[thread + half];
    }
    if (thread == 0)
        sums[blockIdx.x] = tree[0];
}
