/* Streams and events. All of a device's streams share its queue, so waiting for an event needs no work of its own, and
 * a host function runs in the thread that issues it, once the queue has drained. */
#include <stdlib.h>

#include "runtime.h"

struct CUevent_st {
    unsigned flags;
    Context *context;
    cl_event marker;
    uint64_t issued;
    cudaStream_t captured_in;
    struct CUevent_st *next;
};

static cudaStream_t streams;
static cudaEvent_t events;

cudaError_t stream_find(cudaStream_t handle, cudaStream_t *stream) {
    *stream = NULL;
    if (!handle || handle == cudaStreamLegacy || handle == cudaStreamPerThread || handle == INTERNAL_STREAM)
        return cudaSuccess;
    for (*stream = streams; *stream && *stream != handle;)
        *stream = (*stream)->next;
    return *stream ? cudaSuccess : cudaErrorInvalidResourceHandle;
}

static Context *context_of(cudaStream_t stream) {
    return stream ? stream->context : context_current();
}

cudaError_t stream_check_own(cudaStream_t stream) {
    TRY(stream_find(stream, &stream));
    return context_of(stream) == context_current() ? cudaSuccess : cudaErrorInvalidResourceHandle;
}

bool streams_interrupt_capture(const Context *context, bool all) {
    bool has_any = false;
    for (cudaStream_t stream = streams; stream; stream = stream->next)
        if (stream->context == context && stream->began_capture && (all || stream->flags != cudaStreamNonBlocking)) {
            graph_invalidate(stream->capture);
            has_any = true;
        }
    return has_any;
}

cudaError_t stream_submit(cudaStream_t stream, Action *action, void *work, size_t work_bytes) {
    if ((!stream || stream == cudaStreamLegacy) && streams_interrupt_capture(context_current(), false))
        return cudaErrorStreamCaptureImplicit;
    TRY(stream_find(stream, &stream));
    if (!stream || !stream->capture)
        return action(context_of(stream), work);
    graph_add(stream->capture, action, work, work_bytes);
    return cudaSuccess;
}

void streams_leave_capture(cudaGraph_t graph) {
    for (cudaStream_t stream = streams; stream; stream = stream->next)
        if (stream->capture == graph)
            stream->capture = NULL, stream->began_capture = false;
    for (cudaEvent_t event = events; event; event = event->next) {
        cudaStream_t origin;
        if (stream_find(event->captured_in, &origin) || !origin || !origin->capture)
            event->captured_in = NULL;
    }
}

static cudaError_t create_stream(cudaStream_t *stream, unsigned flags) {
    if (!(*stream = malloc(sizeof **stream)))
        return cudaErrorMemoryAllocation;
    **stream = (struct CUstream_st){context_current(), .flags = flags, .next = streams};
    streams = *stream;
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

static cudaError_t destroy_stream(cudaStream_t stream) {
    for (cudaStream_t *link = &streams; *link; link = &(*link)->next)
        if (*link == stream) {
            *link = stream->next;
            free(stream);
            return cudaSuccess;
        }
    return cudaErrorInvalidResourceHandle;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
    return LOCKED(destroy_stream(stream));
}

/* Asks the stream's device, which need not be the calling thread's. */
static cudaError_t await_stream(cudaStream_t stream, cudaError_t (*ask)(Context *context)) {
    TRY(stream_find(stream, &stream));
    if (!stream || !stream->capture)
        return ask(context_of(stream));
    graph_invalidate(stream->capture);
    return cudaErrorStreamCaptureUnsupported;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
    return WITH_DEVICE(await_stream(stream, context_synchronize));
}

static cudaError_t check_opencl(Context *context, cl_int code, const char *doing) {
    Error err;
    return opencl_check(code, doing, &err) ? cudaSuccess : context_failure(context, &err);
}

static void drop_marker(cl_event *marker) {
    if (*marker)
        opencl.ReleaseEvent(*marker);
    *marker = NULL;
}

static cudaError_t place_marker(Context *context, cl_event *marker) {
    cl_command_queue queue = opencl_device(context->device)->queue;
    drop_marker(marker);
    TRY(check_opencl(context, opencl.EnqueueMarkerWithWaitList(queue, 0, NULL, marker), "record an event"));
    return check_opencl(context, opencl.Flush(queue), "record an event");
}

static cudaError_t poll_marker(Context *context, cl_event marker) {
    cl_int state;
    TRY(check_opencl(context,
                     opencl.GetEventInfo(marker, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state, &state, NULL),
                     "query an event"));
    return state > CL_COMPLETE ? cudaErrorNotReady : check_opencl(context, state, "finish the device's work");
}

static cudaError_t query_queue(Context *context) {
    if (context->completed == context->issued)
        return context->fault;
    if (context->probe_issued != context->issued)
        TRY(place_marker(context, &context->probe));
    context->probe_issued = context->issued;
    TRY(poll_marker(context, context->probe));
    return context_wait(context);
}

cudaError_t cudaStreamQuery(cudaStream_t stream) {
    return WITH_DEVICE(await_stream(stream, query_queue));
}

typedef struct {
    cudaStreamCallback_t callback;
    cudaHostFn_t function;
    cudaStream_t stream;
    void *data;
} HostCall;

static cudaError_t do_host_call(Context *context, void *work) {
    const HostCall *call = work;
    cudaError_t status = context_wait(context);
    if (call->callback)
        call->callback(call->stream, status, call->data);
    else if (!status)
        call->function(call->data);
    return cudaSuccess;
}

cudaError_t cudaStreamAddCallback(cudaStream_t stream, cudaStreamCallback_t callback, void *data, unsigned flags) {
    HostCall call = {.callback = callback, .stream = stream, .data = data};
    REQUIRE(callback && !flags);
    return WITH_DEVICE(stream_submit(stream, do_host_call, &call, sizeof call));
}

cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void *data) {
    HostCall call = {.function = function, .data = data};
    REQUIRE(function);
    return WITH_DEVICE(stream_submit(stream, do_host_call, &call, sizeof call));
}

