/* setp, set and slct. */
#include "translate/emit/instructions.h"

static const struct {
    const char *name, *pattern;
} comparisons[] = {
    {"eq", "%1$s == %2$s"},
    {"ne", "%1$s != %2$s"},
    {"lt", "%1$s < %2$s"},
    {"le", "%1$s <= %2$s"},
    {"gt", "%1$s > %2$s"},
    {"ge", "%1$s >= %2$s"},
    {"lo", "%1$s < %2$s"},
    {"ls", "%1$s <= %2$s"},
    {"hi", "%1$s > %2$s"},
    {"hs", "%1$s >= %2$s"},
    {"equ", "!(%1$s < %2$s || %1$s > %2$s)"},
    {"neu", "%1$s != %2$s"},
    {"ltu", "!(%1$s >= %2$s)"},
    {"leu", "!(%1$s > %2$s)"},
    {"gtu", "!(%1$s <= %2$s)"},
    {"geu", "!(%1$s < %2$s)"},
    {"num", "%1$s == %1$s && %2$s == %2$s"},
    {"nan", "%1$s != %1$s || %2$s != %2$s"},
};

static const char *compare(Translation *t, PtxType type, unsigned half) {
    const char *a = read_real_source(t, 1, type, half), *b = read_real_source(t, 2, type, half);
    if (ptx_has(t->current, "ne") && ptx_is_real(type))
        return code_format(t, "%s < %s || %s > %s", a, b, a, b); /* false for NaN, unlike C's != */

    for (size_t i = 0; i < COUNT(comparisons); i++)
        if (ptx_has(t->current, comparisons[i].name))
            return code_format(t, comparisons[i].pattern, a, b);
    reject_instruction(t);
    return "";
}

static const char *combiner(const PtxInstruction *instruction) {
    if (ptx_has(instruction, "and"))
        return "&&";
    if (ptx_has(instruction, "or"))
        return "||";
    return ptx_has(instruction, "xor") ? "!=" : NULL;
}

static const char *combined(Translation *t, const char *condition) {
    const char *symbol = combiner(t->current);
    return symbol ? code_format(t, "(%s) %s %s", condition, symbol, read_source(t, 3, PTX_PRED)) : condition;
}

static void emit_predicates(Translation *t) {
    PtxType type = t->current->opcode->types[0];
    const PtxOperand *result = ptx_operand(t->current, 0);
    const char *first = compare(t, type, 0);
    if (result->kind != PTX_PAIR) {
        emit_assignment(t, result, PTX_PRED, combined(t, first));
        return;
    }

    const char *second = half_count(type) == 2 ? compare(t, type, 1) : code_format(t, "!(%s)", first);
    emit_line(t, "{");
    emit_line(t, "bool first = %s, second = %s;", combined(t, first), combined(t, second));
    emit_assignment(t, &result->items[0], PTX_PRED, "first");
    emit_assignment(t, &result->items[1], PTX_PRED, "second");
    emit_line(t, "}");
}

static void emit_set(Translation *t) {
    static const char *const ones[PTX_TYPE_COUNT] = {[PTX_F32] = "1.0f",
                                                     [PTX_F16] = "0x3c00",
                                                     [PTX_F16X2] = "0x3c00",
                                                     [PTX_BF16] = "0x3f80",
                                                     [PTX_BF16X2] = "0x3f80"};
    const PtxType *types = t->current->opcode->types;
    const char *one = ones[types[0]];
    if (!one)
        one = half_count(types[1]) == 2 ? "0xffff" : "-1";

    const char *values[2] = {0};
    for (unsigned half = 0; half < half_count(types[1]); half++)
        values[half] = code_format(t, "((%s) ? %s : 0)", combined(t, compare(t, types[1], half)), one);
    emit_assignment(t, ptx_operand(t->current, 0), types[0],
                    values[1] ? pack_halves(t, values[0], values[1]) : values[0]);
}

void emit_comparison(Translation *t) {
    const PtxInstruction *instruction = t->current;
    const PtxType *types = instruction->opcode->types;
    unsigned count = 3 + (combiner(instruction) || ptx_is(instruction, "slct"));
    if (!check_operands(t, count, count,
                        "eq ne lt le gt ge lo ls hi hs equ neu ltu leu gtu geu num nan and or xor ftz"))
        return;

    if (t->target->has_inline_ptx && (ptx_has(instruction, "ftz") || ptx_types[types[0]].kind == 'h'))
        emit_inline_ptx(t, instruction->opcode->text, NULL);
    else if (ptx_is(instruction, "setp"))
        emit_predicates(t);
    else if (ptx_is(instruction, "set"))
        emit_set(t);
    else
        emit_assignment(t, ptx_operand(instruction, 0), types[0],
                        code_format(t, "%s >= 0 ? %s : %s", read_real_source(t, 3, types[1], 0),
                                    read_source(t, 1, types[0]), read_source(t, 2, types[0])));
}
