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

typedef struct {
    Arena *arena;
    const CommandLine *line;
    bool like_peer;
    Strings words; /* those after the suite */
    Suite suite;
    BenchSettings settings;
    const char *tuned_path;
} Request;

/* Needs the request's suite. It also checks the files that are to be written. */
bool request_read_flags(Request *request, Error *err);
/* Reads the tuned parameters again. */
bool request_read_tuned(Request *request, Error *err);

#endif
