#include "apply/trial_run.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { CHUNK_BYTES = 16 << 20, COPY_ALIGNMENT = 1024, SCALE_SAMPLES = 4096 };
enum { LEAST_GUARD_BYTES = 64 << 10, GUARD_BYTE = 0xfe };
/* Earlier work may wait for something that this thread does only after the launch, such as setting a flag. */
enum { MOST_WAITING_SECONDS = 20 };

typedef struct {
    Allocation original, whole_copy;
    Place copy;         /* as aligned as the original */
    size_t guard_bytes; /* after it */
    Hash before;
} Shadow;

/* An allocation that the replacement only reads. It needs no copy, but the original must leave it alone as well. */
typedef struct {
    Allocation memory;
    size_t argument;
    Hash before;
} Input;

typedef struct {
    Arena arena;
    const AppQueue *queue;
    Instance *instance;
    const Match *match;
    LIST(Shadow) shadows;
    LIST(Input) inputs;
    char *expected, *actual; /* a chunk of each */
    double *atols;           /* for each pointer; negative until it is needed */
    Error *err;
} TrialRun;

static void release_shadows(TrialRun *trial) {
    LIST_EACH (shadow, trial->shadows)
        trial->queue->backend->release(trial->queue, shadow->whole_copy);
}

static const Shadow *shadow_of(const TrialRun *trial, Place place) {
    LIST_EACH (shadow, trial->shadows)
        if (allocation_holds(shadow->original, place))
            return shadow;
    return NULL;
}

static Place in_shadow(const TrialRun *trial, Place place) {
    const Shadow *shadow = shadow_of(trial, place);
    return shadow ? place_plus(shadow->copy, place.address - shadow->original.start.address) : place;
}

static bool hash_memory(TrialRun *trial, Allocation memory, Hash *hash) {
    for (size_t done = 0; done < memory.size_bytes; done += CHUNK_BYTES) {
        size_t size_bytes = MIN(CHUNK_BYTES, memory.size_bytes - done);
        if (!trial->queue->backend->read(trial->queue, place_plus(memory.start, done), trial->expected, size_bytes,
                                         trial->err))
            return false;
        hash_add(hash, trial->expected, size_bytes);
    }
    return true;
}

/* How far past the end of an allocation a replacement would go that took its buffers to have the captured sizes. */
static size_t overhang_bytes(const Match *match, Allocation allocation) {
    size_t most_bytes = allocation.size_bytes;
    for (size_t i = 0; i < match->replacement->pointers.count; i++) {
        const PatternPointer *pointer = &match->replacement->pointers.items[i];
        if (pointer->is_guarded && allocation_holds(allocation, match->places[i]))
            most_bytes = MAX(most_bytes, match->places[i].address - allocation.start.address + pointer->extent_bytes);
    }
    return most_bytes - allocation.size_bytes;
}

static bool add_shadow(TrialRun *trial, Allocation original) {
    const AppQueue *queue = trial->queue;
    if (shadow_of(trial, original.start))
        return true;

    size_t lead_bytes = original.start.address % COPY_ALIGNMENT;
    size_t guard_bytes = overhang_bytes(trial->match, original) + LEAST_GUARD_BYTES;
    Shadow shadow = {
        original, {.size_bytes = lead_bytes + original.size_bytes + guard_bytes}, .guard_bytes = guard_bytes};
    if (!hash_memory(trial, original, &shadow.before))
        return false;
    if (!queue->backend->allocate(queue, shadow.whole_copy.size_bytes, &shadow.whole_copy.start, trial->err))
        return false;

    shadow.copy = place_plus(shadow.whole_copy.start, lead_bytes);
    LIST_PUSH(&trial->arena, trial->shadows, shadow);
    AppTransfer copy = {TRANSFER_COPY, *queue, shadow.copy, original.start, original.size_bytes};
    AppTransfer guard = {
        TRANSFER_FILL,       *queue,    place_plus(shadow.copy, original.size_bytes), .size_bytes = guard_bytes,
        .value = GUARD_BYTE, .width = 1};
    return queue->backend->transfer(&copy, trial->err) && queue->backend->transfer(&guard, trial->err);
}

