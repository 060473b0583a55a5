/* Gives each stage a box, outside of which it stores nothing. An edge tile tests the box with one bit for each point,
 * and the stage's own guards, which would take most of its time, fall away. */
#include "fuse/kernel/evaluate.h"
#include "fuse/kernel/slice.h"
#include "fuse/plan/time_loop.h"

typedef struct {
    Arena *arena;
    Algebra *algebra;
    TimeLoop *loop;
    StageBox *box;
    DeepStage *stage;
} Decider;

static bool has_bound(const Bound *box, const Bound *wanted) {
    for (; box; box = box->next)
        if (box->axis == wanted->axis && box->kind == wanted->kind && box->limit == wanted->limit)
            return true;
    return false;
}

static bool bounds_all_stores(const FusionUnit *unit, const Bound *bound) {
    LIST_EACH (access, unit->summary.accesses)
        if ((*access)->is_store && !has_bound((*access)->box, bound))
            return false;
    return bound->kind != EXCEPT && poly_is_uniform(bound->limit);
}

static void find_ranges(Arena *arena, const FusionRegion *region, const FusionUnit *unit, CoveredRange *ranges) {
    const Bound *first_box = NULL;
    LIST_EACH (access, unit->summary.accesses)
        if ((*access)->is_store && !first_box)
            first_box = (*access)->box;

    for (int axis = 0; axis < AXES; axis++) {
        ranges[axis] = (CoveredRange){axis};
        polys_add(arena, &ranges[axis].firsts, unit->first[axis]);
        polys_add(arena, &ranges[axis].ends, unit->end[axis]);
        for (const Bound *bound = first_box; bound; bound = bound->next)
            if (bound->axis == region->point[axis] && bounds_all_stores(unit, bound))
                polys_add(arena, bound->kind == AT_LEAST ? &ranges[axis].firsts : &ranges[axis].ends, bound->limit);
    }
}

static bool are_same_polys(Polys a, Polys b) {
    LIST_EACH (poly, a)
        if (!polys_contain(b, *poly))
            return false;
    return a.count == b.count;
}

static size_t find_or_add_box(Arena *arena, TimeLoop *loop, const StageBox *wanted) {
    for (size_t number = 0; number < loop->boxes.count; number++) {
        const CoveredRange *ranges = loop->boxes.items[number].ranges;
        bool is_same = true;
        for (int axis = 0; axis < AXES; axis++)
            is_same &= are_same_polys(ranges[axis].firsts, wanted->ranges[axis].firsts) &&
                       are_same_polys(ranges[axis].ends, wanted->ranges[axis].ends);
        if (is_same)
            return number;
    }

    LIST_PUSH(arena, loop->boxes, *wanted);
    return loop->boxes.count - 1;
}

/* Whether one side of the box shows that `value` is at least 0. */
static bool follows_from_side(const Decider *decider, const Poly *value) {
    Algebra *algebra = decider->algebra;
    int64_t margin;
    for (int axis = 0; axis < AXES; axis++) {
        const Poly *point = decider->loop->region->point[axis], *after = poly_plus(algebra, point, 1);
        LIST_EACH (first, decider->box->ranges[axis].firsts)
            if (poly_differ_by_number(algebra, value, poly_subtract(algebra, point, *first), &margin) && margin >= 0)
                return true;
        LIST_EACH (end, decider->box->ranges[axis].ends)
            if (poly_differ_by_number(algebra, value, poly_subtract(algebra, *end, after), &margin) && margin >= 0)
                return true;
    }
    return false;
}

/* Whether `value` is at least 0 at the corners, for the estimated sizes. The fused program tests it for the real ones.
 */
static bool holds_at_corners(const Decider *decider, const Poly *value) {
    const FusionRegion *region = decider->loop->region;
    if (!(poly_is_uniform(value) || is_affine_in_point(region, value)) || value->depth >= decider->loop->depth)
        return false;

    for (int corner = 0; corner < 1 << AXES; corner++) {
        int64_t point[AXES], result;
        for (int axis = 0; axis < AXES; axis++) {
            Extent extent = estimated_range(&decider->box->ranges[axis]);
            point[axis] = corner >> axis & 1 ? extent.end - 1 : extent.first;
        }
        if (!poly_sample(value, region->point, point, &result) || result < 0)
            return false;
    }
    return true;
}

/* A guard on a flat index has no side of its own. */
static bool is_not_negative(const Decider *decider, const Poly *value, Polys *conditions) {
    if (follows_from_side(decider, value))
        return true;

    Polys axes = {0};
    if (!poly_axes(decider->algebra, value, &axes) || axes.count < 2 || !holds_at_corners(decider, value))
        return false;
    polys_add(decider->arena, conditions, value);
    return true;
}

