#include "hooks/session.h"

#include <errno.h>
#include <stdio.h>

#include "capture/capture.h"
#include "capture/record/reach.h"
#include "capture/watch.h"
#include "hooks/cuda/callbacks.h"
#include "hooks/cuda/launch.h"

static struct {
    Arena arena;
    CaptureRequest request;
    WatchedRun run;
    TensorDescriber *describe;
    bool is_open;
    Error err;
} session;

static json_t *ask_framework(uint64_t address) {
    const char *text = session.describe ? session.describe(address) : NULL;
    return text ? json_loads(text, 0, NULL) : NULL;
}

const char *lathe_capture_prepare(void) {
    return ledger_shared() || cuda_watch_calls(&session.err) ? NULL : session.err.message;
}

static bool read_request(Arena *arena, const char *text, CaptureRequest *request, Error *err) {
    const json_t *given = json_keep(arena, json_loads(text, 0, NULL));
    *request = (CaptureRequest){.into = json_get_string(given, "into")};
    if (!request->into)
        return fail(err, STATUS_BAD_INPUT, "a capture needs a folder for its cases");

    WatchSettings *settings = &request->settings;
    json_int_t most_bytes = json_get_integer(given, "max_bytes");
    settings->mode = json_get_bool(given, "step") ? WATCH_STEP : WATCH_LAUNCHES;
    settings->most_bytes = most_bytes > 0 ? (uint64_t)most_bytes : UINT64_C(8) << 30;
    snprintf(settings->application, sizeof settings->application, "%s", program_invocation_short_name);

    const char *launches = json_get_string(given, "launch");
    if (launches && !capture_read_launches(launches, settings, err))
        return false;

    Strings patterns = json_to_strings(arena, json_object_get(given, "kernels"));
    return setting_copy(settings->patterns, sizeof settings->patterns,
                        patterns.count ? strings_join(arena, patterns, "\n") : "*", err);
}

static void detach(void) {
    Error ignored; /* only fewer calls are asked for */
    ledger_attach(NULL, NULL);
    cuda_forget_kernels();
    cuda_watch_calls(&ignored);
}

const char *lathe_capture_begin(const char *request, TensorDescriber *describe) {
    if (ledger_shared())
        return "a capture is already under way in this process";

    arena_free(&session.arena);
    if (!read_request(&session.arena, request, &session.request, &session.err) ||
        !capture_prepare(&session.arena, &session.request, &session.run, &session.err))
        return session.err.message;

    session.describe = describe;
    describe_tensor = ask_framework;
    ledger_attach(session.run.ledger, session.run.ledger_path);
    if (!cuda_watch_calls(&session.err)) {
        ledger_attach(NULL, NULL);
        return session.err.message;
    }

    session.is_open = true;
    watch_profiler(true);
    return NULL;
}

const char *lathe_capture_end(const char **outcome) {
    Arena *arena = &session.arena;
    if (!session.is_open)
        return "no capture is under way";

    session.is_open = false;
    watch_reset();
    detach();

    CaptureOutcome gathered;
    capture_conclude(arena, &session.request, session.run.ledger, &gathered);
    json_t *cases = json_array();
    LIST_EACH (each, gathered.cases)
        json_array_append_new(cases, json_text(path_join(arena, session.request.into, each->folder)));
    if (!gathered.cases.count && !gathered.failures.count && !capture_explain_nothing(arena, &gathered, &session.err))
        LIST_PUSH(arena, gathered.failures, session.err.message);

    json_t *all = json_pack("{so so so}", "cases", cases, "warnings", json_strings(gathered.warnings), "failures",
                            json_strings(gathered.failures));
    *outcome = json_compact(arena, json_keep(arena, all));
    return NULL;
}
