/* Analyses over a PtxFlow: forward propagation, liveness, and divergence between threads. */
#include "ptx/flow.h"

void ptx_propagate(Arena *arena, const PtxFlow *flow, PtxUpdate *update, void *context) {
    PtxIndices pending = {0};
    for (unsigned i = flow->code.instruction_count; i-- > 0;)
        LIST_PUSH(arena, pending, i);

    while (pending.count) {
        unsigned instruction = pending.items[--pending.count];
        LIST_EACH (written, flow->effects[instruction].writes)
            if (update(context, instruction, *written))
                LIST_EACH (reader, flow->uses[*written].readers)
                    LIST_PUSH(arena, pending, *reader);
    }
}

/* Liveness */

struct PtxLiveness {
    Arena *arena;
    const PtxFlow *flow;
    const bool *reads_early;
    unsigned query;                                    /* counts the calls, so that marks need no clearing */
    unsigned *written_mark, *first_writer, *live_mark; /* by block */
    PtxIndices pending, live;
};

PtxLiveness *ptx_start_liveness(Arena *arena, const PtxFlow *flow, const bool *reads_early) {
    PtxLiveness *liveness = NEW(arena, PtxLiveness);
    *liveness = (PtxLiveness){arena, flow, reads_early};
    liveness->written_mark = NEW_ARRAY(arena, unsigned, flow->blocks.count);
    liveness->first_writer = NEW_ARRAY(arena, unsigned, flow->blocks.count);
    liveness->live_mark = NEW_ARRAY(arena, unsigned, flow->blocks.count);
    return liveness;
}

/* Walks back from each use to the writes that reach it, which takes time in line with the register's life. */
PtxIndices ptx_live_blocks(PtxLiveness *liveness, unsigned reg) {
    const PtxFlow *flow = liveness->flow;
    const PtxUses *uses = &flow->uses[reg];
    unsigned query = ++liveness->query;

    for (size_t i = uses->writers.count; i-- > 0;) {
        unsigned writer = uses->writers.items[i], block = flow->effects[writer].block;
        if (flow->code.instructions[writer].guard) /* the old value may survive */
            continue;
        liveness->written_mark[block] = query;
        liveness->first_writer[block] = writer;
    }

    LIST_EACH (reader, uses->readers) {
        unsigned block = flow->effects[*reader].block;
        if (liveness->reads_early && liveness->reads_early[*reader])
            block = flow->blocks.items[block].predecessors.items[0];
        if (liveness->written_mark[block] != query || liveness->first_writer[block] >= *reader)
            LIST_PUSH(liveness->arena, liveness->pending, block);
    }

    liveness->live.count = 0;
    while (liveness->pending.count) {
        unsigned block = liveness->pending.items[--liveness->pending.count];
        if (liveness->live_mark[block] == query)
            continue;

        liveness->live_mark[block] = query;
        LIST_PUSH(liveness->arena, liveness->live, block);
        LIST_EACH (predecessor, flow->blocks.items[block].predecessors)
            if (liveness->written_mark[*predecessor] != query)
                LIST_PUSH(liveness->arena, liveness->pending, *predecessor);
    }
    return liveness->live;
}

/* Divergence */

static bool special_register_varies(const char *name) {
    static const char *const same_for_block[] = {
        "%ntid",    "%ctaid",    "%nctaid",          "%nwarpid",           "%nsmid",      "%gridid",
        "%cluster", "%ncluster", "%total_smem_size", "%dynamic_smem_size", "%stack_limit"};
    for (size_t i = 0; i < COUNT(same_for_block); i++)
        if (starts_with(name, same_for_block[i]))
            return false;
    return true;
}

static bool operand_varies(const PtxOperand *operand) {
    for (unsigned i = 0; ptx_is_compound(operand) && i < operand->count; i++)
        if (operand_varies(&operand->items[i]))
            return true;
    return operand->kind == PTX_SPECIAL && special_register_varies(operand->name);
}

