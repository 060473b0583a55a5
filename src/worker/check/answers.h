/* What a case says is right for its own inputs: its expected values, and its reference's answers. */
#ifndef LATHE_WORKER_CHECK_ANSWERS_H
#define LATHE_WORKER_CHECK_ANSWERS_H

#include "worker/job.h"

/* Fills in the job's `answers`, and its `reference` if it has one. */
bool job_gather_answers(Job *job, Error *err);

#endif
