/* `lathe inspect`: what a compiler makes of a file. */
#include <stdio.h>
#include <string.h>

#include "base/document.h"
#include "base/expr.h"
#include "base/process.h"
#include "cli/command.h"
#include "device/occupancy.h"
#include "device/toolkit.h"
#include "report/program.h"

enum { KERNEL = 1, DEFINE, INCLUDE_DIR, OPTION, ARCH, OPENCL, BLOCK, SHARED, PTX, SASS, JSON, CASE };

static const Option options[] = {
    {KERNEL, 'k', "kernel", "NAME", "only this kernel"},
    {DEFINE, 'D', "define", "NAME[=VALUE]", "a macro"},
    {INCLUDE_DIR, 'I', "include-dir", "FOLDER", "where headers are"},
    {OPTION, 'O', "compile-option", "OPTION", "for the compiler"},
    {ARCH, 0, "arch", "ARCH", "compile for this architecture, such as sm_90a; needs no GPU"},
    {OPENCL, 0, "opencl", NULL, "use OpenCL"},
    {JSON, 0, "json", "FILE", "write the report as JSON; - is standard output"},
    {PTX, 0, "ptx", NULL, "print the PTX"},
};
static const OptionTable table = {"Options", options, COUNT(options)};

static bool inspect(Arena *arena, const CommandLine *line, Error *err) {
    if (line->words.count != 1)
        return fail(err, STATUS_BAD_INPUT, "expected one file to inspect");
    CompileRequest request = {line->words.items[0],
                              .kernels = option_values(arena, line, KERNEL),
                              .defines = option_values(arena, line, DEFINE),
                              .include_dirs = option_values(arena, line, INCLUDE_DIR),
                              .options = option_values(arena, line, OPTION),
                              .arch = option_value(line, ARCH),
                              .line_info = true};
    if (!language_of_file(request.path, &request.language))
        return fail(err, STATUS_BAD_INPUT, "%s is no .cu, .cl, .ptx or .cubin file", request.path);
    DeviceInfo target;
    Program program;
    if (!(request.arch ? device_of_arch(request.arch, &target, err)
                       : device_choose(ANY_DEVICE, request.language != LANGUAGE_OPENCL, &target, err)) ||
        !compile_program(arena, &request, &target, &program, err))
        return false;
    if (target.route == ROUTE_OPENCL) {
        Device *device = device_open(&target, err);
        if (!device || !program_load(arena, device, &request, &program, err))
            return false;
    }
    fputs(program.log, stderr);
    json_t *report = program_to_json(arena, &program, &target, (OccupancyQuery){0});
    if (option_value(line, JSON))
        return json_write_file(option_value(line, JSON), report, err);
    fputs(option_is_on(line, PTX) ? program.intermediate.data : program_to_text(arena, report), stdout);
    return true;
}

static int run(Arena *arena, const CommandLine *line, Error *err) {
    return inspect(arena, line, err) ? STATUS_OK : (int)err->status;
}

const CliCommand inspect_command = {
    .name = "inspect",
    .usage = "FILE [OPTION...]",
    .summary = "List a file's kernels, parameters, registers and occupancy",
    .tables = (const OptionTable *const[]){&table, NULL},
    .run = run,
};
