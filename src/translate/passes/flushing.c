/* Flushing subnormals around each instruction is slow. Where all of a kernel's arithmetic flushes, as it does under
 * -ftz=true, PoCL can have the processor do it. */
#include "translate/passes/passes.h"

static bool only_moves_bits(const PtxInstruction *instruction) {
    static const char *names[] = {"mov", "selp", "ld", "ldu", "st", "abs", "neg", "copysign"};
    return strings_contain((Strings){names, COUNT(names)}, instruction->opcode->name);
}

static bool needs_subnormals(const PtxInstruction *instruction) {
    const PtxType *types = instruction->opcode->types;
    if (only_moves_bits(instruction))
        return false;

    /* A CPU has one mode for floats and doubles, and the helpers for halves and for rounding compute in those. */
    bool has_other_reals = false;
    for (int i = 0; i < 2; i++)
        has_other_reals |= ptx_is_real(types[i]) && types[i] != PTX_F32;
    bool calls_for_doubles =
        ptx_is(instruction, "builtin") && ends_with(instruction->operands[1].function->name, "f64");
    bool is_directed = ptx_has(instruction, "rz") || ptx_has(instruction, "rm") || ptx_has(instruction, "rp");
    if (has_other_reals || calls_for_doubles || is_directed)
        return true;

    /* Integers are no subnormals, and a subnormal that is rounded towards zero is 0 either way. */
    if (ptx_is(instruction, "cvt") && (!ptx_is_real(types[1]) || ptx_has(instruction, "rzi")))
        return false;
    return (types[0] == PTX_F32 || types[1] == PTX_F32) && !ptx_has(instruction, "ftz");
}

void choose_flushing(Translation *t) {
    if (!t->target->flushes_on_request)
        return;

    bool flushes = false;
    LIST_EACH (instruction, t->code) {
        if (needs_subnormals(instruction))
            return;
        flushes |= is_flushing_arithmetic(instruction);
    }
    t->result->asks_for_flushing = flushes;
}
