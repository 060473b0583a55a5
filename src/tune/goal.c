#include "tune/goal.h"

#include <math.h>

/* Besides `time`, each is the member of that name in a result. */
static const char *const measured_names[] = {"time",      "registers", "local_bytes", "shared_bytes",
                                             "occupancy", "flops",     "bytes",       "relative_error"};

static const Expr *parse(Goal *goal, const char *text, Error *err) {
    Strings names = {0};
    strings_add_array(goal->space->arena, &names, measured_names, COUNT(measured_names));
    LIST_EACH (metric, goal->metrics)
        LIST_PUSH(goal->space->arena, names, metric->name);
    return space_parse(goal->space, text, names, NULL, err);
}

bool goal_add_metric(Goal *goal, const char *name, const char *text, Error *err) {
    if (!is_identifier(name) || map_get(&goal->space->symbols, name) || equal(name, "time"))
        return fail(err, STATUS_BAD_INPUT, "a metric needs a name of its own, made of letters, digits and _");

    const Expr *expr = parse(goal, text, err);
    if (expr)
        LIST_PUSH(goal->space->arena, goal->metrics, (Metric){name, expr});
    return expr;
}

bool goal_set_aim(Goal *goal, const char *text, bool maximizes, Error *err) {
    goal->aim = (Metric){text, parse(goal, text, err)};
    goal->maximizes = maximizes;
    return goal->aim.expr;
}

typedef struct {
    const Goal *goal;
    const Metric *metric;
    Point point;
    const json_t *entry;
    double time_ns;
} Measurement;

static bool look_up(void *context, const char *name, Number *value, Error *err) {
    const Measurement *measurement = context;
    *value = number_real(measurement->time_ns / 1e9);

    LIST_EACH (metric, measurement->goal->metrics) {
        if (metric == measurement->metric)
            break;
        if (equal(metric->name, name))
            return goal_evaluate(measurement->goal, metric, measurement->point, measurement->entry,
                                 measurement->time_ns, &value->real, err);
    }

    if (equal(name, "time"))
        return true;
    const json_t *member = json_object_get(measurement->entry, name);
    value->real = json_number_value(member);
    for (size_t i = 0; i < COUNT(measured_names); i++)
        if (equal(name, measured_names[i]))
            return json_is_number(member);
    return false;
}

bool goal_evaluate(const Goal *goal, const Metric *metric, Point point, const json_t *entry, double time_ns,
                   double *value, Error *err) {
    Measurement measurement = {goal, metric, point, entry, time_ns};
    Number number;
    if (!space_evaluate(goal->space, metric->expr, point, &(ExprScope){&measurement, look_up}, &number, err))
        return false;

    *value = number_as_double(number);
    return isfinite(*value) || fail(err, STATUS_BAD_INPUT, "'%s' is not finite", metric->name);
}

double goal_cost(const Goal *goal, Point point, const json_t *entry, double time_ns) {
    double value;
    Error ignored;
    if (!goal_evaluate(goal, &goal->aim, point, entry, time_ns, &value, &ignored))
        return INFINITY;
    return goal->maximizes ? -value : value;
}
