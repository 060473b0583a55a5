/* A report as a table for each size. A column that no kernel fills is left out. */
#include <math.h>
#include <string.h>

#include "bench/report.h"
#include "report/summary.h"

typedef struct {
    Arena *arena;
    const json_t *report, *entry, *run;
} TableRow;

static const char *giga(Arena *arena, double per_second) {
    if (per_second <= 0)
        return "";
    return arena_format(arena, per_second < 1e11 ? "%.2f" : "%.0f", per_second / 1e9);
}

static const char *percentage(TableRow row, const char *key) {
    return json_object_get(row.run, key) ? arena_format(row.arena, "%.1f%%", 100 * json_get_number(row.run, key)) : "";
}

static const char *duration(TableRow row, const char *key) {
    return json_object_get(row.run, key) ? format_duration(row.arena, json_get_number(row.run, key)) : "";
}

static const char *index_cell(TableRow row, const char *key) {
    return arena_format(row.arena, "%lld", json_get_integer(row.run, key));
}

static const char *name_cell(TableRow row, const char *key) {
    return json_get_string(row.run, key);
}

/* The rate that the time under `key` stands for. */
static const char *rate_cell(TableRow row, const char *key) {
    double time_ns = json_get_number(row.run, key);
    double work = report_rate(row.report, row.run) * json_get_number(row.run, "median_ns");
    return time_ns > 0 ? giga(row.arena, work / time_ns) : "";
}

static const char *share_cell(TableRow row, const char *key) {
    return arena_format(row.arena, "%s%s", json_get_bool(row.run, "is_tied") ? "≈ " : "", percentage(row, key));
}

static const char *error_cell(TableRow row, const char *key) {
    double error = run_error(row.entry, row.run);
    return json_object_get(row.run, key) && !isnan(error) ? arena_format(row.arena, "%.1e", error) : "";
}

typedef enum { HEADING_PLAIN, HEADING_UNIT, HEADING_BASELINE } HeadingEnd;

static const struct {
    const char *heading, *key;
    const char *(*cell)(TableRow row, const char *key);
    HeadingEnd end;
} columns[] = {
    {"#", "index", index_cell},
    {"kernel", "name", name_cell},
    {"time", "median_ns", duration},
    {"spread", "spread", percentage},
    {"", "median_ns", rate_cell, HEADING_UNIT},
    {"of ", "of_baseline", share_cell, HEADING_BASELINE},
    {"of peak", "of_peak", percentage},
    {"sustained ", "sustained_ns", rate_cell, HEADING_UNIT},
    {"one call", "latency_ns", duration},
    {"error", "errors", error_cell},
};

enum { NAME_COLUMN = 1, COLUMN_COUNT = COUNT(columns) };

typedef struct {
    const char *cells[COLUMN_COUNT];
    const char *remark;
} TableLine;

static TableLine heading_line(Arena *arena, const json_t *report) {
    const char *baseline = json_get_string(report, "baseline");
    const char *ends[] = {"", report_counts_bytes(report) ? "GB/s" : "GFLOP/s", baseline ? baseline : ""};
    TableLine line = {.remark = ""};
    for (size_t c = 0; c < COLUMN_COUNT; c++)
        line.cells[c] = arena_format(arena, "%s%s", columns[c].heading, ends[columns[c].end]);
    return line;
}

/* A kernel with no figures has only its number, its name and the reason. */
static TableLine run_line(TableRow row, bool colour) {
    const char *red = colour ? "\033[1;31m" : "";
    const char *plain = colour ? "\033[0m" : "";
    const char *status = json_get_string(row.run, "status"), *reason = json_get_string(row.run, "reason");
    TableLine line = {.remark = run_remarks(row.arena, row.run)};
    for (size_t c = 0; c < COLUMN_COUNT; c++)
        line.cells[c] = reason && c > NAME_COLUMN ? NULL : columns[c].cell(row, columns[c].key);

    if (equal(status, "skipped"))
        line.remark = arena_format(row.arena, "skipped: %s", reason);
    else if (reason)
        line.remark =
            arena_format(row.arena, "%sFAILED%s (%s): %.*s", red, plain, status, (int)strcspn(reason, "\n"), reason);
    else if (!json_object_get(row.run, "median_ns"))
        line.remark = arena_format(row.arena, "passed%s%s", *line.remark ? ", " : "", line.remark);
    return line;
}

static void write_line(Text *text, const TableLine *line, const size_t *widths) {
    Text row = {.arena = text->arena};
    for (size_t c = 0; c < COLUMN_COUNT && line->cells[c]; c++) {
        int gap = (int)(widths[c] - character_count(line->cells[c]));
        if (widths[c] && c == NAME_COLUMN)
            text_format(&row, "  %s%*s", line->cells[c], gap, "");
        else if (widths[c])
            text_format(&row, "  %*s%s", gap, "", line->cells[c]);
    }

    text_format(&row, "  %s", line->remark);
    while (row.length && row.data[row.length - 1] == ' ')
        row.length--;
    text_format(text, "%.*s\n", (int)row.length, row.data);
}

void table_write_size(Text *text, const json_t *report, const json_t *entry, bool colour) {
    Arena *arena = text->arena;
    TableLine heading = heading_line(arena, report);
    LIST(TableLine) lines = {0};
    size_t widths[COLUMN_COUNT] = {0}, i;
    const json_t *run;
    json_array_foreach (json_object_get(entry, "kernels"), i, run) {
        TableLine line = run_line((TableRow){arena, report, entry, run}, colour);
        for (size_t c = 0; c < COLUMN_COUNT; c++)
            if (line.cells[c] && *line.cells[c])
                widths[c] = MAX(widths[c], MAX(character_count(line.cells[c]), character_count(heading.cells[c])));
        LIST_PUSH(arena, lines, line);
    }

    text_format(text, colour ? "\n\033[1m%s\033[0m\n" : "\n%s\n", entry_dimensions(arena, entry));
    write_line(text, &heading, widths);
    LIST_EACH (line, lines)
        write_line(text, line, widths);
}

void table_write_heading(Text *text, const json_t *report) {
    const json_t *device = json_object_get(report, "device"), *peak = json_object_get(report, "peak");
    const char *description = json_get_string(report, "description");
    text_add(text, json_get_string(report, "suite"));
    if (description)
        text_format(text, ": %s", description);
    text_format(text, "\n%s (%s, driver %s)\n", json_get_string(device, "name"), json_get_string(device, "route"),
                json_get_string(device, "driver"));

    if (peak)
        text_format(text, "measured peaks: %s in FP32, %s\n",
                    format_rate(text->arena, json_get_number(peak, "flops_per_second"), "FLOP/s"),
                    format_rate(text->arena, json_get_number(peak, "bytes_per_second"), "B/s"));
}
