/* lathe tune: searches a case's parameters. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/process.h"
#include "cli/destination.h"
#include "cli/tune_options.h"
#include "report/plot.h"
#include "tune/binding.h"
#include "tune/findings.h"
#include "tune/formats/t4.h"
#include "tune/search.h"
#include "tune/slurm.h"

enum { MOST_JOBS = 1000, SECONDS_BETWEEN_LINES = 10 };

typedef struct {
    Arena *arena;
    const CommandLine *line;
    Case subject;
    Tuning *tuning;
    Findings findings;
    double reported_at;
    bool prints_file; /* an output goes to standard output, which then holds nothing else */
} Job;

static const char *format_wait(Arena *arena, double seconds) {
    return seconds < 100    ? arena_format(arena, "%.0f s", ceil(seconds))
           : seconds < 6000 ? arena_format(arena, "%.0f min", seconds / 60)
                            : arena_format(arena, "%.3g h", seconds / 3600);
}

/* A terminal gets one line that changes, and a file a new line now and then. */
static void show_search_progress(void *context, const Study *study, Progress progress) {
    Job *job = context;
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
    } else if (clock_seconds() > job->reported_at + SECONDS_BETWEEN_LINES) {
        fprintf(stderr, "%s\n", text_string(&text));
        job->reported_at = clock_seconds();
    }
    arena_free(&arena);
}

static void show_warning(void *context, const char *message) {
    (void)context;
    warn("%s", message);
}

static void show_interruption(void *context, const Study *study) {
    const Job *job = context;
    Arena arena = {0};
    note(arena_format(&arena, "stopped after %s; the same command resumes from %s", format_tried(&arena, study),
                      job->findings.log_path));
    if (study->best)
        note(arena_format(&arena, "best so far: %s  %s",
                          space_describe(&arena, &study->tuning->space, study->best->point),
                          format_aim(&arena, study, study->best)));
    arena_free(&arena);
}

static bool count_option(const CommandLine *line, int id, const char *name, uint64_t *count, Error *err) {
    return option_count(line, id, count, err) &&
           ((*count >= 1 && *count <= MOST_JOBS) || fail(err, STATUS_BAD_INPUT, "%s takes 1 to %d", name, MOST_JOBS));
}

static bool read_shard(Job *job, Shard *shard, Error *err) {
    const char *text = option_value(job->line, TUNE_SHARD);
    if (!text)
        return true;
    Strings parts = split(job->arena, text, '/');
    uint64_t number = 0, count = 0;
    if (parts.count != 2 || !expr_count(parts.items[0], NULL, &number, err) ||
        !expr_count(parts.items[1], NULL, &count, err) || number < 1 || number > count || count > MOST_JOBS)
        return fail(err, STATUS_BAD_INPUT, "--shard takes I/N, from 1/N to N/N with N up to %d, not '%s'", MOST_JOBS,
                    text);
    *shard = (Shard){(unsigned)number - 1, (unsigned)count};
    return true;
}

/* The source may well include the header, but one that a person wrote holds more than tuned values. */
static bool check_header(Arena *arena, const char *path, Error *err) {
    enum { MOST_HEADER_BYTES = 1 << 20 };
    if (!destination_is_file(path) || !file_exists(path))
        return true;
    const char *text = file_read_text(arena, path, MOST_HEADER_BYTES, err);
    return text &&
           (!*text || starts_with(text, HEADER_MARK) ||
            fail(err, STATUS_BAD_INPUT,
                 "lathe tune did not write %s, so it will not write over it; remove it, or name another file", path));
}

static bool check_outputs(Job *job, Error *err) {
    const CommandLine *line = job->line;
    Strings inputs = case_input_files(job->arena, &job->subject);
    strings_add_all(job->arena, &inputs, line->words);
    STRINGS_ADD(job->arena, &inputs, option_value(line, TUNE_LOG), option_value(line, TUNE_REPLAY));
    LIST_EACH (given, line->options) {
        int id = given->option->id;
        if (id < TUNE_JSON || id > TUNE_T4)
            continue;
        if ((id == TUNE_PLOT && !plot_check_path(given->value, err)) || !destination_check(given->value, inputs, err))
            return false;
        if (equal(given->value, "-") && (job->prints_file || id == TUNE_SAVE_CASE))
            return fail(err, STATUS_BAD_INPUT, "%s needs a file here", option_name(job->arena, given->option));
        job->prints_file |= equal(given->value, "-");
    }
    return check_header(job->arena, option_value(line, TUNE_HEADER), err);
}

