/* Expressions, values, .npy headers and case files: known answers, and seeded damage that must never crash them. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>
#undef fail /* Lathe has a function of that name */

#include "base/expr.h"
#include "base/scratch.h"
#include "case/case.h"
#include "case/npy.h"
#include "case/value.h"
#include "memory/kernels/make_work.h"

static Word draws;

static Word draw(Word bound) {
    return scramble(draws += GOLDEN_STEP) % bound;
}

/* $LATHE_FUZZ_ROUNDS multiplies the work, for the slow tier. */
static size_t rounds(size_t usual) {
    const char *factor = getenv("LATHE_FUZZ_ROUNDS");
    return usual * (factor ? strtoul(factor, NULL, 10) : 1);
}

static Bytes damaged(Arena *arena, Bytes whole) {
    static const char letters[] = "0123456789()[]{}<>:,.@+-*/%?!&|'\" \n#ex_\\";
    Text text = {.arena = arena};
    text_add(&text, "");
    for (size_t i = 0; i < whole.size_bytes; i++) {
        Word fate = draw(whole.size_bytes + 4);
        size_t from = draw(whole.size_bytes);
        if (fate == 0)
            text_add_bytes(&text, &letters[draw(sizeof letters - 1)], 1);
        if (fate == 1)
            text_add_bytes(&text, whole.data + from, draw(whole.size_bytes - from));
        if (fate == 2)
            text_add_bytes(&text, &(char){(char)draw(256)}, 1);
        else if (fate != 3)
            text_add_bytes(&text, whole.data + i, 1);
    }
    return (Bytes){arena_copy(arena, text_string(&text), text.length), text.length};
}

static void known_expressions(void **state) {
    static const char *const cases[][2] = {{"1<<24", "16777216"},
                                           {"7/2*2+7%2", "7"},
                                           {"-7/2", "-3"},
                                           {"0x10+010", "24"},
                                           {"1e3/8", "125"},
                                           {"2.5f*2", "5"},
                                           {"1?2:1/0", "2"},
                                           {"0&&1/0", "0"},
                                           {"ceil_div(9,4)+min(1,2)*max(3,4)", "7"},
                                           {"pow(2,10)+sqrt(16)", "1028"},
                                           {"0xffffffffffffffff", "18446744073709551615"},
                                           {"1/0", NULL},
                                           {"1<<64", NULL},
                                           {"0xffffffffffffffff+1", NULL},
                                           {"12x", NULL},
                                           {"(1", NULL},
                                           {"", NULL},
                                           {"1 2", NULL},
                                           {"min(1)", NULL}};
    Arena arena = {0};
    (void)state;
    for (size_t i = 0; i < COUNT(cases); i++) {
        Number value;
        Error err;
        bool ok = expr_value(cases[i][0], NULL, &value, &err);
        assert_string_equal(ok ? number_format(&arena, value) : cases[i][0], cases[i][1] ? cases[i][1] : cases[i][0]);
        assert_int_equal(ok, cases[i][1] != NULL);
    }
    char *deep = memset(arena_alloc(&arena, 50001), '(', 50000);
    assert_null(expr_parse(&arena, deep, &(Error){0}));
    arena_free(&arena);
}

/* Writes a sum of products with no brackets around the products, so the parser's precedence decides. */
static long random_sum(Text *text, int depth) {
    long sum = 0;
    for (Word term = 0, term_count = 1 + draw(3); term < term_count; term++) {
        bool subtracts = term && draw(2);
        long product = 1;
        text_add(text, !term ? "" : subtracts ? " - " : "+");
        for (Word factor = 0, factor_count = 1 + draw(2); factor < factor_count; factor++) {
            bool nests = depth && draw(2);
            long value = (long)draw(10);
            text_format(text, nests ? "%s(" : "%s%ld", factor ? "*" : "", value);
            product *= nests ? random_sum(text, depth - 1) : value;
            text_add(text, nests ? ")" : "");
        }
        sum += subtracts ? -product : product;
    }
    return sum;
}

static void random_expressions(void **state) {
    (void)state;
    for (size_t round = 0; round < rounds(5000); round++) {
        Arena arena = {0};
        Text text = {.arena = &arena};
        long expected = random_sum(&text, 2);
        Number value;
        Error err;
        assert_true(expr_value(text_string(&text), NULL, &value, &err) && value.integer == expected);
        err.message[0] = '\0';
        assert_true(expr_value(damaged(&arena, (Bytes){text.data, text.length}).data, NULL, &value, &err) ||
                    err.message[0]);
        arena_free(&arena);
    }
}

