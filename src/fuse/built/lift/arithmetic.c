/* Instructions that compute. Integer arithmetic that indexes are made of becomes sums and quotients. Everything else is
 * kept as the very instruction, so that it gives the same bits. */
#include <string.h>

#include "fuse/built/lift/lifter.h"

/* Returns the result, or NULL to keep the instruction as it is. */
typedef const Term *IntegerRule(Lifter *lifter, PtxType type);

static const PtxOperand *operand(const Lifter *lifter, unsigned index) {
    return ptx_operand(lifter->instruction, index);
}

static const Term *loose_operand(Lifter *lifter, unsigned index, PtxType type) {
    return lifter_read(lifter, operand(lifter, index), type);
}

static const Term *exact_operand(Lifter *lifter, unsigned index, PtxType type) {
    return lifter_read_exactly(lifter, operand(lifter, index), type);
}

static bool has(const Lifter *lifter, const char *modifier) {
    return ptx_has(lifter->instruction, modifier);
}

/* Whether the exact value of an operand is also what the type makes of it. */
static bool is_as_typed(Lifter *lifter, const Term *exact, PtxType type) {
    return ptx_types[type].kind != 'u' || term_range(lifter->pool, exact).low >= 0;
}

/* Instructions that are kept */

static char constraint_of(PtxType type) {
    if (type == PTX_PRED)
        return 'p';
    if (type == PTX_F32 || type == PTX_F64)
        return type == PTX_F32 ? 'f' : 'd';
    if (ptx_types[type].bits == 64)
        return 'l';
    return ptx_types[type].bits == 32 ? 'r' : 'h';
}

static double issue_slots(const char *opcode, const char *types) {
    bool is_double = strchr(types, 'd');
    bool is_iterative = starts_with(opcode, "div") || starts_with(opcode, "sqrt") || starts_with(opcode, "rcp") ||
                        starts_with(opcode, "rem");
    if (is_iterative && !strstr(opcode, "approx"))
        return is_double ? 28 : 10;
    return is_double || is_iterative ? 2 : 1;
}

PureOperation *lifter_operation(Lifter *lifter, const char *opcode, const PtxType *types, unsigned count) {
    LiftedSequence *lifted = lifter->lifted;
    PureOperation *operation = map_get(&lifted->operations, opcode);
    if (!operation) {
        operation = NEW(lifted->arena, PureOperation);
        operation->opcode = arena_strdup(lifted->arena, opcode);
        for (unsigned i = 0; i <= count; i++)
            operation->types[i] = constraint_of(types[i]);
        operation->slots = issue_slots(opcode, operation->types);
        map_put(lifted->arena, &lifted->operations, operation->opcode, operation);
    }

    if (strlen(operation->types) != count + 1)
        lifter_refuse(lifter, "it uses %s with different numbers of operands", opcode);
    return operation;
}

const Term *lifter_instruction(Lifter *lifter, const char *opcode, const PtxType *types, const Term **operands,
                               unsigned count) {
    const PureOperation *operation = lifter_operation(lifter, opcode, types, count);
    unsigned bits = MAX(ptx_types[types[0]].bits, 16);
    return term_intern(lifter->pool,
                       (Term){TERM_INSTRUCTION, sort_of_type(types[0]), bits, 0, operation, count, operands});
}

/* A letter for the result and each operand: t is the instruction's first type, s its second, w the first made twice as
 * wide, u is .u32, and p a predicate. */
static const struct {
    const char *names, *signature;
} kept_instructions[] = {
    {" neg abs not cnot sqrt rsqrt rcp sin cos ex2 lg2 tanh brev ", "tt"},
    {" add sub mul div rem min max and or xor copysign mul24 ", "ttt"},
    {" fma mad mad24 sad prmt ", "tttt"},
    {" shl shr ", "ttu"},
    {" shf ", "tttu"},
    {" bfe ", "ttuu"},
    {" bfi ", "tttuu"},
    {" popc clz bfind ", "ut"},
    {" testp ", "pt"},
    {" cvt ", "ts"},
};

