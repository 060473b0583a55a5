/* Grid-stride loops. Compilers unroll them, with remainders that differ from thread to thread, so the loop is not
 * looked for in the code. The kernel is instead lifted for a grid so large that each thread has at most one iteration.
 *
 * That is a guess at what the real grid does, so it is tested. A few threads of the real grid are run through all of
 * their iterations, with the data unknown. Each must make just the stores of the large grid's threads that lie a whole
 * number of strides from it, with the very same terms. */
#include <string.h>

#include "fuse/built/lift/lifter.h"

enum { LARGE_GRID_THREADS = 1 << 29, MOST_STRIDES = 4096, MOST_GUESSES = 8, MOST_REWRITES = 2000000 };

typedef struct {
    LiftedSequence *lifted;
    size_t number;
    LiftRequest real, large;
    LiftedLaunch *launch; /* for the large grid */
    Box active;           /* its threads that have anything to do */
} StridedLaunch;

static bool has_loop(const PtxFunction *function) {
    Arena scratch = {0};
    PtxFlow flow;
    bool found = false;
    if (!function->problem && !ptx_build_flow(&scratch, ptx_function_code(function), &flow))
        LIST_EACH (block, flow.blocks)
            found |= block->loop_end != 0;
    arena_free(&scratch);
    return found;
}

static bool reads_grid_size(const PtxFunction *function, int axis) {
    static const char *const names[] = {"%nctaid.x", "%nctaid.y", "%nctaid.z"};
    LIST_EACH (instruction, function->instructions) {
        const PtxOperand *source = ptx_operand(instruction, 1);
        if (source->kind == PTX_SPECIAL && equal(source->name, names[axis]))
            return true;
    }
    return false;
}

static void include_threads(StridedLaunch *strided, const Term *condition) {
    TermPool *pool = strided->lifted->pool;
    term_pool_set_box(pool, strided->large.threads);
    if (term_assume(pool, condition, true))
        strided->active = box_hull(&strided->active, &pool->box);
}

/* How many threads of the large grid one real thread stands for, at most. */
static double count_strides(const StridedLaunch *strided) {
    double count = 1;
    for (int axis = 0; axis < GRID_AXES; axis++) {
        int64_t steps = strided->active.axes[axis].high / range_size(strided->real.threads.axes[axis]);
        count *= (double)steps + 1;
    }
    return count;
}

/* Moves to the next thread of the large grid that the real one stands for. Returns false after the last. */
static bool take_stride(const StridedLaunch *strided, int64_t *thread) {
    for (int axis = 0; axis < GRID_AXES; axis++) {
        int64_t stride = range_size(strided->real.threads.axes[axis]);
        thread[axis] += stride;
        if (thread[axis] <= strided->active.axes[axis].high)
            return true;
        thread[axis] %= stride;
    }
    return false;
}

static ThreadOf thread_at(TermPool *pool, const int64_t *coordinates) {
    ThreadOf thread = {0};
    for (int axis = 0; axis < BOX_AXES; axis++)
        thread.coordinates[axis] = term_integer(pool, coordinates[axis]);
    return thread;
}

/* Samples */

/* One thread of the real grid, in a pool of its own. */
typedef struct {
    int64_t thread[BOX_AXES];
    TermPool *pool;
    LiftedLaunch launch;
} Sample;

static Sample take_sample(Arena *arena, const StridedLaunch *strided, int halves) {
    Sample sample = {0};
    LiftRequest request = strided->real;
    for (int axis = 0; axis < GRID_AXES; axis++) {
        sample.thread[axis] = request.threads.axes[axis].high * halves / 2;
        request.threads.axes[axis] = (IntRange){sample.thread[axis], sample.thread[axis]};
    }

    sample.pool = request.pool = term_pool_new(arena, request.threads);
    request.is_sample = true;
    lift_threads(strided->lifted, strided->number, &request, &sample.launch);
    return sample;
}

/* Takes the store out of the list, in which it is most likely the first that is left. */
static bool cross_off(LiftedStores *stores, const LiftedStore *wanted) {
    LIST_EACH (store, *stores) {
        bool is_same_place = store->array == wanted->array && store->index == wanted->index;
        if (is_same_place && store->condition == wanted->condition && store->value == wanted->value) {
            *store = *stores->items++;
            stores->count--;
            return true;
        }
    }
    return false;
}

