/* Who may see each store: later units, the next run of the region, or the rest of the program. A store that only
 * members of its own group may see never has to reach memory. */
#include <string.h>

#include "fuse/analysis/analysis.h"
#include "fuse/host/call_text.h"

void find_array_users(Application *application, FusionRegion *region) {
    LIST_EACH (each, region->units) {
        FusionUnit *unit = *each;
        LIST_EACH (access, unit->summary.accesses) {
            Array *array = (*access)->array;
            set_add((*access)->is_store ? &array->writers : &array->readers, unit->number);
        }

        const Annotation *mine = annotation_before(&application->sources, unit->launch->event->node->span, "group");
        LIST_EACH (other, region->units) {
            const Annotation *theirs =
                annotation_before(&application->sources, (*other)->launch->event->node->span, "group");
            if (mine && theirs && equal(mine->names.items[0], theirs->names.items[0]) &&
                !(*other)->launch->is_lookahead && !unit->launch->is_lookahead)
                set_add(&unit->together, (*other)->number);
        }
    }
}

static int loops_around(const Loop *loop) {
    return loop ? 1 + loops_around(loop->outer) : 0;
}

static int loops_around_both(const Event *a, const Event *b) {
    const Loop *loop = a->loop;
    while (loop && !loop_contains(loop, b))
        loop = loop->outer;
    return loops_around(loop);
}

static bool is_member(const FusionRegion *region, const Event *event) {
    LIST_EACH (instance, region->instances)
        LIST_EACH (member, *instance)
            if (*member == event)
                return true;
    return false;
}

/* Through any pointer but `known`, which may be NULL. */
static bool reads(const Event *event, TracedBuffers buffers, const HostValue *known) {
    LIST_EACH (use, event->uses)
        if (use->is_read && use->value != known && buffers_meet(use->value->buffers, buffers))
            return true;
    return false;
}

/* An interruption runs the launches before it unfused, so it finds all that those write. */
static bool is_served_by_interruption(const FusionRegion *region, const Event *event, const Array *array) {
    LIST_EACH (interruption, region->interruptions)
        if (interruption->event == event)
            return region->units.items[set_last(array->writers)]->launch->number < interruption->position;
    return false;
}

static bool can_tell_last_step(const FusionRegion *region, Events instance) {
    const Loop *loop = instance.items[0]->loop;
    Span condition;
    if (!region->loop || !find_loop_condition(region->loop->node, &condition))
        return false;

    const Node *test = child(region->loop->node, LOOP_CONDITION);
    for (const Loop *outer = loop ? loop->outer : NULL; outer; outer = outer->outer)
        if (outer->node == region->loop->node)
            return false;
    if (!loop || loop->node != region->loop->node || loop->scope != instance.items[0]->scope)
        return false;
    if (!loop->counter || loop->has_exit)
        return false;

    /* The emitted test repeats the condition's text, which must begin with the counter's name. */
    return child(test, 0)->span.begin == condition.begin &&
           starts_with(condition.file->text.data + condition.begin, loop->counter->name);
}

static Fate fate_in_instance(Application *application, FusionRegion *region, Array *array, size_t index) {
    const HostValue *pointer = array->pointers.items[index];
    Events instance = region->instances.items[index];
    if (pointer->is_foreign || pointer->buffers.count != 1 || pointer->buffers.items[0]->has_escaped ||
        pointer->buffers.items[0]->is_managed)
        return FATE_LIVE;

    int steady_depth = pointer->is_fresh ? pointer->buffers.items[0]->depth : 0;
    array->steady_depth = index ? MIN(array->steady_depth, steady_depth) : steady_depth;
    if (pointer->depth > steady_depth)
        return FATE_LIVE;
    array->is_used_again |= loops_around(instance.items[0]->loop) > steady_depth;

    LIST_EACH (other, region->arrays)
        LIST_EACH (value, (*other)->pointers) {
            bool is_itself = *other == array && *value == pointer;
            if (!is_itself && buffers_meet((*value)->buffers, pointer->buffers))
                return FATE_LIVE;
            array->is_used_again |= is_itself && value != &array->pointers.items[index];
        }

    Fate fate = FATE_SCRATCH;
    LIST_EACH (each, application->trace.events) {
        const Event *event = *each;
        /* An allocation in a loop is many arrays, and another pointer may lead to that of an earlier iteration. */
        if (steady_depth && reads(event, pointer->buffers, pointer))
            return FATE_LIVE;

        bool is_earlier =
            event->number < instance.items[0]->number && loops_around_both(instance.items[0], event) <= steady_depth;
        if (!reads(event, pointer->buffers, NULL) || is_member(region, event) || is_earlier)
            continue;
        if (is_served_by_interruption(region, event, array) && region->instances.count == 1)
            continue;

        if (!can_tell_last_step(region, instance) || loop_contains(instance.items[0]->loop, event))
            return FATE_LIVE;
        fate = FATE_LAST_STEP;
    }
    return fate;
}

