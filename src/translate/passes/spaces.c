/* Which memory a generic address may point into.
 *
 * A generic address carries its space in its top byte, 0 for global memory. Tags start at `cvta` and follow copies and
 * offsets. A tagged value that goes anywhere else (to memory, into a shuffle, through a multiplication) has escaped,
 * and may come back as any address whose origin is unknown. An access tests the tag only among the spaces that it may
 * have. */
#include "translate/passes/passes.h"

enum { UNTAGGED = IN_GLOBAL };

static unsigned spaces_at(const Translation *t, const PtxInstruction *instruction, unsigned index) {
    const PtxOperand *operand = ptx_operand(instruction, index);
    return operand->kind == PTX_REGISTER ? t->registers.items[operand->index].spaces : UNTAGGED;
}

/* False for an instruction that tags do not flow through. */
static bool result_spaces(const Translation *t, const PtxInstruction *instruction, unsigned *spaces) {
    if (ptx_types[instruction->opcode->types[0]].bits != 64 || ptx_operand(instruction, 0)->kind != PTX_REGISTER ||
        ptx_is_compound(ptx_operand(instruction, 1)))
        return false;

    unsigned a = spaces_at(t, instruction, 1), b = spaces_at(t, instruction, 2);
    bool has_constant = ptx_operand(instruction, 2)->kind == PTX_INTEGER;
    if (ptx_is(instruction, "cvta"))
        *spaces = ptx_has(instruction, "to") ? UNTAGGED : space_set(instruction->opcode->space);
    else if (ptx_is(instruction, "mov") || (ptx_is(instruction, "sub") && has_constant))
        *spaces = a;
    else if (ptx_is(instruction, "selp"))
        *spaces = a | b;
    else if (ptx_is(instruction, "add") ||
             (ptx_is(instruction, "or") && has_constant && instruction->operands[2].value <= UINT32_MAX))
        *spaces = ((a | b) & ~UNTAGGED) | (a & b);
    else
        return false;
    return true;
}

static void note_escapes(Translation *t, const PtxOperand *operand) {
    if (operand->kind == PTX_REGISTER)
        t->escaped_spaces |= t->registers.items[operand->index].spaces;
    for (unsigned i = 0; ptx_is_compound(operand) && operand->kind != PTX_ADDRESS && i < operand->count; i++)
        note_escapes(t, &operand->items[i]);
}

static bool update_spaces(void *translation, unsigned instruction, unsigned reg) {
    Translation *t = translation;
    Register *written = &t->registers.items[reg];
    unsigned spaces = UNTAGGED, before = written->spaces;
    result_spaces(t, &t->code.items[instruction], &spaces);
    written->spaces |= spaces;
    return written->spaces != before;
}

void infer_spaces(Translation *t) {
    ptx_propagate(t->arena, &t->flow, update_spaces, t);
    t->escaped_spaces = UNTAGGED;
    LIST_EACH (instruction, t->code) {
        unsigned ignored;
        bool only_tests = ptx_is(instruction, "setp") || ptx_is(instruction, "isspacep");
        if (only_tests || result_spaces(t, instruction, &ignored))
            continue;

        for (unsigned i = ptx_has_destination(instruction); i < instruction->count; i++)
            note_escapes(t, &instruction->operands[i]);
    }
}

static bool update_pointer(void *translation, unsigned index, unsigned reg) {
    Translation *t = translation;
    Register *written = &t->registers.items[reg];
    const PtxInstruction *instruction = &t->code.items[index];
    if (written->is_pointer || ptx_types[written->type].bits != 64 || written->type == PTX_F64)
        return false;

    bool a = is_pointer_register(t, ptx_operand(instruction, 1)),
         b = is_pointer_register(t, ptx_operand(instruction, 2));
    if (ptx_is(instruction, "cvta"))
        written->is_pointer = space_set(instruction->opcode->space) == UNTAGGED;
    else if (ptx_is(instruction, "mov") || ptx_is(instruction, "selp") || ptx_is(instruction, "add"))
        written->is_pointer = a || b;
    else if (ptx_is(instruction, "sub"))
        written->is_pointer = a && !b;
    return written->is_pointer;
}

/* An address becomes a pointer by adding the place of global memory. Registers that are used as addresses hold that
 * sum, so it is made once and not at each access. Any choice of registers is correct: each other use converts back. */
void choose_pointers(Translation *t) {
    if (t->target->windows == 1 && !t->target->checked && !t->target->is_traced && !t->target->offsets_32bit)
        ptx_propagate(t->arena, &t->flow, update_pointer, t);
}
