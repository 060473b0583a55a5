/* Branches, loops and calls. Blocks run in an order in which every edge but a loop's goes forwards, so all ways into a
 * block have been merged before it runs. */
#include <string.h>

#include "fuse/built/lift/lifter.h"

enum {
    MOST_CALL_DEPTH = 8,
    MOST_PLAIN_ITERATIONS = 256, /* of loops that cannot become an axis */
    MOST_ITERATIONS = 2048,
    MOST_OPEN_ITERATIONS = 16,
    MOST_INSTRUCTIONS = 200000,
    SAMPLE_ALLOWANCE = 4, /* a sample may take so many times more */
    LONGEST_PATH = 64
};

typedef struct {
    unsigned instructions, iterations;
    unsigned open_iterations; /* that only some threads take */
    unsigned call_depth;
} Effort;

static PathState *run_function(Lifter *lifter, Effort *effort, const LiftFrame *frame, PathState *start);

/* Each word of a .param variable has a slot for 32 bits, and one for 64. */
static size_t slot_count(const PtxVariable *variable) {
    if (variable->space == PTX_LOCAL && variable->size_bytes <= MOST_LOCAL_BYTES)
        return CEIL_DIV(variable->size_bytes, 4);
    return variable->space == PTX_PARAM ? 2 * CEIL_DIV(variable->size_bytes, 4) : 0;
}

static const LiftFrame *frame_of(Lifter *lifter, const PtxFunction *function) {
    LiftFrame *frame = NEW(lifter->scratch, LiftFrame);
    frame->function = function;
    if (function->problem || ptx_build_flow(lifter->scratch, ptx_function_code(function), &frame->flow)) {
        lifter_refuse(lifter, "its PTX cannot be read: %s",
                      function->problem ? function->problem : "a branch leads nowhere");
        return NULL;
    }

    if (lifter->lifted->contracts)
        frame->contractions = find_contractions(lifter->scratch, &frame->flow);
    frame->first_slots = NEW_ARRAY(lifter->scratch, size_t, function->variables.count + 1);
    frame->value_count = function->registers.count;
    LIST_EACH (variable, function->variables) {
        frame->first_slots[(*variable)->index] = frame->value_count;
        frame->value_count += slot_count(*variable);
    }
    frame->value_count++; /* for the carry flag */
    return frame;
}

static PathState *state_new(Lifter *lifter, const LiftFrame *frame, const Term *condition) {
    PathState *state = NEW(lifter->scratch, PathState);
    *state = (PathState){condition, NEW_ARRAY(lifter->scratch, const Term *, frame->value_count + 1)};
    return state;
}

/* Merging */

/* A path's condition is its parent's, and one more. Lists it and its ancestors, down to plain truth. */
static size_t list_ancestors(TermPool *pool, const Term *condition, const Term *ancestors[LONGEST_PATH + 2]) {
    size_t count = 0;
    for (; condition->kind == TERM_AND && count < LONGEST_PATH; condition = condition->operands[0])
        ancestors[count++] = condition;
    ancestors[count++] = condition;
    if (!term_is(condition, true))
        ancestors[count++] = term_truth(pool, true);
    return count;
}

/* What a path has added since its ancestor at `end`. */
static const Term *added_since(TermPool *pool, const Term *const *ancestors, size_t end) {
    const Term *added = term_truth(pool, true);
    for (size_t i = end; i--;)
        added = term_and(pool, added, term_is(ancestors[i + 1], true) ? ancestors[i] : ancestors[i]->operands[1]);
    return added;
}

static void merge_states(Lifter *lifter, const LiftFrame *frame, PathState *into, const PathState *other) {
    TermPool *pool = lifter->pool;
    const Term *own[LONGEST_PATH + 2], *others[LONGEST_PATH + 2];
    size_t own_end = list_ancestors(pool, into->condition, own) - 1,
           other_end = list_ancestors(pool, other->condition, others) - 1;
    while (own_end && other_end && own[own_end - 1] == others[other_end - 1]) {
        own_end--;
        other_end--;
    }

    const Term *is_own = added_since(pool, own, own_end), *is_other = added_since(pool, others, other_end);
    into->condition = term_and(pool, own[own_end], term_or(pool, is_own, is_other));
    for (size_t i = 0; i < frame->value_count; i++) {
        const Term *a = into->values[i], *b = other->values[i];
        if (a && b)
            into->values[i] = term_select(pool, is_own, a, b);
        else if (b)
            into->values[i] = b;
    }
}

