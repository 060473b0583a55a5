/* Special inputs make a fault large, but they also find a right kernel's weak spots: exact ties between sums, values on
 * the edge of a rounding, variances of nothing. Those differences change or vanish when the inputs are nudged, and a
 * fault's does not. So a difference counts only if it lasts through several nudges. */
#include "worker/check/further_draws.h"

#include "base/clock.h"
#include "memory/elements.h"
#include "worker/check/checker.h"
#include "worker/check/edges.h"
#include "worker/check/inputs.h"
#include "worker/check/mismatch.h"

enum { NUDGE_ROUNDS = 8, SLOW_NUDGE_ROUNDS = 3, CHECKER_DRAWS = 2, FEW_BITS = 14, FEW_DEVIATIONS = 2 };

/* A value that is wrong on a draw, unless nudging shows otherwise. */
typedef struct {
    const Comparison *comparison;
    Reading first;
    bool is_rounded;     /* it is nearly right, but has the few bits of a narrower type */
    bool has_moved;      /* under a nudge, so it is no flat step */
    const char *message; /* written at once, since further launches overwrite the evidence */
    Mismatches found;
} Deviation;

typedef LIST(Deviation) Deviations;

static bool has_few_bits(double value) {
    int exponent;
    double scaled = ldexp(frexp(value, &exponent), FEW_BITS);
    return value != 0 && scaled == rint(scaled);
}

static bool looks_rounded(const Reading *reading, double least_share) {
    double share = fabs(reading->error / reading->expected);
    return has_few_bits(reading->actual) && !has_few_bits(reading->expected) && share > least_share && share < 0x1p-7;
}

static bool lasts(const Deviation *deviation, const Reading *now) {
    const Reading *first = &deviation->first;
    if (deviation->is_rounded)
        return looks_rounded(now, 0x1p-22);
    if (isfinite(first->error))
        return fabs(now->error - first->error) <= fabs(first->error) / 3;

    /* A NaN or an infinity, which is no fault where the reference is near a pole itself. */
    double size = fabs(first->expected) + deviation->comparison->scales[first->lane].typical;
    return !isfinite(now->error) && fabs(now->expected - first->expected) <= size / 3;
}

/* A rare and large error in a float, on inputs as spread out as the case's own, is a decision that went the other way.
 */
static bool is_jump(const Job *job, const Deviation *deviation, DrawKind kind) {
    const Comparison *comparison = deviation->comparison;
    const Reading *first = &deviation->first;
    bool is_spread_out =
        !draw_kinds[kind].repeats_values || kind == DRAW_LOW || kind == DRAW_HIGH || kind == DRAW_EXTREMES;
    if (!is_spread_out || job->plan.expectations.has_precision || comparison->scales[first->lane].unit > 0x1p-20)
        return false;

    const LaneScale *scale = &comparison->scales[first->lane];
    bool is_large = isfinite(first->error) && fabs(first->error) > (fabs(first->expected) + scale->typical) / 16;
    return is_large && 128 * deviation->found.count <= comparison->buffer->count;
}

/* Only an input within rounding of a decision's edge excuses a wrong index, count or jump, so those get a far smaller
 * nudge. Inputs of a narrow type cannot move so little. */
static double nudge_for(const Job *job, Deviations deviations, Draw draw) {
    LIST_EACH (deviation, deviations)
        if (deviation->comparison->scales[deviation->first.lane].is_float && !is_jump(job, deviation, draw.kind))
            return draw.nudge;
    return draw.nudge > 0x1p-10 ? draw.nudge : 0x1p-17;
}

static bool drop_fleeting(Job *job, Reference *reference, Draw draw, Deviations *deviations, Error *err) {
    bool is_slow = reference->seconds * NUDGE_ROUNDS > job->plan.expectations.budget_seconds;
    unsigned round_count = is_slow ? SLOW_NUDGE_ROUNDS : NUDGE_ROUNDS;
    draw.nudge = nudge_for(job, *deviations, draw);

    for (unsigned round = 1; round <= round_count && deviations->count && job_can_be_nudged(job); round++) {
        bool has_answered;
        job_set_draw(job, nudged(draw, round));
        if (!reference_try(reference, &has_answered, err) || !job_launch_on_draw(job, err))
            return false;

        size_t kept_count = 0;
        LIST_EACH (deviation, *deviations) {
            const Answer *answer = reference_answer_for(reference, deviation->comparison->buffer);
            Reading now;
            if (!has_answered || !answer)
                continue;
            if (!reading_repeat(deviation->comparison, answer, &deviation->first, &now, err))
                return false;

            deviation->has_moved |= now.expected != deviation->first.expected;
            if (lasts(deviation, &now))
                deviations->items[kept_count++] = *deviation;
        }
        deviations->count = kept_count;
    }
    return true;
}

