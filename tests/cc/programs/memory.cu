#include <vector>

#include "check.h"

namespace {
__constant__ int table[4] = {1, 2, 3, 4};
}
__device__ int total = 100;
__managed__ int calls = 7;

struct Job {
    int count;
    int *values;
};

__global__ void add(Job job, int amount) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < job.count)
        job.values[i] += amount * table[i % 4];
    if (i == 0)
        total++, calls++;
}

static void launch(int *values, int count, int amount) {
    add<<<(count + 63) / 64, 64>>>(Job{count, values}, amount);
}

static void symbols() {
    int *values = managed<int>(4), replacement[2] = {30, 40}, back = 0;
    CHECK(calls == 7);
    OK(cudaMemcpyToSymbol(table, replacement, sizeof replacement, 2 * sizeof(int)));
    launch(values, 4, 1);
    wait_for_kernels();
    CHECK(values[0] == 1 && values[1] == 2 && values[2] == 30 && values[3] == 40 && calls == 8);
    OK(cudaMemcpyFromSymbol(&back, total, sizeof back));
    CHECK(back == 101);
    calls = 50;
    launch(&calls, 1, 0);
    wait_for_kernels();
    CHECK(calls == 51);
    size_t size = 0;
    OK(cudaGetSymbolSize(&size, table));
    CHECK(size == sizeof table);
    FAILS(cudaErrorInvalidValue, cudaMemcpyToSymbol(table, replacement, sizeof replacement, 3 * sizeof(int)));
    FAILS(cudaErrorInvalidSymbol, cudaMemcpyToSymbol(back, replacement, sizeof back));
    int ones[4] = {1, 1, 1, 1}, *address;
    OK(cudaGetSymbolAddress((void **)&address, table));
    OK(cudaMemcpy(address, ones, sizeof ones, cudaMemcpyDefault));
}

static void pitched() {
    const int width = 37, height = 40, depth = 3;
    std::vector<int> in(width * height * depth), out(in.size(), -1);
    for (size_t i = 0; i < in.size(); i++)
        in[i] = i;
    cudaExtent extent = make_cudaExtent(width * sizeof(int), height, depth);
    cudaPitchedPtr box;
    OK(cudaMalloc3D(&box, extent));
    OK(cudaMemset(box.ptr, 0xFF, box.pitch * height * depth));
    cudaMemcpy3DParms copy = {};
    copy.srcPtr = make_cudaPitchedPtr(in.data(), extent.width, width, height);
    copy.dstPtr = box;
    copy.extent = extent;
    copy.kind = cudaMemcpyHostToDevice;
    OK(cudaMemcpy3D(&copy));
    OK(cudaMemset2D((int *)box.ptr + 1, box.pitch, 0, 2 * sizeof(int), 2));
    OK(cudaMemcpy2D(out.data(), extent.width, box.ptr, box.pitch, extent.width, height * depth, cudaMemcpyDefault));
    in[1] = in[2] = in[width + 1] = in[width + 2] = 0;
    CHECK(in == out);
    int padding = 0;
    OK(cudaMemcpy(&padding, (int *)box.ptr + width, sizeof padding, cudaMemcpyDeviceToHost));
    CHECK(padding == -1);
    FAILS(cudaErrorInvalidPitchValue, cudaMemcpy2D(out.data(), 4, box.ptr, box.pitch, 8, 2, cudaMemcpyDeviceToHost));
    OK(cudaFree(box.ptr));
}

/* The host fills the second half while a kernel may still be at work on the first. */
static void fill_in_halves(int *host, int *device, int count) {
    for (int half = 0; half < 2; half++) {
        for (int i = 0; i < count / 2; i++)
            host[half * count / 2 + i] = 10 * half + 5;
        launch(device + half * count / 2, count / 2, 1);
    }
    wait_for_kernels();
    CHECK(host[0] == 6 && host[count / 2 - 1] == 6 && host[count / 2] == 16 && host[count - 1] == 16);
}

static void host_memory() {
    const int count = 4096;
    int *pinned, *device;
    OK(cudaMallocHost(&pinned, count * sizeof(int)));
    fill_in_halves(pinned, pinned, count);
    FAILS(cudaErrorInvalidValue, cudaFree(pinned));
    OK(cudaFreeHost(pinned));

    std::vector<int> own(count);
    OK(cudaHostRegister(own.data(), count * sizeof(int), cudaHostRegisterMapped));
    OK(cudaHostGetDevicePointer(&device, own.data(), 0));
    fill_in_halves(own.data(), device, count);
    FAILS(cudaErrorHostMemoryAlreadyRegistered, cudaHostRegister(own.data(), 4, 0));
    OK(cudaHostUnregister(own.data()));
}

__global__ void follow(int **pointer) {
    ++**pointer;
}

static void pinned_behind_a_pointer() {
    int *pinned, **device;
    OK(cudaMallocHost(&pinned, sizeof(int)));
    OK(cudaMalloc(&device, sizeof pinned));
    OK(cudaMemcpy(device, &pinned, sizeof pinned, cudaMemcpyHostToDevice));
    *pinned = 41;
    follow<<<1, 1>>>(device);
    wait_for_kernels();
    CHECK(*pinned == 42);
}

