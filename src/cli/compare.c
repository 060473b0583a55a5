/* `lathe compare`: which of two cases, sources or stored results is faster, and how surely. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/expr.h"
#include "cli/destination.h"
#include "cli/run_options.h"
#include "result/statistics.h"

enum { COMPARE_JSON = 1, COMPARE_GATE, COMPARE_NO_AGREEMENT };
enum { COMPARISON_FORMAT = 1 };

/* Where code and buffers happen to lie moves a time by about this much, and between processes by more. A difference
 * below it can be real in the samples and still say nothing about the kernels. */
#define LEAST_PAIRED_DIFFERENCE 0.005
#define LEAST_UNPAIRED_DIFFERENCE 0.01

static bool read_gate(Arena *arena, const char *text, double *allowed, Error *err) {
    Number percent;
    if (!expr_value(arena_copy(arena, text, strlen(text) - ends_with(text, "%")), NULL, &percent, err) ||
        !(number_as_double(percent) >= 0 || fail(err, STATUS_BAD_INPUT, "it is negative")))
        return error_context(err, "--fail-if-slower takes a percentage, such as 3%%");
    *allowed = number_as_double(percent) / 100;
    return true;
}

static json_t *read_result(Arena *arena, const char *path, Error *err) {
    json_t *result = json_read_file(arena, path, err);
    json_int_t format = json_get_integer(result, "lathe");
    if (result && (format != RESULT_FORMAT || !json_get_string(result, "status"))) {
        fail(err, STATUS_BAD_INPUT,
             format > RESULT_FORMAT ? "%s is from a later release of Lathe"
                                    : "%s is not a result of `lathe run --json`",
             path);
        return NULL;
    }
    return result;
}

static bool read_both(Arena *arena, const CommandLine *line, json_t *results[2], Error *err) {
    return (results[0] = read_result(arena, line->words.items[0], err)) &&
           (results[1] = read_result(arena, line->words.items[1], err));
}

/* Beside a case, a source runs as that case does, and a word that is no file is a kernel of the case's source. */
static bool read_side(Arena *arena, const CommandLine *line, size_t side, Case *subject, Error *err) {
    const char *own = case_file_in(arena, line->words.items[side]);
    const char *other = case_file_in(arena, line->words.items[1 - side]);
    if (is_case_file(own) || !is_case_file(other))
        return case_from_line(arena, line, own, subject, err);
    if (!case_from_line(arena, line, other, subject, err))
        return false;
    bool is_kernel = !file_exists(own) && !strpbrk(own, "./");
    case_set(subject, is_kernel ? "kernel" : "source", own);
    if (!is_kernel && strchr(own, ':'))
        case_set(subject, "kernel", NULL);
    return case_takes_key(subject, is_kernel ? "kernel" : "source", err) || error_context(err, "%s", own);
}

static bool run_both(Arena *arena, const CommandLine *line, json_t *results[2], Error *err) {
    RunnerSettings settings = {0};
    Case cases[2];
    if (!device_from_line(line, &settings.device, err) || !read_side(arena, line, 0, &cases[0], err) ||
        !read_side(arena, line, 1, &cases[1], err))
        return false;
    for (size_t side = 0; side < 2; side++)
        if (!case_takes_flags(line, &cases[side], err) ||
            !destination_check(option_value(line, COMPARE_JSON), case_input_files(arena, &cases[side]), err))
            return false;
    settings.one_queue = case_needs_one_queue(&cases[0]) && case_needs_one_queue(&cases[1]);
    Runner *runner = runner_open(&settings, err);
    if (!runner)
        return false;
    Arena held = {0};
    show_progress("checking and timing...");
    Trial *trials[] = {trial_prepare(&held, runner, &cases[0], NULL), trial_prepare(&held, runner, &cases[1], NULL)};
    bool is_gpu = json_get_bool(json_object_get(trials[0]->result, "device"), "is_gpu");
    if (trial_check(trials[0], NULL) &&
        trial_check(trials[1], option_is_on(line, COMPARE_NO_AGREEMENT) ? NULL : trials[0]))
        trials_time(trials, 2,
                    &(TimingPlan){.least_samples = is_gpu ? 30 : 20,
                                  .least_seconds = 0.05,
                                  .most_seconds = 2,
                                  .precision = is_gpu ? 0.002 : 0.005});
    show_progress("%s", "");
    for (size_t side = 0; side < 2; side++)
        results[side] = json_keep(arena, json_incref(trials[side]->result));
    arena_free(&held);
    runner_close(runner);
    return true;
}

