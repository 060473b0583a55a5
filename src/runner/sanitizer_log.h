/* Turns a sanitizer's log into findings: one for each kind of fault and source line. */
#ifndef LATHE_RUNNER_SANITIZER_LOG_H
#define LATHE_RUNNER_SANITIZER_LOG_H

#include "base/json.h"

/* `source` is the file to name where the log names none of the user's. */
void read_oclgrind_log(Arena *arena, const char *log, const char *source, json_t *result);
void read_compute_sanitizer_log(Arena *arena, const char *log, const char *source, json_t *result);
/* The translator's checked form stops a bad access itself, before Oclgrind sees it, and the run prints that. */
void read_translator_fault(Arena *arena, const char *errors, const char *source, json_t *result);

#endif
