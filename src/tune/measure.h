/* One device's part in a search: checking and timing a configuration, and racing the finalists. */
#ifndef LATHE_TUNE_MEASURE_H
#define LATHE_TUNE_MEASURE_H

#include <pthread.h>

#include "runner/runner.h"
#include "tune/study.h"

typedef struct {
    const Tuning *tuning;
    Runner *runner;
    DeviceInfo device;
    /* Compilers hold this for reading. A device that is the processor takes it for writing while it is timed. */
    pthread_rwlock_t *processors;
    Arena arena;     /* holds the baseline; free it before closing the runner */
    Trial *baseline; /* NULL until a configuration has worked */
    Point baseline_point;
    double timeout_seconds; /* of a launch, where the case gives none; 0: the runner's own */
    double scale;           /* turns its times into those of a device of another kind; 0: none */
} Meter;

Trial *meter_prepare(Arena *arena, Meter *meter, Point point);
/* Equal for two configurations that would launch the same code in the same way; NULL if that cannot be known. */
const char *trial_fingerprint(Arena *arena, const Tuning *tuning, Point point, const Trial *trial);
/* Against the case's answers, or else against the baseline. */
bool meter_check(const Meter *meter, Trial *trial);
/* Checks the trial, and times it just well enough to tell whether it could come near `best_cost`. */
json_t *meter_measure(Arena *arena, Meter *meter, Point point, Trial *trial, double best_cost);
/* The search makes only the quick checks. This makes all of them, and returns the entry of a failure, or NULL. */
json_t *meter_check_fully(Arena *arena, Meter *meter, Point point);
/* Keeps a configuration that has worked on the device, with its outputs, for the others to be compared with. */
bool meter_set_baseline(Meter *meter, const Evaluation *baseline, bool needs_scale, Error *err);

/* The best few with distinct code, and the baseline. */
Points race_contenders(Arena *arena, const Study *study);
/* Times these contenders in turn until one is surely the best, or the rounds run out. Returns their entries, the winner
 * first and any that failed last. */
json_t *meter_race(Arena *arena, Meter *meter, Points points);

#endif
