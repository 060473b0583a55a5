/* What the passes decide, as their dump shows it, and what the emitted OpenCL C promises its compiler. */
#include "base/process.h"
#include "base/scratch.h"
#include "translate/harness.h"
#include "translate/lockstep/lockstep.h"

static Arena arena;

typedef struct {
    TranslatedKernel result;
    const char *dump;
} Passes;

static const PtxModule *parse(const char *ptx) {
    const PtxModule *module = ptx_parse(&arena, ptx, "test.ptx", &err);
    SUCCEEDS(module);
    return module;
}

static Passes translate(const PtxModule *module, const PtxFunction *kernel, TranslateTarget target) {
    Text dump = {.arena = &arena};
    target.pass_dump = &dump;
    target.windows = 1;
    target.max_parameter_bytes = 1024;
    memcpy(target.block, (uint32_t[]){256, 1, 1}, sizeof target.block);

    TranslatedKernel result;
    SUCCEEDS(translate_kernel(&arena, module, kernel, &target, &result, &err));
    return (Passes){result, text_string(&dump)};
}

static Passes translate_body(const char *body, TranslateTarget target) {
    const PtxModule *module = parse(arena_format(
        &arena,
        PTX_HEADER ".extern .shared .b32 dynamic[];\n.entry k(.param .u64 out) { .reg .b64 a; .reg .b32 t, v; "
                   ".reg .pred p; ld.param.u64 a, [out]; mov.u32 t, %%tid.x; %s }",
        body));
    return translate(module, module->kernels.items[0], target);
}

static void test_independent_lanes_get_no_sync_point(void **state) {
    (void)state;
    const PtxModule *module = parse(compile_to_ptx(&arena, "tests/translate/kernels/independent.cu").data);
    assert_int_equal(module->kernels.count, 16);

    Text needless = {.arena = &arena};
    LIST_EACH (kernel, module->kernels) {
        TranslateTarget target = {.windows = 1, .max_parameter_bytes = 1024, .block = {256, 1, 1}};
        LockstepStudy *study = study_lockstep(&arena, module, *kernel, &target);
        assert_non_null(study);
        if (place_lockstep_points(study, NULL)->count)
            text_format(&needless, " %s", (*kernel)->name);
    }
    assert_string_equal(text_string(&needless), "");
}

enum { ALLOCATION_BYTES = 1 << 20 };

static uint64_t allocation_at(const void *context, uint64_t address) {
    (void)context;
    return address / ALLOCATION_BYTES * ALLOCATION_BYTES;
}

static size_t count_points(LockstepStudy *study, uint64_t to, uint64_t from) {
    const uint64_t parameters[] = {to, from};
    LockstepLaunch launch = {(const unsigned char *)parameters, (uint32_t[]){1, 1, 1}, .allocation_at = allocation_at};
    return place_lockstep_points(study, &launch)->count;
}

static void test_the_launch_says_whether_pointers_meet(void **state) {
    (void)state;
    const PtxModule *module =
        parse(PTX_HEADER ".entry k(.param .u64 to, .param .u64 from) { .reg .b64 a, b; .reg .b32 t, v; "
                         "ld.param.u64 a, [to]; ld.param.u64 b, [from]; mov.u32 t, %tid.x; mad.wide.u32 a, t, 4, a; "
                         "mad.wide.u32 b, t, 4, b; ld.global.u32 v, [b]; st.global.u32 [a], v; }");
    TranslateTarget target = {.windows = 1, .max_parameter_bytes = 1024, .block = {256, 1, 1}};
    LockstepStudy *study = study_lockstep(&arena, module, module->kernels.items[0], &target);

    const uint64_t array = ALLOCATION_BYTES;
    assert_int_equal(count_points(study, array + 4, array + ALLOCATION_BYTES), 0);
    assert_int_equal(count_points(study, array, array), 0);
    assert_int_equal(count_points(study, array + 4, array), 1);
    assert_int_equal(count_points(study, array, array + 124), 1);
    assert_int_equal(count_points(study, array, array + 128), 0);
}

static void test_lanes_that_meet_get_one(void **state) {
    (void)state;
    static const char body[] = "shl.b32 v, t, 2; st.shared.u32 [v], t; ld.shared.u32 v, [v+4]; st.global.u32 [a], v;";
    assert_non_null(strstr(translate_body(body, (TranslateTarget){0}).dump, "sync: lockstep"));
    assert_non_null(strstr(translate_body(body, (TranslateTarget){.has_inline_ptx = true}).result.source, "bar.warp"));
}

