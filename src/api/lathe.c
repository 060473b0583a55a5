/* The public library, as a thin layer over cases and the runner. */
#include "lathe.h"

#include <math.h>
#include <string.h>

#include "case/keys.h"
#include "runner/runner.h"

/* Each object lives in its own arena, which is its first member. */
struct lathe_case {
    Arena arena;
    Case subject;
    Error error;
};

struct lathe_runner {
    Arena arena;
    Runner *runner; /* NULL after an error */
    Error error;
};

struct lathe_result {
    Arena arena;
    json_t *tree;
    const char *json, *printed;
};

static void *new_object(size_t size_bytes) {
    Arena arena = {0};
    Arena *object = arena_alloc(&arena, size_bytes);
    *object = arena;
    return object;
}

static void free_object(void *object) {
    Arena arena = object ? *(Arena *)object : (Arena){0};
    arena_free(&arena);
}

const char *lathe_version(void) {
    return LATHE_VERSION;
}

lathe_case *lathe_case_new(void) {
    lathe_case *subject = new_object(sizeof *subject);
    subject->subject = case_new(&subject->arena);
    return subject;
}

static lathe_status outcome(lathe_case *subject, bool ok, const Error *err) {
    if (!ok && subject->error.status == STATUS_OK)
        subject->error = *err;
    return ok ? LATHE_OK : (lathe_status)err->status;
}

lathe_status lathe_case_load(lathe_case *subject, const char *path) {
    Error err;
    return outcome(subject, case_read(&subject->arena, &subject->subject, path, &err), &err);
}

/* A setting is read as a file of one key would be, which checks it. */
static bool merge(Case *into, const char *place, json_t *value, Error *err) {
    Arena arena = {0};
    Strings levels = split(&arena, place, '/');
    for (size_t i = levels.count; i-- > 0;) {
        bool is_item = i > 0 && equal(levels.items[i - 1], "launches");
        value = is_item ? json_pack("[o]", value) : json_pack("{so}", levels.items[i], value);
    }
    Case scratch = case_new(&arena);
    bool ok = case_merge(&arena, into ? into : &scratch, &(Document){.root = json_keep(&arena, value)}, "",
                         (Strings){0}, err);
    arena_free(&arena);
    return ok;
}

lathe_status lathe_case_set(lathe_case *subject, const char *place, const char *value) {
    Error err;
    /* Merging "work/flops" would replace all of `work`, so a deeper place is only checked that way. */
    bool merges = value && !strchr(place, '/');
    bool ok = !value || merge(merges ? &subject->subject : NULL, place, json_text(value), &err);
    if (ok && !merges)
        case_set(&subject->subject, place, value);
    return outcome(subject, ok, &err);
}

lathe_status lathe_case_add(lathe_case *subject, const char *key, const char *value) {
    Error err;
    const CaseKey *known = case_key(key, IN_CASE);
    bool ok =
        (known && known->holds == HOLDS_LIST) || fail(&err, STATUS_BAD_INPUT, "'%s' is not a list of a case", key);
    if (ok)
        case_append(&subject->subject, key, value);
    return outcome(subject, ok, &err);
}

lathe_status lathe_case_save(lathe_case *subject, const char *path) {
    Error err;
    return outcome(subject, case_write(&subject->arena, &subject->subject, path, &err), &err);
}

const char *lathe_case_error(const lathe_case *subject) {
    return subject->error.status == STATUS_OK ? NULL : subject->error.message;
}

void lathe_case_free(lathe_case *subject) {
    free_object(subject);
}

lathe_runner *lathe_runner_open(const char *device, unsigned flags) {
    lathe_runner *runner = new_object(sizeof *runner);
    RunnerSettings settings = {ANY_DEVICE, flags & LATHE_IN_PROCESS};
    if (flags & ~LATHE_IN_PROCESS)
        fail(&runner->error, STATUS_BAD_INPUT, "unknown flags %#x", flags & ~LATHE_IN_PROCESS);
    else if (!device || device_choice_parse(device, &settings.device, &runner->error))
        runner->runner = runner_open(&settings, &runner->error);
    return runner;
}

void lathe_runner_close(lathe_runner *runner) {
    runner_close(runner ? runner->runner : NULL);
    free_object(runner);
}

lathe_result *lathe_run(lathe_runner *runner, const lathe_case *subject) {
    lathe_result *result = new_object(sizeof *result);
    result->printed = "";
    if (!runner->runner || subject->error.status != STATUS_OK) {
        result->tree = json_keep(&result->arena, result_new());
        result_fail(result->tree, runner->runner ? &subject->error : &runner->error);
    } else {
        Arena arena = {0};
        const Trial *trial = run_case(&arena, runner->runner, &subject->subject, NULL, NULL);
        result->tree = json_keep(&result->arena, json_incref(trial->result));
        result->printed = trial->printed ? arena_strdup(&result->arena, trial->printed) : "";
        arena_free(&arena);
    }
    result->json = json_compact(&result->arena, result->tree);
    return result;
}

static const json_t *member(const lathe_result *result, const char *place) {
    return case_get(&(Case){.settings = result->tree}, place);
}

lathe_status lathe_result_status(const lathe_result *result) {
    return (lathe_status)result_status(result->tree);
}

const char *lathe_result_message(const lathe_result *result) {
    return result_problem(result->tree);
}

double lathe_result_number(const lathe_result *result, const char *place) {
    const json_t *value = member(result, place);
    return json_is_boolean(value) ? json_is_true(value) : json_is_number(value) ? json_number_value(value) : NAN;
}

const char *lathe_result_string(const lathe_result *result, const char *place) {
    return json_string_value(member(result, place));
}

size_t lathe_result_count(const lathe_result *result, const char *place) {
    return json_array_size(member(result, place));
}

const char *lathe_result_json(const lathe_result *result) {
    return result->json;
}

const char *lathe_result_printed(const lathe_result *result) {
    return result->printed;
}

void lathe_result_free(lathe_result *result) {
    free_object(result);
}
