/* How a search shows on the terminal, under `lathe tune` and `lathe bench --tune`. */
#ifndef LATHE_CLI_TUNE_PROGRESS_H
#define LATHE_CLI_TUNE_PROGRESS_H

#include "tune/tune.h"

/* tune_case, with its progress and warnings on standard error. */
bool tune_with_progress(Arena *arena, const Case *subject, TuneSettings settings, TuneOutcome *outcome, Error *err);
/* Warns of what the checks found in the winner. */
void show_winner_warnings(Arena *arena, const TuneOutcome *outcome);

#endif
