/* Writes what the stages see of a pass: the point with its neighbours' values, and the pickers. */
#include <stdlib.h>

#include "fuse/deep/step.h"

static const DeepOffset no_offset = {{0}};

static const char *neighbour_name(Arena *arena, const DeepStep *step, size_t field, DeepOffset offset) {
    Text name = {.arena = arena};
    text_add(&name, step->fields.items[field].name);
    for (int axis = 0; axis < step->rank; axis++) {
        int distance = offset.along[deep_axis(step->rank, axis)];
        if (distance)
            text_format(&name, "_%c%s%d", "xyz"[axis], distance < 0 ? "m" : "p", abs(distance));
    }
    return name.data;
}

const char *deep_element_text(Arena *arena, const DeepStep *step, size_t field, DeepOffset offset) {
    return arena_format(arena, "p.%s", neighbour_name(arena, step, field, offset));
}

static DeepOffsets offsets_read(Arena *arena, const DeepStep *step, size_t field) {
    DeepOffsets offsets = {0};
    LIST_EACH (stage, step->stages)
        LIST_EACH (read, stage->reads) {
            if (read->field != field)
                continue;
            if (read->happens_inside)
                deep_offsets_add(arena, &offsets, read->inside);
            LIST_EACH (offset, read->at_edges)
                deep_offsets_add(arena, &offsets, *offset);
        }
    return offsets;
}

static const char *neighbour_place(Arena *arena, const DeepStep *step, DeepOffset offset) {
    Strings coordinates = {0};
    for (int axis = 0; axis < DEEP_AXES; axis++) {
        const char *own = arena_format(arena, "p.%c", step->rank == 2 ? "xzy"[axis] : "xyz"[axis]);
        int distance = offset.along[axis];
        const char *moved = distance ? arena_format(arena, "%s + %d", own, distance) : own;
        if (distance && step->wraps[axis])
            moved = arena_format(arena, "wrap_near(*p.lathe_domain, %d, %s)", axis, moved);
        STRINGS_ADD(arena, &coordinates, moved);
    }
    return strings_join(arena, coordinates, ", ");
}

/* Only the probe looks at `has_missed`, so a pass takes the last offset without a test. */
static void write_picker(Text *out, const DeepStep *step, const DeepStage *stage, const DeepRead *read) {
    Arena *arena = out->arena;
    const char *type = step->fields.items[read->field].type;
    text_format(out, "__device__ __forceinline__ %s %s(LathePoint &p, int index) {\n", type, read->picker);
    text_format(out, "    const LatheField &field = p.lathe_fields[%zu];\n", read->field);
    text_format(out, "    LathePick<%s> pick;\n", type);

    for (size_t i = read->at_edges.count; i--;) {
        DeepOffset offset = read->at_edges.items[i];
        text_format(out, "    pick.%s(field, index, %s, %s.value);\n",
                    i + 1 == read->at_edges.count ? "start" : "prefer", neighbour_place(arena, step, offset),
                    deep_element_text(arena, step, read->field, offset));
    }
    text_format(out, "    p.has_missed |= !pick.is_right;\n    return %s;\n}\n\n",
                deep_stage_picks(stage) ? "as_if_loaded(pick.value)" : "pick.value");
}

void deep_write_point(Text *out, const DeepStep *step) {
    Arena *arena = out->arena;
    text_add(out, "struct LathePoint {\n"
                  "    int x, y, z;\n"
                  "    const LatheField *lathe_fields;\n"
                  "    const LatheBounds *lathe_domain;\n"
                  "    bool has_missed, is_probe;\n"
                  "    unsigned outcomes;\n");

    for (size_t number = 0; number < step->fields.count; number++) {
        const DeepField *field = &step->fields.items[number];
        text_format(out, "    LatheElement<%s> %s;\n", field->type, field->name);

        DeepOffsets offsets = offsets_read(arena, step, number);
        LIST_EACH (offset, offsets)
            if (!deep_offsets_equal(*offset, no_offset))
                text_format(out, "    LatheElement<%s> %s;\n", field->type,
                            neighbour_name(arena, step, number, *offset));
    }
    text_add(out, "};\n\n"
                  "__device__ __forceinline__ bool probed(const LathePoint &p, int number, bool test) {\n"
                  "    return p.is_probe ? p.outcomes >> number & 1 : test;\n"
                  "}\n\n");

    LIST_EACH (stage, step->stages)
        LIST_EACH (read, stage->reads)
            if (read->picker)
                write_picker(out, step, stage, read);
}

void deep_write_probe(Text *out, const DeepStep *step) {
    text_format(out,
                "__device__ __forceinline__ bool misses(const LatheData &d, const LatheField *fields, "
                "const LatheTiling &tiling, int x, int y, int z) {\n"
                "    LathePoint p = {%s, fields, &tiling.domain, false, true};\n",
                step->rank == 2 ? "x, z, y" : "x, y, z");
    LIST_EACH (stage, step->stages)
        text_format(out,
                    "    for (p.outcomes = 0; p.outcomes < %d; p.outcomes++)\n"
                    "        if (is_within(tiling.boxes[%zu], x, y, z))\n"
                    "            %s<false>(d, p);\n",
                    1 << stage->open_tests, stage->box, stage->function);
    text_add(out, "    return p.has_missed;\n}\n\n");
}
