#include "core/queue.h"
#include "core/watcher.h"

cudaError_t queue_assign(Context *context, WorkQueue **queue) {
    WorkQueue *least_used = queue_main(context);
    for (unsigned i = 1; i < context->queue_count; i++)
        if (i == 1 || context->queues[i].stream_count < least_used->stream_count)
            least_used = &context->queues[i];

    bool is_free = least_used->handle && !least_used->stream_count && !queue_is_busy(least_used);
    if (!is_free && !context->has_one_queue && context->queue_count < MAX_QUEUES) {
        Error err;
        least_used = &context->queues[context->queue_count];
        least_used->handle = context->device->backend->create_queue(context->device, &err);
        if (!least_used->handle)
            return report_error(cudaErrorMemoryAllocation, &err);
        context->queue_count++;
    }

    least_used->stream_count++;
    *queue = least_used;
    return cudaSuccess;
}

void queues_close(Context *context) {
    for (unsigned i = 0; i < context->queue_count; i++)
        if (context->queues[i].tail)
            context->device->backend->release_event(context->device, context->queues[i].tail);
}

static cudaError_t record_tail(Context *context, WorkQueue *queue) {
    Device *device = context->device;
    if (queue->tail_issued == queue->issued)
        return cudaSuccess;

    Error err;
    if (!queue->tail)
        queue->tail = device->backend->create_event(device, &err);
    if (!queue->tail || !device->backend->record_event(device, queue->handle, queue->tail, &err))
        return context_failure(context, &err);
    queue->tail_issued = queue->issued;
    return cudaSuccess;
}

cudaError_t queue_follow(Context *context, WorkQueue *queue, WorkQueue *other) {
    if (other == queue || !queue_is_busy(other))
        return cudaSuccess;
    TRY(record_tail(context, other));

    Error err;
    if (!context->device->backend->wait_event(context->device, queue->handle, other->tail, &err))
        return context_failure(context, &err);
    queue->issued++;
    return cudaSuccess;
}

static cudaError_t follow_blocking_streams(Context *context) {
    for (unsigned i = 1; i < context->queue_count; i++) {
        WorkQueue *other = &context->queues[i];
        if (other->blocking_issued <= MAX(other->seen_by_main, other->completed))
            continue;

        TRY(queue_follow(context, queue_main(context), other));
        other->seen_by_main = other->issued;
        queue_main(context)->kernels_issued = queue_main(context)->issued; /* it may now be held up by one */
    }
    return cudaSuccess;
}

cudaError_t queue_order_with_default(Context *context, WorkQueue *queue, bool is_blocking) {
    WorkQueue *main_queue = queue_main(context);
    if (queue == main_queue)
        return follow_blocking_streams(context);

    /* Programs count on a cudaMemset being over by the time that any stream starts, since on a GPU it is. Waiting for
     * it is harmless unless it is held up by a kernel, which might be waiting for this stream. */
    bool main_has_kernels = main_queue->kernels_issued > main_queue->completed;
    if (queue->seen_of_main == main_queue->issued || (!is_blocking && main_has_kernels))
        return cudaSuccess;

    queue->seen_of_main = main_queue->issued;
    return queue_follow(context, queue, main_queue);
}

bool queues_are_busy(const Context *context, const WorkQueue *except) {
    for (unsigned i = 0; i < context->queue_count; i++)
        if (&context->queues[i] != except && queue_is_busy(&context->queues[i]))
            return true;
    return false;
}

cudaError_t queue_poll(Context *context, WorkQueue *queue) {
    if (!queue_is_busy(queue))
        return cudaSuccess;
    TRY(record_tail(context, queue));

    Error err;
    bool is_done;
    if (!context->device->backend->poll_event(context->device, queue->tail, false, &is_done, &err))
        return context_failure(context, &err);
    return is_done ? cudaSuccess : cudaErrorNotReady;
}

cudaError_t queue_finish(Context *context, WorkQueue *queue) {
    if (!queue_is_busy(queue))
        return context->fault;
    watcher_flush();
    queue->completed = queue->issued;

    Error err;
    if (!context->device->backend->finish_queue(context->device, queue->handle, &err))
        return context_failure(context, &err);
    if (watcher)
        watcher->after_wait(false);
    return context->fault;
}

cudaError_t queues_finish(Context *context) {
    for (unsigned i = 0; i < context->queue_count; i++)
        queue_finish(context, &context->queues[i]);

    context->has_host_transfers = false;
    return context->fault;
}
