#include "report/verdict.h"

#include <math.h>
#include <string.h>

#include "report/rows.h"

static Strings failed_checks(Arena *arena, const json_t *result) {
    Strings failures = {0};
    size_t index;
    const json_t *finding;
    json_array_foreach (json_object_get(result, "findings"), index, finding) {
        const char *kind = json_get_string(finding, "kind"), *argument = json_get_string(finding, "argument");
        if (equal(json_get_string(finding, "severity"), "error"))
            LIST_PUSH(arena, failures, argument ? arena_format(arena, "%s in %s", kind, argument) : kind);
    }
    return failures;
}

/* The buffer of floats with the fewest bits that agree, or NULL. */
static const json_t *least_accurate(const json_t *result) {
    const json_t *worst = NULL;
    const char *name;
    json_t *accuracy;
    json_object_foreach (json_object_get(result, "accuracy"), name, accuracy) {
        bool is_worse = json_get_number(accuracy, "relative_error") > json_get_number(worst, "relative_error");
        if (json_object_get(accuracy, "bits") && is_worse)
            worst = accuracy;
    }
    return worst;
}

static void write_agreement(Text *text, const json_t *result) {
    double max_error = 0;
    const char *name;
    json_t *accuracy;
    json_object_foreach (json_object_get(result, "accuracy"), name, accuracy)
        max_error = fmax(max_error, json_get_number(accuracy, "max_error"));

    if (max_error > 0)
        text_format(text, ", largest error %.2g", max_error);
    else if (json_object_size(json_object_get(result, "accuracy")))
        text_add(text, " exactly");
}

static void write_bits(Text *text, const json_t *result) {
    const json_t *worst = least_accurate(result);
    if (!worst)
        return;

    start_row(text, "");
    text_format(text, "%lld of %lld bits agree; the overall error is %.2g\n", json_get_integer(worst, "bits"),
                json_get_integer(worst, "type_bits"), json_get_number(worst, "relative_error"));
}

static void write_exceptions(Text *text, json_t *accuracy) {
    const char *name;
    const json_t *of_buffer;
    json_object_foreach (accuracy, name, of_buffer) {
        json_int_t allowed = json_get_integer(of_buffer, "mismatches");
        if (allowed) {
            start_row(text, "");
            text_format(text, "'%s' differs in %lld value%s, as --max-mismatch allows\n", name, allowed,
                        allowed == 1 ? "" : "s");
        }

        json_int_t count = json_get_integer(of_buffer, "on_edges");
        if (!count)
            continue;

        start_row(text, "");
        text_format(text, "'%s' differs in %lld value%s where the result jumps, and rounding picks the side\n", name,
                    count, count == 1 ? "" : "s");
    }
}

static const char *joined(Arena *arena, const json_t *list) {
    return strings_join(arena, json_to_strings(arena, list), ", ");
}

/* What a pass rests on. */
static void write_draws(Text *text, const json_t *checks) {
    const json_t *draws = json_object_get(checks, "draws"), *late = json_object_get(checks, "draws_over_budget");
    const json_t *unanswered = json_object_get(checks, "draws_unanswered");
    if (!checks)
        return;

    start_row(text, "");
    if (equal(json_get_string(checks, "level"), "quick"))
        text_add(text, "quick checks, on the case's own inputs only");
    else if (draws)
        text_format(text, "also on other inputs: %s", joined(text->arena, draws));
    else
        text_add(text, "on the case's own inputs only");

    if (json_get_bool(checks, "warp_delays"))
        text_add(text, "; also with warps delayed");
    if (late)
        text_format(text, "; %zu more left out for time (--check-budget)", json_array_size(late));
    if (unanswered)
        text_format(text, "; the reference has no answer for %s", joined(text->arena, unanswered));
    text_add(text, "\n");
}

static void write_race_coverage(Text *text, const json_t *races) {
    json_int_t traced = json_get_integer(races, "blocks"), launched = json_get_integer(races, "of_blocks");
    if (!races)
        return;

    start_row(text, "");
    if (json_get_bool(races, "complete"))
        text_add(text, "no race in any block\n");
    else
        text_format(text, "no race in the part that was traced, of %lld of %lld blocks\n", traced, launched);
}

static void write_untraced(Text *text, const json_t *reasons) {
    size_t index;
    const json_t *reason;
    json_array_foreach (reasons, index, reason) {
        start_row(text, "");
        text_format(text, "races were not looked for in %s\n", json_string_value(reason));
    }
}

static void write_smallest_failure(Text *text, const json_t *smallest) {
    const char *name, *separator = "also fails with ";
    json_t *size;
    start_row(text, "");
    json_object_foreach (json_object_get(smallest, "sizes"), name, size) {
        text_format(text, "%s%s=%lld", separator, name, json_integer_value(size));
        separator = ", ";
    }
    text_format(text, "%ssaved as %s\n", json_object_size(json_object_get(smallest, "sizes")) ? "; " : "",
                json_get_string(smallest, "case"));
}

void summary_write_notes(Text *text, const json_t *result) {
    size_t index;
    const json_t *note;
    json_array_foreach (json_object_get(result, "notes"), index, note) {
        start_row(text, "note");
        text_format(text, "%s\n", json_string_value(note));
    }

    const char *beyond = json_get_string(json_object_get(result, "checks"), "beyond_ranges");
    if (beyond) {
        start_row(text, "note");
        text_format(text, "no failure, since it is outside the case: %.*s\n", (int)strcspn(beyond, "\n"), beyond);
    }
}

void summary_write_verdict(Text *text, const json_t *result, bool colour) {
    Arena *arena = text->arena;
    Strings failures = failed_checks(arena, result);
    Strings against = json_to_strings(arena, json_object_get(result, "checked_against"));
    size_t warning_count = json_array_size(json_object_get(result, "findings")) - failures.count;
    bool has_passed = !failures.count && against.count;

    start_row(text, "check");
    if (failures.count) {
        text_format(text, "%s: %s", styled(arena, colour, "1;31", "FAILED"), strings_join(arena, failures, ", "));
    } else if (has_passed) {
        text_format(text, "%s: agrees with %s", styled(arena, colour, "1;32", "passed"),
                    strings_join(arena, against, " and "));
        write_agreement(text, result);
    } else {
        text_format(text, "%s (--reference or --expect does that)", styled(arena, colour, "33", "values not checked"));
    }
    if (warning_count)
        text_format(text, "; %zu warning%s", warning_count, warning_count == 1 ? "" : "s");
    text_add(text, "\n");

    if (has_passed) {
        write_bits(text, result);
        write_exceptions(text, json_object_get(result, "accuracy"));
        write_draws(text, json_object_get(result, "checks"));
    }
    if (!failures.count)
        write_race_coverage(text, json_object_get(json_object_get(result, "checks"), "races"));
    if (!failures.count)
        write_untraced(text, json_object_get(json_object_get(result, "checks"), "not_traced"));
    if (json_object_get(result, "smallest_failure"))
        write_smallest_failure(text, json_object_get(result, "smallest_failure"));
}
