/* Makes a kernel record its accesses to shared memory, and its sync operations, while it runs on an NVIDIA GPU. The
 * records become the same trace that translated kernels give on a CPU, so one analysis finds the races in both. */
#ifndef LATHE_WORKER_CHECK_SHARED_TRACE_H
#define LATHE_WORKER_CHECK_SHARED_TRACE_H

#include "memory/span.h"
#include "translate/trace/trace.h"

typedef struct {
    const char *symbol;
    uint32_t block_threads; /* the most of any launch */

    /* Filled in by shared_trace_instrument. */
    const char *variable; /* of the new module, which receives the records; NULL if the kernel cannot be traced */
    TraceSites sites;
    bool has_signals;
} TracedKernel;

typedef LIST(TracedKernel) TracedKernels;

/* PTX with these kernels alone, or NULL if none of them can be traced. */
const char *shared_trace_instrument(Arena *arena, const char *ptx, const char *path, TracedKernels kernels);
/* The trace of the kernel's first launch: its first two blocks, a middle one and the last. */
bool shared_trace_read(Arena *arena, const TracedKernel *kernel, MemorySpan variable, LaunchTrace *trace, Error *err);

#endif
