/* The covariance of two points is exp(-sum of weight * difference) over their features. A parameter's features are
 * which value it has, how large that is among the others, and whether it is a power of two. Kernel times jump from one
 * value to the next, which this rough covariance allows and a smooth one does not.
 *
 * The Cholesky factor L of the rows' covariance grows by a row at a time, and each candidate keeps L^-1 times its
 * covariance with the rows. So one more measurement costs rows * candidates, not rows^2 * candidates. */
#include "tune/strategy/model.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { LANES = 16, LEARNING_STEPS = 8 };

/* What the weights are before anything is learned. Searches hardly change when any of these is doubled or halved. */
static const float CHOICE_WEIGHT = 0.2F, IDENTITY_WEIGHT = 0.07F, SIZE_WEIGHT = 0.25F, POWER_WEIGHT = 0.1F,
                   NOISE_WEIGHT = 0.02F;

typedef struct {
    const Parameter *parameter;
    float *by_place;
} Feature;

/* Candidates lie side by side, so that the compiler can vectorise the loops over them. */
typedef struct {
    float (*features)[LANES];
    float solved[MODEL_MOST_ROWS][LANES];
    float explained[LANES];
    size_t rows_done;
} CandidateBatch;

struct Model {
    Arena *arena;
    LIST(Feature) features;
    float *weights, *prior_weights; /* one a feature, and then the noise */
    size_t row_count, candidate_count;
    float *row_features;
    float factor[MODEL_MOST_ROWS][MODEL_MOST_ROWS];
    float whitened[MODEL_MOST_ROWS]; /* L^-1 times the values */
    CandidateBatch *batches[MODEL_MOST_CANDIDATES / LANES];
};

typedef struct {
    double number;
    size_t place;
} Ranked;

static int compare_ranked(const void *a, const void *b) {
    double left = ((const Ranked *)a)->number, right = ((const Ranked *)b)->number;
    return (left > right) - (left < right);
}

typedef LIST(float) Weights;

static float *add_feature(Model *model, const Parameter *parameter, Weights *weights, float weight) {
    float *by_place = NEW_ARRAY(model->arena, float, parameter->values.count);
    LIST_PUSH(model->arena, model->features, (Feature){parameter, by_place});
    LIST_PUSH(model->arena, *weights, weight);
    return by_place;
}

static bool is_power_of_two(Number number) {
    int exponent;
    return frexp(number_as_double(number), &exponent) == 0.5;
}

static void add_features(Model *model, const Parameter *parameter, Weights *weights) {
    size_t count = parameter->values.count, powers = 0;
    bool is_ordered = parameter->is_numeric && count > 2;
    float *identity = add_feature(model, parameter, weights, is_ordered ? IDENTITY_WEIGHT : CHOICE_WEIGHT);
    for (size_t place = 0; place < count; place++)
        identity[place] = (float)place;
    if (!is_ordered)
        return;

    Ranked *ranked = NEW_ARRAY(model->arena, Ranked, count);
    for (size_t place = 0; place < count; place++) {
        ranked[place] = (Ranked){number_as_double(parameter->numbers[place]), place};
        powers += is_power_of_two(parameter->numbers[place]);
    }
    qsort(ranked, count, sizeof *ranked, compare_ranked);

    float *size = add_feature(model, parameter, weights, SIZE_WEIGHT);
    for (size_t rank = 0; rank < count; rank++)
        size[ranked[rank].place] = (float)rank / (float)(count - 1);
    if (powers < 2 || powers == count)
        return;

    float *power = add_feature(model, parameter, weights, POWER_WEIGHT);
    for (size_t place = 0; place < count; place++)
        power[place] = is_power_of_two(parameter->numbers[place]);
}

