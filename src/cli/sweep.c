/* Checks a case at the sizes where kernels go wrong: 1, primes, and either side of a warp, a block and a tile. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/expr.h"
#include "cli/run_options.h"

enum { MOST_STEPS_TO_MEET = 1024 };

typedef LIST(uint64_t) Sizes;

static int compare_sizes(const void *a, const void *b) {
    return (*(const uint64_t *)a > *(const uint64_t *)b) - (*(const uint64_t *)a < *(const uint64_t *)b);
}

static void add_around(Arena *arena, Sizes *sizes, uint64_t tile) {
    for (uint64_t size = tile - 1; tile > 1 && size <= tile + 1; size++)
        LIST_PUSH(arena, *sizes, size);
}

/* They go no further than one past the case's own size or its block, so that the sweep is as quick as the case. */
static Sizes awkward_sizes(Arena *arena, const Case *subject, const json_t *planned, uint64_t own_size) {
    static const uint64_t primes[] = {1, 2, 3, 5, 7, 13, 17, 97, 251, 509, 1021, 4099, 65537, 1048583};
    Sizes sizes = {0};
    uint64_t most = MAX(own_size, 32), tile;
    for (size_t i = 0; i < COUNT(primes); i++)
        LIST_PUSH(arena, sizes, primes[i]);
    for (tile = 32; tile <= 2048; tile *= 2)
        add_around(arena, &sizes, tile);
    size_t index;
    json_t *value;
    json_array_foreach (json_object_get(json_array_get(json_object_get(planned, "launches"), 0), "block"), index,
                        value) {
        add_around(arena, &sizes, (uint64_t)json_integer_value(value));
        add_around(arena, &sizes, 2 * (uint64_t)json_integer_value(value));
        most = MAX(most, (uint64_t)json_integer_value(value));
    }
    const char *name;
    Error ignored; /* a macro that is no number is no tile */
    json_object_foreach (case_get(subject, "defines"), name, value)
        if (json_is_string(value) && expr_count(json_string_value(value), NULL, &tile, &ignored))
            add_around(arena, &sizes, tile);
    add_around(arena, &sizes, own_size);
    qsort(sizes.items, sizes.count, sizeof(uint64_t), compare_sizes);
    while (sizes.items[sizes.count - 1] > most + 1)
        sizes.count--;
    return sizes;
}

static const char *find_map(const Case *subject, const char *name) {
    static const char *const maps[] = {"args", "let", "defines"};
    for (size_t i = 0; i < COUNT(maps); i++)
        if (json_object_get(case_get(subject, maps[i]), name))
            return maps[i];
    return NULL;
}

static uint64_t own_value(const Case *subject, const char *map, const char *name, const json_t *planned) {
    size_t index;
    const json_t *row;
    uint64_t value = 1024;
    Error ignored;
    json_array_foreach (json_object_get(planned, "arguments"), index, row)
        if (equal(json_get_string(row, "name"), name))
            return (uint64_t)MAX(json_get_integer(row, "value"), 0);
    const char *text = json_get_string(case_get(subject, map), name);
    return text && expr_count(text, NULL, &value, &ignored) ? value : 1024;
}

static void free_arena(void *arena) {
    arena_free(arena);
}

typedef struct {
    Arena *arena;
    const Run *run;
    Runner *runner;
    Case subject;
    const char *map, *name;
    json_t *record;
} Sweep;

/* Tries the first size from *size on that meets the case's restrictions. Returns its trial if it failed. */
static Trial *try_size(Sweep *sweep, uint64_t *size) {
    for (uint64_t end = *size + MOST_STEPS_TO_MEET; *size < end; ++*size) {
        Arena *arena = NEW(sweep->arena, Arena);
        case_set_entry(&sweep->subject, sweep->map, sweep->name, arena_format(arena, "%" PRIu64, *size));
        Trial *trial = trial_prepare(arena, sweep->runner, &sweep->subject, &sweep->run->options);
        bool is_met = !json_object_get(trial->result, "unmet");
        if (is_met) {
            show_progress("checking %s=%" PRIu64, sweep->name, *size);
            trial_check(trial, NULL);
        }
        Status status = result_status(trial->result);
        if (is_met && status != STATUS_BAD_INPUT)
            json_array_append_new(json_object_get(sweep->record, "tried"), json_integer((json_int_t)*size));
        else if (is_met)
            json_array_append_new(
                json_object_get(sweep->record, "skipped"),
                json_pack("{sI so}", "size", (json_int_t)*size, "reason", json_text(result_problem(trial->result))));
        if (status != STATUS_OK && status != STATUS_BAD_INPUT) {
            json_object_set_new(sweep->record, "smallest_failing", json_integer((json_int_t)*size));
            arena_defer(sweep->arena, free_arena, arena);
            return trial;
        }
        arena_free(arena);
        if (is_met)
            break;
    }
    return NULL;
}

static bool report(const Sweep *sweep, const Trial *failed, Error *err) {
    const json_t *tried = json_object_get(sweep->record, "tried"), *skipped = json_object_get(sweep->record, "skipped");
    FILE *stream = equal(option_value(sweep->run->line, RUN_JSON), "-") ? stderr : stdout;
    const char *reason = json_get_string(json_array_get(skipped, 0), "reason");
    size_t count = json_array_size(tried);
    show_progress("%s", "");
    if (count < 2 && !failed)
        return fail(err, STATUS_BAD_INPUT, "--sweep %s: no other size can be run%s%s", sweep->name, reason ? ": " : "",
                    reason ? reason : "");
    if (failed)
        fprintf(stream, "sweep: the smallest size that fails is %s=%lld (%zu smaller passed)\n", sweep->name,
                json_get_integer(sweep->record, "smallest_failing"), count - 1);
    else
        fprintf(stream, "sweep: %zu values of %s pass, from %lld to %lld\n", count, sweep->name,
                json_integer_value(json_array_get(tried, 0)), json_integer_value(json_array_get(tried, count - 1)));
    if (reason)
        warn("--sweep skipped %zu size(s), first %s=%lld: %s", json_array_size(skipped), sweep->name,
             json_get_integer(json_array_get(skipped, 0), "size"), reason);
    return true;
}

bool run_sweep(Arena *arena, const Run *run, Runner *runner, const Case *subject, json_t *record, Trial **failed,
               Error *err) {
    TrialOptions planning = run->options;
    planning.plan_only = true;
    Trial *planned = trial_prepare(arena, runner, subject, &planning);
    Strings names = split_list(arena, strings_join(arena, option_values(arena, run->line, RUN_SWEEP), ","));
    *failed = result_status(planned->result) == STATUS_OK ? NULL : planned;
    for (size_t i = 0; !*failed && i < names.count; i++) {
        const char *name = names.items[i];
        Sweep sweep = {arena, run, runner, case_copy(arena, subject), find_map(subject, name), name};
        if (!sweep.map)
            return fail(err, STATUS_BAD_INPUT, "--sweep %s: the case has no argument, let or macro of that name",
                        sweep.name);
        sweep.record =
            json_pack("{so s[] s[] sn}", "name", json_text(sweep.name), "tried", "skipped", "smallest_failing");
        json_array_append_new(record, sweep.record);
        Sizes sizes =
            awkward_sizes(arena, subject, planned->result, own_value(subject, sweep.map, sweep.name, planned->result));
        uint64_t reached = 0;
        LIST_EACH (size, sizes)
            if (!*failed && *size > reached) {
                reached = *size;
                *failed = try_size(&sweep, &reached);
            }
        if (!report(&sweep, *failed, err))
            return false;
    }
    return true;
}
