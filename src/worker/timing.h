/* Takes samples until there are enough. Restoring the buffers and clearing the cache come before each one, outside the
 * timed span. Several jobs take turns in an order that changes from round to round, so that neither drift nor position
 * favours one. */
#ifndef LATHE_WORKER_TIMING_H
#define LATHE_WORKER_TIMING_H

#include "worker/job.h"

/* After a failure, `culprit` is the job that it belongs to. */
bool jobs_time(Job **jobs, size_t count, TimingPlan plan, Job **culprit, Error *err);

#endif
