/* `lathe capture`: the launches of a running application, as cases. */
#include "capture/capture.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/file.h"
#include "base/json.h"
#include "capture/trim/trim.h"
#include "cli/command.h"

enum { PATTERN = 1, INTO, LAUNCH, SLOWEST, STEP, PERIODS, RANGE, LIST_KERNELS, MAX_SIZE, JSON };
enum { LISTING_FORMAT = 1, MOST_SHOWN_FAILURES = 40, MOST_NAME_LETTERS = 160, MOST_PERIODS = 1000, TIME_COLUMNS = 11 };

static bool read_size(const char *text, uint64_t *size_bytes, Error *err) {
    static const char units[] = "KMGT";
    char *rest;
    double amount = strtod(text, &rest);
    const char *unit = *rest ? strchr(units, *rest & ~0x20) : NULL;
    if (unit) {
        amount *= (double)(UINT64_C(1) << 10 * (unit - units + 1));
        rest++;
    }

    bool ends_well = !*rest || !strcasecmp(rest, "B") || !strcasecmp(rest, "iB");
    if (!ends_well || !(amount >= 1 && amount < 0x1p63))
        return fail(err, STATUS_BAD_INPUT, "--max-size takes a size such as 500M or 20G, not '%s'", text);

    *size_bytes = (uint64_t)amount;
    return true;
}

static bool read_mode(const CommandLine *line, WatchSettings *settings, Error *err) {
    const char *launches = option_value(line, LAUNCH);
    bool lists = option_is_on(line, LIST_KERNELS), takes_step = option_is_on(line, STEP);
    settings->takes_slowest = option_is_on(line, SLOWEST);
    if ((launches != NULL) + settings->takes_slowest + takes_step + lists > 1)
        return fail(err, STATUS_BAD_INPUT, "--launch, --slowest, --step and --list exclude each other");

    uint64_t periods = 1;
    if (!option_count(line, PERIODS, &periods, err))
        return false;
    if (option_value(line, PERIODS) && (!takes_step || !periods || periods > MOST_PERIODS))
        return fail(err, STATUS_BAD_INPUT, "--periods goes with --step, and takes a number from 1 to %d", MOST_PERIODS);
    settings->periods = (unsigned)periods;

    if (lists)
        settings->mode = WATCH_TIMES;
    else if (takes_step)
        settings->mode = WATCH_STEP;
    return !launches || capture_read_launches(launches, settings, err);
}

static bool read_request(Arena *arena, const CommandLine *line, CaptureRequest *request, Error *err) {
    WatchSettings *settings = &request->settings;
    if (!line->words.count)
        return fail(err, STATUS_BAD_INPUT,
                    "name the application after --, as in: lathe capture --into cases -- ./application");
    request->argv = line->words;
    snprintf(settings->application, sizeof settings->application, "%s", path_name(line->words.items[0]));

    if (!read_mode(line, settings, err))
        return false;
    if (settings->mode != WATCH_TIMES) {
        request->into = option_value(line, INTO);
        if (!request->into)
            return fail(err, STATUS_BAD_INPUT, "give a folder for the cases with --into, or only look with --list");
    }

    const char *size = option_value(line, MAX_SIZE), *range = option_value(line, RANGE);
    if (!read_size(size ? size : "8G", &settings->most_bytes, err))
        return false;
    if (range && !*range)
        return fail(err, STATUS_BAD_INPUT, "--range takes the name of an NVTX range");
    if (range && !setting_copy(settings->range, sizeof settings->range, range, err))
        return false;

    Strings patterns = option_values(arena, line, PATTERN);
    return setting_copy(settings->patterns, sizeof settings->patterns,
                        patterns.count ? strings_join(arena, patterns, "\n") : "*", err);
}

static void add_duration(Text *text, uint64_t duration_ns) {
    const char *duration = format_duration(text->arena, (double)duration_ns);
    text_format(text, "  %*s%s", TIME_COLUMNS - (int)MIN(character_count(duration), TIME_COLUMNS), "", duration);
}

static void add_row(Text *text, const Ledger *ledger, const KernelTally *kernel) {
    const char *name = tally_name(ledger, kernel);
    text_format(text, "%9" PRIu64, kernel->launch_count);
    add_duration(text, kernel->total_ns);
    add_duration(text, kernel->slowest_ns);
    text_format(text, "  %.*s%s", MOST_NAME_LETTERS, name, strlen(name) > MOST_NAME_LETTERS ? "..." : "");

    if (kernel->graph_launch_count)
        text_add(text, " (in a graph)");
    if (kernel->timed_count < kernel->launch_count)
        text_format(text, " (%" PRIu64 " timed)", kernel->timed_count);
    text_add(text, "\n");
}

static json_t *kernel_json(const Ledger *ledger, const KernelTally *kernel) {
    return json_pack("{so so sI sI sI sI sI sI}", "name", json_text(tally_name(ledger, kernel)), "symbol",
                     json_text(tally_symbol(ledger, kernel)), "launches", (json_int_t)kernel->launch_count, "timed",
                     (json_int_t)kernel->timed_count, "in_graphs", (json_int_t)kernel->graph_launch_count, "total_ns",
                     (json_int_t)kernel->total_ns, "slowest_ns", (json_int_t)kernel->slowest_ns, "slowest_launch",
                     (json_int_t)kernel->slowest_launch);
}

