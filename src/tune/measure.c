#include "tune/measure.h"

#include <math.h>
#include <stdlib.h>

#include "base/clock.h"
#include "result/statistics.h"
#include "tune/binding.h"

enum {
    FIRST_SAMPLES = 2,
    FURTHER_SAMPLES = 5,
    MOST_CONTENDERS = 8,
    ROUND_SAMPLES = 8, /* the fewest that bound a median with 99% confidence */
    MOST_ROUNDS = 8,
};
/* No round starts after this long. */
static const double RACE_SECONDS = 3;
/* A configuration is a clear loser if it would still lose when this much faster. */
static const double GPU_MARGIN = 1.08, PROCESSOR_MARGIN = 1.3, CONTENDER_MARGIN = 1.3;

Trial *meter_prepare(Arena *arena, Meter *meter, Point point) {
    Case subject = case_configured(arena, &meter->tuning->searched, &meter->tuning->space, point);
    if (meter->timeout_seconds > 0 && !case_get(&subject, "timeout"))
        case_set(&subject, "timeout", arena_format(arena, "%.0f", meter->timeout_seconds));
    return trial_prepare(arena, meter->runner, &subject, &(TrialOptions){.reuse_answers = true, .quick_checks = true});
}

const char *trial_fingerprint(Arena *arena, const Tuning *tuning, Point point, const Trial *trial) {
    const char *code = json_get_string(trial->result, "code");
    if (!code || result_status(trial->result) != STATUS_OK)
        return NULL;

    Hash hash = {0};
    hash_add_string(&hash, code);
    size_t index;
    json_t *launch;
    json_array_foreach (json_object_get(trial->result, "launches"), index, launch)
        hash_add_string(&hash, json_compact(arena, launch));

    LIST_EACH (parameter, tuning->space.parameters)
        if (binding_reaches_values(&tuning->subject, parameter->name))
            hash_add_string(&hash, point_value(parameter, point));
    return hash_hex(arena, hash);
}

/* Keeps the least or the greatest of a figure that several launches or buffers have. */
static void keep_extreme(json_t *entry, const char *name, json_t *value, bool least) {
    const json_t *kept = json_object_get(entry, name);
    if (json_is_number(value) && (!kept || (json_number_value(value) < json_number_value(kept)) == least))
        json_object_set(entry, name, value);
}

static void add_details(Arena *arena, json_t *entry, const json_t *result) {
    size_t index;
    const char *name;
    json_t *item;
    json_array_foreach (json_object_get(result, "launches"), index, item) {
        json_int_t shared = json_get_integer(item, "shared_bytes") + json_get_integer(item, "static_shared_bytes");
        keep_extreme(entry, "registers", json_object_get(item, "registers"), false);
        keep_extreme(entry, "local_bytes", json_object_get(item, "local_bytes"), false);
        keep_extreme(entry, "shared_bytes", json_keep(arena, json_integer(shared)), false);
        keep_extreme(entry, "occupancy", json_object_get(item, "occupancy"), true);
    }

    json_object_foreach (json_object_get(result, "accuracy"), name, item)
        keep_extreme(entry, "relative_error", json_object_get(item, "relative_error"), false);
    json_object_update(entry, json_object_get(result, "work"));
    json_array_foreach (json_object_get(result, "findings"), index, item)
        json_array_append(json_ensure_array(entry, "warnings"), json_object_get(item, "message"));
}

