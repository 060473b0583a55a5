/* Sums with a carry, from which the mathematical library builds its products of 128 bits. */
#include "fuse/built/lift/lifter.h"

static const Term *word(Lifter *lifter, unsigned operand) {
    return lifter_read_exactly(lifter, ptx_operand(lifter->instruction, operand), PTX_U32);
}

static const Term *half_of_product(Lifter *lifter) {
    const Term *factors[] = {word(lifter, 1), word(lifter, 2)};
    const char *opcode = ptx_has(lifter->instruction, "hi") ? "mul.hi.u32" : "mul.lo.u32";
    const Term *half = lifter_instruction(lifter, opcode, (PtxType[]){PTX_U32, PTX_U32, PTX_U32}, factors, 2);
    return term_wrap(lifter->pool, half, 32, false);
}

bool lift_carry(Lifter *lifter) {
    TermPool *pool = lifter->pool;
    const PtxInstruction *instruction = lifter->instruction;
    const char *name = instruction->opcode->name;
    bool takes_carry = equal(name, "addc") || equal(name, "subc") || equal(name, "madc");
    if (!takes_carry && !ptx_has(instruction, "cc"))
        return false;

    const Term **carry = &lifter->state->values[lifter->frame->value_count - 1];
    if (instruction->opcode->types[0] != PTX_U32 || instruction->guard || (takes_carry && !*carry)) {
        lifter_refuse(lifter, "it uses %s, which is not supported", instruction->opcode->text);
        return true;
    }

    bool multiplies = starts_with(name, "mad");
    int64_t sign = starts_with(name, "sub") ? -1 : 1;
    const Term *first = multiplies ? half_of_product(lifter) : word(lifter, 1);
    const Term *sum = term_add_scaled(pool, first, sign, word(lifter, multiplies ? 3 : 2));
    if (takes_carry)
        sum = term_add_scaled(pool, sum, sign, *carry);

    if (ptx_has(instruction, "cc"))
        *carry = term_scaled(pool, sign, term_quotient(pool, sum, INT64_C(1) << 32));
    lifter_write(lifter, ptx_operand(instruction, 0), sum);
    return true;
}
