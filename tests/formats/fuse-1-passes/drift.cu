#include <cuda_runtime.h>

__global__ void drift(float *to, const float *from, int n) {
    int x = blockIdx.x * 32 + threadIdx.x, y = blockIdx.y;
    if (x > 0 && x < n - 1 && y > 0)
        to[y * n + x] = 0.3f * (from[y * n + x - 1] + from[y * n + x + 1] + from[(y - 1) * n + x]);
}

int main() {
    const int n = 4096;
    float *a, *b;
    cudaMalloc(&a, n * n * sizeof *a);
    cudaMalloc(&b, n * n * sizeof *b);
    for (int step = 0; step < 100; step++) {
        drift<<<dim3(n / 32, n), 32>>>(b, a, n);
        float *written = b;
        b = a;
        a = written;
    }
    return cudaDeviceSynchronize();
}