static json_t *entry_of(Arena *arena, const Meter *meter, Point point, const Trial *trial) {
    static const char *const copied[] = {"timed_out", "unmet", "compile_ns"};
    const json_t *result = trial->result, *time = json_object_get(result, "time");
    json_t *entry = entry_new(arena, &meter->tuning->space, point, result_status(result), result_problem(result));
    entry_note_cause(entry, result_status(result), result_error_code(result));

    if (result_status(result) == STATUS_OK) {
        json_object_set(entry, "median_ns", json_object_get(time, "median_ns"));
        json_object_set_new(entry, "samples_ns", json_deep_copy(json_object_get(time, "samples_ns")));
        if (meter->scale > 0)
            json_object_set_new(entry, "scale", json_real(meter->scale));
        add_details(arena, entry, result);
    }

    for (size_t i = 0; i < COUNT(copied); i++)
        json_object_set(entry, copied[i], json_object_get(result, copied[i]));
    json_object_set_new(entry, "device", json_text(device_id(arena, &meter->device)));
    return entry;
}

bool meter_check(const Meter *meter, Trial *trial) {
    return trial_check(trial, case_has_answers(&meter->tuning->subject) ? NULL : meter->baseline);
}

static bool take_samples(const Meter *meter, Trial *const *trials, size_t count, unsigned samples) {
    if (!meter->device.is_gpu)
        pthread_rwlock_wrlock(meter->processors);
    bool ok = trials_time(trials, count, &(TimingPlan){.samples = samples});
    if (!meter->device.is_gpu)
        pthread_rwlock_unlock(meter->processors);
    return ok;
}

static double cost_at(const Meter *meter, Point point, const json_t *entry, double time_ns) {
    return goal_cost(&meter->tuning->goal, point, entry, time_ns * (meter->scale > 0 ? meter->scale : 1));
}

json_t *meter_measure(Arena *arena, Meter *meter, Point point, Trial *trial, double best_cost) {
    bool has_fixed_count = case_get(&meter->tuning->subject, "samples");
    bool is_timed = meter_check(meter, trial) && take_samples(meter, &trial, 1, has_fixed_count ? 0 : FIRST_SAMPLES);

    if (is_timed && !has_fixed_count) {
        double least_ns = json_get_number(json_object_get(trial->result, "time"), "min_ns");
        double hopeful_ns = least_ns / (meter->device.is_gpu ? GPU_MARGIN : PROCESSOR_MARGIN);
        if (cost_at(meter, point, entry_of(arena, meter, point, trial), hopeful_ns) <= best_cost)
            take_samples(meter, &trial, 1, FURTHER_SAMPLES);
    }
    return entry_of(arena, meter, point, trial);
}

json_t *meter_check_fully(Arena *arena, Meter *meter, Point point) {
    Case subject = case_configured(arena, &meter->tuning->searched, &meter->tuning->space, point);
    Trial *trial = trial_prepare(arena, meter->runner, &subject, NULL);

    bool needs_baseline = !case_has_answers(&subject) && point != meter->baseline_point;
    if (trial_check(trial, needs_baseline ? meter->baseline : NULL) && take_samples(meter, &trial, 1, 1))
        return NULL;
    return entry_of(arena, meter, point, trial);
}

bool meter_set_baseline(Meter *meter, const Evaluation *baseline, bool needs_scale, Error *err) {
    arena_free(&meter->arena);
    meter->baseline_point = baseline->point;
    Trial *trial = meter->baseline = meter_prepare(&meter->arena, meter, baseline->point);
    if (trial_check(trial, NULL) && needs_scale && take_samples(meter, &trial, 1, 2 * ROUND_SAMPLES))
        meter->scale = entry_time_ns(baseline->entry) / result_median_ns(trial->result);

    /* A hang should not cost the half minute that one run allows. But a processor's driver may compile for many
     * seconds within the first launch. */
    double patience_seconds = ceil(200 * json_get_number(baseline->entry, "median_ns") / 1e9);
    meter->timeout_seconds = meter->device.is_gpu && patience_seconds < 30 ? fmax(patience_seconds, 2) : 0;

    if (result_status(trial->result) == STATUS_OK)
        return true;
    return fail(err, result_status(trial->result), "%s worked before, but now fails on %s: %s",
                space_describe(&meter->arena, &meter->tuning->space, baseline->point), meter->device.name,
                result_problem(trial->result));
}

