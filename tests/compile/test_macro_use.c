/* Which macros a function may use; and sources that are held in memory. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include "base/scratch.h"
#include "compile/host/host.h"
#include "compile/macro_use.h"

#include <cmocka.h>

static void only_reachable_macros_count(void **state) {
    static const char kernel[] = "#ifndef TILE\n#define TILE 8\n#endif\n"
                                 "extern \"C\" __global__ void __launch_bounds__(TILE) k(int *x) { x[TILE] = R; }\n"
                                 "int main() { k<<<1, TILE>>>(0); }\n";
    static const char *const cases[][2] = {
        {"void ref() { puts(\"TILE\"); /* R */ }", ""},
        {"void ref(int *x) { *x = R; }", "R=1"},
        {"namespace n { static int helper() { return R; } }\nvoid ref() { n::helper(); }", "R=1"},
        {"#define WIDTH (2 * R)\nvoid ref(int *x) { *x = WIDTH; }", "R=1"},
        {"void ref(int *x) { *x = ALIAS; }", "R=1 ALIAS=R"},
        {"#if R > 1\ntypedef long T;\n#else\ntypedef int T;\n#endif\nvoid ref(T *x) {}", "R=1"},
        {"#if R\n#else\nvoid ref() {}\n#endif", "R=1"},
        {"void ref(int *x) {\n#if R\n*x = 1;\n#endif\n}", "R=1"},
        {"constexpr int radius = R;\nvoid ref() {}", "R=1"},
        {"struct S { S(); int a, b; };\nS::S() : a{1} { b = R; }\nvoid unused() {}\nint end;\nvoid ref() { S s; }",
         "R=1"},
        {"#define JOIN(a, b) a##b\nvoid ref(int *x) { *x = JOIN(TI, LE); }", "TILE=4"},
        {"void ref(int *x) { k<<<1, 1>>>(x); }", "TILE=4 R=1"},
        {"#if A\nvoid ref() {\n#else\nvoid ref(int) {\n#endif\n}", "TILE=4 R=1 ALIAS=R"},
    };
    (void)state;
    Arena arena = {0};
    Error err;
    Strings defines = split(&arena, "TILE=4 R=1 ALIAS=R", ' ');
    const char *path = path_join(&arena, temporary_directory(&arena, &err), "k.cu");

    for (size_t i = 0; i < COUNT(cases); i++) {
        assert_true(file_write_text(path, arena_format(&arena, "%s%s\n", kernel, cases[i][0]), &err));
        Strings used = defines_used_by(&arena, (Strings){&path, 1}, "ref", defines);
        assert_string_equal(strings_join(&arena, used, " "), cases[i][1]);
    }
    arena_free(&arena);
}

static void a_source_in_memory_finds_headers_beside_its_name(void **state) {
    (void)state;
    Arena arena = {0};
    Error err;
    const DeviceInfo target = {ROUTE_TRANSLATED};
    const char *folder = temporary_directory(&arena, &err);
    assert_true(file_write_text(path_join(&arena, folder, "type.h"), "typedef short T;", &err));

    Program program;
    CompileRequest request = {path_join(&arena, folder, "absent.cu"),
                              .text = "#include \"type.h\"\n__global__ void k(T x) {}"};
    assert_true(compile_program(&arena, &request, &target, &program, &err));
    assert_int_equal(program.kernels.items[0].parameters.items[0].type->scalar, SCALAR_I16);

    request.text = "\n__global__ void k() { oops; }";
    assert_false(compile_program(&arena, &request, &target, &program, &err));
    assert_int_equal(err.code, ERROR_SOURCE_REJECTED);
    assert_non_null(find_word(err.message, "absent.cu:2"));

    HostFunction function;
    request =
        (CompileRequest){path_join(&arena, folder, "absent.c"), LANGUAGE_C, .text = "void f(float _Complex z) {}"};
    assert_true(host_compile(&arena, &request, &target, &function, &err));
    assert_int_equal(function.parameters.items[0].type->fields.count, 2);
    arena_free(&arena);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_reachable_macros_count),
        cmocka_unit_test(a_source_in_memory_finds_headers_beside_its_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
