/* Records the steps of a tail, and parts them from the head. */
#include <string.h>

#include "fuse/built/lift/lifter.h"

enum { MOST_TAIL_STEPS = 400, MOST_HANDED_VALUES = 16, MOST_STATIC_SHARED_BYTES = 48 << 10 };

static const Term *path_condition(Lifter *lifter) {
    return term_and(lifter->pool, lifter->state->condition, lifter->guard);
}

static void add_step(Lifter *lifter, TailStep step) {
    LaunchTail *tail = lifter->result->tail;
    if (tail->steps.count == MOST_TAIL_STEPS)
        lifter_refuse(lifter, "its threads work together in more than %d steps", MOST_TAIL_STEPS);
    LIST_PUSH(lifter->pool->arena, tail->steps, step);
}

static const Term *new_result(Lifter *lifter, Sort sort, unsigned bits) {
    return term_intern(lifter->pool, (Term){TERM_RESULT, sort, bits, lifter->result_count++});
}

/* Memory */

/* The store to this very element, if the thread has done nothing with other threads since. */
static TailStep *own_latest_store(const LaunchTail *tail, size_t array, const Term *index) {
    for (size_t i = tail->steps.count; i--;) {
        TailStep *step = &tail->steps.items[i];
        if (step->kind != TAIL_STORE || !step->is_shared)
            return NULL;
        if (step->array == array)
            return step->terms[TAIL_INDEX] == index ? step : NULL;
    }
    return NULL;
}

const Term *tail_load_shared(Lifter *lifter, size_t array, const Term *index, PtxType type) {
    const Term *condition = path_condition(lifter);
    const TailStep *store = own_latest_store(lifter->result->tail, array, index);
    if (store && term_and(lifter->pool, condition, store->terms[TAIL_CONDITION]) == condition)
        return store->terms[TAIL_VALUE];

    const Term *result = new_result(lifter, sort_of_type(type), ptx_types[type].bits);
    add_step(lifter, (TailStep){TAIL_LOAD, {condition, index}, true, array, .results = {result}});
    return result;
}

void tail_store_shared(Lifter *lifter, size_t array, const Term *index, const Term *value, const Term *condition) {
    TailStep *earlier = own_latest_store(lifter->result->tail, array, index);
    if (!earlier) {
        add_step(lifter, (TailStep){TAIL_STORE, {condition, index, value}, true, array});
        return;
    }

    earlier->terms[TAIL_VALUE] = term_select(lifter->pool, condition, value, earlier->terms[TAIL_VALUE]);
    earlier->terms[TAIL_CONDITION] = term_or(lifter->pool, condition, earlier->terms[TAIL_CONDITION]);
}

void tail_write(Lifter *lifter, TailStep step) {
    LaunchTail *tail = lifter->result->tail;
    if (!step.is_shared && !tail_writes(tail, step.array))
        LIST_PUSH(lifter->pool->arena, tail->arrays, step.array);
    add_step(lifter, step);
}

/* Instructions */

void lift_barrier(Lifter *lifter) {
    const PtxInstruction *instruction = lifter->instruction;
    if (!ptx_has(instruction, "sync") || instruction->count != 1 || ptx_has(instruction, "cluster")) {
        lifter_refuse(lifter, "its threads work together (%s)", instruction->opcode->text);
        return;
    }

    lifter->visible_store_count = lifter->result->stores.count;
    if (lifter->result->tail)
        add_step(lifter, (TailStep){ptx_has(instruction, "warp") ? TAIL_WARP_BARRIER : TAIL_BARRIER});
}

/* Every lane takes part in the new shuffle. A lane that read from one that was absent had no defined result. */
void lift_shuffle(Lifter *lifter) {
    const PtxInstruction *instruction = lifter->instruction;
    if (!lifter->result->tail || instruction->count != 5) {
        lifter_refuse(lifter, "its threads work together (%s)", instruction->opcode->text);
        return;
    }

    const Strings *modifiers = &instruction->opcode->modifiers;
    TailStep step = {TAIL_SHUFFLE, .operation = modifiers->items[equal(modifiers->items[0], "sync")]};
    for (unsigned i = 0; i < 3; i++)
        step.terms[TAIL_VALUE + i] = lifter_read(lifter, ptx_operand(instruction, 1 + i), PTX_S32);

    const PtxOperand *target = ptx_operand(instruction, 0);
    step.results[0] = new_result(lifter, SORT_INTEGER, 32);
    if (target->kind == PTX_PAIR) {
        step.results[1] = new_result(lifter, SORT_TRUTH, 0);
        lifter_write(lifter, &target->items[1], step.results[1]);
        target = &target->items[0];
    }
    lifter_write(lifter, target, step.results[0]);
    add_step(lifter, step);
}

/* NULL unless the outcome is the same, but for rounding, in whichever order the threads come. */
static const char *commutative_operation(Lifter *lifter) {
    static const char *const names[] = {"add", "min", "max", "and", "or", "xor"};
    const PtxInstruction *instruction = lifter->instruction;
    const PtxOperand *target = ptx_operand(instruction, 0);
    PtxType type = instruction->opcode->types[0];
    if (target->kind == PTX_REGISTER && lifter->frame->flow.uses[target->index].readers.count)
        return NULL;

    /* With the scope of the system, the host or another device takes part. */
    if (ptx_types[type].kind == 'h' || instruction->opcode->vector > 1 || ptx_has(instruction, "sys"))
        return NULL;

    for (size_t i = 0; i < COUNT(names); i++)
        if (ptx_has(instruction, names[i]))
            return arena_format(lifter->pool->arena, "%s.%s", names[i], ptx_types[type].name);
    return NULL;
}