static TuneLog *open_log(Job *job, Arena *arena, Shard shard, Error *err) {
    const char *path = option_value(job->line, TUNE_LOG);
    job->findings.log_path = path ? path : log_default_path(job->arena, job->tuning, err);
    TuneLog *log = job->findings.log_path ? log_open(arena, job->findings.log_path, job->tuning, shard, err) : NULL;
    return log && (!option_is_on(job->line, TUNE_FRESH) || log_clear(log, err)) ? log : NULL;
}

static bool search_on(Job *job, SearchPlan *plan, Shard shard, Error *err) {
    Strings notes = {0};
    const DeviceInfo *device = job->findings.device = &plan->devices.items[0].info;
    if (!tuning_complete(job->tuning, &job->subject, device, err) ||
        !(plan->log = open_log(job, job->arena, shard, err)))
        return false;
    plan->study = study_new(job->arena, job->tuning, shard);
    if (!log_resume(plan->log, plan->study, device, &notes, err) || !study_check_goal(plan->study, err))
        return false;
    LIST_EACH (line, notes)
        warn("%s", *line);
    if (job->tuning->space.first)
        warn("a restriction rules out the parameters' first values, so the default is %s",
             space_describe(job->arena, &job->tuning->space, job->tuning->space.first));
    if (plan->study->evaluations.count)
        note(arena_format(job->arena, "resuming from %s with %s", job->findings.log_path,
                          format_tried(job->arena, plan->study)));
    job->findings.study = plan->study;
    job->reported_at = clock_seconds();
    bool ok = search_run(plan, err);
    show_progress("%s", "");
    return ok;
}

static bool search_here(Job *job, Shard shard, Error *err) {
    uint64_t threads = MIN(processor_count(), MOST_JOBS);
    if (!count_option(job->line, TUNE_JOBS, "--jobs", &threads, err))
        return false;
    SearchPlan plan = {.compile_threads = (unsigned)threads,
                       .watcher = {job, show_search_progress, show_warning, show_interruption}};
    bool ok = tune_open_devices(job->arena, job->line, case_language(&job->subject) == LANGUAGE_CUDA, &plan, err) &&
              search_on(job, &plan, shard, err);
    if (plan.runner)
        runner_close(plan.runner);
    return ok;
}

static int search_on_cluster(Job *job, Error *err) {
    uint64_t job_count = 0;
    Arena lock = {0};
    /* Mistakes are better found now than after the queue, where that needs no device. */
    bool needs_device = strstr(json_compact(job->arena, job->subject.settings), "device.");
    bool ok = (needs_device || tuning_complete(job->tuning, &job->subject, &(DeviceInfo){0}, err)) &&
              count_option(job->line, TUNE_SLURM, "--slurm", &job_count, err) && open_log(job, &lock, (Shard){0}, err);
    arena_free(&lock); /* the merging job needs the log */
    SlurmOutcome outcome;
    if (!ok ||
        !slurm_run(job->arena,
                   &(SlurmPlan){tune_job_argv(job->arena, job->line), option_values(job->arena, job->line, TUNE_SBATCH),
                                log_jobs_folder(job->arena, job->findings.log_path), (unsigned)job_count, note},
                   &outcome, err))
        return -1;
    fwrite(outcome.errors.data, 1, outcome.errors.size_bytes, stderr);
    fwrite(outcome.output.data, 1, outcome.output.size_bytes, stdout);
    *err = (Error){0};
    return outcome.exit_code;
}

static bool replay(Job *job, Error *err) {
    uint64_t ahead = 1;
    if (job->line->words.count || case_get(&job->subject, "tune/params") || case_get(&job->subject, "tune/restrict") ||
        option_value(job->line, TUNE_SAVE_CASE))
        return fail(err, STATUS_BAD_INPUT, "--replay takes its space from the recording, and has no case");
    return count_option(job->line, TUNE_JOBS, "--jobs", &ahead, err) &&
           (job->findings.study =
                t4_replay(job->arena, option_value(job->line, TUNE_REPLAY), &job->subject, (unsigned)ahead, err));
}

