// Rung 0: each block adds 256 values as a tree, halving the number of active threads at every step.
//
// The tree lives in global memory, in a workspace so that the input stays as it was. Every step is a round trip there.
constexpr int THREADS = 256;

__global__ void baseline(size_t count, const float *values, float *sums, float *workspace) {
    size_t first = blockIdx.x * size_t(THREADS);
    unsigned thread = threadIdx.x;
    float *tree = workspace + first;
    tree[thread] = first + thread < count ? values[first + thread] : 0;
    for (unsigned half = THREADS / 2; half > 0; half /= 2) {
        __syncthreads();
        if (thread < half)
            tree[thread] += tree[thread + half];
    }
    if (thread == 0)
        sums[blockIdx.x] = tree[0];
}
