/* Types, state spaces, and what an instruction's name says. */
#include "ptx/ptx.h"

#include <string.h>

const PtxTypeInfo ptx_types[PTX_TYPE_COUNT] = {
    [PTX_NO_TYPE] = {"", 0, 0},         [PTX_PRED] = {"pred", 1, 'p'},    [PTX_B8] = {"b8", 8, 'b'},
    [PTX_B16] = {"b16", 16, 'b'},       [PTX_B32] = {"b32", 32, 'b'},     [PTX_B64] = {"b64", 64, 'b'},
    [PTX_B128] = {"b128", 128, 'b'},    [PTX_U8] = {"u8", 8, 'u'},        [PTX_U16] = {"u16", 16, 'u'},
    [PTX_U32] = {"u32", 32, 'u'},       [PTX_U64] = {"u64", 64, 'u'},     [PTX_S8] = {"s8", 8, 's'},
    [PTX_S16] = {"s16", 16, 's'},       [PTX_S32] = {"s32", 32, 's'},     [PTX_S64] = {"s64", 64, 's'},
    [PTX_F16] = {"f16", 16, 'h'},       [PTX_F16X2] = {"f16x2", 32, 'h'}, [PTX_BF16] = {"bf16", 16, 'h'},
    [PTX_BF16X2] = {"bf16x2", 32, 'h'}, [PTX_F32] = {"f32", 32, 'f'},     [PTX_F64] = {"f64", 64, 'f'},
};

const char *const ptx_space_names[PTX_SPACE_COUNT] = {"generic", "global", "const", "shared", "local", "param"};

PtxType ptx_type_named(const char *name) {
    for (PtxType type = PTX_PRED; type < PTX_TYPE_COUNT; type++)
        if (equal(name, ptx_types[type].name))
            return type;
    return PTX_NO_TYPE;
}

PtxSpace ptx_space_named(const char *name) {
    if (equal(name, "shared::cta"))
        return PTX_SHARED;
    if (starts_with(name, "param::"))
        return PTX_PARAM;

    for (PtxSpace space = PTX_GLOBAL; space < PTX_SPACE_COUNT; space++)
        if (equal(name, ptx_space_names[space]))
            return space;
    return PTX_GENERIC;
}

const PtxOpcode *ptx_decode_opcode(Arena *arena, const char *text) {
    Strings words = split(arena, text, '.');
    PtxOpcode *opcode = NEW(arena, PtxOpcode);
    *opcode = (PtxOpcode){.text = text, .name = words.count ? words.items[0] : "", .vector = 1};

    size_t type_count = 0;
    for (size_t i = 1; i < words.count; i++) {
        const char *word = words.items[i];
        if (ptx_type_named(word) && type_count < COUNT(opcode->types))
            opcode->types[type_count++] = ptx_type_named(word);
        else if (ptx_space_named(word) && !opcode->space)
            opcode->space = ptx_space_named(word);
        else if (equal(word, "v2") || equal(word, "v4") || equal(word, "v8"))
            opcode->vector = word[1] - '0';
        else
            LIST_PUSH(arena, opcode->modifiers, word);
    }
    return opcode;
}

bool ptx_is(const PtxInstruction *instruction, const char *name) {
    return instruction->opcode->name[0] == name[0] && strcmp(instruction->opcode->name, name) == 0;
}

bool ptx_has(const PtxInstruction *instruction, const char *modifier) {
    return strings_contain(instruction->opcode->modifiers, modifier);
}

bool ptx_is_barrier(const PtxInstruction *instruction) {
    return ptx_is(instruction, "bar") || ptx_is(instruction, "barrier");
}

const PtxOperand *ptx_operand(const PtxInstruction *instruction, unsigned index) {
    static const PtxOperand sink;
    return index < instruction->count ? &instruction->operands[index] : &sink;
}

const PtxOperand *ptx_address(const PtxInstruction *instruction) {
    for (unsigned i = 0; i < instruction->count; i++)
        if (instruction->operands[i].kind == PTX_ADDRESS)
            return &instruction->operands[i];
    return NULL;
}

bool ptx_has_destination(const PtxInstruction *instruction) {
    if (!instruction->count || instruction->operands[0].kind == PTX_ADDRESS)
        return false;

    if (ptx_is_barrier(instruction))
        return ptx_has(instruction, "red");
    if (ptx_is(instruction, "call"))
        return instruction->operands[0].kind == PTX_LIST;
    return instruction->operands[0].kind != PTX_LABEL && !ptx_is(instruction, "nanosleep") &&
           !ptx_is(instruction, "cp") && !ptx_is(instruction, "brx");
}

SourceLoc ptx_locate(const PtxModule *module, const PtxInstruction *instruction) {
    if (instruction->source.file && instruction->source.line)
        return instruction->source;
    return (SourceLoc){.file = module->path, .line = instruction->ptx_line};
}
