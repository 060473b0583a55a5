/* `lathe run`. */
#include "cli/run.h"

#include <inttypes.h>
#include <stdio.h>

#include "case/catalog.h"
#include "cli/destination.h"
#include "cli/run_report.h"
#include "cli/watch.h"
#include "compile/source_text.h"
#include "runner/sanitizers.h"
#include "runner/shrink.h"
#include "runner/sweep.h"

static int list_cases(Arena *arena) {
    Catalog catalog = catalog_read(arena);
    LIST_EACH (problem, catalog.problems)
        warn("%s", *problem);
    LIST_EACH (entry, catalog.entries)
        puts(entry->key);
    return STATUS_OK;
}

static int list_platforms(Arena *arena, Error *err) {
    DeviceList devices = {0};
    if (!opencl_list_devices(arena, &devices, err))
        return STATUS_BAD_INPUT;

    LIST_EACH (device, devices)
        if (device->index == 0)
            printf("Platform %d: %s (by %s)\n", device->platform, device->platform_name, device->vendor);
    puts("");
    return STATUS_OK;
}

bool run_list(Arena *arena, const CommandLine *line, int *exit_code, Error *err) {
    if (option_is_on(line, RUN_LIST_CASES))
        *exit_code = list_cases(arena);
    else if (option_is_on(line, RUN_LIST_PLATFORMS))
        *exit_code = list_platforms(arena, err);
    else
        return false;
    return true;
}

static bool check_and_time(const Run *run, Runner *runner, const Case *subject, Trial *trial, Error *err) {
    (void)err;
    show_progress("checking and timing...");
    trials_time(&trial, 1, NULL);
    trial_save(trial);
    add_peaks(runner, trial->result);

    /* Inputs beyond the stated ranges, and other sizes, may crash the kernel: only a worker can be spared. */
    bool may_explore = !run->settings.in_process && !case_flag(subject, "quick", false);
    if (may_explore)
        trial_look_beyond_ranges(trial);
    save_smallest_failure(may_explore ? runner : NULL, subject, &run->options, trial->result);

    show_progress("%s", "");
    return true;
}

static bool launch_once(const Run *run, Runner *runner, const Case *subject, Trial *trial, Error *err) {
    (void)run, (void)runner, (void)err;
    if (case_has_answers(subject))
        warn("--once adds no work to the launch, so the values are not compared with the case's answers");

    trial_launch(trial, 1, false);
    trial_save(trial);
    return true;
}

static ToolRequest tool_request(Arena *arena, const Run *run, const Case *subject) {
    return (ToolRequest){subject, option_values(arena, run->line, RUN_TOOL_OPTION)};
}

static void warn_of_redefinitions(Arena *arena, const Case *subject, Strings files) {
    Strings macros = {0};
    const char *name;
    json_t *value;
    json_object_foreach (case_get(subject, "defines"), name, value)
        LIST_PUSH(arena, macros, name);

    Strings warnings = source_redefinitions(arena, files, macros);
    LIST_EACH (warning, warnings)
        warn("%s", *warning);
}

static void show_sweep_progress(const char *name, uint64_t size) {
    show_progress("checking %s=%" PRIu64, name, size);
}

static bool sweep(Arena *arena, const Run *run, Runner *runner, const Case *subject, SweepOutcome *outcome,
                  Error *err) {
    Strings names = split_list(arena, strings_join(arena, option_values(arena, run->line, RUN_SWEEP), ","));
    bool ok =
        sweep_case(arena, runner, &(SweepRequest){subject, &run->options, names, show_sweep_progress}, outcome, err);
    show_progress("%s", "");
    if (!ok)
        return false;

    run_deliver_sweep(run, outcome->records);
    return !outcome->failed || run_deliver_build(arena, run, outcome->failed, err);
}

/* The case at its own size. Returns NULL after an error that is not the trial's. */
static Trial *run_trial(Arena *arena, const Run *run, Runner *runner, const Case *subject, Error *err) {
    Trial *trial = trial_prepare(arena, runner, subject, &run->options);
    if (!run_deliver_build(arena, run, trial, err))
        return NULL;
    if (run->shows_warnings && !run->is_silent)
        warn_of_redefinitions(arena, subject, trial->dependencies);

    /* A kernel that the sanitizer faults may crash or hang, and its findings are what the user wants to see. */
    if (option_is_on(run->line, RUN_SANITIZE)) {
        show_progress("sanitizing...");
        ToolRequest tool = tool_request(arena, run, subject);
        if (!trial_sanitize(arena, runner, trial, &tool))
            return trial;
    }

    return run->launch(run, runner, subject, trial, err) ? trial : NULL;
}

static int run_once(Arena *arena, const Run *run, Runner *runner, const Case *subject, Error *err) {
    SweepOutcome swept = {0};
    if (option_value(run->line, RUN_SWEEP) && !sweep(arena, run, runner, subject, &swept, err))
        return run_deliver_error(arena, run, err);

    Trial *trial = swept.failed ? swept.failed : run_trial(arena, run, runner, subject, err);
    if (!trial)
        return run_deliver_error(arena, run, err);

    if (swept.records)
        json_object_set(trial->result, "sweep", swept.records);
    return run_deliver(arena, run, trial, err);
}

