/* Projects a kernel's run time from counts alone. */
#ifndef LATHE_FUSE_SEARCH_PROJECTION_H
#define LATHE_FUSE_SEARCH_PROJECTION_H

#include "fuse/search/search.h"

typedef struct {
    const char *name;
    double multiprocessors, clock_mhz, bandwidth_gbs, l2_bytes, registers, shared_bytes, launch_us;
} Gpu;

extern const Gpu default_gpu;

typedef enum { MODEL_ROOFLINE, MODEL_SIMPLE, MODEL_SC14, MODEL_LATHE, MODEL_COUNT } Model;

typedef struct {
    double bytes;       /* to and from device memory */
    double cache_bytes; /* from L2, where neighbours in other blocks are read again */
    double slots;       /* instructions issued, over all threads */
    double flops, points;
    double registers, shared_bytes, block_threads;
    double shared_arrays, halo_points; /* arrays that several members use; a block's halo */
    double unfused_us, unfused_bytes;  /* of its members as they are; 0 for a kernel that stays as it is */
} Workload;

double project_us(const Gpu *gpu, Model model, const Workload *workload);

/* The bound of Wahib and Maruyama's "Scalable Kernel Fusion for Memory-Bound GPU Applications" (SC14), in GFLOPS. */
typedef struct {
    double active_threads, block_threads, halo, active_blocks, blocks, shared_arrays;
} Sc14Kernel;

double sc14_gflops(const Gpu *gpu, Sc14Kernel kernel);

/* A made-up stencil program of `count` kernels, to try the search on. */
Problem generated_problem(Arena *arena, size_t count, uint64_t seed, Model model);

#endif
