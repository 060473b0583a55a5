/* A CUDA graph as a list of nodes in an order that respects its edges. It is read when the graph is instantiated, since
 * the application may then change or destroy the graph. Launching the nodes one by one on a stream does what the graph
 * does, and gives the hooks a chance to stop at any of them. */
#ifndef LATHE_HOOKS_CUDA_GRAPH_H
#define LATHE_HOOKS_CUDA_GRAPH_H

#include "hooks/cuda/launch.h"

typedef enum {
    NODE_KERNEL,
    NODE_COPY,
    NODE_FILL,
    NODE_HOST,
    NODE_CHILD,
    NODE_EMPTY,
    NODE_WAIT,
    NODE_RECORD,
} NodeType;

typedef struct {
    NodeType type;
    CuGraphNode handle; /* in the application's graph */
    bool is_nested;     /* in a child graph */
    LIST(size_t) predecessors;
    union {
        AppLaunch launch;
        CuCopy3D copy;
        CuMemsetNode fill;
        CuHostNode host;
        CuEvent event;
    };
} GraphNode;

typedef struct {
    Arena arena;
    CuContext context;
    LIST(GraphNode) nodes; /* a child graph's come just before the node that stands for it */
    size_t launch_count;
    const char *obstacle; /* why the nodes cannot be launched one by one, or NULL */
} NodeList;

void node_list_read(NodeList *list, CuGraph graph, CuContext context);
/* Gives a kernel node new parameters. Its cluster, and whether it is cooperative, stay. */
void node_list_set_kernel(NodeList *list, GraphNode *node, const CuKernelNode *parameters);
/* Launches the nodes one by one, through a capture's watch or through apply. */
CuResult node_list_run(const NodeList *list, AppQueue queue);

#endif
