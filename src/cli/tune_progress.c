#include "cli/tune_progress.h"

#include <math.h>
#include <stdio.h>

#include "base/clock.h"
#include "cli/terminal.h"

enum { SECONDS_BETWEEN_LINES = 10 };

typedef struct {
    const TuneOutcome *outcome;
    double reported_at;
} ProgressDisplay;

static const char *format_wait(Arena *arena, double seconds) {
    if (seconds < 100)
        return arena_format(arena, "%.0f s", ceil(seconds));
    if (seconds < 6000)
        return arena_format(arena, "%.0f min", seconds / 60);
    return arena_format(arena, "%.3g h", seconds / 3600);
}

/* A terminal gets one line that changes, and a file a new line now and then. */
static void show_search_progress(void *context, const Study *study, Progress progress) {
    ProgressDisplay *display = context;
    Arena arena = {0};
    Text text = {.arena = &arena};

    text_add(&text, format_tried(&arena, study));
    if (study->best)
        text_format(&text, ", best %s", format_aim(&arena, study, study->best));
    if (progress.is_racing)
        text_add(&text, ", racing the finalists");
    else if (isfinite(progress.seconds_left))
        text_format(&text, ", %s left", format_wait(&arena, progress.seconds_left));
    if (study->best)
        text_format(&text, "  %s", space_describe(&arena, &study->tuning->space, study->best->point));

    if (shows_progress()) {
        show_progress("%.79s", text_string(&text));
    } else if (clock_seconds() > display->reported_at + SECONDS_BETWEEN_LINES) {
        fprintf(stderr, "%s\n", text_string(&text));
        display->reported_at = clock_seconds();
    }
    arena_free(&arena);
}

static void show_warning(void *context, const char *message) {
    (void)context;
    warn("%s", message);
}

static void show_note(void *context, const char *message) {
    (void)context;
    note(message);
}

static void show_interruption(void *context, const Study *study) {
    const ProgressDisplay *display = context;
    Arena arena = {0};
    note(arena_format(&arena, "stopped after %s; the same command resumes from %s", format_tried(&arena, study),
                      display->outcome->log_path));

    if (study->best)
        note(arena_format(&arena, "best so far: %s  %s",
                          space_describe(&arena, &study->tuning->space, study->best->point),
                          format_aim(&arena, study, study->best)));
    arena_free(&arena);
}

bool tune_with_progress(Arena *arena, const Case *subject, TuneSettings settings, TuneOutcome *outcome, Error *err) {
    ProgressDisplay display = {outcome, clock_seconds()};
    settings.watcher = (SearchWatcher){&display, show_search_progress, show_warning, show_note, show_interruption};

    bool ok = tune_case(arena, subject, &settings, outcome, err);
    show_progress("%s", "");
    return ok;
}

void show_winner_warnings(Arena *arena, const TuneOutcome *outcome) {
    const Evaluation *winner = study_winner(outcome->study);
    if (!winner)
        return;

    Strings warnings = json_to_strings(arena, json_object_get(winner->entry, "warnings"));
    LIST_EACH (warning, warnings)
        warn("the best configuration: %s", *warning);
}
