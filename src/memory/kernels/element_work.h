/* What is done to each element of a buffer: making it, summing it, and judging it against another. This is C, CUDA and
 * OpenCL C at once. The host runs it over chunks and a GPU over whole buffers, with the same results: every
 * multiply-add is an explicit fma, so no compiler has one left to contract. All fields have 8 bytes, so that the
 * three languages lay the structs out alike. */
#ifndef LATHE_MEMORY_KERNELS_ELEMENT_WORK_H
#define LATHE_MEMORY_KERNELS_ELEMENT_WORK_H

#include "base/float_bits.h"
#include "base/scramble.h"

/* Evenly spaced values of one type: all of a plain buffer, or one member of each struct. Offsets count bytes. */
typedef struct {
    Word offset, stride, size, exponent_bits, fraction_bits, is_signed;
} Lane;

/* Integers come sign-extended. */
PORTABLE Word lane_load(IN_BUFFER const char *data, Lane lane, Word index) {
    IN_BUFFER const char *at = data + lane.offset + index * lane.stride;
    Word bits = 0;
    if ((lane.offset | lane.stride) & (lane.size - 1) || lane.size == 1) {
        for (Word byte = 0; byte < lane.size; byte++)
            bits |= (Word)(unsigned char)at[byte] << 8 * byte;
    } else {
        bits = lane.size == 4   ? *(IN_BUFFER const unsigned *)at
               : lane.size == 8 ? *(IN_BUFFER const Word *)at
                                : *(IN_BUFFER const unsigned short *)at;
    }
    Word sign = lane.is_signed && !lane.exponent_bits ? 1UL << (8 * lane.size - 1) : 0;
    return (bits ^ sign) - sign;
}

