/* Chooses the depths and tile shapes that are worth building. The projection only prunes: what runs is measured. */
#include <math.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include "fuse/deep/cost.h"
#include "fuse/deep/support/layout.h"

enum {
    BLOCK_REGISTERS = 1 << 16,
    LEAST_RESIDENT_STEPS = 2, /* of a round */
    LEAST_USEFUL_WIDTH = 8,
    MOST_POINTS = 32,              /* of a thread, since they are the bits of a mask */
    MOST_LOOP_INSTRUCTIONS = 7000, /* of one kind of tile: beyond it, the instruction cache and the compiler give out */
};

static const double least_depth_gain = 0.01;  /* for each step: a deeper pass is likelier to spill */
static const double candidate_slowdown = 1.6; /* over the best projection, beyond which a form is not worth timing */

static const int depths[] = {1, 2, 3, 4, 5, 6, 8, 10, 12, 16};

/* The sides of the grids that a program gets forms for, the largest first. Smaller ones stay on the chip. */
static const int usual_sides[][3] = {[2] = {8192, 2048}, [3] = {512, 192, 96}};

/* The threads of a block, and a thread's share of the interior. Each quarter of a multiprocessor has registers of its
 * own, so warps come in fours. */
static const struct {
    int rank, warps;
    DeepShare share;
} layouts[] = {
    {2, 1, {4, 1}}, {2, 1, {2, 1}},  {3, 16, {2, 4}}, {3, 12, {2, 4}}, {3, 8, {2, 6}},
    {3, 8, {2, 4}}, {3, 16, {2, 2}}, {3, 16, {1, 2}}, {3, 12, {1, 2}},
};

static const DeepShare edge_shares[] = {{1, 1}, {2, 1}, {4, 1}, {1, 2}, {2, 2}, {1, 4}, {2, 4}, {2, 6}};

/* Settings */

const DeepSetting deep_settings[DEEP_SETTINGS] = {
    {"steps", offsetof(DeepForm, depth), MOST_DEEP_STEPS}, {"warps", offsetof(DeepForm, warps), 32},
    {"blocks", offsetof(DeepForm, resident_blocks), 32},   {"columns", offsetof(DeepForm, interior.columns), 4},
    {"rows", offsetof(DeepForm, interior.rows), 16},       {"edge_columns", offsetof(DeepForm, edge.columns), 4},
    {"edge_rows", offsetof(DeepForm, edge.rows), 16},
};

int *deep_setting(DeepForm *form, size_t setting) {
    return (int *)((char *)form + deep_settings[setting].offset);
}

bool deep_forms_equal(const DeepForm *a, const DeepForm *b) {
    return !memcmp(a, b, offsetof(DeepForm, shape));
}

void deep_forms_add(Arena *arena, DeepForms *forms, DeepForm form) {
    LIST_EACH (known, *forms)
        if (deep_forms_equal(known, &form)) {
            known->is_tuned |= form.is_tuned;
            return;
        }

    LIST_PUSH(arena, *forms, form);
    for (size_t i = forms->count - 1; i && forms->items[i - 1].depth < form.depth; i--) {
        forms->items[i] = forms->items[i - 1];
        forms->items[i - 1] = form;
    }
}

/* What can be built */

static bool suits_compiler(const DeepSchedule *schedule, DeepShare share, int warps, int resident_blocks) {
    int registers = MIN(MOST_THREAD_REGISTERS, BLOCK_REGISTERS / (WARP_LANES * warps * resident_blocks) / 8 * 8);
    return deep_registers(schedule, share) <= registers &&
           deep_loop_instructions(schedule, share) <= MOST_LOOP_INSTRUCTIONS;
}

static const char *tile_obstacle(const DeepSchedule *schedule, DeepShare share, int warps) {
    if (schedule->step->rank == 2 && (warps > 1 || share.rows > 1))
        return "in two dimensions a tile has one warp and one row";
    if (schedule->step->rank == 3 && warps < 2)
        return "in three dimensions a tile has several warps";
    if (share.columns == 3 || share.columns * share.rows > MOST_POINTS)
        return "a thread has 1, 2 or 4 columns, and at most 32 points";

    LatheTileShape shape = deep_tile_shape(schedule, share, warps);
    if (shape.useful[0] < LEAST_USEFUL_WIDTH || shape.useful[1] < 1)
        return "the halo of so many steps fills its tile";
    if (deep_exchange_bytes(schedule, share, warps) > MOST_SHARED_BYTES)
        return "it needs more than 48 KiB of shared memory";
    return NULL;
}

static const char *complete_form(const DeepSchedule *interior, const DeepSchedule *edge, const Gpu *gpu,
                                 DeepForm *form) {
    const char *obstacle = tile_obstacle(interior, form->interior, form->warps);
    if (!obstacle)
        obstacle = tile_obstacle(edge, form->edge, form->warps);
    if (obstacle)
        return obstacle;

    form->shape = (LathePassShape){deep_tile_shape(interior, form->interior, form->warps),
                                   deep_tile_shape(edge, form->edge, form->warps), form->resident_blocks};
    deep_price(interior, edge, gpu, form);
    return NULL;
}

