/* Floats of any width, to and from their bits. This is C, CUDA and OpenCL C at once, so that the host and a device
 * round alike. E4M3 is the odd format: it has no infinity, and only its all-ones pattern is NaN. */
#ifndef LATHE_BASE_FLOAT_BITS_H
#define LATHE_BASE_FLOAT_BITS_H

#if defined(__OPENCL_VERSION__) || defined(__OPENCL_C_VERSION__)
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#define PORTABLE static inline
#define IN_BUFFER __global
#elif defined(__CUDACC__) || defined(__CUDA__)
#define PORTABLE static inline __device__
#define IN_BUFFER
#else
#include <math.h>
#define PORTABLE static inline
#define IN_BUFFER
#endif

typedef unsigned long Word; /* 64 bits in all three languages */

typedef union {
    Word bits;
    double value;
} DoubleBits;

typedef union {
    unsigned bits;
    float value;
} SingleBits;

#define INFINITE_DOUBLE_BITS 0x7FF0000000000000UL

PORTABLE double double_of_bits(Word bits) {
    DoubleBits number = {bits};
    return number.value;
}

PORTABLE Word bits_of_double(double value) {
    DoubleBits number;
    number.value = value;
    return number.bits;
}

PORTABLE double power_of_two(int exponent) {
    return double_of_bits((Word)(exponent + 1023) << 52);
}

/* Rounds to nearest; a value that is too large becomes infinite. */
PORTABLE Word encode_float(double value, int exponent_bits, int fraction_bits) {
    Word wide = bits_of_double(value);
    if (fraction_bits == 52)
        return wide;
    if (fraction_bits == 23) {
        SingleBits single;
        single.value = (float)value;
        return single.bits;
    }

    Word sign = 1UL << (exponent_bits + fraction_bits), nan_bits = sign - 1;
    Word infinity = exponent_bits == 4 ? nan_bits : nan_bits >> fraction_bits << fraction_bits, bits = infinity;
    if (value != value) /* NOLINT(misc-redundant-expression) */
        return nan_bits;

    int least_exponent = 2 - (1 << (exponent_bits - 1)), exponent = (int)(wide >> 52 & 0x7FF) - 1023;
    if (exponent < least_exponent)
        exponent = least_exponent;
    /* The leading one of the rounded significand carries into the exponent field. */
    if (exponent < 200)
        bits = ((Word)(exponent - least_exponent) << fraction_bits) +
               (Word)rint(fabs(value) * power_of_two(fraction_bits - exponent));
    if (bits > infinity)
        bits = infinity;
    return wide >> 63 ? bits | sign : bits;
}

PORTABLE double decode_float(Word bits, int exponent_bits, int fraction_bits) {
    if (fraction_bits == 52)
        return double_of_bits(bits);
    if (exponent_bits == 8) {
        SingleBits single = {(unsigned)(bits << (23 - fraction_bits))};
        return single.value;
    }

    int top = (1 << exponent_bits) - 1, exponent = (int)(bits >> fraction_bits) & top;
    unsigned one = 1U << fraction_bits, fraction = (unsigned)bits & (one - 1);
    unsigned significand = exponent ? one + fraction : fraction;
    double magnitude = significand * power_of_two((exponent ? exponent : 1) - top / 2 - fraction_bits);
    if (exponent == top && (exponent_bits != 4 || fraction == one - 1))
        magnitude = double_of_bits(fraction ? INFINITE_DOUBLE_BITS | 1UL << 51 : INFINITE_DOUBLE_BITS);
    return bits >> (exponent_bits + fraction_bits) & 1 ? -magnitude : magnitude;
}

#endif