static PtxType widened(PtxType type) {
    return type + 1;
}

static const char *signature_of(Lifter *lifter) {
    const char *name = arena_format(lifter->scratch, " %s ", lifter->instruction->opcode->name);
    if (has(lifter, "wide"))
        return ptx_is(lifter->instruction, "mad") ? "wttw" : "wtt";

    for (size_t i = 0; i < COUNT(kept_instructions); i++)
        if (strstr(kept_instructions[i].names, name))
            return kept_instructions[i].signature;
    return NULL;
}

static PtxType type_by_letter(const PtxOpcode *opcode, char letter) {
    switch (letter) {
    case 't':
        return opcode->types[0];
    case 's':
        return opcode->types[1];
    case 'w':
        return widened(opcode->types[0]);
    default:
        return letter == 'p' ? PTX_PRED : PTX_U32;
    }
}

static void refuse_instruction(Lifter *lifter) {
    const PtxInstruction *instruction = lifter->instruction;
    if (ptx_is(instruction, "vote") || ptx_is(instruction, "redux") || ptx_is(instruction, "match"))
        lifter_refuse(lifter, "its threads work together (%s)", instruction->opcode->text);
    else
        lifter_refuse(lifter, "it uses %s, which is not supported", instruction->opcode->text);
}

static const Term *keep_instruction(Lifter *lifter, const char *opcode) {
    const char *signature = signature_of(lifter);
    unsigned count = lifter->instruction->count;
    if (!signature || strlen(signature) != count) {
        refuse_instruction(lifter);
        return NULL;
    }

    PtxType types[MOST_TERM_OPERANDS + 1];
    const Term *operands[MOST_TERM_OPERANDS + 1];
    for (unsigned i = 0; i < count; i++) {
        types[i] = type_by_letter(lifter->instruction->opcode, signature[i]);
        if (!types[i] || ptx_types[types[i]].bits > 64 || ptx_types[types[i]].bits == 8)
            refuse_instruction(lifter);
        if (i)
            operands[i] = loose_operand(lifter, i, types[i]);
    }
    return lifter_instruction(lifter, opcode, types, operands + 1, count - 1);
}

/* Floating point */

static const Term *float_instruction(Lifter *lifter, const char *name, PtxType type, const Term **operands,
                                     unsigned count) {
    const char *opcode = arena_format(lifter->scratch, "%s.%s", name, ptx_types[type].name);
    return lifter_instruction(lifter, opcode, (PtxType[]){type, type, type, type}, operands, count);
}

static const Term *negated(Lifter *lifter, const Term *value, PtxType type) {
    return float_instruction(lifter, "neg", type, &value, 1);
}

static bool is_instruction(const Term *term, const char *prefix) {
    return term->kind == TERM_INSTRUCTION && starts_with(term->operation->opcode, prefix);
}

static const Term *contracted_sum(Lifter *lifter, PtxType type, Contraction contraction) {
    bool is_first = contraction == CONTRACTS_FIRST, subtracts = ptx_is(lifter->instruction, "sub");
    const Term *product = loose_operand(lifter, is_first ? 1 : 2, type),
               *addend = loose_operand(lifter, is_first ? 2 : 1, type);
    bool negates_product = subtracts && !is_first;
    for (; is_instruction(product, "neg"); product = product->operands[0])
        negates_product = !negates_product;
    if (!is_instruction(product, "mul"))
        return NULL;

    const Term *operands[] = {product->operands[0], product->operands[1], addend};
    if (negates_product)
        operands[0] = negated(lifter, operands[0], type);
    if (subtracts && is_first)
        operands[2] = negated(lifter, addend, type);

    const char *name =
        arena_format(lifter->scratch, "fma.rn%s%s", has(lifter, "ftz") ? ".ftz" : "", has(lifter, "sat") ? ".sat" : "");
    return float_instruction(lifter, name, type, operands, 3);
}

