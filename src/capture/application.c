#include "capture/application.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/scratch.h"

bool setting_copy(char *to, size_t room, const char *text, Error *err) {
    if ((size_t)snprintf(to, room, "%s", text) < room)
        return true;
    return fail(err, STATUS_BAD_INPUT, "'%.60s...' is longer than %zu bytes", text, room - 1);
}

/* A setting of a variable that holds a list, with one more item at its end. */
static const char *extended(Arena *arena, const char *variable, const char *item) {
    const char *items = getenv(variable);
    if (!items || !*items)
        return arena_format(arena, "%s=%s", variable, item);
    return arena_format(arena, "%s=%s:%s", variable, items, item);
}

/* The dynamic loader cuts LD_PRELOAD at spaces and colons, which an installation's path may have. */
static const char *library_folder(Arena *arena, const char *scratch, Error *err) {
    const char *library = install_path(arena, "lib/liblathe_capture.so");
    if (!file_exists(library)) {
        fail(err, STATUS_BAD_INPUT, "%s is missing from this installation", library);
        return NULL;
    }
    if (!strpbrk(library, " :"))
        return path_directory(arena, library);

    const char *folder = path_join(arena, scratch, "lib");
    if (symlink(path_directory(arena, library), folder)) {
        fail_errno(err, "cannot write in %s", scratch);
        return NULL;
    }
    return folder;
}

/* A sanitized application would refuse to start behind a preloaded library. */
static void allow_preloading(Arena *arena, Strings *environment) {
    LIST_PUSH(arena, *environment, extended(arena, "ASAN_OPTIONS", "verify_asan_link_order=0"));
}

bool watched_run_prepare(Arena *arena, const WatchSettings *settings, bool interposes, WatchedRun *run, Error *err) {
    const char *scratch = temporary_directory(arena, err);
    const char *folder = scratch ? library_folder(arena, scratch, err) : NULL;
    if (!folder)
        return false;

    *run = (WatchedRun){.ledger_path = path_join(arena, scratch, "ledger")};
    run->ledger = ledger_create(arena, run->ledger_path, settings, err);
    if (!run->ledger)
        return false;

    const char *hooks = path_join(arena, folder, "liblathe_capture.so");
    const char *preloaded = interposes ? arena_format(arena, "%s:%s/liblathe_interpose.so", hooks, folder) : hooks;
    Strings *environment = &run->command.environment;
    STRINGS_ADD(arena, environment, arena_format(arena, LEDGER_VARIABLE "=%s", run->ledger_path),
                extended(arena, "LD_PRELOAD", preloaded), extended(arena, "OPENCL_LAYERS", hooks));
    if (settings->mode != WATCH_APPLY)
        LIST_PUSH(arena, *environment, arena_format(arena, "CUDA_INJECTION64_PATH=%s", hooks));
    if (settings->range[0])
        LIST_PUSH(arena, *environment, arena_format(arena, "NVTX_INJECTION64_PATH=%s", hooks));

    allow_preloading(arena, environment);
    return true;
}

bool command_preload(Arena *arena, Command *command, const char *library_name, Error *err) {
    const char *scratch = temporary_directory(arena, err);
    const char *folder = scratch ? library_folder(arena, scratch, err) : NULL;
    if (!folder)
        return false;

    const char *library = path_join(arena, folder, library_name);
    LIST_EACH (setting, command->environment) {
        if (starts_with(*setting, "LD_PRELOAD=")) {
            *setting = arena_format(arena, "%s:%s", *setting, library);
            return true;
        }
    }
    LIST_PUSH(arena, command->environment, extended(arena, "LD_PRELOAD", library));
    allow_preloading(arena, &command->environment);
    return true;
}
