/* What a PTX instruction asks of an NVIDIA GPU. */
#ifndef LATHE_EXPLAIN_CODE_COST_H
#define LATHE_EXPLAIN_CODE_COST_H

#include "ptx/ptx.h"

/* Each is counted in its own unit. Those before RESOURCE_L2 belong to a multiprocessor, and the rest to the GPU. */
typedef enum {
    RESOURCE_ISSUE, /* this and the next five: machine instructions of a warp */
    RESOURCE_INTEGER,
    RESOURCE_FP32,
    RESOURCE_FP16,
    RESOURCE_FP64,
    RESOURCE_SPECIAL, /* reciprocals, roots, logarithms, sines and most conversions */
    RESOURCE_TENSOR,  /* operations, scaled to those in FP16 that take as long */
    RESOURCE_L1,      /* cycles of the unit that is both shared memory and the first cache */
    RESOURCE_L2,      /* bytes */
    RESOURCE_MEMORY,  /* bytes */
    RESOURCE_ATOMICS, /* atomics that wait for each other at the busiest address */
    RESOURCE_COUNT
} Resource;

typedef struct {
    double of[RESOURCE_COUNT];
} Demand;

void demand_add(Demand *sum, const Demand *part, double times);

typedef struct {
    Demand demand;         /* of one warp, without what depends on its addresses */
    double latency_cycles; /* until its result can be used, if nothing misses a cache */
    double flops;          /* of each thread */
    Resource arithmetic;   /* the unit that does those */
    bool is_division;      /* or a square root, in its exact and slow form */
} Cost;

Cost cost_of(const PtxInstruction *instruction);
/* The m, n and k of a modifier such as "m16n8k16"; false if the instruction has none. */
bool matrix_shape(const PtxInstruction *instruction, unsigned shape[3]);

#endif
