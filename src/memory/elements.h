/* Makes, sums and scans whole spans: by kernels where they are large and on a GPU, and otherwise on the host. */
#ifndef LATHE_MEMORY_ELEMENTS_H
#define LATHE_MEMORY_ELEMENTS_H

#include "memory/layout.h"
#include "memory/span.h"

/* Two stores to be held against each other, lane by lane. */
typedef struct {
    MemorySpan actual, expected;
    MemorySpan initial, mask; /* may be absent; a mask is on the host */
    const Layout *layout;
    const Layout *expected_layout; /* with as many lanes and values */
    Word flags;                    /* SCAN_UNWRITTEN and SCAN_LOST */
    uint16_t actual_poison, expected_poison;
    const double *rtol, *atol; /* for each lane */
} Scan;

/* One work for each lane of the layout, whose `first` and `count` are filled in here. */
bool elements_make(MemorySpan to, const Layout *layout, const MakeWork *works, Error *err);
/* Elements from `first` on, into host memory. */
void elements_make_here(char *to, const Layout *layout, const MakeWork *works, uint64_t first, size_t count);
/* Both layouts are uniform, and of floats. */
bool elements_convert(MemorySpan to, Scalar to_scalar, MemorySpan from, Scalar from_scalar, Error *err);
bool elements_checksum(MemorySpan span, uint64_t *checksum, Error *err);
bool elements_scan(const Scan *scan, Tally *tally, Error *err);
/* What judging one lane takes. */
ScanWork scan_work(const Scan *scan, size_t lane);
/* The bytes of the expected side that stand for one element of the actual one. */
size_t scan_expected_bytes(const Scan *scan);

#endif
