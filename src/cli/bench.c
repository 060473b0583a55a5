/* `lathe bench`, and its second names `gemm` and `reduce`, which name the suite and print a log in place of tables. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "bench/bench.h"
#include "bench/report.h"
#include "cli/case_options.h"
#include "device/occupancy.h"
#include "report/plot.h"

/* With the default sizes, a kernel stops where a launch would take longer. */
static const double default_limit_seconds = 0.5;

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

static const Option choice_options[] = {
    {OPTION_LIST, 0, "list-kernels", NULL, "list the kernels and their numbers"},
    {OPTION_ONCE, 0, "once", NULL, "launch KERNEL once, unchecked, at the size that follows it: for a profiler"},
    {OPTION_COMPILE_FOR, 0, "compile-for", "SM", "only compile, for a GPU such as sm_90 that need not be here"},
    {OPTION_SIZES, 0, "sizes", "LIST", "such as 128,256x64x32; by default the suite's, as far as they fit"},
    {OPTION_DATA, 0, "data", "LIST", "the data sets to check; the first is timed"},
    {OPTION_NO_BASELINE, 0, "no-baseline", NULL, "run only the kernels that are named"},
    {OPTION_DEFINE, 'D', "define", "NAME[=VALUE]", "a macro for every kernel"},
    {OPTION_LET, 'a', "let arg", "NAME=VALUE", "replace one of the suite's values"},
    {OPTION_SEED, 0, "seed", "N", "the seed of random values"},
};
static const Option timing_options[] = {
    {OPTION_CHECK_ONLY, 0, "check-only", NULL, "check, and time nothing"},
    {OPTION_SAMPLES, 'n', "samples", "COUNT", "exactly this many timed launches; by default at least 7"},
    {OPTION_CACHE, 0, "cache", "cold|warm", "whether L2 is cleared before each sample"},
    {OPTION_SUSTAINED, 0, "sustained", NULL, "also time each kernel after 0.4 s of its own load"},
    {OPTION_LATENCY, 0, "latency", NULL, "also time a single call on the host's clock"},
    {OPTION_TIME_LIMIT, 0, "time-limit", "SECONDS",
     "skip a kernel where a launch would take longer: 0.5, or none with --sizes"},
    {OPTION_TIMEOUT, 0, "timeout", "SECONDS", "fail a launch that takes longer"},
};
static const Option output_options[] = {
    {OPTION_JSON, 0, "json", "FILE", "write the result; - is standard output"},
    {OPTION_CSV, 0, "csv", "FILE", "write a row for each kernel and size; - is standard output"},
    {OPTION_PLOT, 0, "plot", "FILE", "draw a .png, .svg or .pdf file, and a roofline beside it; may be repeated"},
    {OPTION_SAVE_CASE, 0, "save-case", "FILE", "write one kernel at one size as a case, and run nothing"},
};
static const Option tuning_options[] = {
    {OPTION_TUNE, 0, "tune", NULL, "first tune the kernels that have a `tune` key, at each size, and keep the best"},
    {OPTION_TUNE_SECONDS, 0, "seconds", "SECONDS", "the time for each search"},
    {OPTION_TUNE_EVALUATIONS, 0, "evaluations", "COUNT", "the configurations that each search may try"},
    {OPTION_TUNED, 0, "tuned", "FILE", "where tuned parameters are kept; by default tuned.yaml in the suite"},
    {OPTION_UNTUNED, 0, "untuned", NULL, "use no tuned parameters"},
};
static const OptionTable choice_table = {"What to run", choice_options, COUNT(choice_options)};
static const OptionTable timing_table = {"Timing", timing_options, COUNT(timing_options)};
static const OptionTable output_table = {"Output", output_options, COUNT(output_options)};
static const OptionTable tuning_table = {"Tuning", tuning_options, COUNT(tuning_options)};
static const OptionTable *const tables[] = {&choice_table, &timing_table,   &output_table,
                                            &tuning_table, &device_options, NULL};

typedef struct {
    Arena *arena;
    const CommandLine *line;
    bool like_peer;
    Strings words; /* those after the suite */
    Suite suite;
    BenchSettings settings;
    const char *tuned_path;
} Request;

