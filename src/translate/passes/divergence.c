/* Which values and which blocks are the same for all threads of a block.
 *
 * The analysis of ptx/flow.h takes whatever is written in a divergent block to vary. That is cautious, and it has a
 * useful consequence: the values that do not vary can be computed once for the whole block, by walking the blocks that
 * do not diverge and stepping over the rest. */
#include "translate/passes/passes.h"

bool result_varies(const Translation *t, const PtxInstruction *instruction, bool trusts_loads) {
    if (ptx_is(instruction, "builtin") && !starts_with(instruction->operands[1].function->name, "__lathe_cl_"))
        return true;

    bool is_generic_load = (ptx_is(instruction, "ld") || ptx_is(instruction, "ldu")) && !instruction->opcode->space;
    if (is_generic_load && trusts_loads)
        return accessed_spaces(t, instruction) & IN_LOCAL;
    return ptx_result_varies(instruction, trusts_loads);
}

void find_divergence(Translation *t, bool trusts_loads) {
    bool *sources = NEW_ARRAY(t->arena, bool, t->code.count);
    for (size_t i = 0; i < t->code.count; i++)
        sources[i] = result_varies(t, &t->code.items[i], trusts_loads);

    /* A thread that polls may wait for one that has gone past any point where they would rejoin. */
    bool starts_diverged = t->polls || t->result->form == FORM_STEPS;
    PtxDivergence found = ptx_find_divergence(t->arena, &t->flow, sources, starts_diverged);

    for (size_t i = 0; i < t->registers.count; i++)
        t->registers.items[i].varies = found.varies[i];
    for (size_t i = 0; i < t->blocks.count; i++)
        t->blocks.items[i].diverges = found.diverges[i];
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

static bool all_threads_act_alike(const Translation *t) {
    LIST_EACH (block, t->blocks)
        for (unsigned i = block->first; i < block->end; i++)
            if (block->sync || !acts_alike(t, i))
                return false;
    return true;
}

void find_single_run(Translation *t) {
    if (t->result->form != FORM_LOOPS || t->target->is_traced)
        return;

    find_divergence(t, true);
    t->runs_once = all_threads_act_alike(t);
}
