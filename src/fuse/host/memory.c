/* Abstract values, and the places that hold them. */
#include "fuse/host/machine.h"

enum { USUAL_SIZE = 2048 };

static bool buffers_have(TracedBuffers buffers, const TracedBuffer *buffer) {
    LIST_EACH (item, buffers)
        if (*item == buffer)
            return true;
    return false;
}

bool buffers_meet(TracedBuffers a, TracedBuffers b) {
    LIST_EACH (item, a)
        if (buffers_have(b, *item))
            return true;
    return false;
}

bool may_be_unknown_memory(const HostValue *value) {
    LIST_EACH (buffer, value->buffers)
        if ((*buffer)->has_escaped)
            return true;
    return value->is_foreign;
}

bool values_may_overlap(const HostValue *a, const HostValue *b) {
    return buffers_meet(a->buffers, b->buffers) || (a->is_foreign && may_be_unknown_memory(b)) ||
           (b->is_foreign && may_be_unknown_memory(a));
}

static TracedBuffers buffers_union(Arena *arena, TracedBuffers a, TracedBuffers b) {
    TracedBuffers all = {0};
    if (!b.count)
        return a;

    LIST_EACH (item, a)
        LIST_PUSH(arena, all, *item);
    LIST_EACH (item, b)
        if (!buffers_have(a, *item))
            LIST_PUSH(arena, all, *item);
    return all;
}

static HostValue *value_new(Machine *machine) {
    HostValue *value = NEW(machine->arena, HostValue);
    value->id = ++machine->next_number;
    value->estimate = USUAL_SIZE;
    return value;
}

const HostValue *value_unknown(Machine *machine, bool is_foreign) {
    HostValue *value = value_new(machine);
    value->depth = machine->depth;
    value->is_foreign = is_foreign;
    return value;
}

HostValue *value_derived(Machine *machine, const char *how, const HostValue *a, const HostValue *b, bool *is_new) {
    const char *key = arena_format(machine->arena, "%s %u %u", how, a ? a->id : 0, b ? b->id : 0);
    HostValue *value = map_get(&machine->values, key);
    *is_new = !value;
    if (value)
        return value;

    value = value_new(machine);
    value->depth = MAX(a ? a->depth : 0, b ? b->depth : 0);
    map_put(machine->arena, &machine->values, key, value);
    return value;
}

const HostValue *value_constant(Machine *machine, double number) {
    bool is_new;
    HostValue *value = value_derived(machine, arena_format(machine->arena, "%a", number), NULL, NULL, &is_new);
    value->is_constant = value->has_estimate = true;
    value->estimate = number;
    return value;
}

const HostValue *value_address(Machine *machine, HostPlace *place) {
    if (!place)
        return value_unknown(machine, true);

    bool is_new;
    HostValue *value = value_derived(machine, arena_format(machine->arena, "&%p", (void *)place), NULL, NULL, &is_new);
    value->place = place;
    value->is_foreign = place->is_foreign;
    return value;
}

/* Another value that may be anything that `source` may be. */
static HostValue *value_like(Machine *machine, const char *how, const HostValue *source, const HostValue *key) {
    bool is_new;
    HostValue *value = value_derived(machine, how, source, key, &is_new);
    if (is_new) {
        HostValue made = *value;
        *value = *source;
        value->id = made.id;
        value->depth = made.depth;
        value->is_fresh = false;
    }
    return value;
}

static bool is_null(const HostValue *value) {
    return !value->buffers.count && !value->is_foreign && !value->place;
}

