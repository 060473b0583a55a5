/* The built-in variables, the part of the C library that device code has, and the rest of the device headers. */
#pragma once

#include "../vector_types.h"

/* These must be declared before the C library's, which would otherwise be the only candidates inside its headers. */
#include "device_math.h"

#include <assert.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define __LATHE_SPECIAL_AXIS(reg, axis)                                                                                \
    static __LATHE_DEVICE unsigned __get_##axis() {                                                                    \
        return __nvvm_read_ptx_sreg_##reg##_##axis();                                                                  \
    }                                                                                                                  \
    __declspec(property(get = __get_##axis)) unsigned axis;

#define __LATHE_SPECIAL(name, reg)                                                                                     \
    struct __lathe_##name {                                                                                            \
        __LATHE_SPECIAL_AXIS(reg, x)                                                                                   \
        __LATHE_SPECIAL_AXIS(reg, y)                                                                                   \
        __LATHE_SPECIAL_AXIS(reg, z)                                                                                   \
        __LATHE_DEVICE operator uint3() const { return uint3{x, y, z}; }                                               \
        __LATHE_DEVICE operator dim3() const { return dim3(x, y, z); }                                                 \
    };                                                                                                                 \
    extern const __device__ __attribute__((weak)) __lathe_##name name;

__LATHE_SPECIAL(threadIdx, tid)
__LATHE_SPECIAL(blockIdx, ctaid)
__LATHE_SPECIAL(blockDim, ntid)
__LATHE_SPECIAL(gridDim, nctaid)

static constexpr int warpSize = 32;

extern "C" {
__device__ int vprintf(const char *format, const char *arguments);
__device__ int printf(const char *format, ...);
__device__ void *malloc(size_t size) __attribute__((nothrow, malloc));
__device__ void __lathe_free(void *pointer) __asm__("free") __attribute__((nothrow));
__device__ void __assertfail(const char *message, const char *file, unsigned line, const char *function,
                             size_t character_size);
}

/* Clang cannot take the address of a function with this attribute, so `free` as a deleter means the host's alone. */
static __LATHE_DEVICE void free(void *const pointer __attribute__((pass_object_size(0)))) {
    __lathe_free(pointer);
}

static __LATHE_DEVICE void __assert_fail(const char *message, const char *file, unsigned line, const char *function) {
    __assertfail(message, file, line, function, 1);
}

static __LATHE_DEVICE void *memcpy(void *to, const void *from, size_t size) {
    return __builtin_memcpy(to, from, size);
}

static __LATHE_DEVICE void *memset(void *to, int byte, size_t size) {
    return __builtin_memset(to, byte, size);
}

static __LATHE_DEVICE long long clock64() {
    long long ticks;
    asm volatile("mov.u64 %0, %%clock64;" : "=l"(ticks));
    return ticks;
}

static __LATHE_DEVICE clock_t clock() {
    return clock64();
}

/* Clang's wrapper of <new> adds the device's operators, on top of the malloc and free above. */
#include <new>
/* nvcc gives every file this one, and with it std::initializer_list. */
#include <utility>

#include "device_intrinsics.h"

#include "device_atomics.h"
#include "device_special_math.h"
#include "device_warp.h"

#ifdef __LATHE_WIDE_HELPERS__
#include "device_wide_integers.h"
#endif

/* What the compiler driver puts in place of a __shared__ variable whose type has a constructor. */
template <class T>
union __lathe_unconstructed {
    T value;
    __device__ __lathe_unconstructed() {}
    __device__ ~__lathe_unconstructed() {}
};
#define __LATHE_UNCONSTRUCTED_SHARED(name)                                                                             \
    alignas(alignof(__lathe_type_of_##name)) static __shared__ __lathe_unconstructed<__lathe_type_of_##name>           \
        __lathe_storage_of_##name;                                                                                     \
    static constexpr auto &name = __lathe_storage_of_##name.value;
