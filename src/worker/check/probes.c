#include "worker/check/probes.h"

#include "base/clock.h"
#include "worker/check/calibration.h"
#include "worker/check/inputs.h"

enum {
    LEAST_MOVED_VALUES = 200, /* so many that honest rounding cannot swallow all of their changes */
    LEAST_TERMS = 4096,       /* of a sum in which one of them may go unnoticed */
    MOST_SUMS = 4096,
    CLEAR_ROUNDINGS = 32,
    UNUSUAL_ROUNDINGS = 12,
    PROBE_ROUNDS = 6,
};

static bool is_passing(const Job *job) {
    return result_status(job->result) == STATUS_OK;
}

static bool is_probed(const Comparison *comparison) {
    bool has_own_tolerance = comparison->scales[0].is_stated || comparison->buffer->allowed_mismatches;
    bool is_plain = layout_is_real(comparison->layout) && !comparison->buffer->mask.device_state;
    return is_plain && !has_own_tolerance && buffer_is_result(comparison->buffer);
}

static uint64_t value_count(const Comparison *comparison) {
    return comparison->buffer->count * layout_lane_width(comparison->layout);
}

static Draw probing(const Job *job, ProbeKind probe, const Buffer *input) {
    Draw draw = job->check.stated;
    draw.probe = probe;
    draw.probed = input;
    return draw;
}

static bool ask_reference(Job *job, Reference *reference, Draw draw, const Comparison *comparison,
                          const Answer **answer, Error *err) {
    bool has_answered;
    job_set_draw(job, draw);
    if (!reference_try(reference, &has_answered, err))
        return false;

    *answer = has_answered ? reference_answer_for(reference, comparison->buffer) : NULL;
    if (*answer && !layout_is_real(&(*answer)->layout))
        *answer = NULL;
    return true;
}

/* Holds values against an answer. */
static Scan scan_of(MemorySpan values, const Layout *layout, const Answer *answer) {
    return (Scan){.actual = values, .expected = answer->span, .layout = layout, .expected_layout = &answer->layout};
}

/* The low bits of the inputs */

/* An input that is rounded leaves errors of more than an ulp. */
static bool may_hide_rounding(const Comparison *comparison) {
    const LaneScale *scale = &comparison->scales[0];
    bool is_inexact = comparison->accepted_error > 2 * scale->unit * scale->largest;
    return is_probed(comparison) && is_inexact && !comparison->reference_error && scale->unit < 0x1p-20;
}

/* How many of the reference's values move by an eighth of the kernel's largest error. A right kernel rounds in steps
 * of at most twice that error, so one in sixteen of its own values would move too. */
static bool count_moved(Job *job, Reference *reference, Draw draw, const Comparison *comparison, uint64_t *count,
                        Error *err) {
    const Answer *answer;
    *count = 0;
    if (!ask_reference(job, reference, draw, comparison, &answer, err))
        return false;
    if (!answer)
        return true;

    Scan scan = scan_of(answer->span, &answer->layout, &comparison->answer);
    scan.tolerances = &(Tolerance){.atol = comparison->accepted_error / 8};
    Tally tally;
    if (!scan_run(&scan, &tally, NULL, err))
        return false;

    *count = tally.differing;
    return true;
}

static bool launch_and_see(Job *job, Draw draw, const Buffer *output, bool *is_same, Error *err) {
    job_set_draw(job, draw);
    return job_launch_on_draw(job, err) && buffer_is_as_first_launch(output, is_same, err);
}

/* The kernel's output has not moved with the input's low bits. */
static bool weigh_rounding(Job *job, Reference *reference, const Buffer *input, const Comparison *comparison,
                           Error *err) {
    /* A right kernel may leave out an input that cancels, as a bias before a normalisation does. */
    bool ignores_input;
    if (!launch_and_see(job, probing(job, PROBE_ALL_BITS, input), comparison->buffer, &ignores_input, err))
        return false;
    if (ignores_input)
        return true;

    uint64_t moved_count, noisy_count;
    if (!count_moved(job, reference, probing(job, PROBE_LOW_BITS, input), comparison, &moved_count, err))
        return false;
    if (moved_count < LEAST_MOVED_VALUES)
        return true;
    if (!count_moved(job, reference, job->check.stated, comparison, &noisy_count, err))
        return false;

    const char *name = comparison->buffer->name;
    if (moved_count > 8 * noisy_count)
        job_finding(job, SEVERITY_ERROR, FINDING_PRECISION, name,
                    "'%s' stays exactly the same when the low bits of '%s' change, while %lu values of %s move: the "
                    "kernel rounds that input\nif it is meant to compute in a narrow type, name it with --precision",
                    name, input->name, moved_count, comparison->answer.origin);
    return true;
}