static const Term *float_arithmetic(Lifter *lifter, PtxType type) {
    const PtxInstruction *instruction = lifter->instruction;
    const char *opcode = instruction->opcode->text, *name = instruction->opcode->name;
    Contraction contraction = CONTRACTS_NOTHING;
    if (lifter->frame->contractions)
        contraction = lifter->frame->contractions[instruction - lifter->frame->function->instructions.items];

    const Term *fused = contraction == CONTRACTS_FIRST || contraction == CONTRACTS_SECOND
                            ? contracted_sum(lifter, type, contraction)
                            : NULL;
    if (fused)
        return fused;

    bool may_contract = ptx_is(instruction, "add") || ptx_is(instruction, "sub") || ptx_is(instruction, "mul");
    bool has_rounding = has(lifter, "rn") || has(lifter, "rz") || has(lifter, "rm") || has(lifter, "rp");
    if (may_contract && !has_rounding && contraction != CONTRACTS_UNKNOWN)
        opcode = arena_format(lifter->scratch, "%s.rn%s", name, opcode + strlen(name));
    return keep_instruction(lifter, opcode);
}

/* Integers */

static const Term *integer_sum(Lifter *lifter, PtxType type) {
    if (has(lifter, "sat"))
        return NULL;
    int64_t sign = ptx_is(lifter->instruction, "sub") ? -1 : 1;
    return term_add_scaled(lifter->pool, loose_operand(lifter, 1, type), sign, loose_operand(lifter, 2, type));
}

static const Term *integer_product(Lifter *lifter, PtxType type) {
    TermPool *pool = lifter->pool;
    const Term *a = loose_operand(lifter, 1, type), *b = loose_operand(lifter, 2, type);
    if ((a->kind != TERM_CONSTANT && b->kind != TERM_CONSTANT) || has(lifter, "sat"))
        return NULL;

    unsigned constant_at = b->kind == TERM_CONSTANT ? 2 : 1, bits = ptx_types[type].bits;
    const Term *factor = exact_operand(lifter, constant_at, type), *other = constant_at == 2 ? a : b;
    if (has(lifter, "lo"))
        factor = term_wrap(pool, factor, bits, true);
    else
        other = exact_operand(lifter, 3 - constant_at, type);

    const Term *product = term_scaled(pool, factor->value, other);
    if (has(lifter, "hi")) {
        if (bits == 64 || !range_is_bounded(term_range(pool, product)))
            return NULL;
        product = term_quotient(pool, product, INT64_C(1) << bits);
    }

    if (!ptx_is(lifter->instruction, "mad"))
        return product;
    return term_add_scaled(pool, product, 1, loose_operand(lifter, 3, has(lifter, "wide") ? widened(type) : type));
}

static const Term *integer_division(Lifter *lifter, PtxType type) {
    const Term *dividend = exact_operand(lifter, 1, type), *divisor = exact_operand(lifter, 2, type);
    if (divisor->kind != TERM_CONSTANT || divisor->value <= 0 || term_range(lifter->pool, dividend).low < 0)
        return NULL;

    if (ptx_is(lifter->instruction, "rem"))
        return term_remainder(lifter->pool, dividend, divisor->value);
    return term_quotient(lifter->pool, dividend, divisor->value);
}

static const Term *integer_shift(Lifter *lifter, PtxType type) {
    const Term *count = exact_operand(lifter, 2, PTX_U32);
    if (count->kind != TERM_CONSTANT || count->value >= MIN(ptx_types[type].bits, 61))
        return NULL;

    int64_t power = INT64_C(1) << count->value;
    if (ptx_is(lifter->instruction, "shl"))
        return term_scaled(lifter->pool, power, loose_operand(lifter, 1, type));

    bool is_signed = ptx_types[type].kind == 's';
    const Term *value = term_wrap(lifter->pool, loose_operand(lifter, 1, type), ptx_types[type].bits, is_signed);
    if (!is_signed && term_range(lifter->pool, value).low < 0)
        return NULL;
    return term_quotient(lifter->pool, value, power);
}

static const Term *integer_negation(Lifter *lifter, PtxType type) {
    const Term *negative = term_scaled(lifter->pool, -1, loose_operand(lifter, 1, type));
    return ptx_is(lifter->instruction, "not") ? term_plus(lifter->pool, negative, -1) : negative;
}

