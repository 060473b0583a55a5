#include "fuse/built/groups/group.h"

#include <string.h>

#include "fuse/built/groups/flow.h"

enum { MOST_REWRITES = 100000, MOST_OUTSIDE_OVERWRITERS = 4, MOST_PIECES = 64, GREATEST_COORDINATE = 1 << 30 };

/* A load from memory, by a member or on its behalf. */
typedef struct {
    size_t launch, array;
    const Term *index;
    Box box;
    Footprint footprint;
} MemoryLoad;

typedef struct {
    Rewriter rewriter;
    const LaunchGroup *group;
    LIST(MemoryLoad) loads;
} GroupWriter;

static const LiftedLaunch *launch_at(const LaunchGroup *group, size_t launch) {
    return &group->stretch->lifted->launches[launch];
}

void launch_group_refuse_size(LaunchGroup *group) {
    group->obstacle = "their code would be too large";
    group->is_too_large = true;
}

/* Values */

/* The condition that the launch makes this store to the element, and the thread that would. */
static const Term *stores_element(GroupWriter *writer, LaunchStore source, const Term *index, ThreadOf *thread) {
    TermPool *pool = writer->rewriter.pool;
    thread->launch = source.launch;
    const Term *exists = affine_invert(pool, &source.store->affine, &source.store->box, index, thread->coordinates);

    Box outer = pool->box;
    if (!term_assume(pool, exists, true))
        return term_truth(pool, false);

    /* Where it exists, the thread has simpler coordinates. */
    if (!box_holds(&pool->box, &outer))
        affine_invert(pool, &source.store->affine, &source.store->box, index, thread->coordinates);
    const Term *happens = term_rewrite(&writer->rewriter, thread, source.store->condition);
    term_end_assumption(pool, outer);
    return term_and(pool, exists, happens);
}

static const Term *as_loaded(TermPool *pool, const Term *value, const Term *load) {
    value = term_as(pool, value, load->sort);
    return load->sort == SORT_INTEGER ? term_wrap(pool, value, load->bits, true) : value;
}

/* The element as `reader` sees it, looking back from just before store `store_end` of `launch`. */
static const Term *latest_value(GroupWriter *writer, size_t reader, size_t launch, size_t store_end, const Term *load,
                                const Term *index) {
    TermPool *pool = writer->rewriter.pool;
    Footprint footprint = footprint_of(pool, index);
    for (;;) {
        if (!store_end) {
            launch = set_last(set_common(writer->group->members, set_below(launch)));
            if (launch == SET_CAPACITY)
                break;
            store_end = launch_at(writer->group, launch)->stores.count;
            continue;
        }

        const LiftedStore *store = &launch_at(writer->group, launch)->stores.items[--store_end];
        if (store->array != (size_t)load->value || !footprints_meet(&store->footprint, &footprint))
            continue;

        ThreadOf thread;
        const Term *is_stored = stores_element(writer, (LaunchStore){launch, store}, index, &thread);
        Box outer = pool->box;
        if (!term_assume(pool, is_stored, true))
            continue;
        const Term *value = as_loaded(pool, term_rewrite(&writer->rewriter, &thread, store->value), load);
        term_end_assumption(pool, outer);

        if (!term_assume(pool, is_stored, false))
            return value;
        const Term *earlier = latest_value(writer, reader, launch, store_end, load, index);
        term_end_assumption(pool, outer);
        return term_select(pool, is_stored, value, earlier);
    }

    LIST_PUSH(pool->arena, writer->loads, (MemoryLoad){reader, (size_t)load->value, index, pool->box, footprint});
    return term_load_like(pool, load, index);
}

static const Term *forward_load(Rewriter *rewriter, size_t launch, const Term *load, const Term *index) {
    return latest_value(rewriter->context, launch, launch, 0, load, index);
}

static GroupWriter *writer_new(Arena *arena, const LaunchGroup *group, Box box, const int64_t *centre) {
    GroupWriter *writer = NEW(arena, GroupWriter);
    *writer = (GroupWriter){{term_pool_new(arena, box), forward_load, writer, MOST_REWRITES}, group};
    writer->rewriter.pool->centre = centre;
    return writer;
}

static const Term *affine_at(TermPool *pool, const AffineIndex *affine, const ThreadOf *point) {
    const Term *index = term_integer(pool, affine->base);
    for (int axis = 0; axis < BOX_AXES; axis++)
        index = term_add_scaled(pool, index, affine->strides[axis], point->coordinates[axis]);
    return index;
}

