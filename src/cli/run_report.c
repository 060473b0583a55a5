#include "cli/run_report.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cli/destination.h"
#include "report/csv.h"
#include "report/summary.h"
#include "result/result.h"
#include "result/statistics.h"
#include "runner/peaks.h"

/* With `--json -`, standard output holds nothing else. */
static FILE *text_stream(const Run *run) {
    return equal(option_value(run->line, RUN_JSON), "-") ? stderr : stdout;
}

static const char *ptx_path(Arena *arena, const Run *run, const Trial *trial) {
    if (option_value(run->line, RUN_PTX_FILE))
        return option_value(run->line, RUN_PTX_FILE);

    const char *stem = json_get_string(trial->result, "kernel");
    if (!stem || !is_identifier(stem))
        stem = path_stem(arena, json_get_string(trial->result, "source"));
    bool is_opencl = equal(json_get_string(json_object_get(trial->result, "device"), "route"), "opencl");
    return arena_format(arena, "%s.%s", stem, is_opencl ? "clptx" : "ptx");
}

bool run_deliver_build(Arena *arena, const Run *run, const Trial *trial, Error *err) {
    bool is_built = json_object_get(trial->result, "code");
    const char *log_path = option_value(run->line, RUN_WRITE_LOG);
    const char *code_path = is_built && run->options.keep_intermediate ? ptx_path(arena, run, trial) : NULL;

    /* Only now are the headers known. */
    const char *paths[] = {log_path, code_path, option_value(run->line, RUN_WRITE_TIMES),
                           option_value(run->line, RUN_JSON)};
    for (size_t i = 0; i < COUNT(paths); i++)
        if (!run_may_write(run, paths[i], trial->dependencies, err))
            return false;

    const char *log = trial->compiler_log ? trial->compiler_log : "";
    if (is_built && option_is_on(run->line, RUN_PRINT_LOG))
        fprintf(text_stream(run), "%s%s", log, ends_with(log, "\n") ? "" : "\n");
    if (code_path && !trial->intermediate.size_bytes)
        return fail(err, STATUS_BAD_INPUT, "this source has no intermediate code to save");

    bool has_log = is_built || result_status(trial->result) == STATUS_COMPILE_FAILED;
    if (log_path && has_log && !file_write_text(log_path, log, err))
        return false;
    return !code_path || file_write(code_path, trial->intermediate.data, trial->intermediate.size_bytes, err);
}

void run_deliver_sweep(const Run *run, const json_t *records) {
    size_t index;
    const json_t *record;
    json_array_foreach (records, index, record) {
        const char *name = json_get_string(record, "name");
        const json_t *tried = json_object_get(record, "tried"), *failing = json_object_get(record, "smallest_failing");
        size_t count = json_array_size(tried);
        if (json_is_integer(failing))
            fprintf(text_stream(run), "sweep: the smallest size that fails is %s=%lld (%zu smaller passed)\n", name,
                    json_integer_value(failing), count - 1);
        else
            fprintf(text_stream(run), "sweep: %zu values of %s pass, from %lld to %lld\n", count, name,
                    json_integer_value(json_array_get(tried, 0)), json_integer_value(json_array_get(tried, count - 1)));

        const json_t *skipped = json_object_get(record, "skipped"), *first = json_array_get(skipped, 0);
        if (first)
            warn("--sweep skipped %zu size(s), first %s=%lld: %s", json_array_size(skipped), name,
                 json_get_integer(first, "size"), json_get_string(first, "reason"));
    }
}

void print_findings(Arena *arena, const json_t *result, bool shows_warnings) {
    size_t index;
    const json_t *finding;
    json_array_foreach (json_object_get(result, "findings"), index, finding) {
        Error shown;
        if (equal(json_get_string(finding, "severity"), "error")) {
            fail(&shown, STATUS_CHECK_FAILED, "%s", finding_text(arena, finding));
            print_error(&shown);
        } else if (shows_warnings) {
            warn("%s", finding_text(arena, finding));
        }
    }
}

