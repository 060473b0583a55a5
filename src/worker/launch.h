/* Runs a job's steps once. */
#ifndef LATHE_WORKER_LAUNCH_H
#define LATHE_WORKER_LAUNCH_H

#include "worker/job.h"

/* Gives every buffer its initial contents. `odd`, or NULL, gets `odd_patterns` in place of the others'. */
bool job_restore(Job *job, Patterns patterns, const Buffer *odd, Patterns odd_patterns, bool again, Error *err);
/* Runs all of the plan's passes, and waits for them. `timeline` may be NULL. What kernels print is kept from the first
 * time, and dropped after that. */
bool job_launch(Job *job, Arena *arena, Timeline *timeline, Error *err);
/* The same, timed on the host's clock from before the first step is queued until the last has ended. */
bool job_launch_for_latency(Job *job, double *elapsed_ns, Error *err);

#endif
