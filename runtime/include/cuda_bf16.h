/* bfloat16: the upper half of a float. */
#ifndef __CUDA_BF16_H__
#define __CUDA_BF16_H__

#include "cuda_fp16.h"

#ifdef __cplusplus
#define __CUDA_BF16_TYPES_EXIST__

struct __lathe_bfloat16_format : __lathe_narrow_format<8, 7> {
    static __LATHE_BOTH float widen(unsigned short bits) { return __lathe_bits<float>((unsigned)bits << 16); }
    static __LATHE_BOTH unsigned short nearest(float value) {
        unsigned bits = __lathe_bits<unsigned>(value);
        return value != value ? 0x7FFF : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
    }

    /* Not even a double holds every sum. Rounding a float sum again goes wrong only where that is a tie, and then the
     * sum's own rounding error breaks the tie. */
    static __LATHE_BOTH unsigned short fused(unsigned short a_bits, unsigned short b_bits, unsigned short c_bits) {
        float a = widen(a_bits), b = widen(b_bits), c = widen(c_bits), sum = fmaf(a, b, c);
        float error = fabsf(c) >= fabsf(a * b) ? fmaf(a, b, c - sum) : fmaf(a, b, -sum) + c;

        unsigned bits = __lathe_bits<unsigned>(sum);
        if ((bits & 0xFFFF) == 0x8000 && error != 0 && sum == sum)
            bits += (error > 0) == (sum > 0) ? 1 : -1;
        return nearest(__lathe_bits<float>(bits));
    }
};

#define __LATHE_NARROW bfloat16
#define __LATHE_ONE __nv_bfloat16
#define __LATHE_TWO __nv_bfloat162
#define __LATHE_OTHER __half
#include "lathe/narrow_float.h"

__LATHE_BOTH __half::__half(const __nv_bfloat16 &value) : __half((float)value) {}
__LATHE_BOTH __nv_bfloat16::__nv_bfloat16(const __half &value) : __nv_bfloat16((float)value) {}

typedef __nv_bfloat16 nv_bfloat16;
typedef __nv_bfloat162 nv_bfloat162;

#define CUDART_ZERO_BF16 __ushort_as_bfloat16(0)
#define CUDART_ONE_BF16 __ushort_as_bfloat16(0x3F80)
#define CUDART_MAX_NORMAL_BF16 __ushort_as_bfloat16(0x7F7F)
#define CUDART_NEG_ZERO_BF16 __ushort_as_bfloat16(0x8000)
#define CUDART_MIN_DENORM_BF16 __ushort_as_bfloat16(1)
#define CUDART_INF_BF16 __ushort_as_bfloat16(0x7F80)
#define CUDART_NAN_BF16 __ushort_as_bfloat16(0x7FFF)
#endif

#endif
