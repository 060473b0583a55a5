/* Kernels that check themselves. Each is given zeroed scratch memory, and every thread must pass its checks and end. */
#pragma once

struct Verdict {
    unsigned failed_line, failed_thread, finished_threads;
};

__device__ inline unsigned thread_in_block() {
    return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
}

/* Without a branch, which would change the form of the kernel around it. */
#define CHECK(condition) (failed_line = (condition) ? failed_line : __LINE__)

/* The shape is the blocks, the block's three sides, and the bytes of dynamic shared memory. */
#define KERNEL(name, ...)                                                                                              \
    extern "C" {                                                                                                       \
    __device__ unsigned name##_shape[5] = {__VA_ARGS__};                                                               \
    }                                                                                                                  \
    static __device__ __forceinline__ void name##_body(unsigned *scratch, unsigned t, unsigned &failed_line);          \
    extern "C" __global__ void name(Verdict *verdict, unsigned *scratch) {                                             \
        unsigned failed_line = 0;                                                                                      \
        name##_body(scratch, thread_in_block(), failed_line);                                                          \
        if (failed_line && !atomicCAS(&verdict->failed_line, 0, failed_line))                                          \
            verdict->failed_thread = thread_in_block();                                                                \
        atomicAdd(&verdict->finished_threads, 1);                                                                      \
    }                                                                                                                  \
    static __device__ __forceinline__ void name##_body(unsigned *scratch, unsigned t, unsigned &failed_line)

constexpr unsigned FULL = ~0U;
