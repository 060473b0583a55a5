/* Floats of every width. Few devices have cl_khr_fp16, so 16-bit floats are held as their bits and computed as floats.
 */
#include "translate/emit/emit.h"

unsigned half_count(PtxType type) {
    return type == PTX_F16X2 || type == PTX_BF16X2 ? 2 : 1;
}

static const char *half_format(PtxType type) {
    return type == PTX_BF16 || type == PTX_BF16X2 ? "bfloat" : "half";
}

const char *half_to_float(Translation *t, PtxType type, const char *bits, unsigned index) {
    return code_format(t, "%s_to_float(%s%s)", half_format(type), bits, index ? " >> 16" : "");
}

const char *float_to_half(Translation *t, PtxType type, const char *value, const char *direction) {
    return code_format(t, "float_to_%s(%s, %s)", half_format(type), value, direction ? direction : "TO_NEAREST");
}

const char *pack_halves(Translation *t, const char *low, const char *high) {
    return code_format(t, "%s | (uint)%s << 16", low, high);
}

const char *rounding_direction(const PtxInstruction *instruction) {
    if (ptx_has(instruction, "rz"))
        return "TOWARDS_ZERO";
    if (ptx_has(instruction, "rm"))
        return "DOWNWARDS";
    return ptx_has(instruction, "rp") ? "UPWARDS" : NULL;
}

bool keeps_a_magnitude(const PtxInstruction *instruction) {
    return ptx_is(instruction, "neg") || ptx_is(instruction, "abs") || ptx_is(instruction, "min") ||
           ptx_is(instruction, "max");
}

static bool hardware_flushes(const Translation *t) {
    return t->result->asks_for_flushing && is_flushing_arithmetic(t->current);
}

const char *apply_ftz(Translation *t, PtxType type, const char *value) {
    if (!ptx_has(t->current, "ftz") || type == PTX_F64 || hardware_flushes(t))
        return value;
    return code_format(t, "flush_subnormal(%s, %s)", value,
                       type == PTX_F16 || type == PTX_F16X2 ? "0x1p-14f" : "FLT_MIN");
}

/* Whether the operand is the result of arithmetic that has flushed it. */
static bool is_flushed(const Translation *t, const PtxOperand *operand) {
    if (operand->kind != PTX_REGISTER)
        return false;

    LIST_EACH (writer, t->registers.items[operand->index].writers)
        if (!is_flushing_arithmetic(&t->code.items[*writer]))
            return false;
    return true;
}

const char *read_real_source(Translation *t, unsigned index, PtxType type, unsigned half) {
    const char *value = read_source(t, index, type);
    if (type == PTX_F32 && ptx_has(t->current, "ftz") && is_flushed(t, ptx_operand(t->current, index)))
        return value;

    if (ptx_types[type].kind == 'h')
        value = half_to_float(t, type, value, half);
    return ptx_is_real(type) ? apply_ftz(t, type, value) : value;
}

const char *apply_sat(Translation *t, PtxType type, const char *value) {
    if (!ptx_has(t->current, "sat"))
        return value;
    return code_format(t, "saturate_%s(%s)", type == PTX_F64 ? "f64" : "f32", value);
}
