/* Kernels that only read memory, and only multiply and add. peaks.cl has the same for OpenCL. */

__global__ void read_memory(const float4 *data, float *sums) {
    size_t start = (size_t)blockIdx.x * blockDim.x * 16 + threadIdx.x;
    float sum = 0;
#pragma unroll
    for (int i = 0; i < 16; i++) {
        float4 values = data[start + i * blockDim.x];
        sum += values.x + values.y + values.z + values.w;
    }
    if (sum != 0)
        sums[0] = sum;
}

__global__ void multiply_add(float a, int rounds, float *sums) {
    float chains[16], sum = 0;
#pragma unroll
    for (int chain = 0; chain < 16; chain++)
        chains[chain] = threadIdx.x + chain;
    for (int round = 0; round < rounds; round += 4)
#pragma unroll
        for (int step = 0; step < 4 * 128; step++)
            chains[step % 16] = fmaf(chains[step % 16], a, a);
#pragma unroll
    for (int chain = 0; chain < 16; chain++)
        sum += chains[chain];
    if (sum < 0)
        sums[0] = sum;
}
