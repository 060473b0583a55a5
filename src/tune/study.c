#include "tune/study.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { LEAST_PATIENCE = 200, MOST_MESSAGE_BYTES = 1500 };
/* Jobs leave this much of a budget to the run that merges them, which alone can go anywhere in the space. */
static const double MERGING_SHARE = 0.2;

Study *study_new(Arena *arena, const Tuning *tuning, Shard shard) {
    Study *study = NEW(arena, Study);
    *study = (Study){arena, tuning, strategy_new(arena, tuning->strategy, &tuning->space, tuning->seed, shard),
                     .gain_cost = INFINITY};
    return study;
}

json_t *entry_new(Arena *arena, const Space *space, Point point, Status status, const char *problem) {
    json_t *entry = json_pack("{soss}", "configuration", space_decode(space, point), "status", status_name(status));
    if (problem)
        json_object_set_new(entry, "error", json_text(trimmed(arena, problem, strnlen(problem, MOST_MESSAGE_BYTES))));
    return json_keep(arena, entry);
}

void entry_note_cause(json_t *entry, Status status, ErrorCode code) {
    /* A driver that fails to build, and does not say why, is not taken at its word. */
    bool is_explained = code == ERROR_SOURCE_REJECTED || code == ERROR_UNSUPPORTED;
    if (code == ERROR_MACHINE || (status == STATUS_COMPILE_FAILED && !is_explained))
        json_object_set_new(entry, "transient", json_true());
}

bool entry_is_transient(const json_t *entry) {
    return json_get_bool(entry, "transient");
}

double entry_time_ns(const json_t *entry) {
    double scale = json_get_number(entry, "scale");
    return json_get_number(entry, "median_ns") * (scale > 0 ? scale : 1);
}

const Evaluation *study_find(const Study *study, Point point) {
    size_t place = point_map_get(&study->place_of, point);
    return place ? study->evaluations.items[place - 1] : NULL;
}

static Evaluation *evaluation_of(Study *study, json_t *entry) {
    const Tuning *tuning = study->tuning;
    Evaluation evaluation = {.cost = INFINITY, .entry = entry};
    const char *status = json_get_string(entry, "status");
    if (!status || !status_from_name(status, &evaluation.status))
        return NULL;
    if (!space_encode(&tuning->space, json_object_get(entry, "configuration"), &evaluation.point) ||
        !space_allows(&tuning->space, evaluation.point))
        return NULL;

    if (evaluation.status == STATUS_OK)
        evaluation.cost = goal_cost(&tuning->goal, evaluation.point, entry, entry_time_ns(entry));
    json_keep(study->arena, json_incref(entry));
    return arena_copy(study->arena, &evaluation, sizeof evaluation);
}

static void consider(Study *study, const Evaluation *evaluation) {
    if (evaluation->status != STATUS_OK)
        return;

    if (!study->first_ok)
        study->first_ok = evaluation;
    if (!study->best || evaluation->cost < study->best->cost)
        study->best = evaluation;
    if (evaluation->cost + 0.01 * fabs(evaluation->cost) < study->gain_cost) {
        study->gain_cost = evaluation->cost;
        study->gain_count = study->evaluations.count;
    }
}

const Evaluation *study_add(Study *study, json_t *entry) {
    Evaluation *evaluation = evaluation_of(study, entry);
    if (!evaluation)
        return NULL;

    size_t place = point_map_get(&study->place_of, evaluation->point);
    if (place) {
        study->evaluations.items[place - 1] = evaluation;
        study->best = study->first_ok = NULL;
        LIST_EACH (known, study->evaluations)
            consider(study, *known);
    } else {
        LIST_PUSH(study->arena, study->evaluations, evaluation);
        point_map_put(study->arena, &study->place_of, evaluation->point, study->evaluations.count);
        study->own_count += shard_holds(study->strategy->shard, evaluation->point);
        consider(study, evaluation);
    }

    if (json_get_string(entry, "fingerprint") && !json_object_get(entry, "same_as") && !entry_is_transient(entry))
        map_put(study->arena, &study->by_fingerprint, json_get_string(entry, "fingerprint"), evaluation);
    study->finalists.count = 0;
    strategy_observe(study->strategy, evaluation->point, evaluation->cost);
    return evaluation;
}

