/* Gives each launch the coordinates of the elements that it stores. A flat thread number that the kernel divides into a
 * row and a column becomes two coordinates, and a short axis, as over the fields of a state, is unrolled. */
#include <stdlib.h>
#include <string.h>

#include "fuse/built/lift/lifter.h"

enum {
    LONGEST_UNROLLED_AXIS = 8,
    MOST_UNROLLED_STORES = 64,
    MOST_STORE_CHOICES = 4,
    MOST_NEIGHBOUR_DISTANCE = 16,
    MOST_REWRITES = 400000
};

static const Term *note_load(Rewriter *rewriter, size_t launch, const Term *load, const Term *index) {
    LiftedLaunch *lifted = rewriter->context;
    (void)launch;
    LIST_PUSH(rewriter->pool->arena, lifted->loads,
              (LiftedLoad){(size_t)load->value, index, footprint_of(rewriter->pool, index)});
    return term_load_like(rewriter->pool, load, index);
}

/* One way to put the old coordinates in terms of new ones. */
typedef struct {
    ThreadOf old;
    Box box; /* of the new ones */
} Substitution;

/* Adds the store over the part of the pool's box where `condition` holds. An index with a choice makes two stores. */
static void add_store(Rewriter *rewriter, const ThreadOf *old, const LiftedStore *store, const Term *condition,
                      const Term *index, int depth) {
    TermPool *pool = rewriter->pool;
    LiftedLaunch *launch = rewriter->context;
    Box outer = pool->box;
    if (!term_assume(pool, condition, true))
        return;

    /* In the narrower box, the condition is simpler and may narrow it further. */
    ThreadOf point = thread_at_point(pool, 0);
    Rewriter again = {pool, note_load, launch, MOST_REWRITES};
    condition = term_rewrite(&again, &point, condition);
    index = index ? term_rewrite(&again, &point, index) : term_rewrite(rewriter, old, store->index);

    const Term *choice = depth < MOST_STORE_CHOICES ? term_open_choice(index) : NULL;
    for (int truth = 0; choice && truth <= 1; truth++) {
        const Term *chosen = term_and(pool, condition, truth ? choice : term_not(pool, choice));
        add_store(rewriter, old, store, chosen, term_decide_choice(pool, index, choice, truth), depth + 1);
    }

    if (!choice && !term_is(condition, false))
        LIST_PUSH(pool->arena, launch->stores,
                  (LiftedStore){store->array, index, condition, term_rewrite(rewriter, old, store->value), pool->box,
                                .footprint = footprint_of(pool, index)});
    rewriter->steps_left = again.steps_left < 0 ? -1 : rewriter->steps_left;
    term_end_assumption(pool, outer);
}

/* The launch's stores become those of all the substitutions, and its loads are found anew. */
static void substitute(LiftedSequence *lifted, LiftedLaunch *launch, const Substitution *substitutions, size_t count) {
    TermPool *pool = lifted->pool;
    LiftedStores old_stores = launch->stores;
    launch->stores = (LiftedStores){0};
    launch->loads.count = 0;

    Rewriter rewriter = {pool, note_load, launch, MOST_REWRITES};
    LIST_EACH (store, old_stores)
        for (size_t i = 0; i < count; i++) {
            const ThreadOf *old = &substitutions[i].old;
            term_pool_set_box(pool, substitutions[i].box);
            const Term *is_inside = thread_is_in_box(pool, old, &store->box);
            if (term_assume(pool, is_inside, true))
                add_store(&rewriter, old, store,
                          term_and(pool, is_inside, term_rewrite(&rewriter, old, store->condition)), NULL, 0);
        }

    if (rewriter.steps_left < 0)
        launch->obstacle = "its code is too large to follow";
    launch->box = launch->stores.count ? launch->stores.items[0].box : (Box){0};
    LIST_EACH (store, launch->stores)
        launch->box = box_hull(&launch->box, &store->box);
}

/* An axis with one value is replaced by that value, which frees it. */
static Substitution unchanged(TermPool *pool, const LiftedLaunch *launch) {
    Substitution substitution = {thread_at_point(pool, 0), launch->box};
    for (int axis = 0; axis < BOX_AXES; axis++) {
        if (range_size(launch->box.axes[axis]) > 1)
            continue;
        substitution.old.coordinates[axis] = term_integer(pool, launch->box.axes[axis].low);
        substitution.box.axes[axis] = (IntRange){0, 0};
    }
    return substitution;
}

/* The axis's coordinate plus `shift` becomes column + width * row. Returns false if no axis is free for the rows. */
static bool split_axis(LiftedSequence *lifted, LiftedLaunch *launch, int axis, int64_t shift, int64_t width) {
    TermPool *pool = lifted->pool;
    Substitution split = unchanged(pool, launch);
    int rows = 0;
    while (rows < BOX_AXES && range_size(launch->box.axes[rows]) > 1)
        rows++;
    if (rows == BOX_AXES)
        return false;

    IntRange old = launch->box.axes[axis];
    split.box.axes[axis] = (IntRange){0, width - 1};
    split.box.axes[rows] = (IntRange){floor_quotient(old.low + shift, width), floor_quotient(old.high + shift, width)};
    const Term *flat = term_add_scaled(pool, term_coordinate(pool, axis), width, term_coordinate(pool, rows));
    split.old.coordinates[axis] = term_plus(pool, flat, -shift);
    substitute(lifted, launch, &split, 1);
    return true;
}

