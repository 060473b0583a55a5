/* Stage 3's result: plan.yaml. */
#include <math.h>

#include "fuse/stages/stages.h"

static const char comment[] = "# Each group becomes one kernel. You may move kernels, and their parts such as walls.2, "
                              "between groups, in any order;\n"
                              "# set rows (points for each thread: 1, 2, 4 or 8) and tiles, or leave both out. "
                              "Unlisted kernels stay as they are.\n"
                              "# Each of a loop's passes is a kernel too; the program times them, a tuned one first.\n";

bool plan_file_write(const Fusion *fusion, Error *err) {
    Arena *arena = fusion->arena;
    json_t *root = stage_file_new(fusion), *regions = json_ensure_array(root, "regions");

    LIST_EACH (plan, fusion->plan) {
        json_t *entry = json_pack("{s:i}", "region", (int)(*plan)->region->number);
        LIST_EACH (group, (*plan)->groups) {
            json_t *item = json_pack("{s:[]}", "kernels");
            Strings names = split(arena, unit_names(arena, (*plan)->region, group->units), ',');
            LIST_EACH (name, names)
                json_array_append_new(json_object_get(item, "kernels"), json_text(*name + (**name == ' ')));

            if (!group->original) {
                json_object_set_new(item, "rows", json_integer(group->style.rows));
                json_object_set_new(item, "tiles", json_boolean(group->style.uses_tiles));
            }

            json_object_set_new(item, "projected_us", json_integer((json_int_t)round(group->time_us)));
            json_array_append_new(json_ensure_array(entry, "groups"), item);
        }

        if ((*plan)->time_loop)
            json_object_set_new(entry, "passes", passes_json((*plan)->time_loop));
        json_array_append_new(regions, entry);
    }

    return stage_file_write(fusion, "plan.yaml", comment, root, err);
}

typedef struct {
    Partition partition;
    const Style *styles[SET_CAPACITY]; /* by a group's first unit */
    Set listed;
} Reading;

static bool check_group(Arena *arena, const RegionPlan *plan, Set units, const Style *style, Error *err) {
    FusedGroup group;
    return group_price(arena, &plan->pricer, units, style, &group) ||
           fail(err, STATUS_BAD_INPUT, "%s cannot be one kernel [%s]: %s: %s", unit_names(arena, plan->region, units),
                group.refusal.code, span_place(arena, group.refusal.span), group.refusal.reason);
}

static bool read_group(Arena *arena, const Document *document, const char *place, const json_t *item,
                       const RegionPlan *plan, Reading *reading, Error *err) {
    Strings names = json_to_strings(arena, json_is_object(item) ? json_object_get(item, "kernels") : item);
    SourceLoc where = document_locate(document, place);
    Set units = {{0}};

    LIST_EACH (name, names) {
        Set named;
        if (!find_units(arena, plan->region, *name, &named, err))
            return error_locate(err, where);
        if (set_meets(named, reading->listed))
            return fail_at(err, STATUS_BAD_INPUT, where, "'%s' is listed twice", *name);

        reading->listed = set_union(reading->listed, named);
        units = set_union(units, named);
    }

    if (!names.count)
        return true;

    Style *style = NEW(arena, Style);
    double rows = 1;
    if (!stage_number(document, place, item, "rows", 1, 8, &rows, err) ||
        !stage_switch(document, place, item, "tiles", &style->uses_tiles, err))
        return false;

    style->rows = (int)rows;
    if (!json_object_get(item, "rows") && !json_object_get(item, "tiles"))
        style = NULL;

    reading->styles[set_next(units, 0)] = style;
    LIST_PUSH(arena, reading->partition.groups, units);
    return check_group(arena, plan, units, style, err) || error_locate(err, where);
}

static bool read_region(Arena *arena, const Document *document, RegionPlan *plan, Error *err) {
    Reading reading = {0};
    const char *place = "";
    const json_t *entry = stage_region(arena, document, plan->region->number, &place);

    size_t index;
    json_t *item;
    json_array_foreach (json_object_get(entry, "groups"), index, item)
        if (!read_group(arena, document, arena_format(arena, "%s/groups/%zu", place, index), item, plan, &reading, err))
            return false;

    for (size_t unit = 0; unit < plan->problem.count; unit++) {
        Set rest = set_without(plan->problem.home[unit], reading.listed);
        if (set_is_empty(rest))
            continue;
        if (!check_group(arena, plan, rest, NULL, err))
            return error_locate(err, document_locate(document, place));

        LIST_PUSH(arena, reading.partition.groups, rest);
        reading.listed = set_union(reading.listed, rest);
    }

    if (!partition_order(&plan->problem, &reading.partition))
        return fail_at(err, STATUS_BAD_INPUT, document_locate(document, place),
                       "the groups of region %zu depend on each other in a circle; a kernel that runs between two "
                       "members must be a member too",
                       plan->region->number);

    const Style *styles[SET_CAPACITY];
    for (size_t i = 0; i < reading.partition.groups.count; i++)
        styles[i] = reading.styles[set_next(reading.partition.groups.items[i], 0)];
    plan_adopt(arena, plan, reading.partition, styles);
    return true;
}

bool plan_file_read(Fusion *fusion, Error *err) {
    Document document;
    if (!stage_file_read(fusion, "plan.yaml", &document, err))
        return false;

    LIST_EACH (plan, fusion->plan)
        if (!read_region(fusion->arena, &document, *plan, err))
            return false;

    fusion_plan_time_loops(fusion);
    LIST_EACH (plan, fusion->plan)
        if (!passes_read(fusion, &document, *plan, err))
            return false;

    plan_number_kernels(fusion->plan);
    return true;
}
