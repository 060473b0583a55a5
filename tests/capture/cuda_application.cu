// An application that knows nothing of being captured. It exits with 3, and with "crash" it does not get that far.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <unistd.h>

struct Node {
    const Node *next;
    const float *values;
};

__constant__ float weight;
__device__ int visits;

__global__ void follow(Node head, float *sums) {
    for (const Node *node = &head; node; node = node->next)
        sums[threadIdx.x] += weight * node->values[threadIdx.x];
    atomicAdd(&visits, 1);
}

namespace steps {
template <typename T>
__global__ void add(int n, const T *x, const T *y, T *z) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        z[i] = x[i] + y[i];
}
} // namespace steps

static float *ramp(int count, float step) {
    float *host = (float *)malloc(count * sizeof(float)), *device;
    for (int i = 0; i < count; i++)
        host[i] = i * step;
    cudaMalloc(&device, count * sizeof(float));
    cudaMemcpy(device, host, count * sizeof(float), cudaMemcpyHostToDevice);
    free(host);
    return device;
}

int main(int argc, char **argv) {
    const int n = 1000, many = 1 << 22;
    float *unreached = ramp(many, 0.1f), *pool = ramp(3 * n, 0.5f), *sums = ramp(32, 0), two = 2;
    for (int step = 0; step < 5; step++)
        steps::add<<<4, 256>>>(n, pool, pool + 2 * n, pool + 2 * n);
    steps::add<<<many / 256, 256>>>(many, unreached, unreached, unreached);
    cudaDeviceSynchronize();
    if (argc > 1 && !strcmp(argv[1], "crash")) {
        usleep(500000);
        abort();
    }

    Node tail = {nullptr, ramp(32, 3)}, *stored;
    cudaMalloc(&stored, sizeof tail);
    cudaMemcpy(stored, &tail, sizeof tail, cudaMemcpyHostToDevice);
    cudaMemcpyToSymbol(weight, &two, sizeof two);
    follow<<<1, 32>>>(Node{stored, ramp(32, 1)}, sums);
    float sum;
    cudaMemcpy(&sum, sums + 1, sizeof sum, cudaMemcpyDeviceToHost);
    printf("sum %g\n", sum);
    return argc > 1 ? 0 : 3;
}