/* The comma-separated items of all the values. */
static Strings list_items(Arena *arena, Strings values) {
    Strings items = {0};
    LIST_EACH (value, values) {
        Strings pieces = split_outside_brackets(arena, *value, ',');
        LIST_EACH (piece, pieces)
            LIST_PUSH(arena, items, trimmed(arena, *piece, strlen(*piece)));
    }
    return items;
}

static bool is_for_one_kernel(const Request *request) {
    return option_is_on(request->line, OPTION_ONCE) || option_value(request->line, OPTION_SAVE_CASE);
}

static bool choose_kernels(Request *request, Strings words, Error *err) {
    const Suite *suite = &request->suite;
    bool *is_chosen = NEW_ARRAY(request->arena, bool, suite->kernels.count);
    Strings names = list_items(request->arena, words);
    LIST_EACH (name, names) {
        const SuiteKernel *kernel = suite_find_kernel(request->arena, suite, *name, err);
        if (!kernel)
            return false;
        is_chosen[kernel->index] = true;
    }
    if (suite->baseline && !request->like_peer && !is_for_one_kernel(request) &&
        !option_is_on(request->line, OPTION_NO_BASELINE))
        is_chosen[suite->baseline->index] = true;
    LIST_EACH (kernel, suite->kernels)
        if (is_chosen[(*kernel)->index] || !words.count)
            LIST_PUSH(request->arena, request->settings.kernels, *kernel);
    return true;
}

static bool choose_sizes(Request *request, Strings texts, Error *err) {
    if (texts.count > MOST_SIZES)
        return fail(err, STATUS_BAD_INPUT, "%zu sizes are too many; the limit is %d", texts.count, MOST_SIZES);
    LIST_EACH (text, texts) {
        Size size;
        if (!size_parse(request->arena, request->suite.dimensions, *text, &size, err))
            return false;
        LIST_PUSH(request->arena, request->settings.sizes, size);
    }
    return true;
}

static bool choose_kernels_and_sizes(Request *request, Error *err) {
    Arena *arena = request->arena;
    Strings words = request->words, sizes = list_items(arena, option_values(arena, request->line, OPTION_SIZES));
    if (option_is_on(request->line, OPTION_ONCE) && words.count > 1) {
        LIST_PUSH(arena, sizes, strings_join(arena, (Strings){words.items + 1, words.count - 1}, "x"));
        words.count = 1;
    }
    if (!choose_kernels(request, words, err) || !choose_sizes(request, sizes, err))
        return false;
    if (!is_for_one_kernel(request) || (request->settings.kernels.count == 1 && sizes.count == 1))
        return true;
    if (option_is_on(request->line, OPTION_ONCE))
        return fail(err, STATUS_BAD_INPUT, "--once takes one kernel and one size: --once KERNEL %s",
                    strings_join(arena, request->suite.dimensions, " "));
    return fail(err, STATUS_BAD_INPUT, "--save-case needs one kernel, and one size in --sizes");
}

static bool choose_data(Request *request, Error *err) {
    Arena *arena = request->arena;
    Strings wanted = list_items(arena, option_values(arena, request->line, OPTION_DATA)), known = {0};
    LIST_EACH (data, request->suite.data)
        LIST_PUSH(arena, known, data->name);
    Strings names = wanted.count ? wanted : known;
    LIST_EACH (name, names) {
        if (!strings_contain(known, *name))
            return fail(err, STATUS_BAD_INPUT, "no data set is named '%s'%s", *name, suggestion(arena, *name, known));
        LIST_EACH (data, request->suite.data)
            if (equal(data->name, *name)) /* one that is asked for by name is used at every size */
                LIST_PUSH(arena, request->settings.data,
                          (DataSet){data->name, data->place, wanted.count ? NULL : data->when});
    }
    return true;
}

static bool choose_overrides(Request *request, Error *err) {
    static const struct {
        int id;
        const char *key;
        bool is_mapping;
    } case_keys[] = {{OPTION_DEFINE, "defines", true}, {OPTION_LET, "let", true}, {OPTION_SEED, "seed"},
                     {OPTION_SAMPLES, "samples"},      {OPTION_CACHE, "cache"},   {OPTION_TIMEOUT, "timeout"}};
    for (size_t i = 0; i < COUNT(case_keys); i++) {
        Strings values = option_values(request->arena, request->line, case_keys[i].id);
        LIST_EACH (value, values) {
            CaseOverride override = {case_keys[i].key, NULL, *value};
            const char *equals = strchrnul(*value, '=');
            if (case_keys[i].id == OPTION_LET && !*equals)
                return fail(err, STATUS_BAD_INPUT, "--let takes NAME=VALUE, not '%s'", *value);
            if (case_keys[i].is_mapping) {
                override.name = trimmed(request->arena, *value, (size_t)(equals - *value));
                override.value = *equals ? equals + 1 : "";
            }
            LIST_PUSH(request->arena, request->settings.overrides, override);
        }
    }
    return true;
}

