#include "plan/scope.h"

#include <math.h>
#include <stddef.h>
#include <string.h>

#include "plan/pack.h"

static const char *canonical_name(const Names *names, const char *name) {
    const char *parameter = map_get(&names->aliases, name);
    if (parameter)
        return parameter;
    const Entry *entry = map_get(&names->entries, name);
    return entry ? entry->name : name;
}

Entry *names_find(const Names *names, const char *name) {
    Entry *entry = map_get(&names->entries, name);
    return entry ? entry : map_get(&names->entries, canonical_name(names, name));
}

Entry *names_add(Names *names, const char *name, const char *text, const char *place) {
    Entry *entry = NEW(names->arena, Entry), *replaced = map_get(&names->entries, name);
    *entry = (Entry){.name = name, .text = text, .place = place, .order = names->all.count};
    if (replaced)
        replaced->must_be_used = false;
    map_put(names->arena, &names->entries, name, entry);
    LIST_PUSH(names->arena, names->all, entry);

    for (const char *end = strpbrk(name, ".["); end; end = strpbrk(end + 1, ".["))
        map_put(names->arena, &names->wholes, arena_copy(names->arena, name, (size_t)(end - name)), entry);
    return entry;
}

static void add_values(Names *names, const char *key, bool are_arguments) {
    const char *place = place_join(names->arena, names->scope, key), *name;
    json_t *value;
    json_object_foreach (case_get(names->subject, place), name, value)
        names_add(names, canonical_name(names, name), json_string_value(value), place_join(names->arena, place, name))
            ->must_be_used = are_arguments;
}

static void add_macros(Names *names, const char *place) {
    const char *name;
    json_t *value;
    json_object_foreach (case_get(names->subject, place), name, value) {
        Entry *macro = NEW(names->arena, Entry);
        *macro = (Entry){.name = name,
                         .text = json_is_string(value) ? json_string_value(value) : "1",
                         .place = place_join(names->arena, place, name)};
        map_put(names->arena, &names->macros, name, macro);
    }
}

static void add_aliases(Names *names) {
    const char *parameter;
    json_t *about;
    json_object_foreach (case_get(names->subject, "parameters"), parameter, about) {
        Strings aliases = json_to_strings(names->arena, json_object_get(about, "aliases"));
        LIST_EACH (alias, aliases)
            if (!map_get(&names->aliases, *alias))
                map_put(names->arena, &names->aliases, *alias, (void *)parameter);
    }
}

void names_open(Names *names) {
    add_aliases(names);
    add_macros(names, "derived-defines");
    add_macros(names, "defines");
    add_macros(names, place_join(names->arena, names->scope, "defines"));

    for (size_t i = 0; names->parent && i < names->parent->all.count; i++) {
        Entry *theirs = names->parent->all.items[i];
        if (map_get(&names->parent->entries, theirs->name) == theirs)
            names_add(names, theirs->name, theirs->text, theirs->place)->inherited = theirs;
    }

    add_values(names, "let", false);
    add_values(names, "args", true);
}

Names names_inner(Names *outer, const char *scope) {
    Names inner = {.arena = outer->arena,
                   .subject = outer->subject,
                   .scope = scope,
                   .device = outer->device,
                   .options = outer->options,
                   .parent = outer,
                   .result = outer->result,
                   .dependencies = outer->dependencies};
    names_open(&inner);
    return inner;
}

const char *names_place(const Names *names, const char *launch, const char *key) {
    const char *levels[] = {launch ? launch : names->scope, names->scope, ""};
    for (size_t i = 0; i < COUNT(levels); i++) {
        const char *place = place_join(names->arena, levels[i], key);
        if (case_get(names->subject, place))
            return place;
    }
    return NULL;
}

const char *parameter_place(const Names *names, const char *name, const char *key) {
    const char *place = names_map_place(names, "parameters", name);
    return place ? place_join(names->arena, place, key) : "parameters/-";
}

const char *parameter_text(const Names *names, const char *name, const char *key) {
    return case_text(names->subject, parameter_place(names, name, key));
}

bool entry_is_read_only(const Entry *entry) {
    const Type *type = entry->type;
    if (!type)
        return false;
    return type->kind == TYPE_POINTER ? type->element->is_const : type->is_const;
}

