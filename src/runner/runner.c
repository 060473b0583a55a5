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

static json_t *ask(Arena *arena, Runner *runner, json_t *request, Loss *loss) {
    json_object_set_new(json_keep(arena, request), "release", json_copy(runner->released));
    json_array_clear(runner->released);
    return connection_ask(arena, &runner->connection, request, loss);
}

bool runner_device(Runner *runner, bool for_cuda_code, DeviceInfo *info, Error *err) {
    Arena arena = {0};
    Loss loss;
    const json_t *reply =
        ask(&arena, runner, json_pack("{ss sb}", "do", "device", "for_cuda_code", for_cuda_code), &loss);
    bool ok = json_object_get(reply, "device") ||
              fail(err, STATUS_BAD_INPUT, "%s", reply ? json_get_string(reply, "error") : loss.error.message);
    json_read_blob(json_object_get(reply, "device"), info, sizeof *info);
    arena_free(&arena);
    return ok;
}

static void absorb(Trial *trial, const json_t *report) {
    Arena *arena = trial->state->arena;
    json_object_clear(trial->result);
    json_object_update(trial->result, json_object_get(report, "result"));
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

/* Returns whether the step ran to its end for all of the trials; if not, one of them now has an error. */
static bool take_step(Trial *const *trials, size_t count, json_t *request) {
    Arena arena = {0};
    Loss loss;
    for (size_t i = 0; i < count; i++)
        json_array_append_new(json_ensure_array(request, "jobs"), json_integer(trials[i]->state->id));
    const json_t *reply = ask(&arena, trials[0]->state->runner, request, &loss);
    Trial *culprit = trials[0];
    for (size_t i = 0; i < count; i++) {
        if (reply)
            absorb(trials[i], json_array_get(json_object_get(reply, "reports"), i));
        culprit = trials[i]->state->id == loss.job ? trials[i] : culprit;
    }
    if (!reply) {
        json_object_update(culprit->result, loss.result);
        result_fail(culprit->result, &loss.error);
        if (loss.timed_out)
            json_object_set_new(culprit->result, "timed_out", json_true());
    }
    bool is_whole = reply && !json_get_bool(reply, "interrupted");
    arena_free(&arena);
    return is_whole;
}

static bool is_ok(const Trial *trial) {
    return result_status(trial->result) == STATUS_OK;
}

static bool is_prepared(const Trial *trial) {
    return trial->state->id && trial->state->generation == trial->state->runner->connection.generation;
}

/* Whether the trial can take a further step, with its job in the present worker. */
static bool revive(Trial *trial) {
    TrialState *state = trial->state;
    if (result_status(trial->result) > STATUS_CHECK_FAILED)
        return false;
    if (is_prepared(trial))
        return true;
    state->id = ++state->runner->last_id;
    state->generation = state->runner->connection.generation;
    state->is_checked = false;
    return take_step(&trial, 1,
                     json_pack("{ss sO sO so}", "do", "prepare", "settings", state->subject.settings, "origins",
                               state->subject.origins, "options", json_blob(&state->options, sizeof state->options)));
}

static bool stops_early(const TrialOptions *options) {
    return options->compile_only || options->plan_only || options->build_only;
}

static bool can_launch(Trial *trial) {
    return !stops_early(&trial->state->options) && revive(trial);
}

static void release(void *object) {
    const Trial *trial = object;
    if (is_prepared(trial))
        json_array_append_new(trial->state->runner->released, json_integer(trial->state->id));
}

static bool lacks_its_address(const Trial *trial) {
    return result_status(trial->result) == STATUS_LAUNCH_FAILED &&
           result_error_code(trial->result) == ERROR_ADDRESS_TAKEN;
}

Trial *trial_prepare(Arena *arena, Runner *runner, const Case *subject, const TrialOptions *options) {
    Trial *trial = NEW(arena, Trial);
    trial->result = json_keep(arena, result_new());
    trial->state = NEW(arena, TrialState);
    *trial->state = (TrialState){arena, runner, case_copy(arena, subject), options ? *options : (TrialOptions){0}};
    arena_defer(arena, release, trial);
    revive(trial);
    /* A captured address is taken only by chance, since each process lays out its memory at random. */
    for (int retry = 0;
         retry < MOST_ADDRESS_RETRIES && lacks_its_address(trial) && connection_replace_worker(&runner->connection);
         retry++) {
        trial->result = json_keep(arena, result_new());
        revive(trial);
    }
    return trial;
}

bool trial_check(Trial *trial, Trial *baseline) {
    if (baseline && is_ok(trial) && !(is_prepared(baseline) && baseline->state->is_checked))
        trial_check(baseline, NULL);
    if (baseline && is_ok(trial) && !(is_prepared(baseline) && baseline->state->is_checked)) {
        Error err;
        fail(&err, STATUS_BAD_INPUT, "the baseline did not run: %s", result_problem(baseline->result));
        return result_fail(trial->result, &err);
    }
    if (is_ok(trial) && can_launch(trial))
        trial->state->is_checked =
            take_step((Trial *[]){trial, baseline}, baseline ? 2 : 1, json_pack("{ss}", "do", "check"));
    return is_ok(trial);
}

static bool wants_time(const Trial *trial) {
    const TrialOptions *options = &trial->state->options;
    return !stops_early(options) &&
           (is_ok(trial) || (options->time_anyway && result_status(trial->result) == STATUS_CHECK_FAILED));
}

bool trials_time(Trial *const *trials, size_t count, const TimingPlan *plan) {
    Arena arena = {0};
    TimingPlan wanted = plan ? *plan : (TimingPlan){0};
    /* Each turn of this loop either ends it or puts one trial out of the running. */
    for (bool is_done = false; !is_done;) {
        LIST(Trial *) ready = {0};
        for (size_t i = 0; i < count; i++)
            if (wants_time(trials[i]) && revive(trials[i]) && !trials[i]->state->is_checked)
                trial_check(trials[i], NULL);
        is_done = true;
        for (size_t i = 0; i < count; i++)
            if (wants_time(trials[i])) {
                LIST_PUSH(&arena, ready, trials[i]);
                is_done &= is_prepared(trials[i]);
            }
        if (is_done && ready.count) {
            is_done = take_step(ready.items, ready.count,
                                json_pack("{ss so}", "do", "time", "plan", json_blob(&wanted, sizeof wanted)));
            wanted.fresh = true;
        }
    }
    arena_free(&arena);
    bool ok = true;
    for (size_t i = 0; i < count; i++)
        ok &= is_ok(trials[i]);
    return ok;
}

bool trial_launch(Trial *trial, unsigned count, bool timed) {
    if (is_ok(trial) && can_launch(trial))
        take_step(&trial, 1, json_pack("{ss sI sb}", "do", "launch", "count", (json_int_t)count, "timed", timed));
    return is_ok(trial);
}

bool trial_save(Trial *trial) {
    if (!is_prepared(trial))
        trial_check(trial, NULL);
    if (can_launch(trial))
        take_step(&trial, 1, json_pack("{ss}", "do", "save"));
    return is_ok(trial);
}

Trial *run_case(Arena *arena, Runner *runner, const Case *subject, const TrialOptions *options,
                const TimingPlan *plan) {
    Trial *trial = trial_prepare(arena, runner, subject, options);
    trials_time(&trial, 1, plan);
    trial_save(trial);
    return trial;
}
