/* How close a buffer's values must be to an answer, as far as its type and the size of its values say. suspects.c
 * refines this for single elements. */
#ifndef LATHE_WORKER_CHECK_TOLERANCE_H
#define LATHE_WORKER_CHECK_TOLERANCE_H

#include "memory/scan.h"
#include "worker/job.h"

/* The scale of one lane of a buffer. */
typedef struct {
    bool is_float;
    bool is_stated;  /* the case gives a tolerance, which is then final */
    double unit;     /* the relative error of one rounding */
    double fine;     /* the relative error that a short computation stays within, fast intrinsics included */
    double smallest; /* the type's smallest normal number */
    double typical;  /* the median magnitude of the expected values */
    double largest;  /* of a sample of them */
    double change;   /* the root mean square of the expected change, where the buffer is also an input */
} LaneScale;

/* One buffer against one answer. */
typedef struct Comparison {
    Buffer *buffer;
    Answer answer;
    const Layout *layout; /* the buffer's, or the answer's where the buffer has no type */
    LaneScale *scales;    /* for each lane */
    Tolerance *tolerances;
    const Buffer *predecessor; /* an input that stands for the buffer's initial values, or NULL */
    double accepted_error;     /* the largest on the first launch, once that has passed */
    double relative_error;     /* of that launch, in the 2-norm */
    double excused_error;      /* the largest among those outside the tolerance */
    uint64_t edge_count;       /* of values on the first launch that rounding put on the other side of an edge */
    double reference_error;    /* relative, where the tolerances were widened for it */
} Comparison;

/* What is left of two terms of this size that cancel, as in 1 + tanh(x) for a negative x, can be off by this much. */
static inline double cancellation_error(const LaneScale *scale, double size) {
    return fmin(16 * scale->unit, scale->fine) * size;
}

/* Fails if the two differ in size. */
bool comparison_open(Job *job, Answer answer, Comparison *comparison, Error *err);
/* Compares `actual` with the answer, within the comparison's tolerances. */
Scan comparison_scan(const Comparison *comparison, MemorySpan actual);
/* Makes the tolerances cover the change from the initial values too, whose size an earlier scan has measured. */
void comparison_add_change(const Job *job, Comparison *comparison, const Tally *tally);
/* The comparison with another draw's answer. It is looser, since draws make faults large but can also make honest
 * rounding errors add up. */
bool comparison_for_draw(Job *job, const Comparison *stated, Answer answer, DrawKind kind, Comparison *drawn,
                         Error *err);
/* In the 2-norm. */
double tally_relative_error(const Tally *tally);

#endif
