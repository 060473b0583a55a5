/* Graphs of kernels and copies, built node by node or captured from one stream. Of the nodes that are ready, a launch
 * runs the newest, so that a missing edge shows as a wrong result. */
#include <string.h>

#include "fake.h"
#include "hooks/cuda/driver.h"

CuResult cuFuncGetParamInfo(CuFunction function, size_t index, size_t *offset_bytes, size_t *size_bytes);
CuResult cuLaunchKernelEx(const CuLaunchConfig *config, CuFunction function, void **arguments, void **extra);
CuResult cuMemcpy3DAsync_v2(const CuCopy3D *copy, CuStream stream);

typedef LIST(CuGraphNode) Nodes;

struct CuGraphNode {
    CuGraph graph;
    CuGraphNode origin; /* in the graph that this one was cloned from */
    int type;
    CuKernelNode kernel;
    CuCopy3D copy;
    Nodes predecessors;
    bool has_run;
};

struct CuGraph {
    Nodes nodes;
};

struct CuGraphExec {
    CuGraph graph;
};

static struct {
    CuStream stream;
    CuGraph graph; /* NULL unless a stream is being captured */
    Nodes latest;
} capture;

static CuGraphNode add_node(CuGraph graph, const CuGraphNode *after, size_t count) {
    CuGraphNode node = NEW(&fake_arena, struct CuGraphNode);
    node->graph = graph;
    for (size_t i = 0; i < count; i++)
        LIST_PUSH(&fake_arena, node->predecessors, after[i]);

    LIST_PUSH(&fake_arena, graph->nodes, node);
    return node;
}

static void set_kernel(CuGraphNode node, const CuKernelNode *parameters) {
    LIST(void *) arguments = {0};
    size_t offset_bytes, size_bytes;
    while (!cuFuncGetParamInfo(parameters->function, arguments.count, &offset_bytes, &size_bytes))
        LIST_PUSH(&fake_arena, arguments, arena_copy(&fake_arena, parameters->arguments[arguments.count], size_bytes));

    node->kernel = *parameters;
    node->kernel.arguments = arguments.items;
}

bool stream_is_captured(CuStream stream) {
    return capture.graph && capture.stream == stream;
}

static CuGraphNode add_captured_node(void) {
    CuGraphNode node = add_node(capture.graph, capture.latest.items, capture.latest.count);
    capture.latest = (Nodes){0};
    LIST_PUSH(&fake_arena, capture.latest, node);
    return node;
}

CuResult capture_launch(CuFunction function, const LaunchShape *shape, void **arguments) {
    CuKernelNode parameters = {function, .shared_bytes = (unsigned)shape->shared_bytes, .arguments = arguments};
    memcpy(parameters.grid, shape->grid, sizeof parameters.grid);
    memcpy(parameters.block, shape->block, sizeof parameters.block);
    set_kernel(add_captured_node(), &parameters);
    return CUDA_SUCCESS;
}

CuResult capture_copy(CuAddress to, CuAddress from, size_t size_bytes) {
    CuGraphNode node = add_captured_node();
    node->type = CU_GRAPH_NODE_TYPE_MEMCPY;
    node->copy = (CuCopy3D){{.memory_type = CU_MEMORYTYPE_DEVICE, .address = from},
                            {.memory_type = CU_MEMORYTYPE_DEVICE, .address = to},
                            size_bytes,
                            1,
                            1};
    return CUDA_SUCCESS;
}

ENTRY(cuGraphCreate, (CuGraph *, graph), (unsigned, flags)) {
    *graph = NEW(&fake_arena, struct CuGraph);
    return CUDA_SUCCESS;
}

ENTRY(cuGraphDestroy, (CuGraph, graph)) {
    LIST_EACH (node, graph->nodes)
        (*node)->kernel = (CuKernelNode){0};
    graph->nodes = (Nodes){0};
    return CUDA_SUCCESS;
}