bool ptx_result_varies(const PtxInstruction *instruction, bool trusts_loads) {
    static const char *across_lanes[] = {"shfl", "vote", "match",     "redux", "activemask", "elect",
                                         "mma",  "wmma", "movmatrix", "wgmma", "call"};
    for (unsigned i = 0; i < instruction->count; i++)
        if (operand_varies(&instruction->operands[i]))
            return true;

    if (ptx_is(instruction, "ld") || ptx_is(instruction, "ldu")) {
        PtxSpace space = instruction->opcode->space;
        if (space == PTX_PARAM || space == PTX_CONST)
            return false;
        return !trusts_loads || space == PTX_LOCAL || space == PTX_GENERIC;
    }
    return ptx_address(instruction) ||
           strings_contain((Strings){across_lanes, COUNT(across_lanes)}, instruction->opcode->name);
}

typedef struct {
    Arena *arena;
    const PtxFlow *flow;
    PtxDivergence found;
    unsigned *diverges_until; /* by block: where the last branch to mark it rejoins */
    PtxIndices pending_registers, pending_blocks;
} DivergenceSearch;

static void mark_writes(DivergenceSearch *search, unsigned instruction) {
    LIST_EACH (written, search->flow->effects[instruction].writes) {
        if (!search->found.varies[*written])
            LIST_PUSH(search->arena, search->pending_registers, *written);
        search->found.varies[*written] = true;
    }
}

static void mark_divergent(DivergenceSearch *search, unsigned branch, unsigned rejoin) {
    const PtxFlow *flow = search->flow;
    LIST_PUSH(search->arena, search->pending_blocks, branch);

    while (search->pending_blocks.count) {
        unsigned from = search->pending_blocks.items[--search->pending_blocks.count];
        LIST_EACH (next, flow->blocks.items[from].successors) {
            /* Past a block that was marked for another branch, the way may lead on to some that were not. */
            if (*next == rejoin || *next == flow->blocks.count - 1 || search->diverges_until[*next] == rejoin)
                continue;

            const PtxBlock *block = &flow->blocks.items[*next];
            for (unsigned i = block->first; i < block->end && !search->found.diverges[*next]; i++)
                mark_writes(search, i);
            search->found.diverges[*next] = true;
            search->diverges_until[*next] = rejoin;
            LIST_PUSH(search->arena, search->pending_blocks, *next);
        }
    }
}

static void follow_reader(DivergenceSearch *search, unsigned reader) {
    const PtxFlow *flow = search->flow;
    unsigned index = flow->effects[reader].block;
    const PtxBlock *block = &flow->blocks.items[index];

    if (reader + 1 == block->end && block->successors.count > 1) {
        if (!search->found.diverges[index])
            mark_divergent(search, index, block->postdominator);
    } else if (!ptx_is_barrier(&flow->code.instructions[reader])) { /* a barrier's vote is the same for all */
        mark_writes(search, reader);
    }
}

PtxDivergence ptx_find_divergence(Arena *arena, const PtxFlow *flow, const bool *result_varies, bool starts_diverged) {
    DivergenceSearch search = {arena, flow};
    search.found.varies = NEW_ARRAY(arena, bool, flow->code.register_count);
    search.found.diverges = NEW_ARRAY(arena, bool, flow->blocks.count);
    search.diverges_until = NEW_ARRAY(arena, unsigned, flow->blocks.count);

    if (starts_diverged)
        mark_divergent(&search, 0, flow->blocks.count - 1);
    for (unsigned i = flow->code.instruction_count; i-- > 0;)
        if (result_varies[i])
            mark_writes(&search, i);

    while (search.pending_registers.count) {
        unsigned reg = search.pending_registers.items[--search.pending_registers.count];
        LIST_EACH (reader, flow->uses[reg].readers)
            follow_reader(&search, *reader);
    }
    return search.found;
}
