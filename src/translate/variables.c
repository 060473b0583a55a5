/* Where a module's variables lie, and what they start as. OpenCL 1.2 has no writable data at program scope. */
#include "translate/ir.h"

#include <string.h>

/* Any number will do that is aligned like code and is not null. */
uint64_t function_address(const PtxFunction *function) {
    return 16 * (function->index + 1ULL);
}

bool variable_has_storage(const PtxVariable *variable) {
    return (variable->space == PTX_GLOBAL || variable->space == PTX_CONST) && !variable->is_extern;
}

VariableLayout lay_out_variables(Arena *arena, const PtxModule *module) {
    VariableLayout layout = {NEW_ARRAY(arena, uint64_t, module->variables.count), .alignment = 256};
    LIST_EACH (each, module->variables) {
        const PtxVariable *variable = *each;
        if (!variable_has_storage(variable))
            continue;

        /* Programs read arrays as vectors, on the strength of the alignment that CUDA happens to give them. */
        layout.offsets[variable->index] = ROUND_UP(layout.size_bytes, MAX(variable->alignment, 16));
        layout.size_bytes = layout.offsets[variable->index] + variable->size_bytes;
        layout.alignment = MAX(layout.alignment, variable->alignment);
    }
    return layout;
}

Bytes variable_initial_value(Arena *arena, const VariableLayout *layout, const PtxVariable *variable, uint64_t base) {
    if (!variable->relocations.count)
        return variable->initial;

    char *bytes = arena_copy(arena, variable->initial.data, variable->initial.size_bytes);
    LIST_EACH (relocation, variable->relocations) {
        const PtxOperand *target = &relocation->target;
        uint64_t address = 0;
        if (target->kind == PTX_FUNCTION)
            address = function_address(target->function);
        else if (target->kind == PTX_VARIABLE && variable_has_storage(target->variable))
            address = base + layout->offsets[target->variable->index];

        address = (address + relocation->addend) >> relocation->shift_bits;
        memcpy(bytes + relocation->offset_bytes, &address, relocation->size_bytes);
    }
    return (Bytes){bytes, variable->initial.size_bytes};
}