void add_peaks(Runner *runner, json_t *result) {
    Error err;
    if (!runner_add_peaks(runner, result, &err))
        warn("%s", err.message);
}

static void write_launch_table(Text *text, const json_t *result) {
    size_t index;
    const json_t *launch;
    text_add(text, "kernel,grid_x,grid_y,grid_z,block_x,block_y,block_z,dynamic_shared_bytes\n");
    json_array_foreach (json_object_get(result, "launches"), index, launch) {
        if (!json_object_get(launch, "kernel"))
            continue;

        csv_add_text(text, json_get_string(launch, "kernel"));
        for (size_t axis = 0; axis < 3; axis++)
            csv_add_number(text, json_number_value(json_array_get(json_object_get(launch, "grid"), axis)));
        for (size_t axis = 0; axis < 3; axis++)
            csv_add_number(text, json_number_value(json_array_get(json_object_get(launch, "block"), axis)));
        csv_add_number(text, json_get_number(launch, "shared_bytes"));
        csv_end_row(text);
    }
}

static void print_text(Arena *arena, const Run *run, const Trial *trial, const char *durations) {
    FILE *stream = text_stream(run);
    Text text = {.arena = arena};
    if (trial->printed)
        text_add(&text, trial->printed);
    if (trial->printed && !ends_with(trial->printed, "\n") && !run->is_silent)
        text_add(&text, "\n");

    bool prints_times = option_is_on(run->line, RUN_PRINT_TIMES), has_error = json_object_get(trial->result, "error");
    bool is_terse = run->is_silent || prints_times || stream != stdout || run->options.compile_only;
    bool has_run = !has_error || result_status(trial->result) == STATUS_LAUNCH_FAILED;
    if (run->options.plan_only && !has_error)
        write_launch_table(&text, trial->result);
    else if (!is_terse && has_run)
        summary_write(&text, trial->result, use_colour(STDOUT_FILENO));
    else if (stream == stdout)
        summary_write_values(&text, trial->result);
    if (prints_times)
        text_add(&text, durations);

    if (is_terse && run->shows_details && !run->options.compile_only) {
        Text details = {.arena = arena};
        summary_write(&details, trial->result, false);
        fputs(text_string(&details), stderr);
    }
    fputs(text_string(&text), stream);
    fflush(stream);
}

static int deliver_result(const Run *run, const json_t *result, Error *err) {
    const char *json_path = option_value(run->line, RUN_JSON);
    if (json_path && !json_write_file(json_path, result, err))
        return STATUS_BAD_INPUT;

    err->message[0] = '\0';
    if (json_get_string(result, "error"))
        fail(err, result_status(result), "%s", json_get_string(result, "error"));
    return (int)result_status(result);
}

int run_deliver(Arena *arena, const Run *run, const Trial *trial, Error *err) {
    const char *times_path = option_value(run->line, RUN_WRITE_TIMES);
    Samples samples = result_samples(arena, trial->result);
    Text durations = {.arena = arena};
    LIST_EACH (sample, samples)
        text_format(&durations, "%.0f\n", *sample);

    print_text(arena, run, trial, text_string(&durations));
    print_findings(arena, trial->result, run->shows_warnings);

    /* Only now is it known what the reference reads. */
    if (!destination_spares(times_path, trial->dependencies, err) ||
        !destination_spares(option_value(run->line, RUN_JSON), trial->dependencies, err))
        return STATUS_BAD_INPUT;
    if (times_path && samples.count && !file_write_text(times_path, text_string(&durations), err))
        result_fail(trial->result, err);
    return deliver_result(run, trial->result, err);
}

int run_deliver_error(Arena *arena, const Run *run, Error *err) {
    /* The inputs are not known, so only a file that holds no work of the user's is safe to write. */
    const char *json_path = option_value(run->line, RUN_JSON);
    bool would_replace = json_path && !equal(json_path, "-") && file_exists(json_path);
    if (would_replace && (run->protects_files || !has_extension(json_path, ".json")))
        return (int)err->status;

    json_t *result = json_keep(arena, result_new());
    result_fail(result, err);
    return deliver_result(run, result, err);
}
