/* Moves the launches' coordinates so that related launches touch the same elements at the same point. */
#include <stdlib.h>
#include <string.h>

#include "fuse/built/lift/placement.h"

/* How some launch of the highest rank indexes one of the arrays that this one uses. The rank stays 0 if none does. */
typedef struct {
    AffineIndex affine;
    int rank;
} ArrayShape;

bool launch_uses_array(const LiftedLaunch *launch, size_t array) {
    LIST_EACH (store, launch->stores)
        if (store->array == array)
            return true;
    LIST_EACH (load, launch->loads)
        if (load->array == array)
            return true;
    return tail_writes(launch->tail, array);
}

static ArrayShape shape_seen_elsewhere(const LiftedSequence *lifted, const LiftedLaunch *flat) {
    ArrayShape shape = {0};
    for (const LiftedLaunch *other = lifted->launches; other < lifted->launches + lifted->sequence->count; other++) {
        if (other->obstacle || other->rank <= MAX(shape.rank, 1))
            continue;

        LIST_EACH (store, other->stores)
            if (launch_uses_array(flat, store->array) && affine_is_nested(&store->affine, other->rank))
                shape = (ArrayShape){store->affine, other->rank};

        LIST_EACH (load, other->loads) {
            AffineIndex affine;
            bool is_wanted = shape.rank < other->rank && launch_uses_array(flat, load->array);
            if (is_wanted && affine_index_of(load->index, &affine) && affine_is_nested(&affine, other->rank))
                shape = (ArrayShape){affine, other->rank};
        }
    }
    return shape;
}

/* A kernel that takes a grid as one long row gets the rows that other kernels see. */
static void fold_flat_launch(LiftedSequence *lifted, LiftedLaunch *launch) {
    const LiftedStore *store = widest_store(launch);
    ArrayShape shape = shape_seen_elsewhere(lifted, launch);
    if (!shape.rank || store->affine.strides[0] != 1 ||
        range_size(launch->box.axes[0]) < 4 * shape.affine.strides[shape.rank - 1])
        return;

    LiftedLaunch folded = *launch;
    memset(&folded.loads, 0, sizeof folded.loads);
    for (int axis = 0; axis + 1 < shape.rank; axis++)
        split_axis(lifted, &folded, axis, 0, shape.affine.strides[axis + 1] / shape.affine.strides[axis]);

    folded.rank = shape.rank;
    find_affine_indexes(&folded);
    if (!folded.obstacle)
        *launch = folded;
}

/* How far from a point's own element of an array, by `anchor`, an index lies. False if it is no near neighbour. */
static bool neighbour_offset(const AffineIndex *anchor, const Term *index, int rank, int64_t offset[BOX_AXES]) {
    AffineIndex affine;
    if (!affine_index_of(index, &affine) || memcmp(affine.strides, anchor->strides, sizeof affine.strides) != 0)
        return false;

    int64_t rest = affine.base - anchor->base;
    for (int axis = rank - 1; axis >= 0; axis--) {
        int64_t stride = affine.strides[axis];
        offset[axis] = stride > 0 ? floor_quotient(rest + stride / 2, stride) : 0;
        rest -= offset[axis] * stride;
        if (llabs(offset[axis]) > MOST_NEIGHBOUR_DISTANCE)
            return false;
    }
    return !rest;
}

/* A launch that stores an array where an earlier one did keeps to that one's points, so that it can work in place.
 * Otherwise it moves as little as will put its own point among the neighbours that it loads. */
static bool find_shift(const LiftedLaunch *launch, const AffineIndex *const *anchors, int64_t shift[BOX_AXES]) {
    LIST_EACH (store, launch->stores)
        if (anchors[store->array] && neighbour_offset(anchors[store->array], store->index, launch->rank, shift))
            return true;

    bool has_neighbours = false;
    Box reach = {0};
    LIST_EACH (load, launch->loads) {
        int64_t offset[BOX_AXES] = {0};
        if (!anchors[load->array] || !neighbour_offset(anchors[load->array], load->index, launch->rank, offset))
            continue;

        Box point = {{{offset[0], offset[0]}, {offset[1], offset[1]}, {offset[2], offset[2]}}};
        reach = has_neighbours ? box_hull(&reach, &point) : point;
        has_neighbours = true;
    }

    for (int axis = 0; axis < BOX_AXES; axis++)
        shift[axis] = MIN(MAX(0, reach.axes[axis].low), reach.axes[axis].high);
    return has_neighbours;
}

static void shift_launch(LiftedSequence *lifted, LiftedLaunch *launch, const int64_t shift[BOX_AXES]) {
    if (!shift[0] && !shift[1] && !shift[2])
        return;

    Substitution moved = same_coordinates(lifted->pool, launch);
    for (int axis = 0; axis < launch->rank; axis++) {
        moved.old.coordinates[axis] = term_plus(lifted->pool, term_coordinate(lifted->pool, axis), -shift[axis]);
        moved.box.axes[axis] = range_add_scaled(launch->box.axes[axis], shift[axis], (IntRange){1, 1});
    }
    substitute_coordinates(lifted, launch, &moved, 1);
    find_affine_indexes(launch);
}

void align_launches(LiftedSequence *lifted) {
    LiftedLaunch *end = lifted->launches + lifted->sequence->count;
    for (LiftedLaunch *launch = lifted->launches; launch < end; launch++)
        if (!launch->obstacle && launch->rank == 1)
            fold_flat_launch(lifted, launch);

    /* For each rank and array, how the first launch to store it did so. */
    size_t array_count = lifted->arrays.count;
    const AffineIndex **all_anchors = NEW_ARRAY(lifted->arena, const AffineIndex *, BOX_AXES *array_count + 1);
    for (LiftedLaunch *launch = lifted->launches; launch < end; launch++) {
        if (launch->obstacle)
            continue;

        const AffineIndex **anchors = all_anchors + (size_t)launch->rank * array_count;
        int64_t shift[BOX_AXES] = {0};
        if (find_shift(launch, anchors, shift))
            shift_launch(lifted, launch, shift);
        LIST_EACH (store, launch->stores)
            if (!anchors[store->array])
                anchors[store->array] = &store->affine;
    }
}
