#include "report/explanation.h"

#include <math.h>
#include <string.h>

#include "base/file.h"
#include "report/rows.h"
#include "report/verdict.h"

enum { MOST_NAME_BYTES = 60, MOST_CAUSES = 3, MOST_OTHER_LINES = 4, MOST_STEPS = 6, MOST_FUSIONS = 3, MOST_STALLS = 3 };

/* A count has changed if it moves by this factor. */
#define NOTABLE_CHANGE 1.1

const char *format_count(Arena *arena, double count) {
    static const char *const prefixes[] = {"", " k", " M", " G", " T", " P"};
    size_t power = 0;
    for (; count >= 999.5 && power + 1 < COUNT(prefixes); power++)
        count /= 1000;
    return arena_format(arena, "%.3g%s", count, prefixes[power]);
}

static const char *shortened(Arena *arena, const char *name) {
    return name && strlen(name) > MOST_NAME_BYTES ? arena_format(arena, "%.*s...", MOST_NAME_BYTES, name) : name;
}

static const char *duration_of(Arena *arena, const json_t *object, const char *key) {
    return format_duration(arena, json_get_number(object, key));
}

const char *explanation_title(Arena *arena, const json_t *explanation) {
    const char *kernel = shortened(arena, json_get_string(explanation, "kernel")),
               *gpu = json_get_string(explanation, "gpu");
    size_t steps = json_array_size(json_object_get(explanation, "steps"));
    if (steps || !kernel)
        kernel = arena_format(arena, "%zu steps", steps);

    if (!gpu)
        return kernel;
    return arena_format(arena, json_get_bool(explanation, "measured") ? "%s on %s" : "%s, projected for an %s", kernel,
                        gpu);
}

const char *explanation_check(Arena *arena, const json_t *explanation, bool colour) {
    const char *reason = json_get_string(explanation, "not_checked");
    if (reason)
        return arena_format(arena, "%s: %s", styled(arena, colour, "33", "not run"), reason);

    Text label = {.arena = arena}, verdict = {.arena = arena};
    start_row(&label, "");
    summary_write_verdict(&verdict, json_object_get(explanation, "result"), colour);
    const char *first_row = text_string(&verdict) + label.length;
    return arena_copy(arena, first_row, strcspn(first_row, "\n"));
}

const char *explanation_time(Arena *arena, const json_t *explanation) {
    Text text = {.arena = arena};
    if (!json_get_number(explanation, "time_ns"))
        text_add(&text, "not known");
    else
        text_format(&text, "%s%s", json_get_bool(explanation, "measured") ? "" : "about ",
                    duration_of(arena, explanation, "time_ns"));

    if (json_get_integer(explanation, "repeat"))
        text_format(&text, " for each of %lld passes", json_get_integer(explanation, "repeat"));
    if (json_get_number(explanation, "gaps_ns"))
        text_format(&text, ", of which the GPU idles for %s between steps", duration_of(arena, explanation, "gaps_ns"));

    const json_t *work = json_object_get(explanation, "work");
    if (!work)
        return text_string(&text);

    double flops = json_get_number(work, "flops");
    text_format(&text, "; its %s", format_bytes(arena, (uint64_t)json_get_integer(work, "bytes")));
    if (flops)
        text_format(&text, " and %s%sFLOP (%s)", format_count(arena, flops), flops < 999.5 ? " " : "",
                    json_get_string(work, "arithmetic"));
    text_format(&text, " need at least %s", duration_of(arena, explanation, "least_ns"));
    return text_string(&text);
}

const char *explanation_limit(Arena *arena, const json_t *explanation) {
    const char *name = json_get_string(explanation, "limit_name"), *busiest = json_get_string(explanation, "busiest");
    double percent = 100 * json_get_number(explanation, "busiest_share");
    if (!busiest || !percent || equal(json_get_string(explanation, "limit"), "launch"))
        return name;
    if (equal(name, busiest))
        return arena_format(arena, "%s, at %.0f%% of its peak", name, percent);
    return arena_format(arena, "%s; the busiest unit (%s) is at %.0f%% of its peak", name, busiest, percent);
}

const char *explanation_conclusion(const json_t *explanation) {
    if (!json_get_string(explanation, "limit"))
        return "the kernel is wrong; put that right first, or ask with --time-anyway";
    if (json_array_size(json_object_get(explanation, "causes")))
        return NULL;

    if (!json_get_bool(explanation, "nothing_to_gain"))
        return json_array_size(json_object_get(explanation, "fusions")) ? NULL : "no cause was found";
    if (equal(json_get_string(explanation, "limit"), "launch"))
        return "nothing to gain here, but by doing more in each launch";
    return "nothing to gain here";
}

