/* Graphs: work that is kept to be done again. A graph runs on one queue, in an order that honours its edges. */
#ifndef LATHE_RUNTIME_CORE_GRAPH_H
#define LATHE_RUNTIME_CORE_GRAPH_H

#include "core/context.h"

/* Does one piece of work on a queue. `work` is plain bytes, so that a graph can keep a copy. */
typedef cudaError_t StreamAction(Context *context, WorkQueue *queue, const void *work);

typedef struct {
    StreamAction *action;
    const void *work;
    size_t work_bytes;
} GraphStep;

struct CUgraphNode_st {
    cudaGraph_t graph;
    size_t index;
    LIST(GraphStep) steps;   /* none for an empty node, and several for a child graph */
    LIST(size_t) successors; /* by index */
};

struct CUgraph_st {
    Arena arena;
    LIST(cudaGraphNode_t) nodes;
    LIST(cudaGraphNode_t) order; /* set by graph_sort */
    cudaGraphNode_t open_node;   /* gets the steps that are added; with NULL each is a node, after the one before */
    bool is_invalid;             /* its capture was interrupted */
};

cudaGraph_t graph_new(void);
cudaGraph_t graph_clone(cudaGraph_t graph);
void graph_free(cudaGraph_t graph);

cudaGraphNode_t graph_add_node(cudaGraph_t graph);
void graph_add_edge(cudaGraphNode_t from, cudaGraphNode_t to);
void graph_add_step(cudaGraph_t graph, GraphStep step);
/* False if the edges form a cycle. */
bool graph_sort(cudaGraph_t graph);

#endif