ENTRY(cuStreamBeginCaptureToGraph, (CuStream, stream), (CuGraph, graph), (const CuGraphNode *, after),
      (const void *, data), (size_t, count), (int, mode)) {
    capture.stream = stream;
    capture.graph = graph;
    capture.latest = (Nodes){0};
    for (size_t i = 0; i < count; i++)
        LIST_PUSH(&fake_arena, capture.latest, after[i]);
    return CUDA_SUCCESS;
}

ENTRY(cuStreamBeginCapture_v2, (CuStream, stream), (int, mode)) {
    return cuStreamBeginCaptureToGraph_body(stream, NEW(&fake_arena, struct CuGraph), NULL, NULL, 0, mode);
}

ENTRY(cuStreamGetCaptureInfo_v2, (CuStream, stream), (int *, status), (uint64_t *, id), (CuGraph *, graph),
      (const CuGraphNode **, latest), (size_t *, count)) {
    *status = stream_is_captured(stream);
    *latest = capture.latest.items;
    *count = capture.latest.count;
    return CUDA_SUCCESS;
}

ENTRY(cuStreamEndCapture, (CuStream, stream), (CuGraph *, graph)) {
    *graph = capture.graph;
    capture.graph = NULL;
    return CUDA_SUCCESS;
}

ENTRY(cuGraphAddKernelNode_v2, (CuGraphNode *, node), (CuGraph, graph), (const CuGraphNode *, after), (size_t, count),
      (const CuKernelNode *, parameters)) {
    *node = add_node(graph, after, count);
    set_kernel(*node, parameters);
    return CUDA_SUCCESS;
}

ENTRY(cuGraphAddDependencies, (CuGraph, graph), (const CuGraphNode *, from), (const CuGraphNode *, to),
      (size_t, count)) {
    for (size_t i = 0; i < count; i++)
        LIST_PUSH(&fake_arena, to[i]->predecessors, from[i]);
    return CUDA_SUCCESS;
}

static void remove_from(Nodes *nodes, CuGraphNode node) {
    size_t kept_count = 0;
    LIST_EACH (each, *nodes)
        if (*each != node)
            nodes->items[kept_count++] = *each;
    nodes->count = kept_count;
}

ENTRY(cuGraphDestroyNode, (CuGraphNode, node)) {
    remove_from(&node->graph->nodes, node);
    LIST_EACH (other, node->graph->nodes)
        remove_from(&(*other)->predecessors, node);
    return CUDA_SUCCESS;
}

ENTRY(cuGraphNodeFindInClone, (CuGraphNode *, found), (CuGraphNode, node), (CuGraph, clone)) {
    LIST_EACH (each, clone->nodes)
        if ((*each)->origin == node) {
            *found = *each;
            return CUDA_SUCCESS;
        }
    return CUDA_ERROR_INVALID_VALUE;
}

ENTRY(cuGraphClone, (CuGraph *, clone), (CuGraph, graph)) {
    *clone = NEW(&fake_arena, struct CuGraph);
    LIST_EACH (node, graph->nodes)
        *add_node(*clone, NULL, 0) = (struct CuGraphNode){*clone, *node, (*node)->type, (*node)->kernel, (*node)->copy};

    LIST_EACH (node, (*clone)->nodes)
        LIST_EACH (predecessor, (*node)->origin->predecessors) {
            CuGraphNode found = NULL;
            cuGraphNodeFindInClone_body(&found, *predecessor, *clone);
            LIST_PUSH(&fake_arena, (*node)->predecessors, found);
        }
    return CUDA_SUCCESS;
}

ENTRY(cuGraphGetNodes, (CuGraph, graph), (CuGraphNode *, nodes), (size_t *, count)) {
    *count = graph->nodes.count;
    for (size_t i = 0; nodes && i < *count; i++)
        nodes[i] = graph->nodes.items[i];
    return CUDA_SUCCESS;
}

