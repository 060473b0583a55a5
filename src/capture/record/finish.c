#include "capture/record/finish.h"

#include <inttypes.h>
#include <stdlib.h>

#include "capture/captured_case.h"
#include "capture/record/reach.h"
#include "capture/record/snapshot.h"
#include "case/compressed.h"

static bool is_still_allocated(const Recording *recording, const Region *region) {
    Allocation now;
    if (!region->whole.size_bytes)
        return true;
    if (!recording->queue.backend->find_allocation(&recording->queue, region->memory.start, &now))
        return false;
    return allocation_holds(now, place_plus(region->memory.start, region->memory.size_bytes - 1));
}

static bool save_after(Recording *recording) {
    if (!recording_wait(recording))
        return false;

    LIST_EACH (each, recording->regions) {
        Region *region = *each;
        bool is_on_host = region->kind == REGION_UPLOAD || region->kind == REGION_DOWNLOAD;
        if (!is_on_host && is_still_allocated(recording, region) && !region_save_after(recording, region))
            return false;
    }
    return true;
}

static int by_position(const void *a, const void *b) {
    uint64_t first = (*(Region *const *)a)->position, second = (*(Region *const *)b)->position;
    return (first > second) - (first < second);
}

/* Pointers inside structs are named in the order that they stand in: out0 and on where the launch changed the memory,
 * and in0 and on elsewhere. */
static void name_members(Recording *recording) {
    LIST(Region *) members = {0};
    LIST_EACH (region, recording->regions)
        if ((*region)->kind == REGION_MEMBER)
            LIST_PUSH(&recording->arena, members, *region);
    if (members.count)
        qsort(members.items, members.count, sizeof *members.items, by_position);

    size_t input_count = 0, output_count = 0;
    LIST_EACH (each, members) {
        Region *region = *each;
        if (region->has_changed)
            region->name = arena_format(&recording->arena, "out%zu", output_count++);
        else
            region->name = arena_format(&recording->arena, "in%zu", input_count++);
    }
}

typedef struct {
    const char *initial; /* NULL for zeros */
    atomic_bool differs;
} InitialComparison;

static void compare_with_initial(void *context, size_t chunk, const char *bytes, size_t size_bytes) {
    InitialComparison *comparison = context;
    const char *initial = comparison->initial ? comparison->initial + chunk * FRAME_CONTENT_BYTES : NULL;
    for (size_t i = 0; i < size_bytes; i++)
        if (bytes[i] != (initial ? initial[i] : 0))
            comparison->differs = true;
}

/* A library's module has hundreds of constants, which loading it sets again. */
static bool is_implied(Recording *recording, const Region *region) {
    if (!region->may_be_implied || region->has_changed || region->is_transferred)
        return false;

    InitialComparison comparison = {region->variable->initial};
    return region_visit(recording, region, compare_with_initial, &comparison) && !comparison.differs;
}

static void describe_tensor_of(Recording *recording, const Region *region, const char *place) {
    Arena *arena = &recording->arena;
    Case *subject = &recording->subject;
    json_object_set(json_ensure_object(case_get(subject, "capture"), "tensors"), region->name, region->tensor);
    case_set_entry(subject, place, "type", json_get_string(region->tensor, "type"));
    if (!json_get_bool(region->tensor, "dense") || !json_get_string(region->tensor, "type"))
        return;

    size_t axis;
    const json_t *extent;
    json_array_foreach (json_object_get(region->tensor, "shape"), axis, extent)
        case_append(subject, place_join(arena, place, "shape"),
                    arena_format(arena, "%lld", (long long)json_integer_value(extent)));
}

static void describe_buffer(Recording *recording, const Region *region) {
    Arena *arena = &recording->arena;
    Case *subject = &recording->subject;
    bool is_variable = region->kind == REGION_VARIABLE;
    if (region->is_namesake) {
        recording_warn(recording, "two modules have a variable '%s', and only the first is saved", region->name);
        return;
    }

    case_set_entry(subject, region->kind == REGION_ARGUMENT ? "args" : "let", region->name, region->before);
    if (region->after && (region->has_changed || !is_variable))
        case_set_entry(subject, "expect", region->name, region->after);

    if (is_variable)
        case_append(subject, "capture/variables", region->name);
    else if (region->has_changed && region->whole.size_bytes && is_pointed_to(recording, region->memory.start))
        case_set(subject, "capture/writes-indirectly", "true");

    const char *place = place_join(arena, "parameters", region->name);
    if (region->whole.size_bytes && !region->memory.start.object)
        case_set_entry(subject, place, "address", arena_format(arena, "0x%" PRIx64, region->memory.start.address));
    if (!region->after && !is_variable && region->kind != REGION_UPLOAD)
        case_set_entry(subject, place, "role", "scratch");

    if (region->tensor)
        describe_tensor_of(recording, region, place);
}

static bool write_case(Recording *recording) {
    Arena *arena = &recording->arena;
    Case *subject = &recording->subject;
    if (recording->is_sequence) {
        json_object_set(subject->settings, "launches", recording->steps);
    } else {
        const Ledger *ledger = ledger_shared();
        json_object_update(subject->settings, json_array_get(recording->steps, 0));
        case_set(subject, "capture/symbols", NULL);
        case_set(subject, "capture/symbol", tally_symbol(ledger, &ledger->kernels[recording->candidate->kernel]));
    }

    /* Setting an argument anew moves it to the end, so they are sorted afterwards. */
    size_t argument_count = json_object_size(case_get(subject, "args"));
    name_members(recording);
    LIST_EACH (region, recording->regions)
        if (!(*region)->is_withdrawn && !is_implied(recording, *region))
            describe_buffer(recording, *region);
    for (size_t i = 0; i < argument_count; i++) {
        const char *position = arena_format(arena, "%zu", i);
        case_set_entry(subject, "args", position, json_get_string(case_get(subject, "args"), position));
    }

    return captured_case_write(arena, subject->settings, recording->directory, &recording->err);
}

void recording_finish(Recording *recording) {
    if (!recording->launch_count) {
        recording_discard(recording);
        return;
    }
    if (!save_after(recording) || !write_case(recording)) {
        recording_fail(recording);
        return;
    }

    uint32_t earlier = recording->candidate->recording;
    recording->candidate->recording = recording->number;
    if (earlier)
        remove_recording_folder(recording_folder(&recording->arena, ledger_shared(), earlier));
    recording_free(recording);
}
