#include "result/statistics.h"

#include <math.h>
#include <stdlib.h>

#define Z_99 2.5758

Samples result_samples(Arena *arena, const json_t *result) {
    Samples samples = {0};
    size_t index;
    const json_t *sample;
    json_array_foreach (json_object_get(json_object_get(result, "time"), "samples_ns"), index, sample)
        if (json_is_number(sample))
            LIST_PUSH(arena, samples, json_number_value(sample));
    return samples;
}

static int compare_doubles(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static Samples sorted(Arena *arena, Samples samples) {
    samples.items = arena_copy(arena, samples.items, samples.count * sizeof(double));
    qsort(samples.items, samples.count, sizeof(double), compare_doubles);
    return samples;
}

static double sorted_quantile(Samples samples, double fraction) {
    double place = fraction * (double)(samples.count - 1), below = samples.items[(size_t)place];
    return below + (place - floor(place)) * (samples.items[(size_t)ceil(place)] - below);
}

double samples_quantile(Samples samples, double fraction) {
    Arena arena = {0};
    double quantile = sorted_quantile(sorted(&arena, samples), fraction);
    arena_free(&arena);
    return quantile;
}

/* The median, between the values `margin` ranks to either side of the middle. */
static Estimate around_median(Samples samples, double margin) {
    Arena arena = {0};
    samples = sorted(&arena, samples);
    Estimate estimate = {sorted_quantile(samples, 0.5), 0, INFINITY};

    double outer_count = floor((double)samples.count / 2 + 0.5 - margin);
    if (outer_count >= 1) {
        estimate.low = samples.items[(size_t)outer_count - 1];
        estimate.high = samples.items[samples.count - (size_t)outer_count];
    }

    arena_free(&arena);
    return estimate;
}

/* The sign test's interval. */
Estimate samples_median(Samples samples) {
    return around_median(samples, Z_99 * sqrt((double)samples.count) / 2);
}

double samples_spread(Samples samples) {
    double median = samples_quantile(samples, 0.5);
    return median > 0 ? (samples_quantile(samples, 0.75) - samples_quantile(samples, 0.25)) / median : 0;
}

static double quotient(double b, double a) {
    return fmax(b, 1) / fmax(a, 1);
}

/* The median of the pairs' ratios, which cancels drift. */
static Estimate paired_ratio(Arena *arena, Samples a, Samples b) {
    Samples ratios = {0};
    for (size_t i = 0; i < MIN(a.count, b.count); i++)
        LIST_PUSH(arena, ratios, quotient(b.items[i], a.items[i]));
    return samples_median(ratios);
}

/* Hodges and Lehmann's estimate, the median of all ratios, with the interval of the Mann-Whitney test. Long series are
 * thinned, which only widens the interval. */
static Estimate unpaired_ratio(Arena *arena, Samples a, Samples b) {
    enum { MOST_EACH = 500 };
    size_t a_count = MIN(a.count, MOST_EACH), b_count = MIN(b.count, MOST_EACH);
    Samples ratios = {0};
    for (size_t i = 0; i < a_count; i++)
        for (size_t j = 0; j < b_count; j++)
            LIST_PUSH(arena, ratios, quotient(b.items[j * b.count / b_count], a.items[i * a.count / a_count]));

    return around_median(ratios, Z_99 * sqrt((double)(ratios.count * (a_count + b_count + 1)) / 12));
}

Estimate samples_ratio(Samples a, Samples b, bool paired) {
    Arena arena = {0};
    Estimate estimate = paired ? paired_ratio(&arena, a, b) : unpaired_ratio(&arena, a, b);
    arena_free(&arena);
    return estimate;
}