static const Term *integer_magnitude(Lifter *lifter, PtxType type) {
    const Term *value = exact_operand(lifter, 1, type);
    return term_select(lifter->pool, term_is_negative(lifter->pool, value), term_scaled(lifter->pool, -1, value),
                       value);
}

/* NULL where the difference of the two could overflow. */
static const Term *is_less(Lifter *lifter, const Term *a, const Term *b, PtxType type) {
    const Term *difference = term_add_scaled(lifter->pool, a, -1, b);
    bool is_bounded = range_is_bounded(term_range(lifter->pool, a)) && range_is_bounded(term_range(lifter->pool, b));
    if (!is_bounded || !range_is_bounded(term_range(lifter->pool, difference)))
        return NULL;

    TermPool *pool = lifter->pool;
    const Term *is_smaller = term_is_negative(pool, difference);
    if (is_as_typed(lifter, a, type) && is_as_typed(lifter, b, type))
        return is_smaller;

    /* As unsigned numbers of 64 bits, the negative ones lie above all others. */
    const Term *b_is_high = term_is_negative(pool, b);
    return term_select(pool, term_is_negative(pool, a), term_and(pool, b_is_high, is_smaller),
                       term_or(pool, b_is_high, is_smaller));
}

static const Term *integer_extreme(Lifter *lifter, PtxType type) {
    const Term *a = exact_operand(lifter, 1, type), *b = exact_operand(lifter, 2, type),
               *a_is_less = is_less(lifter, a, b, type);
    if (!a_is_less || has(lifter, "relu"))
        return NULL;
    return ptx_is(lifter->instruction, "min") ? term_select(lifter->pool, a_is_less, a, b)
                                              : term_select(lifter->pool, a_is_less, b, a);
}

/* A mask of consecutive bits cuts a number by remainders. */
static const Term *integer_and(Lifter *lifter, PtxType type) {
    TermPool *pool = lifter->pool;
    const Term *value = loose_operand(lifter, 1, type), *mask = exact_operand(lifter, 2, type);
    if (value->kind == TERM_CONSTANT && mask->kind == TERM_CONSTANT)
        return term_integer(pool, value->value & mask->value);
    if (mask->kind != TERM_CONSTANT || !range_is_bounded(term_range(pool, value)) || value->has_float)
        return NULL;

    uint64_t bits = (uint64_t)mask->value, lowest = bits & -bits, above = bits + lowest;
    if (!bits || (above & (above - 1)) || lowest >> 60 || above >> 60)
        return NULL;

    const Term *below_top = above ? term_remainder(pool, value, (int64_t)above) : value;
    return term_add_scaled(pool, below_top, -1, term_remainder(pool, value, (int64_t)lowest));
}

static const Term *integer_or(Lifter *lifter, PtxType type) {
    return term_bit_or(lifter->pool, exact_operand(lifter, 1, type), exact_operand(lifter, 2, type));
}

static const Term *integer_xor(Lifter *lifter, PtxType type) {
    const Term *a = loose_operand(lifter, 1, type), *b = exact_operand(lifter, 2, type);
    if (a->kind == TERM_CONSTANT && b->kind == TERM_CONSTANT)
        return term_integer(lifter->pool, a->value ^ b->value);
    return term_is(b, -1) ? term_add_scaled(lifter->pool, b, -1, a) : NULL;
}

static const Term *integer_field(Lifter *lifter, PtxType type) {
    TermPool *pool = lifter->pool;
    const Term *first = exact_operand(lifter, 2, PTX_U32), *length = exact_operand(lifter, 3, PTX_U32);
    if (first->kind != TERM_CONSTANT || length->kind != TERM_CONSTANT || !length->value || length->value > 32)
        return NULL;
    if (first->value + length->value > MIN(ptx_types[type].bits, 60))
        return NULL;

    const Term *shifted = term_quotient(pool, loose_operand(lifter, 1, type), INT64_C(1) << first->value);
    return term_wrap(pool, shifted, (unsigned)length->value, ptx_types[type].kind == 's');
}

