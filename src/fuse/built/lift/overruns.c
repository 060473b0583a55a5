/* Some programs read a little past an array, and use what they find. A new kernel stays inside its arrays, so it would
 * find something else. Such loads are looked for at the corners of the threads that make them. */
#include "fuse/built/lift/lifter.h"

enum { MOST_REWRITES = 100000 };

static ThreadOf thread_at_corner(TermPool *pool, const Box *box, int corner) {
    ThreadOf thread = {0};
    for (int axis = 0; axis < BOX_AXES; axis++)
        thread.coordinates[axis] = term_integer(pool, corner >> axis & 1 ? box->axes[axis].high : box->axes[axis].low);
    return thread;
}

void note_overrun(Lifter *lifter, size_t array, const Term *index) {
    TermPool *pool = lifter->pool;
    IntRange elements = {0, array_elements(&lifter->lifted->arrays.items[array]) - 1};
    const Term *condition = term_and(pool, lifter->state->condition, lifter->guard);
    if (!index->is_geometric || !condition->is_geometric || range_holds(elements, term_range(pool, index)))
        return;

    /* The pool's box may have a block more than the grid. */
    Box threads = box_intersection(&pool->box, &lifter->result->box);
    if (!box_points(&threads))
        return;

    Rewriter rewriter = {pool, term_keep_load, NULL, MOST_REWRITES};
    for (int corner = 0; corner < 1 << GRID_AXES; corner++) {
        Overrun overrun = {thread_at_corner(pool, &threads, corner), array};
        const Term *element = term_rewrite(&rewriter, &overrun.thread, index);
        overrun.element = element->value;

        bool is_made = term_is(term_rewrite(&rewriter, &overrun.thread, condition), true);
        if (is_made && element->kind == TERM_CONSTANT && !range_holds(elements, range_of(element->value))) {
            LIST_PUSH(lifter->scratch, lifter->overruns, overrun);
            return;
        }
    }
}

static const Term *refuse_if_overrun(Rewriter *rewriter, size_t launch, const Term *load, const Term *index) {
    Lifter *lifter = rewriter->context;
    LIST_EACH (overrun, lifter->overruns)
        if (overrun->array == (size_t)load->value && term_is(index, overrun->element))
            lifter_refuse(lifter, "it uses what it loads from outside the array %s",
                          lifter->lifted->arrays.items[overrun->array].name);
    return term_keep_load(rewriter, launch, load, index);
}

void refuse_used_overruns(Lifter *lifter) {
    Rewriter rewriter = {lifter->pool, refuse_if_overrun, lifter, MOST_REWRITES};
    const LaunchTail *tail = lifter->result->tail;
    LIST_EACH (overrun, lifter->overruns) {
        LIST_EACH (store, lifter->result->stores)
            if (!term_is(term_rewrite(&rewriter, &overrun->thread, store->condition), false))
                term_rewrite(&rewriter, &overrun->thread, store->value);

        for (size_t i = 0; tail && i < tail->values.count; i++)
            term_rewrite(&rewriter, &overrun->thread, tail->values.items[i].term);
    }
}
