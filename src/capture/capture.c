#include "capture/capture.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "capture/publish.h"

/* The hidden folder in which a run's recordings grow and share their buffers. The machine's name and the command's
 * process id follow, since the ranks of one job may capture into one folder. */
#define PARTIAL_PREFIX ".lathe-partial-"

enum { MOST_NAMED_KERNELS = 40, MOST_NAMED_RANGES = 20 };

bool capture_read_launches(const char *text, WatchSettings *settings, Error *err) {
    const char *at = equal(text, "all") ? "1-" : text;
    for (size_t i = 0; i < MOST_LAUNCH_RANGES && *at >= '0' && *at <= '9'; i++) {
        char *end;
        LaunchRange *range = &settings->launches[i];
        range->first = range->last = strtoull(at, &end, 10);
        if (*end == '-') {
            end++;
            range->last = *end >= '0' && *end <= '9' ? strtoull(end, &end, 10) : UINT64_MAX;
        }

        if (!range->first || range->last < range->first || (*end && *end != ','))
            break;
        if (!*end)
            return true;
        at = end + 1 + strspn(end + 1, " ");
    }

    return fail(err, STATUS_BAD_INPUT,
                "--launch takes all, or up to %d numbers and ranges from 1, such as 100 or 1,5-8; not '%s'",
                MOST_LAUNCH_RANGES, text);
}

static const char *partial_prefix(Arena *arena) {
    struct utsname machine = {0};
    uname(&machine);
    return arena_format(arena, PARTIAL_PREFIX "%s+", machine.nodename);
}

/* This run's hidden folder, and those of this machine's runs that were killed. */
static void remove_partial_folders(Arena *arena, const char *directory) {
    DIR *listing = opendir(directory);
    if (!listing)
        return;

    const char *prefix = partial_prefix(arena);
    for (const struct dirent *entry = readdir(listing); entry; entry = readdir(listing)) {
        if (!starts_with(entry->d_name, prefix))
            continue;

        pid_t owner = (pid_t)strtol(entry->d_name + strlen(prefix), NULL, 10);
        bool is_abandoned = owner > 0 && kill(owner, 0) && errno == ESRCH;
        if (owner == getpid() || is_abandoned)
            remove_tree(path_join(arena, directory, entry->d_name));
    }
    closedir(listing);
}

static void want_only_slowest(Ledger *ledger) {
    KernelTally *slowest = NULL;
    for (KernelTally *kernel = ledger->kernels; kernel < ledger->kernels + ledger->kernel_count; kernel++) {
        if (kernel->matches && kernel->slowest_launch && (!slowest || kernel->slowest_ns > slowest->slowest_ns))
            slowest = kernel;
        kernel->launch_count = kernel->graph_launch_count = 0;
    }

    if (slowest)
        slowest->only_launch = slowest->slowest_launch;
    ledger->settings.mode = WATCH_LAUNCHES;
}

static int by_cost(const void *a, const void *b) {
    const KernelTally *first = *(const KernelTally *const *)a, *second = *(const KernelTally *const *)b;
    if (first->total_ns != second->total_ns)
        return first->total_ns < second->total_ns ? 1 : -1;
    if (first->launch_count != second->launch_count)
        return first->launch_count < second->launch_count ? 1 : -1;
    return (first > second) - (first < second);
}

bool capture_prepare(Arena *arena, const CaptureRequest *request, WatchedRun *run, Error *err) {
    WatchSettings settings = request->settings;
    if (request->into) {
        if (!make_directories(request->into, err))
            return false;

        const char *hidden =
            arena_format(arena, "%s/%s%d", path_absolute(arena, request->into), partial_prefix(arena), getpid());
        if (!setting_copy(settings.directory, sizeof settings.directory, hidden, err))
            return false;
    }
    return watched_run_prepare(arena, &settings, false, run, err);
}

static void warn_of_absent_launches(Arena *arena, CaptureOutcome *outcome) {
    uint64_t most_count = 0;
    LIST_EACH (kernel, outcome->kernels)
        if ((*kernel)->matches)
            most_count = MAX(most_count, (*kernel)->launch_count);

    const LaunchRange *ranges = outcome->ledger->settings.launches;
    for (size_t i = 0; i < MOST_LAUNCH_RANGES && ranges[i].first; i++) {
        uint64_t last_named = ranges[i].last == UINT64_MAX ? ranges[i].first : ranges[i].last;
        if (last_named > most_count) {
            LIST_PUSH(arena, outcome->warnings,
                      arena_format(arena, "there is no launch %" PRIu64 ": no chosen kernel has more than %" PRIu64,
                                   last_named, most_count));
            return;
        }
    }
}

