/* The samples of T1 and T4, whole and damaged. */
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include "base/file.h"
#include "base/scratch.h"
#include "tune/formats/t1.h"
#include "tune/formats/t4.h"

#include <cmocka.h> /* last, since it defines a macro named fail */

static const char t1_sample[] = "tests/formats/tune-t1.json", t4_sample[] = "tests/formats/tune-t4.json";
static Error err;

static bool opens_as_t1(Arena *arena, const char *path) {
    Case subject = case_new(arena);
    Tuning *tuning = t1_read(arena, path, &subject, &err) ? tuning_read(arena, &subject, &err) : NULL;
    return tuning && tuning_complete(tuning, &subject, &(DeviceInfo){0}, &err);
}

static Study *replay(Arena *arena, const char *path) {
    Case settings = case_new(arena);
    return t4_replay(arena, path, &settings, 2, &err);
}

static const char *changed_copy(Arena *arena, const char *sample, const char *part, const char *replacement) {
    const char *path = path_join(arena, temporary_directory(arena, &err), "copy.json");
    const char *text = replace_all(arena, file_read_text(arena, sample, 1 << 20, &err), part, replacement);
    assert_true(file_write_text(path, text, &err));
    return path;
}

static void a_recording_replays(void **state) {
    (void)state;
    Arena arena = {0};
    const Study *study = replay(&arena, t4_sample);
    assert_int_equal(study->evaluations.count, 3);
    assert_string_equal(space_describe(&arena, &study->tuning->space, study->best->point), "tile=16 type=half");
    assert_true(entry_time_ns(study->best->entry) == 21000 && entry_time_ns(study_baseline(study)->entry) == 31000);
    arena_free(&arena);
}

static void what_is_not_supported_is_refused_by_name(void **state) {
    (void)state;
    static const char *const rows[][3] = {
        {"\"FormatVersion\": 1", "\"FormatVersion\": 2", "T1 format 2"},
        {"\"Random\"", "\"Script\"", "argument 3: the fill type 'Script'"},
        {"\"Language\": \"OpenCL\"", "\"Language\": \"Vulkan\"", "'Vulkan'"},
        {"\"float\"", "\"custom\"", "the type 'custom'"},
        {"list(range(3, 4))", "sorted(x)", "the values of 'FACTOR'"},
    };
    Arena arena = {0};
    for (size_t i = 0; i < COUNT(rows); i++) {
        assert_false(opens_as_t1(&arena, changed_copy(&arena, t1_sample, rows[i][0], rows[i][1])));
        assert_non_null(strstr(err.message, rows[i][2]));
    }
    assert_null(replay(&arena, changed_copy(&arena, t4_sample, "1.0.0", "2.0.0")));
    assert_non_null(strstr(err.message, "T4 format 2.0.0"));
    arena_free(&arena);
}

/* Replaces or removes a member here and there. */
static void damage(json_t *tree, Dice *dice) {
    static const char *const strays[] = {"null", "[]", "{}", "\"\"", "-1", "1e300", "\"x[9]\"", "[[0]]", "true"};
    const char *key;
    size_t index;
    json_t *child;
    void *next;
    json_array_foreach (tree, index, child)
        damage(child, dice);
    json_object_foreach_safe(tree, next, key, child) {
        size_t choice = dice_below(dice, 40 * COUNT(strays));
        if (choice < COUNT(strays))
            json_object_set_new(tree, key, json_loads(strays[choice], JSON_DECODE_ANY, NULL));
        else if (choice < COUNT(strays) + 3)
            json_object_del(tree, key);
        else
            damage(child, dice);
    }
}

static void damage_gives_a_message(void **state) {
    (void)state;
    Arena outer = {0};
    const char *path = path_join(&outer, temporary_directory(&outer, &err), "damaged.json");
    Dice dice = {3};
    for (int round = 0; round < 1000; round++) {
        Arena arena = {0};
        json_t *tree = json_read_file(&arena, round % 2 ? t1_sample : t4_sample, &err);
        damage(tree, &dice);
        assert_true(json_write_file(path, tree, &err));
        err = (Error){0};
        bool opens = round % 2 ? opens_as_t1(&arena, path) : replay(&arena, path) != NULL;
        assert_true(opens || (err.status == STATUS_BAD_INPUT && *err.message));
        arena_free(&arena);
    }
    arena_free(&outer);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_recording_replays),
        cmocka_unit_test(what_is_not_supported_is_refused_by_name),
        cmocka_unit_test(damage_gives_a_message),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
