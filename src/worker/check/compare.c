/* Holds a buffer's values against an answer, and says how they differ. */
#include <inttypes.h>

#include "plan/bind.h"
#include "worker/check/check.h"
#include "worker/check/mismatch.h"

static void warn_if_weak(Job *job, const Buffer *buffer, const Scan *scan, const Tally *tally) {
    bool as_zero = 4 * tally->pass_as_zero > 3 * tally->considered;
    bool as_initial = scan->initial.device_state && 4 * tally->pass_as_initial > 3 * tally->considered;
    bool is_only_read = buffer->role == ROLE_DATA && !buffer->was_changed;
    LIST_EACH (other, job->plan.buffers)
        if (is_only_read && (*other)->is_writable &&
            ((*other)->was_changed || (*other)->role == ROLE_OUT || (*other)->role == ROLE_LOOSE_OUT))
            return;
    if ((as_zero || as_initial) && buffer->is_writable && !job->plan.settings.is_capture)
        job_finding(job, SEVERITY_WARNING, FINDING_WEAK_CHECK, buffer->name,
                    "the check of '%s' is weak: %.0f%% of its elements would also pass %s", buffer->name,
                    100.0 * (double)(as_zero ? tally->pass_as_zero : tally->pass_as_initial) /
                        (double)tally->considered,
                    as_zero ? "as zeros" : "as the unchanged input");
}

static void record_accuracy(Job *job, const Buffer *buffer, const Tally *tally) {
    double relative = tally->expected_squares > 0 ? sqrt(tally->error_squares / tally->expected_squares) : 0;
    json_object_set_new(json_ensure_object(job->result, "accuracy"), buffer->name,
                        json_pack("{sf sf sf sf}", "rtol", buffer->rtol[0], "atol", buffer->atol[0], "max_error",
                                  tally->max_error, "relative_error", isfinite(relative) ? relative : 0));
}

static bool same_values(const Layout *a, size_t a_bytes, const Layout *b, size_t b_bytes) {
    if (a->is_uniform != b->is_uniform || layout_lane_count(a) != layout_lane_count(b))
        return false;
    return a->is_uniform ? a_bytes / layout_lane(a, 0).size == b_bytes / layout_lane(b, 0).size
                         : a->element_bytes == b->element_bytes && a_bytes == b_bytes;
}

bool job_compare(Job *job, const Answer *answer, bool latest, Error *err) {
    Buffer *buffer = plan_buffer(&job->plan, answer->name, "reference", err);
    if (!buffer)
        return false;
    const Layout *own = buffer->layout.is_untyped ? &answer->layout : &buffer->layout;
    const Layout *theirs = answer->layout.is_untyped ? own : &answer->layout;
    if (!same_values(own, buffer_bytes(buffer), theirs, answer->span.size_bytes) ||
        buffer_bytes(buffer) % own->element_bytes)
        return fail(err, STATUS_BAD_INPUT, "'%s' has %" PRIu64 " elements of type %s, but %s has %zu of type %s",
                    buffer->name, buffer->count, layout_name(&buffer->layout), answer->origin,
                    answer->span.size_bytes / theirs->element_bytes, layout_name(theirs));
    if (!job_set_tolerance(job, buffer, answer->span, theirs, err))
        return false;
    Scan scan = {.actual = latest || !buffer->first.device_state ? buffer->allocation->data : buffer->first,
                 .expected = answer->span,
                 .initial = latest ? (MemorySpan){0} : buffer->allocation->initial,
                 .mask = own->element_bytes == buffer->layout.element_bytes ? buffer->mask : (MemorySpan){0},
                 .layout = own,
                 .expected_layout = theirs,
                 .rtol = buffer->rtol,
                 .atol = buffer->atol};
    if (result_has_finding(job->result, FINDING_UNWRITTEN, buffer->name) && buffer->is_poisoned) {
        scan.flags = SCAN_LOST | SCAN_UNWRITTEN; /* those are reported already */
        scan.actual_poison = buffer_poison(buffer, PATTERN_NAN);
    }
    Tally tally;
    Mismatches found;
    if (!elements_scan(&scan, &tally, err))
        return false;
    if (!latest && job_may_have_cancelled(job, buffer, &tally)) {
        if (!job_learn_usual_magnitude(job, buffer, err))
            return false;
        if (buffer->usual_magnitude)
            return job_compare(job, answer, false, err);
    }
    if (!latest)
        record_accuracy(job, buffer, &tally);
    if (tally.differing <= buffer->allowed_mismatches) {
        if (!latest)
            warn_if_weak(job, buffer, &scan, &tally);
        return latest || !tally.max_error || job_check_small_members(job, buffer, scan, err);
    }
    if (result_has_finding(job->result, FINDING_MISMATCH, buffer->name))
        return true;
    if (!mismatches_find(&job->arena, buffer, &scan, VALUE_WRONG, &found, err))
        return false;
    Arena *arena = &job->arena;
    const char *worst = equal(found.worst.name, found.first.name)
                            ? ""
                            : arena_format(arena, "\nworst: %s", difference_text(arena, &found.worst));
    const char *tolerance =
        buffer->rtol[0] || buffer->atol[0]
            ? arena_format(arena, "\nallowed: %.3g + %.3g * |expected|", buffer->atol[0], buffer->rtol[0])
            : "";
    if (tally.considered < FEW_VALUES && !buffer->usual_magnitude && found.worst.ulps >= 0 && found.worst.ulps < 1e5)
        tolerance =
            arena_format(arena, "%s (so few values cannot show their scale: if terms cancel, give --atol)", tolerance);
    mismatches_attach(job_finding(job, SEVERITY_ERROR, FINDING_MISMATCH, buffer->name,
                                  "'%s' differs from %s%s in %s\nfirst: %s%s%s", buffer->name, answer->origin,
                                  latest && job->is_checked ? ", on a later launch," : "", found.extent,
                                  difference_text(arena, &found.first), worst, tolerance),
                      &found);
    return true;
}