static bool choose_device(Request *request, Error *err) {
    DeviceChoice *choice = &request->settings.runner.device;
    const char *variable = getenv("DEVICE");
    uint64_t index;
    if (!device_from_line(request->line, choice, err))
        return false;
    if (!request->like_peer || choice->index >= 0 || !variable || !*variable)
        return true;
    if (!expr_count(variable, NULL, &index, err) || index > INT32_MAX)
        return fail(err, STATUS_BAD_INPUT, "DEVICE must be a device's number, such as 0, not '%s'", variable);
    choice->index = (int)index;
    return true;
}

static void show_activity(const char *activity) {
    show_progress("%s", activity);
}

static bool read_tuned(Request *request, Error *err) {
    if (option_is_on(request->line, OPTION_UNTUNED))
        return true;
    request->settings.tuned = tuned_read(request->arena, request->tuned_path, err);
    return request->settings.tuned != NULL;
}

static bool read_settings(Request *request, Error *err) {
    const CommandLine *line = request->line;
    request->settings = (BenchSettings){
        .suite = &request->suite,
        .limit_seconds = option_value(line, OPTION_SIZES) ? 0 : default_limit_seconds,
        .check_only = option_is_on(line, OPTION_CHECK_ONLY),
        .sustained = option_is_on(line, OPTION_SUSTAINED),
        .latency = option_is_on(line, OPTION_LATENCY),
        .runner.in_process = option_is_on(line, OPTION_ONCE),
        .show_progress = show_activity,
    };
    if (request->settings.check_only &&
        (request->settings.sustained || request->settings.latency || option_value(line, OPTION_PLOT)))
        return fail(err, STATUS_BAD_INPUT, "--check-only takes no times, which --sustained, --latency and --plot need");
    request->tuned_path = option_value(line, OPTION_TUNED);
    if (request->tuned_path && !option_is_on(line, OPTION_TUNE) && !file_exists(request->tuned_path))
        return fail(err, STATUS_BAD_INPUT, "--tuned: there is no file '%s'", request->tuned_path);
    if (!request->tuned_path)
        request->tuned_path =
            path_join(request->arena, path_directory(request->arena, request->suite.document.path), "tuned.yaml");
    return choose_kernels_and_sizes(request, err) && choose_data(request, err) && choose_overrides(request, err) &&
           choose_device(request, err) && read_tuned(request, err) &&
           option_number(line, OPTION_TIME_LIMIT, &request->settings.limit_seconds, err);
}

static bool can_write(const Request *request, const char *path, Error *err) {
    NewFile file;
    if (!path || equal(path, "-"))
        return true;
    if (same_file(path, request->suite.document.path))
        return fail(err, STATUS_BAD_INPUT, "'%s' is the suite's own file, and would be replaced", path);
    if (!new_file_open(&file, path, err))
        return false;
    new_file_abandon(&file);
    return true;
}

/* A long run must not end in a file that cannot be written. */
static bool check_destinations(const Request *request, Error *err) {
    const CommandLine *line = request->line;
    const char *json = option_value(line, OPTION_JSON), *csv = option_value(line, OPTION_CSV);
    if (json && equal(json, csv))
        return fail(err, STATUS_BAD_INPUT, "--json and --csv cannot both go to '%s'", json);
    Strings plots = option_values(request->arena, line, OPTION_PLOT);
    LIST_EACH (plot, plots)
        if (!plot_check_path(*plot, err))
            return false;
    return can_write(request, json, err) && can_write(request, csv, err) &&
           can_write(request, option_value(line, OPTION_SAVE_CASE), err) &&
           can_write(request, option_is_on(line, OPTION_TUNE) ? request->tuned_path : NULL, err);
}

