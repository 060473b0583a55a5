/* Runs each line of instructions.txt on its known values, and on edge and random ones, whose digest must be the one
 * in hardware.txt. With "digests" or "values" as its argument it prints those instead, for whatever $LATHE_DEVICE is.
 */
#include "translate/harness.h"

#include <inttypes.h>
#include <math.h>

#include "base/hash.h"

enum { CASES = 768, SWEPT = CASES - 8, MAX_SOURCES = 4, LINES_PER_KERNEL = 200 };

typedef struct {
    const char *code;
    Strings known;
    char sources[MAX_SOURCES + 1], result;
    bool is_approximate;
} Line;

static Arena arena;
static const char *printing;

static const struct Kind {
    char letter;
    const char *ptx;
    unsigned bits;
    Scalar real; /* SCALAR_BOOL for an integer */
} kinds[] = {{'h', "b16", 16},
             {'r', "b32", 32},
             {'l', "b64", 64},
             {'n', "b32", 32},
             {'p', "pred", 1},
             {'f', "f32", 32, SCALAR_F32},
             {'d', "f64", 64, SCALAR_F64},
             {'H', "b16", 16, SCALAR_F16},
             {'B', "b16", 16, SCALAR_BF16},
             {'X', "b32", 32, SCALAR_F16},
             {'Y', "b32", 32, SCALAR_BF16}};

static const struct Kind *kind_of(char letter) {
    const struct Kind *kind = kinds;
    while (kind->letter != letter)
        assert_true(++kind < kinds + COUNT(kinds));
    return kind;
}

static uint64_t mask_of(unsigned bits) {
    return UINT64_MAX >> (64 - bits);
}

static uint64_t next_random(uint64_t *state) {
    *state = *state * 6364136223846793005ULL + 1442695040888963407ULL;
    return (*state ^ *state >> 29) * 0xbf58476d1ce4e5b9ULL;
}

/* Edges come first, in all pairs. Random floats are mostly of like size, so that their sums round. */
static uint64_t real_value(Scalar scalar, unsigned edge, uint64_t random) {
    const ScalarInfo *info = &scalars[scalar];
    uint64_t sign = 1ULL << (8 * info->size_bytes - 1), unit = 1ULL << info->fraction_bits;
    uint64_t infinity = float_encode(scalar, INFINITY), one = float_encode(scalar, 1);
    const uint64_t edges[16] = {0,
                                sign,
                                1,
                                sign | (unit - 1),
                                unit,
                                one,
                                sign | one,
                                one + 1,
                                one - 1,
                                infinity - 1,
                                sign | (infinity - 1),
                                infinity,
                                sign | infinity,
                                infinity | unit / 2,
                                float_encode(scalar, -2.5),
                                float_encode(scalar, 0x1p31)};

    if (edge < 16)
        return edges[edge];
    return edge % 4 == 0 ? random : (random & (sign | (unit - 1))) | (one + (edge % 29 - 14) * unit);
}

static uint64_t swept_value(char letter, unsigned source, unsigned index, uint64_t *state) {
    const struct Kind *kind = kind_of(letter);
    uint64_t random = next_random(state), top = 1ULL << (kind->bits - 1);
    unsigned edge =
        index < 256 && source < 2 ? index >> 4 * source & 15 : (next_random(state) >> 32) % (index < 384 ? 16 : 999);

    const uint64_t edges[16] = {0,       1,    2,    3,      -1,       -2,       top,       top - 1,
                                top + 1, 0x80, 0xff, 0x8000, 0x800000, 0xffffff, 0x1000001, 0xffffffff};
    const uint64_t counts[16] = {0, 1, 4, 8, 15, 16, 17, 31, 32, 33, 63, 64, 65, 200, 255, 24};

    if (letter == 'n')
        return edge < 16 ? counts[edge] : edge % 40;
    if (letter == 'X' || letter == 'Y')
        return (real_value(kind->real, edge, random) & 0xffff) | real_value(kind->real, edge ^ 5, random >> 20) << 16;
    return kind->real ? real_value(kind->real, edge, random) : edge < 16 ? edges[edge] : random >> edge % 3 * 21;
}