const char *names_map_place(const Names *names, const char *map, const char *name) {
    const char *key, *place = NULL;
    json_t *value, *entries = case_get(names->subject, map);

    /* A capture can have thousands of buffers, each with just one name. */
    if (!names->has_positions &&
        !json_object_get(json_object_get(case_get(names->subject, "parameters"), name), "aliases"))
        return json_object_get(entries, name) ? place_join(names->arena, map, name) : NULL;

    json_object_foreach (entries, key, value)
        if (equal(key, name) || equal(canonical_name(names, key), name))
            place = place_join(names->arena, map, key);
    return place;
}

bool names_blame(Names *names, const Entry *entry, Error *err) {
    /* Of a chain of values, the error names the one that failed and the one that was asked for. */
    bool is_outermost = names->depth == 0 && names->buffer_depth <= 1;
    if (!entry->place || (names->blamed_place && !is_outermost))
        return false;

    names->blamed_place = entry->place;
    return case_blame(names->subject, entry->place, err);
}

/* The number as the entry's type would hold it. */
static Number typed(const Entry *entry, Number number) {
    const Type *type = entry->type;
    bool is_scalar = type && (type->kind == TYPE_SCALAR || type->kind == TYPE_ENUM);
    if (is_scalar && scalar_is_float(type->scalar)) {
        double exact = number_as_double(number);
        double rounded = float_decode(type->scalar, float_encode(type->scalar, exact));
        return number_real(isfinite(rounded) ? rounded : exact);
    }

    WideInt whole;
    if (is_scalar && number_as_whole(number, &whole))
        return number_integer(whole);
    return number_as_written(number, entry->text);
}

const char *names_captured_bytes(const Names *names, const char *text) {
    const Entry *named = map_get(&names->entries, text);
    bool is_untyped = named && named->text && !named->type && starts_with(named->text, "bytes:");
    return is_untyped ? named->text : text;
}

/* A captured argument is bytes, which become a number once the parameter's type is known. */
static bool decode_bytes(Names *names, Entry *entry) {
    const Type *type = entry->type;
    bool is_scalar = type && (type->kind == TYPE_SCALAR || type->kind == TYPE_ENUM);
    const char *text = names_captured_bytes(names, entry->text);
    if (!is_scalar || !starts_with(text, "bytes:"))
        return false;

    Packed packed;
    Error ignored; /* packing reports it */
    if (!pack_hex(names->arena, text + strlen("bytes:"), &packed, &ignored) || packed.size_bytes != type->size_bytes)
        return false;

    entry->number = scalar_load(type->scalar, packed.bytes);
    return true;
}

bool names_number(Names *names, Entry *entry, Number *value, Error *err) {
    if (entry->inherited && entry->inherited->is_used) {
        bool ok = names_number(names->parent, entry->inherited, value, err);
        names->blamed_place = ok ? NULL : names->parent->blamed_place;
        return ok;
    }

    if (!entry->has_number) {
        if (!entry->text || (entry->type && entry->type->kind == TYPE_POINTER))
            return fail(err, STATUS_BAD_INPUT, "'%s' is a buffer, not a number; len(%s) counts its elements",
                        entry->name, entry->name);
        if (entry->is_busy)
            return fail(err, STATUS_BAD_INPUT, "'%s' depends on itself", entry->name);

        entry->is_busy = true;
        entry->has_number = decode_bytes(names, entry) || names_evaluate(names, entry->text, &entry->number, err);
        entry->is_busy = false;
        if (!entry->has_number)
            return names_blame(names, entry, err);
    }

    *value = typed(entry, entry->number);
    /* A name such as `tiles` is meant to be whole, unless nothing is left of it. */
    value->was_truncated = entry->number.was_truncated && !number_is_true(*value);
    return true;
}

void names_warn_if_truncated(Names *names, const char *name, const char *text, Number number) {
    if (number.was_truncated)
        result_add_finding(names->result, SEVERITY_WARNING, FINDING_TRUNCATED, name,
                           arena_format(names->arena,
                                        "%s is %s in '%s', since / drops the remainder of two integers, as in C; 1.0/n "
                                        "keeps it, and floor(n/2) says that it should go",
                                        text, number_format(names->arena, number), name));
}

