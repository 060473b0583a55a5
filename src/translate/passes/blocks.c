/* The kernel's basic blocks. Every instruction that may turn out to be a sync point opens one. */
#include "translate/passes/passes.h"

static bool may_be_sync_point(const PtxInstruction *instruction) {
    if (collective_kind(instruction) || ptx_is(instruction, "activemask"))
        return true;
    return ptx_is(instruction, "atom") || is_volatile_access(instruction);
}

void build_blocks(Translation *t) {
    if (!t->needs_lockstep)
        t->needs_lockstep = NEW_ARRAY(t->arena, bool, t->code.count);

    bool *opens_block = NEW_ARRAY(t->arena, bool, t->code.count);
    for (size_t i = 0; i < t->code.count; i++)
        opens_block[i] = t->needs_lockstep[i] || may_be_sync_point(&t->code.items[i]);

    PtxCode code = {t->code.items, t->code.count, t->label_count, t->registers.count, opens_block};
    const PtxInstruction *bad_branch = ptx_build_flow(t->arena, code, &t->flow);
    if (bad_branch) {
        t->current = bad_branch;
        reject_kernel(t, "a branch leads to no instruction");
        return;
    }

    t->effects = t->flow.effects;
    t->blocks.count = 0;
    LIST_EACH (block, t->flow.blocks)
        LIST_PUSH(t->arena, t->blocks,
                  (BasicBlock){block->first, block->end, block->successors, block->predecessors, block->postdominator,
                               block->loop_first, block->loop_end});
    for (size_t i = 0; i < t->registers.count; i++) {
        t->registers.items[i].readers = t->flow.uses[i].readers;
        t->registers.items[i].writers = t->flow.uses[i].writers;
    }
}

/* Reading an unset register gives some value in PTX, and clang's code does it. In OpenCL C it is undefined, and lets a
 * compiler drop all the code that leads there. So such registers are to start as zero. */
void find_unset_registers(Translation *t) {
    PtxLiveness *liveness = ptx_start_liveness(t->arena, &t->flow, NULL);
    for (unsigned reg = 0; reg < t->registers.count; reg++) {
        PtxIndices blocks = ptx_live_blocks(liveness, reg);
        LIST_EACH (block, blocks)
            t->registers.items[reg].may_be_unset |= *block == 0;
    }
}
