/* Regions in which most threads have nothing to do, as in `if (threadIdx.x < half)` between two barriers. A loop over
 * the block's threads can leave those out. The region keeps its own test, so only threads that fail it may be skipped.
 */
#include "translate/passes/passes.h"

static const PtxInstruction *only_writer(const Translation *t, const PtxOperand *operand) {
    if (operand->kind != PTX_REGISTER)
        return NULL;
    PtxIndices writers = t->registers.items[operand->index].writers;
    return writers.count == 1 ? &t->code.items[writers.items[0]] : NULL;
}

static bool is_thread_index(const Translation *t, const PtxOperand *operand) {
    const PtxInstruction *writer = only_writer(t, operand);
    if (!writer || !ptx_is(writer, "mov") || ptx_operand(writer, 0)->kind != PTX_REGISTER)
        return false;

    const PtxOperand *from = ptx_operand(writer, 1);
    return from->kind == PTX_SPECIAL && equal(from->name, "%tid.x");
}

static bool is_zero(const PtxOperand *operand) {
    return operand->kind == PTX_INTEGER && !operand->value;
}

static bool is_same_for_all(const Translation *t, const PtxOperand *operand) {
    return operand->kind == PTX_INTEGER ||
           (operand->kind == PTX_REGISTER && !t->registers.items[operand->index].varies);
}

static bool is_simple_comparison(const PtxInstruction *test) {
    PtxType type = test->opcode->types[0];
    bool has_32_bits = type == PTX_U32 || type == PTX_S32 || type == PTX_B32;
    return ptx_is(test, "setp") && test->count == 3 && test->operands[0].kind == PTX_REGISTER && has_32_bits;
}

/* The distance between the threads for which the value is zero; 0 if that is not known. */
static unsigned step_between_zeros(const Translation *t, const PtxOperand *value) {
    if (is_thread_index(t, value))
        return t->target->block[0];

    const PtxInstruction *masking = only_writer(t, value);
    if (!masking || !ptx_is(masking, "and") || !is_thread_index(t, ptx_operand(masking, 1)))
        return 0;

    const PtxOperand *mask = ptx_operand(masking, 2);
    return mask->kind == PTX_INTEGER && mask->value < 1024 ? 1U << __builtin_ctzll(~mask->value) : 0;
}

/* How the threads lie for which `test` gives `idle_when`. */
static IdleThreads classify(const Translation *t, const PtxInstruction *test, bool idle_when) {
    if (!is_simple_comparison(test))
        return (IdleThreads){0};

    const PtxOperand *a = ptx_operand(test, 1), *b = ptx_operand(test, 2);
    if (is_zero(b) && ptx_has(test, idle_when ? "ne" : "eq"))
        return (IdleThreads){.step = step_between_zeros(t, a)};

    bool tests_above = ptx_has(test, "gt") || ptx_has(test, "ge");
    bool tests_below = ptx_has(test, "lt") || ptx_has(test, "le");
    if (is_thread_index(t, a) && is_same_for_all(t, b))
        return (IdleThreads){.are_last = idle_when ? tests_above : tests_below};
    if (is_thread_index(t, b) && is_same_for_all(t, a))
        return (IdleThreads){.are_last = idle_when ? tests_below : tests_above};
    return (IdleThreads){0};
}

static bool has_effect(const Translation *t, unsigned index, const bool *is_carried_on) {
    LIST_EACH (written, t->effects[index].writes)
        if (t->registers.items[*written].varies && is_carried_on[*written])
            return true;

    const PtxInstruction *instruction = &t->code.items[index];
    if (ptx_address(instruction))
        return !ptx_is(instruction, "ld");
    return ptx_is(instruction, "builtin") || ptx_is(instruction, "fault") || ptx_is(instruction, "membar") ||
           ptx_is(instruction, "fence");
}

/* Sets the flag of each register that the next regions need. Returns false if every thread must also publish something
 * on its way out. */
static bool mark_carried(const Translation *t, const SyncRegion *region, bool *is_carried_on, bool value) {
    bool is_silent = true;
    LIST_EACH (index, region->blocks)
        LIST_EACH (next, t->blocks.items[*index].successors) {
            if (*next == exit_block(t) || !starts_region(t, *next))
                continue;

            const BasicBlock *block = &t->blocks.items[*next];
            bool votes = block->sync == SYNC_BARRIER && ptx_has(first_instruction(t, block), "red");
            is_silent &= block->sync != SYNC_WARP && !votes;
            LIST_EACH (live, t->regions.items[block->region].live)
                is_carried_on[*live] = value;
        }
    return is_silent;
}

/* Whether an edge from a block that does not diverge enters divergent code by itself, or loops within its region. */
static bool has_awkward_edge(const Translation *t, unsigned index) {
    const BasicBlock *block = &t->blocks.items[index];
    LIST_EACH (next, block->successors) {
        if (t->blocks.items[*next].diverges && !branch_varies(t, block))
            return true;
        if (*next <= index && !starts_region(t, *next) && t->blocks.items[*next].region == block->region)
            return true;
    }
    return false;
}

/* The region's one branch that varies, if nothing outside its reach has any effect. */
static const BasicBlock *find_only_choice(const Translation *t, const SyncRegion *region, const bool *is_carried_on) {
    const BasicBlock *choice = NULL;
    LIST_EACH (index, region->blocks) {
        const BasicBlock *block = &t->blocks.items[*index];
        if (block->diverges)
            continue;

        for (unsigned i = block->first; i < block->end; i++)
            if (has_effect(t, i, is_carried_on))
                return NULL;
        if (has_awkward_edge(t, *index) || (choice && branch_varies(t, block)))
            return NULL;

        if (branch_varies(t, block))
            choice = block;
    }
    return choice;
}

static IdleThreads idle_at(const Translation *t, const BasicBlock *choice) {
    const PtxOperand *condition = block_condition(t, choice);
    const PtxInstruction *test = only_writer(t, condition);
    IdleThreads idle = {0};
    if (!test || t->blocks.items[choice->postdominator].diverges)
        return idle;

    for (unsigned side = 0; side < 2; side++)
        if (choice->successors.items[side] == choice->postdominator)
            idle = classify(t, test, (side == 0) != condition->negated);
    idle.from = choice - t->blocks.items;
    return idle;
}

void find_idle_threads(Translation *t) {
    if (t->result->form != FORM_LOOPS)
        return;

    bool *is_carried_on = NEW_ARRAY(t->arena, bool, t->registers.count);
    LIST_EACH (region, t->regions) {
        bool is_silent = mark_carried(t, region, is_carried_on, true);
        const BasicBlock *choice = find_only_choice(t, region, is_carried_on);
        mark_carried(t, region, is_carried_on, false);

        if (choice && is_silent && !region->is_scheduled)
            region->idle = idle_at(t, choice);
    }
}
