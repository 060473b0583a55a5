#include "worker/check/captured.h"

#include <stdatomic.h>
#include <string.h>

#include "worker/build.h"
#include "worker/check/mismatch.h"
#include "worker/check/reference.h"
#include "worker/launch.h"
#include "worker/prepare.h"

/* What the original does to an element. */
enum {
    LEFT_ALONE = 0,
    WRITTEN = 1,
    REWRITTEN = 2, /* with the value that it had before, whatever it is disturbed to */
};

typedef struct {
    Job *job;
    Buffer *buffer;
    const Layout *layout;
    MemorySpan before, after; /* as captured */
    MemorySpan now;           /* the memory that is launched on */
    char *fates;              /* for each element */
    atomic_ulong written_count, rewritten_count, reproduced_count;
    atomic_ulong missed_count, first_missed;
} Probe;

static bool is_address(const Job *job, uint64_t word) {
    LIST_EACH (buffer, job->plan.buffers)
        if ((*buffer)->address && word - (*buffer)->address <= buffer_bytes(*buffer))
            return true;
    return false;
}

/* The kernel may read these values, as indices too, so each moves only a little. Stored pointers stay. */
static void disturb(const Probe *probe, char *elements, size_t count) {
    const Layout *layout = probe->layout;
    size_t size_bytes = count * layout->element_bytes;
    if (layout->is_untyped || (layout->is_uniform && !layout_has_floats(layout))) {
        size_t step = layout->is_untyped ? 4 : layout_lane(layout, 0).size;
        for (size_t at = 0; at < size_bytes; at += 8) {
            uint64_t word = 0;
            memcpy(&word, elements + at, MIN(8, size_bytes - at));
            for (size_t byte = at; byte < MIN(at + 8, size_bytes) && !is_address(probe->job, word); byte += step)
                elements[byte] ^= 1;
        }
        return;
    }

    for (size_t index = 0; index < layout_lane_count(layout); index++) {
        Lane lane = layout_lane(layout, index);
        Word flipped_bit = lane.exponent_bits ? 1UL << (lane.fraction_bits - 1) : 1;
        for (size_t i = 0; i < count * layout_lane_width(layout); i++)
            lane_store(elements, lane, i, lane_load(elements, lane, i) ^ flipped_bit);
    }
}

static bool read_elements(const Probe *probe, MemorySpan span, uint64_t first, size_t count, char *to, Error *err) {
    size_t element_bytes = probe->layout->element_bytes;
    return span_read(span, first * element_bytes, to, count * element_bytes, err);
}

static bool disturb_chunk(void *context, uint64_t first, size_t count, char *chunk, unsigned thread, Error *err) {
    const Probe *probe = context;
    size_t element_bytes = probe->layout->element_bytes;
    (void)thread;

    if (!read_elements(probe, probe->before, first, count, chunk, err))
        return false;
    disturb(probe, chunk, count);
    return span_write(probe->now, first * element_bytes, chunk, count * element_bytes, err);
}

/* One chunk's elements at each stage. */
typedef struct {
    char *before, *disturbed, *now, *after;
} Stages;

static bool read_stages(const Probe *probe, uint64_t first, size_t count, char *chunk, Stages *stages, Error *err) {
    size_t room = ROUND_UP(count, 8) * probe->layout->element_bytes;
    *stages = (Stages){chunk, chunk + room, chunk + 2 * room, chunk + 3 * room};
    if (!read_elements(probe, probe->before, first, count, stages->before, err) ||
        !read_elements(probe, probe->now, first, count, stages->now, err) ||
        !read_elements(probe, probe->after, first, count, stages->after, err))
        return false;

    memcpy(stages->disturbed, stages->before, count * probe->layout->element_bytes);
    disturb(probe, stages->disturbed, count);
    return true;
}

static bool are_same(const Probe *probe, const char *a, const char *b, size_t index) {
    size_t element_bytes = probe->layout->element_bytes;
    return !memcmp(a + index * element_bytes, b + index * element_bytes, element_bytes);
}

