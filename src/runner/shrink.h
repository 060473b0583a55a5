/* After a failed check: looks for the smallest sizes at which the case fails in the same way, and saves that case. */
#ifndef LATHE_RUNNER_SHRINK_H
#define LATHE_RUNNER_SHRINK_H

#include "runner/runner.h"

/* Adds `smallest_failure` to the result, unless no file can be written. With a `runner` of NULL it tries no sizes. */
void save_smallest_failure(Runner *runner, const Case *subject, const TrialOptions *options, json_t *result);

#endif
