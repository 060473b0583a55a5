#include "worker/check/guards.h"

#include <inttypes.h>
#include <string.h>

#include "memory/elements.h"
#include "worker/check/mismatch.h"

/* The elements that were written in a guard, by their indices in the buffer. */
typedef struct {
    int64_t first, last, count;
} Overrun;

static Overrun find_overrun(const Buffer *buffer, int side, const unsigned char *bytes, size_t size_bytes) {
    int pattern = buffer->allocation->guard_patterns[side];
    int64_t element_bytes = (int64_t)buffer->layout.element_bytes;
    Overrun overrun = {0};

    /* The pattern has two bytes, so an untouched guard equals itself two bytes on. */
    if (size_bytes >= 2 && (bytes[0] | bytes[1] << 8) == pattern && !memcmp(bytes, bytes + 2, size_bytes - 2))
        return overrun;

    for (size_t at = 0; at < size_bytes; at++) {
        if (bytes[at] == (unsigned char)(pattern >> (at % 2 * 8)))
            continue;

        int64_t index = side ? (int64_t)buffer->count + (int64_t)at / element_bytes
                             : -CEIL_DIV((int64_t)(size_bytes - at), element_bytes);
        if (!overrun.count)
            overrun.first = index;
        overrun.count += !overrun.count || index != overrun.last;
        overrun.last = index;
    }
    return overrun;
}

static void report_overrun(Job *job, const Buffer *buffer, int side, Overrun overrun) {
    const char *name = buffer->name;
    const char *which = arena_format(&job->arena, "%s[%" PRId64 "]", name, overrun.first);
    if (overrun.count > 1)
        which = arena_format(&job->arena, "%" PRId64 " elements, from %s to %s[%" PRId64 "]", overrun.count, which,
                             name, overrun.last);

    json_t *finding =
        job_finding(job, SEVERITY_ERROR, FINDING_OUT_OF_BOUNDS_WRITE, name,
                    "out of bounds: the kernel wrote %s of '%s', which has %" PRIu64 " elements: %s%s",
                    side ? "past the end" : "before the start", name, buffer->count, which,
                    buffer->size_was_guessed ? " (its size was taken from the inputs; out:N gives another)" : "");
    json_object_update_new(
        finding, json_pack("{sI sI}", "count", (json_int_t)overrun.count, "index", (json_int_t)overrun.first));
}

static bool inspect_guard(Job *job, Buffer *buffer, int side, Error *err) {
    unsigned char bytes[GUARD_BYTES];
    MemorySpan guard = buffer_guard(buffer, side);
    if (!span_read(guard, 0, bytes, guard.size_bytes, err))
        return false;

    Overrun overrun = find_overrun(buffer, side, bytes, guard.size_bytes);
    if (overrun.count) {
        buffer->allocation->guard_patterns[side] = -1;
        report_overrun(job, buffer, side, overrun);
    }
    return true;
}

static bool report_changed_input(Job *job, Buffer *buffer, Error *err) {
    Scan scan = {.actual = buffer->allocation->data, .layout = &buffer->layout, .expected_layout = &buffer->layout};
    buffer->allocation->holds_initial = false;
    if (!span_allocate(job->memory->host, buffer_bytes(buffer), &scan.expected, err))
        return false;

    Mismatches found;
    bool ok = buffer_load(buffer, scan.expected, err) &&
              mismatches_find(&job->arena, buffer, &scan, VALUE_WRONG, &found, err);
    span_release(&scan.expected);
    if (!ok)
        return false;

    const char *details = "";
    if (found.count)
        details = arena_format(&job->arena, ": %s; %s is now %s, and was %s", found.extent, found.first.name,
                               found.first.actual, found.first.expected);
    json_t *finding = job_finding(job, SEVERITY_ERROR, FINDING_INPUT_CHANGED, buffer->name,
                                  "the kernel changed the const input '%s'%s", buffer->name, details);
    mismatches_attach(finding, &found);
    return true;
}

static bool inspect_contents(Job *job, Buffer *buffer, Error *err) {
    const Allocation *allocation = buffer->allocation;
    if (!allocation->has_checksum || buffer->source.kind == SOURCE_NONE || (buffer->is_writable && job->is_checked))
        return true;

    uint64_t checksum;
    if (!elements_checksum(allocation->data, &checksum, err))
        return false;
    if (checksum == allocation->checksum)
        return true;

    buffer->was_changed = true;
    return buffer->is_writable || report_changed_input(job, buffer, err);
}

bool job_inspect_memory(Job *job, Error *err) {
    LIST_EACH (buffer, job->plan.buffers) {
        if (!inspect_guard(job, *buffer, 0, err) || !inspect_guard(job, *buffer, 1, err))
            return false;
        if (!inspect_contents(job, *buffer, err))
            return false;
    }
    return true;
}
