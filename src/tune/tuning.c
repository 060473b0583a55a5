#include "tune/tuning.h"

#include <math.h>
#include <string.h>

#include "runner/runner.h"
#include "tune/binding.h"
#include "tune/space/python_expr.h"

typedef enum { ONE_VALUE, MAPPING, LIST_OF_VALUES } KeyForm;

static const struct {
    const char *name;
    KeyForm form;
} keys[] = {
    {"params", MAPPING},     {"restrict", LIST_OF_VALUES}, {"metrics", MAPPING},       {"minimize", ONE_VALUE},
    {"maximize", ONE_VALUE}, {"strategy", ONE_VALUE},      {"evaluations", ONE_VALUE}, {"seconds", ONE_VALUE},
    {"target", ONE_VALUE},   {"seed", ONE_VALUE},
};

static bool has_form(Arena *arena, const json_t *value, KeyForm form) {
    if (form == MAPPING)
        return json_is_object(value);
    if (json_is_string(value))
        return true;
    return form == LIST_OF_VALUES && json_is_array(value) &&
           json_to_strings(arena, value).count == json_array_size(value);
}

static bool check_keys(Arena *arena, const Case *subject, Error *err) {
    static const char *const forms[] = {"one value", "a mapping, such as {name: value}",
                                        "a condition or a list of them (quote one that holds a colon)"};
    json_t *tune = case_get(subject, "tune"), *value;
    if (tune && !json_is_object(tune))
        return fail_at(err, STATUS_BAD_INPUT, case_locate(subject, "tune"), "tune must be %s", forms[MAPPING]);

    const char *name;
    json_object_foreach (tune, name, value) {
        Strings known = {0};
        size_t row = 0;
        for (; row < COUNT(keys) && !equal(keys[row].name, name); row++)
            LIST_PUSH(arena, known, keys[row].name);

        if (row == COUNT(keys))
            return fail_at(err, STATUS_BAD_INPUT, case_locate(subject, "tune"), "unknown key '%s' in tune%s", name,
                           suggestion(arena, name, known));
        if (!json_is_null(value) && !has_form(arena, value, keys[row].form))
            return fail_at(err, STATUS_BAD_INPUT, case_locate(subject, "tune"), "tune/%s must be %s", name,
                           forms[keys[row].form]);
    }
    return true;
}

static bool whole_number(const char *text, WideInt *whole, Error *err) {
    Number number;
    return expr_value(text, NULL, &number, err) &&
           (number_as_whole(number, whole) || fail(err, STATUS_BAD_INPUT, "'%s' is not a whole number", text));
}

/* FIRST..LAST, with :STEP or :*FACTOR. It counts down if LAST is the smaller. */
static bool add_range(Arena *arena, const char *text, Strings *values, Error *err) {
    const char *dots = strstr(text, ".."), *colon = strchrnul(dots, ':');
    const char *step_text = *colon ? trimmed(arena, colon + 1, strlen(colon + 1)) : "1";
    bool multiplies = *step_text == '*';

    WideInt first, last, step;
    if (!whole_number(arena_copy(arena, text, (size_t)(dots - text)), &first, err) ||
        !whole_number(arena_copy(arena, dots + 2, (size_t)(colon - dots - 2)), &last, err) ||
        !whole_number(step_text + multiplies, &step, err))
        return error_context(err, "in the range '%s'", text);
    bool is_step_legal = step >= 1 + multiplies && step <= UINT32_MAX;
    if (multiplies && (!is_step_legal || MIN(first, last) < 1))
        return fail(err, STATUS_BAD_INPUT, "the range '%s' needs bounds from 1 up and a factor from 2 up", text);
    if (!is_step_legal)
        return fail(err, STATUS_BAD_INPUT, "the range '%s' needs a step from 1 up", text);

    for (WideInt at = first; at >= MIN(first, last) && at <= MAX(first, last);) {
        if (values->count == MOST_PARAMETER_VALUES)
            return fail(err, STATUS_BAD_INPUT, "more than %d values", MOST_PARAMETER_VALUES);
        LIST_PUSH(arena, *values, number_format(arena, number_integer(at)));
        if (first <= last)
            at = multiplies ? at * step : at + step;
        else
            at = multiplies ? at / step : at - step;
    }
    return true;
}

