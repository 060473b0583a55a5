/* A captured case has memory before and after a launch, and that alone does not say what the kernel must write: after a
 * warm-up the answer is there before, and a buffer may hold other tensors too. So the original kernel is launched on
 * memory in which every value is disturbed. What it overwrites, a replacement must write; the rest must keep its bits.
 */
#ifndef LATHE_WORKER_CHECK_CAPTURED_H
#define LATHE_WORKER_CHECK_CAPTURED_H

#include "worker/job.h"

/* `original` gets NULL if the job is the original itself, or if that cannot be built here. */
bool job_open_original(Job *job, Job **original, Error *err);
/* After the answers are gathered. Each buffer's mask becomes the elements that the original writes. */
bool job_check_writes(Job *job, Job *original, Error *err);

#endif
