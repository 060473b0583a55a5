// The kernel of smooth.cu, with a multiplication in place of the division.
__global__ void smooth(int n, const float *__restrict__ from, float *__restrict__ to) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i > 0 && i < n - 1)
        to[i] = (from[i - 1] + from[i] + from[i + 1]) * (1.0f / 3);
}
