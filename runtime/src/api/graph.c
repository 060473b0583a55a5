/* Graphs, built node by node or captured. An executable graph is a sorted copy. */
#include <stdlib.h>

#include "core/entry.h"
#include "core/stream.h"
#include "core/transfer.h"

cudaError_t cudaGraphCreate(cudaGraph_t *graph, unsigned flags) {
    REQUIRE(graph && !flags);
    *graph = graph_new();
    return cudaSuccess;
}

cudaError_t cudaGraphClone(cudaGraph_t *clone, cudaGraph_t graph) {
    REQUIRE(clone && graph);
    *clone = graph_clone(graph);
    return cudaSuccess;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
    REQUIRE(graph);
    graph_free(graph);
    return cudaSuccess;
}

cudaError_t cudaGraphGetNodes(cudaGraph_t graph, cudaGraphNode_t *nodes, size_t *count) {
    REQUIRE(graph && count);
    for (size_t i = 0; nodes && i < *count; i++)
        nodes[i] = i < graph->nodes.count ? graph->nodes.items[i] : NULL;

    *count = nodes ? MIN(*count, graph->nodes.count) : graph->nodes.count;
    return cudaSuccess;
}

/* Nodes. One gets its work from an ordinary call, on a stream that captures into it. */

typedef cudaError_t IssueWork(const void *parameters, cudaStream_t stream);

static cudaError_t set_work(cudaGraphNode_t node, IssueWork *issue, const void *parameters) {
    cudaStream_t stream;
    REQUIRE(node && parameters);
    TRY(cudaStreamCreate(&stream));

    __typeof__(node->steps) earlier = node->steps;
    node->steps = (__typeof__(node->steps)){0};
    stream->capture = node->graph;
    node->graph->open_node = node;
    cudaError_t error = issue(parameters, stream);
    node->graph->open_node = NULL;

    if (error)
        node->steps = earlier;
    cudaStreamDestroy(stream);
    return error;
}

/* `issue` is NULL for an empty node. */
static cudaError_t add_node(__LATHE_NEW_NODE, IssueWork *issue, const void *parameters) {
    REQUIRE(node && graph && (after || !after_count));
    for (size_t i = 0; i < after_count; i++)
        REQUIRE(after[i] && after[i]->graph == graph);

    cudaGraphNode_t added = graph_add_node(graph);
    cudaError_t error = issue ? set_work(added, issue, parameters) : cudaSuccess;
    if (error) {
        graph->nodes.count--;
        return error;
    }

    for (size_t i = 0; i < after_count; i++)
        graph_add_edge(after[i], added);
    *node = added;
    return cudaSuccess;
}

static cudaError_t issue_kernel(const void *parameters, cudaStream_t stream) {
    const struct cudaKernelNodeParams *launch = parameters;
    REQUIRE(!launch->extra);
    return cudaLaunchKernel(launch->func, launch->gridDim, launch->blockDim, launch->kernelParams,
                            launch->sharedMemBytes, stream);
}

static cudaError_t issue_copy(const void *parameters, cudaStream_t stream) {
    return cudaMemcpy3DAsync(parameters, stream);
}

static cudaError_t issue_fill(const void *parameters, cudaStream_t stream) {
    const struct cudaMemsetParams *fill = parameters;
    REQUIRE(fill->elementSize == 1 || fill->elementSize == 2 || fill->elementSize == 4);

    struct cudaExtent extent = {fill->width * fill->elementSize, fill->height, 1};
    uint32_t pattern = fill->value & UINT32_MAX >> (32 - 8 * fill->elementSize);
    return WITH_DEVICE(fill_box((Pitched){fill->dst, fill->pitch}, extent, pattern, fill->elementSize, stream));
}

static cudaError_t issue_host_call(const void *parameters, cudaStream_t stream) {
    const struct cudaHostNodeParams *call = parameters;
    return cudaLaunchHostFunc(stream, call->fn, call->userData);
}

static cudaError_t submit_steps(cudaGraph_t graph, cudaStream_t stream) {
    TRY(stream_check_own(stream));
    LIST_EACH (node, graph->order)
        LIST_EACH (step, (*node)->steps)
            TRY(stream_submit(stream, step->action, step->work, step->work_bytes));
    return cudaSuccess;
}

static cudaError_t issue_graph(const void *parameters, cudaStream_t stream) {
    cudaGraph_t child = (cudaGraph_t)parameters;
    REQUIRE(child != stream->capture && graph_sort(child));
    return WITH_DEVICE(submit_steps(child, stream));
}

cudaError_t cudaGraphAddEmptyNode(__LATHE_NEW_NODE) {
    return add_node(node, graph, after, after_count, NULL, NULL);
}

cudaError_t cudaGraphAddKernelNode(__LATHE_NEW_NODE, const struct cudaKernelNodeParams *launch) {
    return add_node(node, graph, after, after_count, issue_kernel, launch);
}

