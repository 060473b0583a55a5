/* Draws dataflows for Graphviz. A unit's node is "NUMBER:NAME". An array's is "NUMBER:NAME#WRITES", with a new one
 * after each write. */
#ifndef LATHE_FUSE_GRAPH_DRAWING_H
#define LATHE_FUSE_GRAPH_DRAWING_H

#include "fuse/graph/dataflow.h"

typedef enum { DATA_GRAPH, ORDER_GRAPH, GRAPH_KINDS } GraphKind;

/* A box around the units that became one kernel. */
typedef struct {
    const char *name;
    Set units;
} DrawnKernel;

typedef struct {
    const Dataflow *flow;
    size_t number;
    const char *title;
    LIST(DrawnKernel) kernels;
} DrawnFlow;

/* "ddg" or "oeg". */
const char *graph_kind_name(GraphKind kind);
/* `attributes` are whole lines. */
void draw_graph(Text *out, GraphKind kind, const char *attributes, const DrawnFlow *flows, size_t count);

#endif