static bool owns_standard_output(const Request *request) {
    return !equal(option_value(request->line, OPTION_JSON), "-") &&
           !equal(option_value(request->line, OPTION_CSV), "-");
}

/* Prints the text now, so that a long run shows how far it is, and empties it. */
static void print_now(const Request *request, Text *text) {
    FILE *stream = owns_standard_output(request) ? stdout : stderr;
    show_progress("%s", "");
    fputs(text_string(text), stream);
    fflush(stream);
    *text = (Text){.arena = text->arena};
}

static bool tune_kernels(Request *request, Bench *bench, Error *err) {
    Strings flags = {0};
    for (size_t i = 0; i < COUNT(tuning_options); i++) {
        const Option *option = &tuning_options[i];
        const char *value = option_value(request->line, option->id);
        if (value && (option->id == OPTION_TUNE_SECONDS || option->id == OPTION_TUNE_EVALUATIONS))
            STRINGS_ADD(request->arena, &flags, option_name(request->arena, option), value);
    }
    if (!owns_standard_output(request))
        return fail(err, STATUS_BAD_INPUT, "--tune prints its search, so --json and --csv need a file");
    show_progress("%s", "");
    bool has_tunable = false;
    LIST_EACH (kernel, bench->settings.kernels) {
        if (!case_get(&(*kernel)->keys, "tune"))
            continue;
        has_tunable = true;
        LIST_EACH (size, bench->settings.sizes)
            if (!bench_tune(request->arena, bench, *kernel, size, flags, request->tuned_path, err))
                return false;
    }
    if (!has_tunable)
        return fail(err, STATUS_BAD_INPUT, "--tune: none of these kernels has a 'tune' key");
    if (!read_tuned(request, err))
        return false;
    bench->settings.tuned = request->settings.tuned;
    return true;
}

static bool launch_once(const Request *request, const Bench *bench, Case *subject, Error *err) {
    static const char *const answers[] = {"checker", "reference", "expect"};
    const SuiteKernel *kernel = bench->settings.kernels.items[0];
    for (size_t i = 0; i < COUNT(answers); i++)
        case_set(subject, answers[i], NULL);
    show_progress("%s", "");
    Trial *trial = trial_prepare(request->arena, bench->runner, subject, &(TrialOptions){.no_helper_kernels = true});
    if (!trial_launch(trial, 1, false))
        return fail(err, result_status(trial->result), "%s: %s", kernel->name,
                    json_get_string(trial->result, "unmet") && kernel->needs ? kernel->needs
                                                                             : result_problem(trial->result));
    const json_t *entry = bench_new_entry(bench, bench->settings.sizes.items);
    printf("Run kernel %s: %s\n", kernel->name, entry_dimensions(request->arena, entry, request->like_peer));
    return true;
}

static bool write_files(const Request *request, const json_t *report, Error *err) {
    const char *json = option_value(request->line, OPTION_JSON), *csv = option_value(request->line, OPTION_CSV);
    if (json && !json_write_file(json, report, err))
        return false;
    if (equal(csv, "-"))
        fputs(report_csv(request->arena, report), stdout);
    else if (csv && !file_write_text(csv, report_csv(request->arena, report), err))
        return false;
    Strings plots = option_values(request->arena, request->line, OPTION_PLOT), written = {0};
    LIST_EACH (plot, plots)
        if (!report_plot(request->arena, report, *plot, &written, err))
            return false;
    return true;
}

/* Tables hold one line of a reason. The whole of a longer one, such as a compiler's, is shown once at the end. */
static bool conclude(Arena *arena, const json_t *report, Error *err) {
    Strings failed = {0};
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
    if (!has_run)
        return fail(err, STATUS_BAD_INPUT, "every kernel was skipped");
    return !failed.count || fail(err, result_status(report), "%zu kernel%s failed: %s", failed.count,
                                 failed.count == 1 ? "" : "s", strings_join(arena, failed, ", "));
}

