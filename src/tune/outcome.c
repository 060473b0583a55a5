#include "tune/outcome.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

#include "report/csv.h"
#include "report/plot.h"
#include "result/result.h"
#include "tune/binding.h"

enum { TABLE_ROWS = 10 };

/* NaN where it has none. */
static double metric_value(const Study *study, const Metric *metric, const Evaluation *evaluation) {
    if (evaluation->status != STATUS_OK)
        return NAN;

    double value;
    Error ignored;
    const json_t *entry = evaluation->entry;
    if (!goal_evaluate(&study->tuning->goal, metric, evaluation->point, entry, entry_time_ns(entry), &value, &ignored))
        return NAN;
    return value;
}

typedef LIST(const Metric *) Metrics;

/* The named metrics, and the aim unless it is one of them or the time. */
static Metrics shown_metrics(Arena *arena, const Goal *goal) {
    Metrics shown = {0};
    bool has_aim = goal_is_time(goal);
    LIST_EACH (metric, goal->metrics) {
        LIST_PUSH(arena, shown, metric);
        has_aim |= equal(metric->name, goal->aim.name);
    }
    if (!has_aim)
        LIST_PUSH(arena, shown, &goal->aim);
    return shown;
}

const char *format_aim(Arena *arena, const Study *study, const Evaluation *evaluation) {
    const Goal *goal = &study->tuning->goal;
    if (goal_is_time(goal))
        return format_duration(arena, entry_time_ns(evaluation->entry));
    return arena_format(arena, "%s = %.5g", goal->aim.name, metric_value(study, &goal->aim, evaluation));
}

static const char *format_count(Arena *arena, double count) {
    const char *digits = arena_format(arena, "%.0f", count);
    Text text = {.arena = arena};
    for (size_t left = strlen(digits); left; left--, digits++)
        text_format(&text, "%c%s", *digits, left > 1 && left % 3 == 1 ? "," : "");
    return text_string(&text);
}

const char *format_tried(Arena *arena, const Study *study) {
    const Space *space = &study->tuning->space;
    double unit = space->count_is_exact ? 1 : pow(10, fmax(floor(log10(space->legal_count)) - 1, 0));
    return arena_format(arena, "%s of %s%s configurations", format_count(arena, (double)study->evaluations.count),
                        space->count_is_exact ? "" : "about ",
                        format_count(arena, round(space->legal_count / unit) * unit));
}

/* The default configuration, as the race timed it if it raced: that time compares best with the winner's. */
static const Evaluation *raced_default(const Study *study) {
    LIST_EACH (finalist, study->finalists)
        if ((*finalist)->point == study->tuning->space.first)
            return *finalist;
    return study_find(study, study->tuning->space.first);
}

/* All columns but the last are right-aligned. */
static void write_cells(Text *text, Strings cells, size_t column_count) {
    size_t *widths = NEW_ARRAY(text->arena, size_t, column_count);
    for (size_t i = 0; i < cells.count; i++)
        widths[i % column_count] = MAX(widths[i % column_count], character_count(cells.items[i]));

    for (size_t i = 0; i < cells.count; i++) {
        const char *cell = cells.items[i];
        if (i % column_count + 1 < column_count)
            text_format(text, "  %*s%s", (int)(widths[i % column_count] - character_count(cell)), "", cell);
        else
            text_format(text, "%s%s\n", *cell ? "  " : "", cell);
    }
}

static bool is_shown(const Space *space, const Parameter *parameter) {
    return parameter->values.count > 1 || space->combinations == 1;
}

static void add_headings(Arena *arena, Strings *cells, const Study *study) {
    const Tuning *tuning = study->tuning;
    LIST_EACH (parameter, tuning->space.parameters)
        if (is_shown(&tuning->space, parameter))
            LIST_PUSH(arena, *cells, parameter->name);

    LIST_PUSH(arena, *cells, "time");
    Metrics metrics = shown_metrics(arena, &tuning->goal);
    LIST_EACH (metric, metrics)
        LIST_PUSH(arena, *cells, (*metric)->name);

    if (json_object_get(study->best->entry, "registers"))
        LIST_PUSH(arena, *cells, "registers");
    if (json_object_get(study->best->entry, "samples_ns"))
        LIST_PUSH(arena, *cells, "samples");
    LIST_PUSH(arena, *cells, "");
}