static const char *cause_place(Arena *arena, const json_t *cause) {
    const char *file = path_name(json_get_string(cause, "file"));
    json_int_t line = json_get_integer(cause, "line");
    const char *place = line ? arena_format(arena, "%s:%lld", file, line) : file;

    const json_t *others = json_object_get(cause, "other_lines");
    if (json_array_size(others) > MOST_OTHER_LINES)
        return arena_format(arena, "%s (and %zu more lines)", place, json_array_size(others));
    return others ? arena_format(arena, "%s (and %s)", place, format_axes(arena, others, ", ", false)) : place;
}

const char *cause_heading(Arena *arena, const json_t *cause, bool is_first) {
    const char *heading = arena_format(arena, "%s: %s", cause_place(arena, cause), json_get_string(cause, "kind"));
    double gain = json_get_number(cause, "gain");
    if (!gain)
        return heading;
    return arena_format(arena, "%s, %s to %.*f times as fast", heading, is_first ? "up" : "then up",
                        (gain < 2) + (gain < 10), gain);
}

static const json_t *step_numbered(const json_t *explanation, const json_t *number) {
    size_t index;
    const json_t *step;
    json_array_foreach (json_object_get(explanation, "steps"), index, step)
        if (json_equal(json_object_get(step, "step"), number))
            return step;
    return NULL;
}

const char *fusion_text(Arena *arena, const json_t *explanation, const json_t *fusion) {
    const char *names[2];
    for (size_t i = 0; i < 2; i++) {
        const json_t *step = step_numbered(explanation, json_array_get(json_object_get(fusion, "steps"), i));
        names[i] = arena_format(arena, "%lld (%s)", json_get_integer(step, "step"),
                                shortened(arena, json_get_string(step, "name")));
    }
    return arena_format(arena, "steps %s and %s, to save up to %s: %s", names[0], names[1],
                        duration_of(arena, fusion, "saved_ns"), json_get_string(fusion, "reason"));
}

const char *stalls_text(Arena *arena, const json_t *stalls) {
    json_t *rest = json_keep(arena, json_deep_copy(stalls)), *share;
    Strings parts = {0};
    while (parts.count < MOST_STALLS && json_object_size(rest)) {
        const char *reason, *largest = NULL;
        json_object_foreach (rest, reason, share)
            if (!largest || json_number_value(share) > json_get_number(rest, largest))
                largest = reason;

        LIST_PUSH(arena, parts,
                  arena_format(arena, "%s %.0f%%", replace_all(arena, largest, "_", " "),
                               100 * json_get_number(rest, largest)));
        json_object_del(rest, largest);
    }
    return arena_format(arena, "%s (by ncu)", strings_join(arena, parts, ", "));
}

/* The text */

static void write_row(Text *text, const char *label, const char *content) {
    start_row(text, label);
    text_format(text, "%s\n", content);
}

static void write_rest(Text *text, size_t count, size_t shown, const char *things) {
    if (count > shown)
        write_row(text, "",
                  arena_format(text->arena, "and %zu smaller %s, which --json and --html list", count - shown, things));
}

static void write_steps(Text *text, const json_t *explanation) {
    Arena *arena = text->arena;
    const json_t *steps = json_object_get(explanation, "steps"), *fusions = json_object_get(explanation, "fusions");
    const json_t *step, *longest_gap = NULL;
    double total_ns = json_get_number(explanation, "time_ns");

    size_t index;
    json_array_foreach (steps, index, step) {
        if (json_get_number(step, "gap_ns") > json_get_number(longest_gap, "gap_ns"))
            longest_gap = step;
        if (index >= MOST_STEPS)
            continue;

        start_row(text, arena_format(arena, "step %lld", json_get_integer(step, "step")));
        text_format(text, "%3.0f%%, %s: %s; %s\n", 100 * json_get_number(step, "time_ns") / total_ns,
                    duration_of(arena, step, "time_ns"), shortened(arena, json_get_string(step, "name")),
                    explanation_limit(arena, step));
    }
    write_rest(text, json_array_size(steps), MOST_STEPS, "steps");

    if (longest_gap)
        write_row(text, "gaps",
                  arena_format(arena, "%3.0f%%; the longest is %s, before step %lld",
                               100 * json_get_number(explanation, "gaps_ns") / total_ns,
                               duration_of(arena, longest_gap, "gap_ns"), json_get_integer(longest_gap, "step")));

    for (index = 0; index < MIN(json_array_size(fusions), MOST_FUSIONS); index++)
        write_row(text, index ? "" : "fuse", fusion_text(arena, explanation, json_array_get(fusions, index)));
    write_rest(text, json_array_size(fusions), MOST_FUSIONS, "fusions");
}

static void write_causes(Text *text, const json_t *causes, bool colour) {
    Arena *arena = text->arena;
    for (size_t i = 0; i < MIN(json_array_size(causes), MOST_CAUSES); i++) {
        const json_t *cause = json_array_get(causes, i);
        start_row(text, arena_format(arena, "cause %zu", i + 1));
        text_format(text, "%s: %s\n", styled(arena, colour, "1", cause_heading(arena, cause, i == 0)),
                    json_get_string(cause, "evidence"));
        write_row(text, "  change", json_get_string(cause, "advice"));
    }
    write_rest(text, json_array_size(causes), MOST_CAUSES, "causes");
}

