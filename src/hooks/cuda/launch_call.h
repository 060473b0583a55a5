/* A call of one of the driver's launch functions. liblathe_interpose hands these to liblathe_capture. */
#ifndef LATHE_HOOKS_CUDA_LAUNCH_CALL_H
#define LATHE_HOOKS_CUDA_LAUNCH_CALL_H

#include "hooks/cuda/driver.h"

typedef struct {
    CuLaunchConfig config;
    CuFunction function; /* or a CUkernel */
    void **arguments, **extra;
    bool is_cooperative; /* by the function that was called, rather than by an attribute */
    bool is_per_thread;  /* the null stream is the thread's own */
} LaunchCall;

/* Each returns true if the call is dealt with, and false if the driver is to get it. */
__attribute__((visibility("default"))) bool lathe_take_launch(const LaunchCall *call);
__attribute__((visibility("default"))) bool lathe_take_graph_launch(CuGraphExec exec, CuStream stream,
                                                                    bool is_per_thread, CuResult *result);

#endif
