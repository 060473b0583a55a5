/* Division of 128-bit integers, and their conversions to and from floats. PTX has neither, so the compiler driver turns
 * these operations into calls of the functions here, which are named after LLVM's instructions. */
#pragma once

#define __LATHE_WIDE extern "C" __device__ inline __attribute__((always_inline, used))

typedef unsigned __int128 __lathe_u128;

static __LATHE_DEVICE int __lathe_width(__lathe_u128 value) {
    unsigned long long high = value >> 64;
    return high ? 128 - __clzll(high) : 64 - __clzll((unsigned long long)value);
}

/* Long division, a bit at a time. Leaves the remainder in `dividend`. */
static __LATHE_DEVICE __lathe_u128 __lathe_divide(__lathe_u128 &dividend, __lathe_u128 divisor) {
    if (!((dividend | divisor) >> 64)) {
        unsigned long long quotient = (unsigned long long)dividend / (unsigned long long)divisor;
        dividend = (unsigned long long)dividend - quotient * (unsigned long long)divisor;
        return quotient;
    }

    __lathe_u128 quotient = 0;
    int shift = min(__lathe_width(dividend) - __lathe_width(divisor), 127);
    divisor <<= max(shift, 0);
#pragma nounroll
    for (; shift >= 0; shift--, divisor >>= 1) {
        bool fits = dividend >= divisor;
        dividend -= fits ? divisor : 0;
        quotient = quotient << 1 | fits;
    }
    return quotient;
}

static __LATHE_DEVICE __lathe_u128 __lathe_negate_if(bool condition, __lathe_u128 value) {
    return condition ? -value : value;
}

__LATHE_WIDE __lathe_u128 __lathe_udiv_i128(__lathe_u128 a, __lathe_u128 b) {
    return __lathe_divide(a, b);
}

__LATHE_WIDE __lathe_u128 __lathe_urem_i128(__lathe_u128 a, __lathe_u128 b) {
    __lathe_divide(a, b);
    return a;
}

__LATHE_WIDE __int128 __lathe_sdiv_i128(__int128 a, __int128 b) {
    __lathe_u128 quotient = __lathe_udiv_i128(__lathe_negate_if(a < 0, a), __lathe_negate_if(b < 0, b));
    return __lathe_negate_if((a < 0) != (b < 0), quotient);
}

__LATHE_WIDE __int128 __lathe_srem_i128(__int128 a, __int128 b) {
    return __lathe_negate_if(a < 0, __lathe_urem_i128(__lathe_negate_if(a < 0, a), __lathe_negate_if(b < 0, b)));
}

/* To a float: the top 64 bits, with the lowest set if any bit below them is, round as the whole does. */
#define __LATHE_WIDE_CONVERSIONS(T)                                                                                    \
    __LATHE_WIDE T __lathe_uitofp_##T(__lathe_u128 value) {                                                            \
        int shift = max(__lathe_width(value) - 64, 0);                                                                 \
        unsigned long long top = value >> shift;                                                                       \
        return ldexp((T)(top | ((__lathe_u128)top << shift != value)), shift);                                         \
    }                                                                                                                  \
    __LATHE_WIDE T __lathe_sitofp_##T(__int128 value) {                                                                \
        T magnitude = __lathe_uitofp_##T(__lathe_negate_if(value < 0, value));                                         \
        return value < 0 ? -magnitude : magnitude;                                                                     \
    }                                                                                                                  \
    __LATHE_WIDE __lathe_u128 __lathe_fptoui_##T(T value) {                                                            \
        unsigned long long high = value * (T)0x1p-64;                                                                  \
        return (__lathe_u128)high << 64 | (unsigned long long)(value - (T)high * (T)0x1p64);                           \
    }                                                                                                                  \
    __LATHE_WIDE __int128 __lathe_fptosi_##T(T value) {                                                                \
        return __lathe_negate_if(value < 0, __lathe_fptoui_##T(fabs(value)));                                          \
    }
__LATHE_WIDE_CONVERSIONS(float)
__LATHE_WIDE_CONVERSIONS(double)