/* Of the quotients of one coordinate in an index, the one with the least divisor; or `best`. */
static const Term *finest_division(const Term *index, const Term *best, int depth) {
    if (index->kind == TERM_QUOTIENT) {
        LinearForm form = term_linear_form(index->operands[0]);
        bool is_of_coordinate = form.count == 1 && form.factors[0] == 1 && form.addends[0]->kind == TERM_COORDINATE;
        if (is_of_coordinate && (!best || index->value < best->value))
            best = index;
    }

    for (unsigned i = 0; index->kind != TERM_LOAD && depth < 6 && i < index->count; i++)
        best = finest_division(index->operands[i], best, depth + 1);
    return best;
}

static bool split_flat_number(LiftedSequence *lifted, LiftedLaunch *launch) {
    const Term *division = NULL;
    LIST_EACH (store, launch->stores)
        division = finest_division(store->index, division, 0);
    for (size_t i = 0; !division && i < launch->loads.count; i++)
        division = finest_division(launch->loads.items[i].index, NULL, 0);
    for (size_t i = 0; !division && i < launch->stores.count; i++)
        division = finest_division(launch->stores.items[i].condition, NULL, 0);
    if (!division)
        return false;

    LinearForm dividend = term_linear_form(division->operands[0]);
    int axis = (int)dividend.addends[0]->value;
    return range_size(launch->box.axes[axis]) > 1 &&
           split_axis(lifted, launch, axis, dividend.constant, division->value);
}

static int count_axes(const Box *box) {
    int count = 0;
    for (int axis = 0; axis < BOX_AXES; axis++)
        count += range_size(box->axes[axis]) > 1;
    return count;
}

static bool has_divided_index(const LiftedLaunch *launch) {
    LIST_EACH (store, launch->stores)
        if (finest_division(store->index, NULL, 0))
            return true;
    LIST_EACH (load, launch->loads)
        if (finest_division(load->index, NULL, 0))
            return true;
    return false;
}

/* Makes one axis of two, if every index counts on from the end of the inner one along the outer one. */
static bool join_axes(LiftedSequence *lifted, LiftedLaunch *launch, int inner, int outer) {
    TermPool *pool = lifted->pool;
    IntRange columns = launch->box.axes[inner], rows = launch->box.axes[outer];
    int64_t width = range_size(columns);
    AffineIndex affine;
    if (range_size(rows) == 1 || !affine_index_of(launch->stores.items[0].index, &affine) ||
        affine.strides[outer] != width * affine.strides[inner])
        return false;

    Substitution joined = unchanged(pool, launch);
    joined.box.axes[inner] = (IntRange){0, width * range_size(rows) - 1};
    joined.box.axes[outer] = (IntRange){0, 0};
    term_pool_set_box(pool, joined.box);
    joined.old.coordinates[inner] =
        term_plus(pool, term_remainder(pool, term_coordinate(pool, inner), width), columns.low);
    joined.old.coordinates[outer] = term_plus(pool, term_quotient(pool, term_coordinate(pool, inner), width), rows.low);

    LiftedLaunch changed = *launch;
    memset(&changed.loads, 0, sizeof changed.loads);
    substitute(lifted, &changed, &joined, 1);
    if (changed.obstacle || has_divided_index(&changed))
        return false;
    *launch = changed;
    return true;
}

/* A row may be made of a thread's number along one axis of the grid and a block's along another. The shortest axes are
 * joined first, until the launch has no more than a grid has. */
static bool join_shortest_axes(LiftedSequence *lifted, LiftedLaunch *launch) {
    bool is_tried[BOX_AXES] = {false};
    for (int round = 0; round < BOX_AXES && count_axes(&launch->box) > GRID_AXES; round++) {
        int inner = -1;
        for (int axis = 0; axis < BOX_AXES; axis++) {
            bool is_shorter = inner < 0 || range_size(launch->box.axes[axis]) < range_size(launch->box.axes[inner]);
            if (!is_tried[axis] && is_shorter)
                inner = axis;
        }

        is_tried[inner] = true;
        for (int outer = 0; outer < BOX_AXES; outer++)
            if (outer != inner && join_axes(lifted, launch, inner, outer))
                return true;
    }
    return false;
}

static bool unroll_short_axis(LiftedSequence *lifted, LiftedLaunch *launch) {
    /* A thread of a tail has one point. */
    if (launch->tail)
        return false;

    for (int axis = BOX_AXES - 1; axis >= 0 && count_axes(&launch->box) > 1; axis--) {
        IntRange range = launch->box.axes[axis];
        size_t count = (size_t)range_size(range);
        if (count == 1 || count > LONGEST_UNROLLED_AXIS || count * launch->stores.count > MOST_UNROLLED_STORES)
            continue;

        Substitution each[LONGEST_UNROLLED_AXIS];
        for (size_t i = 0; i < count; i++) {
            each[i] = unchanged(lifted->pool, launch);
            each[i].old.coordinates[axis] = term_integer(lifted->pool, range.low + (int64_t)i);
            each[i].box.axes[axis] = (IntRange){0, 0};
        }
        substitute(lifted, launch, each, count);
        return true;
    }
    return false;
}