static bool probe_low_bits(Job *job, Reference *reference, Comparisons inexact, const Buffer *input, Error *err) {
    job_set_draw(job, probing(job, PROBE_LOW_BITS, input));
    if (!job_launch_on_draw(job, err))
        return false;

    Comparisons unmoved = {0};
    LIST_EACH (comparison, inexact) {
        bool is_same;
        if (!buffer_is_as_first_launch((*comparison)->buffer, &is_same, err))
            return false;
        if (is_same)
            LIST_PUSH(&job->arena, unmoved, *comparison);
    }

    LIST_EACH (comparison, unmoved)
        if (is_passing(job) && !weigh_rounding(job, reference, input, *comparison, err))
            return false;
    return true;
}

/* In the 2-norm; NaN if the reference has no answer. */
static bool measure_error(Job *job, Reference *reference, Draw draw, const Comparison *comparison, double *error,
                          Error *err) {
    const Answer *answer;
    *error = NAN;
    if (!ask_reference(job, reference, draw, comparison, &answer, err))
        return false;
    if (!answer)
        return true;

    Scan scan = scan_of(comparison->buffer->allocation->data, comparison->layout, answer);
    Tally tally;
    if (!job_launch_on_draw(job, err) || !scan_run(&scan, &tally, NULL, err))
        return false;

    *error = tally_relative_error(&tally);
    return true;
}

/* Where only one use of an input is rounded, the results still move with its low bits. But the error goes when the
 * inputs lie very near numbers of the narrower type, whereas honest rounding errors depend on the lowest bits, which
 * stay. Those may be small by chance, as when all values share one sum, but not on nudge after nudge. */
static bool probe_nearly_narrow(Job *job, Reference *reference, const Comparison *comparison, Error *err) {
    double usual_error = comparison->relative_error, near_error = 0, reference_error = 0;
    if (usual_error < UNUSUAL_ROUNDINGS * comparison->scales[0].unit || value_count(comparison) < LEAST_MOVED_VALUES)
        return true;

    for (unsigned round = 0; round < PROBE_ROUNDS; round++) {
        double error = usual_error;
        Draw near = nudged(probing(job, PROBE_NEARLY_NARROW, NULL), round);
        if (round && !measure_error(job, reference, nudged(job->check.stated, round), comparison, &error, err))
            return false;
        if (!measure_error(job, reference, near, comparison, &near_error, err))
            return false;

        bool is_telling = error > usual_error / 2 && near_error < usual_error / 6;
        if (!is_telling)
            return true;
    }

    /* It may be the reference that rounds, as PyTorch's convolutions do. */
    if (reference_is_python(reference) && !calibration_measure(comparison, reference, &reference_error, err))
        return false;
    if (reference_error < usual_error / 2)
        job_finding(job, SEVERITY_ERROR, FINDING_PRECISION, comparison->buffer->name,
                    "the error in '%s' is %.2g, but only %.2g on inputs that nearly fit in a narrower type: the kernel "
                    "rounds an input\nif it is meant to compute in a narrow type, name it with --precision",
                    comparison->buffer->name, usual_error, near_error);
    return true;
}

static bool has_low_bits(const Buffer *buffer) {
    if (!buffer_can_be_nudged(buffer) || !layout_is_real(&buffer->layout))
        return false;
    return layout_lane(&buffer->layout, 0).size >= 4 &&
           buffer->count * layout_lane_width(&buffer->layout) >= LEAST_MOVED_VALUES;
}

static bool check_low_bits(Job *job, Reference *reference, Comparisons comparisons, double end_seconds, Error *err) {
    const Expectations *expectations = &job->plan.expectations;
    if (expectations->has_precision || expectations->skipped_draws & 1U << DRAW_LOW_BITS)
        return true;

    Comparisons inexact = {0};
    LIST_EACH (comparison, comparisons)
        if (may_hide_rounding(*comparison))
            LIST_PUSH(&job->arena, inexact, *comparison);

    LIST_EACH (comparison, inexact)
        if (is_passing(job) && clock_seconds() < end_seconds && !probe_nearly_narrow(job, reference, *comparison, err))
            return false;

    LIST_EACH (input, job->plan.buffers) {
        bool is_due = inexact.count && is_passing(job) && clock_seconds() < end_seconds;
        if (is_due && has_low_bits(*input) && !probe_low_bits(job, reference, inexact, *input, err))
            return false;
    }
    return true;
}

/* The first and the last term of a long sum */

static bool read_values(Job *job, MemorySpan span, const Layout *layout, double **values, Error *err) {
    Lane lane = layout_lane(layout, 0);
    char *bytes = arena_alloc(&job->arena, span.size_bytes);
    if (!span_read(span, 0, bytes, span.size_bytes, err))
        return false;

    *values = NEW_ARRAY(&job->arena, double, span.size_bytes / lane.stride);
    for (size_t i = 0; i < span.size_bytes / lane.stride; i++)
        (*values)[i] = lane_value(lane, lane_load(bytes, lane, i));
    return true;
}

