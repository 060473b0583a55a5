/* Runs a case again whenever one of its files changes. The worker, its buffers and the compiler stay warm. A first
 * figure comes from a few samples, and is refined for as long as nothing changes. */
#ifndef LATHE_CLI_WATCH_H
#define LATHE_CLI_WATCH_H

#include "cli/run_options.h"

/* Returns only on an error. */
int run_watching(Arena *arena, const Run *run, Runner *runner, Error *err);

#endif