static void find_fate(Application *application, FusionRegion *region, Array *array) {
    if (array->global || array->may_overlap || region->steps > 1 || set_is_empty(array->writers))
        return;
    array->fate = FATE_SCRATCH;
    array->is_promised_scratch = is_annotated(application, region, "scratch", array, array);
    if (array->is_promised_scratch)
        return;

    for (size_t i = 0; i < region->instances.count; i++) {
        Fate fate = fate_in_instance(application, region, array, i);
        array->fate = MIN(array->fate, fate);
    }
}

/* Stores through another pointer into the allocation would stay behind in the buffer that is swapped out. */
static bool has_written_slice(const FusionRegion *region, const Array *array) {
    LIST_EACH (other, region->arrays)
        for (size_t i = 0; i < (*other)->pointers.count && !set_is_empty((*other)->writers); i++) {
            const HostValue *slice = (*other)->pointers.items[i];
            if ((slice->is_offset || slice->is_foreign) && values_may_overlap(slice, array->pointers.items[i]))
                return true;
        }
    return false;
}

static const char *spare_obstacle(Application *application, const FusionRegion *region, const Array *array) {
    if (application->trace.has_graphs)
        return "the launches may be captured in a graph";
    if (array->global)
        return "it is a __device__ variable";
    if (!array->has_cells)
        return "its elements are not one to a point";

    LIST_EACH (pointer, array->pointers) {
        if ((*pointer)->is_foreign || (*pointer)->is_offset || !(*pointer)->buffers.count)
            return "it is not known to be a whole allocation";
        LIST_EACH (buffer, (*pointer)->buffers)
            if (!is_trackable(application->arena, (*buffer)->allocation))
                return "it does not come from a plain call of cudaMalloc";
    }

    LIST_EACH (event, application->trace.events)
        if ((*event)->kind == EVENT_FREE && !is_trackable(application->arena, (*event)->node))
            return "a call of cudaFree is inside a macro";
    return has_written_slice(region, array) ? "another array may lie in the same allocation" : NULL;
}

static bool is_shared_with_host(const Array *array) {
    LIST_EACH (pointer, array->pointers)
        LIST_EACH (buffer, (*pointer)->buffers)
            if ((*buffer)->is_managed && (*buffer)->has_escaped)
                return true;
    return false;
}

static bool can_redirect(Application *application, const FusionRegion *region, TracedBuffers buffers) {
    LIST_EACH (buffer, buffers)
        if ((*buffer)->has_escaped)
            return false;

    LIST_EACH (event, application->trace.events)
        LIST_EACH (use, (*event)->uses) {
            Span text;
            bool is_deferred = (*event)->kind == EVENT_LAUNCH && is_site_of(region, *event);
            if ((*event)->kind != EVENT_FREE && !is_deferred && buffers_meet(use->value->buffers, buffers) &&
                !find_use_text(application->arena, use, &text))
                return false;
        }
    return true;
}

static void find_spare_kind(Application *application, const FusionRegion *region, Array *array) {
    if (set_is_empty(array->writers))
        return;
    array->no_spare_reason = spare_obstacle(application, region, array);
    if (array->no_spare_reason)
        return;

    array->is_shared_with_host = is_shared_with_host(array);
    if (array->is_shared_with_host) {
        array->no_spare_reason = "it is managed memory that the host may use directly";
        return;
    }

    array->spare = SPARE_SWAP;
    LIST_EACH (pointer, array->pointers)
        if (!can_redirect(application, region, (*pointer)->buffers))
            array->spare = SPARE_COPY;
}

/* Whether `store` writes every element that `access` touches, given the facts that it adds. */
static bool store_covers(FusionRegion *region, const ArrayAccess *store, const ArrayAccess *access, Polys *facts) {
    Algebra *algebra = &region->algebra;
    if (!store->is_store || store->array != access->array || !access->is_near)
        return false;
    if (!store->is_exact || !store->is_own || store->is_partial || store->is_atomic)
        return false;

    Polys needed = {0};
    for (const Bound *bound = store->box; bound; bound = bound->next) {
        int axis = 0;
        while (axis < AXES && region->point[axis] != bound->axis)
            axis++;
        if (axis == AXES)
            return false;

        const Poly *limit = poly_plus(algebra, bound_find(access->box, bound->axis, bound->kind), access->offset[axis]);
        const Poly *slack = bound->kind == BELOW ? poly_subtract(algebra, bound->limit, limit)
                                                 : poly_subtract(algebra, limit, bound->limit);
        if (!slack || slack->estimate < 0 || !require_fact(algebra, &needed, slack))
            return false;
    }

    add_facts(algebra, facts, needed);
    return true;
}

