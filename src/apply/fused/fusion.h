/* What the interception of launches asks of a fusion: while `lathe fuse` records or measures an application, and when
 * `lathe apply` carries out the plan. The caller holds a lock, except where it says otherwise. */
#ifndef LATHE_APPLY_FUSED_FUSION_H
#define LATHE_APPLY_FUSED_FUSION_H

#include "capture/app.h"

/* These six need no lock. */
FusionTask fusion_task(void);
bool fusion_wants(const AppKernel *kernel);
bool fusion_wants_transfer(TransferKind kind);
/* The application has made a call that held launches cannot pass, or a launch that is in no pattern. */
void fusion_note_barrier(void);
/* Whether this thread's latest call was a launch that was recorded, and is still to be made. */
bool fusion_has_just_recorded(void);
/* A context may have been destroyed or reset. */
void fusion_note_lost_context(void);

/* Whether the launch that this thread last asked about begins or ends the span that is timed. */
bool fusion_is_at_mark(void);
/* Once nothing is held: waits for the device, and takes the time. */
void fusion_mark_time(const AppQueue *queue);

/* Loads the plan's kernels, unless that is done. It is best done while the application sets up. */
void fusion_meet_device(const AppQueue *queue);
/* The launch is recorded, and left to the caller. */
void fusion_record(const AppLaunch *launch);
/* Whether the launches are the beginning of a pattern, or with `may_be_whole` all of one. */
bool fusion_begins(const AppLaunch *launches, size_t count, bool may_be_whole);
/* Whether these held launches may stay held while the application waits for the device, and then copies to
 * or from `copied`, if that has a size. */
bool fusion_passes_wait(const AppLaunch *launches, size_t count, Allocation copied);
/* Runs the longest pattern that the launches begin with, and returns its length; or else 0. */
size_t fusion_settle(const AppLaunch *launches, size_t count);

#endif
