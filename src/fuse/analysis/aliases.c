/* Arrays that the analysis takes to be different must not overlap. Either their allocations show it, or the emitted
 * code tests it, or the user promises it; otherwise the launches that use them stay as they are. */
#include "fuse/analysis/analysis.h"

bool array_footprint(FusionRegion *region, const Array *array, Polys *least, Polys *greatest, Polys *facts) {
    Algebra *algebra = &region->algebra;
    LIST_EACH (unit, region->units)
        LIST_EACH (each, (*unit)->summary.accesses) {
            const ArrayAccess *access = *each;
            if (access->array != array)
                continue;

            const Poly *low = least_in_box(algebra, access->box, access->index, facts);
            const Poly *high = greatest_in_box(algebra, access->box, access->index, facts);
            if (!low || !high || array->is_irregular || array->global)
                return false;

            polys_add(algebra->arena, least, low);
            polys_add(algebra->arena, greatest, high);
        }
    return true;
}

static bool has_footprint(FusionRegion *region, const Array *array) {
    return array_footprint(region, array, &(Polys){0}, &(Polys){0}, &(Polys){0});
}

static bool is_named(const FusionRegion *region, const Array *array, Strings names) {
    LIST_EACH (launch, region->launches)
        LIST_EACH (argument, (*launch)->arguments)
            if (argument->array == array && argument->slot->host_name &&
                strings_contain(names, argument->slot->host_name))
                return true;
    return false;
}

bool is_annotated(const Application *application, const FusionRegion *region, const char *word, const Array *a,
                  const Array *b) {
    LIST_EACH (annotation, application->sources.annotations)
        if (equal(annotation->word, word) && is_named(region, a, annotation->names) &&
            is_named(region, b, annotation->names))
            return true;
    return false;
}

static bool can_track_allocations(Application *application) {
    LIST_EACH (event, application->trace.events)
        if ((*event)->kind == EVENT_FREE && !is_trackable(application->arena, (*event)->node))
            return false;

    LIST_EACH (buffer, application->trace.buffers)
        if (is_trackable(application->arena, (*buffer)->allocation))
            return true;
    return false;
}

static bool separate(Application *application, FusionRegion *region, Array *a, Array *b) {
    bool is_apart = true, are_bases = true, shares_buffer = false;
    for (size_t i = 0; i < region->instances.count; i++) {
        static const HostValue global = {0};
        const HostValue *x = a->global ? &global : a->pointers.items[i],
                        *y = b->global ? &global : b->pointers.items[i];

        bool meets = buffers_meet(x->buffers, y->buffers);
        bool may_be_global = (x->is_foreign && b->global) || (y->is_foreign && a->global);
        is_apart &= !values_may_overlap(x, y) && !may_be_global;
        are_bases &= !x->is_foreign && !y->is_foreign && !x->is_offset && !y->is_offset;
        shares_buffer |= meets && !i && (x->is_offset || y->is_offset);
    }

    if (is_apart || is_annotated(application, region, "noalias", a, b))
        return true;

    AliasTest test = {a, b, APART_IF_UNEQUAL};
    if (!are_bases && has_footprint(region, a) && has_footprint(region, b))
        test.test = APART_BY_FOOTPRINT;
    else if (!are_bases && !a->global && !b->global && !shares_buffer && can_track_allocations(application))
        test.test = APART_BY_ALLOCATION;
    else if (!are_bases)
        return false;

    LIST_PUSH(application->arena, region->alias_tests, test);
    return true;
}

void separate_arrays(Application *application, FusionRegion *region) {
    Set entangled = {{0}};
    LIST_EACH (a, region->arrays)
        for (Array **b = region->arrays.items; b < a; b++) {
            Set a_users = set_union((*a)->readers, (*a)->writers), b_users = set_union((*b)->readers, (*b)->writers);
            bool are_used = !set_is_empty(a_users) && !set_is_empty(b_users);
            bool is_written = !set_is_empty(set_union((*a)->writers, (*b)->writers));
            if (!are_used || !is_written || separate(application, region, *b, *a))
                continue;

            const char *reason =
                arena_format(application->arena,
                             "'%s' and '%s' may overlap; if they never do, add #pragma lathe fuse noalias(%s, %s)",
                             (*b)->name, (*a)->name, (*b)->name, (*a)->name);

            Set users = set_union(a_users, b_users);
            SET_EACH (number, set_without(users, entangled)) {
                FusionUnit *unit = region->units.items[number];
                unit->fixed = (Refusal){"alias", VERDICT_UNSAFE, unit->launch->event->node->span, reason};
            }

            entangled = set_union(entangled, users);
            (*a)->may_overlap = (*b)->may_overlap = true;
        }

    SET_EACH (number, entangled)
        region->units.items[number]->before =
            set_union(region->units.items[number]->before, set_common(entangled, set_below(number)));
}