static json_int_t buffer_total_bytes(const json_t *result) {
    size_t index;
    const json_t *row;
    json_int_t total_bytes = 0;
    json_array_foreach (json_object_get(result, "arguments"), index, row)
        total_bytes += equal(json_get_string(row, "role"), "scratch") ? 0 : json_get_integer(row, "bytes");
    return total_bytes;
}

static Status judge_sides(Arena *arena, const CommandLine *line, json_t *results[2], bool was_run, Error *err) {
    for (size_t side = 0; side < 2; side++) {
        Status status = result_status(results[side]);
        if (was_run)
            print_findings(arena, results[side], true);
        if (status != STATUS_OK) {
            const char *problem = status == STATUS_CHECK_FAILED ? "it failed a check, so the times are not compared"
                                                                : result_problem(results[side]);
            fail(err, status, "%s", problem ? problem : "it did not run");
            if (!starts_with(err->message, line->words.items[side]))
                error_context(err, "%s", line->words.items[side]);
            return status;
        }
    }
    for (size_t side = 0; side < 2; side++)
        if (!result_samples(arena, results[side]).count) {
            fail(err, STATUS_BAD_INPUT, "%s has no time", line->words.items[side]);
            return STATUS_BAD_INPUT;
        }
    if (buffer_total_bytes(results[0]) != buffer_total_bytes(results[1]))
        warn("the two differ in the size of their buffers: %s and %s",
             format_bytes(arena, (uint64_t)buffer_total_bytes(results[0])),
             format_bytes(arena, (uint64_t)buffer_total_bytes(results[1])));
    static const char *const conditions[][2] = {{"device", "name"}, {"time", "method"}, {"time", "cache"}};
    for (size_t i = 0; i < COUNT(conditions); i++) {
        const char *a = json_get_string(json_object_get(results[0], conditions[i][0]), conditions[i][1]);
        const char *b = json_get_string(json_object_get(results[1], conditions[i][0]), conditions[i][1]);
        if (a && b && !equal(a, b))
            warn("the two differ in their %s %s: %s and %s", conditions[i][0], conditions[i][1], a, b);
    }
    return STATUS_OK;
}

static void print_comparison(Arena *arena, const CommandLine *line, json_t *results[2], Estimate ratio, bool differs) {
    const char *const *names = line->words.items;
    for (size_t side = 0; side < 2; side++) {
        Samples samples = result_samples(arena, results[side]);
        printf("%c  %-*s  %s, spread %.1f%% (median of %zu)\n", "AB"[side],
               (int)MAX(strlen(names[0]), strlen(names[1])), names[side],
               format_duration(arena, samples_quantile(samples, 0.5)), 100 * samples_spread(samples), samples.count);
    }
    printf("B takes %.3f times as long as A (99%% confidence interval: %.3f to %.3f)\n", ratio.value, ratio.low,
           ratio.high);
    if (differs)
        printf("%s is faster, by %.3g times\n", names[ratio.value < 1], fmax(ratio.value, 1 / ratio.value));
    else
        puts(isfinite(ratio.high) ? "the difference is within the noise"
                                  : "there are too few samples to tell a difference from noise");
}

