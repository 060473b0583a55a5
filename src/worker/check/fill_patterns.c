/* The checks that need no reference. They rest on one idea: a right kernel's results depend on its inputs alone. So it
 * is launched twice, with NaNs and then with finite numbers in every byte that is no input (outputs and guards). An
 * element that keeps both fillers was never written. Any other difference is either drift, which a third launch shows,
 * or a read of a filler, which is traced by changing one filler at a time. */
#include "worker/check/check.h"
#include "worker/check/mismatch.h"
#include "worker/launch.h"
#include "worker/result_fields.h"

static const Patterns all_nan = {PATTERN_NAN, {PATTERN_NAN, PATTERN_NAN}};
static const Patterns all_finite = {PATTERN_FINITE, {PATTERN_FINITE, PATTERN_FINITE}};

static bool is_compared(const Buffer *buffer) {
    return buffer->is_writable && buffer->role != ROLE_SCRATCH;
}

static bool launch_with(Job *job, Patterns patterns, const Buffer *odd, Patterns odd_patterns, Error *err) {
    return job_restore(job, patterns, odd, odd_patterns, true, err) && job_launch(job, NULL, NULL, err) &&
           job_inspect_memory(job, err);
}

static bool launch_and_keep(Job *job, Error *err) {
    if (!launch_with(job, all_nan, NULL, all_nan, err))
        return false;
    LIST_EACH (each, job->plan.buffers)
        if (is_compared(*each) && !span_snapshot(&(*each)->first, (*each)->allocation->data, err))
            return false;
    return true;
}

/* What the buffer holds now, against what an earlier launch left. */
static Scan against(const Buffer *buffer, MemorySpan earlier, PatternSet poison_now, PatternSet poison_then) {
    return (Scan){.actual = buffer->allocation->data,
                  .expected = earlier,
                  .mask = buffer->mask,
                  .layout = &buffer->layout,
                  .expected_layout = &buffer->layout,
                  .flags = buffer->is_poisoned ? SCAN_UNWRITTEN : 0,
                  .actual_poison = buffer_poison(buffer, poison_now),
                  .expected_poison = buffer_poison(buffer, poison_then),
                  .rtol = buffer->rtol,
                  .atol = buffer->atol};
}

static bool report_unwritten(Job *job, const Buffer *buffer, const Scan *scan, const char *when, Error *err) {
    Mismatches found;
    if (!mismatches_find(&job->arena, buffer, scan, VALUE_UNWRITTEN, &found, err))
        return false;
    mismatches_attach(job_finding(job, buffer->role == ROLE_OUT ? SEVERITY_ERROR : SEVERITY_WARNING, FINDING_UNWRITTEN,
                                  buffer->name, "the kernel left '%s' unwritten%s in %s; the first is %s", buffer->name,
                                  when, found.extent, found.first.name),
                      &found);
    return true;
}

/* Compares a launch on the first launch's fillers with that first launch. */
static bool check_drift(Job *job, Buffer *buffer, bool *drifts, Error *err) {
    Scan scan = against(buffer, buffer->first, PATTERN_NAN, PATTERN_NAN);
    Tally tally;
    Mismatches found;
    uint64_t now, then;
    *drifts = false;
    /* Most kernels repeat bit for bit, which is quicker to see than that they are close. */
    if (!elements_checksum(scan.actual, &now, err) || !elements_checksum(scan.expected, &then, err))
        return false;
    if (now == then)
        return true;
    /* An integer kernel may write the filler's own value, but then it did so the first time too. */
    scan.flags = buffer->is_poisoned && buffer->layout.element_bytes >= 4 ? SCAN_LOST : 0;
    if (!elements_scan(&scan, &tally, err))
        return false;
    *drifts = tally.differing > buffer->allowed_mismatches;
    if (tally.unwritten && !report_unwritten(job, buffer, &scan, ", on a later launch,", err))
        return false;
    if (!*drifts || result_has_finding(job->result, FINDING_DRIFT, buffer->name))
        return true;
    if (!mismatches_find(&job->arena, buffer, &scan, VALUE_WRONG, &found, err))
        return false;
    mismatches_attach(
        job_finding(
            job, SEVERITY_WARNING, FINDING_DRIFT, buffer->name,
            "'%s' differs between launches on the same inputs, in %s: %s was %s, then %s; --sanitize looks for a race",
            buffer->name, found.extent, found.worst.name, found.worst.expected, found.worst.actual),
        &found);
    return true;
}

/* A buffer that differed between the two kinds of filler. */
typedef struct {
    Buffer *buffer;
    MemorySpan finite; /* what the launch on finite fillers left */
    uint64_t nan_count;
    bool drifts;
} Suspect;

typedef LIST(Suspect) Suspects;

