/* What translated_backend adds around kernels: addresses, arguments, output, faults, views and Coriander's switches. */
#include "base/scratch.h"
#include "translate/harness.h"

#include <fcntl.h>
#include <unistd.h>

static Arena arena;
static const char *ptx, *folder;
static Device *device;
static Module *module;

static void start(bool checked) {
    device = open_test_device();
    module = load_ptx(device, ptx, checked);
}

static int stop(void **state) {
    (void)state;
    device->backend->unload(device, module);
    device->backend->close(device);

    static const char *const switches[] = {"LATHE_PLAIN_OPENCL", "COCL_OFFSETS_32BIT", "COCL_DUMP_CL", "COCL_LOAD_CL",
                                           "COCL_DUMP_BYTECODE"};
    for (size_t i = 0; i < COUNT(switches); i++)
        unsetenv(switches[i]);
    return 0;
}

static bool launch(const char *name, LaunchShape shape, const KernelArg *args, size_t count) {
    Kernel *kernel = device->backend->find_kernel(device, module, name, &err);
    return kernel && device->backend->launch(device, NULL, kernel, &shape, args, count, &err);
}

static bool misbehave(int kind, int index, int depth, int shared_index) {
    Memory buffers[] = {upload(device, NULL, 40), upload(device, (int[]){kind, index, depth, shared_index}, 16)};
    return run_kernel(device, module, "misbehaves", row_of(1, 4), buffers, 2);
}

static void test_faults(void **state) {
    (void)state;
    start(true);
    SUCCEEDS(misbehave(0, 9, 20, 3));

    FAILS_WITH(misbehave(1, 0, 0, 0), "backend.cu:22: void misbehaves(int *, const int *): block: [0,0,0], thread: "
                                      "[2,0,0] Assertion `how[0] != 1` failed.");
    assert_int_equal(translated_last_fault(device), FAULT_ASSERT);
    FAILS_WITH(misbehave(2, 0, 0, 0), "the kernel 'misbehaves' trapped, in block: [0,0,0], thread: [2,0,0]");

    FAILS_WITH(misbehave(0, 10, 0, 0),
               "backend.cu:26:18: the kernel 'misbehaves' made an out-of-bounds access of 4 bytes to global");
    FAILS_WITH(misbehave(0, -1, 0, 0), "out-of-bounds");
    FAILS_WITH(misbehave(0, 0, 0, 4), "made an out-of-bounds access of 4 bytes to shared memory at 0x10");
    FAILS_WITH(misbehave(0, 0, 100000, 0), "overflowed its stack");
    SUCCEEDS(misbehave(0, 0, 0, 0));
}

static void test_printf(void **state) {
    (void)state;
    start(false);
    const char *path = path_join(&arena, folder, "output");
    Memory zero = upload(device, NULL, 4);

    fflush(stdout);
    int kept = dup(STDOUT_FILENO), file = open(path, O_WRONLY | O_CREAT, 0600);
    dup2(file, STDOUT_FILENO);
    bool ran = run_kernel(device, module, "prints", row_of(1, 1), &zero, 1);
    dup2(kept, STDOUT_FILENO);
    close(kept), close(file);

    SUCCEEDS(ran);
    assert_string_equal(
        file_read_text(&arena, path, 1000, &err),
        "-1  2.50|text  |Own 1099511627776 ff c    7 0x00ff 100% 1.000000e-03 (null)\nno arguments, no newline");
}

static int sum_list(const Memory *nodes, size_t count) {
    for (size_t i = 0; i < count; i++)
        SUCCEEDS(device->backend->write(device, &nodes[i], 0,
                                        (uint64_t[]){i + 1 < count ? nodes[i + 1].address : 0, 1 << i}, 16, &err));

    Memory buffers[] = {nodes[0], upload(device, NULL, 4)};
    int sum;
    SUCCEEDS(run_kernel(device, module, "sums_list", row_of(1, 1), buffers, 2));
    download(device, &buffers[1], &sum);
    return sum;
}

