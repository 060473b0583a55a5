#include "cli/bench_options.h"

#include <stdlib.h>
#include <string.h>

#include "cli/case_options.h"
#include "cli/destination.h"
#include "report/plot.h"

/* With the default sizes, a kernel stops where a launch would take longer. */
static const double default_limit_seconds = 0.5;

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
    {OPTION_QUICK, 0, "quick", NULL, "only the quick checks, on the suite's own data"},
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
const OptionTable *const bench_tables[] = {&choice_table, &timing_table,   &output_table,
                                           &tuning_table, &device_options, NULL};

/* The comma-separated items of all the values. */
static Strings all_items(Arena *arena, Strings values) {
    Strings items = {0};
    LIST_EACH (value, values) {
        Strings pieces = split_list(arena, *value);
        LIST_EACH (piece, pieces)
            LIST_PUSH(arena, items, trimmed(arena, *piece, strlen(*piece)));
    }
    return items;
}

static bool is_for_one_kernel(const BenchRequest *request) {
    return option_is_on(request->line, OPTION_ONCE) || option_value(request->line, OPTION_SAVE_CASE);
}

static bool choose_kernels(BenchRequest *request, Strings words, Error *err) {
    const Suite *suite = &request->suite;
    bool *is_chosen = NEW_ARRAY(request->arena, bool, suite->kernels.count);
    Strings names = all_items(request->arena, words);
    request->settings.kernels_are_named = words.count > 0;

    LIST_EACH (name, names) {
        const SuiteKernel *kernel = suite_find_kernel(request->arena, suite, *name, err);
        if (!kernel)
            return false;
        is_chosen[kernel->index] = true;
    }

    bool adds_baseline = request->style->adds_baseline && !option_is_on(request->line, OPTION_NO_BASELINE);
    if (suite->baseline && adds_baseline && !is_for_one_kernel(request))
        is_chosen[suite->baseline->index] = true;

    LIST_EACH (kernel, suite->kernels)
        if (is_chosen[(*kernel)->index] || !words.count)
            LIST_PUSH(request->arena, request->settings.kernels, *kernel);
    return true;
}

static bool choose_sizes(BenchRequest *request, Strings texts, Error *err) {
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

static bool choose_kernels_and_sizes(BenchRequest *request, Error *err) {
    Arena *arena = request->arena;
    Strings words = request->words, sizes = all_items(arena, option_values(arena, request->line, OPTION_SIZES));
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

static bool choose_data(BenchRequest *request, Error *err) {
    Arena *arena = request->arena;
    Strings wanted = all_items(arena, option_values(arena, request->line, OPTION_DATA)), known = {0};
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

static bool choose_overrides(BenchRequest *request, Error *err) {
    static const struct {
        int id;
        const char *key;
    } case_keys[] = {{OPTION_SEED, "seed"},
                     {OPTION_SAMPLES, "samples"},
                     {OPTION_CACHE, "cache"},
                     {OPTION_TIMEOUT, "timeout"},
                     {OPTION_QUICK, "quick"}};
    Arena *arena = request->arena;
    Case *overrides = &request->settings.overrides;
    *overrides = case_new(arena);

    for (size_t i = 0; i < COUNT(case_keys); i++)
        case_set(overrides, case_keys[i].key, option_value(request->line, case_keys[i].id));
    LIST_EACH (given, request->line->options) {
        if (given->option->id == OPTION_DEFINE && !define_macros(arena, overrides, given->value, err))
            return false;
        if (given->option->id == OPTION_LET && !set_entries(arena, given, "let", overrides, err))
            return false;
    }

    LIST_EACH (dimension, request->suite.dimensions)
        if (json_object_get(case_get(overrides, "let"), *dimension))
            return fail(err, STATUS_BAD_INPUT, "'%s' is one of the suite's dimensions; --sizes sets those", *dimension);
    return true;
}

static bool choose_device(BenchRequest *request, Error *err) {
    DeviceChoice *choice = &request->settings.runner.device;
    if (!device_from_line(request->line, choice, err))
        return false;

    const char *name = request->style->device_variable;
    const char *value = name ? getenv(name) : NULL;
    if (choice->index >= 0 || !value || !*value)
        return true;

    uint64_t index;
    if (!expr_count(value, NULL, &index, err) || index > INT32_MAX)
        return fail(err, STATUS_BAD_INPUT, "%s must be a device's number, such as 0, not '%s'", name, value);
    choice->index = (int)index;
    return true;
}

static void show_activity(const char *activity) {
    show_progress("%s", activity);
}

bool bench_request_read_tuned(BenchRequest *request, Error *err) {
    if (option_is_on(request->line, OPTION_UNTUNED))
        return true;
    request->settings.tuned = tuned_read(request->arena, request->tuned_path, err);
    return request->settings.tuned != NULL;
}

static bool read_settings(BenchRequest *request, Error *err) {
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

    if (!choose_kernels_and_sizes(request, err) || !choose_data(request, err) || !choose_overrides(request, err))
        return false;
    if (!choose_device(request, err) || !bench_request_read_tuned(request, err))
        return false;
    return option_number(line, OPTION_TIME_LIMIT, &request->settings.limit_seconds, err);
}

static bool check_destinations(const BenchRequest *request, Error *err) {
    const CommandLine *line = request->line;
    const char *json = option_value(line, OPTION_JSON), *csv = option_value(line, OPTION_CSV);
    if (json && equal(json, csv))
        return fail(err, STATUS_BAD_INPUT, "--json and --csv cannot both go to '%s'", json);

    Strings paths = option_values(request->arena, line, OPTION_PLOT), inputs = {0};
    LIST_EACH (plot, paths)
        if (!plot_check_path(*plot, err))
            return false;

    LIST_EACH (kernel, request->suite.kernels)
        strings_add_all(request->arena, &inputs, case_input_files(request->arena, &(*kernel)->keys));
    STRINGS_ADD(request->arena, &paths, json, csv, option_value(line, OPTION_SAVE_CASE));
    LIST_EACH (path, paths)
        if (!destination_check(*path, inputs, err))
            return false;

    if (option_is_on(line, OPTION_TUNE) && !destination_check(request->tuned_path, inputs, err))
        return error_append(err, "; --tuned FILE keeps the tuned parameters elsewhere");
    return true;
}

bool bench_request_read_flags(BenchRequest *request, Error *err) {
    return read_settings(request, err) && check_destinations(request, err);
}