/* A shift is large beside tiny inputs, so it would also explain a wrong epsilon in a quantiser. But that moves much of
 * an output that has a value for each input, whereas few inputs lie within a rounding of an edge. */
static bool is_widespread(const Job *job, const Deviation *deviation) {
    const Comparison *comparison = deviation->comparison;
    uint64_t count = comparison->buffer->count, value_count = count * layout_lane_width(comparison->layout);
    return 4 * value_count >= job->check.stated.most_values && 16 * deviation->found.count > count;
}

static bool drop_edges_near_zero(Job *job, Reference *reference, Draw draw, Deviations *deviations, Error *err) {
    if (!deviations->count || draw_is_shuffle(draw.kind) || !job_can_be_nudged(job))
        return true;

    /* One value that cannot be on an edge fails the draw. A shift may carry a smooth result to the kernel's value by
     * chance, but not several. */
    Discrepancies values = {0};
    LIST_EACH (deviation, *deviations) {
        const Reading *first = &deviation->first;
        bool is_smooth = deviation->comparison->scales[first->lane].is_float && deviation->has_moved;
        if (deviation->is_rounded || !isfinite(first->error) || (is_smooth && deviations->count <= FEW_DEVIATIONS))
            return true;
        if (is_widespread(job, deviation))
            return true;
        LIST_PUSH(&job->arena, values, (Discrepancy){deviation->comparison, *first});
    }

    bool is_explained;
    if (!edges_near_zero_explain(job, reference, draw, values, &is_explained, err))
        return false;
    if (is_explained)
        deviations->count = 0;
    return true;
}

/* What all of a buffer's deviations share: how many there are, and where. */
static bool describe_buffer(Job *job, const Comparison *comparison, const Scan *scan, Deviation *model, Error *err) {
    const Buffer *buffer = comparison->buffer;
    bool is_stale = false;
    if (!mismatches_find(&job->arena, buffer, scan, VALUE_WRONG, &model->found, err))
        return false;
    if (job->check.draw.kind != job->check.stated.kind && !buffer_is_as_first_launch(buffer, &is_stale, err))
        return false;
    if (!model->found.count)
        return true;

    model->message =
        arena_format(&job->arena, "'%s' differs from %s in %s%s", buffer->name, comparison->answer.origin,
                     mismatches_text(&job->arena, &model->found, comparison->tolerances[0]),
                     is_stale ? "\nit is exactly as after the first launch: the kernel ignores what changed, or keeps "
                                "its answer"
                              : "");
    return true;
}

static void describe_value(Job *job, const Scan *scan, Deviation *deviation) {
    const Comparison *comparison = deviation->comparison;
    const Reading *first = &deviation->first;
    deviation->found = mismatches_of_one(&job->arena, comparison->buffer, scan, first);

    const char *reason = "it has no more bits than FP16 or TF32";
    if (!deviation->is_rounded)
        reason = arena_format(&job->arena, "it changed by %.3g, and should have changed by %.3g",
                              first->actual - first->before, first->expected - first->before);
    deviation->message =
        arena_format(&job->arena, "'%s' differs from %s: %s\n%s", comparison->buffer->name, comparison->answer.origin,
                     difference_text(&job->arena, &deviation->found.first), reason);
}

