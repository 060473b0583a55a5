/* Finds a launch's natural axes. */
#include "fuse/kernel/draft.h"

/* A loop this short goes over fields or neighbours, and is no dimension of the grid. */
enum { SHORT_LOOP_TRIPS = 5 };

static void mark_loops(Node *node, int *count) {
    if (!node)
        return;
    if (node->kind == NODE_LOOP || node->kind == NODE_DO)
        node->mark = *count < MOST_LOOPS ? ++*count : 0;
    LIST_EACH (part, node->children)
        mark_loops(*part, count);
}

static void evaluate_draft(Draft *draft) {
    Algebra *algebra = &draft->binding.region->algebra;
    draft->binding.box = NULL;
    LIST_EACH (natural, draft->natural_axes) {
        draft->binding.box = bound_add(algebra, draft->binding.box, natural->axis, AT_LEAST, natural->first);
        draft->binding.box = bound_add(algebra, draft->binding.box, natural->axis, BELOW, natural->end);
    }

    evaluate_everywhere(&draft->binding, draft->body, &draft->summary);
}

static bool is_inside_serial_loop(const Draft *draft, const Node *node, const Node *loop, bool is_serial) {
    if (!node || node == loop)
        return node && is_serial;

    if (node->kind == NODE_LOOP || node->kind == NODE_DO || node->kind == NODE_SWITCH)
        is_serial |= !node->mark || !(draft->parallel_loops >> (node->mark - 1) & 1);
    LIST_EACH (part, node->children)
        if (is_inside_serial_loop(draft, *part, loop, is_serial))
            return true;
    return false;
}

/* A loop's iterations can be different threads if each keeps to one element of every array that the loop writes. */
static bool is_parallel(const Draft *draft, int number) {
    Algebra *algebra = &draft->binding.region->algebra;
    const KernelLoop *loop = &draft->summary.loops[number];
    int64_t trips;
    if (!loop->end || loop->is_dependent)
        return false;
    if (node_contains_kind(loop->node, NODE_BREAK) || node_contains_kind(loop->node, NODE_RETURN))
        return false;
    if (poly_differ_by_number(algebra, loop->end, loop->first, &trips) && trips <= SHORT_LOOP_TRIPS)
        return false;
    if (is_inside_serial_loop(draft, draft->body, loop->node, false))
        return false;

    bool stores = false;
    LIST_EACH (each, draft->summary.accesses) {
        const ArrayAccess *store = *each;
        Polys axes = {0};
        if (!store->is_store || !(store->loops >> number & 1))
            continue;

        if (store->is_atomic || !poly_axes(algebra, store->index, &axes) || !polys_contain(axes, loop->axis))
            return false;
        LIST_EACH (other, draft->summary.accesses)
            if ((*other)->array == store->array && (*other)->loops >> number & 1 && (*other)->index != store->index)
                return false;
        stores = true;
    }
    return stores;
}

static void add_loop_axis(Draft *draft, int number) {
    const KernelLoop *loop = &draft->summary.loops[number];
    draft->parallel_loops |= UINT32_C(1) << number;
    draft->loops[number] = *loop;
    draft->binding.counters[number] = loop->axis;
    LIST_PUSH(draft->binding.application->arena, draft->natural_axes,
              (NaturalAxis){loop->axis, loop->first, loop->end, -1, number});
}

/* `strides` are in increasing order. */
static bool split_axis(Draft *draft, size_t index, Polys strides) {
    Arena *arena = draft->binding.application->arena;
    Algebra *algebra = &draft->binding.region->algebra;
    NaturalAxis whole = draft->natural_axes.items[index];
    int64_t first;
    bool is_whole_axis = whole.loop >= 0 || (whole.thread >= 0 && !counts_blocks(&draft->binding, whole.thread));
    if (draft->flat.axis || !is_whole_axis || !strides.count)
        return false;
    if (!poly_is_number(whole.first, &first) || first < 0)
        return false;

    const Poly *zero = poly_number(algebra, 0), *stride = poly_number(algebra, 1), *flat = zero, *remainder;
    if (strides.count > 1 &&
        (!poly_divide(algebra, strides.items[1], strides.items[0], &remainder) || remainder != zero))
        strides.count = 1;
    strides.count = MIN(strides.count, AXES - 1);

    for (size_t i = 0; i <= strides.count; i++) {
        NaturalAxis part = {poly_new_atom(algebra, (Atom){ATOM_AXIS, "row", .is_int = true}), zero, NULL, whole.thread,
                            whole.loop};
        const Poly *rounded = poly_plus(algebra, poly_add(algebra, whole.end, stride), -1);
        poly_divide(algebra, whole.end, stride, &remainder);
        const Poly *length = remainder == zero ? whole.end : rounded;
        if (i < strides.count)
            length = strides.items[i];
        part.end = poly_combine(algebra, ATOM_QUOTIENT, length, stride);

        flat = poly_add(algebra, flat, poly_multiply(algebra, part.axis, stride));
        if (i)
            LIST_PUSH(arena, draft->natural_axes, part);
        else
            draft->natural_axes.items[index] = part;
        draft->binding.flat_axis = part.axis;
        draft->binding.flat_stride = stride;
        if (i < strides.count)
            stride = strides.items[i];
    }

    draft->flat = whole;
    draft->binding.flat = flat;
    if (whole.thread >= 0)
        draft->binding.threads[whole.thread] = flat;
    else
        draft->binding.counters[whole.loop] = flat;
    evaluate_draft(draft);
    return true;
}

