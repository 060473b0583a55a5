/* What surrounds the kernels of random_kernels.py. Compiled as CUDA it launches them. Compiled as plain C++ it runs
 * each thread as a coroutine, with just enough of CUDA for them. Either way it prints a digest for each. */
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <vector>

enum { BLOCKS = 3, WORDS = BLOCKS * 256 * 2 + 8 };

typedef unsigned long long wide;
typedef void Kernel(unsigned *out, unsigned k);

#ifdef REFERENCE
#define LOCKSTEP(mask) __syncwarp(mask)
#else
#define LOCKSTEP(mask)
#endif

#ifdef __CUDACC__
#define DYNAMIC_SHARED(name) extern __shared__ unsigned name[]

static void launch(Kernel *kernel, dim3 block, unsigned *words, unsigned k) {
    unsigned *out;
    cudaMalloc(&out, 4 * WORDS);
    cudaMemset(out, 0, 4 * WORDS);

    kernel<<<BLOCKS, block, 4 * block.x * block.y>>>(out, k);
    if (cudaGetLastError() || cudaMemcpy(words, out, 4 * WORDS, cudaMemcpyDeviceToHost))
        exit(1);
    cudaFree(out);
}
#else
#include <ucontext.h>

#define __global__
#define __device__
#define __shared__ static
#define __noinline__
#define DYNAMIC_SHARED(name) static unsigned name[256]

using std::max;
using std::min;

struct dim3 {
    unsigned x, y, z;
} static threadIdx, blockIdx, blockDim;

enum State { READY, AT_WARP, AT_BARRIER, ENDED };

struct Thread {
    ucontext_t context;
    State state;
    unsigned mask, value;
    char stack[1 << 16];
} static threads[256], *self;

static ucontext_t scheduler;

static void wait_at(State state, unsigned mask = 0) {
    self->state = state, self->mask = mask;
    swapcontext(&self->context, &scheduler);
}

/* Publishes a value, and lets `read` see those of the others. */
template <class Read>
static unsigned exchange(State state, unsigned mask, unsigned value, Read read) {
    self->value = value;
    wait_at(state, mask);
    unsigned result = read(threads + (self - threads) / 32 * 32, unsigned(self - threads) % 32);
    wait_at(state, mask);
    return result;
}

static unsigned __shfl_sync(unsigned mask, unsigned value, unsigned from) {
    return exchange(AT_WARP, mask, value, [&](Thread *warp, unsigned) { return warp[from % 32].value; });
}

static unsigned __shfl_xor_sync(unsigned mask, unsigned value, unsigned flip) {
    return __shfl_sync(mask, value, (self - threads) ^ flip);
}

static unsigned __shfl_down_sync(unsigned mask, unsigned value, unsigned distance) {
    unsigned lane = (self - threads) % 32;
    return __shfl_sync(mask, value, lane + distance < 32 ? lane + distance : lane);
}

static unsigned __ballot_sync(unsigned mask, bool vote) {
    return exchange(AT_WARP, mask, vote, [&](Thread *warp, unsigned) {
        unsigned ayes = 0;
        for (unsigned lane = 0; lane < 32; lane++)
            ayes |= (mask >> lane & 1 & warp[lane].value) << lane;
        return ayes;
    });
}

static void __syncthreads() {
    wait_at(AT_BARRIER);
}

static void __syncwarp(unsigned mask) {
    wait_at(AT_WARP, mask);
}

static unsigned __syncthreads_count(bool vote) {
    static unsigned ayes;
    ayes += vote;
    __syncthreads();
    unsigned count = ayes;
    __syncthreads();
    ayes = 0;
    __syncthreads();
    return count;
}

static void atomicAdd(unsigned *address, unsigned value) {
    *address += value;
}

static void atomicMax(unsigned *address, unsigned value) {
    *address = max(*address, value);
}

static unsigned __popc(unsigned x) {
    return __builtin_popcount(x);
}

static bool warp_has_gathered(unsigned t) {
    for (unsigned lane = 0; lane < 32; lane++) {
        const Thread &other = threads[t / 32 * 32 + lane];
        if (threads[t].mask >> lane & 1 && (other.state != AT_WARP || other.mask != threads[t].mask))
            return false;
    }
    return true;
}

static void run_block(unsigned count) {
    for (bool has_waiters = true; has_waiters;) {
        for (unsigned t = 0; t < count; t++) {
            self = &threads[t];
            threadIdx = {t % blockDim.x, t / blockDim.x, 0};
            if (self->state == READY)
                self->state = ENDED, swapcontext(&scheduler, &self->context);
        }

        std::vector<unsigned> released;
        for (unsigned t = 0; t < count; t++)
            if (threads[t].state == AT_WARP && warp_has_gathered(t))
                released.push_back(t);
        for (unsigned t = 0, for_warps = released.size(); t < count && !for_warps; t++)
            if (threads[t].state == AT_BARRIER)
                released.push_back(t);

        for (unsigned t : released)
            threads[t].state = READY;
        has_waiters = !released.empty();
    }
}

static void launch(Kernel *kernel, dim3 block, unsigned *words, unsigned k) {
    blockDim = block;
    for (blockIdx.x = 0; blockIdx.x < BLOCKS; blockIdx.x++) {
        for (Thread *thread = threads; thread < threads + block.x * block.y; thread++) {
            getcontext(&thread->context);
            thread->context.uc_stack = {thread->stack, 0, sizeof thread->stack};
            thread->context.uc_link = &scheduler;
            thread->state = READY;
            makecontext(&thread->context, (void (*)())kernel, 2, words, k);
        }

        run_block(block.x * block.y);
    }
}
#endif

static __device__ inline unsigned bits_of(float x) {
    unsigned bits;
    memcpy(&bits, &x, 4);
    return bits;
}

static __device__ __noinline__ unsigned mix_into(unsigned *place, unsigned depth) {
    unsigned own = *place * 31 + depth;
    return depth ? *place += mix_into(&own, depth - 1) ^ own : own;
}

static void run(const char *name, Kernel *kernel, dim3 block) {
    wide digest = 0;
    for (unsigned k : {2, 7}) {
        std::vector<unsigned> words(WORDS);
        launch(kernel, block, words.data(), k);
        for (unsigned word : words)
            digest = (digest ^ word) * 0x100000001b3;
    }
    printf("%s %016llx\n", name, digest);
}