static int compare(Arena *arena, const CommandLine *line, Error *err) {
    const char *json_path = option_value(line, COMPARE_JSON), *gate = option_value(line, COMPARE_GATE);
    double allowed = INFINITY;
    json_t *results[2];
    if (line->words.count != 2 ||
        has_extension(line->words.items[0], ".json") != has_extension(line->words.items[1], ".json")) {
        fail(err, STATUS_BAD_INPUT,
             "give two cases or sources, or two .json results; two kernels of one file are FILE:A FILE:B");
        return STATUS_BAD_INPUT;
    }
    bool runs = !has_extension(line->words.items[0], ".json");
    LIST_EACH (given, line->options)
        if (!runs && given->option->id != COMPARE_JSON && given->option->id != COMPARE_GATE) {
            fail(err, STATUS_BAD_INPUT, "%s has no effect on stored results", option_name(arena, given->option));
            return STATUS_BAD_INPUT;
        }
    if ((gate && !read_gate(arena, gate, &allowed, err)) || !destination_spares(json_path, line->words, err) ||
        !(runs ? run_both : read_both)(arena, line, results, err))
        return (int)err->status;
    Status status = judge_sides(arena, line, results, runs, err);
    json_t *comparison = json_keep(arena, json_pack("{si sn}", "lathe", COMPARISON_FORMAT, "status"));
    if (status == STATUS_OK) {
        Estimate ratio = samples_ratio(result_samples(arena, results[0]), result_samples(arena, results[1]), runs);
        bool differs = (ratio.low > 1 || ratio.high < 1) &&
                       fabs(log(ratio.value)) > (runs ? LEAST_PAIRED_DIFFERENCE : LEAST_UNPAIRED_DIFFERENCE);
        json_t *high = isfinite(ratio.high) ? json_real(ratio.high) : json_null();
        const char *faster = ratio.value < 1 ? "b" : "a";
        json_object_update_new(comparison, json_pack("{sf s[fo] sb ss?}", "ratio", ratio.value, "interval", ratio.low,
                                                     high, "significant", differs, "faster", differs ? faster : NULL));
        if (!equal(json_path, "-"))
            print_comparison(arena, line, results, ratio, differs);
        if (gate && !isfinite(ratio.high))
            fail(err, status = STATUS_BAD_INPUT, "--fail-if-slower needs at least 7 samples of each");
        else if (differs && ratio.value > 1 + allowed)
            fail(err, status = STATUS_CHECK_FAILED, "%s is %.1f%% slower than %s, and %g%% is allowed",
                 line->words.items[1], 100 * (ratio.value - 1), line->words.items[0], 100 * allowed);
    }
    json_object_update_new(comparison,
                           json_pack("{ss sO sO}", "status", status_name(status), "a", results[0], "b", results[1]));
    return json_path && !json_write_file(json_path, comparison, err) ? STATUS_BAD_INPUT : (int)status;
}

static const Option compare_rows[] = {
    {COMPARE_GATE, 0, "fail-if-slower", "PERCENT", "exit with 1 if B is surely slower than A, by more than this"},
    {COMPARE_NO_AGREEMENT, 0, "allow-different-outputs", NULL, "do not hold B's outputs against A's"},
    {COMPARE_JSON, 0, "json", "FILE", "write the comparison; - is standard output"},
};
static const OptionTable compare_options = {"Comparing", compare_rows, COUNT(compare_rows)};

const CliCommand compare_command = {
    .name = "compare",
    .usage = "A B [OPTION...]",
    .summary = "Say which of two kernels or results is faster, and how surely",
    .details =
        "A and B are cases, sources (FILE or FILE:KERNEL), or results of `lathe run --json`. The flags apply to both,\n"
        "and a source or a kernel's name beside a case runs as that case does.\n\n"
        "  lathe compare saxpy.yaml saxpy_edited.cu\n"
        "  lathe compare transpose.yaml tiled -k guarded\n"
        "  lathe compare before.json after.json --fail-if-slower 3%",
    .tables = (const OptionTable *const[]){&compare_options, CASE_OPTION_TABLES, NULL},
    .run = compare};