void study_set_race(Study *study, const json_t *race) {
    Evaluations finalists = {0};
    bool has_best = false;
    size_t index;
    json_t *entry;
    json_array_foreach (race, index, entry) {
        const Evaluation *finalist = evaluation_of(study, entry);
        if (!finalist || !study->best || finalist->status != STATUS_OK)
            return;
        if (!study_find(study, finalist->point) || finalist->cost != json_get_number(entry, "cost"))
            return;

        has_best |= finalist->point == study->best->point;
        LIST_PUSH(study->arena, finalists, finalist);
    }

    if (has_best)
        study->finalists = finalists;
}

bool study_check_goal(const Study *study, Error *err) {
    const Evaluation *best = study->best;
    const Goal *goal = &study->tuning->goal;
    if (!best || isfinite(best->cost))
        return true;

    double value;
    return goal_evaluate(goal, &goal->aim, best->point, best->entry, entry_time_ns(best->entry), &value, err) ||
           error_context(err, "the goal has no value");
}

const Evaluation *study_baseline(const Study *study) {
    const Evaluation *usual = study_find(study, study->tuning->space.first);
    return usual && usual->status == STATUS_OK ? usual : study->first_ok;
}

const Evaluation *study_winner(const Study *study) {
    return study->finalists.count ? study->finalists.items[0] : study->best;
}

static int compare_costs(const void *a, const void *b) {
    const Evaluation *left = *(const Evaluation *const *)a, *right = *(const Evaluation *const *)b;
    if (left->cost != right->cost)
        return left->cost < right->cost ? -1 : 1;

    /* A copy comes after what it is a copy of. */
    int copies = (json_object_get(left->entry, "same_as") != NULL) - (json_object_get(right->entry, "same_as") != NULL);
    return copies ? copies : (left->point > right->point) - (left->point < right->point);
}

Evaluations study_ranking(Arena *arena, const Study *study) {
    Evaluations ranking = {0};
    PointMap raced = {0};
    const Evaluation *raced_baseline = NULL;
    LIST_EACH (finalist, study->finalists) {
        point_map_put(arena, &raced, (*finalist)->point, 1);
        if (ranking.count && (*finalist)->point == study_baseline(study)->point)
            raced_baseline = *finalist; /* it races however slow it is */
        else
            LIST_PUSH(arena, ranking, *finalist);
    }

    size_t settled = ranking.count;
    if (raced_baseline)
        LIST_PUSH(arena, ranking, raced_baseline);
    LIST_EACH (evaluation, study->evaluations)
        if ((*evaluation)->status == STATUS_OK && !point_map_get(&raced, (*evaluation)->point))
            LIST_PUSH(arena, ranking, *evaluation);
    if (ranking.count > settled)
        qsort(ranking.items + settled, ranking.count - settled, sizeof *ranking.items, compare_costs);
    return ranking;
}

double study_evaluations_left(const Study *study) {
    const Tuning *tuning = study->tuning;
    double count = (double)study->evaluations.count, jobs = MAX(study->strategy->shard.count, 1);
    if (study->best && study->best->cost <= tuning->target_cost)
        return 0;

    double left = tuning->most_evaluations - count;
    if (study->strategy->shard.count)
        left = fmin(left, floor(tuning->most_evaluations * (1 - MERGING_SHARE) / jobs) - (double)study->own_count);

    bool has_budget = isfinite(tuning->most_evaluations) || isfinite(tuning->most_seconds);
    if (!has_budget && tuning->strategy->stops_when_stalled)
        left = (double)(study->gain_count + MAX(study->gain_count, LEAST_PATIENCE)) - count;
    if (tuning->space.count_is_exact)
        left = fmin(left, tuning->space.legal_count - count);
    return fmax(left, 0);
}

bool study_is_out_of_time(const Study *study) {
    return study->evaluations.count && study->seconds >= study->tuning->most_seconds;
}
