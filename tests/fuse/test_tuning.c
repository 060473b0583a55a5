/* The forms of a pass: how they cut a grid, and the tuner's search among them. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#undef fail /* the name of a function of ours */

#include "fuse/deep/tuning.h"

#include "fuse/deep/support/layout.h"

/* A star of radius 1 from one array into another, which then change places. */
static DeepStep star_step(Arena *arena, int rank) {
    DeepStep step = {rank, .box_count = 1};
    LIST_PUSH(arena, step.fields, (DeepField){"to", "float", 4, 1});
    LIST_PUSH(arena, step.fields, (DeepField){"from", "float", 4, 0});

    DeepStage stage = {"star", .slots = 2 * rank + 1, .edge_slots = 2 * rank + 1};
    LIST_PUSH(arena, stage.writes, (DeepWrite){0, true, true});
    for (int i = 0; i < 2 * rank; i++) {
        DeepRead read = {1, true};
        read.inside.along[deep_axis(rank, i / 2)] = i % 2 ? 1 : -1;
        LIST_PUSH(arena, read.at_edges, read.inside);
        LIST_PUSH(arena, stage.reads, read);
    }
    LIST_PUSH(arena, step.stages, stage);
    return step;
}

static double volume(const LatheBounds *box) {
    double points = 1;
    for (int axis = 0; axis < DEEP_AXES; axis++)
        points *= MAX(0, box->end[axis] - box->first[axis]);
    return points;
}

static void assert_interior_is_inside(const LatheTiling *tiling, const LatheTileShape *shape) {
    const LatheBounds *core = &tiling->parts[LATHE_INTERIOR_PART].box;
    if (lathe_is_empty(core))
        return;

    assert_int_equal((core->first[0] | core->end[0]) % LATHE_COLUMN_ALIGNMENT, 0);
    for (int axis = 0; axis < DEEP_AXES; axis++) {
        assert_true(core->first[axis] - shape->below[axis] >= tiling->inside.first[axis]);
        assert_true(core->end[axis] + shape->above[axis] <= tiling->inside.end[axis]);
        assert_true(axis == 2 || core->end[axis] - core->first[axis] >= shape->useful[axis]);
    }
}

static void the_parts_fill_any_grid_and_the_interior_stays_inside(void **state) {
    (void)state;
    Arena arena = {0};
    Gpu gpu = gpu_of(&reference_gpu);
    for (int rank = 2; rank <= 3; rank++) {
        DeepStep step = star_step(&arena, rank);
        DeepForms forms = deep_forms(&arena, &step, &gpu, 0, MOST_DEEP_STEPS);
        assert_true(forms.count > 2);

        for (int side = 1; side < 700; side += 1 + side / 20)
            LIST_EACH (form, forms) {
                LatheTiling tiling = deep_plain_grid(&step, (int[]){side, rank == 3 ? side + 5 : 1, 3 * side / 2});
                assert_true(lathe_tile(&tiling, &form->shape, 132) > 0);

                double covered = 0;
                for (int part = 0; part < LATHE_PARTS; part++)
                    covered += volume(&tiling.parts[part].box);
                assert_true(covered == volume(&tiling.domain));
                assert_interior_is_inside(&tiling, &form->shape.interior);
            }
    }
    arena_free(&arena);
}

/* A device that the projection knows nothing of: it is best at three steps and few warps. */
static double odd_device_us(const DeepForm *form) {
    return 1 + fabs(form->depth - 3.0) + 0.1 * form->warps + 0.05 * form->interior.rows;
}

static void the_tuner_follows_the_times_and_repeats_no_form(void **state) {
    (void)state;
    Arena arena = {0};
    Gpu gpu = gpu_of(&reference_gpu);
    DeepStep step = star_step(&arena, 3);
    LatheTiling grid = deep_plain_grid(&step, (int[]){512, 512, 512});
    DeepForms candidates = deep_ranked_forms(&arena, &step, &gpu, &grid, MOST_DEEP_STEPS), tried = {0};

    DeepTuner *tuner = deep_tuner_new(&arena, candidates);
    double least[3] = {INFINITY, INFINITY, INFINITY};
    size_t at_best_depth = 0;
    for (size_t round = 0; round < COUNT(least); round++) {
        DeepForms forms = deep_tuner_propose(tuner, 6);
        LIST_EACH (form, forms) {
            deep_tuner_observe(tuner, form, odd_device_us(form));
            deep_forms_add(&arena, &tried, *form);
            least[round] = fmin(least[round], odd_device_us(form));
            at_best_depth += round && form->depth == 3;
        }
    }

    /* By chance, one in seven would have that depth. */
    assert_int_equal(tried.count, 6 * COUNT(least));
    assert_true(at_best_depth >= 6);
    assert_true(fmin(least[1], least[2]) < 0.9 * least[0]);
    arena_free(&arena);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_parts_fill_any_grid_and_the_interior_stays_inside),
        cmocka_unit_test(the_tuner_follows_the_times_and_repeats_no_form),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
