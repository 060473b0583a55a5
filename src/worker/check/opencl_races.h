/* For OpenCL C, on any device: a few work-groups are run on the host, as clang compiles them for a GPU, and their trace
 * is searched. A CPU's driver hides a missing barrier, and a GPU shows it only now and then. */
#ifndef LATHE_WORKER_CHECK_OPENCL_RACES_H
#define LATHE_WORKER_CHECK_OPENCL_RACES_H

#include "worker/job.h"

/* Adds a finding for each race, barrier that only some work-items reach, write outside local memory, and unwritten
 * value in local memory that reaches a result. The job's buffers need restoring afterwards. */
bool job_check_opencl_races(Job *job, Error *err);

#endif
