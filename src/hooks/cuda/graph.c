#include "hooks/cuda/graph.h"

#include <stdlib.h>
#include <string.h>

#include "apply/intercept.h"
#include "capture/record/recording.h"
#include "capture/watch.h"
#include "hooks/cuda/transfers.h"
#include "hooks/hooks.h"

typedef struct {
    CuGraphNode handle;
    size_t position; /* among the graph's nodes as the driver lists them */
    size_t waiting_count;
    LIST(size_t) successors, predecessors;
    size_t listed_at;
} Vertex;

typedef struct {
    Vertex *vertices; /* by handle */
    size_t count;
} Topology;

static bool read_graph(NodeList *list, CuGraph graph, bool is_nested);

static int by_handle(const void *a, const void *b) {
    uintptr_t first = (uintptr_t)((const Vertex *)a)->handle, second = (uintptr_t)((const Vertex *)b)->handle;
    return (first > second) - (first < second);
}

static size_t index_of(const Topology *topology, CuGraphNode handle) {
    const Vertex *found = bsearch(&(Vertex){handle}, topology->vertices, topology->count, sizeof(Vertex), by_handle);
    return (size_t)(found - topology->vertices);
}

static bool read_topology(Arena *arena, CuGraph graph, Topology *topology) {
    size_t edge_count = 0;
    if (driver.GraphGetNodes(graph, NULL, &topology->count) ||
        driver.GraphGetEdges(graph, NULL, NULL, NULL, &edge_count))
        return false;

    CuGraphNode *handles = NEW_ARRAY(arena, CuGraphNode, topology->count + 1);
    topology->vertices = NEW_ARRAY(arena, Vertex, topology->count + 1);
    if (topology->count && driver.GraphGetNodes(graph, handles, &topology->count))
        return false;
    for (size_t i = 0; i < topology->count; i++)
        topology->vertices[i] = (Vertex){handles[i], i};
    qsort(topology->vertices, topology->count, sizeof(Vertex), by_handle);

    CuGraphNode *from = NEW_ARRAY(arena, CuGraphNode, edge_count + 1),
                *to = NEW_ARRAY(arena, CuGraphNode, edge_count + 1);
    if (edge_count && driver.GraphGetEdges(graph, from, to, NEW_ARRAY(arena, uint64_t, edge_count), &edge_count))
        return false;
    for (size_t i = 0; i < edge_count; i++) {
        size_t source = index_of(topology, from[i]), target = index_of(topology, to[i]);
        LIST_PUSH(arena, topology->vertices[source].successors, target);
        LIST_PUSH(arena, topology->vertices[target].predecessors, source);
        topology->vertices[target].waiting_count++;
    }
    return true;
}

void node_list_set_kernel(NodeList *list, GraphNode *node, const CuKernelNode *parameters) {
    LaunchCall call = {.function = parameters->function ? parameters->function : parameters->kernel,
                       .arguments = parameters->arguments,
                       .extra = parameters->extra};
    memcpy(call.config.grid, parameters->grid, sizeof call.config.grid);
    memcpy(call.config.block, parameters->block, sizeof call.config.block);
    call.config.shared_bytes = parameters->shared_bytes;

    LaunchShape before = node->launch.shape;
    CudaKernel *kernel = cuda_kernel(call.function);
    AppArgument *arguments = kernel ? NEW_ARRAY(&list->arena, AppArgument, kernel->count + 1) : NULL;
    if (!kernel ||
        !cuda_describe_launch(&call, kernel, cuda_queue(list->context, NULL, false), arguments, &node->launch)) {
        node->type = NODE_EMPTY;
        list->obstacle = "its graph has a kernel node that cannot be read";
        return;
    }

    for (size_t i = 0; i < kernel->count; i++)
        arguments[i].bytes = arena_copy(&list->arena, arguments[i].bytes, arguments[i].size_bytes);
    memcpy(node->launch.shape.cluster, before.cluster, sizeof before.cluster);
    node->launch.shape.cooperative = before.cooperative;
    node->launch.is_in_graph = true;
    node->launch.obstacle = NULL;
}

static CuResult read_kernel(NodeList *list, GraphNode *node) {
    CuKernelNode parameters = {0};
    CuResult result = driver.GraphKernelNodeGetParams(node->handle, &parameters);
    if (result)
        return result;

    CuLaunchAttribute attribute = {0};
    if (!driver.GraphKernelNodeGetAttribute(node->handle, CU_LAUNCH_ATTRIBUTE_COOPERATIVE, attribute.value))
        node->launch.shape.cooperative = attribute.value[0];
    if (!driver.GraphKernelNodeGetAttribute(node->handle, CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, attribute.value))
        memcpy(node->launch.shape.cluster, attribute.value, sizeof node->launch.shape.cluster);
    if (!driver.GraphKernelNodeGetAttribute(node->handle, CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE,
                                            attribute.value) &&
        attribute.value[0])
        list->obstacle = "its graph has a node that kernels may change";
    if (parameters.context && parameters.context != list->context)
        list->obstacle = "its graph spans several contexts";

    node_list_set_kernel(list, node, &parameters);
    list->launch_count++;
    return 0;
}

