/* Instructions that compute one value from a few others: a table of OpenCL C expressions.
 *
 * In an expression, $1 is the first source as the instruction's type. A letter before the number reads it in another
 * way:
 *
 *     $u1  unsigned, and at least 32 bits      $w1  at twice the width
 *     $n1  as a 32-bit count                   $x1  extended to twice the width
 *     $p1  as a predicate
 *
 * $T is the type, $B its bits, $F its PTX name, and $R the direction of rounding. */
#include "translate/emit/instructions.h"

#include <ctype.h>
#include <string.h>

enum {
    SIGNED = 1,
    UNSIGNED = 2,
    INTEGERS = SIGNED | UNSIGNED,
    PREDICATE = 4,
    SINGLE = 8,
    DOUBLE = 16,
    HALVES = 32,
    FLOATS = SINGLE | DOUBLE,
    REALS = FLOATS | HALVES,

    ONLY_32 = 1 << 6,
    ONLY_64 = 1 << 7,
    SHORT_SHIFT = 1 << 8,      /* only where the second source is a constant below the width */
    POSITIVE_DIVISOR = 1 << 9, /* only where it is a constant above 0 */
    INEXACT_DEVICE = 1 << 10,  /* only on a device whose float division is not correctly rounded */

    NATIVE = 1 << 11, /* NVIDIA's driver gets the instruction itself */
    WIDE_RESULT = 1 << 12,
    COUNT_RESULT = 1 << 13,
    PREDICATE_RESULT = 1 << 14,
    CLANG_TOP_BIT = 1 << 15, /* only in clang's PTX, where the second source is the lowest number */
};

