/* Cuts a recording's buffers down to what its steps touch. That takes launches on overwritten memory,
 * which may fault, so it is done by a child process once the application has ended. A recording that cannot be trimmed
 * stays as it is, which is larger but no less right. */
#ifndef LATHE_CAPTURE_TRIM_TRIM_H
#define LATHE_CAPTURE_TRIM_TRIM_H

#include "base/text.h"

/* Starts `lathe trim` for those of the recordings that may gain by it, again after each fault. */
void trim_recordings(Arena *arena, Strings folders);
/* The child's work. */
bool trim_in_this_process(Arena *arena, Strings folders, Error *err);

#endif
