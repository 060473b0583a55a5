#include "cli/watch.h"

#include <stdio.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "cli/run_report.h"
#include "report/summary.h"

enum { POLL_MICROSECONDS = 10000, FIRST_SAMPLES = 3, MOST_REFINEMENTS = 30 };

typedef struct {
    const char *path;
    struct stat seen;
} Watched;

typedef LIST(Watched) WatchedFiles;

/* Polling sees editors that save by renaming, and files on network mounts, as it sees any other. */
static bool any_changed(WatchedFiles files) {
    bool changed = false;
    LIST_EACH (file, files) {
        struct stat now;
        if (stat(file->path, &now) || !now.st_size) /* in the middle of being saved */
            continue;

        changed |= now.st_ino != file->seen.st_ino || now.st_size != file->seen.st_size ||
                   now.st_mtim.tv_sec != file->seen.st_mtim.tv_sec || now.st_mtim.tv_nsec != file->seen.st_mtim.tv_nsec;
        file->seen = now;
    }
    return changed;
}

static void watch_file(Arena *arena, WatchedFiles *files, const char *path, struct timespec since) {
    LIST_EACH (file, *files)
        if (equal(file->path, path))
            return;

    Watched file = {arena_strdup(arena, path)};
    stat(path, &file.seen);

    /* One that was saved during the run that first read it counts as changed. */
    struct timespec saved = file.seen.st_mtim;
    if (saved.tv_sec > since.tv_sec || (saved.tv_sec == since.tv_sec && saved.tv_nsec > since.tv_nsec))
        file.seen.st_ino = 0;
    LIST_PUSH(arena, *files, file);
}

/* Returns whether a file changed meanwhile. */
static bool refine(Arena *arena, const Run *run, Runner *runner, Trial *trial, WatchedFiles files) {
    TimingPlan slice = {.least_seconds = 0.02, .most_seconds = 0.02};
    bool ok = true, is_stable = false;
    for (int i = 0; ok && !is_stable && i < MOST_REFINEMENTS; i++) {
        if (any_changed(files))
            return true;
        ok = trials_time(&trial, 1, &slice);
        is_stable = json_get_bool(json_object_get(trial->result, "time"), "stable");
    }

    add_peaks(runner, trial->result);
    Error err;
    Text text = {.arena = arena};
    summary_write_time(&text, trial->result, use_colour(STDOUT_FILENO));
    if (ok && !option_value(run->line, RUN_JSON))
        fputs(text_string(&text), stdout);
    else if (run_deliver(arena, run, trial, &err) && err.message[0])
        print_error(&err);
    fflush(stdout);
    return false;
}

static bool run_round(Arena *lasting, const Run *run, Runner *runner, WatchedFiles *files) {
    Arena arena = {0};
    Case subject;
    Error err = {0};
    struct timespec start;
    clock_gettime(CLOCK_REALTIME, &start);

    bool changed = false;
    if (run->file)
        watch_file(lasting, files, run->file, start);

    if (run_read_case(&arena, run, &subject, &err)) {
        bool is_exact = case_get(&subject, "samples");
        Trial *trial =
            run_case(&arena, runner, &subject, &run->options, &(TimingPlan){.samples = is_exact ? 0 : FIRST_SAMPLES});
        LIST_EACH (path, trial->dependencies)
            watch_file(lasting, files, *path, start);

        bool has_passed =
            run_deliver_build(&arena, run, trial, &err) && run_deliver(&arena, run, trial, &err) == STATUS_OK;
        if (has_passed && !is_exact)
            changed = refine(&arena, run, runner, trial, *files);
    }

    if (err.message[0])
        print_error(&err);
    arena_free(&arena);
    return changed;
}

int run_watching(Arena *arena, const Run *run, Runner *runner, Error *err) {
    WatchedFiles files = {0};
    for (;;) {
        bool changed = run_round(arena, run, runner, &files);
        if (!files.count) {
            fail(err, STATUS_BAD_INPUT, "there is no file to watch");
            return STATUS_BAD_INPUT;
        }

        if (!changed)
            fprintf(stderr, "watching %zu file%s; Ctrl-C ends it\n", files.count, files.count == 1 ? "" : "s");
        while (!changed && !any_changed(files))
            usleep(POLL_MICROSECONDS);
        fputc('\n', stderr);
    }
}
