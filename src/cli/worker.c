/* The process in which kernels run. */
#include "cli/command.h"
#include "worker/server.h"

static int serve(Arena *arena, const CommandLine *line, Error *err) {
    (void)arena, (void)line, (void)err;
    engine_serve_parent();
    return STATUS_OK;
}

const CliCommand worker_command = {.name = "worker", .run = serve};
