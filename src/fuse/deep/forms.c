/* Chooses the depths and tile shapes that are worth building. The projection only prunes: what runs is measured. */
#include <math.h>

#include "fuse/deep/schedule.h"

enum {
    BLOCK_REGISTERS = 1 << 16,
    ADDRESS_REGISTERS = 24,
    EDGE_REGISTERS = 14, /* more, as nvcc 13 takes them */
    RESIDENT_WARPS = 16,
    LEAST_USEFUL_WIDTH = 8,
    MOST_LOOP_INSTRUCTIONS = 7000, /* of one kind of tile: beyond it, the instruction cache and the compiler give out */
};

static const int depths[] = {1, 2, 3, 4, 5, 6, 8, 10, 12, 16};

static const double issue_efficiency = 0.8; /* of the peak rate */
static const double few_warps_slowdown = 1.45, barrier_slowdown = 1.15,
                    short_rows_slowdown = 1.65; /* measured on an H100 and an H200 */
static const double edge_overlap = 0.85;   /* edge tiles wait more than they issue, and interior ones use the slots */
static const double unhidden_share = 0.15; /* of the limit that does not bind */
static const double box_test_slots = 2, pick_slots = 4;
static const double usual_edge_share[] = {[2] = 0.04, [3] = 0.4};

/* The threads of a block, and a thread's share of the interior. Each quarter of a multiprocessor has registers of its
 * own, so warps come in fours. */
typedef struct {
    int rank, warps, resident_blocks;
    DeepShare share;
} BlockLayout;

static const BlockLayout layouts[] = {
    {2, 1, 16, {4, 1}}, {2, 1, 12, {4, 1}}, {2, 1, 8, {4, 1}},  {2, 1, 16, {2, 1}},
    {2, 1, 12, {2, 1}}, {2, 1, 8, {2, 1}},  {3, 16, 1, {2, 4}}, {3, 12, 1, {2, 4}},
    {3, 8, 1, {2, 6}},  {3, 8, 1, {2, 4}},  {3, 16, 1, {2, 2}}, {3, 16, 1, {1, 2}},
};

static int words_of(const DeepSchedule *schedule, const DeepValue *value) {
    return CEIL_DIV(schedule->step->fields.items[value->field].element_bytes, 4);
}

static int registers_needed(const DeepSchedule *schedule, DeepShare share) {
    int held = 0, passing = 0;
    LIST_EACH (each, schedule->values) {
        const DeepValue *value = *each;
        int planes = value->oldest_age + (value->is_loaded ? deep_prefetch(schedule->step) : 0);
        if (value->is_needed)
            held += planes * words_of(schedule, value);
    }

    for (size_t field = 0; field < schedule->step->fields.count; field++)
        if (schedule->outputs[field] && !deep_field_is_overwritten(schedule->step, field))
            passing += words_of(schedule, schedule->outputs[field]);

    int operands = 0;
    LIST_EACH (call, schedule->calls) {
        int words = 0;
        LIST_EACH (use, call->uses)
            words += words_of(schedule, use->value) * (use->offset.along[0] || use->offset.along[1]);
        operands = MAX(operands, MIN(words, 2 * WARP_LANES));
    }

    int registers = (held + passing) * share.columns * share.rows + operands + ADDRESS_REGISTERS;
    if (schedule->is_interior)
        return registers;

    int masks = 2 * (int)(schedule->step->box_count + schedule->step->fields.count), picks = 0;
    LIST_EACH (stage, schedule->step->stages)
        picks = MAX(picks, deep_stage_picks(stage));
    return registers + registers / 8 + EDGE_REGISTERS + masks + MIN(picks, 16) * share.columns;
}

/* Shuffles and rows from shared memory, for each point. */
static double neighbour_slots(const DeepSchedule *schedule, const DeepCall *call, DeepShare share) {
    double slots = 0;
    LIST_EACH (use, call->uses) {
        const int *along = use->offset.along;
        if (along[0])
            slots += words_of(schedule, use->value) * 1.5 / share.columns / (along[1] ? share.rows : 1);
        else if (along[1])
            slots += words_of(schedule, use->value) * 2.0 / share.rows;
    }
    return slots;
}

static double stage_slots(const DeepStage *stage, bool is_interior) {
    if (is_interior)
        return stage->slots;

    return stage->edge_slots + box_test_slots + pick_slots * deep_stage_picks(stage);
}

