/* CUDA's keywords. Under clang in CUDA mode they are attributes; for any other compiler they mean nothing. */
#ifndef __HOST_DEFINES_H__
#define __HOST_DEFINES_H__

#if defined(__CUDA__) && defined(__clang__)
#define __LATHE_DEVICE_CODE__ 1
#define __host__ __attribute__((host))
#define __device__ __attribute__((device))
#define __global__ __attribute__((global))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
/* Clang takes no third bound. A macro cannot drop it, since it would also cut at the commas of template arguments. */
constexpr int __lathe_bound(int which, int threads, int blocks = 0, int = 0) {
    return which ? blocks : threads;
}
#define __launch_bounds__(...)                                                                                         \
    __attribute__((launch_bounds(__lathe_bound(0, __VA_ARGS__), __lathe_bound(1, __VA_ARGS__))))
/* Clang has no managed variables for CUDA. The runtime mirrors the host copies that it finds in this section. */
#ifdef __CUDA_ARCH__
#define __managed__ __attribute__((device))
#else
#define __managed__ __attribute__((device, section("lathe_managed")))
#endif
/* Without debug information of their own, these headers' instructions carry the line of the user's call. */
#define __LATHE_INLINE inline __attribute__((always_inline, nodebug))
#else
#define __host__
#define __device__
#define __global__
#define __shared__
#define __constant__
#define __managed__
#define __launch_bounds__(...)
#define __LATHE_INLINE __inline__
#endif

#define __LATHE_DEVICE __device__ __LATHE_INLINE
#define __LATHE_BOTH __host__ __device__ __LATHE_INLINE
#define __LATHE_SHARED(R, name, parameters, ...)                                                                       \
    static __LATHE_BOTH R name parameters {                                                                            \
        return __VA_ARGS__;                                                                                            \
    }

#define __forceinline__ __inline__ __attribute__((always_inline))
#define __align__(n) __attribute__((aligned(n)))
#define __builtin_align__(n) __align__(n)
#define __grid_constant__
#define __inline_hint__
#define __maxnreg__(n)
#define __device_builtin__
#define CUDARTAPI
#define CUDART_CB

/* Clang 15 made __noinline__ a keyword. Before that it must be a macro, and one that expands to nothing, because the
 * C and C++ libraries write __attribute__((__noinline__)). */
#if defined(__LATHE_DEVICE_CODE__) && __clang_major__ < 15
#define __noinline__
#endif

#ifdef __cplusplus
#define __LATHE_DEFAULT(value) = value
#define __LATHE_BEGIN_C extern "C" {
#define __LATHE_END_C }
#else
#define __LATHE_DEFAULT(value)
#define __LATHE_BEGIN_C
#define __LATHE_END_C
#endif

#endif
