#include "worker/check/mismatch.h"

#include <inttypes.h>

enum { PICTURE_ROWS = 16, PICTURE_COLUMNS = 64 };

typedef struct {
    uint64_t least, most, period; /* the period divides every distance between two of them */
} Spread;

typedef struct {
    size_t lane;
    uint64_t value_index;
    Word actual, expected;
    double error;
} Spot;

typedef struct {
    const Scan *scan;
    int verdict;
    uint64_t rows, columns; /* of the last two axes; leading ones are folded into the rows */
    uint64_t value_count, element_count, zero_count, nan_count;
    Spot first, worst;
    Spread elements, row_spread, column_spread;
    uint64_t cells[PICTURE_ROWS][PICTURE_COLUMNS];
    Arena *arena;
    WrongValues *listed; /* or NULL */
} Survey;

static void widen(Spread *spread, uint64_t at, bool is_first) {
    if (is_first)
        *spread = (Spread){at, at, 0};

    /* Euclid's algorithm. */
    uint64_t distance = at > spread->least ? at - spread->least : spread->least - at;
    while (distance && spread->period != 1) {
        uint64_t rest = spread->period % distance;
        spread->period = distance;
        distance = rest;
    }

    spread->least = MIN(spread->least, at);
    spread->most = MAX(spread->most, at);
}

static void note_element(Survey *survey, uint64_t element) {
    bool is_first = survey->element_count++ == 0;
    uint64_t row = element / survey->columns, column = element % survey->columns;

    widen(&survey->elements, element, is_first);
    widen(&survey->row_spread, row, is_first);
    widen(&survey->column_spread, column, is_first);
    survey->cells[row / CEIL_DIV(survey->rows, PICTURE_ROWS)][column / CEIL_DIV(survey->columns, PICTURE_COLUMNS)]++;
}

static void note_value(Survey *survey, const ScanWork *work, Spot spot) {
    double actual = lane_value(work->actual, spot.actual);
    spot.error = fabs(actual - lane_value(work->expected, spot.expected));
    spot.error = isnan(spot.error) ? INFINITY : spot.error;

    if (survey->listed)
        LIST_PUSH(survey->arena, *survey->listed, (WrongValue){spot.lane, spot.value_index, spot.error});

    survey->zero_count += actual == 0;
    survey->nan_count += isnan(actual) != 0;
    if (survey->value_count++ == 0)
        survey->first = survey->worst = spot;
    else if (spot.error > survey->worst.error)
        survey->worst = spot;
}

/* `actual` and `expected` start at the element `first`. */
static void survey_element(Survey *survey, const ScanWork *works, const char *actual, const char *expected,
                           uint64_t first, size_t element) {
    const Scan *scan = survey->scan;
    size_t width = layout_lane_width(scan->layout);
    if (is_masked_out(works[0], scan->mask.memory.handle, first + element))
        return;

    uint64_t known_count = survey->value_count;
    for (size_t lane = 0; lane < layout_lane_count(scan->layout); lane++)
        for (size_t i = element * width; i < (element + 1) * width; i++) {
            Spot spot = {lane, first * width + i, lane_load(actual, works[lane].actual, i),
                         lane_load(expected, works[lane].expected, i)};
            if (judge(works[lane], spot.actual, spot.expected) == survey->verdict)
                note_value(survey, &works[lane], spot);
        }

    if (survey->value_count > known_count)
        note_element(survey, first + element);
}

static bool survey_chunk(void *context, uint64_t first, size_t count, char *chunk, unsigned thread, Error *err) {
    Survey *survey = context;
    const Scan *scan = survey->scan;
    size_t actual_bytes = scan->layout->element_bytes, expected_bytes = scan_expected_bytes(scan);
    char *expected = chunk + ROUND_UP(count, 8) * actual_bytes;
    (void)thread;

    if (!span_read(scan->actual, first * actual_bytes, chunk, count * actual_bytes, err) ||
        !span_read(scan->expected, first * expected_bytes, expected, count * expected_bytes, err))
        return false;

    Arena arena = {0};
    ScanWork *works = NEW_ARRAY(&arena, ScanWork, layout_lane_count(scan->layout) + 1);
    for (size_t lane = 0; lane < layout_lane_count(scan->layout); lane++)
        works[lane] = scan_work(scan, lane);

    for (size_t element = 0; element < count; element++)
        survey_element(survey, works, chunk, expected, first, element);
    arena_free(&arena);
    return true;
}

static bool run_survey(Survey *survey, Error *err) {
    const Scan *scan = survey->scan;
    size_t element_bytes = scan->layout->element_bytes;
    return stream_chunks(scan->actual.device_state, scan->actual.size_bytes / element_bytes,
                         element_bytes + scan_expected_bytes(scan), true, survey_chunk, survey, err);
}

