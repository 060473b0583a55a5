/* Makes a unit of each part of a launch: a body for one point of the region's space. */
#include "fuse/kernel/units.h"

#include <math.h>

#include "fuse/kernel/draft.h"

enum { MOST_PARTS = 12 };

typedef struct {
    const Poly *values[3 * AXES + MOST_LOOPS]; /* of each natural axis, in terms of the point */
    const Poly *first[AXES], *end[AXES];
    bool is_pinned[AXES];
    Polys facts;
} Placement;

static bool is_strided_over(const Draft *draft, const Part *part, int thread) {
    for (int number = 0; number < MOST_LOOPS; number++)
        if (thread >= 0 && part->loops >> number & 1 && draft->loops[number].thread_axis == thread)
            return true;
    return false;
}

static bool is_in_play(const Draft *draft, const Part *part, const NaturalAxis *natural) {
    return natural->loop >= 0 ? part->loops >> natural->loop & 1 : !is_strided_over(draft, part, natural->thread);
}

/* Gives a value to a natural axis that no subscript follows: the only value at which the part stores, or that the
 * launch has. */
static const Poly *only_value(const Draft *draft, const Part *part, const NaturalAxis *natural, Polys *facts) {
    Algebra *algebra = &draft->binding.region->algebra;
    const Poly *value = NULL;
    LIST_EACH (store, part->stores) {
        const Poly *own =
            draft->summary.block_bound.code ? NULL : bound_only_value(algebra, (*store)->box, natural->axis);
        value = own && (store == part->stores.items || own == value) ? own : NULL;
    }

    const Poly *spare = poly_subtract(algebra, poly_plus(algebra, natural->first, 1), natural->end);
    if (value)
        return value;
    if (spare->estimate < 0 || !require_fact(algebra, facts, spare))
        return NULL;
    return natural->first;
}

static bool place_at(const Draft *draft, const Part *part, const Poly *const *position, Placement *placement) {
    FusionRegion *region = draft->binding.region;
    Algebra *algebra = &region->algebra;
    *placement = (Placement){0};
    for (int axis = 0; axis < AXES; axis++) {
        const Poly *pin = poly_is_uniform(position[axis]) ? position[axis] : poly_number(algebra, 0);
        placement->first[axis] = pin;
        placement->end[axis] = poly_plus(algebra, pin, 1);
        placement->is_pinned[axis] = true;

        for (size_t i = 0; i < draft->natural_axes.count; i++) {
            const NaturalAxis *natural = &draft->natural_axes.items[i];
            const Poly *shift = poly_subtract(algebra, position[axis], natural->axis);
            if (!poly_is_uniform(shift) || placement->values[i] || !is_in_play(draft, part, natural))
                continue;

            placement->values[i] = poly_subtract(algebra, region->point[axis], shift);
            placement->first[axis] = poly_add(algebra, natural->first, shift);
            placement->end[axis] = poly_add(algebra, natural->end, shift);
            placement->is_pinned[axis] = false;
        }
    }

    for (size_t i = 0; i < draft->natural_axes.count; i++) {
        const NaturalAxis *natural = &draft->natural_axes.items[i];
        if (placement->values[i] || !is_in_play(draft, part, natural))
            continue;

        const Poly *value = placement->values[i] = only_value(draft, part, natural, &placement->facts);
        if (!value || !require_fact(algebra, &placement->facts, poly_subtract(algebra, value, natural->first)) ||
            !require_fact(algebra, &placement->facts,
                          poly_subtract(algebra, natural->end, poly_plus(algebra, value, 1))))
            return false;
    }
    return true;
}

/* Places a part by its stores if they agree, or else by some load, or else thread for thread. */
static bool find_placement(const Draft *draft, const Part *part, Placement *placement) {
    Algebra *algebra = &draft->binding.region->algebra;
    const Poly *position[AXES] = {0}, *other[AXES];
    LIST_EACH (store, part->stores) {
        position_of(algebra, *store, other);
        for (int axis = 0; axis < AXES; axis++)
            position[axis] = store == part->stores.items || position[axis] == other[axis] ? other[axis] : NULL;
    }

    if (place_at(draft, part, position, placement))
        return true;

    LIST_EACH (access, part->kept) {
        position_of(algebra, *access, position);
        if (!part->loops && place_at(draft, part, position, placement))
            return true;
    }
    return !part->loops && place_at(draft, part, draft->binding.threads, placement);
}

