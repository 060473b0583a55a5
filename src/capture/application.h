/* Prepares an application's run with the hooks loaded. */
#ifndef LATHE_CAPTURE_APPLICATION_H
#define LATHE_CAPTURE_APPLICATION_H

#include "base/process.h"
#include "capture/ledger.h"

typedef struct {
    Ledger *ledger;
    const char *ledger_path;
    Command command; /* without its argv */
} WatchedRun;

/* With `interposes`, the CUDA driver's functions are wrapped, so that a launch can be left out. The ledger
 * lives as long as the arena. */
bool watched_run_prepare(Arena *arena, const WatchSettings *settings, bool interposes, WatchedRun *run, Error *err);

/* Adds one of the installation's libraries to those that the command preloads. */
bool command_preload(Arena *arena, Command *command, const char *library_name, Error *err);

/* Copies a text into one of the settings' arrays. */
bool setting_copy(char *to, size_t room, const char *text, Error *err);

#endif
