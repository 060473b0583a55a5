#include "tune/findings.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

#include "report/csv.h"
#include "report/plot.h"
#include "result/result.h"
#include "tune/binding.h"

enum { TABLE_ROWS = 10 };

static double metric_value(const Study *study, const Metric *metric, const Evaluation *it) {
    double value;
    Error ignored;
    return it->status == STATUS_OK && goal_evaluate(&study->tuning->goal, metric, it->point, it->entry,
                                                    entry_time_ns(it->entry), &value, &ignored)
               ? value
               : NAN;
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
    return goal_is_time(goal)
               ? format_duration(arena, entry_time_ns(evaluation->entry))
               : arena_format(arena, "%s = %.5g", goal->aim.name, metric_value(study, &goal->aim, evaluation));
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

/* The baseline with the time that is fittest to set beside the winner's. */
static const Evaluation *raced_default(const Study *study) {
    LIST_EACH (finalist, study->finalists)
        if ((*finalist)->point == study->tuning->space.first)
            return *finalist;
    return study_find(study, study->tuning->space.first);
}

/* All but the last column stand to the right. */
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

/* With no evaluation, the headings. */
static void add_row(Arena *arena, Strings *cells, const Study *study, const Evaluation *it) {
    const Tuning *tuning = study->tuning;
    LIST_EACH (parameter, tuning->space.parameters)
        if (parameter->values.count > 1 || tuning->space.combinations == 1)
            LIST_PUSH(arena, *cells, it ? point_value(parameter, it->point) : parameter->name);
    LIST_PUSH(arena, *cells, it ? format_duration(arena, entry_time_ns(it->entry)) : "time");
    Metrics metrics = shown_metrics(arena, &tuning->goal);
    LIST_EACH (metric, metrics)
        LIST_PUSH(arena, *cells, it ? arena_format(arena, "%.5g", metric_value(study, *metric, it)) : (*metric)->name);
    if (json_object_get(study->best->entry, "registers"))
        LIST_PUSH(arena, *cells, it ? format_count(arena, json_get_number(it->entry, "registers")) : "registers");
    if (json_object_get(study->best->entry, "samples_ns"))
        LIST_PUSH(arena, *cells,
                  it ? format_count(arena, (double)json_array_size(json_object_get(it->entry, "samples_ns")))
                     : "samples");
    Strings remarks = {0};
    if (it && it == study_winner(study))
        LIST_PUSH(arena, remarks, "best");
    if (it && it->point == tuning->space.first)
        LIST_PUSH(arena, remarks, "default");
    LIST_PUSH(arena, *cells, strings_join(arena, remarks, ", "));
}

static void write_ranking(Text *text, const Study *study) {
    Arena *arena = text->arena;
    Evaluations ranking = study_ranking(arena, study);
    Strings cells = {0};
    add_row(arena, &cells, study, NULL);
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

/* Of a compiler's many lines, the first that says "error". */
static const char *telling_line(Arena *arena, const char *message) {
    Strings lines = split(arena, message ? message : "", '\n');
    LIST_EACH (line, lines)
        if (strstr(*line, "error"))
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
                    space_describe(arena, &study->tuning->space, (*first)->point),
                    telling_line(arena, json_get_string((*first)->entry, "error")));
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
    return study_baseline(study)->point == tuning->space.first
               ? "the default configuration"
               : arena_format(arena, "%s, since the default failed",
                              space_describe(arena, &tuning->space, study_baseline(study)->point));
}

const char *findings_table(Arena *arena, const Findings *findings) {
    const Study *study = findings->study;
    const Evaluation *winner = study_winner(study), *usual = raced_default(study);
    Text text = {.arena = arena};
    text_format(&text, "%s, %s search", format_tried(arena, study), study->tuning->strategy->name);
    if (findings->device)
        text_format(&text, ", %.1f s on %s (%s)", study->seconds, findings->device->name,
                    route_name(findings->device->route));
    text_add(&text, findings->device ? "\n" : ", replayed\n");
    if (winner)
        write_ranking(&text, study);
    write_failures(&text, study);
    if (!winner)
        return text_string(&text);
    if (findings->device)
        text_format(&text, "checked against %s\n", checked_against(arena, study));
    bool can_tell = findings->importances.count > 1 && study->evaluations.count > 2 * findings->importances.count;
    for (size_t i = 0; can_tell && i < findings->importances.count; i++)
        text_format(&text, "%s%s %.0f%%%s", i ? ", " : "what matters: ", findings->importances.items[i].parameter->name,
                    100 * findings->importances.items[i].share, i + 1 == findings->importances.count ? "\n" : "");
    text_format(&text, "best: %s  %s", space_describe(arena, &study->tuning->space, winner->point),
                format_aim(arena, study, winner));
    if (usual && usual->status == STATUS_OK && usual != winner && goal_is_time(&study->tuning->goal))
        text_format(&text, ", %.2f times as fast as the default",
                    entry_time_ns(usual->entry) / entry_time_ns(winner->entry));
    text_add(&text, "\n");
    return text_string(&text);
}

const char *findings_csv(Arena *arena, const Findings *findings) {
    static const char *const figures[] = {"registers", "local_bytes", "shared_bytes", "occupancy"};
    const Study *study = findings->study;
    Metrics metrics = shown_metrics(arena, &study->tuning->goal);
    Evaluations rows = study_ranking(arena, study);
    LIST_EACH (evaluation, study->evaluations)
        if ((*evaluation)->status != STATUS_OK)
            LIST_PUSH(arena, rows, *evaluation);
    Text csv = {.arena = arena};
    LIST_EACH (parameter, study->tuning->space.parameters)
        csv_add_text(&csv, parameter->name);
    csv_add_text(&csv, "status");
    csv_add_text(&csv, "median_ns");
    LIST_EACH (metric, metrics)
        csv_add_text(&csv, (*metric)->name);
    for (size_t i = 0; i < COUNT(figures); i++)
        csv_add_text(&csv, figures[i]);
    csv_add_text(&csv, "error");
    csv_end_row(&csv);
    LIST_EACH (row, rows) {
        const Evaluation *it = *row;
        LIST_EACH (parameter, study->tuning->space.parameters) {
            const json_t *value = json_object_get(json_object_get(it->entry, "configuration"), parameter->name);
            if (json_is_number(value))
                csv_add_number(&csv, json_number_value(value));
            else
                csv_add_text(&csv, point_value(parameter, it->point));
        }
        csv_add_text(&csv, status_name(it->status));
        csv_add_number(&csv, it->status == STATUS_OK ? entry_time_ns(it->entry) : NAN);
        LIST_EACH (metric, metrics)
            csv_add_number(&csv, metric_value(study, *metric, it));
        for (size_t i = 0; i < COUNT(figures); i++)
            csv_add_number(&csv, json_object_get(it->entry, figures[i]) ? json_get_number(it->entry, figures[i]) : NAN);
        csv_add_text(&csv, telling_line(arena, json_get_string(it->entry, "error")));
        csv_end_row(&csv);
    }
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

json_t *findings_json(Arena *arena, const Findings *findings, const Error *failure) {
    const Study *study = findings->study;
    json_t *root = json_keep(arena, json_pack("{siss}", "lathe", FINDINGS_FORMAT, "status",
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
    if (findings->device)
        result_set_device(root, findings->device);
    json_object_set_new(
        root, "goal",
        json_pack("{so sb}", "expression", json_text(tuning->goal.aim.name), "maximize", tuning->goal.maximizes));
    json_object_set_new(root, "strategy", json_string(tuning->strategy->name));
    json_object_set_new(root, "space",
                        json_pack("{sf sf sb}", "combinations", (double)tuning->space.combinations, "legal",
                                  tuning->space.legal_count, "exact", tuning->space.count_is_exact));
    json_object_set_new(root, "seconds", json_real(study->seconds));
    json_object_set_new(root, "log", json_text(findings->log_path));
    json_t *shares = json_ensure_object(root, "importance");
    LIST_EACH (importance, findings->importances)
        json_object_set_new(shares, importance->parameter->name, json_real(importance->share));
    json_t *finalists = json_ensure_array(root, "finalists"), *results = json_ensure_array(root, "results");
    LIST_EACH (finalist, study->finalists)
        json_array_append_new(finalists, public_entry(study, *finalist));
    LIST_EACH (evaluation, study->evaluations)
        json_array_append_new(results, public_entry(study, *evaluation));
    return root;
}

static const char *as_macro_name(Arena *arena, const char *name) {
    char *macro = arena_format(arena, "TUNED_%s", name + strspn(name, "-"));
    for (char *c = macro; *c; c++)
        *c = isalnum((unsigned char)*c) ? (char)toupper((unsigned char)*c) : '_';
    return macro;
}

const char *findings_header(Arena *arena, const Findings *findings) {
    const Study *study = findings->study;
    const Evaluation *winner = study_winner(study);
    Text text = {.arena = arena};
    text_format(&text, HEADER_MARK " for %s: %s, the best of %s.\n#pragma once\n",
                findings->device ? findings->device->name : "a recording",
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

bool findings_plot(Arena *arena, const Findings *findings, const char *path, Error *err) {
    const Study *study = findings->study;
    BarChart chart = {"How much each parameter matters",
                      arena_format(arena, "%s on %s", format_tried(arena, study),
                                   findings->device ? findings->device->name : "a recording"),
                      arena_format(arena, "share of the variation in %s (%%)", study->tuning->goal.aim.name)};
    LIST_EACH (importance, findings->importances) {
        const char *note = arena_format(arena, "%.0f%%, best %s", 100 * importance->share,
                                        point_value(importance->parameter, study_winner(study)->point));
        LIST_PUSH(arena, chart.bars, (PlotBar){importance->parameter->name, 100 * importance->share, note});
    }
    return chart.bars.count ? plot_bars(&chart, path, err)
                            : fail(err, STATUS_BAD_INPUT, "%s: a plot needs two configurations that worked", path);
}