/* The first row that fits is taken. `key` is the opcode without its types, and without .rn, .ftz and a float's .sat. */
static const struct {
    const char *key;
    unsigned flags;
    const char *expression;
} operations[] = {
    {"add", INTEGERS, "$u1 + $u2"},
    {"sub", INTEGERS, "$u1 - $u2"},
    {"add.sat", SIGNED | NATIVE, "add_sat($1, $2)"},
    {"sub.sat", SIGNED | NATIVE, "sub_sat($1, $2)"},
    {"mul.lo", INTEGERS, "$u1 * $u2"},
    {"mul.hi", INTEGERS | ONLY_64 | NATIVE, "mul_hi($1, $2)"},
    {"mul.hi", INTEGERS | NATIVE, "$x1 * $x2 >> $B"},
    /* Clang 14 widens and shifts left by 31 as a product with 1 << 31, which is negative. It never means that product.
     */
    {"mul.wide", SIGNED | WIDE_RESULT | CLANG_TOP_BIT, "-$x1 * $x2"},
    {"mul.wide", INTEGERS | WIDE_RESULT, "$x1 * $x2"},
    {"mad.lo", INTEGERS, "$u1 * $u2 + $u3"},
    {"mad.hi", INTEGERS | NATIVE, "mul_hi($1, $2) + $u3"},
    {"mad.hi.sat", SIGNED | NATIVE, "add_sat(mul_hi($1, $2), $3)"},
    {"mad.wide", INTEGERS | WIDE_RESULT, "$x1 * $x2 + $w3"},
    {"mul24.lo", INTEGERS | ONLY_32 | NATIVE, "(uint)(($T)($u1 << 8) >> 8) * (uint)(($T)($u2 << 8) >> 8)"},
    {"mul24.hi", INTEGERS | ONLY_32 | NATIVE, "(long)(($T)($u1 << 8) >> 8) * (($T)($u2 << 8) >> 8) >> 16"},
    {"mad24.lo", INTEGERS | ONLY_32 | NATIVE, "(uint)(($T)($u1 << 8) >> 8) * (uint)(($T)($u2 << 8) >> 8) + $u3"},
    {"mad24.hi", INTEGERS | ONLY_32 | NATIVE, "((long)(($T)($u1 << 8) >> 8) * (($T)($u2 << 8) >> 8) >> 16) + $u3"},
    {"sad", INTEGERS | NATIVE, "$u3 + ($1 < $2 ? $u2 - $u1 : $u1 - $u2)"},
    /* A CPU would trap on these divisors. */
    {"div", INTEGERS | POSITIVE_DIVISOR, "$1 / $2"},
    {"rem", INTEGERS | POSITIVE_DIVISOR, "$1 % $2"},
    {"div", UNSIGNED | NATIVE, "$2 == 0 ? ($T)-1 : $1 / $2"},
    {"rem", UNSIGNED | NATIVE, "$2 == 0 ? ($T)-1 : $1 % $2"},
    {"div", SIGNED | NATIVE, "$2 == 0 ? -1 : $2 == -1 ? ($T)(0 - $u1) : $1 / $2"},
    {"rem", SIGNED | NATIVE, "$2 == 0 ? -1 : $2 == -1 ? 0 : $1 % $2"},
    {"abs", SIGNED, "$1 < 0 ? 0 - $u1 : $u1"},
    {"neg", SIGNED, "0 - $u1"},
    {"min", INTEGERS, "$1 < $2 ? $1 : $2"},
    {"max", INTEGERS, "$1 > $2 ? $1 : $2"},

    {"and", INTEGERS | PREDICATE, "$1 & $2"},
    {"or", INTEGERS | PREDICATE, "$1 | $2"},
    {"xor", INTEGERS | PREDICATE, "$1 ^ $2"},
    {"not", INTEGERS, "~$1"},
    {"not", PREDICATE, "!$1"},
    {"cnot", INTEGERS, "$1 == 0"},
    {"lop3", UNSIGNED | ONLY_32 | NATIVE, "apply_truth_table($1, $2, $3, $4)"},
    /* PTX clamps a shift's count, where OpenCL wraps it. */
    {"shl", INTEGERS | SHORT_SHIFT, "$u1 << $n2"},
    {"shr", INTEGERS | SHORT_SHIFT, "$1 >> $n2"},
    {"shl", INTEGERS | NATIVE, "$n2 < $B ? $u1 << $n2 : 0"},
    {"shr", UNSIGNED | NATIVE, "$n2 < $B ? $1 >> $n2 : 0"},
    {"shr", SIGNED | NATIVE, "$1 >> ($n2 < $B ? $n2 : $B - 1)"},
    {"shf.l.wrap", UNSIGNED | ONLY_32 | NATIVE, "($x2 << 32 | $1) << $n3 % 32 >> 32"},
    {"shf.r.wrap", UNSIGNED | ONLY_32 | NATIVE, "($x2 << 32 | $1) >> $n3 % 32"},
    {"shf.l.clamp", UNSIGNED | ONLY_32 | NATIVE, "($x2 << 32 | $1) << ($n3 < 32 ? $n3 : 32) >> 32"},
    {"shf.r.clamp", UNSIGNED | ONLY_32 | NATIVE, "($x2 << 32 | $1) >> ($n3 < 32 ? $n3 : 32)"},
    {"popc", UNSIGNED | COUNT_RESULT | NATIVE, "popcount($1)"},
    {"clz", UNSIGNED | COUNT_RESULT | NATIVE, "clz($1)"},
    {"bfind", INTEGERS | COUNT_RESULT | NATIVE, "$B - 1 - clz(($T)($1 < 0 ? ~$1 : $1))"},
    {"bfind.shiftamt", INTEGERS | COUNT_RESULT | NATIVE, "($1 < 0 ? ~$1 : $1) ? clz(($T)($1 < 0 ? ~$1 : $1)) : -1"},
    {"brev", UNSIGNED | NATIVE, "reverse_bits($1) >> (64 - $B)"},
    {"bfe", UNSIGNED, "extract_bits($1, $n2, $n3)"},
    {"bfe", SIGNED | NATIVE, "extract_signed_bits($1, $n2, $n3)"},
    {"bfi", UNSIGNED | NATIVE, "insert_bits($1, $2, $n3, $n4)"},
    {"bmsk.clamp", UNSIGNED | ONLY_32 | NATIVE, "$1 < 32 ? low_bits($2) << $1 : 0"},
    {"bmsk.wrap", UNSIGNED | ONLY_32 | NATIVE, "low_bits($2 % 32) << $1 % 32"},
    {"prmt", UNSIGNED | ONLY_32 | NATIVE, "permute_bytes($1, $2, $3)"},
    /* Each mode has a selector for each value of the last source's two low bits. */
    {"prmt.f4e", UNSIGNED | ONLY_32 | NATIVE, "permute_bytes($1, $2, 0x6543543243213210ul >> $3 % 4 * 16)"},
    {"prmt.b4e", UNSIGNED | ONLY_32 | NATIVE, "permute_bytes($1, $2, 0x0123701267015670ul >> $3 % 4 * 16)"},
    {"prmt.rc8", UNSIGNED | ONLY_32 | NATIVE, "permute_bytes($1, $2, 0x3333222211110000ul >> $3 % 4 * 16)"},
    {"prmt.ecl", UNSIGNED | ONLY_32 | NATIVE, "permute_bytes($1, $2, 0x3333322232113210ul >> $3 % 4 * 16)"},
    {"prmt.ecr", UNSIGNED | ONLY_32 | NATIVE, "permute_bytes($1, $2, 0x3210221011100000ul >> $3 % 4 * 16)"},
    {"prmt.rc16", UNSIGNED | ONLY_32 | NATIVE, "permute_bytes($1, $2, 0x3232101032321010ul >> $3 % 4 * 16)"},
    {"selp", INTEGERS | FLOATS, "$p3 ? $1 : $2"},

    {"add", REALS, "$1 + $2"},
    {"sub", REALS, "$1 - $2"},
    {"mul", REALS, "$1 * $2"},
    {"fma", FLOATS, "fma($1, $2, $3)"},
    {"mad", FLOATS, "fma($1, $2, $3)"},
    {"fma", HALVES, "fma_to_odd($1, $2, $3)"},
    {"fma.relu", HALVES, "rectify(fma_to_odd($1, $2, $3))"},
    {"div", SINGLE | INEXACT_DEVICE | NATIVE, "(float)((double)$1 / $2)"},
    {"rcp", SINGLE | INEXACT_DEVICE | NATIVE, "(float)(1 / (double)$1)"},
    {"sqrt", SINGLE | INEXACT_DEVICE | NATIVE, "(float)sqrt((double)$1)"},
    {"div", FLOATS | NATIVE, "$1 / $2"},
    {"rcp", FLOATS | NATIVE, "1 / $1"},
    {"sqrt", FLOATS | NATIVE, "sqrt($1)"},
    {"add.directed", FLOATS | NATIVE, "add_directed_$F($1, $2, $R)"},
    {"sub.directed", FLOATS | NATIVE, "add_directed_$F($1, -$2, $R)"},
    {"mul.directed", FLOATS | NATIVE, "multiply_directed_$F($1, $2, $R)"},
    {"fma.directed", FLOATS | NATIVE, "fma_directed_$F($1, $2, $3, $R)"},
    {"mad.directed", FLOATS | NATIVE, "fma_directed_$F($1, $2, $3, $R)"},
    {"div.directed", FLOATS | NATIVE, "divide_directed_$F($1, $2, $R)"},
    {"rcp.directed", FLOATS | NATIVE, "divide_directed_$F(1, $1, $R)"},
    {"sqrt.directed", FLOATS | NATIVE, "root_directed_$F($1, $R)"},
    {"div.approx", SINGLE | NATIVE, "$1 / $2"},
    {"div.full", SINGLE | NATIVE, "$1 / $2"},
    {"rcp.approx", FLOATS | NATIVE, "1 / $1"},
    {"sqrt.approx", SINGLE | NATIVE, "sqrt($1)"},
    {"rsqrt.approx", FLOATS | NATIVE, "rsqrt($1)"},
    {"sin.approx", SINGLE | NATIVE, "sin($1)"},
    {"cos.approx", SINGLE | NATIVE, "cos($1)"},
    {"lg2.approx", SINGLE | NATIVE, "log2($1)"},
    {"ex2.approx", SINGLE | HALVES | NATIVE, "exp2($1)"},
    {"tanh.approx", SINGLE | HALVES | NATIVE, "tanh($1)"},
    {"abs", REALS, "fabs($1)"},
    {"neg", REALS, "-$1"},
    {"copysign", FLOATS, "copysign($2, $1)"},
    {"min", SINGLE | HALVES | NATIVE, "minimum_f32($1, $2)"},
    {"max", SINGLE | HALVES | NATIVE, "maximum_f32($1, $2)"},
    {"min", DOUBLE | NATIVE, "minimum_f64($1, $2)"},
    {"max", DOUBLE | NATIVE, "maximum_f64($1, $2)"},
    {"min.NaN", SINGLE | HALVES | NATIVE, "$1 != $1 || $2 != $2 ? NAN : minimum_f32($1, $2)"},
    {"max.NaN", SINGLE | HALVES | NATIVE, "$1 != $1 || $2 != $2 ? NAN : maximum_f32($1, $2)"},
    {"testp.finite", FLOATS | PREDICATE_RESULT, "isfinite($1)"},
    {"testp.infinite", FLOATS | PREDICATE_RESULT, "isinf($1)"},
    {"testp.number", FLOATS | PREDICATE_RESULT, "$1 == $1"},
    {"testp.notanumber", FLOATS | PREDICATE_RESULT, "$1 != $1"},
    {"testp.normal", FLOATS | PREDICATE_RESULT, "isnormal($1) || $1 == 0"},
    {"testp.subnormal", FLOATS | PREDICATE_RESULT, "isfinite($1) && !isnormal($1) && $1 != 0"},
};

