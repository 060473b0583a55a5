/* Looks for writes where there should be none: in a buffer's guards, and in an input that is const. */
#ifndef LATHE_WORKER_CHECK_GUARDS_H
#define LATHE_WORKER_CHECK_GUARDS_H

#include "worker/job.h"

/* After a launch. Until the job counts as checked, this also notes which buffers the kernel changes. */
bool job_inspect_memory(Job *job, Error *err);

#endif
