#include "capture/capture.h"

#include <dirent.h>
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/map.h"
#include "base/process.h"
#include "base/scratch.h"
#include "capture/recording.h"

/* A setting of a variable that holds a list, with one more item at its end. */
static const char *extended(Arena *arena, const char *variable, const char *item) {
    const char *items = getenv(variable);
    return arena_format(arena, "%s=%s%s%s", variable, items ? items : "", items && *items ? ":" : "", item);
}

/* The dynamic loader cuts LD_PRELOAD at spaces and colons, which an installation's path may have. */
static bool hook_environment(Arena *arena, const char *directory, Strings *environment, Error *err) {
    const char *library = install_path(arena, "lib/liblathe_capture.so");
    if (!file_exists(library))
        return fail(err, STATUS_BAD_INPUT, "%s is missing from this installation", library);
    if (strpbrk(library, " :")) {
        const char *folder = path_join(arena, directory, "lib");
        if (symlink(path_directory(arena, library), folder))
            return fail_errno(err, "cannot write in %s", directory);
        library = path_join(arena, folder, path_name(library));
    }
    STRINGS_ADD(arena, environment, arena_format(arena, "CUDA_INJECTION64_PATH=%s", library),
                extended(arena, "LD_PRELOAD", library), extended(arena, "OPENCL_LAYERS", library),
                /* A sanitized application would refuse to start behind a preloaded library. */
                extended(arena, "ASAN_OPTIONS", "verify_asan_link_order=0"));
    return true;
}

/* This run's hidden folder, and those of runs that were killed. */
static void remove_partial_folders(Arena *arena, const char *directory) {
    DIR *listing = opendir(directory);
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        pid_t owner = starts_with(entry->d_name, PARTIAL_PREFIX)
                          ? (pid_t)strtol(entry->d_name + strlen(PARTIAL_PREFIX), NULL, 10)
                          : 0;
        if (owner > 0 && (owner == getpid() || (kill(owner, 0) && errno == ESRCH)))
            remove_tree(path_join(arena, directory, entry->d_name));
    }
    if (listing)
        closedir(listing);
}

static void want_only_slowest(Ledger *ledger) {
    KernelTally *slowest = NULL;
    for (KernelTally *kernel = ledger->kernels; kernel < ledger->kernels + ledger->kernel_count; kernel++) {
        slowest = kernel->matches && kernel->slowest_launch && (!slowest || kernel->slowest_ns > slowest->slowest_ns)
                      ? kernel
                      : slowest;
        kernel->launch_count = 0;
    }
    if (slowest)
        slowest->only_launch = slowest->slowest_launch;
    memset(ledger->settings.ranges, 0, sizeof ledger->settings.ranges);
    ledger->settings.only_times = false;
}

static int by_cost(const void *a, const void *b) {
    const KernelTally *first = *(const KernelTally *const *)a, *second = *(const KernelTally *const *)b;
    if (first->total_ns != second->total_ns)
        return first->total_ns < second->total_ns ? 1 : -1;
    return first->launch_count != second->launch_count ? (first->launch_count < second->launch_count ? 1 : -1)
                                                       : (first > second) - (first < second);
}

static void gather(Arena *arena, CaptureOutcome *outcome) {
    for (uint32_t i = 0; i < outcome->ledger->kernel_count; i++)
        LIST_PUSH(arena, outcome->kernels, &outcome->ledger->kernels[i]);
    if (outcome->kernels.count)
        qsort(outcome->kernels.items, outcome->kernels.count, sizeof *outcome->kernels.items, by_cost);
    Strings notes = ledger_notes(arena, outcome->ledger);
    Map seen = {0};
    LIST_EACH (note, notes) {
        Strings *list = **note == NOTE_WARNING ? &outcome->warnings : &outcome->failures;
        const char *text = *note + 1, *slash = strchr(*note, '/');
        if (map_get(&seen, *note))
            continue;
        map_put(arena, &seen, *note, outcome);
        if (**note == NOTE_CAPTURED && slash)
            LIST_PUSH(arena, outcome->cases,
                      (CapturedCase){arena_copy(arena, text, (size_t)(slash - text)), slash + 1});
        else
            LIST_PUSH(arena, *list, text);
    }
}

bool capture_application(Arena *arena, const CaptureRequest *request, CaptureOutcome *outcome, Error *err) {
    const char *directory = temporary_directory(arena, err);
    const char *ledger_path = directory ? path_join(arena, directory, "ledger") : NULL;
    Ledger *ledger = directory ? ledger_create(arena, ledger_path, &request->settings, err) : NULL;
    Command command = {.argv = request->argv};
    Outcome ended;
    if (!ledger || !hook_environment(arena, directory, &command.environment, err))
        return false;
    LIST_PUSH(arena, command.environment, arena_format(arena, LEDGER_VARIABLE "=%s", ledger_path));
    ledger->settings.owner = getpid();
    if (request->takes_slowest) {
        ledger->settings.only_times = true;
        if (!process_run(arena, &command, &ended, err))
            return false;
        want_only_slowest(ledger);
    }
    /* Ctrl-C reaches the application too. It is how one that never ends is ended, so the report must still follow. */
    bool ok = process_hand_over(arena, command, &ended, err);
    remove_partial_folders(arena, request->settings.directory);
    *outcome = (CaptureOutcome){.exit_code = ended.exit_code, .ledger = ledger};
    gather(arena, outcome);
    return ok;
}