const char *deep_complete_form(const DeepStep *step, const Gpu *gpu, DeepForm *form) {
    if (WARP_LANES * form->warps * form->resident_blocks > (int)gpu->device.multiprocessor_threads)
        return "a multiprocessor cannot hold so many blocks";

    Arena scratch = {0};
    DeepSchedule interior = deep_schedule(&scratch, step, form->depth, TILE_INTERIOR);
    DeepSchedule edge = deep_schedule(&scratch, step, form->depth, TILE_EDGE);
    const char *obstacle = complete_form(&interior, &edge, gpu, form);
    arena_free(&scratch);
    return obstacle;
}

/* As many as have registers enough: a spill would undo the prefetch. Returns false if not even the fewest do. */
static bool choose_resident_blocks(const DeepSchedule *interior, const DeepSchedule *edge, DeepForm *form) {
    int most = form->warps == 1 ? 16 : 1, least = form->warps == 1 ? 8 : 1;
    for (form->resident_blocks = most; form->resident_blocks >= least; form->resident_blocks -= 4)
        if (suits_compiler(interior, form->interior, form->warps, form->resident_blocks) &&
            suits_compiler(edge, form->edge, form->warps, form->resident_blocks))
            return true;
    return false;
}

static void add_forms_of_depth(Arena *arena, const DeepStep *step, const Gpu *gpu, int depth, DeepForms *forms) {
    Arena scratch = {0};
    DeepSchedule interior = deep_schedule(&scratch, step, depth, TILE_INTERIOR);
    DeepSchedule edge = deep_schedule(&scratch, step, depth, TILE_EDGE);

    for (size_t i = 0; i < COUNT(layouts); i++)
        for (size_t j = 0; layouts[i].rank == step->rank && j < COUNT(edge_shares); j++) {
            DeepForm form = {depth, layouts[i].warps, 0, layouts[i].share, edge_shares[j]};
            if (form.edge.columns > form.interior.columns || form.edge.rows > form.interior.rows)
                continue;
            if (choose_resident_blocks(&interior, &edge, &form) && !complete_form(&interior, &edge, gpu, &form))
                LIST_PUSH(arena, *forms, form);
        }
    arena_free(&scratch);
}

/* Ranking */

LatheTiling deep_plain_grid(const DeepStep *step, const int *size) {
    LatheTiling grid = {.domain = {{0}, {size[0], size[1], size[2]}}};
    grid.inside = grid.domain;
    for (int axis = 0; axis < DEEP_AXES; axis++)
        lathe_clip(&grid.inside, axis, deep_reach(step, axis), size[axis] - deep_reach(step, axis));
    return grid;
}

static LatheTiling usual_grid(const DeepStep *step, int side) {
    return deep_plain_grid(step, (int[]){side, step->rank == 3 ? side : 1, side});
}

static double projected_step_ns(const DeepForm *form, const Gpu *gpu, LatheTiling grid) {
    return lathe_tile(&grid, &form->shape, (int)gpu->device.multiprocessors) / form->depth;
}

double deep_large_point_ns(const DeepStep *step, const Gpu *gpu, DeepForms forms) {
    double side = usual_sides[step->rank][0], least = INFINITY;
    LIST_EACH (form, forms)
        least = fmin(least, projected_step_ns(form, gpu, usual_grid(step, (int)side)));
    return least / pow(side, step->rank);
}

static int by_rank(const void *first, const void *second) {
    const DeepForm *a = first, *b = second;
    if (a->rank_ns != b->rank_ns)
        return a->rank_ns < b->rank_ns ? -1 : 1;
    return memcmp(a, b, offsetof(DeepForm, shape));
}

static void rank_forms(DeepForms forms, const Gpu *gpu, const LatheTiling *grid) {
    LIST_EACH (form, forms)
        form->rank_ns = projected_step_ns(form, gpu, *grid) * (1 + least_depth_gain * form->depth);
    if (forms.count)
        qsort(forms.items, forms.count, sizeof *forms.items, by_rank);
}

DeepForms deep_ranked_forms(Arena *arena, const DeepStep *step, const Gpu *gpu, const LatheTiling *grid,
                            int most_depth) {
    DeepForms forms = {0};
    for (size_t i = 0; i < COUNT(depths) && depths[i] <= most_depth; i++)
        add_forms_of_depth(arena, step, gpu, depths[i], &forms);
    rank_forms(forms, gpu, grid);
    return forms;
}

DeepForms deep_promising_forms(DeepForms ranked) {
    while (ranked.count && ranked.items[ranked.count - 1].rank_ns > candidate_slowdown * ranked.items[0].rank_ns)
        ranked.count--;
    return ranked;
}

