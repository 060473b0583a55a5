/* Generates a buffer's values. Each depends on its index alone, so any thread can make any part. Stored cases depend
 * on the values of the kinds that a case can name: those must never change. */
#ifndef LATHE_MEMORY_KERNELS_MAKE_WORK_H
#define LATHE_MEMORY_KERNELS_MAKE_WORK_H

#include "base/scramble.h"
#include "lane.h"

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

enum {
    MAKE_CONSTANT,    /* the bits in `base` */
    MAKE_IOTA,        /* the index */
    MAKE_PERMUTATION, /* of the indices */
    MAKE_WHOLE,       /* base + step * (one of `choices`), where 0 choices means 2^64 */
    MAKE_UNIFORM,     /* from `low` up to `high` */
    MAKE_NORMAL,      /* with the mean `low` and the deviation `high` */
    MAKE_LEVELS,      /* low + high * (one of `choices`) */
    MAKE_KEPT,        /* what the buffer holds already */
};

enum { MOST_LANE_THRESHOLDS = 4 };

/* How a draw (memory/draws.h) changes the values once they are made. Zeroed, it changes nothing. */
typedef struct {
    Word keep_one_in, rest_bits;            /* a power of two; all other values get these bits */
    Word row_length, first_bits, last_bits; /* what stands at the two ends of each row */
    Word rounds_down;                       /* floats get low bits that any narrower type would drop */
    Word nudge_seed, keeps_whole_numbers;
    double nudge;       /* floats shrink by up to this share */
    Word shift_seed;    /* unless 0, each value takes its own share of the shift, in either direction */
    double shift;       /* is added to each float */
    double least, most; /* the range that floats must stay in */
    Word flipped_bit;   /* a mask; floats with no lower bit set are left alone */
    Word cleared_bits;  /* a mask */
    Word threshold_count, threshold_bits[MOST_LANE_THRESHOLDS]; /* one value in four is one of these */
    double stir;      /* each float moves by its own share of itself, up to this; zeros by up to as much */
    Word merges_nans; /* they all get the same bits */
} Variation;

typedef struct {
    Lane lane;
    Word kind, seed;
    Word first, count, total; /* the values to make, of all that the lane has */
    Word base, step, choices;
    double low, high;
    Variation variation;
} MakeWork;

PORTABLE Word first_state(const MakeWork *work, Word index) {
    return scramble(work->seed + index * GOLDEN_STEP);
}

PORTABLE Word make_uniform(const MakeWork *work, Word state) {
    /* Rounding can carry a value out of the range. */
    for (int attempt = 0; attempt < 64; attempt++) {
        Word bits = lane_float_bits(work->lane, fma(next_fraction(&state), work->high - work->low, work->low));
        if (lane_value(work->lane, bits) >= work->low && lane_value(work->lane, bits) < work->high)
            return bits;
    }
    return lane_float_bits(work->lane, work->low);
}

PORTABLE Word make_bits(const MakeWork *work, Word index) {
    Word state = first_state(work, index);
    if (work->kind == MAKE_CONSTANT)
        return work->base;
    if (work->kind == MAKE_NORMAL)
        return lane_float_bits(work->lane, fma(next_normal(&state), work->high, work->low));
    if (work->kind == MAKE_UNIFORM)
        return make_uniform(work, state);
    if (work->kind == MAKE_LEVELS)
        return lane_float_bits(work->lane, fma((double)(long)(state % work->choices), work->high, work->low));

    Word whole = index;
    if (work->kind == MAKE_PERMUTATION)
        whole = permuted(index, work->total, work->seed);
    if (work->kind == MAKE_WHOLE)
        whole = work->base + work->step * (work->choices ? state % work->choices : state);
    return work->lane.exponent_bits ? lane_float_bits(work->lane, (double)(long)whole) : whole;
}

PORTABLE int stays_in_range(const MakeWork *work, Word bits) {
    double value = lane_value(work->lane, bits);
    return value >= work->variation.least && value < work->variation.most;
}