static void add_row(Arena *arena, Strings *cells, const Study *study, const Evaluation *row) {
    const Tuning *tuning = study->tuning;
    LIST_EACH (parameter, tuning->space.parameters)
        if (is_shown(&tuning->space, parameter))
            LIST_PUSH(arena, *cells, point_value(parameter, row->point));

    LIST_PUSH(arena, *cells, format_duration(arena, entry_time_ns(row->entry)));
    Metrics metrics = shown_metrics(arena, &tuning->goal);
    LIST_EACH (metric, metrics)
        LIST_PUSH(arena, *cells, arena_format(arena, "%.5g", metric_value(study, *metric, row)));

    if (json_object_get(study->best->entry, "registers"))
        LIST_PUSH(arena, *cells, format_count(arena, json_get_number(row->entry, "registers")));
    if (json_object_get(study->best->entry, "samples_ns"))
        LIST_PUSH(arena, *cells,
                  format_count(arena, (double)json_array_size(json_object_get(row->entry, "samples_ns"))));

    Strings remarks = {0};
    if (row == study_winner(study))
        LIST_PUSH(arena, remarks, "best");
    if (row->point == tuning->space.first)
        LIST_PUSH(arena, remarks, "default");
    LIST_PUSH(arena, *cells, strings_join(arena, remarks, ", "));
}

static void write_ranking(Text *text, const Study *study) {
    Arena *arena = text->arena;
    Evaluations ranking = study_ranking(arena, study);
    Strings cells = {0};
    add_headings(arena, &cells, study);
    size_t column_count = cells.count;

    LIST_EACH (entry, ranking) {
        bool has_room = cells.count <= TABLE_ROWS * column_count && !json_object_get((*entry)->entry, "same_as");
        if (has_room || entry == ranking.items || (*entry)->point == study->tuning->space.first)
            add_row(arena, &cells, study, *entry);
    }

    text_add(text, "\n");
    write_cells(text, cells, column_count);
    text_add(text, "\n");
}

static const char *failure_kind(const Evaluation *evaluation) {
    static const char *const kinds[] = {[STATUS_CHECK_FAILED] = "failed a check",
                                        [STATUS_BAD_INPUT] = "could not be run",
                                        [STATUS_COMPILE_FAILED] = "did not compile",
                                        [STATUS_LAUNCH_FAILED] = "failed to launch or faulted"};
    return json_get_bool(evaluation->entry, "timed_out") ? "ran out of time" : kinds[evaluation->status];
}

/* The first line of a failure; of a compiler's many lines, the first that says "error". */
static const char *main_line(Arena *arena, const Evaluation *evaluation) {
    const char *message = json_get_string(evaluation->entry, "error");
    Strings lines = split(arena, message ? message : "", '\n');
    LIST_EACH (line, lines)
        if (evaluation->status == STATUS_COMPILE_FAILED && strstr(*line, "error"))
            return *line;
    return lines.items[0];
}

static void write_failures(Text *text, const Study *study) {
    Arena *arena = text->arena;
    Strings kinds = {0};
    LIST_EACH (first, study->evaluations) {
        const char *kind = failure_kind(*first);
        if (!kind || strings_contain(kinds, kind))
            continue;
        LIST_PUSH(arena, kinds, kind);

        double count = 0;
        LIST_EACH (other, study->evaluations)
            count += equal(failure_kind(*other), kind);
        text_format(text, "%s %s%s %s: %s\n", format_count(arena, count), kind, count > 1 ? ", such as" : ",",
                    space_describe(arena, &study->tuning->space, (*first)->point), main_line(arena, *first));
    }

    double copies = 0;
    LIST_EACH (evaluation, study->evaluations)
        copies += json_object_get((*evaluation)->entry, "same_as") != NULL;
    if (copies > 0)
        text_format(text, "%s had the same code and launch as another, and took its result\n",
                    format_count(arena, copies));
}

static const char *checked_against(Arena *arena, const Study *study) {
    const Tuning *tuning = study->tuning;
    if (case_has_answers(&tuning->subject))
        return "the case's reference";

    Point baseline = study_baseline(study)->point;
    if (baseline == tuning->space.first)
        return "the default configuration";
    return arena_format(arena, "%s, since the default failed", space_describe(arena, &tuning->space, baseline));
}

static void write_importances(Text *text, const TuneOutcome *outcome) {
    size_t count = outcome->importances.count;
    if (count < 2 || outcome->study->evaluations.count <= 2 * count)
        return;

    Strings shares = {0};
    LIST_EACH (importance, outcome->importances)
        LIST_PUSH(text->arena, shares,
                  arena_format(text->arena, "%s %.0f%%", importance->parameter->name, 100 * importance->share));
    text_format(text, "what matters: %s\n", strings_join(text->arena, shares, ", "));
}

