/* Each thread's stack of the driver API's contexts. One stands for its device, and owns what was allocated under it. */
#ifndef LATHE_RUNTIME_CORE_DRIVER_CONTEXT_H
#define LATHE_RUNTIME_CORE_DRIVER_CONTEXT_H

#include "core/context.h"

/* For compat/counters.c. */
typedef struct {
    unsigned serial; /* tells one set of counts from another */
    int launches, different_kernels;
} LaunchCounts;

typedef struct CUctx_st {
    int ordinal;
    LaunchCounts counts;
} DriverContext;

/* NULL if the stack is empty. */
DriverContext *driver_context_current(void);
/* Both also make the device of the new top current. */
cudaError_t driver_context_push(DriverContext *context);
cudaError_t driver_context_pop(void);

#endif
