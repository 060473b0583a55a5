/* Where a result jumps, as in a quantiser, an argmax or a test against a threshold, one rounding decides on which side
 * a value lands. A right kernel then differs from the reference in a few values, by far more than any tolerance. */
#ifndef LATHE_WORKER_CHECK_EDGES_H
#define LATHE_WORKER_CHECK_EDGES_H

#include "worker/check/reading.h"
#include "worker/check/reference.h"

/* Whether there are few enough wrong values for rounding to be their cause. */
bool edges_may_explain(const Job *job, const Comparison *comparison, const Tally *tally);
/* Whether every wrong value that the scan of the first launch finds lies on such an edge: it is right once the inputs
 * move by a few roundings, and wrong again when they move back. It leaves the job on some other draw. */
bool edges_explain(Job *job, Reference *reference, const Comparison *comparison, const Scan *scan, bool *is_explained,
                   Error *err);

typedef struct {
    const Comparison *comparison;
    Reading first;
} Discrepancy;

typedef LIST(Discrepancy) Discrepancies;

/* The same question for the wrong values on a further draw, whose inputs near zero no nudge moves far enough: they are
 * lost in the sum of floor((x + 1) * 5), and exp(x) makes them equal. It uses up the list. */
bool edges_near_zero_explain(Job *job, Reference *reference, Draw draw, Discrepancies values, bool *is_explained,
                             Error *err);

#endif
