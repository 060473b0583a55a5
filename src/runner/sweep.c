#include "runner/sweep.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/expr.h"

enum { MOST_STEPS_TO_MEET = 1024, FALLBACK_SIZE = 1024 };

typedef LIST(uint64_t) Sizes;

/* The sweep of one name. */
typedef struct {
    Arena *arena;
    Runner *runner;
    const SweepRequest *request;
    Case subject;
    const char *map, *name;
    json_t *record;
} Sweep;

static int compare_sizes(const void *a, const void *b) {
    uint64_t first = *(const uint64_t *)a, second = *(const uint64_t *)b;
    return (first > second) - (first < second);
}

static void add_around(Arena *arena, Sizes *sizes, uint64_t tile) {
    for (uint64_t size = tile - 1; tile > 1 && size <= tile + 1; size++)
        LIST_PUSH(arena, *sizes, size);
}

static void add_macro_sizes(Arena *arena, Sizes *sizes, const Case *subject) {
    const char *name;
    json_t *value;
    json_object_foreach (case_get(subject, "defines"), name, value) {
        uint64_t tile;
        Error ignored; /* a macro that is not a number is not a tile */
        if (json_is_string(value) && expr_count(json_string_value(value), NULL, &tile, &ignored))
            add_around(arena, sizes, tile);
    }
}

/* They go no further than one past the case's own size or its block, so that the sweep is as quick as the case. */
static Sizes awkward_sizes(Arena *arena, const Case *subject, const json_t *planned, uint64_t own_size) {
    static const uint64_t primes[] = {1, 2, 3, 5, 7, 13, 17, 97, 251, 509, 1021, 4099, 65537, 1048583};
    Sizes sizes = {0};
    for (size_t i = 0; i < COUNT(primes); i++)
        LIST_PUSH(arena, sizes, primes[i]);
    for (uint64_t tile = 32; tile <= 2048; tile *= 2)
        add_around(arena, &sizes, tile);
    add_macro_sizes(arena, &sizes, subject);
    add_around(arena, &sizes, own_size);

    uint64_t largest = MAX(own_size, 32);
    size_t launch_index, axis;
    json_t *launch, *extent;
    json_array_foreach (json_object_get(planned, "launches"), launch_index, launch)
        json_array_foreach (json_object_get(launch, "block"), axis, extent) {
            uint64_t threads = (uint64_t)json_integer_value(extent);
            add_around(arena, &sizes, threads);
            add_around(arena, &sizes, 2 * threads);
            largest = MAX(largest, threads);
        }

    qsort(sizes.items, sizes.count, sizeof(uint64_t), compare_sizes);
    while (sizes.items[sizes.count - 1] > largest + 1)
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

static uint64_t own_value(const Sweep *sweep, const json_t *planned) {
    size_t index;
    const json_t *row;
    json_array_foreach (json_object_get(planned, "arguments"), index, row)
        if (equal(json_get_string(row, "name"), sweep->name))
            return (uint64_t)MAX(json_get_integer(row, "value"), 0);

    uint64_t value;
    Error ignored;
    const char *text = json_get_string(case_get(&sweep->subject, sweep->map), sweep->name);
    return text && expr_count(text, NULL, &value, &ignored) ? value : FALLBACK_SIZE;
}

static void free_arena(void *arena) {
    arena_free(arena);
}

/* Returns whether the size failed. One that the case cannot be run at, such as for a file's length, is skipped. */
static bool check_size(const Sweep *sweep, Trial *trial, uint64_t size) {
    if (sweep->request->progress)
        sweep->request->progress(sweep->name, size);
    trial_check(trial, NULL);

    Status status = result_status(trial->result);
    if (status == STATUS_BAD_INPUT) {
        json_t *skip =
            json_pack("{sI so}", "size", (json_int_t)size, "reason", json_text(result_problem(trial->result)));
        json_array_append_new(json_object_get(sweep->record, "skipped"), skip);
        return false;
    }

    json_array_append_new(json_object_get(sweep->record, "tried"), json_integer((json_int_t)size));
    if (status != STATUS_OK)
        json_object_set_new(sweep->record, "smallest_failing", json_integer((json_int_t)size));
    return status != STATUS_OK;
}

/* Tries the first size from *size on that meets the case's restrictions. Returns its trial if it failed. */
static Trial *try_size(Sweep *sweep, uint64_t *size) {
    for (uint64_t end = *size + MOST_STEPS_TO_MEET; *size < end; ++*size) {
        Arena *arena = NEW(sweep->arena, Arena);
        case_set_entry(&sweep->subject, sweep->map, sweep->name, arena_format(arena, "%" PRIu64, *size));
        TrialOptions options = *sweep->request->options;
        options.may_do_nothing = true;
        Trial *trial = trial_prepare(arena, sweep->runner, &sweep->subject, &options);

        bool is_met = !json_object_get(trial->result, "unmet");
        if (is_met && check_size(sweep, trial, *size)) {
            arena_defer(sweep->arena, free_arena, arena);
            return trial;
        }

        arena_free(arena);
        if (is_met)
            break;
    }
    return NULL;
}

static Trial *try_sizes(Sweep *sweep, const json_t *planned) {
    Sizes sizes = awkward_sizes(sweep->arena, &sweep->subject, planned, own_value(sweep, planned));
    uint64_t reached = 0;
    LIST_EACH (size, sizes) {
        if (*size <= reached)
            continue;

        reached = *size;
        Trial *failed = try_size(sweep, &reached);
        if (failed)
            return failed;
    }
    return NULL;
}

static bool check_coverage(const Sweep *sweep, Error *err) {
    if (json_array_size(json_object_get(sweep->record, "tried")) >= 2)
        return true;

    fail(err, STATUS_BAD_INPUT, "--sweep %s: no other size can be run", sweep->name);
    const char *reason = json_get_string(json_array_get(json_object_get(sweep->record, "skipped"), 0), "reason");
    return reason && error_append(err, ": %s", reason);
}

bool sweep_case(Arena *arena, Runner *runner, const SweepRequest *request, SweepOutcome *outcome, Error *err) {
    *outcome = (SweepOutcome){.records = json_keep(arena, json_array())};

    TrialOptions planning = *request->options;
    planning.plan_only = true;
    Trial *planned = trial_prepare(arena, runner, request->subject, &planning);
    if (result_status(planned->result) != STATUS_OK) {
        outcome->failed = planned;
        return true;
    }

    LIST_EACH (name, request->names) {
        Sweep sweep = {arena, runner, request, case_copy(arena, request->subject), find_map(request->subject, *name),
                       *name};
        if (!sweep.map)
            return fail(err, STATUS_BAD_INPUT, "--sweep %s: the case has no argument, let or macro of that name",
                        *name);

        sweep.record = json_pack("{so s[] s[] sn}", "name", json_text(*name), "tried", "skipped", "smallest_failing");
        json_array_append_new(outcome->records, sweep.record);
        outcome->failed = try_sizes(&sweep, planned->result);
        if (outcome->failed)
            return true;
        if (!check_coverage(&sweep, err))
            return false;
    }
    return true;
}
