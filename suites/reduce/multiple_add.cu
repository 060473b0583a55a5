// Rung 2 adds work before the tree: each thread first sums four values.
//
// Four loads are in flight at once, which hides more of the memory's delay, and there are a quarter as many trees.
constexpr int THREADS = 256, EACH = 4;

__global__ void multiple_add(size_t count, const float *values, float *sums) {
    __shared__ float tree[THREADS];
    unsigned thread = threadIdx.x;
    size_t index = blockIdx.x * size_t(THREADS * EACH) + thread;
    float sum = 0;
#pragma unroll
    for (int i = 0; i < EACH; i++)
        sum += index + i * THREADS < count ? values[index + i * THREADS] : 0;
    tree[thread] = sum;
    for (unsigned half = THREADS / 2; half > 0; half /= 2) {
        __syncthreads();
        if (thread < half)
            tree[thread] += tree[thread + half];
    }
    if (thread == 0)
        sums[blockIdx.x] = tree[0];
}
