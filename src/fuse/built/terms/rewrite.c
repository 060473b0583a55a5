#include "fuse/built/terms/rewrite.h"

#include <string.h>

enum { MOST_CHOICES_IN_INDEX = 4 };

typedef struct Rewritten {
    const Term *source; /* NULL in a free slot */
    ThreadOf thread;
    const Term *result;
    Box box; /* for which the result holds */
} Rewritten;

const Term *term_load_like(TermPool *pool, const Term *load, const Term *index) {
    return term_intern(pool, (Term){TERM_LOAD, load->sort, load->bits, load->value, .count = 1, .operands = &index});
}

const Term *term_keep_load(Rewriter *rewriter, size_t launch, const Term *load, const Term *index) {
    (void)launch;
    return term_load_like(rewriter->pool, load, index);
}

ThreadOf thread_at_point(TermPool *pool, size_t launch) {
    ThreadOf thread = {launch};
    for (int axis = 0; axis < BOX_AXES; axis++)
        thread.coordinates[axis] = term_coordinate(pool, axis);
    return thread;
}

const Term *thread_is_in_box(TermPool *pool, const ThreadOf *thread, const Box *box) {
    const Term *is_inside = term_truth(pool, true);
    for (int axis = 0; axis < BOX_AXES && !term_is(is_inside, false); axis++)
        is_inside = term_and(pool, is_inside, term_is_within(pool, thread->coordinates[axis], box->axes[axis]));
    return is_inside;
}

static Rewritten *find_rewritten(const Rewriter *rewriter, const ThreadOf *thread, const Term *source) {
    uint64_t hash = source->id * UINT64_C(1000003) + thread->launch;
    for (int axis = 0; axis < BOX_AXES; axis++)
        hash = (hash ^ thread->coordinates[axis]->id) * UINT64_C(0x9E3779B97F4A7C15);

    for (hash >>= 32;; hash++) {
        Rewritten *slot = &rewriter->done[hash & (rewriter->done_capacity - 1)];
        if (!slot->source || (slot->source == source && !memcmp(&slot->thread, thread, sizeof *thread)))
            return slot;
    }
}

static void make_room(Rewriter *rewriter) {
    if (2 * rewriter->done_count < rewriter->done_capacity)
        return;

    const Rewritten *old = rewriter->done;
    size_t old_capacity = rewriter->done_capacity;
    rewriter->done_capacity = MAX(256, 2 * old_capacity);
    rewriter->done = NEW_ARRAY(rewriter->pool->arena, Rewritten, rewriter->done_capacity);
    for (size_t i = 0; i < old_capacity; i++)
        if (old[i].source)
            *find_rewritten(rewriter, &old[i].thread, old[i].source) = old[i];
}

/* An arm that can never be chosen is NULL. */
static const Term *join_arms(TermPool *pool, const Term *condition, const Term *const arms[2]) {
    if (arms[true] && arms[false])
        return term_select(pool, condition, arms[true], arms[false]);
    return arms[true] ? arms[true] : arms[false];
}

/* a[c ? i : j] becomes c ? a[i] : a[j], so that each load is of a known neighbour. */
static const Term *load_each_choice(Rewriter *rewriter, size_t launch, const Term *load, const Term *index, int depth) {
    TermPool *pool = rewriter->pool;
    const Term *condition = term_open_choice(index), *arms[2] = {NULL, NULL};
    if (!condition || depth == MOST_CHOICES_IN_INDEX)
        return rewriter->on_load(rewriter, launch, load, index);

    Box outer = pool->box;
    for (int truth = 1; truth >= 0; truth--) {
        if (term_assume(pool, condition, truth))
            arms[truth] =
                load_each_choice(rewriter, launch, load, term_decide_choice(pool, index, condition, truth), depth + 1);
        term_end_assumption(pool, outer);
    }
    return join_arms(pool, condition, arms);
}

