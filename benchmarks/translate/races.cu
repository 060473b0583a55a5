/* Everyday kernels without races, for timing race checkers. Prints the seconds that each one's second launch takes; the
 * first includes the build. */
#include <chrono>
#include <cstdio>

constexpr int COUNT = 1 << 16, SIDE = 96, TILE = 16;

__global__ void saxpy(float *y, const float *x, unsigned *) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    y[i] += 2 * x[i];
}

__global__ void reduce(float *y, const float *x, unsigned *) {
    __shared__ float sums[256];
    sums[threadIdx.x] = x[blockIdx.x * 256 + threadIdx.x];
    for (int half = 128; half; half /= 2) {
        __syncthreads();
        if (threadIdx.x < half)
            sums[threadIdx.x] += sums[threadIdx.x + half];
    }

    if (threadIdx.x == 0)
        y[blockIdx.x] = sums[0];
}

__global__ void histogram(float *, const float *x, unsigned *counts) {
    __shared__ unsigned bins[256];
    int i = blockIdx.x * 256 + threadIdx.x;
    bins[threadIdx.x] = 0;
    __syncthreads();
    atomicAdd(&bins[(i * 37 + (int)x[i]) % 251], 1);
    __syncthreads();
    atomicAdd(&counts[threadIdx.x], bins[threadIdx.x]);
}

__global__ void softmax(float *y, const float *x, unsigned *) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float own = __expf(x[i]), sum = own;
    for (int distance = 16; distance; distance /= 2)
        sum += __shfl_xor_sync(~0U, sum, distance);
    y[i] = own / sum;
}

__global__ void tiled_gemm(float *c, const float *a, unsigned *) {
    __shared__ float left[TILE][TILE], right[TILE][TILE];
    int row = blockIdx.y * TILE + threadIdx.y, column = blockIdx.x * TILE + threadIdx.x;
    float sum = 0;

    for (int start = 0; start < SIDE; start += TILE) {
        left[threadIdx.y][threadIdx.x] = a[row * SIDE + start + threadIdx.x];
        right[threadIdx.y][threadIdx.x] = a[(start + threadIdx.y) * SIDE + column];
        __syncthreads();
        for (int k = 0; k < TILE; k++)
            sum += left[threadIdx.y][k] * right[k][threadIdx.x];
        __syncthreads();
    }
    c[row * SIDE + column] = sum;
}

int main() {
    const struct {
        const char *name;
        void (*kernel)(float *, const float *, unsigned *);
        dim3 grid, block;
    } launches[] = {
        {"saxpy", saxpy, COUNT / 256, 256},
        {"reduce", reduce, COUNT / 256, 256},
        {"histogram", histogram, COUNT / 256, 256},
        {"softmax", softmax, COUNT / 256, 256},
        {"tiled_gemm", tiled_gemm, {SIDE / TILE, SIDE / TILE}, {TILE, TILE}},
    };

    float *memory;
    cudaMalloc(&memory, 3 * COUNT * sizeof(float));
    cudaMemset(memory, 0, 3 * COUNT * sizeof(float));

    for (const auto &launch : launches) {
        std::chrono::duration<double> elapsed;
        for (int round = 0; round < 2; round++) {
            auto start = std::chrono::steady_clock::now();
            launch.kernel<<<launch.grid, launch.block>>>(memory, memory + COUNT, (unsigned *)memory + 2 * COUNT);
            if (cudaGetLastError() || cudaDeviceSynchronize())
                return 1;
            elapsed = std::chrono::steady_clock::now() - start;
        }
        printf("%s %g\n", launch.name, elapsed.count());
    }
}
