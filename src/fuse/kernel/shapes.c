/* Recovers each array's dimensions from its flat indexes, and each access's subscripts. Any way of writing an index
 * as a sum over strides is correct. That different subscripts mean different elements is proved separately, by showing
 * that each subscript is in range. */
#include <string.h>

#include "fuse/kernel/draft.h"

static bool is_natural(const Draft *draft, const Poly *axis) {
    LIST_EACH (natural, draft->natural_axes)
        if (natural->axis == axis)
            return true;
    return false;
}

static void add_stride(Array *array, const Poly *stride) {
    size_t at = 0;
    for (; at < array->rank && array->strides[at]->estimate <= stride->estimate; at++)
        if (array->strides[at]->estimate == stride->estimate)
            return;
    if (array->rank == MOST_DIMENSIONS)
        return;

    memmove(array->strides + at + 1, array->strides + at, (array->rank++ - at) * sizeof *array->strides);
    array->strides[at] = stride;
}

/* The strides by which an access moves: along all axes, or only along those that are natural to a draft. */
static Polys strides_of(Algebra *algebra, const ArrayAccess *access, const Draft *only) {
    Polys axes = {0}, strides = {0};
    if (poly_axes(algebra, access->index, &axes))
        LIST_EACH (axis, axes) {
            const Poly *rest, *stride = poly_coefficient(algebra, access->index, *axis, &rest);
            if (stride && stride->estimate < 0)
                stride = poly_subtract(algebra, poly_number(algebra, 0), stride);
            if (stride && stride->estimate >= 1 && (!only || is_natural(only, *axis)))
                polys_add(algebra->arena, &strides, stride);
        }
    return strides;
}

static bool has_stride(const Array *array, const Poly *stride) {
    for (size_t d = 0; d < array->rank; d++)
        if (array->strides[d] == stride)
            return true;
    return false;
}

/* Whether the stride is a fixed number of elements that does not divide the larger stride. */
static bool is_chunk_of(Algebra *algebra, const Poly *stride, const Poly *larger) {
    const Poly *remainder;
    poly_divide(algebra, larger, stride, &remainder);
    return poly_is_number(stride, &(int64_t){0}) && !poly_equals(remainder, 0);
}

/* Several fields in one allocation show as stores that lie further apart than any one reaches. */
static void add_field_stride(Algebra *algebra, const Draft *draft, const ArrayAccess *store) {
    Array *array = store->array;
    const Poly *nearest = NULL;
    const Poly *low = least_in_box(algebra, store->box, store->index, &(Polys){0});
    const Poly *high = greatest_in_box(algebra, store->box, store->index, &(Polys){0});
    if (!low || !high || !polys_contain(strides_of(algebra, store, draft), array->strides[array->rank - 1]))
        return;

    LIST_EACH (other, draft->summary.accesses) {
        if ((*other)->array != array)
            continue;
        const Poly *gap = poly_subtract(algebra, (*other)->index, store->index);
        if (!poly_is_uniform(gap))
            continue;

        bool is_beyond_reach = gap->estimate > 0.9 * (high->estimate - low->estimate) &&
                               gap->estimate > 4 * array->strides[array->rank - 1]->estimate;
        if (is_beyond_reach && (!nearest || gap->estimate < nearest->estimate))
            nearest = gap;
    }

    if (nearest && !is_chunk_of(algebra, array->strides[array->rank - 1], nearest))
        add_stride(array, nearest);
}

/* Where blocks take a fixed number of elements each from rows of another length, the rows decide. */
static void drop_chunk_strides(Algebra *algebra, Array *array) {
    for (size_t d = array->rank - 1; d > 1; d--)
        if (is_chunk_of(algebra, array->strides[d - 1], array->strides[d]))
            memmove(array->strides + d - 1, array->strides + d, (array->rank-- - d) * sizeof *array->strides);
}

/* Clamps and wraps hide the rows of an array that is otherwise used flat. They are probably those of what is stored. */
static void borrow_strides(Algebra *algebra, const Draft *draft, const ArrayAccess *load) {
    bool depends_on_data = !load->is_in_loop && load->index_depth == ALWAYS_CHANGING; /* as any counter seems to */
    if (load->is_store || depends_on_data || poly_axes(algebra, load->index, &(Polys){0}))
        return;

    LIST_EACH (store, draft->summary.accesses) {
        const Array *stored = (*store)->array;
        if ((*store)->is_store && load->array->rank == 1 && stored->rank > 1) {
            memcpy(load->array->strides, stored->strides, sizeof stored->strides);
            load->array->rank = stored->rank;
        }
    }
}

