/* Work that ends only if it runs side by side: the blocks of a grid, and streams. Every wait has a limit. */
#include <cooperative_groups.h>

#include "check.h"

__global__ void rotate(int *values, int rounds) {
    cooperative_groups::grid_group grid = cooperative_groups::this_grid();
    for (int round = 0; round < rounds; round++) {
        int next = values[(grid.thread_rank() + blockDim.x) % grid.size()];
        grid.sync();
        values[grid.thread_rank()] = next + 1;
        grid.sync();
    }
}

/* Libraries such as Kokkos size their blocks by this division. */
static void registers_allow_a_block() {
    cudaDeviceProp device;
    cudaFuncAttributes kernel;
    OK(cudaGetDeviceProperties(&device, 0));
    OK(cudaFuncGetAttributes(&kernel, rotate));
    CHECK(kernel.numRegs > 0 && device.regsPerBlock / kernel.numRegs >= kernel.maxThreadsPerBlock);
}

static void grid_sync() {
    int multiprocessors, per_multiprocessor, rounds = 3;
    OK(cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, 0));
    OK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&per_multiprocessor, rotate, 64, 0));
    int blocks = multiprocessors * per_multiprocessor, count = 64 * blocks, *values = managed<int>(count);
    for (int i = 0; i < count; i++)
        values[i] = i;

    void *arguments[] = {&values, &rounds};
    OK(cudaLaunchCooperativeKernel(rotate, blocks, 64, arguments));
    wait_for_kernels();
    for (int i = 0; i < count; i += 61)
        CHECK(values[i] == (i + 64 * rounds) % count + rounds);

    FAILS(cudaErrorCooperativeLaunchTooLarge, cudaLaunchCooperativeKernel(rotate, blocks + 1, 64, arguments));
    OK(cudaFree(values));
}

__global__ void await_flag(int *flag, int *seen, long limit) {
    for (long tries = 0; tries < limit && !*seen; tries++)
        *seen = atomicAdd(flag, 0);
}

__global__ void raise_flag(int *flag, int value) {
    atomicExch(flag, value);
}

static void overlapping_streams() {
    cudaStream_t waiting, raising;
    int *device, *pinned, other = 0;
    OK(cudaStreamCreate(&waiting));
    OK(cudaStreamCreate(&raising));
    OK(cudaMalloc(&device, 3 * sizeof(int)));
    OK(cudaMallocHost(&pinned, sizeof(int)));
    OK(cudaMemset(device, 0, 3 * sizeof(int)));

    /* A kernel's first launch may wait for the device. */
    await_flag<<<1, 1, 0, waiting>>>(device, device + 1, 0);
    raise_flag<<<1, 1, 0, raising>>>(device, 0);
    wait_for_kernels();

    cudaDeviceProp properties;
    OK(cudaGetDeviceProperties(&properties, 0));
    await_flag<<<1, 1, 0, waiting>>>(device, device + 1, properties.integrated ? 4000000000L : 5000000L);
    raise_flag<<<1, 1, 0, raising>>>(device + 2, 7);
    OK(cudaMemcpyAsync(&other, device + 2, sizeof other, cudaMemcpyDeviceToHost, raising));
    OK(cudaStreamSynchronize(raising));
    CHECK(other == 7 && cudaStreamQuery(waiting) == cudaErrorNotReady);

    raise_flag<<<1, 1, 0, raising>>>(device, 5);
    OK(cudaMemcpyAsync(pinned, device + 1, sizeof(int), cudaMemcpyDeviceToHost, waiting));
    OK(cudaStreamSynchronize(waiting));
    CHECK(*pinned == 5);
}

int main() {
    int multiprocessors;
    OK(cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, 0));
    registers_allow_a_block();
    grid_sync();
    if (multiprocessors > 1)
        overlapping_streams();
    return verdict();
}
