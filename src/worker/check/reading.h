/* One value of a buffer after a launch, beside what it should be. */
#ifndef LATHE_WORKER_CHECK_READING_H
#define LATHE_WORKER_CHECK_READING_H

#include "worker/check/tolerance.h"

typedef struct {
    size_t lane;
    uint64_t index;
    Word actual_bits, expected_bits;
    double actual, expected;
    double before; /* NaN where the buffer is not an input */
    double error;  /* with its sign */
} Reading;

/* An absent `expected` span reads as 0. */
bool reading_take(const Scan *scan, size_t lane, uint64_t index, Reading *reading, Error *err);
/* The same value after the latest launch, against another answer or, with NULL, none. */
bool reading_repeat(const Comparison *comparison, const Answer *answer, const Reading *first, Reading *reading,
                    Error *err);

#endif
