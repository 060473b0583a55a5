/* Live cases, with the host as the device and C functions as the steps. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>
#undef fail /* the name of a function of ours */

#include "runner/live.h"

enum { ELEMENTS = 64 };

static float field[ELEMENTS], sum[1];

/* Adds each element's neighbour to it, and leaves a sum. */
typedef struct {
    size_t distance;
    float sum_error;
    float jitter; /* is added to the sum in every third run */
    unsigned run_count;
} Work;

static bool run_work(void *context, size_t step, Error *err) {
    Work *work = context;
    (void)step, (void)err;
    sum[0] = 1 + work->sum_error + (++work->run_count % 3 ? 0 : work->jitter);
    for (size_t i = 0; i < ELEMENTS - 2; i++)
        field[i] += field[i + work->distance];
    return true;
}

static LiveVerdict verdict_of(Work original, Work other, bool may_be_stirred, bool is_unordered) {
    static Device host = {&host_backend};
    static LiveDevice device;
    if (!device.engine)
        device = live_device_open(&host);

    Arena arena = {0};
    LiveSubject subject = {.original = {1, run_work, &original}, .may_be_stirred = may_be_stirred};
    LIST_PUSH(&arena, subject.arrays, (LiveArray){"field", {field, (uintptr_t)field, sizeof field}, sizeof(float)});
    LIST_PUSH(&arena, subject.arrays,
              (LiveArray){"sum", {sum, (uintptr_t)sum, sizeof sum}, sizeof(float), is_unordered});
    for (size_t i = 0; i < ELEMENTS; i++)
        field[i] = 3;

    Error err;
    LiveVerdict verdict;
    LiveCase *live = live_case_open(&arena, device, &subject, &err);
    assert_non_null(live);
    assert_true(live_case_expect(live, &err));
    assert_true(live_case_check(live, (LiveSteps){1, run_work, &other}, &verdict, &err));

    assert_true(live_case_restore(live, &err));
    for (size_t i = 0; i < ELEMENTS; i++)
        assert_true(field[i] == 3);
    arena_free(&arena);
    return verdict;
}

static void stirring_shows_what_a_constant_field_hides(void **state) {
    (void)state;
    assert_int_equal(verdict_of((Work){1}, (Work){1}, true, false), LIVE_SAME);
    assert_int_equal(verdict_of((Work){1}, (Work){2}, false, false), LIVE_SAME);
    assert_int_equal(verdict_of((Work){1}, (Work){2}, true, false), LIVE_DIFFERS);
}

static void a_sum_may_be_only_as_far_off_as_the_originals_own(void **state) {
    const float ulp = 0x1p-23F;
    (void)state;
    assert_int_equal(verdict_of((Work){1}, (Work){1, ulp}, true, true), LIVE_DIFFERS);
    assert_int_equal(verdict_of((Work){1, .jitter = ulp}, (Work){1, 2 * ulp}, true, true), LIVE_CLOSE);
    assert_int_equal(verdict_of((Work){1, .jitter = ulp}, (Work){1, 8 * ulp}, true, true), LIVE_DIFFERS);
    assert_int_equal(verdict_of((Work){1, .jitter = ulp}, (Work){1, NAN}, true, true), LIVE_DIFFERS);
}

static void an_original_that_varies_passes_nothing(void **state) {
    (void)state;
    assert_int_equal(verdict_of((Work){1, .jitter = 1, .run_count = 1}, (Work){1}, false, false), LIVE_VARIES);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(stirring_shows_what_a_constant_field_hides),
        cmocka_unit_test(a_sum_may_be_only_as_far_off_as_the_originals_own),
        cmocka_unit_test(an_original_that_varies_passes_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
