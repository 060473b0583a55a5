/* `kernel-runner`: `lathe run` with gpu-kernel-runner's defaults. */
#include "base/expr.h"
#include "cli/run.h"
#include "cli/run_report.h"

/* -n counts launches, which are timed only if something will show the times. */
static bool launch_as_counted(const Run *run, Runner *runner, const Case *subject, Trial *trial, Error *err) {
    (void)runner;
    const char *samples = case_text(subject, "samples");
    uint64_t count = 1;
    if (samples && !expr_count(samples, NULL, &count, err))
        return error_context(err, "the count of launches");

    const CommandLine *line = run->line;
    bool is_timed =
        option_is_on(line, RUN_PRINT_TIMES) || option_value(line, RUN_WRITE_TIMES) || option_value(line, RUN_JSON);
    trial_launch(trial, (unsigned)count, is_timed);
    trial_save(trial);
    return true;
}

static void adopt_defaults(Run *run) {
    run->launch = launch_as_counted;
    run->is_silent = true;
    run->protects_files = true;

    TrialOptions *options = &run->options;
    options->any_source_suffix = true;
    options->translate_if_needed = true;
    options->files_name_buffers = true;
    options->protect_named_outputs = true;
    options->only_requested_checks = true; /* scripts expect success, unless they asked for a check */
    options->warm_by_default = true;
    if (!option_value(run->line, RUN_SAVE_OUTPUTS))
        options->write_all_outputs = true;
}

static bool check_line(const Run *run, Error *err) {
    const CommandLine *line = run->line;
    if (line->words.count)
        return fail(
            err, STATUS_BAD_INPUT,
            "unexpected word '%s'; the source is given with -s, and a switch's value with =", line->words.items[0]);
    if (option_is_on(line, RUN_WATCH))
        return fail(err, STATUS_BAD_INPUT, "--watch is for `lathe run`");
    if (run->settings.device.ecosystem == ECOSYSTEM_ANY)
        return fail(err, STATUS_BAD_INPUT, "name the execution ecosystem, with --cuda or --opencl");
    return true;
}

static int kernel_runner(Arena *arena, const CommandLine *line, Error *err) {
    int exit_code;
    if (run_list(arena, line, &exit_code, err))
        return exit_code;

    Run run;
    bool ok = run_read_flags(arena, line, &run, err);
    adopt_defaults(&run);
    if (!ok || !check_line(&run, err))
        return run_deliver_error(arena, &run, err);

    return run_and_deliver(arena, &run, err);
}

/* This row hides the --debug of `lathe run`. */
static const Option own_rows[] = {{RUN_DEBUG_BUILD, 0, "debug", NULL, "the same as -G"}};
static const OptionTable own_options = {"As in gpu-kernel-runner", own_rows, COUNT(own_rows)};

const CliCommand kernel_runner_command = {
    .second_name = "kernel-runner",
    .usage = "(--cuda | --opencl) (-K KEY | -k KERNEL | -s FILE) [OPTION...]",
    .summary = "Launch a kernel once, silently, and write every output to a file",
    .tables = (const OptionTable *const[]){&own_options, &device_options, &source_options, &argument_options,
                                           &output_options, &mode_options, &check_options, NULL},
    .run = kernel_runner};
