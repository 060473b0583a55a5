/* cvt: conversions between all types. */
#include "translate/emit/instructions.h"

static uint64_t largest(PtxType type) {
    return UINT64_MAX >> (64 - ptx_types[type].bits + (ptx_types[type].kind == 's'));
}

static const char *constant(Translation *t, uint64_t value, PtxType type) {
    return read_operand(t, &(PtxOperand){PTX_INTEGER, .value = value}, type);
}

static const char *integer_to_integer(Translation *t, PtxType to, PtxType from) {
    const char *value = read_source(t, 1, from), *result = value;
    if (!ptx_has(t->current, "sat"))
        return result;

    if (largest(to) < largest(from))
        result = code_format(t, "%s > %s ? %s : %s", value, constant(t, largest(to), from),
                             constant(t, largest(to), from), result);
    if (ptx_types[from].kind == 's' && (ptx_types[to].kind != 's' || ptx_types[to].bits < ptx_types[from].bits)) {
        const char *lowest = constant(t, ptx_types[to].kind == 's' ? ~largest(to) : 0, from);
        result = code_format(t, "%s < %s ? %s : %s", value, lowest, lowest, result);
    }
    return result;
}

/* A large float is whole already. PoCL rounds by way of an integer, which is undefined for a large constant, and its
 * compiler then drops the kernel's code. */
static const char *rounded_to_whole(Translation *t, const char *value) {
    const char *limit = t->current->opcode->types[1] == PTX_F64 ? "0x1p52" : "0x1p23f";
    static const char *const functions[][2] = {{"rni", "rint"}, {"rzi", "trunc"}, {"rmi", "floor"}, {"rpi", "ceil"}};
    for (size_t i = 0; i < COUNT(functions); i++)
        if (ptx_has(t->current, functions[i][0]))
            return code_format(t, "(fabs(%1$s) < %2$s ? %3$s(%1$s) : %1$s)", value, limit, functions[i][1]);
    return value;
}

/* PTX saturates. NaN gives 0, or just the top bit where either side has 64 bits. */
static void emit_real_to_integer(Translation *t, PtxType to, PtxType from) {
    unsigned bits = ptx_types[to].bits;
    bool is_signed = ptx_types[to].kind == 's';
    const char *value = read_real_source(t, 1, from, 0);
    if (!ptx_has(t->current, "rzi"))
        value = rounded_to_whole(t, value);

    emit_line(t, "{");
    emit_line(t, "%s real = %s;", from == PTX_F64 ? "double" : "float", value);
    emit_line(t, "bool fits = %s < 0x1p%uf;", is_signed ? "fabs(real)" : "real >= 0 && real", bits - is_signed);

    const char *fits = t->target->is_cpu ? "__builtin_expect(fits, 1)" : "fits";
    const char *for_nan = constant(t, bits == 64 || from == PTX_F64 ? 1ULL << (bits - 1) : 0, to);
    const char *highest = constant(t, largest(to), to), *lowest = constant(t, is_signed ? ~largest(to) : 0, to);
    emit_assignment(t, ptx_operand(t->current, 0), to,
                    code_format(t, "%s ? (%s)real : real != real ? %s : real > 0 ? %s : %s", fits, opencl_type(t, to),
                                for_nan, highest, lowest));
    emit_line(t, "}");
}

/* The type that the library's conversions take such a value as. */
static const char *widest_of_kind(PtxType type) {
    if (type == PTX_F64)
        return "double";
    return ptx_types[type].kind == 's' ? "long" : "ulong";
}

/* A float from which one more rounding, to a 16-bit float, gives what rounding the source would. */
static const char *narrow_to_odd(Translation *t, PtxType from, const char *value) {
    if (ptx_is_real(from) && from != PTX_F64)
        return value;
    return code_format(t, "%s_to_odd(%s)", widest_of_kind(from), value);
}

static const char *to_real(Translation *t, PtxType to, PtxType from, unsigned index) {
    const char *value = rounded_to_whole(t, read_real_source(t, index, from, 0));
    const char *direction = rounding_direction(t->current);
    bool is_exact = ptx_types[from].bits < ptx_types[to].bits || from == to;
    bool is_half = ptx_types[to].kind == 'h';

    if (is_half)
        value = narrow_to_odd(t, from, value);
    else if (!direction || is_exact)
        value = code_format(t, "(%s)%s", opencl_type(t, to), value);
    else
        value = code_format(t, "%s_to_%s_directed(%s, %s)", widest_of_kind(from), opencl_type(t, to), value, direction);

    if (to == PTX_F32)
        value = apply_ftz(t, to, value);
    value = apply_sat(t, to, value);
    if (ptx_has(t->current, "relu"))
        value = code_format(t, "rectify(%s)", value);
    return is_half ? float_to_half(t, to, value, direction) : value;
}

void emit_conversion(Translation *t) {
    const PtxInstruction *instruction = t->current;
    PtxType to = instruction->opcode->types[0], from = instruction->opcode->types[1];
    if (t->target->has_inline_ptx && (ptx_is_real(to) || ptx_is_real(from) || ptx_has(instruction, "pack"))) {
        emit_inline_ptx(t, instruction->opcode->text, NULL);
        return;
    }

    if (!t->target->has_double && equal(instruction->opcode->text, "cvt.f64.f32")) {
        const char *bits = code_format(t, "float_to_double_bits(%s)", read_source(t, 1, PTX_F32));
        emit_assignment(t, ptx_operand(instruction, 0), PTX_B64, bits);
        return;
    }

    opencl_type(t, to);
    opencl_type(t, from);
    if (half_count(from) == 2 || to == PTX_PRED || from == PTX_PRED)
        reject_instruction(t);
    if (!check_operands(t, 1 + half_count(to), 1 + half_count(to), "rn rz rm rp rni rzi rmi rpi ftz sat relu"))
        return;

    const PtxOperand *result = ptx_operand(instruction, 0);
    if (half_count(to) == 2)
        emit_assignment(t, result, to, pack_halves(t, to_real(t, to, from, 2), to_real(t, to, from, 1)));
    else if (ptx_is_real(to))
        emit_assignment(t, result, to, to_real(t, to, from, 1));
    else if (ptx_is_real(from))
        emit_real_to_integer(t, to, from);
    else
        emit_assignment(t, result, to, integer_to_integer(t, to, from));
}
