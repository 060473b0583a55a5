/* Figures from a report, and the report as CSV. */
#include "bench/report.h"

#include <math.h>

#include "report/csv.h"

bool report_counts_bytes(const json_t *report) {
    return equal(json_get_string(report, "rate"), "bytes");
}

double report_rate(const json_t *report, const json_t *run) {
    return json_get_number(run, report_counts_bytes(report) ? "bytes_per_second" : "flops_per_second");
}

static double number_or_nan(const json_t *object, const char *key) {
    const json_t *value = json_object_get(object, key);
    return json_is_number(value) ? json_number_value(value) : NAN;
}

double run_error(const json_t *entry, const json_t *run) {
    return number_or_nan(json_object_get(run, "errors"), json_get_string(entry, "data"));
}

const char *run_remarks(Arena *arena, const json_t *run) {
    Strings remarks = json_to_strings(arena, json_object_get(run, "arithmetic"));
    strings_add_all(arena, &remarks, json_to_strings(arena, json_object_get(run, "notes")));
    if (json_object_get(run, "tuned"))
        LIST_PUSH(arena, remarks, "tuned");
    return strings_join(arena, remarks, ", ");
}

const char *entry_dimensions(Arena *arena, const json_t *entry) {
    Strings parts = {0};
    const char *name;
    json_t *extent;
    json_object_foreach (json_object_get(entry, "size"), name, extent)
        LIST_PUSH(arena, parts, arena_format(arena, "%s = %lld", name, json_integer_value(extent)));
    return strings_join(arena, parts, ", ");
}

static const char *const csv_figures[] = {"median_ns",   "spread",  "flops_per_second", "bytes_per_second",
                                          "of_baseline", "of_peak", "sustained_ns",     "latency_ns"};

static void add_csv_row(Text *csv, const json_t *report, const json_t *entry, const json_t *run) {
    const char *name;
    json_t *extent;
    csv_add_text(csv, json_get_string(report, "suite"));
    csv_add_text(csv, json_get_string(json_object_get(report, "device"), "name"));
    json_object_foreach (json_object_get(entry, "size"), name, extent)
        csv_add_number(csv, json_number_value(extent));

    csv_add_number(csv, json_get_number(run, "index"));
    csv_add_text(csv, json_get_string(run, "name"));
    csv_add_text(csv, json_get_string(run, "status"));
    for (size_t i = 0; i < COUNT(csv_figures); i++)
        csv_add_number(csv, number_or_nan(run, csv_figures[i]));
    csv_add_number(csv, run_error(entry, run));
    csv_add_text(csv, run_remarks(csv->arena, run));
    csv_add_text(csv, json_get_string(run, "reason"));
    csv_end_row(csv);
}

const char *report_csv(Arena *arena, const json_t *report) {
    Strings headings = {0};
    STRINGS_ADD(arena, &headings, "suite", "device");
    strings_add_all(arena, &headings, json_to_strings(arena, json_object_get(report, "dimensions")));
    STRINGS_ADD(arena, &headings, "index", "kernel", "status");
    strings_add_array(arena, &headings, csv_figures, COUNT(csv_figures));
    STRINGS_ADD(arena, &headings, "relative_error", "notes", "reason");

    Text csv = {.arena = arena};
    LIST_EACH (heading, headings)
        csv_add_text(&csv, *heading);
    csv_end_row(&csv);

    const json_t *entry, *run;
    size_t i, j;
    json_array_foreach (json_object_get(report, "sizes"), i, entry)
        json_array_foreach (json_object_get(entry, "kernels"), j, run)
            add_csv_row(&csv, report, entry, run);
    return text_string(&csv);
}
