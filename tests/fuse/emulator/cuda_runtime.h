/* Enough of CUDA to run a test program as plain C++, which builds many times faster than it does for OpenCL. Blocks
 * and threads run one after the other, backwards if $BACKWARDS is set, so that a race changes the result. A launch is
 * written emulator::launch(kernel, grid, block)(arguments). */
#pragma once

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

#define __global__
#define __device__
#define __host__
#define __constant__
#define __managed__
#define __shared__ thread_local
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))

struct dim3 {
    unsigned x, y, z;
    dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
};
struct int2 {
    int x, y;
};
struct float2 {
    float x, y;
};
struct float4 {
    float x, y, z, w;
};
inline dim3 threadIdx, blockIdx, blockDim, gridDim;

inline int2 make_int2(int x, int y) {
    return {x, y};
}
inline float2 make_float2(float x, float y) {
    return {x, y};
}
template <class T>
T min(T a, T b) {
    return b < a ? b : a;
}
template <class T>
T max(T a, T b) {
    return a < b ? b : a;
}
template <class T>
T __ldg(const T *address) {
    return *address;
}
template <class T>
T atomicAdd(T *address, T value) {
    T old = *address;
    *address += value;
    return old;
}

enum cudaError_t { cudaSuccess, cudaErrorMemoryAllocation = 2, cudaErrorInvalidConfiguration = 9 };
enum cudaMemcpyKind { cudaMemcpyHostToDevice = 1, cudaMemcpyDeviceToHost, cudaMemcpyDeviceToDevice, cudaMemcpyDefault };
typedef void *cudaStream_t;
struct cudaFuncAttributes {
    int maxThreadsPerBlock, maxDynamicSharedSizeBytes;
};
inline cudaError_t last_error;

template <class T>
cudaError_t cudaMalloc(T **pointer, size_t bytes) {
    if (bytes >> 40)
        return last_error = cudaErrorMemoryAllocation;
    *pointer = (T *)memset(malloc(bytes), 0x5a, bytes);
    return cudaSuccess;
}
template <class T>
cudaError_t cudaMallocPitch(T **pointer, size_t *pitch, size_t width_bytes, size_t height) {
    *pitch = (width_bytes + 511) / 512 * 512;
    return cudaMalloc(pointer, *pitch * height);
}
inline cudaError_t cudaFree(void *pointer) {
    free(pointer);
    return cudaSuccess;
}
inline cudaError_t cudaMemcpy(void *to, const void *from, size_t bytes, cudaMemcpyKind, cudaStream_t = 0) {
    memcpy(to, from, bytes);
    return cudaSuccess;
}
inline cudaError_t cudaMemset(void *to, int byte, size_t bytes) {
    memset(to, byte, bytes);
    return cudaSuccess;
}
inline cudaError_t cudaPeekAtLastError() {
    return last_error;
}
inline cudaError_t cudaGetLastError() {
    cudaError_t error = last_error;
    last_error = cudaSuccess;
    return error;
}
inline cudaError_t cudaDeviceSynchronize() {
    return cudaSuccess;
}
inline cudaError_t cudaFuncGetAttributes(cudaFuncAttributes *attributes, const void *) {
    *attributes = {1024, 48 << 10};
    return cudaSuccess;
}

/* Every event takes the same time, so only $LATHE_FUSE_PLAN makes a program use its new kernels throughout. */
typedef void *cudaEvent_t;
enum cudaStreamCaptureStatus { cudaStreamCaptureStatusNone };
enum cudaDeviceAttr { cudaDevAttrMultiProcessorCount };
inline cudaError_t succeed(...) {
    return cudaSuccess;
}
inline cudaError_t cudaEventElapsedTime(float *milliseconds, cudaEvent_t, cudaEvent_t) {
    *milliseconds = 1;
    return cudaSuccess;
}
inline cudaError_t cudaGetDevice(int *device) {
    *device = 0;
    return cudaSuccess;
}
inline cudaError_t cudaDeviceGetAttribute(int *value, cudaDeviceAttr, int) {
    *value = 2;
    return cudaSuccess;
}
inline cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, const void *, int threads, size_t) {
    *blocks = threads > 32 ? 1 : 6;
    return cudaSuccess;
}

