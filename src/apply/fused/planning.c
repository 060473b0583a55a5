#include "apply/fused/planning.h"

#include <math.h>
#include <stdio.h>

#include "apply/apply.h"
#include "base/scratch.h"
#include "fuse/built/folder.h"
#include "fuse/built/format/findings.h"
#include "fuse/built/format/trace.h"
#include "fuse/built/report.h"
#include "memory/helpers.h"

enum { MOST_PLANNED_PROCESSES = 8, SHOWN_ERROR_BYTES = 1500 };

static const double reliable_seconds = 0.2;

typedef struct {
    WatchedRun watched;
    Outcome outcome;
} FusionRun;

static bool run_application(Arena *arena, const FusionRequest *request, const FusionSettings *settings, FusionRun *run,
                            Error *err) {
    if (!apply_prepare_run(arena, (PreparedReplacements){0}, settings, &run->watched, err))
        return false;

    run->watched.command.argv = request->argv;
    if (!process_run(arena, &run->watched.command, &run->outcome, err))
        return false;

    Strings failures = ledger_notes(arena, run->watched.ledger, NOTE_FAILED);
    return !failures.count || fail(err, STATUS_BAD_INPUT, "%s", failures.items[0]);
}

static bool fail_for_exit(const FusionRequest *request, const Outcome *outcome, const char *when, Error *err) {
    const Bytes *text = outcome->errors.size_bytes ? &outcome->errors : &outcome->output;
    size_t skipped = text->size_bytes - MIN(text->size_bytes, SHOWN_ERROR_BYTES);
    return fail(err, STATUS_LAUNCH_FAILED, "%s ended with exit code %d %s%s%s", request->argv.items[0],
                outcome->exit_code, when, text->size_bytes ? ":\n" : "", text->data + skipped);
}

static bool read_recordings(Arena *arena, const Ledger *ledger, ProgramRecordings *recordings, Error *err) {
    Strings entries = directory_entries(arena, ledger->settings.directory);
    LIST_EACH (path, entries) {
        ProgramRecording recording;
        if (!has_extension(*path, TRACE_EXTENSION) || recordings->count == MOST_PLANNED_PROCESSES)
            continue;
        if (!program_recording_read(arena, *path, &recording, err))
            return false;

        recording.was_cut_short = ledger->was_recording_ended;
        if (recording.launches.count)
            LIST_PUSH(arena, *recordings, recording);
    }
    return true;
}

static bool measure(Arena *arena, const FusionRequest *request, ProgramDraft *draft, const char *trial_folder,
                    int exit_code, Error *err) {
    FusionSettings settings = {FUSION_MEASURE, .forces = request->forces, .most_seconds = request->most_seconds};
    settings.ends_early = draft->recordings.items[0].was_cut_short;
    settings.is_on_driver = device_capabilities(&draft->recordings.items[0].device)->has_nvidia_stack;

    if (settings.is_on_driver && !helpers_precompile(arena, &draft->recordings.items[0].device, err))
        return false;

    FusionRun run;
    if (!setting_copy(settings.folder, sizeof settings.folder, trial_folder, err) ||
        !run_application(arena, request, &settings, &run, err))
        return false;
    if (!settings.ends_early && run.outcome.exit_code != exit_code)
        return fail_for_exit(request, &run.outcome, "while its fusions were measured", err);

    for (size_t i = 0; i < draft->patterns.count; i++) {
        DraftPattern *pattern = &draft->patterns.items[i];
        const char *path = arena_format(arena, "%s/" FINDINGS_NAME, run.watched.ledger->settings.directory, i);
        const ReplacementTally *tally = &run.watched.ledger->fusions[i];
        if (!file_exists(path))
            pattern->why_unmeasured =
                tally->has_reason ? arena_strdup(arena, tally->reason) : "they did not come again in the second run";
        else if (!(pattern->findings = json_read_file(arena, path, err)))
            return false;
    }
    return true;
}

/* 0 if the application did not get that far. */
static bool time_launches(Arena *arena, const FusionRequest *request, const FusionSettings *settings, double *seconds,
                          Error *err) {
    FusionRun run;
    if (!run_application(arena, request, settings, &run, err))
        return false;
    *seconds = 1e-9 * (double)run.watched.ledger->timed_span_ns;
    return true;
}

static size_t kernels_before(const ProgramRecording *recording, size_t launch) {
    size_t count = 0;
    for (size_t i = 0; i < launch; i++)
        count += !recording->launches.items[i].kernel->is_transfer;
    return count;
}

/* Watching calls and holding launches back cost the host time, which no measurement of one pattern shows. So the plan
 * as a whole has to beat the application, from the first instance of its main pattern, which sets up, to the last. */
static bool time_whole_plan(Arena *arena, const FusionRequest *request, ProgramDraft *draft, const char *trial_folder,
                            Error *err) {
    const ProgramRecording *recording = &draft->recordings.items[draft->patterns.items[0].recording];
    const Indices *instances = &draft->patterns.items[0].lifted->sequence->instances;
    size_t first = instances->items[0], last = instances->items[instances->count - 1];
    FusionSettings settings = {
        FUSION_NONE, .is_on_driver = device_capabilities(&recording->device)->has_nvidia_stack,
        .ends_early = recording->was_cut_short,
        .timed_launches = {kernels_before(recording, first) + 1, kernels_before(recording, last) + 1}};
    const char *folder = temporary_directory(arena, err);
    if (!folder || !plan_folder_write(arena, draft, "", trial_folder, folder, err) ||
        !setting_copy(settings.folder, sizeof settings.folder, path_absolute(arena, folder), err))
        return false;

    /* Other work on the machine can double a short time, and only ever adds to it. */
    double seconds[2] = {INFINITY, INFINITY};
    for (int run = 0; run < 2 || (run < 4 && seconds[0] < reliable_seconds); run++) {
        double own_seconds;
        settings.task = run % 2 ? FUSION_APPLY : FUSION_NONE;
        if (!time_launches(arena, request, &settings, &own_seconds, err))
            return false;
        seconds[run % 2] = fmin(seconds[run % 2], own_seconds);
    }

    program_draft_adopt_times(draft, seconds[0], seconds[1], last - first);
    return true;
}

