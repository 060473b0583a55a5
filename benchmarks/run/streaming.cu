// An application for `lathe capture`: one kernel over two buffers of 1 GiB of floats that do not compress, many times,
// or with an argument many launches of a kernel that does nothing, whose microseconds each it prints.
#include <chrono>
#include <cstdio>

__global__ void fill(unsigned *x) {
    unsigned bits = (blockIdx.x * blockDim.x + threadIdx.x) * 2654435761u;
    bits = (bits ^ bits >> 15) * 2246822519u;
    x[blockIdx.x * blockDim.x + threadIdx.x] = 0x3F000000 | (bits ^ bits >> 13) >> 8;
}

__global__ void accumulate(const float *x, float *y) {
    y[blockIdx.x * blockDim.x + threadIdx.x] += 0.37f * x[blockIdx.x * blockDim.x + threadIdx.x];
}

__global__ void nothing() {}

int main(int argc, char **) {
    const unsigned n = 1 << 28, launches = 50000;
    if (argc > 1) {
        nothing<<<1, 1>>>();
        auto start = std::chrono::steady_clock::now();
        for (unsigned i = 0; i < launches; i++)
            nothing<<<1, 1>>>();
        cudaDeviceSynchronize();
        printf("%f\n",
               std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count() / launches);
        return 0;
    }
    float *x, *y;
    cudaMalloc(&x, n * sizeof(float));
    cudaMalloc(&y, n * sizeof(float));
    cudaMemset(y, 0, n * sizeof(float));
    fill<<<n / 256, 256>>>((unsigned *)x);
    for (int i = 0; i < 20; i++)
        accumulate<<<n / 256, 256>>>(x, y);
    return cudaDeviceSynchronize() != cudaSuccess;
}
