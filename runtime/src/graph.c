/* Graphs: work in the order that it was captured or added, kept to be done again. A node can only depend on earlier
 * ones, so that order honours every dependency. A node's handle is its number from 1, and an executable graph is a
 * copy. */
#include <stdlib.h>

#include "runtime.h"

typedef struct {
    Action *action; /* NULL for an empty node */
    void *work;
    size_t work_bytes;
} Step;

struct CUgraph_st {
    Arena arena;
    LIST(Step) steps;
    bool is_invalid;
};

void graph_add(cudaGraph_t graph, Action *action, const void *work, size_t work_bytes) {
    LIST_PUSH(&graph->arena, graph->steps, (Step){action, arena_copy(&graph->arena, work, work_bytes), work_bytes});
}

void graph_invalidate(cudaGraph_t graph) {
    graph->is_invalid = true;
}

cudaError_t cudaGraphCreate(cudaGraph_t *graph, unsigned flags) {
    REQUIRE(graph && !flags);
    return (*graph = calloc(1, sizeof **graph)) ? cudaSuccess : note_error(cudaErrorMemoryAllocation);
}

static void add_steps(cudaGraph_t to, cudaGraph_t from) {
    LIST_EACH (step, from->steps)
        graph_add(to, step->action, step->work, step->work_bytes);
}

cudaError_t cudaGraphClone(cudaGraph_t *clone, cudaGraph_t graph) {
    REQUIRE(graph);
    TRY(cudaGraphCreate(clone, 0));
    add_steps(*clone, graph);
    return cudaSuccess;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
    REQUIRE(graph);
    arena_free(&graph->arena);
    free(graph);
    return cudaSuccess;
}

cudaError_t cudaGraphGetNodes(cudaGraph_t graph, cudaGraphNode_t *nodes, size_t *count) {
    REQUIRE(graph && count);
    for (size_t i = 0; nodes && i < *count; i++)
        nodes[i] = i < graph->steps.count ? (cudaGraphNode_t)(i + 1) : NULL;
    *count = nodes ? MIN(*count, graph->steps.count) : graph->steps.count;
    return cudaSuccess;
}

/* A node is added by issuing its work to a stream that captures into the graph. */
static cudaError_t begin_node(__LATHE_NEW_NODE, cudaStream_t *stream) {
    REQUIRE(node && graph && (after || !after_count));
    for (size_t i = 0; i < after_count; i++)
        REQUIRE(after[i] && (size_t)after[i] <= graph->steps.count);
    TRY(cudaStreamCreate(stream));
    (*stream)->capture = graph;
    *node = (cudaGraphNode_t)(graph->steps.count + 1);
    return cudaSuccess;
}

static cudaError_t end_node(cudaGraphNode_t node, cudaStream_t stream, cudaError_t error) {
    if (!error && stream->capture->steps.count < (size_t)node)
        graph_add(stream->capture, NULL, "", 0);
    cudaStreamDestroy(stream);
    return error;
}

#define ADD_NODE(issue)                                                                                                \
    cudaStream_t stream;                                                                                               \
    TRY(begin_node(node, graph, after, after_count, &stream));                                                         \
    return end_node(*node, stream, issue)

cudaError_t cudaGraphAddEmptyNode(__LATHE_NEW_NODE) {
    ADD_NODE(cudaSuccess);
}

cudaError_t cudaGraphAddKernelNode(__LATHE_NEW_NODE, const struct cudaKernelNodeParams *launch) {
    REQUIRE(launch && !launch->extra);
    ADD_NODE(cudaLaunchKernel(launch->func, launch->gridDim, launch->blockDim, launch->kernelParams,
                              launch->sharedMemBytes, stream));
}

cudaError_t cudaGraphAddMemcpyNode(__LATHE_NEW_NODE, const struct cudaMemcpy3DParms *copy) {
    ADD_NODE(cudaMemcpy3DAsync(copy, stream));
}

cudaError_t cudaGraphAddMemcpyNode1D(__LATHE_NEW_NODE, void *to, const void *from, size_t size,
                                     enum cudaMemcpyKind kind) {
    ADD_NODE(cudaMemcpyAsync(to, from, size, kind, stream));
}

cudaError_t cudaGraphAddMemsetNode(__LATHE_NEW_NODE, const struct cudaMemsetParams *fill) {
    REQUIRE(fill && (fill->elementSize == 1 || fill->elementSize == 2 || fill->elementSize == 4));
    struct cudaExtent extent = {fill->width * fill->elementSize, fill->height, 1};
    uint32_t pattern = fill->value & UINT32_MAX >> (32 - 8 * fill->elementSize);
    ADD_NODE(WITH_DEVICE(fill_box((Pitched){fill->dst, fill->pitch}, extent, pattern, fill->elementSize, stream)));
}

cudaError_t cudaGraphAddHostNode(__LATHE_NEW_NODE, const struct cudaHostNodeParams *call) {
    REQUIRE(call);
    ADD_NODE(cudaLaunchHostFunc(stream, call->fn, call->userData));
}

/* The child's nodes follow an empty one, which stands for them all. */
cudaError_t cudaGraphAddChildGraphNode(__LATHE_NEW_NODE, cudaGraph_t child) {
    REQUIRE(node && graph && child && child != graph);
    TRY(cudaGraphAddEmptyNode(node, graph, after, after_count));
    add_steps(graph, child);
    return cudaSuccess;
}

cudaError_t cudaGraphAddDependencies(cudaGraph_t graph, const cudaGraphNode_t *from, const cudaGraphNode_t *to,
                                     size_t count) {
    REQUIRE(graph && (!count || (from && to)));
    for (size_t i = 0; i < count; i++) {
        REQUIRE(from[i] && to[i] && from[i] != to[i] && MAX((size_t)from[i], (size_t)to[i]) <= graph->steps.count);
        if ((size_t)from[i] > (size_t)to[i])
            return note_error(
                report(cudaErrorNotSupported, "a graph's node cannot depend on one that was added after it"));
    }
    return cudaSuccess;
}

static cudaError_t begin_capture(cudaStream_t stream) {
    TRY(stream_find(stream, &stream));
    if (!stream)
        return cudaErrorStreamCaptureUnsupported;
    if (stream->capture)
        return cudaErrorIllegalState;
    TRY(cudaGraphCreate(&stream->capture, 0));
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
    cudaGraphDestroy(*graph);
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
    REQUIRE(!flags);
    return cudaGraphClone((cudaGraph_t *)executable, graph);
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
    TRY(stream_check_own(stream));
    TRY(stream_find(stream, &stream));
    if (stream && stream->capture)
        return cudaErrorStreamCaptureUnsupported;
    LIST_EACH (step, graph->steps)
        TRY(step->action ? step->action(context_current(), step->work) : cudaSuccess);
    return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
    REQUIRE(executable);
    return WITH_DEVICE(replay((cudaGraph_t)executable, stream));
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
    return cudaGraphDestroy((cudaGraph_t)executable);
}
