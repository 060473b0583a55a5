/* From what a launch asks for to how long it takes. */
#ifndef LATHE_EXPLAIN_CAUSES_PROJECTION_H
#define LATHE_EXPLAIN_CAUSES_PROJECTION_H

#include "device/model.h"
#include "explain/code/cost.h"

#define LAUNCH_SECONDS 1.5e-6

typedef struct {
    DeviceInfo device;
    double memory_bytes_per_second;
    bool is_warm; /* what fits in the L2 cache is there when a launch starts */
} Gpu;

typedef struct {
    Demand demand;
    double blocks, resident_blocks, block_warps;
    double path_cycles, path_misses;       /* of one block that has a multiprocessor to itself */
    double longest_cycles, longest_misses; /* the same of one that is far slower than the rest, or 0 */

    /* What the remedies change. */
    double overlap;       /* how many times more work is under way at once */
    double block_growth;  /* how many times larger the blocks are */
    bool has_even_blocks; /* none takes longer than the others */
    bool is_balanced;     /* the work is dealt out evenly */
} Workload;

typedef struct {
    double of[RESOURCE_COUNT]; /* seconds, if that resource were all that mattered */
    double latency_seconds;    /* with all resources free */
    double least_seconds;      /* the most of `of` */
    double seconds;
} Projection;

/* Units of the resource in a second, on all of the GPU. */
double resource_rate(const Gpu *gpu, Resource resource);
Projection project_time(const Gpu *gpu, const Workload *workload);

#endif
