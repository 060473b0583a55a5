/* The checks that need no reference. They rest on one idea: a right kernel's results depend on its inputs alone. So it
 * is launched twice, with NaNs and then with finite numbers in every byte that is no input (outputs and guards). An
 * element that keeps both fill patterns was never written. Any other difference is either drift, which a third launch
 * shows, or a read of a fill pattern, which is traced by changing one pattern at a time. */
#ifndef LATHE_WORKER_CHECK_FILL_PATTERNS_H
#define LATHE_WORKER_CHECK_FILL_PATTERNS_H

#include "memory/scan.h"
#include "worker/job.h"

/* Launches on the NaN patterns, and keeps the results as each buffer's `first`. */
bool job_launch_first(Job *job, Error *err);
/* After job_launch_first. From then on, an output that only has a size starts as zeros, as its user would expect. */
bool job_check_fill_patterns(Job *job, Error *err);
/* Side 0 is the guard before the buffer. `effect` says which results the read decides. Returns the finding, or NULL. */
json_t *job_report_read_of_guard(Job *job, const Buffer *buffer, int side, const char *effect);
/* Compares what a buffer holds now with its `first`. */
Scan scan_against_first(const Buffer *buffer);

typedef enum { REPEAT_EXACT, REPEAT_CLOSE, REPEAT_DRIFTS } Repeat;

/* After another launch on the NaN patterns. */
bool job_check_drift(Job *job, Buffer *buffer, Repeat *repeat, Error *err);

#endif
