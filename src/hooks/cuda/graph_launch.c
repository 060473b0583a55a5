#include "hooks/cuda/graph_launch.h"

#include <pthread.h>
#include <stdlib.h>

#include "capture/watch.h"
#include "hooks/cuda/cupti.h"
#include "hooks/cuda/graph_rewrite.h"
#include "hooks/cuda/sole_stream.h"
#include "hooks/handle_table.h"
#include "hooks/hooks.h"

enum {
    MOST_CHECKING_RUNS = 10,
    /* Rebuilding takes longer than a replacement saves in one launch, so a graph that keeps changing is left alone. */
    MOST_REBUILDS = 8,
    LEAST_RUNS_PER_REBUILD = 100,
};

typedef struct {
    NodeList list;
    uint64_t run_count;
    uint32_t epoch;
    CuGraphExec empty;
    bool has_switched_node; /* an update of the whole graph leaves a disabled node so */
    AppQueue latest_queue;
    CuGraphExec latest_exec; /* NULL if that is gone, or its nodes were launched one by one */

    /* For apply. */
    CuGraph clone;
    CuGraphNode *clone_handles;
    CuStream own_stream;
    GraphRewrite rewrite;
    bool is_planned;
    bool evades_rechecks; /* its replacements do not run when its nodes are launched one by one */
    unsigned checking_run_count, rebuild_count;
    const char *obstacle; /* why the originals run, or NULL */
} AppGraph;

/* CUDA leaves it to the application not to use one graph from two threads at once. */
static HandleTable graphs;

static bool has_pattern_kernel(const NodeList *list) {
    LIST_EACH (node, list->nodes)
        if (node->type == NODE_KERNEL && apply_wants(node->launch.kernel))
            return true;
    return false;
}

static void drop_clone(AppGraph *graph) {
    if (graph->clone)
        driver.GraphDestroy(graph->clone);
    graph->clone = NULL;
    graph->is_planned = false;
}

static void make_clone(AppGraph *graph, CuGraph original) {
    NodeList *list = &graph->list;
    if (list->obstacle || !has_pattern_kernel(list))
        return;

    bool ok = !driver.GraphClone(&graph->clone, original);
    graph->clone_handles = NEW_ARRAY(&list->arena, CuGraphNode, list->nodes.count + 1);
    for (size_t i = 0; ok && i < list->nodes.count; i++) {
        const GraphNode *node = &list->nodes.items[i];
        ok = node->is_nested || !driver.GraphNodeFindInClone(&graph->clone_handles[i], node->handle, graph->clone);
    }
    if (!ok)
        list->obstacle = "its graph cannot be cloned";
}

/* An earlier graph with this handle has ended with its context, and so has all that was made for it. */
void graphs_note_new(CuGraphExec exec, CuGraph contents, CuContext context) {
    handle_put(&graphs, exec, must_allocate(sizeof(AppGraph)));
    graphs_note_contents(exec, contents, context);
}

void graphs_note_contents(CuGraphExec exec, CuGraph contents, CuContext context) {
    AppGraph *graph = handle_get(&graphs, exec);
    if (!graph)
        return;

    drop_clone(graph);
    node_list_read(&graph->list, contents, context);
    if (graph->has_switched_node)
        graphs_note_other_update(exec);
    if (is_watching(WATCH_APPLY))
        make_clone(graph, contents);
}

void graphs_note_kernel_update(CuGraphExec exec, CuGraphNode handle, const CuKernelNode *parameters) {
    AppGraph *graph = handle_get(&graphs, exec);
    for (size_t i = 0; graph && i < graph->list.nodes.count; i++) {
        GraphNode *node = &graph->list.nodes.items[i];
        if (node->handle != handle || node->type != NODE_KERNEL)
            continue;

        node_list_set_kernel(&graph->list, node, parameters);
        graph->is_planned = false;
        if (!graph->clone ||
            (!node->is_nested && !driver.GraphKernelNodeSetParams(graph->clone_handles[i], parameters)))
            return;
    }
    graphs_note_other_update(exec);
}

