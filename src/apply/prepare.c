#include "apply/prepare.h"

#include <string.h>

#include "apply/probe/probe.h"

enum { LARGEST_CODE_BYTES = 1 << 30 };

/* The steps that differ between two cases: all but those that both have at their start, and at their end. */
typedef struct {
    size_t first, original_count, new_count;
} Difference;

static size_t step_count(const Case *subject) {
    return MAX(json_array_size(case_get(subject, "launches")), 1);
}

static bool have_same_code(const Case *a, const char *a_place, const Case *b, const char *b_place) {
    const char *a_name = case_text(a, a_place), *b_name = case_text(b, b_place);
    if (!a_name || !b_name)
        return false;

    Arena arena = {0};
    const char *a_path = case_path(&arena, a, a_place, a_name), *b_path = case_path(&arena, b, b_place, b_name);
    Bytes first, second;
    Error ignored; /* the check reports it */
    bool is_same = same_file(a_path, b_path);
    if (!is_same && file_read(&arena, a_path, LARGEST_CODE_BYTES, &first, &ignored) &&
        file_read(&arena, b_path, LARGEST_CODE_BYTES, &second, &ignored))
        is_same = first.size_bytes == second.size_bytes && memcmp(first.data, second.data, first.size_bytes) == 0;

    arena_free(&arena);
    return is_same;
}

/* The order among queues is the application's own business. */
static json_t *essence_of(Arena *arena, const json_t *step) {
    static const char *const ignored[] = {"source", "name", "queue", "after"};
    json_t *copy = json_keep(arena, json_copy((json_t *)step));
    for (size_t i = 0; i < COUNT(ignored); i++)
        json_object_del(copy, ignored[i]);
    return copy;
}

static bool is_same_step(Arena *arena, const Case *original, size_t original_index, const Case *edited,
                         size_t new_index) {
    const char *a = arena_format(arena, "launches/%zu", original_index),
               *b = arena_format(arena, "launches/%zu", new_index);
    if (!json_equal(essence_of(arena, case_get(original, a)), essence_of(arena, case_get(edited, b))))
        return false;

    const char *a_source = place_join(arena, a, "source");
    return !case_get(original, a_source) || have_same_code(original, a_source, edited, place_join(arena, b, "source"));
}

static Difference find_difference(Arena *arena, const Case *original, const Case *edited) {
    Difference difference = {0, step_count(original), step_count(edited)};
    if (!case_get(original, "launches") || !case_get(edited, "launches"))
        return difference;

    while (difference.original_count && difference.new_count &&
           is_same_step(arena, original, difference.first, edited, difference.first)) {
        difference.first++;
        difference.original_count--;
        difference.new_count--;
    }
    while (difference.original_count && difference.new_count &&
           is_same_step(arena, original, difference.first + difference.original_count - 1, edited,
                        difference.first + difference.new_count - 1)) {
        difference.original_count--;
        difference.new_count--;
    }
    return difference;
}

static const char *original_path(Arena *arena, const Case *subject, Error *err) {
    const char *name = case_text(subject, "original");
    if (!case_get(subject, "capture"))
        fail(err, STATUS_BAD_INPUT, "it is not a captured case, so nothing says which launches it stands for");
    else if (!name)
        fail(err, STATUS_BAD_INPUT,
             "an earlier release captured it, without what identifies its launch; capture it again");
    else if (!case_has_answers(subject))
        fail(err, STATUS_BAD_INPUT, "it has no `expect`, so it cannot be checked");
    else if (case_get(subject, "repeat") || case_get(subject, "swap"))
        fail(err, STATUS_BAD_INPUT, "a replacement cannot have `repeat` or `swap`; list its launches");
    else
        return path_absolute(arena, case_path(arena, subject, "original", name));
    return NULL;
}

/* Of some of a case's steps. */
static double time_of(const json_t *result, size_t first, size_t count, size_t all_count) {
    if (count == all_count)
        return result_median_ns(result);

    double total_ns = 0;
    for (size_t i = first; i < first + count; i++)
        total_ns += json_get_number(json_array_get(json_object_get(result, "launches"), i), "median_ns");
    return total_ns;
}

/* The original is timed even where it does not repeat its own result bit for bit. */
static void time_both(Arena *held, Runner *runner, PreparedReplacement *prepared, Trial *trial, const Case *original,
                      Difference difference) {
    Trial *trials[] = {trial, trial_prepare(held, runner, original, &(TrialOptions){.time_anyway = true})};
    trials_time(trials, COUNT(trials), &(TimingPlan){.least_samples = 5, .most_seconds = 0.3, .precision = 0.01});

    prepared->new_ns = time_of(trial->result, difference.first, difference.new_count, step_count(&prepared->subject));
    prepared->original_ns =
        time_of(trials[1]->result, difference.first, difference.original_count, step_count(original));
}

