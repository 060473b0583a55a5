/* The list of commands, in the order that --help shows them. */
#include "cli/command.h"

/* clang-format off */
#define EACH_COMMAND(X) \
    /* running */ \
    X(run) X(kernel_runner) X(compare) \
    \
    /* looking */ \
    X(inspect) \
    X(devices) \
    \
    /* suites */ \
    X(bench) X(gemm) X(reduce) X(plot) \
    \
    /* tuning */ \
    X(tune) \
    \
    /* capturing */ \
    X(capture) \
    \
    /* porting */ \
    X(cc) \
    \
    /* fusing */ \
    X(fuse) X(logga) \
    \
    /* for the shell */ \
    X(manual) X(complete) \
    \
    /* Lathe's own child processes */ \
    X(worker) \
    X(compiler) \
    X(tidy)

/* clang-format on */

#define DECLARE(name) extern const CliCommand name##_command;
#define ADDRESS(name) &name##_command,

EACH_COMMAND(DECLARE)

const CliCommand *const all_commands[] = {EACH_COMMAND(ADDRESS) NULL};
