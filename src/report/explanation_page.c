/* The page has no script, and everything that comes from the user passes through `escaped`. */
#include <math.h>
#include <string.h>

#include "base/file.h"
#include "report/explanation.h"
#include "report/explanation_pictures.h"

enum { MOST_SOURCE_BYTES = 16 << 20, CONTEXT_LINES = 3, MOST_SOURCES = 12, MOST_ROWS = 200 };

static const char head[] =
    "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
    "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
    "<style>\n"
    "body { font: 15px/1.45 system-ui, sans-serif; color: #1b1f24; background: #fff; max-width: 72rem; margin: 2rem "
    "auto;"
    " padding: 0 1rem }\n"
    "h1 { font-size: 1.5rem; overflow-wrap: anywhere } h2 { font-size: 1.15rem; margin-top: 2rem; overflow-wrap: "
    "anywhere }\n"
    "h3 { font-size: 1rem; margin: 0 } p { margin: .3rem 0 } a { color: #0b5cad }\n"
    "table { border-collapse: collapse } th, td { text-align: left; vertical-align: top; padding: .1rem .6rem }\n"
    "th { color: #57606a; font-weight: 600 } .n { text-align: right; white-space: nowrap }\n"
    ".cause { border-left: 4px solid #cc3311; padding: .4rem 1rem; margin: 1rem 0; background: #fbf7f5 }\n"
    ".scroll { overflow-x: auto } .source { font: 13px/1.35 ui-monospace, monospace; width: 100% }\n"
    ".source td.n { color: #57606a; background: #f4f6f8 } .source td.code { white-space: pre; width: 100% }\n"
    ".source tr.hot td { background: #fde3dc } .source tr:target td { background: #ffe9a8 }\n"
    "svg { max-width: 100%; height: auto; font: 12px system-ui, sans-serif; vertical-align: top }\n"
    "</style>\n";

static const char *escaped(Arena *arena, const char *text) {
    static const char *const entities[][2] = {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}};
    text = json_string_value(json_keep(arena, json_text(text ? text : "")));
    for (size_t i = 0; i < COUNT(entities); i++)
        text = replace_all(arena, text, entities[i][0], entities[i][1]);
    return text;
}

static void write_fact(Text *page, const char *label, const char *content) {
    if (content)
        text_format(page, "<tr><th>%s</th><td>%s</td></tr>\n", label, escaped(page->arena, content));
}

static void write_summary(Text *page, const json_t *explanation) {
    Arena *arena = page->arena;
    text_add(page, "<table>\n");
    write_fact(page, "Check", explanation_check(arena, explanation, false));

    size_t index;
    const json_t *result = json_object_get(explanation, "result"), *item;
    write_fact(page, "Error", json_get_string(result, "error"));
    json_array_foreach (json_object_get(result, "findings"), index, item)
        write_fact(page, "Finding", json_get_string(item, "message"));

    if (json_get_string(explanation, "limit")) {
        write_fact(page, "Time", explanation_time(arena, explanation));
        write_fact(page, "Limit", explanation_limit(arena, explanation));
    }
    if (json_object_get(explanation, "stalls"))
        write_fact(page, "Stalls", stalls_text(arena, json_object_get(explanation, "stalls")));
    write_fact(page, "Verdict", explanation_conclusion(explanation));

    json_array_foreach (json_object_get(explanation, "fusions"), index, item)
        if (index < MOST_ROWS)
            write_fact(page, "Fuse", fusion_text(arena, explanation, item));
    json_array_foreach (json_object_get(explanation, "missing"), index, item)
        write_fact(page, "Missing", json_string_value(item));
    text_add(page, "</table>\n");
}

static void write_steps(Text *page, const json_t *explanation) {
    Arena *arena = page->arena;
    text_add(page, "<h2>Steps, slowest first</h2>\n<table>\n<tr><th>Step</th><th class=\"n\">Time</th><th></th>"
                   "<th class=\"n\">Gap before</th><th>Limit</th><th>Name</th></tr>\n");

    size_t index;
    const json_t *step;
    json_array_foreach (json_object_get(explanation, "steps"), index, step) {
        double time_ns = json_get_number(step, "time_ns"), gap_ns = json_get_number(step, "gap_ns");
        text_format(page,
                    "<tr><td>%lld</td><td class=\"n\">%s</td><td><svg width=\"120\" height=\"18\"><rect y=\"5\" "
                    "width=\"%.1f\" height=\"12\" fill=\"#0077bb\"/></svg></td><td class=\"n\">%s</td><td>%s</td>"
                    "<td>%s</td></tr>\n",
                    json_get_integer(step, "step"), format_duration(arena, time_ns),
                    120 * time_ns / json_get_number(explanation, "time_ns"),
                    gap_ns ? format_duration(arena, gap_ns) : "", escaped(arena, explanation_limit(arena, step)),
                    escaped(arena, json_get_string(step, "name")));
    }
    text_add(page, "</table>\n");
}

static void write_causes(Text *page, const json_t *causes) {
    Arena *arena = page->arena;
    if (json_array_size(causes))
        text_add(page, "<h2>Causes, worst first</h2>\n");

    size_t index;
    const json_t *cause;
    json_array_foreach (causes, index, cause) {
        text_format(page, "<div class=\"cause\">\n<h3><a href=\"#step%lld-line%lld\">%s</a></h3>\n",
                    json_get_integer(cause, "step"), json_get_integer(cause, "line"),
                    escaped(arena, cause_heading(arena, cause, index == 0)));
        text_format(page, "<p><b>Evidence:</b> %s.</p>\n<p><b>Change:</b> %s.</p>\n",
                    escaped(arena, json_get_string(cause, "evidence")),
                    escaped(arena, json_get_string(cause, "advice")));
        draw_cause(page, cause);
        text_add(page, "</div>\n");
    }
}