/* With no winner, the command fails as the default configuration did. */
static bool has_winner(Job *job, Error *err) {
    const Study *study = job->findings.study;
    const Evaluation *usual = study_find(study, study->tuning->space.first);
    if (study->best)
        return study_check_goal(study, err);
    fail(err, usual ? usual->status : STATUS_BAD_INPUT, "no configuration worked; with %s: %s",
         space_describe(job->arena, &study->tuning->space, study->tuning->space.first),
         usual ? json_get_string(usual->entry, "error") : "not tried");
    return err->status == STATUS_COMPILE_FAILED &&
           error_append(err,
                        "\nA parameter is a macro, unless -a, --let or the template arguments of -k have its name.");
}

static bool write_winner(Job *job, Error *err) {
    const Study *study = job->findings.study;
    const char *case_file = option_value(job->line, TUNE_SAVE_CASE), *header = option_value(job->line, TUNE_HEADER);
    const char *plot = option_value(job->line, TUNE_PLOT);
    Case best = case_configured(job->arena, &study->tuning->subject, &study->tuning->space, study_winner(study)->point);
    return (!case_file || case_write(job->arena, &best, case_file, err)) &&
           (!header || destination_write(header, findings_header(job->arena, &job->findings), err)) &&
           (!plot || findings_plot(job->arena, &job->findings, plot, err));
}

static bool report(Job *job, Error *err) {
    const char *csv = option_value(job->line, TUNE_CSV), *t4 = option_value(job->line, TUNE_T4);
    job->findings.importances = study_importances(job->arena, job->findings.study);
    const Evaluation *winner = study_winner(job->findings.study);
    Strings warnings = json_to_strings(job->arena, winner ? json_object_get(winner->entry, "warnings") : NULL);
    LIST_EACH (warning, warnings)
        warn("the best configuration: %s", *warning);
    if (!job->prints_file)
        fputs(findings_table(job->arena, &job->findings), stdout);
    return (!csv || destination_write(csv, findings_csv(job->arena, &job->findings), err)) &&
           (!t4 || json_write_file(t4, t4_from_study(job->arena, job->findings.study), err)) && has_winner(job, err) &&
           write_winner(job, err);
}

static int run_tune(Arena *arena, const CommandLine *line, Error *err) {
    Job job = {arena, line};
    Shard shard = {0};
    const char *json = option_value(line, TUNE_JSON);
    bool replays = option_value(line, TUNE_REPLAY), uses_slurm = option_value(line, TUNE_SLURM);
    if (replays + uses_slurm + (option_value(line, TUNE_SHARD) != NULL) > 1) {
        fail(err, STATUS_BAD_INPUT, "give only one of --slurm, --shard and --replay");
        return STATUS_BAD_INPUT;
    }
    bool is_read = tune_case_from_line(arena, line, &job.subject, err);
    if (is_read && !check_outputs(&job, err))
        return STATUS_BAD_INPUT;
    bool ok =
        is_read && read_shard(&job, &shard, err) && (replays || (job.tuning = tuning_read(arena, &job.subject, err)));
    if (ok && uses_slurm) {
        int exit_code = search_on_cluster(&job, err);
        if (exit_code >= 0)
            return exit_code;
        ok = false;
    }
    ok = ok && (replays ? replay(&job, err) : search_here(&job, shard, err));
    if (shard.count) /* the outputs are for the run that merges */
        return ok ? STATUS_OK : (int)err->status;
    ok = ok && report(&job, err);
    /* Until the paths have been checked, a file might be an input. */
    if (json && (is_read || equal(json, "-")))
        ok &= json_write_file(json, findings_json(arena, &job.findings, ok ? NULL : err), ok ? err : &(Error){0});
    return ok ? STATUS_OK : (int)err->status;
}

const CliCommand tune_command = {
    .name = "tune",
    .usage = "FILE [OPTION...]",
    .summary = "Search a case's parameters for the fastest configuration that is right",
    .details = "FILE is a source, a case file or a T1 file (.json). Stop at any time: the same command resumes.\n\n"
               "Examples:\n"
               "  lathe tune case.yaml --param TILE=8,16,32 --param UNROLL=1,2,4 --restrict 'TILE*UNROLL<=64'\n"
               "  lathe tune case.yaml --param 'block=64..1024:*2' --save-case best.yaml\n"
               "  lathe tune case.yaml --seconds 600 --slurm 8 --sbatch --gpus=1",
    .tables = tune_tables,
    .run = run_tune,
};
