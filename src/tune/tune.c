#include "tune/tune.h"

#include <string.h>

#include "base/process.h"
#include "tune/measure.h"

static void warn_watcher(const SearchWatcher *watcher, const char *message) {
    if (watcher->warning)
        watcher->warning(watcher->context, message);
}

/* Only a worker loads a driver, so describing a device takes a runner. */
static Runner *open_device(const Case *subject, SearchDevice *device, Error *err) {
    Runner *runner = runner_open(&(RunnerSettings){device->choice}, err);
    if (!runner || runner_select_device(runner, case_language(subject), &device->info, err))
        return runner;

    runner_close(runner);
    return NULL;
}

static bool add_further_device(Arena *arena, SearchPlan *plan, SearchDevice device, Error *err) {
    const char *id = device_id(arena, &device.info);
    LIST_EACH (other, plan->devices) {
        if (equal(id, device_id(arena, &other->info)))
            return fail(err, STATUS_BAD_INPUT, "--devices names %s twice", id);
        if (other->info.route != device.info.route)
            return fail(err, STATUS_BAD_INPUT, "--devices must all be CUDA devices, or all OpenCL ones");
    }

    const char *first_name = plan->devices.items[0].info.name;
    if (!equal(device.info.name, first_name))
        warn_watcher(
            &plan->watcher,
            arena_format(arena,
                         "%s is not a %s: its times are scaled to match, and the finalists race on the first device",
                         device.info.name, first_name));
    LIST_PUSH(arena, plan->devices, device);
    return true;
}

/* Fills in the plan's devices, and opens its runner, which the caller closes even after a failure. */
static bool open_devices(Arena *arena, const Case *subject, const TuneSettings *settings, SearchPlan *plan,
                         Error *err) {
    SearchDevice first = {settings->devices.count ? settings->devices.items[0] : ANY_DEVICE};
    if (settings->takes_all_devices)
        first.choice.index = 0;
    plan->runner = open_device(subject, &first, err);
    if (!plan->runner)
        return false;
    LIST_PUSH(arena, plan->devices, first);

    size_t count = settings->takes_all_devices ? MOST_TUNE_DEVICES : settings->devices.count;
    for (size_t i = 1; i < count; i++) {
        SearchDevice device = {first.choice};
        device.choice.index = (int)i;
        if (!settings->takes_all_devices)
            device.choice = settings->devices.items[i];

        Runner *runner = open_device(subject, &device, err);
        if (!runner)
            return settings->takes_all_devices; /* then this is the end of the list */
        runner_close(runner);
        if (!add_further_device(arena, plan, device, err))
            return false;
    }
    return true;
}

/* The log stays locked until `lock` is freed. */
static TuneLog *open_log(Arena *arena, Arena *lock, const Tuning *tuning, const TuneSettings *settings,
                         const char **path, Error *err) {
    *path = settings->log_path ? settings->log_path : log_default_path(arena, tuning, err);
    TuneLog *log = *path ? log_open(lock, *path, tuning, settings->shard, err) : NULL;
    if (log && settings->fresh && !log_clear(log, err))
        return NULL;
    return log;
}

/* A reference or a checker may read files, variables and libraries that the log does not know of. So the logged winner
 * is checked again, and if it now fails, no logged verdict can be trusted. */
static bool confirm_logged_winner(Arena *arena, SearchPlan *plan, Error *err) {
    const Tuning *tuning = plan->study->tuning;
    const Evaluation *winner = study_winner(plan->study);
    if (!winner || !case_has_answers(&tuning->subject))
        return true;

    Arena scratch = {0};
    Meter meter = {tuning, plan->runner, plan->devices.items[0].info};
    Trial *trial = meter_prepare(&scratch, &meter, winner->point);
    const char *problem = meter_check(&meter, trial) ? NULL : arena_strdup(arena, result_problem(trial->result));
    Status status = result_status(trial->result);
    arena_free(&scratch);
    if (!problem)
        return true;

    const char *name = space_describe(arena, &tuning->space, winner->point);
    const char *reason = arena_format(arena, "%s worked before, but now fails: %s", name, problem);
    if (status != STATUS_CHECK_FAILED)
        return fail(err, status, "%s", reason);

    warn_watcher(&plan->watcher, arena_format(arena, "%s; the logged results no longer count; starting again", reason));
    plan->study = study_new(arena, tuning, plan->study->strategy->shard);
    return log_disprove(plan->log, reason, err);
}

