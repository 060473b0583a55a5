/* Runs a search: threads compile ahead on every core, while one thread for each device measures. */
#ifndef LATHE_TUNE_SEARCH_H
#define LATHE_TUNE_SEARCH_H

#include <stdatomic.h>

#include "runner/runner.h"
#include "tune/formats/log.h"

typedef struct {
    DeviceChoice choice;
    DeviceInfo info;
} SearchDevice;

typedef struct {
    bool is_racing;
    double seconds_left; /* infinite while unknown */
} Progress;

/* The functions are called from any thread, one at a time, and may read the study. Any member may be NULL. */
typedef struct {
    void *context;
    void (*progress)(void *context, const Study *study, Progress progress);
    void (*warning)(void *context, const char *message);
    void (*note)(void *context, const char *message);
    /* After SIGINT, SIGTERM or SIGHUP, with all results in the log. On return the signal takes its usual course. With
     * NULL, the search leaves signals alone. */
    void (*interrupted)(void *context, const Study *study);
    /* Once another thread sets this, the search finishes the launches under way and fails with ERROR_INTERRUPTED. */
    const atomic_bool *is_cancelled;
} SearchWatcher;

typedef struct {
    Study *study;
    TuneLog *log; /* or NULL */
    LIST(SearchDevice) devices;
    Runner *runner; /* on the first device, opened by the calling thread */
    unsigned compile_threads;
    SearchWatcher watcher;
} SearchPlan;

/* Goes on until the study has had enough, and then, unless it is a shard, races the finalists. A configuration's
 * failure is a result, not an error. */
bool search_run(const SearchPlan *plan, Error *err);

#endif
