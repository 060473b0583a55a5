/* The parts of a result that say what was launched: steps, the kernels' use of the device, and arguments. */
#ifndef LATHE_WORKER_RESULT_FIELDS_H
#define LATHE_WORKER_RESULT_FIELDS_H

#include "worker/job.h"

void job_describe_steps(Job *job);
/* A back end that builds lazily does so here. */
bool job_describe_usage(Job *job, Error *err);
void job_describe_arguments(Job *job);
/* The argument's row, which is added if it is absent. */
json_t *job_argument_result(Job *job, const char *name);

#endif
