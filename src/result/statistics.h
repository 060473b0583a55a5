/* What samples of time say. Everything rests on ranks, since timings have long tails and no known distribution. */
#ifndef LATHE_RESULT_STATISTICS_H
#define LATHE_RESULT_STATISTICS_H

#include "base/json.h"

typedef LIST(double) Samples;

/* A figure, and the bounds of its 99% confidence interval. */
typedef struct {
    double value, low, high;
} Estimate;

Samples result_samples(Arena *arena, const json_t *result);
/* These need at least one sample. */
double samples_quantile(Samples samples, double fraction);
Estimate samples_median(Samples samples);
/* The range of the middle half, as a fraction of the median. */
double samples_spread(Samples samples);
/* How many times longer `b` takes than `a`. `paired` samples were taken in turn, and are equally many. With too few
 * samples to tell, the interval runs from 0 to infinity. */
Estimate samples_ratio(Samples a, Samples b, bool paired);

#endif
