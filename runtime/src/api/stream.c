/* Streams and events. A host function runs in the thread that issues it, once its stream's earlier work is done. */
#include "core/stream.h"
#include "core/entry.h"
#include "core/mirror.h"
#include "core/wait.h"
#include "core/watcher.h"

static cudaError_t create_stream(cudaStream_t *stream, unsigned flags) {
    *stream = stream_new(context_current(), flags);
    return cudaSuccess;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned flags) {
    REQUIRE(stream && flags <= cudaStreamNonBlocking);
    return WITH_DEVICE(create_stream(stream, flags));
}

cudaError_t cudaStreamCreate(cudaStream_t *stream) {
    return cudaStreamCreateWithFlags(stream, cudaStreamDefault);
}

cudaError_t cudaStreamCreateWithPriority(cudaStream_t *stream, unsigned flags, int priority) {
    (void)priority; /* CUDA clamps it to the device's range, which here has only 0 */
    return cudaStreamCreateWithFlags(stream, flags);
}

cudaError_t cudaStreamGetFlags(cudaStream_t stream, unsigned *flags) {
    REQUIRE(flags);
    TRY(LOCKED(stream_find(stream, &stream)));
    *flags = stream ? stream->flags : cudaStreamDefault;
    return cudaSuccess;
}

cudaError_t cudaStreamGetPriority(cudaStream_t stream, int *priority) {
    REQUIRE(priority);
    *priority = 0;
    return LOCKED(stream_find(stream, &stream));
}

/* As on a GPU whose L2 cache cannot keep data, there is no window to set and nothing to reset. */
cudaError_t cudaStreamSetAttribute(cudaStream_t stream, cudaStreamAttrID attribute, const cudaStreamAttrValue *value) {
    REQUIRE(attribute == cudaStreamAttributeAccessPolicyWindow && value && !value->accessPolicyWindow.num_bytes);
    return LOCKED(stream_find(stream, &stream));
}

cudaError_t cudaCtxResetPersistingL2Cache(void) {
    return WITH_DEVICE(cudaSuccess);
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
    return LOCKED(stream_free(stream));
}

/* The stream's device need not be the calling thread's. */
static cudaError_t await_stream(cudaStream_t handle, bool may_block) {
    cudaStream_t stream;
    TRY(stream_find(handle, &stream));
    if (stream && stream->capture) {
        stream->capture->is_invalid = true;
        return cudaErrorStreamCaptureUnsupported;
    }

    Context *context = stream_context(stream);
    WorkQueue *queue;
    TRY(stream_queue(stream, &queue));
    if (may_block)
        wait_unlocked(context, queue);
    else
        TRY(queue_poll(context, queue));
    return wait_for_queue(context, queue);
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
    return WAITING(await_stream(stream, true));
}

cudaError_t cudaStreamQuery(cudaStream_t stream) {
    return WITH_DEVICE(await_stream(stream, false));
}

typedef struct {
    cudaStreamCallback_t callback;
    cudaHostFn_t function;
    cudaStream_t stream;
    void *data;
} StreamHostCall;

static cudaError_t do_host_call(Context *context, WorkQueue *queue, const void *work) {
    const StreamHostCall *call = work;
    cudaError_t status = wait_for_queue(context, queue);
    if (call->callback)
        call->callback(call->stream, status, call->data);
    else if (!status)
        call->function(call->data);
    return cudaSuccess;
}

cudaError_t cudaStreamAddCallback(cudaStream_t stream, cudaStreamCallback_t callback, void *data, unsigned flags) {
    StreamHostCall call = {.callback = callback, .stream = stream, .data = data};
    REQUIRE(callback && !flags);
    return WITH_DEVICE(stream_submit(stream, do_host_call, &call, sizeof call));
}

cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void *data) {
    StreamHostCall call = {.function = function, .data = data};
    REQUIRE(function);
    return WITH_DEVICE(stream_submit(stream, do_host_call, &call, sizeof call));
}

#define WITH_EVENT(event, call) WITH_DEVICE(event_exists(event) ? (call) : cudaErrorInvalidResourceHandle)

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags) {
    REQUIRE(event && flags < 2 * cudaEventInterprocess);
    if (flags & cudaEventInterprocess)
        return note_error(cudaErrorNotSupported);
    return WITH_DEVICE(event_new(context_current(), flags, event));
}

