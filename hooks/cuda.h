/* The parts of the CUDA hook, as they see each other. */
#ifndef LATHE_HOOKS_CUDA_H
#define LATHE_HOOKS_CUDA_H

#include "device/cuda_driver.h"
#include "hooks.h"

typedef struct {
    CuFunction function; /* or a CUkernel */
    LaunchShape shape;
    CuStream stream;
    void **arguments, **extra;
} CudaLaunch;

/* cuda_launch.c */
bool cuda_record_before(Recording *recording, CuContext context, const char *symbol, const CudaLaunch *launch);
bool cuda_record_after(Recording *recording, CuResult launch_result);
/* Whether the launch only adds a node to a graph. */
bool cuda_is_building_graph(CuStream stream);
/* Asking the driver about every word of a buffer would be slow, so it is asked only near memory that it gave out. */
void cuda_note_allocation(uint64_t address, uint64_t size_bytes);
void cuda_note_texture(uint64_t handle);

#endif
