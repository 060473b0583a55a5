/* What `lathe run` and `kernel-runner` share: their flags beyond the case's, and how a trial's outcome is delivered. */
#ifndef LATHE_CLI_RUN_OPTIONS_H
#define LATHE_CLI_RUN_OPTIONS_H

#include "cli/case_options.h"

enum {
    RUN_OUTPUT = 1,
    RUN_PRINT,
    RUN_JSON,
    RUN_SAVE_CASE,
    RUN_SAVE_OUTPUTS,
    RUN_OVERWRITE,
    RUN_OUTPUT_DIR,
    RUN_PRINT_TIMES,
    RUN_WRITE_TIMES,
    RUN_WRITE_PTX,
    RUN_PTX_FILE,
    RUN_PRINT_LOG,
    RUN_WRITE_LOG,
    RUN_LOG_LEVEL,
    RUN_LOG_FLUSH,
    RUN_WATCH,
    RUN_SWEEP,
    RUN_SANITIZE,
    RUN_PROFILE,
    RUN_DEBUGGER,
    RUN_TOOL_OPTION,
    RUN_TIME_ANYWAY,
    RUN_ONCE,
    RUN_IN_PROCESS,
    RUN_NO_GUARDS,
    RUN_COMPILE_ONLY,
    RUN_DRY_RUN,
    RUN_ZERO_OUTPUTS,
    RUN_OVERSIZED,
    RUN_UNDERSIZED,
    RUN_SYNC,
    RUN_LIST_CASES,
    RUN_LIST_PLATFORMS,
    RUN_PEER_DEBUG,
};

extern const OptionTable output_options, mode_options;

typedef struct {
    const CommandLine *line;
    const char *file;
    bool like_peer;
    bool shows_warnings, shows_details;
    RunnerSettings settings;
    TrialOptions options;
} Run;

bool run_read_flags(Arena *arena, const CommandLine *line, bool like_peer, Run *run, Error *err);
bool run_read_case(Arena *arena, const Run *run, Case *subject, Error *err);
/* Refuses a file that is one of the inputs, or that kernel-runner may not replace. */
bool run_may_write(const Run *run, const char *path, Strings inputs, Error *err);

/* run_report.c */
/* Writes the compiler's log and the PTX, where they are asked for. */
bool run_deliver_build(Arena *arena, const Run *run, const Trial *trial, Error *err);
/* Prints and writes all that is asked for, and returns the exit code. The result's error goes to `err`. */
int run_deliver(Arena *arena, const Run *run, const Trial *trial, Error *err);
/* For a failure before there is a trial. */
int run_deliver_error(Arena *arena, const Run *run, Error *err);
void print_findings(Arena *arena, const json_t *result, bool shows_warnings);
/* Adds the device's peaks to a result that has rates. */
void add_peaks(Runner *runner, json_t *result);

/* watch.c and sweep.c */
int run_watching(Arena *arena, const Run *run, Runner *runner, Error *err);
/* Returns the trial of the smallest size that failed, or NULL; `record` gets what was tried. */
bool run_sweep(Arena *arena, const Run *run, Runner *runner, const Case *subject, json_t *record, Trial **failed,
               Error *err);

#endif
