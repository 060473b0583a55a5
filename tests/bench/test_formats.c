/* The files that suites read and write, without a device. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>
#undef fail /* Lathe has a function of that name */

#include "base/scratch.h"
#include "bench/report.h"
#include "bench/tuned.h"
#include "report/csv.h"
#include "report/plot.h"

static Arena arena;
static Error err;

static const char *scratch_path(const char *name) {
    return path_join(&arena, temporary_directory(&arena, &err), name);
}

static const char *read_text(const char *path) {
    const char *text = file_read_text(&arena, path, 1 << 24, &err);
    assert_non_null(text);
    return text;
}

static void csv_cells_stay_text(void **state) {
    (void)state;
    Text csv = {.arena = &arena};
    csv_add_text(&csv, "=cmd()");
    csv_add_text(&csv, "a \"b\", c");
    csv_add_text(&csv, NULL);
    csv_add_number(&csv, -1.5);
    csv_add_number(&csv, 3e9);
    csv_add_number(&csv, NAN);
    csv_end_row(&csv);
    assert_string_equal(text_string(&csv), "'=cmd(),\"a \"\"b\"\", c\",,-1.5,3000000000,\n");
}

static void sizes_have_one_label(void **state) {
    (void)state;
    static const char *const labels[][2] = {
        {"4096", "4096"}, {"64x64x64", "64"}, {"1000000", "1e6"}, {"1<<10x3x5", "1024x3x5"},
        {"0", NULL},      {"-4", NULL},       {"2.5", NULL},      {"4x4", NULL},
        {"4xx4", NULL},   {"", NULL},         {"1e30", NULL}};
    for (size_t i = 0; i < COUNT(labels); i++) {
        Size size;
        assert_int_equal(size_parse(&arena, split(&arena, "M N K", ' '), labels[i][0], &size, &err), !!labels[i][1]);
        if (labels[i][1])
            assert_string_equal(size.label, labels[i][1]);
    }
}

static void log_rates_come_from_its_times(void **state) {
    (void)state;
    const json_t *report = report_read(&arena, "tests/formats/gemm.log", &err);
    const json_t *runs = json_object_get(json_array_get(json_object_get(report, "sizes"), 0), "kernels");
    assert_int_equal(json_array_size(runs), 2);
    assert_true(fabs(report_rate(report, json_array_get(runs, 0)) - 2.0 * 128 * 128 * 128 / 1e-5) < 1);
    assert_true(report_rate(report, json_array_get(runs, 1)) == 0);
    assert_string_equal(json_get_string(json_object_get(report, "device"), "name"), "Sample GPU");
}

static void tuned_parameters_belong_to_a_device_and_size(void **state) {
    (void)state;
    Suite suite;
    assert_true(suite_read(&arena, "tests/formats/suite", &suite, &err));
    const char *path = scratch_path("tuned.yaml");
    assert_true(file_write_text(path, read_text("tests/formats/suite/tuned.yaml"), &err));
    DeviceInfo known = {.route = ROUTE_OPENCL, .name = "NVIDIA Tesla K20"}, other = {ROUTE_OPENCL, .name = "A: #1"};
    TunedKey key = {suite.kernels.items[1], &known, &suite.cpu_sizes.items[1]};
    TunedKey other_device = {key.kernel, &other, key.size}, other_size = {key.kernel, &known, suite.cpu_sizes.items};
    for (int each = 7; each <= 8; each++) {
        json_t *parameters = json_keep(&arena, json_pack("{ss}", "EACH", arena_format(&arena, "%d", each)));
        assert_true(tuned_record(&arena, path, other_device, parameters, &err));
    }
    const json_t *entries = tuned_read(&arena, path, &err);
    assert_int_equal(json_array_size(entries), 2);
    assert_string_equal(json_get_string(tuned_find(entries, key), "EACH"), "4");
    assert_string_equal(json_get_string(tuned_find(entries, other_device), "EACH"), "8");
    assert_null(tuned_find(entries, other_size));

    assert_true(file_write_text(path, "lathe: 2\ntuned: []\n", &err));
    assert_null(tuned_read(&arena, path, &err));
    assert_non_null(strstr(err.message, "format 2"));
}

