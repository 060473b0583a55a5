/* Runs a suite, one size at a time, into a report: the JSON tree that docs/suites.md describes. Tables, logs, CSV and
 * plots are all made from that tree. */
#ifndef LATHE_BENCH_BENCH_H
#define LATHE_BENCH_BENCH_H

#include "bench/report.h"
#include "bench/tuned.h"
#include "runner/runner.h"

typedef struct {
    const Suite *suite;
    KernelList kernels;
    bool kernels_are_named;
    DataSets data;       /* the first is timed */
    Sizes sizes;         /* none: those of the suite's that fit the device */
    Case overrides;      /* `defines`, `let`, and keys that hold one value */
    const json_t *tuned; /* or NULL */
    /* A kernel is skipped where its smaller sizes predict a longer launch than this; 0: never. */
    double limit_seconds;
    bool check_only, sustained, latency;
    RunnerSettings runner;
    void (*show_progress)(const char *activity); /* or NULL */
} BenchSettings;

typedef struct {
    BenchSettings settings;
    Arena *arena;
    Runner *runner;
    DeviceInfo device;
    json_t *report;
} Bench;

/* Finds the device and settles the sizes. Freeing the arena closes the bench. */
bool bench_open(Arena *arena, const BenchSettings *settings, Bench *bench, Error *err);
/* Compiles the kernels, and refuses sizes that do not fit, with nothing allocated yet. Default sizes are only left out,
 * and the report's `left_out` says why. */
bool bench_plan(Bench *bench, bool sizes_are_defaults, Error *err);
void bench_measure_peaks(Bench *bench);
/* An entry for the report's `sizes`, with no kernels yet. */
json_t *bench_new_entry(const Bench *bench, const Size *size);
/* Checks and times every kernel, and returns the entry that this adds to the report's `sizes`. A kernel's failure is
 * recorded there, and is no error. */
json_t *bench_run_size(Bench *bench, const Size *size, Error *err);
/* The case for tuning a kernel at a size: its timed data set, without any earlier winner. */
Case bench_case_to_tune(Arena *arena, const Bench *bench, TunedKey key);

/* The suite's case, with tuned parameters and the overrides on top. */
Case bench_case(Arena *arena, const BenchSettings *settings, const DataSet *data, TunedKey key);
/* Compiles every kernel that the target can run, which needs no device. The error is the first kernel's that failed. */
bool bench_compile(const BenchSettings *settings, const DeviceInfo *target, Error *err);
/* Launches each kernel once, in several workers. A CPU's driver builds a kernel at its first launch, takes seconds over
 * it and builds one at a time, but keeps them on disk. */
void bench_build(const BenchSettings *settings, const DeviceInfo *device);
void bench_tell(const BenchSettings *settings, const char *format, ...) PRINTF_LIKE(2, 3);

#endif
