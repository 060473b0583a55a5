/* The flags of `lathe tune`. Those that describe the search are laid over the case's `tune` key. */
#ifndef LATHE_CLI_TUNE_OPTIONS_H
#define LATHE_CLI_TUNE_OPTIONS_H

#include "cli/case_options.h"
#include "tune/tune.h"

enum {
    TUNE_PARAM = 1,
    TUNE_RESTRICT,
    TUNE_METRIC,
    TUNE_MINIMIZE,
    TUNE_MAXIMIZE,
    TUNE_STRATEGY,
    TUNE_EVALUATIONS,
    TUNE_SECONDS,
    TUNE_TARGET,
    TUNE_SEED,
    TUNE_JOBS,
    TUNE_DEVICES,
    TUNE_LOG,
    TUNE_FRESH,
    TUNE_SLURM,
    TUNE_SBATCH,
    TUNE_SHARD,
    TUNE_REPLAY,
    TUNE_JSON,
    TUNE_SAVE_CASE,
    TUNE_HEADER,
    TUNE_CSV,
    TUNE_PLOT,
    TUNE_T4,
};

extern const OptionTable *const tune_tables[];

/* The case that the line names, a T1 file too, with every flag on top. */
bool tune_case_from_line(Arena *arena, const CommandLine *line, Case *into, Error *err);
/* The settings for the search itself: all but its watcher. */
bool tune_settings_from_line(Arena *arena, const CommandLine *line, TuneSettings *settings, Error *err);
/* Reads a number of jobs. Leaves *count as it is where the flag is absent. */
bool tune_job_count(const CommandLine *line, int id, const char *name, unsigned *count, Error *err);
/* The same command for a Slurm job: without the flags that are for the submitting process. */
Strings tune_job_argv(Arena *arena, const CommandLine *line);

#endif
