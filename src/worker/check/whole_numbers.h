/* Learns how the whole numbers that a case gives one by one may be shuffled: see memory/shuffle.h. */
#ifndef LATHE_WORKER_CHECK_WHOLE_NUMBERS_H
#define LATHE_WORKER_CHECK_WHOLE_NUMBERS_H

#include "worker/job.h"

/* Sets `shuffle` in those of the job's buffers that can have one. */
bool job_plan_shuffles(Job *job, Buffers given, Error *err);

#endif