static bool make_shadows(TrialRun *trial) {
    const AppQueue *queue = trial->queue;
    const Replacement *replacement = trial->match->replacement;
    for (size_t i = 0; i < replacement->pointers.count; i++) {
        const PatternPointer *pointer = &replacement->pointers.items[i];
        Allocation allocation;
        if (queue->backend->find_allocation(queue, trial->match->places[i], &allocation)) {
            bool needs_copy = pointer->may_be_written || overhang_bytes(trial->match, allocation);
            if (needs_copy && !add_shadow(trial, allocation))
                return false;
        } else if (pointer->is_guarded && pointer->may_be_written) {
            return fail(trial->err, STATUS_BAD_INPUT, "argument %zu points into no allocation", pointer->argument);
        }
    }

    LIST_EACH (variable, trial->instance->variables)
        if (!variable->is_constant && !add_shadow(trial, variable->original))
            return false;
    return queue->backend->wait(queue, trial->err);
}

static bool is_in_input(const TrialRun *trial, Place place) {
    LIST_EACH (input, trial->inputs)
        if (allocation_holds(input->memory, place))
            return true;
    return false;
}

static bool hash_inputs(TrialRun *trial) {
    const AppQueue *queue = trial->queue;
    const Replacement *replacement = trial->match->replacement;
    for (size_t i = 0; i < replacement->pointers.count; i++) {
        Place place = trial->match->places[i];
        if (shadow_of(trial, place) || is_in_input(trial, place))
            continue;

        Input input = {.argument = replacement->pointers.items[i].argument};
        if (!queue->backend->find_allocation(queue, place, &input.memory))
            continue;
        if (!hash_memory(trial, input.memory, &input.before))
            return false;
        LIST_PUSH(&trial->arena, trial->inputs, input);
    }
    return true;
}

static TrialVerdict compare_inputs(TrialRun *trial) {
    LIST_EACH (input, trial->inputs) {
        Hash after = {0};
        if (!hash_memory(trial, input->memory, &after))
            return TRIAL_IMPOSSIBLE;
        if (hash_equal(after, input->before))
            continue;

        fail(trial->err, STATUS_CHECK_FAILED, "the memory of argument %zu changed, and the replacement only reads it",
             input->argument);
        return TRIAL_DIFFERS;
    }
    return TRIAL_AGREES;
}

static bool queue_on_shadows(TrialRun *trial) {
    const Instance *instance = trial->instance;
    size_t pointer_count = trial->match->replacement->pointers.count;
    Match moved = *trial->match;
    moved.places = NEW_ARRAY(&trial->arena, Place, pointer_count + 1);
    for (size_t i = 0; i < pointer_count; i++)
        moved.places[i] = in_shadow(trial, trial->match->places[i]);

    Place *variables = NEW_ARRAY(&trial->arena, Place, instance->variables.count + 1);
    for (size_t i = 0; i < instance->variables.count; i++)
        variables[i] = in_shadow(trial, instance->variables.items[i].original.start);

    size_t queued_count;
    return instance_queue_steps(trial->instance, &moved, trial->queue, variables, &queued_count, trial->err);
}

/* The pointer that a place is reached through is taken to be the nearest one below it. NO_INDEX if there is none. */
static int owner_of(const TrialRun *trial, const Shadow *shadow, Place place) {
    const Replacement *replacement = trial->match->replacement;
    const Place *places = trial->match->places;
    int owner = NO_INDEX;
    for (size_t i = 0; i < replacement->pointers.count; i++) {
        const PatternPointer *pointer = &replacement->pointers.items[i];
        bool is_real = pointer->is_guarded || pointer->comparison.has_type;
        if (!is_real || !allocation_holds(shadow->original, places[i]) || places[i].address > place.address)
            continue;
        if (owner == NO_INDEX || places[i].address > places[owner].address)
            owner = (int)i;
    }
    return owner;
}

static int by_size(const void *a, const void *b) {
    double first = *(const double *)a, second = *(const double *)b;
    return (first > second) - (first < second);
}

