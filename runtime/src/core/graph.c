#include "core/graph.h"

#include <stdlib.h>

cudaGraph_t graph_new(void) {
    return must_allocate(sizeof(struct CUgraph_st));
}

void graph_free(cudaGraph_t graph) {
    arena_free(&graph->arena);
    free(graph);
}

cudaGraphNode_t graph_add_node(cudaGraph_t graph) {
    cudaGraphNode_t node = NEW(&graph->arena, struct CUgraphNode_st);
    node->graph = graph;
    node->index = graph->nodes.count;
    LIST_PUSH(&graph->arena, graph->nodes, node);
    return node;
}

void graph_add_edge(cudaGraphNode_t from, cudaGraphNode_t to) {
    LIST_PUSH(&from->graph->arena, from->successors, to->index);
}

static void add_step_to(cudaGraphNode_t node, GraphStep step) {
    Arena *arena = &node->graph->arena;
    step.work = arena_copy(arena, step.work, step.work_bytes);
    LIST_PUSH(arena, node->steps, step);
}

void graph_add_step(cudaGraph_t graph, GraphStep step) {
    cudaGraphNode_t node = graph->open_node;
    if (!node) {
        node = graph_add_node(graph);
        if (node->index)
            graph_add_edge(graph->nodes.items[node->index - 1], node);
    }
    add_step_to(node, step);
}

cudaGraph_t graph_clone(cudaGraph_t graph) {
    cudaGraph_t clone = graph_new();
    LIST_EACH (node, graph->nodes) {
        cudaGraphNode_t copy = graph_add_node(clone);
        LIST_EACH (step, (*node)->steps)
            add_step_to(copy, *step);
        LIST_EACH (successor, (*node)->successors)
            LIST_PUSH(&clone->arena, copy->successors, *successor);
    }
    return clone;
}

/* Kahn's algorithm, with `order` as its queue. */
bool graph_sort(cudaGraph_t graph) {
    size_t *waits_for = NEW_ARRAY(&graph->arena, size_t, graph->nodes.count + 1);
    LIST_EACH (node, graph->nodes)
        LIST_EACH (successor, (*node)->successors)
            waits_for[*successor]++;

    graph->order.count = 0;
    LIST_EACH (node, graph->nodes)
        if (!waits_for[(*node)->index])
            LIST_PUSH(&graph->arena, graph->order, *node);

    for (size_t i = 0; i < graph->order.count; i++) {
        cudaGraphNode_t node = graph->order.items[i];
        LIST_EACH (successor, node->successors)
            if (--waits_for[*successor] == 0)
                LIST_PUSH(&graph->arena, graph->order, graph->nodes.items[*successor]);
    }
    return graph->order.count == graph->nodes.count;
}
