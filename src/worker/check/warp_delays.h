/* On NVIDIA's GPUs a missing barrier often does no harm in a test, since a block's warps happen to keep step. So the
 * kernel is loaded again with a random sleep for each warp, at its start and after each barrier. Warps then pass
 * through each stretch between barriers in any order, and a right kernel's results stay the same. That module
 * also records the accesses to shared memory (shared_trace.h), which shows the races that change no result. */
#ifndef LATHE_WORKER_CHECK_WARP_DELAYS_H
#define LATHE_WORKER_CHECK_WARP_DELAYS_H

#include "worker/job.h"

/* Does nothing on other devices, for kernels without shared memory, or where the driver refuses the changed code. */
bool job_check_warp_order(Job *job, Error *err);

#endif
