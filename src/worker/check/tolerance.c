#include "worker/check/tolerance.h"

#include <inttypes.h>

#include "plan/bind.h"
#include "worker/check/sample.h"

/* A few roundings of the narrow types, which kernels only store in; the sums of long dot products for the wide ones. */
static const double default_rtol[SCALAR_COUNT] = {[SCALAR_E4M3] = 0.13, [SCALAR_E5M2] = 0.26, [SCALAR_F16] = 4e-3,
                                                  [SCALAR_BF16] = 2e-2, [SCALAR_F32] = 1e-4,  [SCALAR_F64] = 1e-10};

#define FINE_F32_RTOL 0x1p-16

enum {
    NARROW_SUM_FACTOR = 8, /* for sums kept in a narrow type, rather than just stored in one */
    UPDATE_ROUNDINGS = 16, /* of the old value, in one update */
};

static Scalar narrower(Scalar a, Scalar b) {
    return default_rtol[b] > default_rtol[a] ? b : a;
}

static void set_float_scale(const Expectations *expectations, Scalar stored, LaneScale *scale, Tolerance *tolerance) {
    Scalar computed = expectations->has_precision ? narrower(stored, expectations->precision) : stored;
    bool sums_narrowly =
        expectations->has_precision && stored == expectations->precision && default_rtol[stored] > 1e-3;

    tolerance->rtol = fmin(default_rtol[computed] * (sums_narrowly ? NARROW_SUM_FACTOR : 1), 0.3);
    scale->is_float = true;
    scale->unit = ldexp(1, -scalars[computed].fraction_bits - 1);
    scale->fine = computed == SCALAR_F32 ? FINE_F32_RTOL : tolerance->rtol;
    scale->smallest = ldexp(1, 2 - (1 << (scalars[stored].exponent_bits - 1)));
}

/* A tolerance meant for all of a kernel's floats must not loosen its indices and counts, where it has both. */
static bool applies(const Job *job, StatedBound bound, bool is_float) {
    if (!bound.is_stated || bound.is_own || is_float)
        return bound.is_stated;

    LIST_EACH (buffer, job->plan.buffers)
        if ((*buffer)->is_writable && layout_has_floats(&(*buffer)->layout))
            return false;
    return true;
}

static MemorySpan mask_of(const Comparison *comparison) {
    const Buffer *buffer = comparison->buffer;
    return comparison->layout->element_bytes == buffer->layout.element_bytes ? buffer->mask : (MemorySpan){0};
}

static bool measure_lane(const Comparison *comparison, size_t lane, Error *err) {
    Magnitudes found;
    if (!sample_magnitudes(comparison->answer.span, layout_lane(&comparison->answer.layout, lane), mask_of(comparison),
                           layout_lane_width(comparison->layout), &found, err))
        return false;

    comparison->scales[lane].typical = found.typical;
    comparison->scales[lane].largest = found.largest;
    return true;
}

static bool open_lane(const Job *job, Comparison *comparison, size_t lane, Error *err) {
    const Buffer *buffer = comparison->buffer;
    LaneScale *scale = &comparison->scales[lane];
    Tolerance *tolerance = &comparison->tolerances[lane];
    Scalar own = comparison->layout->leaves.items[lane].scalar;

    if (scalar_is_float(own)) {
        Scalar stored = narrower(own, comparison->answer.layout.leaves.items[lane].scalar);
        set_float_scale(&job->plan.expectations, stored, scale, tolerance);
        if (!measure_lane(comparison, lane, err))
            return false;
    }

    bool states_rtol = applies(job, buffer->stated_rtol, scale->is_float);
    bool states_atol = applies(job, buffer->stated_atol, scale->is_float);
    scale->is_stated = states_rtol || states_atol;
    if (states_rtol)
        tolerance->rtol = buffer->stated_rtol.value;
    tolerance->atol = states_atol ? buffer->stated_atol.value : tolerance->rtol * scale->typical;
    return true;
}

static bool have_same_values(const Layout *a, size_t a_bytes, const Layout *b, size_t b_bytes) {
    if (a->is_uniform != b->is_uniform || layout_lane_count(a) != layout_lane_count(b) || a_bytes % a->element_bytes)
        return false;
    if (a->is_uniform)
        return a_bytes / layout_lane(a, 0).size == b_bytes / layout_lane(b, 0).size;
    return a->element_bytes == b->element_bytes && a_bytes == b_bytes;
}

