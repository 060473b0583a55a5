/* The list of commands, in the order that --help shows them. */
#include "base/file.h"
#include "cli/command.h"

/* clang-format off */
#define EACH_COMMAND(X) \
    X(run) X(kernel_runner) X(compare) X(explain) X(inspect) X(devices) \
    X(bench) X(gemm) X(reduce) X(plot) X(tune) X(task) X(capture) X(apply) X(cc) X(fuse) X(logga) \
    /* for the shell */ \
    X(manual) X(complete) \
    /* Lathe's own child processes */ \
    X(worker) X(compiler) X(tidy) X(trim)
/* clang-format on */

#define DECLARE(name) extern const CliCommand name##_command;
#define ADDRESS(name) &name##_command,

EACH_COMMAND(DECLARE)

const CliCommand *const all_commands[] = {EACH_COMMAND(ADDRESS) NULL};

const CliCommand *command_named(const char *name) {
    const CliCommand *const *command = all_commands;
    while (*command && !equal(name, (*command)->name))
        command++;
    return *command;
}

const CliCommand *command_of_program(const char *path) {
    const CliCommand *const *command = all_commands;
    while (*command && !equal(path_name(path), (*command)->second_name))
        command++;
    return *command;
}

Strings command_names(Arena *arena) {
    Strings names = {0};
    for (const CliCommand *const *command = all_commands; *command; command++)
        if ((*command)->name && (*command)->summary)
            LIST_PUSH(arena, names, (*command)->name);
    return names;
}
