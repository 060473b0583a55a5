/* A Python reference computes in the case's own types, so it has rounding errors too: of TF32 products, say, or of a
 * long chain in bfloat16. Its answer for inputs in FP64 shows their size, and a kernel may be as far off. */
#ifndef LATHE_WORKER_CHECK_CALIBRATION_H
#define LATHE_WORKER_CHECK_CALIBRATION_H

#include "worker/check/reference.h"
#include "worker/check/tolerance.h"

/* Whether a difference of this size in the 2-norm is worth an answer in FP64. `reference` may be NULL. */
bool calibration_may_help(const Comparison *comparison, const Reference *reference, double relative_error);
/* A Python reference's own error in the 2-norm, or 0 where that cannot be learnt. */
bool calibration_measure(const Comparison *comparison, Reference *reference, double *error, Error *err);
/* Widens the tolerances, if the reference can answer in FP64 and its own errors need that. */
bool comparison_calibrate(Comparison *comparison, Reference *reference, Error *err);

#endif
