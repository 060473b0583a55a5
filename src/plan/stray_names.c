#include "plan/stray_names.h"

#include <string.h>

const char *parameter_name(Arena *arena, const Launch *launch, size_t index) {
    const char *name = launch->parameters.items[index].name;
    return name && *name ? name : arena_format(arena, "%zu", index);
}

const char *launch_signature(Arena *arena, const Launch *launch) {
    Strings declarations = {0};
    LIST_EACH (parameter, launch->parameters) {
        const char *type = parameter->type->name ? parameter->type->name : "?";
        if (parameter->name)
            type = arena_format(arena, "%s%s%s", type, ends_with(type, "*") ? "" : " ", parameter->name);
        LIST_PUSH(arena, declarations, type);
    }
    return arena_format(arena, "%s(%s)", launch->name, strings_join(arena, declarations, ", "));
}

static Strings declared_names(const Plan *plan) {
    Strings names = {0};
    LIST_EACH (launch, plan->launches)
        for (size_t i = 0; i < launch->parameters.count; i++)
            LIST_PUSH(plan->arena, names, parameter_name(plan->arena, launch, i));
    LIST_EACH (unit, plan->units)
        LIST_EACH (variable, (*unit)->program.variables)
            LIST_PUSH(plan->arena, names, variable->name);
    return names;
}

/* "weight" for a launch's own "1:weight". */
static const char *without_step_prefix(const char *name) {
    const char *colon = strchr(name, ':');
    return colon && !strstr(name, "::") ? colon + 1 : name;
}

static bool refuse_argument(const Plan *plan, const Entry *entry, Error *err) {
    Strings known = declared_names(plan);
    const char *name = without_step_prefix(entry->name);
    if (name == entry->name && strings_contain(known, name))
        return fail(err, STATUS_BAD_INPUT,
                    "'%s' would have no effect, since each launch that takes it gives a value of its own; let that "
                    "be a name from `let`, which a flag can set",
                    name);

    SourceLoc loc = case_locate(plan->names.subject, entry->place);
    const char *nearest = nearest_name(name, known);
    if (strpbrk(name, ".["))
        fail_at(err, STATUS_BAD_INPUT, loc, "'%s' is not a member of a parameter", name);
    else if (nearest)
        fail_at(err, STATUS_BAD_INPUT, loc, "'%s' is not a parameter; did you mean '%s'?", name, nearest);
    else
        fail_at(err, STATUS_BAD_INPUT, loc, "'%s' is not a parameter; --let defines other names", name);

    LIST_EACH (launch, plan->launches)
        error_append(err, "\n  %s", launch_signature(plan->arena, launch));
    return false;
}

/* Such as "x[3]", which is taken when its buffer is packed. */
static bool is_element_of_a_name(const Names *names, const char *name) {
    return strchr(name, '[') && map_get(&names->entries, arena_copy(names->arena, name, strcspn(name, "[")));
}

/* A replacement need not declare all that the captured kernel had, such as the hidden parameters of Triton's. */
static bool is_captured_position(const Names *names, const Entry *entry) {
    const char *name = without_step_prefix(entry->name);
    return case_get(names->subject, "capture") && case_locate(names->subject, entry->place).file &&
           !name[strspn(name, "0123456789")];
}

static bool refuse_unused_arguments(Plan *plan, Error *err) {
    Names *names = &plan->names;
    /* A case file with a list, or a host function that may ignore some, uses its arguments as it uses lets. */
    bool may_have_spares = plan->launches.items[0].host || plan->launches.items[0].place;

    LIST_EACH (each, names->all) {
        Entry *entry = *each;
        if (!entry->must_be_used || entry->is_used)
            continue;

        entry->is_used = is_element_of_a_name(names, entry->name);
        bool is_shared = without_step_prefix(entry->name) == entry->name;
        bool is_spare = may_have_spares && is_shared && case_locate(names->subject, entry->place).file;
        if (!entry->is_used && !is_spare && !is_captured_position(names, entry))
            return refuse_argument(plan, entry, err);
    }
    return true;
}

/* A case file may describe parameters that only some of its kernels have; a flag is about this one. */
static bool is_stray_flag(const Names *names, const char *name, const char *place) {
    return !names_find(names, name) && !case_locate(names->subject, place).file;
}

static bool refuse_stray_descriptions(Plan *plan, Error *err) {
    const Names *names = &plan->names;
    const char *name, *key;
    json_t *about, *value;
    json_object_foreach (case_get(names->subject, "parameters"), name, about)
        json_object_foreach (about, key, value)
            if (is_stray_flag(names, name, arena_format(plan->arena, "parameters/%s/%s", name, key)))
                return fail(err, STATUS_BAD_INPUT, "--%s: '%s' is not a parameter\n  %s", key, name,
                            launch_signature(plan->arena, plan->launches.items));

    static const char *const maps[] = {"sizes", "dimensions", "pitches"};
    for (size_t i = 0; i < COUNT(maps); i++)
        json_object_foreach (case_get(names->subject, maps[i]), name, value)
            if (is_stray_flag(names, name, place_join(plan->arena, maps[i], name)))
                return fail(err, STATUS_BAD_INPUT, "%s: '%s' is not a parameter\n  %s", maps[i], name,
                            launch_signature(plan->arena, plan->launches.items));
    return true;
}

bool refuse_stray_names(Plan *plan, Error *err) {
    if (!refuse_unused_arguments(plan, err))
        return false;
    return plan->role != PLAN_CASE || refuse_stray_descriptions(plan, err);
}
