/* Included ahead of each program that bench_steps.py times. The program waits for its turn at its first allocation,
 * with its CUDA context made, and prints a digest of the first array that it copies to the host. Then it ends, once
 * its input does. */
#include <cuda_runtime.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

inline void wait_for_turn() {
    static const int once = (cudaFree(0), puts("ready"), getchar());
    (void)once;
}

inline cudaError_t copy_and_digest(void *to, const void *from, size_t bytes, cudaMemcpyKind kind) {
    static bool is_done;
    const cudaError_t status = cudaMemcpy(to, from, bytes, kind);
    if (kind != cudaMemcpyDeviceToHost || is_done)
        return status;

    is_done = true;
    puts("copied");
    unsigned long long digest = status, word;
    for (size_t at = 0; at + sizeof word <= bytes; at += sizeof word) {
        memcpy(&word, (const char *)to + at, sizeof word);
        digest = (digest ^ word ^ digest >> 29) * 0x9e3779b97f4a7c15ULL;
    }
    printf("bits: %llx\n", digest);
    getchar(); /* a context that ends stalls the allocations of the program whose turn it is */
    exit(0);
}

#define cudaMalloc(...) (wait_for_turn(), cudaMalloc(__VA_ARGS__))
#define cudaMemcpy(...) copy_and_digest(__VA_ARGS__)
