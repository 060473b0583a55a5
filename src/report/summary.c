#include "report/summary.h"

#include <math.h>
#include <string.h>

#include "base/scalar.h"
#include "report/rows.h"
#include "report/steps.h"
#include "report/verdict.h"

enum { MOST_SHOWN_VALUES = 1024, LINE_WIDTH = 110 };

const char *format_rate(Arena *arena, double per_second, const char *unit) {
    static const char *const prefixes[] = {"", "k", "M", "G", "T", "P"};
    size_t scale = 0;
    for (; per_second >= 999.5 && scale + 1 < COUNT(prefixes); scale++)
        per_second /= 1000;
    return arena_format(arena, "%.*f %s%s", per_second < 9.995 ? 2 : per_second < 99.95, per_second, prefixes[scale],
                        unit);
}

/* A captured step can have hundreds of buffers, and names of thousands of letters. */
enum { MOST_BUFFER_ROWS = 16, MOST_TITLE_BYTES = 160 };

static void write_buffers(Text *text, const json_t *result) {
    size_t index, count = 0;
    uint64_t unlisted_bytes = 0;
    const json_t *row;
    json_array_foreach (json_object_get(result, "arguments"), index, row) {
        if (!json_object_get(row, "shape"))
            continue;
        if (!json_object_get(row, "file") && ++count > MOST_BUFFER_ROWS) {
            unlisted_bytes += (uint64_t)json_get_integer(row, "bytes");
            continue;
        }

        start_row(text, json_get_string(row, "name"));
        text_format(text, "%-7s %s[%s], %s", json_get_string(row, "role"), json_get_string(row, "type"),
                    format_axes(text->arena, json_object_get(row, "shape"), ",", false),
                    format_bytes(text->arena, (uint64_t)json_get_integer(row, "bytes")));
        if (json_object_get(row, "file"))
            text_format(text, ", saved as %s", json_get_string(row, "file"));
        text_add(text, "\n");
    }

    if (count > MOST_BUFFER_ROWS) {
        start_row(text, "");
        text_format(text, "and %zu more buffers, of %s; --json lists each one\n", count - MOST_BUFFER_ROWS,
                    format_bytes(text->arena, unlisted_bytes));
    }
}

/* `limit` names the peak that applies. `excess` says what a rate far above that means. */
static void write_rate(Text *text, double rate, double peak, const char *unit, const char *limit, const char *excess) {
    text_add(text, format_rate(text->arena, rate, unit));
    if (peak > 0) {
        if (rate <= peak)
            text_format(text, ", %.*f%% of", rate < peak / 10, 100 * rate / peak);
        else
            text_add(text, rate <= 1.05 * peak ? ", at" : ", above");

        text_format(text, " the measured peak of %s", format_rate(text->arena, peak, unit));
        if (limit)
            text_format(text, " (%s)", limit);
        if (rate > 1.05 * peak)
            text_format(text, ": %s", excess);
    }
    text_add(text, "\n");
}

static void write_rates(Text *text, const json_t *result) {
    const json_t *time = json_object_get(result, "time"), *peak = json_object_get(result, "peak");
    bool has_bytes = json_object_get(time, "bytes_per_second");
    if (has_bytes) {
        start_row(text, "rate");
        write_rate(text, json_get_number(time, "bytes_per_second"), json_get_number(peak, "bytes_per_second"), "B/s",
                   json_get_string(peak, "level"), "a nearer cache serves some of these bytes");
    }
    if (json_object_get(time, "flops_per_second")) {
        start_row(text, has_bytes ? "" : "rate");
        write_rate(text, json_get_number(time, "flops_per_second"), json_get_number(peak, "flops_per_second"), "FLOP/s",
                   json_get_string(peak, "arithmetic"), "it uses faster arithmetic, or does less of it");
    }
}

void summary_write_time(Text *text, const json_t *result, bool colour) {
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
    if (!json_get_bool(time, "stable"))
        text_add(text, "; did not settle");
    if (json_get_bool(time, "failed_checks"))
        text_add(text, styled(arena, colour, "1;31", "; of a kernel that FAILED its checks"));
    text_add(text, "\n");

    write_rates(text, result);
}

static const char *value_text(Arena *arena, const json_t *value) {
    if (json_is_string(value))
        return json_string_value(value);
    return number_format(arena, json_is_real(value) ? number_real(json_real_value(value))
                                                    : number_integer(json_integer_value(value)));
}

/* A matrix gets a line for each row, and anything else wraps. */
static void write_argument_values(Text *text, const json_t *argument) {
    const json_t *values = json_object_get(argument, "values"), *shape = json_object_get(argument, "shape");
    size_t rank = json_array_size(shape), count = MIN(json_array_size(values), MOST_SHOWN_VALUES);
    size_t row_length = rank > 1 ? (size_t)json_integer_value(json_array_get(shape, rank - 1)) : SIZE_MAX;

    size_t line_start = text->length;
    text_format(text, "%s = [", json_get_string(argument, "name"));
    int indent = (int)(text->length - line_start);

    for (size_t i = 0; i < count; i++) {
        bool is_full = rank < 2 && text->length - line_start > LINE_WIDTH;
        if (i > 0 && (i % row_length == 0 || is_full)) {
            text_add(text, ",\n");
            line_start = text->length;
            text_format(text, "%*s", indent, "");
        } else if (i > 0) {
            text_add(text, ", ");
        }
        text_add(text, value_text(text->arena, json_array_get(values, i)));
    }

    json_int_t rest = json_get_integer(argument, "count") - (json_int_t)count;
    if (rest > 0)
        text_format(text, ", ... %lld more", rest);
    text_add(text, "]\n");
}

void summary_write_values(Text *text, const json_t *result) {
    size_t index;
    const json_t *argument;
    json_array_foreach (json_object_get(result, "arguments"), index, argument)
        if (json_object_get(argument, "values"))
            write_argument_values(text, argument);
}

void summary_write(Text *text, const json_t *result, bool colour) {
    const json_t *device = json_object_get(result, "device");
    if (!json_get_string(result, "kernel") || !json_is_object(device))
        return;

    const char *title = json_get_string(result, "kernel");
    if (strlen(title) > MOST_TITLE_BYTES)
        title = arena_format(text->arena, "%.*s...", MOST_TITLE_BYTES, title);
    text_format(text, "%s on %s (%s)\n", styled(text->arena, colour, "1", title), json_get_string(device, "name"),
                json_get_string(device, "route"));
    summary_write_steps(text, result);
    write_buffers(text, result);
    if (!json_object_get(result, "error"))
        summary_write_verdict(text, result, colour);
    summary_write_notes(text, result);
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
