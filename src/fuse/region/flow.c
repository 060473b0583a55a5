#include "fuse/region/flow.h"

const char *describe_offsets(Arena *arena, const FusionUnit *unit, const Array *array, bool stores) {
    Strings offsets = {0};
    LIST_EACH (each, unit->summary.accesses) {
        const ArrayAccess *access = *each;
        if (access->array != array || access->is_store != stores)
            continue;

        const int *offset = NULL;
        if (access->is_near)
            offset = access->offset;
        else if (access->is_near_inside)
            offset = access->inside_offset;

        Strings parts = {0};
        for (size_t d = 0; offset && d < array->rank; d++)
            STRINGS_ADD(arena, &parts, arena_format(arena, "%d", offset[d]));
        const char *text = access->index ? "far" : "unknown";
        if (offset)
            text = arena_format(arena, "(%s)", strings_join(arena, parts, ","));

        if (!strings_contain(offsets, text))
            STRINGS_ADD(arena, &offsets, text);
    }
    return strings_join(arena, offsets, " ");
}

static const char *offsets_of(Arena *arena, const void *context, size_t unit, size_t array, bool stores) {
    const FusionRegion *region = context;
    return describe_offsets(arena, region->units.items[unit], region->arrays.items[array], stores);
}

Dataflow *region_dataflow(Arena *arena, const FusionRegion *region) {
    Dataflow *flow = NEW(arena, Dataflow);
    flow->arena = arena;
    flow->context = region;
    flow->offsets = offsets_of;

    LIST_EACH (unit, region->units) {
        flow->names[(*unit)->number] = (*unit)->name;
        flow->also_before[(*unit)->number] = (*unit)->before;
        if (!(*unit)->launch->is_lookahead)
            set_add(&flow->units, (*unit)->number);
    }

    LIST_EACH (array, region->arrays)
        LIST_PUSH(arena, flow->arrays,
                  (FlowArray){(*array)->name, (*array)->readers, (*array)->writers, (*array)->fate != FATE_LIVE});
    return flow;
}
