/* `lathe compare`: which of two cases, sources or stored results is faster, and how surely. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/expr.h"
#include "cli/destination.h"
#include "cli/run_report.h"
#include "report/explanation.h"
#include "result/comparison.h"
#include "runner/compare.h"
#include "runner/explain.h"

enum { COMPARE_JSON = 1, COMPARE_GATE, COMPARE_NO_AGREEMENT, COMPARE_EXPLAIN };

/* How much slower B may be, as a fraction; infinite without --fail-if-slower. */
static bool read_gate(Arena *arena, const char *text, double *allowed, Error *err) {
    *allowed = INFINITY;
    if (!text)
        return true;

    Number percent;
    bool ok = expr_value(arena_copy(arena, text, strlen(text) - ends_with(text, "%")), NULL, &percent, err);
    if (ok && !(number_as_double(percent) >= 0))
        ok = fail(err, STATUS_BAD_INPUT, "it is negative");
    if (!ok)
        return error_context(err, "--fail-if-slower takes a percentage, such as 3%%");

    *allowed = number_as_double(percent) / 100;
    return true;
}

static bool read_both(Arena *arena, const CommandLine *line, json_t *results[2], Error *err) {
    LIST_EACH (given, line->options)
        if (given->option->id != COMPARE_JSON && given->option->id != COMPARE_GATE)
            return fail(err, STATUS_BAD_INPUT, "%s has no effect on stored results", option_name(arena, given->option));

    for (size_t side = 0; side < 2; side++) {
        const char *path = line->words.items[side];
        results[side] = json_read_file(arena, path, err);
        if (!results[side])
            return false;

        json_int_t format = json_get_integer(results[side], "lathe");
        if (format > RESULT_FORMAT)
            return fail(err, STATUS_BAD_INPUT, "%s is from a later release of Lathe", path);
        if (format != RESULT_FORMAT || !json_get_string(results[side], "status"))
            return fail(err, STATUS_BAD_INPUT, "%s is not a result of `lathe run --json`", path);
    }
    return true;
}

/* Captured code runs only as it was launched, so flags that pick and launch a kernel are for the source beside it. */
static bool keep_captured_launch(Arena *arena, const char *path, Case *subject, Error *err) {
    static const char *const keys[] = {"kernel", "block",   "grid",        "overall",
                                       "shared", "cluster", "cooperative", "args"};
    Case stored = case_new(arena);
    if (!case_get(subject, "capture"))
        return true;
    if (!case_read(arena, &stored, path, err))
        return false;

    for (size_t i = 0; i < COUNT(keys); i++) {
        json_object_del(subject->settings, keys[i]);
        json_object_set(subject->settings, keys[i], case_get(&stored, keys[i]));
    }
    json_object_update(subject->origins, stored.origins);
    return true;
}

/* Beside a case, a source runs as that case does, and a word that is not a file is a kernel of the case's source. */
static bool read_side(Arena *arena, const CommandLine *line, size_t side, Case *subject, Error *err) {
    const char *own = case_file_in(arena, line->words.items[side]);
    const char *other = case_file_in(arena, line->words.items[1 - side]);
    if (is_case_file(own) && !is_case_file(other))
        return case_from_line(arena, line, own, subject, err) && keep_captured_launch(arena, own, subject, err);
    if (is_case_file(own) || !is_case_file(other))
        return case_from_line(arena, line, own, subject, err);
    if (!case_from_line(arena, line, other, subject, err))
        return false;

    bool is_kernel = !file_exists(own) && !strpbrk(own, "./");
    const char *key = is_kernel ? "kernel" : "source";
    case_set(subject, key, own);
    if (!is_kernel && strchr(own, ':'))
        case_set(subject, "kernel", NULL);
    return case_takes_key(subject, key, err) || error_context(err, "%s", own);
}

