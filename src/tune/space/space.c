/* A space's parameters, the names that its expressions see, and its points as text and JSON. */
#include "tune/space/space.h"

#include <string.h>

enum { MOST_DEFINITION_DEPTH = 32 };

typedef struct {
    enum { SYMBOL_PARAMETER, SYMBOL_WORD, SYMBOL_DEFINITION } kind;
    size_t parameter;
    Number number;
    const char *text; /* of a definition */
    const Expr *expr;
    uint64_t parameters;
} SpaceSymbol;

static SpaceSymbol *add_symbol(Space *space, const char *name, SpaceSymbol symbol) {
    SpaceSymbol *kept = arena_copy(space->arena, &symbol, sizeof symbol);
    map_put(space->arena, &space->symbols, name, kept);
    return kept;
}

/* Words equal themselves and nothing that a user would type as a number. */
static Number word_number(Space *space, const char *word) {
    const SpaceSymbol *known = map_get(&space->symbols, word);
    if (!known)
        known =
            add_symbol(space, word,
                       (SpaceSymbol){SYMBOL_WORD, .number = number_integer(INT64_MIN + (WideInt)space->symbols.count)});
    return known->number;
}

bool space_add_parameter(Space *space, const char *name, Strings values, Error *err) {
    if (space->parameters.count == MOST_PARAMETERS)
        return fail(err, STATUS_BAD_INPUT, "more than %d parameters", MOST_PARAMETERS);
    if (!values.count || values.count > MOST_PARAMETER_VALUES)
        return fail(err, STATUS_BAD_INPUT, "the parameter '%s' has %zu values, but needs 1 to %d", name, values.count,
                    MOST_PARAMETER_VALUES);

    Parameter parameter = {name, .numbers = NEW_ARRAY(space->arena, Number, values.count), .is_numeric = true, 1};
    parameter.values.items = NEW_ARRAY(space->arena, const char *, values.count + 1);
    LIST_EACH (value, values) {
        if (map_get(&parameter.places, *value))
            continue;
        size_t place = parameter.values.count++;
        parameter.values.items[place] = *value;
        map_put(space->arena, &parameter.places, *value, &parameter.values.items[place]);

        Error ignored;
        if (!expr_value(*value, NULL, &parameter.numbers[place], &ignored)) {
            parameter.numbers[place] = word_number(space, *value);
            parameter.is_numeric = false;
        }
        parameter.numbers[place] = number_as_written(parameter.numbers[place], *value);
    }

    uint64_t before = space->parameters.count ? space->combinations : 1;
    if (__builtin_mul_overflow(before, parameter.values.count, &space->combinations))
        return fail(err, STATUS_BAD_INPUT, "with '%s' the space has more than 2^64 combinations", name);
    LIST_EACH (earlier, space->parameters)
        earlier->stride *= parameter.values.count;

    add_symbol(space, name,
               (SpaceSymbol){SYMBOL_PARAMETER, .parameter = space->parameters.count,
                             .parameters = (uint64_t)1 << space->parameters.count});
    LIST_PUSH(space->arena, space->parameters, parameter);
    return true;
}

static bool refuse_name(Space *space, const char *name, Strings extra, Error *err) {
    Strings known = {0};
    LIST_EACH (parameter, space->parameters)
        LIST_PUSH(space->arena, known, parameter->name);
    strings_add_all(space->arena, &known, extra);

    const char *key;
    json_t *value;
    json_object_foreach (space->definitions, key, value)
        LIST_PUSH(space->arena, known, key);
    return fail(err, STATUS_BAD_INPUT, "unknown name '%s'%s", name, suggestion(space->arena, name, known));
}

static const Expr *parse(Space *space, const char *text, Strings extra, int depth, uint64_t *parameters, Error *err) {
    const Expr *expr = expr_parse(space->arena, text, err);
    Strings names = {0};
    if (expr)
        expr_names(space->arena, expr, &names);

    LIST_EACH (name, names) {
        if (strings_contain(extra, *name))
            continue;
        const SpaceSymbol *symbol = map_get(&space->symbols, *name);
        const char *definition = json_get_string(space->definitions, *name);
        if (!symbol && definition) {
            SpaceSymbol defined = {SYMBOL_DEFINITION, .text = definition};
            if (depth == MOST_DEFINITION_DEPTH) {
                fail(err, STATUS_BAD_INPUT, "'%s' is defined by itself", *name);
                return NULL;
            }

            defined.expr = parse(space, definition, (Strings){0}, depth + 1, &defined.parameters, err);
            if (!defined.expr) {
                if (depth == 0)
                    error_context(err, "'%s' is not a number", *name);
                return NULL;
            }
            symbol = add_symbol(space, *name, defined);
        }

        if (!symbol) {
            refuse_name(space, *name, extra, err);
            return NULL;
        }
        *parameters |= symbol->parameters;
    }
    return expr;
}

