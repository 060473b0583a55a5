#include "apply/probe/variation.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/scratch.h"
#include "case/compressed.h"

enum {
    PROBING_SECONDS = 60,
    LEAST_TIMEOUT_SECONDS = 5,
    LARGEST_INLINE_BYTES = 4096,
    /* Random signs put a few values next to a pole, where two right kernels differ. */
    VALUES_PER_MISMATCH = 1000,
    /* Terms of both signs cancel, which leaves a sum with a larger share of rounding error. */
    CANCELLATION_FACTOR = 16,
};

/* Only these steps run, in one queue, so that no other can hide or cause a difference. */
static void keep_steps(Case *subject, size_t first, size_t count) {
    const json_t *all = case_get(subject, "launches");
    if (!all)
        return;

    json_t *kept = json_array();
    for (size_t i = 0; i < count; i++) {
        json_t *step = json_array_get(all, first + i);
        json_object_del(step, "queue");
        json_object_del(step, "after");
        json_array_append(kept, step);
    }
    json_object_set_new(subject->settings, "launches", kept);
}

static Case without_answers(Arena *arena, const Case *from, double timeout_seconds) {
    static const char *const dropped[] = {"expect", "reference", "checker", "original", "output", "print", "draw"};
    Case subject = case_copy(arena, from);
    for (size_t i = 0; i < COUNT(dropped); i++)
        json_object_del(subject.settings, dropped[i]);

    case_set(&subject, "timeout", arena_format(arena, "%.0f", timeout_seconds));
    return subject;
}

/* A value that is there keeps its origin, since a case is stricter with what a flag has set. */
static void set_value(Case *subject, const char *name, const char *value, bool may_add) {
    json_t *entries = case_get(subject, "args");
    if (!json_object_get(entries, name))
        entries = case_get(subject, "let");

    if (json_object_get(entries, name))
        json_object_set_new(entries, name, json_string(value));
    else if (may_add)
        case_set_entry(subject, "let", name, value);
}

/* The edited case may have given a buffer a name of its own. */
static const char *edited_name(const Prober *prober, const CapturedBuffer *buffer) {
    const char *name = json_get_string(binding_find_buffer(prober->binding, buffer), "key");
    return name && !buffer->is_variable ? name : buffer->name;
}

/* In the application the new steps get the original's memory, also where their case says `out:N` or `scratch:N`. */
static void share_buffers(Prober *prober) {
    Arena *arena = prober->arena;
    const CapturedCase *original = &prober->replacement->original;
    LIST_EACH (buffer, original->buffers) {
        const char *path = captured_file(arena, original, buffer->before), *name = edited_name(prober, buffer);
        if (!path || buffer->is_variable)
            continue;

        const char *value = arena_format(arena, "file:%s", path_absolute(arena, path));
        set_value(&prober->captured.original, buffer->name, value, false);
        set_value(&prober->captured.edited, name, value, false);
        if (json_get_bool(binding_find_buffer(prober->binding, buffer), "is_scratch"))
            case_set_entry(&prober->captured.edited, place_join(arena, "parameters", name), "role", "scratch");
    }
}

void prober_open(Arena *arena, Runner *runner, const ProbeSubject *subject, Prober *prober) {
    const Replacement *replacement = subject->replacement;
    double timeout_seconds = LEAST_TIMEOUT_SECONDS + 20 * result_median_ns(subject->result) / 1e9;
    *prober = (Prober){.arena = arena,
                       .runner = runner,
                       .replacement = replacement,
                       .binding = json_object_get(subject->result, "binding"),
                       .is_quick = case_flag(subject->edited, "quick", false),
                       .assumes_no_nans = subject->assumes_no_nans,
                       .deadline_seconds = clock_seconds() + PROBING_SECONDS};

    Variation *captured = &prober->captured;
    captured->original = without_answers(arena, &replacement->original.subject, timeout_seconds);
    captured->edited = without_answers(arena, subject->edited, timeout_seconds);
    keep_steps(&captured->original, subject->first_step, replacement->pattern_count);
    keep_steps(&captured->edited, subject->first_step, replacement->steps.count);
    share_buffers(prober);
}

bool prober_is_out_of_time(Prober *prober) {
    prober->was_cut_short |= clock_seconds() > prober->deadline_seconds;
    return prober->was_cut_short;
}

Variation variation_copy(Arena *arena, const Variation *from) {
    Variation copy = *from;
    copy.original = case_copy(arena, &from->original);
    copy.edited = case_copy(arena, &from->edited);
    return copy;
}

