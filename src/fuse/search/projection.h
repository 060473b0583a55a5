/* Projects a kernel's run time from counts alone. */
#ifndef LATHE_FUSE_SEARCH_PROJECTION_H
#define LATHE_FUSE_SEARCH_PROJECTION_H

#include "device/model.h"
#include "fuse/search/search.h"

/* The device's bandwidth is the one that kernels reach, not its nominal one. */
typedef struct {
    DeviceInfo device;
    double launch_us;
} Gpu;

Gpu gpu_of(const DeviceInfo *device);

typedef struct {
    double bytes;       /* to and from device memory */
    double cache_bytes; /* from L2, where neighbours in other blocks are read again */
    double slots;       /* instructions issued, over all threads */
    double flops, points;
    double registers, shared_bytes, block_threads;
    double shared_arrays, halo_points; /* arrays that several members use; a block's halo */
    double unfused_us, unfused_bytes;  /* of its members as they are; 0 for a kernel that stays as it is */
    double thread_slots;               /* of its slowest thread, where that is counted */
} Workload;

/* A kernel's time in microseconds, without its launch. */
typedef double CostModel(const Gpu *gpu, const Workload *workload);

CostModel lathe_model;

double project_us(const Gpu *gpu, CostModel *model, const Workload *workload);
double memory_us(const Gpu *gpu, double bytes);
/* On one multiprocessor. */
double resident_threads(const Gpu *gpu, const Workload *workload);

#endif