static void find_strides(FusionRegion *region, Drafts drafts) {
    Algebra *algebra = &region->algebra;
    LIST_EACH (array, region->arrays) {
        (*array)->rank = 0;
        add_stride(*array, poly_number(algebra, 1));
    }

    /* Stores decide. A load adds a dimension only if it agrees with the rest, which one that skips elements does not.
     */
    for (int stores = 1; stores >= 0; stores--)
        LIST_EACH (draft, drafts)
            LIST_EACH (access, draft->summary.accesses) {
                Polys strides = (*access)->is_store == stores ? strides_of(algebra, *access, NULL) : (Polys){0};
                size_t known = 0;
                LIST_EACH (stride, strides)
                    known += has_stride((*access)->array, *stride);

                bool agrees = stores || known == (*access)->array->rank;
                LIST_EACH (stride, strides)
                    if (agrees)
                        add_stride((*access)->array, *stride);
            }

    LIST_EACH (array, region->arrays)
        drop_chunk_strides(algebra, *array);

    LIST_EACH (draft, drafts)
        LIST_EACH (access, draft->summary.accesses)
            if ((*access)->is_store)
                add_field_stride(algebra, draft, *access);

    LIST_EACH (draft, drafts)
        LIST_EACH (access, draft->summary.accesses)
            borrow_strides(algebra, draft, *access);
}

void find_shapes(FusionRegion *region, Drafts drafts) {
    Algebra *algebra = &region->algebra;
    find_strides(region, drafts);

    /* A dimension follows the point if threads move along it, in this array or in one with the same strides. */
    Polys *moving = NEW_ARRAY(algebra->arena, Polys, region->arrays.count + 1);
    LIST_EACH (draft, drafts)
        LIST_EACH (access, draft->summary.accesses) {
            Polys strides = strides_of(algebra, *access, draft);
            LIST_EACH (stride, strides)
                polys_add(algebra->arena, &moving[(*access)->array->number], *stride);
        }

    LIST_EACH (each, region->arrays) {
        Array *array = *each;
        int axes = 0;
        for (size_t d = 0; d < array->rank; d++) {
            bool moves = array->rank == 1;
            LIST_EACH (other, region->arrays)
                moves |= (*other)->rank == array->rank &&
                         !memcmp((*other)->strides, array->strides, array->rank * sizeof *array->strides) &&
                         polys_contain(moving[(*other)->number], array->strides[d]);
            /* Whole rows that only a boundary kernel writes are still rows. */
            moves |= !d && array->rank > 1 && array->strides[1]->estimate > 32;

            array->axis_of[d] = moves && axes < AXES ? axes++ : -1;
            array->extents[d] = d + 1 < array->rank
                                    ? poly_combine(algebra, ATOM_QUOTIENT, array->strides[d + 1], array->strides[d])
                                    : NULL;
        }

        array->has_cells = (size_t)axes == array->rank;
        region->rank = MAX(region->rank, (size_t)axes);
    }
}

void find_subscripts(Algebra *algebra, const Array *array, const Bound *box, const Poly *index,
                     const Poly **subscripts) {
    memset(subscripts, 0, MOST_DIMENSIONS * sizeof *subscripts);
    if (!poly_axes(algebra, index, &(Polys){0}) || !array->rank)
        return;

    for (size_t d = array->rank - 1; d; d--)
        subscripts[d] = poly_divide(algebra, index, array->strides[d], &index);
    subscripts[0] = index;

    /* Division takes the last element of a row for element -1 of the next. */
    for (size_t d = 0; d + 1 < array->rank; d++) {
        const Poly *greatest = greatest_in_box(algebra, box, subscripts[d], &(Polys){0});
        if (greatest && greatest->estimate < 0 &&
            poly_multiply(algebra, array->extents[d], array->strides[d]) == array->strides[d + 1]) {
            subscripts[d] = poly_add(algebra, subscripts[d], array->extents[d]);
            subscripts[d + 1] = poly_plus(algebra, subscripts[d + 1], -1);
        }
    }
}

