#include "tune/formats/t4.h"

#include <math.h>
#include <string.h>
#include <strings.h>

#include "base/process.h"

static const struct {
    const char *invalidity;
    Status status;
} invalidities[] = {
    {"correct", STATUS_OK},
    {"correctness", STATUS_CHECK_FAILED},
    {"constraints", STATUS_BAD_INPUT},
    {"compile", STATUS_COMPILE_FAILED},
    {"runtime", STATUS_LAUNCH_FAILED},
    {"timeout", STATUS_LAUNCH_FAILED},
};

static const char *invalidity_of(const Evaluation *evaluation) {
    size_t row = 0;
    while (invalidities[row].status != evaluation->status)
        row++;
    return json_get_bool(evaluation->entry, "timed_out") ? "timeout" : invalidities[row].invalidity;
}

static void add_measurement(json_t *measurements, const Goal *goal, const Metric *metric,
                            const Evaluation *evaluation) {
    double value;
    Error ignored;
    if (goal_evaluate(goal, metric, evaluation->point, evaluation->entry, entry_time_ns(evaluation->entry), &value,
                      &ignored))
        json_array_append_new(measurements,
                              json_pack("{sosfss}", "name", json_text(metric->name), "value", value, "unit", ""));
}

static json_t *t4_result(const Goal *goal, const Evaluation *evaluation) {
    json_t *runtimes = json_array(), *measurements = json_array(), *sample;
    size_t index;
    json_array_foreach (json_object_get(evaluation->entry, "samples_ns"), index, sample)
        json_array_append_new(runtimes, json_real(json_number_value(sample) / 1e6));

    if (evaluation->status == STATUS_OK) {
        json_array_append_new(measurements, json_pack("{sssfss}", "name", "time", "value",
                                                      entry_time_ns(evaluation->entry) / 1e6, "unit", "ms"));
        bool lists_aim = goal_is_time(goal);
        LIST_EACH (metric, goal->metrics) {
            add_measurement(measurements, goal, metric, evaluation);
            lists_aim |= equal(metric->name, goal->aim.name);
        }
        if (!lists_aim)
            add_measurement(measurements, goal, &goal->aim, evaluation);
    }

    /* The schema says `compilation_time`, and the tools that read it say `compilation`. */
    double compile_ms = json_get_number(evaluation->entry, "compile_ns") / 1e6;
    json_t *times =
        json_pack("{sfsfso}", "compilation_time", compile_ms, "compilation", compile_ms, "runtimes", runtimes);
    return json_pack("{sOsssisosos[o]}", "configuration", json_object_get(evaluation->entry, "configuration"),
                     "invalidity", invalidity_of(evaluation), "correctness", evaluation->status == STATUS_OK, "times",
                     times, "measurements", measurements, "objectives", json_text(goal->aim.name));
}

json_t *t4_from_study(Arena *arena, const Study *study) {
    json_t *results = json_array();
    LIST_EACH (evaluation, study->evaluations) {
        const Evaluation *latest = *evaluation;
        LIST_EACH (finalist, study->finalists)
            if ((*finalist)->point == latest->point)
                latest = *finalist;
        json_array_append_new(results, t4_result(&study->tuning->goal, latest));
    }
    return json_keep(arena, json_pack("{sss{ss}so}", "schema_version", "1.0.0", "metadata", "timeunit", "milliseconds",
                                      "results", results));
}

static json_t *read_recording(Arena *arena, const char *path, Error *err) {
    if (!has_extension(path, ".gz"))
        return json_read_file(arena, path, err);

    Command command = {0};
    Outcome outcome;
    STRINGS_ADD(arena, &command.argv, "gzip", "-dc", "--", path);
    if (!process_run(arena, &command, &outcome, err))
        return NULL;

    if (outcome.exit_code) {
        fail(err, STATUS_BAD_INPUT, "cannot read %s: %s", path, outcome.errors.data);
        return NULL;
    }

    json_error_t problem;
    json_t *root = json_keep(arena, json_loadb(outcome.output.data, outcome.output.size_bytes, 0, &problem));
    if (!root)
        fail(err, STATUS_BAD_INPUT, "cannot read %s: %s", path, problem.text);
    return root;
}

static double nanoseconds_in(const char *unit) {
    static const struct {
        const char *prefix;
        double nanoseconds;
    } units[] = {{"nano", 1}, {"micro", 1e3}, {"sec", 1e9}};
    for (size_t i = 0; unit && i < COUNT(units); i++)
        if (!strncasecmp(unit, units[i].prefix, strlen(units[i].prefix)))
            return units[i].nanoseconds;
    return 1e6;
}

