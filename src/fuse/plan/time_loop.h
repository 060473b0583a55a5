/* A host loop whose steps can run many in one pass. This describes its step to deep/, or says why it cannot.
 *
 * The proof covers the stores, and the loads at constant offsets. Which neighbours a clamp or a wrap reaches is only
 * guessed, from a few points; the fused program tests every point near a boundary before it relies on that. */
#ifndef LATHE_FUSE_PLAN_TIME_LOOP_H
#define LATHE_FUSE_PLAN_TIME_LOOP_H

#include "fuse/deep/step.h"
#include "fuse/plan/group.h"

typedef LIST(const Node *) NodeList;

/* Along one axis, from the greatest of `firsts` to the least of `ends`. */
typedef struct {
    int axis;
    Polys firsts, ends;
} CoveredRange;

typedef LIST(CoveredRange) CoveredRanges;

typedef struct {
    int64_t first, end;
} Extent;

typedef struct {
    CoveredRange ranges[AXES];
    Polys conditions; /* linear in the point, and to be at least 0 throughout the box */
} StageBox;

/* A comparison that comes out the same throughout its stage's box. */
typedef struct {
    const Node *node;
    bool holds;
} DecidedTest;

/* What --measure found. */
typedef struct {
    int form_count; /* that were timed */
    int size[DEEP_AXES];
    double best_us, untuned_us; /* of a step */
} PassTuning;

typedef struct {
    FusionRegion *region;       /* one step */
    const FusionRegion *paired; /* three steps, which show how pointers rotate and what interrupts the loop */
    int depth;                  /* of the loop among the host's: values of a lesser depth are the same in each step */
    Refusal refusal;
    bool skips_waits;                           /* while its launches are held */
    bool shares_with_host, shares_with_streams; /* which may write other parts of the fields' allocations */

    DeepStep step; /* with a stage for each unit */
    LIST(const Array *) fields;
    ArrayAccesses *loads;  /* by unit: one for each read of its stage */
    CoveredRanges covered; /* their hull holds all stores */
    LIST(StageBox) boxes;
    LIST(DecidedTest) decided;
    NodeList *open_tests;        /* by unit: those that the data decide, and that the probe takes both ways */
    ArrayAccesses guarded_loads; /* from memory, where the data decide: they must fit their allocations regardless */
    FusedGroup group;            /* all units, with the fields in cells */
    DeepForms forms;
    DeepResidentForms resident_forms;
    PassTuning tuning;
    int most_depth, most_launch_steps; /* whose arguments fit a kernel's parameters; the latter is 0 if none varies */
    double points, unfused_ns_per_point, fused_ns_per_point; /* estimates */
    size_t number;                                           /* among the program's new kernels */
} TimeLoop;

/* Returns false, with the reason in the loop. `depth` is as for deep_forms. */
bool time_loop_plan(Application *application, TimeLoop *loop, const Gpu *gpu, int depth);

/* The deepest comes first. */
void time_loop_set_forms(TimeLoop *loop, const Gpu *gpu, DeepForms forms);

/* The number of the array's field, or -1. */
int time_loop_field(const TimeLoop *loop, const Array *array);
/* Whether each step of a pass gets a value of its own. */
bool time_loop_varies(const TimeLoop *loop, const ScalarInput *input);

/* NULL if the load reads memory itself. */
static inline const DeepRead *time_loop_read(const TimeLoop *loop, const FusionUnit *unit, const ArrayAccess *load) {
    const ArrayAccesses *loads = &loop->loads[unit->number];
    for (size_t i = 0; i < loads->count; i++)
        if (loads->items[i] == load)
            return &loop->step.stages.items[unit->number].reads.items[i];
    return NULL;
}

/* boundaries.c: finds `covered`, the axes that wrap, and the offsets of the reads that have pickers. Returns the load
 * that reaches too far, or NULL. */
const ArrayAccess *find_boundaries(Application *application, TimeLoop *loop);
Extent estimated_range(const CoveredRange *range);

/* stage_boxes.c: finds `boxes` and `decided`. A guarded load gets a box too, whose conditions use d.counts. */
void find_stage_boxes(Arena *arena, TimeLoop *loop);

#endif