static bool read_values(Arena *arena, const char *name, const json_t *given, Strings *values, Error *err) {
    if (!has_form(arena, given, LIST_OF_VALUES))
        return fail(err, STATUS_BAD_INPUT, "expected a list of values, such as [8, 16, 32] or 1..8");

    Strings items = json_to_strings(arena, given);
    if (json_is_string(given)) {
        const char *text = trimmed(arena, items.items[0], strlen(items.items[0]));
        if (*text == '[' && ends_with(text, "]"))
            text = trimmed(arena, text + 1, strlen(text) - 2);
        items = *text ? split_outside_brackets(arena, text, ',') : (Strings){0};
    }

    LIST_EACH (item, items) {
        const char *value = trimmed(arena, *item, strlen(*item));
        if (strpbrk(value, "\r\n"))
            return fail(err, STATUS_BAD_INPUT, "a value must fit on one line");
        if (strstr(value, "..") && strchr("0123456789-(", *value) && !equal(name, "options")) {
            if (!add_range(arena, value, values, err))
                return false;
        } else if (*value || json_is_array(given) || equal(name, "options")) {
            LIST_PUSH(arena, *values, value);
        }
    }
    return true;
}

Tuning *tuning_read(Arena *arena, const Case *subject, Error *err) {
    if (!check_keys(arena, subject, err))
        return NULL;

    Tuning *tuning = NEW(arena, Tuning);
    tuning->subject = case_copy(arena, subject);
    case_set(&tuning->subject, "tune", NULL);
    tuning->space.arena = arena;

    const char *name;
    json_t *given;
    json_object_foreach (case_get(subject, "tune/params"), name, given) {
        Strings values = {0};
        if (!binding_check_name(name, err) || !read_values(arena, name, given, &values, err) ||
            !space_add_parameter(&tuning->space, name, values, err)) {
            case_blame(subject, arena_format(arena, "tune/params/%s", name), err);
            return NULL;
        }
    }

    if (tuning->space.parameters.count)
        return tuning;
    fail(err, STATUS_BAD_INPUT, "nothing to tune; give --param NAME=VALUE,VALUE or the case a `tune: {params: ...}`");
    return NULL;
}

/* The names of the case and the device, each with the expression that gives it. */
static json_t *gather_definitions(const Space *space, const Case *subject, const DeviceInfo *device) {
    Arena *arena = space->arena;
    static const char *const sources[] = {"derived-defines", "defines", "let", "args"};
    json_t *definitions = device_facts(arena, device);
    for (size_t i = 0; i < COUNT(sources); i++)
        json_object_update(definitions, case_get(subject, sources[i]));

    Strings block = case_axes(arena, subject, "block");
    LIST_EACH (parameter, space->parameters) {
        if (!equal(parameter->name, "block"))
            continue;
        if (!parameter->is_numeric) /* such as 32x8, whose axes no expression can take apart */
            return definitions;
        block = split(arena, "block", ',');
    }

    for (size_t axis = 0; axis < 3; axis++)
        json_object_set_new(definitions, arena_format(arena, "block.%c", "xyz"[axis]),
                            json_text(axis < block.count ? block.items[axis] : "1"));
    return definitions;
}

/* Kernel Tuner's users write Python, and C would quietly take `32 <= x <= 1024` as always true. */
static bool add_restriction(Space *space, const char *text, SourceLoc loc, Error *err) {
    Error ignored;
    bool is_chained = false;
    const char *in_c = python_to_c(space->arena, text, NULL, &is_chained, &ignored);
    if (in_c && (is_chained || !expr_parse(space->arena, text, &ignored)) && expr_parse(space->arena, in_c, &ignored))
        return fail_at(err, STATUS_BAD_INPUT, loc, "the restriction '%s' is Python; in C it is '%s'", text, in_c);

    if (space_add_restriction(space, text, loc, err))
        return true;
    error_context(err, "in the restriction '%.200s'", text);
    return loc.file && error_locate(err, loc);
}

