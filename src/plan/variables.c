#include "plan/variables.h"

#include <string.h>

#include "plan/pack.h"

/* Without debug information, a variable is an array if its value or its size looks like one. */
static bool takes_a_buffer(const Type *type, const Entry *entry, const Value *value, size_t size_bytes) {
    if (type->kind != TYPE_BYTES)
        return type->kind == TYPE_ARRAY;
    return value->form != FORM_PLAIN || strchr(entry->text, '/') || size_bytes > 8;
}

static Buffer *variable_buffer(Names *names, const VariableInfo *variable, size_t size_bytes, Error *err) {
    Entry *entry = map_get(&names->entries, variable->name);
    const Type *type = variable->type, *element = type;
    while (element->kind == TYPE_ARRAY)
        element = element->element;

    Value value = {0};
    if (entry && !value_parse(names->arena, entry->text, &value, err))
        return NULL;

    const Buffer *inherited = entry && entry->inherited ? entry->inherited->buffer : NULL;
    bool keeps_own_value = inherited && inherited->source.kind == SOURCE_MODULE;
    if (entry && !keeps_own_value && takes_a_buffer(type, entry, &value, size_bytes))
        return names_buffer(names, entry, err);

    Packed packed = {0};
    bool is_given = name_is_given(names, variable->name) && !keeps_own_value;
    if (is_given && !pack_name(names, variable->name, type, &packed, err))
        return NULL;
    packed.size_bytes = is_given ? size_bytes : 0;

    if (!entry)
        entry = names_add(names, variable->name, NULL, NULL);
    Buffer *buffer = entry->buffer = names_packed_buffer(names, entry, element, packed);
    if (!is_given) {
        buffer->source.kind = SOURCE_MODULE;
        buffer->shape.extent[0] = buffer->count = size_bytes / buffer->layout.element_bytes;
    }
    return buffer;
}

static bool is_mentioned(Names *names, const char *name) {
    return strings_contain(case_list(names->arena, names->subject, "print"), name) ||
           names_map_place(names, "output", name) || names_map_place(names, "expect", name);
}

/* Whether the name stands for something else: a parameter, or another module's variable. */
static bool is_hidden(const Entry *entry, const VariableInfo *variable) {
    if (!entry)
        return false;
    if (entry->type != variable->type || (entry->buffer && entry->buffer->symbol))
        return true;
    return !entry->text && !entry->inherited;
}

/* Variables that the kernel may write are buffers even without a value, so that each launch finds them as the first
 * did. */
static bool bind_variable(Names *names, const Unit *unit, const VariableInfo *variable, VariableFinder finder,
                          Error *err) {
    const Entry *entry = map_get(&names->entries, variable->name);
    bool is_given = name_is_given(names, variable->name);
    bool is_read_only = variable->is_constant || variable->type->is_const;
    if (is_hidden(entry, variable) || (is_read_only && !is_given && !is_mentioned(names, variable->name)))
        return true;

    Memory memory;
    if (!finder.find(finder.context, unit, variable->symbol, &memory)) {
        if (!is_given || (entry && entry->inherited))
            return true;
        return fail(err, STATUS_BAD_INPUT, "the variable '%s' is not in the built code, since no kernel uses it",
                    variable->name);
    }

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

bool bind_variables(Plan *plan, VariableFinder finder, Error *err) {
    LIST_EACH (unit, plan->units)
        LIST_EACH (variable, (*unit)->program.variables)
            if (!bind_variable(&plan->names, *unit, variable, finder, err))
                return false;
    return true;
}
