/* The flags of `lathe bench`, `gemm` and `reduce`, read into a bench's settings. */
#ifndef LATHE_CLI_BENCH_OPTIONS_H
#define LATHE_CLI_BENCH_OPTIONS_H

#include "bench/bench.h"
#include "cli/command.h"

enum {
    OPTION_LIST,
    OPTION_ONCE,
    OPTION_COMPILE_FOR,
    OPTION_SIZES,
    OPTION_DATA,
    OPTION_NO_BASELINE,
    OPTION_DEFINE,
    OPTION_LET,
    OPTION_SEED,
    OPTION_CHECK_ONLY,
    OPTION_QUICK,
    OPTION_SAMPLES,
    OPTION_CACHE,
    OPTION_SUSTAINED,
    OPTION_LATENCY,
    OPTION_TIME_LIMIT,
    OPTION_TIMEOUT,
    OPTION_JSON,
    OPTION_CSV,
    OPTION_PLOT,
    OPTION_SAVE_CASE,
    OPTION_TUNE,
    OPTION_TUNE_SECONDS,
    OPTION_TUNE_EVALUATIONS,
    OPTION_TUNED,
    OPTION_UNTUNED,
};

extern const OptionTable *const bench_tables[];

/* What differs between `lathe bench` and the commands in compat/. */
typedef struct {
    void (*write_heading)(Text *text, const json_t *report, const DeviceInfo *device);
    void (*write_size)(Text *text, const json_t *report, const json_t *entry, size_t number, bool colour);
    void (*write_end)(Text *text); /* or NULL */
    const char *(*describe_size)(Arena *arena, const json_t *entry);
    bool adds_baseline;          /* to the kernels that are named */
    const char *device_variable; /* an environment variable that gives the device's index, or NULL */
} BenchStyle;

typedef struct {
    Arena *arena;
    const CommandLine *line;
    const BenchStyle *style;
    Strings words; /* those after the suite */
    Suite suite;
    BenchSettings settings;
    const char *tuned_path;
} BenchRequest;

/* Needs the request's suite. It also checks the files that are to be written. */
bool bench_request_read_flags(BenchRequest *request, Error *err);
/* Reads the tuned parameters again. */
bool bench_request_read_tuned(BenchRequest *request, Error *err);
/* Does all that the flags ask, on the suite at `where`. */
bool bench_request_run(BenchRequest *request, const char *where, Error *err);

#endif