static void test_pointers_at_given_addresses(void **state) {
    (void)state;
    start(false);
    const uint64_t addresses[] = {0x7f1200000200, 0x7f11fe000000, 0x7f1250000000, 0x7f1200000000, 0x1000000};
    Memory nodes[COUNT(addresses) + 1] = {upload(device, NULL, 16)}, clash;

    for (size_t i = 0; i < COUNT(addresses); i++) {
        SUCCEEDS(device->backend->allocate_at(device, addresses[i], 512, &nodes[i + 1], &err));
        assert_int_equal(nodes[i + 1].address, addresses[i]);
    }

    assert_int_equal(sum_list(nodes, COUNT(nodes)), 63);
    FAILS_WITH(device->backend->allocate_at(device, addresses[0] + 256, 512, &clash, &err), "not free");
}

/* As on a GPU, where memory is not the host's. */
static void test_memory_grows_and_is_reused(void **state) {
    (void)state;
    setenv("LATHE_PLAIN_OPENCL", "1", 1);
    setenv("COCL_OFFSETS_32BIT", "1", 1);
    start(false);

    Memory nodes[4], refused;
    int kept[2];
    for (size_t i = 0; i < COUNT(nodes); i++)
        nodes[i] = upload(device, i ? NULL : (int[4]){5, 6}, i ? 3 << 20 : 16);

    SUCCEEDS(device->backend->copy(device, NULL, &nodes[0], 4, &nodes[0], 0, 8, &err));
    SUCCEEDS(device->backend->read(device, &nodes[0], 4, kept, 8, &err));
    assert_memory_equal(kept, ((int[]){5, 6}), 8);
    assert_int_equal(sum_list(nodes, COUNT(nodes)), 15);

    uint64_t first = nodes[1].address;
    device->backend->release(device, &nodes[2]);
    device->backend->release(device, &nodes[1]);
    assert_int_equal(upload(device, NULL, 6 << 20).address, first);

    FAILS_WITH(device->backend->allocate(device, 1ULL << 50, &refused, &err), "out of device memory");
}

static void test_arguments(void **state) {
    (void)state;
    start(false);
    int large[900], out[4];
    for (size_t i = 0; i < COUNT(large); i++)
        large[i] = (int)i;

    Memory memory = upload(device, NULL, sizeof out);
    KernelArg args[] = {{ARG_BYTES, &(int8_t){-3}, 1},
                        {ARG_BYTES, large},
                        {ARG_BYTES, &(short){-1000}, 2},
                        {ARG_MEMORY, .memory = &memory}};

    SUCCEEDS(launch("picks", row_of(1, 4), args, 4));
    download(device, &memory, out);
    assert_memory_equal(out, ((int[]){-1003, -704, -405, -106}), sizeof out);

    FAILS_WITH(launch("picks", row_of(1, 4), args, 3), "takes 4 arguments, not 3");
    FAILS_WITH(launch("picks", row_of(0, 4), args, 4), "empty");
    FAILS_WITH(launch("picks", (LaunchShape){{1, 1, 1}, {4, 1, 1}, .shared_bytes = 1 << 30}, args, 4),
               "too much shared memory");
    FAILS_WITH(launch("picks", (LaunchShape){{1, 1, 1}, {4, 1, 1}, .cooperative = true}, args, 4), "cooperative");

    args[0].size_bytes = 4;
    FAILS_WITH(launch("picks", row_of(1, 4), args, 4), "argument 0 has 4 bytes, where the kernel takes 1");
}

static void test_textures_and_surfaces(void **state) {
    (void)state;
    start(false);
    float out[2];
    Memory texels = upload(device, (float[]){0, 0, -1, 10, 20, -1}, 24), result = upload(device, NULL, sizeof out);

    ViewShape shape = {VIEW_TEXTURE,       &texels, 0, SCALAR_F32, 1, 2, {2, 2}, {12}, .linear_filter = true,
                       .edge = EDGE_BORDER};
    View *texture = device->backend->create_view(device, &shape, &err);
    View *surface = device->backend->create_view(
        device, &(ViewShape){VIEW_SURFACE, &result, 0, SCALAR_F32, 1, 2, {2, 1}, {8}}, &err);

    SUCCEEDS(texture && surface && launch("samples", row_of(1, 2), (KernelArg[]){texture->arg, surface->arg}, 2));
    download(device, &result, out);
    assert_memory_equal(out, ((float[]){15, 0}), sizeof out);

    device->backend->release_view(device, texture);
    device->backend->release_view(device, surface);

    shape.kind = VIEW_TENSOR_MAP;
    FAILS_WITH(device->backend->create_view(device, &shape, &err), "takes no tensor map");
}

