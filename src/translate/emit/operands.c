/* Registers, constants and special registers as OpenCL C expressions.
 *
 * A register is a variable of its own width, unsigned unless it is declared as a float. An instruction reads it as the
 * type that the opcode names. Arithmetic stays unsigned wherever the sign makes no difference, so nothing overflows. */
#include "translate/emit/emit.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

static bool list_has(const char *list, const char *word) {
    size_t length = strlen(word);
    for (const char *at = list; length && (at = strstr(at, word)); at++)
        if ((at == list || at[-1] == ' ') && (at[length] == ' ' || !at[length]))
            return true;
    return false;
}

bool check_operands(Translation *t, unsigned min_operands, unsigned max_operands, const char *modifiers) {
    LIST_EACH (modifier, t->current->opcode->modifiers)
        if (!list_has(modifiers, *modifier) && !(strstr(*modifier, "::") && list_has(modifiers, "cache-hints")))
            reject_instruction(t);
    if (t->current->count < min_operands || t->current->count > max_operands)
        reject_kernel(t, "'%s' has the wrong number of operands", t->current->opcode->text);
    return !t->failed;
}

const char *opencl_type(Translation *t, PtxType type) {
    static const char *const names[PTX_TYPE_COUNT] = {
        [PTX_PRED] = "bool",   [PTX_B8] = "uchar",    [PTX_B16] = "ushort", [PTX_B32] = "uint",   [PTX_B64] = "ulong",
        [PTX_U8] = "uchar",    [PTX_U16] = "ushort",  [PTX_U32] = "uint",   [PTX_U64] = "ulong",  [PTX_S8] = "char",
        [PTX_S16] = "short",   [PTX_S32] = "int",     [PTX_S64] = "long",   [PTX_F16] = "ushort", [PTX_F16X2] = "uint",
        [PTX_BF16] = "ushort", [PTX_BF16X2] = "uint", [PTX_F32] = "float",  [PTX_F64] = "double",
    };

    if (type == PTX_F64 && !t->target->has_double)
        reject_kernel(t, "it computes with doubles, which this device lacks (cl_khr_fp64)");
    if (!names[type])
        reject_instruction(t);
    return names[type] ? names[type] : "uint";
}

const char *register_type(Translation *t, const Register *reg) {
    if (reg->is_pointer)
        return "__global uchar *";
    return opencl_type(t, held_type(reg));
}

/* Special registers */

typedef struct {
    const char *name, *value;
    bool is_native; /* NVIDIA's driver reads the register itself */
} Special;

static const Special specials[] = {
    {"%tid.x", "tid_x"},
    {"%tid.y", "tid_y"},
    {"%tid.z", "tid_z"},
    {"%ntid.x", "BLOCK_X"},
    {"%ntid.y", "BLOCK_Y"},
    {"%ntid.z", "BLOCK_Z"},
    {"%ctaid.x", "ctaid_x"},
    {"%ctaid.y", "ctaid_y"},
    {"%ctaid.z", "ctaid_z"},
    {"%nctaid.x", "nctaid_x"},
    {"%nctaid.y", "nctaid_y"},
    {"%nctaid.z", "nctaid_z"},
    {"%laneid", "(thread % 32)"},
    {"%warpid", "(thread / 32)"},
    {"%nwarpid", "64u"},
    {"%lanemask_eq", "(1u << thread % 32)"},
    {"%lanemask_lt", "~(~0u << thread % 32)"},
    {"%lanemask_le", "~(~1u << thread % 32)"},
    {"%lanemask_gt", "(~1u << thread % 32)"},
    {"%lanemask_ge", "(~0u << thread % 32)"},
    {"%smid", "0u", true},
    {"%nsmid", "1u", true},
    {"%dynamic_smem_size", "parameters->dynamic_shared_bytes"},
    {"%total_smem_size", "(SHARED_BYTES + parameters->dynamic_shared_bytes)"},
    {"%stack_limit", "STACK_LIMIT"},
    {"%clock", "read_clock(MACHINE)", true},
    {"%clock64", "read_clock(MACHINE)", true},
    {"%globaltimer", "read_clock(MACHINE)", true},
};

static const Special *find_special(const char *name) {
    for (size_t i = 0; i < COUNT(specials); i++)
        if (equal(name, specials[i].name))
            return &specials[i];
    return NULL;
}

bool special_is_native(const char *name) {
    return !find_special(name) || find_special(name)->is_native;
}

/* Reading */

static const char *real_literal(Translation *t, const PtxOperand *operand, PtxType type) {
    bool is_single = type == PTX_F32;
    Scalar from = operand->kind == PTX_SINGLE ? SCALAR_F32 : SCALAR_F64;
    Scalar to = is_single ? SCALAR_F32 : SCALAR_F64;
    if (operand->kind == PTX_INTEGER)
        reject_kernel(t, "'%s' takes a floating-point constant, such as 1.0", t->current->opcode->text);

    uint64_t bits = from == to ? operand->value : float_encode(to, float_decode(from, operand->value));
    double value = float_decode(to, bits);

    /* Whole numbers are spelled out. Other decimals would depend on the locale, and on the driver's rounding. */
    bool is_whole = fabs(value) < 1e6 && value == (int)value && !(value == 0 && signbit(value));
    if (!is_whole)
        return code_format(t, is_single ? "as_float(0x%08" PRIx64 "u)" : "as_double(0x%016" PRIx64 "ul)", bits);
    const char *text = code_format(t, is_single ? "%d.0f" : "%d.0", (int)value);
    return value < 0 ? code_format(t, "(%s)", text) : text;
}