/* The usual forms */

/* The best of this depth, or of the greatest below it that has any. Returns its depth, or 0. */
static int add_best_of_depth(Arena *arena, const DeepStep *step, const Gpu *gpu, int depth, int side,
                             DeepForms *chosen) {
    DeepForms forms = {0};
    for (; depth > 0 && !forms.count; depth--)
        add_forms_of_depth(arena, step, gpu, depth, &forms);
    if (!forms.count)
        return 0;

    LatheTiling grid = usual_grid(step, side);
    rank_forms(forms, gpu, &grid);
    deep_forms_add(arena, chosen, forms.items[0]);
    return forms.items[0].depth;
}

static void add_best_for_each_size(Arena *arena, const DeepStep *step, const Gpu *gpu, int most_depth,
                                   DeepForms *chosen) {
    for (size_t i = 0; i < COUNT(usual_sides[0]) && usual_sides[step->rank][i]; i++) {
        LatheTiling grid = usual_grid(step, usual_sides[step->rank][i]);
        DeepForms ranked = deep_ranked_forms(arena, step, gpu, &grid, most_depth);
        LIST_EACH (form, ranked)
            if (form->depth > 1) {
                deep_forms_add(arena, chosen, *form);
                break;
            }
    }
}

/* Shallower forms finish a number of steps that the others do not divide, and stand in where the projection errs. */
DeepForms deep_forms(Arena *arena, const DeepStep *step, const Gpu *gpu, int depth, int most_depth) {
    const int *sides = usual_sides[step->rank];
    DeepForms forms = {0};
    if (depth)
        add_best_of_depth(arena, step, gpu, MIN(depth, most_depth), sides[0], &forms);
    else
        add_best_for_each_size(arena, step, gpu, most_depth, &forms);
    if (!forms.count)
        return forms;

    int last = forms.items[forms.count - 1].depth;
    int next = last == forms.items[0].depth && last > 2 ? 2 * last / 3 : last / 2;
    while (next)
        next = add_best_of_depth(arena, step, gpu, next, sides[1], &forms) / 2;
    return forms;
}

/* On the chip */

static bool fits_resident(const DeepSchedule *schedule, const DeepResidentForm *form) {
    DeepShare share = form->share;
    for (int axis = 0; axis < DEEP_AXES; axis++)
        if (form->size[axis] <= LEAST_RESIDENT_STEPS * (form->below[axis] + form->above[axis]))
            return false;

    if (!suits_compiler(schedule, share, form->warps, 1))
        return false;
    return deep_exchange_bytes(schedule, share, form->warps) <= MOST_SHARED_BYTES;
}

static bool complete_resident_form(Arena *arena, const DeepStep *step, const Gpu *gpu, DeepResidentForm *form) {
    DeepSchedule schedule = deep_resident_schedule(arena, step, form->share);
    form->size[0] = WARP_LANES * form->share.columns;
    form->size[1] = step->rank == 3 ? form->warps : 1;
    form->size[2] = form->share.rows * form->warps / form->size[1];
    for (int axis = 0; axis < DEEP_AXES; axis++) {
        form->below[axis] = schedule.below[axis];
        form->above[axis] = schedule.above[axis];
    }

    deep_price_resident(&schedule, gpu, form);
    return fits_resident(&schedule, form);
}

/* The kernel loads an array that no step writes only once, and so must find it in the same role in every step. */
static bool has_rotating_input(const DeepStep *step) {
    for (size_t field = 0; field < step->fields.count; field++)
        if (step->fields.items[field].next_role != field && !deep_field_changes(step, field))
            return true;
    return false;
}

/* A small tile takes the least time for a step, and a large one holds a larger grid. Of each size, the first that fits.
 */
DeepResidentForms deep_resident_forms(Arena *arena, const DeepStep *step, const Gpu *gpu) {
    static const struct {
        int rank;
        DeepResidentForm choices[3];
    } sizes[] = {
        {2, {{16, {2, 4}}, {16, {2, 2}}, {16, {1, 4}}}},
        {2, {{16, {4, 6}}, {16, {4, 4}}, {16, {2, 6}}}},
        {3, {{16, {1, 12}}, {12, {1, 8}}, {8, {1, 8}}}},
        {3, {{20, {1, 16}}, {20, {1, 12}}, {16, {1, 10}}}},
    };

    DeepResidentForms forms = {0};
    if (has_rotating_input(step))
        return forms;

    for (size_t size = 0; size < COUNT(sizes); size++)
        for (size_t i = 0; sizes[size].rank == step->rank && i < COUNT(sizes[size].choices); i++) {
            DeepResidentForm form = sizes[size].choices[i];
            if (complete_resident_form(arena, step, gpu, &form)) {
                LIST_PUSH(arena, forms, form);
                break;
            }
        }
    return forms;
}
