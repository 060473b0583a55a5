/* The groups that were chosen for each region. */
#ifndef LATHE_FUSE_PLAN_PLAN_H
#define LATHE_FUSE_PLAN_PLAN_H

#include "fuse/plan/time_loop.h"

typedef struct {
    FusionRegion *region;
    Pricer pricer;
    Problem problem;
    LIST(FusedGroup) groups; /* in the order in which they run */
    double unfused_us, fused_us;
    TimeLoop *time_loop; /* set if many steps of the region's loop can also run in one pass */
    bool is_changed;
    bool is_given_up; /* its code would not compile */
} RegionPlan;

typedef LIST(RegionPlan *) FusionPlan;

static inline bool plan_changes_program(const RegionPlan *plan) {
    return plan->is_changed || plan->time_loop;
}

/* One plan for each region, as yet with no groups. */
FusionPlan fusion_plan_new(Application *application, const Gpu *gpu, CostModel *model);
/* Builds the groups, which must be legal and ordered. `styles` may be NULL, and so may each of them. */
void plan_adopt(Arena *arena, RegionPlan *plan, Partition partition, const Style *const *styles);
void plan_number_kernels(FusionPlan plan);
/* Adds to the application's refusals why producers and their consumers ended up apart. */
void plan_explain(Application *application, const RegionPlan *plan);
const char *unit_names(Arena *arena, const FusionRegion *region, Set units);

#endif
