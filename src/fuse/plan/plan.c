/* Runs the search for a region, builds the groups that it chose, and explains why the rest stay apart. */
#include "fuse/plan/plan.h"

#include <math.h>

FusionPlan fusion_plan_new(Application *application, const Gpu *gpu, CostModel *model) {
    Arena *arena = application->arena;
    FusionPlan all = {0};
    LIST_EACH (region, application->regions) {
        RegionPlan *plan = NEW(arena, RegionPlan);
        plan->region = *region;
        plan->pricer = pricer_new(arena, *region, gpu, model);
        plan->problem = region_problem(arena, &plan->pricer);
        LIST_PUSH(arena, all, plan);
    }

    return all;
}

void plan_adopt(Arena *arena, RegionPlan *plan, Partition partition, const Style *const *styles) {
    plan->groups.count = 0;
    plan->fused_us = plan->unfused_us = 0;
    plan->is_changed = false;

    for (size_t i = 0; i < partition.groups.count; i++) {
        FusedGroup group;
        group_price(arena, &plan->pricer, partition.groups.items[i], styles ? styles[i] : NULL, &group);
        LIST_PUSH(arena, plan->groups, group);
        plan->fused_us += group.time_us;
        plan->is_changed |= !group.original;
    }

    LIST_EACH (launch, plan->region->launches)
        if (!(*launch)->is_lookahead)
            plan->unfused_us +=
                (*launch)->measured_us > 0 ? (*launch)->measured_us : plan->pricer.launch_us[(*launch)->number];
}

void plan_number_kernels(FusionPlan plan) {
    size_t count = 0;
    LIST_EACH (region, plan)
        LIST_EACH (group, (*region)->groups)
            group->number = group->original ? 0 : ++count;

    LIST_EACH (region, plan)
        if ((*region)->time_loop)
            (*region)->time_loop->number = ++count;
}

const char *unit_names(Arena *arena, const FusionRegion *region, Set units) {
    Strings names = {0};
    LIST_EACH (launch, region->launches) {
        if (set_within((*launch)->units, units))
            STRINGS_ADD(arena, &names, (*launch)->name);
        else
            SET_EACH (number, set_common((*launch)->units, units))
                STRINGS_ADD(arena, &names, region->units.items[number]->name);
    }
    return strings_join(arena, names, ", ");
}

static const FusedGroup *group_of(const RegionPlan *plan, size_t unit) {
    LIST_EACH (group, plan->groups)
        if (set_has(group->units, unit))
            return group;
    return NULL;
}

/* The last unit whose results this unit uses, or that the user wants with it. A fixed unit also counts the unit just
 * before it. */
static size_t last_producer(const FusionUnit *unit, Set outside) {
    Set producers = unit->together;
    LIST_EACH (access, unit->summary.accesses)
        producers = set_union(producers, (*access)->array->writers);
    if (unit->fixed.code && unit->number)
        set_add(&producers, unit->number - 1);

    return set_last(set_common(set_common(producers, outside), set_below(unit->number)));
}

static Refusal why_apart(Arena *arena, const RegionPlan *plan, const FusionUnit *producer, const FusionUnit *consumer) {
    const FusedGroup *first = group_of(plan, producer->number), *second = group_of(plan, consumer->number);
    Span span = consumer->launch->event->node->span;
    FusedGroup trial;
    if (!group_price(arena, &plan->pricer, set_union(set_of(producer->number), set_of(consumer->number)), NULL, &trial))
        return trial.refusal;

    Partition joined = {0};
    LIST_EACH (group, plan->groups)
        if (group != first)
            LIST_PUSH(arena, joined.groups, group == second ? set_union(first->units, second->units) : group->units);
    if (!partition_order((Problem *)&plan->problem, &joined))
        return (Refusal){"order", VERDICT_NOT_FASTER, span,
                         "another kernel must run between them, and taking it in as well does not pay or is not safe"};

    if (!group_price(arena, &plan->pricer, set_union(first->units, second->units), NULL, &trial))
        return trial.refusal;

    double apart_us = first->time_us + second->time_us;
    if (trial.time_us < apart_us)
        return (Refusal){"plan", VERDICT_ASKED, span, "the plan keeps them apart"};
    return (Refusal){"slower", VERDICT_NOT_FASTER, span,
                     arena_format(arena, "as one kernel they are projected to take %s, against %s",
                                  format_duration(arena, trial.time_us * 1e3), format_duration(arena, apart_us * 1e3))};
}

void plan_explain(Application *application, const RegionPlan *plan) {
    Arena *arena = application->arena;
    const FusionRegion *region = plan->region;
    LIST_EACH (group, plan->groups)
        SET_EACH (number, group->units) {
            const FusionUnit *unit = region->units.items[number];
            size_t producer =
                last_producer(unit, set_without(set_without(set_below(number), group->units), unit->launch->units));
            if (producer == SET_CAPACITY)
                continue;

            Refusal refusal = why_apart(arena, plan, region->units.items[producer], unit);
            refusal.subject =
                arena_format(arena, "%s, %s", region->units.items[producer]->launch->name, unit->launch->name);
            if (!refusal.span.file)
                refusal.span = unit->launch->event->node->span;
            LIST_PUSH(arena, application->refusals, refusal);

            /* One reason is enough for a group that is only slower. */
            if (refusal.verdict == VERDICT_NOT_FASTER)
                break;
        }
}
