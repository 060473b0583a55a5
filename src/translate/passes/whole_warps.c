/* Which blocks the lanes of a warp reach together, even where the warps of a block go different ways, as after
 * `if (threadIdx.x < 32)`. There a device's sub-groups can serve warp operations, with no scheduler.
 *
 * This is the analysis of divergence once more, told of the instructions that make one value for a whole warp out of
 * the lanes' numbers. It needs rows that are whole warps, and the results of find_divergence. */
#include "translate/passes/passes.h"

enum { MAX_DEPTH = 8 };

/* The one instruction that gives an operand of `reader` its value, or NULL. */
static const PtxInstruction *definition_of(const Translation *t, const PtxInstruction *reader, unsigned index) {
    const PtxOperand *operand = ptx_operand(reader, index);
    if (operand->kind != PTX_REGISTER || t->registers.items[operand->index].writers.count != 1)
        return NULL;

    unsigned writer = t->registers.items[operand->index].writers.items[0];
    const PtxInstruction *definition = &t->code.items[writer];
    const PtxTypeInfo *type = &ptx_types[definition->opcode->types[0]];
    bool is_plain_integer = type->bits >= 32 && !ptx_is_real(definition->opcode->types[0]) &&
                            !ptx_has(definition, "sat") && !ptx_has(definition, "hi");
    if (!is_plain_integer || ptx_operand(definition, 0)->kind != PTX_REGISTER)
        return NULL;
    return ptx_dominates(&t->flow, t->effects[writer].block, t->effects[reader - t->code.items].block) ? definition
                                                                                                       : NULL;
}

static bool copies_special(const PtxInstruction *instruction, const char *name) {
    const PtxOperand *source = ptx_operand(instruction, 1);
    return ptx_is(instruction, "mov") && source->kind == PTX_SPECIAL && equal(source->name, name);
}

static bool copies_integer(const PtxInstruction *instruction) {
    return ptx_is(instruction, "mov") || (ptx_is(instruction, "cvt") && !ptx_is_real(instruction->opcode->types[1]));
}

static bool is_same_for_block(const Translation *t, const PtxOperand *operand) {
    return operand->kind == PTX_INTEGER ||
           (operand->kind == PTX_REGISTER && !t->registers.items[operand->index].varies);
}

static bool is_warp_multiple(const Translation *t, const PtxInstruction *reader, unsigned index, unsigned depth);

static bool multiplies_to_warps(const Translation *t, const PtxInstruction *product, unsigned depth) {
    if (!is_same_for_block(t, ptx_operand(product, 1)) || !is_same_for_block(t, ptx_operand(product, 2)))
        return false;
    return is_warp_multiple(t, product, 1, depth) || is_warp_multiple(t, product, 2, depth);
}

/* Whether an operand is a multiple of 32, and the same for all threads. */
static bool is_warp_multiple(const Translation *t, const PtxInstruction *reader, unsigned index, unsigned depth) {
    const PtxOperand *operand = ptx_operand(reader, index);
    if (operand->kind == PTX_INTEGER)
        return operand->value % 32 == 0;

    const PtxInstruction *definition = definition_of(t, reader, index);
    if (!definition || depth == MAX_DEPTH || !is_same_for_block(t, operand))
        return false;

    const PtxOperand *second = ptx_operand(definition, 2);
    if (ptx_is(definition, "shl"))
        return second->kind == PTX_INTEGER && second->value >= 5;
    if (ptx_is(definition, "mul"))
        return multiplies_to_warps(t, definition, depth + 1);
    if (copies_special(definition, "%ntid.x"))
        return true;
    return copies_integer(definition) && is_warp_multiple(t, definition, 1, depth + 1);
}

/* Whether an operand is the lane's number plus a multiple of 32 that the whole warp has. */
static bool counts_lanes(const Translation *t, const PtxInstruction *reader, unsigned index, unsigned depth) {
    const PtxInstruction *definition = definition_of(t, reader, index);
    if (!definition || depth++ == MAX_DEPTH)
        return false;

    if (copies_special(definition, "%tid.x"))
        return true;
    if (ptx_is(definition, "mad"))
        return multiplies_to_warps(t, definition, depth) && counts_lanes(t, definition, 3, depth);
    if (!ptx_is(definition, "add") && !ptx_is(definition, "or"))
        return copies_integer(definition) && counts_lanes(t, definition, 1, depth);

    unsigned multiple = is_warp_multiple(t, definition, 1, depth) ? 1 : 2;
    return is_warp_multiple(t, definition, multiple, depth) && counts_lanes(t, definition, 3 - multiple, depth);
}

static bool compares_whole_warps(const Translation *t, const PtxInstruction *test) {
    const PtxOperand *bound = ptx_operand(test, 2);
    if (test->count != 3 || ptx_is_real(test->opcode->types[0]))
        return false;

    if (ptx_has(test, "lt") || ptx_has(test, "ge"))
        return is_warp_multiple(t, test, 2, 0);
    return (ptx_has(test, "le") || ptx_has(test, "gt")) && bound->kind == PTX_INTEGER && bound->value % 32 == 31;
}

/* Whether the result is one for a whole warp, whatever varies among the operands. */
static bool unites_lanes(const Translation *t, const PtxInstruction *instruction) {
    if (ptx_is(instruction, "vote"))
        return names_whole_warp(instruction);
    if (copies_special(instruction, "%tid.y") || copies_special(instruction, "%tid.z") ||
        copies_special(instruction, "%warpid"))
        return true;
    if (!ptx_has_destination(instruction) || !counts_lanes(t, instruction, 1, 0))
        return false;

    const PtxOperand *second = ptx_operand(instruction, 2);
    if (ptx_is(instruction, "setp"))
        return compares_whole_warps(t, instruction);
    if (ptx_is(instruction, "shr"))
        return second->kind == PTX_INTEGER && second->value >= 5;
    return ptx_is(instruction, "and") && is_warp_multiple(t, instruction, 2, 0);
}

void find_whole_warps(Translation *t) {
    if (!t->target->sub_group_size || t->target->block[0] % 32 || t->polls)
        return;

    bool *sources = NEW_ARRAY(t->arena, bool, t->code.count), *unites = NEW_ARRAY(t->arena, bool, t->code.count);
    LIST_EACH (block, t->blocks)
        for (unsigned i = block->first; i < block->end; i++) {
            unites[i] = unites_lanes(t, &t->code.items[i]);
            sources[i] = !unites[i] && result_varies(t, &t->code.items[i], true);
        }

    /* Variation spreads from a register to its readers, so those instructions are taken off the lists. */
    PtxFlow flow = t->flow;
    flow.uses = NEW_ARRAY(t->arena, PtxUses, t->registers.count);
    for (size_t reg = 0; reg < t->registers.count; reg++)
        LIST_EACH (reader, t->flow.uses[reg].readers)
            if (!unites[*reader])
                LIST_PUSH(t->arena, flow.uses[reg].readers, *reader);

    PtxDivergence found = ptx_find_divergence(t->arena, &flow, sources, false);
    for (size_t b = 0; b < t->blocks.count; b++)
        t->blocks.items[b].has_whole_warps = !found.diverges[b];
}
