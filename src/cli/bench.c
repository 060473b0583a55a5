/* `lathe bench`: checks and times a suite. */
#include <string.h>
#include <unistd.h>

#include "bench/report.h"
#include "cli/bench_options.h"
#include "cli/destination.h"
#include "cli/tune_progress.h"
#include "device/model.h"

static bool owns_standard_output(const BenchRequest *request) {
    return !equal(option_value(request->line, OPTION_JSON), "-") &&
           !equal(option_value(request->line, OPTION_CSV), "-");
}

/* Prints the text now, so that a long run shows how far it is, and empties it. */
static void print_now(const BenchRequest *request, Text *text) {
    FILE *stream = owns_standard_output(request) ? stdout : stderr;
    show_progress("%s", "");
    fputs(text_string(text), stream);
    fflush(stream);
    *text = (Text){.arena = text->arena};
}

/* Searches one kernel at one size, prints the tuner's table, and records the winner. */
static bool tune_kernel(Arena *arena, const BenchRequest *request, const Bench *bench, TunedKey key, Error *err) {
    Case subject = bench_case_to_tune(arena, bench, key);
    if (option_value(request->line, OPTION_TUNE_SECONDS))
        case_set(&subject, "tune/seconds", option_value(request->line, OPTION_TUNE_SECONDS));
    if (option_value(request->line, OPTION_TUNE_EVALUATIONS))
        case_set(&subject, "tune/evaluations", option_value(request->line, OPTION_TUNE_EVALUATIONS));

    DeviceChoice device = bench->settings.runner.device;
    TuneOutcome outcome;
    if (!tune_with_progress(arena, &subject, (TuneSettings){.devices = {&device, 1}}, &outcome, err))
        return false;

    show_winner_warnings(arena, &outcome);
    fputs(outcome_table(arena, &outcome), stdout);
    fflush(stdout);
    return outcome_check_winner(arena, &outcome, err) &&
           tuned_record(arena, request->tuned_path, key, outcome_best_values(arena, &outcome), err);
}

static bool tune_kernels(BenchRequest *request, Bench *bench, Error *err) {
    if (!owns_standard_output(request))
        return fail(err, STATUS_BAD_INPUT, "--tune prints its search, so --json and --csv need a file");
    show_progress("%s", "");

    bool has_tunable = false;
    LIST_EACH (kernel, bench->settings.kernels) {
        if (!case_get(&(*kernel)->keys, "tune"))
            continue;
        has_tunable = true;
        LIST_EACH (size, bench->settings.sizes)
            if (!tune_kernel(request->arena, request, bench, (TunedKey){*kernel, &bench->device, size}, err))
                return error_context(err, "tuning %s at size %s", (*kernel)->name, size->label);
    }

    if (!has_tunable)
        return fail(err, STATUS_BAD_INPUT, "--tune: none of these kernels has a 'tune' key");
    if (!bench_request_read_tuned(request, err))
        return false;
    bench->settings.tuned = request->settings.tuned;
    return true;
}

static bool launch_once(const BenchRequest *request, const Bench *bench, Case *subject, Error *err) {
    static const char *const answers[] = {"checker", "reference", "expect"};
    const SuiteKernel *kernel = bench->settings.kernels.items[0];
    for (size_t i = 0; i < COUNT(answers); i++)
        case_set(subject, answers[i], NULL);

    show_progress("%s", "");
    Trial *trial = trial_prepare(request->arena, bench->runner, subject, &(TrialOptions){.no_helper_kernels = true});
    if (!trial_launch(trial, 1, false)) {
        bool has_reason = json_get_string(trial->result, "unmet") && kernel->needs;
        return fail(err, result_status(trial->result), "%s: %s", kernel->name,
                    has_reason ? kernel->needs : result_problem(trial->result));
    }

    const json_t *entry = bench_new_entry(bench, bench->settings.sizes.items);
    printf("Run kernel %s: %s\n", kernel->name, request->style->describe_size(request->arena, entry));
    return true;
}

static bool write_files(const BenchRequest *request, const json_t *report, Error *err) {
    const char *json = option_value(request->line, OPTION_JSON), *csv = option_value(request->line, OPTION_CSV);
    if (json && !json_write_file(json, report, err))
        return false;
    if (csv && !destination_write(csv, report_csv(request->arena, report), err))
        return false;

    Strings plots = option_values(request->arena, request->line, OPTION_PLOT), written = {0};
    LIST_EACH (plot, plots)
        if (!report_plot(request->arena, report, *plot, &written, err))
            return false;
    return true;
}

/* Once for each kernel and kind, however many sizes show it. */
static void show_warnings(Arena *arena, const json_t *entry, Strings *shown) {
    const json_t *run, *finding;
    size_t i, j;
    json_array_foreach (json_object_get(entry, "kernels"), i, run)
        json_array_foreach (json_object_get(json_object_get(run, "result"), "findings"), j, finding) {
            const char *name = json_get_string(run, "name");
            const char *key = arena_format(arena, "%s,%s", name, json_get_string(finding, "kind"));
            if (!equal(json_get_string(finding, "severity"), "warning") || strings_contain(*shown, key))
                continue;
            LIST_PUSH(arena, *shown, key);
            warn("%s at size %s: %s", name, json_get_string(entry, "label"), json_get_string(finding, "message"));
        }
}

