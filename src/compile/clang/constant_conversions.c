#include "compile/clang/constant_conversions.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/c_tokens.h"
#include "base/file.h"

enum { LARGEST_SOURCE_BYTES = 1 << 30 };
/* Enough for `unsigned long long x = -1.f`. */
enum { MAX_TOKENS_AFTER_TYPE = 6 };

static bool is_huge_float(Arena *arena, CToken token) {
    static const char *const names[] = {"INFINITY",  "NAN",      "FLT_MAX",      "DBL_MAX",   "HUGE_VAL",
                                        "HUGE_VALF", "MAXFLOAT", "CUDART_INF_F", "CUDART_INF"};
    if (token.kind == C_TOKEN_NUMBER) {
        const char *text = c_token_text(arena, token);
        return !strpbrk(text, "xX") && strpbrk(text, ".eE") && strtod(text, NULL) > INT32_MAX;
    }

    for (size_t i = 0; i < COUNT(names); i++)
        if (c_token_is(token, names[i]))
            return true;
    return false;
}

static bool names_unsigned_type(Arena *arena, CToken token) {
    if (c_token_is(token, "unsigned") || c_token_is(token, "size_t"))
        return true;
    return token.kind == C_TOKEN_IDENTIFIER && starts_with(c_token_text(arena, token), "uint");
}

static bool is_float_literal(Arena *arena, CToken token) {
    return token.kind == C_TOKEN_NUMBER && strchr(c_token_text(arena, token), '.');
}

static bool has_unfit_float(Arena *arena, const char *source) {
    CLexer lexer = c_lexer(source);
    bool follows_minus = false;
    int tokens_since_type = MAX_TOKENS_AFTER_TYPE;

    for (CToken token = c_next_token(&lexer); token.kind != C_TOKEN_END; token = c_next_token(&lexer)) {
        bool is_made_unsigned = follows_minus && tokens_since_type < MAX_TOKENS_AFTER_TYPE;
        if (is_huge_float(arena, token) || (is_made_unsigned && is_float_literal(arena, token)))
            return true;

        follows_minus = c_token_is(token, "-");
        tokens_since_type = names_unsigned_type(arena, token) ? 0 : tokens_since_type + 1;
    }
    return false;
}

bool names_unfit_float(Arena *arena, Strings files) {
    LIST_EACH (path, files) {
        Bytes source;
        Error ignored;
        if (file_read(arena, *path, LARGEST_SOURCE_BYTES, &source, &ignored) && has_unfit_float(arena, source.data))
            return true;
    }
    return false;
}

/* LLVM writes a float or a double in decimal where that is exact, and else as the bits of a double. */
static bool read_constant(const char *operand, double *value) {
    const char *text = strchr(operand, ' ') + 1;
    if (!starts_with(operand, "float ") && !starts_with(operand, "double "))
        return false;

    char *end;
    if (starts_with(text, "0x")) {
        uint64_t bits = strtoull(text, &end, 16);
        memcpy(value, &bits, sizeof *value);
    } else {
        *value = strtod(text, &end);
    }
    return *end == '\0';
}

static bool fits(double value, int bits, bool is_signed) {
    double limit = ldexp(1, bits - is_signed);
    return trunc(value) >= (is_signed ? -limit : 0) && value < limit;
}

/* As the GPU does it. Types narrower than 32 bits take the low bits of that result. */
static uint64_t convert(double value, bool is_double, int bits, bool is_signed) {
    int wide_bits = MAX(bits, 32);
    uint64_t largest = UINT64_MAX >> (64 - wide_bits + is_signed), result = 0;
    if (fits(value, wide_bits, is_signed))
        result = value < 0 ? (uint64_t)(int64_t)value : (uint64_t)value;
    else if (value > 0)
        result = largest;
    else if (value < 0 && is_signed)
        result = ~largest;
    else if (isnan(value) && (is_double || bits == 64))
        result = (uint64_t)1 << (wide_bits - 1);

    return result & UINT64_MAX >> (64 - bits);
}

/* "%i = call i32 @llvm.fptosi.sat.i32.f32(float %x), !dbg !7" becomes "%i = fptosi float %x to i32, !dbg !7". */
static const char *rewrite_line(Arena *arena, const char *line, bool *has_folded) {
    const char *callee = starts_with(line, "  %") ? strstr(line, " @llvm.fpto") : NULL;
    const char *type = callee ? strstr(callee, ".sat.i") : NULL;
    if (!type)
        return line;

    const char *result = arena_copy(arena, line, strstr(line, " = ") - line);
    const char *open = strchr(type, '('), *close = strrchr(type, ')');
    const char *operand = arena_copy(arena, open + 1, close - open - 1);
    const char *metadata = close + strcspn(close, ",");
    bool is_signed = starts_with(callee, " @llvm.fptosi");
    int bits = (int)strtol(type + strlen(".sat.i"), NULL, 10);

    double value;
    if (bits > 64 || !read_constant(operand, &value) || fits(value, bits, is_signed))
        return arena_format(arena, "%s = %s %s to i%d%s", result, is_signed ? "fptosi" : "fptoui", operand, bits,
                            metadata);

    *has_folded = true;
    uint64_t integer = convert(value, starts_with(operand, "double "), bits, is_signed);
    return arena_format(arena, "%s = add i%d 0, %" PRIu64 "%s", result, bits, integer, metadata);
}

const char *fold_constant_conversions(Arena *arena, const char *ir, bool *has_folded) {
    Strings lines = split(arena, ir, '\n');
    *has_folded = false;
    LIST_EACH (line, lines)
        *line = rewrite_line(arena, *line, has_folded);
    return strings_join(arena, lines, "\n");
}
