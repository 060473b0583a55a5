#include "worker/check/compare.h"

#include "worker/check/calibration.h"
#include "worker/check/edges.h"
#include "worker/check/inputs.h"
#include "worker/check/mismatch.h"
#include "worker/check/suspects.h"
#include "worker/check/time_step.h"

/* Nudging costs this many answers, which a slow reference cannot afford. */
enum { ANSWERS_TO_WEIGH = 4 };

static bool is_most_of(uint64_t part, uint64_t whole) {
    return 4 * part > 3 * whole;
}

/* Whether the buffer is just an input that is not const, beside others that the kernel does write. */
static bool is_mere_input(const Job *job, const Buffer *buffer) {
    if (buffer_is_result(buffer))
        return false;

    LIST_EACH (other, job->plan.buffers)
        if (buffer_is_result(*other))
            return true;
    return false;
}

static void warn_if_weak(Job *job, const Buffer *buffer, const Tally *tally) {
    if (!buffer->is_writable || is_mere_input(job, buffer) || job->plan.settings.is_capture)
        return;

    const struct {
        uint64_t count;
        const char *reason;
    } weaknesses[] = {{tally->nans, "are NaN on both sides"},
                      {tally->pass_as_zero, "would also pass as zeros"},
                      {tally->pass_as_initial, "would also pass as the unchanged input"}};
    for (size_t i = 0; i < COUNT(weaknesses); i++)
        if (is_most_of(weaknesses[i].count, tally->considered))
            job_finding(job, SEVERITY_WARNING, FINDING_WEAK_CHECK, buffer->name,
                        "the check of '%s' is weak: %.0f%% of its elements %s", buffer->name,
                        100.0 * (double)weaknesses[i].count / (double)tally->considered, weaknesses[i].reason);
}

static void record_accuracy(Job *job, const Comparison *comparison, const Tally *tally) {
    json_t *accuracy =
        json_pack("{sf sf sf sf}", "rtol", comparison->tolerances[0].rtol, "atol", comparison->tolerances[0].atol,
                  "max_error", tally->max_error, "relative_error", tally_relative_error(tally));

    if (layout_is_real(comparison->layout)) {
        int type_bits = scalars[comparison->layout->leaves.items[0].scalar].fraction_bits + 1;
        double bits = fmin(fmax(floor(-log2(tally_relative_error(tally))), 0), type_bits);
        json_object_update_new(accuracy, json_pack("{si si}", "bits", (int)bits, "type_bits", type_bits));
    }
    if (tally->differing && tally->differing <= comparison->buffer->allowed_mismatches)
        json_object_set_new(accuracy, "mismatches", json_integer((json_int_t)tally->differing));
    if (comparison->reference_error)
        json_object_set_new(accuracy, "reference_error", json_real(comparison->reference_error));
    json_object_set_new(json_ensure_object(job->result, "accuracy"), comparison->buffer->name, accuracy);
}

/* A kernel that does nothing leaves an output that only has a size as zeros. It must also be wrong in more values
 * than may differ. */
static bool is_telling(const Job *job, const Buffer *buffer, const Tally *tally) {
    if (buffer->role == ROLE_LOOSE_OUT && result_has_finding(job->result, FINDING_UNWRITTEN, buffer->name))
        return tally->telling > tally->pass_as_zero + buffer->allowed_mismatches;
    return tally->telling > buffer->allowed_mismatches;
}

static Scan scan_of(const Job *job, const Comparison *comparison, MemorySpan actual) {
    const Buffer *buffer = comparison->buffer;
    Scan scan = comparison_scan(comparison, actual);
    if (buffer->is_poisoned && result_has_finding(job->result, FINDING_UNWRITTEN, buffer->name)) {
        scan.flags = SCAN_LOST | SCAN_UNWRITTEN; /* those are reported already */
        scan.actual_poison = buffer_poison(buffer, PATTERN_NAN);
    }
    return scan;
}

static Scan first_scan(const Job *job, const Comparison *comparison) {
    const Buffer *buffer = comparison->buffer;
    return scan_of(job, comparison, buffer->first.device_state ? buffer->first : buffer->allocation->data);
}