static bool read_cases(Arena *arena, const CommandLine *line, Case cases[2], Error *err) {
    for (size_t side = 0; side < 2; side++) {
        if (!read_side(arena, line, side, &cases[side], err) || !case_takes_flags(line, &cases[side], err))
            return false;
        if (!destination_check(option_value(line, COMPARE_JSON), case_input_files(arena, &cases[side]), err))
            return false;
    }
    return true;
}

/* Adds both explanations to the report, and what changed between them. */
static void explain_both(Arena *arena, Runner *runner, const Case cases[2], Trial *trials[2], json_t *report) {
    json_t *sides[2];
    for (size_t side = 0; side < 2; side++) {
        ExplainRequest request = {&cases[side], .tried = trials[side]};
        sides[side] = explain_case(arena, runner, &request, &(Strings){0});
        if (!json_get_string(sides[side], "limit")) {
            warn("%c cannot be explained: %s", "AB"[side], result_problem(json_object_get(sides[side], "result")));
            return;
        }
        json_object_del(sides[side], "result");
    }

    json_object_set_new(report, "explanations", json_pack("{sO sO}", "a", sides[0], "b", sides[1]));
    json_object_set_new(report, "changes", json_strings(explanation_changes(arena, sides[0], sides[1])));
}

static bool run_both(Arena *arena, const CommandLine *line, json_t *results[2], json_t *report, Error *err) {
    RunnerSettings settings = {0};
    Case cases[2];
    if (!device_from_line(line, &settings.device, err) || !read_cases(arena, line, cases, err))
        return false;

    settings.one_queue = case_needs_one_queue(&cases[0]) && case_needs_one_queue(&cases[1]);
    Runner *runner = runner_open(&settings, err);
    if (!runner)
        return false;

    show_progress("checking and timing...");
    Arena held = {0};
    Trial *trials[2];
    for (size_t side = 0; side < 2; side++)
        trials[side] = trial_prepare(&held, runner, &cases[side], NULL);
    trials_compare(trials, 2, !option_is_on(line, COMPARE_NO_AGREEMENT));
    bool have_passed = result_status(trials[0]->result) == STATUS_OK && result_status(trials[1]->result) == STATUS_OK;
    if (have_passed && option_is_on(line, COMPARE_EXPLAIN))
        explain_both(arena, runner, cases, trials, report);
    show_progress("%s", "");

    for (size_t side = 0; side < 2; side++)
        results[side] = json_keep(arena, json_incref(trials[side]->result));
    arena_free(&held);
    runner_close(runner);
    return true;
}

static bool refuse_failed_side(const json_t *result, const char *name, Error *err) {
    Status status = result_status(result);
    const char *problem = result_problem(result);
    if (status == STATUS_CHECK_FAILED)
        problem = "it failed a check, so the times are not compared";

    fail(err, status, "%s", problem ? problem : "it did not run");
    bool names_the_side = equal(json_get_string(json_object_get(result, "error_location"), "file"), name);
    return !names_the_side && error_context(err, "%s", name);
}

static bool check_both_have_times(Arena *arena, Strings names, json_t *results[2], bool were_run, Error *err) {
    for (size_t side = 0; side < 2; side++) {
        if (were_run)
            print_findings(arena, results[side], true);
        if (result_status(results[side]) != STATUS_OK)
            return refuse_failed_side(results[side], names.items[side], err);
    }

    for (size_t side = 0; side < 2; side++)
        if (!result_samples(arena, results[side]).count)
            return fail(err, STATUS_BAD_INPUT, "%s has no time", names.items[side]);
    return true;
}

