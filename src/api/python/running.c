/* Runners, runs and searches. */
#include <stdlib.h>

#include "api/python/binding.h"
#include "runner/explain.h"
#include "runner/peaks.h"
#include "tune/tune.h"

json_t *verb_open_runner(Arena *arena, const json_t *request, Error *err) {
    (void)arena;
    RunnerSettings settings = {.in_process = json_get_bool(request, "in_process")};
    if (!read_device_choice(request, &settings.device, err))
        return NULL;

    Runner *runner = runner_open(&settings, err);
    return runner ? json_handle(runner) : NULL;
}

json_t *verb_close_runner(Arena *arena, const json_t *request, Error *err) {
    (void)arena, (void)err;
    runner_close(json_get_handle(request, "runner"));
    return json_null();
}

/* The device's memory is the user's again once a call has returned. */
json_t *verb_release_idle(Arena *arena, const json_t *request, Error *err) {
    (void)arena, (void)err;
    runner_release(json_get_handle(request, "runner"), true);
    return json_null();
}

json_t *verb_new_stop(Arena *arena, const json_t *request, Error *err) {
    (void)arena, (void)err;
    Stop *stop = must_allocate(sizeof *stop);
    stop->runner = json_get_handle(request, "runner");
    return json_handle(stop);
}

json_t *verb_set_stop(Arena *arena, const json_t *request, Error *err) {
    (void)arena, (void)err;
    Stop *stop = json_get_handle(request, "stop");
    stop->is_set = true;
    if (stop->runner)
        runner_set_interrupted(stop->runner, true);
    return json_null();
}

json_t *verb_free_stop(Arena *arena, const json_t *request, Error *err) {
    (void)arena, (void)err;
    Stop *stop = json_get_handle(request, "stop");
    if (stop->is_set && stop->runner) {
        runner_set_interrupted(stop->runner, false);
        runner_release(stop->runner, false);
    }
    free(stop);
    return json_null();
}

static void take_steps(Trial **trials, size_t count, const json_t *request) {
    const char *mode = json_get_string(request, "mode");
    const json_t *timing = json_object_get(request, "timing");
    TimingPlan plan = {.precision = json_get_number(timing, "precision"),
                       .least_seconds = json_get_number(timing, "least_seconds")};
    if (equal(mode, "time")) {
        trials_time(trials, count, &plan);
        return;
    }

    for (size_t i = 0; i < count; i++)
        if (equal(mode, "once"))
            trial_launch(trials[i], 1, false);
        else
            trial_check(trials[i], NULL);
}

static json_t *report(Runner *runner, Trial *trial) {
    json_t *result = trial->result;
    trial_save(trial);

    Error unmeasured; /* the result then has rates without shares */
    if (!equal(json_get_string(json_object_get(result, "device"), "route"), "host"))
        runner_add_peaks(runner, result, &unmeasured);

    /* A callable's finding ends its checks as an error does, and says all that the error would. */
    if (result_status(result) == STATUS_CHECK_FAILED)
        json_object_del(result, "error");
    return json_pack("{sO so}", "result", result, "printed", json_text(trial->printed ? trial->printed : ""));
}

/* Runs `cases` together in a `mode`: "once", "check" or "time". */
json_t *verb_run(Arena *arena, const json_t *request, Error *err) {
    Runner *runner = json_get_handle(request, "runner");
    size_t count = json_array_size(json_object_get(request, "cases"));
    Case *subjects = NEW_ARRAY(arena, Case, count);
    for (size_t i = 0; i < count; i++)
        if (!read_case(arena, json_array_get(json_object_get(request, "cases"), i), &subjects[i], err))
            return NULL;

    Arena held = {0};
    Trial **trials = NEW_ARRAY(&held, Trial *, count);
    for (size_t i = 0; i < count; i++)
        trials[i] = trial_prepare(&held, runner, &subjects[i], NULL);
    take_steps(trials, count, request);

    json_t *reports = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(reports, report(runner, trials[i]));

    arena_free(&held);
    runner_release(runner, false);
    return reports;
}

json_t *verb_explain(Arena *arena, const json_t *request, Error *err) {
    Runner *runner = json_get_handle(request, "runner");
    Case subject;
    if (!read_case(arena, json_object_get(request, "case"), &subject, err))
        return NULL;

    ExplainRequest asked = {.subject = &subject,
                            .options.time_anyway = json_get_bool(request, "time_anyway"),
                            .always_checks = json_get_bool(request, "always_check")};
    json_t *explanation = explain_case(arena, runner, &asked, &(Strings){0});
    runner_release(runner, false);
    return json_incref(explanation);
}

static void keep_warning(void *warnings, const char *message) {
    json_array_append_new(warnings, json_text(message));
}

static bool read_tune_settings(Arena *arena, const json_t *request, TuneSettings *settings, Error *err) {
    settings->log_path = json_get_string(request, "log");
    settings->keeps_no_log = !settings->log_path;
    settings->fresh = json_get_bool(request, "fresh");
    settings->takes_all_devices = json_get_bool(request, "takes_all_devices");
    settings->compile_threads = (unsigned)MIN(MAX(json_get_integer(request, "jobs"), 0), MOST_TUNE_JOBS);

    Strings devices = json_to_strings(arena, json_object_get(request, "devices"));
    if (devices.count > MOST_TUNE_DEVICES)
        return fail(err, STATUS_BAD_INPUT, "devices: a search takes at most %d", MOST_TUNE_DEVICES);
    LIST_EACH (device, devices) {
        DeviceChoice choice;
        if (!device_choice_parse(*device, &choice, err))
            return error_context(err, "device");
        LIST_PUSH(arena, settings->devices, choice);
    }
    return true;
}

json_t *verb_tune(Arena *arena, const json_t *request, Error *err) {
    Stop *stop = json_get_handle(request, "stop");
    json_t *warnings = json_keep(arena, json_array());
    TuneSettings settings = {.watcher = {.context = warnings, .warning = keep_warning, .is_cancelled = &stop->is_set}};

    Case subject;
    TuneOutcome outcome;
    if (!read_case(arena, json_object_get(request, "case"), &subject, err) ||
        !read_tune_settings(arena, request, &settings, err))
        return NULL;
    if (!tune_case(arena, &subject, &settings, &outcome, err) || !outcome_check_winner(arena, &outcome, err))
        return NULL;

    Case best = outcome_best_case(arena, &outcome);
    return json_pack("{sO so sO sO}", "result", outcome_json(arena, &outcome, NULL), "table",
                     json_text(outcome_table(arena, &outcome)), "best_case", case_export(arena, &best, NULL),
                     "warnings", warnings);
}