static Trial *prepare(Arena *arena, Prober *prober, const Case *subject) {
    static const TrialOptions options = {.quick_checks = true, .may_do_nothing = true, .only_requested_checks = true};
    return trial_prepare(arena, prober->runner, subject, &options);
}

/* A buffer may be much more than the launch writes, so the count of threads bounds the count of its values too. */
static void allow_for_other_data(Arena *arena, const Prober *prober, const Variation *variation, Case *subject) {
    const LaunchShape *shape = &prober->replacement->pattern->shape;
    double thread_count = 1;
    for (int axis = 0; axis < 3; axis++)
        thread_count *= (double)shape->grid[axis] * shape->block[axis];

    bool states_mismatches = case_get(subject, "max-mismatch"), states_rtol = case_get(subject, "rtol");
    const char *name;
    const json_t *buffer;
    json_object_foreach (json_object_get(prober->binding, "buffers"), name, buffer) {
        Scalar type;
        const char *type_name = json_get_string(buffer, "scalar");
        double rtol = json_get_number(buffer, "rtol");
        if (!type_name || !scalar_from_name(type_name, &type) || json_get_bool(buffer, "is_scratch"))
            continue;

        double value_count = fmin(thread_count, (double)json_get_integer(buffer, "bytes") / scalars[type].size_bytes);
        if (variation->forgives_strays && !states_mismatches && scalar_is_float(type) &&
            value_count >= VALUES_PER_MISMATCH)
            case_set_entry(subject, "max-mismatch", name,
                           arena_format(arena, "%.0f", value_count / VALUES_PER_MISMATCH));
        if (!states_rtol && variation->has_mixed_signs && rtol > 0 && scalars[type].size_bytes >= sizeof(float))
            case_set_entry(subject, "rtol", name, arena_format(arena, "%g", CANCELLATION_FACTOR * rtol));
    }
}

/* Machine code has no types, and an original that adds floats atomically repeats only within their tolerance. */
static Case with_known_types(Arena *arena, const Replacement *replacement, const Case *original) {
    Case typed = case_copy(arena, original);
    LIST_EACH (pointer, replacement->pointers) {
        const char *place = place_join(arena, "parameters", replacement->original.buffers.items[pointer->buffer].name);
        if (pointer->comparison.has_type && !case_get(&typed, place_join(arena, place, "type")))
            case_set_entry(&typed, place, "type", scalars[pointer->comparison.type].name);
    }
    return typed;
}

static int64_t first_wrong_index(const json_t *result) {
    size_t index;
    const json_t *finding;
    json_array_foreach (json_object_get(result, "findings"), index, finding)
        if (json_object_get(finding, "first"))
            return json_get_integer(json_object_get(finding, "first"), "index");
    return -1;
}

/* Where launches are only removed, they must change nothing but workspaces. */
static Agreement compare_with_nothing(Arena *arena, Prober *prober, const Variation *variation) {
    const Replacement *replacement = prober->replacement;
    Case expecting = case_copy(arena, &variation->original);
    LIST_EACH (pointer, replacement->pointers) {
        const char *name = replacement->original.buffers.items[pointer->buffer].name;
        const char *value = json_get_string(case_get(&expecting, "let"), name);
        if (value && !pointer->comparison.is_ignored)
            case_set_entry(&expecting, "expect", name, value);
    }

    Trial *trial = prepare(arena, prober, &expecting);
    if (trial_check(trial, NULL))
        return AGREES;

    snprintf(prober->difference, sizeof prober->difference, "%s", result_problem(trial->result));
    return result_status(trial->result) == STATUS_CHECK_FAILED ? DIFFERS : NO_ANSWER;
}

static Agreement compare(Arena *arena, Prober *prober, const Variation *variation, bool asks_why) {
    prober->differing_index = -1;
    if (!prober->replacement->steps.count)
        return compare_with_nothing(arena, prober, variation);

    Trial *original = prepare(arena, prober, &variation->original);
    if (!trial_check(original, NULL)) {
        snprintf(prober->difference, sizeof prober->difference, "%s", result_problem(original->result));
        return NO_ANSWER;
    }

    Case subject = case_copy(arena, &variation->edited);
    if (variation->data)
        allow_for_other_data(arena, prober, variation, &subject);
    Trial *edited = prepare(arena, prober, &subject);
    if (trial_check(edited, original))
        return AGREES;

    const char *problem = replace_all(arena, result_problem(edited->result), "the baseline", "the original");
    snprintf(prober->difference, sizeof prober->difference, "%s", problem);
    prober->differing_index = first_wrong_index(edited->result);
    if (result_status(edited->result) == STATUS_BAD_INPUT)
        return NOT_ACCEPTED;
    if (!asks_why)
        return DIFFERS;

    Case again = with_known_types(arena, prober->replacement, &variation->original);
    return trial_check(prepare(arena, prober, &again), original) ? DIFFERS : NO_ANSWER;
}

