/* Each resource sets a least time, and so does latency. They overlap, but not perfectly: the projection is their
 * 3-norm. It serves to rank causes, and to bound their gains. The constants were measured on an H100. */
#include "explain/causes/projection.h"

#include <math.h>

enum {
    WARP_LANES = 32,
    SCHEDULERS = 4,
    SPECIAL_LANES = 16,
    L2_BYTES_PER_CYCLE = 36,   /* for each multiprocessor, while all of them ask */
    PORT_BYTES_PER_CYCLE = 48, /* for one that asks alone */
    ATOMIC_CYCLES = 3,
    USUAL_BLOCK_WARPS = 8,
    DOUBLING_WARPS = 28,
};

#define MEMORY_SECONDS 410e-9
#define L2_SECONDS 150e-9
#define BLOCK_START_SECONDS 300e-9
#define DISPATCH_SECONDS 80e-9 /* between two blocks of one multiprocessor */

/* Tensor cores draw so much power that the clock drops. */
#define SUSTAINED_TENSOR_SHARE 0.8

double resource_rate(const Gpu *gpu, Resource resource) {
    Throughputs throughputs = throughputs_of(&gpu->device);
    double hertz = gpu->device.clock_mhz * 1e6, cycles = hertz * gpu->device.multiprocessors;

    switch (resource) {
    case RESOURCE_FP32:
    case RESOURCE_FP16:
        return cycles * throughputs.single_lanes / WARP_LANES;
    case RESOURCE_FP64:
        return cycles * throughputs.double_lanes / WARP_LANES;
    case RESOURCE_SPECIAL:
        return cycles * SPECIAL_LANES / WARP_LANES;
    case RESOURCE_TENSOR:
        return cycles * MAX(throughputs.tensor_flops, 1) * SUSTAINED_TENSOR_SHARE;
    case RESOURCE_L1:
        return cycles;
    case RESOURCE_L2:
        return fmax(cycles * L2_BYTES_PER_CYCLE, 1.2 * gpu->memory_bytes_per_second);
    case RESOURCE_MEMORY:
        return gpu->memory_bytes_per_second;
    case RESOURCE_ATOMICS:
        return hertz / ATOMIC_CYCLES;
    default:
        return cycles * SCHEDULERS;
    }
}

static double latency_seconds(const Gpu *gpu, const Workload *workload) {
    const double *demand = workload->demand.of;
    double multiprocessors = gpu->device.multiprocessors, hertz = gpu->device.clock_mhz * 1e6;
    double memory_share = fmin(demand[RESOURCE_MEMORY] / fmax(demand[RESOURCE_L2], 1), 1);
    double miss_seconds = L2_SECONDS + memory_share * (MEMORY_SECONDS - L2_SECONDS);

    /* A block keeps its place until its slowest warp has ended, and the more warps there are, the slower that is. */
    miss_seconds *= 1 + fmax(workload->block_warps / workload->block_growth - USUAL_BLOCK_WARPS, 0) / DOUBLING_WARPS;
    double block_seconds = BLOCK_START_SECONDS + workload->path_cycles / hertz + workload->path_misses * miss_seconds;

    double waves = workload->blocks / (multiprocessors * workload->resident_blocks);
    double seconds = (workload->is_balanced ? waves : ceil(waves)) * block_seconds;

    /* One slow block holds up the end. */
    double longest_seconds = workload->longest_cycles / hertz + workload->longest_misses * miss_seconds;
    if (!workload->has_even_blocks)
        seconds = fmax(seconds, longest_seconds);

    double dispatch_seconds = workload->blocks / workload->block_growth / multiprocessors * DISPATCH_SECONDS;
    double shortest_seconds = fmin(block_seconds, BLOCK_START_SECONDS + 2 * miss_seconds);
    return fmax(fmax(seconds / workload->overlap, dispatch_seconds), shortest_seconds);
}

Projection project_time(const Gpu *gpu, const Workload *workload) {
    Projection projection = {0};
    double hertz = gpu->device.clock_mhz * 1e6, share = workload->blocks / gpu->device.multiprocessors;
    double imbalance = workload->is_balanced ? 1 : ceil(share) / share;

    double *seconds = projection.of;
    for (Resource resource = 0; resource < RESOURCE_COUNT; resource++)
        seconds[resource] =
            workload->demand.of[resource] / resource_rate(gpu, resource) * (resource < RESOURCE_L2 ? imbalance : 1);

    double port_bytes = workload->demand.of[RESOURCE_L2] / gpu->device.multiprocessors * imbalance;
    seconds[RESOURCE_L2] = fmax(seconds[RESOURCE_L2], port_bytes / PORT_BYTES_PER_CYCLE / hertz);
    projection.latency_seconds = latency_seconds(gpu, workload);

    /* Arithmetic is part of what is issued, and bytes from memory are part of those from the L2 cache. */
    double computing = 0;
    for (Resource resource = 0; resource <= RESOURCE_TENSOR; resource++)
        computing = fmax(computing, seconds[resource]);
    double moving = fmax(fmax(seconds[RESOURCE_L2], seconds[RESOURCE_MEMORY]), seconds[RESOURCE_ATOMICS]);

    projection.least_seconds = fmax(fmax(computing, moving), seconds[RESOURCE_L1]);
    double cubes =
        pow(computing, 3) + pow(moving, 3) + pow(seconds[RESOURCE_L1], 3) + pow(projection.latency_seconds, 3);
    projection.seconds = LAUNCH_SECONDS + cbrt(cubes);
    return projection;
}
