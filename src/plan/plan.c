/* The order in which a case becomes a plan. */
#include "plan/plan.h"

#include "plan/bind.h"
#include "plan/code.h"
#include "plan/expectations.h"
#include "plan/outputs.h"
#include "plan/settings.h"
#include "plan/sizes.h"
#include "plan/steps.h"

/* The key of the case under which each role has its own keys. */
static const char *const role_keys[] = {[PLAN_CASE] = "", [PLAN_REFERENCE] = "reference", [PLAN_CHECKER] = "checker"};

void plan_open(Plan *plan, Arena *arena, PlanInputs inputs, PlanRole role, Plan *parent) {
    *plan = (Plan){.arena = arena, .role = role, .parent = parent, .language = inputs.language};
    plan->names = (Names){.arena = arena,
                          .subject = inputs.subject,
                          .scope = role_keys[role],
                          .device = inputs.device,
                          .options = inputs.options,
                          .parent = parent ? &parent->names : NULL,
                          .result = inputs.result,
                          .dependencies = inputs.dependencies};
}

static bool check_value_syntax(const Names *names, const char *map, Error *err) {
    const char *name;
    json_t *text;
    json_object_foreach (case_get(names->subject, map), name, text) {
        Value value;
        if (!value_parse(names->arena, json_string_value(text), &value, err))
            return case_blame(names->subject, place_join(names->arena, map, name), err);
    }
    return true;
}

bool plan_check_values(Plan *plan, Error *err) {
    Names constants = plan->names;
    constants.visibility = SEES_CONSTANTS;

    if (!read_settings(plan, &constants, err))
        return false;
    if (plan->role != PLAN_CASE)
        return true;

    if (!check_value_syntax(&constants, "args", err) || !check_value_syntax(&constants, "expect", err))
        return false;
    return check_stated_expectations(&constants, err);
}

bool plan_main_source(const Plan *plan, Origin *origin, Error *err) {
    return code_origin(plan->arena, plan->names.subject, plan->names.scope, plan->language, origin, err);
}

const char *plan_kernel_name(const Plan *plan) {
    return case_text(plan->names.subject, "kernel");
}

/* The conditions under `require`. Before the build, those that cannot be evaluated yet are passed over. */
static bool check_requirements(Names *names, bool is_built, Error *err) {
    Strings conditions = case_list(names->arena, names->subject, "require");
    for (size_t i = 0; i < conditions.count; i++) {
        const char *place = arena_format(names->arena, "require/%zu", i);

        Number holds;
        names->visibility = is_built ? SEES_BUFFERS : SEES_SCALARS;
        bool is_known = names_evaluate(names, conditions.items[i], &holds, err);
        names->visibility = SEES_BUFFERS;

        if (!is_known && is_built)
            return case_blame(names->subject, place, err);
        if (!is_known || number_is_true(holds))
            continue;

        json_object_set_new(names->result, "unmet", json_text(conditions.items[i]));
        return fail_at(err, STATUS_BAD_INPUT, case_locate(names->subject, place),
                       "the case requires %s, which does not hold", conditions.items[i]);
    }
    return true;
}

bool plan_before_build(Plan *plan, CodeKind kind, Error *err) {
    plan->code_kind = kind;

    /* The parameters' types are not known yet and may change what a name is worth, so these names are thrown away. */
    Names untyped = plan->names;
    names_open(&untyped);

    if (plan->role == PLAN_CASE && !check_requirements(&untyped, false, err))
        return false;
    return list_steps(plan, &untyped, err);
}

bool plan_after_build(Plan *plan, VariableFinder variables, Error *err) {
    Names *names = &plan->names;
    if (!bind_plan(plan, variables, err) || !read_settings(plan, names, err))
        return false;
    if (plan->role != PLAN_CASE)
        return true;

    if (!check_derived_macros(plan, err) || !names_check_sizes(names, err) || !check_requirements(names, true, err))
        return false;

    /* Whoever stops here wants only the launch shapes, and expected values can be slow to make. */
    if (names->options->plan_only)
        return true;
    return read_expectations(plan, err) && list_outputs(plan, err);
}

bool case_precompile(Arena *arena, const Case *subject, const DeviceInfo *target, Strings *dependencies, Error *err) {
    Text log = {.arena = arena};
    PlanInputs inputs = {.subject = subject,
                         .options = &(TrialOptions){0},
                         .device = target,
                         .result = json_keep(arena, result_new()),
                         .dependencies = dependencies,
                         .language = device_capabilities(target)->language};

    Plan plan;
    plan_open(&plan, arena, inputs, PLAN_CASE, NULL);
    if (!plan_before_build(&plan, CODE_KERNELS, err) || !plan_compile(&plan, &log, err))
        return false;
    if (!case_get(subject, "checker"))
        return true;

    Plan checker;
    names_open(&plan.names);
    plan_open(&checker, arena, inputs, PLAN_CHECKER, &plan);
    return plan_before_build(&checker, CODE_ON_HOST, err) && plan_compile(&checker, &log, err);
}
