/* The points at which one thread depends on how far others have come. */
#include "translate/passes/passes.h"

/* Polls */

static bool in_loop_of(const BasicBlock *block, unsigned other) {
    return other >= block->loop_first && other < block->loop_end;
}

/* Marks the registers that decide, within their loop, whether that loop ends. */
static bool *find_deciding_registers(Translation *t) {
    bool *decides = NEW_ARRAY(t->arena, bool, t->registers.count);
    PtxIndices pending = {0};

    LIST_EACH (block, t->blocks) {
        const PtxOperand *condition = block_condition(t, block);
        if (condition && in_loop_of(block, block->successors.items[0]) != in_loop_of(block, block->successors.items[1]))
            LIST_PUSH(t->arena, pending, condition->index);

        while (pending.count) {
            unsigned reg = pending.items[--pending.count];
            if (decides[reg])
                continue;

            LIST_EACH (writer, t->registers.items[reg].writers)
                if (in_loop_of(block, t->effects[*writer].block)) {
                    decides[reg] = true;
                    LIST_EACH (read, t->effects[*writer].reads)
                        LIST_PUSH(t->arena, pending, *read);
                }
        }
    }
    return decides;
}

static bool loop_has_volatile_store(const Translation *t, const BasicBlock *member) {
    for (unsigned b = member->loop_first; b < member->loop_end; b++) {
        const PtxInstruction *first = first_instruction(t, &t->blocks.items[b]);
        if (first && ptx_is(first, "st") && is_volatile_access(first))
            return true;
    }
    return false;
}

/* Loops that retry until their own write holds need no other thread to move: a compare-and-swap against what was last
 * seen, or the volatile store and reload of code that counts on lockstep. */
static bool is_poll(const Translation *t, const BasicBlock *block, const bool *decides) {
    bool is_deciding = false;
    LIST_EACH (written, t->effects[block->first].writes)
        is_deciding |= block->loop_end && decides[*written];
    if (!is_deciding)
        return false;

    const PtxInstruction *instruction = first_instruction(t, block);
    if (!ptx_is(instruction, "atom"))
        return is_volatile_access(instruction) && !loop_has_volatile_store(t, block);

    const PtxOperand *expected = ptx_operand(instruction, 2);
    if (!ptx_has(instruction, "cas") || expected->kind != PTX_REGISTER)
        return true;
    LIST_EACH (writer, t->registers.items[expected->index].writers)
        if (in_loop_of(block, t->effects[*writer].block) &&
            ptx_operand(&t->code.items[*writer], 1)->kind != PTX_INTEGER)
            return false;
    return true;
}

/* Lockstep through volatile accesses */

/* The spaces in which lanes can see each other's steps through volatile accesses. */
static unsigned find_lockstep_spaces(const Translation *t) {
    unsigned loaded = 0, stored = 0;
    LIST_EACH (instruction, t->code) {
        if (is_volatile_access(instruction) && ptx_is(instruction, "ld"))
            loaded |= accessed_spaces(t, instruction);
        else if (is_volatile_access(instruction))
            stored |= accessed_spaces(t, instruction);
    }
    return (stored & IN_SHARED) | (loaded & stored & IN_GLOBAL);
}

static bool is_volatile_in(const Translation *t, const PtxInstruction *instruction, unsigned spaces) {
    return instruction && is_volatile_access(instruction) && accessed_spaces(t, instruction) & spaces;
}

static bool is_lockstep_point(const Translation *t, const BasicBlock *block, unsigned spaces) {
    const PtxInstruction *instruction = first_instruction(t, block);
    if (t->needs_lockstep[block->first] || ptx_is(instruction, "activemask"))
        return true;
    if (!is_volatile_in(t, instruction, spaces))
        return false;

    /* The lanes need not wait for each other between two loads. */
    const PtxInstruction *before = first_instruction(t, &t->blocks.items[block->predecessors.items[0]]);
    bool follows_load = is_volatile_in(t, before, spaces) && ptx_is(before, "ld");
    return !(follows_load && ptx_is(instruction, "ld"));
}

/* The pass */

static Signalling signalling_of(const Translation *t, const PtxInstruction *instruction, SyncKind sync) {
    if (!is_volatile_in(t, instruction, IN_GLOBAL))
        return ptx_has(instruction, "sys") ? SIGNALS_SENT : SIGNALS_NONE;
    if (ptx_is(instruction, "st"))
        return SIGNALS_SENT;
    return sync == SYNC_POLL ? SIGNALS_AWAITED : SIGNALS_NONE;
}

static bool is_fence(const PtxInstruction *instruction) {
    return ptx_is(instruction, "membar") || ptx_is(instruction, "fence") || ptx_has(instruction, "release") ||
           ptx_has(instruction, "acq_rel");
}

void find_sync_points(Translation *t) {
    const bool *decides = find_deciding_registers(t);
    unsigned lockstep_spaces = find_lockstep_spaces(t);

    LIST_EACH (block, t->blocks) {
        const PtxInstruction *instruction = first_instruction(t, block);
        if (!instruction)
            continue;

        if (collective_kind(instruction))
            block->sync = collective_kind(instruction);
        else if (is_poll(t, block, decides))
            block->sync = SYNC_POLL;
        else if (is_lockstep_point(t, block, lockstep_spaces))
            block->sync = SYNC_LOCKSTEP;

        t->polls |= block->sync == SYNC_POLL;
        t->result->polls_global_memory |= block->sync == SYNC_POLL && accessed_spaces(t, instruction) & IN_GLOBAL;
        for (unsigned i = block->first; i < block->end; i++)
            t->result->signalling = MAX(t->result->signalling, signalling_of(t, &t->code.items[i], block->sync));
    }

    t->result->has_signals |= t->polls;
    LIST_EACH (instruction, t->code) {
        t->result->has_signals |= is_fence(instruction);
        t->has_partial_barriers |= ptx_is_barrier(instruction) && instruction->count == 2;
    }
    t->polls |= t->has_partial_barriers;
}