void explanation_write(Text *text, const json_t *explanation, bool colour) {
    Arena *arena = text->arena;
    const char *status = json_get_string(explanation, "status");
    if (!equal(status, status_name(STATUS_OK)) && !equal(status, status_name(STATUS_CHECK_FAILED)))
        return;

    text_format(text, "%s\n", styled(arena, colour, "1", explanation_title(arena, explanation)));
    write_row(text, "check", explanation_check(arena, explanation, colour));
    if (json_get_string(explanation, "limit"))
        write_row(text, "time", explanation_time(arena, explanation));
    if (json_object_get(explanation, "steps"))
        write_steps(text, explanation);
    else if (json_get_string(explanation, "limit"))
        write_row(text, "limit", explanation_limit(arena, explanation));
    if (json_object_get(explanation, "stalls"))
        write_row(text, "stalls", stalls_text(arena, json_object_get(explanation, "stalls")));

    write_causes(text, json_object_get(explanation, "causes"), colour);
    if (explanation_conclusion(explanation))
        write_row(text, "", explanation_conclusion(explanation));

    Strings missing = json_to_strings(arena, json_object_get(explanation, "missing"));
    LIST_EACH (sentence, missing)
        write_row(text, "missing", *sentence);
}

/* Two explanations */

static double total_of(const json_t *explanation, const char *group, const char *key) {
    double total = json_get_number(json_object_get(explanation, group), key);
    size_t index;
    const json_t *step;
    json_array_foreach (json_object_get(explanation, "steps"), index, step)
        total += json_get_number(json_object_get(step, group), key);
    return total;
}

static void add_count_changes(Arena *arena, const json_t *a, const json_t *b, Strings *changes) {
    static const struct {
        const char *group, *key, *name;
    } figures[] = {
        {"work", "bytes", "bytes needed"},
        {"work", "flops", "floating-point operations"},
        {"counts", "instructions", "instructions of warps"},
        {"counts", "load_sectors", "sectors loaded"},
        {"counts", "store_sectors", "sectors stored"},
        {"counts", "shared_cycles", "cycles of shared memory"},
        {"counts", "bank_conflicts", "bank conflicts"},
        {"counts", "local_accesses", "accesses to local arrays"},
    };

    for (size_t i = 0; i < COUNT(figures); i++) {
        double before = total_of(a, figures[i].group, figures[i].key),
               after = total_of(b, figures[i].group, figures[i].key);
        if (fmax(before, after) > NOTABLE_CHANGE * fmin(before, after))
            LIST_PUSH(arena, *changes,
                      arena_format(arena, "%s: from %s to %s", figures[i].name, format_count(arena, before),
                                   format_count(arena, after)));
    }
}

static bool has_kind(const json_t *explanation, const json_t *kind) {
    size_t index;
    const json_t *cause;
    json_array_foreach (json_object_get(explanation, "causes"), index, cause)
        if (json_equal(json_object_get(cause, "kind"), kind))
            return true;
    return false;
}

/* Lines move when a source is edited, so causes are matched by their kind. */
static void add_cause_changes(Arena *arena, const json_t *own, const json_t *other, const char *label_if_alone,
                              const char *label_if_shared, Strings *changes) {
    size_t index;
    const json_t *cause;
    json_array_foreach (json_object_get(own, "causes"), index, cause) {
        const char *label = has_kind(other, json_object_get(cause, "kind")) ? label_if_shared : label_if_alone;
        if (label)
            LIST_PUSH(arena, *changes,
                      arena_format(arena, "%s: %s at %s: %s", label, json_get_string(cause, "kind"),
                                   cause_place(arena, cause), json_get_string(cause, "evidence")));
    }
}

Strings explanation_changes(Arena *arena, const json_t *a, const json_t *b) {
    Strings changes = {0};
    if (!json_get_bool(b, "measured"))
        LIST_PUSH(arena, changes,
                  arena_format(arena, "projected for an %s: from about %s to about %s", json_get_string(b, "gpu"),
                               duration_of(arena, a, "time_ns"), duration_of(arena, b, "time_ns")));
    LIST_PUSH(arena, changes, arena_format(arena, "limit of A: %s", explanation_limit(arena, a)));
    LIST_PUSH(arena, changes, arena_format(arena, "limit of B: %s", explanation_limit(arena, b)));

    /* A count that one side lacks is no change. */
    if (total_of(a, "counts", "blocks") && total_of(b, "counts", "blocks")) {
        add_count_changes(arena, a, b, &changes);
        add_cause_changes(arena, a, b, "gone in B", NULL, &changes);
        add_cause_changes(arena, b, a, "new in B", "still in B", &changes);
    } else {
        LIST_PUSH(arena, changes, "causes are not compared, since one side has no code that could be counted");
    }

    if (json_get_bool(b, "nothing_to_gain"))
        LIST_PUSH(arena, changes, "B has nothing more to gain");
    return changes;
}
