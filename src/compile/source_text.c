#include "compile/source_text.h"

#include "base/c_tokens.h"
#include "base/file.h"

enum { LARGEST_TEXT_BYTES = 16 << 20 };

const char *source_without_comments(Arena *arena, const char *path) {
    Error ignored;
    const char *source = file_read_text(arena, path, LARGEST_TEXT_BYTES, &ignored);
    return source ? c_without_comments(arena, source) : NULL;
}

static const char *first_operand(Arena *arena, const CDirective *directive) {
    return directive->operands.count ? c_token_text(arena, directive->operands.items[0]) : "";
}

static bool has_include_guard(Arena *arena, CDirectives directives) {
    if (directives.count < 3)
        return false;

    const CDirective *test = &directives.items[0], *define = test + 1, *next = test + 2;
    bool defines_flag = equal(define->name, "define") && define->operands.count == 1;
    bool tests_flag = equal(test->name, "ifndef") && equal(first_operand(arena, test), first_operand(arena, define));
    return defines_flag && tests_flag && !equal(next->name, "endif");
}

static void add_redefinitions(Arena *arena, const char *path, Strings macros, Strings *warnings) {
    Error ignored;
    const char *source = file_read_text(arena, path, LARGEST_TEXT_BYTES, &ignored);
    if (!source)
        return;

    CDirectives directives = c_directives(arena, source);
    int conditions = 0;
    for (size_t i = has_include_guard(arena, directives) ? 2 : 0; i < directives.count; i++) {
        const CDirective *directive = &directives.items[i];
        conditions += c_directive_nesting(directive);

        const char *name = first_operand(arena, directive);
        if (conditions == 0 && equal(directive->name, "define") && strings_contain(macros, name))
            LIST_PUSH(arena, *warnings,
                      arena_format(arena, "%s:%d defines %s itself, and its value wins; put it inside #ifndef %s",
                                   path_name(path), directive->line, name, name));
    }
}

Strings source_redefinitions(Arena *arena, Strings files, Strings macros) {
    Strings warnings = {0};
    if (macros.count)
        LIST_EACH (path, files)
            add_redefinitions(arena, *path, macros, &warnings);
    return warnings;
}

bool source_plainly_has_host_code(const char *text) {
    Arena scratch = {0};
    CLexer lexer = c_lexer(text);
    CToken previous = {0};
    int conditions = 0;
    bool found = false;

    for (CToken token = c_next_token(&lexer); token.kind != C_TOKEN_END && !found; token = c_next_token(&lexer)) {
        if (token.opens_directive) {
            CDirective directive = c_read_directive(&scratch, &lexer, token);
            conditions += c_directive_nesting(&directive);
            continue;
        }

        bool is_launch = starts_with(token.start, "<<<") && !c_token_is(previous, "operator");
        bool is_main = c_token_is(previous, "int") && starts_with(token.start, "main(");
        found = conditions == 0 && (is_launch || is_main);
        previous = token;
    }

    arena_free(&scratch);
    return found;
}
