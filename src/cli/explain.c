/* `lathe explain`: what limits a kernel, why, and what to change. */
#include <stdio.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/destination.h"
#include "cli/run_report.h"
#include "report/explanation.h"
#include "runner/explain.h"

/* The other rows have the ids of `lathe run`, whose code reads them. */
enum { EXPLAIN_HTML = RUN_DEBUG_BUILD + 1, EXPLAIN_ALWAYS_CHECK };

static bool check_destinations(Arena *arena, const CommandLine *line, Strings inputs, Error *err) {
    const char *json_path = option_value(line, RUN_JSON), *html_path = option_value(line, EXPLAIN_HTML);
    if (json_path && html_path && equal(path_absolute(arena, json_path), path_absolute(arena, html_path)))
        return fail(err, STATUS_BAD_INPUT, "two things would be written to %s", json_path);
    return destination_check(json_path, inputs, err) && destination_check(html_path, inputs, err);
}

static int deliver(Arena *arena, const Run *run, const json_t *explanation, Error *err) {
    const char *json_path = option_value(run->line, RUN_JSON), *html_path = option_value(run->line, EXPLAIN_HTML);
    const json_t *result = json_object_get(explanation, "result");
    print_findings(arena, result, run->shows_warnings);

    Text text = {.arena = arena};
    explanation_write(&text, explanation, use_colour(STDOUT_FILENO));
    if (!equal(json_path, "-") && !equal(html_path, "-"))
        fputs(text_string(&text), stdout);

    if (json_path && !json_write_file(json_path, explanation, err))
        return STATUS_BAD_INPUT;
    if (html_path && text.length && !destination_write(html_path, explanation_page(arena, explanation), err))
        return STATUS_BAD_INPUT;

    err->message[0] = '\0';
    if (json_get_string(result, "error"))
        fail(err, result_status(result), "%s", json_get_string(result, "error"));
    return (int)result_status(result);
}

static int explain_main(Arena *arena, const CommandLine *line, Error *err) {
    Run run;
    Case subject;
    bool ok = run_read_flags(arena, line, &run, err);
    if (line->words.count > 1)
        ok = fail(err, STATUS_BAD_INPUT, "unexpected word '%s'; `lathe compare --explain` takes two kernels",
                  line->words.items[1]);
    if (!ok || !run_read_case(arena, &run, &subject, err))
        return run_deliver_error(arena, &run, err);
    if (!check_destinations(arena, line, case_input_files(arena, &subject), err))
        return (int)err->status;

    run.settings.one_queue = case_needs_one_queue(&subject);
    Runner *runner = runner_open(&run.settings, err);
    if (!runner)
        return run_deliver_error(arena, &run, err);

    ExplainRequest request = {.subject = &subject,
                              .options = run.options,
                              .always_checks = option_is_on(line, EXPLAIN_ALWAYS_CHECK),
                              .reads_stalls = option_is_on(line, RUN_PROFILE),
                              .tool_options = option_values(arena, line, RUN_TOOL_OPTION)};
    Strings inputs = {0};
    show_progress("checking and counting...");
    const json_t *explanation = explain_case(arena, runner, &request, &inputs);
    show_progress("%s", "");
    runner_close(runner);

    /* Only now are the headers known, and the source that a captured kernel came from. */
    if (json_get_string(explanation, "file"))
        LIST_PUSH(arena, inputs, json_get_string(explanation, "file"));
    if (!check_destinations(arena, line, inputs, err))
        return (int)err->status;
    return deliver(arena, &run, explanation, err);
}

static const Option explain_rows[] = {
    {RUN_JSON, 0, "json", "FILE", "write the explanation; - is standard output"},
    {EXPLAIN_HTML, 0, "html", "FILE", "write one page with the source, the roofline and the access patterns"},
    {RUN_PROFILE, 0, "profile", NULL, "add ncu's stall reasons, where it may read counters"},
    {RUN_TOOL_OPTION, 0, "tool-option", "OPTION", "hand an option to ncu"},
    {EXPLAIN_ALWAYS_CHECK, 0, "always-check", NULL, "with no GPU, check even a case that takes a CPU long"},
    {RUN_TIME_ANYWAY, 0, "time-anyway", NULL, "explain a kernel that failed a check"},
    {RUN_IN_PROCESS, 0, "in-process", NULL, "no worker process, and so no time limit"},
    {RUN_ZERO_OUTPUTS, 'z', "zero-outputs", NULL, "zero the outputs before each launch"},
    {RUN_LOG_LEVEL, 'l', "log log-level", "LEVEL", "error or off leaves out the warnings"},
};
static const OptionTable explain_options = {"Explaining", explain_rows, COUNT(explain_rows)};

const CliCommand explain_command = {
    .name = "explain",
    .usage = "FILE [OPTION...]",
    .summary = "Say what limits a kernel, why, and what to change",
    .details = "FILE and the flags are those of `lathe run`. It needs no counters, and no GPU: without one, times are\n"
               "projected for an H100.\n\n"
               "  lathe explain transpose.yaml -k guarded\n"
               "  lathe explain cases/attention --html attention.html\n"
               "  lathe explain saxpy.cu -a n=1e7,a=2,x=random:n,y=random:n -b 256 -o n --json -",
    .tables = (const OptionTable *const[]){&explain_options, CASE_OPTION_TABLES, NULL},
    .run = explain_main};