Agreement variation_compare(Prober *prober, const Variation *variation) {
    Arena arena = {0};
    Agreement agreement = compare(&arena, prober, variation, true);
    arena_free(&arena);
    return agreement;
}

bool variation_agrees(Prober *prober, const Variation *variation) {
    Arena arena = {0};
    Agreement agreement = compare(&arena, prober, variation, false);
    arena_free(&arena);
    return agreement == AGREES;
}

bool variation_meets_expectations(Prober *prober, const Variation *variation) {
    Arena arena = {0};
    Trial *trial = prepare(&arena, prober, &variation->original);
    bool meets = trial_check(trial, NULL) || result_status(trial->result) != STATUS_CHECK_FAILED;
    arena_free(&arena);
    return meets;
}

char *captured_contents(Arena *arena, const Prober *prober, const CapturedBuffer *buffer, Error *err) {
    char *bytes = arena_alloc(arena, buffer->size_bytes + 1);
    const char *path = captured_file(arena, &prober->replacement->original, buffer->before);
    if (!path) {
        if (buffer->before && starts_with(buffer->before, "bytes:"))
            parse_hex(buffer->before + strlen("bytes:"), bytes, buffer->size_bytes);
        return bytes;
    }

    CompressedFile file;
    if (!compressed_describe(arena, path, &file, err))
        return NULL;
    Decompressor *decompressor = decompressor_open(arena, &file, 0, err);
    return decompressor && decompressor_read(decompressor, bytes, buffer->size_bytes, err) ? bytes : NULL;
}

static const char *value_of_bytes(Arena *arena, const CapturedBuffer *buffer, const char *bytes, Error *err) {
    if (buffer->is_variable && buffer->size_bytes <= LARGEST_INLINE_BYTES)
        return arena_format(arena, "bytes:%s", format_hex(arena, bytes, buffer->size_bytes));

    const char *folder = temporary_directory(arena, err);
    const char *path = folder ? path_absolute(arena, path_join(arena, folder, "contents")) : NULL;
    if (!path || !file_write(path, bytes, buffer->size_bytes, err))
        return NULL;
    return arena_format(arena, "raw:%s", path);
}

bool variation_set_contents(Arena *arena, const Prober *prober, Variation *variation, const CapturedBuffer *buffer,
                            const char *bytes, Error *err) {
    const char *value = value_of_bytes(arena, buffer, bytes, err);
    if (!value)
        return false;

    set_value(&variation->original, buffer->name, value, true);
    set_value(&variation->edited, edited_name(prober, buffer), value, false);
    return true;
}

static json_t *arguments_of(const Case *subject, size_t launch) {
    const json_t *steps = case_get(subject, "launches");
    return json_object_get(steps ? json_array_get(steps, launch) : subject->settings, "args");
}

void variation_set_argument(Arena *arena, const Prober *prober, Variation *variation, size_t launch, size_t index,
                            const char *bytes) {
    const Replacement *replacement = prober->replacement;
    size_t size_bytes = replacement->pattern[launch].arguments.items[index].size_bytes;
    const char *position = arena_format(arena, "%zu", index);
    const char *value = arena_format(arena, "bytes:%s", format_hex(arena, bytes, size_bytes));
    json_object_set_new(arguments_of(&variation->original, launch), position, json_string(value));

    for (size_t step = 0; step < replacement->steps.count; step++) {
        json_t *arguments = arguments_of(&variation->edited, step);
        for (size_t i = 0; i < replacement->steps.items[step].arguments.count; i++) {
            const NewArgument *argument = &replacement->steps.items[step].arguments.items[i];
            const char *own_position = arena_format(arena, "%zu", i);
            bool is_passed_on = argument->from_launch == (int)launch && argument->from_argument == (int)index;
            if (is_passed_on && json_object_get(arguments, own_position))
                json_object_set_new(arguments, own_position, json_string(value));
        }
    }
}
