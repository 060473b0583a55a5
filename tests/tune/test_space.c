/* Spaces against brute force, strategies on made-up costs, and the Python of T1 files. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include "tune/importance.h"
#include "tune/space/python_expr.h"

#include <cmocka.h> /* last, since it defines a macro named fail */

static Arena arena;
static Error err;

static int free_arena(void **state) {
    (void)state;
    arena_free(&arena);
    return 0;
}

/* Parameters and restrictions are separated by semicolons. NULL if it is refused. */
static Tuning *tuning_of(const char *parameters, const char *restrictions) {
    Case subject = case_new(&arena);
    Strings list = split(&arena, parameters, ';');
    LIST_EACH (parameter, list)
        case_set_entry(&subject, "tune/params", split(&arena, *parameter, '=').items[0], strchr(*parameter, '=') + 1);
    list = *restrictions ? split(&arena, restrictions, ';') : (Strings){0};
    LIST_EACH (restriction, list)
        case_append(&subject, "tune/restrict", *restriction);
    case_set(&subject, "args/n", "96");
    case_set(&subject, "derived-defines/AREA", "A * B");
    Tuning *tuning = tuning_read(&arena, &subject, &err);
    return tuning && tuning_complete(tuning, &subject, &(DeviceInfo){.max_block_threads = 12}, &err) ? tuning : NULL;
}

static void assert_says(const char *part) {
    if (!strstr(err.message, part))
        fail_msg("'%s' is not in: %s", part, err.message);
}

static void lists_of_values(void **state) {
    (void)state;
    static const char *const rows[][2] = {
        {"8, 16,32,", "8 16 32"},  {"[2,1,2]", "2 1"},
        {"1..4", "1 2 3 4"},       {"32..100:32,7", "32 64 96 7"},
        {"64..16:*2", "64 32 16"}, {"-1..1", "-1 0 1"},
        {"0.5,1e3", "0.5 1e3"},    {"pair<int,int>,f(1,2)", "pair<int,int> f(1,2)"},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        Tuning *tuning = tuning_of(arena_format(&arena, "A=%s", rows[i][0]), "");
        assert_string_equal(strings_join(&arena, tuning->space.parameters.items[0].values, " "), rows[i][1]);
        for (Point point = 0, again; point < tuning->space.combinations; point++) {
            assert_true(space_encode(&tuning->space, json_keep(&arena, space_decode(&tuning->space, point)), &again));
            assert_int_equal(again, point);
        }
    }
}

static void refusals(void **state) {
    (void)state;
    static const char *const rows[][3] = {
        {"A=", "", "has 0 values"},
        {"A=1..1e9", "", "more than 65536 values"},
        {"A=0..8:*2", "", "bounds from 1 up"},
        {"A B=1", "", "a parameter's name"},
        {"A=1..65536;B=1..65536;C=1..65536;D=1..65536", "", "more than 2^64"},
        {"TILE=1,2", "TILF > 1", "did you mean 'TILE'"},
        {"A=1..4;B=1..4", "A > 2;A * B < 3;B < 9",
         "the restriction 'A * B < 3' rules out every configuration that meets 'A > 2'"},
        {"A=1..4", "n > 100", "the restriction 'n > 100'"},
        {"A=0", "4 % A == 0", "division by zero"},
        {"A=1..4", "2 <= A <= 3", "in C it is '2 <= A && A <= 3'"},
        {"A=1..4", "A == 1 or not A < 4", "in C it is 'A == 1 || !(A < 4)'"},
        {"A=1..1000;B=1..1000;C=1..1000", "A < 900;A + B + C < 0", "seems empty: the restriction 'A + B + C < 0'"},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        assert_null(tuning_of(rows[i][0], rows[i][1]));
        assert_says(rows[i][2]);
    }
}

static void restrictions_see_the_case_and_words(void **state) {
    (void)state;
    assert_true(tuning_of("A=1..100", "n % A == 0")->space.legal_count == 12);
    assert_true(tuning_of("A=1..4;B=1..4", "AREA > device.max_threads")->space.legal_count == 1);
    assert_true(tuning_of("T=float,half;A=1..4", "T == half || A == 1")->space.legal_count == 5);
}

static void random_spaces_match_brute_force(void **state) {
    (void)state;
    Dice dice = {1};
    for (int round = 0; round < 200; round++) {
        struct {
            int x, y, modulus;
        } rules[3];
        Strings texts = {0};
        for (size_t i = 0; i < COUNT(rules); i++) {
            rules[i].x = (int)dice_below(&dice, 5), rules[i].y = (int)dice_below(&dice, 5);
            rules[i].modulus = 2 + (int)dice_below(&dice, 3);
            LIST_PUSH(
                &arena, texts,
                arena_format(&arena, "(%c + 2 * %c) %% %d == 1", 'A' + rules[i].x, 'A' + rules[i].y, rules[i].modulus));
        }
        Tuning *tuning = tuning_of("A=0..2;B=0..2;C=0..2;D=0..2;E=0..2", strings_join(&arena, texts, ";"));
        size_t legal = 0;
        for (int point = 0; point < 243; point++) {
            int values[] = {point / 81, point / 27 % 3, point / 9 % 3, point / 3 % 3, point % 3};
            bool holds = true;
            for (size_t i = 0; i < COUNT(rules); i++)
                holds &= (values[rules[i].x] + 2 * values[rules[i].y]) % rules[i].modulus == 1;
            legal += holds;
            assert_int_equal(tuning && space_allows(&tuning->space, (Point)point), holds);
        }
        static const char *const names[] = {"exhaustive", "random", "guided"};
        if (!tuning || (round % 3 == 2 && round > 20))
            continue;
        assert_true(tuning->space.legal_count == (double)legal);
        /* Whatever the strategy, two shards try every point once between them, and each tries the default. */
        PointMap tried = {0};
        size_t proposals = 0;
        for (unsigned shard = 0; shard < 2; shard++) {
            Strategy *strategy =
                strategy_new(&arena, strategy_named(names[round % 3], &err), &tuning->space, 0, (Shard){shard, 2});
            for (Point point; strategy_next(strategy, &point); proposals++) {
                assert_true(space_allows(&tuning->space, point));
                point_map_put(&arena, &tried, point, 1);
                strategy_observe(strategy, point, point % 7 ? (double)(point % 5) : INFINITY);
            }
        }
        assert_int_equal(tried.count, legal);
        assert_int_equal(proposals, legal + 1);
    }
}

