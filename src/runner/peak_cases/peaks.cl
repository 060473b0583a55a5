/* Kernels that only move memory, and only multiply and add. peaks.cu has the same for the CUDA driver. */

/* A GPU wants neighbouring threads on neighbouring addresses, and a CPU wants each thread on a run of its own. */
#define STEP (IS_GPU ? 256 : 1)

size_t first_index(uint held) {
    return get_group_id(0) % (held / 4096) * 4096 + get_local_id(0) * (IS_GPU ? 1 : 16);
}

__kernel void read_memory(uint held, __global const float4 *x, __global float4 *y) {
    size_t first = first_index(held);
    float4 sum = 0;
#pragma unroll
    for (int i = 0; i < 16; i++)
        sum += x[first + i * STEP] + y[first + i * STEP];
    if (sum.x + sum.y + sum.z + sum.w != 0)
        y[0] = sum;
}

__kernel void update_memory(uint held, __global const float4 *restrict x, __global float4 *restrict y) {
    size_t first = first_index(held);
#pragma unroll
    for (int i = 0; i < 16; i++)
        y[first + i * STEP] += x[first + i * STEP];
}

#ifdef REAL
#define JOINED(type, count) type##count
#define VECTOR(type, count) JOINED(type, count)
typedef VECTOR(REAL, 16) Lanes;

__kernel void multiply_add(float a, int rounds, __global float *sums) {
    const REAL factor = a;
    Lanes chains[8];
#pragma unroll
    for (int chain = 0; chain < 8; chain++)
        chains[chain] = (Lanes)(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15) + get_global_id(0) + 16 * chain;

    for (int round = 0; round < rounds; round++)
#pragma unroll
        for (int chain = 0; chain < 8; chain++)
            chains[chain] = chains[chain] * factor + factor;

    Lanes sum = chains[0] + chains[1] + chains[2] + chains[3] + chains[4] + chains[5] + chains[6] + chains[7];
    VECTOR(REAL, 4) folded = sum.lo.lo + sum.lo.hi + sum.hi.lo + sum.hi.hi;
    if (folded.x + folded.y + folded.z + folded.w < 0)
        sums[0] = 1;
}
#endif
