/* The order of the checks. The quick ones come first: fill patterns, the checker, and the answers for the case's own
 * inputs. A kernel that passes those is held to each value's own scale, and launched on further draws. */
#include "worker/check/check.h"

#include "plan/expectations.h"
#include "worker/check/answers.h"
#include "worker/check/captured.h"
#include "worker/check/checker.h"
#include "worker/check/fill_patterns.h"
#include "worker/check/further_draws.h"
#include "worker/check/guards.h"
#include "worker/check/hazards.h"
#include "worker/check/inputs.h"
#include "worker/check/kept_state.h"
#include "worker/check/masks.h"
#include "worker/check/opencl_races.h"
#include "worker/check/probes.h"
#include "worker/check/stray_reads.h"
#include "worker/check/warp_delays.h"
#include "worker/launch.h"
#include "worker/result_fields.h"

static bool is_passing(const Job *job) {
    return result_status(job->result) == STATUS_OK;
}

static bool is_quick(const Job *job) {
    return job->options.quick_checks || job->plan.expectations.is_quick;
}

static bool goes_on_to_thorough_checks(const Job *job) {
    return is_passing(job) && !is_quick(job);
}

static void note_inputs_that_are_only_read(Job *job) {
    LIST_EACH (each, job->plan.buffers) {
        Buffer *buffer = *each;
        if (buffer->role != ROLE_DATA || buffer->was_changed || buffer->source.kind == SOURCE_MODULE)
            continue;

        /* A draw that the case names must not change halfway through the run. */
        buffer->is_only_read = job->check.stated.kind == DRAW_STATED;
        json_object_set_new(job_argument_result(job, buffer->name), "role", json_string("in"));
    }
}

static void warn_of_unanswered(Job *job, Answers answers) {
    if (!answers.count || job->check.checker)
        return;

    LIST_EACH (each, job->plan.buffers) {
        const Buffer *buffer = *each;
        bool needs_answer = buffer_is_result(buffer) && buffer->source.kind != SOURCE_MODULE;
        LIST_EACH (answer, answers)
            needs_answer &= !equal(answer->name, buffer->name);

        if (needs_answer)
            job_finding(job, SEVERITY_WARNING, FINDING_NOT_COMPARED, buffer->name,
                        "the kernel writes '%s', and nothing says what it should hold; scratch:N marks a workspace",
                        buffer->name);
    }
}

static bool has_loose_gaps(const Job *job, const Buffer *buffer) {
    return buffer->role == ROLE_LOOSE_OUT && result_has_finding(job->result, FINDING_UNWRITTEN, buffer->name);
}

/* An output that only has a size may be meant to keep zeros. It is not if the reference's answer is the same whatever
 * the output starts with. */
static bool check_gaps(Job *job, Reference *reference, const Comparison *comparison, Error *err) {
    Draw filled = job->check.stated;
    bool has_answered;
    filled.fills_outputs = true;
    job_set_draw(job, filled);
    if (!reference_try(reference, &has_answered, err))
        return false;

    const Answer *answer = has_answered ? reference_answer_for(reference, comparison->buffer) : NULL;
    if (!answer || answer->span.size_bytes != comparison->answer.span.size_bytes)
        return true;

    Scan scan = comparison_scan(comparison, answer->span);
    Tally tally;
    scan.layout = scan.expected_layout;
    scan.mask = scan.layout->element_bytes == comparison->layout->element_bytes ? scan.mask : (MemorySpan){0};
    if (!scan_run(&scan, &tally, NULL, err))
        return false;

    if (!tally.differing)
        result_raise_finding(job->result, FINDING_UNWRITTEN, comparison->buffer->name,
                             "; the reference writes them (if the buffer should start as zeros, use zeros:N)");
    return true;
}

static bool check_all_gaps(Job *job, Reference *reference, Comparisons comparisons, Error *err) {
    LIST_EACH (each, comparisons) {
        const Comparison *comparison = *each;
        bool is_answered = reference && equal(comparison->answer.origin, reference->origin);
        if (is_answered && has_loose_gaps(job, comparison->buffer) && !check_gaps(job, reference, comparison, err))
            return false;
    }
    return true;
}

static bool compare_and_draw(Job *job, Answers answers, Reference *reference, Comparisons *comparisons, Error *err) {
    /* A draw that the case names is judged as any further draw is. */
    bool has_run;
    if (reference && job->check.stated.kind != DRAW_STATED)
        return job_compare(job, answers, reference, COMPARE_MEASURE, comparisons, err) &&
               job_check_draw(job, reference, *comparisons, job->check.stated, &has_run, err);

    if (!job_compare(job, answers, reference, is_quick(job) ? COMPARE_QUICK : COMPARE_THOROUGH, comparisons, err))
        return false;
    if (is_passing(job) && !check_all_gaps(job, reference, *comparisons, err))
        return false;
    if (!reference || !goes_on_to_thorough_checks(job))
        return true;

    if (!job_check_draws(job, reference, *comparisons, err) ||
        !job_check_results_move(job, reference, *comparisons, err))
        return false;
    return !is_passing(job) || job_check_probes(job, reference, *comparisons, err);
}

