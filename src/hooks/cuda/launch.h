/* The driver's kernels and launches, in the terms of capture/app.h. */
#ifndef LATHE_HOOKS_CUDA_LAUNCH_H
#define LATHE_HOOKS_CUDA_LAUNCH_H

#include "capture/app.h"
#include "hooks/cuda/launch_call.h"

typedef struct {
    size_t offset_bytes, size_bytes;
} ParameterSlot;

typedef struct {
    AppKernel kernel;
    unsigned generation;
    size_t count;
    ParameterSlot parameters[];
} CudaKernel;

extern const AppBackend cuda_app_backend;

/* NULL for a handle that is no kernel's, or where launches cannot be watched. */
CudaKernel *cuda_kernel(CuFunction function);
/* A module has been unloaded, so any handle may now mean another kernel. */
void cuda_forget_kernels(void);
/* The function of a handle in the current context, and its module. */
bool cuda_find_function(CuFunction handle, CuFunction *function, CuModule *module, Error *err);

AppQueue cuda_queue(CuContext context, CuStream stream, bool is_per_thread);
AppQueue cuda_current_queue(CuStream stream, bool is_per_thread);
/* The stream that does a queue's work on this thread. */
CuStream cuda_stream_of(const AppQueue *queue);
/* Whether work on the queue only adds nodes to a graph. */
bool cuda_is_building_graph(const AppQueue *queue);
/* Why the device cannot be waited for now, or NULL. */
const char *cuda_obstacle(void);

/* `arguments` has room for the kernel's. Fails for a call without its arguments. */
bool cuda_describe_launch(const LaunchCall *call, CudaKernel *kernel, AppQueue queue, AppArgument *arguments,
                          AppLaunch *launch);

#endif
