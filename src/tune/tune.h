/* Tuning as one call, for `lathe tune`, `lathe bench --tune` and the library. Nothing here prints. */
#ifndef LATHE_TUNE_TUNE_H
#define LATHE_TUNE_TUNE_H

#include "tune/outcome.h"
#include "tune/search.h"

enum { MOST_TUNE_DEVICES = 64, MOST_TUNE_JOBS = 1000 };

typedef LIST(DeviceChoice) DeviceChoices;

/* Zeroed, it searches on the default device, compiles on every core, and keeps its log in .lathe-tune/. */
typedef struct {
    DeviceChoices devices;  /* they share the search, and the finalists race on the first */
    bool takes_all_devices; /* every index of the first choice's platform */
    unsigned compile_threads;
    const char *log_path;
    bool keeps_no_log; /* so the search cannot resume, and no file is watched for changes */
    bool fresh;        /* drop the results that the log holds */
    Shard shard;       /* only this part of the space, and no race */
    SearchWatcher watcher;
} TuneSettings;

/* Searches the parameters under the case's `tune` key. `outcome` lives in the arena, and holds as much as was learned
 * even after a failure. That no configuration works is no failure here: see outcome_check_winner. */
bool tune_case(Arena *arena, const Case *subject, const TuneSettings *settings, TuneOutcome *outcome, Error *err);

/* For a search that other processes will run: finds the mistakes that need no device, and starts or clears the log.
 * Returns the log's path. */
const char *tune_prepare_log(Arena *arena, const Case *subject, const TuneSettings *settings, Error *err);

#endif