static void plots_take_any_values_and_names(void **state) {
    (void)state;
    static const double values[] = {0, -1, NAN, INFINITY, 1e-300, 1e300, 5};
    const char *path = scratch_path("plot.svg");
    for (size_t i = 0; i < 2 * COUNT(values); i++) {
        PlotSeries series = {"<script>\xff"};
        LIST_PUSH(&arena, series.points, (PlotPoint){values[i / 2], values[i / 2]});
        LinePlot plot = {.x.logarithmic = i % 2, .y.logarithmic = i % 2};
        LIST_PUSH(&arena, plot.series, series);
        assert_true(plot_lines(&plot, path, &err));
        assert_null(strstr(read_text(path), "<script"));
        BarChart chart = {"bars"};
        LIST_PUSH(&arena, chart.bars, (PlotBar){series.name, values[i / 2]});
        assert_true(plot_bars(&chart, path, &err));
        assert_non_null(strstr(read_text(path), "</svg>"));
    }
    assert_false(plot_check_path("plot.gif", &err));
}

static bool use_suite(Arena *scratch, const char *path) {
    Suite suite;
    if (!suite_read(scratch, path, &suite, &err))
        return false;
    LIST_EACH (data, suite.data)
        assert_non_null(suite_case(scratch, &suite, suite.kernels.items[0], data, suite.gpu_sizes.items).settings);
    return true;
}

static bool use_tuned(Arena *scratch, const char *path) {
    return tuned_read(scratch, path, &err) != NULL;
}

/* Drawing is slow, so only some are drawn. */
static bool use_report(Arena *scratch, const char *path) {
    static unsigned count;
    const json_t *report = report_read(scratch, path, &err);
    Strings written = {0};
    return report &&
           (count++ % 8 || report_plot(scratch, report, arena_format(scratch, "%s.svg", path), &written, &err));
}

static void damaged_files_are_read_or_refused(void **state) {
    (void)state;
    static const struct {
        const char *path;
        bool (*use)(Arena *scratch, const char *path);
    } samples[] = {{"tests/formats/suite/suite.yaml", use_suite},
                   {"tests/formats/suite/tuned.yaml", use_tuned},
                   {"tests/formats/suite-result.json", use_report},
                   {"tests/formats/gemm.log", use_report}};
    static const char alphabet[] = "\n :,-[]{}\"=0e9x#";
    unsigned seed = 1;
    const char *path = scratch_path("damaged");
    for (size_t i = 0; i < COUNT(samples); i++) {
        const char *sample = read_text(samples[i].path);
        size_t length = strlen(sample), refused = 0;
        assert_true(file_write_text(path, sample, &err) && samples[i].use(&arena, path));
        for (int round = 0; round < 400; round++) {
            Arena scratch = {0};
            char *text = arena_strdup(&scratch, sample);
            for (int change = 0; change <= round % 3; change++)
                text[(size_t)rand_r(&seed) % length] = alphabet[(size_t)rand_r(&seed) % strlen(alphabet)];
            assert_true(file_write(path, text, round % 10 ? length : (size_t)rand_r(&seed) % length, &err));
            err = (Error){0};
            if (!samples[i].use(&scratch, path)) {
                assert_int_equal(err.status, STATUS_BAD_INPUT);
                assert_non_null(strstr(err.message, "damaged"));
                refused++;
            }
            arena_free(&scratch);
        }
        assert_in_range(refused, 1, 399);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(csv_cells_stay_text),
        cmocka_unit_test(sizes_have_one_label),
        cmocka_unit_test(log_rates_come_from_its_times),
        cmocka_unit_test(tuned_parameters_belong_to_a_device_and_size),
        cmocka_unit_test(plots_take_any_values_and_names),
        cmocka_unit_test(damaged_files_are_read_or_refused),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    arena_free(&arena);
    return failures;
}
