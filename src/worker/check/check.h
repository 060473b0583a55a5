/* The checks of a job. check.c gives their order, and docs/checking.md says what each one finds. */
#ifndef LATHE_WORKER_CHECK_CHECK_H
#define LATHE_WORKER_CHECK_CHECK_H

#include "worker/job.h"

/* Makes every check that the job has not had yet. With a `baseline`, or NULL, its outputs must also agree with those.
 */
bool job_check(Job *job, Job *baseline, Error *err);
/* Compares what the latest launch left with the case's answers, and launches nothing more. */
bool job_check_without_launching(Job *job, Error *err);
/* After each timed launch: checks what the last one leaves, and any that is much faster than those checked so far. */
bool job_check_sample(Job *job, bool is_last, Error *err);
/* Adds to the result how a job that has passed behaves outside its stated ranges. That never fails it. */
bool job_look_beyond_ranges(Job *job, Error *err);

#endif
