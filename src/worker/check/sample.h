/* Looks at a few thousand of a buffer's values, from fixed places spread over it. */
#ifndef LATHE_WORKER_CHECK_SAMPLE_H
#define LATHE_WORKER_CHECK_SAMPLE_H

#include "memory/layout.h"
#include "memory/span.h"
#include "result/statistics.h"

/* The finite values among them. `mask` is absent, or has a byte on the host for each `width` values. */
bool sample_values(Arena *arena, MemorySpan span, Lane lane, MemorySpan mask, size_t width, Samples *values,
                   Error *err);

typedef struct {
    double typical; /* the median, without an attention mask's value */
    double largest;
} Magnitudes;

/* 0 where there are none. Zeros and stand-ins for infinity say nothing of the scale, and are left out. */
bool sample_magnitudes(MemorySpan span, Lane lane, MemorySpan mask, size_t width, Magnitudes *found, Error *err);

#endif