static void test_no_promise_about_memory_or_unset_registers(void **state) {
    (void)state;
    static const char body[] = "setp.eq.u32 p, t, 0; @p ld.shared.u32 v, [dynamic]; bar.sync 0; st.global.u32 [a], v;";
    for (KernelForm form = FORM_DIRECT; form <= FORM_STEPS; form++) {
        const char *source = translate_body(body, (TranslateTarget){.form = form}).result.source;
        assert_null(strstr(source, "restrict"));
        assert_non_null(strstr(source, "v_4 = 0"));
    }
}

static void test_the_exchange_gives_way_to_shared_memory(void **state) {
    (void)state;
    static const char body[] = ".shared .b8 tile[49152]; ld.shared.u32 v, [tile]; shfl.sync.bfly.b32 v, v, 1, 31, -1;";
    TranslatedKernel roomy = translate_body(body, (TranslateTarget){.max_shared_bytes = 50 << 10}).result;
    assert_int_equal(roomy.form, FORM_DIRECT);
    assert_in_range(roomy.exchange_bytes, 1024, 2048);

    TranslatedKernel full = translate_body(body, (TranslateTarget){.max_shared_bytes = 48 << 10}).result;
    assert_int_equal(full.form, FORM_LOOPS);
    assert_int_equal(full.exchange_bytes, 0);
}

static void test_barriers_in_branches_avoid_a_driver_that_rewrites_them(void **state) {
    (void)state;
    static const char body[] = "setp.eq.u64 p, a, 0; @p bar.sync 0;";
    assert_int_equal(translate_body(body, (TranslateTarget){0}).result.form, FORM_DIRECT);
    assert_int_equal(translate_body(body, (TranslateTarget){.rewrites_barriers = true}).result.form, FORM_STEPS);
}

/* Clang stands in for the driver of an AMD GPU. */
static void test_a_fence_reaches_other_blocks(void **state) {
    (void)state;
    const char *path = path_join(&arena, temporary_directory(&arena, &err), "fence.cl");

    for (KernelForm form = FORM_DIRECT; form <= FORM_STEPS; form++) {
        TranslatedKernel result =
            translate_body("st.global.u32 [a], t; membar.gl; bar.sync 0;", (TranslateTarget){.form = form}).result;
        assert_true(result.has_fences);
        SUCCEEDS(file_write_text(path, result.source, &err));

        Command command = {0};
        STRINGS_ADD(&arena, &command.argv, clang_find(&arena, &err), "-target", "amdgcn-amd-amdhsa", "-nogpulib",
                    "-cl-std=CL2.0", "-S", "-emit-llvm", "-o", "-", path);
        Outcome outcome;
        SUCCEEDS(process_run(&arena, &command, &outcome, &err));
        assert_int_equal(outcome.exit_code, 0);
        assert_non_null(strstr(outcome.output.data, "atomic_work_item_fence"));
    }
}

static void assert_refused(const char *body, TranslateTarget target, const char *cause) {
    const PtxModule *module = parse(arena_format(&arena, PTX_HEADER ".entry k() { .reg .f32 x; %s }", body));
    target.windows = target.block[0] = target.block[1] = target.block[2] = 1;
    TranslatedKernel result;
    FAILS_WITH(translate_kernel(&arena, module, module->kernels.items[0], &target, &result, &err), cause);
}

static void test_what_the_device_would_get_wrong_is_refused(void **state) {
    (void)state;
    TranslateTarget target = {.fences = FENCE_MISSING, .lacks_subnormals = true};
    assert_refused("membar.gl;", target, "__threadfence");
    assert_refused("mul.f32 x, x, x;", target, "-ftz=true");
    assert_false(translate_body(".reg .f32 x; membar.cta; mul.ftz.f32 x, x, x;", target).result.has_fences);
}

static void test_a_float_is_widened_without_doubles(void **state) {
    (void)state;
    static const char body[] = ".reg .f64 d; ld.global.b32 v, [a]; cvt.f64.f32 d, v; st.global.f64 [a], d;";
    const char *source = translate_body(body, (TranslateTarget){.has_double = false}).result.source;
    assert_non_null(strstr(source, "float_to_double_bits"));
    assert_null(strstr(source, "any_double"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_independent_lanes_get_no_sync_point),
        cmocka_unit_test(test_the_launch_says_whether_pointers_meet),
        cmocka_unit_test(test_lanes_that_meet_get_one),
        cmocka_unit_test(test_no_promise_about_memory_or_unset_registers),
        cmocka_unit_test(test_the_exchange_gives_way_to_shared_memory),
        cmocka_unit_test(test_barriers_in_branches_avoid_a_driver_that_rewrites_them),
        cmocka_unit_test(test_a_fence_reaches_other_blocks),
        cmocka_unit_test(test_what_the_device_would_get_wrong_is_refused),
        cmocka_unit_test(test_a_float_is_widened_without_doubles),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    arena_free(&arena);
    return failures;
}
