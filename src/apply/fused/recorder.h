/* Inside an application that `lathe fuse` records: writes its launches, and what comes between them, to a trace. The
 * caller holds a lock. */
#ifndef LATHE_APPLY_FUSED_RECORDER_H
#define LATHE_APPLY_FUSED_RECORDER_H

#include "capture/app.h"

/* Before the launch is made. This ends the process once enough has been recorded. */
void recorder_add_launch(const AppLaunch *launch, bool follows_barrier);
void recorder_add_wait(Allocation copied);
void recorder_add_ptx(const char *text);

#endif
