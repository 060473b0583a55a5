/* The PTX parser on what compilers and people write, and the parser and translator on mutations of it.
 * $LATHE_FUZZ_ROUNDS asks for more mutations. */
#include "translate/harness.h"

static Arena arena;

static const PtxModule *parse(const char *text) {
    const PtxModule *module = ptx_parse(&arena, text, "t.ptx", &err);
    SUCCEEDS(module);
    return module;
}

static const char *sample(void) {
    const char *text = file_read_text(&arena, "tests/ptx/sample.ptx", 1 << 20, &err);
    SUCCEEDS(text);
    return text;
}

static void test_signatures(void **state) {
    (void)state;
    const PtxModule *module = parse(sample());
    assert_true(module->from_lathe && !module->from_nvidia);
    assert_string_equal(module->target, "sm_70");

    const PtxFunction *kernel = ptx_find_kernel(module, "everything");
    assert_int_equal(kernel->parameters.count, 3);
    assert_int_equal(kernel->parameters.items[0]->alignment, 8);
    assert_int_equal(kernel->parameters.items[2]->size_bytes, 24);
    assert_memory_equal(kernel->max_block, ((uint32_t[]){128, 2, 1}), 12);
    assert_int_equal(kernel->min_resident_blocks, 3);
    assert_null(kernel->problem);

    SourceLoc loc = ptx_locate(module, &kernel->instructions.items[0]);
    assert_string_equal(loc.file, "/a folder/caf\303\251.cu");
    assert_int_equal(loc.line, 12);
}

static void test_initial_values(void **state) {
    (void)state;
    const PtxModule *module = parse(sample());
    assert_memory_equal(ptx_find_variable(module, "rows")->initial.data, ((int16_t[]){1, -2, 0, 16}), 8);
    assert_memory_equal(ptx_find_variable(module, "reals")->initial.data, ((float[]){1, -0.25F, 3}), 12);
    assert_int_equal(ptx_find_variable(module, "dynamic")->size_bytes, 0);

    VariableLayout layout = lay_out_variables(&arena, module);
    uint64_t addresses[2], reals = 0x123400 + layout.offsets[ptx_find_variable(module, "reals")->index];
    memcpy(addresses, variable_initial_value(&arena, &layout, ptx_find_variable(module, "table"), 0x123400).data,
           sizeof addresses);
    assert_int_equal(addresses[0], reals + 4);
    assert_int_not_equal(addresses[1], 0);
    assert_memory_equal(variable_initial_value(&arena, &layout, ptx_find_variable(module, "packed"), 0x123400).data,
                        &reals, 2);
}

static void test_files_as_people_save_them(void **state) {
    (void)state;
    const char *text =
        arena_format(&arena, "\xEF\xBB\xBF%s", strings_join(&arena, split(&arena, sample(), '\n'), "\r\n"));
    assert_int_equal(find_untranslatable(&arena, parse(text)).count, 0);
}

static void test_joined_files(void **state) {
    (void)state;
    const PtxModule *module =
        parse(PTX_HEADER ".extern .func f(); .extern .global .u32 v; .global .u32 own = 1; .weak .func w() {ret;}\n"
                         ".visible .entry k() { .reg .u64 a; mov.u64 a, own; call f; call w; }\n" PTX_HEADER
                         ".visible .global .u32 v = 7; .global .u32 own = 2; .weak .func w() {trap; ret;}\n"
                         ".visible .func f() { .reg .u64 a; mov.u64 a, own; }");

    const PtxInstruction *code = module->kernels.items[0]->instructions.items;
    assert_int_equal(code[0].operands[1].variable->initial.data[0], 1);
    assert_int_equal(code[1].operands[0].function->instructions.items[0].operands[1].variable->initial.data[0], 2);
    assert_int_equal(code[2].operands[0].function->instructions.count, 1);
    assert_int_equal(ptx_find_variable(module, "v")->initial.data[0], 7);
}

static const char *repeated(const char *text, size_t count) {
    Text result = {.arena = &arena};
    while (count--)
        text_add(&result, text);
    return text_string(&result);
}

static void test_errors(void **state) {
    (void)state;
    const char *const cases[][2] = {
        {".entry k() {\nret;", "t.ptx:5: expected '}', but the PTX ends here"},
        {".global .u32 x[2] = {1, 2, 3};", "t.ptx:4: 'x' has more initial values than elements"},
        {".global .u8 x[1 << 30][1 << 30];", "larger than 1 TiB"},
        {".global .align 3 .u8 x;", "power of two"},
        {".global .u8 x = 1 / 0;", "divided by zero"},
        {".global .u64 x = 99999999999999999999;", "fits 64 bits"},
        {".address_size 32", "64-bit addresses"},
        {".func f() {}\n.func f() {}", "t.ptx:5: 'f' is defined twice"},
        {arena_format(&arena, ".entry k() %s", repeated("{", 100000)), "nest more than 100 deep"},
        {arena_format(&arena, ".global .u8 x = %s", repeated("(", 100000)), "nests more than 100 deep"},
    };

    for (size_t i = 0; i < COUNT(cases); i++)
        FAILS_WITH(ptx_parse(&arena, arena_format(&arena, PTX_HEADER "%s", cases[i][0]), "t.ptx", &err), cases[i][1]);
    FAILS_WITH(ptx_parse(&arena, "int main() {}", "t.ptx", &err), "t.ptx:1: expected '.version', not 'int'");
}