/* The condition that the store is made. If that can hold, the pool's box is left narrowed to where it can. */
static const Term *assume_store(GroupWriter *writer, const GroupStore *store, const ThreadOf *point,
                                const Term *index) {
    TermPool *pool = writer->rewriter.pool;
    const Term *condition = thread_is_in_box(pool, point, &store->box);
    if (!term_assume(pool, condition, true))
        return term_truth(pool, false);

    if (store->store) {
        condition = term_and(pool, condition, term_rewrite(&writer->rewriter, point, store->store->condition));
    } else {
        int64_t count = array_elements(&writer->group->stretch->lifted->arrays.items[store->array]);
        condition = term_and(pool, condition, term_is_within(pool, index, (IntRange){0, count - 1}));
    }

    LIST_EACH (overwriter, store->overwriters) {
        ThreadOf thread;
        if (!term_assume(pool, condition, true))
            break;
        condition = term_and(pool, condition, term_not(pool, stores_element(writer, *overwriter, index, &thread)));
    }
    return term_assume(pool, condition, true) ? condition : term_truth(pool, false);
}

static void add_point_stores(GroupWriter *writer, size_t part, ThreadOf point, PartCode *code) {
    TermPool *pool = writer->rewriter.pool;
    LIST_EACH (store, writer->group->stores) {
        if (store->part != part)
            continue;

        Box outer = pool->box;
        point.launch = store->launch;
        PointStore made = {store->array, affine_at(pool, &store->affine, &point)};
        made.condition = assume_store(writer, store, &point, made.index);
        if (!term_is(made.condition, false)) {
            const LiftedArray *array = &writer->group->stretch->lifted->arrays.items[store->array];
            Term load = {TERM_LOAD, array->sort, 8 * array->element_bytes, (int64_t)store->array};
            made.value = store->store ? term_rewrite(&writer->rewriter, &point, store->store->value)
                                      : term_load_like(pool, &load, made.index);
            made.value = term_select(pool, made.condition, made.value, term_constant(pool, made.value->sort, 0));
            LIST_PUSH(pool->arena, code->stores, made);
        }
        term_end_assumption(pool, outer);
    }
}

static PartCode write_code(GroupWriter *writer, size_t part, ThreadRows rows) {
    TermPool *pool = writer->rewriter.pool;
    PartCode code = {pool};
    for (int row = 0; row < rows.count; row++) {
        ThreadOf point = thread_at_point(pool, 0);
        point.coordinates[rows.axis] = term_plus(pool, point.coordinates[rows.axis], row * rows.step);
        add_point_stores(writer, part, point, &code);
    }

    code.is_too_large = writer->rewriter.steps_left < 0;
    code.is_used = NEW_ARRAY(pool->arena, bool, pool->terms.count + 1);
    LIST_EACH (store, code.stores)
        code.is_used[store->index->id] = code.is_used[store->condition->id] = code.is_used[store->value->id] = true;
    for (size_t id = pool->terms.count; id--;)
        for (unsigned i = 0; code.is_used[id] && i < pool->terms.items[id]->count; i++)
            code.is_used[pool->terms.items[id]->operands[i]->id] = true;
    return code;
}

static const ThreadRows one_point = {1};

PartCode part_general_code(Arena *arena, const LaunchGroup *group, size_t part) {
    return write_code(writer_new(arena, group, group->parts.items[part].box, NULL), part, one_point);
}

PartCode part_interior_code(Arena *arena, const LaunchGroup *group, size_t part, ThreadRows rows) {
    Box box = group->parts.items[part].box;
    int64_t *centre = NEW_ARRAY(arena, int64_t, BOX_AXES);
    for (int axis = 0; axis < BOX_AXES; axis++)
        centre[axis] = box.axes[axis].low + (range_size(box.axes[axis]) - 1) / 2;

    GroupWriter *writer = writer_new(arena, group, box, centre);
    writer->rewriter.steps_left *= rows.count;
    return write_code(writer, part, rows);
}

/* Stores */

static bool store_meets(const LiftedStore *store, size_t array, const Footprint *footprint) {
    return store->array == array && footprints_meet(&store->footprint, footprint);
}

/* A tail may read and write any element of its arrays. */
static bool meets_tail(const LiftedLaunch *launch, const LaunchTail *tail) {
    for (size_t i = 0; tail && i < tail->arrays.count; i++)
        if (launch_uses_array(launch, tail->arrays.items[i]))
            return true;
    return false;
}