static bool run_sizes(const Request *request, Bench *bench, Error *err) {
    Text text = {.arena = request->arena};
    Strings left_out = json_to_strings(request->arena, json_object_get(bench->report, "left_out"));
    LIST_EACH (reason, left_out)
        warn("%s", *reason);
    if (!bench->settings.check_only)
        bench_measure_peaks(bench);
    if (request->like_peer)
        log_write_heading(&text, bench->report, &bench->device);
    else
        table_write_heading(&text, bench->report);
    for (size_t i = 0; i < bench->settings.sizes.count; i++) {
        print_now(request, &text);
        const json_t *entry = bench_run_size(bench, &bench->settings.sizes.items[i], err);
        if (!entry)
            return false;
        if (request->like_peer)
            log_write_size(&text, bench->report, entry, i);
        else
            table_write_size(&text, bench->report, entry, owns_standard_output(request) && use_colour(STDOUT_FILENO));
    }
    if (request->like_peer)
        log_write_rule(&text);
    print_now(request, &text);
    Error unwritten;
    bool is_written = write_files(request, bench->report, &unwritten),
         is_sound = conclude(request->arena, bench->report, err);
    if (!is_written && is_sound)
        *err = unwritten;
    else if (!is_written)
        print_error(&unwritten);
    return is_written && is_sound;
}

static bool compile_for(Request *request, const char *arch, Error *err) {
    DeviceInfo target;
    if (!device_of_arch(arch, &target, err))
        return false;
    if (!request->settings.sizes.count)
        request->settings.sizes = request->suite.gpu_sizes;
    bool is_compiled = bench_compile(&request->settings, &target, err);
    show_progress("%s", "");
    return is_compiled;
}

static bool run_request(Request *request, const char *where, Error *err) {
    const CommandLine *line = request->line;
    if (!suite_read(request->arena, where, &request->suite, err))
        return false;
    if (option_is_on(line, OPTION_LIST)) {
        fputs(suite_list_kernels(request->arena, &request->suite), stdout);
        return true;
    }
    Bench bench;
    if (!read_settings(request, err) || !check_destinations(request, err))
        return false;
    if (option_value(line, OPTION_COMPILE_FOR))
        return compile_for(request, option_value(line, OPTION_COMPILE_FOR), err);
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
    return (!option_is_on(line, OPTION_TUNE) || tune_kernels(request, &bench, err)) && run_sizes(request, &bench, err);
}

static int run_bench(Arena *arena, const CommandLine *line, Error *err) {
    Request request = {arena, line};
    if (!line->words.count) {
        fail(err, STATUS_BAD_INPUT, "name a suite: a folder with a suite.yaml, or one of Lathe's, such as gemm");
        return STATUS_BAD_INPUT;
    }
    request.words = (Strings){line->words.items + 1, line->words.count - 1};
    return run_request(&request, line->words.items[0], err) ? STATUS_OK : (int)err->status;
}

static int run_like_peer(Arena *arena, const CommandLine *line, const char *suite, Error *err) {
    Request request = {arena, line, .like_peer = true, .words = line->words};
    return run_request(&request, shipped_suite(arena, suite), err) ? STATUS_OK : (int)err->status;
}

static int run_gemm(Arena *arena, const CommandLine *line, Error *err) {
    return run_like_peer(arena, line, "gemm", err);
}

static int run_reduce(Arena *arena, const CommandLine *line, Error *err) {
    return run_like_peer(arena, line, "reduce", err);
}

const CliCommand bench_command = {
    .name = "bench",
    .usage = "SUITE [KERNEL...] [OPTION...]",
    .summary = "Checks and times a suite's kernels over a range of sizes",
    .details = "SUITE is a folder with a suite.yaml, or one that ships with Lathe. A KERNEL is a number or a name.\n\n"
               "  lathe bench gemm --plot gemm.png\n"
               "  lathe bench gemm warp_tiling --sizes 4096 --tune\n"
               "  ncu lathe bench gemm --once 9 4096 4096 4096",
    .tables = tables,
    .run = run_bench,
};

const CliCommand gemm_command = {
    .second_name = "gemm",
    .usage = "[--list-kernels | KERNEL | --once KERNEL M N K] [OPTION...]",
    .summary = "Checks and times the GEMM ladder, and prints a log",
    .details = "The variable DEVICE picks the device by number.",
    .tables = tables,
    .run = run_gemm,
};

const CliCommand reduce_command = {
    .second_name = "reduce",
    .usage = "[--list-kernels | KERNEL | --once KERNEL N] [OPTION...]",
    .summary = "Checks and times the reduce ladder, and prints a log",
    .details = "The variable DEVICE picks the device by number.",
    .tables = tables,
    .run = run_reduce,
};
