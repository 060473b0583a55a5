/* `lathe capture`: the launches of a running application, as cases. */
#include "capture/capture.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/file.h"
#include "base/json.h"
#include "cli/command.h"

enum { PATTERN = 1, INTO, LAUNCH, SLOWEST, LIST_KERNELS, MAX_SIZE, JSON };
enum { LISTING_FORMAT = 1, MOST_NAMED_KERNELS = 40, MOST_SHOWN_FAILURES = 40, MOST_NAME_LETTERS = 160 };

static bool read_ranges(Arena *arena, const char *text, LaunchRange *ranges, Error *err) {
    Strings items = split(arena, equal(text, "all") ? "1-" : text, ',');
    for (size_t i = 0; i < items.count; i++) {
        char *end;
        LaunchRange range;
        range.first = range.last = strtoull(items.items[i], &end, 10);
        if (*end == '-')
            range.last = *++end ? strtoull(end, &end, 10) : UINT64_MAX;
        if (*end || !range.first || range.last < range.first || items.items[i][0] == '-' || i == MOST_RANGES)
            return fail(err, STATUS_BAD_INPUT,
                        "--launch takes all, or up to %d numbers and ranges from 1, such as 100 or 1,5-8; not '%s'",
                        MOST_RANGES, text);
        ranges[i] = range;
    }
    return true;
}

static bool read_size(const char *text, uint64_t *size_bytes, Error *err) {
    static const char units[] = "KMGT";
    char *end;
    double amount = strtod(text, &end);
    const char *unit = *end ? strchr(units, *end & ~0x20) : NULL, *rest = end + (unit != NULL);
    amount *= unit ? (double)(UINT64_C(1) << 10 * (unit - units + 1)) : 1;
    *size_bytes = amount >= 0 && amount < 0x1p63 ? (uint64_t)amount : 0;
    return (*size_bytes && (!*rest || !strcasecmp(rest, "B") || !strcasecmp(rest, "iB"))) ||
           fail(err, STATUS_BAD_INPUT, "--max-size takes a size such as 500M or 20G, not '%s'", text);
}

static bool copy_setting(char *to, size_t room, const char *text, Error *err) {
    return (size_t)snprintf(to, room, "%s", text) < room ||
           fail(err, STATUS_BAD_INPUT, "'%.60s...' is longer than %zu bytes", text, room - 1);
}

static bool read_request(Arena *arena, const CommandLine *line, CaptureRequest *request, Error *err) {
    CaptureSettings *settings = &request->settings;
    const char *into = option_value(line, INTO), *launches = option_value(line, LAUNCH),
               *size = option_value(line, MAX_SIZE);
    Strings patterns = option_values(arena, line, PATTERN);
    request->argv = line->words;
    request->takes_slowest = option_is_on(line, SLOWEST);
    settings->only_times = option_is_on(line, LIST_KERNELS);
    if (!line->words.count)
        return fail(err, STATUS_BAD_INPUT,
                    "name the application after --, as in: lathe capture --into cases -- ./application");
    if (!into && !settings->only_times)
        return fail(err, STATUS_BAD_INPUT, "give a folder for the cases with --into, or only look with --list");
    if ((launches != NULL) + request->takes_slowest + settings->only_times > 1)
        return fail(err, STATUS_BAD_INPUT, "--launch, --slowest and --list exclude each other");
    snprintf(settings->application, sizeof settings->application, "%s", path_name(line->words.items[0]));
    return read_ranges(arena, launches ? launches : "1", settings->ranges, err) &&
           read_size(size ? size : "8G", &settings->most_bytes, err) &&
           copy_setting(settings->patterns, sizeof settings->patterns,
                        patterns.count ? strings_join(arena, patterns, "\n") : "*", err) &&
           (settings->only_times ||
            (make_directories(into, err) &&
             copy_setting(settings->directory, sizeof settings->directory, path_absolute(arena, into), err)));
}

static uint64_t launch_count(const KernelTally *kernel) {
    return kernel->launch_count - kernel->graph_node_count + kernel->graph_launch_count;
}

static bool list_kernels(Arena *arena, const CaptureOutcome *outcome, const char *json_path, Error *err) {
    json_t *listing = json_keep(arena, json_pack("{si s[]}", "lathe", LISTING_FORMAT, "kernels"));
    Text text = {.arena = arena};
    text_format(&text, "%9s  %11s  %11s  %s\n", "launches", "total", "slowest", "kernel");
    LIST_EACH (each, outcome->kernels) {
        const KernelTally *kernel = *each;
        const char *name = outcome->ledger->text + kernel->name_at;
        if (!kernel->matches)
            continue;
        /* The sign for micro takes two bytes and one column. */
        const char *total = format_duration(arena, (double)kernel->total_ns),
                   *slowest = format_duration(arena, (double)kernel->slowest_ns);
        text_format(&text, "%9" PRIu64 "  %*s  %*s  %.*s%s%s%s\n", launch_count(kernel),
                    11 + (strstr(total, "µ") != NULL), total, 11 + (strstr(slowest, "µ") != NULL), slowest,
                    MOST_NAME_LETTERS, name, strlen(name) > MOST_NAME_LETTERS ? "..." : "",
                    kernel->graph_launch_count ? " (in a graph)" : "",
                    kernel->timed_count < launch_count(kernel)
                        ? arena_format(arena, " (%" PRIu64 " timed)", kernel->timed_count)
                        : "");
        json_array_append_new(json_object_get(listing, "kernels"),
                              json_pack("{so so sI sI sI sI sI sI}", "name", json_text(name), "symbol",
                                        json_text(outcome->ledger->text + kernel->symbol_at), "launches",
                                        (json_int_t)launch_count(kernel), "timed", (json_int_t)kernel->timed_count,
                                        "in_graphs", (json_int_t)kernel->graph_launch_count, "total_ns",
                                        (json_int_t)kernel->total_ns, "slowest_ns", (json_int_t)kernel->slowest_ns,
                                        "slowest_launch", (json_int_t)kernel->slowest_launch));
    }
    if (!equal(json_path, "-"))
        fputs(text_string(&text), stdout);
    return !json_path || json_write_file(json_path, listing, err);
}