static unsigned domain_of(PtxType type) {
    switch (ptx_types[type].kind) {
    case 's':
        return SIGNED;
    case 'p':
        return PREDICATE;
    case 'h':
        return HALVES;
    case 'f':
        return type == PTX_F32 ? SINGLE : DOUBLE;
    default:
        return type ? UNSIGNED : 0;
    }
}

static const char *key_of(Translation *t) {
    const PtxOpcode *opcode = t->current->opcode;
    const char *key = opcode->name;

    LIST_EACH (each, opcode->modifiers) {
        bool is_direction = equal(*each, "rz") || equal(*each, "rm") || equal(*each, "rp");
        bool is_applied_later = equal(*each, "rn") || equal(*each, "ftz") || equal(*each, "sat");
        if (is_direction)
            key = code_format(t, "%s.directed", key);
        else if (!is_applied_later || !ptx_is_real(opcode->types[0]))
            key = code_format(t, "%s.%s", key, *each);
    }
    return key;
}

static bool row_fits(const Translation *t, unsigned flags) {
    const PtxOpcode *opcode = t->current->opcode;
    unsigned bits = ptx_types[opcode->types[0]].bits;
    if (!(flags & domain_of(opcode->types[0])) || opcode->types[1] || opcode->vector != 1 || bits > 64)
        return false;

    const PtxOperand *second = ptx_operand(t->current, 2);
    uint64_t constant = second->kind == PTX_INTEGER ? second->value : UINT64_MAX;
    const struct {
        unsigned flag;
        bool holds;
    } conditions[] = {
        {ONLY_32, bits == 32},
        {ONLY_64, bits == 64},
        {WIDE_RESULT, bits <= 32},
        {CLANG_TOP_BIT, t->module->from_lathe && constant == UINT64_MAX << (bits - 1)},
        {SHORT_SHIFT, constant < bits},
        {POSITIVE_DIVISOR, constant && !(constant >> (bits - 1))},
        {INEXACT_DEVICE, !t->target->has_exact_divide && t->target->has_double},
    };

    for (size_t i = 0; i < COUNT(conditions); i++)
        if (flags & conditions[i].flag && !conditions[i].holds)
            return false;
    return true;
}