static void insert_by_size(Arena *arena, Polys *list, const Poly *poly) {
    polys_add(arena, list, poly);
    for (size_t i = list->count - 1; i && list->items[i]->estimate < list->items[i - 1]->estimate; i--) {
        const Poly *larger = list->items[i - 1];
        list->items[i - 1] = list->items[i];
        list->items[i] = larger;
    }
}

/* Splits an axis that the kernel divides, as in: i = n % nx; j = n / nx */
static void split_divided_axis(Draft *draft) {
    for (size_t i = 0; i < draft->natural_axes.count; i++) {
        Polys strides = {0};
        const NaturalAxis *natural = &draft->natural_axes.items[i];
        LIST_EACH (division, draft->summary.divisions)
            if (division->axis == natural->axis && division->limit->estimate > SHORT_LOOP_TRIPS &&
                division->limit->estimate <= natural->end->estimate)
                insert_by_size(draft->binding.application->arena, &strides, division->limit);

        if (strides.count && strides.items[0]->estimate * 1.5 < natural->end->estimate && split_axis(draft, i, strides))
            return;
    }
}

bool adopt_rows(Draft *draft) {
    Algebra *algebra = &draft->binding.region->algebra;
    for (size_t i = 0; i < draft->natural_axes.count && !draft->summary.block_bound.code; i++)
        LIST_EACH (access, draft->summary.accesses) {
            const Poly *rest, *axis = draft->natural_axes.items[i].axis, *end = bound_find((*access)->box, axis, BELOW);
            const Array *array = (*access)->array;
            if (!(*access)->index || !poly_equals(poly_coefficient(algebra, (*access)->index, axis, &rest), 1) ||
                array->axis_of[0] < 0)
                continue;

            Polys strides = {0};
            for (size_t d = 1;
                 d < array->rank && array->axis_of[d] >= 0 && array->strides[d]->estimate * 1.9 < end->estimate; d++)
                LIST_PUSH(algebra->arena, strides, array->strides[d]);
            /* A launch that is merely rounded up to whole blocks does not run on into the next row. */
            double slack = end == draft->natural_axes.items[i].end ? draft->launch->block[0]->estimate : 0;
            if (strides.count && end->estimate > strides.items[0]->estimate + slack && split_axis(draft, i, strides))
                return true;
        }
    return false;
}

static bool stores_by_block(const Draft *draft, int axis) {
    LIST_EACH (access, draft->summary.accesses) {
        const Poly *rest, *stride = poly_coefficient(&draft->binding.region->algebra, (*access)->index,
                                                     draft->binding.blocks[axis], &rest);
        if ((*access)->is_store && poly_is_uniform(stride) && stride->count)
            return true;
    }
    return false;
}

/* Gives blocks an axis of their own, as in: row = blockIdx.x; column = threadIdx.x */
static void separate_blocks(Draft *draft) {
    Algebra *algebra = &draft->binding.region->algebra;
    size_t count = draft->natural_axes.count;
    for (size_t i = 0; i < count; i++) {
        NaturalAxis *lane = &draft->natural_axes.items[i];
        int axis = lane->thread;
        if (!stores_by_block(draft, axis))
            continue;

        const Poly *block = poly_new_atom(algebra, (Atom){ATOM_AXIS, "block", .is_int = true});
        lane->end = draft->launch->block[axis];
        draft->binding.blocks[axis] = block;
        draft->binding.threads[axis] = poly_add(algebra, poly_multiply(algebra, block, lane->end), lane->axis);
        LIST_PUSH(algebra->arena, draft->natural_axes,
                  (NaturalAxis){block, poly_number(algebra, 0), draft->launch->grid[axis], -1, -1});
    }

    if (draft->natural_axes.count > count)
        evaluate_draft(draft);
}

void draft_launch(Application *application, FusionRegion *region, RegionLaunch *launch, bool finds_axes, Draft *draft) {
    Arena *arena = application->arena;
    Algebra *algebra = &region->algebra;
    *draft = (Draft){launch, normal_body(arena, launch->event->kernel), {application, region, launch}};
    mark_loops(draft->body, &(int){0});

    for (int axis = 0; axis < AXES; axis++) {
        const Poly *extent = poly_multiply(algebra, launch->grid[axis], launch->block[axis]),
                   *zero = poly_number(algebra, 0);
        draft->binding.threads[axis] =
            poly_equals(extent, 1) ? zero : poly_new_atom(algebra, (Atom){ATOM_AXIS, "thread", .is_int = true});
        draft->binding.blocks[axis] = poly_new_atom(algebra, (Atom){ATOM_BLOCK, "block"});
        if (!poly_equals(extent, 1))
            LIST_PUSH(arena, draft->natural_axes, (NaturalAxis){draft->binding.threads[axis], zero, extent, axis, -1});
    }

    evaluate_draft(draft);
    if (!finds_axes || draft->summary.block_bound.code)
        return;

    separate_blocks(draft);
    for (int number = 0; number < MOST_LOOPS; number++)
        if (is_parallel(draft, number))
            add_loop_axis(draft, number);

    if (draft->parallel_loops)
        evaluate_draft(draft);
    split_divided_axis(draft);
}
