/* Records sequences for `lathe capture --step`, in one run. Three kinds compete: a period of whatever repeats, a range,
 * and a launch of a graph. A cycle is recorded as soon as it has been seen twice. An inner loop is therefore recorded
 * first, and the step around it later; the command chooses when the application has ended.
 * The caller holds the watch's lock, except for the two questions. */
#ifndef LATHE_CAPTURE_SEQUENCES_H
#define LATHE_CAPTURE_SEQUENCES_H

#include "capture/record/order.h"

bool sequences_are_recording(void);
/* Whether a recording is under way, or may begin within the next period. */
bool sequences_are_wanted(void);

void sequences_before_launch(const AppLaunch *launch);
void sequences_after_launch(const Error *failure);
void sequences_add_transfer(const AppTransfer *transfer);
void sequences_add_sync(Sync kind, const AppQueue *queue, const void *event);
void sequences_fail(const Error *why);

void sequences_begin_range(void);
/* The queue that ending the range will use; without a back end if there is none. */
AppQueue sequences_range_queue(void);
void sequences_end_range(void);
void sequences_begin_graph(size_t launch_count);
void sequences_end_graph(void);
void sequences_forget(void);

/* In the command: the chosen sequence, or NULL. */
const Candidate *chosen_sequence(const Ledger *ledger);

#endif
