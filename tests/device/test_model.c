/* The model of a GPU, against the figures of NVIDIA's occupancy calculator and data sheets. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include "device/model.h"

#include <cmocka.h>

static void the_tightest_limit_sets_the_occupancy(void **state) {
    (void)state;
    static const struct {
        const char *arch;
        int registers;
        unsigned threads, shared_bytes, blocks;
        const char *limited_by;
    } launches[] = {
        {"sm_90a", 32, 256, 0, 8, "threads"},
        {"sm_90a", 33, 256, 0, 6, "registers"},
        {"sm_90a", 32, 32, 0, 32, "blocks"},
        {"sm_90a", 32, 128, 57 << 10, 3, "shared memory"}, /* four would fit without the system's share */
        {"sm_75", 32, 128, 16 << 10, 4, "shared memory"},
        {"sm_88", 32, 512, 0, 3, "threads"},
        {"sm_88", 32, 64, 0, 16, "blocks"},
        {"compute_80", 32, 2048, 0, 0, "threads"},
    };

    for (size_t i = 0; i < COUNT(launches); i++) {
        DeviceInfo device;
        Error err;
        Occupancy fit;
        KernelUsage usage = {.registers = launches[i].registers};
        assert_true(device_of_arch(launches[i].arch, &device, &err));
        assert_true(occupancy_of(&device, &usage, launches[i].threads, launches[i].shared_bytes, &fit));

        assert_int_equal(fit.blocks, launches[i].blocks);
        assert_string_equal(fit.limited_by, launches[i].limited_by);
    }
}

static void an_unknown_architecture_has_no_figures(void **state) {
    (void)state;
    DeviceInfo device;
    Error err;
    Occupancy fit;
    assert_false(device_of_arch("sm_90x", &device, &err) || device_of_arch("hopper", &device, &err));

    assert_true(device_of_arch("sm_990", &device, &err));
    assert_false(occupancy_of(&device, &(KernelUsage){.registers = 32}, 128, 0, &fit));
    assert_true(roofline_seconds(roofline_nominal(&device), 1e9, 1e9) == 0);
}

static void the_slower_rate_sets_the_roofline(void **state) {
    (void)state;
    DeviceInfo a100 = {
        .compute_major = 8, .multiprocessors = 108, .clock_mhz = 1410, .memory_bytes_per_second = 1555e9};
    Roofline peaks = roofline_nominal(&a100);

    assert_float_equal(peaks.flops_per_second / 1e12, 19.5, 0.05);
    assert_float_equal(roofline_seconds(peaks, 1555e9, 1e12), 1, 0.01);
    assert_float_equal(roofline_seconds(peaks, 1555e9, 39e12), 2, 0.01);
}

static void a_flush_covers_the_cache_that_opencl_does_not_report(void **state) {
    (void)state;
    DeviceInfo mi300 = {ROUTE_OPENCL, .is_gpu = true, .l2_bytes = 32 << 10, .memory_bytes = (uint64_t)192 << 30};
    DeviceInfo small = {ROUTE_OPENCL, .is_gpu = true, .l2_bytes = 32 << 10, .memory_bytes = 1 << 30};

    assert_int_equal(device_flush_bytes(&mi300), 512 << 20);
    assert_int_equal(device_flush_bytes(&small), 64 << 20);
    assert_int_equal(device_flush_bytes(&reference_gpu), 100 << 20);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_tightest_limit_sets_the_occupancy),
        cmocka_unit_test(an_unknown_architecture_has_no_figures),
        cmocka_unit_test(the_slower_rate_sets_the_roofline),
        cmocka_unit_test(a_flush_covers_the_cache_that_opencl_does_not_report),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
