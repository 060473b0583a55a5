/* Says in words what a group does, for the report and for the comment on its kernel. */
#include <string.h>

#include "fuse/plan/group.h"

static void add_feature(Arena *arena, Strings *features, const char *what, Strings names) {
    if (names.count)
        STRINGS_ADD(arena, features, arena_format(arena, "%s: %s", what, strings_join(arena, names, ", ")));
}

Strings group_features(Arena *arena, const FusedGroup *group) {
    Strings features = {0}, recomputed = {0}, tiled = {0}, unstored = {0}, last = {0}, swapped = {0}, copied = {0},
            promised = {0};

    LIST_EACH (version, group->versions) {
        Strings *names = (*version)->is_tiled ? &tiled : &recomputed;
        if ((*version)->has_neighbour_reads && !strings_contain(*names, (*version)->array->name))
            STRINGS_ADD(arena, names, (*version)->array->name);
    }

    LIST_EACH (each, group->region->arrays) {
        const Array *array = *each;
        const Treatment *treatment = &group->treatments[array->number];
        Strings *names = treatment->storing == STORED_NEVER ? &unstored : &last;
        if (array->is_promised_scratch)
            names = &promised;
        if (treatment->keeping == KEPT_IN_CELLS && treatment->storing != STORED_ALWAYS)
            STRINGS_ADD(arena, names, array->name);
        if (treatment->has_spare)
            STRINGS_ADD(arena, array->spare == SPARE_SWAP ? &swapped : &copied, array->name);
    }

    add_feature(arena, &features, "recomputed at neighbours", recomputed);
    add_feature(arena, &features, "in shared-memory tiles", tiled);
    add_feature(arena, &features, "never stored", unstored);
    add_feature(arena, &features, "never stored, as promised to be scratch", promised);
    add_feature(arena, &features, "stored in the last step only", last);
    add_feature(arena, &features, "second buffer, swapped in", swapped);
    add_feature(arena, &features, "second buffer, copied back", copied);
    return features;
}

const char *member_name(Arena *arena, const FusionUnit *unit) {
    const char *part = strrchr(unit->name, '.');
    return part ? arena_format(arena, "%s_part_%s", unit->launch->name, part + 1)
                : arena_format(arena, "%s_body", unit->name);
}

bool has_whole_launches(const FusedGroup *group) {
    SET_EACH (number, group->units)
        if (!set_within(group->region->units.items[number]->launch->units, group->units))
            return false;
    return true;
}