/* The measurement called time, or else the mean of the samples; 0 with neither. */
static double recorded_time(const json_t *result) {
    size_t index;
    json_t *item, *runtimes = json_object_get(json_object_get(result, "times"), "runtimes");
    json_array_foreach (json_object_get(result, "measurements"), index, item)
        if (equal(json_get_string(item, "name"), "time"))
            return json_get_number(item, "value");

    double mean = 0;
    json_array_foreach (runtimes, index, item)
        mean += json_number_value(item) / (double)json_array_size(runtimes);
    return mean;
}

/* Tools write `correctness: 1` for failures too, so this goes by `invalidity`. */
static json_t *replayed_entry(Arena *arena, const Space *space, Point point, const json_t *result, double unit_ns) {
    const char *invalidity = json_get_string(result, "invalidity");
    double time_ns = recorded_time(result) * unit_ns;
    Status status = STATUS_LAUNCH_FAILED;
    for (size_t i = 0; i < COUNT(invalidities); i++)
        if (equal(invalidity, invalidities[i].invalidity))
            status = invalidities[i].status;
    if (status == STATUS_OK && !(time_ns > 0 && isfinite(time_ns)))
        status = STATUS_LAUNCH_FAILED;
    if (status != STATUS_OK)
        return entry_new(arena, space, point, status, "recorded as failed");

    json_t *entry = entry_new(arena, space, point, status, NULL);
    json_object_set_new(entry, "median_ns", json_real(time_ns));
    return entry;
}

/* `rows` gets each point's place among the results, plus 1. */
static bool read_space(Space *space, const json_t *results, PointMap *rows, Error *err) {
    const char *name;
    json_t *first, *result;
    size_t index;
    json_object_foreach (json_object_get(json_array_get(results, 0), "configuration"), name, first) {
        Strings values = {0};
        Map seen = {0};
        json_array_foreach (results, index, result) {
            const char *value =
                configuration_value(space->arena, json_object_get(json_object_get(result, "configuration"), name));
            if (!map_get(&seen, value))
                LIST_PUSH(space->arena, values, value);
            map_put(space->arena, &seen, value, result);
        }
        if (!space_add_parameter(space, name, values, err))
            return false;
    }

    if (!space->parameters.count)
        return fail(err, STATUS_BAD_INPUT, "no T4 results with a configuration");

    Points legal = {0};
    json_array_foreach (results, index, result) {
        Point point;
        if (!space_encode(space, json_object_get(result, "configuration"), &point))
            return fail(err, STATUS_BAD_INPUT, "result %zu has other parameters than the first", index + 1);
        LIST_PUSH(space->arena, legal, point);
        point_map_put(space->arena, rows, point, index + 1);
    }
    space_close_as(space, legal);
    return true;
}

Study *t4_replay(Arena *arena, const char *path, const Case *settings, unsigned ahead, Error *err) {
    const json_t *root = read_recording(arena, path, err), *results = json_object_get(root, "results");
    const char *version = json_get_string(root, "schema_version");
    Tuning *tuning = NEW(arena, Tuning);
    *tuning = (Tuning){case_new(arena), {arena}};
    PointMap rows = {0};
    if (!root)
        return NULL;

    bool is_known = !version || starts_with(version, "1.") ||
                    fail(err, STATUS_BAD_INPUT, "this has T4 format %s, and this release reads format 1", version);
    if (!is_known || !read_space(&tuning->space, results, &rows, err)) {
        error_context(err, "%s", path);
        return NULL;
    }

    if (!tuning_read_search(tuning, settings, err))
        return NULL;
    if (isfinite(tuning->most_seconds)) {
        fail(err, STATUS_BAD_INPUT, "a replay takes no time; give its budget with --evaluations");
        return NULL;
    }

    double unit_ns = nanoseconds_in(json_get_string(json_object_get(root, "metadata"), "timeunit"));
    Study *study = study_new(arena, tuning, (Shard){0});
    const Strategy *strategy = study->strategy;

    for (size_t done = 0; study_evaluations_left(study) > 0; done++) {
        Point point;
        while (strategy->attempts.count - done < ahead && strategy_next(study->strategy, &point))
            continue;
        point = strategy->attempts.items[done].point;
        const json_t *result = json_array_get(results, point_map_get(&rows, point) - 1);
        study_add(study, replayed_entry(arena, &tuning->space, point, result, unit_ns));
    }
    return study;
}
