/* Graphs that are captured from streams: the work in the order that it was issued, kept to be done again. */
#include <stdlib.h>

#include "runtime.h"

typedef struct {
    Action *action;
    void *work;
} Step;

/* An executable graph is another reference to its graph, which cannot change once it is captured. */
struct CUgraph_st {
    Arena arena;
    LIST(Step) steps;
    unsigned references;
    bool is_invalid;
};

void graph_add(cudaGraph_t graph, Action *action, const void *work, size_t work_bytes) {
    LIST_PUSH(&graph->arena, graph->steps, (Step){action, arena_copy(&graph->arena, work, work_bytes)});
}

void graph_invalidate(cudaGraph_t graph) {
    graph->is_invalid = true;
}

static cudaError_t release(cudaGraph_t graph) {
    REQUIRE(graph);
    if (!--graph->references) {
        arena_free(&graph->arena);
        free(graph);
    }
    return cudaSuccess;
}

static cudaError_t begin_capture(cudaStream_t stream) {
    TRY(stream_find(stream, &stream));
    if (!stream)
        return cudaErrorStreamCaptureUnsupported;
    if (stream->capture)
        return cudaErrorIllegalState;
    if (!(stream->capture = calloc(1, sizeof *stream->capture)))
        return cudaErrorMemoryAllocation;
    stream->capture->references = 1;
    stream->began_capture = true;
    return cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, enum cudaStreamCaptureMode mode) {
    REQUIRE(mode <= cudaStreamCaptureModeRelaxed);
    return WITH_DEVICE(begin_capture(stream));
}

static cudaError_t end_capture(cudaStream_t stream, cudaGraph_t *graph) {
    TRY(stream_find(stream, &stream));
    if (!stream || !stream->began_capture)
        return cudaErrorIllegalState;
    *graph = stream->capture;
    streams_leave_capture(*graph);
    if (!(*graph)->is_invalid)
        return cudaSuccess;
    release(*graph);
    *graph = NULL;
    return cudaErrorStreamCaptureInvalidated;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *graph) {
    REQUIRE(graph);
    return WITH_DEVICE(end_capture(stream, graph));
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, enum cudaStreamCaptureStatus *status) {
    REQUIRE(status);
    TRY(LOCKED(stream_find(stream, &stream)));
    *status = !stream || !stream->capture   ? cudaStreamCaptureStatusNone
              : stream->capture->is_invalid ? cudaStreamCaptureStatusInvalidated
                                            : cudaStreamCaptureStatusActive;
    return cudaSuccess;
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t *executable, cudaGraph_t graph, unsigned long long flags) {
    REQUIRE(executable && graph && !flags);
    *executable = (cudaGraphExec_t)graph;
    return LOCKED((graph->references++, cudaSuccess));
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t *executable, cudaGraph_t graph, cudaGraphNode_t *failed_node,
                                 char *log, size_t log_size) {
    if (failed_node)
        *failed_node = NULL;
    if (log && log_size)
        *log = '\0';
    return cudaGraphInstantiateWithFlags(executable, graph, 0);
}

static cudaError_t replay(cudaGraph_t graph, cudaStream_t stream) {
    TRY(stream_find(stream, &stream));
    if (stream && stream->capture)
        return cudaErrorStreamCaptureUnsupported;
    LIST_EACH (step, graph->steps)
        TRY(step->action(context_current(), step->work));
    return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
    REQUIRE(executable);
    return WITH_DEVICE(replay((cudaGraph_t)executable, stream));
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
    return LOCKED(release(graph));
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
    return cudaGraphDestroy((cudaGraph_t)executable);
}