static void a_vast_space_is_never_listed(void **state) {
    (void)state;
    const Space *space = &tuning_of("A=1..1000;B=1..1000;C=1..1000", "A > 1;(A + B + C) % 10 == 0")->space;
    assert_false(space->count_is_exact);
    assert_in_range((uint64_t)space->legal_count, 95000000, 105000000);
    assert_string_equal(space_describe(&arena, space, space->first), "A=2 B=1 C=7");
    Dice dice = {0};
    Point point = space->first;
    for (int i = 0; i < 1000; i++) {
        assert_true(space_allows(space, space_draw(space, &dice)));
        assert_true(space_next(space, &point));
    }
    assert_string_equal(space_describe(&arena, space, point), "A=2 B=11 C=7");
}

/* A has most of the effect, B and C matter together, and the rest not at all. One point in 1,920 is the best. */
static double made_up_ns(const Space *space, Point point) {
    double at[3];
    for (size_t i = 0; i < COUNT(at); i++)
        at[i] = (double)point_place(&space->parameters.items[i], point);
    return 1000 * (1 + 0.5 * fabs(at[0] - 9)) * (1 + 0.03 * fabs(at[1] + at[2] - 13) + 0.02 * fabs(at[1] - 4));
}

static Study *search_made_up(Tuning *tuning) {
    Study *study = study_new(&arena, tuning, (Shard){0});
    for (Point point; study_evaluations_left(study) > 0 && strategy_next(study->strategy, &point);) {
        json_t *entry = entry_new(&arena, &tuning->space, point, STATUS_OK, NULL);
        json_object_set_new(entry, "median_ns", json_real(made_up_ns(&tuning->space, point)));
        study_add(study, entry);
    }
    return study;
}

static void the_guided_search_learns(void **state) {
    (void)state;
    Tuning *tuning = tuning_of("A=1..16;B=1..10;C=1..12;D=1..8;E=x,y,z", "");
    tuning->target_cost = 1.001e-6;
    size_t evaluations = 0;
    for (tuning->seed = 0; tuning->seed < 5; tuning->seed++) {
        const Study *study = search_made_up(tuning);
        assert_true(study->best->cost <= tuning->target_cost);
        evaluations += study->evaluations.count;
    }
    assert_in_range(evaluations / 5, 9, 1920 / 10);
    tuning->target_cost = -INFINITY;
    const Study *study = search_made_up(tuning);
    assert_int_equal(study->evaluations.count, study->gain_count + 200);
    Importances importances = study_importances(&arena, study);
    assert_string_equal(importances.items[0].parameter->name, "A");
    assert_true(importances.items[0].share > 0.7);
    assert_true(importances.items[3].parameter->name[0] >= 'D' && importances.items[3].share < 0.01);
}

static void python_means_what_python_does(void **state) {
    (void)state;
    static const char *const rows[][2] = {
        {"[1, 2, 4] + list(range(32, 96+1, 32))", "1 2 4 32 64 96"},
        {"[2**i for i in range(0, 6) if i not in (2, 3)]", "1 2 16 32"},
        {"range(3, 0, -1)", "3 2 1"},
        {"['row', \"a b\", True, 1.0,]", "row a b 1 1.0"},
        {"[7 // 2, -7 // 2, 7 / 2, -7 % 3, 32 % (8 / 16) == 0, -2**2, 2 - (3 - 4)]", "3 -4 3.5 2 1 -4 3"},
        {"[3 > 2 > 1, not 1 == 2, 5 if 0 else 6, 1 << 2 + 1]", "1 1 6 8"},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        Strings values = {0};
        assert_true(python_list(&arena, rows[i][0], &values, &err));
        assert_string_equal(strings_join(&arena, values, " "), rows[i][1]);
    }
    Dice dice = {2};
    static const char alphabet[] = "[](),'*/%-<=9 .x";
    for (int round = 0; round < 5000; round++) {
        Arena scratch = {0};
        char *text = arena_strdup(&scratch, rows[round % COUNT(rows)][0]);
        for (int i = 0; i < 2; i++)
            text[dice_below(&dice, strlen(text) + !*text)] = alphabet[dice_below(&dice, sizeof alphabet)];
        Strings values = {0};
        err = (Error){0};
        assert_true(python_list(&scratch, text, &values, &err) || (err.status == STATUS_BAD_INPUT && *err.message));
        arena_free(&scratch);
    }
    char *deep = memset(arena_alloc(&arena, 50001), '(', 50000);
    assert_null(python_to_c(&arena, deep, NULL, NULL, &err));
    assert_says("levels of nesting");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lists_of_values),
        cmocka_unit_test(refusals),
        cmocka_unit_test(restrictions_see_the_case_and_words),
        cmocka_unit_test(random_spaces_match_brute_force),
        cmocka_unit_test(a_vast_space_is_never_listed),
        cmocka_unit_test(the_guided_search_learns),
        cmocka_unit_test(python_means_what_python_does),
    };
    return cmocka_run_group_tests(tests, NULL, free_arena);
}