static bool has_same_stores(const StridedLaunch *strided, const Sample *sample) {
    Rewriter rewriter = {sample->pool, term_keep_load, NULL, MOST_REWRITES};

    /* Rewriting makes a load whose index has a choice into two, so both sides go through it. */
    LiftedStores left = sample->launch.stores;
    Rewriter same = rewriter;
    ThreadOf own = thread_at(sample->pool, sample->thread);
    LIST_EACH (store, left) {
        store->condition = term_rewrite(&same, &own, store->condition);
        store->value = term_rewrite(&same, &own, store->value);
    }

    int64_t at[BOX_AXES];
    memcpy(at, sample->thread, sizeof at);
    do {
        ThreadOf thread = thread_at(sample->pool, at);
        LIST_EACH (store, strided->launch->stores) {
            LiftedStore made = {store->array, .condition = term_rewrite(&rewriter, &thread, store->condition)};
            if (term_is(made.condition, false))
                continue;

            made.index = term_rewrite(&rewriter, &thread, store->index);
            made.value = term_rewrite(&rewriter, &thread, store->value);
            if (!cross_off(&left, &made))
                return false;
        }
    } while (take_stride(strided, at));
    return !left.count && rewriter.steps_left >= 0 && same.steps_left >= 0;
}

/* Sums over a thread's iterations */

/* With one iteration, a sum is `active ? f(initial) : initial`. The constant may have other uses in f as well. */
typedef struct {
    TermPool *pool;
    HandedValue *handed;
    int wanted_use, use_count; /* of the constant, as an instruction's operand */
    const Term **replaced;     /* by id */
} CarryGuess;

static const Term *with_carried(CarryGuess *guess, const Term *term) {
    if (term->kind != TERM_SELECT && term->kind != TERM_INSTRUCTION)
        return term;
    if (guess->replaced[term->id])
        return guess->replaced[term->id];

    const Term *operands[MOST_TERM_OPERANDS];
    for (unsigned i = 0; i < term->count; i++) {
        bool is_use = term->kind == TERM_INSTRUCTION && term->operands[i] == guess->handed->initial;
        bool is_wanted = is_use && guess->use_count++ == guess->wanted_use;
        operands[i] = is_wanted ? guess->handed->carried : with_carried(guess, term->operands[i]);
    }

    /* An iteration may also leave the sum as it is. */
    for (unsigned arm = 1; term->kind == TERM_SELECT && arm < term->count; arm++) {
        bool is_about_sum = operands[0]->has_result || operands[term->count - arm]->has_result;
        if (operands[arm] == guess->handed->initial && is_about_sum)
            operands[arm] = guess->handed->carried;
    }

    Term changed = {term->kind, term->sort, term->bits, term->value, term->operation, term->count, operands};
    return guess->replaced[term->id] = term_intern(guess->pool, changed);
}

static bool adds_up_alike(const StridedLaunch *strided, const Sample *sample, const HandedValue *handed,
                          const Term *active, const Term *step) {
    TermPool *pool = sample->pool;
    Rewriter rewriter = {pool, term_keep_load, NULL, MOST_REWRITES};
    const Term *sum = term_constant(pool, handed->initial->sort, handed->initial->value);

    int64_t at[BOX_AXES];
    memcpy(at, sample->thread, sizeof at);
    do {
        ThreadOf thread = thread_at(pool, at);
        term_rewrite_as(&rewriter, &thread, handed->carried, sum);
        if (term_is(term_rewrite(&rewriter, &thread, active), true))
            sum = term_rewrite(&rewriter, &thread, step);
    } while (take_stride(strided, at));

    /* A thread at a boundary may have added nothing, and then hands nothing on. */
    Rewriter same = {pool, term_keep_load, NULL, MOST_REWRITES};
    ThreadOf own = thread_at(pool, sample->thread);
    bool is_found = !sum->has_load && !sample->launch.tail->values.count;
    LIST_EACH (value, sample->launch.tail->values)
        is_found |= term_rewrite(&same, &own, value->term) == sum;
    return is_found && rewriter.steps_left >= 0;
}

/* The condition that a thread has an iteration, and what it then makes of the constant; or NULL. */
static const Term *split_sum(TermPool *pool, HandedValue *handed, const Term **active) {
    const Term *sum = handed->term;
    if (sum->kind != TERM_SELECT || sum->sort == SORT_INTEGER || !sum->operands[0]->is_geometric)
        return NULL;

    bool is_reversed = sum->operands[1]->kind == TERM_CONSTANT;
    handed->initial = sum->operands[is_reversed ? 1 : 2];
    *active = is_reversed ? term_not(pool, sum->operands[0]) : sum->operands[0];
    return handed->initial->kind == TERM_CONSTANT ? sum->operands[is_reversed ? 2 : 1] : NULL;
}

static bool find_sum(Arena *scratch, const StridedLaunch *strided, const Sample *samples, size_t sample_count,
                     HandedValue *handed) {
    TermPool *pool = strided->lifted->pool;
    const Term *active, *first = split_sum(pool, handed, &active);
    int64_t number = handed - strided->launch->tail->values.items;
    handed->carried = term_intern(pool, (Term){TERM_RESULT, handed->term->sort, .value = -1 - number});

    for (int use = 0; use < MOST_GUESSES; use++) {
        CarryGuess guess = {pool, handed, use, .replaced = NEW_ARRAY(scratch, const Term *, first->id + 1)};
        const Term *step = with_carried(&guess, first);
        size_t agreed = 0;
        while (agreed < sample_count && adds_up_alike(strided, &samples[agreed], handed, active, step))
            agreed++;

        if (agreed == sample_count) {
            hand_on_value(strided->lifted, strided->launch, handed, active, step);
            return true;
        }
        if (use >= guess.use_count)
            break;
    }
    return false;
}