static const Poly *in_point_terms(const Draft *draft, const Placement *placement, const Poly *poly) {
    for (size_t i = 0; poly && i < draft->natural_axes.count; i++)
        poly = poly_substitute(&draft->binding.region->algebra, poly, draft->natural_axes.items[i].axis,
                               placement->values[i]);
    return poly;
}

static void leave_at_continue(Node *node) {
    if (!node || node->kind == NODE_LOOP || node->kind == NODE_DO)
        return;
    if (node->kind == NODE_CONTINUE)
        node->kind = NODE_RETURN;
    LIST_EACH (part, node->children)
        leave_at_continue(*part);
}

/* for (k = first; k < end; k++) body   becomes   { k = its coordinate; if (k < end) body } */
static void open_loops(const Draft *draft, const Part *part, const Placement *placement, Node *node) {
    Arena *arena = draft->binding.application->arena;
    if (!node)
        return;
    if (node->kind == NODE_LOOP && node->mark && part->loops >> (node->mark - 1) & 1) {
        Node *start = child(node, LOOP_START), *setting = start;
        while (setting->kind == NODE_BLOCK)
            setting = child(setting, 0);

        const Poly *value = in_point_terms(draft, placement, draft->binding.counters[node->mark - 1]);
        Node *coordinate = formula_node(arena, value, &int_type, node->span);
        if (setting->kind == NODE_DECLARE)
            setting->children.items[0] = coordinate;
        else
            *setting = *node_of(arena, NODE_ASSIGN, "=", setting->type, child(setting, 0), coordinate);

        leave_at_continue(child(node, LOOP_BODY));
        *node = *node_of(arena, NODE_BLOCK, NULL, NULL, start,
                         node_of(arena, NODE_IF, NULL, NULL, child(node, LOOP_CONDITION), child(node, LOOP_BODY)));
    }

    LIST_EACH (inner, node->children)
        open_loops(draft, part, placement, *inner);
}

static void add_test(Arena *arena, Node **all, const Poly *left, const char *operation, const Poly *right, Span span) {
    Node *test = node_of(arena, NODE_BINARY, operation, &bool_type, formula_node(arena, left, &int_type, span),
                         formula_node(arena, right, &int_type, span));
    *all = *all ? node_of(arena, NODE_BINARY, "&&", &bool_type, *all, test) : test;
}

/* Returns at once from a point that the launch has no thread for. */
static Node *launch_guard(const Draft *draft, const Part *part, const Placement *placement, const Poly *flat) {
    Arena *arena = draft->binding.application->arena;
    FusionRegion *region = draft->binding.region;
    Span span = draft->launch->event->kernel->span;
    Node *all = NULL;

    for (size_t axis = 0; axis < region->rank; axis++)
        if (placement->is_pinned[axis])
            add_test(arena, &all, region->point[axis], "==", placement->first[axis], span);
    for (size_t axis = 0; axis < region->rank; axis++)
        if (!placement->is_pinned[axis]) {
            add_test(arena, &all, region->point[axis], ">=", placement->first[axis], span);
            add_test(arena, &all, region->point[axis], "<", placement->end[axis], span);
        }

    if (flat && is_in_play(draft, part, &draft->flat) && !poly_equals(draft->flat.first, 0))
        add_test(arena, &all, flat, ">=", draft->flat.first, span);
    if (flat && draft->flat.thread >= 0)
        add_test(arena, &all, flat, "<", draft->flat.end, span);

    Node *guard = node_of(arena, NODE_IF, NULL, NULL, node_of(arena, NODE_UNARY, "!", &bool_type, all, NULL),
                          node_new(arena, NODE_RETURN, NULL, span));
    return all ? guard : node_new(arena, NODE_BLOCK, NULL, span);
}

static double count_points(const FusionRegion *region, const FusionUnit *unit, double *extents) {
    double most = 1;
    LIST_EACH (access, unit->summary.accesses) {
        double points = 1;
        for (int axis = 0; axis < AXES && (*access)->is_store; axis++) {
            const Poly *first = bound_find((*access)->box, region->point[axis], AT_LEAST),
                       *end = bound_find((*access)->box, region->point[axis], BELOW);
            points *= first && end ? fmax(1, end->estimate - first->estimate) : 1;
            extents[axis] = fmax(extents[axis], end ? end->estimate : 1);
        }

        most = fmax(most, points);
    }
    return most;
}

