/* The public library's runners, and what they do with cases. */
#include "api/objects.h"
#include "base/guest.h"
#include "result/comparison.h"
#include "runner/compare.h"
#include "runner/sweep.h"

const char *lathe_version(void) {
    return LATHE_VERSION;
}

typedef struct {
    lathe_runner *owner;
    const char *device;
    unsigned flags;
} Opening;

static bool open_runner(void *context, Error *err) {
    const Opening *opening = context;
    RunnerSettings settings = {.device = ANY_DEVICE, .in_process = opening->flags & LATHE_IN_PROCESS};
    if (opening->flags & ~LATHE_IN_PROCESS)
        return fail(err, STATUS_BAD_INPUT, "unknown flags %#x", opening->flags & ~LATHE_IN_PROCESS);
    if (opening->device && !device_choice_parse(opening->device, &settings.device, err))
        return false;

    opening->owner->surroundings = hash_surroundings();
    opening->owner->runner = runner_open(&settings, err);
    return opening->owner->runner != NULL;
}

lathe_runner *lathe_runner_open(const char *device, unsigned flags) {
    lathe_runner *runner = object_new(sizeof *runner);
    Error err;
    if (runner && !guest_call(open_runner, &(Opening){runner, device, flags}, &err))
        runner->error = err;
    return runner;
}

void lathe_runner_interrupt(lathe_runner *runner) {
    if (runner && runner->runner)
        runner_set_interrupted(runner->runner, true);
}

static bool close_runner(void *runner, Error *err) {
    (void)err;
    runner_close(runner);
    return true;
}

void lathe_runner_close(lathe_runner *runner) {
    Error ignored;
    if (runner)
        guest_call(close_runner, runner->runner, &ignored);
    object_free(runner);
}

static json_t *run(RunnerCall *call, Error *err) {
    (void)err;
    const Trial *trial = run_case(&call->trials, call->runner, &call->cases[0]->subject, NULL, NULL);
    call->printed = trial->printed;
    return trial->result;
}

lathe_result *lathe_run(lathe_runner *runner, const lathe_case *subject) {
    return call_runner(runner, (RunnerCall){.work = run, .cases = &subject, .case_count = 1});
}

static json_t *sweep(RunnerCall *call, Error *err) {
    SweepRequest request = {.subject = &call->cases[0]->subject,
                            .options = &(TrialOptions){0},
                            .names = split(&call->trials, call->context, ',')};
    SweepOutcome outcome;
    if (!sweep_case(&call->trials, call->runner, &request, &outcome, err))
        return NULL;

    json_t *tree = outcome.failed ? outcome.failed->result : run(call, err);
    json_object_set(tree, "sweep", outcome.records);
    return tree;
}

lathe_result *lathe_sweep(lathe_runner *runner, const lathe_case *subject, const char *names) {
    return call_runner(runner, (RunnerCall){.work = sweep, .context = names, .cases = &subject, .case_count = 1});
}

/* How a case's time compares with the first one's; null where either has none. */
static json_t *describe_against_first(Arena *arena, const json_t *first, const json_t *other) {
    if (!result_median_ns(first) || !result_median_ns(other))
        return json_null();

    Comparison comparison = compare_results(arena, first, other, true);
    json_t *row = json_pack("{so}", "warnings", json_strings(comparison.warnings));
    comparison_describe(&comparison, row);
    return row;
}

static json_t *compare(RunnerCall *call, Error *err) {
    Arena *arena = &call->trials;
    unsigned flags = *(const unsigned *)call->context;
    if (call->case_count < 2 || flags & ~LATHE_OUTPUTS_MAY_DIFFER) {
        fail(err, STATUS_BAD_INPUT, "a comparison takes at least two cases, and no flag but LATHE_OUTPUTS_MAY_DIFFER");
        return NULL;
    }

    Trial **trials = NEW_ARRAY(arena, Trial *, call->case_count);
    for (size_t i = 0; i < call->case_count; i++)
        trials[i] = trial_prepare(arena, call->runner, &call->cases[i]->subject, NULL);
    trials_compare(trials, call->case_count, !(flags & LATHE_OUTPUTS_MAY_DIFFER));

    json_t *tree = json_keep(arena, json_pack("{si ss}", "lathe", COMPARISON_FORMAT, "status", status_name(STATUS_OK)));
    for (size_t i = 0; i < call->case_count; i++) {
        json_t *result = trials[i]->result;
        if (result_status(tree) == STATUS_OK)
            result_add_all(tree, result);

        json_array_append(json_ensure_array(tree, "results"), result);
        json_array_append_new(json_ensure_array(tree, "against_first"),
                              i ? describe_against_first(arena, trials[0]->result, result) : json_null());
    }
    return tree;
}

lathe_result *lathe_compare(lathe_runner *runner, const lathe_case *const *cases, size_t count, unsigned flags) {
    return call_runner(runner, (RunnerCall){.work = compare, .context = &flags, .cases = cases, .case_count = count});
}