void capture_conclude(Arena *arena, const CaptureRequest *request, const Ledger *ledger, CaptureOutcome *outcome) {
    *outcome = (CaptureOutcome){.ledger = ledger};
    for (uint32_t i = 0; i < ledger->kernel_count; i++)
        if (ledger->kernels[i].launch_count)
            LIST_PUSH(arena, outcome->kernels, &ledger->kernels[i]);
    if (outcome->kernels.count)
        qsort(outcome->kernels.items, outcome->kernels.count, sizeof *outcome->kernels.items, by_cost);

    outcome->warnings = ledger_notes(arena, ledger, NOTE_WARNING);
    outcome->failures = ledger_notes(arena, ledger, NOTE_FAILED);
    if (!request->into)
        return;

    publish_cases(arena, request->into, outcome);
    remove_partial_folders(arena, request->into);
    if (outcome->cases.count)
        warn_of_absent_launches(arena, outcome);
}

bool capture_application(Arena *arena, const CaptureRequest *request, CaptureOutcome *outcome, Error *err) {
    WatchedRun run;
    Outcome ended;
    if (!capture_prepare(arena, request, &run, err))
        return false;

    run.command.argv = request->argv;
    if (request->settings.takes_slowest) {
        run.ledger->settings.mode = WATCH_TIMES;
        if (!process_run(arena, &run.command, &ended, err))
            return false;
        want_only_slowest(run.ledger);
    }

    /* Ctrl-C reaches the application too. It is how a server is ended, so the cases must still follow. */
    if (!process_hand_over(arena, run.command, &ended, err))
        return false;

    if (request->on_ended && run.ledger->recording_count)
        request->on_ended();
    capture_conclude(arena, request, run.ledger, outcome);
    outcome->exit_code = ended.exit_code;
    return true;
}

static bool explain_no_kernel(Arena *arena, const Ledger *ledger, Error *err) {
    const char *range = ledger->settings.range;
    if (range[0] && !ledger->range_count) {
        Strings seen = ledger_notes(arena, ledger, NOTE_RANGE);
        seen.count = MIN(seen.count, MOST_NAMED_RANGES);
        return fail(err, STATUS_BAD_INPUT, "the application has no NVTX range '%s'%s", range,
                    seen.count ? suggestion(arena, range, seen) : ", nor any other");
    }

    if (range[0])
        return fail(err, STATUS_BAD_INPUT, "no kernel was launched inside the range '%s'", range);
    if (ledger->epoch)
        return fail(err, STATUS_BAD_INPUT, "no kernel was launched between cudaProfilerStart and cudaProfilerStop");
    return fail(err, STATUS_BAD_INPUT,
                "the application launched no kernel that could be seen; one that opens OpenCL with dlopen shows only "
                "if the OpenCL loader supports layers");
}

bool capture_explain_nothing(Arena *arena, const CaptureOutcome *outcome, Error *err) {
    const Ledger *ledger = outcome->ledger;
    if (!outcome->kernels.count)
        return explain_no_kernel(arena, ledger, err);

    const char *why = "no kernel matches the pattern";
    LIST_EACH (kernel, outcome->kernels) {
        if ((*kernel)->matches && ledger->settings.mode == WATCH_STEP)
            why = "no sequence of launches repeats; --range makes a case of all that lies in an NVTX range";
        else if ((*kernel)->matches)
            why = "no kernel was launched that often";
    }

    fail(err, STATUS_BAD_INPUT, "%s; the kernels seen%s, with their counts of launches:", why,
         ledger->epoch ? " after cudaProfilerStart" : "");
    for (size_t i = 0; i < MIN(outcome->kernels.count, MOST_NAMED_KERNELS); i++) {
        const KernelTally *kernel = outcome->kernels.items[i];
        error_append(err, "\n  %6" PRIu64 "  %.80s", kernel->launch_count, tally_name(ledger, kernel));
    }
    if (outcome->kernels.count > MOST_NAMED_KERNELS)
        error_append(err, "\n  and %zu more, which --list shows", outcome->kernels.count - MOST_NAMED_KERNELS);
    return false;
}