/* For each point of a plane of the tile, and all steps. */
static double tile_slots(const DeepSchedule *schedule, DeepShare share) {
    double slots = 0;
    LIST_EACH (call, schedule->calls)
        if (call->is_needed)
            slots += stage_slots(call->stage, schedule->is_interior) + neighbour_slots(schedule, call, share);

    double transfer_slots = schedule->is_interior ? 2 : 6;
    return slots + transfer_slots * (double)schedule->step->fields.count;
}

static double tile_bytes(const DeepSchedule *schedule, double useful_share) {
    double bytes = 0;
    for (size_t field = 0; field < schedule->step->fields.count; field++) {
        if (deep_field_is_overwritten(schedule->step, field))
            continue;

        /* Neighbouring tiles run at about the same time, so the cache serves some of the halo. */
        double transfers = 1 / sqrt(useful_share) + (schedule->outputs[field] != NULL);
        bytes += transfers * schedule->step->fields.items[field].element_bytes;
    }
    return bytes;
}

static double loop_instructions(const DeepSchedule *schedule, DeepShare share) {
    return tile_slots(schedule, share) * share.columns * share.rows * deep_unrolling(schedule->step);
}

static int register_limit(int warps, int resident_blocks) {
    return MIN(MOST_THREAD_REGISTERS, BLOCK_REGISTERS / (WARP_LANES * warps * resident_blocks) / 8 * 8);
}

static bool fits(const DeepSchedule *schedule, DeepShare share, const DeepForm *form) {
    int warps = form->warps;
    LatheTileShape shape = deep_tile_shape(schedule, share, warps);
    if (shape.useful[0] < LEAST_USEFUL_WIDTH || shape.useful[1] < 1)
        return false;
    if (deep_exchange_bytes(schedule, share, warps) > MOST_SHARED_BYTES)
        return false;
    return loop_instructions(schedule, share) <= MOST_LOOP_INSTRUCTIONS &&
           registers_needed(schedule, share) <= register_limit(warps, form->resident_blocks);
}

static double useful_share(const LatheTileShape *shape, DeepShare share, int warps) {
    return (double)shape->useful[0] * shape->useful[1] / (WARP_LANES * share.columns * share.rows * warps);
}

static double tile_ns(const DeepSchedule *schedule, const DeepForm *form, const Gpu *gpu) {
    DeepShare share = schedule->is_interior ? form->interior : form->edge;
    double useful = useful_share(schedule->is_interior ? &form->interior_shape : &form->edge_shape, share, form->warps);
    double memory = 1e3 * memory_us(gpu, tile_bytes(schedule, useful)) * (form->warps > 1 ? short_rows_slowdown : 1);

    /* An issue slot can hold a fused multiply-add, which the roofline counts as two operations. */
    double slots = tile_slots(schedule, share) / useful / issue_efficiency;
    double starvation = form->warps * form->resident_blocks < 12 ? few_warps_slowdown : 1;
    if (form->warps > 1)
        starvation = barrier_slowdown;
    double issue = 1e9 * roofline_seconds(roofline_nominal(&gpu->device), 0, 2 * slots) * starvation;
    return (fmax(memory, issue) + unhidden_share * fmin(memory, issue)) / form->depth;
}

/* Edge tiles need more registers, and then take fewer columns or rows. A spill would undo the prefetch. */
static bool choose_edge_share(const DeepSchedule *edge, DeepForm *form) {
    form->edge = form->interior;
    while (!fits(edge, form->edge, form)) {
        if (form->edge.rows > 2)
            form->edge.rows /= 2;
        else if (form->edge.columns > 1)
            form->edge.columns /= 2;
        else
            return false;
    }
    return true;
}

static bool complete_form(const DeepSchedule *interior, const DeepSchedule *edge, const Gpu *gpu, DeepForm *form) {
    if (!fits(interior, form->interior, form) || !choose_edge_share(edge, form))
        return false;

    form->interior_shape = deep_tile_shape(interior, form->interior, form->warps);
    form->edge_shape = deep_tile_shape(edge, form->edge, form->warps);
    double interior_work = tile_slots(interior, form->interior) * form->interior.columns * form->interior.rows;
    double edge_work = tile_slots(edge, form->edge) * form->edge.columns * form->edge.rows;
    form->interior_shape.cost = 1;
    form->edge_shape.cost = (float)(edge_work / interior_work);

    const LatheTileShape *shape = &form->interior_shape;
    double results = (double)shape->useful[0] * shape->useful[1] * form->depth;
    form->iteration_ns =
        edge_overlap * tile_ns(interior, form, gpu) * results * gpu->device.multiprocessors / form->warps;

    double edge_share = usual_edge_share[interior->step->rank];
    form->ns_per_point = (1 - edge_share) * tile_ns(interior, form, gpu) + edge_share * tile_ns(edge, form, gpu);
    return true;
}

