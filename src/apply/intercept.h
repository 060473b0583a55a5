/* What `lathe apply` does with the calls that the hooks see. A launch that may begin a replacement's pattern is held
 * back until the pattern is whole or cannot be. Whatever is held runs, in its order, before any other launch, before
 * any call that could observe memory or time, after a short while without a call, and at exit. */
#ifndef LATHE_APPLY_INTERCEPT_H
#define LATHE_APPLY_INTERCEPT_H

#include "capture/app.h"

#define NOT_ALONE_REASON "it has a __device__ variable, which work on other streams might write at the same time"

/* Whether launches of this kernel have to be described. If not, apply_flush must still come before them. */
bool apply_wants(AppKernel *kernel);
bool apply_has_sequences(void);
/* Returns true if the launch is dealt with, and false if the caller is to make it. */
bool apply_launch(const AppLaunch *launch);
/* Likewise for a copy or a fill that may lie within the device's memory. If it returns false, apply_flush must follow.
 */
bool apply_transfer(const AppTransfer *transfer);
void apply_flush(void);
/* In place of apply_flush, before a call that only waits for the device, and may then copy to or from `copied`. */
void apply_before_wait(Allocation copied);
/* Whether launches may still be held that this thread has waited for. If so, the second function comes before it
 * reads a clock. That is apply_flush for a thread that is in no call of the driver. */
bool apply_owes_wait(void);
void apply_before_clock(void);
/* The application has allocated memory in the queue's context, as it does while it sets up. */
void apply_note_allocation(const AppQueue *queue);
/* A context has ended, with the code and the workspaces of any replacement. A new one may get its handle. */
void apply_note_lost_context(void);
/* The application has loaded a module from this text. */
void apply_note_ptx(const char *text);
/* A wait for the device has ended, with a kernel's fault or well. */
void apply_note_wait(bool has_faulted);

/* For rebuilding a graph, whose launches are all known at once. */
typedef struct {
    ReplacementTally *tally; /* NULL if no pattern starts here */
    void *substitute;
    size_t count; /* of the launches that it stands for */
    bool replaces, needs_check;
    bool writes_variables; /* so nothing else may run at the same time */
    bool has_workspaces;   /* which all its runs in the graph share */
} GraphChoice;

/* `queue` is where the new steps will be recorded. */
GraphChoice apply_choose(const AppLaunch *launches, size_t count, const AppQueue *queue);
bool apply_record(const GraphChoice *choice, const AppLaunch *launches, const AppQueue *queue);
/* Whether the graph should be launched node by node once more, for a check on later data. */
bool apply_wants_recheck(const GraphChoice *choice);
/* Whether the replacement has failed since the choice was made. */
bool apply_is_withdrawn(const GraphChoice *choice);
/* Counts one launch of the graph. */
void apply_count(const GraphChoice *choice, const char *obstacle);

#endif
