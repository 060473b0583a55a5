/* The cost models that logga's fitnessFunction chooses from. */
#include <math.h>

#include "fuse/compat/logga.h"

static double roofline_model(const Gpu *gpu, const Workload *workload) {
    return 1e6 * roofline_seconds(roofline_nominal(&gpu->device), workload->bytes, workload->flops);
}

/* The members' time, less that of the bytes which fusion saves. */
static double simple_model(const Gpu *gpu, const Workload *workload) {
    double saved_us = memory_us(gpu, workload->unfused_bytes) - memory_us(gpu, workload->bytes);
    return fmax(roofline_model(gpu, workload), workload->unfused_us - saved_us);
}

double sc14_gflops(const DeviceInfo *device, Sc14Kernel kernel) {
    double halo_layers = ceil(kernel.halo / kernel.block_threads);
    double blocking = kernel.active_threads * kernel.active_blocks / ((1 + halo_layers) * kernel.shared_arrays);
    double bandwidth_gbs = device->memory_bytes_per_second / 1e9;
    return blocking * device->multiprocessors * bandwidth_gbs / (8 * kernel.block_threads * kernel.blocks);
}

/* The paper's kernels loop over planes, with one wave of blocks. */
static double sc14_model(const Gpu *gpu, const Workload *workload) {
    if (workload->unfused_us <= 0 || workload->shared_arrays < 1)
        return fmax(roofline_model(gpu, workload), workload->unfused_us);

    Sc14Kernel kernel = {
        .active_threads = workload->block_threads,
        .block_threads = workload->block_threads,
        .halo = workload->halo_points,
        .active_blocks = resident_threads(gpu, workload) / workload->block_threads,
        .blocks = gpu->device.multiprocessors,
        .shared_arrays = workload->shared_arrays,
    };
    return fmax(roofline_model(gpu, workload), workload->flops / sc14_gflops(&gpu->device, kernel) / 1e3);
}

CostModel *const fitness_functions[FITNESS_FUNCTION_COUNT] = {roofline_model, simple_model, sc14_model, lathe_model};
