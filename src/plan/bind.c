#include "plan/bind.h"

#include <string.h>

#include "plan/pack.h"
#include "plan/steps.h"
#include "plan/stray_names.h"
#include "plan/variables.h"

/* Whether Lathe itself gives a host function this argument: the default stream, or room for a note. */
static bool is_supplied(const Launch *launch, const Field *parameter) {
    if (!launch->host)
        return false;

    const char *type = parameter->type->name;
    return equal(type, "cudaStream_t") || equal(type, "CUstream") || equal(parameter->name, "lathe_note");
}

static bool is_local(const Type *type) {
    return type->kind == TYPE_POINTER && type->is_local;
}

/* If `entry` is `whole` or one of its members, what follows the whole's name; else NULL. */
static const char *member_suffix(const char *entry, const char *whole) {
    return starts_with(entry, whole) && strchr(".[", entry[strlen(whole)]) ? entry + strlen(whole) : NULL;
}

/* Gives the entries that go by a position the parameter's name. */
static void rename_position(Names *names, const char *position, const char *name) {
    if (equal(position, name) || !name_is_given(names, position))
        return;

    for (size_t i = 0, count = names->all.count; i < count; i++) {
        Entry *entry = names->all.items[i];
        const char *suffix = member_suffix(entry->name, position);
        if (!suffix || entry->inherited)
            continue;

        const char *renamed = arena_format(names->arena, "%s%s", name, suffix);
        Entry *named = map_get(&names->entries, renamed);
        entry->must_be_used = false;
        if (!named || named->order < entry->order)
            named = names_add(names, renamed, entry->text, entry->place);

        named->must_be_used = names->has_positions = true;
        map_put(names->arena, &names->entries, entry->name, named);
    }
}

/* The name that a parameter takes its value from. A launch's own arguments have names such as "1:weight". */
static const char *bound_name(Plan *plan, const Launch *launch, size_t index) {
    Arena *arena = plan->arena;
    Names *names = &plan->names;
    const char *name = parameter_name(arena, launch, index), *position = arena_format(arena, "%zu", index);

    const char *own = arena_format(arena, "%zu:%s", launch->step_index, name);
    rename_position(names, arena_format(arena, "%zu:%s", launch->step_index, position), own);
    if (name_is_given(names, own))
        return own;

    /* A capture's positions are the original kernel's, so a name that the case gives comes first. */
    const Entry *named = map_get(&names->entries, name);
    bool is_captured_buffer = named && case_get(names->subject, "capture") &&
                              case_get(names->subject, parameter_place(names, name, "address"));
    if (launch == plan->launches.items && (!is_captured_buffer || equal(name, position)))
        rename_position(names, position, name);

    /* A reference may name a parameter that the case knows only by its position. */
    const Entry *by_position = map_get(&names->entries, position);
    if (by_position && names->parent && !name_is_given(names, name))
        return by_position->name;
    return name;
}

static void add_launch_arguments(Names *names, const Launch *launch) {
    if (!launch->place)
        return;

    const char *place = place_join(names->arena, launch->place, "args"), *name;
    json_t *value;
    json_object_foreach (case_get(names->subject, place), name, value) {
        const char *own = arena_format(names->arena, "%zu:%s", launch->step_index, name);
        Entry *entry = names_add(names, own, json_string_value(value), place_join(names->arena, place, name));
        entry->must_be_used = true;
    }
}

/* A checker's NAME_before is what the buffer NAME started with. */
static void add_initial_contents(Names *names, const char *name) {
    const Entry *after = names_find(names, arena_copy(names->arena, name, strlen(name) - strlen("_before")));
    if (!after)
        return;

    Entry *before = names_add(names, name, after->text, after->place);
    before->inherited = after->inherited;
    before->wants_before = true;
}

static void declare_parameter(Plan *plan, const char *name, const Type *type) {
    Names *names = &plan->names;
    if (!name_is_given(names, name) && plan->role == PLAN_CHECKER && ends_with(name, "_before"))
        add_initial_contents(names, name);

    bool takes_a_buffer = (type->kind == TYPE_POINTER && !type->is_local) || type->kind == TYPE_IMAGE;
    if (!name_is_given(names, name) && takes_a_buffer)
        names_add(names, name, NULL, NULL);

    declare_name(names, name, type);
}