static const char *expand_source(Translation *t, char manner, unsigned index, unsigned half) {
    PtxType type = t->current->opcode->types[0];
    unsigned bits = ptx_types[type].bits;
    switch (manner) {
    case 'u':
        return code_format(t, bits < 32 ? "(uint)%s" : "%s", read_source(t, index, integer_type(bits, false)));
    case 'n':
        return read_source(t, index, PTX_U32);
    case 'p':
        return read_source(t, index, PTX_PRED);
    case 'w':
        return read_source(t, index, integer_type(2 * bits, false));
    case 'x':
        return code_format(t, "(%s)%s", opencl_type(t, integer_type(2 * bits, domain_of(type) == SIGNED)),
                           read_source(t, index, type));
    default:
        return read_real_source(t, index, type, half);
    }
}

static const char *expand_property(Translation *t, char letter) {
    PtxType type = t->current->opcode->types[0];
    switch (letter) {
    case 'B':
        return code_format(t, "%u", ptx_types[type].bits);
    case 'T':
        return opencl_type(t, type);
    case 'F':
        return ptx_types[type].name;
    default:
        return rounding_direction(t->current);
    }
}

static const char *expand(Translation *t, const char *expression, unsigned half) {
    Text text = {.arena = t->arena};
    unsigned last_source = 0;

    for (const char *at = expression; *at; at++) {
        if (*at != '$') {
            text_add_bytes(&text, at, 1);
            continue;
        }

        at++;
        if (isupper((unsigned char)*at)) {
            text_add(&text, expand_property(t, *at));
            continue;
        }

        char manner = isdigit((unsigned char)*at) ? 0 : *at++;
        last_source = MAX(last_source, (unsigned)(*at - '0'));
        text_add(&text, expand_source(t, manner, *at - '0', half));
    }

    if (last_source + 1 != t->current->count)
        reject_kernel(t, "'%s' takes %u operands", t->current->opcode->text, last_source + 1);
    return text_string(&text);
}