/* As in a case's own check, the absolute tolerance follows the median magnitude of the expected values. */
static double absolute_tolerance(const Comparison *comparison, const char *expected, size_t size_bytes) {
    if (comparison->atol >= 0)
        return comparison->atol;

    double magnitudes[SCALE_SAMPLES];
    size_t count = 0, width = scalars[comparison->type].size_bytes;
    for (size_t at = 0; at + width <= size_bytes && count < SCALE_SAMPLES; at += width) {
        double magnitude = fabs(number_as_double(scalar_load(comparison->type, expected + at)));
        if (magnitude > 0 && magnitude < 1e30)
            magnitudes[count++] = magnitude;
    }
    if (!count)
        return 0;

    qsort(magnitudes, count, sizeof *magnitudes, by_size);
    return comparison->rtol * magnitudes[count / 2];
}

/* Judges the element around a byte that differs. Returns how many bytes to move on by, or 0 for a mismatch. */
static size_t judge_element(TrialRun *trial, const Shadow *shadow, size_t chunk_offset, size_t at, size_t chunk_bytes) {
    Place place = place_plus(shadow->original.start, chunk_offset + at);
    int owner = owner_of(trial, shadow, place);
    if (owner == NO_INDEX)
        return fail(trial->err, STATUS_CHECK_FAILED, "a variable, or memory that no argument points at, differs");

    const PatternPointer *pointer = &trial->match->replacement->pointers.items[owner];
    const Comparison *comparison = &pointer->comparison;
    uint64_t offset_bytes = place.address - trial->match->places[owner].address;
    if (comparison->is_ignored)
        return 1;

    size_t width = comparison->has_type ? scalars[comparison->type].size_bytes : 1, lead = offset_bytes % width;
    if (!comparison->has_type || lead > at || at - lead + width > chunk_bytes)
        return fail(trial->err, STATUS_CHECK_FAILED, "byte %" PRIu64 " of argument %zu differs", offset_bytes,
                    pointer->argument);

    const char *expected_bytes = trial->expected + at - lead;
    double expected = number_as_double(scalar_load(comparison->type, expected_bytes));
    double actual = number_as_double(scalar_load(comparison->type, trial->actual + at - lead));
    if (trial->atols[owner] < 0) {
        size_t left_bytes = offset_bytes < pointer->extent_bytes ? pointer->extent_bytes - offset_bytes + lead : width;
        trial->atols[owner] = absolute_tolerance(comparison, expected_bytes, MIN(left_bytes, chunk_bytes - at + lead));
    }

    double allowed = trial->atols[owner] + comparison->rtol * fabs(expected);
    bool is_close =
        isfinite(expected) && fabs(actual - expected) <= allowed && (allowed > 0 || scalar_is_float(comparison->type));
    if (is_close || (isnan(actual) && isnan(expected)))
        return width - lead;
    return fail(trial->err, STATUS_CHECK_FAILED, "element %" PRIu64 " of argument %zu is %g, and the original's is %g",
                offset_bytes / width, pointer->argument, actual, expected);
}

static bool is_guard_intact(TrialRun *trial, const Shadow *shadow) {
    size_t size_bytes = MIN(shadow->guard_bytes, CHUNK_BYTES);
    if (!trial->queue->backend->read(trial->queue, place_plus(shadow->copy, shadow->original.size_bytes), trial->actual,
                                     size_bytes, trial->err))
        return false;

    for (size_t at = 0; at < size_bytes; at++)
        if ((uint8_t)trial->actual[at] != GUARD_BYTE)
            return fail(trial->err, STATUS_CHECK_FAILED, "it writes past the end of an allocation");
    return true;
}

static TrialVerdict compare_shadow(TrialRun *trial, const Shadow *shadow) {
    const AppQueue *queue = trial->queue;
    if (!is_guard_intact(trial, shadow))
        return TRIAL_DIFFERS;

    Hash after = {0};
    for (size_t done = 0; done < shadow->original.size_bytes; done += CHUNK_BYTES) {
        size_t size_bytes = MIN(CHUNK_BYTES, shadow->original.size_bytes - done);
        if (!queue->backend->read(queue, place_plus(shadow->original.start, done), trial->expected, size_bytes,
                                  trial->err) ||
            !queue->backend->read(queue, place_plus(shadow->copy, done), trial->actual, size_bytes, trial->err))
            return TRIAL_IMPOSSIBLE;

        hash_add(&after, trial->expected, size_bytes);
        if (memcmp(trial->expected, trial->actual, size_bytes) == 0)
            continue;
        for (size_t at = 0; at < size_bytes;) {
            size_t step =
                trial->expected[at] == trial->actual[at] ? 1 : judge_element(trial, shadow, done, at, size_bytes);
            if (!step)
                return TRIAL_DIFFERS;
            at += step;
        }
    }
    return hash_equal(after, shadow->before) ? TRIAL_INCONCLUSIVE : TRIAL_AGREES;
}

