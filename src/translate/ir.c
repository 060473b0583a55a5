/* Questions about a Translation that both the passes and the emitters ask. */
#include "translate/ir.h"

#include <stdarg.h>
#include <stdio.h>

void reject_kernel(Translation *t, const char *pattern, ...) {
    if (t->failed)
        return;

    char message[1024];
    va_list arguments;
    va_start(arguments, pattern);
    vsnprintf(message, sizeof message, pattern, arguments);
    va_end(arguments);

    SourceLoc loc = t->current ? ptx_locate(t->module, t->current) : (SourceLoc){t->module->path};
    t->obstacle = (Untranslatable){t->kernel->name, arena_strdup(t->arena, message), loc};
    t->failed = true;
}

void reject_instruction(Translation *t) {
    reject_kernel(t, "the instruction '%s' has no translation to OpenCL", t->current->opcode->text);
}

/* Blocks */

const PtxInstruction *first_instruction(const Translation *t, const BasicBlock *block) {
    return block->first < block->end ? &t->code.items[block->first] : NULL;
}

const BasicBlock *block_holding(const Translation *t, const PtxInstruction *instruction) {
    return &t->blocks.items[t->effects[instruction - t->code.items].block];
}

const PtxOperand *block_condition(const Translation *t, const BasicBlock *block) {
    return block->successors.count == 2 ? t->code.items[block->end - 1].guard : NULL;
}

bool branch_varies(const Translation *t, const BasicBlock *block) {
    const PtxOperand *condition = block_condition(t, block);
    return condition && t->registers.items[condition->index].varies;
}

bool starts_region(const Translation *t, unsigned block) {
    return block == exit_block(t) || t->regions.items[t->blocks.items[block].region].blocks.items[0] == block;
}

/* Instructions */

SyncKind collective_kind(const PtxInstruction *instruction) {
    if (ptx_is(instruction, "shfl") || ptx_is(instruction, "vote") || ptx_is(instruction, "match") ||
        ptx_is(instruction, "redux"))
        return SYNC_WARP;
    if (!ptx_is_barrier(instruction) || ptx_has(instruction, "arrive"))
        return SYNC_NONE;
    return ptx_has(instruction, "warp") ? SYNC_WARP : SYNC_BARRIER;
}

bool combines_lanes(const PtxInstruction *instruction) {
    if (ptx_is(instruction, "vote"))
        return ptx_has(instruction, "uni");
    return ptx_is(instruction, "redux") || ptx_is(instruction, "match");
}

bool is_served_by_sub_groups(const Translation *t, const BasicBlock *block) {
    if (!block->sync || !block->has_whole_warps || t->result->form != FORM_DIRECT)
        return false;

    const PtxInstruction *instruction = first_instruction(t, block);
    if (block->sync == SYNC_WARP && !ptx_is(instruction, "bar"))
        return !combines_lanes(instruction);

    /* OpenCL's barrier for a sub-group of two warps would wait for one that has gone another way. */
    bool waits_for_two = t->target->sub_group_size > 32 && !t->target->has_amd_builtins;
    return (block->sync == SYNC_WARP || block->sync == SYNC_LOCKSTEP) && !(waits_for_two && block->diverges);
}

bool names_whole_warp(const PtxInstruction *instruction) {
    const PtxOperand *mask = ptx_operand(instruction, instruction->count - 1);
    return mask->kind == PTX_INTEGER && (uint32_t)mask->value == UINT32_MAX;
}

bool is_volatile_access(const PtxInstruction *instruction) {
    static const char *const modifiers[] = {"volatile", "relaxed", "acquire", "release", "cv"};
    if (!ptx_is(instruction, "ld") && !ptx_is(instruction, "st"))
        return false;

    for (size_t i = 0; i < COUNT(modifiers); i++)
        if (ptx_has(instruction, modifiers[i]))
            return true;
    return false;
}

bool is_atomic_access(const PtxInstruction *instruction) {
    return ptx_is(instruction, "atom") || ptx_is(instruction, "red");
}

bool is_flushing_arithmetic(const PtxInstruction *instruction) {
    static const char *names[] = {"add", "sub", "mul", "fma", "div"};
    return instruction->opcode->types[0] == PTX_F32 && ptx_has(instruction, "ftz") &&
           strings_contain((Strings){names, COUNT(names)}, instruction->opcode->name);
}

unsigned access_bytes(const PtxInstruction *instruction) {
    return ptx_types[instruction->opcode->types[0]].bits / 8 * instruction->opcode->vector;
}

unsigned space_set(PtxSpace space) {
    return space == PTX_CONST ? IN_GLOBAL : 1U << space;
}

unsigned accessed_spaces(const Translation *t, const PtxInstruction *instruction) {
    const PtxOperand *address = ptx_address(instruction);
    if (instruction->opcode->space || !address)
        return space_set(instruction->opcode->space);

    const PtxOperand *base = &address->items[0];
    if (base->kind == PTX_VARIABLE)
        return space_set(base->variable->space);

    /* An untagged address may have come from memory, and so may be any whose tag has escaped. */
    unsigned spaces = base->kind == PTX_REGISTER ? t->registers.items[base->index].spaces : IN_GLOBAL;
    if (!spaces || spaces & IN_GLOBAL)
        spaces |= t->escaped_spaces;
    return spaces;
}

/* Operands */

bool is_pointer_register(const Translation *t, const PtxOperand *operand) {
    return operand->kind == PTX_REGISTER && t->registers.items[operand->index].is_pointer;
}

PtxType integer_type(unsigned bits, bool is_signed) {
    return (is_signed ? PTX_S8 : PTX_U8) + (bits > 8) + (bits > 16) + (bits > 32);
}

PtxType held_type(const Register *reg) {
    return ptx_types[reg->type].kind == 's' ? integer_type(ptx_types[reg->type].bits, false) : reg->type;
}

PtxType slot_type(const Register *reg) {
    const PtxTypeInfo *info = &ptx_types[reg->type];
    return info->kind == 'f' ? reg->type : integer_type(MAX(info->bits, 32), false);
}

size_t declared_shared_bytes(const Translation *t) {
    return t->target->fills_shared_memory ? t->target->max_shared_bytes : t->result->dynamic_shared_offset;
}

uint64_t shared_offset(const Translation *t, const PtxVariable *variable) {
    LIST_EACH (place, t->shared)
        if (place->variable == variable)
            return place->offset;
    return 0;
}