static PtxType result_type(PtxType type, unsigned flags) {
    if (flags & WIDE_RESULT)
        return integer_type(2 * ptx_types[type].bits, domain_of(type) == SIGNED);
    if (flags & COUNT_RESULT)
        return PTX_U32;
    return flags & PREDICATE_RESULT ? PTX_PRED : type;
}

static void emit_row(Translation *t, unsigned flags, const char *expression) {
    PtxType type = t->current->opcode->types[0], result = result_type(type, flags);
    const char *values[2] = {0};
    for (unsigned half = 0; half < half_count(type); half++) {
        values[half] = expand(t, expression, half);
        if (domain_of(result) & REALS && !keeps_a_magnitude(t->current))
            values[half] = apply_ftz(t, type, values[half]);
        if (domain_of(result) & REALS)
            values[half] = apply_sat(t, type, values[half]);
        if (domain_of(result) == HALVES)
            values[half] = float_to_half(t, type, values[half], NULL);
    }

    emit_assignment(t, ptx_operand(t->current, 0), result,
                    values[1] ? pack_halves(t, values[0], values[1]) : values[0]);
}

static void check_subnormals(Translation *t) {
    const PtxInstruction *instruction = t->current;
    bool computes = ptx_is(instruction, "add") || ptx_is(instruction, "sub") || ptx_is(instruction, "mul") ||
                    ptx_is(instruction, "fma") || ptx_is(instruction, "div");
    bool needs_subnormals = computes && instruction->opcode->types[0] == PTX_F32 && !ptx_has(instruction, "ftz");
    if (needs_subnormals)
        reject_kernel(t, "this device takes subnormal floats for zero (it lacks CL_FP_DENORM); compile with -ftz=true, "
                         "under which NVIDIA's GPUs do so too");
}