/* The suspect that shows the effect of the latest launch's one NaN filler, or NULL. */
static bool find_affected(Suspects suspects, const Buffer *odd, PatternSet odd_poison, Suspect **affected, Scan *scan,
                          Error *err) {
    *affected = NULL;
    LIST_EACH (suspect, suspects) {
        Tally tally;
        *scan = against(suspect->buffer, suspect->finite, suspect->buffer == odd ? odd_poison : PATTERN_FINITE,
                        PATTERN_FINITE);
        if (!elements_scan(scan, &tally, err))
            return false;
        if (suspect->drifts ? tally.nans && !suspect->nan_count
                            : tally.differing > suspect->buffer->allowed_mismatches) {
            *affected = suspect;
            break;
        }
    }
    return true;
}

/* `filler` is 0 for the buffer's own poison, 1 for the guard before it, and 2 for the guard after it. */
static bool report_read(Job *job, const Buffer *source, int filler, const Buffer *affected, const Scan *scan,
                        Error *err) {
    Mismatches found;
    if (!mismatches_find(&job->arena, affected, scan, VALUE_WRONG, &found, err))
        return false;
    const char *effect =
        arena_format(&job->arena, "that decides %s of '%s', first %s", found.extent, affected->name, found.first.name);
    if (filler == 0 && source->size_was_guessed)
        return fail(err, STATUS_BAD_INPUT,
                    "no value for the argument '%s', which the kernel reads; give it one, as in -a %s=zeros:N or -a "
                    "%s=random:N",
                    source->name, source->name, source->name);
    json_t *finding =
        filler
            ? job_finding(job, SEVERITY_ERROR, FINDING_OUT_OF_BOUNDS_READ, source->name,
                          "out of bounds: the kernel reads %s of '%s', which has %lu elements; %s",
                          filler == 1 ? "before the start" : "past the end", source->name, source->count, effect)
            : job_finding(
                  job, source->role == ROLE_OUT ? SEVERITY_ERROR : SEVERITY_WARNING, FINDING_UNINITIALIZED_READ,
                  source->name,
                  "the kernel reads the output '%s' before writing it; %s (if it should start as zeros, use zeros:N)",
                  source->name, effect);
    if (finding)
        json_object_set_new(finding, "count", json_integer((json_int_t)found.count));
    return true;
}

/* An effect counts only if it comes and goes with the filler twice, so that a rare race is not taken for one. */
static bool try_filler(Job *job, Suspects suspects, const Buffer *buffer, int filler, Error *err) {
    Patterns patterns = all_finite;
    *(filler ? &patterns.guards[filler - 1] : &patterns.poison) = PATTERN_NAN;
    Suspect *affected;
    Scan scan;
    for (int round = 0; round < 3; round++) {
        bool is_control = round == 1;
        if (!launch_with(job, all_finite, is_control ? NULL : buffer, patterns, err) ||
            !find_affected(suspects, is_control ? NULL : buffer, patterns.poison, &affected, &scan, err))
            return false;
        if (!affected != is_control)
            return true;
    }
    return report_read(job, buffer, filler, affected->buffer, &scan, err);
}

static bool trace_differences(Job *job, Suspects suspects, Error *err) {
    bool may_be_filler = false;
    if (!launch_with(job, all_nan, NULL, all_nan, err))
        return false;
    LIST_EACH (suspect, suspects) {
        if (!check_drift(job, suspect->buffer, &suspect->drifts, err))
            return false;
        may_be_filler |= !suspect->drifts || layout_has_floats(&suspect->buffer->layout);
    }
    LIST_EACH (buffer, job->plan.buffers)
        for (int filler = (*buffer)->is_poisoned ? 0 : 1;
             may_be_filler && filler < ((*buffer)->allocation->guard_bytes ? 3 : 1); filler++)
            if (!try_filler(job, suspects, *buffer, filler, err))
                return false;
    static const FindingKind causes[] = {FINDING_DRIFT, FINDING_UNINITIALIZED_READ, FINDING_OUT_OF_BOUNDS_READ};
    for (size_t i = 0; i < COUNT(causes); i++)
        if (result_has_any_finding(job->result, causes[i]))
            return true;
    job_finding(job, SEVERITY_WARNING, FINDING_DRIFT, suspects.items[0].buffer->name,
                "'%s' differed between two launches on the same inputs, though not again; --sanitize looks for a race",
                suspects.items[0].buffer->name);
    return true;
}

