#include "runner/sanitizers.h"

#include <stdlib.h>
#include <string.h>

#include "base/process.h"
#include "base/scratch.h"
#include "device/toolkit.h"
#include "result/result.h"
#include "runner/sanitizer_log.h"

enum { SANITIZER_SECONDS = 600 };

typedef struct {
    Arena *arena;
    const ToolRequest *request;
    DeviceInfo device;
    bool uses_oclgrind; /* rather than NVIDIA's tools */
    const char *directory;
} ToolRun;

/* Chooses the device, and writes a copy of the case that only launches. */
static bool set_up(ToolRun *run, Runner *runner, bool for_debugger, Error *err) {
    Arena *arena = run->arena;
    if (!runner_select_device(runner, case_language(run->request->subject), &run->device, err))
        return false;
    run->uses_oclgrind = !device_capabilities(&run->device)->has_nvidia_stack;

    run->directory = temporary_directory(arena, err);
    if (!run->directory)
        return false;

    Case copy = case_copy(arena, run->request->subject);
    static const char *const later_steps[] = {"output", "reference", "expect", "checker"};
    for (size_t i = 0; i < COUNT(later_steps); i++)
        case_set(&copy, later_steps[i], NULL);
    case_set(&copy, "line-info", "true");
    if (for_debugger)
        case_set(&copy, "debug", "true");

    const char *text = document_format(arena, case_export(arena, &copy, NULL));
    return file_write_text(path_join(arena, run->directory, "case.yaml"), text, err);
}

static bool start_command(const ToolRun *run, const char *name, Command *command, Error *err) {
    Arena *arena = run->arena;
    const char *program = run->uses_oclgrind ? find_program(arena, name) : toolkit_program(arena, name);
    if (!program)
        return fail(err, STATUS_BAD_INPUT, "%s is not installed; %s", name,
                    run->uses_oclgrind ? "it is the package oclgrind" : "it comes with the CUDA toolkit");

    LIST_PUSH(arena, command->argv, program);
    if (run->uses_oclgrind) /* it is the only platform there */
        LIST_PUSH(arena, command->environment, "LATHE_DEVICE=");
    return true;
}

/* Adds the user's options for the tool, and then the program that it is to run. */
static void finish_command(const ToolRun *run, const char *last_option, Command *command) {
    Arena *arena = run->arena;
    strings_add_all(arena, &command->argv, run->request->options);
    if (last_option)
        LIST_PUSH(arena, command->argv, last_option);

    STRINGS_ADD(arena, &command->argv, install_path(arena, "bin/lathe"), "run",
                path_join(arena, run->directory, "case.yaml"), "--once", "--in-process", "--device",
                run->uses_oclgrind ? "opencl:0:0" : device_id(arena, &run->device));
}

/* Returns whether there are any. */
static bool read_findings(const ToolRun *run, const char *log, const Outcome *outcome, json_t *result) {
    const Case *subject = run->request->subject;
    const char *source = case_text(subject, "source");
    source = source ? case_path(run->arena, subject, "source", source) : "the source";

    if (run->uses_oclgrind) {
        read_oclgrind_log(run->arena, log, source, result);
        read_translator_fault(run->arena, outcome->errors.data, source, result);
    } else {
        read_compute_sanitizer_log(run->arena, log, source, result);
    }
    return result_status(result) != STATUS_OK;
}