/* Errors of a few ulps of a narrower type, all over the buffer, are what rounding to that type gives. */
static const char *precision_hint(Job *job, const Comparison *comparison, const Tally *tally) {
    const LaneScale *scale = &comparison->scales[0];
    double relative = tally_relative_error(tally);
    bool is_everywhere = 1000 * tally->differing > tally->considered && tally->max_error < scale->typical / 4;
    bool is_by_default = !scale->is_stated && !job->plan.expectations.has_precision;
    bool looks_like_rounding = is_everywhere && tally->considered >= 16 && relative >= scale->unit;
    if (!layout_is_real(comparison->layout) || !is_by_default || !looks_like_rounding)
        return "";

    return arena_format(&job->arena,
                        "\noverall the error is %.2g, so %.0f bits agree; if the kernel is meant to compute in a "
                        "narrow type, name it with --precision",
                        relative, fmax(floor(-log2(relative)), 0));
}

/* A right kernel can round a float to the next integer. With no reference to ask, only the user can tell. */
static const char *edge_hint(const Job *job, const Comparison *comparison, const Tally *tally) {
    bool is_rare = 1000 * tally->differing <= tally->considered;
    if (layout_has_floats(comparison->layout) || !is_rare || tally->max_error != 1 || !job_can_be_nudged(job))
        return "";
    if (job->check.reference)
        return "";
    return "\neach is off by one; if they are floats that may be rounded either way, allow them with --max-mismatch";
}

static bool report_mismatch(Job *job, const Comparison *comparison, const Scan *scan, const Tally *tally,
                            const char *when, Error *err) {
    const Buffer *buffer = comparison->buffer;
    if (result_has_finding(job->result, FINDING_MISMATCH, buffer->name))
        return true;

    Mismatches found;
    if (!mismatches_find(&job->arena, buffer, scan, VALUE_WRONG, &found, err))
        return false;

    json_t *finding = job_finding(job, SEVERITY_ERROR, FINDING_MISMATCH, buffer->name,
                                  "'%s' differs from %s%s in %s%s%s", buffer->name, comparison->answer.origin, when,
                                  mismatches_text(&job->arena, &found, comparison->tolerances[0]),
                                  precision_hint(job, comparison, tally), edge_hint(job, comparison, tally));
    mismatches_attach(finding, &found);
    return true;
}

static const char *charge_text(Job *job, const Suspect *suspect) {
    const Reading *first = &suspect->first;
    const Buffer *predecessor = suspect->comparison->predecessor;
    if (predecessor)
        return arena_format(&job->arena, "it differs from '%s' by %.3g, and should differ by %.3g", predecessor->name,
                            first->actual - first->before, first->expected - first->before);
    if (suspect->charges & CHARGE_CHANGE)
        return arena_format(&job->arena, "it changed by %.3g, and should have changed by %.3g",
                            first->actual - first->before, first->expected - first->before);
    if (suspect->charges & CHARGE_SMALL)
        return "this value is always far smaller than most in the buffer, so it is held to its own scale";
    return arena_format(&job->arena,
                        "the error is small, %.2g of the value, but it is not rounding: it stays the same when the "
                        "inputs move a little",
                        fabs(first->error / first->expected));
}

static void report_suspect(Job *job, const Suspect *suspect) {
    const Comparison *comparison = suspect->comparison;
    const char *name = comparison->buffer->name;
    Scan scan = first_scan(job, comparison);
    Mismatches found = mismatches_of_one(&job->arena, comparison->buffer, &scan, &suspect->first);

    json_t *finding =
        job_finding(job, SEVERITY_ERROR, FINDING_MISMATCH, name,
                    "'%s' differs from %s: %s\n%s (--rtol and --atol replace this test)", name,
                    comparison->answer.origin, difference_text(&job->arena, &found.first), charge_text(job, suspect));
    mismatches_attach(finding, &found);
}

/* The state of one comparison while its suspects are weighed. */
typedef struct {
    Comparison *comparison;
    Comparison *time_step; /* the same as an update of an input, or NULL */
    Tally tally;
    bool is_wrong; /* beyond doubt */
} Pending;

/* No cancellation explains an error of the size of the values, a NaN, or any error in an integer. */
static bool is_beyond_doubt(const Comparison *comparison, const Tally *tally, const Ranking *ranking) {
    RankedValue worst = ranking->by_tolerance[0];
    const LaneScale *scale = &comparison->scales[worst.lane];
    if (!scale->is_float || scale->is_stated || comparison->buffer->allowed_mismatches || worst.score >= 1e300)
        return true;

    bool is_large = worst.score * comparison->tolerances[worst.lane].rtol > 0.25;
    return is_large && tally->max_error > cancellation_error(scale, scale->largest);
}

