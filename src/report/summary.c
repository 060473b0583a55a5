#include "report/summary.h"

#include <math.h>
#include <string.h>

#include "base/scalar.h"

enum { LABEL_WIDTH = 8, MOST_SHOWN_VALUES = 1024, LINE_WIDTH = 110 };

const char *format_rate(Arena *arena, double per_second, const char *unit) {
    static const char *const prefixes[] = {"", "k", "M", "G", "T", "P"};
    size_t scale = 0;
    for (; per_second >= 999.5 && scale + 1 < COUNT(prefixes); scale++)
        per_second /= 1000;
    return arena_format(arena, "%.*f %s%s", per_second < 9.995 ? 2 : per_second < 99.95, per_second, prefixes[scale],
                        unit);
}

static const char *styled(Arena *arena, bool colour, const char *style, const char *text) {
    return colour ? arena_format(arena, "\033[%sm%s\033[0m", style, text) : text;
}

static void start_row(Text *text, const char *label) {
    text_format(text, "  %-*s ", LABEL_WIDTH, label);
}

/* "16x16" from [16, 16, 1]; a shape keeps its ones. */
static const char *format_axes(Arena *arena, const json_t *axes, const char *separator, bool drops_ones) {
    size_t count = json_array_size(axes);
    while (drops_ones && count > 1 && json_integer_value(json_array_get(axes, count - 1)) == 1)
        count--;
    Text text = {.arena = arena};
    for (size_t i = 0; i < count; i++)
        text_format(&text, "%s%lld", i ? separator : "", json_integer_value(json_array_get(axes, i)));
    return text_string(&text);
}

static void write_usage(Text *text, const json_t *launch) {
    Arena *arena = text->arena;
    Strings parts = {0};
    json_int_t shared_bytes =
        json_get_integer(launch, "shared_bytes") + json_get_integer(launch, "static_shared_bytes");
    json_int_t local_bytes = json_get_integer(launch, "local_bytes");
    bool has_registers = json_get_integer(launch, "registers") > 0;
    if (has_registers)
        LIST_PUSH(arena, parts, arena_format(arena, "%lld registers", json_get_integer(launch, "registers")));
    if (has_registers && json_object_get(launch, "local_bytes"))
        LIST_PUSH(arena, parts,
                  local_bytes
                      ? arena_format(arena, "%s of spills and stack", format_bytes(arena, (uint64_t)local_bytes))
                      : "no spills");
    if (shared_bytes || has_registers)
        LIST_PUSH(
            arena, parts,
            arena_format(arena, "%s shared memory", shared_bytes ? format_bytes(arena, (uint64_t)shared_bytes) : "no"));
    if (json_object_get(launch, "occupancy"))
        LIST_PUSH(arena, parts,
                  arena_format(arena, "occupancy %.0f%% (limited by %s)", 100 * json_get_number(launch, "occupancy"),
                               json_get_string(launch, "limited_by")));
    if (parts.count) {
        start_row(text, "");
        text_format(text, "%s\n", strings_join(arena, parts, ", "));
    }
}

static void write_launches(Text *text, const json_t *result) {
    Arena *arena = text->arena;
    const json_t *launches = json_object_get(result, "launches"), *launch;
    size_t index;
    json_array_foreach (launches, index, launch) {
        if (!json_object_get(launch, "grid"))
            continue;
        start_row(text, "launch");
        if (json_array_size(launches) > 1)
            text_format(text, "%s: ", json_get_string(launch, "kernel"));
        text_format(text, "grid %s, block %s", format_axes(arena, json_object_get(launch, "grid"), "x", true),
                    format_axes(arena, json_object_get(launch, "block"), "x", true));
        if (json_object_get(launch, "cluster"))
            text_format(text, ", cluster %s", format_axes(arena, json_object_get(launch, "cluster"), "x", true));
        if (json_object_get(launch, "median_ns") && json_object_get(result, "time"))
            text_format(text, ", %s", format_duration(arena, json_get_number(launch, "median_ns")));
        text_add(text, "\n");
        write_usage(text, launch);
    }
    if (json_object_get(result, "repeat")) {
        start_row(text, "repeat");
        text_format(text, "%lld times\n", json_get_integer(result, "repeat"));
    }
}

static void write_buffers(Text *text, const json_t *result) {
    size_t index;
    const json_t *row;
    json_array_foreach (json_object_get(result, "arguments"), index, row) {
        if (!json_object_get(row, "shape"))
            continue;
        start_row(text, json_get_string(row, "name"));
        text_format(text, "%-7s %s[%s], %s", json_get_string(row, "role"), json_get_string(row, "type"),
                    format_axes(text->arena, json_object_get(row, "shape"), ",", false),
                    format_bytes(text->arena, (uint64_t)json_get_integer(row, "bytes")));
        if (json_object_get(row, "file"))
            text_format(text, ", saved as %s", json_get_string(row, "file"));
        text_add(text, "\n");
    }
}