const HostValue *value_merge(Machine *machine, const HostValue *a, const HostValue *b) {
    if (!a || a == b)
        return b;

    HostValue *value = value_new(machine);
    bool always_changes = a->depth == ALWAYS_CHANGING || b->depth == ALWAYS_CHANGING;
    value->depth = always_changes ? ALWAYS_CHANGING : machine->depth;
    value->buffers = buffers_union(machine->arena, a->buffers, b->buffers);
    value->is_foreign = a->is_foreign || b->is_foreign;
    value->is_offset = a->is_offset || b->is_offset;
    /* A default size, which the command line may replace, says more than a zero that stands for "not yet set". */
    bool b_says_more = !a->has_estimate && b->has_estimate && b->estimate > 0;
    const HostValue *guide = a->estimate > 0 && !b_says_more ? a : b;
    value->has_estimate = guide->has_estimate && guide->estimate > 0;
    value->estimate = guide->estimate > 0 ? guide->estimate : USUAL_SIZE;

    if (a->record && b->record) {
        value->record = place_new(machine, value_merge(machine, a->record->value, b->record->value));
        for (int side = 0; side < 2; side++)
            LIST_EACH (part, (side ? a : b)->record->parts) {
                const CType whole = {.form = (*part)->parts.count ? FORM_ARRAY : FORM_POINTER};
                const HostValue *x = place_read(machine, place_part(machine, a->record, (*part)->name), &whole);
                const HostValue *y = place_read(machine, place_part(machine, b->record, (*part)->name), &whole);
                place_write(machine, place_part(machine, value->record, (*part)->name), value_merge(machine, x, y));
            }
    } else if (a->record || b->record) {
        value_escape(machine, a->record ? a : b);
        value->is_foreign = true;
    } else if (a->place == b->place || is_null(a) || is_null(b)) {
        value->place = a->place ? a->place : b->place;
    } else {
        place_leak(machine, a->place);
        place_leak(machine, b->place);
        value->is_foreign = true;
    }

    return value;
}

void value_escape(Machine *machine, const HostValue *value) {
    LIST_EACH (buffer, value->buffers)
        (*buffer)->has_escaped = true;

    place_leak(machine, value->place);
    if (value->record) {
        value_escape(machine, value->record->value);
        LIST_EACH (part, value->record->parts)
            value_escape(machine, place_read(machine, *part, &(CType){.form = FORM_ARRAY}));
    }
}

HostPlace *place_new(Machine *machine, const HostValue *value) {
    HostPlace *place = NEW(machine->arena, HostPlace);
    place->value = value;
    place->history = value->buffers;
    place->birth = ++machine->next_number;
    return place;
}

HostPlace *place_behind(Machine *machine, const HostValue *pointer) {
    const char *key = arena_format(machine->arena, "%u", pointer->id);
    HostPlace *place = map_get(&machine->heap, key);
    if (place)
        return place;

    place = place_new(machine, value_unknown(machine, true));
    place->is_foreign = place->is_leaked = true;
    map_put(machine->arena, &machine->heap, key, place);
    return place;
}

HostPlace *place_part(Machine *machine, HostPlace *whole, const char *name) {
    if (!whole)
        return NULL;
    if (whole->array) { /* a field of some element: too vague to follow */
        place_leak(machine, whole->array);
        return NULL;
    }

    LIST_EACH (part, whole->parts)
        if (equal((*part)->name, name))
            return *part;

    HostPlace *part = place_new(machine, value_like(machine, name, whole->value, NULL));
    part->name = name;
    part->parent = whole;
    part->birth = whole->birth;
    part->is_leaked = whole->is_leaked;
    part->is_foreign = whole->is_foreign;
    LIST_PUSH(machine->arena, whole->parts, part);
    return part;
}

HostPlace *place_element(Machine *machine, HostPlace *array, const HostValue *subscript) {
    if (!array || array->array || subscript->is_constant)
        return place_part(machine, array, arena_format(machine->arena, "%.0f", subscript->estimate));

    HostPlace *element = place_new(machine, array->value);
    element->array = array;
    element->subscript = subscript;
    element->is_foreign = array->is_foreign;
    return element;
}

static const HostValue *read_any_element(Machine *machine, const HostPlace *element) {
    const HostPlace *array = element->array;
    const HostValue *all = array->value, *key = element->subscript;
    LIST_EACH (part, array->parts) {
        bool is_new;
        if ((*part)->parts.count)
            place_leak(machine, element->array);
        all = value_merge(machine, all, (*part)->value);
        key = value_derived(machine, "[]", key, (*part)->value, &is_new);
    }

    bool is_new;
    HostValue *value = value_derived(machine, "[]", key, array->value, &is_new);
    if (is_new) {
        value->buffers = all->buffers;
        value->is_offset = all->is_offset;
        value->is_foreign = all->is_foreign || all->place || array->is_leaked;
        if (array->is_leaked)
            value->depth = ALWAYS_CHANGING;
        place_leak(machine, all->place);
    }
    return value;
}

static HostPlace *snapshot(Machine *machine, HostPlace *place, const CType *type) {
    if (type && type->form == FORM_RECORD)
        LIST_EACH (field, *type->fields)
            snapshot(machine, place_part(machine, place, field->name), field->type);

    HostPlace *copy = place_new(machine, place_read(machine, place, &long_type));
    LIST_EACH (part, place->parts) {
        HostPlace *inner = snapshot(machine, *part, NULL);
        inner->name = (*part)->name;
        LIST_PUSH(machine->arena, copy->parts, inner);
    }
    return copy;
}

