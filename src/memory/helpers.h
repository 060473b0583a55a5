/* Lathe's own kernels (kernels/elements.cu), which generate and check large buffers where they lie on a GPU. */
#ifndef LATHE_MEMORY_HELPERS_H
#define LATHE_MEMORY_HELPERS_H

#include "memory/span.h"

enum { HELPER_THREADS = 128 * 1024, HELPER_FOLD_GROUP = 64 };

typedef enum { HELPER_MAKE, HELPER_SUM, HELPER_SCAN, HELPER_FOLD, HELPER_FILL_SHARED, HELPER_COUNT } Helper;

typedef struct Helpers {
    Kernel *kernels[HELPER_COUNT];
    MemorySpan partials; /* a result for each thread */
    MemorySpan folded;   /* and one for each HELPER_FOLD_GROUP threads */
} Helpers;

/* Whether kernels should work on this span, rather than the host. */
bool helpers_suit(MemorySpan span);
/* Leaves the kernels in the disk cache, for a process that should start no compiler. */
bool helpers_precompile(Arena *arena, const DeviceInfo *info, Error *err);
/* Builds and loads the kernels on the first call. */
const Helpers *helpers_load(DeviceState *device_state, Error *err);
bool helpers_launch(DeviceState *device_state, Helper helper, const KernelArg *args, size_t count, Error *err);
/* Leaves a pattern of two bytes in the multiprocessors' shared memory, where the next kernel finds it. */
bool helpers_fill_shared(DeviceState *device_state, uint16_t pattern, Error *err);

static inline KernelArg span_arg(const MemorySpan *span) {
    return (KernelArg){.kind = ARG_MEMORY, .memory = &span->memory, .offset_bytes = span->offset_bytes};
}

#define VALUE_ARG(value) ((KernelArg){.kind = ARG_BYTES, .bytes = &(value), .size_bytes = sizeof(value)})

#endif
