/* Which accesses of a trace happen before which others on any GPU.
 *
 * A record's number serves as its time. Barriers and warp operations are followed exactly, with a vector clock for each
 * lane. Signals through memory are followed loosely, since the blocks that pass them on may not be in the trace: an
 * access counts as before another if a release follows the one and an acquire precedes the other, at any address. So a
 * race can hide behind unrelated signals, but right code is not taken for a race. */
#ifndef LATHE_TRANSLATE_TRACE_ORDERING_H
#define LATHE_TRANSLATE_TRACE_ORDERING_H

#include "translate/trace/trace.h"

typedef struct Ordering Ordering;

/* Called with the number of a shuffle's record, when the lane that it reads took no part. */
typedef void AbsentLaneHandler(void *context, uint32_t record);

Ordering *ordering_new(Arena *arena, const LaunchTrace *trace, AbsentLaneHandler *on_absent_lane, void *context);

/* Blocks are walked in turn. Each record is announced, may then be asked about, and is then applied. Announcing
 * matters only while lanes wait at a warp operation, and applying does not for plain loads and stores. */
void ordering_start_block(Ordering *ordering, size_t block);
void ordering_announce(Ordering *ordering, uint32_t record);
/* `record` is the announced one, and `earlier` one that has been applied. */
bool ordering_orders(const Ordering *ordering, uint32_t earlier, uint32_t record);
void ordering_apply(Ordering *ordering, uint32_t record);
void ordering_end_block(Ordering *ordering);

size_t trace_block_holding(const LaunchTrace *trace, uint32_t record);

#endif
