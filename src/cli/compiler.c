/* `lathe compiler`: the role of the child processes that run NVRTC. */
#include "cli/command.h"
#include "compile/cuda/nvrtc.h"

static int serve(Arena *arena, const CommandLine *line, Error *err) {
    (void)arena, (void)line, (void)err;
    nvrtc_serve();
    return STATUS_OK;
}

const CliCommand compiler_command = {.name = "compiler", .tables = (const OptionTable *const[]){NULL}, .run = serve};