void graphs_note_other_update(CuGraphExec exec) {
    AppGraph *graph = handle_get(&graphs, exec);
    if (!graph)
        return;

    graph->list.obstacle =
        "the application changes a node of its executable graph that is not a kernel, or disables one";
    graph->is_planned = false;
}

void graphs_note_switched_node(CuGraphExec exec) {
    AppGraph *graph = handle_get(&graphs, exec);
    if (graph)
        graph->has_switched_node = true;
    graphs_note_other_update(exec);
}

void graphs_forget(CuGraphExec exec) {
    AppGraph *graph = handle_get(&graphs, exec);
    if (!graph)
        return;

    handle_put(&graphs, exec, NULL);
    drop_clone(graph);
    rewrite_free(&graph->rewrite);
    if (graph->empty)
        driver.GraphExecDestroy(graph->empty);
    if (graph->own_stream)
        cuda.StreamDestroy(graph->own_stream);
    arena_free(&graph->list.arena);
    free(graph);
}

/* CUDA orders the launches of one executable graph, even on different streams. It knows nothing of what is launched in
 * place of one, which is `exec`, or with NULL the single nodes. */
static void keep_launches_in_order(AppGraph *graph, CuGraphExec exec, const AppQueue *queue) {
    bool is_ordered = !graph->latest_queue.backend || queue_equal(&graph->latest_queue, queue);
    if (exec && exec == graph->latest_exec)
        is_ordered = true;
    if (!is_ordered)
        queue->backend->wait(queue, &(Error){0}); /* a fault stays for the application's next call */

    graph->latest_queue = *queue;
    graph->latest_exec = exec;
}

static CuResult run_node_by_node(AppGraph *graph, AppQueue queue) {
    keep_launches_in_order(graph, NULL, &queue);
    return node_list_run(&graph->list, queue);
}

static bool may_record(AppGraph *graph) {
    if (graph->epoch != ledger_shared()->epoch)
        graph->run_count = 0;
    graph->epoch = ledger_shared()->epoch;

    LIST_EACH (node, graph->list.nodes)
        if (node->type == NODE_KERNEL &&
            watch_may_record(node->launch.kernel->tally, graph->list.launch_count, graph->run_count))
            return true;
    return false;
}

static bool make_empty_graph(AppGraph *graph) {
    CuGraph empty;
    if (graph->empty)
        return true;
    if (driver.GraphCreate(&empty, 0))
        return false;

    bool ok = !driver.GraphInstantiateWithFlags(&graph->empty, empty, 0);
    driver.GraphDestroy(empty);
    return ok;
}

static void count_launches(const NodeList *list, AppQueue queue, const char *obstacle) {
    LIST_EACH (node, list->nodes) {
        if (node->type != NODE_KERNEL)
            continue;

        AppLaunch launch = node->launch;
        launch.queue = queue;
        launch.obstacle = obstacle;
        watch_before_launch(&launch);
        watch_after_launch(NULL);
    }
}

CuGraphExec graphs_watch_launch(CuGraphExec exec, AppQueue queue) {
    AppGraph *graph = handle_get(&graphs, exec);
    if (!graph || !watch_is_counting()) {
        watch_unsupported("a launch of a graph that was not seen to be made");
        return exec;
    }

    const char *obstacle = graph->list.obstacle ? graph->list.obstacle : cuda_obstacle();
    bool is_wanted = may_record(graph);
    graph->run_count++;
    if (!is_wanted || obstacle || !make_empty_graph(graph)) {
        count_launches(&graph->list, queue, obstacle ? obstacle : "its graph was launched as a whole");
        keep_launches_in_order(graph, exec, &queue);
        return exec;
    }

    watch_graph_begin(graph->list.launch_count);
    CuResult result = run_node_by_node(graph, queue);
    if (result)
        ledger_note(NOTE_FAILED, "a graph failed with CUDA error %d while its nodes were launched one by one", result);
    watch_graph_end();
    return graph->empty;
}