const HostValue *place_read(Machine *machine, HostPlace *place, const CType *type) {
    bool is_whole = type->form == FORM_RECORD || type->form == FORM_ARRAY;
    if (place && place->array && is_whole) {
        place_leak(machine, place->array);
        place = NULL;
    }

    if (!place)
        return value_unknown(machine, true);
    if (place->array)
        return read_any_element(machine, place);
    if (is_whole) {
        HostValue *value = value_new(machine);
        value->record = snapshot(machine, place, type);
        return value;
    }

    const HostPlace *root = place;
    while (root->parent)
        root = root->parent;
    bool is_stale = machine->is_unseen_call && equal(root->name, "global");
    if (!place->is_leaked && !is_stale)
        return place->value;

    LIST_EACH (buffer, place->history)
        (*buffer)->has_escaped = true;
    /* A pointer that is swapped between two such places is probably still itself. */
    if (place->value->is_foreign && place->value->depth == ALWAYS_CHANGING && !place->value->is_constant)
        return place->value;

    HostValue *value = value_like(machine, "leaked", place->value, NULL);
    value->depth = ALWAYS_CHANGING;
    value->is_foreign = true;
    value->is_constant = false;
    return value;
}

static void set_value(Machine *machine, HostPlace *place, const HostValue *value) {
    if (place->is_leaked)
        value_escape(machine, value);

    LIST_PUSH(machine->arena, machine->writes, (Write){place, place->value});
    place->history = buffers_union(machine->arena, place->history, value->buffers);
    place->value = value;
}

void place_write(Machine *machine, HostPlace *place, const HostValue *value) {
    if (place && place->array && value->record)
        place_leak(machine, place->array);

    if (!place || (place->array && value->record)) {
        value_escape(machine, value);
    } else if (place->array) {
        LIST_EACH (part, place->array->parts)
            set_value(machine, *part, value_merge(machine, (*part)->value, value));
        set_value(machine, place->array, value_merge(machine, place->array->value, value));
    } else if (value->record) {
        LIST_EACH (part, value->record->parts)
            place_part(machine, place, (*part)->name);
        LIST_EACH (part, place->parts) {
            HostPlace *source = place_part(machine, value->record, (*part)->name);
            bool is_whole = source->parts.count;
            place_write(machine, *part, is_whole ? &(HostValue){.record = source} : source->value);
        }
        set_value(machine, place, value->record->value);
    } else {
        LIST_EACH (part, place->parts)
            place_write(machine, *part, value_like(machine, (*part)->name, value, NULL));
        set_value(machine, place, value);
    }
}

void place_lend(Machine *machine, HostPlace *place, bool only_reads) {
    if (!place)
        return;

    place = place->array ? place->array : place;
    value_escape(machine, place->value);
    LIST_EACH (part, place->parts)
        place_lend(machine, *part, only_reads);
    if (!only_reads)
        set_value(machine, place, value_merge(machine, place->value, value_unknown(machine, true)));
}

void place_leak(Machine *machine, HostPlace *place) {
    if (place && place->array)
        place = place->array;
    if (!place || place->is_leaked)
        return;

    place->is_leaked = true;
    value_escape(machine, place->value);
    LIST_EACH (part, place->parts)
        place_leak(machine, *part);
}

static bool covers_more(const HostValue *after, const HostValue *before) {
    if (after->buffers.count != before->buffers.count || after->place != before->place)
        return true;
    return after->is_foreign != before->is_foreign || after->is_offset != before->is_offset ||
           after->depth > before->depth;
}

bool merge_writes(Machine *machine, size_t mark, unsigned born_before) {
    size_t end = machine->writes.count, kept = mark;
    for (size_t i = mark; i < end; i++) {
        Write write = machine->writes.items[i];
        if (!write.place->merged)
            machine->writes.items[kept++] = write;
        write.place->merged = value_merge(machine, write.place->merged, write.before);
    }

    bool has_grown = false;
    for (size_t i = mark; i < kept; i++) {
        HostPlace *place = machine->writes.items[i].place;
        const HostValue *before = machine->writes.items[i].before;
        place->value = value_merge(machine, place->merged, place->value);
        place->merged = NULL;
        has_grown |= place->birth < born_before && covers_more(place->value, before);
    }

    /* An enclosing branch needs only the first value of each place, since the last now covers all the others. */
    machine->writes.count = kept;
    return has_grown;
}
