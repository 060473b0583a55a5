/* Which elements of a buffer count. */
#ifndef LATHE_WORKER_CHECK_MASKS_H
#define LATHE_WORKER_CHECK_MASKS_H

#include "worker/job.h"

/* Gives each buffer that has a condition its mask. */
bool job_set_masks(Job *job, Error *err);

#endif
