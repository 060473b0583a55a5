/* Runs launches of the translated back end in the traced form, which records the accesses and sync operations of some
 * blocks. hazard_search.h finds races in such traces; they also show how a kernel uses sectors and banks. */
#ifndef LATHE_DEVICE_TRANSLATED_TRACING_H
#define LATHE_DEVICE_TRANSLATED_TRACING_H

#include "device/device.h"
#include "translate/trace/trace.h"

/* The arguments of Backend's `launch`. */
typedef struct {
    Device *device;
    DeviceQueue *queue;
    Kernel *kernel;
    const LaunchShape *shape;
    const KernelArg *args;
    size_t count;
} PendingLaunch;

/* While one is set, it gets each launch, and must make it by one of the two functions below. NULL removes it. */
typedef bool LaunchInterceptor(void *context, const PendingLaunch *launch, Error *err);
void translated_intercept(Device *device, LaunchInterceptor *interceptor, void *context);

bool translated_launch_plainly(const PendingLaunch *launch, Error *err);

typedef struct {
    /* A launch that needs more is traced in part: blocks at the grid's start, middle and end, and beside the first. */
    size_t max_records;
    uint32_t shared_fill, absent_lane_value; /* as in TraceHeader */
    const uint32_t *only_block;              /* if not NULL, only this block runs, and nothing is recorded */
} TraceOptions;

/* Makes the launch, with the results that it always has, and waits for it. The trace lives in the arena. */
bool translated_launch_traced(const PendingLaunch *launch, TraceOptions options, Arena *arena, LaunchTrace *trace,
                              Error *err);

#endif