/* Zeros times any factor are zeros. An output that held data in the capture and has none now shows that as well. */
static bool has_met_only_zeros(TrialRun *trial) {
    const AppQueue *queue = trial->queue;
    const Replacement *replacement = trial->match->replacement;
    for (size_t i = 0; i < replacement->pointers.count; i++) {
        const PatternPointer *pointer = &replacement->pointers.items[i];
        Place place = trial->match->places[i];
        Allocation allocation;
        if (!pointer->is_guarded || !pointer->has_data || pointer->comparison.is_ignored ||
            !queue->backend->find_allocation(queue, place, &allocation))
            continue;

        size_t left_bytes = allocation.start.address + allocation.size_bytes - place.address;
        size_t size_bytes = MIN(MIN(pointer->extent_bytes, SAMPLED_BYTES), left_bytes);
        if (!queue->backend->read(queue, place, trial->actual, size_bytes, trial->err))
            return true;
        if (are_all_zeros(trial->actual, size_bytes))
            return !fail(trial->err, STATUS_CHECK_FAILED, "argument %zu held only zeros", pointer->argument);
    }
    return false;
}

static bool is_device_address(const TrialRun *trial, const char *bytes) {
    Place place = {0};
    Allocation allocation;
    memcpy(&place.address, bytes, sizeof place.address);
    return looks_like_address(place.address) &&
           trial->queue->backend->find_allocation(trial->queue, place, &allocation);
}

static bool holds_pointer(TrialRun *trial, Place start, size_t size_bytes) {
    size_bytes = MIN(size_bytes, CHUNK_BYTES);
    if (!trial->queue->backend->read(trial->queue, start, trial->actual, size_bytes, trial->err))
        return true;

    for (size_t at = -start.address % sizeof(uint64_t); at + sizeof(uint64_t) <= size_bytes; at += sizeof(uint64_t))
        if (is_device_address(trial, trial->actual + at))
            return true;
    return false;
}

/* One that was null in the capture is passed on as it is. */
static bool passes_on_unknown_pointer(const TrialRun *trial, const NewArgument *argument) {
    if (argument->from_launch == NO_INDEX || argument->kind != ARG_BYTES)
        return false;

    const char *bytes = trial->match->launches[argument->from_launch].arguments[argument->from_argument].bytes;
    for (size_t at = 0; at + sizeof(uint64_t) <= argument->size_bytes; at += sizeof(uint64_t)) {
        bool is_known = false;
        LIST_EACH (pointer, argument->pointers)
            is_known |= pointer->at_bytes == at;
        if (!is_known && is_device_address(trial, bytes + at))
            return true;
    }
    return false;
}

/* What such a pointer leads to has no copy, so both kernels would write to the application's own memory. The captured
 * launch need not have written through it. */
static bool reaches_memory_without_copies(TrialRun *trial) {
    const AppQueue *queue = trial->queue;
    const Match *match = trial->match;
    if (!queue_kind(queue)->has_addresses)
        return false;

    for (size_t i = 0; i < match->replacement->pointers.count; i++) {
        const PatternPointer *pointer = &match->replacement->pointers.items[i];
        Allocation allocation;
        if (!pointer->is_taken || !queue->backend->find_allocation(queue, match->places[i], &allocation))
            continue;

        double left_bytes = (double)(allocation.start.address + allocation.size_bytes - match->places[i].address);
        if (holds_pointer(trial, match->places[i],
                          (size_t)fmin(left_bytes, (double)pointer->extent_bytes * match->growth)))
            return true;
    }

    LIST_EACH (variable, trial->instance->variables)
        if (holds_pointer(trial, variable->original.start, variable->original.size_bytes))
            return true;
    LIST_EACH (step, match->replacement->steps)
        LIST_EACH (argument, step->arguments)
            if (passes_on_unknown_pointer(trial, argument))
                return true;
    return false;
}

