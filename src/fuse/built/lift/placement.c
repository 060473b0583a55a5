/* Gives each launch the coordinates of the elements that it stores. A flat thread number that the kernel divides into a
 * row and a column becomes two coordinates, and a short axis, as over the fields of a state, is unrolled. */
#include "fuse/built/lift/placement.h"

#include <stdlib.h>
#include <string.h>

enum {
    LONGEST_UNROLLED_AXIS = 8,
    MOST_UNROLLED_STORES = 64,
    SHORTEST_ROW = 8,
    MOST_STORE_CHOICES = 4,
    MOST_REWRITES = 400000
};

static const Term *note_load(Rewriter *rewriter, size_t launch, const Term *load, const Term *index) {
    LiftedLaunch *lifted = rewriter->context;
    (void)launch;
    LIST_PUSH(rewriter->pool->arena, lifted->loads,
              (LiftedLoad){(size_t)load->value, index, footprint_of(rewriter->pool, index)});
    return term_load_like(rewriter->pool, load, index);
}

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

void substitute_coordinates(LiftedSequence *lifted, LiftedLaunch *launch, const Substitution *substitutions,
                            size_t count) {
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

Substitution same_coordinates(TermPool *pool, const LiftedLaunch *launch) {
    Substitution substitution = {thread_at_point(pool, 0), launch->box};
    for (int axis = 0; axis < BOX_AXES; axis++) {
        if (range_size(launch->box.axes[axis]) > 1)
            continue;
        substitution.old.coordinates[axis] = term_integer(pool, launch->box.axes[axis].low);
        substitution.box.axes[axis] = (IntRange){0, 0};
    }
    return substitution;
}

bool split_axis(LiftedSequence *lifted, LiftedLaunch *launch, int axis, int64_t shift, int64_t width) {
    TermPool *pool = lifted->pool;
    Substitution split = same_coordinates(pool, launch);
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
    substitute_coordinates(lifted, launch, &split, 1);
    return true;
}

static int count_axes(const Box *box) {
    int count = 0;
    for (int axis = 0; axis < BOX_AXES; axis++)
        count += range_size(box->axes[axis]) > 1;
    return count;
}

/* -1 unless the term is a quotient of one coordinate. */
static int divided_axis(const Term *term) {
    if (term->kind != TERM_QUOTIENT)
        return -1;

    LinearForm form = term_linear_form(term->operands[0]);
    bool is_of_coordinate = form.count == 1 && form.factors[0] == 1 && form.addends[0]->kind == TERM_COORDINATE;
    return is_of_coordinate ? (int)form.addends[0]->value : -1;
}

/* Of the quotients of one coordinate in an index, the one with the least divisor; or `best`. */
static const Term *finest_division(const Term *index, const Term *best, int depth) {
    if (divided_axis(index) >= 0 && (!best || index->value < best->value))
        best = index;

    for (unsigned i = 0; index->kind != TERM_LOAD && depth < 6 && i < index->count; i++)
        best = finest_division(index->operands[i], best, depth + 1);
    return best;
}

/* Whether the launch loads from nearby rows, if rows are as long as the division says. */
static bool parts_rows(const LiftedLaunch *launch, const Term *division) {
    AffineIndex own, other;
    if (division->value < SHORTEST_ROW || !affine_index_of(launch->stores.items[0].index, &own))
        return false;

    int64_t row = division->value * llabs(own.strides[divided_axis(division)]);
    LIST_EACH (load, launch->loads) {
        if (!row || !affine_index_of(load->index, &other))
            continue;

        int64_t distance = llabs(other.base - own.base);
        if (distance && distance % row == 0 && distance / row <= MOST_NEIGHBOUR_DISTANCE)
            return true;
    }
    return false;
}

/* A stencil may keep to flat indexes, and work out its row and column only to test for the boundary. */
static const Term *division_in_values(const TermPool *pool, const LiftedLaunch *launch) {
    bool *is_used = must_allocate(pool->terms.count + 1);
    LIST_EACH (store, launch->stores)
        is_used[store->value->id] = true;

    const Term *best = NULL;
    for (size_t id = pool->terms.count; id--;) {
        const Term *term = pool->terms.items[id];
        if (!is_used[id])
            continue;

        for (unsigned i = 0; i < term->count; i++)
            is_used[term->operands[i]->id] = true;
        if (divided_axis(term) >= 0 && (!best || term->value < best->value) && parts_rows(launch, term))
            best = term;
    }
    free(is_used);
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
    if (!division && count_axes(&launch->box) < GRID_AXES && !launch->uses_tiles)
        division = division_in_values(lifted->pool, launch);
    if (!division)
        return false;

    LinearForm dividend = term_linear_form(division->operands[0]);
    int axis = (int)dividend.addends[0]->value;
    return range_size(launch->box.axes[axis]) > 1 &&
           split_axis(lifted, launch, axis, dividend.constant, division->value);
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

    Substitution joined = same_coordinates(pool, launch);
    joined.box.axes[inner] = (IntRange){0, width * range_size(rows) - 1};
    joined.box.axes[outer] = (IntRange){0, 0};
    term_pool_set_box(pool, joined.box);
    joined.old.coordinates[inner] =
        term_plus(pool, term_remainder(pool, term_coordinate(pool, inner), width), columns.low);
    joined.old.coordinates[outer] = term_plus(pool, term_quotient(pool, term_coordinate(pool, inner), width), rows.low);

    LiftedLaunch changed = *launch;
    memset(&changed.loads, 0, sizeof changed.loads);
    substitute_coordinates(lifted, &changed, &joined, 1);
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
            each[i] = same_coordinates(lifted->pool, launch);
            each[i].old.coordinates[axis] = term_integer(lifted->pool, range.low + (int64_t)i);
            each[i].box.axes[axis] = (IntRange){0, 0};
        }
        substitute_coordinates(lifted, launch, each, count);
        return true;
    }
    return false;
}

void find_affine_indexes(LiftedLaunch *launch) {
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

const LiftedStore *widest_store(const LiftedLaunch *launch) {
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
    Substitution moved = same_coordinates(pool, launch);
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

    substitute_coordinates(lifted, launch, &moved, 1);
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

    Substitution same = same_coordinates(lifted->pool, launch);
    substitute_coordinates(lifted, launch, &same, 1);
    for (int round = 0; round < 2 * BOX_AXES && !launch->obstacle; round++) {
        if (split_flat_number(lifted, launch) || join_shortest_axes(lifted, launch))
            continue;
        if (!unroll_short_axis(lifted, launch))
            break;
    }

    if (!launch->obstacle)
        find_affine_indexes(launch);
    if (!launch->obstacle && count_axes(&launch->box) > GRID_AXES)
        launch->obstacle = "its threads count along more than three axes";
    if (!launch->obstacle && launch->stores.count)
        use_subscripts(lifted, launch);
    if (!launch->obstacle && launch->tail && (!handing_store(launch) || handing_store(launch)->footprint.first < 0))
        launch->obstacle = "its threads cannot be matched with the points of a grid";
}
