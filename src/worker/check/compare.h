/* Holds what the first launch left against answers for the case's own inputs, and says how they differ. */
#ifndef LATHE_WORKER_CHECK_COMPARE_H
#define LATHE_WORKER_CHECK_COMPARE_H

#include "worker/check/reference.h"
#include "worker/check/tolerance.h"

typedef LIST(Comparison *) Comparisons;

typedef enum {
    COMPARE_MEASURE,  /* gives no verdict */
    COMPARE_PLAIN,    /* by the buffers' tolerances, with no further launch */
    COMPARE_QUICK,    /* also excuses values whose terms cancel */
    COMPARE_THOROUGH, /* also holds values to their own scales */
} CompareDepth;

/* Fills in `comparisons`. `reference`, or NULL, can answer for other inputs. It may leave the job on another draw. */
bool job_compare(Job *job, Answers answers, Reference *reference, CompareDepth depth, Comparisons *comparisons,
                 Error *err);
/* What the buffer holds now. */
bool job_compare_latest(Job *job, const Comparison *comparison, Error *err);

#endif
