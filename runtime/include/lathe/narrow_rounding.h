/* Conversions between floats and 16-bit formats in portable code, for the host and for what devices do rarely. */
#pragma once

#include "../cuda_runtime.h"

#ifdef __cplusplus
#include <math.h>

template <class To, class From>
static __LATHE_BOTH To __lathe_bits(From value) {
    To result;
    __builtin_memcpy(&result, &value, sizeof result);
    return result;
}

enum __lathe_rounding { __lathe_rn, __lathe_rz, __lathe_rd, __lathe_ru };

template <int exponent_bits, int fraction_bits>
struct __lathe_narrow_format {
    enum { bias = (1 << (exponent_bits - 1)) - 1, infinity = ((1 << exponent_bits) - 1) << fraction_bits };

    /* Rounds magnitude * 2^exponent. */
    static __host__ __device__ unsigned short round(bool negative, unsigned long long magnitude, int exponent,
                                                    __lathe_rounding mode) {
        unsigned sign = negative ? 0x8000 : 0;
        if (!magnitude)
            return sign;

        /* `top` is the exponent of the leading bit, and `scale` that of the result, which may be subnormal. */
        int leading = __builtin_clzll(magnitude), top = exponent + 63 - leading;
        int scale = top > 1 - bias ? top : 1 - bias, dropped = 63 - fraction_bits + scale - top;
        magnitude <<= leading;

        unsigned long long kept = 0, rest = dropped == 64 ? magnitude : 1;
        if (dropped < 64) {
            kept = magnitude >> dropped;
            rest = magnitude << (64 - dropped);
        }

        const unsigned long long half_way = 1ULL << 63;
        bool outward = mode == (negative ? __lathe_rd : __lathe_ru);
        if (mode == __lathe_rn)
            kept += rest > half_way || (rest == half_way && kept & 1);
        else
            kept += outward && rest;

        kept += (unsigned long long)(scale + bias - 1) << fraction_bits;
        if (kept < infinity)
            return sign | (unsigned)kept;
        return sign | (infinity - (mode != __lathe_rn && !outward));
    }

    /* Word holds the bits of a float or double whose fraction has `wide_bits`. */
    template <class Word, int wide_bits>
    static __LATHE_BOTH unsigned short round_bits(Word bits, __lathe_rounding mode) {
        const int all_ones = (1 << (8 * sizeof(Word) - 1 - wide_bits)) - 1;
        bool negative = bits >> (8 * sizeof(Word) - 1);
        int exponent = (int)(bits >> wide_bits) & all_ones;
        Word unit = (Word)1 << wide_bits, fraction = bits & (unit - 1);
        if (exponent == all_ones)
            return fraction ? 0x7FFF : negative << 15 | infinity;
        return round(negative, exponent ? unit | fraction : 2 * fraction, exponent - all_ones / 2 - wide_bits, mode);
    }
    static __LATHE_BOTH unsigned short round(float value, __lathe_rounding mode) {
        return round_bits<unsigned, 23>(__lathe_bits<unsigned>(value), mode);
    }
    static __LATHE_BOTH unsigned short round(double value, __lathe_rounding mode) {
        return round_bits<unsigned long long, 52>(__lathe_bits<unsigned long long>(value), mode);
    }
    template <class Integer>
    static __LATHE_BOTH unsigned short round(Integer value, __lathe_rounding mode) {
        bool negative = value < Integer();
        return round(negative, negative ? 0ULL - (unsigned long long)value : (unsigned long long)value, 0, mode);
    }

    static __LATHE_BOTH unsigned short nearest(float value) { return round(value, __lathe_rn); }
    static __LATHE_BOTH float widen(unsigned short bits) {
        unsigned magnitude = bits & 0x7FFFU, wide = magnitude << (23 - fraction_bits);
        float size = magnitude >= infinity ? __lathe_bits<float>(wide | 0x7F800000)
                                           : __lathe_bits<float>(wide) * __lathe_bits<float>((254 - bias) << 23);
        return bits >> 15 ? -size : size;
    }
    /* In float this would round twice. */
    static __LATHE_BOTH unsigned short fused(unsigned short a, unsigned short b, unsigned short c) {
        return round((double)widen(a) * widen(b) + widen(c), __lathe_rn);
    }
};

static __LATHE_BOTH float __lathe_round_to_whole(float value, __lathe_rounding mode) {
    switch (mode) {
    case __lathe_rn:
        return rintf(value);
    case __lathe_rz:
        return truncf(value);
    case __lathe_rd:
        return floorf(value);
    default:
        return ceilf(value);
    }
}

/* Saturates. As in CUDA, NaN becomes zero, or in 64 bits the top bit alone. */
template <class Integer>
static __LATHE_BOTH Integer __lathe_whole(float value, __lathe_rounding mode) {
    const bool is_signed = Integer(-1) < Integer();
    const Integer highest = (Integer)(~0ULL >> (64 - 8 * sizeof(Integer) + is_signed)), lowest = (Integer)~highest;
    if (value != value)
        return sizeof(Integer) == 8 ? (Integer)(1ULL << 63) : 0;

    float whole = __lathe_round_to_whole(value, mode);
    if (whole >= (float)highest)
        return highest;
    return whole <= (float)lowest ? lowest : (Integer)whole;
}
#endif
