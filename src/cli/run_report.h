/* Delivers a trial: text to the terminal, and the files that flags ask for. */
#ifndef LATHE_CLI_RUN_REPORT_H
#define LATHE_CLI_RUN_REPORT_H

#include "cli/run_options.h"

/* Writes the compiler's log and the PTX, where they are asked for. */
bool run_deliver_build(Arena *arena, const Run *run, const Trial *trial, Error *err);
void run_deliver_sweep(const Run *run, const json_t *records);
/* Prints and writes all that is asked for, and returns the exit code. The result's error goes to `err`. */
int run_deliver(Arena *arena, const Run *run, const Trial *trial, Error *err);
/* For a failure before there is a trial. */
int run_deliver_error(Arena *arena, const Run *run, Error *err);

void print_findings(Arena *arena, const json_t *result, bool shows_warnings);
/* Adds the device's peaks to a result that has rates. */
void add_peaks(Runner *runner, json_t *result);

#endif
