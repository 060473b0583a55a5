/* Generates, converts and sums whole spans: by kernels where they are large and on a GPU, otherwise on the host. */
#ifndef LATHE_MEMORY_ELEMENTS_H
#define LATHE_MEMORY_ELEMENTS_H

#include "memory/kernels/make_work.h"
#include "memory/layout.h"
#include "memory/span.h"

/* Takes one work for each lane of the layout, and fills in their `first` and `count`. */
bool elements_make(MemorySpan to, const Layout *layout, const MakeWork *works, Error *err);
/* The same for the elements from `first` on, into host memory. */
void elements_make_here(char *to, const Layout *layout, const MakeWork *works, uint64_t first, size_t count);
/* Whether any of the works starts from what the span holds. */
bool works_keep_contents(const Layout *layout, const MakeWork *works);
/* Both types are floats. */
bool elements_convert(MemorySpan to, Scalar to_scalar, MemorySpan from, Scalar from_scalar, Error *err);
bool elements_checksum(MemorySpan span, uint64_t *checksum, Error *err);
/* One value of a lane, as lane_load gives it. */
bool elements_read_value(MemorySpan span, Lane lane, uint64_t index, Word *bits, Error *err);

#endif
