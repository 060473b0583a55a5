/* The flags of `lathe run` beyond the case's own. */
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
    RUN_DEBUG_BUILD,
};

extern const OptionTable output_options, mode_options;

typedef struct Run {
    const CommandLine *line;
    const char *file;
    RunnerSettings settings;
    TrialOptions options;

    /* Takes a prepared trial to its end. */
    bool (*launch)(const struct Run *run, Runner *runner, const Case *subject, Trial *trial, Error *err);
    bool is_silent;      /* no summary, and no advice */
    bool protects_files; /* no report replaces a file without -W */
    bool shows_warnings, shows_details;
} Run;

/* Sets all but `launch`, even if it fails. */
bool run_read_flags(Arena *arena, const CommandLine *line, Run *run, Error *err);
bool run_read_case(Arena *arena, const Run *run, Case *subject, Error *err);
/* Refuses a file that is one of the inputs, or that is protected. */
bool run_may_write(const Run *run, const char *path, Strings inputs, Error *err);

#endif