static TrialVerdict run_both(TrialRun *trial, size_t *launched_count) {
    const AppQueue *queue = trial->queue;
    const Match *match = trial->match;
    if (queue->backend->ends_within && !queue->backend->ends_within(queue, MOST_WAITING_SECONDS)) {
        fail(trial->err, STATUS_BAD_INPUT, "the device's earlier work did not end within %d s", MOST_WAITING_SECONDS);
        return TRIAL_IMPOSSIBLE;
    }

    if (!queue->backend->wait(queue, trial->err))
        return TRIAL_IMPOSSIBLE;
    if (reaches_memory_without_copies(trial)) {
        fail(trial->err, STATUS_BAD_INPUT, "it may write through pointers that are stored in memory or in a struct");
        return TRIAL_IMPOSSIBLE;
    }

    if (!make_shadows(trial) || !hash_inputs(trial) || !queue_on_shadows(trial))
        return TRIAL_IMPOSSIBLE;
    if (!queue->backend->wait(queue, trial->err))
        return TRIAL_FAULTED;

    for (; *launched_count < match->replacement->pattern_count; ++*launched_count)
        if (!queue->backend->launch(&match->launches[*launched_count], trial->err))
            return TRIAL_IMPOSSIBLE;
    if (!queue->backend->wait(queue, trial->err))
        return TRIAL_IMPOSSIBLE;

    TrialVerdict of_inputs = compare_inputs(trial);
    if (of_inputs != TRIAL_AGREES)
        return of_inputs;

    bool has_changed = false;
    LIST_EACH (shadow, trial->shadows) {
        TrialVerdict verdict = compare_shadow(trial, shadow);
        if (verdict != TRIAL_AGREES && verdict != TRIAL_INCONCLUSIVE)
            return verdict;
        has_changed |= verdict == TRIAL_AGREES;
    }
    if (has_changed)
        return has_met_only_zeros(trial) ? TRIAL_INCONCLUSIVE : TRIAL_AGREES;

    fail(trial->err, STATUS_CHECK_FAILED, "the original changed nothing");
    return TRIAL_INCONCLUSIVE;
}

/* Copies are of no use for memory that is reached in another way than through an argument. */
static bool can_use_copies(const Replacement *replacement, Error *err) {
    if (replacement->writes_indirectly)
        return fail(err, STATUS_BAD_INPUT, "it writes through pointers that are stored in memory");

    LIST_EACH (module, replacement->modules)
        if (module->source.code.size_bytes &&
            memmem(module->source.code.data, module->source.code.size_bytes, "printf", strlen("printf")))
            return fail(err, STATUS_BAD_INPUT, "it calls printf, which a check would do a second time");

    LIST_EACH (buffer, replacement->original.buffers) {
        bool is_image = json_object_get(case_get(&replacement->original.subject, "dimensions"), buffer->name);
        if (is_image && captured_buffer_is_written(buffer))
            return fail(err, STATUS_BAD_INPUT, "it writes to an image or a surface");
    }
    return true;
}

TrialVerdict trial_run(Instance *instance, const Match *match, size_t *launched_count, Error *err) {
    *launched_count = 0;
    if (!can_use_copies(match->replacement, err))
        return TRIAL_IMPOSSIBLE;

    size_t pointer_count = match->replacement->pointers.count;
    TrialRun trial = {.queue = &match->launches->queue, .instance = instance, .match = match, .err = err};
    trial.atols = NEW_ARRAY(&trial.arena, double, pointer_count + 1);
    for (size_t i = 0; i < pointer_count; i++)
        trial.atols[i] = -1;

    TrialVerdict verdict = TRIAL_IMPOSSIBLE;
    trial.expected = malloc((size_t)2 * CHUNK_BYTES);
    if (trial.expected) {
        trial.actual = trial.expected + CHUNK_BYTES;
        verdict = run_both(&trial, launched_count);
    } else {
        fail_errno(err, "cannot make room to compare");
    }

    release_shadows(&trial);
    free(trial.expected);
    arena_free(&trial.arena);
    return verdict;
}
