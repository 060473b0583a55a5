#include "explain/code/operation.h"

typedef struct {
    const char *name;
    unsigned meaning;
} Word;

/* clang-format off */
static const Word opcodes[] = {
    {"mov", OP_MOVE}, {"cvta", OP_TO_GENERIC}, {"isspacep", OP_IS_IN_SPACE}, {"cvt", OP_CONVERT},
    {"setp", OP_COMPARE}, {"set", OP_COMPARE}, {"selp", OP_SELECT},
    {"add", OP_ADD}, {"sub", OP_SUBTRACT}, {"mul", OP_MULTIPLY}, {"mul24", OP_MULTIPLY}, {"mad", OP_MULTIPLY_ADD},
    {"mad24", OP_MULTIPLY_ADD}, {"fma", OP_MULTIPLY_ADD}, {"div", OP_DIVIDE}, {"rem", OP_REMAINDER},
    {"min", OP_MIN}, {"max", OP_MAX}, {"abs", OP_ABS}, {"neg", OP_NEGATE},
    {"and", OP_AND}, {"or", OP_OR}, {"xor", OP_XOR}, {"not", OP_NOT}, {"lop3", OP_LOGIC},
    {"shl", OP_SHIFT_LEFT}, {"shr", OP_SHIFT_RIGHT}, {"shf", OP_FUNNEL}, {"bfe", OP_EXTRACT}, {"bfi", OP_INSERT},
    {"prmt", OP_PERMUTE}, {"popc", OP_POPULATION}, {"clz", OP_LEADING_ZEROS}, {"bfind", OP_FIND_BIT},
    {"brev", OP_REVERSE},
    {"rcp", OP_RECIPROCAL}, {"sqrt", OP_ROOT}, {"rsqrt", OP_RECIPROCAL_ROOT}, {"ex2", OP_EXP2}, {"lg2", OP_LOG2},
    {"sin", OP_SINE}, {"cos", OP_COSINE}, {"tanh", OP_TANH}, {"copysign", OP_COPY_SIGN},
    {"shfl", OP_SHUFFLE}, {"vote", OP_VOTE}, {"activemask", OP_ACTIVE_MASK}, {"match", OP_MATCH}, {"elect", OP_ELECT},
    {"redux", OP_WARP_REDUCE},
    {"ld", OP_LOAD}, {"ldu", OP_LOAD}, {"st", OP_STORE}, {"atom", OP_ATOMIC}, {"red", OP_ATOMIC},
    {"ldmatrix", OP_MATRIX_ROWS}, {"stmatrix", OP_MATRIX_ROWS},
    {"tex", OP_HIDDEN_ACCESS}, {"tld4", OP_HIDDEN_ACCESS}, {"suld", OP_HIDDEN_ACCESS}, {"sust", OP_HIDDEN_ACCESS},
    {"bar", OP_BARRIER}, {"barrier", OP_BARRIER}, {"call", OP_CALL}, {NULL},
};

static const Word combinations[] = {
    {"add", OP_ADD}, {"min", OP_MIN}, {"max", OP_MAX}, {"and", OP_AND}, {"or", OP_OR}, {"xor", OP_XOR},
    {"exch", OP_MOVE}, {NULL},
};

static const Word comparisons[] = {
    {"eq", IS_EQUAL}, {"ne", IS_LESS | IS_GREATER}, {"lt", IS_LESS}, {"le", IS_LESS | IS_EQUAL}, {"gt", IS_GREATER},
    {"ge", IS_GREATER | IS_EQUAL}, {"lo", IS_LESS}, {"ls", IS_LESS | IS_EQUAL}, {"hi", IS_GREATER},
    {"hs", IS_GREATER | IS_EQUAL}, {"equ", IS_UNORDERED | IS_EQUAL}, {"neu", IS_UNORDERED | IS_LESS | IS_GREATER},
    {"ltu", IS_UNORDERED | IS_LESS}, {"leu", IS_UNORDERED | IS_LESS | IS_EQUAL}, {"gtu", IS_UNORDERED | IS_GREATER},
    {"geu", IS_UNORDERED | IS_GREATER | IS_EQUAL}, {"num", IS_LESS | IS_EQUAL | IS_GREATER}, {"nan", IS_UNORDERED},
    {NULL},
};
/* clang-format on */

static unsigned meaning_of_modifier(const PtxInstruction *instruction, const Word *words) {
    while (words->name && !ptx_has(instruction, words->name))
        words++;
    return words->meaning;
}

/* Those whose name alone does not say what they do. */
static Opcode special_opcode(const PtxInstruction *instruction, Opcode by_name) {
    if (ptx_is(instruction, "cvta") && ptx_has(instruction, "to"))
        return OP_FROM_GENERIC;
    if (ptx_is(instruction, "mbarrier") && (ptx_has(instruction, "try_wait") || ptx_has(instruction, "test_wait")))
        return OP_WAIT;
    if (ptx_is(instruction, "wmma") && !ptx_has(instruction, "mma"))
        return OP_FRAGMENT;

    bool copies = ptx_is(instruction, "cp") && instruction->count >= 2;
    if (copies && ptx_has(instruction, "bulk"))
        return OP_HIDDEN_ACCESS;
    if (copies && instruction->operands[1].kind == PTX_ADDRESS && instruction->operands[0].kind == PTX_ADDRESS)
        return OP_ASYNC_COPY;

    if (by_name == OP_BARRIER && (ptx_has(instruction, "warp") || ptx_has(instruction, "arrive")))
        return OP_UNKNOWN;
    if (by_name == OP_CONVERT && (!instruction->opcode->types[1] || ptx_has(instruction, "pack")))
        return OP_UNKNOWN;
    bool saturates_integers = ptx_has(instruction, "sat") && !ptx_is_real(instruction->opcode->types[0]) &&
                              !ptx_is_real(instruction->opcode->types[1]);
    if (saturates_integers || (ends_with(instruction->opcode->name, "24") && ptx_has(instruction, "hi")))
        return OP_UNKNOWN;
    if (by_name == OP_PERMUTE && instruction->opcode->modifiers.count)
        return OP_UNKNOWN;
    return by_name;
}

Operation operation_of(const PtxInstruction *instruction) {
    const Word *word = opcodes;
    while (word->name && !ptx_is(instruction, word->name))
        word++;

    Operation operation = {.opcode = special_opcode(instruction, word->meaning), .type = instruction->opcode->types[0]};
    if (opcode_is_access(operation.opcode) && !ptx_address(instruction))
        operation.opcode = OP_UNKNOWN;

    bool has_two_types = operation.opcode == OP_CONVERT || ptx_is(instruction, "set");
    if (has_two_types)
        operation.type = instruction->opcode->types[1];

    operation.inner = meaning_of_modifier(instruction, combinations);
    operation.outcomes = meaning_of_modifier(instruction, comparisons);
    operation.is_high = ptx_has(instruction, "hi");
    operation.is_wide = ptx_has(instruction, "wide");
    operation.is_store = operation.opcode == OP_STORE || operation.opcode == OP_ATOMIC ||
                         ptx_is(instruction, "stmatrix") || ptx_has(instruction, "store");
    return operation;
}