cudaError_t cudaEventCreate(cudaEvent_t *event) {
    return cudaEventCreateWithFlags(event, cudaEventDefault);
}

static cudaError_t destroy_event(cudaEvent_t event) {
    event_free(event);
    return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
    return WITH_EVENT(event, destroy_event(event));
}

static cudaError_t record_event(cudaEvent_t event, cudaStream_t handle) {
    cudaStream_t stream;
    TRY(stream_find(handle, &stream));
    if (stream_context(stream) != event->context)
        return cudaErrorInvalidResourceHandle;

    event->queue = NULL;
    event->captured_in = stream ? stream->capture : NULL;
    if (event->captured_in)
        return cudaSuccess;

    Error err;
    Device *device = event->context->device;
    TRY(stream_queue(stream, &event->queue));
    event->issued = event->queue->issued;
    if (!device->backend->record_event(device, event->queue->handle, event->marker, &err))
        return context_failure(event->context, &err);
    return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
    return WITH_EVENT(event, record_event(event, stream));
}

cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream, unsigned flags) {
    REQUIRE(flags == cudaEventRecordDefault);
    return cudaEventRecord(event, stream);
}

static cudaError_t poll_event(cudaEvent_t event, bool may_block) {
    /* A wait skips an idle queue, and so its markers, which the program takes to be done as well. */
    if (event->issued <= event->queue->completed && !event->context->is_adopted)
        may_block = true;

    Device *device = event->context->device;
    bool is_done;
    Error err;
    if (!device->backend->poll_event(device, event->marker, may_block, &is_done, &err))
        return context_failure(event->context, &err);
    return is_done ? event->context->fault : cudaErrorNotReady;
}

static cudaError_t await_event(cudaEvent_t event, bool may_block) {
    WorkQueue *queue = event->queue;
    if (event->captured_in)
        return cudaErrorCapturedEvent;
    if (!queue)
        return cudaSuccess;
    TRY(poll_event(event, may_block));

    /* Later work need not be waited for, unless it holds memory that the host may now expect to read. */
    bool must_drain = event->issued == queue->issued || mirrors_are_away(event->context);
    if (must_drain && event->issued > queue->completed)
        return wait_for_queue(event->context, queue);
    return cudaSuccess;
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
    return WITH_EVENT(event, await_event(event, false));
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
    return WITH_EVENT(event, await_event(event, true));
}

static cudaError_t follow_event(cudaStream_t handle, cudaEvent_t event) {
    cudaStream_t stream;
    TRY(stream_find(handle, &stream));
    if (stream && event->captured_in)
        stream->capture = event->captured_in;
    if (!event->queue)
        return cudaSuccess;

    /* A graph cannot hold the wait, and a queue cannot wait for another device. */
    Context *context = stream_context(stream);
    if ((stream && stream->capture) || event->context != context)
        return await_event(event, true);

    WorkQueue *queue;
    TRY(stream_queue(stream, &queue));
    if (queue == event->queue || event->issued <= event->queue->completed)
        return cudaSuccess;

    Error err;
    if (!context->device->backend->wait_event(context->device, queue->handle, event->marker, &err))
        return context_failure(context, &err);
    note_work(queue);
    queue->kernels_issued = queue->issued; /* it may now be held up by one */
    stream_note_work(stream);
    return cudaSuccess;
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags) {
    REQUIRE(!flags);
    return WITH_EVENT(event, follow_event(stream, event));
}

static cudaError_t event_time(cudaEvent_t event, uint64_t *time_ns) {
    if (!event->queue || event->flags & cudaEventDisableTiming)
        return cudaErrorInvalidResourceHandle;
    TRY(poll_event(event, false));

    Error err;
    Device *device = event->context->device;
    if (!device->backend->event_time(device, event->marker, time_ns, &err))
        return context_failure(event->context, &err);
    return cudaSuccess;
}

cudaError_t cudaEventElapsedTime(float *milliseconds, cudaEvent_t start, cudaEvent_t end) {
    uint64_t start_ns, end_ns;
    REQUIRE(milliseconds);
    TRY(WITH_EVENT(start, event_time(start, &start_ns)));
    TRY(WITH_EVENT(end, event_time(end, &end_ns)));

    if (start->context != end->context)
        return note_error(cudaErrorInvalidResourceHandle);

    *milliseconds = (float)((double)(int64_t)(end_ns - start_ns) / 1e6);
    return cudaSuccess;
}