bool mismatches_list(Arena *arena, const Scan *scan, WrongValues *values, Error *err) {
    uint64_t count = scan->actual.size_bytes / scan->layout->element_bytes;
    return run_survey(&(Survey){scan, VALUE_WRONG, 1, count, .arena = arena, .listed = values}, err);
}

static const char *ordinal(Arena *arena, uint64_t number) {
    static const char *const suffixes[] = {"th", "st", "nd", "rd"};
    bool is_regular = number % 10 > 3 || number / 10 % 10 == 1;
    return arena_format(arena, "%" PRIu64 "%s", number, suffixes[is_regular ? 0 : number % 10]);
}

/* Words for the places along one axis of `extent` places, or NULL if they show no pattern. */
static const char *describe_spread(Arena *arena, Spread spread, uint64_t extent, const char *unit) {
    uint64_t span = spread.most - spread.least + 1;
    bool reaches_end = spread.most + 1 == extent;
    if (extent == 1)
        return NULL;
    if (span == 1)
        return arena_format(arena, reaches_end ? "only the last %s, %" PRIu64 : "only %s %" PRIu64, unit, spread.least);
    if (spread.period > 1 && span > 2 * spread.period)
        return arena_format(arena, "only every %s %s, from %" PRIu64, ordinal(arena, spread.period), unit,
                            spread.least);
    if (span == extent)
        return NULL;

    if (!reaches_end && spread.least)
        return arena_format(arena, "only %ss %" PRIu64 " to %" PRIu64, unit, spread.least, spread.most);
    if (4 * span <= 3 * extent)
        return arena_format(arena, "only the %s %" PRIu64 " %ss", reaches_end ? "last" : "first", span, unit);

    const char *spared = extent - span == 1 ? unit : arena_format(arena, "%" PRIu64 " %ss", extent - span, unit);
    return arena_format(arena, "not in the %s %s", reaches_end ? "first" : "last", spared);
}

static void add_part(Arena *arena, Strings *parts, const char *part) {
    if (part)
        LIST_PUSH(arena, *parts, part);
}

static const char *describe_pattern(Arena *arena, const Survey *survey, uint64_t total) {
    uint64_t count = survey->element_count, span = survey->elements.most - survey->elements.least + 1;
    Strings parts = {0};
    if (count == total && total > 1) {
        add_part(arena, &parts, "all of them");
    } else if (survey->rows > 1 && count > 1) {
        add_part(arena, &parts, describe_spread(arena, survey->row_spread, survey->rows, "row"));
        add_part(arena, &parts, describe_spread(arena, survey->column_spread, survey->columns, "column"));
    }

    /* Scattered errors have a first and a last too, but those say nothing. */
    bool is_dense = count * MAX(survey->elements.period, 1) * 4 >= span * 3;
    bool is_scattered = !is_dense && survey->elements.period <= 1 && 2 * span >= total;
    if (!parts.count && !is_scattered)
        add_part(arena, &parts, describe_spread(arena, survey->elements, total, "element"));

    if (survey->verdict == VALUE_WRONG && survey->value_count > 1) {
        if (survey->zero_count == survey->value_count)
            add_part(arena, &parts, "each is zero");
        if (survey->nan_count == survey->value_count)
            add_part(arena, &parts, "each is NaN");
    }
    return parts.count ? strings_join(arena, parts, "; ") : NULL;
}

static const char *cell_mark(uint64_t wrong_count, uint64_t size) {
    if (wrong_count == size)
        return "#";
    return wrong_count ? "+" : ".";
}

static Strings draw_picture(Arena *arena, const Survey *survey) {
    uint64_t cell_rows = CEIL_DIV(survey->rows, PICTURE_ROWS);
    uint64_t cell_columns = CEIL_DIV(survey->columns, PICTURE_COLUMNS);
    Strings lines = {0};

    for (uint64_t row = 0; row * cell_rows < survey->rows; row++) {
        Text line = {.arena = arena};
        for (uint64_t column = 0; column * cell_columns < survey->columns; column++) {
            uint64_t size = MIN(cell_rows, survey->rows - row * cell_rows) *
                            MIN(cell_columns, survey->columns - column * cell_columns);
            text_add(&line, cell_mark(survey->cells[row][column], size));
        }
        LIST_PUSH(arena, lines, text_string(&line));
    }
    return lines;
}

/* Negative where the error cannot be counted in ulps. */
static double error_in_ulps(Scalar scalar, double error, double expected) {
    if (!scalar_is_float(scalar) || !isfinite(error))
        return -1;

    int least_exponent = 2 - (1 << (scalars[scalar].exponent_bits - 1));
    int exponent = expected ? MAX(ilogb(expected), least_exponent) : least_exponent;
    double ulps = error / ldexp(1, exponent - scalars[scalar].fraction_bits);
    return isfinite(ulps) ? ulps : -1;
}