cudaError_t cudaGraphAddMemcpyNode(__LATHE_NEW_NODE, const struct cudaMemcpy3DParms *copy) {
    return add_node(node, graph, after, after_count, issue_copy, copy);
}

cudaError_t cudaGraphAddMemcpyNode1D(__LATHE_NEW_NODE, void *to, const void *from, size_t size,
                                     enum cudaMemcpyKind kind) {
    struct cudaMemcpy3DParms copy = {.srcPtr = {(void *)from}, .dstPtr = {to}, .extent = {size, 1, 1}, .kind = kind};
    return add_node(node, graph, after, after_count, issue_copy, &copy);
}

cudaError_t cudaGraphAddMemsetNode(__LATHE_NEW_NODE, const struct cudaMemsetParams *fill) {
    return add_node(node, graph, after, after_count, issue_fill, fill);
}

cudaError_t cudaGraphAddHostNode(__LATHE_NEW_NODE, const struct cudaHostNodeParams *call) {
    return add_node(node, graph, after, after_count, issue_host_call, call);
}

cudaError_t cudaGraphAddChildGraphNode(__LATHE_NEW_NODE, cudaGraph_t child) {
    return add_node(node, graph, after, after_count, issue_graph, child);
}

cudaError_t cudaGraphKernelNodeSetParams(cudaGraphNode_t node, const struct cudaKernelNodeParams *launch) {
    return set_work(node, issue_kernel, launch);
}

cudaError_t cudaGraphAddDependencies(cudaGraph_t graph, const cudaGraphNode_t *from, const cudaGraphNode_t *to,
                                     size_t count) {
    REQUIRE(graph && (!count || (from && to)));
    for (size_t i = 0; i < count; i++)
        REQUIRE(from[i] && to[i] && from[i] != to[i] && from[i]->graph == graph && to[i]->graph == graph);

    for (size_t i = 0; i < count; i++)
        graph_add_edge(from[i], to[i]);
    return cudaSuccess;
}

/* Capture */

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

    *status = cudaStreamCaptureStatusNone;
    if (stream && stream->capture)
        *status = stream->capture->is_invalid ? cudaStreamCaptureStatusInvalidated : cudaStreamCaptureStatusActive;
    return cudaSuccess;
}

/* Executable graphs */

struct CUgraphExec_st {
    cudaGraph_t graph;
};

static cudaError_t sorted_copy(cudaGraph_t graph, cudaGraph_t *copy) {
    TRY(cudaGraphClone(copy, graph));
    if (graph_sort(*copy))
        return cudaSuccess;

    graph_free(*copy);
    return note_error(cudaErrorInvalidValue);
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t *executable, cudaGraph_t graph, unsigned long long flags) {
    cudaGraph_t copy;
    REQUIRE(executable && !flags);
    TRY(sorted_copy(graph, &copy));

    *executable = must_allocate(sizeof **executable);
    (*executable)->graph = copy;
    return cudaSuccess;
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t *executable, cudaGraph_t graph, cudaGraphNode_t *failed_node,
                                 char *log, size_t log_size) {
    if (failed_node)
        *failed_node = NULL;
    if (log && log_size)
        *log = '\0';
    return cudaGraphInstantiateWithFlags(executable, graph, 0);
}

cudaError_t cudaGraphExecUpdate(cudaGraphExec_t executable, cudaGraph_t graph, cudaGraphNode_t *failed_node,
                                enum cudaGraphExecUpdateResult *result) {
    REQUIRE(executable && graph && result);
    if (failed_node)
        *failed_node = NULL;
    *result = cudaGraphExecUpdateErrorTopologyChanged;
    if (graph->nodes.count != executable->graph->nodes.count)
        return note_error(cudaErrorGraphExecUpdateFailure);

    cudaGraph_t copy;
    TRY(sorted_copy(graph, &copy));
    graph_free(executable->graph);
    executable->graph = copy;
    *result = cudaGraphExecUpdateSuccess;
    return cudaSuccess;
}

cudaError_t cudaGraphExecKernelNodeSetParams(cudaGraphExec_t executable, cudaGraphNode_t node,
                                             const struct cudaKernelNodeParams *launch) {
    REQUIRE(executable && node && node->index < executable->graph->nodes.count);
    return set_work(executable->graph->nodes.items[node->index], issue_kernel, launch);
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
    enum cudaStreamCaptureStatus status;
    REQUIRE(executable);
    TRY(cudaStreamIsCapturing(stream, &status));
    if (status != cudaStreamCaptureStatusNone)
        return note_error(cudaErrorStreamCaptureUnsupported);
    return WITH_DEVICE(submit_steps(executable->graph, stream));
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
    REQUIRE(executable);
    graph_free(executable->graph);
    free(executable);
    return cudaSuccess;
}