static bool has_quick_reference(const Job *job, const Comparison *comparison, const Reference *reference) {
    if (!reference || reference->seconds * ANSWERS_TO_WEIGH > job->plan.expectations.budget_seconds)
        return false;
    return equal(comparison->answer.origin, reference->origin) || job->plan.settings.is_capture;
}

static bool add_time_step_suspects(Job *job, Pending *pending, Suspect model, Suspects *suspects, Error *err) {
    if (!comparison_as_time_step(job, pending->comparison, &pending->time_step, err))
        return false;
    if (!pending->time_step)
        return true;

    /* One scan measures the step, and the next ranks the errors by it. */
    Scan scan = first_scan(job, pending->time_step);
    Tally tally;
    Ranking ranking;
    if (!scan_run(&scan, &tally, NULL, err))
        return false;
    comparison_add_change(job, pending->time_step, &tally);

    /* A kernel may take hundreds of substeps of a few ulps each, whose rounding errors all point the same way. */
    pending->time_step->tolerances[0].change_atol = pending->time_step->scales[0].change / 8;
    if (!scan_run(&scan, &tally, &ranking, err))
        return false;

    model.comparison = pending->time_step;
    model.charges = CHARGE_CHANGE;
    return suspects_add(job, suspects, model, &scan, &ranking, err);
}

/* It leaves the job and its buffers on the case's own inputs, which other buffers' scans rely on. */
static bool excuse_edges(Job *job, Pending *pending, Reference *reference, const Scan *scan, Error *err) {
    Comparison *comparison = pending->comparison;
    bool can_ask = reference && (equal(comparison->answer.origin, reference->origin) || job->plan.settings.is_capture);
    if (!can_ask || result_status(job->result) != STATUS_OK || !edges_may_explain(job, comparison, &pending->tally))
        return true;

    /* Small errors in floats are left to the tests of single values, which tell a fault from terms that cancel. */
    const LaneScale *scale = &comparison->scales[0];
    double slight_error = 16 * comparison->tolerances[0].rtol * scale->typical;
    if (layout_is_real(comparison->layout) && pending->tally.max_error < fmin(slight_error, scale->typical / 256))
        return true;

    bool is_explained;
    if (!edges_explain(job, reference, comparison, scan, &is_explained, err))
        return false;
    job_set_draw(job, job->check.stated);
    if (!job_launch_on_draw(job, err))
        return false;

    comparison->edge_count = is_explained ? pending->tally.differing : 0;
    if (is_explained)
        json_object_set_new(json_object_get(json_object_get(job->result, "accuracy"), comparison->buffer->name),
                            "on_edges", json_integer((json_int_t)comparison->edge_count));
    return true;
}

static bool scan_first(Job *job, Pending *pending, Reference *reference, CompareDepth depth, Suspects *suspects,
                       Error *err) {
    Comparison *comparison = pending->comparison;
    const Buffer *buffer = comparison->buffer;
    Scan scan = first_scan(job, comparison);
    Ranking ranking;
    if (!scan_run(&scan, &pending->tally, &ranking, err))
        return false;

    bool is_in_question = pending->tally.differing || depth == COMPARE_THOROUGH;
    if (is_in_question && calibration_may_help(comparison, reference, tally_relative_error(&pending->tally))) {
        if (!comparison_calibrate(comparison, reference, err) || !scan_run(&scan, &pending->tally, &ranking, err))
            return false;
    }

    record_accuracy(job, comparison, &pending->tally);
    if (depth >= COMPARE_QUICK && pending->tally.differing && !excuse_edges(job, pending, reference, &scan, err))
        return false;
    if (comparison->edge_count)
        return true;
    scan = first_scan(job, comparison); /* whose initial values may have been made anew */

    if (depth != COMPARE_MEASURE && pending->tally.differing > buffer->allowed_mismatches)
        pending->is_wrong = depth == COMPARE_PLAIN || is_beyond_doubt(comparison, &pending->tally, &ranking);

    Suspect model = {.comparison = comparison, .charges = CHARGE_GROSS};
    if (depth == COMPARE_THOROUGH) {
        model.charges |= CHARGE_CHANGE | CHARGE_SMALL | CHARGE_SYSTEMATIC;
        model.has_reference = has_quick_reference(job, comparison, reference);
        model.is_widespread = 32 * pending->tally.inexact >= pending->tally.considered;
    }

    /* Only now is the size of the change known. It ranks the errors anew, and may show that the check is not weak. */
    bool is_updated = scan.initial.device_state && layout_has_floats(comparison->layout) &&
                      (pending->tally.change_squares > 0 || pending->tally.max_error > 0);
    if (is_updated && !pending->tally.differing) {
        comparison_add_change(job, comparison, &pending->tally);
        bool is_settled =
            !pending->tally.max_error && !is_most_of(pending->tally.pass_as_initial, pending->tally.considered);
        if (!is_settled && !scan_run(&scan, &pending->tally, &ranking, err))
            return false;
    }

    bool has_suspects = depth >= COMPARE_QUICK && !pending->is_wrong && !buffer->allowed_mismatches;
    if (!has_suspects)
        return true;

    bool is_inexact = depth == COMPARE_THOROUGH && pending->tally.max_error > 0;
    if (is_inexact && !add_time_step_suspects(job, pending, model, suspects, err))
        return false;

    /* If this is not excused, the comparison fails. */
    Reading worst;
    if (pending->tally.differing) {
        if (!reading_take(&scan, ranking.by_tolerance[0].lane, ranking.by_tolerance[0].index, &worst, err))
            return false;
        comparison->excused_error = fabs(worst.error);
    }
    return suspects_add(job, suspects, model, &scan, &ranking, err);
}