static bool note_fates(void *context, uint64_t first, size_t count, char *chunk, unsigned thread, Error *err) {
    Probe *probe = context;
    Stages stages;
    (void)thread;
    if (!read_stages(probe, first, count, chunk, &stages, err))
        return false;

    unsigned long written_count = 0, rewritten_count = 0, reproduced_count = 0;
    for (size_t i = 0; i < count; i++) {
        bool was_changed = !are_same(probe, stages.before, stages.after, i);
        if (!was_changed && are_same(probe, stages.disturbed, stages.now, i)) {
            probe->fates[first + i] = LEFT_ALONE;
            continue;
        }

        bool is_reproduced = are_same(probe, stages.now, stages.after, i);
        probe->fates[first + i] = is_reproduced && !was_changed ? REWRITTEN : WRITTEN;
        written_count++;
        reproduced_count += is_reproduced;
        rewritten_count += is_reproduced && !was_changed;
    }

    probe->written_count += written_count;
    probe->rewritten_count += rewritten_count;
    probe->reproduced_count += reproduced_count;
    return true;
}

static bool count_missed(void *context, uint64_t first, size_t count, char *chunk, unsigned thread, Error *err) {
    Probe *probe = context;
    Stages stages;
    (void)thread;
    if (!read_stages(probe, first, count, chunk, &stages, err))
        return false;

    for (size_t i = 0; i < count; i++) {
        if (probe->fates[first + i] != REWRITTEN || !are_same(probe, stages.disturbed, stages.now, i))
            continue;
        if (!probe->missed_count++)
            probe->first_missed = first + i;
    }
    return true;
}

static bool visit(Probe *probe, ChunkFunction function, bool in_order, Error *err) {
    size_t element_bytes = probe->layout->element_bytes;
    return stream_chunks(probe->now.device_state, probe->now.size_bytes / element_bytes, 4 * element_bytes, in_order,
                         function, probe, err);
}

static bool launch_disturbed(Probe *probe, Job *launched, const Buffer *buffer, Error *err) {
    probe->now = buffer->allocation->data;
    if (!job_restore(launched, (Patterns){0}, NULL, (Patterns){0}, true, err))
        return false;

    buffer->allocation->holds_initial = false;
    return visit(probe, disturb_chunk, false, err) && job_launch(launched, NULL, NULL, err);
}

static bool check_rewritten(Probe *probe, Error *err) {
    Job *job = probe->job;
    const Buffer *buffer = probe->buffer;
    if (!launch_disturbed(probe, job, buffer, err) || !visit(probe, count_missed, true, err))
        return false;
    if (!probe->missed_count)
        return true;

    uint64_t first = probe->first_missed * layout_lane_width(&buffer->layout);
    job_finding(job, SEVERITY_ERROR, FINDING_UNWRITTEN, buffer->name,
                "the kernel left '%s' unwritten in %lu of the %lu elements that the captured kernel writes; the first "
                "is %s (they held the answer before the launch, as they do after a warm-up)",
                buffer->name, (unsigned long)probe->missed_count, (unsigned long)probe->written_count,
                buffer_value_name(&job->arena, buffer, 0, first));
    return true;
}

static bool check_left_alone(const Probe *probe, Error *err) {
    Job *job = probe->job;
    const Buffer *buffer = probe->buffer;
    Scan scan = {.actual = buffer->first,
                 .expected = probe->after,
                 .mask = buffer->mask,
                 .layout = &buffer->layout,
                 .expected_layout = &buffer->layout,
                 .flags = SCAN_OUTSIDE_MASK | SCAN_IDENTICAL_BITS};
    Tally tally;
    if (!scan_run(&scan, &tally, NULL, err))
        return false;
    if (tally.differing <= buffer->allowed_mismatches)
        return true;

    Mismatches found;
    if (!mismatches_find(&job->arena, buffer, &scan, VALUE_WRONG, &found, err))
        return false;
    json_t *finding =
        job_finding(job, SEVERITY_ERROR, FINDING_STRAY_WRITE, buffer->name,
                    "the kernel changed memory of '%s' that the captured kernel leaves alone, in %s; %s "
                    "is now %s, and was %s",
                    buffer->name, found.extent, found.first.name, found.first.actual, found.first.expected);
    mismatches_attach(finding, &found);
    return true;
}

