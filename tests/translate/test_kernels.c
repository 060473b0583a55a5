/* Runs the kernels in kernels/, which check themselves, in each form that the translator has.
 * With arguments (a form or "checked", a .cu or .ptx file, and perhaps kernels) it runs only those. */
#include "translate/harness.h"

static Arena arena;
static bool is_thorough; /* when a form is asked for */
static const char *only_file;
static Strings only_kernels;

static void run_one(Device *device, Module *module, const char *name) {
    Memory variable, buffers[] = {upload(device, NULL, 12), upload(device, NULL, 4096)};
    uint32_t shape[5], verdict[3];
    SUCCEEDS(device->backend->find_variable(device, module, arena_format(&arena, "%s_shape", name), &variable, &err));
    download(device, &variable, shape);

    SUCCEEDS(run_kernel(device, module, name,
                        (LaunchShape){{shape[0], 1, 1}, {shape[1], shape[2], shape[3]}, .shared_bytes = shape[4]},
                        buffers, 2));

    download(device, &buffers[0], verdict);
    if (verdict[0])
        print_error("%s: thread %u failed the check on line %u\n", name, verdict[1], verdict[0]);
    assert_int_equal(verdict[0], 0);
    assert_int_equal(verdict[2], shape[0] * shape[1] * shape[2] * shape[3]);
}

static void run_file(const char *path, bool checked) {
    const char *ptx =
        ends_with(path, ".ptx") ? file_read_text(&arena, path, 1 << 24, &err) : compile_to_ptx(&arena, path).data;
    const PtxModule *parsed = ptx ? ptx_parse(&arena, ptx, path, &err) : NULL;
    SUCCEEDS(parsed);
    assert_true(parsed->kernels.count > 0);

    Device *device = open_test_device();
    Module *module = load_ptx(device, ptx, checked);
    LIST_EACH (kernel, parsed->kernels)
        if (!only_kernels.count || strings_contain(only_kernels, (*kernel)->name))
            run_one(device, module, (*kernel)->name);

    device->backend->unload(device, module);
    device->backend->close(device);
}

/* "plain" is what a GPU gets that offers nothing beyond OpenCL 1.2. */
static void test_form(void **state) {
    const char *form = *state;
    setenv("LATHE_KERNEL_FORM", form, 1);
    setenv("LATHE_PLAIN_OPENCL", equal(form, "plain") ? "1" : "0", 1);
    run_file(only_file ? only_file : "tests/translate/kernels/race_free.cu", equal(form, "checked"));
    if (only_file || (!is_thorough && equal(form, "plain")))
        return;

    /* Their PTX names an architecture that has no such instructions, or calls OpenCL's functions. */
    if (is_thorough && !tests_run_on_cuda_driver()) {
        run_file("tests/translate/kernels/matrices.cu", equal(form, "checked"));
        run_file("tests/translate/kernels/bulk_copies.cu", equal(form, "checked"));
        run_file("tests/translate/kernels/functions.cu", equal(form, "checked"));
    }
    if (is_thorough)
        run_file("tests/translate/kernels/whole_warps.cu", equal(form, "checked"));
    run_file("tests/translate/kernels/racing.cu", equal(form, "checked"));

    /* Lockstep without volatile is the translator's promise. NVIDIA's compiler merges some of these kernels' steps. */
    if (!tests_run_on_cuda_driver())
        run_file("tests/translate/kernels/lockstep.cu", equal(form, "checked"));
}

int main(int argc, char **argv) {
    const struct CMUnitTest usual[] = {{"automatic", test_form, .initial_state = "automatic"},
                                       {"plain", test_form, .initial_state = "plain"}};
    const struct CMUnitTest chosen[] = {{argv[argc > 1], test_form, .initial_state = argv[argc > 1]}};

    is_thorough = argc > 1;
    only_file = argc > 2 ? argv[2] : NULL;
    for (int i = 3; i < argc; i++)
        LIST_PUSH(&arena, only_kernels, argv[i]);

    int failures = argc > 1 ? cmocka_run_group_tests(chosen, NULL, NULL) : cmocka_run_group_tests(usual, NULL, NULL);
    arena_free(&arena);
    return failures;
}
