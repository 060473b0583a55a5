/* `lathe apply`: an unchanged application, with edited or tuned kernels in place of its own. */
#include "apply/apply.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "apply/fused/planning.h"
#include "base/clock.h"
#include "cli/case_options.h"
#include "cli/destination.h"
#include "cli/run_report.h"

enum { APPLY_COMPARE = 1, APPLY_JSON, APPLY_BLAS, APPLY_NO_NANS };
enum { MOST_SHOWN_LETTERS = 200 };

typedef struct {
    Outcome outcome;
    double seconds;
} TimedRun;

static bool is_source(const char *word) {
    Language language;
    const char *colon = strchr(word, ':');
    char path[4096];
    snprintf(path, sizeof path, "%.*s", colon ? (int)(colon - word) : (int)strlen(word), word);
    return !is_directory(word) && language_of_file(path, &language);
}

/* A source after a case takes the place of that case's own. */
static bool set_source(PreparedReplacements replacements, const char *source, Error *err) {
    if (!replacements.count)
        return fail(err, STATUS_BAD_INPUT,
                    "%s: name the captured case first, as in: lathe apply cases/kernel %s -- ./application", source,
                    source);

    Case *subject = &replacements.items[replacements.count - 1]->subject;
    case_set(subject, "source", source);
    if (strchr(source, ':'))
        case_set(subject, "kernel", NULL);
    return case_takes_key(subject, "source", err) || error_context(err, "%s", source);
}

static bool add_cases(Arena *arena, const CommandLine *line, const char *word, PreparedReplacements *replacements,
                      Error *err) {
    Strings paths = {0};
    if (!file_exists(word))
        return fail(err, STATUS_BAD_INPUT, "%s: there is no such case or folder", word);
    if (!apply_find_cases(arena, word, &paths, err))
        return false;

    LIST_EACH (path, paths) {
        PreparedReplacement *prepared = NEW(arena, PreparedReplacement);
        prepared->name = equal(path_name(*path), "case.yaml") ? path_directory(arena, *path) : *path;
        prepared->assumes_no_nans = option_is_on(line, APPLY_NO_NANS);
        if (!case_from_line(arena, line, *path, &prepared->subject, err) ||
            !case_takes_flags(line, &prepared->subject, err) ||
            !destination_check(option_value(line, APPLY_JSON), case_input_files(arena, &prepared->subject), err))
            return false;
        LIST_PUSH(arena, *replacements, prepared);
    }
    return true;
}

static bool add_fusion(Arena *arena, const CommandLine *line, const char *word, PreparedFusion *fusion, Error *err) {
    if (fusion->folder)
        return fail(err, STATUS_BAD_INPUT, "%s and %s are both fusions, and one run takes one", fusion->folder, word);
    return fusion_prepare(arena, word, line->words.items[line->separator_at], fusion, err);
}

static bool read_replacements(Arena *arena, const CommandLine *line, PreparedReplacements *replacements,
                              PreparedFusion *fusion, Error *err) {
    bool has_work = line->separator_at || option_is_on(line, APPLY_BLAS);
    if (!line->has_separator || !has_work || line->separator_at == line->words.count)
        return fail(err, STATUS_BAD_INPUT,
                    "name the cases, and the application after --, as in: lathe apply best.yaml -- ./application");

    for (size_t i = 0; i < line->separator_at; i++) {
        const char *word = line->words.items[i];
        bool ok;
        if (is_source(word))
            ok = set_source(*replacements, word, err);
        else if (is_fusion_folder(arena, word))
            ok = add_fusion(arena, line, word, fusion, err);
        else
            ok = add_cases(arena, line, word, replacements, err);
        if (!ok)
            return false;
    }
    return true;
}

static bool check_replacements(Arena *arena, const CommandLine *line, PreparedReplacements replacements, Error *err) {
    DeviceChoice device;
    if (!device_from_line(line, &device, err))
        return false;

    LIST_EACH (each, replacements) {
        show_progress("checking %s...", (*each)->name);
        bool ok = replacement_prepare(arena, *each, device, err);
        show_progress("%s", "");
        print_findings(arena, (*each)->result, true);
        if (!ok)
            return false;

        const char *warning = json_get_string(json_object_get((*each)->description, "probed"), "warning");
        if (warning)
            warn("%s: %s", (*each)->name, warning);
    }
    return true;
}

