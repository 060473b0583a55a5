#include "core/stream.h"

#include <stdlib.h>

#include "core/queue.h"

static cudaStream_t streams;
static cudaEvent_t events;

cudaStream_t stream_new(Context *context, unsigned flags) {
    cudaStream_t stream = must_allocate(sizeof *stream);
    *stream = (struct CUstream_st){context, flags, .next = streams};
    streams = stream;
    return stream;
}

cudaError_t stream_free(cudaStream_t stream) {
    cudaStream_t *link = &streams;
    while (*link && *link != stream)
        link = &(*link)->next;
    if (!*link)
        return cudaErrorInvalidResourceHandle;

    *link = stream->next;
    if (stream->queue)
        stream->queue->stream_count--;
    free(stream);
    return cudaSuccess;
}

cudaError_t stream_find(cudaStream_t handle, cudaStream_t *stream) {
    *stream = NULL;
    if (!handle || handle == cudaStreamLegacy || handle == cudaStreamPerThread)
        return cudaSuccess;

    *stream = streams;
    while (*stream && *stream != handle)
        *stream = (*stream)->next;
    return *stream ? cudaSuccess : cudaErrorInvalidResourceHandle;
}

Context *stream_context(cudaStream_t stream) {
    return stream ? stream->context : context_current();
}

cudaError_t stream_queue(cudaStream_t stream, WorkQueue **queue) {
    Context *context = stream_context(stream);
    if (stream && !stream->queue)
        TRY(queue_assign(context, &stream->queue));

    *queue = stream ? stream->queue : queue_main(context);
    return queue_order_with_default(context, *queue, !stream || stream->flags != cudaStreamNonBlocking);
}

void stream_note_work(cudaStream_t stream) {
    if (stream && stream->flags != cudaStreamNonBlocking)
        stream->queue->blocking_issued = stream->queue->issued;
}

cudaError_t stream_check_own(cudaStream_t handle) {
    cudaStream_t stream;
    TRY(stream_find(handle, &stream));
    return stream_context(stream) == context_current() ? cudaSuccess : cudaErrorInvalidResourceHandle;
}

cudaError_t stream_submit(cudaStream_t handle, StreamAction *action, const void *work, size_t work_bytes) {
    if ((!handle || handle == cudaStreamLegacy) && streams_interrupt_capture(context_current(), false))
        return cudaErrorStreamCaptureImplicit;

    cudaStream_t stream;
    TRY(stream_find(handle, &stream));
    if (stream && stream->capture) {
        graph_add_step(stream->capture, (GraphStep){action, work, work_bytes});
        return cudaSuccess;
    }

    WorkQueue *queue;
    TRY(stream_queue(stream, &queue));
    cudaError_t error = action(stream_context(stream), queue, work);
    stream_note_work(stream);
    return error;
}

bool streams_interrupt_capture(const Context *context, bool all) {
    bool has_any = false;
    for (cudaStream_t stream = streams; stream; stream = stream->next) {
        if (stream->context != context || !stream->began_capture || (!all && stream->flags == cudaStreamNonBlocking))
            continue;
        stream->capture->is_invalid = true;
        has_any = true;
    }
    return has_any;
}

void streams_leave_capture(cudaGraph_t graph) {
    for (cudaStream_t stream = streams; stream; stream = stream->next) {
        if (stream->capture != graph)
            continue;
        stream->capture = NULL;
        stream->began_capture = false;
    }

    for (cudaEvent_t event = events; event; event = event->next)
        if (event->captured_in == graph)
            event->captured_in = NULL;
}

cudaError_t event_new(Context *context, unsigned flags, cudaEvent_t *event) {
    Error err;
    DeviceEvent *marker = context->device->backend->create_event(context->device, &err);
    if (!marker)
        return report_error(cudaErrorMemoryAllocation, &err);

    *event = must_allocate(sizeof **event);
    **event = (struct CUevent_st){context, flags, marker, .next = events};
    events = *event;
    return cudaSuccess;
}

/* Where the list of live events points at this one, or else the list's end. */
static cudaEvent_t *event_link(cudaEvent_t event) {
    cudaEvent_t *link = &events;
    while (*link && *link != event)
        link = &(*link)->next;
    return link;
}

bool event_exists(cudaEvent_t event) {
    return *event_link(event) != NULL;
}

void event_free(cudaEvent_t event) {
    Device *device = event->context->device;
    device->backend->release_event(device, event->marker);

    *event_link(event) = event->next;
    free(event);
}

void streams_forget(const Context *context) {
    for (cudaStream_t stream = streams, next; stream; stream = next) {
        next = stream->next;
        if (stream->context == context)
            stream_free(stream);
    }

    for (cudaEvent_t event = events, next; event; event = next) {
        next = event->next;
        if (event->context == context)
            event_free(event);
    }
}
