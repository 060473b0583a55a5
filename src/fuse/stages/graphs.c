/* Stage 2: the data dependency graph (ddg.dot) and the order-of-execution graph (oeg.dot). A kernel's node is
 * "REGION:NAME", and an array's is "REGION:NAME#WRITES", with a new one after each write. */
#include <stdlib.h>
#include <string.h>

#include "base/process.h"
#include "fuse/stages/dot.h"
#include "fuse/stages/stages.h"

enum { DRAWING_SECONDS = 30 };

static const char *unit_node(Arena *arena, const FusionRegion *region, size_t unit) {
    return dot_quoted(arena, arena_format(arena, "%zu:%s", region->number, region->units.items[unit]->name));
}

static const char *array_node(Arena *arena, const FusionRegion *region, const Array *array, size_t end) {
    return dot_quoted(arena, arena_format(arena, "%zu:%s#%zu", region->number, array->name,
                                          set_count(set_common(array->writers, set_below(end)))));
}

static Set real_units(const FusionRegion *region) {
    Set units = {{0}};
    LIST_EACH (launch, region->launches)
        if (!(*launch)->is_lookahead)
            units = set_union(units, (*launch)->units);
    return units;
}

static void draw_units(Text *out, const FusionRegion *region, Set units, const char *indent) {
    SET_EACH (number, units)
        text_format(out, "%s%s [label=%s];\n", indent, unit_node(out->arena, region, number),
                    dot_quoted(out->arena, region->units.items[number]->name));
}

static void draw_data(Text *out, const FusionRegion *region) {
    Arena *arena = out->arena;
    Set real = real_units(region);
    LIST_EACH (each, region->arrays) {
        const Array *array = *each;
        Strings drawn = {0};
        SET_EACH (number, set_common(real, set_union(array->readers, array->writers)))
            for (int stores = 0; stores < 2; stores++) {
                if (!set_has(stores ? array->writers : array->readers, number))
                    continue;

                const char *node = array_node(arena, region, array, number + (size_t)stores),
                           *unit = unit_node(arena, region, number);
                if (!strings_contain(drawn, node))
                    text_format(out, "        %s [label=%s, shape=ellipse, style=%s];\n", node,
                                dot_quoted(arena, array->name), array->fate == FATE_LIVE ? "solid" : "dashed");
                STRINGS_ADD(arena, &drawn, node);

                const char *offsets = describe_offsets(arena, region->units.items[number], array, stores);
                size_t count = split(arena, offsets, ' ').count;
                if (count > 2)
                    offsets = arena_format(arena, "%zu points", count);
                else if (!offsets[strspn(offsets, "(0,)")]) /* only the point's own element */
                    offsets = "";
                text_format(out, "        %s -> %s [label=%s];\n", stores ? unit : node, stores ? node : unit,
                            dot_quoted(arena, offsets));
            }
    }
}

static const char *hazards(Arena *arena, const FusionRegion *region, size_t from, size_t to) {
    Strings lines = {0};
    LIST_EACH (each, region->arrays) {
        const Array *array = *each;
        const char *offsets = describe_offsets(arena, region->units.items[to], array, false);
        size_t count = split(arena, offsets, ' ').count;

        if (set_has(array->writers, from) && set_has(array->readers, to))
            STRINGS_ADD(arena, &lines,
                        arena_format(arena, "RAW %s %s", array->name,
                                     count > 2 ? arena_format(arena, "at %zu points", count) : offsets));
        else if (set_has(array->writers, to) && set_has(set_union(array->readers, array->writers), from))
            STRINGS_ADD(arena, &lines,
                        arena_format(arena, "%s %s", set_has(array->writers, from) ? "WAW" : "WAR", array->name));
    }
    return strings_join(arena, lines, "\n");
}

/* Edges that others imply are left out. */
static void draw_order(Text *out, const FusionRegion *region) {
    Arena *arena = out->arena;
    Set ancestors[SET_CAPACITY] = {0};

    SET_EACH (to, real_units(region)) {
        const FusionUnit *unit = region->units.items[to];
        SET_EACH (from, unit->before)
            ancestors[to] = set_union(ancestors[to], ancestors[from]);

        SET_EACH (from, set_without(unit->before, ancestors[to]))
            text_format(out, "        %s -> %s [label=%s];\n", unit_node(arena, region, from),
                        unit_node(arena, region, to), dot_quoted(arena, hazards(arena, region, from, to)));
        ancestors[to] = set_union(ancestors[to], unit->before);
    }
}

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

static bool write_graph(Fusion *fusion, bool is_order, bool shows_plan, Error *err) {
    Arena *arena = fusion->arena;
    Text out = {.arena = arena};
    if (!shows_plan)
        text_add(&out, is_order ? "// Add an edge to keep an order. Give an edge fuse=never or fuse=always to part or "
                                  "join its two kernels.\n"
                                : "// Add an edge between a kernel and an array to make it count as a use: the array "
                                  "is then always stored.\n");

    text_format(&out,
                "digraph %s {\n    lathe=%d;\n    source_hash=\"%s\";\n    fontname=Helvetica;\n    ranksep=0.25;\n"
                "    node [shape=box, style=filled, fillcolor=\"#dbe9f6\", fontname=Helvetica, height=0.3];\n    edge "
                "[fontname=Helvetica, fontsize=9];\n",
                is_order ? "oeg" : "ddg", FUSE_FORMAT_VERSION, hash_hex(arena, fusion->application.sources.hash));

    for (size_t i = 0; i < fusion->application.regions.count; i++) {
        const FusionRegion *region = fusion->application.regions.items[i];
        text_format(&out, "    subgraph cluster_%zu {\n        color=gray;\n        label=%s;\n", region->number,
                    dot_quoted(arena, arena_format(arena, "region %zu: %s", region->number,
                                                   span_place(arena, region->launches.items[0]->event->node->span))));

        Set rest = real_units(region);
        for (size_t g = 0; shows_plan && g < fusion->plan.items[i]->groups.count; g++) {
            const FusedGroup *group = &fusion->plan.items[i]->groups.items[g];
            if (group->original)
                continue;
            text_format(
                &out,
                "        subgraph cluster_fused_%zu {\n            color=\"#d95f02\";\n            label=fused_%zu;\n",
                group->number, group->number);
            draw_units(&out, region, group->units, "            ");
            text_add(&out, "        }\n");
            rest = set_without(rest, group->units);
        }

        draw_units(&out, region, rest, "        ");
        if (is_order)
            draw_order(&out, region);
        else
            draw_data(&out, region);
        text_add(&out, "    }\n");
    }

    text_add(&out, "}\n");
    const char *path = path_join(arena, fusion->directory,
                                 arena_format(arena, "%s%s.dot", is_order ? "oeg" : "ddg", shows_plan ? ".new" : ""));
    if (!make_directories(fusion->directory, err) || !file_write_text(path, out.data, err))
        return false;
    draw_picture(fusion, path);
    return true;
}

bool graphs_write(Fusion *fusion, bool shows_plan, Error *err) {
    return write_graph(fusion, false, shows_plan, err) && write_graph(fusion, true, shows_plan, err);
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
