/* Analysis, search and code generation, each for the whole program. */
#include "fuse/fusion.h"

#include <math.h>

#include "base/scratch.h"
#include "fuse/analysis/analysis.h"

/* Two steps as one need a second buffer and run a step behind, so they must gain clearly. */
static const double pairing_gain = 1.1;
enum { MOST_PAIRED_LAUNCHES = 6 };

/* A default in the source is mostly for a quick test, and fusing pays where a grid is far too large for the cache. */
static const double large_grid_points = 1 << 24;

static bool has_variable_size(const FusionUnit *unit) {
    for (int axis = 0; axis < AXES; axis++)
        if (!unit->is_unplaced && !unit->is_pinned[axis] && !poly_is_number(unit->end[axis], &(int64_t){0}))
            return true;
    return false;
}

static size_t free_axes_of(const FusionUnit *unit) {
    size_t count = 0;
    for (int axis = 0; axis < AXES; axis++)
        count += !unit->is_pinned[axis];
    return count;
}

/* The plan is then made for a large grid. On a small one, the fused program finds out whether it pays. */
static void enlarge_small_defaults(FusionRegion *region) {
    const FusionUnit *largest = NULL;
    LIST_EACH (unit, region->units)
        if (!largest || (*unit)->points > largest->points)
            largest = *unit;
    if (!largest || !region->loop || !has_variable_size(largest) || 4 * largest->points > large_grid_points)
        return;

    double side_factor = pow(large_grid_points / largest->points, 1.0 / (double)free_axes_of(largest));
    LIST_EACH (unit, region->units)
        if (has_variable_size(*unit))
            (*unit)->launch->scale = pow(side_factor, (double)MIN(free_axes_of(*unit), free_axes_of(largest)));
}

static double best_step_us(Fusion *fusion, FusionRegion *region) {
    RegionPlan plan = {region, pricer_new(fusion->arena, region, &fusion->gpu, lathe_model)};
    plan.problem = region_problem(fusion->arena, &plan.pricer);

    GeneticSettings quick = usual_genetic_settings;
    quick.generation_limit = 20;
    return search_best(&plan.problem, &quick, NULL, NULL).cost / (double)region->steps;
}

/* Whether the region has more different arrays than there are buffers for them. The trace has then not understood how
 * the pointers rotate, and the emitted tests would always fail. */
static bool is_overcrowded(const FusionRegion *region) {
    LIST_EACH (test, region->alias_tests) {
        TracedBuffers buffers =
            test->test == APART_IF_UNEQUAL ? test->a->pointers.items[0]->buffers : (TracedBuffers){0};
        size_t rivals = 0;
        LIST_EACH (other, region->alias_tests)
            rivals += other->a == test->a || other->b == test->a;

        if (buffers.count && !buffers.items[0]->depth && rivals >= buffers.count)
            return true;
    }
    return false;
}

static bool prefers_two_steps(Fusion *fusion, FusionRegion *single, FusionRegion *paired) {
    if (paired->steps == 1 || fusion->steps == 1 || is_overcrowded(paired))
        return false;
    if (single->launches.count > MOST_PAIRED_LAUNCHES)
        return false;
    return fusion->steps == 2 || best_step_us(fusion, paired) * pairing_gain < best_step_us(fusion, single);
}

bool fusion_open(Fusion *fusion, Error *err) {
    Arena *arena = fusion->arena;
    Application *application = &fusion->application;
    application->arena = arena;
    fusion->gpu = gpu_of(&reference_gpu);

    if (!sources_parse(arena, fusion->program.paths, fusion->program.flags, &application->sources, err))
        return false;

    trace_host_code(arena, &application->sources, &application->trace);
    Application paired = *application;
    application_analyse(application, 1);
    application_analyse(&paired, 2);

    for (size_t i = 0; i < application->regions.count; i++) {
        FusionRegion **region = &application->regions.items[i], *other = paired.regions.items[i];
        enlarge_small_defaults(*region);
        enlarge_small_defaults(other);
        if (prefers_two_steps(fusion, *region, other)) {
            other = *region;
            *region = paired.regions.items[i];
        }
        LIST_PUSH(arena, fusion->alternatives, other);
    }
    return true;
}

void fusion_pose_problems(Fusion *fusion) {
    fusion->plan = fusion_plan_new(&fusion->application, &fusion->gpu, fusion->model);
}

void fusion_search(Fusion *fusion) {
    LIST_EACH (plan, fusion->plan)
        plan_adopt(fusion->arena, *plan, search_best(&(*plan)->problem, &fusion->genetic, NULL, NULL), NULL);
    plan_number_kernels(fusion->plan);
}

/* An edit that keeps launches apart also keeps them out of passes. */
static bool is_restricted(const FusionRegion *region) {
    LIST_EACH (unit, region->units)
        if ((*unit)->launch->is_excluded || !set_is_empty((*unit)->apart))
            return true;
    return false;
}

static bool has_lost_integer(const FusionRegion *region) {
    LIST_EACH (input, region->inputs)
        if ((*input)->type->form == FORM_INTEGER && (*input)->depth == ALWAYS_CHANGING)
            return true;
    return false;
}

