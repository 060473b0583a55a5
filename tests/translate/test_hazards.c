/* The search for hazards names just the lines that kernels/hazards.cu marks, and its launches give the usual results.
 */
#include "device/translated/hazard_search.h"
#include "translate/harness.h"

enum { BUFFER_BYTES = 4096, MAX_RECORDS = 1 << 18, MAX_LINES = 512 };

static const char path[] = "tests/translate/kernels/hazards.cu";
static const char *const marks[] = {
    [HAZARD_RACE] = "race",
    [HAZARD_MISALIGNED] = "misaligned",
    [HAZARD_OUTSIDE_SHARED] = "outside",
    [HAZARD_OWN_LANE_NOT_IN_MASK] = "mask",
    [HAZARD_UNWRITTEN_SHARED] = "unwritten",
    [HAZARD_ABSENT_LANE] = "absent",
};

static Arena arena;
static Device *device;
static Module *module;

static int open_module(void **state) {
    (void)state;
    device = open_test_device();
    module = load_ptx(device, compile_to_ptx(&arena, path).data, false);
    return 0;
}

static HazardReport search_kernel(const char *name, Memory *buffers) {
    Strings words = split(&arena, name, '_');
    LaunchShape shape =
        row_of(strtoul(words.items[words.count - 2], NULL, 10), strtoul(words.items[words.count - 1], NULL, 10));

    for (int i = 0; i < 3; i++)
        buffers[i] = upload(device, NULL, BUFFER_BYTES);

    HazardSearch *search = hazard_search_begin(&arena, device, MAX_RECORDS);
    do {
        for (int i = 0; i < 3; i++)
            SUCCEEDS(device->backend->fill(device, NULL, &buffers[i], 0, BUFFER_BYTES, "", 1, &err));
        SUCCEEDS(run_kernel(device, module, name, shape, buffers, 3));
    } while (hazard_search_repeats(search));
    return hazard_search_end(search);
}

static void test_just_the_marked_lines_are_named(void **state) {
    (void)state;
    const char *named[MAX_LINES] = {0};
    LIST_EACH (kernel, translated_module_ptx(module)->kernels) {
        Memory buffers[3];
        HazardReport report = search_kernel((*kernel)->name, buffers);
        LIST_EACH (fault, report.faults) {
            named[fault->hazard.party.site.loc.line % MAX_LINES] = marks[fault->hazard.kind];
            named[fault->hazard.other.site.loc.line % MAX_LINES] = marks[fault->hazard.kind];
        }
    }

    Strings lines = split(&arena, file_read_text(&arena, path, 1 << 20, &err), '\n');
    unsigned wrong_count = 0;
    for (size_t line = 1; line <= lines.count; line++) {
        const char *comment = strstr(lines.items[line - 1], "// "), *marked = comment ? comment + 3 : NULL;
        if (equal(marked, named[line]))
            continue;
        print_error("line %zu: found %s: %s\n", line, named[line] ? named[line] : "nothing", lines.items[line - 1]);
        wrong_count++;
    }
    assert_int_equal(wrong_count, 0);
}

static void test_a_large_grid_is_traced_in_part_and_run_whole(void **state) {
    (void)state;
    Memory buffers[3];
    uint32_t counts[BUFFER_BYTES / 4];
    HazardReport report = search_kernel("right_counts_every_block_5000_32", buffers);
    download(device, &buffers[0], counts);

    assert_false(report.is_complete);
    assert_in_range(report.traced_blocks, 100, 1000);
    for (int i = 0; i < 1000; i++)
        assert_int_equal(counts[i], 5 * 32);
    assert_true(search_kernel("right_between_blocks_6_32", buffers).is_complete);
}

static void test_launches_that_no_gpu_takes_are_refused(void **state) {
    (void)state;
    Memory memory = upload(device, NULL, BUFFER_BYTES), buffers[] = {memory, memory, memory};
    const char *name = "right_counts_every_block_5000_32";
    FAILS_WITH(run_kernel(device, module, name, (LaunchShape){{1, 65536, 1}, {32, 1, 1}}, buffers, 3),
               "CUDA allows 65535");
    FAILS_WITH(run_kernel(device, module, name, (LaunchShape){{1, 1, 1}, {1, 1, 128}}, buffers, 3), "allows 64");
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_just_the_marked_lines_are_named),
                                       cmocka_unit_test(test_a_large_grid_is_traced_in_part_and_run_whole),
                                       cmocka_unit_test(test_launches_that_no_gpu_takes_are_refused)};
    int failures = cmocka_run_group_tests(tests, open_module, NULL);
    device->backend->unload(device, module);
    device->backend->close(device);
    arena_free(&arena);
    return failures;
}