static bool verdict_holds(const SearchPlan *plan, const Evaluation *evaluation) {
    if (evaluation->status != STATUS_OK && evaluation->status != STATUS_CHECK_FAILED)
        return true;

    Arena scratch = {0};
    Meter meter = {plan->study->tuning, plan->runner, plan->devices.items[0].info};
    bool passes = meter_check(&meter, meter_prepare(&scratch, &meter, evaluation->point));
    arena_free(&scratch);
    return passes == (evaluation->status == STATUS_OK);
}

/* The same may have changed for any other configuration. Those whose verdict has are forgotten, and so tried again. */
static void confirm_logged_verdicts(Arena *arena, SearchPlan *plan) {
    const Study *logged = plan->study;
    if (!case_has_answers(&logged->tuning->subject))
        return;

    Evaluations confirmed = {0};
    LIST_EACH (evaluation, logged->evaluations)
        if (verdict_holds(plan, *evaluation))
            LIST_PUSH(arena, confirmed, *evaluation);
    if (confirmed.count == logged->evaluations.count)
        return;

    plan->study = study_new(arena, logged->tuning, logged->strategy->shard);
    plan->study->seconds = logged->seconds;
    LIST_EACH (evaluation, confirmed)
        study_add(plan->study, (*evaluation)->entry);
}

static bool resume(Arena *arena, SearchPlan *plan, const char *log_path, Error *err) {
    const SearchWatcher *watcher = &plan->watcher;
    Strings warnings = {0};
    if (!log_resume(plan->log, plan->study, &plan->devices.items[0].info, &warnings, err))
        return false;
    if (!confirm_logged_winner(arena, plan, err))
        return false;
    confirm_logged_verdicts(arena, plan);

    /* Each job has confirmed its own results. */
    size_t own_count = plan->study->evaluations.count;
    if (!log_merge_jobs(plan->log, plan->study, err) || !study_check_goal(plan->study, err))
        return false;
    if (plan->study->evaluations.count > own_count && !confirm_logged_winner(arena, plan, err))
        return false;

    LIST_EACH (warning, warnings)
        warn_watcher(watcher, *warning);
    if (plan->study->evaluations.count && watcher->note)
        watcher->note(watcher->context,
                      arena_format(arena, "resuming from %s with %s", log_path, format_tried(arena, plan->study)));
    return true;
}

static bool search_on_devices(Arena *arena, Arena *lock, Tuning *tuning, const TuneSettings *settings, SearchPlan *plan,
                              TuneOutcome *outcome, Error *err) {
    plan->study = study_new(arena, tuning, settings->shard);
    if (!settings->keeps_no_log) {
        plan->log = open_log(arena, lock, tuning, settings, &outcome->log_path, err);
        if (!plan->log || !resume(arena, plan, outcome->log_path, err))
            return false;
    }

    const Space *space = &tuning->space;
    if (space->first)
        warn_watcher(&plan->watcher,
                     arena_format(arena, "a restriction rules out the parameters' first values, so the default is %s",
                                  space_describe(arena, space, space->first)));

    outcome->study = plan->study;
    if (!search_run(plan, err))
        return false;
    if (!settings->shard.count)
        outcome->importances = study_importances(arena, plan->study);
    return true;
}

bool tune_case(Arena *arena, const Case *subject, const TuneSettings *settings, TuneOutcome *outcome, Error *err) {
    *outcome = (TuneOutcome){0};
    Tuning *tuning = tuning_read(arena, subject, err);
    if (!tuning)
        return false;

    SearchPlan plan = {.compile_threads = settings->compile_threads, .watcher = settings->watcher};
    if (!plan.compile_threads)
        plan.compile_threads = MIN(processor_count(), MOST_TUNE_JOBS);

    Arena lock = {0};
    bool ok = open_devices(arena, subject, settings, &plan, err);
    if (ok) {
        outcome->device = &plan.devices.items[0].info;
        ok = tuning_complete(tuning, subject, outcome->device, err) &&
             search_on_devices(arena, &lock, tuning, settings, &plan, outcome, err);
    }

    if (plan.runner)
        runner_close(plan.runner);
    arena_free(&lock);
    return ok;
}

const char *tune_prepare_log(Arena *arena, const Case *subject, const TuneSettings *settings, Error *err) {
    Tuning *tuning = tuning_read(arena, subject, err);
    if (!tuning)
        return NULL;
    bool needs_device = strstr(json_compact(arena, subject->settings), "device.") != NULL;
    if (!needs_device && !tuning_complete(tuning, subject, &(DeviceInfo){0}, err))
        return NULL;

    Arena lock = {0};
    const char *path;
    bool is_open = open_log(arena, &lock, tuning, settings, &path, err) != NULL;
    arena_free(&lock);
    return is_open ? path : NULL;
}