const char *fuse_application(Arena *arena, const FusionRequest *request, Strings *warnings, Error *err) {
    FusionRun run;
    ProgramRecordings recordings = {0};
    request->show_progress("recording...");
    if (!plan_folder_check(arena, request->into, err) ||
        !run_application(arena, request,
                         &(FusionSettings){FUSION_RECORD, .most_seconds = request->most_seconds, .is_on_driver = true},
                         &run, err) ||
        !read_recordings(arena, run.watched.ledger, &recordings, err))
        return NULL;

    int exit_code = run.outcome.exit_code;
    if (exit_code && !recordings.count) {
        fail_for_exit(request, &run.outcome, "before it launched any kernel", err);
        return NULL;
    }
    if (exit_code && !recordings.items[0].was_cut_short)
        STRINGS_ADD(
            arena, warnings,
            arena_format(arena, "%s ended with exit code %d while it was recorded", request->argv.items[0], exit_code));

    request->show_progress("searching...");
    ProgramDraft draft;
    if (!program_draft(arena, recordings, request->forces, &draft, err))
        return NULL;

    const char *trial_folder = temporary_directory(arena, err);
    if (!trial_folder)
        return NULL;

    do {
        request->show_progress("compiling...");
        if (!plan_folder_write_trial(arena, &draft, trial_folder, err))
            return NULL;

        request->show_progress("checking and measuring...");
        if (draft.patterns.count &&
            !measure(arena, request, &draft, path_absolute(arena, trial_folder), exit_code, err))
            return NULL;
    } while (program_draft_refine(arena, &draft));

    request->show_progress("timing the whole...");
    bool keeps_any = program_draft_adopt_findings(arena, &draft);
    if (keeps_any && !request->forces && !time_whole_plan(arena, request, &draft, trial_folder, err))
        return NULL;

    const char *report = program_report(arena, &draft, request->into, request->argv);
    return plan_folder_write(arena, &draft, report, trial_folder, request->into, err) ? report : NULL;
}

/* Applying */

static const char *folder_of(Arena *arena, const char *path) {
    return equal(path_name(path), FUSION_PLAN_NAME) ? path_directory(arena, path) : path;
}

bool is_fusion_folder(Arena *arena, const char *path) {
    return file_exists(path_join(arena, folder_of(arena, path), FUSION_PLAN_NAME));
}

/* Behind a launcher or a script, another build shows only in the kernels' code, which is checked as they come. */
static bool check_build(Arena *arena, const PreparedFusion *fusion, const char *program, Error *err) {
    const char *path = find_program(arena, program);
    if (!path || !equal(path_name(path), path_name(fusion->plan.program)))
        return true;

    Hash hash = {0};
    if (!hash_add_file(&hash, path, err))
        return false;
    if (equal(hash_hex(arena, hash), fusion->plan.program_hash))
        return true;
    return fail(err, STATUS_BAD_INPUT,
                "the plan in %s is for another build of %s; make a new one with: lathe fuse --into %s -- %s ...",
                fusion->folder, path_name(path), fusion->folder, program);
}

bool fusion_prepare(Arena *arena, const char *path, const char *program, PreparedFusion *fusion, Error *err) {
    fusion->folder = folder_of(arena, path);
    if (!program_plan_read(arena, fusion->folder, &fusion->plan, err) ||
        !program_plan_check_files(arena, fusion->folder, &fusion->plan, err))
        return false;
    if (fusion->plan.patterns.count && !check_build(arena, fusion, program, err))
        return false;

    fusion->settings = (FusionSettings){fusion->plan.patterns.count ? FUSION_APPLY : FUSION_NONE};
    fusion->settings.is_on_driver = fusion->plan.patterns.count && equal(fusion->plan.code_extension, ".cubin");
    return setting_copy(fusion->settings.folder, sizeof fusion->settings.folder, path_absolute(arena, fusion->folder),
                        err);
}

json_t *fusion_outcome(Arena *arena, const PreparedFusion *fusion, const Ledger *ledger) {
    uint64_t runs = 0, declined = 0, before = 0, after = 0;
    const char *problem = NULL;
    for (size_t i = 0; i < fusion->plan.patterns.count; i++) {
        const FusedPattern *pattern = &fusion->plan.patterns.items[i];
        const ReplacementTally *tally = &ledger->fusions[i];
        runs += tally->run_count;
        declined += tally->declined_count;
        before += tally->run_count * pattern->launches.count;
        after += tally->run_count * pattern_launches_after(pattern);
        if (tally->has_reason && (!problem || tally->other_code_count))
            problem = arena_format(arena, "%s the original launches ran instead, first because %s",
                                   tally->other_code_count ? "the plan was refused, and" : "at times", tally->reason);
    }

    if (!runs && !problem && fusion->plan.patterns.count)
        problem = "the recorded launches never came, in their order and with their sizes, so the originals ran";
    return json_pack("{so sI sI sI sI so}", "plan", json_text(fusion->folder), "runs", (json_int_t)runs, "declined",
                     (json_int_t)declined, "launches_before", (json_int_t)before, "launches_after", (json_int_t)after,
                     "problem", json_text(problem));
}
