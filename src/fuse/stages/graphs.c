/* Stage 2: the data dependency graph (ddg.dot) and the order-of-execution graph (oeg.dot), which the user may edit. */
#include <stdlib.h>
#include <string.h>

#include "base/process.h"
#include "fuse/graph/dot.h"
#include "fuse/graph/drawing.h"
#include "fuse/region/flow.h"
#include "fuse/stages/stages.h"

enum { DRAWING_SECONDS = 30 };

static void draw_picture(Fusion *fusion, const char *path) {
    Arena *arena = fusion->arena;
    Command command = {.timeout_seconds = DRAWING_SECONDS};
    STRINGS_ADD(arena, &command.argv, "dot", "-Tsvg", path_absolute(arena, path));

    Outcome outcome;
    Error problem = {.message = "dot failed, or took too long"};
    const char *picture = arena_format(arena, "%.*ssvg", (int)(strlen(path) - strlen("dot")), path);

    if (!process_run(arena, &command, &outcome, &problem) || outcome.exit_code ||
        !file_write(picture, outcome.output.data, outcome.output.size_bytes, &problem))
        STRINGS_ADD(arena, &fusion->warnings,
                    arena_format(arena, "%s was not drawn, which needs Graphviz: %s", picture, problem.message));
}

static DrawnFlow describe_region(Fusion *fusion, size_t index, bool shows_plan) {
    Arena *arena = fusion->arena;
    const FusionRegion *region = fusion->application.regions.items[index];
    const char *place = span_place(arena, region->launches.items[0]->event->node->span);
    DrawnFlow drawn = {region_dataflow(arena, region), region->number,
                       arena_format(arena, "region %zu: %s", region->number, place)};
    if (!shows_plan)
        return drawn;

    LIST_EACH (group, fusion->plan.items[index]->groups)
        if (!group->original)
            LIST_PUSH(arena, drawn.kernels,
                      (DrawnKernel){arena_format(arena, "fused_%zu", group->number), group->units});
    return drawn;
}

static bool write_graph(Fusion *fusion, GraphKind kind, bool shows_plan, Error *err) {
    static const char *const advice[] = {
        [DATA_GRAPH] =
            "// Add an edge between a kernel and an array to make it count as a use: the array is then always "
            "stored.\n",
        [ORDER_GRAPH] =
            "// Add an edge to keep an order. Give an edge fuse=never or fuse=always to part or join its two "
            "kernels.\n"};
    Arena *arena = fusion->arena;
    LIST(DrawnFlow) flows = {0};
    for (size_t i = 0; i < fusion->application.regions.count; i++)
        LIST_PUSH(arena, flows, describe_region(fusion, i, shows_plan));

    Text out = {.arena = arena};
    const char *attributes = arena_format(arena, "    lathe=%d;\n    source_hash=\"%s\";\n", FUSE_FORMAT_VERSION,
                                          hash_hex(arena, fusion->application.sources.hash));
    text_add(&out, shows_plan ? "" : advice[kind]);
    draw_graph(&out, kind, attributes, flows.items, flows.count);

    const char *name = arena_format(arena, "%s%s.dot", graph_kind_name(kind), shows_plan ? ".new" : "");
    const char *path = path_join(arena, fusion->directory, name);
    if (!make_directories(fusion->directory, err) || !file_write_text(path, out.data, err))
        return false;
    draw_picture(fusion, path);
    return true;
}

bool graphs_write(Fusion *fusion, bool shows_plan, Error *err) {
    return write_graph(fusion, DATA_GRAPH, shows_plan, err) && write_graph(fusion, ORDER_GRAPH, shows_plan, err);
}

typedef struct {
    FusionRegion *region;
    Set units;
    Array *array;
} End;

