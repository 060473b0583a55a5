/* Queues one step of a plan: a kernel, a host function's work, a copy or a fill. */
#ifndef LATHE_WORKER_STEPS_H
#define LATHE_WORKER_STEPS_H

#include "worker/job.h"

bool job_enqueue_step(Job *job, const Step *step, Error *err);

#endif
