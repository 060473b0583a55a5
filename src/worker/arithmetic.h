/* Which arithmetic a job's operations are done in, and so which of the device's peaks applies to it. */
#ifndef LATHE_WORKER_ARITHMETIC_H
#define LATHE_WORKER_ARITHMETIC_H

#include "worker/job.h"

/* Sets the result's `arithmetic`, if the case states its flops. */
void job_describe_arithmetic(Job *job);

#endif
