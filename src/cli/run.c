/* `lathe run` and `kernel-runner`: one command with two sets of defaults. */
#include <stdio.h>

#include "base/expr.h"
#include "case/catalog.h"
#include "cli/destination.h"
#include "cli/run_options.h"
#include "compile/source_text.h"
#include "result/result.h"
#include "runner/sanitizers.h"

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

static bool launch_like_peer(const Run *run, const Case *subject, Trial *trial, Error *err) {
    const CommandLine *line = run->line;
    const char *samples = case_text(subject, "samples");
    uint64_t count = 1;
    if (samples && run->like_peer && !expr_count(samples, NULL, &count, err))
        return error_context(err, "the count of launches");
    if (count < 1 || count > 1000000)
        return fail(err, STATUS_BAD_INPUT, "the count of launches: it must be from 1 to a million");
    bool is_timed = run->like_peer && (option_is_on(line, RUN_PRINT_TIMES) || option_value(line, RUN_WRITE_TIMES) ||
                                       option_value(line, RUN_JSON));
    if (!run->like_peer && case_has_answers(subject))
        warn("--once adds no work to the launch, so the values are not compared with the case's answers");
    trial_launch(trial, (unsigned)count, is_timed);
    return true;
}

static bool launch(const Run *run, Runner *runner, const Case *subject, Trial *trial, Error *err) {
    if (run->like_peer || option_is_on(run->line, RUN_ONCE)) {
        if (!launch_like_peer(run, subject, trial, err))
            return false;
    } else {
        show_progress("checking and timing...");
        trials_time(&trial, 1, NULL);
    }
    trial_save(trial);
    if (!run->like_peer)
        add_peaks(runner, trial->result);
    show_progress("%s", "");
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

static int run_once(Arena *arena, const Run *run, Runner *runner, const Case *subject, Error *err) {
    const CommandLine *line = run->line;
    ToolRequest tool = tool_request(arena, run, subject);
    json_t *sweep = option_value(line, RUN_SWEEP) ? json_keep(arena, json_array()) : NULL;
    Trial *trial = NULL;
    int exit_code;
    if (option_is_on(line, RUN_PROFILE) || (option_is_on(line, RUN_DEBUGGER) && !run->like_peer))
        return tool_take_over(arena, runner, option_is_on(line, RUN_PROFILE) ? TOOL_PROFILER : TOOL_DEBUGGER, &tool,
                              &exit_code, err)
                   ? exit_code
                   : run_deliver_error(arena, run, err);
    if (sweep && !run_sweep(arena, run, runner, subject, sweep, &trial, err))
        return run_deliver_error(arena, run, err);
    if (trial && !run_deliver_build(arena, run, trial, err))
        return run_deliver_error(arena, run, err);
    if (!trial) {
        json_t *sanitized = json_keep(arena, result_new());
        trial = trial_prepare(arena, runner, subject, &run->options);
        if (!run_deliver_build(arena, run, trial, err))
            return run_deliver_error(arena, run, err);
        if (run->shows_warnings && !run->like_peer)
            warn_of_redefinitions(arena, subject, trial->dependencies);
        if (option_is_on(line, RUN_SANITIZE) && result_status(trial->result) == STATUS_OK) {
            show_progress("sanitizing...");
            if (!tool_sanitize(arena, runner, &tool, sanitized, err))
                result_fail(sanitized, err);
        }
        /* A kernel that the sanitizer faults may crash or hang, and its findings are what the user wants to see. */
        if (result_status(sanitized) == STATUS_OK && !launch(run, runner, subject, trial, err))
            return run_deliver_error(arena, run, err);
        result_add_all(trial->result, sanitized);
    }
    if (sweep)
        json_object_set(trial->result, "sweep", sweep);
    return run_deliver(arena, run, trial, err);
}

/* Before anything runs, since a failure must not be what decides whether a file is safe. */
static bool check_report_files(Arena *arena, const Run *run, const Case *subject, Error *err) {
    static const int flags[] = {RUN_JSON, RUN_WRITE_TIMES, RUN_WRITE_LOG, RUN_PTX_FILE};
    Strings inputs = case_input_files(arena, subject), written = {0};
    const char *name;
    json_t *file;
    json_object_foreach (case_get(subject, "output"), name, file)
        LIST_PUSH(arena, written,
                  path_absolute(arena, case_output_path(arena, subject, place_join(arena, "output", name),
                                                        json_string_value(file))));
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
    if (path && !is_case_file(path))
        return fail(err, STATUS_BAD_INPUT, "a case file ends in .yaml, and %s does not", path);
    return !path || ((run->options.overwrite || run_may_write(run, path, (Strings){0}, err)) &&
                     case_write(arena, subject, path, err));
}

static int run_either(Arena *arena, const CommandLine *line, bool like_peer, Error *err) {
    if (option_is_on(line, RUN_LIST_CASES))
        return list_cases(arena);
    if (option_is_on(line, RUN_LIST_PLATFORMS))
        return list_platforms(arena, err);
    Run run;
    Case subject;
    bool watches = option_is_on(line, RUN_WATCH);
    bool ok = run_read_flags(arena, line, like_peer, &run, err) &&
              (!like_peer || run.settings.device.ecosystem != ECOSYSTEM_ANY ||
               fail(err, STATUS_BAD_INPUT, "name the execution ecosystem, with --cuda or --opencl")) &&
              run_read_case(arena, &run, &subject, err) && check_report_files(arena, &run, &subject, err) &&
              save_case(arena, &run, &subject, err);
    run.settings.one_queue = ok && !watches && case_needs_one_queue(&subject);
    Runner *runner = ok ? runner_open(&run.settings, err) : NULL;
    if (!runner)
        return run_deliver_error(arena, &run, err);
    Arena trials = {0};
    int exit_code = watches ? run_watching(&trials, &run, runner, err) : run_once(&trials, &run, runner, &subject, err);
    arena_free(&trials);
    runner_close(runner);
    return exit_code;
}

static int run_as_lathe(Arena *arena, const CommandLine *line, Error *err) {
    return run_either(arena, line, false, err);
}

static int run_as_peer(Arena *arena, const CommandLine *line, Error *err) {
    return run_either(arena, line, true, err);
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
    .run = run_as_lathe};

/* The peer's --debug is its -G. */
static const Option peer_rows[] = {{RUN_PEER_DEBUG, 0, "debug", NULL, "the same as -G"}};
static const OptionTable peer_options = {"As in gpu-kernel-runner", peer_rows, COUNT(peer_rows)};

const CliCommand kernel_runner_command = {
    .second_name = "kernel-runner",
    .usage = "(--cuda | --opencl) (-K KEY | -k KERNEL | -s FILE) [OPTION...]",
    .summary = "Launch a kernel once, silently, and write every output to a file",
    .tables = (const OptionTable *const[]){&peer_options, &device_options, &source_options, &argument_options,
                                           &output_options, &mode_options, &check_options, NULL},
    .run = run_as_peer};