void emit_arithmetic(Translation *t) {
    const char *key = key_of(t);
    PtxType type = t->current->opcode->types[0];
    if (t->target->lacks_subnormals)
        check_subnormals(t);

    for (size_t i = 0; i < COUNT(operations); i++) {
        if (key[0] != operations[i].key[0] || !equal(key, operations[i].key) || !row_fits(t, operations[i].flags))
            continue;

        bool is_unusual = domain_of(type) == HALVES || ptx_has(t->current, "ftz") || ptx_has(t->current, "sat");
        if (t->target->has_inline_ptx && (operations[i].flags & NATIVE || is_unusual))
            emit_inline_ptx(t, t->current->opcode->text, NULL);
        else
            emit_row(t, operations[i].flags, operations[i].expression);
        return;
    }

    reject_instruction(t);
}

/* add.cc, addc, and their kin for sub and mad. */
void emit_carry_arithmetic(Translation *t) {
    const PtxInstruction *instruction = t->current;
    const char *name = instruction->opcode->name;
    bool multiplies = name[0] == 'm', takes_carry = name[3] == 'c';
    unsigned count = 3 + multiplies + takes_carry;
    PtxType type = instruction->opcode->types[0], bits = integer_type(ptx_types[type].bits, false);
    if (!(domain_of(type) & INTEGERS) || ptx_types[type].bits < 32)
        reject_instruction(t);
    if (!check_operands(t, count, count, multiplies ? "cc lo hi" : "cc"))
        return;

    const char *first = read_source(t, 1, bits);
    if (multiplies && ptx_has(instruction, "hi"))
        first = code_format(t, "mul_hi(%s, %s)", read_source(t, 1, type), read_source(t, 2, type));
    else if (multiplies)
        first = code_format(t, "%s * %s", first, read_source(t, 2, bits));

    char sign = name[0] == 's' ? '-' : '+';
    const char *carry = takes_carry ? read_source(t, count - 1, PTX_PRED) : "0";
    emit_line(t, "{");
    emit_line(t, "%s first = %s, partial = first %c %s, total = partial %c %s;", opencl_type(t, bits), first, sign,
              read_source(t, 2 + multiplies, bits), sign, carry);

    const PtxOperand *result = &instruction->operands[0];
    emit_assignment(t, result->kind == PTX_PAIR ? &result->items[0] : result, bits, "total");
    if (result->kind == PTX_PAIR)
        emit_assignment(t, &result->items[1], PTX_PRED,
                        sign == '+' ? "partial < first || total < partial" : "partial > first || total > partial");
    emit_line(t, "}");
}

/* dp4a and dp2a. */
void emit_dot_product(Translation *t) {
    const PtxType *types = t->current->opcode->types;
    if (!check_operands(t, 4, 4, "lo hi"))
        return;

    unsigned terms = ptx_is(t->current, "dp4a") ? 4 : 2, width = 32 / terms;
    unsigned skipped = ptx_has(t->current, "hi") ? 2 : 0;
    const char *sum = read_source(t, 3, PTX_U32);
    for (unsigned i = 0; i < terms; i++)
        sum = code_format(t, "%s + (%s)(%s >> %u) * (%s)(%s >> %u)", sum,
                          opencl_type(t, integer_type(width, types[0] == PTX_S32)), read_source(t, 1, PTX_U32),
                          width * i, opencl_type(t, integer_type(8, types[1] == PTX_S32)), read_source(t, 2, PTX_U32),
                          8 * (i + skipped));
    emit_assignment(t, ptx_operand(t->current, 0), PTX_U32, sum);
}