/* Once iterations are threads, each repeats what comes ahead of the loop, and could find what another has stored. */
static bool loads_ahead_of_loops(const Part *part) {
    LIST_EACH (load, part->kept)
        LIST_EACH (store, part->stores)
            if ((*load)->array == (*store)->array && ((*load)->loops & part->loops) != part->loops)
                return true;
    return false;
}

static bool build_unit(const Draft *draft, const Part *part, FusionUnit *unit, KernelBinding *binding) {
    Arena *arena = draft->binding.application->arena;
    FusionRegion *region = draft->binding.region;
    Algebra *algebra = &region->algebra;
    Placement placement;
    if (loads_ahead_of_loops(part) || !find_placement(draft, part, &placement))
        return false;

    *binding = (KernelBinding){draft->binding.application, region, draft->launch};
    for (int axis = 0; axis < AXES; axis++) {
        binding->threads[axis] = unit->threads[axis] = in_point_terms(draft, &placement, draft->binding.threads[axis]);
        if (counts_blocks(&draft->binding, axis))
            binding->blocks[axis] = in_point_terms(draft, &placement, draft->binding.blocks[axis]);

        unit->first[axis] = placement.first[axis];
        unit->end[axis] = placement.end[axis];
        unit->is_pinned[axis] = placement.is_pinned[axis];
        if ((size_t)axis >= region->rank && !placement.is_pinned[axis])
            return false;
        if ((size_t)axis >= region->rank) {
            binding->box = bound_add(algebra, binding->box, region->point[axis], AT_LEAST, placement.first[axis]);
            binding->box = bound_add(algebra, binding->box, region->point[axis], BELOW, placement.end[axis]);
        }
    }

    binding->flat = in_point_terms(draft, &placement, draft->binding.flat);
    binding->flat_axis = in_point_terms(draft, &placement, draft->binding.flat_axis);
    binding->flat_stride = draft->binding.flat_stride;

    Node *body = node_copy(arena, part->body);
    open_loops(draft, part, &placement, body);
    body->is_implicit = true;
    unit->body = node_of(arena, NODE_BLOCK, NULL, NULL, launch_guard(draft, part, &placement, binding->flat), body);

    evaluate_everywhere(binding, unit->body, &unit->summary);
    Polys facts = unit->summary.facts;
    if (!unit->summary.block_bound.code) {
        replace_coordinate_arithmetic(region, unit->body);
        unit->body = node_copy(arena, slice_body(arena, unit->body, (Statements){0}, 0));
        evaluate_everywhere(binding, unit->body, &unit->summary);
    }

    add_facts(algebra, &unit->summary.facts, facts);
    add_facts(algebra, &unit->summary.facts, placement.facts);
    add_facts(algebra, &unit->summary.facts, draft->summary.facts);

    if (binding->flat) {
        require_fact(algebra, &unit->summary.facts, poly_plus(algebra, binding->flat_stride, -1));
        LIST_PUSH(arena, unit->sizes, poly_add(algebra, draft->flat.end, binding->flat_stride));
    }

    for (int axis = 0; axis < AXES; axis++) {
        if (!binding->threads[axis])
            require_fact(
                algebra, &unit->summary.facts,
                poly_plus(algebra, poly_multiply(algebra, draft->launch->grid[axis], draft->launch->block[axis]), -1));
    }

    relate_to_point(region, unit);

    /* Iterations that became threads must really store to different elements. */
    LIST_EACH (access, unit->summary.accesses) {
        if (!part->loops || !(*access)->is_store)
            continue;
        if (!(*access)->is_in_range)
            return false;
        add_facts(algebra, &unit->summary.facts, (*access)->facts);
    }
    return !unit->summary.unknown_effect.code && !unit->summary.uses_unknown_thread;
}

typedef LIST(KernelBinding) KernelBindings;

