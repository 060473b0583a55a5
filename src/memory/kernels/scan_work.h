/* Sums a buffer, and judges its values against another's. */
#ifndef LATHE_MEMORY_KERNELS_SCAN_WORK_H
#define LATHE_MEMORY_KERNELS_SCAN_WORK_H

#include "base/scramble.h"
#include "lane.h"

/* The sums of parts add up to the sum of the whole. */
PORTABLE Word sum_words(IN_BUFFER const Word *words, Word first, Word count, Word start, Word step) {
    Word sum = 0;
    for (Word i = start; i < count; i += step)
        sum += scramble(words[i] + (first + i) * GOLDEN_STEP);
    return sum;
}

enum {
    SCAN_MASK = 1,             /* only elements whose byte in the mask is set count */
    SCAN_INITIAL = 2,          /* the buffer's values before the launch are at hand */
    SCAN_UNWRITTEN = 4,        /* a value that is its buffer's fill pattern on both sides was never written */
    SCAN_LOST = 8,             /* nor was one that is the fill pattern on the actual side alone */
    SCAN_IN_RANGE = 16,        /* only values count whose expected value the actual side's type can hold */
    SCAN_FINITE = 32,          /* only finite actual values count */
    SCAN_OUTSIDE_MASK = 64,    /* the mask is inverted */
    SCAN_IDENTICAL_BITS = 128, /* values must not just be equal, as 0 and -0 are */
    SCAN_SCREEN = 256,         /* values that are right to the last few bits need only be counted as considered */
};

/* How far a value may be from the expected one. */
typedef struct {
    double rtol, atol;
    /* Where this is not 0, the change from the initial value must be right too: to within `rtol` of that change, plus
     * `change_atol`, plus this share of the value, which is what rounding the sum costs. */
    double rounding, change_atol;
} Tolerance;

typedef struct {
    Lane actual, expected;
    Word flags, count, first, values_per_element;
    Word actual_poison, expected_poison; /* as lane_load gives them */
    Tolerance tolerance;
} ScanWork;

/* The value with the highest score; its index counts the values of the lane. */
typedef struct {
    double score;
    Word index;
} Extreme;

typedef struct {
    Word considered, unwritten, differing, nans, new_nans;
    Word out_of_range; /* expected values that are NaN, or too large for the actual side's type */
    Word inexact;      /* values that are off by ten times `rtol` of themselves, whatever `atol` allows */
    Word pass_as_zero, pass_as_initial;
    Word telling; /* expected values that are numbers, and that the initial values would not pass for */
    double max_error, error_squares, expected_squares, change_squares;
    Extreme by_tolerance; /* the error as a multiple of what is allowed, with the change taken into account */
    Extreme by_value;     /* the error as a multiple of the expected value */
} Tally;

PORTABLE Extreme more_extreme(Extreme a, Extreme b) {
    return b.score > a.score ? b : a;
}

PORTABLE Tally add_tallies(Tally a, Tally b) {
    a.considered += b.considered;
    a.unwritten += b.unwritten;
    a.differing += b.differing;
    a.nans += b.nans;
    a.new_nans += b.new_nans;
    a.out_of_range += b.out_of_range;
    a.inexact += b.inexact;
    a.pass_as_zero += b.pass_as_zero;
    a.pass_as_initial += b.pass_as_initial;
    a.telling += b.telling;

    a.max_error = fmax(a.max_error, b.max_error);
    a.error_squares += b.error_squares;
    a.expected_squares += b.expected_squares;
    a.change_squares += b.change_squares;
    a.by_tolerance = more_extreme(a.by_tolerance, b.by_tolerance);
    a.by_value = more_extreme(a.by_value, b.by_value);
    return a;
}

PORTABLE double allowed_error(Tolerance tolerance, double expected) {
    return fma(tolerance.rtol, fabs(expected), tolerance.atol);
}

/* No more than `allowed_error`. */
PORTABLE double allowed_after_change(Tolerance tolerance, double expected, double before) {
    double allowed = allowed_error(tolerance, expected), change = fabs(expected - before);
    if (tolerance.rounding == 0 || !is_finite_number(change))
        return allowed;

    double for_change = fma(tolerance.rtol, change, tolerance.change_atol);
    double for_change_and_sum = fma(tolerance.rounding, fabs(expected), for_change);
    return for_change_and_sum < allowed ? for_change_and_sum : allowed;
}

/* Asks "is it within the tolerance?", which is false of a NaN. */
PORTABLE int is_close(double actual, double expected, double allowed) {
    if (actual == expected || (is_not_a_number(actual) && is_not_a_number(expected)))
        return 1;
    return is_finite_number(expected) && fabs(actual - expected) <= allowed;
}

/* Doubles cannot tell large integers apart, so integers of one sign are subtracted first. */
PORTABLE double distance_between(ScanWork work, Word actual, Word expected) {
    int has_floats = work.actual.exponent_bits || work.expected.exponent_bits;
    int actual_is_negative = work.actual.is_signed && actual >> 63;
    int expected_is_negative = work.expected.is_signed && expected >> 63;
    if (has_floats || actual_is_negative != expected_is_negative)
        return fabs(lane_value(work.actual, actual) - lane_value(work.expected, expected));
    return (double)(actual > expected ? actual - expected : expected - actual);
}

