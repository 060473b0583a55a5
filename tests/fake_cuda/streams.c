/* Streams and events, as simulated clocks. A stream's clock is the time at which its latest work ends. */
#include "fake.h"

struct CuStream {
    uint64_t ready_ns;
    bool is_blocking; /* it takes turns with the legacy default stream */
};

struct CuEvent {
    uint64_t time_ns; /* 0 until it is recorded */
    bool has_timing;
};

static struct CuStream legacy_stream;
static _Thread_local struct CuStream thread_stream = {.is_blocking = true};

/* The host takes no time of its own, and moves on only by waiting. */
static uint64_t host_ns = 1000000;
static uint64_t blocking_streams_ready_ns, device_ready_ns;

static CuStream resolve(CuStream stream) {
    if ((uintptr_t)stream == CU_STREAM_PER_THREAD)
        return &thread_stream;
    return (uintptr_t)stream < CU_STREAM_PER_THREAD ? &legacy_stream : stream;
}

/* When the stream's next piece of work can start. */
static uint64_t next_start_ns(CuStream stream) {
    uint64_t start_ns = MAX(host_ns, stream->ready_ns);
    if (stream == &legacy_stream)
        return MAX(start_ns, blocking_streams_ready_ns);
    return stream->is_blocking ? MAX(start_ns, legacy_stream.ready_ns) : start_ns;
}

static void advance(CuStream stream, uint64_t ready_ns) {
    stream->ready_ns = ready_ns;
    device_ready_ns = MAX(device_ready_ns, ready_ns);
    if (stream->is_blocking)
        blocking_streams_ready_ns = MAX(blocking_streams_ready_ns, ready_ns);
}

void stream_add_work(CuStream stream, int activity_kind, const char *symbol, uint64_t duration_ns) {
    stream = resolve(stream);
    uint64_t start_ns = next_start_ns(stream);
    advance(stream, start_ns + duration_ns);
    cupti_show_work(activity_kind, symbol, start_ns, start_ns + duration_ns);
}

CuResult stream_wait(CuStream stream) {
    host_ns = next_start_ns(resolve(stream));
    return fake_fault;
}

ENTRY_WITHOUT_PARAMETERS(cuCtxSynchronize) {
    host_ns = MAX(host_ns, device_ready_ns);
    return fake_fault;
}

ENTRY(cuStreamCreate, (CuStream *, stream), (unsigned, flags)) {
    *stream = NEW(&fake_arena, struct CuStream);
    (*stream)->is_blocking = !(flags & CU_STREAM_NON_BLOCKING);
    return CUDA_SUCCESS;
}

ENTRY(cuStreamDestroy_v2, (CuStream, stream)) {
    return resolve(stream) == stream ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

ENTRY(cuStreamSynchronize, (CuStream, stream)) {
    return stream_wait(stream);
}

ENTRY(cuStreamIsCapturing, (CuStream, stream), (int *, status)) {
    *status = stream_is_captured(stream);
    return CUDA_SUCCESS;
}

ENTRY(cuStreamGetFlags, (CuStream, stream), (unsigned *, flags)) {
    *flags = resolve(stream)->is_blocking ? 0 : CU_STREAM_NON_BLOCKING;
    return CUDA_SUCCESS;
}

ENTRY(cuStreamWaitEvent, (CuStream, stream), (CuEvent, event), (unsigned, flags)) {
    stream = resolve(stream);
    advance(stream, MAX(next_start_ns(stream), event->time_ns));
    return CUDA_SUCCESS;
}

ENTRY(cuEventCreate, (CuEvent *, event), (unsigned, flags)) {
    *event = NEW(&fake_arena, struct CuEvent);
    (*event)->has_timing = !(flags & CU_EVENT_DISABLE_TIMING);
    return CUDA_SUCCESS;
}

ENTRY(cuEventDestroy_v2, (CuEvent, event)) {
    return CUDA_SUCCESS;
}

ENTRY(cuEventRecord, (CuEvent, event), (CuStream, stream)) {
    event->time_ns = next_start_ns(resolve(stream));
    return CUDA_SUCCESS;
}

ENTRY(cuEventSynchronize, (CuEvent, event)) {
    host_ns = MAX(host_ns, event->time_ns);
    return fake_fault;
}

ENTRY(cuEventElapsedTime, (float *, milliseconds), (CuEvent, start), (CuEvent, end)) {
    if (!start->has_timing || !end->has_timing || !start->time_ns || !end->time_ns)
        return CUDA_ERROR_INVALID_HANDLE;
    if (MAX(start->time_ns, end->time_ns) > host_ns)
        return CUDA_ERROR_NOT_READY;

    *milliseconds = (float)(((double)end->time_ns - (double)start->time_ns) / 1e6);
    return CUDA_SUCCESS;
}