static bool find_end(Fusion *fusion, const char *node, End *end, Error *err) {
    char *name;
    unsigned long number = strtoul(node, &name, 10);
    if (*name != ':' || !number || number > fusion->application.regions.count)
        return fail(err, STATUS_BAD_INPUT, "'%s' is not a node; nodes are written \"REGION:NAME\"", node);

    *end = (End){fusion->application.regions.items[number - 1]};
    if (!strchr(++name, '#'))
        return find_units(fusion->arena, end->region, name, &end->units, err);

    LIST_EACH (array, end->region->arrays)
        if (equal((*array)->name, arena_copy(fusion->arena, name, strcspn(name, "#"))))
            end->array = *array;
    return end->array || fail(err, STATUS_BAD_INPUT, "region %lu has no array for '%s'", number, node);
}

static void keep_order(FusionRegion *region, size_t a, size_t b) {
    if (a != b)
        set_add(&region->units.items[MAX(a, b)]->before, MIN(a, b));
}

static void add_use(FusionRegion *region, Set units, const Array *array, bool stores) {
    if (set_meets(units, stores ? array->writers : array->readers))
        return;

    SET_EACH (unit, units)
        SET_EACH (other, stores ? set_union(array->readers, array->writers) : array->writers)
            keep_order(region, unit, other);
    SET_EACH (writer, array->writers)
        lifetime_of(region, writer, array)->is_needed = true;
}

static bool add_order(FusionRegion *region, Set from, Set to, const char *wish, Error *err) {
    if (wish && !equal(wish, "never") && !equal(wish, "always"))
        return fail(err, STATUS_BAD_INPUT, "fuse must be never or always, not '%s'", wish);
    if (!wish && set_last(from) >= set_next(to, 0))
        return fail(err, STATUS_BAD_INPUT, "this edge runs against the program's own order");

    Set joined = set_union(from, to);
    SET_EACH (unit, set_union(from, to))
        joined = set_union(joined, region->units.items[unit]->together);
    SET_EACH (number, joined) {
        FusionUnit *unit = region->units.items[number];
        if (equal(wish, "always"))
            unit->together = joined;
        else if (set_has(to, number) && wish)
            unit->apart = set_union(unit->apart, from);
        else if (set_has(to, number))
            unit->before = set_union(unit->before, from);
    }
    return true;
}

static bool apply_edge(Fusion *fusion, const DotEdge *edge, Error *err) {
    End from, to;
    if (!find_end(fusion, edge->from, &from, err) || !find_end(fusion, edge->to, &to, err))
        return false;

    if (from.region != to.region || (from.array && to.array))
        return fail(err, STATUS_BAD_INPUT, "an edge must join two kernels, or a kernel and an array, of one region");
    if (!from.array && !to.array)
        return add_order(from.region, from.units, to.units, map_get(&edge->attributes, "fuse"), err);
    add_use(from.region, set_union(from.units, to.units), from.array ? from.array : to.array, to.array);
    return true;
}

/* Dependences that are in the source hold whether or not their edges are still in the file. */
static bool read_graph(Fusion *fusion, const char *name, Error *err) {
    Arena *arena = fusion->arena;
    const char *path = path_join(arena, fusion->directory, name);
    if (!file_exists(path))
        return true;

    const char *text = file_read_text(arena, path, 16 << 20, err);
    DotGraph graph = {0};
    if (!text || !dot_parse(arena, path, text, &graph, err))
        return false;

    const char *version = map_get(&graph.attributes, "lathe");
    if (version && strtol(version, NULL, 10) > FUSE_FORMAT_VERSION)
        return fail(err, STATUS_BAD_INPUT, "%s is format version %s, and this Lathe reads version %d", path, version,
                    FUSE_FORMAT_VERSION);

    if (!equal(map_get(&graph.attributes, "source_hash"), hash_hex(arena, fusion->application.sources.hash)))
        return fail(err, STATUS_BAD_INPUT,
                    "%s is stale: the sources or the -D options have changed since it was written; run the stages "
                    "again from the start",
                    path);

    LIST_EACH (edge, graph.edges)
        if (!apply_edge(fusion, edge, err))
            return error_locate(err, (SourceLoc){path, edge->line, 0});
    return true;
}

bool graphs_read(Fusion *fusion, Error *err) {
    return read_graph(fusion, "ddg.dot", err) && read_graph(fusion, "oeg.dot", err);
}
