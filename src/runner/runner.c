/* The caller's side of running cases. A trial remembers its case, so it can be prepared again in a new worker. */
#include "runner/runner.h"

#include <stdlib.h>
#include <string.h>

#include "result/result.h"
#include "runner/connection.h"

enum { MOST_ADDRESS_RETRIES = 3 };

struct Runner {
    Arena arena;
    Connection connection;
    json_int_t last_id;
    json_t *released; /* jobs that the engine frees with the next request */
};

typedef struct TrialState {
    Arena *arena;
    Runner *runner;
    Case subject;
    TrialOptions options;
    json_int_t id;
    unsigned generation;
    bool is_checked;
    json_t *outside_findings; /* or NULL */
} TrialState;

Runner *runner_open(const RunnerSettings *settings, Error *err) {
    Runner *runner = must_allocate(sizeof *runner);
    runner->released = json_keep(&runner->arena, json_array());
    runner->connection.settings = *settings;
    if (connection_start(&runner->connection, err))
        return runner;

    runner_close(runner);
    return NULL;
}

void runner_close(Runner *runner) {
    if (!runner)
        return;

    connection_close(&runner->connection);
    arena_free(&runner->arena);
    free(runner);
}

void runner_set_interrupted(Runner *runner, bool is_interrupted) {
    runner->connection.is_interrupted = is_interrupted;
}

static json_t *ask(Arena *arena, Runner *runner, json_t *request, Loss *loss) {
    json_object_set_new(json_keep(arena, request), "release", json_copy(runner->released));
    json_t *reply = connection_ask(arena, &runner->connection, request, loss);

    /* An interrupted request may never have been sent. Releasing a job twice does no harm. */
    if (reply)
        json_array_clear(runner->released);
    return reply;
}

void runner_release(Runner *runner, bool frees_memory) {
    Arena arena = {0};
    Loss ignored; /* a lost worker holds nothing */
    ask(&arena, runner, json_pack("{si sb}", "do", REQUEST_RELEASE, "frees_memory", frees_memory), &ignored);
    arena_free(&arena);
}

void runner_replace_worker(Runner *runner) {
    connection_replace_worker(&runner->connection);
}

bool runner_select_device(Runner *runner, Language language, DeviceInfo *info, Error *err) {
    Arena arena = {0};
    Loss loss;
    const json_t *reply = ask(&arena, runner, json_pack("{si si}", "do", REQUEST_DEVICE, "language", language), &loss);
    const json_t *device = json_object_get(reply, "device");

    json_read_blob(device, info, sizeof *info);
    if (!device)
        fail(err, STATUS_BAD_INPUT, "%s", reply ? json_get_string(reply, "error") : loss.error.message);
    arena_free(&arena);
    return device != NULL;
}

static void take_report(Trial *trial, const json_t *report) {
    Arena *arena = trial->state->arena;
    json_object_clear(trial->result);
    json_object_update(trial->result, json_object_get(report, "result"));
    if (trial->state->outside_findings)
        result_add_all(trial->result, trial->state->outside_findings);

    Strings dependencies = json_to_strings(arena, json_object_get(report, "dependencies"));
    LIST_EACH (path, dependencies)
        if (!strings_contain(trial->dependencies, *path))
            LIST_PUSH(arena, trial->dependencies, arena_strdup(arena, *path));

    if (!trial->printed)
        trial->printed = arena_strdup(arena, json_get_string(report, "printed"));
    if (json_object_get(report, "log"))
        trial->compiler_log = arena_strdup(arena, json_get_string(report, "log"));

    const json_t *intermediate = json_object_get(report, "intermediate");
    if (intermediate) {
        size_t size_bytes = json_string_length(intermediate) / 2;
        char *bytes = arena_alloc(arena, size_bytes + 1);
        json_read_blob(intermediate, bytes, size_bytes);
        trial->intermediate = (Bytes){bytes, size_bytes};
    }
}

