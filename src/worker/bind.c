/* Binds the parameters of a job's launches, and its modules' variables, to the case's names. */
#include <string.h>

#include "plan/pack.h"
#include "worker/job.h"

/* What a host function may ask for, besides the case's names. */
static const char *const supplied_types[] = {"cudaStream_t", "CUstream"};

static bool is_supplied(const Launch *launch, const Field *parameter) {
    for (size_t i = 0; launch->host && i < COUNT(supplied_types); i++)
        if (equal(parameter->type->name, supplied_types[i]))
            return true;
    return launch->host && equal(parameter->name, "lathe_note");
}

static bool is_local(const Type *type) {
    return type->kind == TYPE_POINTER && type->is_local;
}

static const char *parameter_name(Arena *arena, const Launch *launch, size_t index) {
    const char *name = launch->parameters.items[index].name;
    return name && *name ? name : arena_format(arena, "%zu", index);
}

static const char *signature(Arena *arena, const Launch *launch) {
    Text text = {.arena = arena};
    text_format(&text, "%s(", launch->name);
    LIST_EACH (parameter, launch->parameters) {
        const char *type = parameter->type->name ? parameter->type->name : "?";
        text_format(&text, "%s%s%s%s", parameter == launch->parameters.items ? "" : ", ", type,
                    ends_with(type, "*") || !parameter->name ? "" : " ", parameter->name ? parameter->name : "");
    }
    text_add(&text, ")");
    return text_string(&text);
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

/* A launch's own arguments get names of their own, such as "1:weight". */
static const char *bound_name(Names *names, const Launch *launch, size_t launch_index, size_t index) {
    Arena *arena = names->arena;
    const char *name = parameter_name(arena, launch, index), *position = arena_format(arena, "%zu", index);
    const char *own = arena_format(arena, "%zu:%s", launch_index, name);
    rename_position(names, arena_format(arena, "%zu:%s", launch_index, position), own);
    if (name_is_given(names, own))
        return own;
    if (launch_index == 0)
        rename_position(names, position, name);
    /* A reference may name a parameter that the case knows only by its position. */
    Entry *by_position = names->parent && !name_is_given(names, name) ? map_get(&names->entries, position) : NULL;
    return by_position ? by_position->name : name;
}

static void add_launch_arguments(Names *names, const Launch *launch, size_t launch_index) {
    const char *place = launch->place ? place_join(names->arena, launch->place, "args") : "-", *name;
    json_t *value;
    json_object_foreach (case_get(names->subject, place), name, value)
        names_add(names, arena_format(names->arena, "%zu:%s", launch_index, name), json_string_value(value),
                  place_join(names->arena, place, name))
            ->must_be_used = true;
}

static void declare_parameter(Names *names, const char *name, const Type *type) {
    if (!name_is_given(names, name) && equal(names->scope, "checker") && ends_with(name, "_before")) {
        const Entry *after = names_find(names, arena_copy(names->arena, name, strlen(name) - strlen("_before")));
        if (after) {
            Entry *before = names_add(names, name, after->text, after->place);
            before->inherited = after->inherited;
            before->wants_before = true;
        }
    }
    if (!name_is_given(names, name) && ((type->kind == TYPE_POINTER && !type->is_local) || type->kind == TYPE_IMAGE))
        names_add(names, name, NULL, NULL);
    declare_name(names, name, type);
}

static bool refuse_unused(Job *job, Error *err) {
    Names *names = &job->names;
    Strings known = {0};
    LIST_EACH (launch, job->code.launches)
        for (size_t i = 0; i < launch->parameters.count; i++)
            LIST_PUSH(&job->arena, known, parameter_name(&job->arena, launch, i));
    LIST_EACH (unit, job->code.units)
        LIST_EACH (variable, (*unit)->program.variables)
            LIST_PUSH(&job->arena, known, variable->name);
    /* A case with a list, or a host function that may ignore some, uses its arguments as it uses lets. */
    bool may_be_spare = job->code.launches.items[0].host || job->code.launches.items[0].place;
    LIST_EACH (each, names->all) {
        const Entry *entry = *each;
        const char *name =
            strchr(entry->name, ':') && !strstr(entry->name, "::") ? strchr(entry->name, ':') + 1 : entry->name;
        if (!entry->must_be_used || entry->is_used ||
            (may_be_spare && name == entry->name && case_locate(&job->subject, entry->place).file))
            continue;
        if (strings_contain(known, name) && name == entry->name)
            return fail(err, STATUS_BAD_INPUT,
                        "'%s' would have no effect, since each launch that takes it gives a value of its own; let that "
                        "be a name from `let`, which a flag can set",
                        name);
        const char *nearest = nearest_name(name, known);
        bool is_member = strpbrk(name, ".[");
        fail_at(err, STATUS_BAD_INPUT, case_locate(&job->subject, entry->place), "'%s' is no %s", name,
                is_member ? "member of a parameter" : "parameter");
        if (nearest && !is_member)
            error_append(err, "; did you mean '%s'?", nearest);
        else if (!is_member)
            error_append(err, "; --let gives a name that is none");
        LIST_EACH (launch, job->code.launches)
            error_append(err, "\n  %s", signature(&job->arena, launch));
        return false;
    }
    return true;
}

/* A case file may describe parameters that only some of its kernels have; a flag is about this one. */
static bool refuse_unknown_parameters(Job *job, Error *err) {
    const char *name, *key;
    json_t *about, *value;
    json_object_foreach (job->parent ? NULL : case_get(&job->subject, "parameters"), name, about)
        json_object_foreach (about, key, value) {
            const char *place = arena_format(&job->arena, "parameters/%s/%s", name, key);
            if (!names_find(&job->names, name) && !case_locate(&job->subject, place).file)
                return fail(err, STATUS_BAD_INPUT, "--%s: '%s' is no parameter\n  %s", key, name,
                            signature(&job->arena, job->code.launches.items));
        }
    static const char *const maps[] = {"sizes", "dimensions", "pitches"};
    for (size_t i = 0; !job->parent && i < COUNT(maps); i++)
        json_object_foreach (case_get(&job->subject, maps[i]), name, value)
            if (!names_find(&job->names, name) &&
                !case_locate(&job->subject, place_join(&job->arena, maps[i], name)).file)
                return fail(err, STATUS_BAD_INPUT, "%s: '%s' is no parameter\n  %s", maps[i], name,
                            signature(&job->arena, job->code.launches.items));
    return true;
}

static bool pack_local(Names *names, const char *name, const Type *type, KernelArg *arg, Error *err) {
    const Entry *entry = map_get(&names->entries, name);
    Value value;
    if (!entry)
        return missing_argument(name, err) || error_append(err, "; a __local parameter takes local:N");
    bool ok = value_parse(names->arena, entry->text, &value, err) &&
              (value.form == FORM_LOCAL || fail(err, STATUS_BAD_INPUT, "a __local parameter takes local:N"));
    *arg =
        (KernelArg){.kind = ARG_LOCAL,
                    .size_bytes = value.has_type ? scalars[value.type].size_bytes : MAX(type->element->size_bytes, 1)};
    for (size_t axis = 0; ok && axis < value.shape.count; axis++) {
        uint64_t extent;
        ok = names_count(names, value.shape.items[axis], &extent, err) &&
             ((extent && !__builtin_mul_overflow(arg->size_bytes, extent, &arg->size_bytes)) ||
              fail(err, STATUS_BAD_INPUT, "the size is out of range"));
    }
    return ok || names_blame(names, entry, err);
}

static bool pack_launch(Job *job, Launch *launch, const char **bound_names, Error *err) {
    Names *names = &job->names;
    names->launch = launch->place;
    launch->values = NEW_ARRAY(&job->arena, Packed, launch->parameters.count + 1);
    launch->args = NEW_ARRAY(&job->arena, KernelArg, launch->parameters.count + 1);
    for (size_t i = 0; i < launch->parameters.count; i++) {
        const Type *type = launch->parameters.items[i].type;
        bool ok = !bound_names[i] || (is_local(type) ? pack_local(names, bound_names[i], type, &launch->args[i], err)
                                                     : pack_name(names, bound_names[i], type, &launch->values[i], err));
        if (!ok)
            return strstr(err->message, "no value for the argument") &&
                   error_append(err,
                                "\n  %s\nGive values as in -a n=1024 -a x=random:n -a y=out:n, or let `lathe inspect "
                                "FILE --case` guess them.",
                                signature(&job->arena, launch));
    }
    return launch->host || names_launch_shape(names, launch->place, launch->info->required_block, &launch->shape, err);
}

static Buffer *variable_buffer(Names *names, const VariableInfo *variable, size_t size_bytes, Error *err) {
    Entry *entry = map_get(&names->entries, variable->name);
    const Type *type = variable->type, *element = type;
    while (element->kind == TYPE_ARRAY)
        element = element->element;
    Value value = {0};
    if (entry && !value_parse(names->arena, entry->text, &value, err))
        return NULL;
    Buffer *theirs = entry && entry->inherited ? entry->inherited->buffer : NULL;
    bool is_buffer = type->kind == TYPE_ARRAY ||
                     (type->kind == TYPE_BYTES &&
                      (value.form != FORM_PLAIN || strchr(entry ? entry->text : "", '/') || size_bytes > 8));
    if (entry && is_buffer && !(theirs && theirs->source.kind == SOURCE_MODULE))
        return names_buffer(names, entry, err);
    Packed packed = {.size_bytes = size_bytes};
    bool is_given = name_is_given(names, variable->name) && !(theirs && theirs->source.kind == SOURCE_MODULE);
    if (is_given && !pack_name(names, variable->name, type, &packed, err))
        return NULL;
    entry = entry ? entry : names_add(names, variable->name, NULL, NULL);
    packed.size_bytes = is_given ? size_bytes : 0;
    Buffer *buffer = entry->buffer = names_packed_buffer(names, entry, element, packed);
    if (!is_given) {
        buffer->source.kind = SOURCE_MODULE;
        buffer->shape.extent[0] = buffer->count = size_bytes / buffer->layout.element_bytes;
    }
    return buffer;
}

static bool is_mentioned(Job *job, const char *name) {
    return strings_contain(case_list(&job->arena, &job->subject, "print"), name) ||
           names_map_place(&job->names, "output", name) || names_map_place(&job->names, "expect", name);
}

/* Variables that the kernel may write are buffers even without a value, so that each launch finds them as the first
 * did. */
static bool bind_variable(Job *job, const Unit *unit, const VariableInfo *variable, Error *err) {
    Names *names = &job->names;
    const Entry *entry = map_get(&names->entries, variable->name);
    bool is_read_only = variable->is_constant || variable->type->is_const;
    if ((entry && entry->type != variable->type) || (entry && entry->buffer && entry->buffer->symbol) ||
        (is_read_only && !name_is_given(names, variable->name) && !is_mentioned(job, variable->name)))
        return true; /* hidden by a parameter, or of no concern */
    if (entry && !entry->text && !entry->inherited)
        return true;
    Memory memory;
    if (!job->device_state->device->backend->find_variable ||
        !ON_DEVICE(job->device_state, find_variable, unit->module, variable->symbol, &memory, err))
        return !name_is_given(names, variable->name) || (entry && entry->inherited) ||
               fail(err, STATUS_BAD_INPUT, "the variable '%s' is not in the built code, since no kernel uses it",
                    variable->name);
    if (entry && !entry->text) /* the case left it as its module has it, and so does the reference */
        map_put(names->arena, &names->entries, variable->name, NULL);
    Buffer *buffer = variable_buffer(names, variable, memory.size_bytes, err);
    if (!buffer)
        return false;
    if (buffer_bytes(buffer) > memory.size_bytes)
        return fail(err, STATUS_BAD_INPUT, "the value has %zu bytes, but the variable '%s' has %zu",
                    buffer_bytes(buffer), variable->name, memory.size_bytes);
    buffer->symbol = variable->symbol;
    buffer->variable = memory;
    buffer->is_used = true;
    buffer->is_writable = !is_read_only;
    return true;
}

static bool bind_swaps(Job *job, Error *err) {
    const char *place = place_join(&job->arena, job->names.scope, "swap");
    const char *repeat = place_join(&job->arena, job->names.scope, "repeat");
    size_t index;
    json_t *pair;
    json_array_foreach (case_get(&job->subject, place), index, pair) {
        Buffer *a = job_buffer(job, json_string_value(json_array_get(pair, 0)), place, err);
        Buffer *b = a ? job_buffer(job, json_string_value(json_array_get(pair, 1)), place, err) : NULL;
        if (!b)
            return false;
        if (buffer_bytes(a) != buffer_bytes(b) || a->symbol || b->symbol)
            return fail(err, STATUS_BAD_INPUT, "'%s' and '%s' must be buffers of one size", a->name, b->name) ||
                   case_blame(&job->subject, place, err);
        if (a->has_view || b->has_view)
            return fail(err, STATUS_BAD_INPUT,
                        "'%s' has an image, texture or tensor map, which cannot follow a swap; list both launches, "
                        "with the names exchanged in the second one's args",
                        a->has_view ? a->name : b->name) ||
                   case_blame(&job->subject, place, err);
        a->is_writable = b->is_writable = true;
        LIST_PUSH(&job->arena, job->swaps, a);
        LIST_PUSH(&job->arena, job->swaps, b);
    }
    job->repeat = 1;
    return names_count_at(&job->names, repeat, &job->repeat, err) &&
           ((job->repeat >= 1 && job->repeat <= 1000000) ||
            fail(err, STATUS_BAD_INPUT, "it must be from 1 to a million") || case_blame(&job->subject, repeat, err));
}

/* Stored pointers may lead to any buffer that has a fixed address. */
static bool bind_fixed_buffers(Job *job, Error *err) {
    Names *names = &job->names;
    for (size_t i = 0; !is_host_memory(job->memory) && i < names->all.count; i++) {
        Entry *entry = names->all.items[i];
        if (map_get(&names->entries, entry->name) != entry ||
            !case_get(&job->subject, parameter_place(names, entry->name, "address")))
            continue;
        Buffer *buffer = names_buffer(names, entry, err);
        if (!buffer)
            return false;
        buffer->is_used = buffer->is_writable = true;
    }
    return true;
}

static bool collect_buffers(Job *job, Error *err) {
    LIST_EACH (each, job->names.buffers) {
        Buffer *buffer = *each;
        const char *role =
            job->parent ? NULL : case_text(&job->subject, parameter_place(&job->names, buffer->name, "role"));
        if (!buffer->is_used)
            continue;
        if (role)
            buffer->is_writable = !equal(role, "in");
        if (buffer->role == ROLE_OUT && !buffer->is_writable && !job->parent)
            return fail(err, STATUS_BAD_INPUT, "'%s' is const, so it cannot be an output", buffer->name);
        buffer->is_poisoned = !job->parent && (buffer->role == ROLE_OUT || buffer->role == ROLE_LOOSE_OUT);
        LIST_PUSH(&job->arena, job->buffers, buffer);
    }
    return true;
}

bool job_bind(Job *job, Error *err) {
    Names *names = &job->names;
    size_t count = job->code.launches.count;
    const char ***bound_names = NEW_ARRAY(&job->arena, const char **, count);
    names_open(names);
    for (size_t i = 0; i < count; i++) {
        Launch *launch = &job->code.launches.items[i];
        bound_names[i] = NEW_ARRAY(&job->arena, const char *, launch->parameters.count + 1);
        add_launch_arguments(names, launch, i);
        for (size_t p = 0; p < launch->parameters.count; p++)
            if (!is_supplied(launch, &launch->parameters.items[p]))
                declare_parameter(names, bound_names[i][p] = bound_name(names, launch, i, p),
                                  launch->parameters.items[p].type);
    }
    LIST_EACH (unit, job->code.units)
        LIST_EACH (variable, (*unit)->program.variables)
            declare_name(names, variable->name, variable->type);
    /* A misspelled name would otherwise be reported as the missing one that it was meant to be. */
    LIST_EACH (entry, names->all)
        (*entry)->is_used |=
            (*entry)->must_be_used && strchr((*entry)->name, '[') &&
            map_get(&names->entries, arena_copy(&job->arena, (*entry)->name, strcspn((*entry)->name, "[")));
    if (!refuse_unused(job, err) || !refuse_unknown_parameters(job, err))
        return false;
    for (size_t i = 0; i < count; i++)
        if (!pack_launch(job, &job->code.launches.items[i], bound_names[i], err))
            return false;
    LIST_EACH (unit, job->code.units)
        LIST_EACH (variable, (*unit)->program.variables)
            if (!bind_variable(job, *unit, variable, err))
                return false;
    return bind_fixed_buffers(job, err) && collect_buffers(job, err) && bind_swaps(job, err) &&
           (job->parent || (check_derived_macros(names, &job->code, err) && names_check_sizes(names, err) &&
                            check_requirements(names, false, err)));
}
