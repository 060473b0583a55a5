/* Which earlier steps of a recording each step has to wait for. Every queue, every event and the host has a vector
 * clock: for each queue, the latest of its steps that is known to have ended. */
#ifndef LATHE_CAPTURE_RECORD_ORDER_H
#define LATHE_CAPTURE_RECORD_ORDER_H

#include "capture/app.h"

/* Further queues share the first one, which is valid because steps are listed in the order that they were issued. */
enum { MOST_RECORDED_QUEUES = 16 };

typedef struct {
    uint32_t steps[MOST_RECORDED_QUEUES]; /* counted from 1; 0 for none */
} QueueClock;

typedef struct {
    AppQueue queue;
    QueueClock required; /* what its next step must follow */
    QueueClock stated;   /* how much of that its earlier steps already follow */
} RecordedQueue;

typedef struct {
    const void *handle;
    QueueClock clock;
} RecordedEvent;

typedef struct {
    RecordedQueue queues[MOST_RECORDED_QUEUES];
    size_t queue_count;
    LIST(RecordedEvent) events;
    QueueClock host;
} StepOrder;

typedef enum {
    SYNC_RECORD_EVENT,
    SYNC_QUEUE_WAITS,
    SYNC_HOST_WAITS_EVENT,
    SYNC_HOST_WAITS_QUEUE,
    SYNC_HOST_WAITS
} Sync;

void order_add_sync(Arena *arena, StepOrder *order, Sync kind, const AppQueue *queue, const void *event);
/* Returns the number of the step's queue. `after` gets the steps of other queues that it has to name. */
size_t order_add_step(StepOrder *order, const AppQueue *queue, uint32_t step, QueueClock *after);

#endif