/* Gives the error to the trial that was running, or else to the first. */
static void take_loss(Trial *const *trials, size_t count, const Loss *loss) {
    Trial *culprit = trials[0];
    for (size_t i = 0; i < count; i++)
        if (trials[i]->state->id == loss->job)
            culprit = trials[i];

    json_object_update(culprit->result, loss->result);
    result_fail(culprit->result, &loss->error);
    if (loss->error.code == ERROR_TIMED_OUT)
        json_object_set_new(culprit->result, "timed_out", json_true());
}

/* Returns whether the request ran to its end for all of the trials; if not, one of them now has an error. */
static bool send_request(Trial *const *trials, size_t count, json_t *request) {
    for (size_t i = 0; i < count; i++)
        json_array_append_new(json_ensure_array(request, "jobs"), json_integer(trials[i]->state->id));

    Arena arena = {0};
    Loss loss;
    const json_t *reply = ask(&arena, trials[0]->state->runner, request, &loss);
    if (!reply)
        take_loss(trials, count, &loss);
    for (size_t i = 0; reply && i < count; i++)
        take_report(trials[i], json_array_get(json_object_get(reply, "reports"), i));

    bool is_whole = reply && !json_get_bool(reply, "failed");
    arena_free(&arena);
    return is_whole;
}

static bool is_ok(const Trial *trial) {
    return result_status(trial->result) == STATUS_OK;
}

static bool is_prepared(const Trial *trial) {
    return trial->state->id && trial->state->generation == trial->state->runner->connection.generation;
}

static bool is_checked(const Trial *trial) {
    return is_prepared(trial) && trial->state->is_checked;
}

/* Makes sure that the trial has a job in the present worker. Returns false if it can go no further. */
static bool ensure_prepared(Trial *trial) {
    TrialState *state = trial->state;
    if (result_status(trial->result) > STATUS_CHECK_FAILED)
        return false;
    if (is_prepared(trial))
        return true;

    state->id = ++state->runner->last_id;
    state->generation = state->runner->connection.generation;
    state->is_checked = false;
    return send_request(&trial, 1,
                        json_pack("{si sO sO so}", "do", REQUEST_PREPARE, "settings", state->subject.settings,
                                  "origins", state->subject.origins, "options",
                                  json_blob(&state->options, sizeof state->options)));
}

static bool stops_early(const TrialOptions *options) {
    return options->compile_only || options->plan_only || options->build_only;
}

static bool can_launch(Trial *trial) {
    return !stops_early(&trial->state->options) && ensure_prepared(trial);
}

static void release(void *object) {
    const Trial *trial = object;
    if (is_prepared(trial))
        json_array_append_new(trial->state->runner->released, json_integer(trial->state->id));
}

Trial *trial_prepare(Arena *arena, Runner *runner, const Case *subject, const TrialOptions *options) {
    Trial *trial = NEW(arena, Trial);
    trial->result = json_keep(arena, result_new());
    trial->state = NEW(arena, TrialState);
    *trial->state = (TrialState){arena, runner, case_copy(arena, subject), options ? *options : (TrialOptions){0}};
    arena_defer(arena, release, trial);
    ensure_prepared(trial);

    /* A captured address is taken only by chance, since each process lays out its memory at random. */
    for (int retry = 0; retry < MOST_ADDRESS_RETRIES; retry++) {
        if (result_error_code(trial->result) != ERROR_ADDRESS_TAKEN || !connection_replace_worker(&runner->connection))
            break;

        trial->result = json_keep(arena, result_new());
        ensure_prepared(trial);
    }
    return trial;
}

bool trial_check(Trial *trial, Trial *baseline) {
    if (!is_ok(trial))
        return false;

    if (baseline && !is_checked(baseline))
        trial_check(baseline, NULL);
    if (baseline && !is_checked(baseline)) {
        Error err;
        fail(&err, STATUS_BAD_INPUT, "the baseline did not run: %s", result_problem(baseline->result));
        return result_fail(trial->result, &err);
    }

    if (can_launch(trial))
        trial->state->is_checked =
            send_request((Trial *[]){trial, baseline}, baseline ? 2 : 1, json_pack("{si}", "do", REQUEST_CHECK));
    return is_ok(trial);
}