static Truth compare_in_box(const Decider *decider, const char *operation, const Poly *a, const Poly *b,
                            Polys *conditions) {
    Algebra *algebra = decider->algebra;
    const Poly *excess = poly_subtract(algebra, a, b), *lack = poly_subtract(algebra, b, a);
    if (operation[0] == '=' || operation[0] == '!') {
        bool are_equal = follows_from_side(decider, excess) && follows_from_side(decider, lack);
        bool differ = follows_from_side(decider, poly_plus(algebra, excess, -1)) ||
                      follows_from_side(decider, poly_plus(algebra, lack, -1));
        if (!are_equal && !differ)
            return UNDECIDED;
        return are_equal == (operation[0] == '=') ? ALWAYS : NEVER;
    }

    /* The test is that `margin` is at least 0. */
    const Poly *margin = poly_plus(algebra, operation[0] == '>' ? excess : lack, operation[1] == '=' ? 0 : -1);
    if (is_not_negative(decider, margin, conditions))
        return ALWAYS;
    return is_not_negative(decider, poly_subtract(algebra, poly_number(algebra, -1), margin), conditions) ? NEVER
                                                                                                          : UNDECIDED;
}

static bool is_integer_comparison(const Node *node) {
    static const char *operations[] = {"<", "<=", ">", ">=", "==", "!="};
    if (node->kind != NODE_BINARY || !strings_contain((Strings){operations, COUNT(operations)}, node->text))
        return false;

    LIST_EACH (operand, node->children)
        if (!(*operand)->found || !(*operand)->found->value || (*operand)->type->form != FORM_INTEGER)
            return false;
    return !has_effect(node);
}

static bool decide(const Decider *decider, const Node *node) {
    const Poly *a = child(node, 0)->found->value, *b = child(node, 1)->found->value;
    Polys conditions = {0};
    if (child(node, 0)->type->is_unsigned) { /* which would wrap around below 0 */
        if (!holds_at_corners(decider, a) || !holds_at_corners(decider, b))
            return false;
        polys_add(decider->arena, &conditions, a);
        polys_add(decider->arena, &conditions, b);
    }

    Truth truth = compare_in_box(decider, node->text, a, b, &conditions);
    if (!truth)
        return false;

    LIST_PUSH(decider->arena, decider->loop->decided, (DecidedTest){node, truth == ALWAYS});
    LIST_EACH (condition, conditions)
        polys_add(decider->arena, &decider->box->conditions, *condition);
    return true;
}

static void decide_tests(const Decider *decider, const Node *node) {
    const double test_slots = 2;
    if (!node || !node->found)
        return;

    if (is_integer_comparison(node) && decide(decider, node))
        return;
    if (is_integer_comparison(node) && node->found->inside_truth)
        decider->stage->edge_slots += test_slots;

    decide_tests(decider, node->found->callee_body);
    LIST_EACH (part, node->children)
        decide_tests(decider, *part);
}

static void bound_guarded_load(Arena *arena, TimeLoop *loop, const ArrayAccess *load) {
    FusionRegion *region = loop->region;
    Algebra *algebra = &region->algebra;
    StageBox wanted = {0};
    for (int axis = 0; axis < AXES; axis++) {
        CoveredRange *range = &wanted.ranges[axis];
        *range = (CoveredRange){axis};
        polys_add(arena, &range->firsts, poly_number(algebra, 0));
        polys_add(arena, &range->ends, poly_number(algebra, INT32_MAX));
        for (const Bound *bound = load->box; bound; bound = bound->next)
            if (bound->axis == region->point[axis] && bound->kind != EXCEPT && poly_is_uniform(bound->limit))
                polys_add(arena, bound->kind == AT_LEAST ? &range->firsts : &range->ends, bound->limit);
    }

    size_t number = find_or_add_box(arena, loop, &wanted);
    const Poly *count =
        poly_new_atom(algebra, (Atom){ATOM_SYMBOL, arena_format(arena, "d.counts.%s", load->array->name)});
    Polys *conditions = &loop->boxes.items[number].conditions;
    polys_add(arena, conditions, load->index);
    polys_add(arena, conditions, poly_subtract(algebra, count, poly_plus(algebra, load->index, 1)));
}

void find_stage_boxes(Arena *arena, TimeLoop *loop) {
    FusionRegion *region = loop->region;
    LIST_EACH (unit, region->units) {
        StageBox wanted = {0};
        find_ranges(arena, region, *unit, wanted.ranges);

        DeepStage *stage = &loop->step.stages.items[(*unit)->number];
        stage->box = find_or_add_box(arena, loop, &wanted);
        decide_tests(&(Decider){arena, &region->algebra, loop, &loop->boxes.items[stage->box], stage}, (*unit)->body);
    }

    LIST_EACH (load, loop->guarded_loads)
        bound_guarded_load(arena, loop, *load);
    loop->step.box_count = loop->boxes.count;
}
