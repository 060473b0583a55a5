/* Private folders under $TMPDIR. Each is locked by the process that made it, and the kernel drops a lock however that
 * process ends, so any later one can tell an abandoned folder and remove it. */
#ifndef LATHE_BASE_SCRATCH_H
#define LATHE_BASE_SCRATCH_H

#include "base/file.h"

/* It is removed with its contents when the arena is freed. */
const char *temporary_directory(Arena *arena, Error *err);
/* Removes those that this user's killed processes have left. */
void remove_abandoned_directories(void);

#endif