/* Calls */

static void copy_slots(PathState *to, const LiftFrame *to_frame, const PtxVariable *to_variable, const PathState *from,
                       const LiftFrame *from_frame, const PtxVariable *from_variable) {
    memcpy(to->values + to_frame->first_slots[to_variable->index],
           from->values + from_frame->first_slots[from_variable->index],
           MIN(slot_count(to_variable), slot_count(from_variable)) * sizeof(Term *));
}

static bool passes_in_variables(const PtxOperand *list, const PtxVariables *variables) {
    unsigned count = list->kind == PTX_LIST ? list->count : 0;
    for (unsigned i = 0; i < count; i++)
        if (list->items[i].kind != PTX_VARIABLE || !list->items[i].variable->owner)
            return false;
    return count == variables->count;
}

static void lift_call(Lifter *lifter, Effort *effort) {
    const PtxInstruction *call = lifter->instruction;
    unsigned callee_at = ptx_has_destination(call);
    const PtxOperand *results = ptx_operand(call, callee_at ? 0 : call->count),
                     *arguments = ptx_operand(call, callee_at + 1);
    const PtxFunction *callee =
        ptx_operand(call, callee_at)->kind == PTX_FUNCTION ? call->operands[callee_at].function : NULL;
    if (!callee) {
        lifter_refuse(lifter, "it calls a function through a pointer");
        return;
    }

    bool is_plain = !call->guard && passes_in_variables(results, &callee->results) &&
                    passes_in_variables(arguments, &callee->parameters);
    if (!callee->is_defined) {
        if (!is_plain || !lift_library_call(lifter, callee, results, arguments))
            lifter_refuse(lifter, "it calls %.100s", callee->name);
        return;
    }

    if (!is_plain || effort->call_depth == MOST_CALL_DEPTH)
        lifter_refuse(lifter, "its call of %.100s cannot be inlined", callee->name);
    const LiftFrame *caller_frame = lifter->frame, *frame = frame_of(lifter, callee);
    if (lifter->result->obstacle)
        return;

    PathState *caller = lifter->state, *start = state_new(lifter, frame, caller->condition);
    for (size_t i = 0; i < callee->parameters.count; i++)
        copy_slots(start, frame, callee->parameters.items[i], caller, caller_frame, arguments->items[i].variable);

    Box box = lifter->pool->box;
    unsigned open_iterations = effort->open_iterations;
    CallSite site = {caller_frame, caller, lifter->caller};
    lifter->caller = &site;
    effort->call_depth++;
    const PathState *end = run_function(lifter, effort, frame, start);
    effort->call_depth--;
    effort->open_iterations = open_iterations;
    lifter->caller = site.caller;
    term_pool_set_box(lifter->pool, box);

    lifter->frame = caller_frame;
    lifter->state = caller;
    for (size_t i = 0; end && i < callee->results.count; i++)
        copy_slots(caller, caller_frame, results->items[i].variable, end, frame, callee->results.items[i]);
}

/* Blocks */

static bool leaves_block(const PtxInstruction *instruction) {
    return ptx_is(instruction, "bra") || ptx_is(instruction, "ret") || ptx_is(instruction, "exit");
}

static void run_instruction(Lifter *lifter, Effort *effort) {
    const PtxInstruction *instruction = lifter->instruction;
    if (++effort->instructions > MOST_INSTRUCTIONS * (lifter->is_sample ? SAMPLE_ALLOWANCE : 1))
        lifter_refuse(lifter, "each of its threads runs more than %d instructions", MOST_INSTRUCTIONS);
    if (ptx_is(instruction, "exit") && effort->call_depth)
        lifter_refuse(lifter, "its threads may end inside a call");

    lifter->guard =
        instruction->guard ? lifter_read(lifter, instruction->guard, PTX_PRED) : term_truth(lifter->pool, true);
    if (term_is(lifter->guard, false) || leaves_block(instruction) || ptx_is(instruction, "label"))
        return;

    if (ptx_is(instruction, "ld") || ptx_is(instruction, "ldu"))
        lift_load(lifter);
    else if (ptx_is(instruction, "st"))
        lift_store(lifter);
    else if (ptx_is(instruction, "call"))
        lift_call(lifter, effort);
    else if (ptx_is_barrier(instruction))
        lift_barrier(lifter);
    else if (ptx_is(instruction, "shfl"))
        lift_shuffle(lifter);
    else if (ptx_is(instruction, "atom") || ptx_is(instruction, "red"))
        lift_atomic(lifter);
    else if (!lift_carry(lifter))
        lift_arithmetic(lifter);
}

