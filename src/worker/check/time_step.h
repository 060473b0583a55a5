/* An output that is nearly a copy of an input, as after one time step from one array into another. Its tolerance may
 * be larger than the whole step, so it is also judged as an update of that input. */
#ifndef LATHE_WORKER_CHECK_TIME_STEP_H
#define LATHE_WORKER_CHECK_TIME_STEP_H

#include "worker/check/tolerance.h"

/* Sets `step` to a copy of the comparison with that input as its `predecessor`, or to NULL if there is no such input.
 * The buffers must hold the case's own inputs. */
bool comparison_as_time_step(Job *job, const Comparison *comparison, Comparison **step, Error *err);

#endif
