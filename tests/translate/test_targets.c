/* What AMD's and Intel's GPUs are given. With arguments (a folder and .cu files of kernels/) it writes each kernel's
 * OpenCL for both into the folder, for slow_drivers.py to compile. */
#include "base/file.h"
#include "translate/harness.h"

static Arena arena;

static const TranslateTarget amd = {
    .has_double = true, .has_atomics_64 = true, .sub_group_size = 64, .has_amd_builtins = true};
/* Arc has no doubles. */
static const TranslateTarget intel = {.has_atomics_64 = true, .sub_group_size = 32};

static const PtxModule *parse_file(const char *path) {
    const PtxModule *module = ptx_parse(&arena, compile_to_ptx(&arena, path).data, path, &err);
    SUCCEEDS(module);
    return module;
}

static bool translate(const PtxModule *module, const PtxFunction *kernel, TranslateTarget target,
                      TranslatedKernel *result) {
    uint32_t shape[5] = {1, 128, 1, 1};
    const PtxVariable *declared = ptx_find_variable(module, arena_format(&arena, "%s_shape", kernel->name));
    if (declared) {
        VariableLayout layout = lay_out_variables(&arena, module);
        Bytes bytes = variable_initial_value(&arena, &layout, declared, 0);
        memcpy(shape, bytes.data, MIN(bytes.size_bytes, sizeof shape));
    }

    memcpy(target.block, shape + 1, sizeof target.block);
    target.windows = 1;
    target.max_parameter_bytes = 1024;
    target.max_shared_bytes = 64 << 10;
    target.stack_bytes = 1024;
    return translate_kernel(&arena, module, kernel, &target, result, &err);
}

static void test_whole_warps_need_no_scheduler(void **state) {
    (void)state;
    const PtxModule *module = parse_file("tests/translate/kernels/whole_warps.cu");
    assert_int_equal(module->kernels.count, 4);

    LIST_EACH (kernel, module->kernels) {
        TranslatedKernel result;
        SUCCEEDS(translate(module, *kernel, amd, &result));
        assert_int_equal(result.form, FORM_DIRECT);
        assert_int_equal(result.exchange_bytes, 0);

        SUCCEEDS(translate(module, *kernel, (TranslateTarget){0}, &result));
        assert_int_equal(result.form, FORM_STEPS);
    }
}

static KernelForm form_after(const char *test) {
    const char *ptx = arena_format(&arena,
                                   PTX_HEADER ".entry k(.param .u32 count) { .reg .b32 t, n, a, v; .reg .pred p; "
                                              "mov.u32 t, %%tid.x; ld.param.u32 n, [count]; %s @p bra end; "
                                              "shfl.sync.idx.b32 v, t, 0, 31, -1; end: ret; }",
                                   test);
    const PtxModule *module = ptx_parse(&arena, ptx, "test.ptx", &err);
    TranslatedKernel result;
    SUCCEEDS(module && translate(module, module->kernels.items[0], intel, &result));
    return result.form;
}

static void test_a_branch_that_may_split_a_warp_needs_the_scheduler(void **state) {
    (void)state;
    assert_int_equal(form_after("setp.gt.u32 p, t, 63;"), FORM_DIRECT);
    assert_int_equal(form_after("setp.gt.u32 p, t, 64;"), FORM_STEPS);
    assert_int_equal(form_after("setp.lt.u32 p, t, 48;"), FORM_STEPS);
    assert_int_equal(form_after("setp.lt.u32 p, t, n;"), FORM_STEPS);
    assert_int_equal(form_after("shl.b32 a, n, 5; setp.lt.u32 p, t, a;"), FORM_DIRECT);
    assert_int_equal(form_after("shr.u32 a, t, 5; setp.eq.u32 p, a, n;"), FORM_DIRECT);
    assert_int_equal(form_after("shr.u32 a, t, 4; setp.eq.u32 p, a, n;"), FORM_STEPS);
    assert_int_equal(form_after("add.u32 v, t, n; shr.u32 a, v, 5; setp.eq.u32 p, a, 1;"), FORM_STEPS);
    assert_int_equal(form_after("mad.lo.u32 a, n, 16, t; setp.lt.u32 p, a, 64;"), FORM_STEPS);
    assert_int_equal(form_after("mad.lo.u32 a, n, 64, t; setp.lt.u32 p, a, 64;"), FORM_DIRECT);
}

/* Prints each kernel that is refused, with the reason. */
static void write_translations(const char *folder, const char *path) {
    const PtxModule *module = parse_file(path);
    LIST_EACH (kernel, module->kernels)
        for (int for_amd = 0; for_amd < 2; for_amd++) {
            const char *name = arena_format(&arena, "%s.%s.cl", (*kernel)->name, for_amd ? "amd" : "intel");
            TranslatedKernel result;
            if (translate(module, *kernel, for_amd ? amd : intel, &result))
                SUCCEEDS(file_write(path_join(&arena, folder, name), result.source, strlen(result.source), &err));
            else
                printf("%s: %s\n", name, err.message);
        }
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_whole_warps_need_no_scheduler),
                                       cmocka_unit_test(test_a_branch_that_may_split_a_warp_needs_the_scheduler)};
    for (int i = 2; i < argc; i++)
        write_translations(argv[1], argv[i]);

    int failures = argc > 1 ? 0 : cmocka_run_group_tests(tests, NULL, NULL);
    arena_free(&arena);
    return failures;
}