static void write_verdict(Text *text, const json_t *result, bool colour) {
    Arena *arena = text->arena;
    Strings failures = {0}, against = json_to_strings(arena, json_object_get(result, "checked_against"));
    size_t index, warning_count = 0;
    const char *name;
    json_t *item;
    json_array_foreach (json_object_get(result, "findings"), index, item) {
        const char *argument = json_get_string(item, "argument");
        if (equal(json_get_string(item, "severity"), "error"))
            LIST_PUSH(arena, failures,
                      arena_format(arena, "%s%s%s", json_get_string(item, "kind"), argument ? " in " : "",
                                   argument ? argument : ""));
        else
            warning_count++;
    }
    double max_error = 0;
    json_object_foreach (json_object_get(result, "accuracy"), name, item)
        max_error = fmax(max_error, json_get_number(item, "max_error"));
    start_row(text, "check");
    if (failures.count)
        text_format(text, "%s: %s", styled(arena, colour, "1;31", "FAILED"), strings_join(arena, failures, ", "));
    else if (against.count)
        text_format(text, "%s: agrees with %s", styled(arena, colour, "1;32", "passed"),
                    strings_join(arena, against, " and "));
    else
        text_format(text, "%s (--reference or --expect does that)", styled(arena, colour, "33", "values not checked"));
    if (!failures.count && json_object_size(json_object_get(result, "accuracy")))
        text_add(text, max_error > 0 ? arena_format(arena, ", largest error %.2g", max_error) : " exactly");
    if (warning_count)
        text_format(text, "; %zu warning%s", warning_count, warning_count == 1 ? "" : "s");
    text_add(text, "\n");
    json_array_foreach (json_object_get(result, "notes"), index, item) {
        start_row(text, "note");
        text_format(text, "%s\n", json_string_value(item));
    }
}

void summary_write_time(Text *text, const json_t *result, bool colour) {
    static const struct {
        const char *key, *unit;
    } rates[] = {{"bytes_per_second", "B/s"}, {"flops_per_second", "FLOP/s"}};
    Arena *arena = text->arena;
    const json_t *time = json_object_get(result, "time");
    if (!time)
        return;
    start_row(text, "time");
    text_format(text, "%s, spread %.1f%% (median of %zu, %s, %s cache)",
                styled(arena, colour, "1", format_duration(arena, json_get_number(time, "median_ns"))),
                100 * json_get_number(time, "spread"), json_array_size(json_object_get(time, "samples_ns")),
                json_get_string(time, "method"), json_get_string(time, "cache"));
    if (json_get_integer(time, "throttled_samples"))
        text_format(text, "; %lld more were dropped for a slow clock", json_get_integer(time, "throttled_samples"));
    text_add(text, json_get_bool(time, "stable") ? "" : "; did not settle");
    text_add(text, json_get_bool(time, "failed_checks")
                       ? styled(arena, colour, "1;31", "; of a kernel that FAILED its checks")
                       : "");
    text_add(text, "\n");
    for (size_t i = 0, shown = 0; i < COUNT(rates); i++) {
        double rate = json_get_number(time, rates[i].key),
               peak = json_get_number(json_object_get(result, "peak"), rates[i].key);
        if (!json_object_get(time, rates[i].key))
            continue;
        start_row(text, shown++ ? "" : "rate");
        text_add(text, format_rate(arena, rate, rates[i].unit));
        if (peak > 0)
            text_format(text, ", %.*f%% of the measured peak of %s", rate < peak / 10, 100 * rate / peak,
                        format_rate(arena, peak, rates[i].unit));
        text_add(text, "\n");
    }
}

static const char *value_text(Arena *arena, const json_t *value) {
    if (json_is_string(value))
        return json_string_value(value);
    return number_format(arena, json_is_real(value) ? number_real(json_real_value(value))
                                                    : number_integer(json_integer_value(value)));
}

void summary_write_values(Text *text, const json_t *result) {
    size_t index;
    const json_t *row;
    json_array_foreach (json_object_get(result, "arguments"), index, row) {
        const json_t *values = json_object_get(row, "values"), *shape = json_object_get(row, "shape");
        if (!values)
            continue;
        size_t rank = json_array_size(shape), count = MIN(json_array_size(values), MOST_SHOWN_VALUES),
               line_start = text->length;
        size_t row_length = rank > 1 ? (size_t)json_integer_value(json_array_get(shape, rank - 1)) : SIZE_MAX;
        text_format(text, "%s = [", json_get_string(row, "name"));
        size_t indent = text->length - line_start;
        for (size_t i = 0; i < count; i++) {
            bool breaks = i && (i % row_length == 0 || (rank < 2 && text->length - line_start > LINE_WIDTH));
            line_start = breaks ? text->length + 2 : line_start;
            text_format(text, "%s%*s%s",
                        breaks ? ",\n"
                        : i    ? ", "
                               : "",
                        breaks ? (int)indent : 0, "", value_text(text->arena, json_array_get(values, i)));
        }
        json_int_t rest = json_get_integer(row, "count") - (json_int_t)count;
        text_add(text, rest > 0 ? arena_format(text->arena, ", ... %lld more]\n", rest) : "]\n");
    }
}

void summary_write(Text *text, const json_t *result, bool colour) {
    const json_t *device = json_object_get(result, "device");
    if (!json_get_string(result, "kernel") || !json_is_object(device))
        return;
    text_format(text, "%s on %s (%s)\n", styled(text->arena, colour, "1", json_get_string(result, "kernel")),
                json_get_string(device, "name"), json_get_string(device, "route"));
    write_launches(text, result);
    write_buffers(text, result);
    if (!json_object_get(result, "error"))
        write_verdict(text, result, colour);
    summary_write_time(text, result, colour);
    summary_write_values(text, result);
}

const char *finding_text(Arena *arena, const json_t *finding) {
    Text text = {.arena = arena};
    text_add(&text, replace_all(arena, json_get_string(finding, "message"), "\n", "\n  "));
    Strings picture = json_to_strings(arena, json_object_get(finding, "picture"));
    if (picture.count)
        text_format(&text, "\n  where (# all, + some, . none):\n    %s", strings_join(arena, picture, "\n    "));
    return text_string(&text);
}
