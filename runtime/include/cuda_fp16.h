/* IEEE half precision. */
#ifndef __CUDA_FP16_H__
#define __CUDA_FP16_H__

#include "lathe/narrow_rounding.h"

#ifdef __cplusplus
#define __CUDA_FP16_TYPES_EXIST__

struct __lathe_half_format : __lathe_narrow_format<5, 10> {
#ifdef __CUDA_ARCH__
    static __LATHE_DEVICE float widen(unsigned short bits) {
        float value;
        asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
        return value;
    }
    static __LATHE_DEVICE unsigned short nearest(float value) {
        unsigned short bits;
        asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
        return bits;
    }
    static __LATHE_DEVICE unsigned short fused(unsigned short a, unsigned short b, unsigned short c) {
        unsigned short bits;
        asm("fma.rn.f16 %0, %1, %2, %3;" : "=h"(bits) : "h"(a), "h"(b), "h"(c));
        return bits;
    }
    using __lathe_narrow_format::fused;
    using __lathe_narrow_format::nearest;
    using __lathe_narrow_format::widen;
#endif
};

#define __LATHE_NARROW half
#define __LATHE_ONE __half
#define __LATHE_TWO __half2
#define __LATHE_OTHER __nv_bfloat16
#include "lathe/narrow_float.h"

typedef __half half, __nv_half, nv_half;
typedef __half2 half2, __nv_half2, nv_half2;

#define CUDART_ZERO_FP16 __ushort_as_half(0)
#define CUDART_ONE_FP16 __ushort_as_half(0x3C00)
#define CUDART_MAX_NORMAL_FP16 __ushort_as_half(0x7BFF)
#define CUDART_NEG_ZERO_FP16 __ushort_as_half(0x8000)
#define CUDART_MIN_DENORM_FP16 __ushort_as_half(1)
#define CUDART_INF_FP16 __ushort_as_half(0x7C00)
#define CUDART_NAN_FP16 __ushort_as_half(0x7FFF)
#endif

#endif