static const char *integer_literal(Translation *t, uint64_t value, PtxType type) {
    const PtxTypeInfo *info = &ptx_types[type];
    unsigned unused = 64 - info->bits;
    int64_t extended = (int64_t)(value << unused) >> unused;
    uint64_t bits = value << unused >> unused;
    if (info->bits < 32)
        return code_format(t, "(%s)%" PRId64, opencl_type(t, type), info->kind == 's' ? extended : (int64_t)bits);

    const char *length = info->bits == 64 ? "l" : "";
    if (info->kind != 's')
        return code_format(t, bits < 1 << 16 ? "%" PRIu64 "u%s" : "0x%" PRIx64 "u%s", bits, length);
    if (extended < -INT32_MAX)
        return code_format(t, "(%s)0x%" PRIx64 "u%s", opencl_type(t, type), bits, length);
    return code_format(t, extended < 0 ? "(%" PRId64 "%s)" : "%" PRId64 "%s", extended, length);
}

static const char *literal(Translation *t, const PtxOperand *operand, PtxType type) {
    const PtxTypeInfo *info = &ptx_types[type];
    if (info->kind == 'f')
        return real_literal(t, operand, type);
    if (type == PTX_PRED || !info->bits || info->bits > 64)
        return operand->value ? "true" : "false";
    return integer_literal(t, operand->value, type);
}

static const char *variable_address(Translation *t, const PtxOperand *operand, PtxType type) {
    uint64_t offset = operand->value;
    if (operand->variable->space == PTX_GLOBAL || operand->variable->space == PTX_CONST)
        return code_format(t, "(%s)(parameters->variables + %" PRIu64 "ul)", opencl_type(t, type),
                           offset + t->variables.offsets[operand->variable->index]);
    offset += shared_offset(t, operand->variable);
    return literal(t, &(PtxOperand){PTX_INTEGER, .value = offset}, type);
}

/* The same bits as another type, which is no wider. */
static const char *reinterpret(Translation *t, const char *value, PtxType from, PtxType to) {
    if (equal(opencl_type(t, from), opencl_type(t, to)))
        return value;

    if (ptx_types[from].kind == 'f') {
        PtxType bits = integer_type(ptx_types[from].bits, false);
        return reinterpret(t, code_format(t, "as_%s(%s)", opencl_type(t, bits), value), bits, to);
    }
    if (ptx_types[to].kind == 'f')
        return code_format(t, "as_%s(%s)", opencl_type(t, to),
                           reinterpret(t, value, from, integer_type(ptx_types[to].bits, false)));
    return code_format(t, "(%s)%s", opencl_type(t, to), value);
}

const char *read_operand(Translation *t, const PtxOperand *operand, PtxType type) {
    opencl_type(t, type); /* refuses a type that the device lacks */

    if (operand->kind == PTX_REGISTER && !operand->value) {
        const Register *reg = &t->registers.items[operand->index];
        const char *value = reg->is_pointer ? code_format(t, "(ulong)(%s - memory)", reg->name) : reg->name;
        return reinterpret(t, operand->negated ? code_format(t, "!%s", value) : value, held_type(reg), type);
    }

    if (operand->kind == PTX_INTEGER || operand->kind == PTX_SINGLE || operand->kind == PTX_DOUBLE)
        return literal(t, operand, type);
    if (operand->kind == PTX_VARIABLE)
        return variable_address(t, operand, type);
    if (operand->kind == PTX_SPECIAL && find_special(operand->name))
        return code_format(t, "(%s)%s", opencl_type(t, type), find_special(operand->name)->value);

    if (operand->kind == PTX_SPECIAL)
        reject_kernel(t, "the register '%s' has no translation to OpenCL", operand->name);
    reject_kernel(t, "'%s' has an operand of the wrong kind", t->current->opcode->text);
    return "0";
}

const char *read_source(Translation *t, unsigned index, PtxType type) {
    return read_operand(t, ptx_operand(t->current, index), type);
}

void emit_assignment(Translation *t, const PtxOperand *operand, PtxType type, const char *value) {
    if (operand->kind != PTX_REGISTER) {
        if (operand->kind != PTX_SINK)
            reject_kernel(t, "the result of '%s' must go to a register", t->current->opcode->text);
        return;
    }

    const Register *reg = &t->registers.items[operand->index];
    const PtxTypeInfo *from = &ptx_types[type], *to = &ptx_types[reg->type];
    if (from->kind == 'f' && reg->type != type)
        value = code_format(t, "as_%s(%s)", opencl_type(t, integer_type(from->bits, false)), value);
    else if (from->bits < to->bits || (to->kind == 'f' && reg->type != type) || reg->is_pointer)
        value = code_format(t, "(%s)(%s)", opencl_type(t, type), value);

    if (to->kind == 'f' && reg->type != type)
        value = code_format(t, "as_%s((%s)%s)", opencl_type(t, reg->type),
                            opencl_type(t, integer_type(to->bits, false)), value);
    if (reg->is_pointer)
        value = code_format(t, t->target->has_inline_ptx ? "opaque(memory + %s)" : "memory + %s", value);
    emit_line(t, "%s = %s;", reg->name, value);
}
