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
    const char *directory;
} Setting;

static bool set_up(Setting *setting, Runner *runner, bool for_debugger, Error *err) {
    Arena *arena = setting->arena;
    if (!runner_select_device(runner, case_language(setting->request->subject), &setting->device, err) ||
        !(setting->directory = temporary_directory(arena, err)))
        return false;
    Case copy = case_copy(arena, setting->request->subject);
    static const char *const later_steps[] = {"output", "reference", "expect", "checker"};
    for (size_t i = 0; i < COUNT(later_steps); i++)
        case_set(&copy, later_steps[i], NULL);
    case_set(&copy, "line-info", "true");
    if (for_debugger)
        case_set(&copy, "debug", "true");
    return file_write_text(path_join(arena, setting->directory, "case.yaml"),
                           document_format(arena, case_export(arena, &copy, NULL)), err);
}

static bool start_command(const Setting *setting, const char *name, Command *command, Error *err) {
    Arena *arena = setting->arena;
    bool is_nvidias = !equal(name, "oclgrind");
    const char *program = is_nvidias ? toolkit_program(arena, name) : find_program(arena, name);
    *command = (Command){0};
    LIST_PUSH(arena, command->argv, program);
    if (!is_nvidias) /* it is the only platform there */
        LIST_PUSH(arena, command->environment, "LATHE_DEVICE=");
    return program || fail(err, STATUS_BAD_INPUT, "%s is not installed; %s", name,
                           is_nvidias ? "it comes with the CUDA toolkit" : "it is the package oclgrind");
}

static void finish_command(const Setting *setting, const char *last_option, bool is_oclgrind, Command *command) {
    Arena *arena = setting->arena;
    strings_add_all(arena, &command->argv, setting->request->options);
    if (last_option)
        LIST_PUSH(arena, command->argv, last_option);
    STRINGS_ADD(arena, &command->argv, install_path(arena, "bin/lathe"), "run",
                path_join(arena, setting->directory, "case.yaml"), "--once", "--in-process", "--device",
                is_oclgrind ? "opencl:0:0" : device_id(arena, &setting->device));
}

static bool sanitize_with(const Setting *setting, const char *check, json_t *result, Error *err) {
    Arena *arena = setting->arena;
    const char *name = check ? "compute-sanitizer" : "oclgrind",
               *log_path = arena_format(arena, "%s/%s.log", setting->directory, check ? check : name);
    Command command;
    Outcome outcome;
    if (!start_command(setting, name, &command, err))
        return false;
    if (check)
        STRINGS_ADD(arena, &command.argv, "--tool", check, "--log-file", log_path, "--print-limit", "200",
                    "--show-backtrace", "device", "--target-processes", "application-only");
    else
        STRINGS_ADD(arena, &command.argv, "--data-races", "--max-errors", "2000", "--log", log_path, "--local-mem-size",
                    "262144", "--global-mem-size", "4000000000", "--max-wgsize", "1024");
    if (equal(check, "memcheck"))
        STRINGS_ADD(arena, &command.argv, "--padding", "4096", "--report-api-errors", "no");
    finish_command(setting, NULL, !check, &command);
    STRINGS_ADD(arena, &command.argv, "--exact-buffers");
    command.timeout_seconds = SANITIZER_SECONDS;
    if (!process_run(arena, &command, &outcome, err))
        return false;
    const char *log = file_exists(log_path) ? file_read_text(arena, log_path, 64 << 20, err) : "";
    if (!log)
        return false;
    const char *source = case_text(setting->request->subject, "source");
    source = source ? case_path(arena, setting->request->subject, "source", source) : "the source";
    (check ? read_compute_sanitizer_log : read_oclgrind_log)(arena, log, source, result);
    if (setting->device.route == ROUTE_TRANSLATED)
        read_translator_fault(arena, outcome.errors.data, source, result);
    if (result_status(result) != STATUS_OK || outcome.exit_code <= STATUS_CHECK_FAILED)
        return true;
    if (outcome.timed_out)
        return fail(err, STATUS_LAUNCH_FAILED, "%s did not finish within %d s; it is slow, so try a smaller size", name,
                    SANITIZER_SECONDS);
    return fail(err, outcome.exit_code <= STATUS_LAUNCH_FAILED ? (Status)outcome.exit_code : STATUS_LAUNCH_FAILED,
                "under %s: %.2000s%.1500s", name, outcome.errors.data, log);
}

bool tool_sanitize(Arena *arena, Runner *runner, const ToolRequest *request, json_t *result, Error *err) {
    static const char *const checks[] = {"memcheck", "racecheck", "synccheck"};
    Setting setting = {arena, request};
    if (!set_up(&setting, runner, false, err))
        return false;
    bool is_cuda = device_capabilities(&setting.device)->has_nvidia_stack;
    for (size_t i = 0; i < (is_cuda ? COUNT(checks) : 1) && result_status(result) == STATUS_OK; i++)
        if (!sanitize_with(&setting, is_cuda ? checks[i] : NULL, result, err))
            return false;
    if (result_status(result) == STATUS_OK)
        result_list_once(result, "notes", is_cuda ? "compute-sanitizer found nothing" : "Oclgrind found nothing");
    return true;
}

bool tool_take_over(Arena *arena, Runner *runner, Tool tool, const ToolRequest *request, int *exit_code, Error *err) {
    Setting setting = {arena, request};
    if (!set_up(&setting, runner, tool == TOOL_DEBUGGER, err))
        return false;
    bool is_cuda = device_capabilities(&setting.device)->has_nvidia_stack;
    if (tool == TOOL_PROFILER && !is_cuda)
        return fail(err, STATUS_BAD_INPUT,
                    "--profile runs ncu, which needs the CUDA driver, and this case runs through OpenCL on %s",
                    setting.device.name);
    Command command;
    Outcome outcome;
    if (!start_command(&setting, tool == TOOL_PROFILER ? "ncu" : is_cuda ? "cuda-gdb" : "oclgrind", &command, err))
        return false;
    if (tool == TOOL_PROFILER)
        STRINGS_ADD(arena, &command.argv, "--clock-control", "none", "--target-processes", "application-only");
    else if (is_cuda)
        STRINGS_ADD(arena, &command.argv, "-q", "-ex", "set cuda break_on_launch application", "-ex", "run");
    else
        STRINGS_ADD(arena, &command.argv, "--interactive", "--max-wgsize", "1024");
    finish_command(&setting, tool == TOOL_DEBUGGER && is_cuda ? "--args" : NULL, !is_cuda, &command);
    if (!is_cuda)
        STRINGS_ADD(arena, &command.argv, "--exact-buffers");
    if (!process_hand_over(arena, command, &outcome, err))
        return false;
    *exit_code = MIN(outcome.exit_code, STATUS_LAUNCH_FAILED);
    return true;
}