static uint64_t parse_value(char letter, const char *text) {
    const struct Kind *kind = kind_of(letter);
    return kind->real ? float_encode(kind->real, strtod(text, NULL)) : strtoull(text, NULL, 0) & mask_of(kind->bits);
}

/* Which NaN comes out is not promised. */
static uint64_t canonical(char letter, uint64_t bits) {
    const struct Kind *kind = kind_of(letter);
    bits &= mask_of(kind->bits);

    unsigned width = 8 * scalars[kind->real].size_bytes;
    for (unsigned shift = 0; kind->real && shift < kind->bits; shift += width)
        if (isnan(float_decode(kind->real, bits >> shift & mask_of(width))))
            bits |= mask_of(width) << shift;
    return bits;
}

static void add_statement(Text *ptx, Line *line, size_t number) {
    Text statement = {.arena = &arena};
    size_t count = 0;
    text_add(ptx, "{\n");

    for (const char *at = line->code; *at; at++) {
        if (*at != '%' && *at != '=') {
            text_add_bytes(&statement, at, 1);
        } else if (*at++ == '=') {
            line->result = *at;
            text_format(ptx, ".reg .%s result;\n", kind_of(*at)->ptx);
            text_add(&statement, "result");
        } else {
            assert_true(count < MAX_SOURCES);
            text_format(ptx,
                        *at == 'p'
                            ? ".reg .%1$s source%2$zu; ld.global.b8 t16, [in+%3$zu]; setp.ne.b16 source%2$zu, t16, 0;\n"
                            : ".reg .%1$s source%2$zu; ld.global.%1$s source%2$zu, [in+%3$zu];\n",
                        kind_of(*at)->ptx, count, (number * MAX_SOURCES + count) * CASES * 8);
            text_format(&statement, "source%zu", count);
            line->sources[count++] = *at;
        }
    }

    text_format(ptx, "%s;\n", text_string(&statement));
    if (line->result == 'p')
        text_format(ptx, "selp.b16 t16, 1, 0, result; st.global.b16 [out+%zu], t16;\n}\n", number * CASES * 8);
    else
        text_format(ptx, "st.global.%s [out+%zu], result;\n}\n", kind_of(line->result)->ptx, number * CASES * 8);
}

static const char *kernel_for(Line *lines, size_t count) {
    Text ptx = {.arena = &arena};
    text_add(&ptx, PTX_HEADER ".visible .entry run(.param .u64 first, .param .u64 second) {\n"
                              ".reg .b64 in, out, t64; .reg .b32 t32; .reg .b16 t16; .reg .pred tp;\n"
                              "ld.param.u64 in, [first]; ld.param.u64 out, [second]; mov.u32 t32, %ctaid.x;\n"
                              "mad.wide.u32 in, t32, 8, in; mad.wide.u32 out, t32, 8, out;\n");

    for (size_t i = 0; i < count; i++)
        add_statement(&ptx, &lines[i], i);
    text_add(&ptx, "ret;\n}\n");
    return text_string(&ptx);
}

static void fill_sources(const Line *line, uint64_t values[MAX_SOURCES][CASES]) {
    uint64_t state = 1;
    for (unsigned source = 0; line->sources[source]; source++) {
        char letter = line->sources[source];
        for (unsigned i = 0; i < SWEPT; i++)
            values[source][i] = swept_value(letter, source, i, &state) & mask_of(kind_of(letter)->bits);
        for (size_t i = 0; i < line->known.count; i++)
            values[source][SWEPT + i] = parse_value(letter, split(&arena, line->known.items[i], ' ').items[1 + source]);
    }
}