static bool check(Arena *arena, Runner *runner, PreparedReplacement *prepared, const CapturedCase *original,
                  Difference difference, Error *err) {
    Arena held = {0};
    Trial *trial = trial_prepare(&held, runner, &prepared->subject, &(TrialOptions){.describes_binding = true});
    if (trial_check(trial, NULL))
        time_both(&held, runner, prepared, trial, &original->subject, difference);
    prepared->result = json_keep(arena, json_incref(trial->result));
    arena_free(&held);

    Status status = result_status(prepared->result);
    if (status == STATUS_CHECK_FAILED)
        return fail(err, status, "it fails its check against the captured result, so the application is not started");
    if (status != STATUS_OK)
        return fail(err, status, "%s", result_problem(prepared->result));

    const char *route = json_get_string(json_object_get(prepared->result, "device"), "route");
    if (!equal(route, route_name(original->kind->route)))
        return fail(err, STATUS_BAD_INPUT, "it ran on the route '%s', and the application's is '%s'", route,
                    route_name(original->kind->route));
    return true;
}

/* Keeps the steps that differ and their modules, and adds the tolerances that the check used. */
static void narrow_binding(Arena *arena, json_t *binding, const json_t *accuracy, Difference difference) {
    json_t *steps = json_array(), *modules = json_object_get(binding, "modules");
    bool *is_used = NEW_ARRAY(arena, bool, json_array_size(modules) + 1);
    for (size_t i = 0; i < difference.new_count; i++) {
        json_t *step = json_array_get(json_object_get(binding, "steps"), difference.first + i);
        json_array_append(steps, step);
        is_used[json_get_integer(step, "module")] |= json_object_get(step, "symbol") != NULL;
    }
    json_object_set_new(binding, "steps", steps);

    for (size_t i = 0; i < json_array_size(modules); i++)
        if (!is_used[i])
            json_array_set_new(modules, i, json_object());

    const char *name;
    json_t *buffer;
    json_object_foreach (json_object_get(binding, "buffers"), name, buffer)
        json_object_set_new(buffer, "rtol", json_real(json_get_number(json_object_get(accuracy, name), "rtol")));
}

/* The probes need to know what the new steps take and cover, and their outcome then adds to the guards. */
static bool describe(Arena *arena, Runner *runner, PreparedReplacement *prepared, const char *path,
                     Difference difference, Error *err) {
    json_t *binding = json_object_get(prepared->result, "binding");
    narrow_binding(arena, binding, json_object_get(prepared->result, "accuracy"), difference);
    prepared->description = json_keep(
        arena, json_pack("{so so sI sI so sO}", "name", json_text(prepared->name), "original", json_text(path), "first",
                         (json_int_t)difference.first, "count", (json_int_t)difference.original_count, "require",
                         json_strings(case_list(arena, &prepared->subject, "require")), "binding", binding));
    if (!replacement_read(arena, prepared->description, &prepared->replacement, err))
        return false;

    ProbeSubject subject = {&prepared->replacement, &prepared->subject, difference.first, prepared->result,
                            prepared->assumes_no_nans};
    json_t *probed = probe_replacement(arena, runner, &subject, err);
    if (!probed)
        return false;

    json_object_set(prepared->description, "probed", probed);
    return replacement_read(arena, prepared->description, &prepared->replacement, err);
}

static bool prepare(Arena *arena, PreparedReplacement *prepared, DeviceChoice device, Error *err) {
    const char *path = original_path(arena, &prepared->subject, err);
    CapturedCase original;
    if (!path || !captured_case_read(arena, path, &original, err))
        return false;

    Difference difference = find_difference(arena, &original.subject, &prepared->subject);
    if (!difference.original_count && !difference.new_count)
        return fail(err, STATUS_BAD_INPUT, "none of its steps differs from the captured one");

    if (device.ecosystem == ECOSYSTEM_ANY)
        device.ecosystem = original.kind->ecosystem;
    Runner *runner = runner_open(&(RunnerSettings){device, .one_queue = true}, err);
    if (!runner)
        return false;

    bool ok = check(arena, runner, prepared, &original, difference, err) &&
              describe(arena, runner, prepared, path, difference, err);
    runner_close(runner);
    return ok;
}

bool replacement_prepare(Arena *arena, PreparedReplacement *prepared, DeviceChoice device, Error *err) {
    if (prepare(arena, prepared, device, err))
        return true;
    return error_context(err, "%s", prepared->name);
}
