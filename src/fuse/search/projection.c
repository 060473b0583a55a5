/* Lathe's cost model: a kernel takes as long as its bytes or its instructions, whichever take longer. */
#include "fuse/search/projection.h"

#include <math.h>

static const double usual_launch_us = 3;
static const double issue_efficiency = 0.8; /* of the peak rate, as stencil kernels reach it */
static const double l2_speedup = 1.8;       /* over device memory */
static const double unhidden_share = 0.25;  /* of the limits that do not bind, which still shows in the time */
static const double ample_threads = 1024;   /* on a multiprocessor, to keep memory busy */
static const double spill_slots = 16;       /* for each register that a thread lacks */

Gpu gpu_of(const DeviceInfo *device) {
    return (Gpu){*device, usual_launch_us};
}

double resident_threads(const Gpu *gpu, const Workload *workload) {
    KernelUsage usage = {.registers = (int)fmin(workload->registers, MOST_THREAD_REGISTERS),
                         .static_shared_bytes = (int)workload->shared_bytes};
    Occupancy occupancy = {0};
    occupancy_of(&gpu->device, &usage, (unsigned)workload->block_threads, 0, &occupancy);
    return MAX(occupancy.blocks, 1) * workload->block_threads;
}

double memory_us(const Gpu *gpu, double bytes) {
    return 1e6 * roofline_seconds(roofline_nominal(&gpu->device), bytes, 0);
}

double lathe_model(const Gpu *gpu, const Workload *workload) {
    bool stays_in_l2 = workload->bytes < (double)gpu->device.l2_bytes / 4;
    double memory = memory_us(gpu, fmax(workload->cache_bytes, workload->bytes)) / l2_speedup;
    if (!stays_in_l2)
        memory = fmax(memory, memory_us(gpu, workload->bytes));

    /* An issue slot can hold a fused multiply-add, which the roofline counts as two operations. */
    double spilled = fmax(0, workload->registers - MOST_THREAD_REGISTERS);
    double slots = workload->slots + spill_slots * spilled * workload->points;
    double issue = 1e6 * roofline_seconds(roofline_nominal(&gpu->device), 0, 2 * slots) / issue_efficiency;

    double starvation = pow(fmax(1, ample_threads / resident_threads(gpu, workload)), 0.3);
    return (fmax(memory, issue) + unhidden_share * fmin(memory, issue)) * starvation;
}

double project_us(const Gpu *gpu, CostModel *model, const Workload *workload) {
    return gpu->launch_us + model(gpu, workload);
}
