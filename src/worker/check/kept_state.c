#include "worker/check/kept_state.h"

#include "plan/expectations.h"
#include "worker/check/fill_patterns.h"
#include "worker/check/inputs.h"
#include "worker/check/mismatch.h"
#include "worker/launch.h"
#include "worker/samples.h"

enum { LEAST_TIMED_PAIRS = 6, MOST_TIMED_PAIRS = 40, FIRST_TIMED_ROUND = 1000 };
#define SKIPPING_FACTOR 2.5

/* Inputs that the kernel has not seen yet. */
static Draw unseen_draw(const Job *job, unsigned round) {
    if (job_has_random_inputs(job))
        return job_draw(job, DRAW_FRESH, round);
    if (job->check.shuffle_kind)
        return job_draw(job, job->check.shuffle_kind, round);
    return nudged(job->check.stated, round);
}

static bool is_own_variable(const Buffer *buffer) {
    return buffer->source.kind == SOURCE_MODULE && buffer->was_changed;
}

static bool launch_keeping_variables(Job *job, Error *err) {
    job_set_draw(job, job->check.stated);
    LIST_EACH (buffer, job->plan.buffers) {
        (*buffer)->stand_in = *buffer;
        if (!is_own_variable(*buffer) && !buffer_restore(*buffer, (Patterns){0}, true, err))
            return false;
    }
    return job_launch(job, NULL, NULL, err);
}

static bool compare_with_first_launch(Job *job, Buffer *buffer, const char *variables, Error *err) {
    Scan scan = scan_against_first(buffer);
    Tally tally;
    if (!scan_run(&scan, &tally, NULL, err))
        return false;
    if (tally.differing <= buffer->allowed_mismatches)
        return true;

    Mismatches found;
    if (!mismatches_find(&job->arena, buffer, &scan, VALUE_WRONG, &found, err))
        return false;

    /* With no answer to hold it to, the kernel may be meant to carry on, as a random generator is. */
    Severity severity = plan_has_answers(&job->plan) ? SEVERITY_ERROR : SEVERITY_WARNING;
    json_t *finding = job_finding(job, severity, FINDING_KEPT_STATE, buffer->name,
                                  "'%s' depends on the launch before, which left its state in %s: %s\nif the host "
                                  "resets that before each launch, give it a value with -a",
                                  buffer->name, variables, difference_text(&job->arena, &found.first));
    mismatches_attach(finding, &found);
    return true;
}

bool job_check_variables(Job *job, Error *err) {
    Strings names = {0};
    LIST_EACH (buffer, job->plan.buffers)
        if (is_own_variable(*buffer))
            LIST_PUSH(&job->arena, names, (*buffer)->name);
    if (!names.count || result_has_any_finding(job->result, FINDING_DRIFT))
        return true;

    job_set_draw(job, unseen_draw(job, 1));
    if (!job_launch_on_draw(job, err) || !launch_keeping_variables(job, err))
        return error_context(err, "a second launch, with the module's variables as the first left them");

    const char *variables = strings_join(&job->arena, names, ", ");
    LIST_EACH (each, job->plan.buffers) {
        Buffer *buffer = *each;
        if (buffer->first.device_state && buffer->source.kind != SOURCE_MODULE &&
            !compare_with_first_launch(job, buffer, variables, err))
            return false;
    }
    return true;
}

static bool check_buffer_moves(Job *job, const Comparison *stated, Answer answer, Error *err) {
    const Buffer *buffer = stated->buffer;
    bool is_same;
    if (!buffer_is_as_first_launch(buffer, &is_same, err))
        return false;
    if (!is_same)
        return true;

    Comparison nudged_comparison;
    Tally tally;
    if (!comparison_for_draw(job, stated, answer, DRAW_STATED, &nudged_comparison, err))
        return false;
    Scan scan = comparison_scan(&nudged_comparison, buffer->allocation->data);
    scan.flags = SCAN_IN_RANGE;
    if (!scan_run(&scan, &tally, NULL, err))
        return false;

    /* A few values on the edge of a decision may move on one side only. */
    if (tally.differing > buffer->allowed_mismatches && 8 * tally.differing > tally.considered &&
        layout_has_floats(stated->layout))
        job_finding(job, SEVERITY_ERROR, FINDING_KEPT_STATE, buffer->name,
                    "'%s' stays exactly the same when the inputs move a little, and that of %s does not: the kernel "
                    "ignores its inputs, or keeps its answer",
                    buffer->name, answer.origin);
    return true;
}

bool job_check_results_move(Job *job, Reference *reference, Comparisons comparisons, Error *err) {
    const Expectations *expectations = &job->plan.expectations;
    bool is_affordable = !expectations->states_budget || reference->seconds < expectations->budget_seconds;
    if (job_has_random_inputs(job) || !job_can_be_nudged(job) || expectations->has_precision || !is_affordable)
        return true;

    bool has_answered;
    job_set_draw(job, nudged(job->check.stated, 1));
    if (!reference_try(reference, &has_answered, err))
        return false;
    if (!has_answered)
        return true;
    if (!job_launch_on_draw(job, err))
        return false;

    LIST_EACH (each, comparisons) {
        const Answer *answer = reference_answer_for(reference, (*each)->buffer);
        if (answer && (*each)->buffer->first.device_state && !check_buffer_moves(job, *each, *answer, err))
            return false;
    }
    return true;
}

/* The inputs are made anew each time, so that the caches are alike for a first launch and a second. */
static bool time_on_draw(Job *job, Draw draw, double *elapsed_ns, Error *err) {
    job_set_draw(job, draw);
    if (!job_restore(job, (Patterns){0}, NULL, (Patterns){0}, true, err) || !job_clear_cache(job, err))
        return false;
    return job_time_one_launch(job, elapsed_ns, err);
}

bool job_check_timed_work(Job *job, Error *err) {
    if (!job_has_random_inputs(job) && !job_can_be_nudged(job) && !job->check.shuffle_kind)
        return true;

    /* The fastest on new inputs against the fastest on repeated ones, since other programs only ever add time. */
    double timed_ns = samples_quantile(job->samples, 0.5), slack_ns = job->device.is_gpu ? 2e3 : 1e5;
    double unseen_ns = INFINITY, repeated_ns = INFINITY;
    for (unsigned pair = 0; pair < MOST_TIMED_PAIRS; pair++) {
        Draw draw = unseen_draw(job, FIRST_TIMED_ROUND + pair);
        double elapsed_ns;
        if (!time_on_draw(job, draw, &elapsed_ns, err))
            return false;
        unseen_ns = fmin(unseen_ns, elapsed_ns);
        if (unseen_ns <= SKIPPING_FACTOR * timed_ns + slack_ns)
            return true;

        if (!time_on_draw(job, draw, &elapsed_ns, err))
            return false;
        repeated_ns = fmin(repeated_ns, elapsed_ns);

        /* On a busy machine few launches run undisturbed, so a suspicion must last through many more pairs. */
        bool is_suspect = unseen_ns > SKIPPING_FACTOR * repeated_ns + slack_ns;
        if (!is_suspect && pair + 1 >= LEAST_TIMED_PAIRS)
            return true;
    }

    job_finding(job, SEVERITY_ERROR, FINDING_SKIPPED_WORK, NULL,
                "a launch takes %s on inputs that it has seen before, and %s on new ones: the timed launches "
                "reuse an answer instead of doing the work",
                format_duration(&job->arena, repeated_ns), format_duration(&job->arena, unseen_ns));
    return true;
}