ENTRY(cuGraphGetEdges_v2, (CuGraph, graph), (CuGraphNode *, from), (CuGraphNode *, to), (uint64_t *, data),
      (size_t *, count)) {
    *count = 0;
    LIST_EACH (node, graph->nodes)
        LIST_EACH (predecessor, (*node)->predecessors) {
            if (from) {
                from[*count] = *predecessor;
                to[*count] = *node;
            }
            ++*count;
        }
    return CUDA_SUCCESS;
}

ENTRY(cuGraphNodeGetType, (CuGraphNode, node), (int *, type)) {
    *type = node->type;
    return CUDA_SUCCESS;
}

ENTRY(cuGraphKernelNodeGetParams_v2, (CuGraphNode, node), (CuKernelNode *, parameters)) {
    *parameters = node->kernel;
    return CUDA_SUCCESS;
}

ENTRY(cuGraphKernelNodeSetParams_v2, (CuGraphNode, node), (const CuKernelNode *, parameters)) {
    set_kernel(node, parameters);
    return CUDA_SUCCESS;
}

ENTRY(cuGraphKernelNodeGetAttribute, (CuGraphNode, node), (int, id), (void *, value)) {
    memset(value, 0, 3 * sizeof(unsigned));
    return CUDA_SUCCESS;
}

ENTRY(cuGraphMemcpyNodeGetParams, (CuGraphNode, node), (CuCopy3D *, copy)) {
    *copy = node->copy;
    return CUDA_SUCCESS;
}

ENTRY(cuGraphInstantiateWithFlags, (CuGraphExec *, exec), (CuGraph, graph), (uint64_t, flags)) {
    *exec = NEW(&fake_arena, struct CuGraphExec);
    return cuGraphClone_body(&(*exec)->graph, graph);
}

ENTRY(cuGraphExecKernelNodeSetParams_v2, (CuGraphExec, exec), (CuGraphNode, node), (const CuKernelNode *, parameters)) {
    CuResult code = cuGraphNodeFindInClone_body(&node, node, exec->graph);
    return code ? code : cuGraphKernelNodeSetParams_v2_body(node, parameters);
}

ENTRY(cuGraphExecGetFlags, (CuGraphExec, exec), (uint64_t *, flags)) {
    *flags = 0;
    return CUDA_SUCCESS;
}

ENTRY(cuGraphExecDestroy, (CuGraphExec, exec)) {
    return cuGraphDestroy_body(exec->graph);
}

static CuGraphNode newest_ready(CuGraph graph) {
    CuGraphNode newest = NULL;
    LIST_EACH (node, graph->nodes) {
        bool is_ready = !(*node)->has_run;
        LIST_EACH (predecessor, (*node)->predecessors)
            is_ready &= (*predecessor)->has_run;
        if (is_ready)
            newest = *node;
    }
    return newest;
}

static CuResult run_node(CuGraphNode node, CuStream stream) {
    if (node->type == CU_GRAPH_NODE_TYPE_MEMCPY)
        return cuMemcpy3DAsync_v2(&node->copy, stream);

    CuLaunchConfig config = {.shared_bytes = node->kernel.shared_bytes, .stream = stream};
    memcpy(config.grid, node->kernel.grid, sizeof config.grid);
    memcpy(config.block, node->kernel.block, sizeof config.block);
    return cuLaunchKernelEx(&config, node->kernel.function, node->kernel.arguments, NULL);
}

ENTRY(cuGraphLaunch, (CuGraphExec, exec), (CuStream, stream)) {
    LIST_EACH (node, exec->graph->nodes)
        (*node)->has_run = false;

    CuResult code = CUDA_SUCCESS;
    for (CuGraphNode node = newest_ready(exec->graph); node && !code; node = newest_ready(exec->graph)) {
        code = run_node(node, stream);
        node->has_run = true;
    }
    return code;
}
