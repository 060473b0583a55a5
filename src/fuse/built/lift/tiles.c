/* Shared memory that only stages a tile of a grid. A load from it is replaced by the value that was stored there: the
 * store's index is inverted to find the thread of the block that made it, and that thread's value is computed again.
 * Barriers then have nothing left to order, and the kernel is a plain stencil. */
#include "fuse/built/lift/lifter.h"

/* A tree of a reduction could be resolved too, but then one thread would do the work of its whole block. */
enum { MOST_TILE_ROUNDS = 4, MOST_TILE_LOADS = 128, MOST_TILE_STORES = 64, MOST_CHOICES = 3, MOST_REWRITES = 20000 };

static const char too_much[] = "its threads share too much of their work";

/* Terms over a thread's place in its block, whichever block that is. */
typedef struct {
    Rewriter rewriter;
    ThreadOf thread;
} BlockView;

static BlockView view_of_block(Lifter *lifter) {
    Box threads = {0};
    for (int axis = 0; axis < GRID_AXES; axis++)
        threads.axes[axis].high = lifter->shape.block[axis] - 1;

    TermPool *pool = term_pool_new(lifter->scratch, threads);
    BlockView view = {{pool, term_keep_load, NULL, MOST_REWRITES}, thread_at_point(pool, 0)};
    for (int axis = 0; axis < GRID_AXES; axis++) {
        const Term *unknown = term_intern(pool, (Term){TERM_SCALAR, SORT_INTEGER, 64, -1 - axis});
        if (lifter->shape.grid[axis] > 1)
            view.thread.coordinates[axis] = term_add_scaled(
                pool, view.thread.coordinates[axis], lifter->shape.block[axis], term_wrap(pool, unknown, 31, false));
    }
    return view;
}

static const Term *in_block(BlockView *view, const Term *term) {
    return term_rewrite(&view->rewriter, &view->thread, term);
}

bool holds_in_some_thread(Lifter *lifter, const Term *condition) {
    BlockView view = view_of_block(lifter);
    TermPool *pool = view.rewriter.pool;
    const uint32_t *block = lifter->shape.block;
    view.rewriter.steps_left *= 8;

    for (int64_t number = 0; number < block_threads(&lifter->shape); number++) {
        int64_t place[] = {number % block[0], number / block[0] % block[1], number / block[0] / block[1]};
        ThreadOf thread = view.thread;
        for (int axis = 0; axis < GRID_AXES; axis++) {
            const Term *first = term_add_scaled(pool, thread.coordinates[axis], -1, term_coordinate(pool, axis));
            thread.coordinates[axis] = term_plus(pool, first, place[axis]);
        }

        if (!term_is(term_rewrite(&view.rewriter, &thread, condition), false) || view.rewriter.steps_left < 0)
            return true;
    }
    return false;
}

static void add_store(Lifter *lifter, TileStore store, int depth) {
    TermPool *pool = lifter->pool;
    const Term *choice = depth < MOST_CHOICES ? term_open_choice(store.index) : NULL;
    for (int truth = 0; choice && truth <= 1; truth++) {
        TileStore chosen = store;
        chosen.index = term_decide_choice(pool, store.index, choice, truth);
        chosen.condition = term_and(pool, store.condition, truth ? choice : term_not(pool, choice));
        add_store(lifter, chosen, depth + 1);
    }
    if (choice)
        return;

    BlockView view = view_of_block(lifter);
    if (!term_assume(view.rewriter.pool, in_block(&view, store.condition), true))
        return;

    store.writers = view.rewriter.pool->box;
    bool is_affine = affine_index_of(in_block(&view, store.index), &store.affine);
    if (!is_affine || !affine_is_one_to_one(&store.affine, &store.writers) || view.rewriter.steps_left < 0)
        lifter_refuse(lifter, "its threads do not each have their own place in shared memory");
    LIST_PUSH(lifter->scratch, lifter->tiles.stores, store);
}

void tile_store(Lifter *lifter, size_t array, const Term *index, const Term *value, const Term *condition) {
    Tiles *tiles = &lifter->tiles;
    tiles->round_count += tiles->has_loaded;
    tiles->has_loaded = false;

    if (tiles->round_count == MOST_TILE_ROUNDS || tiles->stores.count >= MOST_TILE_STORES)
        lifter_refuse(lifter, too_much);
    else
        add_store(lifter, (TileStore){array, index, condition, value}, 0);
}