/* The source */

static const json_t *row_of_line(const json_t *rows, size_t line) {
    size_t index;
    const json_t *row;
    json_array_foreach (rows, index, row)
        if ((size_t)json_get_integer(row, "line") == line)
            return row;
    return NULL;
}

static void write_margin(Text *page, const json_t *figures, double instructions) {
    Arena *arena = page->arena;
    double sectors = json_get_number(figures, "load_sectors") + json_get_number(figures, "store_sectors");
    double cycles = json_get_number(figures, "shared_cycles"), conflicts = json_get_number(figures, "bank_conflicts");
    const char *cells[] = {"", "", "", ""};

    if (figures) {
        cells[0] = arena_format(arena, "%.1f%%", 100 * json_get_number(figures, "instructions") / instructions);
        cells[1] = arena_format(arena, "%.0f", json_get_number(figures, "active_lanes"));
    }
    if (sectors)
        cells[2] = arena_format(arena, "%s (%.1f×)", format_count(arena, sectors),
                                sectors / fmax(json_get_number(figures, "least_sectors"), 1));
    if (cycles)
        cells[3] = arena_format(arena, "%s (%.1f×)", format_count(arena, cycles), cycles / fmax(cycles - conflicts, 1));

    for (size_t i = 0; i < COUNT(cells); i++)
        text_format(page, "<td class=\"n\">%s</td>", cells[i]);
}

/* The lines that ran, with a few around each. */
static bool *shown_lines(Arena *arena, const json_t *launch, size_t count) {
    static const char *const lists[] = {"lines", "causes"};
    bool *is_shown = NEW_ARRAY(arena, bool, count + 1);
    for (size_t list = 0; list < COUNT(lists); list++) {
        size_t index;
        const json_t *row;
        json_array_foreach (json_object_get(launch, lists[list]), index, row) {
            size_t line = (size_t)json_get_integer(row, "line");
            for (size_t near = line - MIN(line, CONTEXT_LINES); near <= MIN(line + CONTEXT_LINES, count); near++)
                is_shown[near] = true;
        }
    }
    return is_shown;
}

static void write_source(Text *page, const json_t *launch) {
    Arena *arena = page->arena;
    const char *path = json_get_string(launch, "file");
    const json_t *rows = json_object_get(launch, "lines"), *counts = json_object_get(launch, "counts");
    text_format(page, "<h2>%s in %s</h2>\n", escaped(arena, json_get_string(launch, "name")), escaped(arena, path));

    /* A captured kernel's source may be on another machine. Its figures are still worth showing. */
    Error unread;
    const char *source = file_read_text(arena, path, MOST_SOURCE_BYTES, &unread);
    Strings lines = source ? split(arena, source, '\n') : (Strings){0};
    size_t count =
        source ? lines.count : (size_t)json_get_integer(json_array_get(rows, json_array_size(rows) - 1), "line");
    const bool *is_shown = shown_lines(arena, launch, MIN(count, MOST_SOURCE_BYTES));

    text_format(
        page, "<p>Counted on %lld of %lld blocks. A factor compares with the least that the same bytes allow. %s</p>\n",
        json_get_integer(counts, "sampled_blocks"), json_get_integer(counts, "blocks"),
        source ? "" : escaped(arena, unread.message));
    text_add(page,
             "<div class=\"scroll\"><table class=\"source\">\n<tr><th class=\"n\">Instructions</th><th "
             "class=\"n\">Lanes</th>"
             "<th class=\"n\">Sectors</th><th class=\"n\">Shared cycles</th><th class=\"n\">Line</th><th></th></tr>\n");

    for (size_t line = 1; line <= MIN(count, MOST_SOURCE_BYTES); line++) {
        if (!is_shown[line] && line > 1 && is_shown[line - 1])
            text_add(page, "<tr><td colspan=\"5\" class=\"n\">⋮</td><td></td></tr>\n");
        if (!is_shown[line])
            continue;

        text_format(page, "<tr id=\"step%lld-line%zu\"%s>", json_get_integer(launch, "step"), line,
                    row_of_line(json_object_get(launch, "causes"), line) ? " class=\"hot\"" : "");
        write_margin(page, row_of_line(rows, line), json_get_number(counts, "instructions"));
        text_format(page, "<td class=\"n\">%zu</td><td class=\"code\">%s</td></tr>\n", line,
                    source ? escaped(arena, lines.items[line - 1]) : "");
    }
    text_add(page, "</table></div>\n");
}

static void write_launch(Text *page, const json_t *launch) {
    if (!json_array_size(json_object_get(launch, "lines")))
        return;

    write_source(page, launch);
    text_add(page, "<p>\n");
    draw_roofline(page, launch);
    draw_resources(page, launch);
    text_add(page, "</p>\n");
}

const char *explanation_page(Arena *arena, const json_t *explanation) {
    Text page = {.arena = arena};
    const char *title = escaped(arena, explanation_title(arena, explanation));
    text_format(&page, "%s<title>%s</title>\n<h1>%s</h1>\n", head, title, title);
    write_summary(&page, explanation);

    const json_t *steps = json_object_get(explanation, "steps");
    if (steps)
        write_steps(&page, explanation);
    write_causes(&page, json_object_get(explanation, "causes"));

    write_launch(&page, explanation);
    for (size_t i = 0; i < MIN(json_array_size(steps), MOST_SOURCES); i++)
        write_launch(&page, json_array_get(steps, i));

    text_add(&page, "</html>\n");
    return text_string(&page);
}
