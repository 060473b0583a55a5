/* FORM_DIRECT: a work-item is a thread, and the kernel's blocks follow each other as they are. */
#include "translate/emit/emit.h"

void emit_direct(Translation *t) {
    emit_kernel_head(t);

    PtxIndices registers = {0};
    for (unsigned i = 0; i < t->registers.count; i++)
        if (t->registers.items[i].readers.count || t->registers.items[i].writers.count)
            LIST_PUSH(t->arena, registers, i);
    declare_registers(t, registers);

    for (unsigned b = 0; b < exit_block(t); b++) {
        const BasicBlock *block = &t->blocks.items[b];
        if (needs_label(t, b))
            emit_line(t, "block%u:;", b);

        emit_lockstep(t, block);
        for (unsigned i = block->first; i < block->end; i++)
            emit_instruction(t, &t->code.items[i]);
        emit_branch(t, b, emit_goto);
    }

    emit_line(t, "block%u:;", exit_block(t));
    emit_line(t, "}");
}
