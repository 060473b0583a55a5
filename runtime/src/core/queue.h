/* A device's queues. The default stream is the main queue. Other streams get one each, and share them once there are
 * more streams than queues; that only adds order, as a GPU's limited connections do. Counting each queue's work tells
 * when an event or a wait is needed, and when it can be left out. */
#ifndef LATHE_RUNTIME_CORE_QUEUE_H
#define LATHE_RUNTIME_CORE_QUEUE_H

#include "core/context.h"

static inline WorkQueue *queue_main(Context *context) {
    return &context->queues[0];
}

static inline bool queue_is_busy(const WorkQueue *queue) {
    return queue->completed != queue->issued;
}

/* The queue for a new stream, which the caller gives back by lowering its `stream_count`. */
cudaError_t queue_assign(Context *context, WorkQueue **queue);
/* Releases the queues' events. */
void queues_close(Context *context);

/* Makes a queue's later work wait for all that another has been given. */
cudaError_t queue_follow(Context *context, WorkQueue *queue, WorkQueue *other);
/* Comes before a stream's work. The default stream and the blocking streams wait for each other. */
cudaError_t queue_order_with_default(Context *context, WorkQueue *queue, bool is_blocking);

bool queues_are_busy(const Context *context, const WorkQueue *except);
/* cudaErrorNotReady while the queue has work. */
cudaError_t queue_poll(Context *context, WorkQueue *queue);
/* These wait, but leave mirrored memory on the device; see wait.h. */
cudaError_t queue_finish(Context *context, WorkQueue *queue);
cudaError_t queues_finish(Context *context);

#endif