/* Tails */

static bool is_handed_on(const LaunchTail *tail, const Term *term) {
    LIST_EACH (handed, tail->values)
        if (handed->term == term)
            return true;
    return false;
}

/* Whether a thread's iterations reach the term in no other way than through the sums that it hands on. */
static bool ignores_iterations(const StridedLaunch *strided, const Term *term, bool *is_seen) {
    if (!term || is_seen[term->id] || is_handed_on(strided->launch->tail, term))
        return true;
    is_seen[term->id] = true;

    if (term->is_geometric) {
        TermPool *pool = strided->lifted->pool;
        Rewriter rewriter = {pool, term_keep_load, NULL, MOST_REWRITES};
        int64_t block = strided->large.shape.block[0], last_block = strided->large.threads.axes[0].high + 1 - block;
        ThreadOf busy = thread_at(pool, (int64_t[BOX_AXES]){0}),
                 idle = thread_at(pool, (int64_t[BOX_AXES]){last_block});
        return term_rewrite(&rewriter, &busy, term) == term_rewrite(&rewriter, &idle, term);
    }

    for (unsigned i = 0; i < term->count; i++)
        if (!ignores_iterations(strided, term->operands[i], is_seen))
            return false;
    return true;
}

/* The tail is that of the large grid, so it must not depend on the grid's size. */
static bool has_real_tail(Arena *scratch, const StridedLaunch *strided) {
    const LaunchTail *tail = strided->launch->tail;
    LiftRequest larger = strided->large;
    larger.shape.grid[0]++;
    LiftedLaunch other;
    lift_threads(strided->lifted, strided->number, &larger, &other);
    if (other.obstacle || other.tail->steps.count != tail->steps.count)
        return false;

    bool *is_seen = NEW_ARRAY(scratch, bool, strided->lifted->pool->terms.count + 1);
    for (size_t i = 0; i < tail->steps.count; i++) {
        const TailStep *step = &tail->steps.items[i];
        for (int part = 0; part < TAIL_TERMS; part++) {
            const Term *term = step->terms[part];
            bool is_place_of_block = part == TAIL_INDEX && term && term->is_geometric && !step->is_shared;
            if (term != other.tail->steps.items[i].terms[part])
                return false;
            if (!is_place_of_block && !ignores_iterations(strided, term, is_seen))
                return false;
        }
    }
    return true;
}

/* All sums must run over the same threads, along one axis. */
static bool include_sums(StridedLaunch *strided) {
    const Term *common = NULL;
    LIST_EACH (handed, strided->launch->tail->values) {
        const Term *active;
        if (!split_sum(strided->lifted->pool, handed, &active) || (common && active != common))
            return false;
        common = active;
    }

    include_threads(strided, common);
    return box_points(&strided->real.threads) == (double)range_size(strided->real.threads.axes[0]);
}

static bool agrees_with_samples(Arena *scratch, const StridedLaunch *strided) {
    Sample samples[3];
    for (size_t i = 0; i < COUNT(samples); i++) {
        samples[i] = take_sample(scratch, strided, (int)i);
        if (samples[i].launch.obstacle || !has_same_stores(strided, &samples[i]))
            return false;
    }

    LaunchTail *tail = strided->launch->tail;
    if (!tail)
        return true;
    if (!has_real_tail(scratch, strided))
        return false;

    tail->shape = strided->real.shape;
    LIST_EACH (handed, tail->values)
        if (!find_sum(scratch, strided, samples, COUNT(samples), handed))
            return false;
    return true;
}

bool lift_strided(LiftedSequence *lifted, size_t number, const LiftRequest *real, LiftedLaunch *launch) {
    const PtxFunction *function = lifted->sequence->launches[number].kernel->function;
    StridedLaunch strided = {lifted, number, *real, *real, launch};
    for (int axis = 0; axis < GRID_AXES; axis++) {
        LaunchShape *shape = &strided.large.shape;
        if (reads_grid_size(function, axis))
            shape->grid[axis] = MAX(shape->grid[axis], LARGE_GRID_THREADS / shape->block[axis]);
    }

    strided.large.threads = threads_of(&strided.large.shape);
    if (box_holds(&real->threads, &strided.large.threads) || !has_loop(function))
        return false;

    lift_threads(lifted, number, &strided.large, launch);
    if (launch->obstacle || launch->uses_tiles || (launch->tail && !include_sums(&strided)))
        return false;
    LIST_EACH (store, launch->stores)
        include_threads(&strided, store->condition);
    if (count_strides(&strided) == 1 || count_strides(&strided) > MOST_STRIDES)
        return false;

    Arena scratch = {0};
    bool agrees = agrees_with_samples(&scratch, &strided);
    arena_free(&scratch);
    return agrees;
}
