/* Random floats never equal the 6 in `x < 6`, so no draw tells that test from `x <= 6`. This finds such numbers. */
#ifndef LATHE_WORKER_CHECK_THRESHOLDS_H
#define LATHE_WORKER_CHECK_THRESHOLDS_H

#include "worker/job.h"

/* The constants, arguments and fixed inputs that the job's CUDA kernels compare with floats just as they were loaded.
 * No rounding comes before such a test, so a right kernel takes the reference's side even at the threshold itself. */
bool job_find_thresholds(Job *job, Thresholds *thresholds, Error *err);

#endif