/* Later members always count. A launch outside the group counts only until one outside may have read the store. */
static void find_overwriters(Arena *arena, const LaunchGroup *group, GroupStore *own) {
    bool may_be_read = false;
    size_t outside_count = 0;
    for (size_t launch = own->launch; launch < group->stretch->end; launch++) {
        bool is_member = set_has(group->members, launch);
        may_be_read |= !is_member && launch_may_read(launch_at(group, launch), own->array, &own->store->footprint);

        LIST_EACH (store, launch_at(group, launch)->stores) {
            if ((launch == own->launch && store <= own->store) ||
                !store_meets(store, own->array, &own->store->footprint))
                continue;

            bool is_worth_asking = !store->condition->has_load && 2 * box_points(&store->box) >= box_points(&own->box);
            if (is_member || (!may_be_read && is_worth_asking && outside_count++ < MOST_OUTSIDE_OVERWRITERS))
                LIST_PUSH(arena, own->overwriters, (LaunchStore){launch, store});
        }
    }
}

static size_t find_part(Arena *arena, LaunchGroup *group, const Box *box, int rank) {
    LIST_EACH (part, group->parts) {
        Box hull = box_hull(&part->box, box);
        if (part->rank == rank && box_points(&hull) <= 2 * MIN(box_points(box), box_points(&part->box))) {
            part->box = hull;
            return (size_t)(part - group->parts.items);
        }
    }

    LIST_PUSH(arena, group->parts, (GroupPart){*box, rank});
    return group->parts.count - 1;
}

/* Leaves out the stores that are overwritten everywhere, and narrows the boxes of the rest. */
static void add_live_stores(Arena *arena, Arena *scratch, LaunchGroup *group, size_t launch) {
    const LiftedLaunch *lifted = launch_at(group, launch);
    size_t part = SIZE_MAX;
    GroupWriter *writer = writer_new(scratch, group, lifted->box, NULL);
    TermPool *pool = writer->rewriter.pool;
    ThreadOf point = thread_at_point(pool, launch);

    LIST_EACH (store, lifted->stores) {
        GroupStore own = {launch, store->array, store, .affine = store->affine, .box = store->box};
        find_overwriters(arena, group, &own);
        term_pool_set_box(pool, store->box);
        const Term *index = affine_at(pool, &store->affine, &point);
        if (term_is(assume_store(writer, &own, &point, index), false))
            continue;

        if (part == SIZE_MAX)
            part = lifted->tail ? 0 : find_part(arena, group, &lifted->box, lifted->rank);
        own.box = pool->box;
        own.footprint = footprint_of(pool, index);
        own.part = part;
        LIST_PUSH(arena, group->stores, own);
    }

    if (writer->rewriter.steps_left < 0)
        launch_group_refuse_size(group);
}

/* Hazards */

static bool is_own_element(const MemoryLoad *load, size_t part, const GroupStore *store) {
    AffineIndex affine;
    Box both = box_hull(&load->box, &store->box);
    if (store->part != part || !affine_index_of(load->index, &affine))
        return false;
    return !memcmp(&affine, &store->affine, sizeof affine) && affine_is_one_to_one(&affine, &both);
}

/* A member that came before the reader does no harm: where it stores, the load's value is not used. */
static bool mark_hazards(const GroupWriter *writer, size_t part, bool *is_raced) {
    bool has_any = false;
    LIST_EACH (load, writer->loads)
        LIST_EACH (store, writer->group->stores) {
            if (store->array != load->array || store->launch < load->launch ||
                !footprints_meet(&store->footprint, &load->footprint))
                continue;
            if (!is_own_element(load, part, store))
                has_any = is_raced[store->array] = true;
        }
    return has_any;
}

/* A row of a halo is often stored but for a few corners, which a box cannot say. So the row is taken in pieces, in each
 * of which all tests are decided. Returns false if there are too many. */
static bool mark_hazards_in_pieces(Arena *scratch, const LaunchGroup *group, size_t part, bool *is_raced) {
    Box rest = group->parts.items[part].box;
    for (int piece = 0; piece < MOST_PIECES; piece++) {
        int64_t centre[BOX_AXES] = {rest.axes[0].low};
        Box box = write_code(writer_new(scratch, group, rest, centre), part, one_point).pool->box;

        GroupWriter *writer = writer_new(scratch, group, box, NULL);
        if (write_code(writer, part, one_point).is_too_large)
            return false;
        mark_hazards(writer, part, is_raced);

        rest.axes[0].low = box.axes[0].high + 1;
        if (rest.axes[0].low > rest.axes[0].high)
            return true;
    }
    return false;
}

static void find_hazards(Arena *scratch, LaunchGroup *group, size_t part) {
    size_t array_count = group->stretch->lifted->arrays.count;
    GroupWriter *writer = writer_new(scratch, group, group->parts.items[part].box, NULL);
    if (write_code(writer, part, one_point).is_too_large) {
        launch_group_refuse_size(group);
        return;
    }

    bool *is_raced = NEW_ARRAY(scratch, bool, array_count), *is_raced_in_pieces = NEW_ARRAY(scratch, bool, array_count);
    if (!mark_hazards(writer, part, is_raced))
        return;

    if (group->parts.items[part].rank == 1 && mark_hazards_in_pieces(scratch, group, part, is_raced_in_pieces))
        is_raced = is_raced_in_pieces;
    for (size_t array = 0; array < array_count; array++)
        group->has_spare[array] |= is_raced[array];
}