static void test_obstacles_spoil_one_kernel(void **state) {
    (void)state;
    const char *const cases[][2] = {
        {"wgmma.fence.sync.aligned;", "the instruction 'wgmma.fence.sync.aligned' has no translation"},
        {"add.novel.u32 a, a, a;", "'add.novel.u32' has no translation"},
        {"ld.global.novel.u32 a, [a];", "'ld.global.novel.u32' has no translation"},
        {"add.u32 a, a;", "'add.u32' has an operand of the wrong kind"},
        {"add.u32 a, a, b;", "'b' is not declared"},
        {"add.u32 a, a, [;", "its PTX cannot be read"},
        {"mov.u32 a, %clusterid.x;", "the register '%clusterid.x' has no translation"},
        {"call missing;", "it calls 'missing', which is not defined"},
        {"call cudaLaunchDevice;", "dynamic parallelism"},
    };

    for (size_t i = 0; i < COUNT(cases); i++) {
        const char *text = arena_format(&arena,
                                        PTX_HEADER ".extern .func missing(); .extern .func cudaLaunchDevice();\n"
                                                   ".entry bad() { .reg .u32 a;\n%s }\n.entry good() { ret; }",
                                        cases[i][0]);

        Untranslatables found = find_untranslatable(&arena, parse(text));
        assert_int_equal(found.count, 1);
        assert_string_equal(found.items[0].kernel, "bad");
        assert_int_equal(found.items[0].loc.line, 6);
        assert_string_equal(strstr(found.items[0].message, cases[i][1]) ? cases[i][1] : found.items[0].message,
                            cases[i][1]);
    }
}

static void test_what_a_device_lacks(void **state) {
    (void)state;
    const PtxModule *module = parse(PTX_HEADER ".entry wide() { .reg .f64 d;\nadd.f64 d, d, d; }\n"
                                               ".entry count() { .reg .u64 a;\nred.global.add.u64 [a], a; }");
    TranslateTarget target = {.windows = 1, .block = {1, 1, 1}};
    TranslatedKernel result;

    FAILS_WITH(translate_kernel(&arena, module, module->kernels.items[0], &target, &result, &err),
               "t.ptx:5: the kernel 'wide' cannot be translated: it computes with doubles");
    FAILS_WITH(translate_kernel(&arena, module, module->kernels.items[1], &target, &result, &err),
               "needs 64-bit atomics");

    module = parse("//\n// Generated by NVIDIA NVVM Compiler\n" PTX_HEADER ".entry k() { ret; }");
    FAILS_WITH(translate_kernel(&arena, module, module->kernels.items[0], &target, &result, &err), "licence");
}

static size_t pick(unsigned *seed, size_t count) {
    return (size_t)rand_r(seed) % count;
}

static bool look_alike(const char *a, const char *b) {
    return *a && (*a == '%') == (*b == '%') && !strchr(a, '.') == !strchr(b, '.');
}

/* Words are swapped for others of the text, which gets further into the translator than spoilt bytes do. */
static const char *mutate(Arena *scratch, Strings words, unsigned *seed) {
    const char **copy = arena_copy(scratch, words.items, words.count * sizeof *copy);
    for (size_t edits = 1 + pick(seed, 3); edits--;) {
        size_t at = pick(seed, words.count), kind = pick(seed, 8);
        char *word = arena_strdup(scratch, words.items[kind ? pick(seed, words.count) : at]);
        for (int tries = 0; kind > 3 && tries < 30 && !look_alike(word, copy[at]); tries++)
            word = arena_strdup(scratch, words.items[pick(seed, words.count)]);
        if (!kind && *word)
            word[pick(seed, strlen(word))] = (char)pick(seed, 256);
        copy[at] = kind == 1 ? "" : word;
    }
    return strings_join(scratch, (Strings){copy, words.count}, " ");
}

static void test_mutations(void **state) {
    (void)state;
    Strings words = split(&arena, sample(), ' ');
    size_t rounds = getenv("LATHE_FUZZ_ROUNDS") ? strtoul(getenv("LATHE_FUZZ_ROUNDS"), NULL, 10) : 2000, translated = 0;

    for (unsigned round = 0; round < rounds; round++) {
        Arena scratch = {0};
        unsigned seed = round;
        err.message[0] = 0;
        const PtxModule *module = ptx_parse(&scratch, mutate(&scratch, words, &seed), "t.ptx", &err);

        TranslateTarget target = {.is_cpu = round & 1,
                                  .has_double = true,
                                  .has_atomics_64 = true,
                                  .has_inline_ptx = round % 5 == 0,
                                  .checked = round % 7 == 0,
                                  .windows = 1 + (round % 11 == 0),
                                  .block = {40, 1 + round % 3, 1}};

        TranslatedKernel result;
        bool succeeded =
            module && (!module->kernels.count ||
                       translate_kernel(&scratch, module, module->kernels.items[0], &target, &result, &err));

        assert_true(succeeded || starts_with(err.message, "t.ptx") || strstr(err.message, "cannot be translated"));
        translated += succeeded;
        arena_free(&scratch);
    }

    assert_in_range(translated, rounds / 50, rounds / 10 * 9);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_signatures),
        cmocka_unit_test(test_initial_values),
        cmocka_unit_test(test_files_as_people_save_them),
        cmocka_unit_test(test_joined_files),
        cmocka_unit_test(test_errors),
        cmocka_unit_test(test_obstacles_spoil_one_kernel),
        cmocka_unit_test(test_what_a_device_lacks),
        cmocka_unit_test(test_mutations),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    arena_free(&arena);
    return failures;
}
