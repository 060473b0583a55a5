/* Exactly the launches that were asked for, with only the checks that need no further one. */
#ifndef LATHE_WORKER_BARE_LAUNCH_H
#define LATHE_WORKER_BARE_LAUNCH_H

#include "worker/job.h"

bool job_launch_bare(Job *job, unsigned count, bool timed, Error *err);

#endif
