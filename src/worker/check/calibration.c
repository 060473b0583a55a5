#include "worker/check/calibration.h"

/* The worst of millions of values lies six deviations out, and both sides err. */
enum { DEVIATIONS = 12 };

/* A larger difference means that the reference computes something else in FP64. */
#define MOST_ROUNDING_ERROR (1.0 / 64)

bool calibration_may_help(const Comparison *comparison, const Reference *reference, double relative_error) {
    const Layout *own = comparison->layout, *theirs = &comparison->answer.layout;
    if (!reference || !reference_is_python(reference) || !equal(comparison->answer.origin, reference->origin))
        return false;
    if (!layout_is_real(own) || comparison->scales[0].is_stated)
        return false;

    Scalar scalar = own->leaves.items[0].scalar;
    bool is_in_own_type = scalar != SCALAR_F64 && theirs->leaves.items[0].scalar == scalar;
    return is_in_own_type && DEVIATIONS * relative_error > comparison->tolerances[0].rtol &&
           relative_error < 4 * MOST_ROUNDING_ERROR;
}

/* Gives 0 unless the errors are spread as rounding errors are. A few values that fell on the other side of a
 * threshold say nothing about the rest. */
static bool measure_rounding(const Comparison *comparison, const Answer *exact, double *error, Error *err) {
    Scan scan = comparison_scan(comparison, comparison->answer.span);
    scan.layout = &comparison->answer.layout;
    scan.expected = exact->span;
    scan.expected_layout = &exact->layout;
    scan.initial = (MemorySpan){0};

    Tally tally;
    if (!scan_run(&scan, &tally, NULL, err))
        return false;
    double relative = tally_relative_error(&tally);

    scan.tolerances = &(Tolerance){.rtol = relative / 8};
    if (!scan_run(&scan, &tally, NULL, err))
        return false;
    *error = 8 * tally.differing >= tally.considered && relative <= MOST_ROUNDING_ERROR ? relative : 0;
    return true;
}

static bool has_as_many_values(const Answer *a, const Answer *b) {
    return layout_is_real(&b->layout) &&
           a->span.size_bytes / layout_lane(&a->layout, 0).size == b->span.size_bytes / layout_lane(&b->layout, 0).size;
}

bool calibration_measure(const Comparison *comparison, Reference *reference, double *error, Error *err) {
    *error = 0;
    if (!reference_try_in_double(reference, err))
        return false;
    const Answer *exact = reference_answer_for(reference, comparison->buffer);
    if (!exact || !has_as_many_values(&comparison->answer, exact))
        return true;
    return measure_rounding(comparison, exact, error, err);
}

bool comparison_calibrate(Comparison *comparison, Reference *reference, Error *err) {
    double error;
    if (!calibration_measure(comparison, reference, &error, err))
        return false;

    LaneScale *scale = &comparison->scales[0];
    Tolerance *tolerance = &comparison->tolerances[0];
    if (DEVIATIONS * error <= tolerance->rtol)
        return true;

    comparison->reference_error = error;
    tolerance->rtol = DEVIATIONS * error;
    tolerance->atol = tolerance->rtol * scale->typical;
    scale->unit = fmax(scale->unit, 2 * error);
    scale->fine = tolerance->rtol;
    return true;
}
