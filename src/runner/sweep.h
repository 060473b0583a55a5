/* Checks a case at the sizes where kernels go wrong: 1, primes, and either side of a warp, a block and a tile. */
#ifndef LATHE_RUNNER_SWEEP_H
#define LATHE_RUNNER_SWEEP_H

#include "runner/runner.h"

typedef struct {
    const Case *subject;
    const TrialOptions *options;
    Strings names;                                     /* arguments, lets or macros, swept one after the other */
    void (*progress)(const char *name, uint64_t size); /* or NULL */
} SweepRequest;

typedef struct {
    json_t *records; /* for each name that was reached: `name`, `tried`, `skipped` and `smallest_failing` */
    Trial *failed;   /* of the smallest size that failed, or of a case that cannot be planned; else NULL */
} SweepOutcome;

/* Fails for a name that the case lacks, or that has no other size which can be run. */
bool sweep_case(Arena *arena, Runner *runner, const SweepRequest *request, SweepOutcome *outcome, Error *err);

#endif
