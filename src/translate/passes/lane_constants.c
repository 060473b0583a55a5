/* CUB and others write shuffles as inline assembly, whose operands are all registers. With constants in their place, a
 * shuffle is a fixed permutation and a mask is known to name the whole warp. */
#include "translate/passes/passes.h"

/* Stands for a register that has several writers, or one that is not a constant. */
static const PtxOperand changing;

static void note_writes(const PtxOperand *destination, const PtxOperand *value, const PtxOperand **values) {
    if (destination->kind == PTX_REGISTER)
        values[destination->index] = values[destination->index] ? &changing : value;
    for (unsigned i = 0; ptx_is_compound(destination) && i < destination->count; i++)
        note_writes(&destination->items[i], &changing, values);
}

void inline_lane_constants(Translation *t) {
    const PtxOperand **values = NEW_ARRAY(t->arena, const PtxOperand *, t->registers.count);
    LIST_EACH (instruction, t->code) {
        const PtxOperand *source = ptx_operand(instruction, 1);
        bool is_constant = ptx_is(instruction, "mov") && source->kind == PTX_INTEGER;
        if (ptx_has_destination(instruction))
            note_writes(ptx_operand(instruction, 0), is_constant ? source : &changing, values);
    }

    LIST_EACH (instruction, t->code) {
        if (collective_kind(instruction) != SYNC_WARP)
            continue;

        for (unsigned i = 2; i < instruction->count; i++) {
            PtxOperand *operand = &instruction->operands[i];
            const PtxOperand *value = operand->kind == PTX_REGISTER ? values[operand->index] : NULL;
            if (value && value != &changing)
                *operand = *value;
        }
    }
}
