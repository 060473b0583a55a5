/* `gemm` and `reduce`, the programs of Cuda-Learn-By-Practice: `lathe bench` on one suite, with a log in place of
 * tables. */
#include "bench/compat/ladder_log.h"
#include "cli/bench_options.h"

static void write_size(Text *text, const json_t *report, const json_t *entry, size_t number, bool colour) {
    (void)colour;
    ladder_log_write_size(text, report, entry, number);
}

static const BenchStyle log_style = {
    .write_heading = ladder_log_write_heading,
    .write_size = write_size,
    .write_end = ladder_log_write_rule,
    .describe_size = ladder_log_dimensions,
    .device_variable = "DEVICE",
};

static int run_ladder(Arena *arena, const CommandLine *line, const char *suite, Error *err) {
    BenchRequest request = {arena, line, &log_style, line->words};
    return bench_request_run(&request, shipped_suite(arena, suite), err) ? STATUS_OK : (int)err->status;
}

static int run_gemm(Arena *arena, const CommandLine *line, Error *err) {
    return run_ladder(arena, line, "gemm", err);
}

static int run_reduce(Arena *arena, const CommandLine *line, Error *err) {
    return run_ladder(arena, line, "reduce", err);
}

const CliCommand gemm_command = {
    .second_name = "gemm",
    .usage = "[--list-kernels | KERNEL | --once KERNEL M N K] [OPTION...]",
    .summary = "Check and time the GEMM ladder, and print a log",
    .details = "The variable DEVICE picks the device by number.",
    .tables = bench_tables,
    .run = run_gemm,
};

const CliCommand reduce_command = {
    .second_name = "reduce",
    .usage = "[--list-kernels | KERNEL | --once KERNEL N] [OPTION...]",
    .summary = "Check and time the reduce ladder, and print a log",
    .details = "The variable DEVICE picks the device by number.",
    .tables = bench_tables,
    .run = run_reduce,
};
