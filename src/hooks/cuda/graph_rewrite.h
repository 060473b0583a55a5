/* Makes a second executable graph, with replacements in place of their patterns, to launch instead of the
 * application's. All other nodes and edges stay as they are. */
#ifndef LATHE_HOOKS_CUDA_GRAPH_REWRITE_H
#define LATHE_HOOKS_CUDA_GRAPH_REWRITE_H

#include "apply/intercept.h"
#include "hooks/cuda/graph.h"

typedef struct {
    GraphChoice choice;
    size_t first; /* node */
} GraphPatch;

typedef struct {
    Arena arena;
    LIST(GraphPatch) patches;
    bool needs_check, replaces, writes_variables;
    CuGraphExec exec;
} GraphRewrite;

/* Finds the patterns among the nodes. `stream` is a stream of the hooks' own, which the new steps are recorded on. */
void rewrite_plan(GraphRewrite *rewrite, const NodeList *list, CuStream stream);
/* `clone` is a clone of the application's graph, and `handles` has each node's handle in it. */
bool rewrite_build(GraphRewrite *rewrite, const NodeList *list, CuGraph clone, const CuGraphNode *handles,
                   uint64_t flags, CuStream stream);
void rewrite_free(GraphRewrite *rewrite);

#endif