static bool explain_nothing(const CaptureOutcome *outcome, bool any_matches, Error *err) {
    if (!outcome->kernels.count)
        return fail(err, STATUS_BAD_INPUT,
                    "the application launched no kernel that could be seen; one that opens OpenCL with dlopen shows "
                    "only if the OpenCL loader supports layers");
    fail(err, STATUS_BAD_INPUT, "%s; the kernels seen, with their counts of launches:",
         any_matches ? "no kernel was launched that often" : "no kernel matches the pattern");
    for (size_t i = 0; i < MIN(outcome->kernels.count, MOST_NAMED_KERNELS); i++)
        error_append(err, "\n  %6" PRIu64 "  %.80s", launch_count(outcome->kernels.items[i]),
                     outcome->ledger->text + outcome->kernels.items[i]->name_at);
    return outcome->kernels.count > MOST_NAMED_KERNELS &&
           error_append(err, "\n  and %zu more, which --list shows", outcome->kernels.count - MOST_NAMED_KERNELS);
}

/* Returns whether there were none. */
static bool show_failures(Strings failures) {
    Error shown;
    for (size_t i = 0; i < MIN(failures.count, MOST_SHOWN_FAILURES); i++) {
        fail(&shown, STATUS_BAD_INPUT, "%s", failures.items[i]);
        if (i + 1 == MOST_SHOWN_FAILURES && failures.count > i + 1)
            error_append(&shown, "; and %zu more launches are not captured", failures.count - i - 1);
        print_error(&shown);
    }
    return !failures.count;
}

static int capture(Arena *arena, const CommandLine *line, Error *err) {
    CaptureRequest *request = NEW(arena, CaptureRequest);
    CaptureOutcome outcome;
    if (!read_request(arena, line, request, err) || !capture_application(arena, request, &outcome, err))
        return STATUS_BAD_INPUT;
    bool any_matches = false;
    LIST_EACH (kernel, outcome.kernels)
        any_matches |= (*kernel)->matches;
    LIST_EACH (warning, outcome.warnings)
        warn("%s", *warning);
    /* Instances of a template get folders that differ only by a number. */
    LIST_EACH (captured, outcome.cases)
        fprintf(
            stderr, "lathe: captured %s/case.yaml%s\n", path_join(arena, option_value(line, INTO), captured->folder),
            strchr(captured->kernel, '<') ? arena_format(arena, ": %.*s", MOST_NAME_LETTERS, captured->kernel) : "");
    bool ok = show_failures(outcome.failures);
    if (request->settings.only_times && any_matches)
        ok &= list_kernels(arena, &outcome, option_value(line, JSON), err);
    else if (ok && !outcome.cases.count)
        ok = explain_nothing(&outcome, any_matches, err);
    /* The application's own failure comes first. */
    return outcome.exit_code ? outcome.exit_code : ok ? STATUS_OK : STATUS_BAD_INPUT;
}

static const Option rows[] = {
    {PATTERN, 'k', "kernel", "PATTERN", "only kernels whose name fits, as in 'attention*'; may be repeated"},
    {INTO, 0, "into", "FOLDER", "where each case gets a folder"},
    {LAUNCH, 0, "launch nth", "NUMBERS", "which launches of each kernel: 1 (the default), 100, 1,5-8 or all"},
    {SLOWEST, 0, "slowest", NULL, "the slowest launch; the application runs twice, first silently"},
    {LIST_KERNELS, 0, "list", NULL, "only list the kernels, with counts and times"},
    {JSON, 0, "json", "FILE", "write that list as JSON"},
    {MAX_SIZE, 0, "max-size", "SIZE", "the most memory that one case may hold (8G)"},
};
static const OptionTable table = {"Options", rows, COUNT(rows)};

const CliCommand capture_command = {
    .name = "capture",
    .usage = "[-k PATTERN] --into FOLDER -- APPLICATION [ARGUMENT...]",
    .summary = "Write the launches of a running application as cases",
    .details = "  lathe capture --list -- python3 train.py\n"
               "  lathe capture -k 'attention*' --launch 100 --into cases -- python3 train.py\n"
               "  lathe run cases/attention/case.yaml -s edited.cu",
    .tables = (const OptionTable *const[]){&table, NULL},
    .run = capture};