/* Where the list of live events points at this one, or NULL. */
static cudaEvent_t *event_link(cudaEvent_t event) {
    cudaEvent_t *link = &events;
    while (*link && *link != event)
        link = &(*link)->next;
    return *link ? link : NULL;
}

#define WITH_EVENT(event, call) WITH_DEVICE(event_link(event) ? (call) : cudaErrorInvalidResourceHandle)

static cudaError_t create_event(cudaEvent_t *event, unsigned flags) {
    if (!(*event = malloc(sizeof **event)))
        return cudaErrorMemoryAllocation;
    **event = (struct CUevent_st){flags, context_current(), .next = events};
    events = *event;
    return cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags) {
    REQUIRE(event && flags < 2 * cudaEventInterprocess);
    if (flags & cudaEventInterprocess)
        return note_error(cudaErrorNotSupported);
    return WITH_DEVICE(create_event(event, flags));
}

cudaError_t cudaEventCreate(cudaEvent_t *event) {
    return cudaEventCreateWithFlags(event, cudaEventDefault);
}

static cudaError_t destroy_event(cudaEvent_t event) {
    *event_link(event) = event->next;
    drop_marker(&event->marker);
    free(event);
    return cudaSuccess;
}

void streams_forget(const Context *context) {
    for (cudaStream_t stream = streams, next; stream; stream = next) {
        next = stream->next;
        if (stream->context == context)
            destroy_stream(stream);
    }
    for (cudaEvent_t event = events, next; event; event = next) {
        next = event->next;
        if (event->context == context)
            destroy_event(event);
    }
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
    return WITH_EVENT(event, destroy_event(event));
}

static cudaError_t record_event(cudaEvent_t event, cudaStream_t stream) {
    TRY(stream_find(stream, &stream));
    if (context_of(stream) != event->context)
        return cudaErrorInvalidResourceHandle;
    event->captured_in = stream && stream->capture ? stream : NULL;
    event->issued = event->context->issued;
    drop_marker(&event->marker);
    return event->captured_in ? cudaSuccess : place_marker(event->context, &event->marker);
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
    return WITH_EVENT(event, record_event(event, stream));
}

static cudaError_t finish_event(cudaEvent_t event, bool may_block) {
    Context *context = event->context;
    if (event->captured_in)
        return cudaErrorCapturedEvent;
    if (!event->marker)
        return cudaSuccess;
    if (may_block)
        opencl.WaitForEvents(1, &event->marker); /* a failure shows in the wait below */
    TRY(poll_marker(context, event->marker));
    TRY(context->fault);
    /* Later work need not be waited for, unless it holds memory that the host may now expect to read. */
    bool must_drain = event->issued == context->issued || mirrors_are_away(context);
    return must_drain && event->issued > context->completed ? context_wait(context) : cudaSuccess;
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
    return WITH_EVENT(event, finish_event(event, false));
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
    return WITH_EVENT(event, finish_event(event, true));
}

static cudaError_t follow_event(cudaStream_t stream, cudaEvent_t event) {
    cudaStream_t origin;
    TRY(stream_find(stream, &stream));
    if (stream && !stream_find(event->captured_in, &origin) && origin && origin->capture)
        stream->capture = origin->capture;
    return event->context == context_of(stream) ? cudaSuccess : finish_event(event, true);
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags) {
    REQUIRE(!flags);
    return WITH_EVENT(event, follow_event(stream, event));
}

static cudaError_t event_time(cudaEvent_t event, cl_ulong *time_ns) {
    if (!event->marker || event->flags & cudaEventDisableTiming)
        return cudaErrorInvalidResourceHandle;
    TRY(poll_marker(event->context, event->marker));
    return check_opencl(
        event->context,
        opencl.GetEventProfilingInfo(event->marker, CL_PROFILING_COMMAND_END, sizeof *time_ns, time_ns, NULL),
        "time an event");
}

cudaError_t cudaEventElapsedTime(float *milliseconds, cudaEvent_t start, cudaEvent_t end) {
    cl_ulong start_ns, end_ns;
    REQUIRE(milliseconds);
    TRY(WITH_EVENT(start, event_time(start, &start_ns)));
    TRY(WITH_EVENT(end, event_time(end, &end_ns)));
    if (start->context != end->context)
        return note_error(cudaErrorInvalidResourceHandle);
    *milliseconds = (float)((double)(int64_t)(end_ns - start_ns) / 1e6);
    return cudaSuccess;
}
