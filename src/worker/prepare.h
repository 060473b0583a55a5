/* The second half of preparing a job, after job_build: binds its arguments, and gets its memory, views and queues. */
#ifndef LATHE_WORKER_PREPARE_H
#define LATHE_WORKER_PREPARE_H

#include "worker/job.h"

bool job_prepare(Job *job, Error *err);

#endif