#define cudaStreamIsCapturing succeed
#define cudaStreamCreate succeed
#define cudaEventCreate succeed
#define cudaEventRecord succeed
#define cudaEventSynchronize succeed
#define cudaEventDestroy succeed
#define cudaStreamSynchronize succeed
#define cudaMemsetAsync(to, byte, bytes, stream) cudaMemset(to, byte, bytes)
#define cudaMallocManaged cudaMalloc
#define cudaMemcpyAsync cudaMemcpy
#define cudaMemcpyToSymbol(symbol, from, bytes) cudaMemcpy(&symbol, from, bytes, cudaMemcpyHostToDevice)
#define cudaMemcpyFromSymbol(to, symbol, bytes) cudaMemcpy(to, &symbol, bytes, cudaMemcpyDeviceToHost)
#define cudaGetErrorString(status) ""

namespace emulator {

enum { MOST_THREADS = 1024, STACK_BYTES = 64 << 10 };

inline ucontext_t scheduler, *running;
inline bool is_waiting;
inline unsigned barriers_passed; /* by the block */
inline void (*kernel)(void *);
inline void *kernel_arguments;
inline const bool is_backwards = getenv("BACKWARDS");

inline dim3 position(unsigned number, dim3 shape) {
    number = is_backwards ? shape.x * shape.y * shape.z - 1 - number : number;
    return dim3(number % shape.x, number / shape.x % shape.y, number / shape.x / shape.y);
}

/* Runs a thread on a stack of its own, up to a barrier. Returns false if it ended instead. */
inline bool run_to_barrier(unsigned thread, bool starts) {
    static ucontext_t contexts[MOST_THREADS];
    static char stacks[MOST_THREADS][STACK_BYTES];
    running = &contexts[thread];
    if (starts) {
        getcontext(running);
        running->uc_stack = {stacks[thread], 0, STACK_BYTES};
        running->uc_link = &scheduler;
        makecontext(
            running, [] { kernel(kernel_arguments); }, 0);
    }
    threadIdx = position(thread, blockDim);
    is_waiting = false;
    swapcontext(&scheduler, running);
    running = nullptr;
    return is_waiting;
}

/* The first thread shows whether the block has barriers; if it has none, the others need no stacks. */
inline void run_block() {
    const unsigned count = blockDim.x * blockDim.y * blockDim.z;
    barriers_passed = 0;
    bool waits = run_to_barrier(0, true);
    for (unsigned thread = 1; thread < count; thread++) {
        threadIdx = position(thread, blockDim);
        waits ? (void)run_to_barrier(thread, true) : kernel(kernel_arguments);
    }
    for (barriers_passed = 1; waits; barriers_passed++)
        for (unsigned thread = 0; thread < count; thread++)
            waits = run_to_barrier(thread, false);
}

template <class Kernel>
auto launch(Kernel body, dim3 grid, dim3 block, size_t = 0, cudaStream_t = 0) {
    return [=](auto... arguments) {
        if (block.x * block.y * block.z - 1 >= MOST_THREADS || !grid.x || !grid.y || !grid.z) {
            last_error = cudaErrorInvalidConfiguration;
            return;
        }
        auto call = [&] { body(arguments...); };
        kernel = [](void *closure) { (*(decltype(call) *)closure)(); };
        kernel_arguments = &call;
        gridDim = grid;
        blockDim = block;
        for (unsigned number = 0; number < grid.x * grid.y * grid.z; number++) {
            blockIdx = position(number, grid);
            run_block();
        }
    };
}

} // namespace emulator

inline void __syncthreads() {
    emulator::is_waiting = true;
    swapcontext(emulator::running, &emulator::scheduler);
}

/* Every thread of the block must take part. A thread is at most one shuffle ahead of another, so two buffers do. */
template <class T>
T shuffle_by(T value, int distance) {
    static T values[2][emulator::MOST_THREADS];
    const int thread = threadIdx.x, turn = emulator::barriers_passed % 2, lane = thread % 32 + distance;
    values[turn][thread] = value;
    __syncthreads();
    return lane < 0 || lane >= 32 ? value : values[turn][thread + distance];
}

#define __shfl_up_sync(mask, value, distance) shuffle_by(value, -(distance))
#define __shfl_down_sync(mask, value, distance) shuffle_by(value, distance)
