/* Which values and which blocks are the same for all threads of a block.
 *
 * The blocks between a branch whose condition varies and its postdominator diverge, and whatever is written in them
 * varies. That is cautious, and it has a useful consequence: the values that do not vary can be computed once for the
 * whole block, by walking the blocks that do not diverge and stepping over the rest. */
#include "translate/translation.h"

bool branch_varies(const Translation *t, const Block *block) {
    const PtxOperand *condition = block_condition(t, block);
    return condition && t->registers.items[condition->index].varies;
}

static bool operand_varies(const Translation *t, const PtxOperand *operand) {
    for (unsigned i = 0; ptx_is_compound(operand) && i < operand->count; i++)
        if (operand_varies(t, &operand->items[i]))
            return true;
    return operand->kind == PTX_SPECIAL && special_varies(operand->name);
}

static bool load_varies(const Translation *t, const PtxInstruction *load, bool trusts_loads) {
    if (load->opcode->space == PTX_PARAM || load->opcode->space == PTX_CONST)
        return false;
    return !trusts_loads || accessed_spaces(t, load) & 1U << PTX_LOCAL;
}

/* Whatever the registers that it reads may hold. */
static bool result_varies(const Translation *t, const PtxInstruction *instruction, bool trusts_loads) {
    for (unsigned i = 0; i < instruction->count; i++)
        if (operand_varies(t, &instruction->operands[i]))
            return true;
    if (ptx_is(instruction, "ld") || ptx_is(instruction, "ldu"))
        return load_varies(t, instruction, trusts_loads);
    if (ptx_is(instruction, "builtin"))
        return !starts_with(instruction->operands[1].function->name, "__lathe_cl_");
    return address_of(instruction) || collective_kind(instruction) == SYNC_WARP || ptx_is(instruction, "activemask");
}

static void mark_writes(Translation *t, unsigned instruction, Indices *pending) {
    LIST_EACH (written, t->effects[instruction].writes) {
        Register *reg = &t->registers.items[*written];
        if (!reg->varies)
            LIST_PUSH(t->arena, *pending, *written);
        reg->varies = true;
    }
}

static void mark_divergent(Translation *t, unsigned branch, unsigned rejoin, Indices *pending) {
    Indices blocks = {0};
    LIST_PUSH(t->arena, blocks, branch);
    while (blocks.count)
        for (Indices next = t->blocks.items[blocks.items[--blocks.count]].successors; next.count--; next.items++) {
            Block *block = &t->blocks.items[*next.items];
            /* Past a block that was marked for another branch, the way may lead on to some that were not. */
            if (*next.items == rejoin || *next.items == exit_block(t) || block->diverges_until == rejoin)
                continue;
            block->diverges_until = rejoin;
            for (unsigned i = block->first; !block->diverges && i < block->end; i++)
                mark_writes(t, i, pending);
            block->diverges = true;
            LIST_PUSH(t->arena, blocks, *next.items);
        }
}

void find_divergence(Translation *t, bool trusts_loads) {
    LIST_EACH (reg, t->registers)
        reg->varies = false;
    LIST_EACH (block, t->blocks)
        block->diverges = false, block->diverges_until = 0;
    Indices pending = {0};
    /* A thread that polls may wait for one that has gone past any point where they would rejoin. */
    if (t->polls || t->result->form == FORM_STEPS)
        mark_divergent(t, 0, exit_block(t), &pending);
    for (unsigned i = t->code.count; i-- > 0;)
        if (result_varies(t, &t->code.items[i], trusts_loads))
            mark_writes(t, i, &pending);
    while (pending.count)
        for (Indices readers = t->registers.items[pending.items[--pending.count]].readers; readers.count--;) {
            unsigned reader = *readers.items++;
            const PtxInstruction *instruction = &t->code.items[reader];
            const Block *block = &t->blocks.items[t->effects[reader].block];
            if (instruction->guard && !block->diverges)
                mark_divergent(t, t->effects[reader].block, block->postdominator, &pending);
            else if (collective_kind(instruction) != SYNC_BARRIER)
                mark_writes(t, reader, &pending);
        }
}

static bool reads_varying(const Translation *t, unsigned instruction) {
    LIST_EACH (read, t->effects[instruction].reads)
        if (t->registers.items[*read].varies)
            return true;
    return false;
}

static bool acts_alike(const Translation *t, unsigned index) {
    const PtxInstruction *instruction = &t->code.items[index];
    if (ptx_is(instruction, "st"))
        return !reads_varying(t, index);
    return !result_varies(t, instruction, true) && !collective_kind(instruction);
}

/* When a whole warp runs `x[0] = -x[0]`, every lane loads before any stores, and x[0] is negated once. Threads that run
 * one after another must wait at such a store. If they have nothing else to do, one thread does for all. */
void find_common_updates(Translation *t) {
    find_divergence(t, true);
    t->runs_once = t->result->form == FORM_LOOPS;
    Indices stores = {0};
    for (unsigned b = 0; b < exit_block(t); b++) {
        const Block *block = &t->blocks.items[b];
        for (unsigned i = block->first; i < block->end && t->runs_once; i++)
            t->runs_once = !block->sync && acts_alike(t, i);
        if (!block->sync && !block->diverges && block->first < block->end &&
            may_update_in_place(t, &t->code.items[block->first]) && !reads_varying(t, block->first))
            LIST_PUSH(t->arena, stores, b);
    }
    if (t->runs_once || !stores.count)
        return;
    find_divergence(t, false);
    LIST_EACH (b, stores)
        if (reads_varying(t, t->blocks.items[*b].first))
            t->blocks.items[*b].sync = SYNC_LOCKSTEP;
}
