#include "plan/binding.h"

#include <math.h>
#include <string.h>

static json_t *integer(uint64_t value) {
    return json_integer((json_int_t)value);
}

static json_t *axes(const uint32_t values[3]) {
    return json_pack("[ooo]", integer(values[0]), integer(values[1]), integer(values[2]));
}

static json_t *hex(Arena *arena, const void *bytes, size_t size_bytes) {
    return json_string(format_hex(arena, bytes, size_bytes));
}

static json_t *describe_module(Plan *plan, const Unit *unit) {
    const ModuleSource *source = &unit->program.module;
    json_t *variables = json_array();
    LIST_EACH (variable, unit->program.variables) {
        const Entry *entry = map_get(&plan->names.entries, variable->name);
        bool is_given = entry && entry->text && entry->buffer && entry->buffer->symbol;
        json_array_append_new(variables,
                              json_pack("{so so sb sb}", "name", json_text(variable->name), "symbol",
                                        json_text(variable->symbol), "is_constant",
                                        variable->is_constant || variable->type->is_const, "is_given", is_given));
    }

    return json_pack("{so so so sb so}", "code", hex(plan->arena, source->code.data, source->code.size_bytes), "path",
                     json_text(source->path), "options", json_strings(source->options), "is_binary", source->is_binary,
                     "variables", variables);
}

static json_t *describe_argument(Plan *plan, const Launch *launch, size_t index) {
    const Type *type = launch->parameters.items[index].type;
    const Packed *value = &launch->values[index];
    json_t *about = json_pack("{so}", "name", json_text(launch->bound_names[index]));
    if (launch->args[index].kind == ARG_LOCAL) {
        json_object_set_new(about, "local_bytes", integer(launch->args[index].size_bytes));
        return about;
    }

    json_object_set_new(about, "bytes", hex(plan->arena, value->bytes, value->size_bytes));
    if (type->kind == TYPE_SCALAR || type->kind == TYPE_ENUM)
        json_object_set_new(about, "scalar", json_string(scalars[type->scalar].name));
    if (type->kind == TYPE_POINTER && type->element->is_const)
        json_object_set_new(about, "is_const", json_true());

    LIST_EACH (link, value->links) {
        if (link->view_shape)
            json_object_set_new(about, "is_object", json_true());
        else
            json_array_append_new(json_ensure_array(about, "links"),
                                  json_pack("{so so so}", "at", integer(link->at_bytes), "buffer",
                                            json_text(link->buffer->name), "offset", integer(link->offset_bytes)));
    }
    return about;
}

/* Of `grid` and `overall`, the launch's own comes before the case's. */
static json_t *describe_shape_texts(Plan *plan, const Launch *launch) {
    const Names *names = &plan->names;
    const char *grid = names_place(names, launch->place, "grid"),
               *overall = names_place(names, launch->place, "overall");
    bool counts_threads = !grid || (overall && strchr(overall, '/') && !strchr(grid, '/'));
    const char *keys[] = {counts_threads ? "overall" : "grid", "block", "shared"};

    json_t *texts = json_object();
    for (size_t i = 0; i < COUNT(keys); i++) {
        const char *place = names_place(names, launch->place, keys[i]);
        if (place)
            json_object_set_new(texts, keys[i], json_strings(case_axes(plan->arena, names->subject, place)));
    }
    return texts;
}

static json_t *describe_launch(Plan *plan, const Launch *launch) {
    size_t module = 0;
    while (plan->units.items[module] != launch->unit)
        module++;

    json_t *arguments = json_array();
    for (size_t i = 0; i < launch->parameters.count; i++)
        json_array_append_new(arguments, describe_argument(plan, launch, i));

    const LaunchShape *shape = &launch->shape;
    return json_pack("{so so so so so s[ooo] so sb so so}", "module", integer(module), "symbol",
                     json_text(launch->info->symbol), "grid", axes(shape->grid), "block", axes(shape->block), "cluster",
                     axes(shape->cluster), "offset", integer(shape->offset[0]), integer(shape->offset[1]),
                     integer(shape->offset[2]), "shared_bytes", integer(shape->shared_bytes), "cooperative",
                     shape->cooperative, "shape_texts", describe_shape_texts(plan, launch), "arguments", arguments);
}