static bool is_one_chain(const NodeList *list) {
    for (size_t i = 1; i < list->nodes.count; i++) {
        bool follows = false;
        LIST_EACH (predecessor, list->nodes.items[i].predecessors)
            follows |= *predecessor == i - 1;
        if (!follows)
            return false;
    }
    return true;
}

static void build(AppGraph *graph, CuGraphExec exec) {
    graph->is_planned = true;
    graph->obstacle = graph->list.obstacle;
    if (graph->obstacle || !graph->rewrite.replaces)
        return;

    if (graph->rewrite.writes_variables && !is_one_chain(&graph->list)) {
        graph->obstacle = NOT_ALONE_REASON;
        return;
    }
    if (graph->rebuild_count >= MOST_REBUILDS + graph->run_count / LEAST_RUNS_PER_REBUILD || !graph->clone) {
        graph->obstacle = "the application changes its graph too often";
        return;
    }

    /* Waiting for the device later would spoil the recording of the new steps. */
    cuda_note_work(NULL);
    cupti_detach();

    uint64_t flags = 0;
    driver.GraphExecGetFlags(exec, &flags);
    graph->rebuild_count++;
    if (!rewrite_build(&graph->rewrite, &graph->list, graph->clone, graph->clone_handles,
                       flags & CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY, graph->own_stream))
        graph->obstacle = "its graph could not be rebuilt";
}

static void count_patches(const AppGraph *graph, const char *obstacle) {
    LIST_EACH (patch, graph->rewrite.patches) {
        bool is_nested = graph->list.nodes.items[patch->first].is_nested;
        apply_count(&patch->choice, is_nested ? "it is in a child graph" : obstacle);
    }
}

static bool any_patch(const AppGraph *graph, bool (*holds)(const GraphChoice *choice)) {
    LIST_EACH (patch, graph->rewrite.patches)
        if (holds(&patch->choice))
            return true;
    return false;
}

/* New forms of launch have to be checked on real data, so a graph that has any is first run node by node. */
static bool apply_to_graph(AppGraph *graph, CuGraphExec exec, AppQueue queue, CuResult *result) {
    graph->run_count++;
    if (any_patch(graph, apply_is_withdrawn))
        graph->is_planned = false;

    bool can_recheck = graph->is_planned && graph->rewrite.exec && !graph->evades_rechecks && !cuda_obstacle();
    if (can_recheck && any_patch(graph, apply_wants_recheck)) {
        *result = run_node_by_node(graph, queue);
        graph->evades_rechecks = any_patch(graph, apply_wants_recheck);
        return true;
    }

    if (!graph->is_planned) {
        if (!graph->own_stream && cuda.StreamCreate(&graph->own_stream, CU_STREAM_NON_BLOCKING))
            return false;
        if (graph->latest_exec == graph->rewrite.exec)
            graph->latest_exec = NULL; /* the next one may get its handle */
        rewrite_plan(&graph->rewrite, &graph->list, graph->own_stream);

        bool can_check = !graph->list.obstacle && !cuda_obstacle() && graph->checking_run_count < MOST_CHECKING_RUNS;
        if (graph->rewrite.needs_check && can_check) {
            graph->checking_run_count++;
            *result = run_node_by_node(graph, queue);
            return true;
        }
        build(graph, exec);
    }

    if (graph->rewrite.exec && graph->rewrite.writes_variables && !cuda_claim_device(&queue)) {
        count_patches(graph, NOT_ALONE_REASON);
        return false;
    }

    count_patches(graph, graph->obstacle);
    if (!graph->rewrite.exec)
        return false;

    keep_launches_in_order(graph, graph->rewrite.exec, &queue);
    *result = driver.GraphLaunch(graph->rewrite.exec, cuda_stream_of(&queue));
    return true;
}

bool graphs_apply_launch(CuGraphExec exec, AppQueue queue, CuResult *result) {
    AppGraph *graph = handle_get(&graphs, exec);
    if (!graph || queue.context != graph->list.context || cuda_is_building_graph(&queue))
        return false;
    if (apply_to_graph(graph, exec, queue, result))
        return true;

    keep_launches_in_order(graph, exec, &queue);
    return false;
}