static bool find_enumerator(const Names *names, const char *name, Number *value) {
    const char *last = strrchr(name, ':') ? strrchr(name, ':') + 1 : name;
    LIST_EACH (type, names->enums)
        LIST_EACH (enumerator, (*type)->enumerators)
            if (equal(enumerator->name, last)) {
                *value = number_integer(enumerator->value);
                return true;
            }
    return names->parent && find_enumerator(names->parent, name, value);
}

static bool refuse_name(Names *names, const char *name, Strings known, Error *err) {
    LIST_EACH (entry, names->all)
        LIST_PUSH(names->arena, known, (*entry)->name);
    LIST_EACH (type, names->enums)
        LIST_EACH (enumerator, (*type)->enumerators)
            LIST_PUSH(names->arena, known, enumerator->name);

    const char *nearest = nearest_name(name, known);
    if (nearest)
        return fail_as(err, STATUS_BAD_INPUT, ERROR_UNKNOWN_NAME, "'%s' has no value; did you mean '%s'?", name,
                       nearest);
    return fail_as(err, STATUS_BAD_INPUT, ERROR_UNKNOWN_NAME, "'%s' has no value; give it one with -a, --let or -D",
                   name);
}

/* block.x, grid.y and the like. */
static bool lookup_axis(Names *names, const char *name, Number *value, Error *err) {
    LaunchShape shape;
    bool is_block = starts_with(name, "block.");
    bool ok = is_block ? names_block(names, names->launch, shape.block, err)
                       : names_launch_shape(names, names->launch, (uint32_t[3]){0}, &shape, err);
    if (!ok)
        return false;

    const uint32_t *axes = is_block ? shape.block : shape.grid;
    *value = number_integer(axes[name[strlen(name) - 1] - 'x']);
    return true;
}

/* NAME.width, NAME.height and NAME.depth: an image's dimensions, or a buffer's last three axes. */
static bool lookup_extent(Names *names, Entry *entry, unsigned axis, Number *value, Error *err) {
    const char *place = names_map_place(names, "dimensions", entry->name);
    if (place) {
        Strings extents = split(names->arena, case_text(names->subject, place), 'x');
        return names_evaluate(names, axis < extents.count ? extents.items[axis] : "1", value, err);
    }

    const Buffer *buffer = names_buffer(names, entry, err);
    if (buffer)
        *value = number_integer(axis < buffer->shape.rank ? buffer->shape.extent[buffer->shape.rank - 1 - axis] : 1);
    return buffer != NULL;
}

json_t *device_facts(Arena *arena, const DeviceInfo *device) {
    uint64_t compute = 10 * device->compute_major + device->compute_minor;
    const struct {
        const char *name;
        uint64_t value;
    } facts[] = {
        {"device.sms", device->multiprocessors},
        {"device.compute", device_capabilities(device)->has_nvidia_stack ? compute : 0},
        {"device.l2", device->l2_bytes},
        {"device.memory", device->memory_bytes},
        {"device.max_shared", device->max_shared_bytes},
        {"device.max_threads", device->max_block_threads},
        {"device.is_gpu", device->is_gpu},
    };

    json_t *texts = json_keep(arena, json_object());
    for (size_t i = 0; i < COUNT(facts); i++)
        json_object_set_new(texts, facts[i].name, json_text(number_format(arena, number_integer(facts[i].value))));
    return texts;
}

static bool not_yet_known(const char *name, Error *err) {
    return fail_as(err, STATUS_BAD_INPUT, ERROR_UNKNOWN_NAME, "'%s' is not read when only compiling", name);
}