static bool has_known_values(const Line *line, const uint64_t *results) {
    for (size_t i = 0; i < line->known.count; i++) {
        Scalar real = kind_of(line->result)->real;
        uint64_t expected = canonical(line->result, parse_value(line->result, strrchr(line->known.items[i], ' ') + 1));
        uint64_t got = results[SWEPT + i];
        if (line->is_approximate ? fabs(float_decode(real, got) / float_decode(real, expected) - 1) < 1e-3
                                 : got == expected)
            continue;
        print_error("%s:%s, but it gave 0x%" PRIx64 "\n", line->code, line->known.items[i], got);
        return false;
    }
    return true;
}

static bool check_line(const Line *line, uint64_t sources[MAX_SOURCES][CASES], uint64_t *results,
                       const char *recorded) {
    for (unsigned i = 0; i < CASES; i++)
        results[i] = canonical(line->result, results[i]);
    Hash digest = {0};
    hash_add(&digest, results, SWEPT * sizeof *results);
    const char *entry = arena_format(&arena, "\n%016" PRIx64 " %s\n", digest.low, line->code);
    if (!line->is_approximate && equal(printing, "digests"))
        fputs(entry + 1, stdout);
    for (unsigned i = 0; !line->is_approximate && equal(printing, "values") && i < SWEPT; i++)
        printf("%s : %" PRIx64 " %" PRIx64 " %" PRIx64 " %" PRIx64 " = %" PRIx64 "\n", line->code, sources[0][i],
               sources[1][i], sources[2][i], sources[3][i], results[i]);
    bool agrees = printing || line->is_approximate || strstr(recorded, entry);
    if (!agrees)
        print_error("%s: differs from NVIDIA hardware on edge or random values\n", line->code);
    return has_known_values(line, results) && agrees;
}

static unsigned count_failures(Device *device, Line *lines, size_t count, const char *recorded) {
    Module *module = load_ptx(device, kernel_for(lines, count), false);
    uint64_t(*sources)[MAX_SOURCES][CASES] = arena_alloc(&arena, count * sizeof *sources);
    uint64_t(*results)[CASES] = arena_alloc(&arena, count * sizeof *results);
    for (size_t i = 0; i < count; i++)
        fill_sources(&lines[i], sources[i]);

    Memory buffers[] = {upload(device, sources, count * sizeof *sources),
                        upload(device, NULL, count * sizeof *results)};
    SUCCEEDS(run_kernel(device, module, "run", row_of(CASES, 1), buffers, 2));
    download(device, &buffers[1], results);
    device->backend->unload(device, module);

    unsigned failures = 0;
    for (size_t i = 0; i < count; i++)
        failures += !check_line(&lines[i], sources[i], results[i], recorded);
    return failures;
}

static void test_instructions(void **state) {
    (void)state;
    const char *text = file_read_text(&arena, "tests/translate/instructions.txt", 1 << 20, &err);
    const char *recorded = file_read_text(&arena, "tests/translate/hardware.txt", 1 << 20, &err);
    SUCCEEDS(text && recorded);

    LIST(Line) lines = {0};
    Strings rows = split(&arena, text, '\n');
    LIST_EACH (row, rows) {
        const char *colon = strstr(*row, " : ");
        if (**row && **row != '#')
            LIST_PUSH(&arena, lines,
                      (Line){colon ? arena_copy(&arena, *row, colon - *row) : *row,
                             colon ? split(&arena, colon + 2, ';') : (Strings){0},
                             .is_approximate = strchr(*row, '~')});
    }
    assert_true(lines.count > 300);

    Device *device = open_test_device();
    unsigned failures = 0;
    for (size_t first = 0; first < lines.count; first += LINES_PER_KERNEL)
        failures += count_failures(device, lines.items + first, MIN(LINES_PER_KERNEL, lines.count - first), recorded);

    device->backend->close(device);
    arena_free(&arena);
    assert_int_equal(failures, 0);
}

int main(int argc, char **argv) {
    printing = argc > 1 ? argv[1] : NULL;
    if (printing) {
        test_instructions(NULL);
        return 0;
    }
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_instructions)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
