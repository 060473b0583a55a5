/* The default strategy: Bayesian optimisation. After a few random points, it proposes the candidate that the model
 * expects to gain most over the best so far. The model sees only the order of the costs, so it serves any goal, and a
 * failure is simply last. Candidates are random points, and the neighbours of good and of promising ones. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "tune/strategy/model.h"
#include "tune/strategy/strategy.h"

enum {
    FIRST_RANDOM_POINTS = 4,
    MOST_CLIMBS = 3,
    MOST_LEARNING_ROWS = 128,
    MOST_KEPT_ROWS = MODEL_MOST_ROWS * 3 / 4,
    RANDOM_CANDIDATES = 512,
    LEADERS = 6,                /* the best points, whose neighbours are always candidates */
    MOST_NEIGHBOUR_VALUES = 32, /* of one parameter */
    NEAREST_VALUES = 8,         /* where it has more; the rest are drawn at random */
    REPAIR_TRIES = 4,
};

/* In deviations. Without it the search lingers among equals of the best, where a parameter has no effect. */
static const float LEAST_GAIN = 0.25F;

typedef struct Guide {
    Model *model;
    Arena scratch; /* holds what lasts until the candidates are next renewed */
    size_t learned_at, attempts_seen;
    size_t row_count, rows[MODEL_MOST_ROWS]; /* places in the strategy's attempts */
    size_t candidate_count;
    Point candidates[MODEL_MOST_CANDIDATES];
    Prediction predictions[MODEL_MOST_CANDIDATES];
    PointMap offered, expanded;
} Guide;

typedef struct {
    double cost;
    size_t place;
} Standing;

static int compare_standings(const void *a, const void *b) {
    const Standing *left = a, *right = b;
    if (left->cost != right->cost)
        return left->cost < right->cost ? -1 : 1;
    return (left->place > right->place) - (left->place < right->place);
}

/* Turns costs into values with a mean of 0 and a deviation of 1 that keep only their order, stretched at the good
 * end. `order` gets the finished ones, the best first; it returns their number. */
static size_t score(const Strategy *strategy, const size_t *rows, size_t count, float *values, Standing *order) {
    size_t finished = 0;
    for (size_t i = 0; i < count; i++) {
        values[i] = NAN;
        if (!isnan(strategy->attempts.items[rows[i]].cost))
            order[finished++] = (Standing){strategy->attempts.items[rows[i]].cost, i};
    }
    qsort(order, finished, sizeof *order, compare_standings);

    double sum = 0, squares = 0;
    for (size_t rank = 0, tie = 0; rank < finished; rank++) {
        if (order[rank].cost != order[tie].cost)
            tie = rank;
        double value = sqrt(((double)tie + 0.5) / (double)finished);
        values[order[rank].place] = (float)value;
        sum += value;
        squares += value * value;
    }

    double mean = sum / (double)finished, deviation = sqrt(fmax(squares / (double)finished - mean * mean, 1e-6));
    for (size_t i = 0; i < count; i++)
        values[i] = (float)((values[i] - mean) / deviation);
    return finished;
}

/* At most `limit` of the finished attempts: half are the best, and the rest are spread evenly over the others. */
static size_t choose_rows(const Standing *order, size_t finished, size_t limit, size_t *rows) {
    size_t count = MIN(finished, limit), best = count / 2;
    for (size_t i = 0; i < count; i++)
        rows[i] = order[i < best ? i : best + (i - best) * (finished - best) / (count - best)].place;
    return count;
}

static void add_row(Strategy *strategy, size_t attempt) {
    Guide *guide = strategy->guide;
    if (guide->row_count == MODEL_MOST_ROWS)
        return;
    guide->rows[guide->row_count++] = attempt;
    model_add_row(guide->model, strategy->attempts.items[attempt].point);
}

static void relearn(Strategy *strategy) {
    Guide *guide = strategy->guide;
    Standing *order = NEW_ARRAY(&guide->scratch, Standing, MAX(strategy->attempts.count, MODEL_MOST_ROWS));
    size_t finished = 0, rows[MODEL_MOST_ROWS] = {0};
    for (size_t i = 0; i < strategy->attempts.count; i++)
        if (!isnan(strategy->attempts.items[i].cost))
            order[finished++] = (Standing){strategy->attempts.items[i].cost, i};
    qsort(order, finished, sizeof *order, compare_standings);

    Point points[MOST_LEARNING_ROWS];
    float values[MOST_LEARNING_ROWS];
    Standing unused[MOST_LEARNING_ROWS];
    size_t count = choose_rows(order, finished, MOST_LEARNING_ROWS, rows);
    for (size_t i = 0; i < count; i++)
        points[i] = strategy->attempts.items[rows[i]].point;
    score(strategy, rows, count, values, unused);
    model_learn(guide->model, points, values, count);

    guide->row_count = 0;
    count = choose_rows(order, finished, MOST_KEPT_ROWS, rows);
    for (size_t i = 0; i < count; i++)
        add_row(strategy, rows[i]);
    for (size_t i = 0; i < strategy->attempts.count; i++)
        if (isnan(strategy->attempts.items[i].cost))
            add_row(strategy, i);
    guide->learned_at = finished;
    guide->attempts_seen = strategy->attempts.count;
}