static void find_affine_indexes(LiftedLaunch *launch) {
    LIST_EACH (store, launch->stores) {
        if (store->value->has_pointer || store->condition->has_pointer)
            launch->obstacle = "it computes with the bits of a pointer";
        else if (!affine_index_of(store->index, &store->affine))
            launch->obstacle =
                "where it stores depends on the data or the step, or is no sum of its threads' coordinates";
        else if (!affine_is_one_to_one(&store->affine, &store->box))
            launch->obstacle = "several of its threads may store to one element";
    }
}

/* What a head hands on comes last, and counts only if it stores nothing else. */
static const LiftedStore *widest_store(const LiftedLaunch *launch) {
    const LiftedStore *widest = launch->stores.items, *handing = launch->tail ? handing_store(launch) : NULL;
    LIST_EACH (store, launch->stores) {
        if (store == handing)
            break;
        if (box_points(&store->box) > box_points(&widest->box))
            widest = store;
    }
    return widest;
}

/* Puts the axes in the order of their strides, pointing upwards, and makes them the subscripts of the widest store. */
static void use_subscripts(LiftedSequence *lifted, LiftedLaunch *launch) {
    TermPool *pool = lifted->pool;
    const LiftedStore *store = widest_store(launch);
    int axes[BOX_AXES], rank = affine_sort_axes(&store->affine, &launch->box, axes);

    int64_t first = store->footprint.first;
    Substitution moved = unchanged(pool, launch);
    moved.box = (Box){0};
    for (int i = rank - 1; i >= 0; i--) {
        IntRange whole = launch->box.axes[axes[i]], own = store->box.axes[axes[i]];
        int64_t stride = store->affine.strides[axes[i]], subscript = stride ? floor_quotient(first, llabs(stride)) : 0;
        first -= subscript * llabs(stride);

        int64_t sign = stride < 0 ? -1 : 1, origin = (stride < 0 ? own.high : own.low) - sign * subscript;
        moved.old.coordinates[axes[i]] =
            term_add_scaled(pool, term_integer(pool, origin), sign, term_coordinate(pool, i));
        moved.box.axes[i] =
            range_add_scaled((IntRange){0, 0}, sign, (IntRange){whole.low - origin, whole.high - origin});
    }

    substitute(lifted, launch, &moved, 1);
    launch->rank = rank;
    find_affine_indexes(launch);
}

/* Stores on both sides of a branch, or one after another, become one store. */
static void merge_stores(TermPool *pool, LiftedLaunch *launch) {
    LiftedStores merged = {0};
    LIST_EACH (store, launch->stores) {
        LiftedStore *earlier = NULL;
        LIST_EACH (other, merged) {
            const Term *distance = term_add_scaled(pool, other->index, -1, store->index);
            if (other->array == store->array && (distance->kind != TERM_CONSTANT || !distance->value))
                earlier = term_is(distance, 0) ? other : NULL;
        }

        if (!earlier) {
            LIST_PUSH(pool->arena, merged, *store);
            continue;
        }
        earlier->value = term_select(pool, store->condition, store->value, earlier->value);
        earlier->condition = term_or(pool, earlier->condition, store->condition);
    }
    launch->stores = merged;
}

void straighten_launch(LiftedSequence *lifted, LiftedLaunch *launch) {
    term_pool_set_box(lifted->pool, launch->box);
    merge_stores(lifted->pool, launch);
    LIST_EACH (store, launch->stores)
        store->box = launch->box;

    Substitution same = unchanged(lifted->pool, launch);
    substitute(lifted, launch, &same, 1);
    for (int round = 0; round < 2 * BOX_AXES && !launch->obstacle; round++)
        if (!split_flat_number(lifted, launch) && !join_shortest_axes(lifted, launch) &&
            !unroll_short_axis(lifted, launch))
            break;

    if (!launch->obstacle)
        find_affine_indexes(launch);
    if (!launch->obstacle && count_axes(&launch->box) > GRID_AXES)
        launch->obstacle = "its threads count along more than three axes";
    if (!launch->obstacle && launch->stores.count)
        use_subscripts(lifted, launch);
    if (!launch->obstacle && launch->tail && (!handing_store(launch) || handing_store(launch)->footprint.first < 0))
        launch->obstacle = "its threads cannot be matched with the points of a grid";
}

/* Alignment */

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

    Substitution moved = unchanged(lifted->pool, launch);
    for (int axis = 0; axis < launch->rank; axis++) {
        moved.old.coordinates[axis] = term_plus(lifted->pool, term_coordinate(lifted->pool, axis), -shift[axis]);
        moved.box.axes[axis] = range_add_scaled(launch->box.axes[axis], shift[axis], (IntRange){1, 1});
    }
    substitute(lifted, launch, &moved, 1);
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