static bool find_keys(FusionRegion *region, const ArrayAccess *access, const Poly *const *subscripts, const Poly **keys,
                      int *offset) {
    Algebra *algebra = &region->algebra;
    const Array *array = access->array;
    bool is_near = array->has_cells && !array->is_irregular;
    for (int axis = 0; axis < AXES; axis++) {
        const Poly *subscript = poly_number(algebra, 0);
        for (size_t d = 0; d < array->rank; d++)
            if (array->axis_of[d] == axis)
                subscript = subscripts[d];

        const Poly *key = poly_subtract(algebra, subscript, region->point[axis]);
        if (!poly_is_uniform(key))
            key = poly_subtract(algebra, subscript, bound_only_value(algebra, access->box, region->point[axis]));
        keys[axis] = poly_is_uniform(key) && subscripts[0] && !array->is_irregular ? key : NULL;

        int64_t number = 0;
        is_near &= poly_is_number(keys[axis], &number) && number > -MOST_OFFSET && number < MOST_OFFSET;
        offset[axis] = (int)number;
    }
    return is_near;
}

static const Node *element_node(const ArrayAccess *access) {
    const Node *node = access->node;
    /* A reference that a function returns is found by running that function, which may do more. */
    if (node->kind == NODE_CALL && (node->found->changed_locals.count || stores_anything(node->found->callee_body)))
        return NULL;

    LIST_EACH (part, node->children)
        if (has_effect(*part))
            return NULL;

    while (access->is_partial && !equal(node->type->canonical, access->array->element->canonical)) {
        if (node->kind != NODE_MEMBER && !(node->kind == NODE_INDEX && child(node, 0)->type->form == FORM_ARRAY))
            return NULL;
        node = child(node, 0);
    }
    return node;
}

static void relate_access(FusionRegion *region, FusionUnit *unit, ArrayAccess *access) {
    access->element = element_node(access);
    unit->is_busy_inside |= access->is_store && access->happens_inside;

    Algebra *algebra = &region->algebra;
    const Array *array = access->array;
    find_subscripts(algebra, array, access->box, access->index, access->subscripts);

    access->is_in_range = access->subscripts[0] && !array->is_irregular;
    for (size_t d = 0; d + 1 < array->rank; d++)
        access->is_in_range =
            access->is_in_range &&
            prove_in_range(algebra, access->box, access->subscripts[d], array->extents[d], &access->facts) &&
            require_fact(algebra, &access->facts, poly_plus(algebra, array->extents[d], -1));

    access->is_near =
        find_keys(region, access, access->subscripts, access->keys, access->offset) && access->is_in_range;
    access->is_own = access->is_near && !access->offset[0] && !access->offset[1] && !access->offset[2];

    const Poly *subscripts[MOST_DIMENSIONS], *keys[AXES];
    find_subscripts(algebra, array, access->box, access->inside_index, subscripts);
    access->is_near_inside =
        access->happens_inside && find_keys(region, access, subscripts, keys, access->inside_offset);

    /* Where nothing shows that a neighbour is in the same row, being inside must. */
    for (size_t d = 0; access->is_near_inside && !access->is_near && d + 1 < array->rank; d++) {
        Summary *summary = &unit->summary;
        summary->inside = bound_add(algebra, summary->inside, region->point[d], AT_LEAST,
                                    poly_number(algebra, -access->inside_offset[d]));
        summary->inside = bound_add(algebra, summary->inside, region->point[d], BELOW,
                                    poly_plus(algebra, array->extents[d], -access->inside_offset[d]));
    }
}

void relate_to_point(FusionRegion *region, FusionUnit *unit) {
    LIST_EACH (access, unit->summary.accesses)
        relate_access(region, unit, *access);

    LIST_EACH (each, unit->summary.accesses) {
        ArrayAccess *load = *each;
        LIST_EACH (other, unit->summary.accesses) {
            const ArrayAccess *store = *other;
            int64_t gap;
            if (load->is_store || load->is_own || !store->is_store || store->array != load->array)
                continue;
            bool may_come_first = store->order <= load->order || (store->is_in_loop && load->is_in_loop);
            if (!may_come_first)
                continue;

            load->may_see_own_store |=
                !poly_differ_by_number(&region->algebra, load->index, store->index, &gap) || !gap;
            if (load->is_near && store->is_own)
                load->may_see_own_store = false;
        }
    }
}