static int run_under_tool(Arena *arena, const Run *run, Runner *runner, const Case *subject, Error *err) {
    Tool tool = option_is_on(run->line, RUN_PROFILE) ? TOOL_PROFILER : TOOL_DEBUGGER;
    ToolRequest request = tool_request(arena, run, subject);
    int exit_code;
    if (!tool_take_over(arena, runner, tool, &request, &exit_code, err))
        return run_deliver_error(arena, run, err);
    return exit_code;
}

/* Before anything runs, since a failure must not be what decides whether a file is safe. */
static bool check_report_files(Arena *arena, const Run *run, const Case *subject, Error *err) {
    Strings inputs = case_input_files(arena, subject), written = {0};
    const char *name;
    json_t *file;
    json_object_foreach (case_get(subject, "output"), name, file) {
        const char *path = case_output_path(arena, subject, place_join(arena, "output", name), json_string_value(file));
        LIST_PUSH(arena, written, path_absolute(arena, path));
    }

    static const int flags[] = {RUN_JSON, RUN_WRITE_TIMES, RUN_WRITE_LOG, RUN_PTX_FILE};
    for (size_t i = 0; i < COUNT(flags); i++) {
        const char *path = option_value(run->line, flags[i]);
        if (!destination_is_file(path) || (flags[i] == RUN_PTX_FILE && !run->options.keep_intermediate))
            continue;

        if (strings_contain(written, path_absolute(arena, path)))
            return fail(err, STATUS_BAD_INPUT, "two things would be written to %s", path);
        if (!run_may_write(run, path, inputs, err))
            return false;
        LIST_PUSH(arena, written, path_absolute(arena, path));
    }
    return true;
}

static bool save_case(Arena *arena, const Run *run, const Case *subject, Error *err) {
    const char *path = option_value(run->line, RUN_SAVE_CASE);
    if (!path)
        return true;

    if (!is_case_file(path))
        return fail(err, STATUS_BAD_INPUT, "a case file ends in .yaml, and %s does not", path);
    if (!run->options.overwrite && !run_may_write(run, path, (Strings){0}, err))
        return false;
    return case_write(arena, subject, path, err);
}

int run_and_deliver(Arena *arena, Run *run, Error *err) {
    const CommandLine *line = run->line;
    Case subject;
    if (!run_read_case(arena, run, &subject, err) || !check_report_files(arena, run, &subject, err) ||
        !save_case(arena, run, &subject, err))
        return run_deliver_error(arena, run, err);

    /* A watched case may gain queues later. */
    run->settings.one_queue = !option_is_on(line, RUN_WATCH) && case_needs_one_queue(&subject);
    Runner *runner = runner_open(&run->settings, err);
    if (!runner)
        return run_deliver_error(arena, run, err);

    Arena trials = {0};
    int exit_code;
    if (option_is_on(line, RUN_WATCH))
        exit_code = run_watching(&trials, run, runner, err);
    else if (option_is_on(line, RUN_PROFILE) || option_is_on(line, RUN_DEBUGGER))
        exit_code = run_under_tool(&trials, run, runner, &subject, err);
    else
        exit_code = run_once(&trials, run, runner, &subject, err);

    arena_free(&trials);
    runner_close(runner);
    return exit_code;
}

static int run_main(Arena *arena, const CommandLine *line, Error *err) {
    int exit_code;
    if (run_list(arena, line, &exit_code, err))
        return exit_code;

    Run run;
    bool ok = run_read_flags(arena, line, &run, err);
    if (line->words.count > 1)
        ok = fail(err, STATUS_BAD_INPUT,
                  "unexpected word '%s'; an argument needs -a in front, a kernel -k, and another source for a case -s",
                  line->words.items[1]);
    if (!ok)
        return run_deliver_error(arena, &run, err);

    run.launch = option_is_on(line, RUN_ONCE) ? launch_once : check_and_time;
    return run_and_deliver(arena, &run, err);
}

const CliCommand run_command = {
    .name = "run",
    .usage = "FILE [OPTION...]",
    .summary = "Run, check and time a kernel",
    .details =
        "FILE is a .cu, .cl, .ptx or .cubin source, or a .yaml case or a captured folder, which the flags override.\n\n"
        "  lathe run saxpy.cu -a n=1e7 -a a=2 -a x=random:n -a y=random:n -b 256 -o n\n"
        "  lathe run saxpy.yaml -a n=1000 --reference saxpy.py --print y\n\n"
        "Buffers: FILE, FILE.npy, FILE.py:FUNCTION, [1,2,3], zeros:N, fill:N:V, iota:N, perm:N, random:N[:LO:HI],\n"
        "normal:N[:MEAN:SD], out:N, scratch:N, @NAME[+OFFSET], local:N, null. N may be a shape, such as [M,K].\n"
        "Exit codes: 1 a check failed, 2 bad input, 3 did not compile, 4 the launch failed.",
    .tables = (const OptionTable *const[]){&argument_options, &check_options, &source_options, &output_options,
                                           &mode_options, &device_options, NULL},
    .run = run_main};
