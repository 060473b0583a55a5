/* CUDA's vector types, with the sizes and alignments of the programming guide, their make_ functions, and dim3. */
#ifndef __VECTOR_TYPES_H__
#define __VECTOR_TYPES_H__

#include "host_defines.h"

#define __LATHE_VECTOR4(name, T, alignment)                                                                            \
    typedef struct __align__(alignment) name {                                                                         \
        T x, y, z, w;                                                                                                  \
    }                                                                                                                  \
    name;                                                                                                              \
    static __LATHE_BOTH name make_##name(T x, T y, T z, T w) {                                                         \
        name v = {x, y, z, w};                                                                                         \
        return v;                                                                                                      \
    }

#define __LATHE_VECTORS(name, T)                                                                                       \
    typedef struct name##1 {                                                                                           \
        T x;                                                                                                           \
    }                                                                                                                  \
    name##1;                                                                                                           \
    typedef struct __align__(2 * sizeof(T)) name##2 {                                                                  \
        T x, y;                                                                                                        \
    }                                                                                                                  \
    name##2;                                                                                                           \
    typedef struct name##3 {                                                                                           \
        T x, y, z;                                                                                                     \
    }                                                                                                                  \
    name##3;                                                                                                           \
    static __LATHE_BOTH name##1 make_##name##1(T x) {                                                                  \
        name##1 v = {x};                                                                                               \
        return v;                                                                                                      \
    }                                                                                                                  \
    static __LATHE_BOTH name##2 make_##name##2(T x, T y) {                                                             \
        name##2 v = {x, y};                                                                                            \
        return v;                                                                                                      \
    }                                                                                                                  \
    static __LATHE_BOTH name##3 make_##name##3(T x, T y, T z) {                                                        \
        name##3 v = {x, y, z};                                                                                         \
        return v;                                                                                                      \
    }                                                                                                                  \
    __LATHE_VECTOR4(name##4, T, sizeof(T) < 4 ? 4 * sizeof(T) : 16)

#define __LATHE_WIDE_VECTORS(name, T)                                                                                  \
    __LATHE_VECTORS(name, T) __LATHE_VECTOR4(name##4_16a, T, 16) __LATHE_VECTOR4(name##4_32a, T, 32)

__LATHE_VECTORS(char, signed char)
__LATHE_VECTORS(uchar, unsigned char)
__LATHE_VECTORS(short, short)
__LATHE_VECTORS(ushort, unsigned short)
__LATHE_VECTORS(int, int)
__LATHE_VECTORS(uint, unsigned int)
__LATHE_VECTORS(float, float)
__LATHE_WIDE_VECTORS(long, long)
__LATHE_WIDE_VECTORS(ulong, unsigned long)
__LATHE_WIDE_VECTORS(longlong, long long)
__LATHE_WIDE_VECTORS(ulonglong, unsigned long long)
__LATHE_WIDE_VECTORS(double, double)

typedef struct dim3 {
    unsigned int x, y, z;
#ifdef __cplusplus
    __host__ __device__ constexpr dim3(unsigned int vx = 1, unsigned int vy = 1, unsigned int vz = 1)
        : x(vx), y(vy), z(vz) {}
    __host__ __device__ constexpr dim3(uint3 v) : x(v.x), y(v.y), z(v.z) {}
    __host__ __device__ constexpr operator uint3() const {
        return uint3{x, y, z};
    }
#endif
} dim3;

#endif