static const struct {
    const char *name;
    IntegerRule *rule;
} integer_rules[] = {
    {"add", integer_sum},      {"sub", integer_sum},      {"mul", integer_product},   {"mad", integer_product},
    {"div", integer_division}, {"rem", integer_division}, {"shl", integer_shift},     {"shr", integer_shift},
    {"neg", integer_negation}, {"not", integer_negation}, {"abs", integer_magnitude}, {"min", integer_extreme},
    {"max", integer_extreme},  {"and", integer_and},      {"or", integer_or},         {"xor", integer_xor},
    {"bfe", integer_field},
};

static const Term *integer_arithmetic(Lifter *lifter, PtxType type) {
    const Term *result = NULL;
    for (size_t i = 0; i < COUNT(integer_rules); i++)
        if (ptx_is(lifter->instruction, integer_rules[i].name))
            result = integer_rules[i].rule(lifter, type);
    return result ? result : keep_instruction(lifter, lifter->instruction->opcode->text);
}

/* Conversions and moves */

static const Term *convert(Lifter *lifter) {
    TermPool *pool = lifter->pool;
    PtxType to = lifter->instruction->opcode->types[0], from = lifter->instruction->opcode->types[1];
    bool is_between_integers = !ptx_is_real(to) && !ptx_is_real(from) && from && !has(lifter, "sat");

    const Term *result;
    if (!is_between_integers)
        result = keep_instruction(lifter, lifter->instruction->opcode->text);
    else
        result =
            ptx_types[to].bits > ptx_types[from].bits ? exact_operand(lifter, 1, from) : loose_operand(lifter, 1, from);

    /* The register may be wider than the result. */
    const PtxOperand *target = operand(lifter, 0);
    unsigned bits = ptx_types[to].bits;
    if (!result || result->sort != SORT_INTEGER || target->kind != PTX_REGISTER)
        return result;
    bool is_widened = ptx_types[lifter->frame->function->registers.items[target->index].type].bits > bits;
    return is_widened ? term_wrap(pool, result, bits, ptx_types[to].kind == 's') : result;
}

static PtxType unsigned_type(unsigned bits) {
    if (bits == 8)
        return PTX_U8;
    return bits == 16 ? PTX_U16 : PTX_U32;
}

static const Term *move(Lifter *lifter, PtxType type) {
    TermPool *pool = lifter->pool;
    const PtxOperand *target = operand(lifter, 0), *source = operand(lifter, 1);
    if (source->kind == PTX_VECTOR) {
        unsigned bits = ptx_types[type].bits / source->count;
        const Term *packed = term_integer(pool, 0);
        for (unsigned i = 0; i < source->count; i++)
            packed = term_add_scaled(pool, packed, INT64_C(1) << i * bits,
                                     lifter_read_exactly(lifter, &source->items[i], unsigned_type(bits)));
        return packed;
    }

    /* A move of bits keeps a float a float. */
    if (target->kind != PTX_VECTOR) {
        const Term *held = source->kind == PTX_REGISTER && !source->value && !source->negated
                               ? lifter->state->values[source->index]
                               : NULL;
        return held ? held : loose_operand(lifter, 1, type);
    }

    const Term *packed = loose_operand(lifter, 1, type);
    for (unsigned i = 0; i < target->count; i++)
        lifter_write(lifter, &target->items[i],
                     term_quotient(pool, packed, INT64_C(1) << i * ptx_types[type].bits / target->count));
    return NULL;
}

/* Conditions */

static const Term *combine_truths(Lifter *lifter, const char *how, const Term *a, const Term *b) {
    if (equal(how, "and"))
        return term_and(lifter->pool, a, b);
    if (equal(how, "or"))
        return term_or(lifter->pool, a, b);
    return term_select(lifter->pool, a, term_not(lifter->pool, b), b);
}