void lift_atomic(Lifter *lifter) {
    const PtxInstruction *instruction = lifter->instruction;
    const char *operation = commutative_operation(lifter);
    if (!operation || !lifter->result->tail) {
        lifter_refuse(lifter, "it uses atomics whose outcome depends on the order of its threads (%s)",
                      instruction->opcode->text);
        return;
    }

    PtxType type = instruction->opcode->types[0];
    const PtxOperand *address = ptx_address(instruction);
    TailStep step = {TAIL_ATOMIC, {path_condition(lifter)}, .operation = operation};
    step.terms[TAIL_VALUE] = lifter_read(lifter, address + 1, type);
    if (!locate_element(lifter, lifter_read(lifter, address, PTX_S64), type, &step))
        return;

    tail_write(lifter, step);
    if (!ptx_is_real(type))
        return;

    if (step.is_shared || lifter->lifted->arrays.items[step.array].allocation->size_bytes > MOST_UNORDERED_BYTES)
        lifter_refuse(lifter, "it adds floats by atomics, in shared memory or in a large array");
    LIST_PUSH(lifter->pool->arena, lifter->result->tail->unordered_sums, step.array);
}

/* Parting the halves */

/* A shuffle takes a double in halves, and it is better handed on whole. */
static bool is_piece_of_float(const Term *term) {
    while (term->sort == SORT_INTEGER && term->count && term->kind != TERM_BIT_CAST && term->kind != TERM_LOAD)
        term = term->operands[0];
    return term->kind == TERM_BIT_CAST;
}

static void find_values(Arena *arena, LaunchTail *tail, const Term *term, bool *is_seen) {
    if (!term || !term->has_load || is_seen[term->id])
        return;
    is_seen[term->id] = true;

    if (!term->has_result && !is_piece_of_float(term)) {
        LIST_PUSH(arena, tail->values, (HandedValue){term});
        return;
    }

    for (unsigned i = 0; i < term->count; i++)
        find_values(arena, tail, term->operands[i], is_seen);
}

void finish_tail(Lifter *lifter) {
    LaunchTail *tail = lifter->result->tail;
    bool *is_seen = NEW_ARRAY(lifter->scratch, bool, lifter->pool->terms.count + 1);
    LIST_EACH (step, tail->steps)
        for (int i = 0; i < TAIL_TERMS; i++) {
            find_values(lifter->pool->arena, tail, step->terms[i], is_seen);
            if (step->terms[i] && step->terms[i]->has_pointer)
                lifter_refuse(lifter, "it computes with the bits of a pointer");
        }

    size_t shared_bytes = 0;
    LIST_EACH (array, lifter->shared) {
        LIST_PUSH(lifter->pool->arena, tail->shared, *array);
        shared_bytes += array->size_bytes;
    }

    if (tail->values.count > MOST_HANDED_VALUES || shared_bytes > MOST_STATIC_SHARED_BYTES)
        lifter_refuse(lifter, "its threads share too much of their work");
    if (!lifter->is_sample && (!tail->values.count || !tail->arrays.count))
        lifter_refuse(lifter, "its threads work together in a way that is no reduction");

    LIST_EACH (store, lifter->result->stores)
        if (tail_writes(tail, store->array))
            lifter_refuse(lifter, "its threads store into an array both alone and together");
    LIST_EACH (array, lifter->loaded_arrays)
        if (tail_writes(tail, *array))
            lifter_refuse(lifter, "its threads work together on an array in place");
}

void hand_on_value(LiftedSequence *lifted, LiftedLaunch *launch, HandedValue *handed, const Term *condition,
                   const Term *value) {
    TermPool *pool = lifted->pool;
    const Term *thread = term_integer(pool, 0);
    int64_t thread_count = 1;
    for (int axis = 0; axis < GRID_AXES; axis++) {
        if (launch->box.axes[axis].high)
            thread = term_add_scaled(pool, thread, thread_count, term_coordinate(pool, axis));
        thread_count *= range_size(launch->box.axes[axis]);
    }

    RecordedAllocation *nowhere = NEW(lifted->arena, RecordedAllocation);
    *nowhere = (RecordedAllocation){.is_private = true, .is_undisturbed = true};
    const char *name = arena_format(lifted->arena, "handed%td", handed - launch->tail->values.items);
    handed->array = lifted->arrays.count;
    LIST_PUSH(lifted->arena, lifted->arrays, (LiftedArray){nowhere, name, sizeof(int64_t), .is_in_registers = true});
    LIST_PUSH(lifted->arena, launch->stores, (LiftedStore){handed->array, thread, condition, value});
}

const LiftedStore *handing_store(const LiftedLaunch *launch) {
    LIST_EACH (store, launch->stores)
        if (store->array == launch->tail->values.items[0].array)
            return store;
    return NULL;
}