static void pinned_far_into_a_copy() {
    std::vector<int *> table(1 << 18);
    int **device;
    OK(cudaMallocHost(&table.back(), sizeof(int)));
    *table.back() = 41;
    OK(cudaMalloc(&device, table.size() * sizeof(int *)));
    OK(cudaMemcpy(device, table.data(), table.size() * sizeof(int *), cudaMemcpyHostToDevice));
    follow<<<1, 1>>>(device + table.size() - 1);
    wait_for_kernels();
    CHECK(*table.back() == 42);
}

__managed__ int cells[2] = {1, 2};
__managed__ int *chosen_cell;

__global__ void use_cells(int **pointers) {
    *pointers[0] += 10;
    cells[0] *= 2;
    *chosen_cell += 100;
    pointers[1] = chosen_cell;
}

static void pointers_to_managed_variables() {
    int **shared = managed<int *>(2), **device, *back[2] = {};
    shared[0] = cells;
    chosen_cell = cells + 1;
    use_cells<<<1, 1>>>(shared);
    wait_for_kernels();
    CHECK(cells[0] == 22 && cells[1] == 102 && shared[0] == cells && shared[1] == cells + 1);

    OK(cudaMalloc(&device, sizeof back));
    OK(cudaMemcpy(device, shared, sizeof(int *), cudaMemcpyDefault));
    use_cells<<<1, 1>>>(device);
    OK(cudaMemcpy(back, device, sizeof back, cudaMemcpyDeviceToHost));
    CHECK(cells[0] == 64 && back[1] == cells + 1);
}

__global__ void count_up(int *counter, volatile int *done) {
    if (counter)
        atomicAdd_system(counter, 1);
    else
        *done = 1;
}

static void beside_the_host() {
    int *counter = managed<int>(1);
    count_up<<<8, 64>>>(counter, NULL);
    for (int i = 0; i < 1000; i++)
        __sync_fetch_and_add(counter, 1);
    wait_for_kernels();
    CHECK(*counter == 1512);

    volatile int *done;
    OK(cudaMallocHost((void **)&done, sizeof(int)));
    *done = 0;
    count_up<<<1, 1>>>(NULL, done);
    for (time_t deadline = time(NULL) + 60; !*done && time(NULL) < deadline;) {
    }
    CHECK(*done);
    wait_for_kernels();
}

static void overlapping_copy() {
    int *device, host[4] = {1, 2, 3, 4};
    OK(cudaMalloc(&device, sizeof host));
    OK(cudaMemcpy(device, host, sizeof host, cudaMemcpyHostToDevice));
    OK(cudaMemcpy(device, device + 1, 3 * sizeof(int), cudaMemcpyDeviceToDevice));
    OK(cudaMemcpy(host, device, sizeof host, cudaMemcpyDeviceToHost));
    CHECK(host[0] == 2 && host[2] == 4 && host[3] == 4);
}

static void mistakes() {
    int *device, host[8] = {};
    cudaPointerAttributes attributes;
    OK(cudaMalloc(&device, 0));
    CHECK(device == NULL);
    FAILS(cudaErrorMemoryAllocation, cudaMalloc(&device, (size_t)1 << 50));
    OK(cudaMalloc(&device, sizeof host));
    OK(cudaPointerGetAttributes(&attributes, device + 1));
    CHECK(attributes.type == cudaMemoryTypeDevice);
    OK(cudaPointerGetAttributes(&attributes, host));
    CHECK(attributes.type == cudaMemoryTypeUnregistered);
    FAILS(cudaErrorInvalidValue, cudaMemcpy(device + 1, host, sizeof host, cudaMemcpyHostToDevice));
    FAILS(cudaErrorInvalidValue, cudaMemset(host, 0, sizeof host));
    FAILS(cudaErrorInvalidMemcpyDirection, cudaMemcpy(device, host, 4, (cudaMemcpyKind)7));
    FAILS(cudaErrorInvalidValue, cudaFree(device + 1));
    OK(cudaFree(device));
    FAILS(cudaErrorInvalidValue, cudaFree(device));
    FAILS(cudaErrorInvalidValue, cudaMemset(device, 0, sizeof host));
    FAILS(cudaErrorInvalidDevice, cudaSetDevice(99));
    add<<<1, 2048>>>(Job{}, 0);
    CHECK(cudaPeekAtLastError() != cudaSuccess && cudaGetLastError() != cudaSuccess);
    OK(cudaGetLastError());
}

int main() {
    symbols();
    pitched();
    host_memory();
    pinned_behind_a_pointer();
    pinned_far_into_a_copy();
    pointers_to_managed_variables();
    beside_the_host();
    overlapping_copy();
    mistakes();
    int back = 0;
    OK(cudaDeviceReset());
    OK(cudaMemcpyFromSymbol(&back, total, sizeof back));
    CHECK(back == 100);
    return verdict();
}
