/* Says where two buffers differ, once a scan has found that they do. The place of the errors often names the bug. */
#ifndef LATHE_WORKER_CHECK_MISMATCH_H
#define LATHE_WORKER_CHECK_MISMATCH_H

#include "base/json.h"
#include "memory/buffer.h"
#include "worker/check/reading.h"

typedef struct {
    uint64_t index;
    const char *name, *actual, *expected; /* "y[3]", and the two values */
    double ulps;                          /* between floats; negative for integers and for what is not finite */
} Difference;

typedef struct {
    uint64_t count;
    Difference first, worst;
    const char *pattern; /* such as "only column 0", or NULL */
    const char *extent;  /* "13 of 1000 elements (only the last 13)" */
    Strings picture;     /* of a buffer with a 2-D shape: '#' where all is wrong, '+' where some is, '.' where none */
} Mismatches;

typedef struct {
    size_t lane;
    uint64_t index;
    double error; /* its size; infinite for a NaN */
} WrongValue;

typedef LIST(WrongValue) WrongValues;

/* All of them, in their order, so the scan should have counted them first. */
bool mismatches_list(Arena *arena, const Scan *scan, WrongValues *values, Error *err);
/* `verdict` is VALUE_WRONG or VALUE_UNWRITTEN. */
bool mismatches_find(Arena *arena, const Buffer *buffer, const Scan *scan, int verdict, Mismatches *found, Error *err);
Mismatches mismatches_of_one(Arena *arena, const Buffer *buffer, const Scan *scan, const Reading *reading);
/* The extent, and then lines for the first value, the worst one and the tolerance. */
const char *mismatches_text(Arena *arena, const Mismatches *found, Tolerance tolerance);
/* "y[3] is 1, expected 2 (8388608 ulps)" */
const char *difference_text(Arena *arena, const Difference *difference);
/* Adds the figures to a finding, which may be NULL. */
void mismatches_attach(json_t *finding, const Mismatches *found);

#endif
