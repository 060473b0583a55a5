/* The projection of a pass, which support/layout.h completes once the grid is known.
 *
 * A pass takes as long as its slowest tile, its instructions or its bytes. An edge tile is narrow, and waits for its
 * own results far more than it issues, so it counts mostly by its latency. The constants are a least-squares fit to
 * 1,800 layouts of 65 kernels on an H100, which they meet within 12% (root mean square). */
#include "fuse/deep/cost.h"

enum {
    ADDRESS_REGISTERS = 24,
    EDGE_REGISTERS = 14, /* more, as nvcc 13 takes them */
    SCHEDULERS = 4,      /* of a multiprocessor */
};

/* In issue slots, for each point. */
static const double neighbour_weight = 1.3, box_test_slots = 2, pick_slots = 4, edge_transfer_slots = 6;

/* In cycles, for one iteration of a warp that has its scheduler to itself. */
static const double slot_cycles = 1.25, iteration_cycles = 200;
static const double edge_step_cycles = 10, edge_call_cycles = 5, edge_field_cycles = 45;
static const double point_call_cycles = 0.5, point_pick_cycles = 10, point_field_cycles = 2, point_branch_cycles = 160;

static const double edge_wait_slots = 0.1; /* that are issued for each cycle of those waits */
static const double shared_latency = 0.6;  /* the warps of a block hide the rest from each other */
static const double start_ns[] = {[2] = 2500, [3] = 4800};

/* The cache serves some of the halo, since neighbouring tiles run at about the same time. */
static const double halo_traffic = 0.8;

/* On the chip: a step's barrier, a branch, and the trade of results between two rounds. */
static const double barrier_cycles = 150, branch_slots = 20, round_ns = 3500, round_point_ns = 0.15;

static int words_of(const DeepSchedule *schedule, const DeepValue *value) {
    return CEIL_DIV(schedule->step->fields.items[value->field].element_bytes, 4);
}

static int streaming_registers(const DeepSchedule *schedule, DeepShare share) {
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

static int resident_registers(const DeepSchedule *schedule, DeepShare share) {
    int words = 0, widest = 1;
    for (size_t field = 0; field < schedule->step->fields.count; field++) {
        words += words_of(schedule, schedule->values.items[field]);
        widest = MAX(widest, words_of(schedule, schedule->values.items[field]));
    }

    int masks = (int)(schedule->step->box_count + schedule->step->fields.count);
    return (words + widest) * share.columns * share.rows + masks + ADDRESS_REGISTERS + EDGE_REGISTERS;
}

int deep_registers(const DeepSchedule *schedule, DeepShare share) {
    if (schedule->kind == TILE_RESIDENT)
        return resident_registers(schedule, share);

    /* nvcc takes a tenth more, and spills without it, for all but the edge tiles of a plane. */
    int registers = streaming_registers(schedule, share);
    return schedule->is_interior || schedule->step->rank == 3 ? registers + registers / 10 : registers;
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

/* What one point of a tile does in an iteration, for all steps. */
typedef struct {
    double slots; /* of the stages and their neighbours */
    double calls, picks;
    double branches; /* around the stages that read memory themselves */
} PointWork;

static PointWork point_work(const DeepSchedule *schedule, DeepShare share) {
    PointWork work = {(double)schedule->step->fields.count};
    LIST_EACH (call, schedule->calls) {
        const DeepStage *stage = call->stage;
        if (!call->is_needed)
            continue;

        work.slots += schedule->is_interior ? stage->slots : stage->edge_slots;
        work.slots += neighbour_weight * neighbour_slots(schedule, call, share);
        work.calls++;
        work.picks += deep_stage_picks(stage);
        work.branches += stage->reads_memory;
    }
    return work;
}

double deep_loop_instructions(const DeepSchedule *schedule, DeepShare share) {
    PointWork work = point_work(schedule, share);
    if (!schedule->is_interior)
        work.slots += box_test_slots * work.calls + pick_slots * work.picks +
                      edge_transfer_slots * (double)schedule->step->fields.count;
    return work.slots * share.columns * share.rows * deep_unrolling(schedule->step);
}

/* The cycles that an edge tile spends on masks and selections. */
static double edge_cycles(const DeepSchedule *schedule, DeepShare share, PointWork work) {
    double fields = (double)schedule->step->fields.count;
    double each_point = point_call_cycles * work.calls + point_pick_cycles * work.picks +
                        point_branch_cycles * work.branches + point_field_cycles * fields;
    return each_point * share.columns * share.rows + edge_call_cycles * work.calls + edge_field_cycles * fields;
}

static double point_ns(const DeepStep *step, const Gpu *gpu) {
    return 1e3 * memory_us(gpu, deep_point_bytes(step));
}

static void price_tile(const DeepSchedule *schedule, const Gpu *gpu, DeepForm *form) {
    bool is_interior = schedule->is_interior;
    DeepShare share = is_interior ? form->interior : form->edge;
    LatheTileShape *shape = is_interior ? &form->shape.interior : &form->shape.edge;
    PointWork work = point_work(schedule, share);
    double slots = work.slots * share.columns * share.rows,
           waits = is_interior ? 0 : edge_cycles(schedule, share, work);

    double cycles = slot_cycles * slots + waits;
    if (form->warps > SCHEDULERS)
        cycles *= shared_latency * form->warps / SCHEDULERS;
    else if (!is_interior)
        cycles += edge_step_cycles * form->depth;

    double cycle_ns = 1e3 / gpu->device.clock_mhz, points = WARP_LANES * share.columns * share.rows * form->warps;
    shape->latency_ns = (float)((cycles + iteration_cycles) * cycle_ns);
    shape->issue_ns = (float)((slots + edge_wait_slots * waits) * form->warps / SCHEDULERS * cycle_ns);
    shape->memory_ns = (float)(halo_traffic * points * point_ns(schedule->step, gpu));
}

void deep_price(const DeepSchedule *interior, const DeepSchedule *edge, const Gpu *gpu, DeepForm *form) {
    const DeepStep *step = interior->step;
    price_tile(interior, gpu, form);
    price_tile(edge, gpu, form);
    form->shape.start_ns = (float)start_ns[step->rank];
    form->shape.point_ns = (float)((1 - halo_traffic) * point_ns(step, gpu));
}

void deep_price_resident(const DeepSchedule *schedule, const Gpu *gpu, DeepResidentForm *form) {
    const DeepStep *step = schedule->step;
    PointWork work = point_work(schedule, form->share);
    double slots = work.slots + box_test_slots * work.calls + pick_slots * work.picks + branch_slots * work.branches;
    double points = form->share.columns * form->share.rows * form->warps;
    form->step_ns = (slots * points / SCHEDULERS + barrier_cycles) * 1e3 / gpu->device.clock_mhz;
    form->round_ns = round_ns + round_point_ns * WARP_LANES * points * (double)step->fields.count;
}