const char *outcome_table(Arena *arena, const TuneOutcome *outcome) {
    const Study *study = outcome->study;
    const Evaluation *winner = study_winner(study), *usual = raced_default(study);
    Text text = {.arena = arena};
    text_format(&text, "%s, %s search", format_tried(arena, study), study->tuning->strategy->name);
    if (outcome->device)
        text_format(&text, ", %.1f s on %s (%s)", study->seconds, outcome->device->name,
                    route_name(outcome->device->route));
    text_add(&text, outcome->device ? "\n" : ", replayed\n");

    if (winner)
        write_ranking(&text, study);
    write_failures(&text, study);
    if (!winner)
        return text_string(&text);

    if (outcome->device)
        text_format(&text, "checked against %s\n", checked_against(arena, study));
    write_importances(&text, outcome);

    text_format(&text, "best: %s  %s", space_describe(arena, &study->tuning->space, winner->point),
                format_aim(arena, study, winner));
    bool beats_default = usual && usual->status == STATUS_OK && usual != winner;
    if (beats_default && goal_is_time(&study->tuning->goal))
        text_format(&text, ", %.2f times as fast as the default",
                    entry_time_ns(usual->entry) / entry_time_ns(winner->entry));
    text_add(&text, "\n");
    return text_string(&text);
}

static const char *const csv_figures[] = {"registers", "local_bytes", "shared_bytes", "occupancy"};

static void write_csv_headings(Text *csv, const Study *study, Metrics metrics) {
    LIST_EACH (parameter, study->tuning->space.parameters)
        csv_add_text(csv, parameter->name);
    csv_add_text(csv, "status");
    csv_add_text(csv, "median_ns");

    LIST_EACH (metric, metrics)
        csv_add_text(csv, (*metric)->name);
    for (size_t i = 0; i < COUNT(csv_figures); i++)
        csv_add_text(csv, csv_figures[i]);
    csv_add_text(csv, "error");
    csv_end_row(csv);
}

static void write_csv_row(Text *csv, const Study *study, Metrics metrics, const Evaluation *row) {
    LIST_EACH (parameter, study->tuning->space.parameters) {
        const json_t *value = json_object_get(json_object_get(row->entry, "configuration"), parameter->name);
        if (json_is_number(value))
            csv_add_number(csv, json_number_value(value));
        else
            csv_add_text(csv, point_value(parameter, row->point));
    }
    csv_add_text(csv, status_name(row->status));
    csv_add_number(csv, row->status == STATUS_OK ? entry_time_ns(row->entry) : NAN);

    LIST_EACH (metric, metrics)
        csv_add_number(csv, metric_value(study, *metric, row));
    for (size_t i = 0; i < COUNT(csv_figures); i++) {
        const json_t *figure = json_object_get(row->entry, csv_figures[i]);
        csv_add_number(csv, figure ? json_number_value(figure) : NAN);
    }
    csv_add_text(csv, main_line(csv->arena, row));
    csv_end_row(csv);
}

const char *outcome_csv(Arena *arena, const TuneOutcome *outcome) {
    const Study *study = outcome->study;
    Evaluations rows = study_ranking(arena, study);
    LIST_EACH (evaluation, study->evaluations)
        if ((*evaluation)->status != STATUS_OK)
            LIST_PUSH(arena, rows, *evaluation);

    Text csv = {.arena = arena};
    Metrics metrics = shown_metrics(arena, &study->tuning->goal);
    write_csv_headings(&csv, study, metrics);
    LIST_EACH (row, rows)
        write_csv_row(&csv, study, metrics, *row);
    return text_string(&csv);
}

static json_t *public_entry(const Study *study, const Evaluation *evaluation) {
    if (!evaluation)
        return json_null();

    json_t *entry = json_copy(evaluation->entry);
    json_object_del(entry, "cost");
    json_object_del(entry, "fingerprint");

    json_object_set_new(entry, "goal", json_real(metric_value(study, &study->tuning->goal.aim, evaluation)));
    LIST_EACH (metric, study->tuning->goal.metrics)
        if (evaluation->status == STATUS_OK)
            json_object_set_new(json_ensure_object(entry, "metrics"), metric->name,
                                json_real(metric_value(study, metric, evaluation)));
    return entry;
}