/* Returns the name that each parameter is bound to; NULL for those that Lathe supplies. */
static const char **declare_launch(Plan *plan, const Launch *launch) {
    const char **bound_names = NEW_ARRAY(plan->arena, const char *, launch->parameters.count + 1);
    add_launch_arguments(&plan->names, launch);

    for (size_t i = 0; i < launch->parameters.count; i++) {
        const Field *parameter = &launch->parameters.items[i];
        if (is_supplied(launch, parameter))
            continue;

        bound_names[i] = bound_name(plan, launch, i);
        declare_parameter(plan, bound_names[i], parameter->type);
    }
    return bound_names;
}

static bool local_bytes(Names *names, const char *text, const Type *type, size_t *size_bytes, Error *err) {
    Value value;
    if (!value_parse(names->arena, text, &value, err))
        return false;
    if (value.form != FORM_LOCAL)
        return fail(err, STATUS_BAD_INPUT, "a __local parameter takes local:N");

    *size_bytes = value.has_type ? scalars[value.type].size_bytes : MAX(type->element->size_bytes, 1);
    LIST_EACH (axis, value.shape) {
        uint64_t extent;
        if (!names_count(names, *axis, &extent, err))
            return false;
        if (!extent || __builtin_mul_overflow(*size_bytes, extent, size_bytes))
            return fail(err, STATUS_BAD_INPUT, "the size is out of range");
    }
    return true;
}

static bool pack_local(Names *names, const char *name, const Type *type, KernelArg *arg, Error *err) {
    const Entry *entry = map_get(&names->entries, name);
    if (!entry) {
        missing_argument(name, err);
        return error_append(err, "; a __local parameter takes local:N");
    }

    *arg = (KernelArg){.kind = ARG_LOCAL};
    return local_bytes(names, entry->text, type, &arg->size_bytes, err) || names_blame(names, entry, err);
}

static bool pack_launch(Plan *plan, Launch *launch, const char **bound_names, Error *err) {
    Names *names = &plan->names;
    names->launch = launch->place;
    launch->bound_names = bound_names;
    launch->values = NEW_ARRAY(plan->arena, Packed, launch->parameters.count + 1);
    launch->args = NEW_ARRAY(plan->arena, KernelArg, launch->parameters.count + 1);

    for (size_t i = 0; i < launch->parameters.count; i++) {
        const Type *type = launch->parameters.items[i].type;
        if (!bound_names[i])
            continue;

        bool ok = is_local(type) ? pack_local(names, bound_names[i], type, &launch->args[i], err)
                                 : pack_name(names, bound_names[i], type, &launch->values[i], err);
        if (!ok && err->code == ERROR_MISSING_ARGUMENT)
            error_append(err,
                         "\n  %s\nGive values as in -a n=1024 -a x=random:n -a y=out:n, or let `lathe inspect FILE "
                         "--case` guess them.",
                         launch_signature(plan->arena, launch));
        if (!ok)
            return false;
    }

    if (launch->host)
        return true;
    return names_launch_shape(names, launch->place, launch->info->required_block, &launch->shape, err);
}

Buffer *plan_buffer(Plan *plan, const char *name, const char *place, Error *err) {
    Entry *entry = names_find(&plan->names, name);
    bool is_pointer = entry && entry->text && entry->text[0] == '@';
    if (is_pointer && !names_buffer(&plan->names, entry, err))
        return NULL;
    if (entry && entry->buffer && entry->buffer->is_used)
        return entry->buffer;

    Strings known = {0};
    LIST_EACH (buffer, plan->buffers)
        LIST_PUSH(plan->arena, known, (*buffer)->name);
    fail(err, STATUS_BAD_INPUT, "'%s' is not a buffer of this launch%s", name, suggestion(plan->arena, name, known));
    case_blame(plan->names.subject, place, err);
    return NULL;
}

