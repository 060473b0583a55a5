#include "fuse/fusion.h"

#include "base/scratch.h"

#include <string.h>

/* Two steps as one need a second buffer and run a step behind, so they must gain clearly. */
static const double pairing_gain = 1.1;

static double best_step_us(Fusion *fusion, Region *region) {
    RegionPlan plan = {region, pricer_new(fusion->arena, region, &fusion->gpu, MODEL_LATHE)};
    plan.problem = region_problem(fusion->arena, &plan.pricer);
    Parameters quick = fusion_parameters();
    quick.genetic.generation_limit = 20;
    return plan_search(&plan, &quick.genetic, NULL, NULL).cost / (double)region->steps;
}

/* More different arrays than there are buffers for them: the trace has not understood how they rotate, and the emitted
 * tests would always fail. */
static bool is_overcrowded(const Region *region) {
    LIST_EACH (test, region->alias_tests) {
        Buffers buffers = test->test == APART_IF_UNEQUAL ? test->a->pointers.items[0]->buffers : (Buffers){0};
        size_t rivals = 0;
        LIST_EACH (other, region->alias_tests)
            rivals += other->a == test->a || other->b == test->a;
        if (buffers.count && !buffers.items[0]->depth && rivals >= buffers.count)
            return true;
    }
    return false;
}

bool fusion_open(Fusion *fusion, Error *err) {
    Arena *arena = fusion->arena;
    Application *application = &fusion->application;
    application->arena = arena;
    fusion->gpu = default_gpu;
    if (!sources_parse(arena, fusion->program.paths, fusion->program.flags, &application->sources, err))
        return false;
    trace_host_code(arena, &application->sources, &application->trace);
    Application paired = *application;
    application_analyse(application, 1);
    application_analyse(&paired, 2);
    for (size_t i = 0; i < application->regions.count; i++) {
        Region **region = &application->regions.items[i], *other = paired.regions.items[i];
        if (other->steps > 1 && fusion->steps != 1 && !is_overcrowded(other) &&
            (fusion->steps == 2 || best_step_us(fusion, other) * pairing_gain < best_step_us(fusion, *region))) {
            other = *region;
            *region = paired.regions.items[i];
        }
        LIST_PUSH(arena, fusion->alternatives, other);
    }
    return true;
}

void fusion_pose(Fusion *fusion) {
    fusion->plan = plan_new(&fusion->application, &fusion->gpu, (Model)fusion->parameters.model);
}

void fusion_search(Fusion *fusion) {
    LIST_EACH (plan, fusion->plan)
        plan_adopt(fusion->arena, *plan, plan_search(*plan, &fusion->parameters.genetic, NULL, NULL), NULL);
    plan_number_kernels(fusion->plan);
}

static Strings defines_of(Arena *arena, Strings flags) {
    Strings defines = {0};
    LIST_EACH (flag, flags)
        if (starts_with(*flag, "-D"))
            STRINGS_ADD(arena, &defines, *flag + 2);
    return defines;
}

static bool check_outputs(Fusion *fusion, Outputs outputs, Error *problem) {
    Arena scratch = {0};
    const char *directory = temporary_directory(&scratch, problem);
    bool ok = directory;
    LIST_EACH (output, outputs) {
        Strings flags = {0};
        strings_add_all(&scratch, &flags, fusion->program.flags);
        STRINGS_ADD(&scratch, &flags, "-iquote", ".");
        const char *path = ok ? path_join(&scratch, directory, "new.cu") : NULL;
        ok = ok && file_write(path, output->text.data, output->text.size_bytes, problem) &&
             source_compiles(&scratch, path, flags, problem);
    }
    arena_free(&scratch);
    return ok;
}

bool fusion_generate(Fusion *fusion, Outputs *outputs, Error *err) {
    Arena *arena = fusion->arena;
    Strings defines = defines_of(arena, fusion->program.flags);
    bool is_changed = false;
    LIST_EACH (plan, fusion->plan)
        is_changed |= (*plan)->is_changed;
    Error problem;
    if (!emit_program(&fusion->application, fusion->plan, defines, outputs, err))
        return false;
    if (!is_changed || check_outputs(fusion, *outputs, &problem))
        return true;
    /* The kernels use something that cannot be named at the end of the file, such as a private member. */
    const char *cause =
        strstr(problem.message, "error: ") ? strstr(problem.message, "error: ") + strlen("error: ") : problem.message;
    LIST_EACH (plan, fusion->plan) {
        const Region *region = (*plan)->region;
        if ((*plan)->is_changed)
            LIST_PUSH(arena, fusion->application.refusals,
                      (Refusal){"not-expressible", VERDICT_NOT_UNDERSTOOD, region->launches.items[0]->event->node->span,
                                arena_format(arena, "the fused code would not compile: %.*s", (int)strcspn(cause, "\n"),
                                             cause),
                                unit_names(arena, region, set_below((*plan)->problem.count))});
        plan_adopt(arena, *plan, unfused_partition(&(*plan)->problem), NULL);
    }
    outputs->count = 0;
    return emit_program(&fusion->application, fusion->plan, defines, outputs, err);
}
