/* Explains a job's steps, and leaves that in its result as `explanation`. */
#ifndef LATHE_WORKER_EXPLANATION_H
#define LATHE_WORKER_EXPLANATION_H

#include "worker/job.h"

/* `data` is a job of the same case that can be launched, and may be `job` itself; or NULL, and then a step does not see
 * what the earlier ones wrote. A bandwidth of 0 says that the job's times are not an NVIDIA GPU's. */
bool job_explain(Job *job, Job *data, double memory_bytes_per_second, Error *err);

#endif
