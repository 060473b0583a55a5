/* A job whose one step is a Python callable. The interpreter that serves it borrows the job's buffers for each call,
 * and times the call itself, since only its process can see the callable's work. All else is as for a kernel. */
#ifndef LATHE_WORKER_CALLABLE_H
#define LATHE_WORKER_CALLABLE_H

#include "worker/job.h"

/* In place of the rest of job_build. The job lies where the callable's arrays do: on a CUDA device, or on the host. */
bool job_build_callable(Job *job, Origin origin, Error *err);
/* `timeline` may be NULL. */
bool job_call_callable(Job *job, Arena *arena, Timeline *timeline, Error *err);

#endif
