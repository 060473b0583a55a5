#include "apply/coverage.h"

#include <string.h>

typedef struct {
    Arena *arena;
    Replacement *replacement;
    const json_t *binding;
    Strings mentioned; /* by conditions and launch shapes, directly or through other names */
} Reader;

static const Expr *parse_or_null(Arena *arena, const char *text) {
    Error ignored; /* a buffer's value, or a macro that is no number */
    return text ? expr_parse(arena, text, &ignored) : NULL;
}

static Strings names_in(Arena *arena, const Expr *expression) {
    Strings names = {0};
    if (expression)
        expr_names(arena, expression, &names);
    return names;
}

static void read_names(Reader *reader) {
    const char *name;
    const json_t *about;
    json_object_foreach (json_object_get(reader->binding, "names"), name, about) {
        CaseName *entry = NEW(reader->arena, CaseName);
        const json_t *value = json_object_get(about, "value");
        *entry = (CaseName){json_get_string(about, "text"), .has_value = value != NULL, .covered = NO_INDEX};
        entry->value =
            json_is_real(value) ? number_real(json_real_value(value)) : number_integer(json_integer_value(value));
        map_put(reader->arena, &reader->replacement->names, name, entry);
    }
}

static void note_mentions(Reader *reader, const char *text) {
    Strings names = names_in(reader->arena, parse_or_null(reader->arena, text));
    LIST_EACH (name, names) {
        if (strings_contain(reader->mentioned, *name))
            continue;
        LIST_PUSH(reader->arena, reader->mentioned, *name);

        const CaseName *entry = map_get(&reader->replacement->names, *name);
        if (entry)
            note_mentions(reader, entry->text);
    }
}

static void note_shape_mentions(Reader *reader) {
    size_t index;
    const json_t *step;
    json_array_foreach (json_object_get(reader->binding, "steps"), index, step) {
        const char *key;
        const json_t *axes;
        json_object_foreach (json_object_get(step, "shape_texts"), key, axes) {
            Strings texts = json_to_strings(reader->arena, axes);
            LIST_EACH (text, texts)
                note_mentions(reader, *text);
        }
    }
}

static void add_covered(Reader *reader, CoveredScalar scalar) {
    Replacement *replacement = reader->replacement;
    CaseName *entry = map_get(&replacement->names, scalar.name);
    if (!entry) {
        entry = NEW(reader->arena, CaseName);
        entry->covered = NO_INDEX;
        map_put(reader->arena, &replacement->names, scalar.name, entry);
    }

    scalar.value_type = scalar.type;
    scalar.first_namesake = entry->covered;
    if (entry->covered == NO_INDEX)
        entry->covered = (int)replacement->covered.count;
    entry->state = NAME_VARYING;
    LIST_PUSH(reader->arena, replacement->covered, scalar);
}

/* A parameter stands for the original's argument in its own position, if it was checked with those very bytes. */
static void cover_by_position(Reader *reader) {
    const CapturedStep *original = reader->replacement->pattern;
    const json_t *first_step = json_array_get(json_object_get(reader->binding, "steps"), 0);
    size_t index;
    const json_t *argument;

    json_array_foreach (json_object_get(first_step, "arguments"), index, argument) {
        const char *name = json_get_string(argument, "name"), *type_name = json_get_string(argument, "scalar");
        Scalar type;
        if (index >= original->arguments.count || !type_name || !strings_contain(reader->mentioned, name))
            continue;

        const CapturedArgument *captured = &original->arguments.items[index];
        bool is_same =
            captured->kind == ARG_BYTES &&
            equal(json_get_string(argument, "bytes"), format_hex(reader->arena, captured->bytes, captured->size_bytes));
        if (is_same && !captured->varying_name && scalar_from_name(type_name, &type))
            add_covered(reader, (CoveredScalar){name, 0, index, type, .may_be_size = !scalar_is_float(type)});
    }
}

static void cover_varying(Reader *reader) {
    const Replacement *replacement = reader->replacement;
    for (size_t launch = 0; launch < replacement->pattern_count; launch++)
        for (size_t i = 0; i < replacement->pattern[launch].arguments.count; i++) {
            const CapturedArgument *argument = &replacement->pattern[launch].arguments.items[i];
            if (argument->varying_name)
                add_covered(reader, (CoveredScalar){argument->varying_name, launch, i, argument->varying_type,
                                                    .is_untyped = argument->is_untyped});
        }
}

static bool is_shape_name(const char *name) {
    return starts_with(name, "grid.") || starts_with(name, "block.");
}

static bool name_varies(Arena *arena, Replacement *replacement, const char *name);

static bool expression_varies(Arena *arena, Replacement *replacement, const Expr *expression) {
    Strings names = names_in(arena, expression);
    bool varies = false;
    LIST_EACH (name, names)
        varies |= name_varies(arena, replacement, *name);
    return varies;
}

static bool name_varies(Arena *arena, Replacement *replacement, const char *name) {
    CaseName *entry = map_get(&replacement->names, name);
    if (!entry)
        return is_shape_name(name) && replacement->covers_shape;

    if (entry->state == NAME_UNVISITED) {
        entry->state = NAME_VISITING;
        const Expr *expression = parse_or_null(arena, entry->text);
        bool varies = expression_varies(arena, replacement, expression);
        entry->expression = varies ? expression : NULL;

        /* Another name for a covered scalar. */
        const CaseName *other = varies ? map_get(&replacement->names, entry->text) : NULL;
        if (other)
            entry->covered = other->covered;
        entry->state = varies ? NAME_VARYING : NAME_FIXED;
    }
    return entry->state == NAME_VARYING;
}

