/* The points at which one thread depends on how far others have come. */
#include "translate/translation.h"

bool is_volatile(const PtxInstruction *instruction) {
    return (ptx_is(instruction, "ld") || ptx_is(instruction, "st")) &&
           (ptx_has(instruction, "volatile") || ptx_has(instruction, "relaxed") || ptx_has(instruction, "acquire") ||
            ptx_has(instruction, "release") || ptx_has(instruction, "cv"));
}

SyncKind collective_kind(const PtxInstruction *instruction) {
    if (ptx_is(instruction, "bar") || ptx_is(instruction, "barrier"))
        return ptx_has(instruction, "warp") ? SYNC_WARP : ptx_has(instruction, "arrive") ? SYNC_NONE : SYNC_BARRIER;
    return ptx_is(instruction, "shfl") || ptx_is(instruction, "vote") || ptx_is(instruction, "match") ||
                   ptx_is(instruction, "redux")
               ? SYNC_WARP
               : SYNC_NONE;
}

static bool in_loop_of(const Block *block, unsigned other) {
    return other >= block->loop_first && other < block->loop_end;
}

/* Marks the registers that decide, within their loop, whether that loop ends. */
static bool *find_deciding_registers(Translation *t) {
    bool *decides = NEW_ARRAY(t->arena, bool, t->registers.count);
    Indices pending = {0};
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

static bool loop_has_volatile_store(const Translation *t, const Block *member) {
    for (const Block *block = t->blocks.items + member->loop_first; block < t->blocks.items + member->loop_end; block++)
        if (block->first < block->end && ptx_is(&t->code.items[block->first], "st") &&
            is_volatile(&t->code.items[block->first]))
            return true;
    return false;
}

/* Loops that retry until their own write holds need no other thread to move: a compare-and-swap against what was last
 * seen, or the volatile store and reload of code that counts on lockstep. */
static bool is_poll(const Translation *t, const Block *block, const bool *decides) {
    const PtxInstruction *instruction = &t->code.items[block->first];
    bool is_deciding = false;
    LIST_EACH (written, t->effects[block->first].writes)
        is_deciding |= block->loop_end && decides[*written];
    if (!is_deciding)
        return false;
    if (!ptx_is(instruction, "atom"))
        return is_volatile(instruction) && !loop_has_volatile_store(t, block);
    const PtxOperand *expected = operand_at(instruction, 2);
    if (!ptx_has(instruction, "cas") || expected->kind != PTX_REGISTER)
        return true;
    LIST_EACH (writer, t->registers.items[expected->index].writers)
        if (in_loop_of(block, t->effects[*writer].block) && operand_at(&t->code.items[*writer], 1)->kind != PTX_INTEGER)
            return false;
    return true;
}

/* Lanes can see each other's steps only in memory that the kernel both reads and writes as volatile. */
static unsigned find_lockstep_spaces(const Translation *t) {
    unsigned loaded = 0, stored = 0;
    LIST_EACH (instruction, t->code)
        if (is_volatile(instruction))
            *(ptx_is(instruction, "ld") ? &loaded : &stored) |= accessed_spaces(t, instruction);
    return (stored & 1U << PTX_SHARED) | (loaded & stored & 1U << PTX_GLOBAL);
}

static bool follows_volatile_load(const Translation *t, const Block *block, unsigned spaces) {
    const Block *before = &t->blocks.items[block->predecessors.items[0]];
    const PtxInstruction *first = &t->code.items[before->first];
    return before->first < before->end && ptx_is(first, "ld") && is_volatile(first) &&
           accessed_spaces(t, first) & spaces;
}

static Signalling signalling_of(const Translation *t, const PtxInstruction *instruction, SyncKind sync) {
    if (!is_volatile(instruction) || !(accessed_spaces(t, instruction) & 1U << PTX_GLOBAL))
        return ptx_has(instruction, "sys") ? SIGNALS_SENT : SIGNALS_NONE;
    return ptx_is(instruction, "st") ? SIGNALS_SENT : sync == SYNC_POLL ? SIGNALS_AWAITED : SIGNALS_NONE;
}

void find_sync_points(Translation *t) {
    const bool *decides = find_deciding_registers(t);
    unsigned lockstep_spaces = find_lockstep_spaces(t);
    LIST_EACH (block, t->blocks) {
        if (block->first == block->end)
            continue;
        const PtxInstruction *instruction = &t->code.items[block->first];
        if (collective_kind(instruction))
            block->sync = collective_kind(instruction);
        else if (is_poll(t, block, decides))
            block->sync = SYNC_POLL;
        else if (ptx_is(instruction, "activemask") ||
                 (is_volatile(instruction) && accessed_spaces(t, instruction) & lockstep_spaces &&
                  !(ptx_is(instruction, "ld") && follows_volatile_load(t, block, lockstep_spaces))))
            block->sync = SYNC_LOCKSTEP;
        t->polls |= block->sync == SYNC_POLL;
        for (unsigned i = block->first; i < block->end; i++)
            t->result->signalling = MAX(t->result->signalling, signalling_of(t, &t->code.items[i], block->sync));
    }
    LIST_EACH (instruction, t->code)
        t->has_partial_barriers |=
            (ptx_is(instruction, "bar") || ptx_is(instruction, "barrier")) && instruction->count == 2;
    t->polls |= t->has_partial_barriers; /* here too, threads wait for others that are anywhere */
}
