// A whole CUDA program: for `lathe cc` to build, and for `lathe capture` to take a kernel out of.
#include <cstdio>

__global__ void smooth(int n, const float *from, float *to) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i > 0 && i < n - 1)
        to[i] = (from[i - 1] + from[i] + from[i + 1]) / 3;
}

int main() {
    const int n = 1 << 16;
    static float values[n];
    for (int i = 0; i < n; i++)
        values[i] = i % 100;
    float *a, *b;
    cudaMalloc(&a, sizeof values);
    cudaMalloc(&b, sizeof values);
    cudaMemcpy(a, values, sizeof values, cudaMemcpyHostToDevice);
    cudaMemcpy(b, values, sizeof values, cudaMemcpyHostToDevice);
    for (int step = 0; step < 10; step++) {
        smooth<<<n / 256, 256>>>(n, a, b);
        smooth<<<n / 256, 256>>>(n, b, a);
    }
    cudaError_t error = cudaMemcpy(values, a, sizeof values, cudaMemcpyDeviceToHost);
    printf("%s: %.2f\n", cudaGetErrorString(error), values[100]);
    return error != cudaSuccess;
}
