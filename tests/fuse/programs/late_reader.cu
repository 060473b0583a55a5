/* The host reads a copy one step after it began, and only that step's wait says that it is complete. */
#include <cstdio>
#include <cstdlib>
#include <utility>

__global__ void drift(float *to, const float *from, int n) {
    const int x = blockIdx.x * 32 + threadIdx.x, y = blockIdx.y;
    if (x > 0 && x < n && y > 0)
        to[y * n + x] = 1 + 0.5f * (from[y * n + x - 1] + from[(y - 1) * n + x]);
}

int main(int argc, char **argv) {
    const int n = argc > 2 ? atoi(argv[1]) : 4096, steps = argc > 2 ? atoi(argv[2]) : 40;
    const size_t bytes = (size_t)n * n * sizeof(float);
    float *a, *b, *copy;
    cudaMalloc(&a, bytes);
    cudaMalloc(&b, bytes);
    cudaMallocHost(&copy, bytes);
    cudaMemset(a, 0, bytes);
    cudaMemset(b, 0, bytes);

    for (int step = 0; step < steps; step++) {
        drift<<<dim3((n + 31) / 32, n), 32>>>(b, a, n);
        cudaDeviceSynchronize();
        std::swap(a, b);
        if (step % 10 == 8)
            cudaMemcpyAsync(copy, a, bytes, cudaMemcpyDeviceToHost);
        if (step % 10 == 9)
            printf("%g\n", copy[n * n - 1]);
    }
}
