/* A sequence's launches as terms: for each launch, what its threads store where. The recorded arguments are constants,
 * and each one that mattered has a guard. A kernel that cannot be put so has an obstacle instead, and stays as it is.
 */
#ifndef LATHE_FUSE_BUILT_LIFT_LIFTED_H
#define LATHE_FUSE_BUILT_LIFT_LIFTED_H

#include "fuse/built/lift/tail.h"
#include "fuse/built/recording/sequences.h"
#include "fuse/built/terms/footprint.h"
#include "fuse/built/terms/rewrite.h"

enum { GRID_AXES = 3 };

typedef struct {
    const RecordedAllocation *allocation;
    const char *name;
    unsigned element_bytes; /* 0 until an element is used */
    Sort sort;
    bool is_written;
    bool is_in_registers; /* it only stands for what a head hands on to its tail */
} LiftedArray;

/* Part of an argument that changes from one instance to the next, and so stays a parameter. */
typedef struct {
    size_t launch, argument, at_bytes, size_bytes;
    Sort sort;
} ChangingScalar;

/* Each point of the box at which the condition holds stores one element, and no two store the same. */
typedef struct {
    size_t array;
    const Term *index, *condition, *value;
    Box box;
    AffineIndex affine;
    Footprint footprint;
} LiftedStore;

typedef LIST(LiftedStore) LiftedStores;

typedef struct {
    size_t array;
    const Term *index;
    Footprint footprint;
} LiftedLoad;

/* All loads see memory as it was before the launch. Of two stores to one element, the later counts. */
typedef struct {
    const char *obstacle;
    PatternGuards guards;
    LiftedStores stores;
    LIST(LiftedLoad) loads;
    Box box;  /* holds those of the stores */
    int rank; /* it extends along the first so many axes, which are in the order of their strides */
    bool reads_tables, uses_tiles, has_long_loop;
    LaunchTail *tail; /* NULL unless its threads end by working together */
} LiftedLaunch;

typedef struct {
    Arena *arena;
    const LaunchSequence *sequence;
    bool contracts; /* the assembler of the originals fuses products and sums that have no rounding mode */
    TermPool *pool;
    Map operations; /* PureOperation, by opcode */
    LIST(LiftedArray) arrays;
    LIST(ChangingScalar) scalars;
    LiftedLaunch *launches;
} LiftedSequence;

LiftedSequence *lift_sequence(Arena *arena, const LaunchSequence *sequence, bool contracts);

static inline int64_t array_elements(const LiftedArray *array) {
    return (int64_t)(array->allocation->size_bytes / array->element_bytes);
}

/* Of a launch with a tail: the store of the first value that it hands on. Those of the others are alike. Its index is
 * the number of the thread, plus the grid's size for each earlier iteration of a grid-stride loop. */
const LiftedStore *handing_store(const LiftedLaunch *launch);
bool launch_uses_array(const LiftedLaunch *launch, size_t array);
Box threads_of(const LaunchShape *shape);

static inline const char *launch_name(const LiftedSequence *lifted, size_t launch) {
    return lifted->sequence->launches[launch].kernel->name;
}

#endif
