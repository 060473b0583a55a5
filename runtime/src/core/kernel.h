/* A kernel's launch, its limits, and how many of its blocks run at once. */
#ifndef LATHE_RUNTIME_CORE_KERNEL_H
#define LATHE_RUNTIME_CORE_KERNEL_H

#include "core/module.h"

/* A launch with its arguments' bytes, each at the offset that CUDA's rules of alignment give. */
typedef struct {
    ImageSymbol *symbol;
    LaunchShape shape;
    size_t parameter_bytes;
    _Alignas(16) char parameters[];
} KernelLaunch;

/* The code for a kernel that the back end refuses. The cause would repeat at every launch, so it is printed once. */
cudaError_t kernel_refusal(ImageSymbol *symbol, const Error *err);
/* Whether a shape is within CUDA's limits. */
bool kernel_shape_is_valid(const LaunchShape *shape);
/* Checks a shape against CUDA's limits and the kernel's. */
cudaError_t kernel_check_shape(ImageSymbol *symbol, const Kernel *kernel, const LaunchShape *shape);
/* Whether it calls grid_group::sync. */
bool kernel_syncs_grid(ImageSymbol *symbol, const Kernel *kernel);

cudaError_t kernel_attributes(ImageSymbol *symbol, struct cudaFuncAttributes *attributes);
cudaError_t kernel_set_attribute(ImageSymbol *symbol, enum cudaFuncAttribute attribute, int value);
cudaError_t kernel_occupancy(ImageSymbol *symbol, int block_threads, size_t shared_bytes, int *blocks);

/* The block size that keeps most threads resident, the larger of equals, and the grid that then fills the device. */
typedef size_t SharedBytesOfBlock(void *data, int block_threads);
cudaError_t kernel_best_block(ImageSymbol *symbol, int limit, SharedBytesOfBlock *shared_bytes, void *data, int *grid,
                              int *block);

#endif
