#include "capture/record/recording.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "capture/captured_case.h"
#include "capture/record/snapshot.h"

/* An application may have minutes of honest work in its queues, so the short limit needs a reason for suspicion. A
 * kernel that polls a flag gives none. */
enum { LONGEST_WAIT_SECONDS = 600, SUSPECT_WAIT_SECONDS = 20, REPEATED_WAIT_SECONDS = 1 };

static atomic_bool may_wait_for_host, has_latest_wait_failed;

Recording *recording_begin(Candidate *candidate, bool is_sequence) {
    Ledger *ledger = ledger_shared();
    Recording *recording = must_allocate(sizeof *recording);
    Arena *arena = &recording->arena;

    recording->candidate = candidate;
    recording->number = ++ledger->recording_count;
    recording->directory = recording_folder(arena, ledger, recording->number);
    recording->is_sequence = is_sequence;
    recording->subject = case_new(arena);
    recording->steps = json_keep(arena, json_array());
    case_set(&recording->subject, "capture/application", ledger->settings.application);
    return recording;
}

void recording_note_wait_for_host(void) {
    may_wait_for_host = true;
}

bool recording_wait(Recording *recording) {
    const AppQueue *queue = &recording->queue;
    int seconds = may_wait_for_host ? SUSPECT_WAIT_SECONDS : LONGEST_WAIT_SECONDS;
    if (has_latest_wait_failed)
        seconds = REPEATED_WAIT_SECONDS;

    bool has_ended = !queue->backend->ends_within || queue->backend->ends_within(queue, seconds);
    has_latest_wait_failed = !has_ended;
    if (!has_ended)
        return fail(&recording->err, STATUS_BAD_INPUT,
                    "the device's work did not end in time, and may be waiting for the application; choose another "
                    "launch with --launch");
    return queue->backend->wait(queue, &recording->err);
}

Region *recording_add_region(Recording *recording, Region region) {
    const AppQueue *queue = &recording->queue;
    if (queue->backend->retain && region.memory.start.object)
        queue->backend->retain(&recording->arena, queue, region.memory.start);

    Region *added = arena_copy(&recording->arena, &region, sizeof region);
    LIST_PUSH(&recording->arena, recording->regions, added);
    recording->total_bytes += region.memory.size_bytes;
    return added;
}

void recording_warn(Recording *recording, const char *format, ...) {
    char message[1024];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);

    json_t *warnings = json_ensure_array(case_get(&recording->subject, "capture"), "warnings");
    if (!strings_contain(json_to_strings(&recording->arena, warnings), message))
        json_array_append_new(warnings, json_text(message));
}

void recording_free(Recording *recording) {
    arena_free(&recording->arena);
    free(recording);
}

void recording_fail(Recording *recording) {
    if (!recording->candidate->recording)
        recording->candidate->failure_at = ledger_note(NOTE_CANDIDATE, "%s", recording->err.message);
    recording_discard(recording);
}

void recording_discard(Recording *recording) {
    remove_recording_folder(recording->directory);
    recording_free(recording);
}