/* Whichever side has no type takes the other's. */
static bool pair_with_buffer(Job *job, Answer answer, Comparison *comparison, Error *err) {
    Buffer *buffer = plan_buffer(&job->plan, answer.name, "reference", err);
    if (!buffer)
        return false;

    const Layout *own = &buffer->layout;
    if (own->is_untyped)
        own = arena_copy(&job->arena, &answer.layout, sizeof answer.layout);
    if (answer.layout.is_untyped)
        answer.layout = *own;

    if (!have_same_values(own, buffer_bytes(buffer), &answer.layout, answer.span.size_bytes))
        return fail(err, STATUS_BAD_INPUT, "'%s' has %" PRIu64 " elements of type %s, but %s has %zu of type %s",
                    buffer->name, buffer->count, layout_name(&buffer->layout), answer.origin,
                    answer.span.size_bytes / answer.layout.element_bytes, layout_name(&answer.layout));

    *comparison = (Comparison){.buffer = buffer,
                               .answer = answer,
                               .layout = own,
                               .scales = NEW_ARRAY(&job->arena, LaneScale, layout_lane_count(own) + 1),
                               .tolerances = NEW_ARRAY(&job->arena, Tolerance, layout_lane_count(own) + 1)};
    return true;
}

bool comparison_open(Job *job, Answer answer, Comparison *comparison, Error *err) {
    if (!pair_with_buffer(job, answer, comparison, err))
        return false;

    for (size_t lane = 0; lane < layout_lane_count(comparison->layout); lane++)
        if (!open_lane(job, comparison, lane, err))
            return false;
    return true;
}

Scan comparison_scan(const Comparison *comparison, MemorySpan actual) {
    const Buffer *buffer = comparison->buffer;
    MemorySpan initial = buffer->is_overwritten ? (MemorySpan){0} : buffer->allocation->initial;
    if (comparison->predecessor)
        initial = comparison->predecessor->allocation->data;

    return (Scan){.actual = actual,
                  .expected = comparison->answer.span,
                  .initial = initial,
                  .mask = mask_of(comparison),
                  .layout = comparison->layout,
                  .expected_layout = &comparison->answer.layout,
                  .tolerances = comparison->tolerances};
}

void comparison_add_change(const Job *job, Comparison *comparison, const Tally *tally) {
    double update_count = (double)job->plan.settings.repeat * (double)job->plan.steps.count;
    for (size_t lane = 0; lane < layout_lane_count(comparison->layout); lane++) {
        LaneScale *scale = &comparison->scales[lane];
        Tolerance *tolerance = &comparison->tolerances[lane];
        if (!scale->is_float || scale->is_stated)
            continue;

        scale->change = sqrt(tally->change_squares / (double)MAX(tally->considered, 1));
        tolerance->rounding = (UPDATE_ROUNDINGS + update_count) * scale->unit;
        tolerance->change_atol = tolerance->rtol * scale->change;
    }
}

/* Adding n equal terms one by one can be off by n roundings. The count of terms is not known, so the size of the
 * largest input stands for it. */
static double rtol_for_draw(const Job *job, const LaneScale *scale, double stated_rtol, DrawKind kind) {
    if (!scale->is_float || !draw_kinds[kind].repeats_values)
        return stated_rtol;

    double most = fmin(0x1p18 * scale->unit, 0.125);
    return fmax(stated_rtol, fmin((double)job->check.stated.most_values * scale->unit, most));
}

/* An absolute error that would pass on the case's own data is no fault where the results are far smaller: a constant
 * may have cancelled, as in exp(x) - 1. Where only the ends stand out, a sum has two terms instead of its many. */
static double floor_for_draw(const Job *job, const Comparison *stated, size_t lane, DrawKind kind) {
    const LaneScale *scale = &stated->scales[lane];
    double size = scale->change > 0 ? fmin(scale->typical, scale->change) : scale->typical;
    double value_count = (double)stated->buffer->count * (double)layout_lane_width(stated->layout);
    double term_count = kind == DRAW_ENDS ? fmax((double)job->check.stated.most_values / value_count, 1) : 1;
    return fmax(stated->tolerances[lane].rtol / 2 * size, 4 * stated->excused_error) / term_count + scale->smallest;
}

bool comparison_for_draw(Job *job, const Comparison *stated, Answer answer, DrawKind kind, Comparison *drawn,
                         Error *err) {
    if (!pair_with_buffer(job, answer, drawn, err))
        return false;

    for (size_t lane = 0; lane < layout_lane_count(drawn->layout); lane++) {
        LaneScale *scale = &drawn->scales[lane];
        Tolerance *tolerance = &drawn->tolerances[lane];
        *scale = stated->scales[lane];
        *tolerance = stated->tolerances[lane];
        if (!scale->is_float)
            continue;

        double floor = floor_for_draw(job, stated, lane, kind);
        if (!measure_lane(drawn, lane, err))
            return false;

        tolerance->rtol = rtol_for_draw(job, scale, tolerance->rtol, kind);
        tolerance->atol = tolerance->rtol * scale->typical + floor + (scale->is_stated ? tolerance->atol : 0);
        tolerance->change_atol += floor;

        /* Many small updates can each be lost to rounding. */
        if (tolerance->rounding && draw_kinds[kind].repeats_values)
            tolerance->rounding = tolerance->rtol;
    }
    return true;
}

double tally_relative_error(const Tally *tally) {
    double relative = tally->expected_squares > 0 ? sqrt(tally->error_squares / tally->expected_squares) : 0;
    return isfinite(relative) ? relative : 0;
}
