/* The part of a kernel in which a block's threads work together, such as the tree of a reduction.
 *
 * Such a kernel is taken in two halves. In the head, each thread loads from arrays and computes by itself. What it
 * hands on is stored, as far as the analysis knows, in an array with an element for each thread, so the head fuses like
 * any other launch. The tail is a straight list of steps, which every thread of the original grid then takes in order.
 */
#ifndef LATHE_FUSE_BUILT_LIFT_TAIL_H
#define LATHE_FUSE_BUILT_LIFT_TAIL_H

#include "fuse/built/format/plan.h"
#include "fuse/built/terms/term.h"

typedef enum { TAIL_BARRIER, TAIL_WARP_BARRIER, TAIL_LOAD, TAIL_STORE, TAIL_ATOMIC, TAIL_SHUFFLE } TailStepKind;

/* Its terms by position. Those that a kind of step does not have are NULL. */
enum { TAIL_CONDITION, TAIL_INDEX, TAIL_VALUE, TAIL_LANE, TAIL_CLAMP, TAIL_TERMS };

typedef struct {
    TailStepKind kind;
    const Term *terms[TAIL_TERMS]; /* over the coordinates of the grid's threads */
    bool is_shared;
    size_t array;           /* among the tail's shared arrays, or else the sequence's arrays */
    const char *operation;  /* of an atomic, such as "max.s32", or of a shuffle, such as "down" */
    const Term *results[2]; /* the value, and whether a shuffle's lane exists */
} TailStep;

typedef struct {
    size_t size_bytes;
    unsigned element_bytes;
    Sort sort;
} SharedArray;

typedef struct {
    const Term *term;    /* as the steps know it */
    size_t array;        /* that the head stores it in */
    const Term *initial; /* where a thread adds up many elements, the constant that it starts from; else NULL */
    const Term *carried; /* and what stands for the sum so far, in the head's store */
} HandedValue;

typedef struct {
    LaunchShape shape;
    LIST(TailStep) steps;
    LIST(SharedArray) shared;
    LIST(HandedValue) values;
    Indices arrays; /* that the steps write */
    /* Those of them to which atomics add floats. Their last bits vary from run to run, with the order of the threads.
     */
    Indices unordered_sums;
} LaunchTail;

static inline bool tail_writes(const LaunchTail *tail, size_t array) {
    for (size_t i = 0; tail && i < tail->arrays.count; i++)
        if (tail->arrays.items[i] == array)
            return true;
    return false;
}

static inline int block_threads(const LaunchShape *shape) {
    return (int)(shape->block[0] * shape->block[1] * shape->block[2]);
}

static inline int64_t grid_blocks(const LaunchShape *shape) {
    return (int64_t)shape->grid[0] * shape->grid[1] * shape->grid[2];
}

#endif
