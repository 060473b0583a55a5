/* The rules that the passes rely on. translate.c checks each after the pass that establishes it, so that broken IR is
 * blamed on the pass that broke it and never becomes a kernel with wrong results. */
#include "translate/passes/passes.h"

static bool is_in_range(const Translation *t, const PtxOperand *operand) {
    for (unsigned i = 0; ptx_is_compound(operand) && i < operand->count; i++)
        if (!is_in_range(t, &operand->items[i]))
            return false;

    if (operand->kind == PTX_LABEL)
        return operand->index < t->label_count;
    return operand->kind != PTX_REGISTER || operand->index < t->registers.count;
}

const char *verify_code(const Translation *t) {
    LIST_EACH (instruction, t->code) {
        if (ptx_is(instruction, "call") || ptx_is(instruction, "ret"))
            return "calls are gone";
        if (instruction->guard && !ptx_is(instruction, "bra"))
            return "only a branch has a guard";

        for (unsigned i = 0; i < instruction->count; i++)
            if (!is_in_range(t, &instruction->operands[i]))
                return "operands name the kernel's own registers and labels";
    }
    return NULL;
}

static bool lists(PtxIndices indices, unsigned index) {
    LIST_EACH (each, indices)
        if (*each == index)
            return true;
    return false;
}

const char *verify_blocks(const Translation *t) {
    for (unsigned b = 0; b < exit_block(t); b++) {
        const BasicBlock *block = &t->blocks.items[b];
        if (block->successors.count != 1 && !block_condition(t, block))
            return "a block has one successor, or a guarded branch and two";
        if (block->sync && block->predecessors.count != 1)
            return "a sync point has one predecessor";

        LIST_EACH (from, block->predecessors)
            if (!lists(t->blocks.items[*from].successors, b))
                return "predecessors mirror successors";
        for (unsigned i = block->first + 1; i < block->end; i++)
            if (collective_kind(&t->code.items[i]) || t->needs_lockstep[i])
                return "a sync point opens its block";
    }
    return NULL;
}

const char *verify_form(const Translation *t) {
    bool uses_barriers = t->result->form == FORM_DIRECT && !t->target->has_inline_ptx;

    LIST_EACH (block, t->blocks) {
        if (uses_barriers && block->sync && block->diverges && !is_served_by_sub_groups(t, block))
            return "all work-items reach an OpenCL barrier together";

        for (unsigned i = block->first; i < block->end && block->diverges; i++)
            LIST_EACH (written, t->effects[i].writes)
                if (!t->registers.items[*written].varies)
                    return "what a divergent block writes varies";
    }
    return NULL;
}

static const char *verify_slots(const Translation *t) {
    unsigned *used_in = NEW_ARRAY(t->arena, unsigned, t->slots.count + 1);

    for (unsigned r = 0; r < t->regions.count; r++)
        LIST_EACH (live, t->regions.items[r].live) {
            const Register *reg = &t->registers.items[*live];
            if (!reg->varies)
                continue;
            if (!reg->slot || used_in[reg->slot] == r + 1)
                return "each register that a thread carries into a region has a slot of its own";
            used_in[reg->slot] = r + 1;
        }
    return NULL;
}

const char *verify_regions(const Translation *t) {
    for (unsigned b = 0; b < exit_block(t) && t->regions.count; b++) {
        const BasicBlock *block = &t->blocks.items[b];
        if (starts_region(t, b))
            continue;
        if (block->sync)
            return "a sync point starts a region";

        LIST_EACH (from, block->predecessors)
            if (t->blocks.items[*from].region != block->region)
                return "a region is entered only at its first block";
    }
    return verify_slots(t);
}
