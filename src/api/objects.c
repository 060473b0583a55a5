#include "api/objects.h"

#include <string.h>
#include <unistd.h>

#include "base/guest.h"

typedef struct {
    size_t size_bytes;
    Arena *object;
} Creation;

static bool create(void *context, Error *err) {
    (void)err;
    Creation *creation = context;
    Arena arena = {0};
    creation->object = arena_alloc(&arena, creation->size_bytes);
    *creation->object = arena;
    return true;
}

void *object_new(size_t size_bytes) {
    Creation creation = {size_bytes};
    Error ignored; /* NULL says it */
    return guest_call(create, &creation, &ignored) ? creation.object : NULL;
}

void object_free(void *object) {
    if (object)
        arena_free(object);
}

typedef struct {
    lathe_runner *runner;
    RunnerCall *call;
    lathe_result *result;
} Attempt;

static bool check_objects(const Attempt *attempt, Error *err) {
    const RunnerCall *call = attempt->call;
    if (!attempt->runner)
        return fail_as(err, STATUS_BAD_INPUT, ERROR_MACHINE, "out of memory");
    if (attempt->runner->error.status != STATUS_OK) {
        *err = attempt->runner->error;
        return false;
    }

    for (size_t i = 0; i < call->case_count; i++) {
        if (!call->cases[i])
            return fail_as(err, STATUS_BAD_INPUT, ERROR_MACHINE, "out of memory");
        if (call->cases[i]->error.status != STATUS_OK) {
            *err = call->cases[i]->error;
            return false;
        }
    }
    return true;
}

Hash hash_surroundings(void) {
    Arena arena = {0};
    Hash hash = {0};
    hash_add_string(&hash, path_absolute(&arena, "."));
    for (char **variable = environ; variable && *variable; variable++)
        hash_add_string(&hash, *variable);

    arena_free(&arena);
    return hash;
}

/* After a chdir or a setenv, the old worker would find other files than the caller means. */
static void follow_surroundings(lathe_runner *runner) {
    Hash now = hash_surroundings();
    if (memcmp(&now, &runner->surroundings, sizeof now) != 0)
        runner_replace_worker(runner->runner);
    runner->surroundings = now;
}

static bool attempt_call(void *context, Error *err) {
    const Attempt *attempt = context;
    RunnerCall *call = attempt->call;
    lathe_result *result = attempt->result;

    json_t *tree = NULL;
    if (check_objects(attempt, err)) {
        follow_surroundings(attempt->runner);
        call->runner = attempt->runner->runner;
        tree = call->work(call, err);
    }

    result->tree = json_keep(&result->arena, tree ? json_incref(tree) : result_new());
    if (!tree)
        result_fail(result->tree, err);
    result->printed = arena_strdup(&result->arena, call->printed ? call->printed : "");
    result->json = json_compact(&result->arena, result->tree);
    return true;
}

lathe_result *call_runner(lathe_runner *runner, RunnerCall call) {
    Attempt attempt = {runner, &call, object_new(sizeof(lathe_result))};
    if (!attempt.result)
        return NULL;

    Error err;
    bool is_whole = guest_call(attempt_call, &attempt, &err);
    arena_free(&call.trials);
    if (runner && runner->runner)
        runner_set_interrupted(runner->runner, false);
    if (is_whole)
        return attempt.result;

    /* The call was abandoned, perhaps in the middle of a message to the worker. */
    if (runner)
        runner->error = err;
    object_free(attempt.result);
    return NULL;
}