static bool add_wrong_values(Job *job, const Comparison *comparison, const Scan *scan, const Tally *tally,
                             const Ranking *ranking, Deviations *deviations, Error *err) {
    bool counts_only = comparison->buffer->allowed_mismatches > 0;
    if (counts_only ? tally->differing <= comparison->buffer->allowed_mismatches : ranking->by_tolerance[0].score <= 1)
        return true;

    Deviation model = {.comparison = comparison};
    if (tally->differing && !describe_buffer(job, comparison, scan, &model, err))
        return false;

    for (size_t place = 0; place < RANKED_VALUES && ranking->by_tolerance[place].score > 1; place++) {
        RankedValue value = ranking->by_tolerance[place];
        Deviation deviation = model;
        if (!reading_take(scan, value.lane, value.index, &deviation.first, err))
            return false;

        if (!deviation.message)
            describe_value(job, scan, &deviation);
        LIST_PUSH(&job->arena, *deviations, deviation);
    }
    return true;
}

/* Where all inputs but two are zero, a sum is one or two products, and shows the type that they were rounded to. */
static bool add_rounded_values(Job *job, const Comparison *comparison, const Scan *scan, const Ranking *ranking,
                               Deviations *deviations, Error *err) {
    if (job->check.draw.kind != DRAW_ENDS || !job_inputs_rest_at_zero(job))
        return true;

    for (size_t place = 0; place < RANKED_VALUES && ranking->by_value[place].score > 0x1p-17; place++) {
        RankedValue value = ranking->by_value[place];
        const LaneScale *scale = &comparison->scales[value.lane];
        Deviation deviation = {.comparison = comparison, .is_rounded = true};
        if (!scale->is_float || scale->is_stated || scale->unit > 0x1p-20)
            continue;
        if (!reading_take(scan, value.lane, value.index, &deviation.first, err))
            return false;

        /* What is left of terms that cancel, as in 1 + tanh(x), has few bits too, but a far smaller error. */
        bool may_have_cancelled = fabs(deviation.first.error) <= cancellation_error(scale, scale->largest);
        if (looks_rounded(&deviation.first, 0) && !may_have_cancelled) {
            describe_value(job, scan, &deviation);
            LIST_PUSH(&job->arena, *deviations, deviation);
        }
    }
    return true;
}

static bool find_deviations(Job *job, const Comparison *stated, Answer answer, Deviations *deviations, Error *err) {
    Comparison *comparison = NEW(&job->arena, Comparison);
    if (!comparison_for_draw(job, stated, answer, job->check.draw.kind, comparison, err))
        return false;

    Scan scan = comparison_scan(comparison, comparison->buffer->allocation->data);
    Tally tally;
    Ranking ranking;
    scan.flags = SCAN_IN_RANGE | (job->check.is_telling ? SCAN_SCREEN : 0);
    if (!scan_run(&scan, &tally, &ranking, err))
        return false;

    /* Where the reference divides by zero or overflows too, the two may spread their NaNs differently. */
    if (tally.differing && tally.out_of_range) {
        scan.flags |= SCAN_FINITE;
        if (!scan_run(&scan, &tally, &ranking, err))
            return false;
    }

    uint64_t excused = tally.out_of_range + comparison->buffer->allowed_mismatches;
    job->check.is_telling |= tally.telling > excused && comparison->buffer->role != ROLE_LOOSE_OUT;
    if (!add_wrong_values(job, comparison, &scan, &tally, &ranking, deviations, err))
        return false;
    return add_rounded_values(job, comparison, &scan, &ranking, deviations, err);
}

static bool is_first_for_its_buffer(Comparisons comparisons, size_t index) {
    for (size_t i = 0; i < index; i++)
        if (comparisons.items[i]->buffer == comparisons.items[index]->buffer)
            return false;
    return true;
}

static void report(Job *job, const Deviation *deviation, DrawKind draw) {
    const Reading *first = &deviation->first;
    bool is_float = deviation->comparison->scales[first->lane].is_float;
    bool is_slight = is_float && fabs(first->error) < 0x1p-7 * fabs(first->expected);

    FindingKind kind = FINDING_MISMATCH;
    const char *advice = "";
    if (deviation->is_rounded || (draw == DRAW_LOW_BITS && is_slight)) {
        kind = FINDING_PRECISION;
        advice = "\nif the kernel is meant to compute in a narrow type, name it with --precision";
    } else if (draw_is_shuffle(draw)) {
        advice = "\nif those numbers must keep their places, give --skip-draws shuffled";
    } else if (draw_has_ties(draw) && draw != DRAW_THRESHOLDS && !is_float) {
        advice = "\nif equal values may be taken in any order, give --skip-draws ties";
    }

    const char *name = deviation->comparison->buffer->name;
    mismatches_attach(job_finding(job, SEVERITY_ERROR, kind, name, "%s%s", deviation->message, advice),
                      &deviation->found);
}