const Expr *space_parse(Space *space, const char *text, Strings extra, uint64_t *parameters, Error *err) {
    uint64_t unwanted = 0;
    return parse(space, text, extra, 0, parameters ? parameters : &unwanted, err);
}

bool space_add_restriction(Space *space, const char *text, SourceLoc loc, Error *err) {
    Restriction restriction = {text, loc};
    restriction.expr = space_parse(space, text, (Strings){0}, &restriction.parameters, err);
    if (!restriction.expr)
        return false;

    /* One that depends on no parameter is checked with the first. */
    restriction.parameters = MAX(restriction.parameters, 1);
    LIST_PUSH(space->arena, space->restrictions, restriction);
    return true;
}

typedef struct {
    const Space *space;
    Point point;
    const ExprScope *extra;
} PointScope;

static bool look_up(void *context, const char *name, Number *value, Error *err) {
    const PointScope *scope = context;
    if (scope->extra && scope->extra->lookup(scope->extra->context, name, value, err))
        return true;

    const SpaceSymbol *symbol = map_get(&scope->space->symbols, name);
    if (!symbol)
        return fail(err, STATUS_BAD_INPUT, "'%s' is not known for this kernel on this device", name);
    if (symbol->kind == SYMBOL_DEFINITION) {
        if (!space_evaluate(scope->space, symbol->expr, scope->point, NULL, value, err))
            return false;
        *value = number_as_written(*value, symbol->text);
        return true;
    }

    const Parameter *parameter = &scope->space->parameters.items[symbol->parameter];
    *value = symbol->kind == SYMBOL_WORD ? symbol->number : parameter->numbers[point_place(parameter, scope->point)];
    return true;
}

bool space_evaluate(const Space *space, const Expr *expr, Point point, const ExprScope *extra, Number *value,
                    Error *err) {
    PointScope scope = {space, point, extra};
    return expr_eval(expr, &(ExprScope){&scope, look_up}, value, err);
}

const char *configuration_value(Arena *arena, const json_t *value) {
    if (json_is_real(value)) {
        double real = json_real_value(value);
        const char *text = scalar_format(arena, SCALAR_F64, &real);
        return strpbrk(text, ".e") ? text : arena_format(arena, "%s.0", text);
    }
    return json_is_string(value) ? json_string_value(value) : json_compact(arena, value);
}

json_t *space_decode(const Space *space, Point point) {
    Arena arena = {0};
    json_t *configuration = json_object();
    LIST_EACH (parameter, space->parameters) {
        const char *text = point_value(parameter, point);
        json_t *number = json_keep(&arena, json_loads(text, JSON_DECODE_ANY, NULL));
        bool is_plain = json_is_number(number) && equal(configuration_value(&arena, number), text);
        json_object_set_new(configuration, parameter->name, is_plain ? json_incref(number) : json_text(text));
    }
    arena_free(&arena);
    return configuration;
}

bool space_encode(const Space *space, const json_t *configuration, Point *point) {
    Arena arena = {0};
    bool ok = json_object_size(configuration) == space->parameters.count;
    *point = 0;
    LIST_EACH (parameter, space->parameters) {
        const json_t *value = json_object_get(configuration, parameter->name);
        const char **entry = ok && value ? map_get(&parameter->places, configuration_value(&arena, value)) : NULL;
        ok = entry != NULL;
        if (ok)
            *point += (size_t)(entry - parameter->values.items) * parameter->stride;
    }
    arena_free(&arena);
    return ok;
}

const char *space_describe(Arena *arena, const Space *space, Point point) {
    Text text = {.arena = arena};
    LIST_EACH (parameter, space->parameters)
        if (parameter->values.count > 1 || space->combinations == 1)
            text_format(&text, "%s%s=%s", text.length ? " " : "", parameter->name, point_value(parameter, point));
    return text_string(&text);
}
