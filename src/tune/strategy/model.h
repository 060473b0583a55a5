/* A Gaussian process over a space: from the configurations measured so far it predicts the others, and says how sure
 * it is. Values should have a mean near 0 and a deviation near 1. */
#ifndef LATHE_TUNE_STRATEGY_MODEL_H
#define LATHE_TUNE_STRATEGY_MODEL_H

#include "tune/space/space.h"

enum { MODEL_MOST_ROWS = 384, MODEL_MOST_CANDIDATES = 4096 };

typedef struct Model Model;

typedef struct {
    float mean, deviation;
} Prediction;

Model *model_new(Arena *arena, const Space *space);
/* Learns how much each trait of each parameter matters, going on from what it had learnt. Time is cubic in `count`.
 * It forgets its rows and candidates. */
void model_learn(Model *model, const Point *points, const float *values, size_t count);

/* Rows are the points that predictions rest on. A value of NaN is one that is still being measured: the model is then
 * surer of the points around it, and otherwise believes its own prediction. */
void model_add_row(Model *model, Point point);
void model_set_values(Model *model, const float *values);

/* Candidates are the points that it predicts, numbered from 0 as they are added. */
void model_add_candidate(Model *model, Point point);
void model_clear_candidates(Model *model);
/* Fills in the predictions from number `first` on. */
void model_predict(Model *model, size_t first, Prediction *predictions);

#endif
