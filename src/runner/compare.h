/* Runs several cases against each other. */
#ifndef LATHE_RUNNER_COMPARE_H
#define LATHE_RUNNER_COMPARE_H

#include "runner/runner.h"

/* Checks each trial, and with `must_agree` holds its outputs against the first one's. Those that pass are then timed in
 * turn, so that their samples pair up, unless the first has failed or is the only one left. */
void trials_compare(Trial *const *trials, size_t count, bool must_agree);

#endif
