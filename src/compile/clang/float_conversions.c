#include "compile/clang/float_conversions.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    bool is_signed;
    int bits, float_bits;
} Conversion;

/* The functions that take the place of conversions, and LLVM's that they need. */
typedef struct {
    Arena *arena;
    const char *ir;
    Strings names;
    Text text;
} Additions;

static bool is_new(Additions *additions, const char *name) {
    if (strings_contain(additions->names, name))
        return false;
    LIST_PUSH(additions->arena, additions->names, name);
    return true;
}

static void declare_intrinsic(Additions *additions, const char *result_and_name, const char *parameter) {
    const char *declaration = arena_format(additions->arena, "\ndeclare %s(", result_and_name);
    if (is_new(additions, result_and_name) && !strstr(additions->ir, declaration))
        text_format(&additions->text, "%s%s)\n", declaration, parameter);
}

/* The GPU converts to 32 or 64 bits, and narrower types take the low bits of that. NaN becomes 0 only from a float to
 * 32 bits, and otherwise has just the top bit set. */
static void define_conversion(Additions *additions, const char *name, Conversion conversion) {
    Arena *arena = additions->arena;
    int wide_bits = MAX(conversion.bits, 32), float_bits = conversion.float_bits;
    char sign = conversion.is_signed ? 's' : 'u';
    const char *from = float_bits == 32 ? "float" : "double";
    const char *is_constant = arena_format(arena, "i1 @llvm.is.constant.f%d", float_bits);
    const char *saturate = arena_format(arena, "i%d @llvm.fpto%ci.sat.i%d.f%d", wide_bits, sign, wide_bits, float_bits);
    declare_intrinsic(additions, is_constant, from);
    declare_intrinsic(additions, saturate, from);

    Text *text = &additions->text;
    unsigned long long of_nan = float_bits == 32 && wide_bits == 32 ? 0 : 1ULL << (wide_bits - 1);
    text_format(text, "\ndefine internal i%d %s(%s %%x) alwaysinline nounwind {\n", conversion.bits, name, from);
    text_format(text, "  %%nearest = call %s(%s %%x)\n", saturate, from);
    text_format(text, "  %%is_nan = fcmp uno %s %%x, %%x\n", from);
    text_format(text, "  %%folded = select i1 %%is_nan, i%1$d %2$llu, i%1$d %%nearest\n", wide_bits, of_nan);

    text_format(text, "  %%computed = call i%1$d asm \"cvt.rzi.%2$c%1$d.f%3$d $0, $1;\", \"=%4$c,%5$c\"(%6$s %%x) ",
                wide_bits, sign, float_bits, wide_bits == 32 ? 'r' : 'l', *from, from);
    text_add(text, "nounwind readnone willreturn\n");

    text_format(text, "  %%is_constant = call %s(%s %%x)\n", is_constant, from);
    text_format(text, "  %%wide = select i1 %%is_constant, i%1$d %%folded, i%1$d %%computed\n", wide_bits);
    text_format(text, "  %%result = %s i%d %%wide to i%d\n", conversion.bits < wide_bits ? "trunc" : "bitcast",
                wide_bits, conversion.bits);
    text_format(text, "  ret i%d %%result\n}\n", conversion.bits);
}

/* Such a line is "  %i = call i32 @llvm.fptosi.sat.i32.f32(float %x), !dbg !7". */
static const char *rewrite_line(Additions *additions, const char *line) {
    Arena *arena = additions->arena;
    const char *callee = starts_with(line, "  %") ? strstr(line, " @llvm.fpto") : NULL;
    const char *type = callee ? strstr(callee, ".sat.i") : NULL;
    if (!type)
        return line;

    const char *result = arena_copy(arena, line, strstr(line, " = ") - line);
    const char *open = strchr(type, '('), *close = strrchr(type, ')');
    const char *operand = arena_copy(arena, open + 1, close - open - 1);
    const char *metadata = close + strcspn(close, ",");
    Conversion conversion = {starts_with(callee, " @llvm.fptosi"), (int)strtol(type + strlen(".sat.i"), NULL, 10),
                             starts_with(operand, "double ") ? 64 : 32};
    const char *opcode = conversion.is_signed ? "fptosi" : "fptoui";

    bool has_instruction = conversion.bits <= 32 || conversion.bits == 64;
    if (!has_instruction || (conversion.float_bits == 32 && !starts_with(operand, "float ")))
        return arena_format(arena, "%s = %s %s to i%d%s", result, opcode, operand, conversion.bits, metadata);

    const char *name = arena_format(arena, "@__lathe_%s_i%d_f%d", opcode, conversion.bits, conversion.float_bits);
    if (is_new(additions, name))
        define_conversion(additions, name, conversion);
    return arena_format(arena, "%s = call i%d %s(%s)%s", result, conversion.bits, name, operand, metadata);
}

const char *convert_floats_as_nvcc(Arena *arena, const char *ir) {
    if (!strstr(ir, " @llvm.fpto"))
        return ir;

    Additions additions = {arena, ir, .text = {.arena = arena}};
    Strings lines = split(arena, ir, '\n');
    LIST_EACH (line, lines)
        *line = rewrite_line(&additions, *line);

    LIST_PUSH(arena, lines, text_string(&additions.text));
    return strings_join(arena, lines, "\n");
}