/* The threads of a block that may find this store's element at the index. Returns false if there are none. */
static bool find_readers(Lifter *lifter, const TileStore *store, const Term *index, Box *readers) {
    BlockView view = view_of_block(lifter);
    TermPool *pool = view.rewriter.pool;
    const Term *place[BOX_AXES], *element = in_block(&view, index),
                                 *is_here = in_block(&view, lifter->state->condition);
    const Term *exists = affine_invert(pool, &store->affine, &store->writers, element, place);
    if (view.rewriter.steps_left < 0)
        lifter_refuse(lifter, too_much);

    bool has_readers = term_assume(pool, term_and(pool, is_here, exists), true);
    *readers = pool->box;
    return has_readers;
}

/* Where the readers are at one place in their block, that place; else -1. */
typedef struct {
    const Lifter *lifter;
    int64_t places[GRID_AXES];
} TileEdge;

/* Code for the edge of a tile often counts from the block's number. Counting from the thread instead makes the halo's
 * index the same term as the index inside the tile. */
static const Term *load_at_edge(Rewriter *rewriter, size_t launch, const Term *load, const Term *index) {
    const TileEdge *edge = rewriter->context;
    const Lifter *lifter = edge->lifter;
    LinearForm form = term_linear_form(index);
    for (int axis = 0; axis < GRID_AXES; axis++)
        for (unsigned i = 0; i < form.count && edge->places[axis] >= 0; i++) {
            if (form.addends[i] != lifter->block_number[axis] || form.addends[i]->kind != TERM_QUOTIENT)
                continue;

            const Term *zero = term_plus(rewriter->pool, lifter->place_in_block[axis], -edge->places[axis]);
            index = term_add_scaled(rewriter->pool, index, form.factors[i] / lifter->shape.block[axis], zero);
        }
    return term_keep_load(rewriter, launch, load, index);
}

/* Returns the condition that the store is what the index finds, and sets its value. */
static const Term *find_stored(Lifter *lifter, const TileStore *store, const Term *index, const Term **value) {
    TermPool *pool = lifter->pool;
    Box readers;
    if (!find_readers(lifter, store, index, &readers))
        return term_truth(pool, false);

    const Term *place[BOX_AXES], *exists = affine_invert(pool, &store->affine, &store->writers, index, place);
    ThreadOf writer = thread_at_point(pool, 0);
    TileEdge edge = {lifter};
    for (int axis = 0; axis < GRID_AXES; axis++) {
        bool is_at_edge = range_size(readers.axes[axis]) == 1 && place[axis]->kind == TERM_CONSTANT;
        edge.places[axis] = is_at_edge ? readers.axes[axis].low : -1;
        const Term *own = is_at_edge ? term_integer(pool, edge.places[axis]) : lifter->place_in_block[axis];
        writer.coordinates[axis] =
            term_add_scaled(pool, lifter->thread[axis], 1, term_add_scaled(pool, place[axis], -1, own));
    }

    Rewriter rewriter = {pool, load_at_edge, &edge, MOST_REWRITES};
    for (int axis = 0; axis < GRID_AXES; axis++)
        if (lifter->block_number[axis]->kind == TERM_QUOTIENT)
            term_rewrite_as(&rewriter, &writer, lifter->block_number[axis], lifter->block_number[axis]);

    *value = term_rewrite(&rewriter, &writer, store->value);
    const Term *happens = term_rewrite(&rewriter, &writer, store->condition);
    if (rewriter.steps_left < 0)
        lifter_refuse(lifter, too_much);
    return term_and(pool, exists, happens);
}

/* NULL where nothing was stored. Shared memory has no defined value there, so any other will do. */
static const Term *latest_value(Lifter *lifter, size_t array, const Term *index, int depth) {
    TermPool *pool = lifter->pool;
    const Term *choice = depth < MOST_CHOICES ? term_open_choice(index) : NULL;
    if (choice) {
        const Term *if_true = latest_value(lifter, array, term_decide_choice(pool, index, choice, true), depth + 1);
        const Term *if_false = latest_value(lifter, array, term_decide_choice(pool, index, choice, false), depth + 1);
        if (!if_true || !if_false)
            return if_true ? if_true : if_false;
        return term_select(pool, choice, if_true, if_false);
    }

    const Term *latest = NULL;
    LIST_EACH (store, lifter->tiles.stores) {
        const Term *value = NULL;
        if (store->array != array || lifter->result->obstacle)
            continue;

        const Term *is_stored = find_stored(lifter, store, index, &value);
        if (!term_is(is_stored, false))
            latest = latest ? term_select(pool, is_stored, value, latest) : value;
    }
    return latest;
}

const Term *tile_load(Lifter *lifter, size_t array, const Term *index) {
    lifter->tiles.has_loaded = true;
    if (++lifter->tiles.load_count > MOST_TILE_LOADS) {
        lifter_refuse(lifter, too_much);
        return NULL;
    }

    const Term *value = latest_value(lifter, array, index, 0);
    return value ? value : term_integer(lifter->pool, 0);
}