/* The kernel's values on a draw, or with a reference its own; NULL if that has no answer. */
static bool sums_on(Job *job, Reference *reference, Draw draw, const Comparison *comparison, double **sums,
                    Error *err) {
    const Answer *answer;
    *sums = NULL;
    if (reference) {
        if (!ask_reference(job, reference, draw, comparison, &answer, err))
            return false;
        return !answer || read_values(job, answer->span, &answer->layout, sums, err);
    }

    job_set_draw(job, draw);
    return job_launch_on_draw(job, err) &&
           read_values(job, comparison->buffer->allocation->data, comparison->layout, sums, err);
}

/* How far each sum moves when one end of the inputs changes. The other terms make the same rounding errors both times,
 * so this is far more exact than a sum itself. */
static bool measure_moves(Job *job, Reference *reference, Draw draw, const Comparison *comparison, double **moves,
                          Error *err) {
    Draw base = draw;
    double *before;
    base.probe = PROBE_NEITHER_END;
    *moves = NULL;
    if (!sums_on(job, reference, base, comparison, &before, err))
        return false;
    if (!before)
        return true;

    if (!sums_on(job, reference, draw, comparison, moves, err))
        return false;
    for (size_t i = 0; *moves && i < value_count(comparison); i++)
        (*moves)[i] -= before[i];
    return true;
}

static size_t index_of_largest(const double *values, size_t count) {
    size_t largest = 0;
    for (size_t i = 1; i < count; i++)
        if (fabs(values[i]) > fabs(values[largest]))
            largest = i;
    return largest;
}

static double clear_move(const Comparison *comparison) {
    return CLEAR_ROUNDINGS * comparison->scales[0].unit * comparison->scales[0].largest;
}

/* Atomics in another order move a sum too, on either side, but not by the same amount on each nudge. */
static bool weigh_end(Job *job, Reference *reference, ProbeKind end, const Comparison *comparison, Error *err) {
    size_t index = 0;
    double first_move = 0;
    for (unsigned round = 0; round < PROBE_ROUNDS; round++) {
        Draw draw = nudged(probing(job, end, NULL), round);
        double *wanted, *found;
        if (!measure_moves(job, reference, draw, comparison, &wanted, err))
            return false;
        if (!wanted)
            return true;

        if (round == 0) {
            index = index_of_largest(wanted, value_count(comparison));
            first_move = wanted[index];
        }
        bool is_steady = fabs(wanted[index] - first_move) <= fabs(first_move) / 4;
        if (!is_steady || fabs(first_move) <= clear_move(comparison))
            return true;

        if (!measure_moves(job, NULL, draw, comparison, &found, err))
            return false;
        if (fabs(found[index]) > fabs(first_move) / 8)
            return true;
    }

    const char *place = end == PROBE_FIRST_VALUE ? "first" : "last";
    job_finding(job, SEVERITY_ERROR, FINDING_MISMATCH, comparison->buffer->name,
                "%s does not move when the %s value of each input changes, and that of %s moves by %.3g: the kernel "
                "leaves out the %s term",
                buffer_value_name(&job->arena, comparison->buffer, 0, index), place, comparison->answer.origin,
                first_move, place);
    return true;
}

static bool probe_ends(Job *job, Reference *reference, const Comparison *comparison, Error *err) {
    double *before;
    if (!sums_on(job, NULL, probing(job, PROBE_NEITHER_END, NULL), comparison, &before, err))
        return false;

    for (ProbeKind end = PROBE_FIRST_VALUE; end <= PROBE_LAST_VALUE && is_passing(job); end++) {
        double *after;
        if (!sums_on(job, NULL, probing(job, end, NULL), comparison, &after, err))
            return false;

        bool has_moved = false;
        for (size_t i = 0; i < value_count(comparison); i++)
            has_moved |= fabs(after[i] - before[i]) > clear_move(comparison) / 2;
        if (!has_moved && !weigh_end(job, reference, end, comparison, err))
            return false;
    }
    return true;
}

static bool check_ends(Job *job, Reference *reference, Comparisons comparisons, double end_seconds, Error *err) {
    if (!job_has_random_inputs(job) || job->plan.expectations.skipped_draws & 1U << DRAW_ENDS)
        return true;

    LIST_EACH (each, comparisons) {
        const Comparison *comparison = *each;
        uint64_t count = value_count(comparison);
        bool has_long_sums = count && count <= MOST_SUMS && count * LEAST_TERMS <= job->check.stated.most_values;
        bool is_due = is_passing(job) && clock_seconds() < end_seconds;
        if (has_long_sums && is_due && is_probed(comparison) && !probe_ends(job, reference, comparison, err))
            return false;
    }
    return true;
}

bool job_check_probes(Job *job, Reference *reference, Comparisons comparisons, Error *err) {
    /* A probe asks the reference twice, unless it finds something. */
    double end_seconds = clock_seconds() + job->plan.expectations.budget_seconds / 2 - 2 * reference->seconds;

    Comparisons answered = {0};
    LIST_EACH (comparison, comparisons)
        if (equal((*comparison)->answer.origin, reference->origin) || job->plan.settings.is_capture)
            LIST_PUSH(&job->arena, answered, *comparison);

    return check_ends(job, reference, answered, end_seconds, err) &&
           check_low_bits(job, reference, answered, end_seconds, err);
}
