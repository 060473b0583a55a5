/* Before the application starts: checks a replacement against its capture, times the two, and describes the
 * replacement for the hooks. */
#ifndef LATHE_APPLY_PREPARE_H
#define LATHE_APPLY_PREPARE_H

#include "apply/replacement.h"
#include "runner/runner.h"

typedef struct {
    const char *name; /* as the user gave it */
    Case subject;
    bool assumes_no_nans;

    json_t *result; /* of its check; NULL before */
    json_t *description;
    Replacement replacement;
    double original_ns, new_ns; /* of one run of the pattern and of the new steps; 0 where unknown */
} PreparedReplacement;

/* Fills in all but the first three fields. A failed check is STATUS_CHECK_FAILED, with the findings in `result`. */
bool replacement_prepare(Arena *arena, PreparedReplacement *prepared, DeviceChoice device, Error *err);

#endif
