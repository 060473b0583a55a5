/* Where the shared variables that the kernel names lie. */
#include "translate/passes/passes.h"

static void add_variables(Translation *t, const PtxOperand *operand) {
    for (unsigned i = 0; ptx_is_compound(operand) && i < operand->count; i++)
        add_variables(t, &operand->items[i]);
    if (operand->kind != PTX_VARIABLE || operand->variable->space != PTX_SHARED)
        return;

    LIST_EACH (place, t->shared)
        if (place->variable == operand->variable)
            return;
    LIST_PUSH(t->arena, t->shared, (SharedPlace){operand->variable});
}

/* Static variables, and then the dynamic part, at which all arrays of unknown length start. */
void lay_out_shared(Translation *t) {
    LIST_EACH (instruction, t->code)
        for (unsigned i = 0; i < instruction->count; i++)
            add_variables(t, &instruction->operands[i]);

    uint64_t end = 0, dynamic_alignment = 16;
    LIST_EACH (place, t->shared) {
        if (!place->variable->size_bytes) {
            t->result->shared_is_argument = !t->target->fills_shared_memory;
            dynamic_alignment = MAX(dynamic_alignment, place->variable->alignment);
            continue;
        }
        place->offset = ROUND_UP(end, place->variable->alignment);
        end = place->offset + place->variable->size_bytes;
    }

    t->result->static_shared_bytes = end;
    t->result->dynamic_shared_offset = ROUND_UP(end, dynamic_alignment);
    LIST_EACH (place, t->shared)
        if (!place->variable->size_bytes)
            place->offset = t->result->dynamic_shared_offset;
}