/* A size that is read from a stream or kept in an object may change at any time, for all that the trace knows. */
static TimeLoop *plan_with_steady_integers(Fusion *fusion, const TimeLoop *refused) {
    Arena *arena = fusion->arena;
    if (!has_lost_integer(refused->region))
        return NULL;

    if (!fusion->steady) {
        fusion->steady = NEW(arena, Application);
        *fusion->steady = (Application){.arena = arena,
                                        .sources = fusion->application.sources,
                                        .trace = fusion->application.trace,
                                        .assumes_steady_integers = true};
        application_analyse(fusion->steady, 1);
    }

    TimeLoop *loop = NEW(arena, TimeLoop);
    *loop = (TimeLoop){fusion->steady->regions.items[refused->region->number - 1], refused->paired};
    enlarge_small_defaults(loop->region);
    return time_loop_plan(fusion->steady, loop, &fusion->gpu, (int)fusion->steps) ? loop : NULL;
}

static void plan_time_loop(Fusion *fusion, RegionPlan *plan) {
    Arena *arena = fusion->arena;
    FusionRegion *single = plan->region, *paired = fusion->alternatives.items[single->number - 1];
    if (single->steps > 1) {
        single = paired;
        paired = plan->region;
    }
    if (!single->loop || is_restricted(plan->region))
        return;
    if (single->rank < 2 && (paired->steps == 1 || plan->is_changed))
        return;

    TimeLoop *loop = NEW(arena, TimeLoop);
    *loop = (TimeLoop){single, paired};
    if (paired->steps == 1)
        loop->refusal = (Refusal){"loop", VERDICT_NOT_UNDERSTOOD, .reason = paired->why_unpaired};
    else if (time_loop_plan(&fusion->application, loop, &fusion->gpu, (int)fusion->steps))
        plan->time_loop = loop;
    else
        plan->time_loop = plan_with_steady_integers(fusion, loop);
    if (plan->time_loop)
        return;

    loop->refusal.subject = "many steps in one pass";
    if (!loop->refusal.span.file)
        loop->refusal.span = single->launches.items[0]->event->node->span;
    LIST_PUSH(arena, fusion->application.refusals, loop->refusal);
}

void fusion_plan_time_loops(Fusion *fusion) {
    if (fusion->steps == 1 || fusion->steps == 2)
        return;

    LIST_EACH (plan, fusion->plan)
        plan_time_loop(fusion, *plan);
    plan_number_kernels(fusion->plan);
}

static Strings defines_of(Arena *arena, Strings flags) {
    Strings defines = {0};
    LIST_EACH (flag, flags)
        if (starts_with(*flag, "-D"))
            STRINGS_ADD(arena, &defines, *flag + 2);
    return defines;
}

static bool output_compiles(Arena *scratch, const Fusion *fusion, const FusedSource *output, Error *problem) {
    const char *directory = temporary_directory(scratch, problem);
    if (!directory)
        return false;
    const char *path = path_join(scratch, directory, "new.cu");
    if (!file_write(path, output->text.data, output->text.size_bytes, problem))
        return false;

    Strings flags = {0};
    strings_add_all(scratch, &flags, fusion->program.flags);
    STRINGS_ADD(scratch, &flags, "-iquote", ".", "-DLATHE_WITH_PASSES=1");
    return source_compiles(scratch, path, flags, problem);
}

static bool check_outputs(Fusion *fusion, FusedSources outputs, Error *problem) {
    Arena scratch = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < outputs.count; i++)
        ok = outputs.items[i].source->is_c || output_compiles(&scratch, fusion, &outputs.items[i], problem);

    arena_free(&scratch);
    return ok;
}

/* The region's kernels do something that cannot be written at the end of the file, such as set a constant field.
 * Its passes are given up first. */
static void give_up_newest(Fusion *fusion, RegionPlan *plan, const Error *problem) {
    Arena *arena = fusion->arena;
    const char *subject =
        plan->time_loop ? "many steps in one pass" : unit_names(arena, plan->region, set_below(plan->problem.count));
    LIST_PUSH(arena, fusion->application.refusals,
              (Refusal){"not-expressible", VERDICT_NOT_UNDERSTOOD, plan->region->launches.items[0]->event->node->span,
                        arena_format(arena, "the fused code would not compile: %s", problem->message), subject});
    if (plan->time_loop) {
        plan->time_loop = NULL;
        return;
    }

    plan_adopt(arena, plan, unfused_partition(&plan->problem), NULL);
    plan->is_given_up = true;
}

/* Adds to `good` those of the regions in `more` whose code compiles. Bisection finds the ones that do not. */
static bool add_regions(Fusion *fusion, FusionPlan *good, RegionPlan **more, size_t count, Error *err) {
    FusedSources outputs = {0};
    Error problem;

    for (size_t i = 0; i < count; i++)
        LIST_PUSH(fusion->arena, *good, more[i]);

    if (!emit_program(&fusion->application, *good, defines_of(fusion->arena, fusion->program.flags), &outputs, err))
        return false;
    if (check_outputs(fusion, outputs, &problem))
        return true;

    good->count -= count;
    if (count > 1)
        return add_regions(fusion, good, more, count / 2, err) &&
               add_regions(fusion, good, more + count / 2, count - count / 2, err);

    bool has_kernels_too = (*more)->time_loop && (*more)->is_changed;
    give_up_newest(fusion, *more, &problem);
    return !has_kernels_too || add_regions(fusion, good, more, 1, err);
}

bool fusion_generate(Fusion *fusion, FusedSources *outputs, Error *err) {
    FusionPlan changed = {0}, good = {0};
    LIST_EACH (plan, fusion->plan)
        if (plan_changes_program(*plan))
            LIST_PUSH(fusion->arena, changed, *plan);

    if (changed.count && !add_regions(fusion, &good, changed.items, changed.count, err))
        return false;
    return emit_program(&fusion->application, good, defines_of(fusion->arena, fusion->program.flags), outputs, err);
}