/* Spare buffers */

/* The points at which a nested index names each element of the array, and some past its end. */
static Box whole_array(const AffineIndex *affine, int rank, int64_t count) {
    Box box = {0};
    for (int axis = 0; axis < rank; axis++) {
        int64_t stride = affine->strides[axis], subscript = floor_quotient(affine->base, stride),
                extent = CEIL_DIV(count, stride);
        if (axis + 1 < rank) {
            extent = affine->strides[axis + 1] / stride;
            subscript = floor_remainder(subscript, extent);
        }
        box.axes[axis] = (IntRange){-subscript, extent - 1 - subscript};
    }
    return box;
}

static void add_spare_copy(Arena *arena, LaunchGroup *group, size_t array) {
    const GroupStore *widest = NULL;
    LIST_EACH (store, group->stores)
        if (store->array == array && (!widest || box_points(&store->box) > box_points(&widest->box)))
            widest = store;

    GroupStore copy = {set_next(group->members, 0), array, .affine = widest->affine};
    int rank = group->parts.items[widest->part].rank;
    if (!rank || !affine_is_nested(&copy.affine, rank)) {
        copy.affine = (AffineIndex){0, {1}};
        rank = 1;
    }

    copy.box = whole_array(&copy.affine, rank, array_elements(&group->stretch->lifted->arrays.items[array]));
    copy.part = find_part(arena, group, &copy.box, rank);
    SET_EACH (launch, group->members)
        LIST_EACH (store, launch_at(group, launch)->stores)
            if (store->array == array)
                LIST_PUSH(arena, copy.overwriters, (LaunchStore){launch, store});
    LIST_PUSH(arena, group->stores, copy);
}

static void add_spares(Arena *arena, LaunchGroup *group) {
    const LiftedSequence *lifted = group->stretch->lifted;
    for (size_t i = 0; i < lifted->arrays.count && !group->obstacle; i++) {
        const LiftedArray *array = &lifted->arrays.items[i];
        if (!group->has_spare[i])
            continue;

        /* Copying the spare back stores to every element, which is safe only if nothing else can meanwhile. */
        if (!group->stretch->allows_spares)
            group->obstacle =
                arena_format(arena, "%s would need a second buffer, and the program has other streams", array->name);
        else if (!array->allocation->is_undisturbed)
            group->obstacle =
                arena_format(arena, "%s would need a second buffer, and the host can reach its memory", array->name);
        else if (array->allocation->size_bytes % array->element_bytes)
            group->obstacle =
                arena_format(arena, "%s would need a second buffer, and ends in part of an element", array->name);
        else
            add_spare_copy(arena, group, i);
    }
}

static void find_anchor(Arena *arena, LaunchGroup *group) {
    SET_EACH (launch, group->members)
        if (launch_at(group, launch)->tail)
            group->anchor = launch_at(group, launch);
    if (!group->anchor)
        return;

    LIST_PUSH(arena, group->parts, (GroupPart){group->anchor->box, group->anchor->rank});
    SET_EACH (launch, group->members) {
        const LiftedLaunch *other = launch_at(group, launch);
        if (other != group->anchor && other->tail)
            group->obstacle = "each of two reductions needs its own blocks";
        else if (other != group->anchor && meets_tail(other, group->anchor->tail))
            group->obstacle = "one of them uses the result of a reduction";
    }
}

LaunchGroup launch_group_build(Arena *arena, const LiftedStretch *stretch, Set members) {
    LaunchGroup group = {stretch, members, .has_spare = NEW_ARRAY(arena, bool, stretch->lifted->arrays.count + 1)};
    find_anchor(arena, &group);

    Arena scratch = {0};
    SET_EACH (launch, members)
        add_live_stores(arena, &scratch, &group, launch);
    for (size_t part = 0; part < group.parts.count && !group.obstacle; part++)
        find_hazards(&scratch, &group, part);
    arena_free(&scratch);

    add_spares(arena, &group);
    LIST_EACH (part, group.parts)
        for (int axis = 0; axis < BOX_AXES; axis++)
            if (!range_holds((IntRange){-GREATEST_COORDINATE, GREATEST_COORDINATE}, part->box.axes[axis]))
                group.obstacle = "they have more than 2^30 threads along one axis";
    return group;
}