static void offer(Strategy *strategy, Point point) {
    Guide *guide = strategy->guide;
    if (guide->candidate_count == MODEL_MOST_CANDIDATES || !strategy_may_try(strategy, point) ||
        point_map_get(&guide->offered, point))
        return;

    point_map_put(&guide->scratch, &guide->offered, point, 1);
    guide->candidates[guide->candidate_count++] = point;
    model_add_candidate(guide->model, point);
}

/* Where a change breaks a restriction, a second one may satisfy it again. */
static void offer_repaired(Strategy *strategy, Point point) {
    const Space *space = strategy->space;
    Point repaired = point;
    for (int tries = 0; !space_allows(space, repaired); tries++) {
        if (tries == REPAIR_TRIES)
            return;
        const Parameter *other = &space->parameters.items[dice_below(&strategy->dice, space->parameters.count)];
        repaired = point_with(other, point, dice_below(&strategy->dice, other->values.count));
    }
    offer(strategy, repaired);
}

/* Offers the points that differ in one parameter. Returns false if that was done before. */
static bool offer_neighbours(Strategy *strategy, Point point) {
    Guide *guide = strategy->guide;
    if (point_map_get(&guide->expanded, point))
        return false;
    point_map_put(&guide->scratch, &guide->expanded, point, 1);

    LIST_EACH (parameter, strategy->space->parameters) {
        size_t count = parameter->values.count, own = point_place(parameter, point);
        for (size_t i = 1; i < MIN(count, MOST_NEIGHBOUR_VALUES); i++) {
            size_t step = i % 2 ? (i + 1) / 2 : count - i / 2; /* up and down in turn */
            if (count > MOST_NEIGHBOUR_VALUES && i > NEAREST_VALUES)
                step = dice_below(&strategy->dice, count);
            offer_repaired(strategy, point_with(parameter, point, (own + step) % count));
        }
    }
    return true;
}

static void renew_candidates(Strategy *strategy) {
    Guide *guide = strategy->guide;
    arena_free(&guide->scratch);
    guide->offered = guide->expanded = (PointMap){0};
    guide->candidate_count = 0;
    model_clear_candidates(guide->model);

    for (size_t i = 0; i < RANDOM_CANDIDATES * MAX(strategy->shard.count, 1); i++)
        offer(strategy, space_draw(strategy->space, &strategy->dice));
}

static float expected_gain(Prediction prediction, float best) {
    float deviation = prediction.deviation, z = (best - prediction.mean) / deviation;
    return deviation * (z * erfcf(-z * (float)M_SQRT1_2) / 2 + expf(-z * z / 2) / sqrtf(2 * (float)M_PI));
}

/* Climbs from the most promising candidate through its neighbours. */
static bool pick_candidate(Strategy *strategy, float best, Point *point) {
    Guide *guide = strategy->guide;
    float most_gain = -1;
    for (size_t first = 0, climbs = 0;; climbs++) {
        model_predict(guide->model, first, guide->predictions);
        for (; first < guide->candidate_count; first++) {
            float gain = expected_gain(guide->predictions[first], best);
            if (gain > most_gain && strategy_may_try(strategy, guide->candidates[first])) {
                most_gain = gain;
                *point = guide->candidates[first];
            }
        }

        if (most_gain < 0 || climbs == MOST_CLIMBS || !offer_neighbours(strategy, *point))
            return most_gain >= 0;
    }
}

static void free_scratch(void *guide) {
    arena_free(&((Guide *)guide)->scratch);
}

bool propose_guided(Strategy *strategy, Point *point) {
    if (strategy->finished_count < FIRST_RANDOM_POINTS)
        return propose_random(strategy, point);

    if (!strategy->guide) {
        strategy->guide = NEW(strategy->arena, Guide);
        strategy->guide->model = model_new(strategy->arena, strategy->space);
        arena_defer(strategy->arena, free_scratch, strategy->guide);
    }

    Guide *guide = strategy->guide;
    bool is_stale = strategy->finished_count > guide->learned_at + guide->learned_at / 4 ||
                    guide->row_count + strategy->attempts.count - guide->attempts_seen > MODEL_MOST_ROWS;
    if (is_stale)
        relearn(strategy);
    if (is_stale || guide->candidate_count == MODEL_MOST_CANDIDATES)
        renew_candidates(strategy);
    while (guide->attempts_seen < strategy->attempts.count)
        add_row(strategy, guide->attempts_seen++);

    float values[MODEL_MOST_ROWS];
    Standing order[MODEL_MOST_ROWS];
    size_t finished = score(strategy, guide->rows, guide->row_count, values, order);
    model_set_values(guide->model, values);
    for (size_t i = 0; i < MIN(finished, LEADERS); i++)
        offer_neighbours(strategy, strategy->attempts.items[guide->rows[order[i].place]].point);
    return pick_candidate(strategy, values[order[0].place] - LEAST_GAIN, point) || propose_random(strategy, point);
}
