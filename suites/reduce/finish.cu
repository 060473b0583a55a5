// The last launch of rungs 0 to 3: one block adds whatever two passes have left, so that any size ends in one number.
constexpr int THREADS = 256;

__global__ void finish(size_t count, const float *values, float *sums) {
    __shared__ float tree[THREADS];
    unsigned thread = threadIdx.x;
    float sum = 0;
    for (size_t i = thread; i < count; i += THREADS)
        sum += values[i];
    tree[thread] = sum;
    for (unsigned half = THREADS / 2; half > 0; half /= 2) {
        __syncthreads();
        if (thread < half)
            tree[thread] += tree[thread + half];
    }
    if (thread == 0)
        sums[0] = tree[0];
}