void trial_add_findings(Trial *trial, json_t *found) {
    trial->state->outside_findings = json_keep(trial->state->arena, json_incref(found));
    result_add_all(trial->result, found);
}

static bool wants_time(const Trial *trial) {
    const TrialOptions *options = &trial->state->options;
    if (stops_early(options))
        return false;
    return is_ok(trial) || (options->time_anyway && result_status(trial->result) == STATUS_CHECK_FAILED);
}

/* Returns false after a failure that has put one trial out of the running, so that the others need another attempt. */
static bool attempt_timing(Trial *const *trials, size_t count, TimingPlan *plan) {
    for (size_t i = 0; i < count; i++)
        if (wants_time(trials[i]) && ensure_prepared(trials[i]) && !trials[i]->state->is_checked)
            trial_check(trials[i], NULL);

    /* One trial's check may have ended the worker that held the others. */
    for (size_t i = 0; i < count; i++)
        if (wants_time(trials[i]) && !is_prepared(trials[i]))
            return false;

    Arena arena = {0};
    LIST(Trial *) ready = {0};
    for (size_t i = 0; i < count; i++)
        if (wants_time(trials[i]))
            LIST_PUSH(&arena, ready, trials[i]);

    bool is_done = true;
    if (ready.count)
        is_done = send_request(ready.items, ready.count,
                               json_pack("{si so}", "do", REQUEST_TIME, "plan", json_blob(plan, sizeof *plan)));
    plan->fresh = true;
    arena_free(&arena);
    return is_done;
}

bool trials_time(Trial *const *trials, size_t count, const TimingPlan *plan) {
    TimingPlan wanted = plan ? *plan : (TimingPlan){0};
    while (!attempt_timing(trials, count, &wanted))
        continue;

    for (size_t i = 0; i < count; i++)
        if (!is_ok(trials[i]))
            return false;
    return true;
}

bool trial_launch(Trial *trial, unsigned count, bool timed) {
    if (is_ok(trial) && can_launch(trial))
        send_request(&trial, 1,
                     json_pack("{si sI sb}", "do", REQUEST_LAUNCH, "count", (json_int_t)count, "timed", timed));
    return is_ok(trial);
}

bool trial_save(Trial *trial) {
    if (!is_prepared(trial))
        trial_check(trial, NULL);
    if (can_launch(trial))
        send_request(&trial, 1, json_pack("{si}", "do", REQUEST_SAVE));
    return is_ok(trial);
}

void trial_look_beyond_ranges(Trial *trial) {
    if (!is_ok(trial) || !is_prepared(trial) || !trial->state->is_checked)
        return;

    /* Whatever goes wrong is written to a copy of the trial. */
    Trial copy = *trial;
    copy.result = json_keep(trial->state->arena, result_new());
    send_request(&(Trial *){&copy}, 1, json_pack("{si}", "do", REQUEST_BEYOND));

    json_t *checks = json_ensure_object(trial->result, "checks");
    json_object_update(checks, json_object_get(copy.result, "checks"));
    if (!is_ok(&copy))
        json_object_set_new(checks, "beyond_ranges",
                            json_sprintf("on far larger inputs, %s", result_problem(copy.result)));
}

void trial_explain(Trial *trial, Trial *data, double memory_bytes_per_second) {
    if (ensure_prepared(trial))
        send_request((Trial *[]){trial, data}, data && is_prepared(data) ? 2 : 1,
                     json_pack("{si sf}", "do", REQUEST_EXPLAIN, "bandwidth", memory_bytes_per_second));
}

Trial *run_case(Arena *arena, Runner *runner, const Case *subject, const TrialOptions *options,
                const TimingPlan *plan) {
    Trial *trial = trial_prepare(arena, runner, subject, options);
    trials_time(&trial, 1, plan);
    trial_save(trial);
    return trial;
}