Points race_contenders(Arena *arena, const Study *study) {
    Evaluations ranking = study_ranking(arena, study);
    const Evaluation *baseline = study_baseline(study);
    Points contenders = {0};
    bool has_baseline = false;

    LIST_EACH (entry, ranking) {
        const Evaluation *candidate = *entry;
        double hopeful = goal_cost(&study->tuning->goal, candidate->point, candidate->entry,
                                   entry_time_ns(candidate->entry) / CONTENDER_MARGIN);
        bool is_copy = json_object_get(candidate->entry, "same_as") && candidate != study->best;
        if (contenders.count == MOST_CONTENDERS)
            break;
        if (is_copy || (hopeful > study->best->cost && candidate != study->best))
            continue;
        LIST_PUSH(arena, contenders, candidate->point);
        has_baseline |= candidate == baseline;
    }

    if (baseline && !has_baseline)
        LIST_PUSH(arena, contenders, baseline->point);
    return contenders;
}

typedef struct {
    Point point;
    Trial *trial;
    json_t *entry;
    Estimate cost;
    int rounds; /* that it has lasted; -1 after a failure */
    bool is_out;
} Contender;

static void assess(Arena *arena, const Meter *meter, Contender *contender) {
    contender->entry = entry_of(arena, meter, contender->point, contender->trial);
    if (result_status(contender->trial->result) != STATUS_OK) {
        contender->cost = (Estimate){INFINITY, INFINITY, INFINITY};
        contender->rounds = -1;
        return;
    }

    Estimate time = samples_median(result_samples(arena, contender->trial->result));
    double early = cost_at(meter, contender->point, contender->entry, time.low);
    double late = cost_at(meter, contender->point, contender->entry, time.high);
    contender->cost = (Estimate){cost_at(meter, contender->point, contender->entry, entry_time_ns(contender->entry)),
                                 fmin(early, late), fmax(early, late)};
    contender->rounds++;
}

/* Times from different rounds may differ by drift alone, so lasting longer counts for more than a lower figure. */
static int compare_contenders(const void *a, const void *b) {
    const Contender *left = a, *right = b;
    if (left->rounds != right->rounds)
        return right->rounds - left->rounds;
    if (left->cost.value != right->cost.value)
        return left->cost.value < right->cost.value ? -1 : 1;
    return (left->point > right->point) - (left->point < right->point);
}

json_t *meter_race(Arena *arena, Meter *meter, Points points) {
    Contender *field = NEW_ARRAY(arena, Contender, points.count);
    Trial **running = NEW_ARRAY(arena, Trial *, points.count);
    size_t running_count = points.count;
    for (size_t i = 0; i < points.count; i++) {
        running[i] = meter_prepare(arena, meter, points.items[i]);
        field[i] = (Contender){points.items[i], running[i]};
        meter_check(meter, running[i]);
    }

    double deadline = clock_seconds() + RACE_SECONDS;
    for (int round = 0; round < MOST_ROUNDS; round++) {
        take_samples(meter, running, running_count, ROUND_SAMPLES);
        for (size_t i = 0; i < points.count; i++)
            if (!field[i].is_out)
                assess(arena, meter, &field[i]);
        qsort(field, points.count, sizeof *field, compare_contenders);

        running_count = 0;
        for (size_t i = 0; i < points.count; i++) {
            field[i].is_out |= field[i].rounds < 0 || field[i].cost.low > field[0].cost.high;
            if (!field[i].is_out)
                running[running_count++] = field[i].trial;
        }
        if (running_count <= 1 || clock_seconds() >= deadline)
            break;
    }

    json_t *race = json_keep(arena, json_array());
    for (size_t i = 0; i < points.count; i++) {
        json_object_set_new(field[i].entry, "cost", json_real(field[i].cost.value));
        json_array_append(race, field[i].entry);
    }
    return race;
}