PORTABLE int is_out_of_range(ScanWork work, double expected) {
    if (!work.actual.exponent_bits)
        return !is_finite_number(expected);
    /* Half of the largest number, so that rounding near it decides nothing. */
    return !(fabs(expected) < power_of_two((1 << (work.actual.exponent_bits - 1)) - 1));
}

enum { VALUE_RIGHT, VALUE_WRONG, VALUE_UNWRITTEN };

PORTABLE int judge(ScanWork work, Word actual, Word expected) {
    if (actual == work.actual_poison && work.flags & (expected == work.expected_poison ? SCAN_UNWRITTEN : SCAN_LOST))
        return VALUE_UNWRITTEN;
    if (work.flags & SCAN_IDENTICAL_BITS)
        return actual != expected;

    double got = lane_value(work.actual, actual), wanted = lane_value(work.expected, expected);
    if (work.flags & SCAN_IN_RANGE && is_out_of_range(work, wanted))
        return VALUE_RIGHT;
    if (work.flags & SCAN_FINITE && !is_finite_number(got))
        return VALUE_RIGHT;

    double allowed = allowed_error(work.tolerance, wanted);
    if (work.actual.exponent_bits || work.expected.exponent_bits)
        return !is_close(got, wanted, allowed);
    return distance_between(work, actual, expected) > allowed;
}

/* Well inside every tolerance, that of a change included. */
PORTABLE int is_plainly_right(ScanWork work, Word actual, Word expected) {
    double share = work.tolerance.rtol / 128;
    if (work.tolerance.rounding > 0 && work.tolerance.rounding < share)
        share = work.tolerance.rounding;
    if (share > 0x1p-18)
        share = 0x1p-18;

    double wanted = lane_value(work.expected, expected);
    return distance_between(work, actual, expected) <= share * fabs(wanted) && is_finite_number(wanted);
}

PORTABLE int is_masked_out(ScanWork work, IN_BUFFER const char *mask, Word element) {
    return work.flags & SCAN_MASK && !mask[element] == !(work.flags & SCAN_OUTSIDE_MASK);
}

/* An error where none is allowed scores by its size, and above all others. */
PORTABLE Extreme note_extreme(Extreme known, double error, double unit, Word index) {
    if (error <= known.score * unit)
        return known;

    Extreme found = {1e300, index};
    if (is_finite_number(error))
        found.score = unit > 0 ? error / unit : fmin(error, 1e90) * 1e200;
    return more_extreme(known, found);
}

/* `mask` is the whole buffer's; the others start at the work's first value. */
PORTABLE Tally scan_values(IN_BUFFER const char *actual, IN_BUFFER const char *expected, IN_BUFFER const char *initial,
                           IN_BUFFER const char *mask, ScanWork work, Word start, Word step) {
    Tally tally = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, {0, 0}, {0, 0}};
    for (Word i = start; i < work.count; i += step) {
        if (work.flags & SCAN_MASK && is_masked_out(work, mask, (work.first + i) / work.values_per_element))
            continue;

        Word actual_bits = lane_load(actual, work.actual, i), expected_bits = lane_load(expected, work.expected, i);
        tally.considered++;
        if (work.flags & SCAN_SCREEN && is_plainly_right(work, actual_bits, expected_bits))
            continue;

        int verdict = judge(work, actual_bits, expected_bits);
        tally.unwritten += verdict == VALUE_UNWRITTEN;
        tally.differing += verdict == VALUE_WRONG;
        if (verdict == VALUE_UNWRITTEN)
            continue;

        double got = lane_value(work.actual, actual_bits), wanted = lane_value(work.expected, expected_bits);
        double allowed = allowed_error(work.tolerance, wanted), before = 0;
        int passes_as_initial = 0, out_of_range = is_out_of_range(work, wanted);
        tally.pass_as_zero += is_close(0, wanted, allowed);
        tally.out_of_range += out_of_range;

        if (work.flags & SCAN_INITIAL) {
            Word initial_bits = lane_load(initial, work.actual, i);
            before = lane_value(work.actual, initial_bits);
            allowed = allowed_after_change(work.tolerance, wanted, before);
            passes_as_initial = work.actual.exponent_bits
                                    ? is_close(before, wanted, allowed)
                                    : distance_between(work, initial_bits, expected_bits) <= allowed;
        }
        tally.pass_as_initial += passes_as_initial;
        tally.telling += !passes_as_initial && !is_not_a_number(wanted);
        tally.nans += is_not_a_number(got);
        tally.new_nans += is_not_a_number(got) && !is_not_a_number(before);

        double error = distance_between(work, actual_bits, expected_bits);
        tally.inexact += error > 10 * work.tolerance.rtol * fabs(wanted);
        if (error < 1e150 && fabs(wanted) < 1e150) {
            double change = fabs(before) < 1e150 ? wanted - before : 0;
            tally.max_error = error > tally.max_error ? error : tally.max_error;
            tally.error_squares = fma(error, error, tally.error_squares);
            tally.expected_squares = fma(wanted, wanted, tally.expected_squares);
            tally.change_squares = fma(change, change, tally.change_squares);
        }

        if (verdict == VALUE_WRONG || (error > 0 && is_finite_number(error) && !out_of_range)) {
            tally.by_tolerance = note_extreme(tally.by_tolerance, error, allowed, work.first + i);
            tally.by_value = note_extreme(tally.by_value, error, fabs(wanted), work.first + i);
        }
    }
    return tally;
}

#endif