static bool read_restrictions(Space *space, const Case *subject, Error *err) {
    Arena *arena = space->arena;
    /* What needs more than the parameters and the case's scalars is left for the runner to find. */
    Strings required = case_list(arena, subject, "require");
    LIST_EACH (condition, required) {
        Error ignored;
        const Expr *expr = space_parse(space, *condition, (Strings){0}, NULL, &ignored);
        if (expr && !strstr(*condition, "len(") && !strstr(*condition, "bytes(") && !strchr(*condition, '['))
            space_add_restriction(space, *condition, case_locate(subject, "require"), &ignored);
    }

    Strings texts = case_list(arena, subject, "tune/restrict");
    for (size_t i = 0; i < texts.count; i++)
        if (!add_restriction(space, texts.items[i], case_locate(subject, arena_format(arena, "tune/restrict/%zu", i)),
                             err))
            return false;
    return true;
}

static bool read_goal(Goal *goal, const Case *subject, Error *err) {
    const char *name, *least = case_text(subject, "tune/minimize"), *most = case_text(subject, "tune/maximize");
    json_t *formula;
    json_object_foreach (case_get(subject, "tune/metrics"), name, formula)
        if (!goal_add_metric(goal, name, json_is_string(formula) ? json_string_value(formula) : "", err))
            return case_blame(subject, arena_format(goal->space->arena, "tune/metrics/%s", name), err);

    if (least && most)
        return fail_at(err, STATUS_BAD_INPUT, case_locate(subject, "tune"), "give minimize or maximize, not both");

    if (most)
        return goal_set_aim(goal, most, true, err) || case_blame(subject, "tune/maximize", err);
    return goal_set_aim(goal, least ? least : "time", false, err) || case_blame(subject, "tune/minimize", err);
}

static bool look_up_size(void *space, const char *name, Number *value, Error *err) {
    *value = number_real(((const Space *)space)->legal_count);
    return equal(name, "configurations") || fail(err, STATUS_BAD_INPUT, "'%s' is not a number", name);
}

/* Leaves the value alone where the place is absent. */
static bool read_number(Space *space, const Case *subject, const char *place, double above, double *value, Error *err) {
    Number number;
    if (!case_text(subject, place))
        return true;
    if (!expr_value(case_text(subject, place), &(ExprScope){space, look_up_size}, &number, err))
        return case_blame(subject, place, err);

    *value = number_as_double(number);
    if (*value > above)
        return true;
    fail(err, STATUS_BAD_INPUT, "must be more than %g", above);
    return case_blame(subject, place, err);
}

bool tuning_read_search(Tuning *tuning, const Case *subject, Error *err) {
    Space *space = tuning->goal.space = &tuning->space;
    tuning->strategy = strategy_named(case_text(subject, "tune/strategy"), err);
    if (!tuning->strategy)
        return case_blame(subject, "tune/strategy", err);
    const char *seed = case_text(subject, "tune/seed");
    if (seed && !expr_count(seed, NULL, &tuning->seed, err))
        return case_blame(subject, "tune/seed", err);

    double target = NAN;
    tuning->most_evaluations = tuning->most_seconds = INFINITY;
    if (!read_goal(&tuning->goal, subject, err) ||
        !read_number(space, subject, "tune/evaluations", 0, &tuning->most_evaluations, err) ||
        !read_number(space, subject, "tune/seconds", 0, &tuning->most_seconds, err) ||
        !read_number(space, subject, "tune/target", -INFINITY, &target, err))
        return false;

    tuning->most_evaluations = ceil(tuning->most_evaluations);
    tuning->target_cost = -INFINITY;
    if (!isnan(target))
        tuning->target_cost = tuning->goal.maximizes ? -target : target;
    return true;
}

bool tuning_complete(Tuning *tuning, const Case *subject, const DeviceInfo *device, Error *err) {
    tuning->space.definitions = gather_definitions(&tuning->space, subject, device);
    if (!read_restrictions(&tuning->space, subject, err) || !space_close(&tuning->space, err))
        return false;
    tuning->searched = case_with_steady_checker(tuning->space.arena, &tuning->subject, &tuning->space);
    return tuning_read_search(tuning, subject, err);
}
