#include "worker/check/fill_patterns.h"

#include "memory/elements.h"
#include "worker/check/guards.h"
#include "worker/check/mismatch.h"
#include "worker/check/tolerance.h"
#include "worker/launch.h"

static const Patterns all_nan = {PATTERN_NAN, {PATTERN_NAN, PATTERN_NAN}};
static const Patterns all_finite = {PATTERN_FINITE, {PATTERN_FINITE, PATTERN_FINITE}};

/* The parts of a buffer's memory that hold a fill pattern. */
typedef enum { REGION_DATA, REGION_GUARD_BEFORE, REGION_GUARD_AFTER, REGION_COUNT } FilledRegion;

/* A buffer whose results differed between the two sets of patterns. */
typedef struct {
    Buffer *buffer;
    MemorySpan finite; /* what the launch on finite patterns left */
    uint64_t nan_count;
    bool drifts;
} Unsteady;

typedef LIST(Unsteady) UnsteadyBuffers;

static bool is_compared(const Buffer *buffer) {
    return buffer->is_writable && buffer->role != ROLE_SCRATCH;
}

static Severity severity_for(const Buffer *output) {
    return output->role == ROLE_OUT ? SEVERITY_ERROR : SEVERITY_WARNING;
}

static bool launch_with(Job *job, Patterns patterns, const Buffer *odd, Patterns odd_patterns, Error *err) {
    if (!job_restore(job, patterns, odd, odd_patterns, true, err))
        return false;
    return job_launch(job, NULL, NULL, err) && job_inspect_memory(job, err);
}

bool job_launch_first(Job *job, Error *err) {
    if (!launch_with(job, all_nan, NULL, all_nan, err))
        return false;

    LIST_EACH (each, job->plan.buffers)
        if (is_compared(*each) && !span_snapshot(&(*each)->first, (*each)->allocation->data, err))
            return false;
    return true;
}

Scan scan_against_first(const Buffer *buffer) {
    return (Scan){.actual = buffer->allocation->data,
                  .expected = buffer->first,
                  .mask = buffer->mask,
                  .layout = &buffer->layout,
                  .expected_layout = &buffer->layout,
                  .tolerances = buffer->drift_tolerances};
}

/* What the buffer holds now, against what an earlier launch left. */
static Scan scan_against(const Buffer *buffer, MemorySpan earlier, PatternSet poison_now, PatternSet poison_then) {
    Scan scan = scan_against_first(buffer);
    scan.expected = earlier;
    scan.flags = buffer->is_poisoned ? SCAN_UNWRITTEN : 0;
    scan.actual_poison = buffer_poison(buffer, poison_now);
    scan.expected_poison = buffer_poison(buffer, poison_then);
    return scan;
}

static bool report_unwritten(Job *job, const Buffer *buffer, const Scan *scan, const char *when, Error *err) {
    Mismatches found;
    if (!mismatches_find(&job->arena, buffer, scan, VALUE_UNWRITTEN, &found, err))
        return false;

    json_t *finding = job_finding(job, severity_for(buffer), FINDING_UNWRITTEN, buffer->name,
                                  "the kernel left '%s' unwritten%s in %s; the first is %s", buffer->name, when,
                                  found.extent, found.first.name);
    mismatches_attach(finding, &found);
    return true;
}

static bool report_drift(Job *job, const Buffer *buffer, const Scan *scan, Error *err) {
    if (result_has_finding(job->result, FINDING_DRIFT, buffer->name))
        return true;

    Mismatches found;
    if (!mismatches_find(&job->arena, buffer, scan, VALUE_WRONG, &found, err))
        return false;

    json_t *finding = job_finding(
        job, SEVERITY_WARNING, FINDING_DRIFT, buffer->name,
        "'%s' differs between launches on the same inputs, in %s: %s was %s, then %s; --sanitize looks for a race",
        buffer->name, found.extent, found.worst.name, found.worst.expected, found.worst.actual);
    mismatches_attach(finding, &found);
    return true;
}