static bool lookup(void *context, const char *name, Number *value, Error *err) {
    Names *names = context;
    if (names->visibility == SEES_CONSTANTS)
        return not_yet_known(name, err);

    /* An argument may be set from the macro of its own name. */
    Entry *entry = names_find(names, name), *macro = map_get(&names->macros, name);
    if (entry && !(entry->is_busy && macro))
        return names_number(names, entry, value, err);
    if (macro)
        return names_number(names, macro, value, err);

    static const char *const extents[] = {".width", ".height", ".depth"};
    for (unsigned axis = 0; axis < COUNT(extents); axis++) {
        if (!ends_with(name, extents[axis]))
            continue;
        entry = names_find(names, arena_copy(names->arena, name, strlen(name) - strlen(extents[axis])));
        if (entry)
            return lookup_extent(names, entry, axis, value, err);
    }

    Strings known = split(names->arena, "block.x block.y block.z grid.x grid.y grid.z", ' ');
    if (strings_contain(known, name))
        return lookup_axis(names, name, value, err);

    json_t *facts = device_facts(names->arena, names->device), *fact;
    if (json_object_get(facts, name))
        return expr_value(json_get_string(facts, name), NULL, value, err);
    if (find_enumerator(names, name, value))
        return true;

    const char *fact_name;
    json_object_foreach (facts, fact_name, fact)
        LIST_PUSH(names->arena, known, fact_name);
    return refuse_name(names, name, known, err);
}

static bool read_element(Names *names, Buffer *buffer, const char *name, uint64_t index, Number *value, Error *err) {
    if (index >= buffer->count)
        return fail(err, STATUS_BAD_INPUT, "'%s' has no such element", name);
    if (buffer->layout.leaves.count != 1)
        return fail(err, STATUS_BAD_INPUT, "'%s' holds structs", name);

    char *element = arena_alloc(names->arena, buffer->layout.element_bytes);
    if (!buffer_peek(buffer, index, element, err))
        return false;

    const Leaf *leaf = buffer->layout.leaves.items;
    *value = scalar_load(leaf->scalar, element + leaf->offset_bytes);
    return true;
}

static bool query(void *context, BufferQuery kind, const char *name, uint64_t index, Number *value, Error *err) {
    Names *names = context;
    if (names->visibility == SEES_CONSTANTS)
        return not_yet_known(name, err);

    Entry *entry = names_find(names, name);
    if (!entry && names_map_place(names, "parameters", canonical_name(names, name)))
        entry = names_add(names, canonical_name(names, name), NULL, NULL);
    if (!entry)
        return refuse_name(names, name, (Strings){0}, err);
    if (names->options->compile_only || names->visibility != SEES_BUFFERS)
        return not_yet_known(name, err);

    Buffer *buffer = names_buffer(names, entry, err);
    if (!buffer)
        return false;
    if (kind == BUFFER_ELEMENT)
        return read_element(names, buffer, name, index, value, err);

    *value = number_integer(kind == BUFFER_LENGTH ? buffer->count : buffer_bytes(buffer));
    return true;
}

static bool enter(Names *names, Error *err) {
    names->blamed_place = NULL;
    if (++names->depth <= MOST_VALUE_DEPTH)
        return true;
    return fail(err, STATUS_BAD_INPUT, "values depend on each other in a circle, or more than %d deep",
                MOST_VALUE_DEPTH);
}

bool names_evaluate(Names *names, const char *text, Number *value, Error *err) {
    if (strstr(text, "::") && find_enumerator(names, text, value))
        return true;

    bool ok = enter(names, err) && expr_value(text, &(ExprScope){names, lookup, query}, value, err);
    names->depth--;
    return ok;
}

bool names_count(Names *names, const char *text, uint64_t *count, Error *err) {
    bool ok = enter(names, err) && expr_count(text, &(ExprScope){names, lookup, query}, count, err);
    names->depth--;
    return ok;
}

bool names_may_defer(const Names *names, const Error *err) {
    return names->visibility == SEES_CONSTANTS && err->code == ERROR_UNKNOWN_NAME;
}

bool names_count_at(Names *names, const char *place, uint64_t *count, Error *err) {
    const char *text = place ? case_text(names->subject, place) : NULL;
    if (!text || names_count(names, text, count, err))
        return true;
    return names_may_defer(names, err) || case_blame(names->subject, place, err);
}

bool names_real_at(Names *names, const char *place, double *real, Error *err) {
    const char *text = place ? case_text(names->subject, place) : NULL;
    if (!text)
        return true;

    Number value;
    if (!names_evaluate(names, text, &value, err))
        return names_may_defer(names, err) || case_blame(names->subject, place, err);
    if (!(number_as_double(value) >= 0)) {
        fail(err, STATUS_BAD_INPUT, "%s is negative", text);
        return case_blame(names->subject, place, err);
    }

    *real = number_as_double(value);
    return true;
}
