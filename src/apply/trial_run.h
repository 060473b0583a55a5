/* Checks a replacement against the original, inside the application, on the launches at hand. The replacement runs on
 * copies of the memory that it may write and the original on the application's own, so the application goes on with
 * the original's results whatever the replacement does. */
#ifndef LATHE_APPLY_TRIAL_RUN_H
#define LATHE_APPLY_TRIAL_RUN_H

#include "apply/instance.h"

typedef enum {
    TRIAL_AGREES,
    TRIAL_DIFFERS,
    TRIAL_INCONCLUSIVE, /* the original changed nothing, or worked on zeros, so much else would have agreed too */
    TRIAL_IMPOSSIBLE,
    TRIAL_FAULTED, /* the replacement did */
} TrialVerdict;

/* `err` says why for all but TRIAL_AGREES. `launched_count` is how many of the original launches were made. */
TrialVerdict trial_run(Instance *instance, const Match *match, size_t *launched_count, Error *err);

#endif
