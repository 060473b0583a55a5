/* CUPTI's activity records, which give the GPU's own start and end of every kernel, copy and fill in the process. */
#ifndef LATHE_DEVICE_CUDA_CUPTI_H
#define LATHE_DEVICE_CUDA_CUPTI_H

#include "device/device.h"

/* Every version of the records starts like this. Only a kernel's has what follows the times. */
typedef struct {
    uint32_t kind;
    char before_times[12];
    uint64_t start_ns, end_ns;
    char before_correlation[60];
    uint32_t correlation; /* of the call that launched it */
    uint64_t grid_id;
    const char *symbol;
    char before_node[32];
    uint64_t graph_node; /* 0 outside a graph */
} CuptiRecord;

bool cupti_load(Error *err);
/* Records the work that is queued from now on. Fails if a profiler holds CUPTI. */
bool cupti_begin(Error *err);
/* Once that work has finished: adds its intervals, by their start, and stops recording. `timeline` may be NULL. */
bool cupti_end(Arena *arena, Timeline *timeline, Error *err);

/* In place of those two: hands over the record of every kernel, some time after its end, until the process exits. */
typedef void (*CuptiWatcher)(const CuptiRecord *record);
bool cupti_watch_kernels(CuptiWatcher function, Error *err);

#endif
