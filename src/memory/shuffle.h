/* Other values for whole numbers that a case gives one by one. They may be indices, lengths or offsets, so they are
 * only rearranged, in ways that keep what such numbers usually promise. */
#ifndef LATHE_MEMORY_SHUFFLE_H
#define LATHE_MEMORY_SHUFFLE_H

#include "case/npy.h"
#include "memory/kernels/lane.h"
#include "memory/span.h"

typedef enum {
    SHUFFLE_ROWS,     /* rows change places, and each stays whole */
    SHUFFLE_STEPS,    /* of sorted values: their differences change places, so the order and both ends stay */
    SHUFFLE_SEGMENTS, /* the runs of rows between offsets change places, as the steps of those offsets do */
} ShuffleKind;

/* Where an array's values lie in its buffer, counted in values. A strided view leaves others in between. */
typedef struct {
    Shape shape;
    int64_t strides[MOST_AXES];
    uint64_t first;
} Placement;

/* The values as an array of [outer_count][row_count][row_values]. Shuffles with as many rows, steps or segments take
 * the same order from a seed, so arrays that belong together still do. */
typedef struct {
    ShuffleKind kind;
    Lane lane;
    Placement placement;
    uint64_t outer_count, row_count, row_values;
    const uint64_t *offsets; /* for SHUFFLE_SEGMENTS: from 0 to `row_count`, one more than there are segments */
    uint64_t segment_count;
} Shuffle;

typedef struct {
    const Shuffle *shuffle; /* NULL for none */
    uint64_t seed;
    bool repeats_rows; /* SHUFFLE_ROWS draws each row at random, so some come twice and others not at all */
} ShuffleOrder;

uint64_t placement_count(const Placement *placement);
/* Copies the array's values, in C order, out of its buffer's bytes. */
void shuffle_gather(const Shuffle *shuffle, char *dense, const char *whole);
bool shuffle_apply(MemorySpan values, ShuffleOrder order, Error *err);

#endif
