#include "report/steps.h"

#include <stdlib.h>
#include <string.h>

#include "report/rows.h"

enum { MOST_LISTED_STEPS = 12, MOST_LISTED_GROUPS = 10, MOST_NAME_LENGTH = 70 };

static const char *format_size(Arena *arena, json_int_t size_bytes) {
    return format_bytes(arena, (uint64_t)size_bytes);
}

static void write_usage(Text *text, const json_t *launch) {
    Arena *arena = text->arena;
    Strings parts = {0};
    json_int_t registers = json_get_integer(launch, "registers"), local_bytes = json_get_integer(launch, "local_bytes");
    if (registers > 0) {
        LIST_PUSH(arena, parts, arena_format(arena, "%lld registers", registers));
        if (local_bytes)
            LIST_PUSH(arena, parts, arena_format(arena, "%s of spills and stack", format_size(arena, local_bytes)));
        else if (json_object_get(launch, "local_bytes"))
            LIST_PUSH(arena, parts, "no spills");
    }

    json_int_t shared_bytes =
        json_get_integer(launch, "shared_bytes") + json_get_integer(launch, "static_shared_bytes");
    if (shared_bytes)
        LIST_PUSH(arena, parts, arena_format(arena, "%s shared memory", format_size(arena, shared_bytes)));
    else if (registers > 0)
        LIST_PUSH(arena, parts, "no shared memory");

    if (json_object_get(launch, "occupancy"))
        LIST_PUSH(arena, parts,
                  arena_format(arena, "occupancy %.0f%% (limited by %s)", 100 * json_get_number(launch, "occupancy"),
                               json_get_string(launch, "limited_by")));
    if (!parts.count)
        return;

    start_row(text, "");
    text_format(text, "%s\n", strings_join(arena, parts, ", "));
}

static void write_launch(Text *text, const json_t *launch, bool is_one_of_several) {
    Arena *arena = text->arena;
    start_row(text, "launch");
    if (is_one_of_several)
        text_format(text, "%s: ", json_get_string(launch, "kernel"));

    text_format(text, "grid %s, block %s", format_axes(arena, json_object_get(launch, "grid"), "x", true),
                format_axes(arena, json_object_get(launch, "block"), "x", true));
    if (json_object_get(launch, "cluster"))
        text_format(text, ", cluster %s", format_axes(arena, json_object_get(launch, "cluster"), "x", true));
}

static void write_step(Text *text, const json_t *step, bool is_one_of_several, bool is_timed) {
    Arena *arena = text->arena;
    const json_t *copy = json_object_get(step, "copy"), *fill = json_object_get(step, "fill");
    if (copy) {
        start_row(text, "copy");
        text_format(text, "%s to %s, %s", json_get_string(copy, "from"), json_get_string(copy, "to"),
                    format_size(arena, json_get_integer(copy, "bytes")));
    } else if (fill) {
        start_row(text, "fill");
        text_format(text, "%s, %s", json_get_string(fill, "to"), format_size(arena, json_get_integer(fill, "bytes")));
    } else if (json_object_get(step, "grid")) {
        write_launch(text, step, is_one_of_several);
    } else if (is_one_of_several) {
        start_row(text, "host");
        text_add(text, json_get_string(step, "kernel"));
    } else {
        return;
    }

    if (json_object_get(step, "queue"))
        text_format(text, ", queue %lld", json_get_integer(step, "queue"));
    if (is_timed && json_object_get(step, "median_ns"))
        text_format(text, ", %s", format_duration(arena, json_get_number(step, "median_ns")));
    text_add(text, "\n");
    write_usage(text, step);
}

/* The launches of one kernel, or all of the copies, or all of the fills. */
typedef struct {
    const char *name;
    size_t count;
    double total_ns;
} StepGroup;

typedef LIST(StepGroup) StepGroups;

static int compare_groups(const void *first, const void *second) {
    const StepGroup *a = first, *b = second;
    if (a->total_ns != b->total_ns)
        return a->total_ns < b->total_ns ? 1 : -1;
    return (a->count < b->count) - (a->count > b->count);
}

static StepGroups group_steps(Arena *arena, const json_t *steps) {
    StepGroups groups = {0};
    size_t index;
    const json_t *step;
    json_array_foreach (steps, index, step) {
        const char *name = json_get_string(step, "kernel");
        if (!name)
            name = json_object_get(step, "copy") ? "copies" : "fills";

        size_t at = 0;
        while (at < groups.count && !equal(groups.items[at].name, name))
            at++;
        if (at == groups.count)
            LIST_PUSH(arena, groups, (StepGroup){name});

        groups.items[at].count++;
        groups.items[at].total_ns += json_get_number(step, "median_ns");
    }

    qsort(groups.items, groups.count, sizeof(StepGroup), compare_groups);
    return groups;
}

static void write_groups(Text *text, const json_t *steps, bool is_timed) {
    StepGroups groups = group_steps(text->arena, steps);
    start_row(text, "steps");
    text_format(text, "%zu; --json lists each one\n", json_array_size(steps));

    if (groups.count > MOST_LISTED_GROUPS) {
        StepGroup *rest = &groups.items[MOST_LISTED_GROUPS - 1];
        for (size_t i = MOST_LISTED_GROUPS; i < groups.count; i++) {
            rest->count += groups.items[i].count;
            rest->total_ns += groups.items[i].total_ns;
        }
        rest->name = arena_format(text->arena, "%zu others", groups.count - MOST_LISTED_GROUPS + 1);
        groups.count = MOST_LISTED_GROUPS;
    }

    LIST_EACH (group, groups) {
        start_row(text, "");
        if (is_timed && group->total_ns)
            text_format(text, "%s in ", format_duration(text->arena, group->total_ns));
        text_format(text, "%zu x %.*s%s\n", group->count, MOST_NAME_LENGTH, group->name,
                    strlen(group->name) > MOST_NAME_LENGTH ? "..." : "");
    }
}

static void write_gaps(Text *text, const json_t *steps) {
    double total_ns = 0, longest_ns = 0;
    size_t index, longest_index = 0;
    const json_t *step;
    json_array_foreach (steps, index, step) {
        double gap_ns = json_get_number(step, "gap_ns");
        total_ns += gap_ns;
        if (gap_ns > longest_ns) {
            longest_ns = gap_ns;
            longest_index = index;
        }
    }
    if (!total_ns)
        return;

    start_row(text, "gaps");
    text_format(text, "%s idle between steps; the longest is %s, before step %zu of %zu\n",
                format_duration(text->arena, total_ns), format_duration(text->arena, longest_ns), longest_index + 1,
                json_array_size(steps));
}

void summary_write_steps(Text *text, const json_t *result) {
    const json_t *steps = json_object_get(result, "launches");
    size_t count = json_array_size(steps);
    bool is_timed = json_object_get(result, "time");

    if (count > MOST_LISTED_STEPS)
        write_groups(text, steps, is_timed);
    else
        for (size_t i = 0; i < count; i++)
            write_step(text, json_array_get(steps, i), count > 1, is_timed);
    if (count > 1 && is_timed)
        write_gaps(text, steps);

    if (json_object_get(result, "repeat")) {
        start_row(text, "repeat");
        text_format(text, "%lld times\n", json_get_integer(result, "repeat"));
    }
}