bool job_check_drift(Job *job, Buffer *buffer, Repeat *repeat, Error *err) {
    /* Most kernels repeat bit for bit, which is quicker to see than that they are close. */
    Scan scan = scan_against(buffer, buffer->first, PATTERN_NAN, PATTERN_NAN);
    uint64_t now, then;
    *repeat = REPEAT_EXACT;
    if (!elements_checksum(scan.actual, &now, err) || !elements_checksum(scan.expected, &then, err))
        return false;
    if (now == then)
        return true;

    /* An integer kernel may write the pattern's own value, but then it did so the first time too. */
    scan.flags = buffer->is_poisoned && buffer->layout.element_bytes >= 4 ? SCAN_LOST : 0;
    Tally tally;
    if (!scan_run(&scan, &tally, NULL, err))
        return false;
    if (tally.unwritten && !report_unwritten(job, buffer, &scan, ", on a later launch,", err))
        return false;

    *repeat = tally.differing > buffer->allowed_mismatches ? REPEAT_DRIFTS : REPEAT_CLOSE;
    return *repeat == REPEAT_CLOSE || report_drift(job, buffer, &scan, err);
}

/* The buffer that shows the effect of the latest launch's one NaN pattern, or NULL. */
static bool find_affected(UnsteadyBuffers unsteady, const Buffer *odd, PatternSet odd_poison, const Buffer **affected,
                          Scan *scan, Error *err) {
    *affected = NULL;
    LIST_EACH (each, unsteady) {
        const Buffer *buffer = each->buffer;
        Tally tally;
        *scan = scan_against(buffer, each->finite, buffer == odd ? odd_poison : PATTERN_FINITE, PATTERN_FINITE);
        if (!scan_run(scan, &tally, NULL, err))
            return false;

        /* In a buffer that differs anyway, only new NaNs say anything. */
        bool has_new_nans = tally.nans && !each->nan_count;
        if (each->drifts ? has_new_nans : tally.differing > buffer->allowed_mismatches) {
            *affected = buffer;
            break;
        }
    }
    return true;
}

json_t *job_report_read_of_guard(Job *job, const Buffer *buffer, int side, const char *effect) {
    return job_finding(job, SEVERITY_ERROR, FINDING_OUT_OF_BOUNDS_READ, buffer->name,
                       "out of bounds: the kernel reads %s of '%s', which has %lu elements; %s",
                       side ? "past the end" : "before the start", buffer->name, buffer->count, effect);
}

static bool report_read(Job *job, const Buffer *source, FilledRegion region, const Buffer *affected, const Scan *scan,
                        Error *err) {
    const char *name = source->name;
    if (region == REGION_DATA && source->size_was_guessed)
        return fail(err, STATUS_BAD_INPUT,
                    "no value for the argument '%s', which the kernel reads; give it one, as in -a %s=zeros:N or -a "
                    "%s=random:N",
                    name, name, name);

    Mismatches found;
    if (!mismatches_find(&job->arena, affected, scan, VALUE_WRONG, &found, err))
        return false;
    const char *effect =
        arena_format(&job->arena, "that decides %s of '%s', first %s", found.extent, affected->name, found.first.name);

    json_t *finding;
    if (region == REGION_DATA)
        finding = job_finding(
            job, severity_for(source), FINDING_UNINITIALIZED_READ, name,
            "the kernel reads the output '%s' before writing it; %s (if it should start as zeros, use zeros:N)", name,
            effect);
    else
        finding = job_report_read_of_guard(job, source, region == REGION_GUARD_AFTER, effect);

    if (finding)
        json_object_set_new(finding, "count", json_integer((json_int_t)found.count));
    return true;
}

/* An effect counts only if it comes, goes and comes again with the pattern, so that a rare race is not taken for one.
 */
static bool try_region(Job *job, UnsteadyBuffers unsteady, const Buffer *buffer, FilledRegion region, Error *err) {
    Patterns patterns = all_finite;
    if (region == REGION_DATA)
        patterns.poison = PATTERN_NAN;
    else
        patterns.guards[region == REGION_GUARD_AFTER] = PATTERN_NAN;

    const Buffer *rounds[] = {buffer, NULL, buffer}, *affected;
    Scan scan;
    for (size_t i = 0; i < COUNT(rounds); i++) {
        if (!launch_with(job, all_finite, rounds[i], patterns, err) ||
            !find_affected(unsteady, rounds[i], patterns.poison, &affected, &scan, err))
            return false;

        bool should_show = rounds[i] != NULL, shows = affected != NULL;
        if (shows != should_show)
            return true;
    }
    return report_read(job, buffer, region, affected, &scan, err);
}