/* Loops that fill a tile run for as long as a thread's place in its block says. */
static const Term *decide_in_block(Lifter *lifter, const Term *guard) {
    TermPool *pool = lifter->pool;
    if (!lifter->works_together || !guard->is_geometric || guard->kind == TERM_CONSTANT)
        return guard;

    for (int truth = 0; truth <= 1; truth++)
        if (!holds_in_some_thread(lifter,
                                  term_and(pool, lifter->state->condition, truth ? guard : term_not(pool, guard))))
            return term_truth(pool, !truth);
    return guard;
}

/* Returns the condition for going to the block's first successor. */
static const Term *run_block(Lifter *lifter, Effort *effort, const PtxBlock *block) {
    const PtxInstruction *instructions = lifter->frame->function->instructions.items;
    for (unsigned i = block->first; i < block->end && !lifter->result->obstacle; i++) {
        lifter->instruction = &instructions[i];
        run_instruction(lifter, effort);
    }

    bool branches =
        block->successors.count == 2 && block->end > block->first && leaves_block(&instructions[block->end - 1]);
    return branches ? decide_in_block(lifter, lifter->guard) : term_truth(lifter->pool, true);
}

static void count_iteration(Lifter *lifter, Effort *effort, bool is_open) {
    effort->iterations++;
    effort->open_iterations += is_open;
    if (effort->open_iterations > MOST_OPEN_ITERATIONS)
        lifter_refuse(lifter, "it has a loop whose length depends on the data or the thread");
    if (effort->iterations > MOST_ITERATIONS * (lifter->is_sample ? SAMPLE_ALLOWANCE : 1))
        lifter_refuse(lifter, "it has a loop of more than %d iterations", MOST_ITERATIONS);
    if (effort->iterations <= MOST_PLAIN_ITERATIONS || lifter->is_sample)
        return;

    lifter->result->has_long_loop = true;
    if (8 * lifter->result->stores.count < effort->iterations)
        lifter_refuse(lifter, "it has a long loop whose iterations depend on each other");
}

/* Returns the state at the function's end, or NULL if no thread gets there. */
static PathState *run_function(Lifter *lifter, Effort *effort, const LiftFrame *frame, PathState *start) {
    TermPool *pool = lifter->pool;
    size_t exit = frame->flow.blocks.count - 1;
    PathState **waiting = NEW_ARRAY(lifter->scratch, PathState *, exit + 1);
    const Term **last_conditions = NEW_ARRAY(lifter->scratch, const Term *, exit + 1);
    waiting[0] = start;

    for (size_t at = 0; at < exit && !lifter->result->obstacle;) {
        PathState *state = waiting[at];
        const PtxBlock *block = &frame->flow.blocks.items[at];
        size_t current = at++;
        waiting[current] = NULL;
        term_pool_set_box(pool, lifter->grid);
        if (!state || !term_assume(pool, state->condition, true))
            continue;

        last_conditions[current] = state->condition;
        lifter->frame = frame;
        lifter->state = state;
        const Term *goes_first = run_block(lifter, effort, block);

        for (size_t i = 0; i < MIN(block->successors.count, 2); i++) {
            const Term *condition = term_and(pool, state->condition, i ? term_not(pool, goes_first) : goes_first);
            unsigned next = block->successors.items[i];
            if (term_is(condition, false))
                continue;

            PathState *branch = state_new(lifter, frame, condition);
            memcpy(branch->values, state->values, frame->value_count * sizeof(Term *));
            if (waiting[next])
                merge_states(lifter, frame, waiting[next], branch);
            else
                waiting[next] = branch;

            if (next <= current) {
                count_iteration(lifter, effort, condition != last_conditions[next]);
                at = MIN(at, next);
            }
        }
    }
    return waiting[exit];
}

void lift_kernel(Lifter *lifter) {
    const LiftFrame *frame = frame_of(lifter, lifter->recorded->kernel->function);
    if (frame)
        run_function(lifter, &(Effort){0}, frame, state_new(lifter, frame, term_truth(lifter->pool, true)));
}
