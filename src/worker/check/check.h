/* The checks of a job. docs/checking.md says what each one finds. */
#ifndef LATHE_WORKER_CHECK_CHECK_H
#define LATHE_WORKER_CHECK_CHECK_H

#include "memory/elements.h"
#include "worker/job.h"

/* fill_patterns.c */
bool job_check(Job *job, Job *baseline, Error *err);
/* What the latest launch left in the buffers. */
bool job_check_latest(Job *job, Error *err);

/* guards.c: the guards, and the inputs that must not change. */
bool job_inspect_memory(Job *job, Error *err);

/* answers.c */
/* Gathers what the case says is right: its reference's answers and its expected files. */
bool job_gather_answers(Job *job, Error *err);
bool job_run_checker(Job *job, Error *err);

/* tolerance.c */
enum { FEW_VALUES = 4 }; /* fewer cannot show their own scale */
/* Sets a buffer's tolerances, from the case and from the size of the values in `typical`. */
bool job_set_tolerance(Job *job, Buffer *buffer, MemorySpan typical, const Layout *layout, Error *err);
/* After a scan has passed. */
bool job_check_small_members(Job *job, const Buffer *buffer, Scan scan, Error *err);
bool job_may_have_cancelled(Job *job, const Buffer *buffer, const Tally *tally);
/* Launches on other inputs, to set the buffer's `usual_magnitude`. */
bool job_learn_usual_magnitude(Job *job, Buffer *buffer, Error *err);

/* masks.c */
bool job_set_masks(Job *job, Error *err);

/* compare.c */
/* Compares the first launch's results with an answer, or with `latest` what the buffer holds now. */
bool job_compare(Job *job, const Answer *answer, bool latest, Error *err);

#endif
