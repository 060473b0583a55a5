/* The tokenizer for C text, on the things that simpler scanners get wrong. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>
#undef fail /* Lathe has a function of that name */

#include "base/c_tokens.h"

/* Each token as the first letter of its kind and its text, with | between them. */
static const char *spell(Arena *arena, const char *text) {
    Strings parts = {0};
    CTokens tokens = c_tokenize(arena, text);
    LIST_EACH (token, tokens)
        LIST_PUSH(arena, parts, arena_format(arena, "%c:%s", "einschp"[token->kind], c_token_text(arena, *token)));
    return strings_join(arena, parts, "|");
}

static void text_is_cut_into_tokens(void **state) {
    static const char *const cases[][2] = {
        {"f(\"data/*.bin\"); /* x */ y", "i:f|p:(|s:\"data/*.bin\"|p:)|p:;|i:y"},
        {"\"a\\\"b\\\\\" c", "s:\"a\\\"b\\\\\"|i:c"},
        {"'\"' '\\'' L'x' u8\"y\"", "c:'\"'|c:'\\''|c:L'x'|s:u8\"y\""},
        {"R\"x(a)\" // b\n)x\" z", "s:R\"x(a)\" // b\n)x\"|i:z"},
        {"VAR\"(a\" b", "i:VAR|s:\"(a\"|i:b"},
        {"1'000 .5e-3f 0x1p+2 1+2", "n:1'000|n:.5e-3f|n:0x1p+2|n:1|p:+|n:2"},
        {"na\\\nme /\\\r\n* a *\\\n/ // b \\\n c\nd", "i:name|i:d"},
        {"#error don't\nx", "p:#|i:error|i:don|p:'|i:t|i:x"},
        {"\xef\xbb\xbf# include <a//b.h>\n<c>", "p:#|i:include|h:<a//b.h>|p:<|i:c|p:>"},
        {"#if __has_include ( \"a\\\" )", "p:#|i:if|i:__has_include|p:(|h:\"a\\\"|p:)"},
        {"a /*/ b", "i:a"},
        {"\"a\\", "p:\"|i:a|p:\\"},
    };
    (void)state;
    Arena arena = {0};
    for (size_t i = 0; i < COUNT(cases); i++)
        assert_string_equal(spell(&arena, cases[i][0]), cases[i][1]);
    arena_free(&arena);
}

static void directives_span_splices_and_comments(void **state) {
    (void)state;
    Arena arena = {0};
    CDirectives found = c_directives(&arena, "/* a\n */ #define A(x) \\\r\n  #x /* b\n */ 2\r"
                                             "x # y\n"
                                             "R\"(\n#undef A\n)\"\n"
                                             "#\n"
                                             "#  ifdef B");

    assert_int_equal(found.count, 3);
    const CDirective *define = &found.items[0];
    assert_string_equal(define->name, "define");
    assert_int_equal(define->line, 2);
    assert_int_equal(define->operands.count, 7);
    assert_false(define->operands.items[1].follows_space);
    assert_int_equal(*define->end, '\r');

    assert_string_equal(found.items[1].name, "");
    assert_int_equal(found.items[2].line, 10);
    assert_int_equal(c_directive_nesting(&found.items[2]), 1);
    arena_free(&arena);
}

static void comments_become_blanks(void **state) {
    (void)state;
    Arena arena = {0};
    assert_string_equal(c_without_comments(&arena, "\"/*\" a /* b\n*/ c // d"), "\"/*\" a     \n   c     ");
    arena_free(&arena);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(text_is_cut_into_tokens),
        cmocka_unit_test(directives_span_splices_and_comments),
        cmocka_unit_test(comments_become_blanks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
