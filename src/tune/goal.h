/* What a search makes least or most: an expression over what was measured, the parameters and the case's names. */
#ifndef LATHE_TUNE_GOAL_H
#define LATHE_TUNE_GOAL_H

#include "tune/space/space.h"

typedef struct {
    const char *name;
    const Expr *expr;
} Metric;

typedef struct {
    Space *space;
    LIST(Metric) metrics; /* each may use those before it */
    Metric aim;           /* its name is its text */
    bool maximizes;
} Goal;

bool goal_add_metric(Goal *goal, const char *name, const char *text, Error *err);
bool goal_set_aim(Goal *goal, const char *text, bool maximizes, Error *err);
static inline bool goal_is_time(const Goal *goal) {
    return equal(goal->aim.name, "time");
}

/* `entry` is a configuration's result, as docs/tuning.md gives it; `time_ns` stands in for its time. */
bool goal_evaluate(const Goal *goal, const Metric *metric, Point point, const json_t *entry, double time_ns,
                   double *value, Error *err);
/* The aim, negated if more is better; infinite if it has no value. */
double goal_cost(const Goal *goal, Point point, const json_t *entry, double time_ns);

#endif
