#include <stdio.h>

__global__ void first(float *b, const float *a, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        b[i] = 2 * a[i];
}

__global__ void second(float *c, const float *b, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i > 1 && i < n - 2)
        c[i] = b[i - 2] + b[i - 1] + b[i] + b[i + 1] + b[i + 2];
}

__global__ void third(float *d, const float *c, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i > 1 && i < n - 2)
        d[i] = c[i] + 1;
}

int main() {
    const int n = 1 << 24;
    float *a, *b, *c, *d, result;
    cudaMalloc(&a, 4 * n);
    cudaMalloc(&b, 4 * n);
    cudaMalloc(&c, 4 * n);
    cudaMalloc(&d, 4 * n);
    cudaMemset(a, 0, 4 * n);
    for (int repeat = 0; repeat < 3; repeat++) {
        first<<<n / 256, 256>>>(b, a, n);
        second<<<n / 256, 256>>>(c, b, n);
        third<<<n / 256, 256>>>(d, c, n);
    }
    cudaMemcpy(&result, d + 5, 4, cudaMemcpyDeviceToHost);
    printf("%g\n", result);
}
