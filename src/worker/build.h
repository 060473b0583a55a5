/* The first half of preparing a job: chooses its device, and builds and loads its code. */
#ifndef LATHE_WORKER_BUILD_H
#define LATHE_WORKER_BUILD_H

#include "worker/job.h"

bool job_build(Job *job, CodeKind kind, Error *err);

#endif