static bool conclude(Job *job, Pending *pending, Suspects suspects, Error *err) {
    Comparison *comparison = pending->comparison;
    const Suspect *convicted = NULL;
    LIST_EACH (suspect, suspects) {
        if (suspect->comparison != comparison && suspect->comparison != pending->time_step)
            continue;
        pending->is_wrong |= (suspect->charges & CHARGE_GROSS) != 0;
        convicted = convicted ? convicted : suspect;
    }

    Scan scan = first_scan(job, comparison);
    job->check.considered_count += pending->tally.considered;
    job->check.nan_count += pending->tally.nans;
    job->check.is_telling |= is_telling(job, comparison->buffer, &pending->tally);
    if (pending->is_wrong)
        return report_mismatch(job, comparison, &scan, &pending->tally, "", err);
    if (convicted)
        report_suspect(job, convicted);
    else
        warn_if_weak(job, comparison->buffer, &pending->tally);

    comparison->relative_error = tally_relative_error(&pending->tally);
    comparison->accepted_error = comparison->edge_count ? 0 : pending->tally.max_error;
    return true;
}

bool job_compare(Job *job, Answers answers, Reference *reference, CompareDepth depth, Comparisons *comparisons,
                 Error *err) {
    Pending *pending = NEW_ARRAY(&job->arena, Pending, answers.count + 1);
    Suspects suspects = {0};
    bool is_any_wrong = false;
    for (size_t i = 0; i < answers.count; i++) {
        pending[i].comparison = NEW(&job->arena, Comparison);
        if (!comparison_open(job, answers.items[i], pending[i].comparison, err) ||
            !scan_first(job, &pending[i], reference, depth, &suspects, err))
            return false;

        LIST_PUSH(&job->arena, *comparisons, pending[i].comparison);
        is_any_wrong |= pending[i].is_wrong;
    }

    /* A kernel that has failed already is not launched again: its gross errors stand, and its fine ones are dropped. */
    if (!is_any_wrong && result_status(job->result) == STATUS_OK) {
        if (!suspects_weigh(job, &suspects, reference, err))
            return false;
    } else {
        suspects_keep_gross(&suspects);
    }

    for (size_t i = 0; i < answers.count; i++)
        if (!conclude(job, &pending[i], suspects, err))
            return false;
    return true;
}

bool job_compare_latest(Job *job, const Comparison *comparison, Error *err) {
    const Buffer *buffer = comparison->buffer;
    size_t lane_count = layout_lane_count(comparison->layout);
    Scan scan = scan_of(job, comparison, buffer->allocation->data);
    scan.initial = (MemorySpan){0};

    /* Errors that were found to be rounding will be drawn anew. */
    Arena scratch = {0};
    Tolerance *tolerances = arena_copy(&scratch, comparison->tolerances, lane_count * sizeof *tolerances);
    for (size_t lane = 0; lane < lane_count && !buffer->allowed_mismatches; lane++)
        if (comparison->scales[lane].is_float && !comparison->scales[lane].is_stated)
            tolerances[lane].atol = fmax(tolerances[lane].atol, 16 * comparison->accepted_error);
    scan.tolerances = tolerances;

    Tally tally;
    bool ok = scan_run(&scan, &tally, NULL, err);
    if (ok && tally.differing > buffer->allowed_mismatches + comparison->edge_count)
        ok = report_mismatch(job, comparison, &scan, &tally, ", on a later launch,", err);
    arena_free(&scratch);
    return ok;
}
