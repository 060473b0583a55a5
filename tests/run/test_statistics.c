/* The confidence intervals keep their word, on skewed samples. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#undef fail /* Lathe has a function of that name */

#include "memory/kernels/make_work.h"
#include "result/statistics.h"
#include "runner/peaks.h"

static Samples noisy(Arena *arena, Word *state, double median, size_t count) {
    Samples samples = {0};
    while (samples.count < count)
        LIST_PUSH(arena, samples, median * (0.99 + 0.01 * exp(next_normal(state))));
    return samples;
}

static void intervals_hold_the_truth_and_find_a_difference(void **state) {
    enum { TRIALS = 1000 };
    Word seed = 1;
    (void)state;
    for (int paired = 0; paired < 2; paired++) {
        int missed = 0, found = 0;
        for (int trial = 0; trial < TRIALS; trial++) {
            Arena arena = {0};
            Samples a = noisy(&arena, &seed, 1e5, 40), b = noisy(&arena, &seed, 1e5, 40),
                    slower = noisy(&arena, &seed, 1.02e5, 40);
            Estimate same = samples_ratio(a, b, paired);
            missed += same.low > 1 || same.high < 1;
            found += samples_ratio(a, slower, paired).low > 1;
            arena_free(&arena);
        }
        assert_in_range(missed, 1, TRIALS / 50);
        assert_in_range(found, TRIALS * 9 / 10, TRIALS);
    }
}

static void few_samples_claim_nothing(void **state) {
    Samples a = {(double[]){1, 1, 1}, 3}, b = {(double[]){9, 9, 9}, 3};
    (void)state;
    for (int paired = 0; paired < 2; paired++) {
        Estimate ratio = samples_ratio(a, b, paired);
        assert_true(ratio.value == 9 && ratio.low == 0 && isinf(ratio.high));
    }
}

static void a_peak_measured_under_load_does_not_stay(void **state) {
    (void)state;
    Peak peak = {0};
    int measurements = 0;
    /* A run each minute for a week, on a device that is busy for the first hour and again on the last day. */
    for (int minute = 0; minute < 7 * 1440; minute++) {
        double rate = minute < 60 || minute >= 6 * 1440 ? 40 : 100, now_seconds = 1e9 + 60.0 * minute;
        if (peak_is_due(&peak, 0, now_seconds)) {
            peak_add(&peak, rate, now_seconds);
            measurements++;
        }
        assert_true(minute < 120 || peak.per_second == 100);
    }
    assert_in_range(measurements, 7, 20);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(intervals_hold_the_truth_and_find_a_difference),
                                       cmocka_unit_test(few_samples_claim_nothing),
                                       cmocka_unit_test(a_peak_measured_under_load_does_not_stay)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
