/* Checks a kernel on other inputs inside the ranges that its case states (memory/draws.h), as long as the budget lasts.
 */
#ifndef LATHE_WORKER_CHECK_FURTHER_DRAWS_H
#define LATHE_WORKER_CHECK_FURTHER_DRAWS_H

#include "worker/check/compare.h"

/* Each of these leaves the job on some other draw. `comparisons` are those for the case's own inputs. */
bool job_check_draws(Job *job, Reference *reference, Comparisons comparisons, Error *err);
/* `has_run` stays false if the reference has no answer for that draw. */
bool job_check_draw(Job *job, Reference *reference, Comparisons comparisons, Draw draw, bool *has_run, Error *err);
/* A checker's own tolerances may not suit special inputs, so it only gets others of the stated kind. */
bool job_check_draws_by_checker(Job *job, Error *err);

#endif
