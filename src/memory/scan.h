/* Compares two spans value by value: by kernels where they are large and on a GPU, otherwise on the host. */
#ifndef LATHE_MEMORY_SCAN_H
#define LATHE_MEMORY_SCAN_H

#include "memory/kernels/scan_work.h"
#include "memory/layout.h"
#include "memory/span.h"

typedef struct {
    MemorySpan actual, expected;
    MemorySpan initial, mask; /* may be absent; a mask is on the host */
    const Layout *layout;
    const Layout *expected_layout; /* with as many lanes and values */
    Word flags;                    /* all but SCAN_MASK and SCAN_INITIAL, which follow from the spans */
    uint16_t actual_poison, expected_poison;
    const Tolerance *tolerances; /* for each lane; NULL allows no error */
} Scan;

enum { RANKED_VALUES = 24 };

typedef struct {
    double score;
    size_t lane;
    uint64_t index;
} RankedValue;

/* The values with the largest errors, by each of a Tally's two measures, worst first. They come from different parts
 * of the buffer, so they are a sample of the worst rather than exactly those. A score of 0 marks an empty place. */
typedef struct {
    RankedValue by_tolerance[RANKED_VALUES], by_value[RANKED_VALUES];
} Ranking;

/* `ranking` may be NULL. */
bool scan_run(const Scan *scan, Tally *tally, Ranking *ranking, Error *err);
/* What judging one lane takes. */
ScanWork scan_work(const Scan *scan, size_t lane);
/* The bytes of the expected side that stand for one element of the actual one. */
size_t scan_expected_bytes(const Scan *scan);

#endif
