#include "worker/check/stray_reads.h"

#include "memory/helpers.h"
#include "worker/check/fill_patterns.h"
#include "worker/check/mismatch.h"
#include "worker/launch.h"

enum { SHARED_LEFT_ALONE = -1, LARGE_EFFECT = 16 };

/* What one launch finds outside its inputs. */
typedef struct {
    const Buffer *buffer; /* whose guards get the patterns; NULL: all */
    Patterns patterns;
    int shared;
} Surroundings;

/* A NaN or a huge number has a large effect, which atomics in another order have not. */
static bool differs_from_first(const Buffer *buffer, bool *differs, Error *err) {
    bool is_same;
    *differs = false;
    if (!buffer_is_as_first_launch(buffer, &is_same, err))
        return false;
    if (is_same)
        return true;

    Scan scan = scan_against_first(buffer);
    Tally tally;
    if (!scan_run(&scan, &tally, NULL, err))
        return false;
    *differs = tally.differing > buffer->allowed_mismatches && tally.by_tolerance.score > LARGE_EFFECT;
    return true;
}

bool job_find_large_effect(const Job *job, const Buffer **affected, Error *err) {
    *affected = NULL;
    LIST_EACH (buffer, job->plan.buffers) {
        bool differs = false;
        if ((*buffer)->first.device_state && !differs_from_first(*buffer, &differs, err))
            return false;
        if (differs) {
            *affected = *buffer;
            break;
        }
    }
    return true;
}

const char *job_describe_effect(Job *job, const Buffer *affected, Error *err) {
    Mismatches found;
    Scan scan = scan_against_first(affected);
    if (!mismatches_find(&job->arena, affected, &scan, VALUE_WRONG, &found, err))
        return NULL;
    return arena_format(&job->arena, "that decides %s of '%s', first %s", found.extent, affected->name,
                        found.first.name);
}

static bool launch_in(Job *job, Surroundings surroundings, const Buffer **affected, Error *err) {
    Patterns others = surroundings.buffer ? (Patterns){0} : surroundings.patterns;
    if (!job_restore(job, others, surroundings.buffer, surroundings.patterns, true, err))
        return false;
    if (surroundings.shared != SHARED_LEFT_ALONE &&
        !helpers_fill_shared(job->device_state, (uint16_t)surroundings.shared, err))
        return false;
    if (!job_launch(job, NULL, NULL, err))
        return false;

    return job_find_large_effect(job, affected, err);
}

/* An effect counts only if it goes and comes again with the pattern, so that a rare race is not taken for one.
 * `effect` gets words for it, or NULL. */
static bool find_effect(Job *job, Surroundings surroundings, const char **effect, Error *err) {
    const Buffer *affected;
    *effect = NULL;
    if (!launch_in(job, surroundings, &affected, err))
        return false;
    if (!affected)
        return true;

    /* Shared memory held anything at all for the first launch, so only guards can be put back as they were. */
    if (surroundings.shared == SHARED_LEFT_ALONE) {
        if (!launch_in(job, (Surroundings){.shared = SHARED_LEFT_ALONE}, &affected, err))
            return false;
        if (affected)
            return true;
    }

    if (!launch_in(job, surroundings, &affected, err))
        return false;
    if (!affected)
        return true;

    *effect = job_describe_effect(job, affected, err);
    return *effect != NULL;
}

static bool trace_guards(Job *job, PatternSet set, Error *err) {
    LIST_EACH (each, job->plan.buffers)
        for (int side = 0; side < 2 && layout_is_real(&(*each)->layout); side++) {
            const Buffer *buffer = *each;
            Surroundings one_guard = {.buffer = buffer, .shared = SHARED_LEFT_ALONE};
            one_guard.patterns.guards[side] = set;

            const char *effect;
            if (!find_effect(job, one_guard, &effect, err))
                return false;
            if (effect)
                job_report_read_of_guard(job, buffer, side, effect);
        }
    return true;
}

static bool has_guarded_floats(const Job *job) {
    LIST_EACH (buffer, job->plan.buffers)
        if (layout_is_real(&(*buffer)->layout) && (*buffer)->allocation->guard_bytes)
            return true;
    return false;
}

static bool check_guards(Job *job, Error *err) {
    for (PatternSet set = PATTERN_HUGE; set <= PATTERN_HUGE_NEGATIVE && has_guarded_floats(job); set++) {
        const Buffer *affected;
        if (!launch_in(job, (Surroundings){NULL, {PATTERN_NAN, {set, set}}, SHARED_LEFT_ALONE}, &affected, err))
            return false;
        if (affected && !trace_guards(job, set, err))
            return false;
    }
    return true;
}

/* Only the first step would find the pattern. */
static bool starts_with_shared_memory(const Job *job) {
    const json_t *first = json_array_get(json_object_get(job->result, "launches"), 0);
    return json_get_integer(first, "shared_bytes") + json_get_integer(first, "static_shared_bytes") > 0;
}

static bool check_shared_memory(Job *job, Error *err) {
    static const int patterns[] = {SHARED_NANS, SHARED_HUGE};
    if (!job->device_state->use_helpers || !job->device.has_double || !starts_with_shared_memory(job))
        return true;

    for (size_t i = 0; i < COUNT(patterns) && result_status(job->result) == STATUS_OK; i++) {
        const char *effect;
        if (!find_effect(job, (Surroundings){.shared = patterns[i]}, &effect, err))
            return false;
        if (effect)
            job_finding(job, SEVERITY_ERROR, FINDING_UNINITIALIZED_READ, NULL,
                        "the kernel reads shared memory before it is written, perhaps for want of a barrier; %s",
                        effect);
    }
    return true;
}

bool job_check_stray_reads(Job *job, Error *err) {
    if (result_has_any_finding(job->result, FINDING_DRIFT))
        return true;
    return check_guards(job, err) && check_shared_memory(job, err);
}
