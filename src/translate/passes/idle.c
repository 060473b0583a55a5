/* Regions in which most threads have nothing to do, as in `if (threadIdx.x < half)` between two barriers. A loop over
 * the block's threads can leave those out. The region keeps its own test, so only threads that fail it may be skipped.
 */
#include "translate/passes/passes.h"

static const PtxInstruction *only_writer(const Translation *t, const PtxOperand *operand) {
    const Register *reg = operand->kind == PTX_REGISTER ? &t->registers.items[operand->index] : NULL;
    return reg && reg->writers.count == 1 ? &t->code.items[reg->writers.items[0]] : NULL;
}

static bool is_thread_index(const Translation *t, const PtxOperand *operand) {
    const PtxInstruction *writer = only_writer(t, operand);
    const PtxOperand *from = writer ? ptx_operand(writer, 1) : NULL;
    return writer && ptx_is(writer, "mov") && ptx_operand(writer, 0)->kind == PTX_REGISTER &&
           from->kind == PTX_SPECIAL && equal(from->name, "%tid.x");
}

static bool is_zero(const PtxOperand *operand) {
    return operand->kind == PTX_INTEGER && !operand->value;
}

static bool is_same_for_all(const Translation *t, const PtxOperand *operand) {
    return operand->kind == PTX_INTEGER ||
           (operand->kind == PTX_REGISTER && !t->registers.items[operand->index].varies);
}

/* How the threads lie for which `test` gives `idle_when`. */
static IdleThreads classify(const Translation *t, const PtxInstruction *test, bool idle_when) {
    const PtxOperand *a = ptx_operand(test, 1), *b = ptx_operand(test, 2);
    if (!ptx_is(test, "setp") || test->count != 3 || test->operands[0].kind != PTX_REGISTER ||
        (test->opcode->types[0] != PTX_U32 && test->opcode->types[0] != PTX_S32 && test->opcode->types[0] != PTX_B32))
        return (IdleThreads){0};
    bool idles_unless_zero = is_zero(b) && ptx_has(test, idle_when ? "ne" : "eq");
    const PtxInstruction *masking = only_writer(t, a);
    if (idles_unless_zero && masking && ptx_is(masking, "and") && is_thread_index(t, ptx_operand(masking, 1)) &&
        ptx_operand(masking, 2)->kind == PTX_INTEGER && masking->operands[2].value < 1024)
        return (IdleThreads){.step = 1U << __builtin_ctzll(~masking->operands[2].value)};
    if (idles_unless_zero && is_thread_index(t, a))
        return (IdleThreads){.step = t->target->block[0]};
    bool is_above = ptx_has(test, "gt") || ptx_has(test, "ge"), is_below = ptx_has(test, "lt") || ptx_has(test, "le");
    return (IdleThreads){.are_last =
                             (is_thread_index(t, a) && is_same_for_all(t, b) && (idle_when ? is_above : is_below)) ||
                             (is_thread_index(t, b) && is_same_for_all(t, a) && (idle_when ? is_below : is_above))};
}

static bool has_effect(const Translation *t, unsigned index, const bool *is_carried_on) {
    const PtxInstruction *instruction = &t->code.items[index];
    LIST_EACH (written, t->effects[index].writes)
        if (t->registers.items[*written].varies && is_carried_on[*written])
            return true;
    return (ptx_address(instruction) && !ptx_is(instruction, "ld")) || ptx_is(instruction, "builtin") ||
           ptx_is(instruction, "fault") || ptx_is(instruction, "membar") || ptx_is(instruction, "fence");
}

/* False if every thread must publish something on its way out. */
static bool mark_carried(const Translation *t, const SyncRegion *region, bool *is_carried_on, bool value) {
    bool is_silent = true;
    LIST_EACH (index, region->blocks)
        LIST_EACH (next, t->blocks.items[*index].successors) {
            const BasicBlock *block = &t->blocks.items[*next];
            if (*next == exit_block(t) || t->regions.items[block->region].blocks.items[0] != *next)
                continue;
            is_silent &= block->sync != SYNC_WARP &&
                         !(block->sync == SYNC_BARRIER && ptx_has(&t->code.items[block->first], "red"));
            LIST_EACH (live, t->regions.items[block->region].live)
                is_carried_on[*live] = value;
        }
    return is_silent;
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
        LIST_EACH (next, block->successors)
            if ((t->blocks.items[*next].diverges && !branch_varies(t, block)) ||
                (*next != exit_block(t) && *next <= *index && t->blocks.items[*next].region == block->region &&
                 *next != region->blocks.items[0]))
                return NULL;
        if (choice && branch_varies(t, block))
            return NULL;
        choice = branch_varies(t, block) ? block : choice;
    }
    return choice;
}

void find_idle_threads(Translation *t) {
    if (t->result->form != FORM_LOOPS)
        return;

    bool *is_carried_on = NEW_ARRAY(t->arena, bool, t->registers.count);
    LIST_EACH (region, t->regions) {
        bool is_silent = mark_carried(t, region, is_carried_on, true);
        const BasicBlock *choice =
            is_silent && !region->is_scheduled ? find_only_choice(t, region, is_carried_on) : NULL;
        mark_carried(t, region, is_carried_on, false);
        const PtxOperand *condition = choice ? block_condition(t, choice) : NULL;
        const PtxInstruction *test = condition ? only_writer(t, condition) : NULL;
        for (unsigned side = 0; test && side < 2; side++)
            if (choice->successors.items[side] == choice->postdominator &&
                !t->blocks.items[choice->postdominator].diverges) {
                region->idle = classify(t, test, (side == 0) != condition->negated);
                region->idle.from = choice - t->blocks.items;
            }
    }
}