static bool negate(float *x) {
    Memory memory = upload(device, x, sizeof *x);
    bool ran = run_kernel(device, module, "negates", row_of(1, 32), &memory, 1);
    download(device, &memory, x);
    return ran;
}

/* It runs first, since the files are numbered by the builds of the whole process. */
static void test_dumping_and_loading(void **state) {
    setenv("TMPDIR", folder, 1);
    setenv("COCL_DUMP_CL", "1", 1);
    setenv("COCL_DUMP_BYTECODE", "1", 1);
    const char *victim = path_join(&arena, folder, "victim"), *dump = path_join(&arena, folder, "0.cl");
    assert_int_equal(symlink(victim, dump), 0);
    start(false);
    float x = 3;
    SUCCEEDS(negate(&x));
    assert_true(x == -3 && !file_exists(victim));
    assert_string_equal(file_read_text(&arena, path_join(&arena, folder, "0-device.ptx"), 1 << 24, &err), ptx);
    char *source = (char *)file_read_text(&arena, dump, 1 << 24, &err), *negation = strstr(source, " = -f");
    assert_true(starts_with(source, "// negates\n") && strstr(source, "// backend.cu:48: x[0] = -x[0];") && negation);
    stop(state);

    setenv("COCL_LOAD_CL", "1", 1);
    start(false);
    assert_int_equal(symlink(dump, path_join(&arena, folder, "1.cl")), 0);
    FAILS_WITH(negate(&x), "not a plain file of yours");
    negation[3] = '+';
    SUCCEEDS(file_write_text(path_join(&arena, folder, "2.cl"), source, &err) && negate(&x));
    assert_true(x == -3);
}

static void test_reloading(void **state) {
    (void)state;
    static const char counter[] = ".version 7.0\n.target sm_70\n.address_size 64\n.global .u32 count = 7;\n";
    static const char empty[] = ".version 7.0\n.target sm_70\n.address_size 64\n.entry empty() { ret; }\n";
    device = open_test_device();

    /* Variables start afresh. */
    for (int round = 0; round < 2; round++) {
        Memory count;
        uint32_t value;
        module = load_ptx(device, counter, false);
        SUCCEEDS(device->backend->find_variable(device, module, "count", &count, &err));
        SUCCEEDS(device->backend->read(device, &count, 0, &value, sizeof value, &err));
        assert_int_equal(value, 7);
        SUCCEEDS(device->backend->write(device, &count, 0, &(uint32_t){8}, sizeof value, &err));
        device->backend->unload(device, module);
    }

    /* A module with none serves again, but not as the checked form. */
    Module *first = load_ptx(device, empty, false);
    device->backend->unload(device, first);
    Module *checked = load_ptx(device, empty, true);
    assert_ptr_not_equal(checked, first);
    device->backend->unload(device, checked);

    module = load_ptx(device, empty, false);
    assert_ptr_equal(module, first);
}

static int compile(void **state) {
    (void)state;
    ptx = compile_to_ptx(&arena, "tests/translate/kernels/backend.cu").data;
    folder = temporary_directory(&arena, &err);
    return !folder;
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(test_dumping_and_loading, stop),
        cmocka_unit_test_teardown(test_faults, stop),
        cmocka_unit_test_teardown(test_printf, stop),
        cmocka_unit_test_teardown(test_pointers_at_given_addresses, stop),
        cmocka_unit_test_teardown(test_memory_grows_and_is_reused, stop),
        cmocka_unit_test_teardown(test_reloading, stop),
        cmocka_unit_test_teardown(test_arguments, stop),
        cmocka_unit_test_teardown(test_textures_and_surfaces, stop),
    };
    int failures = cmocka_run_group_tests(tests, compile, NULL);
    arena_free(&arena);
    return failures;
}
