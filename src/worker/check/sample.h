/* Looks at a few thousand of a buffer's values, from fixed places spread over it. */
#ifndef LATHE_WORKER_CHECK_SAMPLE_H
#define LATHE_WORKER_CHECK_SAMPLE_H

#include "memory/layout.h"
#include "memory/span.h"
#include "result/statistics.h"

/* The finite values among them. `mask` is absent, or has a byte on the host for each `width` values. */
bool sample_values(Arena *arena, MemorySpan span, Lane lane, MemorySpan mask, size_t width, Samples *values,
                   Error *err);
/* Their median magnitude, or 0. Zeros and stand-ins for infinity say nothing of the scale, and are left out. */
bool typical_magnitude(MemorySpan span, Lane lane, MemorySpan mask, size_t width, double *magnitude, Error *err);

#endif
