/* One run of a case from the command line: what `lathe run` and `kernel-runner` share. */
#ifndef LATHE_CLI_RUN_H
#define LATHE_CLI_RUN_H

#include "cli/run_options.h"

/* Carries out -L and --list-platforms. Returns false if neither is asked for. */
bool run_list(Arena *arena, const CommandLine *line, int *exit_code, Error *err);
/* Reads the case, runs it and delivers the outcome. Returns the exit code. */
int run_and_deliver(Arena *arena, Run *run, Error *err);

#endif
