/* Each workaround matches the exact lines that clang writes, and returns whether it has replaced them. */
#include "compile/clang/ptx_workarounds.h"

#include <stdlib.h>
#include <string.h>

/* Textures are sampled in software, so a texture or surface reference becomes a variable that holds its descriptor,
 * and the handle that code takes of it becomes that variable's address. */
static bool replace_texture_reference(Text *text, const char *line) {
    const char *space = *line == '.' ? strstr(line, ".global .") : NULL;
    if (!space)
        return false;
    const char *type = strchr(space, ' ') + 1;
    if (!starts_with(type, ".texref ") && !starts_with(type, ".surfref "))
        return false;

    const char *name = strchr(type, ' ');
    text_format(text, "%.*s.align 16 .b8%.*s[128];\n", (int)(type - line), line, (int)strcspn(name, ";"), name);
    return true;
}

/* Clang expands a 64-bit rotation into two shifts, but drops the mask that keeps its count below 64. */
static bool mask_rotation_count(Text *text, const char *line, const char *next_line) {
    if (!next_line || !starts_with(next_line, "\tsub.u32 \t%amt2, 64, ") || !strstr(line, "%lhs, "))
        return false;

    const char *count = strrchr(line, ' ');
    text_format(text, "\tand.b32 \t%%amt2,%.*s, 63;\n", (int)strcspn(count, ";"), count);
    text_format(text, "%.*s %%amt2;\n", (int)(count - line), line);
    text_add(text, "\tsub.u32 \t%amt2, 64, %amt2;\n");
    return true;
}

/* Clang extracts a field where a signed 64-bit shift is masked, even if the mask reaches the copies of the sign. */
static bool keep_sign_in_field(Text *text, const char *line) {
    static const char opcode[] = "\tbfe.u64 \t";
    if (!starts_with(line, opcode))
        return false;
    Strings operands = split(text->arena, line + strlen(opcode), ',');
    if (operands.count != 4)
        return false;

    unsigned long start = strtoul(operands.items[2], NULL, 10);
    unsigned long length = strtoul(operands.items[3], NULL, 10);
    if (!start || start + length <= 64)
        return false;

    const char *result = operands.items[0];
    text_format(text, "\tshr.s64 \t%s,%s, %lu;\n", result, operands.items[1], start);
    text_format(text, "\tand.b64 \t%s, %s, %llu;\n", result, result, ~0ULL >> (64 - MIN(length, 64)));
    return true;
}

/* Clang widens and shifts into the narrow type's top bit as a product with that bit, which is negative. It never means
 * that product. */
static bool shift_into_top_bit(Text *text, const char *line) {
    static const char opcode[] = "\tmul.wide.s";
    if (!starts_with(line, opcode))
        return false;

    char *rest;
    unsigned long bits = strtoul(line + strlen(opcode), &rest, 10);
    Strings operands = split(text->arena, rest, ',');
    if ((bits != 16 && bits != 32) || operands.count != 3)
        return false;
    if (strtoll(operands.items[2], NULL, 10) != -(1LL << (bits - 1)))
        return false;

    const char *result = operands.items[0];
    text_format(text, "\tcvt.s%lu.s%lu%s,%s;\n", 2 * bits, bits, result, operands.items[1]);
    text_format(text, "\tshl.b%lu%s,%s, %lu;\n", 2 * bits, result, result, bits - 1);
    return true;
}

static bool correct_line(Text *text, const char *line) {
    return replace_texture_reference(text, line) || keep_sign_in_field(text, line) || shift_into_top_bit(text, line);
}

void correct_clang_ptx(Text *corrected, const char *ptx) {
    Strings lines = split(corrected->arena, ptx, '\n');
    for (size_t i = 0; i < lines.count; i++) {
        const char *line = lines.items[i];
        if (mask_rotation_count(corrected, line, lines.items[i + 1]))
            i++;
        else if (!correct_line(corrected, line))
            text_format(corrected, "%s\n", line);
    }
}
