/* Kernels that only move memory, and only multiply and add. peaks.cl has the same for OpenCL. */

__device__ size_t first_index(unsigned held) {
    return (size_t)(blockIdx.x % (held / 4096)) * 4096 + threadIdx.x;
}

/* Loads pass by the first level of cache, which keeps nothing from one launch to the next. */
__global__ void read_memory(unsigned held, const float4 *x, float4 *y) {
    size_t first = first_index(held);
    float sum = 0;
#pragma unroll
    for (int i = 0; i < 16; i++) {
        float4 a = __ldcg(&x[first + i * 256]), b = __ldcg(&y[first + i * 256]);
        sum += a.x + a.y + a.z + a.w + b.x + b.y + b.z + b.w;
    }
    if (sum != 0)
        y[0].x = sum;
}

__global__ void update_memory(unsigned held, const float4 *__restrict__ x, float4 *__restrict__ y) {
    size_t first = first_index(held);
#pragma unroll
    for (int i = 0; i < 16; i++) {
        float4 a = __ldcg(&x[first + i * 256]), b = __ldcg(&y[first + i * 256]);
        y[first + i * 256] = make_float4(a.x + b.x, a.y + b.y, a.z + b.z, a.w + b.w);
    }
}

#ifdef REAL
/* REAL is float, double, or for a pair of halves `unsigned`. */
__device__ unsigned fma(unsigned x, unsigned y, unsigned z) {
    asm("fma.rn.f16x2 %0, %0, %1, %2;" : "+r"(x) : "r"(y), "r"(z));
    return x;
}

__global__ void multiply_add(float a, int rounds, float *sums) {
    const REAL factor = a;
    REAL chains[16], sum = 0;
#pragma unroll
    for (int chain = 0; chain < 16; chain++)
        chains[chain] = threadIdx.x + chain;

    for (int round = 0; round < rounds; round += 4)
#pragma unroll
        for (int step = 0; step < 4 * 128; step++)
            chains[step % 16] = fma(chains[step % 16], factor, factor);

#pragma unroll
    for (int chain = 0; chain < 16; chain++)
        sum += chains[chain];
    if (sum == 12345)
        sums[0] = sum;
}
#endif
