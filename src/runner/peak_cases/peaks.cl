/* Kernels that only read memory, and only multiply and add. peaks.cu has the same for the CUDA driver. */

/* A GPU wants neighbouring threads on neighbouring addresses, and a CPU wants each thread on a run of its own. */
__kernel void read_memory(__global const float4 *data, __global float *sums) {
    size_t start = IS_GPU ? get_group_id(0) * get_local_size(0) * 16 + get_local_id(0) : get_global_id(0) * 16;
    float4 sum = 0;
#pragma unroll
    for (int i = 0; i < 16; i++)
        sum += data[start + (IS_GPU ? i * get_local_size(0) : i)];
    if (sum.x + sum.y + sum.z + sum.w != 0)
        sums[0] = sum.x;
}

__kernel void multiply_add(float a, int rounds, __global float *sums) {
    float16 chains[8];
#pragma unroll
    for (int chain = 0; chain < 8; chain++)
        chains[chain] = (float16)(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15) + get_global_id(0) + 16 * chain;
    for (int round = 0; round < rounds; round++)
#pragma unroll
        for (int chain = 0; chain < 8; chain++)
            chains[chain] = chains[chain] * a + a;
    float16 sum = chains[0] + chains[1] + chains[2] + chains[3] + chains[4] + chains[5] + chains[6] + chains[7];
    float4 folded = sum.lo.lo + sum.lo.hi + sum.hi.lo + sum.hi.hi;
    if (folded.x + folded.y + folded.z + folded.w < 0)
        sums[0] = 1;
}
