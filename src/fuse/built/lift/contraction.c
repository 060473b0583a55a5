/* Which products NVIDIA's assembler fuses into sums. The new kernels spell out every rounding, so they must make the
 * same choices; a check of the bits holds them to it.
 *
 * The rules were found by assembling small kernels. A product with no rounding mode is fused only if every use of it,
 * through negations, is a sum with no rounding mode in the same basic block. An exact division, reciprocal or square
 * root ends a block. Products with one use go first, and of two in one sum the first operand. */
#include "fuse/built/lift/lifter.h"

enum { MOST_PRODUCT_USES = 32 };

typedef struct {
    unsigned count;
    struct {
        unsigned instruction;
        Contraction operand;
    } items[MOST_PRODUCT_USES];
} ProductUses;

static bool is_unrounded(const PtxInstruction *instruction, const char *name) {
    PtxType type = instruction->opcode->types[0];
    if (!ptx_is(instruction, name) || (type != PTX_F32 && type != PTX_F64))
        return false;
    return !ptx_has(instruction, "rn") && !ptx_has(instruction, "rz") && !ptx_has(instruction, "rm") &&
           !ptx_has(instruction, "rp");
}

static bool is_unrounded_sum(const PtxInstruction *instruction) {
    return is_unrounded(instruction, "add") || is_unrounded(instruction, "sub");
}

static bool is_approximate(const PtxInstruction *instruction) {
    return ptx_has(instruction, "approx") || ptx_has(instruction, "full");
}

static bool ends_block(const PtxInstruction *instruction) {
    bool has_slow_path = ptx_is(instruction, "div") || ptx_is(instruction, "sqrt") || ptx_is(instruction, "rcp");
    if (has_slow_path && ptx_is_real(instruction->opcode->types[0]))
        return !is_approximate(instruction);
    return ptx_is(instruction, "call");
}

/* By instruction, equal for those that the assembler sees in one basic block. */
static unsigned *number_blocks(Arena *arena, const PtxFlow *flow) {
    unsigned *numbers = NEW_ARRAY(arena, unsigned, flow->code.instruction_count + 1);
    unsigned *at_end = NEW_ARRAY(arena, unsigned, flow->blocks.count), count = 0;
    for (unsigned b = 0; b < flow->blocks.count; b++) {
        const PtxBlock *block = &flow->blocks.items[b];
        unsigned before = block->predecessors.count == 1 ? block->predecessors.items[0] : b;
        bool continues = before < b && flow->blocks.items[before].successors.count == 1;

        unsigned number = continues ? at_end[before] : ++count;
        for (unsigned i = block->first; i < block->end; i++) {
            if (ends_block(&flow->code.instructions[i]))
                number = ++count;
            numbers[i] = number;
        }
        at_end[b] = number;
    }
    return numbers;
}

static bool reads_register(const PtxInstruction *instruction, unsigned operand, unsigned reg) {
    return ptx_operand(instruction, operand)->kind == PTX_REGISTER && instruction->operands[operand].index == reg;
}

/* Returns whether all uses of the instruction's result can take a product. */
static bool collect_uses(const PtxFlow *flow, const unsigned *blocks, unsigned at, bool flushes, ProductUses *uses) {
    const PtxInstruction *source = &flow->code.instructions[at];
    if (source->guard || source->operands[0].kind != PTX_REGISTER)
        return false;

    unsigned reg = source->operands[0].index;
    if (flow->uses[reg].writers.count != 1)
        return false;

    LIST_EACH (reader, flow->uses[reg].readers) {
        const PtxInstruction *user = &flow->code.instructions[*reader];
        if (blocks[*reader] != blocks[at] || *reader <= at)
            return false;

        if (ptx_is(user, "neg") || ptx_is(user, "mov")) {
            if (!collect_uses(flow, blocks, *reader, flushes, uses))
                return false;
            continue;
        }

        bool is_first = reads_register(user, 1, reg), is_second = reads_register(user, 2, reg);
        if (!is_unrounded_sum(user) || is_first == is_second || ptx_has(user, "ftz") != flushes ||
            uses->count == MOST_PRODUCT_USES)
            return false;
        uses->items[uses->count].instruction = *reader;
        uses->items[uses->count++].operand = is_first ? CONTRACTS_FIRST : CONTRACTS_SECOND;
    }
    return uses->count > 0;
}

static bool product_uses(const PtxFlow *flow, const unsigned *blocks, unsigned at, ProductUses *uses) {
    const PtxInstruction *instruction = &flow->code.instructions[at];
    uses->count = 0;
    return blocks[at] && is_unrounded(instruction, "mul") && !ptx_has(instruction, "sat") &&
           collect_uses(flow, blocks, at, ptx_has(instruction, "ftz"), uses);
}

Contraction *find_contractions(Arena *arena, const PtxFlow *flow) {
    unsigned count = flow->code.instruction_count;
    Contraction *contractions = NEW_ARRAY(arena, Contraction, count + 1);
    const unsigned *blocks = number_blocks(arena, flow);
    ProductUses uses;

    for (unsigned at = 0; at < count; at++)
        if (product_uses(flow, blocks, at, &uses) && uses.count == 1 &&
            contractions[uses.items[0].instruction] != CONTRACTS_FIRST)
            contractions[uses.items[0].instruction] = uses.items[0].operand;

    for (unsigned at = 0; at < count; at++) {
        bool is_free = product_uses(flow, blocks, at, &uses) && uses.count > 1;
        for (unsigned i = 0; i < uses.count; i++)
            is_free &= contractions[uses.items[i].instruction] == CONTRACTS_NOTHING;
        for (unsigned i = 0; is_free && i < uses.count; i++)
            contractions[uses.items[i].instruction] = uses.items[i].operand;
    }

    for (unsigned at = 0; at < count; at++) {
        const PtxInstruction *instruction = &flow->code.instructions[at];
        uses.count = 0;
        bool is_division = blocks[at] && ptx_is(instruction, "div") && is_approximate(instruction);
        if (!is_division || !collect_uses(flow, blocks, at, ptx_has(instruction, "ftz"), &uses))
            continue;

        /* It ends in a product, and so goes before a product in the second operand. */
        bool goes_first = uses.count == 1 && uses.items[0].operand == CONTRACTS_FIRST;
        for (unsigned i = 0; i < uses.count; i++)
            if (goes_first || contractions[uses.items[i].instruction] == CONTRACTS_NOTHING)
                contractions[uses.items[i].instruction] = CONTRACTS_UNKNOWN;
    }
    return contractions;
}