static bool check_buffer(Job *job, Job *original, Buffer *own, const Buffer *theirs, MemorySpan after, Error *err) {
    if (!job_restore(job, (Patterns){0}, NULL, (Patterns){0}, true, err) ||
        !span_allocate(job->memory->host, own->count, &own->mask, err))
        return false;

    Probe probe = {.job = job,
                   .buffer = own,
                   .layout = &own->layout,
                   .before = own->allocation->initial,
                   .after = after,
                   .fates = own->mask.memory.handle};
    if (!launch_disturbed(&probe, original, theirs, err) || !visit(&probe, note_fates, false, err))
        return error_context(err, "the captured kernel, on disturbed memory");

    own->is_overwritten = 2 * probe.reproduced_count > probe.written_count;
    job->check.is_telling |= probe.rewritten_count > 0;
    if (probe.rewritten_count && !check_rewritten(&probe, err))
        return false;

    /* Without a type, all bytes are compared exactly anyway, and the mask may not fit the answer's type. */
    if (own->layout.is_untyped) {
        span_release(&own->mask);
        return true;
    }
    return probe.written_count == own->count || check_left_alone(&probe, err);
}

static const Answer *captured_result(const Job *job, const Buffer *buffer) {
    LIST_EACH (answer, job->check.answers)
        if (equal(answer->name, buffer->name) && answer->span.size_bytes == buffer_bytes(buffer))
            return answer;
    return NULL;
}

bool job_check_writes(Job *job, Job *original, Error *err) {
    LIST_EACH (each, original->plan.buffers) {
        const Buffer *theirs = *each;
        Buffer *own = job_counterpart(job, theirs);
        if (!own || !own->first.device_state || own->mask.device_state || own->source.kind == SOURCE_NONE)
            continue;

        /* Where the user has given a buffer other contents, the capture says nothing of it. */
        const Answer *after = captured_result(job, own);
        bool is_as_captured = buffer_bytes(own) == buffer_bytes(theirs) && own->source.kind == theirs->source.kind;
        if (after && is_as_captured && theirs->is_writable &&
            !check_buffer(job, original, own, theirs, after->span, err))
            return false;
    }
    return true;
}

static void free_job(void *job) {
    job_free(job);
}

static bool is_same_launch(Job *job, const Job *original) {
    Arena *arena = &job->arena;
    return equal(json_get_string(job->result, "code"), json_get_string(original->result, "code")) &&
           equal(json_compact(arena, json_object_get(job->result, "launches")),
                 json_compact(arena, json_object_get(original->result, "launches")));
}

bool job_open_original(Job *job, Job **original, Error *err) {
    Case captured = case_new(&job->arena);
    *original = NULL;
    const char *path = job->plan.expectations.original;
    if (!path)
        return true;
    if (!case_read(&job->arena, &captured, path, err))
        return error_context(err, "the captured kernel");

    Job *opened = job_new(job->engine, &captured, (TrialOptions){.no_helper_kernels = job->options.no_helper_kernels});
    opened->id = job->id;
    opened->is_checked = true;
    arena_defer(&job->arena, free_job, opened);

    if (!job_build(opened, CODE_KERNELS, err) || !job_prepare(opened, err)) {
        job_finding(job, SEVERITY_WARNING, FINDING_WEAK_CHECK, NULL,
                    "the captured kernel cannot run here, so an output that held its answer before the launch may be "
                    "left unwritten: %s",
                    err->message);
        return !job->engine->is_broken;
    }

    /* The captured kernel is right by definition, even where its launch changed nothing. */
    if (is_same_launch(job, opened))
        job->check.is_telling = true;
    else
        *original = opened;
    return true;
}