static bool compare_on_draw(Job *job, Reference *reference, Comparisons comparisons, Draw draw, Error *err) {
    if (!job_launch_on_draw(job, err))
        return false;

    Deviations deviations = {0};
    for (size_t i = 0; i < comparisons.count; i++) {
        const Answer *answer = reference_answer_for(reference, comparisons.items[i]->buffer);
        if (answer && is_first_for_its_buffer(comparisons, i) &&
            !find_deviations(job, comparisons.items[i], *answer, &deviations, err))
            return false;
    }

    if (!drop_fleeting(job, reference, draw, &deviations, err) ||
        !drop_edges_near_zero(job, reference, draw, &deviations, err))
        return false;

    LIST_EACH (deviation, deviations)
        report(job, deviation, draw.kind);
    return true;
}

/* Adds the draw to the findings from `first_index` on. */
static void name_draw_in_findings(Job *job, size_t first_index, DrawKind kind) {
    const json_t *findings = json_object_get(job->result, "findings");
    for (size_t i = first_index; i < json_array_size(findings); i++) {
        json_t *finding = json_array_get(findings, i);
        const char *message = arena_format(&job->arena, "on %s (the draw '%s'), %s", draw_kinds[kind].description,
                                           draw_kinds[kind].name, json_get_string(finding, "message"));
        json_object_set_new(finding, "message", json_text(message));
        json_object_set_new(finding, "draw", json_string(draw_kinds[kind].name));
    }
}

static size_t finding_count(const Job *job) {
    return json_array_size(json_object_get(job->result, "findings"));
}

static bool ask_on_draw(Job *job, Reference *reference, Draw draw, bool *has_answered, Error *err) {
    job_set_draw(job, draw);
    return reference_try(reference, has_answered, err) ||
           error_context(err, "on %s, %s", draw_kinds[draw.kind].description, reference->origin);
}

/* The reference has answered for the draw. */
static bool check_answered_draw(Job *job, Reference *reference, Comparisons comparisons, Draw draw, Error *err) {
    size_t earlier_count = finding_count(job);
    bool ok = compare_on_draw(job, reference, comparisons, draw, err);
    name_draw_in_findings(job, earlier_count, draw.kind);
    return ok ||
           error_context(err, "on %s (the draw '%s')", draw_kinds[draw.kind].description, draw_kinds[draw.kind].name);
}

bool job_check_draw(Job *job, Reference *reference, Comparisons comparisons, Draw draw, bool *has_run, Error *err) {
    if (!ask_on_draw(job, reference, draw, has_run, err))
        return false;
    return !*has_run || check_answered_draw(job, reference, comparisons, draw, err);
}

static void list_draw(Job *job, const char *list, DrawKind kind) {
    result_list_once(json_ensure_object(job->result, "checks"), list, draw_kinds[kind].name);
}

static bool is_wanted(const Job *job, Draw draw) {
    if (draw.kind == DRAW_BEYOND || draw_is_shuffle(draw.kind))
        return false;
    if (draw.kind == DRAW_LOW_BITS && job->plan.expectations.has_precision)
        return false;

    /* Where floats have the low-bits draw, that is a fresh one too. */
    if (draw.kind == DRAW_FRESH && is_wanted(job, job_draw(job, DRAW_LOW_BITS, 0)))
        return false;
    return job_may_draw(job, draw);
}

/* A slow reference still gets one draw, unless the case sets a budget itself. */
static double budget_end(const Job *job, double draw_seconds) {
    const Expectations *expectations = &job->plan.expectations;
    double seconds = expectations->budget_seconds;
    return clock_seconds() + (expectations->states_budget ? seconds : fmax(seconds, 1.2 * draw_seconds));
}

