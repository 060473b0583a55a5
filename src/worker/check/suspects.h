/* Decides whether the largest errors on the case's own inputs are faults or rounding. */
#ifndef LATHE_WORKER_CHECK_SUSPECTS_H
#define LATHE_WORKER_CHECK_SUSPECTS_H

#include "worker/check/reading.h"
#include "worker/check/reference.h"

/* Why a value may be wrong. */
typedef enum {
    CHARGE_GROSS = 1,  /* it is outside the buffer's tolerance, and its terms are not large enough to explain that */
    CHARGE_CHANGE = 2, /* the change from its initial value is wrong */
    CHARGE_SMALL = 4,  /* it is always far smaller than its neighbours, and wrong at its own scale */
    CHARGE_SYSTEMATIC = 8, /* it has a small error that rounding does not explain, the same way as the others */
} Charge;

typedef struct {
    const Comparison *comparison;
    Reading first;
    unsigned charges;
    bool has_reference; /* which can answer for nudged inputs */
    bool is_widespread; /* much of the buffer is inexact at its own scale */

    /* Evidence. Each of these can only grow in the value's favour. */
    double usual;     /* its magnitude on other inputs, or that of its column, row or member */
    double condition; /* how far it moves for a given share by which the inputs move: the size of its terms */
    double noise;     /* how far its error moves then */
    bool follows;     /* it moves in proportion to the expected value */
} Suspect;

typedef LIST(Suspect) Suspects;

/* Adds the ranked values that may be wrong, in any of the `charges`. */
bool suspects_add(Job *job, Suspects *suspects, Suspect model, const Scan *scan, const Ranking *ranking, Error *err);
/* Drops all charges but CHARGE_GROSS, which needs no further evidence to stand. */
void suspects_keep_gross(Suspects *suspects);
/* Launches on other inputs until the suspects are cleared or the evidence is in. Those that remain are wrong.
 * `reference` may be NULL. It leaves the job on some other draw. */
bool suspects_weigh(Job *job, Suspects *suspects, Reference *reference, Error *err);

#endif
