/* Finds kernels that carry something over from one launch to the next: an answer, or a counter that is never reset. */
#ifndef LATHE_WORKER_CHECK_KEPT_STATE_H
#define LATHE_WORKER_CHECK_KEPT_STATE_H

#include "worker/check/compare.h"

/* Each of these may leave the job on some other draw. */

/* Launches twice without resetting the module's own variables, as a program would. */
bool job_check_variables(Job *job, Error *err);
/* For inputs that cannot be drawn anew: results must move when the inputs are nudged and the reference's do. */
bool job_check_results_move(Job *job, Reference *reference, Comparisons comparisons, Error *err);
/* After timing: inputs that the kernel has not seen must not take far longer than those that it was timed on. */
bool job_check_timed_work(Job *job, Error *err);

#endif