/* `check` is one of compute-sanitizer's tools, or for Oclgrind only the name of the log. */
static bool sanitize_with(const ToolRun *run, const char *check, json_t *result, Error *err) {
    Arena *arena = run->arena;
    const char *name = run->uses_oclgrind ? "oclgrind" : "compute-sanitizer";
    const char *log_path = arena_format(arena, "%s/%s.log", run->directory, check);
    Command command = {.timeout_seconds = SANITIZER_SECONDS};
    if (!start_command(run, name, &command, err))
        return false;

    if (run->uses_oclgrind)
        STRINGS_ADD(arena, &command.argv, "--data-races", "--max-errors", "2000", "--log", log_path, "--local-mem-size",
                    "262144", "--global-mem-size", "4000000000", "--max-wgsize", "1024");
    else
        STRINGS_ADD(arena, &command.argv, "--tool", check, "--log-file", log_path, "--print-limit", "200",
                    "--show-backtrace", "device", "--target-processes", "application-only");
    if (equal(check, "memcheck"))
        STRINGS_ADD(arena, &command.argv, "--padding", "4096", "--report-api-errors", "no");
    finish_command(run, NULL, &command);
    STRINGS_ADD(arena, &command.argv, "--exact-buffers");

    Outcome outcome;
    if (!process_run(arena, &command, &outcome, err))
        return false;
    const char *log = file_exists(log_path) ? file_read_text(arena, log_path, 64 << 20, err) : "";
    if (!log)
        return false;

    if (read_findings(run, log, &outcome, result) || outcome.exit_code <= STATUS_CHECK_FAILED)
        return true;
    if (outcome.timed_out)
        return fail_as(err, STATUS_LAUNCH_FAILED, ERROR_TIMED_OUT,
                       "%s did not finish within %d s; it is slow, so try a smaller size", name, SANITIZER_SECONDS);
    if (outcome.exit_code > 128)
        return fail(err, STATUS_LAUNCH_FAILED, "%s crashed (%s)%s%.2000s", name, strsignal(outcome.exit_code - 128),
                    run->request->options.count ? "; it may not support a --tool-option with this kernel\n" : "\n",
                    outcome.errors.data);
    return fail(err, (Status)MIN(outcome.exit_code, STATUS_LAUNCH_FAILED), "under %s: %.2000s%.1500s", name,
                outcome.errors.data, log);
}

static bool sanitize(ToolRun *run, Runner *runner, json_t *result, Error *err) {
    if (!set_up(run, runner, false, err))
        return false;

    Strings checks = split(run->arena, run->uses_oclgrind ? "oclgrind" : "memcheck racecheck synccheck", ' ');
    LIST_EACH (check, checks) {
        if (!sanitize_with(run, *check, result, err))
            return false;
        if (result_status(result) != STATUS_OK)
            return true;
    }

    result_list_once(result, "notes",
                     run->uses_oclgrind ? "Oclgrind found nothing" : "compute-sanitizer found nothing");
    return true;
}

bool trial_sanitize(Arena *arena, Runner *runner, Trial *trial, const ToolRequest *request) {
    if (result_status(trial->result) != STATUS_OK)
        return false;

    json_t *found = json_keep(arena, result_new());
    Error err;
    if (!sanitize(&(ToolRun){arena, request}, runner, found, &err))
        result_fail(found, &err);

    trial_add_findings(trial, found);
    return result_status(found) == STATUS_OK;
}

static bool start_interactive_command(const ToolRun *run, Tool tool, Command *command, Error *err) {
    Arena *arena = run->arena;
    if (tool == TOOL_PROFILER && run->uses_oclgrind)
        return fail(err, STATUS_BAD_INPUT,
                    "--profile runs ncu, which needs the CUDA driver, and this case runs through OpenCL on %s",
                    run->device.name);

    const char *debugger = run->uses_oclgrind ? "oclgrind" : "cuda-gdb";
    if (!start_command(run, tool == TOOL_PROFILER ? "ncu" : debugger, command, err))
        return false;

    if (tool == TOOL_PROFILER) {
        STRINGS_ADD(arena, &command->argv, "--clock-control", "none", "--target-processes", "application-only");
        finish_command(run, NULL, command);
    } else if (run->uses_oclgrind) {
        STRINGS_ADD(arena, &command->argv, "--interactive", "--max-wgsize", "1024");
        finish_command(run, NULL, command);
        STRINGS_ADD(arena, &command->argv, "--exact-buffers");
    } else {
        STRINGS_ADD(arena, &command->argv, "-q", "-ex", "set cuda break_on_launch application", "-ex", "run");
        finish_command(run, "--args", command);
    }
    return true;
}

bool tool_take_over(Arena *arena, Runner *runner, Tool tool, const ToolRequest *request, int *exit_code, Error *err) {
    ToolRun run = {arena, request};
    Command command = {0};
    if (!set_up(&run, runner, tool == TOOL_DEBUGGER, err) || !start_interactive_command(&run, tool, &command, err))
        return false;

    Outcome outcome;
    if (!process_hand_over(arena, command, &outcome, err))
        return false;
    *exit_code = MIN(outcome.exit_code, STATUS_LAUNCH_FAILED);
    return true;
}

const char *tool_profile(Arena *arena, Runner *runner, const ToolRequest *request, Error *err) {
    ToolRun run = {arena, request};
    Command command = {.timeout_seconds = SANITIZER_SECONDS};
    if (!set_up(&run, runner, false, err) || !start_interactive_command(&run, TOOL_PROFILER, &command, err))
        return NULL;

    Outcome outcome;
    return process_run(arena, &command, &outcome, err) ? outcome.output.data : NULL;
}
