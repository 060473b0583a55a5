#include "fuse/graph/drawing.h"

#include <string.h>

#include "fuse/graph/dot.h"

const char *graph_kind_name(GraphKind kind) {
    return kind == ORDER_GRAPH ? "oeg" : "ddg";
}

static const char *unit_node(Arena *arena, const DrawnFlow *drawn, size_t unit) {
    return dot_quoted(arena, arena_format(arena, "%zu:%s", drawn->number, drawn->flow->names[unit]));
}

static const char *array_node(Arena *arena, const DrawnFlow *drawn, const FlowArray *array, size_t end) {
    size_t write_count = set_count(set_common(array->writers, set_below(end)));
    return dot_quoted(arena, arena_format(arena, "%zu:%s#%zu", drawn->number, array->name, write_count));
}

/* More than two offsets are only counted, after `lead`. */
static const char *brief_offsets(Arena *arena, const Dataflow *flow, size_t unit, size_t array, bool stores,
                                 const char *lead) {
    const char *offsets = flow->offsets ? flow->offsets(arena, flow->context, unit, array, stores) : "";
    size_t count = split(arena, offsets, ' ').count;
    return count > 2 ? arena_format(arena, "%s%zu points", lead, count) : offsets;
}

static void draw_units(Text *out, const DrawnFlow *drawn, Set units, const char *indent) {
    SET_EACH (unit, units)
        text_format(out, "%s%s [label=%s];\n", indent, unit_node(out->arena, drawn, unit),
                    dot_quoted(out->arena, drawn->flow->names[unit]));
}

static void draw_array(Text *out, const DrawnFlow *drawn, size_t number) {
    Arena *arena = out->arena;
    const FlowArray *array = &drawn->flow->arrays.items[number];
    Strings nodes = {0};
    SET_EACH (unit, drawn->flow->units)
        for (int stores = 0; stores < 2; stores++) {
            if (!set_has(stores ? array->writers : array->readers, unit))
                continue;

            const char *node = array_node(arena, drawn, array, unit + (size_t)stores);
            if (!strings_contain(nodes, node))
                text_format(out, "        %s [label=%s, shape=ellipse, style=%s];\n", node,
                            dot_quoted(arena, array->name), array->is_temporary ? "dashed" : "solid");
            STRINGS_ADD(arena, &nodes, node);

            const char *offsets = brief_offsets(arena, drawn->flow, unit, number, stores, "");
            bool is_own_element = !offsets[strspn(offsets, "(0,)")];
            const char *user = unit_node(arena, drawn, unit);
            text_format(out, "        %s -> %s [label=%s];\n", stores ? user : node, stores ? node : user,
                        dot_quoted(arena, is_own_element ? "" : offsets));
        }
}

/* The first kind for each array. */
static const char *describe_hazards(Arena *arena, const Dataflow *flow, size_t earlier, size_t later) {
    static const char *const names[] = {
        [READ_AFTER_WRITE] = "RAW", [WRITE_AFTER_WRITE] = "WAW", [WRITE_AFTER_READ] = "WAR"};
    Strings lines = {0};
    for (size_t array = 0; array < flow->arrays.count; array++) {
        Hazard hazard = 0;
        while (hazard < HAZARD_KINDS && !dataflow_has_hazard(flow, array, earlier, later, hazard))
            hazard++;
        if (hazard == HAZARD_KINDS)
            continue;

        const char *offsets = hazard == READ_AFTER_WRITE ? brief_offsets(arena, flow, later, array, false, "at ") : "";
        STRINGS_ADD(arena, &lines,
                    arena_format(arena, "%s %s%s%s", names[hazard], flow->arrays.items[array].name, *offsets ? " " : "",
                                 offsets));
    }
    return strings_join(arena, lines, "\n");
}

/* Edges that others imply are left out. */
static void draw_order(Text *out, const DrawnFlow *drawn) {
    Arena *arena = out->arena;
    Set ancestors[SET_CAPACITY] = {0};
    SET_EACH (to, drawn->flow->units) {
        Set before = dataflow_before(drawn->flow, to);
        SET_EACH (from, before)
            ancestors[to] = set_union(ancestors[to], ancestors[from]);

        SET_EACH (from, set_without(before, ancestors[to]))
            text_format(out, "        %s -> %s [label=%s];\n", unit_node(arena, drawn, from),
                        unit_node(arena, drawn, to), dot_quoted(arena, describe_hazards(arena, drawn->flow, from, to)));
        ancestors[to] = set_union(ancestors[to], before);
    }
}

static void draw_flow(Text *out, GraphKind kind, const DrawnFlow *drawn) {
    text_format(out, "    subgraph cluster_%zu {\n        color=gray;\n        label=%s;\n", drawn->number,
                dot_quoted(out->arena, drawn->title));

    Set rest = drawn->flow->units;
    LIST_EACH (kernel, drawn->kernels) {
        text_format(out, "        subgraph cluster_%zu_%zu {\n            color=\"#d95f02\";\n            label=%s;\n",
                    drawn->number, set_next(kernel->units, 0), dot_quoted(out->arena, kernel->name));
        draw_units(out, drawn, kernel->units, "            ");
        text_add(out, "        }\n");
        rest = set_without(rest, kernel->units);
    }
    draw_units(out, drawn, rest, "        ");

    if (kind == ORDER_GRAPH)
        draw_order(out, drawn);
    for (size_t array = 0; kind == DATA_GRAPH && array < drawn->flow->arrays.count; array++)
        draw_array(out, drawn, array);
    text_add(out, "    }\n");
}

void draw_graph(Text *out, GraphKind kind, const char *attributes, const DrawnFlow *flows, size_t count) {
    text_format(out,
                "digraph %s {\n%s"
                "    fontname=Helvetica;\n"
                "    ranksep=0.25;\n"
                "    node [shape=box, style=filled, fillcolor=\"#dbe9f6\", fontname=Helvetica, height=0.3];\n"
                "    edge [fontname=Helvetica, fontsize=9];\n",
                graph_kind_name(kind), attributes);
    for (size_t i = 0; i < count; i++)
        draw_flow(out, kind, &flows[i]);
    text_add(out, "}\n");
}