Model *model_new(Arena *arena, const Space *space) {
    Model *model = NEW(arena, Model);
    model->arena = arena;
    Weights weights = {0};
    LIST_EACH (parameter, space->parameters)
        if (parameter->values.count > 1)
            add_features(model, parameter, &weights);

    LIST_PUSH(arena, weights, NOISE_WEIGHT);
    model->prior_weights = weights.items;
    model->weights = arena_copy(arena, weights.items, weights.count * sizeof(float));
    model->row_features = NEW_ARRAY(arena, float, MODEL_MOST_ROWS * model->features.count);
    return model;
}

static float feature_of(const Feature *feature, Point point) {
    return feature->by_place[point_place(feature->parameter, point)];
}

static inline float difference(float a, float b) {
    float apart = fabsf(a - b);
    return apart < 1 ? apart : 1;
}

static float covariance(const Model *model, size_t row, size_t other) {
    size_t count = model->features.count;
    const float *a = model->row_features + row * count, *b = model->row_features + other * count;
    float distance = 0;
    for (size_t i = 0; i < count; i++)
        distance += model->weights[i] * difference(a[i], b[i]);
    return expf(-distance);
}

static float dot(const float *a, const float *b, size_t count) {
    float sums[4] = {0};
    size_t i = 0;
    for (; i + 4 <= count; i += 4)
        for (size_t lane = 0; lane < 4; lane++)
            sums[lane] += a[i + lane] * b[i + lane];
    for (; i < count; i++)
        sums[0] += a[i] * b[i];
    return sums[0] + sums[1] + sums[2] + sums[3];
}

void model_add_row(Model *model, Point point) {
    size_t row = model->row_count++;
    for (size_t i = 0; i < model->features.count; i++)
        model->row_features[row * model->features.count + i] = feature_of(&model->features.items[i], point);

    float *line = model->factor[row], noise = model->weights[model->features.count];
    for (size_t other = 0; other < row; other++)
        line[other] =
            (covariance(model, row, other) - dot(line, model->factor[other], other)) / model->factor[other][other];
    line[row] = sqrtf(fmaxf(1 + noise - dot(line, line, row), noise));
    model->whitened[row] = 0;
}

void model_set_values(Model *model, const float *values) {
    for (size_t row = 0; row < model->row_count; row++) {
        const float *line = model->factor[row];
        model->whitened[row] = isnan(values[row]) ? 0 : (values[row] - dot(line, model->whitened, row)) / line[row];
    }
}

/* The slope of the log likelihood along the logarithm of each weight, with the overall scale at its best value.
 * `inverse` has room for L^-T. */
static void likelihood_slopes(const Model *model, float *inverse, float *slopes) {
    size_t count = model->row_count, feature_count = model->features.count;
    float alpha[MODEL_MOST_ROWS]; /* the inverse covariance times the values */
    for (size_t column = 0; column < count; column++) {
        float *line = inverse + column * count;
        for (size_t row = column; row < count; row++)
            line[row] = ((float)(row == column) - dot(model->factor[row] + column, line + column, row - column)) /
                        model->factor[row][row];
        alpha[column] = dot(line + column, model->whitened + column, count - column);
    }

    float scale = fmaxf(dot(model->whitened, model->whitened, count) / (float)count, 1e-6F);
    memset(slopes, 0, (feature_count + 1) * sizeof *slopes);
    for (size_t row = 0; row < count; row++) {
        const float *a = model->row_features + row * feature_count;
        for (size_t other = 0; other <= row; other++) {
            float excess = alpha[row] * alpha[other] / scale -
                           dot(inverse + row * count + row, inverse + other * count + row, count - row);
            if (other == row) {
                slopes[feature_count] += excess / 2;
                continue;
            }
            excess *= covariance(model, row, other);
            for (size_t i = 0; i < feature_count; i++)
                slopes[i] -= excess * difference(a[i], model->row_features[other * feature_count + i]);
        }
    }

    for (size_t i = 0; i <= feature_count; i++)
        slopes[i] *= model->weights[i];
}

