// The application of bench_capture.py. Its argument names what it launches:
//   stream   one kernel over two buffers of 1 GiB of floats that do not compress, a number of times
//   warm     kernels of several kinds, each many times in a row
//   cold     the same, with the L2 cache overwritten before each launch
//   empty    many launches of a kernel that does nothing, whose microseconds each it prints
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <cublas_v2.h>

__global__ void fill(unsigned *x) {
    unsigned bits = (blockIdx.x * blockDim.x + threadIdx.x) * 2654435761u;
    bits = (bits ^ bits >> 15) * 2246822519u;
    x[blockIdx.x * blockDim.x + threadIdx.x] = 0x3F000000 | (bits ^ bits >> 13) >> 8;
}

__global__ void accumulate(const float *x, float *y) {
    y[blockIdx.x * blockDim.x + threadIdx.x] += 0.37f * x[blockIdx.x * blockDim.x + threadIdx.x];
}

__global__ void smooth(const float *x, float *y, int side) {
    int at = blockIdx.x * blockDim.x + threadIdx.x + side;
    y[at] = 0.25f * (x[at - 1] + x[at + 1] + x[at - side] + x[at + side]);
}

__global__ void gather(const unsigned *x, unsigned *y, unsigned mask) {
    y[blockIdx.x * blockDim.x + threadIdx.x] = x[x[blockIdx.x * blockDim.x + threadIdx.x] & mask];
}

__global__ void nothing() {}

static float *random_floats(size_t count) {
    float *x;
    cudaMalloc(&x, count * sizeof(float));
    fill<<<count / 256, 256>>>((unsigned *)x);
    return x;
}

static void launch_empty() {
    const int launches = 100000;
    nothing<<<1, 1>>>();
    auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < launches; i++)
        nothing<<<1, 1>>>();
    cudaDeviceSynchronize();
    printf("%f\n",
           std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count() / launches);
}

static void launch_stream(int launches) {
    const size_t n = 1 << 28;
    float *x = random_floats(n), *y = random_floats(n);
    for (int i = 0; i < launches; i++)
        accumulate<<<n / 256, 256>>>(x, y);
}

static void launch_kinds(bool is_cold) {
    const int side = 1024, table = 1 << 24;
    float *a = random_floats(side * side), *b = random_floats(side * side), *c = random_floats(side * side);
    float *indices = random_floats(table), *found = random_floats(table), one = 1, zero = 0;
    int cache_bytes;
    cudaDeviceGetAttribute(&cache_bytes, cudaDevAttrL2CacheSize, 0);
    float *spare = random_floats(cache_bytes / 2);
    cublasHandle_t handle;
    cublasCreate(&handle);
    auto repeat = [&](auto launch) {
        for (int i = 0; i < 300; i++) {
            if (is_cold) {
                cudaMemset(spare, 0, 2 * (size_t)cache_bytes);
                cudaDeviceSynchronize();
            }
            launch();
        }
    };
    repeat([&] {
        cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, side, side, side, &one, a, side, b, side, &zero, c, side);
    });
    repeat([&] { smooth<<<(side - 2) * side / 256, 256>>>(a, c, side); });
    repeat([&] { gather<<<table / 256, 256>>>((unsigned *)indices, (unsigned *)found, table - 1); });
}

int main(int argc, char **argv) {
    if (argc == 3 && !strcmp(argv[1], "stream"))
        launch_stream(atoi(argv[2]));
    else if (argc == 2 && !strcmp(argv[1], "empty"))
        launch_empty();
    else if (argc == 2)
        launch_kinds(!strcmp(argv[1], "cold"));
    return argc < 2 || cudaDeviceSynchronize() != cudaSuccess;
}
