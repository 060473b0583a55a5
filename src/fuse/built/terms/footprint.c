#include "fuse/built/terms/footprint.h"

#include <math.h>
#include <stdlib.h>

Footprint footprint_of(TermPool *pool, const Term *index) {
    LinearForm form = term_linear_form(index);
    IntRange whole = range_add_scaled((IntRange){0, 0}, form.constant, (IntRange){1, 1});
    for (unsigned i = 0; i < form.count; i++)
        whole = range_add_scaled(whole, form.factors[i], term_range(pool, form.addends[i]));
    if (!range_is_bounded(whole) || form.count > MOST_FOOTPRINT_STRIDES)
        return (Footprint){.is_anywhere = true};

    Footprint footprint = {.first = whole.low};
    for (unsigned i = 0; i < form.count; i++) {
        int64_t stride = llabs(form.factors[i]), steps = range_size(term_range(pool, form.addends[i])) - 1;
        if (!steps)
            continue;

        unsigned at = footprint.count++;
        for (; at && footprint.strides[at - 1] > stride; at--) {
            footprint.strides[at] = footprint.strides[at - 1];
            footprint.steps[at] = footprint.steps[at - 1];
        }
        footprint.strides[at] = stride;
        footprint.steps[at] = steps;
    }
    return footprint;
}

/* How far the elements reach past the first, leaving out strides that are multiples of the period, if there is one. */
static int64_t span_within(const Footprint *footprint, int64_t period) {
    int64_t span = 0;
    for (unsigned i = 0; i < footprint->count; i++)
        if (!period || footprint->strides[i] % period)
            span += footprint->strides[i] * footprint->steps[i];
    return span;
}

/* Whether the two keep to different columns, when the array is seen as rows of this length. */
static bool have_other_columns(const Footprint *a, const Footprint *b, int64_t period) {
    int64_t distance = floor_remainder(b->first - a->first, period);
    return distance > span_within(a, period) && distance + span_within(b, period) < period;
}

bool footprints_meet(const Footprint *a, const Footprint *b) {
    if (a->is_anywhere || b->is_anywhere)
        return true;
    if (a->first + span_within(a, 0) < b->first || b->first + span_within(b, 0) < a->first)
        return false;

    for (unsigned i = 0; i < a->count; i++)
        if (have_other_columns(a, b, a->strides[i]))
            return false;
    for (unsigned i = 0; i < b->count; i++)
        if (have_other_columns(a, b, b->strides[i]))
            return false;
    return true;
}

IntRange footprint_range(const Footprint *footprint) {
    if (footprint->is_anywhere)
        return any_integer;
    return (IntRange){footprint->first, footprint->first + span_within(footprint, 0)};
}

double footprint_elements(const Footprint *footprint) {
    double elements = footprint->is_anywhere ? INFINITY : 1;
    for (unsigned i = 0; i < footprint->count; i++)
        elements *= (double)footprint->steps[i] + 1;
    return elements;
}

bool affine_index_of(const Term *index, AffineIndex *affine) {
    LinearForm form = term_linear_form(index);
    *affine = (AffineIndex){form.constant};
    for (unsigned i = 0; i < form.count; i++) {
        if (form.addends[i]->kind != TERM_COORDINATE)
            return false;
        affine->strides[form.addends[i]->value] = form.factors[i];
    }
    return true;
}

int affine_sort_axes(const AffineIndex *affine, const Box *box, int axes[BOX_AXES]) {
    int count = 0;
    for (int axis = 0; axis < BOX_AXES; axis++) {
        if (range_size(box->axes[axis]) <= 1)
            continue;

        int at = count++;
        for (; at && llabs(affine->strides[axes[at - 1]]) > llabs(affine->strides[axis]); at--)
            axes[at] = axes[at - 1];
        axes[at] = axis;
    }
    return count;
}

/* How far the element moves along the first few of the sorted axes. */
static int64_t span_along(const AffineIndex *affine, const Box *box, const int *axes, int count) {
    int64_t span = 0;
    for (int i = 0; i < count; i++)
        span += llabs(affine->strides[axes[i]]) * (range_size(box->axes[axes[i]]) - 1);
    return span;
}

bool affine_is_one_to_one(const AffineIndex *affine, const Box *box) {
    int axes[BOX_AXES], count = affine_sort_axes(affine, box, axes);
    for (int i = 0; i < count; i++)
        if (llabs(affine->strides[axes[i]]) <= span_along(affine, box, axes, i))
            return false;
    return true;
}

const Term *affine_invert(TermPool *pool, const AffineIndex *affine, const Box *box, const Term *element,
                          const Term *coordinates[BOX_AXES]) {
    int axes[BOX_AXES], count = affine_sort_axes(affine, box, axes);
    int64_t first = affine->base;
    for (int axis = 0; axis < BOX_AXES; axis++) {
        int64_t stride = affine->strides[axis];
        first += stride * (stride < 0 ? box->axes[axis].high : box->axes[axis].low);
        coordinates[axis] = term_integer(pool, box->axes[axis].low);
    }

    const Term *rest = term_plus(pool, element, -first), *exists = term_truth(pool, true);
    int64_t margin = first;
    for (int i = count - 1; i >= 0 && !term_is(exists, false); i--) {
        IntRange range = box->axes[axes[i]];
        int64_t stride = affine->strides[axes[i]], length = llabs(stride);

        /* Rows are cut where the array's own rows end, so that a neighbour in the halo is still in its row. */
        margin = MIN(floor_remainder(margin, length), length - 1 - span_along(affine, box, axes, i));
        const Term *steps = term_quotient(pool, term_plus(pool, rest, margin), length);
        rest = term_add_scaled(pool, rest, -length, steps);

        exists = term_and(pool, exists, term_is_within(pool, steps, (IntRange){0, range_size(range) - 1}));
        coordinates[axes[i]] =
            term_add_scaled(pool, term_integer(pool, stride < 0 ? range.high : range.low), stride < 0 ? -1 : 1, steps);
    }
    return term_is(exists, false) ? exists : term_and(pool, exists, term_is_zero(pool, rest));
}

bool affine_is_nested(const AffineIndex *affine, int rank) {
    if (affine->strides[0] != 1)
        return false;

    for (int axis = 1; axis < rank; axis++)
        if (affine->strides[axis] <= affine->strides[axis - 1] || affine->strides[axis] % affine->strides[axis - 1])
            return false;
    return true;
}