static void damaged_values(void **state) {
    static const char *const samples[] = {
        "random<bf16>:[M,K]:-1:(a?b:c)",    "@x+3*n",   "[{1,2},{@y,[3]}]", "my data/make.py:ramp",
        "tensormap:@a:[64,64]:swizzle=128", "'a,b.bin'"};
    static const Form forms[] = {FORM_RANDOM, FORM_POINTER, FORM_LIST, FORM_PYTHON, FORM_TENSOR_MAP, FORM_FILE};
    (void)state;
    for (size_t round = 0; round < rounds(20000); round++) {
        Arena arena = {0};
        const char *sample = samples[round % COUNT(samples)];
        Value value;
        Error err = {0};
        assert_true(value_parse(&arena, sample, &value, &err) && value.form == forms[round % COUNT(samples)]);
        assert_true(value_parse(&arena, damaged(&arena, (Bytes){sample, strlen(sample)}).data, &value, &err)
                        ? value.form <= FORM_TENSOR_MAP
                        : err.message[0]);
        arena_free(&arena);
    }
}

/* Whatever header is accepted, its items lie within the file. */
static void damaged_npy_files(void **state) {
    (void)state;
    for (size_t round = 0; round < rounds(20000); round++) {
        Arena arena = {0};
        Shape shape = {2, {draw(4), 1 + draw(5)}};
        Bytes start = npy_format_header(&arena, "<i2", shape);
        size_t size_bytes = start.size_bytes + 2 * shape.extent[0] * shape.extent[1];
        char *file = memcpy(arena_alloc(&arena, size_bytes), start.data, start.size_bytes);
        NpyHeader header;
        Error err;
        assert_true(npy_parse(&arena, (Bytes){file, size_bytes}, size_bytes, &header, &err));
        assert_true(header.scalar == SCALAR_I16 && header.shape.extent[1] == shape.extent[1] &&
                    header.data_offset % 64 == 0);
        Bytes bad = damaged(&arena, (Bytes){file, size_bytes});
        if (npy_parse(&arena, bad, bad.size_bytes, &header, &err))
            assert_int_equal(header.data_offset + header.count * header.item_bytes, bad.size_bytes);
        arena_free(&arena);
    }
}

/* Whatever case is accepted is written so that it reads back as itself. */
static void damaged_cases(void **state) {
    Arena lasting = {0};
    Error err;
    Bytes sample;
    const char *path = path_join(&lasting, temporary_directory(&lasting, &err), "case.yaml");
    (void)state;
    assert_true(file_read(&lasting, "tests/formats/case-1/case.yaml", 1 << 20, &sample, &err));
    for (size_t round = 0; round < rounds(1000); round++) {
        Arena arena = {0};
        Bytes bad = damaged(&arena, sample);
        Case first = case_new(&arena), second = case_new(&arena);
        assert_true(file_write(path, bad.data, bad.size_bytes, &err));
        if (case_read(&arena, &first, path, &err)) {
            assert_true(case_write(&arena, &first, path, &err) && case_read(&arena, &second, path, &err));
            assert_string_equal(json_compact(&arena, case_export(&arena, &first, NULL)),
                                json_compact(&arena, case_export(&arena, &second, NULL)));
        }
        arena_free(&arena);
    }
    arena_free(&lasting);
}

static void narrow_floats_round_to_nearest_even(void **state) {
    (void)state;
    for (Scalar scalar = SCALAR_E4M3; scalar <= SCALAR_BF16; scalar++)
        for (uint64_t bits = 0; isfinite(float_decode(scalar, bits + 1)); bits++) {
            double low = float_decode(scalar, bits), middle = (low + float_decode(scalar, bits + 1)) / 2;
            assert_int_equal(float_encode(scalar, low), bits);
            assert_int_equal(float_encode(scalar, middle), bits + bits % 2);
            assert_int_equal(float_encode(scalar, nextafter(middle, INFINITY)), bits + 1);
        }
    assert_true(float_decode(SCALAR_F16, 0x7BFF) == 65504 && float_decode(SCALAR_E4M3, 0x7E) == 448);
    assert_true(isinf(float_decode(SCALAR_F16, float_encode(SCALAR_F16, 65520))));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(known_expressions), cmocka_unit_test(random_expressions),
        cmocka_unit_test(damaged_values),    cmocka_unit_test(damaged_npy_files),
        cmocka_unit_test(damaged_cases),     cmocka_unit_test(narrow_floats_round_to_nearest_even)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
