/* Reads and writes the numbers in a buffer. The headers in this folder are C, CUDA and OpenCL C at once. The host runs
 * them over chunks and a GPU over whole buffers, with the same results: every multiply-add is an explicit fma, so no
 * compiler has one left to contract. All fields have 8 bytes, so that the three languages lay the structs out alike. */
#ifndef LATHE_MEMORY_KERNELS_LANE_H
#define LATHE_MEMORY_KERNELS_LANE_H

#include "base/float_bits.h"

/* Evenly spaced values of one type: all of a plain buffer, or one member of each struct. Offsets count bytes. */
typedef struct {
    Word offset, stride, size, exponent_bits, fraction_bits, is_signed;
} Lane;

PORTABLE int lane_needs_bytes(Lane lane) {
    return lane.size == 1 || ((lane.offset | lane.stride) & (lane.size - 1)) != 0;
}

/* Integers come sign-extended. */
PORTABLE Word lane_load(IN_BUFFER const char *data, Lane lane, Word index) {
    IN_BUFFER const char *at = data + lane.offset + index * lane.stride;
    Word bits = 0;
    if (lane_needs_bytes(lane)) {
        for (Word byte = 0; byte < lane.size; byte++)
            bits |= (Word)(unsigned char)at[byte] << 8 * byte;
    } else if (lane.size == 4) {
        bits = *(IN_BUFFER const unsigned *)at;
    } else if (lane.size == 8) {
        bits = *(IN_BUFFER const Word *)at;
    } else {
        bits = *(IN_BUFFER const unsigned short *)at;
    }

    Word sign = lane.is_signed && !lane.exponent_bits ? 1UL << (8 * lane.size - 1) : 0;
    return (bits ^ sign) - sign;
}

PORTABLE void lane_store(IN_BUFFER char *data, Lane lane, Word index, Word bits) {
    IN_BUFFER char *at = data + lane.offset + index * lane.stride;
    if (lane_needs_bytes(lane)) {
        for (Word byte = 0; byte < lane.size; byte++)
            at[byte] = (char)(bits >> 8 * byte);
    } else if (lane.size == 4) {
        *(IN_BUFFER unsigned *)at = (unsigned)bits;
    } else if (lane.size == 8) {
        *(IN_BUFFER Word *)at = bits;
    } else {
        *(IN_BUFFER unsigned short *)at = (unsigned short)bits;
    }
}

PORTABLE double lane_value(Lane lane, Word bits) {
    if (lane.exponent_bits)
        return decode_float(bits, (int)lane.exponent_bits, (int)lane.fraction_bits);
    return lane.is_signed ? (double)(long)bits : (double)bits;
}

PORTABLE Word lane_float_bits(Lane lane, double value) {
    return encode_float(value, (int)lane.exponent_bits, (int)lane.fraction_bits);
}

/* False of NaN and of infinity. */
PORTABLE int is_finite_number(double value) {
    return fabs(value) < double_of_bits(INFINITE_DOUBLE_BITS);
}

PORTABLE int is_not_a_number(double value) {
    return value != value; /* NOLINT(misc-redundant-expression) */
}

#endif