/* Whatever happens, it leaves the job and the reference on the case's own inputs. */
static bool check_against(Job *job, Answers answers, Reference *reference, Comparisons *comparisons, Error *err) {
    bool ok = compare_and_draw(job, answers, reference, comparisons, err);
    job_set_draw(job, job->check.stated);
    if (reference)
        reference_rest(reference);
    return ok;
}

static bool check_answers(Job *job, Error *err) {
    if (!job_gather_answers(job, err))
        return false;
    warn_of_unanswered(job, job->check.answers);

    Job *original = NULL;
    if (job->check.answers.count && !job_open_original(job, &original, err))
        return false;
    if (original && !job_check_writes(job, original, err))
        return false;

    Reference *reference = job->check.reference,
              of_original = reference_of_baseline(job, original, "the captured kernel");
    if (!reference && original && job_can_follow_draws(original, job))
        reference = &of_original;

    Comparisons comparisons = {0};
    bool ok = check_against(job, job->check.answers, reference, &comparisons, err);
    LIST_EACH (comparison, comparisons)
        LIST_PUSH(&job->arena, job->check.comparisons, *comparison);

    if (job->check.reference && is_quick(job))
        reference_unload(job->check.reference);
    return ok;
}

/* Shows the checker the buffers as a kernel that does nothing would leave them. */
static bool check_checker_is_telling(Job *job, Error *err) {
    static const Patterns finite = {PATTERN_FINITE, {PATTERN_NAN, PATTERN_NAN}};
    const char *complaint;
    if (!job_restore(job, finite, NULL, finite, true, err) || !job_ask_checker(job, &complaint, err))
        return false;

    job->check.is_telling |= complaint != NULL;
    return true;
}

static bool check_checker_further(Job *job, Error *err) {
    if (!job->check.checker || !goes_on_to_thorough_checks(job))
        return true;
    if (!job->check.is_telling && !check_checker_is_telling(job, err))
        return false;
    return job->check.reference || job_check_draws_by_checker(job, err);
}

static bool check_alone(Job *job, Error *err) {
    json_object_set_new(json_ensure_object(job->result, "checks"), "level",
                        json_string(is_quick(job) ? "quick" : "full"));
    if (!job_set_masks(job, err) || !job_launch_first(job, err) || !job_run_checker(job, err))
        return false;
    if (!is_quick(job) && !job_check_hazards(job, err))
        return false;
    if (!job_check_fill_patterns(job, err))
        return false;

    note_inputs_that_are_only_read(job);
    job->is_checked = true;
    if (goes_on_to_thorough_checks(job) && !job_check_stray_reads(job, err))
        return false;
    if (!check_answers(job, err) || !check_checker_further(job, err))
        return false;

    if (is_passing(job))
        job_report_traced_read(job);

    job_set_draw(job, job->check.stated);
    if (goes_on_to_thorough_checks(job) && !job_check_warp_order(job, err))
        return false;
    if (goes_on_to_thorough_checks(job) && !job_check_opencl_races(job, err))
        return false;
    return !goes_on_to_thorough_checks(job) || job_check_variables(job, err);
}

static Answers results_of_baseline(Job *job, const Job *baseline, size_t *result_count) {
    Answers answers = {0};
    LIST_EACH (each, baseline->plan.buffers) {
        const Buffer *theirs = *each, *own = job_counterpart(job, theirs);
        if (!theirs->first.device_state || !own)
            continue;
        if (theirs->source.kind == SOURCE_MODULE && buffer_bytes(theirs) != buffer_bytes(own))
            continue;

        *result_count += buffer_is_result(theirs) || buffer_is_result(own);
        LIST_PUSH(&job->arena, answers, (Answer){own->name, "the baseline", theirs->first, theirs->layout});
    }
    return answers;
}

static bool has_results(const Job *job) {
    LIST_EACH (buffer, job->plan.buffers)
        if (buffer_is_result(*buffer))
            return true;
    return false;
}

static bool check_against_baseline(Job *job, Job *baseline, Error *err) {
    size_t result_count = 0;
    Answers answers = results_of_baseline(job, baseline, &result_count);
    if (result_count)
        result_list_once(job->result, "checked_against", "the baseline");
    else if (!job->check.answers.count && has_results(job))
        job_finding(job, SEVERITY_WARNING, FINDING_WEAK_CHECK, NULL,
                    "it has no output of the same name as the baseline's, so their values are not compared");

    /* An earlier step may have left another draw in memory that the two share. */
    if (!job_restore(job, (Patterns){0}, NULL, (Patterns){0}, true, err))
        return false;

    /* With answers of its own, the job has had its draws, and its errors have been weighed against better ones. */
    Comparisons comparisons = {0};
    if (job->check.answers.count)
        return job_compare(job, answers, NULL, COMPARE_QUICK, &comparisons, err);

    if (result_count)
        warn_of_unanswered(job, answers);

    Reference reference = reference_of_baseline(job, baseline, "the baseline");
    bool can_answer = result_count && job_can_follow_draws(baseline, job);
    return check_against(job, answers, can_answer ? &reference : NULL, &comparisons, err);
}