/* The step depends on the value and not on its place, so equal values stay equal: ties and symmetries survive. */
PORTABLE Word nudge_float(const MakeWork *work, Word bits) {
    const Variation *variation = &work->variation;
    double value = lane_value(work->lane, bits);
    if (!is_finite_number(value) || (variation->keeps_whole_numbers && value == rint(value)))
        return bits;

    Word state = variation->nudge_seed + bits_of_double(fabs(value));
    double reach = fmin(fabs(value) * variation->nudge, (variation->most - variation->least) / 4);
    double toward_zero = value < 0 ? reach : -reach, share = next_fraction(&state);

    Word nudged = lane_float_bits(work->lane, fma(share, toward_zero, value));
    if (!stays_in_range(work, nudged))
        nudged = lane_float_bits(work->lane, fma(share, -toward_zero, value));
    return stays_in_range(work, nudged) ? nudged : bits;
}

/* Puts a float just under halfway between two FP16 or TF32 numbers. A kernel that rounds its inputs to such a type
 * then errs the same way on each, and no sum averages the errors out. */
PORTABLE Word set_dropped_bits(const MakeWork *work, Word bits, Word index) {
    Word dropped_count = work->lane.fraction_bits - 10, halfway = 1UL << (dropped_count - 1);
    Word just_below = halfway - 1 - (scramble(index + GOLDEN_STEP) & (halfway / 4 - 1));
    Word changed = bits >> dropped_count << dropped_count | just_below;
    return lane_value(work->lane, bits) != 0 && stays_in_range(work, changed) ? changed : bits;
}

PORTABLE Word shift_float(const MakeWork *work, Word bits) {
    Word state = work->variation.shift_seed + bits;
    double share = work->variation.shift_seed ? fma(next_fraction(&state), 2.0, -1.0) : 1.0;
    Word shifted = lane_float_bits(work->lane, fma(share, work->variation.shift, lane_value(work->lane, bits)));
    return stays_in_range(work, shifted) ? shifted : bits;
}

PORTABLE Word put_on_threshold(const MakeWork *work, Word bits, Word index) {
    Word choice = scramble(~work->seed + index * GOLDEN_STEP) % (4 * work->variation.threshold_count);
    for (Word i = 0; i < MOST_LANE_THRESHOLDS; i++)
        if (i == choice && i < work->variation.threshold_count)
            bits = work->variation.threshold_bits[i];
    return bits;
}

/* Unlike a nudge, the step depends on the place, so a field of equal values gets a different one everywhere. */
PORTABLE Word stir_float(const MakeWork *work, Word bits, Word index) {
    Word state = first_state(work, index);
    double value = lane_value(work->lane, bits), share = fma(next_fraction(&state), 2.0, -1.0) * work->variation.stir;
    return lane_float_bits(work->lane, fma(share, value == 0 ? 1.0 : value, value));
}

PORTABLE Word vary_bits(const MakeWork *work, Word bits, Word index) {
    const Variation *variation = &work->variation;
    if (variation->keep_one_in && (scramble(~work->seed + index * GOLDEN_STEP) & (variation->keep_one_in - 1)) != 0)
        bits = variation->rest_bits;

    if (variation->row_length) {
        Word column = index < variation->row_length ? index : index % variation->row_length;
        if (column == 0)
            bits = variation->first_bits;
        else if (column + 1 == variation->row_length)
            bits = variation->last_bits;
    }

    /* A large nudge would spoil the dropped bits, and setting those would undo a small one. */
    int is_large_nudge = variation->nudge > 0x1p-14;
    if (is_large_nudge)
        bits = nudge_float(work, bits);
    if (variation->rounds_down)
        bits = set_dropped_bits(work, bits, index);
    if (variation->nudge > 0 && !is_large_nudge)
        bits = nudge_float(work, bits);

    if (variation->stir > 0)
        bits = stir_float(work, bits, index);
    if (variation->merges_nans && is_not_a_number(lane_value(work->lane, bits)))
        bits = ~0UL;

    if (variation->shift != 0)
        bits = shift_float(work, bits);
    if (variation->flipped_bit && bits & (variation->flipped_bit - 1) &&
        stays_in_range(work, bits ^ variation->flipped_bit))
        bits ^= variation->flipped_bit;
    if (variation->cleared_bits && stays_in_range(work, bits & ~variation->cleared_bits))
        bits &= ~variation->cleared_bits;
    return variation->threshold_count ? put_on_threshold(work, bits, index) : bits;
}

PORTABLE void make_values(IN_BUFFER char *data, MakeWork work, Word start, Word step) {
    for (Word i = start; i < work.count; i += step) {
        Word bits = work.kind == MAKE_KEPT ? lane_load(data, work.lane, i) : make_bits(&work, work.first + i);
        lane_store(data, work.lane, i, vary_bits(&work, bits, work.first + i));
    }
}

#endif