static bool compare_fillers(Job *job, Suspects *suspects, bool *has_loose_gaps, Error *err) {
    if (!launch_with(job, all_finite, NULL, all_finite, err))
        return false;
    LIST_EACH (each, job->plan.buffers) {
        Buffer *buffer = *each;
        if (!is_compared(buffer))
            continue;
        Scan scan = against(buffer, buffer->first, PATTERN_FINITE, PATTERN_NAN);
        Tally tally;
        scan.initial = buffer->allocation->initial;
        if (!job_set_tolerance(job, buffer, scan.actual, &buffer->layout, err))
            return false;
        scan.rtol = buffer->rtol;
        scan.atol = buffer->atol;
        if (!elements_scan(&scan, &tally, err) || (tally.unwritten && !report_unwritten(job, buffer, &scan, "", err)))
            return false;
        if (tally.new_nans)
            job_finding(job, SEVERITY_WARNING, FINDING_NAN, buffer->name, "'%s' has %lu new NaN value%s", buffer->name,
                        tally.new_nans, tally.new_nans == 1 ? "" : "s");
        *has_loose_gaps |=
            buffer->role == ROLE_LOOSE_OUT && (tally.unwritten || tally.differing || buffer->mask.device_state);
        if (tally.differing <= buffer->allowed_mismatches)
            continue;
        LIST_PUSH(&job->arena, *suspects, (Suspect){.buffer = buffer, .nan_count = tally.nans});
        if (!span_snapshot(&suspects->items[suspects->count - 1].finite, scan.actual, err))
            return false;
    }
    return !suspects->count || trace_differences(job, *suspects, err);
}

static bool is_result(const Buffer *buffer) {
    return is_compared(buffer) && (buffer->role != ROLE_DATA || buffer->was_changed);
}

static void warn_of_unanswered(Job *job) {
    LIST_EACH (each, job->plan.buffers) {
        bool has_answer =
            !job->answers.count || job->checker || !is_result(*each) || (*each)->source.kind == SOURCE_MODULE;
        LIST_EACH (answer, job->answers)
            has_answer |= equal(answer->name, (*each)->name);
        if (!has_answer)
            job_finding(job, SEVERITY_WARNING, FINDING_NOT_COMPARED, (*each)->name,
                        "the kernel writes '%s', and nothing says what it should hold; scratch:N marks a workspace",
                        (*each)->name);
    }
}

static bool check_alone(Job *job, Error *err) {
    Suspects suspects = {0};
    bool has_loose_gaps = false;
    bool ok = job_set_masks(job, err) && launch_and_keep(job, err) && job_run_checker(job, err) &&
              compare_fillers(job, &suspects, &has_loose_gaps, err);
    LIST_EACH (suspect, suspects)
        span_release(&suspect->finite);
    /* From here on an output that only has a size starts as zeros, as its user would expect. */
    LIST_EACH (buffer, job->plan.buffers) {
        (*buffer)->is_poisoned &= (*buffer)->role == ROLE_OUT;
        if ((*buffer)->role == ROLE_DATA && !(*buffer)->was_changed && (*buffer)->source.kind != SOURCE_MODULE)
            json_object_set_new(job_argument_result(job, (*buffer)->name), "role", json_string("in"));
    }
    if (!ok || (has_loose_gaps && !launch_and_keep(job, err)))
        return false;
    job->is_checked = true;
    if (!job_gather_answers(job, err))
        return false;
    warn_of_unanswered(job);
    LIST_EACH (answer, job->answers)
        if (!job_compare(job, answer, false, err))
            return false;
    return true;
}

static bool compare_with_baseline(Job *job, Job *baseline, Error *err) {
    size_t compared_count = 0;
    bool has_results = false;
    LIST_EACH (buffer, job->plan.buffers)
        has_results |= is_result(*buffer);
    LIST_EACH (each, baseline->plan.buffers) {
        const Buffer *theirs = *each;
        const Entry *entry = names_find(&job->plan.names, theirs->name);
        if (!theirs->first.device_state || !entry || !entry->buffer || !entry->buffer->is_used ||
            entry->buffer->role == ROLE_SCRATCH ||
            (theirs->source.kind == SOURCE_MODULE && buffer_bytes(theirs) != buffer_bytes(entry->buffer)))
            continue;
        compared_count += is_result(theirs) || is_result(entry->buffer);
        if (!job_compare(job, &(Answer){theirs->name, "the baseline", theirs->first, theirs->layout}, false, err))
            return false;
    }
    if (compared_count)
        result_list_once(job->result, "checked_against", "the baseline");
    else if (!job->answers.count && has_results)
        job_finding(job, SEVERITY_WARNING, FINDING_WEAK_CHECK, NULL,
                    "it has no output of the same name as the baseline's, so their values are not compared");
    return true;
}

bool job_check(Job *job, Job *baseline, Error *err) {
    return (job->is_checked || check_alone(job, err)) &&
           (!baseline || baseline == job || compare_with_baseline(job, baseline, err));
}

bool job_check_latest(Job *job, Error *err) {
    if (!job_inspect_memory(job, err))
        return false;
    LIST_EACH (answer, job->answers)
        if (!job_compare(job, answer, true, err))
            return false;
    bool any_drifts = !job->is_checked;
    LIST_EACH (buffer, job->plan.buffers) {
        bool drifts = false;
        if ((*buffer)->first.device_state && !check_drift(job, *buffer, &drifts, err))
            return false;
        any_drifts |= drifts;
    }
    /* A checker can be slow, and has already passed values that are as good as these. */
    return !any_drifts || job_run_checker(job, err);
}