static Difference describe_spot(Arena *arena, const Buffer *buffer, const Scan *scan, Spot spot) {
    Scalar actual = scan->layout->leaves.items[spot.lane].scalar;
    Scalar expected = scan->expected_layout->leaves.items[spot.lane].scalar;

    /* Untyped bytes may be compared as another type. */
    Buffer viewed = *buffer;
    if (scan->layout->element_bytes != buffer->layout.element_bytes)
        viewed.shape.rank = 1;
    viewed.layout = *scan->layout;

    return (Difference){.index = spot.value_index / layout_lane_width(scan->layout),
                        .name = buffer_value_name(arena, &viewed, spot.lane, spot.value_index),
                        .actual = scalar_format(arena, actual, &spot.actual),
                        .expected = scalar_format(arena, expected, &spot.expected),
                        .ulps =
                            error_in_ulps(actual, spot.error, number_as_double(scalar_load(expected, &spot.expected)))};
}

bool mismatches_find(Arena *arena, const Buffer *buffer, const Scan *scan, int verdict, Mismatches *found, Error *err) {
    uint64_t total = scan->actual.size_bytes / scan->layout->element_bytes;
    uint64_t last_extent = buffer->shape.extent[buffer->shape.rank - 1];
    bool has_rows = buffer->shape.rank > 1 && total == buffer->count && total && last_extent > 1;

    Survey *survey = NEW(arena, Survey);
    survey->scan = scan;
    survey->verdict = verdict;
    survey->columns = has_rows ? last_extent : MAX(total, 1);
    survey->rows = MAX(total / survey->columns, 1);

    *found = (Mismatches){.extent = "no element", .first = {0, "?", "?", "?", -1}, .worst = {0, "?", "?", "?", -1}};
    if (!run_survey(survey, err))
        return false;
    if (!survey->element_count)
        return true;

    found->count = survey->element_count;
    found->first = describe_spot(arena, buffer, scan, survey->first);
    found->worst = describe_spot(arena, buffer, scan, survey->worst);
    found->pattern = describe_pattern(arena, survey, total);
    found->extent = arena_format(arena, "%" PRIu64 " of %" PRIu64 " elements", found->count, total);
    if (found->pattern)
        found->extent = arena_format(arena, "%s (%s)", found->extent, found->pattern);
    if (survey->rows > 1)
        found->picture = draw_picture(arena, survey);
    return true;
}

Mismatches mismatches_of_one(Arena *arena, const Buffer *buffer, const Scan *scan, const Reading *reading) {
    Spot spot = {reading->lane, reading->index, reading->actual_bits, reading->expected_bits, fabs(reading->error)};
    Difference difference = describe_spot(arena, buffer, scan, spot);
    return (Mismatches){.count = 1, .first = difference, .worst = difference, .extent = "at least one element"};
}

const char *difference_text(Arena *arena, const Difference *difference) {
    Text text = {.arena = arena};
    text_format(&text, "%s is %s, expected %s", difference->name, difference->actual, difference->expected);
    if (difference->ulps >= 0)
        text_format(&text, difference->ulps < 1e9 ? " (%.0f ulps)" : " (%.2g ulps)", difference->ulps);
    return text_string(&text);
}

const char *mismatches_text(Arena *arena, const Mismatches *found, Tolerance tolerance) {
    Text text = {.arena = arena};
    text_format(&text, "%s\nfirst: %s", found->extent, difference_text(arena, &found->first));
    if (!equal(found->worst.name, found->first.name))
        text_format(&text, "\nworst: %s", difference_text(arena, &found->worst));
    if (tolerance.rtol || tolerance.atol)
        text_format(&text, "\nallowed: %.3g + %.3g * |expected|", tolerance.atol, tolerance.rtol);
    return text_string(&text);
}

static json_t *difference_json(const Difference *difference) {
    return json_pack("{sI so ss ss so}", "index", (json_int_t)difference->index, "element", json_text(difference->name),
                     "actual", difference->actual, "expected", difference->expected, "ulps",
                     difference->ulps < 0 ? json_null() : json_real(difference->ulps));
}

void mismatches_attach(json_t *finding, const Mismatches *found) {
    if (!finding || !found->count)
        return;

    json_object_update_new(finding, json_pack("{sI so so so}", "count", (json_int_t)found->count, "first",
                                              difference_json(&found->first), "worst", difference_json(&found->worst),
                                              "pattern", json_text(found->pattern)));
    if (found->picture.count)
        json_object_set_new(finding, "picture", json_strings(found->picture));
}
