/* The parser of nvcc's command line. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "cc/invocation.h"

#include <cmocka.h> /* last, because it has a macro named fail */

#define SOURCE "tests/cc/programs/math.cu"

static Invocation parse(Arena *arena, const char *line) {
    Invocation invocation;
    Error err = {0};
    if (!invocation_parse(arena, split(arena, line, ' '), &invocation, &err))
        fail_msg("%s", err.message);
    return invocation;
}

static void takes_values_in_every_spelling(void **state) {
    (void)state;
    Arena arena = {0};
    Invocation parsed = parse(
        &arena, "-Ia -I b --include-path=c,d -DX=1,2 -DY,Z=a\\,b -DP,Q=1 -O 2 -oout -std c++14 -lineinfo -lm,cudart "
                "-Werror -Xcompiler=-fopenmp,-Wall -gencode arch=compute_90,code=sm_90 "
                "-arch=sm_80 -Werror all-warnings " SOURCE);
    assert_string_equal(strings_join(&arena, parsed.cuda.options, " "),
                        "-I a -I b -I c -I d -D X=1,2 -D Y -D Z=a,b -D P -D Q=1");
    assert_string_equal(strings_join(&arena, parsed.cuda.host_options, " "), "-O2 -fopenmp -Wall");
    assert_string_equal(parsed.output, "out");
    assert_string_equal(parsed.standard, "-std=gnu++14");
    assert_int_equal(parsed.cuda.arch, 80);
    assert_int_equal(parsed.inputs.count, 2);
    assert_string_equal(parsed.inputs.items[0].word, "-lm");
    assert_int_equal(parsed.inputs.items[1].kind, INPUT_CUDA);
    arena_free(&arena);
}

static void any_line_parses_or_says_why(void **state) {
    (void)state;
    static const char *const pieces[] = {"-o",   "-O", "-I",         "-x",  "cu", "=", ",",        "\"",    "\\",
                                         "-l",   "-",  "-Xcompiler", "-c",  "@",  "",  "-Werror",  "-arch", SOURCE,
                                         "-std", "3",  "-Wl,",       "-MF", " ",  " ", "-Xlinker", " ",     " "};
    unsigned seed = 1;
    for (int round = 0; round < 3000; round++) {
        Arena arena = {0};
        Text line = {.arena = &arena};
        for (int i = 0; i < 8; i++)
            text_add(&line, pieces[rand_r(&seed) % COUNT(pieces)]);
        Invocation invocation;
        Error err = {0};
        if (invocation_parse(&arena, split(&arena, text_string(&line), ' '), &invocation, &err))
            assert_true(invocation.inputs.count > 0);
        else
            assert_true(err.status == STATUS_BAD_INPUT && strlen(err.message) > 0);
        arena_free(&arena);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(takes_values_in_every_spelling),
                                       cmocka_unit_test(any_line_parses_or_says_why)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