static void print_row(Arena *arena, const json_t *row) {
    json_int_t runs = json_get_integer(row, "runs"), checks = json_get_integer(row, "checks"),
               declined = json_get_integer(row, "declined");
    Text text = {.arena = arena};
    text_format(&text, "lathe: %s ran %" JSON_INTEGER_FORMAT " time%s", json_get_string(row, "case"), runs,
                runs == 1 ? "" : "s");

    double saved_ns = json_get_number(row, "saved_ns");
    if (runs && json_object_get(row, "saved_ns"))
        text_format(&text, ", and %s about %s (%s in place of %s)", saved_ns < 0 ? "lost" : "saved",
                    format_duration(arena, fabs(saved_ns)),
                    format_duration(arena, json_get_number(row, "replacement_ns")),
                    format_duration(arena, json_get_number(row, "original_ns")));
    if (checks)
        text_format(&text, "; checks against the original: %" JSON_INTEGER_FORMAT, checks);
    if (declined)
        text_format(&text, "; runs of the original: %" JSON_INTEGER_FORMAT, declined);
    fprintf(stderr, "%s\n", text_string(&text));

    if (json_get_string(row, "problem"))
        warn("%s: %s", json_get_string(row, "case"), json_get_string(row, "problem"));
}

static void print_fusion(const json_t *row) {
    fprintf(stderr, "lathe: %s made %" JSON_INTEGER_FORMAT " launches in place of %" JSON_INTEGER_FORMAT "\n",
            json_get_string(row, "plan"), json_get_integer(row, "launches_after"),
            json_get_integer(row, "launches_before"));
    if (json_get_string(row, "problem"))
        warn("%s: %s", json_get_string(row, "plan"), json_get_string(row, "problem"));
}

static void print_report(Arena *arena, const json_t *report, const Ledger *ledger) {
    Strings notes = ledger_notes(arena, ledger, NOTE_FAILED);
    strings_add_all(arena, &notes, ledger_notes(arena, ledger, NOTE_WARNING));
    LIST_EACH (note, notes)
        warn("%s", *note);

    size_t index;
    const json_t *row;
    json_array_foreach (json_object_get(report, "replacements"), index, row)
        print_row(arena, row);
    if (json_object_get(report, "fusion"))
        print_fusion(json_object_get(report, "fusion"));
}

static bool run_timed(Arena *arena, const Command *command, TimedRun *run, Error *err) {
    double start_seconds = clock_seconds();
    bool ok = process_run(arena, command, &run->outcome, err);
    run->seconds = clock_seconds() - start_seconds;
    return ok;
}

static size_t print_differences(Arena *arena, const Outcome *without, const Outcome *with) {
    Strings before = split(arena, without->output.data, '\n'), after = split(arena, with->output.data, '\n');
    size_t count = 0;
    for (size_t i = 0; i < MAX(before.count, after.count); i++) {
        const char *old_line = i < before.count ? before.items[i] : "",
                   *new_line = i < after.count ? after.items[i] : "";
        if (!equal(old_line, new_line) && !count++)
            fprintf(stderr, "lathe: the output first differs in line %zu:\n  without: %.*s\n  with:    %.*s\n", i + 1,
                    MOST_SHOWN_LETTERS, old_line, MOST_SHOWN_LETTERS, new_line);
    }
    return count;
}

static json_t *print_comparison(Arena *arena, const TimedRun *without, const TimedRun *with) {
    const Outcome *a = &without->outcome, *b = &with->outcome;
    fprintf(stderr, "lathe: the application took %s with the replacements, and %s without\n",
            format_duration(arena, 1e9 * with->seconds), format_duration(arena, 1e9 * without->seconds));

    bool is_same = a->output.size_bytes == b->output.size_bytes &&
                   memcmp(a->output.data, b->output.data, a->output.size_bytes) == 0;
    size_t differing_count = is_same ? 0 : print_differences(arena, a, b);
    if (is_same)
        fputs("lathe: its output is the same\n", stderr);
    else
        fprintf(stderr, "lathe: lines of its output that differ: %zu\n", MAX(differing_count, 1));
    if (a->exit_code != b->exit_code)
        warn("its exit code is %d with the replacements, and %d without", b->exit_code, a->exit_code);

    return json_pack("{sf sf sb si}", "seconds_with", with->seconds, "seconds_without", without->seconds, "same_output",
                     is_same, "exit_code_without", a->exit_code);
}