/* Tables hold one line of a reason. The whole of a longer one, such as a compiler's, is shown once at the end. */
static bool conclude(Arena *arena, const json_t *report, Error *err) {
    Strings failed = {0}, warned = {0};
    bool has_run = false;
    const json_t *entry, *run;
    size_t i, j;
    json_array_foreach (json_object_get(report, "sizes"), i, entry)
        json_array_foreach (json_object_get(entry, "kernels"), j, run) {
            const char *name = json_get_string(run, "name"), *reason = json_get_string(run, "reason");
            if (equal(json_get_string(run, "status"), "skipped"))
                continue;
            has_run = true;
            if (!reason || strings_contain(failed, name))
                continue;

            LIST_PUSH(arena, failed, name);
            if (strchr(reason, '\n'))
                fprintf(stderr, "\n%s: %s\n", name, reason);
        }

    json_array_foreach (json_object_get(report, "sizes"), i, entry)
        show_warnings(arena, entry, &warned);

    if (!has_run)
        return fail(err, STATUS_BAD_INPUT, "every kernel was skipped");
    return !failed.count || fail(err, result_status(report), "%zu kernel%s failed: %s", failed.count,
                                 failed.count == 1 ? "" : "s", strings_join(arena, failed, ", "));
}

static bool run_sizes(const BenchRequest *request, Bench *bench, Error *err) {
    Text text = {.arena = request->arena};
    Strings left_out = json_to_strings(request->arena, json_object_get(bench->report, "left_out"));
    LIST_EACH (reason, left_out)
        warn("%s", *reason);
    if (!bench->settings.check_only)
        bench_measure_peaks(bench);

    const BenchStyle *style = request->style;
    bool colour = owns_standard_output(request) && use_colour(STDOUT_FILENO);
    style->write_heading(&text, bench->report, &bench->device);
    for (size_t i = 0; i < bench->settings.sizes.count; i++) {
        print_now(request, &text);
        const json_t *entry = bench_run_size(bench, &bench->settings.sizes.items[i], err);
        if (!entry)
            return false;
        style->write_size(&text, bench->report, entry, i, colour);
    }
    if (style->write_end)
        style->write_end(&text);
    print_now(request, &text);

    /* A kernel's failure gives the exit code, even if a file could not be written too. */
    Error write_error;
    bool is_written = write_files(request, bench->report, &write_error);
    bool all_passed = conclude(request->arena, bench->report, err);
    if (!is_written && all_passed)
        *err = write_error;
    else if (!is_written)
        print_error(&write_error);
    return is_written && all_passed;
}

static bool compile_for(BenchRequest *request, const char *arch, Error *err) {
    DeviceInfo target;
    if (!device_of_arch(arch, &target, err))
        return false;
    if (!request->settings.sizes.count)
        request->settings.sizes = request->suite.gpu_sizes;

    bool is_compiled = bench_compile(&request->settings, &target, err);
    show_progress("%s", "");
    return is_compiled;
}

bool bench_request_run(BenchRequest *request, const char *where, Error *err) {
    const CommandLine *line = request->line;
    if (!suite_read(request->arena, where, &request->suite, err))
        return false;
    if (option_is_on(line, OPTION_LIST)) {
        fputs(suite_list_kernels(request->arena, &request->suite), stdout);
        return true;
    }

    if (!bench_request_read_flags(request, err))
        return false;
    if (option_value(line, OPTION_COMPILE_FOR))
        return compile_for(request, option_value(line, OPTION_COMPILE_FOR), err);

    Bench bench;
    if (!bench_open(request->arena, &request->settings, &bench, err))
        return false;
    TunedKey key = {bench.settings.kernels.items[0], &bench.device, bench.settings.sizes.items};
    Case first = bench_case(request->arena, &bench.settings, bench.settings.data.items, key);
    if (option_value(line, OPTION_SAVE_CASE))
        return case_write(request->arena, &first, option_value(line, OPTION_SAVE_CASE), err);

    if (!bench_plan(&bench, !request->settings.sizes.count, err))
        return false;
    if (option_is_on(line, OPTION_ONCE))
        return launch_once(request, &bench, &first, err);
    if (option_is_on(line, OPTION_TUNE) && !tune_kernels(request, &bench, err))
        return false;
    return run_sizes(request, &bench, err);
}

static void write_table_heading(Text *text, const json_t *report, const DeviceInfo *device) {
    (void)device;
    table_write_heading(text, report);
}

static void write_table(Text *text, const json_t *report, const json_t *entry, size_t number, bool colour) {
    (void)number;
    table_write_size(text, report, entry, colour);
}

static const BenchStyle table_style = {
    .write_heading = write_table_heading,
    .write_size = write_table,
    .describe_size = entry_dimensions,
    .adds_baseline = true,
};

static int run_bench(Arena *arena, const CommandLine *line, Error *err) {
    BenchRequest request = {arena, line, &table_style};
    if (!line->words.count) {
        fail(err, STATUS_BAD_INPUT, "name a suite: a folder with a suite.yaml, or one of Lathe's, such as gemm");
        return STATUS_BAD_INPUT;
    }

    request.words = (Strings){line->words.items + 1, line->words.count - 1};
    return bench_request_run(&request, line->words.items[0], err) ? STATUS_OK : (int)err->status;
}

const CliCommand bench_command = {
    .name = "bench",
    .usage = "SUITE [KERNEL...] [OPTION...]",
    .summary = "Check and time a suite's kernels over a range of sizes",
    .details = "SUITE is a folder with a suite.yaml, or one that ships with Lathe. A KERNEL is a number or a name.\n\n"
               "  lathe bench gemm --plot gemm.png\n"
               "  lathe bench gemm warp_tiling --sizes 4096 --tune\n"
               "  ncu lathe bench gemm --once 9 4096 4096 4096",
    .tables = bench_tables,
    .run = run_bench,
};