/* The same store of the same kernel writes the same elements, if all that decides which is the same. */
static bool repeats_store(const FusionUnit *a, const ArrayAccess *x, const FusionUnit *b, const ArrayAccess *y) {
    const RegionLaunch *first = a->launch, *second = b->launch;
    if (first->event->kernel != second->event->kernel || !x->is_store || !y->is_store || x->array != y->array)
        return false;

    bool is_same_part = a->number - set_next(first->units, 0) == b->number - set_next(second->units, 0);
    if (!is_same_part || x->order != y->order || x->node->span.begin != y->node->span.begin)
        return false;

    if (!x->index || x->index != y->index || x->is_partial)
        return false;
    if (x->depth == ALWAYS_CHANGING || y->depth == ALWAYS_CHANGING)
        return false;
    if (memcmp(first->grid, second->grid, sizeof first->grid) != 0 ||
        memcmp(first->block, second->block, sizeof first->block) != 0)
        return false;

    for (size_t i = 0; i < first->arguments.count; i++) {
        const ScalarInput *one = first->arguments.items[i].input, *other = second->arguments.items[i].input;
        if (one != other && (one->depth <= x->depth || other->depth <= y->depth))
            return false;
    }
    return true;
}

/* Whether a unit from `first` up to `end` writes all that the access touches. It must do so in every run of the region,
 * unless `depth` is ALWAYS_CHANGING. */
static bool is_covered(FusionRegion *region, const FusionUnit *unit, const ArrayAccess *access, size_t first,
                       size_t end, int depth, Polys *facts) {
    SET_EACH (number, set_without(set_common(access->array->writers, set_below(end)), set_below(first))) {
        const FusionUnit *writer = region->units.items[number];
        LIST_EACH (store, writer->summary.accesses) {
            if (writer->is_unplaced || (*store)->depth > depth)
                continue;
            if (repeats_store(writer, *store, unit, access) || store_covers(region, *store, access, facts)) {
                add_facts(&region->algebra, facts, writer->summary.facts);
                return true;
            }
        }
    }
    return false;
}

/* Whether units from `first` up to `end` overwrite all that `unit` loads from the array, or else all that it stores. */
static bool is_hidden_by(FusionRegion *region, const FusionUnit *unit, const Array *array, bool stores, size_t first,
                         size_t end, int depth, Polys *facts) {
    Polys needed = {0};
    LIST_EACH (access, unit->summary.accesses)
        if ((*access)->array == array && (*access)->is_store == stores &&
            !is_covered(region, unit, *access, first, end, depth, &needed))
            return false;

    add_facts(&region->algebra, facts, needed);
    add_facts(&region->algebra, facts, unit->summary.facts);
    return true;
}

static bool is_seen_by_next_run(FusionRegion *region, const FusionUnit *unit, const Array *array, Polys *facts) {
    int depth = array->steady_depth;
    /* If the same elements are written each time, later readers in the next run find that run's own values. */
    LIST_EACH (access, unit->summary.accesses)
        if ((*access)->array == array && (*access)->is_store && (*access)->depth > depth)
            return true;

    SET_EACH (number, set_common(array->readers, set_below(unit->number + 1))) {
        const FusionUnit *reader = region->units.items[number];
        bool is_steady = true;
        LIST_EACH (access, reader->summary.accesses)
            is_steady &= (*access)->array != array || (*access)->depth <= depth;
        if (!is_hidden_by(region, unit, array, true, 0, number, depth, facts) &&
            !(is_steady && is_hidden_by(region, reader, array, false, 0, number, depth, facts)))
            return true;
    }
    return false;
}

static void find_lifetime(FusionRegion *region, const FusionUnit *unit, const Array *array) {
    Lifetime *lifetime = lifetime_of(region, unit->number, array);
    size_t next = unit->number + 1;
    Polys *facts = &lifetime->facts;

    SET_EACH (reader, set_without(array->readers, set_below(next)))
        if (!is_hidden_by(region, unit, array, true, next, reader, ALWAYS_CHANGING, facts) &&
            !is_hidden_by(region, region->units.items[reader], array, false, next, reader, ALWAYS_CHANGING, facts))
            set_add(&lifetime->readers, reader);

    lifetime->is_needed = array->may_overlap;
    if (array->may_overlap ||
        is_hidden_by(region, unit, array, true, next, region->units.count, ALWAYS_CHANGING, facts))
        return;

    lifetime->is_needed =
        array->fate == FATE_LIVE || (array->is_used_again && is_seen_by_next_run(region, unit, array, facts));
    lifetime->is_needed_last = array->fate == FATE_LAST_STEP;
}

void find_lifetimes(Application *application, FusionRegion *region) {
    region->lifetimes = NEW_ARRAY(application->arena, Lifetime, region->units.count * region->arrays.count + 1);

    LIST_EACH (array, region->arrays) {
        find_fate(application, region, *array);
        find_spare_kind(application, region, *array);
        SET_EACH (writer, (*array)->writers)
            find_lifetime(region, region->units.items[writer], *array);
    }
}
