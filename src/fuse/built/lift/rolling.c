/* Loops along an axis of the grid, such as one over the levels of a column. They are unrolled as they are lifted. Where
 * the stores of many iterations then differ only by constants that grow evenly, they become one store again, with the
 * iteration as one more coordinate. A thread's loads of its own stores are resolved by then, so nothing depends on the
 * order of the iterations but stores to one element. */
#include "fuse/built/lift/lifter.h"

enum { LOOP_AXIS = BOX_AXES - 1, LEAST_ITERATIONS = 9, LONGEST_PERIOD = 32, MOST_COMPARISONS = 4000000 };

typedef struct {
    const Term *later, *general;
    int64_t distance;
} ComparedTerm;

typedef struct {
    TermPool *pool;
    ComparedTerm *compared; /* by the id of the first term */
    int64_t comparisons_left;
} Roller;

static const Term *generalise(Roller *roller, const Term *first, const Term *later, int64_t distance);

static const Term *generalise_sum(Roller *roller, const Term *first, const Term *later, int64_t distance) {
    TermPool *pool = roller->pool;
    LinearForm a = term_linear_form(first), b = term_linear_form(later);
    int64_t growth;
    if (a.count != b.count || __builtin_sub_overflow(b.constant, a.constant, &growth) || growth % distance)
        return NULL;

    const Term *sum =
        term_add_scaled(pool, term_integer(pool, a.constant), growth / distance, term_coordinate(pool, LOOP_AXIS));
    for (unsigned i = 0; i < a.count; i++) {
        const Term *addend = generalise(roller, a.addends[i], b.addends[i], distance);
        if (!addend || a.factors[i] != b.factors[i])
            return NULL;
        sum = term_add_scaled(pool, sum, a.factors[i], addend);
    }
    return sum;
}

static bool is_sum(const Term *term) {
    return term->kind == TERM_SUM || (term->kind == TERM_CONSTANT && term->sort == SORT_INTEGER);
}

static const Term *generalise_operands(Roller *roller, const Term *first, const Term *later, int64_t distance) {
    bool is_same_kind = first->kind == later->kind && first->sort == later->sort && first->bits == later->bits;
    if (!is_same_kind || first->value != later->value || first->operation != later->operation)
        return NULL;

    const Term *operands[MOST_TERM_OPERANDS];
    for (unsigned i = 0; i < first->count; i++) {
        operands[i] = generalise(roller, first->operands[i], later->operands[i], distance);
        if (!operands[i])
            return NULL;
    }
    return term_intern(roller->pool, (Term){first->kind, first->sort, first->bits, first->value, first->operation,
                                            first->count, operands});
}

/* The term that is `first` in iteration 0, and `later` in iteration `distance`; or NULL. */
static const Term *generalise(Roller *roller, const Term *first, const Term *later, int64_t distance) {
    if (first == later)
        return first;

    ComparedTerm *known = &roller->compared[first->id];
    if (known->later == later && known->distance == distance)
        return known->general;
    if (first->sort != later->sort || --roller->comparisons_left < 0)
        return NULL;

    const Term *general = is_sum(first) || is_sum(later) ? generalise_sum(roller, first, later, distance)
                                                         : generalise_operands(roller, first, later, distance);
    *known = (ComparedTerm){later, general, distance};
    return general;
}

static bool generalise_store(Roller *roller, const LiftedStore *first, const LiftedStore *later, int64_t distance,
                             LiftedStore *general) {
    *general = (LiftedStore){first->array};
    if (first->array != later->array || first->index == later->index)
        return false;

    general->index = generalise(roller, first->index, later->index, distance);
    general->condition = general->index ? generalise(roller, first->condition, later->condition, distance) : NULL;
    general->value = general->condition ? generalise(roller, first->value, later->value, distance) : NULL;
    return general->value;
}

/* How many iterations, of `period` stores each, `body` stands for. */
static int64_t count_iterations(Roller *roller, const LiftedStore *stores, size_t count, size_t period,
                                LiftedStore *body) {
    int64_t iteration = 1;
    for (; (size_t)(iteration + 1) * period <= count; iteration++)
        for (size_t i = 0; i < period; i++) {
            LiftedStore general;
            if (!generalise_store(roller, &stores[i], &stores[(size_t)iteration * period + i], iteration, &general))
                return iteration;

            if (iteration == 1)
                body[i] = general;
            if (general.index != body[i].index || general.condition != body[i].condition ||
                general.value != body[i].value)
                return iteration;
        }
    return iteration;
}

static bool iterations_are_independent(TermPool *pool, Box box, const LiftedStore *body, size_t period) {
    term_pool_set_box(pool, box);
    for (size_t i = 0; i < period; i++)
        for (size_t j = 0; j < i; j++) {
            if (body[i].array != body[j].array || body[i].index == body[j].index)
                continue;

            /* Two threads never store one element, so it is enough to look at one. */
            const Term *distance = term_add_scaled(pool, body[i].index, -1, body[j].index);
            LinearForm form = term_linear_form(body[i].index);
            int64_t stride = 0;
            for (unsigned k = 0; k < form.count; k++)
                if (form.addends[k] == term_coordinate(pool, LOOP_AXIS))
                    stride = form.factors[k];
            if (distance->kind != TERM_CONSTANT || !stride)
                return false;

            int64_t last = box.axes[LOOP_AXIS].high;
            if (distance->value % stride == 0 &&
                range_holds((IntRange){-last, last}, range_of(distance->value / stride)))
                return false;
        }
    return true;
}

/* Returns the period, or 0 if no loop starts at these stores. */
static size_t find_loop(Roller *roller, const LiftedStore *stores, size_t count, Box *box, LiftedStore *body) {
    for (size_t period = 1; period <= LONGEST_PERIOD && period * LEAST_ITERATIONS <= count; period++) {
        int64_t iterations = count_iterations(roller, stores, count, period, body);
        box->axes[LOOP_AXIS] = (IntRange){0, iterations - 1};
        if (iterations >= LEAST_ITERATIONS && iterations_are_independent(roller->pool, *box, body, period))
            return period;
    }
    return 0;
}

bool roll_loops(LiftedSequence *lifted, LiftedLaunch *launch) {
    TermPool *pool = lifted->pool;
    if (launch->stores.count < LEAST_ITERATIONS || launch->tail)
        return false;

    Arena scratch = {0};
    Roller roller = {pool, NEW_ARRAY(&scratch, ComparedTerm, pool->terms.count), MOST_COMPARISONS};
    LiftedStores rolled = {0};
    Box whole = launch->box;
    for (size_t at = 0; at < launch->stores.count;) {
        LiftedStore body[LONGEST_PERIOD];
        Box box = launch->box;
        size_t period = find_loop(&roller, launch->stores.items + at, launch->stores.count - at, &box, body);
        if (!period) {
            period = 1;
            body[0] = launch->stores.items[at];
            box = launch->box;
        }

        for (size_t i = 0; i < period; i++) {
            body[i].box = box;
            LIST_PUSH(lifted->arena, rolled, body[i]);
        }
        whole = box_hull(&whole, &box);
        at += period * (size_t)range_size(box.axes[LOOP_AXIS]);
    }
    arena_free(&scratch);
    if (rolled.count == launch->stores.count)
        return false;

    term_pool_set_box(pool, whole);
    LIST_EACH (store, rolled) {
        const Term *is_taken = term_is_within(pool, term_coordinate(pool, LOOP_AXIS), store->box.axes[LOOP_AXIS]);
        store->condition = term_and(pool, is_taken, store->condition);
    }
    launch->stores = rolled;
    launch->box = whole;
    return true;
}