static CuResult read_node(NodeList *list, GraphNode *node) {
    int type;
    CuGraph child;
    CuResult result = driver.GraphNodeGetType(node->handle, &type);
    node->type = (NodeType)type;
    if (result)
        return result;

    switch (type) {
    case NODE_KERNEL:
        return read_kernel(list, node);
    case NODE_COPY:
        return driver.GraphMemcpyNodeGetParams(node->handle, &node->copy);
    case NODE_FILL:
        return driver.GraphMemsetNodeGetParams(node->handle, &node->fill);
    case NODE_HOST:
        recording_note_wait_for_host();
        return driver.GraphHostNodeGetParams(node->handle, &node->host);
    case NODE_WAIT:
        return driver.GraphEventWaitNodeGetEvent(node->handle, &node->event);
    case NODE_RECORD:
        return driver.GraphEventRecordNodeGetEvent(node->handle, &node->event);
    case NODE_CHILD:
        return driver.GraphChildGraphNodeGetGraph(node->handle, &child) || !read_graph(list, child, true);
    case NODE_EMPTY:
        return 0;
    default:
        node->type = NODE_EMPTY;
        list->obstacle =
            "its graph has a node that allocates memory, is conditional, or waits for a value or a semaphore";
        return 0;
    }
}

/* Of the nodes that are ready, the one that was added first: for a captured stream, the order of the calls. */
static Vertex *take_next(Topology *topology, size_t *ready, size_t *ready_count) {
    size_t best = 0;
    for (size_t i = 1; i < *ready_count; i++)
        if (topology->vertices[ready[i]].position < topology->vertices[ready[best]].position)
            best = i;

    Vertex *vertex = &topology->vertices[ready[best]];
    ready[best] = ready[--*ready_count];
    LIST_EACH (successor, vertex->successors)
        if (!--topology->vertices[*successor].waiting_count)
            ready[(*ready_count)++] = *successor;
    return vertex;
}

static bool read_graph(NodeList *list, CuGraph graph, bool is_nested) {
    Arena scratch = {0};
    Topology topology = {0};
    bool ok = read_topology(&scratch, graph, &topology);

    size_t *ready = NEW_ARRAY(&scratch, size_t, topology.count + 1), ready_count = 0;
    for (size_t i = 0; ok && i < topology.count; i++)
        if (!topology.vertices[i].waiting_count)
            ready[ready_count++] = i;

    while (ok && ready_count) {
        Vertex *vertex = take_next(&topology, ready, &ready_count);
        GraphNode node = {.handle = vertex->handle, .is_nested = is_nested};
        ok = !read_node(list, &node);
        LIST_EACH (predecessor, vertex->predecessors)
            LIST_PUSH(&list->arena, node.predecessors, topology.vertices[*predecessor].listed_at);

        vertex->listed_at = list->nodes.count;
        if (ok)
            LIST_PUSH(&list->arena, list->nodes, node);
    }

    arena_free(&scratch);
    return ok;
}

void node_list_read(NodeList *list, CuGraph graph, CuContext context) {
    arena_free(&list->arena);
    *list = (NodeList){.context = context};
    if (!read_graph(list, graph, false))
        list->obstacle = "its graph cannot be read";
}

static CuResult run_kernel(const GraphNode *node, AppQueue queue) {
    AppLaunch launch = node->launch;
    bool applies = is_watching(WATCH_APPLY);
    launch.queue = queue;
    if (applies && apply_wants(launch.kernel) && apply_launch(&launch))
        return 0;

    Error err;
    if (applies)
        apply_flush();
    else
        watch_before_launch(&launch);
    bool ok = queue.backend->launch(&launch, &err);
    watch_after_launch(ok ? NULL : &err);
    return ok ? 0 : CUDA_ERROR_LAUNCH_FAILED;
}

static CuResult run_fill(const CuMemsetNode *fill, CuStream stream) {
    size_t pitch_bytes = fill->rows > 1 ? fill->pitch_bytes : fill->width * fill->element_bytes;
    if (fill->element_bytes == 1)
        return driver.MemsetD2D8Async(fill->to, pitch_bytes, (unsigned char)fill->value, fill->width, fill->rows,
                                      stream);
    if (fill->element_bytes == 2)
        return driver.MemsetD2D16Async(fill->to, pitch_bytes, (unsigned short)fill->value, fill->width, fill->rows,
                                       stream);
    return cuda.MemsetD2D32Async(fill->to, pitch_bytes, fill->value, fill->width, fill->rows, stream);
}

static CuResult run_other(const GraphNode *node, AppQueue queue) {
    CuStream stream = cuda_stream_of(&queue);
    apply_flush();

    switch (node->type) {
    case NODE_COPY:
        if (watch_is_recording_steps())
            cuda_watch_copy(&node->copy, queue);
        return cuda.Memcpy3DAsync(&node->copy, stream);
    case NODE_FILL:
        cuda_watch_fill(&node->fill, queue);
        return run_fill(&node->fill, stream);
    case NODE_HOST:
        return driver.LaunchHostFunc(stream, node->host.function, node->host.data);
    case NODE_WAIT:
        watch_sync(SYNC_QUEUE_WAITS, &queue, node->event);
        return cuda.StreamWaitEvent(stream, node->event, 0);
    case NODE_RECORD:
        watch_sync(SYNC_RECORD_EVENT, &queue, node->event);
        return cuda.EventRecord(node->event, stream);
    default:
        return 0;
    }
}

CuResult node_list_run(const NodeList *list, AppQueue queue) {
    CuResult result = 0;
    for (size_t i = 0; !result && i < list->nodes.count; i++) {
        const GraphNode *node = &list->nodes.items[i];
        result = node->type == NODE_KERNEL ? run_kernel(node, queue) : run_other(node, queue);
    }

    apply_flush();
    return result;
}
