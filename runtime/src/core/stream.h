/* Streams and events. A stream's work goes to its queue, or while it captures to a graph. */
#ifndef LATHE_RUNTIME_CORE_STREAM_H
#define LATHE_RUNTIME_CORE_STREAM_H

#include "core/graph.h"

struct CUstream_st {
    Context *context;
    unsigned flags;
    WorkQueue *queue; /* NULL until it has work */
    cudaGraph_t capture;
    bool began_capture; /* rather than joining one through an event */
    struct CUstream_st *next;
};

struct CUevent_st {
    Context *context;
    unsigned flags;
    DeviceEvent *marker;
    WorkQueue *queue;        /* NULL unless it has been recorded on one */
    uint64_t issued;         /* the queue's count at that time */
    cudaGraph_t captured_in; /* where it was recorded instead */
    struct CUevent_st *next;
};

cudaStream_t stream_new(Context *context, unsigned flags);
cudaError_t stream_free(cudaStream_t stream);
/* Checks a handle of the program's. Gives NULL for the default streams. */
cudaError_t stream_find(cudaStream_t handle, cudaStream_t *stream);
/* These two take what stream_find gave. */
Context *stream_context(cudaStream_t stream);
/* The stream's queue, once that waits for all that the stream's next work must. */
cudaError_t stream_queue(cudaStream_t stream, WorkQueue **queue);
/* After a stream's queue has been given work. */
void stream_note_work(cudaStream_t stream);

/* Refuses a stream of another device than the calling thread's. */
cudaError_t stream_check_own(cudaStream_t handle);
cudaError_t stream_submit(cudaStream_t handle, StreamAction *action, const void *work, size_t work_bytes);

/* Invalidates the captures that work on the default stream would have to wait for, or with `all` every one of the
 * device. Returns whether there were any. */
bool streams_interrupt_capture(const Context *context, bool all);
void streams_leave_capture(cudaGraph_t graph);

cudaError_t event_new(Context *context, unsigned flags, cudaEvent_t *event);
bool event_exists(cudaEvent_t event);
void event_free(cudaEvent_t event);

/* Destroys the streams and events of a device. */
void streams_forget(const Context *context);

#endif