static bool check_swap(const Buffer *a, const Buffer *b, Error *err) {
    if (buffer_bytes(a) != buffer_bytes(b) || a->symbol || b->symbol)
        return fail(err, STATUS_BAD_INPUT, "'%s' and '%s' must be buffers of one size", a->name, b->name);
    if (a->has_view || b->has_view)
        return fail(err, STATUS_BAD_INPUT,
                    "'%s' has an image, texture or tensor map, which cannot follow a swap; list both launches, "
                    "with the names exchanged in the second one's args",
                    a->has_view ? a->name : b->name);
    return true;
}

static bool bind_swaps(Plan *plan, Error *err) {
    const char *place = place_join(plan->arena, plan->names.scope, "swap");
    size_t index;
    json_t *pair;
    json_array_foreach (case_get(plan->names.subject, place), index, pair) {
        Buffer *swapped[2];
        for (size_t side = 0; side < 2; side++) {
            swapped[side] = plan_buffer(plan, json_string_value(json_array_get(pair, side)), place, err);
            if (!swapped[side])
                return false;

            swapped[side]->is_writable = true;
            LIST_PUSH(plan->arena, plan->swaps, swapped[side]);
        }

        if (!check_swap(swapped[0], swapped[1], err))
            return case_blame(plan->names.subject, place, err);
    }
    return true;
}

/* Stored pointers may lead to any buffer that has a fixed address. */
static bool bind_fixed_buffers(Plan *plan, Error *err) {
    Names *names = &plan->names;
    if (plan->code_kind == CODE_ON_HOST)
        return true;

    for (size_t i = 0; i < names->all.count; i++) {
        Entry *entry = names->all.items[i];
        bool is_current = map_get(&names->entries, entry->name) == entry;
        if (!is_current || !case_get(names->subject, parameter_place(names, entry->name, "address")))
            continue;

        Buffer *buffer = names_buffer(names, entry, err);
        if (!buffer)
            return false;
        buffer->is_used = buffer->is_writable = true;
    }
    return true;
}

static bool apply_role(const Names *names, Buffer *buffer, Error *err) {
    const char *role = case_text(names->subject, parameter_place(names, buffer->name, "role"));
    if (role)
        buffer->is_writable = !equal(role, "in");
    if (buffer->role == ROLE_OUT && !buffer->is_writable)
        return fail(err, STATUS_BAD_INPUT, "'%s' is const, so it cannot be an output", buffer->name);

    buffer->is_poisoned = buffer->role == ROLE_OUT || buffer->role == ROLE_LOOSE_OUT;
    return true;
}

static bool collect_buffers(Plan *plan, Error *err) {
    LIST_EACH (buffer, plan->names.buffers) {
        if (!(*buffer)->is_used)
            continue;

        if (plan->role == PLAN_CASE && !apply_role(&plan->names, *buffer, err))
            return false;
        LIST_PUSH(plan->arena, plan->buffers, *buffer);
    }
    return true;
}

bool bind_plan(Plan *plan, VariableFinder variables, Error *err) {
    size_t launch_count = plan->launches.count;
    names_open(&plan->names);

    /* Every name gets its type first, since a value may refer to any other. */
    const char ***bound_names = NEW_ARRAY(plan->arena, const char **, launch_count);
    for (size_t i = 0; i < launch_count; i++)
        bound_names[i] = declare_launch(plan, &plan->launches.items[i]);
    LIST_EACH (unit, plan->units)
        LIST_EACH (variable, (*unit)->program.variables)
            declare_name(&plan->names, variable->name, variable->type);
    declare_transfer_names(plan);
    if (!refuse_stray_names(plan, err))
        return false;

    for (size_t i = 0; i < launch_count; i++)
        if (!pack_launch(plan, &plan->launches.items[i], bound_names[i], err))
            return false;
    if (!bind_variables(plan, variables, err) || !bind_transfers(plan, err) || !bind_fixed_buffers(plan, err))
        return false;

    return collect_buffers(plan, err) && bind_swaps(plan, err);
}
