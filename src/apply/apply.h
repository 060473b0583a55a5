/* Runs an application with replacements in place of its own kernels, and says what became of each. */
#ifndef LATHE_APPLY_APPLY_H
#define LATHE_APPLY_APPLY_H

#include "apply/prepare.h"
#include "capture/application.h"

enum { APPLY_REPORT_FORMAT = 1 };

typedef LIST(PreparedReplacement *) PreparedReplacements;

/* The case files that a path stands for: a case, a folder with a case.yaml, or a folder of such folders. */
bool apply_find_cases(Arena *arena, const char *path, Strings *cases, Error *err);
/* `run->command` then starts an application with the replacements and the fusion, once it has its argv. */
bool apply_prepare_run(Arena *arena, PreparedReplacements replacements, const FusionSettings *fusion, WatchedRun *run,
                       Error *err);

/* After the application has ended. docs/apply.md gives the members. */
json_t *apply_report(Arena *arena, PreparedReplacements replacements, const Ledger *ledger, int exit_code);

#endif
