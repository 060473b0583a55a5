/* cvt, and the 16-bit floats. Few devices have cl_khr_fp16, so those are held as their bits and computed as floats. */
#include "translate/translation.h"

unsigned half_count(PtxType type) {
    return type == PTX_F16X2 || type == PTX_BF16X2 ? 2 : 1;
}

static const char *half_format(PtxType type) {
    return type == PTX_BF16 || type == PTX_BF16X2 ? "bfloat" : "half";
}

const char *half_to_float(Translation *t, PtxType type, const char *bits, unsigned index) {
    return format(t, "%s_to_float(%s%s)", half_format(type), bits, index ? " >> 16" : "");
}

const char *float_to_half(Translation *t, PtxType type, const char *value, const char *direction) {
    return format(t, "float_to_%s(%s, %s)", half_format(type), value, direction ? direction : "TO_NEAREST");
}

const char *pack_halves(Translation *t, const char *low, const char *high) {
    return format(t, "%s | (uint)%s << 16", low, high);
}

static bool is_real(PtxType type) {
    return ptx_types[type].kind == 'f' || ptx_types[type].kind == 'h';
}

static uint64_t largest(PtxType type) {
    return UINT64_MAX >> (64 - ptx_types[type].bits + (ptx_types[type].kind == 's'));
}

static const char *constant(Translation *t, uint64_t value, PtxType type) {
    return read_value(t, &(PtxOperand){PTX_INTEGER, .value = value}, type);
}

static const char *integer_to_integer(Translation *t, PtxType to, PtxType from) {
    const char *value = source(t, 1, from), *result = value;
    if (!ptx_has(t->current, "sat"))
        return result;
    if (largest(to) < largest(from))
        result = format(t, "%s > %s ? %s : %s", value, constant(t, largest(to), from), constant(t, largest(to), from),
                        result);
    if (ptx_types[from].kind == 's' && (ptx_types[to].kind != 's' || ptx_types[to].bits < ptx_types[from].bits)) {
        const char *lowest = constant(t, ptx_types[to].kind == 's' ? ~largest(to) : 0, from);
        result = format(t, "%s < %s ? %s : %s", value, lowest, lowest, result);
    }
    return result;
}

static const char *rounded_to_whole(Translation *t, const char *value) {
    static const char *const functions[][2] = {{"rni", "rint"}, {"rzi", "trunc"}, {"rmi", "floor"}, {"rpi", "ceil"}};
    for (size_t i = 0; i < COUNT(functions); i++)
        if (ptx_has(t->current, functions[i][0]))
            return format(t, "%s(%s)", functions[i][1], value);
    return value;
}

/* PTX saturates. NaN gives 0, or just the top bit where either side has 64 bits. */
static void emit_real_to_integer(Translation *t, PtxType to, PtxType from) {
    unsigned bits = ptx_types[to].bits;
    bool is_signed = ptx_types[to].kind == 's';
    const char *value = real_source(t, 1, from, 0);
    line(t, "{");
    line(t, "%s real = %s;", from == PTX_F64 ? "double" : "float",
         ptx_has(t->current, "rzi") ? value : rounded_to_whole(t, value));
    line(t, "bool fits = %s < 0x1p%uf;", is_signed ? "fabs(real)" : "real >= 0 && real", bits - is_signed);
    assign(t, operand_at(t->current, 0), to,
           format(t, "%s ? (%s)real : real != real ? %s : real > 0 ? %s : %s",
                  t->target->is_cpu ? "__builtin_expect(fits, 1)" : "fits", c_type(t, to),
                  constant(t, bits == 64 || from == PTX_F64 ? 1ULL << (bits - 1) : 0, to), constant(t, largest(to), to),
                  constant(t, is_signed ? ~largest(to) : 0, to)));
    line(t, "}");
}

/* A float from which one more rounding, to a 16-bit float, gives what rounding the source would. */
static const char *narrow_to_odd(Translation *t, PtxType from, const char *value) {
    if (from == PTX_F64)
        return format(t, "double_to_odd(%s)", value);
    return is_real(from) ? value : format(t, "%s_to_odd(%s)", ptx_types[from].kind == 's' ? "long" : "ulong", value);
}

static const char *to_real(Translation *t, PtxType to, PtxType from, unsigned index) {
    const char *value = rounded_to_whole(t, real_source(t, index, from, 0)),
               *direction = rounding_direction(t->current);
    bool is_exact = ptx_types[from].bits < ptx_types[to].bits || from == to;
    if (ptx_types[to].kind == 'h')
        value = narrow_to_odd(t, from, value);
    else if (!direction || is_exact)
        value = format(t, "(%s)%s", c_type(t, to), value);
    else
        value = format(t, "%s_to_%s_directed(%s, %s)",
                       from == PTX_F64               ? "double"
                       : ptx_types[from].kind == 's' ? "long"
                                                     : "ulong",
                       c_type(t, to), value, direction);
    value = saturated(t, to, to == PTX_F32 ? flushed(t, to, value) : value);
    if (ptx_has(t->current, "relu"))
        value = format(t, "rectify(%s)", value);
    return ptx_types[to].kind == 'h' ? float_to_half(t, to, value, direction) : value;
}

void emit_conversion(Translation *t) {
    const PtxInstruction *instruction = t->current;
    PtxType to = instruction->opcode->types[0], from = instruction->opcode->types[1];
    if (t->target->has_inline_ptx && (is_real(to) || is_real(from) || ptx_has(instruction, "pack"))) {
        emit_inline_ptx(t, instruction->opcode->text, NULL);
        return;
    }
    c_type(t, to), c_type(t, from);
    if (half_count(from) == 2 || to == PTX_PRED || from == PTX_PRED)
        reject_instruction(t);
    if (!check_shape(t, 1 + half_count(to), 1 + half_count(to), "rn rz rm rp rni rzi rmi rpi ftz sat relu"))
        return;
    const PtxOperand *result = operand_at(instruction, 0);
    if (half_count(to) == 2)
        assign(t, result, to, pack_halves(t, to_real(t, to, from, 2), to_real(t, to, from, 1)));
    else if (is_real(to))
        assign(t, result, to, to_real(t, to, from, 1));
    else if (is_real(from))
        emit_real_to_integer(t, to, from);
    else
        assign(t, result, to, integer_to_integer(t, to, from));
}
