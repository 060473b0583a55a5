/* What a capture does with the calls that the hooks see: counts launches, and decides when to record. Whatever fails
 * here, the application goes on as it would have. */
#ifndef LATHE_CAPTURE_WATCH_H
#define LATHE_CAPTURE_WATCH_H

#include "capture/app.h"
#include "capture/record/order.h"

/* Whether launches count now: inside the named range, and not after cudaProfilerStop. */
bool watch_is_counting(void);
/* Returns the launch's number among its kernel's, or 0 if it does not count. */
uint64_t watch_before_launch(const AppLaunch *launch);
/* On the same thread, after every watch_before_launch. `failure` is NULL if the launch was queued. */
void watch_after_launch(const Error *failure);

/* Whether one of the next launches of a kernel, which a graph is about to make, may have to be recorded. `graph_runs`
 * is how often that graph has counted before. */
bool watch_may_record(const KernelTally *kernel, size_t launch_count, uint64_t graph_runs);
/* Around a graph whose nodes are launched one by one. */
void watch_graph_begin(size_t launch_count);
void watch_graph_end(void);

/* The calls below matter only while this is true. */
bool watch_is_recording_steps(void);
/* Before the transfer is queued. It has `rows` rows, each of `transfer.size_bytes`. */
void watch_transfer(AppTransfer transfer, size_t rows, size_t to_pitch, size_t from_pitch);
void watch_sync(Sync kind, const AppQueue *queue, const void *event);
/* Work that a case cannot hold. */
void watch_unsupported(const char *call);

/* The named NVTX range begins or ends; cudaProfilerStart or cudaProfilerStop is called. */
void watch_range(bool begins);
void watch_profiler(bool starts);
/* Ends a process's watch of itself, as the end of a range does, and forgets what was seen. */
void watch_reset(void);

#endif