/* The run with the replacements comes first, so that caches which the first run fills do not flatter it. */
static bool run_both(Arena *arena, const Command *command, TimedRun *with, TimedRun *without, Error *err) {
    if (!run_timed(arena, command, with, err))
        return false;

    fwrite(with->outcome.output.data, 1, with->outcome.output.size_bytes, stdout);
    fflush(stdout);
    fwrite(with->outcome.errors.data, 1, with->outcome.errors.size_bytes, stderr);
    return run_timed(arena, &(Command){.argv = command->argv}, without, err);
}

/* With --blas alone the hooks are not loaded, and the run has no ledger. */
static bool prepare_run(Arena *arena, const CommandLine *line, PreparedReplacements replacements,
                        PreparedFusion *fusion, WatchedRun *run, Error *err) {
    *run = (WatchedRun){0};
    bool needs_hooks = replacements.count || fusion->folder;
    if (needs_hooks && !apply_prepare_run(arena, replacements, &fusion->settings, run, err))
        return false;
    return !option_is_on(line, APPLY_BLAS) || command_preload(arena, &run->command, "liblathe_blas.so", err);
}

static int apply(Arena *arena, const CommandLine *line, Error *err) {
    PreparedReplacements replacements = {0};
    PreparedFusion fusion = {0};
    WatchedRun run;
    if (!read_replacements(arena, line, &replacements, &fusion, err) ||
        !check_replacements(arena, line, replacements, err) ||
        !prepare_run(arena, line, replacements, &fusion, &run, err))
        return (int)err->status;

    strings_add_array(arena, &run.command.argv, line->words.items + line->separator_at,
                      line->words.count - line->separator_at);
    bool compares = option_is_on(line, APPLY_COMPARE);
    TimedRun with, without;
    if (!(compares ? run_both(arena, &run.command, &with, &without, err)
                   : process_hand_over(arena, run.command, &with.outcome, err)))
        return STATUS_BAD_INPUT;

    json_t *report = apply_report(arena, replacements, run.ledger, with.outcome.exit_code);
    if (fusion.folder)
        json_object_set_new(report, "fusion", fusion_outcome(arena, &fusion, run.ledger));
    if (run.ledger)
        print_report(arena, report, run.ledger);
    if (compares)
        json_object_set_new(report, "comparison", print_comparison(arena, &without, &with));

    const char *json_path = option_value(line, APPLY_JSON);
    if (json_path && !json_write_file(json_path, report, err) && !with.outcome.exit_code)
        return STATUS_BAD_INPUT;
    return with.outcome.exit_code;
}

static const Option rows[] = {
    {APPLY_BLAS, 0, "blas", NULL, "run its FP32 cuBLAS products on Lathe's faster kernels, on Hopper"},
    {APPLY_COMPARE, 0, "compare", NULL, "run the application with and without, and compare its output and time"},
    {APPLY_NO_NANS, 0, "no-nans", NULL, "accept a replacement that differs from the original only on NaNs"},
    {APPLY_JSON, 0, "json", "FILE", "write the report as JSON"},
};
static const OptionTable table = {"Applying", rows, COUNT(rows)};

const CliCommand apply_command = {
    .name = "apply",
    .usage = "[CASE [SOURCE]]... [OPTION...] -- APPLICATION [ARGUMENT...]",
    .summary = "Run an unchanged application with edited or tuned kernels in place of its own",
    .details = "A CASE is a captured case that was edited or tuned, its folder, or a folder of such folders. A SOURCE\n"
               "after it takes the place of its code. The flags of a case apply to every one. The folder of\n"
               "`lathe fuse -- ./application` can stand beside them, or alone.\n\n"
               "  lathe apply plan -- ./application\n"
               "  lathe apply cases/smooth edited.cu -- ./application\n"
               "  lathe apply best.yaml --compare -- python3 decode.py\n"
               "  lathe apply --blas -- python3 train.py",
    .tables = (const OptionTable *const[]){&table, CASE_OPTION_TABLES, NULL},
    .run = apply};
