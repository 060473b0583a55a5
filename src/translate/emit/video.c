/* The video instructions, on whole words or on their packed parts, without selectors. They compute in wider numbers. */
#include "translate/emit/instructions.h"

#include <string.h>

static const struct {
    const char *name, *pattern;
} operations[] = {
    {"vadd", "%s + %s"},
    {"vsub", "%s - %s"},
    {"vabsdiff", "(long)abs_diff(%s, %s)"},
    {"vmin", "min(%s, %s)"},
    {"vmax", "max(%s, %s)"},
    {"vavrg", "(%1$s + %2$s + (%1$s + %2$s >= 0)) >> 1"},
    {"vshl", "(%2$s < 32 ? %1$s : clamp(%1$s, -1l, 1l)) * (1l << %2$s)"},
    {"vshr", "%s >> %s"},
};

static const char *find_pattern(const char *name, unsigned *parts) {
    for (size_t i = 0; i < COUNT(operations); i++) {
        if (!starts_with(name, operations[i].name))
            continue;

        const char *rest = name + strlen(operations[i].name);
        *parts = *rest ? *rest - '0' : 1;
        if (!*rest || equal(rest, "2") || equal(rest, "4"))
            return operations[i].pattern;
    }
    return NULL;
}

bool is_video_instruction(const PtxInstruction *instruction) {
    unsigned parts;
    return instruction->opcode->name[0] == 'v' && find_pattern(instruction->opcode->name, &parts);
}

static const char *part_of(Translation *t, unsigned index, PtxType type, unsigned bits, unsigned part) {
    return code_format(t, "(long)(%s)(%s >> %u)", opencl_type(t, integer_type(bits, type == PTX_S32)),
                       read_source(t, index, PTX_U32), bits * part);
}

static const char *compute_part(Translation *t, const char *pattern, unsigned bits, unsigned part) {
    const PtxType *types = t->current->opcode->types;
    const char *second = part_of(t, 2, types[2], bits, part);
    if (ptx_has(t->current, "clamp") || ptx_has(t->current, "wrap"))
        second = code_format(t, ptx_has(t->current, "clamp") ? "min(%s, 32l)" : "(%s & 31)", second);

    const char *value = code_format(t, pattern, part_of(t, 1, types[1], bits, part), second);
    long long range = 1LL << bits, lowest = types[0] == PTX_S32 ? -range / 2 : 0;
    return ptx_has(t->current, "sat") ? code_format(t, "clamp(%s, %lldl, %lldl)", value, lowest, lowest + range - 1)
                                      : value;
}

/* A second operation may follow, which takes the last source: a sum of all parts, or a minimum or a maximum. */
static const char *second_operation(const PtxInstruction *instruction) {
    if (ptx_has(instruction, "min"))
        return "min(%s, %s)";
    if (ptx_has(instruction, "max"))
        return "max(%s, %s)";
    return ptx_has(instruction, "add") ? "(%s + %s)" : NULL;
}

void emit_video(Translation *t) {
    const PtxInstruction *instruction = t->current;
    if (t->target->has_inline_ptx) {
        emit_inline_ptx(t, instruction->opcode->text, NULL);
        return;
    }

    unsigned parts = 1;
    const char *pattern = find_pattern(instruction->opcode->name, &parts), *second = second_operation(instruction);
    unsigned count = 3 + (parts > 1 || second), bits = 32 / parts;
    if (!check_operands(t, count, count, parts > 1 ? "sat add" : "sat add min max clamp wrap"))
        return;

    Strings terms = {0};
    for (unsigned part = 0; part < parts; part++) {
        const char *term = code_format(t, "(%s)", compute_part(t, pattern, bits, part));
        if (!second)
            term = code_format(t, "((ulong)%s & %#llx) << %u", term, (1ULL << bits) - 1, bits * part);
        LIST_PUSH(t->arena, terms, term);
    }

    const char *value = strings_join(t->arena, terms, second ? " + " : " | ");
    if (second)
        value = code_format(t, second, value, part_of(t, 3, instruction->opcode->types[0], 32, 0));
    emit_assignment(t, ptx_operand(instruction, 0), PTX_U32, value);
}