static json_t *describe_step(Plan *plan, const Step *step) {
    if (step->kind == STEP_HOST_CALL)
        return json_pack("{sb}", "is_host_call", true);
    if (step->kind == STEP_LAUNCH)
        return describe_launch(plan, step->launch);

    const Transfer *transfer = &step->transfer;
    json_t *about = json_pack("{so so so so so}", "to", json_text(transfer->to.buffer->name), "to_offset",
                              integer(transfer->to.offset_bytes), "bytes", integer(transfer->size_bytes), "value",
                              integer(transfer->pattern), "width", integer(transfer->pattern_bytes));
    if (step->kind == STEP_COPY)
        json_object_update_new(about, json_pack("{so so}", "from", json_text(transfer->from.buffer->name),
                                                "from_offset", integer(transfer->from.offset_bytes)));
    return about;
}

static json_t *describe_buffer(Plan *plan, const Buffer *buffer) {
    const Entry *entry = map_get(&plan->names.entries, buffer->name);
    json_t *about = json_pack("{so so so so sb}", "key", json_text(buffer->place ? path_name(buffer->place) : NULL),
                              "text", json_text(entry ? entry->text : NULL), "address", integer(buffer->address),
                              "bytes", integer(buffer_bytes(buffer)), "is_scratch", buffer->role == ROLE_SCRATCH);

    const Layout *layout = &buffer->layout;
    if (layout->is_uniform && !layout->is_untyped && layout->leaves.count)
        json_object_set_new(about, "scalar", json_string(scalars[layout->leaves.items->scalar].name));
    if (buffer->stated_atol.is_stated)
        json_object_set_new(about, "atol", json_real(buffer->stated_atol.value));
    return about;
}

static json_t *describe_name(Names *names, Entry *entry) {
    json_t *about = json_pack("{so}", "text", json_text(entry->text));
    Number number;
    Error ignored; /* a buffer, a struct, or a macro that is no number */
    if (entry->buffer || !entry->text || !names_number(names, entry, &number, &ignored))
        return about;

    if (!number.is_real)
        json_object_set_new(about, "value", json_integer((json_int_t)number.integer));
    else if (isfinite(number.real))
        json_object_set_new(about, "value", json_real(number.real));
    return about;
}

static json_t *describe_names(Plan *plan) {
    Names *names = &plan->names;
    json_t *all = json_object(), *value;
    const char *name;
    json_t *facts = device_facts(plan->arena, names->device);
    json_object_foreach (facts, name, value)
        json_object_set_new(all, name, describe_name(names, &(Entry){name, json_string_value(value)}));

    static const char *const macro_keys[] = {"derived-defines", "defines"};
    for (size_t i = 0; i < COUNT(macro_keys); i++)
        json_object_foreach (case_get(names->subject, macro_keys[i]), name, value) {
            json_t *about = describe_name(names, map_get(&names->macros, name));
            json_object_set_new(about, "is_macro", json_true());
            json_object_set_new(all, name, about);
        }

    for (size_t i = 0; i < names->all.count; i++) {
        Entry *entry = names->all.items[i];
        if (map_get(&names->entries, entry->name) == entry)
            json_object_set_new(all, entry->name, describe_name(names, entry));
    }
    return all;
}

json_t *plan_describe_binding(Plan *plan) {
    json_t *modules = json_array(), *steps = json_array(), *buffers = json_object();
    LIST_EACH (unit, plan->units)
        json_array_append_new(modules, describe_module(plan, *unit));
    LIST_EACH (step, plan->steps)
        json_array_append_new(steps, describe_step(plan, step));
    LIST_EACH (buffer, plan->buffers)
        json_object_set_new(buffers, (*buffer)->name, describe_buffer(plan, *buffer));

    return json_pack("{so so so so}", "modules", modules, "steps", steps, "buffers", buffers, "names",
                     describe_names(plan));
}