/* Climbs the likelihood under a log-normal prior, by steps that grow while a slope keeps its sign (Rprop). */
void model_learn(Model *model, const Point *points, const float *values, size_t count) {
    Arena arena = {0};
    size_t weight_count = model->features.count + 1;
    size_t cell_count = count * count;
    float *inverse = NEW_ARRAY(&arena, float, cell_count), *slopes = NEW_ARRAY(&arena, float, weight_count);
    float *steps = NEW_ARRAY(&arena, float, weight_count);

    for (int round = 0; round < LEARNING_STEPS; round++) {
        model->row_count = 0;
        for (size_t i = 0; i < count; i++)
            model_add_row(model, points[i]);
        model_set_values(model, values);
        likelihood_slopes(model, inverse, slopes);

        for (size_t i = 0; i < weight_count; i++) {
            float slope = slopes[i] - logf(model->weights[i] / model->prior_weights[i]);
            float growth = slope * steps[i] > 0 ? 1.2F : 0.5F;
            float length = round == 0 ? 0.3F : fabsf(steps[i]) * growth;
            steps[i] = copysignf(length, slope);
            model->weights[i] = fminf(fmaxf(model->weights[i] * expf(steps[i]), 1e-3F), 10);
        }
    }

    model->row_count = model->candidate_count = 0;
    arena_free(&arena);
}

void model_add_candidate(Model *model, Point point) {
    size_t lane = model->candidate_count % LANES;
    CandidateBatch **batch = &model->batches[model->candidate_count++ / LANES];
    if (!*batch) {
        *batch = NEW(model->arena, CandidateBatch);
        (*batch)->features = arena_alloc(model->arena, sizeof(float[LANES]) * model->features.count);
    }

    for (size_t i = 0; i < model->features.count; i++)
        (*batch)->features[i][lane] = feature_of(&model->features.items[i], point);
    (*batch)->rows_done = 0;
    memset((*batch)->explained, 0, sizeof(*batch)->explained);
}

void model_clear_candidates(Model *model) {
    model->candidate_count = 0;
}

/* Adds the first `count` rows of `solved`, each times its factor, to `sums`. */
static void combine_rows(const CandidateBatch *batch, const float *factors, size_t count, float sums[LANES]) {
    float total[LANES] = {0};
    for (size_t row = 0; row < count; row++)
#pragma GCC unroll 16
        for (size_t lane = 0; lane < LANES; lane++)
            total[lane] += factors[row] * batch->solved[row][lane];
    memcpy(sums, total, sizeof total);
}

static void solve_row(const Model *model, CandidateBatch *batch, size_t row) {
    float distances[LANES] = {0}, known[LANES];
    for (size_t i = 0; i < model->features.count; i++) {
        float own = model->row_features[row * model->features.count + i], weight = model->weights[i];
        for (size_t lane = 0; lane < LANES; lane++)
            distances[lane] += weight * difference(own, batch->features[i][lane]);
    }

    combine_rows(batch, model->factor[row], row, known);
    for (size_t lane = 0; lane < LANES; lane++) {
        float solved = (expf(-distances[lane]) - known[lane]) / model->factor[row][row];
        batch->solved[row][lane] = solved;
        batch->explained[lane] += solved * solved;
    }
}

void model_predict(Model *model, size_t first, Prediction *predictions) {
    float squares = 1, measured = 1;
    for (size_t row = 0; row < model->row_count; row++) {
        squares += model->whitened[row] * model->whitened[row];
        measured += (float)(model->whitened[row] != 0);
    }

    for (size_t start = first / LANES * LANES; start < model->candidate_count; start += LANES) {
        CandidateBatch *batch = model->batches[start / LANES];
        for (; batch->rows_done < model->row_count; batch->rows_done++)
            solve_row(model, batch, batch->rows_done);

        float means[LANES];
        combine_rows(batch, model->whitened, model->row_count, means);
        for (size_t lane = 0; lane < LANES && start + lane < model->candidate_count; lane++)
            predictions[start + lane] =
                (Prediction){means[lane], sqrtf(fmaxf(1 - batch->explained[lane], 1e-6F) * squares / measured)};
    }
}