json_t *outcome_json(Arena *arena, const TuneOutcome *outcome, const Error *failure) {
    const Study *study = outcome->study;
    json_t *root = json_keep(arena, json_pack("{siss}", "lathe", TUNE_RESULT_FORMAT, "status",
                                              status_name(failure ? failure->status : STATUS_OK)));
    if (failure)
        json_object_set_new(root, "error", json_text(failure->message));

    const Evaluation *winner = study && !failure ? study_winner(study) : NULL;
    json_object_set(root, "best", winner ? json_object_get(winner->entry, "configuration") : json_null());
    if (!study) {
        json_ensure_array(root, "results");
        return root;
    }

    const Tuning *tuning = study->tuning;
    json_object_set_new(root, "best_result", public_entry(study, winner));
    json_object_set_new(root, "default_result", public_entry(study, raced_default(study)));
    json_object_set_new(root, "device", json_null());
    if (outcome->device)
        result_set_device(root, outcome->device);

    json_object_set_new(
        root, "goal",
        json_pack("{so sb}", "expression", json_text(tuning->goal.aim.name), "maximize", tuning->goal.maximizes));
    json_object_set_new(root, "strategy", json_string(tuning->strategy->name));
    json_object_set_new(root, "space",
                        json_pack("{sf sf sb}", "combinations", (double)tuning->space.combinations, "legal",
                                  tuning->space.legal_count, "exact", tuning->space.count_is_exact));
    json_object_set_new(root, "seconds", json_real(study->seconds));
    json_object_set_new(root, "log", json_text(outcome->log_path));

    json_t *shares = json_ensure_object(root, "importance");
    LIST_EACH (importance, outcome->importances)
        json_object_set_new(shares, importance->parameter->name, json_real(importance->share));

    json_t *finalists = json_ensure_array(root, "finalists"), *results = json_ensure_array(root, "results");
    LIST_EACH (finalist, study->finalists)
        json_array_append_new(finalists, public_entry(study, *finalist));
    LIST_EACH (evaluation, study->evaluations)
        json_array_append_new(results, public_entry(study, *evaluation));
    return root;
}

bool outcome_check_winner(Arena *arena, const TuneOutcome *outcome, Error *err) {
    const Study *study = outcome->study;
    if (study->best)
        return study_check_goal(study, err);

    const Space *space = &study->tuning->space;
    const Evaluation *usual = study_find(study, space->first);
    Status status = usual ? usual->status : STATUS_BAD_INPUT;
    fail(err, status, "no configuration worked; with %s: %s", space_describe(arena, space, space->first),
         usual ? json_get_string(usual->entry, "error") : "not tried");
    if (status == STATUS_COMPILE_FAILED)
        error_append(err, "\nA parameter is a macro, unless -a, --let or the template arguments of -k have its name.");
    return false;
}

Case outcome_best_case(Arena *arena, const TuneOutcome *outcome) {
    const Tuning *tuning = outcome->study->tuning;
    return case_configured(arena, &tuning->subject, &tuning->space, study_winner(outcome->study)->point);
}

json_t *outcome_best_values(Arena *arena, const TuneOutcome *outcome) {
    json_t *values = json_keep(arena, json_object());
    Point best = study_winner(outcome->study)->point;
    LIST_EACH (parameter, outcome->study->tuning->space.parameters)
        json_object_set_new(values, parameter->name, json_text(point_value(parameter, best)));
    return values;
}

static const char *as_macro_name(Arena *arena, const char *name) {
    char *macro = arena_format(arena, "TUNED_%s", name + strspn(name, "-"));
    for (char *c = macro; *c; c++)
        *c = isalnum((unsigned char)*c) ? (char)toupper((unsigned char)*c) : '_';
    return macro;
}

const char *outcome_header(Arena *arena, const TuneOutcome *outcome) {
    const Study *study = outcome->study;
    const Evaluation *winner = study_winner(study);
    Text text = {.arena = arena};
    text_format(&text, HEADER_MARK " for %s: %s, the best of %s.\n#pragma once\n",
                outcome->device ? outcome->device->name : "a recording",
                format_duration(arena, entry_time_ns(winner->entry)), format_tried(arena, study));

    LIST_EACH (parameter, study->tuning->space.parameters) {
        Binding binding = binding_of(&study->tuning->subject, parameter->name);
        /* Any other name is one that the source uses for something else. */
        const char *name = binding == BINDS_MACRO ? parameter->name : as_macro_name(arena, parameter->name);
        const char *value = point_value(parameter, winner->point);
        if (equal(parameter->name, "options") || (binding == BINDS_BLOCK && !parameter->is_numeric))
            value = json_compact(arena, json_keep(arena, json_text(value)));
        text_format(&text, "\n#ifndef %s\n#define %s %s\n#endif\n", name, name, value);
    }
    return text_string(&text);
}

bool outcome_plot(Arena *arena, const TuneOutcome *outcome, const char *path, Error *err) {
    const Study *study = outcome->study;
    BarChart chart = {"How much each parameter matters",
                      arena_format(arena, "%s on %s", format_tried(arena, study),
                                   outcome->device ? outcome->device->name : "a recording"),
                      arena_format(arena, "share of the variation in %s (%%)", study->tuning->goal.aim.name)};
    LIST_EACH (importance, outcome->importances) {
        const char *note = arena_format(arena, "%.0f%%, best %s", 100 * importance->share,
                                        point_value(importance->parameter, study_winner(study)->point));
        LIST_PUSH(arena, chart.bars, (PlotBar){importance->parameter->name, 100 * importance->share, note});
    }

    if (!chart.bars.count)
        return fail(err, STATUS_BAD_INPUT, "%s: a plot needs two configurations that worked", path);
    return plot_bars(&chart, path, err);
}