static const Term *compare_integers(Lifter *lifter, const char *relation, PtxType type) {
    static const struct {
        const char *name, *unsigned_name;
        bool swaps, negates;
    } orders[] = {
        {"lt", "lo", false, false}, {"gt", "hi", true, false}, {"ge", "hs", false, true}, {"le", "ls", true, true}};

    TermPool *pool = lifter->pool;
    const Term *a = exact_operand(lifter, 1, type), *b = exact_operand(lifter, 2, type);
    for (size_t i = 0; i < COUNT(orders); i++) {
        if (!equal(relation, orders[i].name) && !equal(relation, orders[i].unsigned_name))
            continue;

        const Term *less = orders[i].swaps ? is_less(lifter, b, a, type) : is_less(lifter, a, b, type);
        return less && orders[i].negates ? term_not(pool, less) : less;
    }

    const Term *are_equal = term_is_zero(pool, term_add_scaled(pool, a, -1, b));
    return equal(relation, "ne") ? term_not(pool, are_equal) : are_equal;
}

static void set_predicate(Lifter *lifter, PtxType type) {
    const Strings *modifiers = &lifter->instruction->opcode->modifiers;
    const char *relation = modifiers->count ? modifiers->items[0] : "";
    const Term *holds = ptx_is_real(type) ? NULL : compare_integers(lifter, relation, type);
    if (!holds) {
        const Term *operands[] = {loose_operand(lifter, 1, type), loose_operand(lifter, 2, type)};
        const char *opcode = arena_format(lifter->scratch, "setp.%s%s.%s", relation, has(lifter, "ftz") ? ".ftz" : "",
                                          ptx_types[type].name);
        holds = lifter_instruction(lifter, opcode, (PtxType[]){PTX_PRED, type, type}, operands, 2);
    }

    const Term *results[] = {holds, term_not(lifter->pool, holds)};
    for (size_t i = 0; lifter->instruction->count == 4 && modifiers->count > 1 && i < 2; i++)
        results[i] = combine_truths(lifter, modifiers->items[1], results[i], loose_operand(lifter, 3, PTX_PRED));

    const PtxOperand *target = operand(lifter, 0);
    for (unsigned i = 0; i < (target->kind == PTX_PAIR ? 2 : 1); i++)
        lifter_write(lifter, target->kind == PTX_PAIR ? &target->items[i] : target, results[i]);
}

/* NULL if the results are written already, or there is an obstacle. */
static const Term *compute(Lifter *lifter, PtxType type) {
    const PtxInstruction *instruction = lifter->instruction;
    if (ptx_is(instruction, "mov"))
        return move(lifter, type);
    if (ptx_is(instruction, "cvta"))
        return loose_operand(lifter, 1, type);
    if (ptx_is(instruction, "cvt"))
        return convert(lifter);
    if (ptx_is(instruction, "selp"))
        return term_select(lifter->pool, loose_operand(lifter, 3, PTX_PRED), loose_operand(lifter, 1, type),
                           loose_operand(lifter, 2, type));

    if (ptx_is(instruction, "setp")) {
        set_predicate(lifter, type);
        return NULL;
    }

    if (type == PTX_PRED && ptx_is(instruction, "not"))
        return term_not(lifter->pool, loose_operand(lifter, 1, type));
    if (type == PTX_PRED)
        return combine_truths(lifter, instruction->opcode->name, loose_operand(lifter, 1, type),
                              loose_operand(lifter, 2, type));
    return ptx_is_real(type) ? float_arithmetic(lifter, type) : integer_arithmetic(lifter, type);
}

void lift_arithmetic(Lifter *lifter) {
    const PtxInstruction *instruction = lifter->instruction;
    const PtxType *types = instruction->opcode->types;
    bool has_odd_type =
        !types[0] || types[0] == PTX_B128 || ptx_types[types[0]].kind == 'h' || ptx_types[types[1]].kind == 'h';
    if (has_odd_type || ptx_is(instruction, "vote")) {
        refuse_instruction(lifter);
        return;
    }

    const Term *result = compute(lifter, types[0]);
    if (result)
        lifter_write(lifter, operand(lifter, 0), result);
}