static bool add_units(const Draft *draft, size_t most_parts, KernelBindings *bindings) {
    Arena *arena = draft->binding.application->arena;
    FusionRegion *region = draft->binding.region;
    Parts parts = split_draft(arena, draft, most_parts);
    size_t start = region->units.count;

    LIST_EACH (part, parts) {
        FusionUnit *unit = NEW(arena, FusionUnit);
        KernelBinding binding;
        *unit =
            (FusionUnit){draft->launch->name, region->units.count, draft->launch, .fixed = draft->summary.block_bound};
        if (parts.count > 1)
            unit->name = arena_format(arena, "%s.%zu", unit->name, region->units.count - start + 1);

        if (!build_unit(draft, part, unit, &binding)) {
            region->units.count = bindings->count = start;
            return false;
        }

        LIST_PUSH(arena, region->units, unit);
        LIST_PUSH(arena, *bindings, binding);
    }
    return parts.count;
}

/* An unplaced unit keeps its place in the graph, with all that it touches, but can only run as it is. */
static void add_unplaced_unit(const Draft *draft, KernelBindings *bindings) {
    Arena *arena = draft->binding.application->arena;
    FusionRegion *region = draft->binding.region;
    FusionUnit *unit = NEW(arena, FusionUnit);
    *unit = (FusionUnit){draft->launch->name, region->units.count, draft->launch,      draft->body,
                         draft->summary,      .points = 1,         .is_unplaced = true};
    if (draft->summary.unknown_effect.code)
        unit->fixed = draft->summary.unknown_effect;
    else if (draft->summary.block_bound.code)
        unit->fixed = draft->summary.block_bound;
    else
        unit->fixed = (Refusal){"points", VERDICT_NOT_UNDERSTOOD, draft->launch->event->kernel->span,
                                "its threads cannot be matched with the points of the other kernels"};

    for (int axis = 0; axis < AXES; axis++)
        unit->points *= draft->launch->grid[axis]->estimate * draft->launch->block[axis]->estimate;

    LIST_PUSH(arena, region->units, unit);
    LIST_PUSH(arena, *bindings, draft->binding);
}

static Drafts draft_all(Application *application, FusionRegion *region) {
    Drafts drafts = {0};
    LIST_EACH (launch, region->launches) {
        LIST_PUSH(application->arena, drafts, (Draft){0});
        draft_launch(application, region, *launch, true, &drafts.items[drafts.count - 1]);
    }
    return drafts;
}

/* An array that is passed as floats may be used as float4 throughout. Returns whether any array changed its type. */
static bool adopt_other_elements(FusionRegion *region) {
    bool has_changed = false;
    LIST_EACH (each, region->arrays) {
        Array *array = *each;
        const CType *type = array->other_element;
        if (!type || type->size_bytes <= 0 || type->is_nameless || type->form == FORM_ARRAY)
            continue;

        array->element = type;
        array->is_irregular = false;
        has_changed = true;
    }
    return has_changed;
}

void make_units(Application *application, FusionRegion *region) {
    Drafts drafts = draft_all(application, region);
    if (adopt_other_elements(region))
        drafts = draft_all(application, region);

    for (bool has_changed = true; has_changed;) {
        find_shapes(region, drafts);
        has_changed = false;
        LIST_EACH (draft, drafts)
            has_changed |= adopt_rows(draft);
    }

    KernelBindings bindings = {0};
    LIST_EACH (draft, drafts) {
        size_t start = region->units.count, room = SET_CAPACITY - start - (drafts.count - draft->launch->number - 1);
        if (!add_units(draft, MIN(room, MOST_PARTS), &bindings)) {
            draft_launch(application, region, draft->launch, false, draft);
            if (!add_units(draft, MIN(room, MOST_PARTS), &bindings))
                add_unplaced_unit(draft, &bindings);
        }

        draft->launch->units = set_without(set_below(region->units.count), set_below(start));
    }

    double extents[AXES] = {1, 1, 1};
    LIST_EACH (unit, region->units)
        if (!(*unit)->is_unplaced)
            (*unit)->points = count_points(region, *unit, extents);

    LIST_EACH (each, region->units) {
        FusionUnit *unit = *each;
        if (unit->is_unplaced)
            continue;

        KernelBinding *binding = &bindings.items[unit->number];
        for (int axis = 0; axis < AXES; axis++)
            binding->extent_estimates[axis] =
                unit->is_pinned[axis] ? extents[axis] : fmin(extents[axis], unit->end[axis]->estimate);

        evaluate_inside(binding, unit->body, &unit->summary);
        relate_to_point(region, unit);
    }
}