static const Term *rewrite_select(Rewriter *rewriter, const ThreadOf *thread, const Term *select) {
    TermPool *pool = rewriter->pool;
    const Term *condition = term_rewrite(rewriter, thread, select->operands[0]), *arms[2] = {NULL, NULL};

    Box outer = pool->box;
    for (int truth = 1; truth >= 0; truth--) {
        if (term_assume(pool, condition, truth))
            arms[truth] = term_rewrite(rewriter, thread, select->operands[truth ? 1 : 2]);
        term_end_assumption(pool, outer);
    }
    return join_arms(pool, condition, arms);
}

static const Term *rewrite_conjunction(Rewriter *rewriter, const ThreadOf *thread, const Term *conjunction) {
    TermPool *pool = rewriter->pool;
    const Term *first = term_rewrite(rewriter, thread, conjunction->operands[0]);

    Box outer = pool->box;
    if (!term_assume(pool, first, true))
        return term_truth(pool, false);
    const Term *second = term_rewrite(rewriter, thread, conjunction->operands[1]);
    term_end_assumption(pool, outer);
    return term_and(pool, first, second);
}

static const Term *rewrite_sum(Rewriter *rewriter, const ThreadOf *thread, const Term *sum) {
    const Term *result = term_integer(rewriter->pool, sum->value);
    for (unsigned i = 0; i < sum->count; i++)
        result =
            term_add_scaled(rewriter->pool, result, sum->factors[i], term_rewrite(rewriter, thread, sum->operands[i]));
    return result;
}

static const Term *rebuild(Rewriter *rewriter, const ThreadOf *thread, const Term *term) {
    if (term->kind == TERM_SELECT)
        return rewrite_select(rewriter, thread, term);
    if (term->kind == TERM_AND)
        return rewrite_conjunction(rewriter, thread, term);
    if (term->kind == TERM_SUM)
        return rewrite_sum(rewriter, thread, term);

    TermPool *pool = rewriter->pool;
    const Term *operands[MOST_TERM_OPERANDS] = {NULL};
    for (unsigned i = 0; i < term->count; i++)
        operands[i] = term_rewrite(rewriter, thread, term->operands[i]);

    switch (term->kind) {
    case TERM_LOAD:
        return load_each_choice(rewriter, thread->launch, term, operands[0], 0);
    case TERM_QUOTIENT:
        return term_quotient(pool, operands[0], term->value);
    case TERM_WRAP:
        return term_wrap(pool, operands[0], term->bits, term->value);
    case TERM_BIT_OR:
        return term_bit_or(pool, operands[0], operands[1]);
    case TERM_IS_NEGATIVE:
        return term_is_negative(pool, operands[0]);
    case TERM_IS_ZERO:
        return term_is_zero(pool, operands[0]);
    case TERM_NOT:
        return term_not(pool, operands[0]);
    case TERM_BIT_CAST:
        return term_as(pool, operands[0], term->sort);
    default:
        return term_intern(
            pool, (Term){term->kind, term->sort, term->bits, term->value, term->operation, term->count, operands});
    }
}

void term_rewrite_as(Rewriter *rewriter, const ThreadOf *thread, const Term *term, const Term *result) {
    make_room(rewriter);
    Rewritten *slot = find_rewritten(rewriter, thread, term);
    rewriter->done_count += !slot->source;
    *slot = (Rewritten){term, *thread, result, rewriter->pool->box};
}

const Term *term_rewrite(Rewriter *rewriter, const ThreadOf *thread, const Term *term) {
    TermPool *pool = rewriter->pool;
    if (term->kind == TERM_COORDINATE)
        return thread->coordinates[term->value];
    if (term->kind == TERM_CONSTANT)
        return term_constant(pool, term->sort, term->value);

    make_room(rewriter);
    const Rewritten *known = find_rewritten(rewriter, thread, term);
    if (known->source && box_holds(&known->box, &pool->box))
        return known->result;
    if (--rewriter->steps_left < 0)
        return term_constant(pool, term->sort, 0);

    const Term *result = rebuild(rewriter, thread, term);
    term_rewrite_as(rewriter, thread, term, result);
    return result;
}
