/* A parameter's weight is the mean squared change in the logarithm of the goal when it alone changes: Sobol's total
 * effect, which counts its interactions too. A search seldom measures both ends of such a change, and it favours good
 * values, so plain averages by value would mislead; the search's model supplies the ends that are missing. */
#include "tune/importance.h"

#include <math.h>
#include <stdlib.h>

#include "tune/strategy/model.h"

enum { MOST_LEARNING_ROWS = 192, CHANGES_OF_EACH = 4 };

typedef struct {
    const Study *study;
    bool takes_logarithm;
    double mean, deviation;
} Scale;

static float scaled(const Scale *scale, double cost) {
    return (float)(((scale->takes_logarithm ? log(fabs(cost)) : cost) - scale->mean) / scale->deviation);
}

/* The values of up to `limit` of the ranked, spread evenly. */
static size_t take_rows(const Scale *scale, Evaluations ranking, size_t limit, Point *points, float *values) {
    size_t count = MIN(ranking.count, limit);
    for (size_t i = 0; i < count; i++) {
        const Evaluation *evaluation = ranking.items[i * ranking.count / count];
        points[i] = evaluation->point;
        values[i] = scaled(scale, evaluation->cost);
    }
    return count;
}

static Scale scale_of(const Study *study, Evaluations ranking) {
    Scale scale = {study, true, 0, 1};
    LIST_EACH (evaluation, ranking)
        scale.takes_logarithm &= (*evaluation)->cost * ranking.items[0]->cost > 0;

    double sum = 0, squares = 0, count = (double)ranking.count;
    LIST_EACH (evaluation, ranking)
        sum += scaled(&scale, (*evaluation)->cost);
    scale.mean = sum / count;
    LIST_EACH (evaluation, ranking)
        squares += pow(scaled(&scale, (*evaluation)->cost), 2);
    scale.deviation = squares > 0 ? sqrt(squares / count) : 1;
    return scale;
}

static double total_effect(Model *model, const Scale *scale, const Parameter *parameter, const Point *points,
                           size_t count) {
    Arena arena = {0};
    Points ends = {0};
    Dice dice = {0};
    model_clear_candidates(model);

    for (size_t i = 0; i < count * CHANGES_OF_EACH; i++) {
        Point from = points[i / CHANGES_OF_EACH];
        size_t step = 1 + dice_below(&dice, parameter->values.count - 1);
        Point to = point_with(parameter, from, (point_place(parameter, from) + step) % parameter->values.count);
        const Evaluation *known = study_find(scale->study, to);
        if (!space_allows(&scale->study->tuning->space, to) || (known && !isfinite(known->cost)))
            continue;
        LIST_PUSH(&arena, ends, from);
        LIST_PUSH(&arena, ends, to);
    }

    LIST_EACH (end, ends)
        model_add_candidate(model, *end);
    Prediction *predictions = NEW_ARRAY(&arena, Prediction, ends.count);
    model_predict(model, 0, predictions);

    double squares = 0, before = 0;
    for (size_t i = 0; i < ends.count; i++) {
        const Evaluation *known = study_find(scale->study, ends.items[i]);
        double value = known ? scaled(scale, known->cost) : predictions[i].mean;
        if (i % 2)
            squares += pow(value - before, 2);
        before = value;
    }
    arena_free(&arena);
    return ends.count ? squares / (double)ends.count : 0;
}

static int compare_shares(const void *a, const void *b) {
    const Importance *left = a, *right = b;
    if (left->share != right->share)
        return left->share > right->share ? -1 : 1;
    return (left->parameter > right->parameter) - (left->parameter < right->parameter);
}

Importances study_importances(Arena *arena, const Study *study) {
    Importances importances = {0};
    Evaluations ranking = study_ranking(arena, study);
    while (ranking.count && !isfinite(ranking.items[ranking.count - 1]->cost))
        ranking.count--;
    if (ranking.count < 2)
        return importances;

    Scale scale = scale_of(study, ranking);
    Model *model = model_new(arena, &study->tuning->space);
    Point points[MODEL_MOST_ROWS] = {0};
    float values[MODEL_MOST_ROWS] = {0};
    model_learn(model, points, values, take_rows(&scale, ranking, MOST_LEARNING_ROWS, points, values));

    size_t count = take_rows(&scale, ranking, MODEL_MOST_ROWS, points, values);
    for (size_t i = 0; i < count; i++)
        model_add_row(model, points[i]);
    model_set_values(model, values);

    double total = 0;
    LIST_EACH (parameter, study->tuning->space.parameters) {
        if (parameter->values.count < 2)
            continue;
        LIST_PUSH(arena, importances, (Importance){parameter, total_effect(model, &scale, parameter, points, count)});
        total += importances.items[importances.count - 1].share;
    }

    LIST_EACH (importance, importances)
        if (total > 0)
            importance->share /= total;
    if (importances.count)
        qsort(importances.items, importances.count, sizeof(Importance), compare_shares);
    return importances;
}
