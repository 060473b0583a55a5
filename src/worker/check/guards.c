/* Looks for writes where there should be none: in a buffer's guards, and in an input that is const. */
#include <inttypes.h>

#include "worker/check/check.h"
#include "worker/check/mismatch.h"

static bool inspect_guard(Job *job, Buffer *buffer, int side, unsigned char *bytes, Error *err) {
    Allocation *allocation = buffer->allocation;
    MemorySpan guard = buffer_guard(buffer, side);
    if (!span_read(guard, 0, bytes, guard.size_bytes, err))
        return false;
    int pattern = allocation->guard_patterns[side];
    int64_t element_bytes = (int64_t)buffer->layout.element_bytes, first = 0, last = 0, count = 0;
    for (size_t at = 0; at < guard.size_bytes; at++) {
        if (bytes[at] == (unsigned char)(pattern >> (at % 2 * 8)))
            continue;
        int64_t index = side ? (int64_t)buffer->count + (int64_t)at / element_bytes
                             : -CEIL_DIV((int64_t)(guard.size_bytes - at), element_bytes);
        first = count ? first : index;
        count += !count || index != last;
        last = index;
    }
    if (!count)
        return true;
    allocation->guard_patterns[side] = -1;
    const char *name = buffer->name, *where = side ? "past the end" : "before the start";
    const char *which = count == 1
                            ? arena_format(&job->arena, "%s[%" PRId64 "]", name, first)
                            : arena_format(&job->arena, "%" PRId64 " elements, from %s[%" PRId64 "] to %s[%" PRId64 "]",
                                           count, name, first, name, last);
    json_t *finding = job_finding(
        job, SEVERITY_ERROR, FINDING_OUT_OF_BOUNDS_WRITE, name,
        "out of bounds: the kernel wrote %s of '%s', which has %" PRIu64 " elements: %s%s", where, name, buffer->count,
        which, buffer->size_was_guessed ? " (its size was taken from the inputs; out:N gives another)" : "");
    json_object_update_new(finding, json_pack("{sI sI}", "count", (json_int_t)count, "index", (json_int_t)first));
    return true;
}

static bool report_changed_input(Job *job, Buffer *buffer, Error *err) {
    Allocation *allocation = buffer->allocation;
    Scan scan = {.actual = allocation->data, .layout = &buffer->layout, .expected_layout = &buffer->layout};
    Mismatches found;
    allocation->holds_initial = false;
    bool ok = span_allocate(job->memory->host, buffer_bytes(buffer), &scan.expected, err) &&
              buffer_load(buffer, scan.expected, err) &&
              mismatches_find(&job->arena, buffer, &scan, VALUE_WRONG, &found, err);
    span_release(&scan.expected);
    if (ok)
        mismatches_attach(job_finding(job, SEVERITY_ERROR, FINDING_INPUT_CHANGED, buffer->name,
                                      "the kernel changed the const input '%s'%s", buffer->name,
                                      found.count
                                          ? arena_format(&job->arena, ": %s; %s is now %s, and was %s", found.extent,
                                                         found.first.name, found.first.actual, found.first.expected)
                                          : ""),
                          &found);
    return ok;
}

bool job_inspect_memory(Job *job, Error *err) {
    unsigned char bytes[GUARD_BYTES];
    LIST_EACH (each, job->plan.buffers) {
        Buffer *buffer = *each;
        const Allocation *allocation = buffer->allocation;
        uint64_t checksum;
        if (!inspect_guard(job, buffer, 0, bytes, err) || !inspect_guard(job, buffer, 1, bytes, err))
            return false;
        if (!allocation->has_checksum || buffer->source.kind == SOURCE_NONE || (buffer->is_writable && job->is_checked))
            continue;
        if (!elements_checksum(allocation->data, &checksum, err))
            return false;
        buffer->was_changed |= checksum != allocation->checksum;
        if (checksum != allocation->checksum && !buffer->is_writable && !report_changed_input(job, buffer, err))
            return false;
    }
    return true;
}