DeepForm deep_form(const DeepStep *step, const Gpu *gpu, int depth) {
    Arena scratch = {0};
    DeepSchedule interior = deep_schedule(&scratch, step, depth, TILE_INTERIOR);
    DeepSchedule edge = deep_schedule(&scratch, step, depth, TILE_EDGE);

    DeepForm best = {.ns_per_point = INFINITY};
    for (size_t i = 0; i < COUNT(layouts); i++) {
        DeepForm form = {depth, layouts[i].warps, layouts[i].resident_blocks, layouts[i].share};
        if (layouts[i].rank == step->rank && complete_form(&interior, &edge, gpu, &form) &&
            form.ns_per_point < best.ns_per_point)
            best = form;
    }

    arena_free(&scratch);
    return best;
}

static DeepForm first_form(const DeepStep *step, const Gpu *gpu, int depth) {
    DeepForm best = {.ns_per_point = INFINITY};
    for (; depth > 1 && !best.depth; depth--)
        best = deep_form(step, gpu, depth);
    if (best.depth)
        return best;

    for (size_t i = 1; i < COUNT(depths); i++) {
        DeepForm form = deep_form(step, gpu, depths[i]);
        if (form.ns_per_point < 0.97 * best.ns_per_point)
            best = form;
    }
    return best;
}

/* Shallower forms suit small grids, and finish a number of steps that the first does not divide. */
DeepForms deep_forms(Arena *arena, const DeepStep *step, const Gpu *gpu, int depth) {
    DeepForms forms = {0};
    DeepForm form = first_form(step, gpu, depth);
    while (form.depth) {
        LIST_PUSH(arena, forms, form);
        int shallower = forms.count == 1 ? MAX(2 * form.depth / 3, form.depth > 2 ? 2 : 1) : form.depth / 2;
        if (!shallower)
            break;
        form = deep_form(step, gpu, shallower);
    }
    return forms;
}

static bool fits_resident(const DeepSchedule *schedule, DeepShare share) {
    int words = 0, widest = 1;
    for (size_t field = 0; field < schedule->step->fields.count; field++) {
        words += words_of(schedule, schedule->values.items[field]);
        widest = MAX(widest, words_of(schedule, schedule->values.items[field]));
    }

    int masks = (int)(schedule->step->box_count + schedule->step->fields.count);
    int registers = (words + widest) * share.columns * share.rows + masks + ADDRESS_REGISTERS + EDGE_REGISTERS;
    if (registers > register_limit(RESIDENT_WARPS, 1) || loop_instructions(schedule, share) > MOST_LOOP_INSTRUCTIONS)
        return false;
    return 2 * deep_exchange_bytes(schedule, share, RESIDENT_WARPS) <= MOST_SHARED_BYTES;
}

/* A small tile takes the least time for a step, and a large one holds a larger grid. */
DeepResidentForms deep_resident_forms(Arena *arena, const DeepStep *step) {
    static const DeepShare shares[][3] = {{{2, 4}, {2, 2}, {1, 4}}, {{4, 6}, {4, 4}, {2, 6}}};
    DeepResidentForms forms = {0};
    if (step->rank != 2)
        return forms;

    DeepSchedule schedule = deep_schedule(arena, step, 1, TILE_RESIDENT);
    for (size_t size = 0; size < COUNT(shares); size++) {
        size_t i = 0;
        while (i < COUNT(shares[size]) && !fits_resident(&schedule, shares[size][i]))
            i++;
        if (i < COUNT(shares[size]))
            LIST_PUSH(arena, forms,
                      (DeepResidentForm){RESIDENT_WARPS,
                                         shares[size][i],
                                         {schedule.below[0], schedule.below[1]},
                                         {schedule.above[0], schedule.above[1]}});
    }
    return forms;
}
