#include "fuse/search/projection.h"

#include <math.h>

const Gpu default_gpu = {"NVIDIA H100 SXM", 132, 1755, 3000, 50 << 20, 65536, 228 << 10, 3};

enum { LANES = 128, MOST_THREADS = 2048, MOST_REGISTERS = 255 };

static const double issue_efficiency = 0.8; /* of the peak rate, as stencil kernels reach it */
static const double l2_speedup = 1.8;       /* over device memory */
static const double unhidden_share = 0.25;  /* of the limits that do not bind, which still shows in the time */
static const double ample_threads = 1024;   /* on a multiprocessor, to keep memory busy */

static double resident_threads(const Gpu *gpu, const Workload *workload) {
    double blocks =
        fmin(MOST_THREADS, gpu->registers / fmin(workload->registers, MOST_REGISTERS)) / workload->block_threads;
    if (workload->shared_bytes > 0)
        blocks = fmin(blocks, gpu->shared_bytes / workload->shared_bytes);
    return fmax(1, floor(blocks)) * workload->block_threads;
}

static double memory_us(const Gpu *gpu, double bytes) {
    return bytes / gpu->bandwidth_gbs / 1e3;
}

static double roofline_us(const Gpu *gpu, const Workload *workload) {
    return fmax(memory_us(gpu, workload->bytes), workload->flops / (2 * LANES * gpu->multiprocessors * gpu->clock_mhz));
}

static double simple_us(const Gpu *gpu, const Workload *workload) {
    return fmax(roofline_us(gpu, workload),
                workload->unfused_us - memory_us(gpu, workload->unfused_bytes - workload->bytes));
}

double sc14_gflops(const Gpu *gpu, Sc14Kernel kernel) {
    double halo_layers = ceil(kernel.halo / kernel.block_threads);
    double blocking = kernel.active_threads * kernel.active_blocks / ((1 + halo_layers) * kernel.shared_arrays);
    return blocking * gpu->multiprocessors * gpu->bandwidth_gbs / (8 * kernel.block_threads * kernel.blocks);
}

/* The paper's kernels loop over planes, with one wave of blocks. */
static double sc14_us(const Gpu *gpu, const Workload *workload) {
    if (workload->unfused_us <= 0 || workload->shared_arrays < 1)
        return fmax(roofline_us(gpu, workload), workload->unfused_us);
    Sc14Kernel kernel = {workload->block_threads, workload->block_threads,
                         workload->halo_points,   resident_threads(gpu, workload) / workload->block_threads,
                         gpu->multiprocessors,    workload->shared_arrays};
    return fmax(roofline_us(gpu, workload), workload->flops / sc14_gflops(gpu, kernel) / 1e3);
}

static double lathe_us(const Gpu *gpu, const Workload *workload) {
    double spilled = fmax(0, workload->registers - MOST_REGISTERS);
    double memory = workload->bytes < gpu->l2_bytes / 4 ? 0 : memory_us(gpu, workload->bytes);
    double cache = memory_us(gpu, fmax(workload->cache_bytes, workload->bytes)) / l2_speedup;
    double issue = (workload->slots + 16 * spilled * workload->points) /
                   (issue_efficiency * LANES * gpu->multiprocessors * gpu->clock_mhz);
    memory = fmax(memory, cache);
    double starvation = pow(fmax(1, ample_threads / resident_threads(gpu, workload)), 0.3);
    return (fmax(memory, issue) + unhidden_share * fmin(memory, issue)) * starvation;
}

double project_us(const Gpu *gpu, Model model, const Workload *workload) {
    static double (*const models[MODEL_COUNT])(const Gpu *, const Workload *) = {roofline_us, simple_us, sc14_us,
                                                                                 lathe_us};
    return gpu->launch_us + models[model](gpu, workload);
}
