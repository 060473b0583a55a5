/* A thread's asynchronous copies. They are done at once, so there is never one to commit or wait for. */
#pragma once

#include "cuda_runtime.h"

static __LATHE_DEVICE void __pipeline_memcpy_async(void *to, const void *from, size_t size, size_t zero_bytes = 0) {
    __builtin_memcpy(__builtin_assume_aligned(to, 4), __builtin_assume_aligned(from, 4), size - zero_bytes);
    __builtin_memset((char *)to + size - zero_bytes, 0, zero_bytes);
}

static __LATHE_DEVICE void __pipeline_commit() {}
static __LATHE_DEVICE void __pipeline_wait_prior(size_t) {}