/* Beyond what the order of a sum explains. */
static bool answers_have_moved(const Reference *reference, Comparisons comparisons, bool *have_moved, Error *err) {
    *have_moved = false;
    LIST_EACH (each, comparisons) {
        const Comparison *comparison = *each;
        const Answer *answer = reference_answer_for(reference, comparison->buffer);
        if (!answer || !buffer_is_result(comparison->buffer) ||
            answer->span.size_bytes != comparison->answer.span.size_bytes)
            continue;

        Scan scan = {.actual = answer->span,
                     .expected = comparison->answer.span,
                     .layout = &comparison->answer.layout,
                     .expected_layout = &comparison->answer.layout,
                     .tolerances = comparison->tolerances};
        Tally tally;
        if (!scan_run(&scan, &tally, NULL, err))
            return false;
        *have_moved |= tally.differing > 0;
    }
    return true;
}

/* The kernel runs only on numbers that change the reference's answer, since those that the reference ignores may be
 * sizes or addresses. Repeated numbers would spoil the indices of a scatter, so they come only where the order does
 * not matter, as in a histogram. */
static bool check_shuffles(Job *job, Reference *reference, Comparisons comparisons, Error *err) {
    for (DrawKind kind = DRAW_SHUFFLED; kind <= DRAW_RESAMPLED; kind++) {
        Draw draw = job_draw(job, kind, 0);
        bool has_answered, have_moved;
        if (!job_may_draw(job, draw))
            return true;
        if (!ask_on_draw(job, reference, draw, &has_answered, err))
            return false;
        if (!has_answered) {
            list_draw(job, "draws_unanswered", kind);
            return true;
        }

        if (!answers_have_moved(reference, comparisons, &have_moved, err))
            return false;
        if (have_moved) {
            job->check.shuffle_kind = kind;
            list_draw(job, "draws", kind);
            return check_answered_draw(job, reference, comparisons, draw, err);
        }
    }
    return true;
}

bool job_check_draws(Job *job, Reference *reference, Comparisons comparisons, Error *err) {
    const Expectations *expectations = &job->plan.expectations;
    bool is_affordable = !expectations->states_budget || reference->seconds < expectations->budget_seconds;
    if (is_affordable && (!job_study_inputs(job, err) || !check_shuffles(job, reference, comparisons, err)))
        return false;

    double end_seconds = budget_end(job, reference->seconds);
    for (DrawKind kind = DRAW_ENDS; kind < DRAW_KIND_COUNT && result_status(job->result) == STATUS_OK; kind++) {
        Draw draw = job_draw(job, kind, 0);
        if (!is_wanted(job, draw))
            continue;
        if (clock_seconds() + reference->seconds > end_seconds) {
            list_draw(job, "draws_over_budget", kind);
            continue;
        }

        bool has_run;
        if (!job_check_draw(job, reference, comparisons, draw, &has_run, err))
            return false;
        list_draw(job, has_run ? "draws" : "draws_unanswered", kind);
    }
    return true;
}

/* A checker with a tight tolerance rejects some draws by chance, so it must reject the nudged inputs too. */
static bool ask_checker_on_draw(Job *job, Draw draw, Error *err) {
    const char *complaint = NULL;
    for (unsigned round = 0; round <= SLOW_NUDGE_ROUNDS; round++) {
        const char *latest;
        job_set_draw(job, nudged(draw, round));
        if (!job_launch_on_draw(job, err) || !job_ask_checker(job, &latest, err))
            return false;
        if (!latest)
            return true;
        complaint = complaint ? complaint : latest;
    }

    job_report_complaint(job, complaint);
    return true;
}

bool job_check_draws_by_checker(Job *job, Error *err) {
    if (!job_may_draw(job, job_draw(job, DRAW_FRESH, 0)))
        return true;

    double end_seconds = budget_end(job, 0), draw_seconds = 0;
    for (unsigned round = 0; round < CHECKER_DRAWS && result_status(job->result) == STATUS_OK; round++) {
        double start_seconds = clock_seconds();
        if (start_seconds + draw_seconds >= end_seconds)
            break;

        size_t earlier_count = finding_count(job);
        if (!ask_checker_on_draw(job, job_draw(job, DRAW_FRESH, round), err))
            return error_context(err, "on %s", draw_kinds[DRAW_FRESH].description);

        name_draw_in_findings(job, earlier_count, DRAW_FRESH);
        list_draw(job, "draws", DRAW_FRESH);
        draw_seconds = clock_seconds() - start_seconds;
    }
    return true;
}