static bool try_all_regions(Job *job, UnsteadyBuffers unsteady, Error *err) {
    LIST_EACH (each, job->plan.buffers)
        for (FilledRegion region = 0; region < REGION_COUNT; region++) {
            const Buffer *buffer = *each;
            bool exists = region == REGION_DATA ? buffer->is_poisoned : buffer->allocation->guard_bytes > 0;
            if (exists && !try_region(job, unsteady, buffer, region, err))
                return false;
        }
    return true;
}

static bool has_explanation(const json_t *result) {
    return result_has_any_finding(result, FINDING_DRIFT) ||
           result_has_any_finding(result, FINDING_OUT_OF_BOUNDS_READ) ||
           result_has_any_finding(result, FINDING_UNINITIALIZED_READ);
}

static bool trace_differences(Job *job, UnsteadyBuffers unsteady, Error *err) {
    if (!launch_with(job, all_nan, NULL, all_nan, err))
        return false;

    /* Integers that drift cannot show the effect of a pattern. */
    bool can_trace = false;
    LIST_EACH (each, unsteady) {
        Repeat repeat;
        if (!job_check_drift(job, each->buffer, &repeat, err))
            return false;
        each->drifts = repeat == REPEAT_DRIFTS;
        can_trace |= !each->drifts || layout_has_floats(&each->buffer->layout);
    }
    if (can_trace && !try_all_regions(job, unsteady, err))
        return false;

    const char *name = unsteady.items[0].buffer->name;
    if (!has_explanation(job->result))
        job_finding(job, SEVERITY_WARNING, FINDING_DRIFT, name,
                    "'%s' differed between two launches on the same inputs, though not again; --sanitize looks for a "
                    "race",
                    name);
    return true;
}

/* After the launch on finite patterns. `has_gaps` says whether the first launch's results depend on the patterns. */
static bool compare_patterns(Job *job, Buffer *buffer, UnsteadyBuffers *unsteady, bool *has_gaps, Error *err) {
    Comparison with_itself;
    if (!comparison_open(job, (Answer){buffer->name, "", buffer->allocation->data, buffer->layout}, &with_itself, err))
        return false;
    buffer->drift_tolerances = with_itself.tolerances;

    Scan scan = scan_against(buffer, buffer->first, PATTERN_FINITE, PATTERN_NAN);
    Tally tally;
    scan.initial = buffer->allocation->initial;
    scan.flags |= SCAN_SCREEN;
    if (!scan_run(&scan, &tally, NULL, err))
        return false;

    if (tally.unwritten && !report_unwritten(job, buffer, &scan, "", err))
        return false;
    if (tally.new_nans)
        job_finding(job, SEVERITY_WARNING, FINDING_NAN, buffer->name, "'%s' has %lu new NaN value%s", buffer->name,
                    tally.new_nans, tally.new_nans == 1 ? "" : "s");

    *has_gaps = tally.unwritten || tally.differing || buffer->mask.device_state;
    if (tally.differing <= buffer->allowed_mismatches)
        return true;

    LIST_PUSH(&job->arena, *unsteady, (Unsteady){.buffer = buffer, .nan_count = tally.nans});
    return span_snapshot(&unsteady->items[unsteady->count - 1].finite, scan.actual, err);
}

static bool compare_all_patterns(Job *job, UnsteadyBuffers *unsteady, bool *has_loose_gaps, Error *err) {
    if (!launch_with(job, all_finite, NULL, all_finite, err))
        return false;

    LIST_EACH (buffer, job->plan.buffers) {
        bool has_gaps = false;
        if (is_compared(*buffer) && !compare_patterns(job, *buffer, unsteady, &has_gaps, err))
            return false;
        *has_loose_gaps |= has_gaps && (*buffer)->role == ROLE_LOOSE_OUT;
    }
    return !unsteady->count || trace_differences(job, *unsteady, err);
}

bool job_check_fill_patterns(Job *job, Error *err) {
    UnsteadyBuffers unsteady = {0};
    bool has_loose_gaps = false;
    bool ok = compare_all_patterns(job, &unsteady, &has_loose_gaps, err);
    LIST_EACH (each, unsteady)
        span_release(&each->finite);

    LIST_EACH (buffer, job->plan.buffers)
        (*buffer)->is_poisoned &= (*buffer)->role == ROLE_OUT;
    return ok && (!has_loose_gaps || job_launch_first(job, err));
}
