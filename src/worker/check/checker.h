/* The case's checker: a host function that accepts or rejects what a launch left. */
#ifndef LATHE_WORKER_CHECK_CHECKER_H
#define LATHE_WORKER_CHECK_CHECKER_H

#include "worker/job.h"

/* Adds its complaint, if the case has a checker and that has one, as a finding. */
bool job_run_checker(Job *job, Error *err);
/* Leaves the result alone, notes included. `complaint` gets NULL if the checker accepts. */
bool job_ask_checker(Job *job, const char **complaint, Error *err);
void job_report_complaint(Job *job, const char *complaint);

#endif