static bool add_condition(Reader *reader, const char *text, Error *err) {
    const Expr *condition = expr_parse(reader->arena, text, err);
    if (!condition)
        return false;

    /* The others held when the case was checked. */
    if (expression_varies(reader->arena, reader->replacement, condition)) {
        LIST_PUSH(reader->arena, reader->replacement->conditions, condition);
        LIST_PUSH(reader->arena, reader->replacement->condition_texts, text);
    }
    return true;
}

/* The code was built for one value of each macro. */
static bool settle_names(Reader *reader, Error *err) {
    Arena *arena = reader->arena;
    const char *name;
    const json_t *about;
    json_object_foreach (json_object_get(reader->binding, "names"), name, about) {
        const CaseName *entry = map_get(&reader->replacement->names, name);
        if (!name_varies(arena, reader->replacement, name) || !entry->expression)
            continue;

        if (strpbrk(name, ".["))
            return fail_as(err, STATUS_BAD_INPUT, ERROR_UNSUPPORTED,
                           "the member '%s' depends on a value that changes; pass that as a parameter of its own",
                           name);
        if (json_get_bool(about, "is_macro") &&
            !add_condition(reader, arena_format(arena, "(%s) == %s", entry->text, number_format(arena, entry->value)),
                           err))
            return false;
    }
    return true;
}

bool coverage_read(Arena *arena, const json_t *description, Replacement *replacement, Error *err) {
    Reader reader = {arena, replacement, json_object_get(description, "binding")};
    Strings required = json_to_strings(arena, json_object_get(description, "require"));
    read_names(&reader);

    LIST_EACH (text, required)
        note_mentions(&reader, *text);
    LIST_EACH (name, reader.mentioned)
        replacement->covers_shape |= is_shape_name(*name);
    note_shape_mentions(&reader);

    if (replacement->pattern_count == 1 && !replacement->is_part_of_step)
        cover_by_position(&reader);
    LIST_EACH (scalar, replacement->covered)
        replacement->covers_shape |= scalar->may_be_size;
    cover_varying(&reader);

    LIST_EACH (text, required)
        if (!add_condition(&reader, *text, err))
            return false;
    return settle_names(&reader, err);
}

/* Keeps the expressions that vary, and says whether there are any. */
static bool read_axes(Arena *arena, Replacement *replacement, const json_t *texts, const Expr **axes, size_t count) {
    Strings each = json_to_strings(arena, texts);
    bool any_varies = false;
    for (size_t axis = 0; axis < MIN(each.count, count); axis++) {
        axes[axis] = parse_or_null(arena, each.items[axis]);
        any_varies |= expression_varies(arena, replacement, axes[axis]);
    }

    if (!any_varies)
        memset(axes, 0, count * sizeof *axes);
    return any_varies;
}

static bool has_same_threads(const LaunchShape *shape, const LaunchShape *original) {
    for (int axis = 0; axis < 3; axis++) {
        uint64_t threads = (uint64_t)original->grid[axis] * original->block[axis];
        if (CEIL_DIV(threads, shape->block[axis]) != shape->grid[axis])
            return false;
    }
    return true;
}

bool coverage_read_shape(Arena *arena, Replacement *replacement, const json_t *texts, NewStep *step, Error *err) {
    ShapeRule *rule = &step->rule;
    rule->counts_threads = json_object_get(texts, "overall") != NULL;
    const json_t *grid = json_object_get(texts, rule->counts_threads ? "overall" : "grid");
    bool grid_varies = read_axes(arena, replacement, grid, rule->grid, 3);
    bool block_varies = read_axes(arena, replacement, json_object_get(texts, "block"), rule->block, 3);
    bool shared_varies = read_axes(arena, replacement, json_object_get(texts, "shared"), &rule->shared, 1);
    if (block_varies && rule->counts_threads && !grid_varies)
        return fail_as(err, STATUS_BAD_INPUT, ERROR_UNSUPPORTED, "its block changes, but `overall` is a fixed number");
    if (replacement->pattern_count != 1 || !replacement->covers_shape)
        return true;

    const LaunchShape *original = &replacement->pattern->shape;
    rule->follows_block = !block_varies && !memcmp(step->shape.block, original->block, sizeof original->block);
    rule->follows_shared = !shared_varies && step->shape.shared_bytes == original->shared_bytes;
    if (!grid_varies) {
        rule->follows_grid = !rule->counts_threads && !memcmp(step->shape.grid, original->grid, sizeof original->grid);
        rule->follows_threads = !rule->follows_grid && has_same_threads(&step->shape, original);
    }
    return true;
}

void coverage_take(Arena *arena, Replacement *replacement, const CaseName *name) {
    if (name->covered != NO_INDEX) {
        replacement->covered.items[name->covered].is_taken = true;
        return;
    }

    Strings others = names_in(arena, name->expression);
    LIST_EACH (other, others) {
        const CaseName *entry = map_get(&replacement->names, *other);
        if (entry)
            coverage_take(arena, replacement, entry);
    }
}

bool coverage_mentions_varying(const Replacement *replacement, const json_t *names, const char *text) {
    const char *name;
    const json_t *about;
    json_object_foreach ((json_t *)names, name, about) {
        const CaseName *entry = map_get(&replacement->names, name);
        if (entry->state == NAME_VARYING && find_word(text, name))
            return true;
    }
    return false;
}
