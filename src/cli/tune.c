/* lathe tune: searches a case's parameters. */
#include <stdio.h>

#include "cli/destination.h"
#include "cli/tune_options.h"
#include "cli/tune_progress.h"
#include "report/plot.h"
#include "tune/formats/t4.h"
#include "tune/slurm.h"

typedef struct {
    Arena *arena;
    const CommandLine *line;
    Case subject;
    TuneSettings settings;
    TuneOutcome outcome;
    bool prints_file; /* an output goes to standard output, which then holds nothing else */
} TuneCommand;

/* The source may well include the header, but one that a person wrote holds more than tuned values. */
static bool check_header(Arena *arena, const char *path, Error *err) {
    enum { MOST_HEADER_BYTES = 1 << 20 };
    if (!destination_is_file(path) || !file_exists(path))
        return true;

    const char *text = file_read_text(arena, path, MOST_HEADER_BYTES, err);
    if (!text)
        return false;
    if (*text && !starts_with(text, HEADER_MARK))
        return fail(err, STATUS_BAD_INPUT,
                    "lathe tune did not write %s, so it will not write over it; remove it, or name another file", path);
    return true;
}

static bool check_outputs(TuneCommand *command, Error *err) {
    Arena *arena = command->arena;
    const CommandLine *line = command->line;
    Strings inputs = case_input_files(arena, &command->subject);
    strings_add_all(arena, &inputs, line->words);
    STRINGS_ADD(arena, &inputs, option_value(line, TUNE_LOG), option_value(line, TUNE_REPLAY));

    LIST_EACH (given, line->options) {
        int id = given->option->id;
        if (id < TUNE_JSON || id > TUNE_T4)
            continue;
        if (id == TUNE_PLOT && !plot_check_path(given->value, err))
            return false;
        if (!destination_check(given->value, inputs, err))
            return false;

        bool is_printed = equal(given->value, "-");
        if (is_printed && (command->prints_file || id == TUNE_SAVE_CASE))
            return fail(err, STATUS_BAD_INPUT, "%s needs a file here", option_name(arena, given->option));
        command->prints_file |= is_printed;
    }
    return check_header(arena, option_value(line, TUNE_HEADER), err);
}

/* The merging job writes the outputs, so its streams and its exit code become this command's. */
static bool search_on_cluster(TuneCommand *command, int *exit_code, Error *err) {
    Arena *arena = command->arena;
    SlurmPlan plan = {tune_job_argv(arena, command->line), option_values(arena, command->line, TUNE_SBATCH),
                      .report = note};
    if (!tune_job_count(command->line, TUNE_SLURM, "--slurm", &plan.job_count, err))
        return false;
    const char *log_path = tune_prepare_log(arena, &command->subject, &command->settings, err);
    if (!log_path)
        return false;

    SlurmOutcome outcome;
    plan.folder = log_jobs_folder(arena, log_path);
    if (!slurm_run(arena, &plan, &outcome, err))
        return false;

    fwrite(outcome.errors.data, 1, outcome.errors.size_bytes, stderr);
    fwrite(outcome.output.data, 1, outcome.output.size_bytes, stdout);
    *err = (Error){0};
    *exit_code = outcome.exit_code;
    return true;
}

static bool replay(TuneCommand *command, Error *err) {
    const CommandLine *line = command->line;
    bool states_space = case_get(&command->subject, "tune/params") || case_get(&command->subject, "tune/restrict");
    if (line->words.count || states_space || option_value(line, TUNE_SAVE_CASE))
        return fail(err, STATUS_BAD_INPUT, "--replay takes its space from the recording, and has no case");

    unsigned ahead = MAX(command->settings.compile_threads, 1);
    const Study *study = t4_replay(command->arena, option_value(line, TUNE_REPLAY), &command->subject, ahead, err);
    if (study)
        command->outcome = (TuneOutcome){study, .importances = study_importances(command->arena, study)};
    return study != NULL;
}

static bool write_winner(const TuneCommand *command, Error *err) {
    Arena *arena = command->arena;
    const char *case_file = option_value(command->line, TUNE_SAVE_CASE);
    const char *header = option_value(command->line, TUNE_HEADER), *plot = option_value(command->line, TUNE_PLOT);
    Case best = outcome_best_case(arena, &command->outcome);

    if (case_file && !case_write(arena, &best, case_file, err))
        return false;
    if (header && !destination_write(header, outcome_header(arena, &command->outcome), err))
        return false;
    return !plot || outcome_plot(arena, &command->outcome, plot, err);
}

static bool report(const TuneCommand *command, Error *err) {
    Arena *arena = command->arena;
    const TuneOutcome *outcome = &command->outcome;
    show_winner_warnings(arena, outcome);
    if (!command->prints_file)
        fputs(outcome_table(arena, outcome), stdout);

    const char *csv = option_value(command->line, TUNE_CSV), *t4 = option_value(command->line, TUNE_T4);
    if (csv && !destination_write(csv, outcome_csv(arena, outcome), err))
        return false;
    if (t4 && !json_write_file(t4, t4_from_study(arena, outcome->study), err))
        return false;
    return outcome_check_winner(arena, outcome, err) && write_winner(command, err);
}

static bool search_here(TuneCommand *command, Error *err) {
    if (option_value(command->line, TUNE_REPLAY))
        return replay(command, err);
    return tune_with_progress(command->arena, &command->subject, command->settings, &command->outcome, err);
}

/* The JSON is written after a failure too, and says what failed. Returns the exit code. */
static int finish(const TuneCommand *command, bool ok, Error *err) {
    const char *path = option_value(command->line, TUNE_JSON);
    if (!ok) {
        if (path)
            json_write_file(path, outcome_json(command->arena, &command->outcome, err), &(Error){0});
        return (int)err->status;
    }

    if (path && !json_write_file(path, outcome_json(command->arena, &command->outcome, NULL), err))
        return (int)err->status;
    return STATUS_OK;
}

static int run_tune(Arena *arena, const CommandLine *line, Error *err) {
    TuneCommand command = {arena, line};
    bool uses_slurm = option_value(line, TUNE_SLURM), is_shard = option_value(line, TUNE_SHARD);
    if (uses_slurm + is_shard + (option_value(line, TUNE_REPLAY) != NULL) > 1) {
        fail(err, STATUS_BAD_INPUT, "give only one of --slurm, --shard and --replay");
        return STATUS_BAD_INPUT;
    }

    /* Until the paths have been checked, a file might be an input, so none is written. */
    if (!tune_case_from_line(arena, line, &command.subject, err))
        return equal(option_value(line, TUNE_JSON), "-") ? finish(&command, false, err) : (int)err->status;
    if (!check_outputs(&command, err))
        return STATUS_BAD_INPUT;
    if (!tune_settings_from_line(arena, line, &command.settings, err))
        return finish(&command, false, err);

    int exit_code;
    if (uses_slurm)
        return search_on_cluster(&command, &exit_code, err) ? exit_code : finish(&command, false, err);
    if (is_shard) /* the outputs are for the run that merges */
        return search_here(&command, err) ? STATUS_OK : (int)err->status;
    return finish(&command, search_here(&command, err) && report(&command, err), err);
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