static const char *why_vacuous(const Job *job) {
    if (job->check.checker && !job->check.answers.count)
        return "the checker also accepts the buffers as they are before the launch";
    if (!job->check.considered_count)
        return "no element is compared";
    if (job->check.considered_count == job->check.nan_count)
        return "every expected value is NaN";
    LIST_EACH (buffer, job->plan.buffers)
        if ((*buffer)->allowed_mismatches && buffer_is_result(*buffer))
            return "it would be wrong in no more values than --max-mismatch allows";
    if (job->plan.settings.is_capture)
        return "the captured launch left these buffers as it found them; capture another launch";
    return "every expected value is NaN, or within the tolerance of what its buffer holds before the launch";
}

static void refuse_vacuous_pass(Job *job) {
    bool is_compared = json_array_size(json_object_get(job->result, "checked_against")) > 0;
    bool checker_was_not_tried = job->check.checker && is_quick(job);
    if (!is_compared || job->check.is_telling || checker_was_not_tried || job->options.may_do_nothing)
        return;

    job_finding(job, SEVERITY_ERROR, FINDING_VACUOUS, NULL,
                "nothing was really compared, since a kernel that does nothing would pass too: %s", why_vacuous(job));
}

bool job_check(Job *job, Job *baseline, Error *err) {
    bool ok = job->is_checked || check_alone(job, err);
    job_set_draw(job, job->check.stated);
    if (ok && baseline && baseline != job)
        ok = check_against_baseline(job, baseline, err);
    job_set_draw(job, job->check.stated);

    if (ok && is_passing(job))
        refuse_vacuous_pass(job);
    return ok;
}

bool job_check_without_launching(Job *job, Error *err) {
    /* A reference may use the same memory, so the results are put aside. */
    LIST_EACH (each, job->plan.buffers) {
        Buffer *buffer = *each;
        if (buffer->is_writable && !span_snapshot(&buffer->first, buffer->allocation->data, err))
            return false;
    }

    if (!job_run_checker(job, err) || !job_gather_answers(job, err))
        return false;
    return job_compare(job, job->check.answers, NULL, COMPARE_PLAIN, &(Comparisons){0}, err);
}

static bool check_latest(Job *job, Error *err) {
    if (!job_inspect_memory(job, err))
        return false;

    bool any_drifts = false;
    LIST_EACH (each, job->plan.buffers) {
        Buffer *buffer = *each;
        Repeat repeat = REPEAT_EXACT;
        if (buffer->first.device_state && !job_check_drift(job, buffer, &repeat, err))
            return false;
        any_drifts |= repeat == REPEAT_DRIFTS;

        LIST_EACH (comparison, job->check.comparisons)
            if (repeat != REPEAT_EXACT && (*comparison)->buffer == buffer && !job_compare_latest(job, *comparison, err))
                return false;
    }

    /* A checker can be slow, and has already passed values that are as good as these. */
    return !any_drifts || job_run_checker(job, err);
}

bool job_check_sample(Job *job, bool is_last, Error *err) {
    double sample_ns = job->samples.items[job->samples.count - 1];
    bool is_suspiciously_fast = !job->check.fastest_ns || sample_ns < 0.7 * job->check.fastest_ns;
    if (is_last || (is_suspiciously_fast && !is_quick(job))) {
        job->check.fastest_ns = job->check.fastest_ns ? fmin(job->check.fastest_ns, sample_ns) : sample_ns;
        if (!check_latest(job, err))
            return false;
    }

    if (!is_last || job->check.timed_on_fresh_inputs || !goes_on_to_thorough_checks(job))
        return true;

    job->check.timed_on_fresh_inputs = true;
    bool ok = job_check_timed_work(job, err);
    job_set_draw(job, job->check.stated);
    return ok;
}

bool job_look_beyond_ranges(Job *job, Error *err) {
    Reference *reference = job->check.reference;
    Draw beyond = job_draw(job, DRAW_BEYOND, 0);
    if (!reference || !goes_on_to_thorough_checks(job) || !job_may_draw(job, beyond) ||
        reference->seconds > job->plan.expectations.budget_seconds / 64)
        return true;

    /* The findings go to a result of their own. A loop that never ends out there must not cost the whole time limit. */
    json_t *result = job->result;
    Settings settings = job->plan.settings;
    job->result = json_keep(&job->arena, result_new());
    job->plan.settings.timeout_seconds = 2 + 50 * result_median_ns(result) / 1e9;

    Comparisons comparisons = {job->check.comparisons.items, job->check.comparisons.count};
    bool has_run;
    bool ok = job_check_draw(job, reference, comparisons, beyond, &has_run, err);
    const char *problem = ok ? result_problem(job->result) : err->message;

    job->result = result;
    job->plan.settings = settings;
    job_set_draw(job, job->check.stated);
    reference_rest(reference);

    if (has_run || !ok)
        json_object_set_new(json_ensure_object(result, "checks"), "beyond_ranges", json_text(problem));
    return true;
}
