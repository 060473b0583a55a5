/* Reads the edges of a Graphviz file. */
#ifndef LATHE_FUSE_GRAPH_DOT_H
#define LATHE_FUSE_GRAPH_DOT_H

#include "base/map.h"
#include "base/text.h"

typedef struct {
    const char *from, *to;
    Map attributes;
    int line;
} DotEdge;

typedef struct {
    Map attributes; /* the graph's own */
    LIST(DotEdge) edges;
} DotGraph;

/* `path` is for messages. An edge to or from a subgraph is refused. */
bool dot_parse(Arena *arena, const char *path, const char *text, DotGraph *graph, Error *err);
const char *dot_quoted(Arena *arena, const char *text);

#endif
