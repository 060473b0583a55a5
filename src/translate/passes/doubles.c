/* For a device without doubles. A kernel that computes in floats still passes doubles to printf, so doubles that are
 * only made from floats and moved about are held as their bits. Any other use is refused when it is emitted. */
#include "translate/passes/passes.h"

static bool only_moves(const PtxInstruction *instruction) {
    return ptx_is(instruction, "mov") || ptx_is(instruction, "selp") || ptx_is(instruction, "ld") ||
           ptx_is(instruction, "st");
}

void hold_doubles_as_bits(Translation *t) {
    if (t->target->has_double)
        return;

    LIST_EACH (reg, t->registers)
        if (reg->type == PTX_F64)
            reg->type = PTX_B64;

    LIST_EACH (instruction, t->code)
        if (only_moves(instruction) && instruction->opcode->types[0] == PTX_F64)
            instruction->opcode =
                ptx_decode_opcode(t->arena, replace_all(t->arena, instruction->opcode->text, ".f64", ".b64"));
}