static bool list_kernels(Arena *arena, const CaptureOutcome *outcome, const char *json_path, Error *err) {
    json_t *listing = json_keep(arena, json_pack("{si s[]}", "lathe", LISTING_FORMAT, "kernels"));
    json_t *rows = json_object_get(listing, "kernels");
    Text text = {.arena = arena};
    text_format(&text, "%9s  %*s  %*s  %s\n", "launches", TIME_COLUMNS, "total", TIME_COLUMNS, "slowest", "kernel");
    LIST_EACH (kernel, outcome->kernels) {
        if (!(*kernel)->matches)
            continue;
        add_row(&text, outcome->ledger, *kernel);
        json_array_append_new(rows, kernel_json(outcome->ledger, *kernel));
    }
    if (!json_array_size(rows))
        return capture_explain_nothing(arena, outcome, err);

    if (!equal(json_path, "-"))
        fputs(text_string(&text), stdout);
    return !json_path || json_write_file(json_path, listing, err);
}

static void show_cases(Arena *arena, const CaptureOutcome *outcome, const char *into) {
    LIST_EACH (captured, outcome->cases) {
        fprintf(stderr, "lathe: captured %s/case.yaml", path_join(arena, into, captured->folder));

        /* Instances of a template get folders that differ only by a number. */
        if (captured->is_sequence || strchr(captured->what, '<'))
            fprintf(stderr, ": %.*s", MOST_NAME_LETTERS, captured->what);
        fputc('\n', stderr);
    }
}

static void show_failures(Strings failures) {
    for (size_t i = 0; i < MIN(failures.count, MOST_SHOWN_FAILURES); i++) {
        Error shown;
        fail(&shown, STATUS_BAD_INPUT, "%s", failures.items[i]);
        if (i + 1 == MOST_SHOWN_FAILURES && failures.count > i + 1)
            error_append(&shown, "; and %zu more launches are not captured", failures.count - i - 1);
        print_error(&shown);
    }
}

static void show_trimming(void) {
    show_progress("finding the memory that each launch touches...");
}

static int capture(Arena *arena, const CommandLine *line, Error *err) {
    CaptureRequest *request = NEW(arena, CaptureRequest);
    CaptureOutcome outcome;
    request->on_ended = show_trimming;
    if (!read_request(arena, line, request, err) || !capture_application(arena, request, &outcome, err))
        return STATUS_BAD_INPUT;

    show_progress("%s", "");
    LIST_EACH (warning, outcome.warnings)
        warn("%s", *warning);
    show_cases(arena, &outcome, request->into);
    show_failures(outcome.failures);

    bool ok = !outcome.failures.count;
    if (!request->into)
        ok = list_kernels(arena, &outcome, option_value(line, JSON), err) && ok;
    else if (ok && !outcome.cases.count)
        ok = capture_explain_nothing(arena, &outcome, err);

    /* The application's own failure comes first. */
    if (outcome.exit_code)
        return outcome.exit_code;
    return ok ? STATUS_OK : STATUS_BAD_INPUT;
}

static const Option rows[] = {
    {PATTERN, 'k', "kernel", "PATTERN", "only kernels whose name fits, as in 'attention*'; may be repeated"},
    {INTO, 0, "into", "FOLDER", "where each case gets a folder"},
    {RANGE, 0, "range", "NAME", "only launches inside the NVTX ranges whose name fits"},
    {LAUNCH, 0, "launch nth", "NUMBERS", "launches by number, as in 100, 1,5-8 or all; else one of the steady state"},
    {SLOWEST, 0, "slowest", NULL, "the slowest launch; the application runs twice, first silently"},
    {STEP, 0, "step", NULL, "one case of the sequence that repeats, or of a range or a graph"},
    {PERIODS, 0, "periods", "N", "how many periods of that sequence (1)"},
    {LIST_KERNELS, 0, "list", NULL, "only list the kernels, with counts and times"},
    {JSON, 0, "json", "FILE", "write that list as JSON"},
    {MAX_SIZE, 0, "max-size", "SIZE", "the most memory that one case may hold (8G)"},
};
static const OptionTable table = {"Options", rows, COUNT(rows)};

const CliCommand capture_command = {
    .name = "capture",
    .usage = "[--range NAME] [--step] [-k PATTERN] --into FOLDER -- APPLICATION [ARGUMENT...]",
    .summary = "Write the launches of a running application as cases",
    .details = "  lathe capture --list -- python3 train.py\n"
               "  lathe capture -k 'attention*' --into cases -- python3 train.py\n"
               "  lathe run cases/attention/case.yaml -s edited.cu\n"
               "  lathe capture --step --into cases -- ./solver",
    .tables = (const OptionTable *const[]){&table, NULL},
    .run = capture};

static int trim(Arena *arena, const CommandLine *line, Error *err) {
    return trim_in_this_process(arena, line->words, err) ? STATUS_OK : (int)err->status;
}

const CliCommand trim_command = {.name = "trim", .tables = (const OptionTable *const[]){NULL}, .run = trim};