PORTABLE void lane_store(IN_BUFFER char *data, Lane lane, Word index, Word bits) {
    IN_BUFFER char *at = data + lane.offset + index * lane.stride;
    if ((lane.offset | lane.stride) & (lane.size - 1) || lane.size == 1) {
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

PORTABLE double next_fraction(Word *state) {
    return (double)(long)(next_random(state) >> 11) * power_of_two(-53);
}

/* Libraries' logarithms differ in the last bit, so this one is spelled out: 2 atanh((m - 1) / (m + 1)) + e ln 2. */
PORTABLE double portable_log(double x) {
    int exponent = (int)(bits_of_double(x * 1.4142135623730951) >> 52) - 1023;
    double scale = power_of_two(-exponent), t = fma(x, scale, -1.0) / fma(x, scale, 1.0), square = t * t;
    double series = fma(fma(fma(1.0 / 17, square, 1.0 / 15), square, 1.0 / 13), square, 1.0 / 11);
    series =
        fma(fma(fma(fma(fma(series, square, 1.0 / 9), square, 1.0 / 7), square, 0.2), square, 1.0 / 3), square, 1.0);
    return fma((double)exponent, 0.6931471805599453, 2 * t * series);
}

/* Marsaglia's polar method. */
PORTABLE double next_normal(Word *state) {
    for (;;) {
        double u = fma(next_fraction(state), 2.0, -1.0), v = fma(next_fraction(state), 2.0, -1.0), s = fma(u, u, v * v);
        if (s > 0 && s < 1)
            return u * sqrt(-2 * portable_log(s) / s);
    }
}

/* A Feistel network permutes the next power of four; walking its cycles stays below `count`. */
PORTABLE Word permuted(Word index, Word count, Word seed) {
    int half_bits = 1;
    while (half_bits < 32 && count > 1UL << 2 * half_bits)
        half_bits++;
    Word mask = (1UL << half_bits) - 1;
    do {
        for (Word round = 1; round <= 6; round++)
            index = (index & mask) << half_bits |
                    (index >> half_bits ^ (scramble(seed + round * GOLDEN_STEP + (index & mask)) & mask));
    } while (index >= count);
    return index;
}

enum { MAKE_CONSTANT, MAKE_IOTA, MAKE_PERMUTATION, MAKE_WHOLE, MAKE_UNIFORM, MAKE_NORMAL };

typedef struct {
    Lane lane;
    Word kind, seed;
    Word first, count, total; /* the values to make, of all that the lane has */
    Word base, step,
        choices;      /* MAKE_CONSTANT's bits; MAKE_WHOLE is base + step * (a choice), where 0 choices is 2^64 */
    double low, high; /* MAKE_NORMAL: the mean and the deviation */
} MakeWork;

PORTABLE Word make_bits(MakeWork work, Word index) {
    Word state = scramble(work.seed + index * GOLDEN_STEP), whole = index;
    if (work.kind == MAKE_CONSTANT)
        return work.base;
    if (work.kind == MAKE_NORMAL)
        return lane_float_bits(work.lane, fma(next_normal(&state), work.high, work.low));
    if (work.kind == MAKE_UNIFORM) {
        /* Rounding can carry a value out of the range. */
        for (int attempt = 0; attempt < 64; attempt++) {
            Word bits = lane_float_bits(work.lane, fma(next_fraction(&state), work.high - work.low, work.low));
            if (lane_value(work.lane, bits) >= work.low && lane_value(work.lane, bits) < work.high)
                return bits;
        }
        return lane_float_bits(work.lane, work.low);
    }
    if (work.kind == MAKE_PERMUTATION)
        whole = permuted(index, work.total, work.seed);
    if (work.kind == MAKE_WHOLE)
        whole = work.base + work.step * (work.choices ? state % work.choices : state);
    return work.lane.exponent_bits ? lane_float_bits(work.lane, (double)(long)whole) : whole;
}

PORTABLE void make_values(IN_BUFFER char *data, MakeWork work, Word start, Word step) {
    for (Word i = start; i < work.count; i += step)
        lane_store(data, work.lane, i, make_bits(work, work.first + i));
}

/* The sums of parts add up to the sum of the whole. */
PORTABLE Word sum_words(IN_BUFFER const Word *words, Word first, Word count, Word start, Word step) {
    Word sum = 0;
    for (Word i = start; i < count; i += step)
        sum += scramble(words[i] + (first + i) * GOLDEN_STEP);
    return sum;
}

enum {
    SCAN_MASK = 1,      /* only elements whose byte in the mask is set count */
    SCAN_INITIAL = 2,   /* the buffer's values before the launch are at hand */
    SCAN_UNWRITTEN = 4, /* a value that is its buffer's poison on both sides was never written */
    SCAN_LOST = 8,      /* nor was one that is poison on the actual side alone */
};

typedef struct {
    Lane actual, expected;
    Word flags, count, first, values_per_element;
    Word actual_poison, expected_poison; /* as lane_load gives them */
    double rtol, atol;
} ScanWork;

typedef struct {
    Word considered, unwritten, differing, nans, new_nans;
    Word pass_as_zero, pass_as_initial;
    double max_error, error_squares, expected_squares;
} Tally;

PORTABLE Tally add_tallies(Tally a, Tally b) {
    a.considered += b.considered;
    a.unwritten += b.unwritten;
    a.differing += b.differing;
    a.nans += b.nans;
    a.new_nans += b.new_nans;
    a.pass_as_zero += b.pass_as_zero;
    a.pass_as_initial += b.pass_as_initial;
    a.max_error = b.max_error > a.max_error ? b.max_error : a.max_error;
    a.error_squares += b.error_squares;
    a.expected_squares += b.expected_squares;
    return a;
}

/* Asks "is it within the tolerance?", which is false of a NaN. */
PORTABLE int is_close(double actual, double expected, double rtol, double atol) {
    /* NOLINTNEXTLINE(misc-redundant-expression) */
    if (actual == expected || (actual != actual && expected != expected))
        return 1;
    return fabs(expected) < double_of_bits(INFINITE_DOUBLE_BITS) &&
           fabs(actual - expected) <= fma(rtol, fabs(expected), atol);
}

enum { VALUE_RIGHT, VALUE_WRONG, VALUE_UNWRITTEN };

PORTABLE int judge(ScanWork work, Word actual, Word expected) {
    if (actual == work.actual_poison && work.flags & (expected == work.expected_poison ? SCAN_UNWRITTEN : SCAN_LOST))
        return VALUE_UNWRITTEN;
    if (work.actual.exponent_bits || work.expected.exponent_bits)
        return !is_close(lane_value(work.actual, actual), lane_value(work.expected, expected), work.rtol, work.atol);
    /* Doubles cannot tell large integers apart. */
    int actual_negative = work.actual.is_signed && actual >> 63,
        expected_negative = work.expected.is_signed && expected >> 63;
    double distance = actual_negative != expected_negative
                          ? fabs(lane_value(work.actual, actual) - lane_value(work.expected, expected))
                          : (double)(actual > expected ? actual - expected : expected - actual);
    return distance > fma(work.rtol, fabs(lane_value(work.expected, expected)), work.atol);
}

/* `mask` is the whole buffer's; the others start at the work's first value. */
PORTABLE Tally scan_values(IN_BUFFER const char *actual, IN_BUFFER const char *expected, IN_BUFFER const char *initial,
                           IN_BUFFER const char *mask, ScanWork work, Word start, Word step) {
    Tally tally = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0};
    for (Word i = start; i < work.count; i += step) {
        if (work.flags & SCAN_MASK && !mask[(work.first + i) / work.values_per_element])
            continue;
        Word actual_bits = lane_load(actual, work.actual, i), expected_bits = lane_load(expected, work.expected, i);
        int verdict = judge(work, actual_bits, expected_bits);
        tally.considered++;
        tally.unwritten += verdict == VALUE_UNWRITTEN;
        tally.differing += verdict == VALUE_WRONG;
        if (verdict == VALUE_UNWRITTEN)
            continue;
        double got = lane_value(work.actual, actual_bits), wanted = lane_value(work.expected, expected_bits);
        double before = 0, error = fabs(got - wanted);
        if (work.flags & SCAN_INITIAL) {
            before = lane_value(work.actual, lane_load(initial, work.actual, i));
            tally.pass_as_initial += is_close(before, wanted, work.rtol, work.atol);
        }
        tally.pass_as_zero += is_close(0, wanted, work.rtol, work.atol);
        tally.nans += got != got;                         /* NOLINT(misc-redundant-expression) */
        tally.new_nans += got != got && before == before; /* NOLINT(misc-redundant-expression) */
        if (error < 1e150 && fabs(wanted) < 1e150) {
            tally.max_error = error > tally.max_error ? error : tally.max_error;
            tally.error_squares = fma(error, error, tally.error_squares);
            tally.expected_squares = fma(wanted, wanted, tally.expected_squares);
        }
    }
    return tally;
}

#endif
