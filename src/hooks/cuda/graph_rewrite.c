#include "hooks/cuda/graph_rewrite.h"

typedef LIST(CuGraphNode) Handles;

typedef struct {
    Arena arena;
    const NodeList *list;
    AppLaunch *launches; /* for each node; those of kernel nodes are filled in */
    AppQueue queue;
    CuGraph graph;
    CuGraphNode *ends; /* for each node: the node of the new graph that its successors wait for */
    CuGraphNode latest_with_workspaces;
} Builder;

static bool is_replaceable(const GraphNode *node) {
    return node->type == NODE_KERNEL && apply_wants(node->launch.kernel);
}

static AppLaunch *launches_of(Arena *arena, const NodeList *list) {
    AppLaunch *launches = NEW_ARRAY(arena, AppLaunch, list->nodes.count + 1);
    for (size_t i = 0; i < list->nodes.count; i++)
        if (list->nodes.items[i].type == NODE_KERNEL)
            launches[i] = list->nodes.items[i].launch;
    return launches;
}

void rewrite_plan(GraphRewrite *rewrite, const NodeList *list, CuStream stream) {
    rewrite_free(rewrite);
    const AppLaunch *launches = launches_of(&rewrite->arena, list);
    const GraphNode *nodes = list->nodes.items;
    AppQueue queue = cuda_queue(list->context, stream, false);

    for (size_t first = 0, end = 0; first < list->nodes.count;) {
        end = MAX(end, first);
        while (end < list->nodes.count && is_replaceable(&nodes[end]) && nodes[end].is_nested == nodes[first].is_nested)
            end++;

        GraphChoice choice =
            first < end ? apply_choose(launches + first, end - first, &queue) : (GraphChoice){.count = 1};
        if (choice.tally)
            LIST_PUSH(&rewrite->arena, rewrite->patches, (GraphPatch){choice, first});
        rewrite->needs_check |= choice.needs_check;
        rewrite->replaces |= choice.replaces && !nodes[first].is_nested;
        rewrite->writes_variables |= choice.writes_variables;
        first += choice.count;
    }
}

static void add_once(Arena *arena, Handles *handles, CuGraphNode handle) {
    LIST_EACH (known, *handles)
        if (*known == handle)
            return;
    LIST_PUSH(arena, *handles, handle);
}

/* Records the new steps into the graph, after all that any node of the pattern waited for. Returns the last of them. */
static CuGraphNode record_steps(Builder *builder, const GraphPatch *patch) {
    Handles after = {0};
    for (size_t i = patch->first; i < patch->first + patch->choice.count; i++)
        LIST_EACH (predecessor, builder->list->nodes.items[i].predecessors)
            if (*predecessor < patch->first)
                add_once(&builder->arena, &after, builder->ends[*predecessor]);

    /* Runs in two branches take turns with the workspaces. */
    if (patch->choice.has_workspaces && builder->latest_with_workspaces)
        add_once(&builder->arena, &after, builder->latest_with_workspaces);

    CuStream stream = builder->queue.handle;
    if (driver.StreamBeginCaptureToGraph(stream, builder->graph, after.items, NULL, after.count,
                                         CU_STREAM_CAPTURE_MODE_RELAXED))
        return NULL;

    int status;
    const CuGraphNode *latest;
    size_t latest_count = 0;
    bool ok = apply_record(&patch->choice, builder->launches + patch->first, &builder->queue) &&
              !driver.StreamGetCaptureInfo(stream, &status, NULL, NULL, &latest, &latest_count);
    CuGraphNode last = ok && latest_count == 1 ? latest[0] : NULL;

    CuGraph same;
    return driver.StreamEndCapture(stream, &same) ? NULL : last;
}

/* The pattern's nodes are next to each other in the list, so making them one node makes no cycle. */
static bool apply_patch(Builder *builder, const GraphPatch *patch) {
    size_t end = patch->first + patch->choice.count;
    CuGraphNode last = record_steps(builder, patch);
    if (!last)
        return false;
    if (patch->choice.has_workspaces)
        builder->latest_with_workspaces = last;

    for (size_t i = end; i < builder->list->nodes.count; i++) {
        const GraphNode *node = &builder->list->nodes.items[i];
        bool waited = false;
        LIST_EACH (predecessor, node->predecessors)
            waited |= *predecessor >= patch->first && *predecessor < end;
        if (waited && driver.GraphAddDependencies(builder->graph, &last, &builder->ends[i], 1))
            return false;
    }

    for (size_t i = patch->first; i < end; i++) {
        if (driver.GraphDestroyNode(builder->ends[i]))
            return false;
        builder->ends[i] = last;
    }
    return true;
}

static bool patch_graph(Builder *builder, const GraphRewrite *rewrite, const CuGraphNode *handles) {
    const NodeList *list = builder->list;
    builder->ends = NEW_ARRAY(&builder->arena, CuGraphNode, list->nodes.count + 1);
    for (size_t i = 0; i < list->nodes.count; i++)
        if (!list->nodes.items[i].is_nested &&
            driver.GraphNodeFindInClone(&builder->ends[i], handles[i], builder->graph))
            return false;

    LIST_EACH (patch, rewrite->patches)
        if (patch->choice.replaces && !list->nodes.items[patch->first].is_nested && !apply_patch(builder, patch))
            return false;
    return true;
}

bool rewrite_build(GraphRewrite *rewrite, const NodeList *list, CuGraph clone, const CuGraphNode *handles,
                   uint64_t flags, CuStream stream) {
    Builder builder = {.list = list, .queue = cuda_queue(list->context, stream, false)};
    if (driver.GraphClone(&builder.graph, clone))
        return false;

    builder.launches = launches_of(&builder.arena, list);
    bool ok = patch_graph(&builder, rewrite, handles) &&
              !driver.GraphInstantiateWithFlags(&rewrite->exec, builder.graph, flags);
    driver.GraphDestroy(builder.graph);
    arena_free(&builder.arena);
    return ok;
}

void rewrite_free(GraphRewrite *rewrite) {
    if (rewrite->exec)
        driver.GraphExecDestroy(rewrite->exec);
    arena_free(&rewrite->arena);
    *rewrite = (GraphRewrite){0};
}