static void print_comparison(Arena *arena, Strings names, json_t *results[2], const Comparison *comparison) {
    int width = (int)MAX(strlen(names.items[0]), strlen(names.items[1]));
    for (size_t side = 0; side < 2; side++) {
        Samples samples = result_samples(arena, results[side]);
        printf("%c  %-*s  %s, spread %.1f%% (median of %zu)\n", "AB"[side], width, names.items[side],
               format_duration(arena, samples_quantile(samples, 0.5)), 100 * samples_spread(samples), samples.count);
    }

    Estimate ratio = comparison->ratio;
    int decimals = ratio.value < 0.01 ? 6 : 3;
    printf("B takes %.*f times as long as A (99%% confidence interval: %.*f to %.*f)\n", decimals, ratio.value,
           decimals, ratio.low, decimals, ratio.high);
    if (comparison->is_significant)
        printf("%s is faster, by %.3g times\n", names.items[ratio.value < 1], fmax(ratio.value, 1 / ratio.value));
    else if (isfinite(ratio.high))
        puts("the difference is within the noise");
    else
        puts("there are too few samples to tell a difference from noise");
}

static bool check_gate(Strings names, const Comparison *comparison, double allowed, Error *err) {
    Estimate ratio = comparison->ratio;
    if (isfinite(allowed) && !isfinite(ratio.high))
        return fail(err, STATUS_BAD_INPUT, "--fail-if-slower needs at least 7 samples of each");
    if (comparison->is_significant && ratio.value > 1 + allowed)
        return fail(err, STATUS_CHECK_FAILED, "%s is %.1f%% slower than %s, and %g%% is allowed", names.items[1],
                    100 * (ratio.value - 1), names.items[0], 100 * allowed);
    return true;
}

/* Prints the verdict, and adds it to `report`. */
static bool judge(Arena *arena, const CommandLine *line, json_t *results[2], bool were_run, double allowed,
                  json_t *report, Error *err) {
    if (!check_both_have_times(arena, line->words, results, were_run, err))
        return false;

    Comparison comparison = compare_results(arena, results[0], results[1], were_run);
    LIST_EACH (warning, comparison.warnings)
        warn("%s", *warning);
    comparison_describe(&comparison, report);
    if (!equal(option_value(line, COMPARE_JSON), "-")) {
        print_comparison(arena, line->words, results, &comparison);
        Strings changes = json_to_strings(arena, json_object_get(report, "changes"));
        LIST_EACH (change, changes)
            printf("  %s\n", *change);
    }

    return check_gate(line->words, &comparison, allowed, err);
}

static int compare(Arena *arena, const CommandLine *line, Error *err) {
    Strings names = line->words;
    if (names.count != 2 || has_extension(names.items[0], ".json") != has_extension(names.items[1], ".json")) {
        fail(err, STATUS_BAD_INPUT,
             "give two cases or sources, or two .json results; two kernels of one file are FILE:A FILE:B");
        return STATUS_BAD_INPUT;
    }

    const char *json_path = option_value(line, COMPARE_JSON);
    double allowed;
    if (!read_gate(arena, option_value(line, COMPARE_GATE), &allowed, err) ||
        !destination_spares(json_path, names, err))
        return (int)err->status;

    json_t *results[2], *report = json_keep(arena, json_pack("{si sn}", "lathe", COMPARISON_FORMAT, "status"));
    bool runs = !has_extension(names.items[0], ".json");
    bool has_results = runs ? run_both(arena, line, results, report, err) : read_both(arena, line, results, err);
    if (!has_results)
        return (int)err->status;

    Status status = judge(arena, line, results, runs, allowed, report, err) ? STATUS_OK : err->status;
    json_object_update_new(report,
                           json_pack("{ss sO sO}", "status", status_name(status), "a", results[0], "b", results[1]));
    if (json_path && !json_write_file(json_path, report, err))
        return STATUS_BAD_INPUT;
    return (int)status;
}

static const Option compare_rows[] = {
    {COMPARE_GATE, 0, "fail-if-slower", "PERCENT", "exit with 1 if B is surely slower than A, by more than this"},
    {COMPARE_NO_AGREEMENT, 0, "allow-different-outputs", NULL, "do not hold B's outputs against A's"},
    {COMPARE_EXPLAIN, 0, "explain", NULL, "say what changed, in the terms of `lathe explain`"},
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
