#include "worker/check/edges.h"

#include "worker/check/inputs.h"
#include "worker/check/mismatch.h"

enum {
    INPUTS_FOR_EACH_EDGE = 128,
    MOST_EDGES = 1 << 20,
    NUDGE_ROUNDS = 12,
    SLOW_NUDGE_ROUNDS = 5,
    REPEATS = 3,
    SHIFT_ROUNDS = 8,
    WINDOW_BYTES = 4096
};

/* Shares of an input's range: one that only a comparison with zero notices, and one of a few roundings. */
#define LEAST_SHIFT 0x1p-100
#define ROUNDING_SHIFT 0x1p-21

bool edges_may_explain(const Job *job, const Comparison *comparison, const Tally *tally) {
    LIST_EACH (buffer, job->plan.buffers)
        if (result_has_finding(job->result, FINDING_DRIFT, (*buffer)->name))
            return false;
    for (size_t lane = 0; lane < layout_lane_count(comparison->layout); lane++)
        if (comparison->scales[lane].is_stated)
            return false;

    uint64_t most_count = MIN(job->check.stated.most_values / INPUTS_FOR_EACH_EDGE, MOST_EDGES);
    return job_can_be_nudged(job) && !comparison->buffer->allowed_mismatches && tally->differing <= most_count;
}

/* Reads values in rising order with few transfers. */
typedef struct {
    MemorySpan span;
    uint64_t start_bytes, size_bytes;
    _Alignas(Word) char bytes[WINDOW_BYTES];
} Window;

static bool read_through(Window *window, Lane lane, uint64_t index, Word *bits, Error *err) {
    uint64_t at_bytes = lane.offset + index * lane.stride;
    if (at_bytes < window->start_bytes || at_bytes + lane.size > window->start_bytes + window->size_bytes) {
        window->start_bytes = at_bytes / sizeof(Word) * sizeof(Word);
        window->size_bytes = MIN(WINDOW_BYTES, window->span.size_bytes - window->start_bytes);
        if (!span_read(window->span, window->start_bytes, window->bytes, window->size_bytes, err))
            return false;
    }

    lane.offset = at_bytes - window->start_bytes;
    *bits = lane_load(window->bytes, lane, 0);
    return true;
}

/* Keeps the values that are still wrong. One that has only slipped under the tolerance was on no edge. */
static bool keep_wrong(const Scan *scan, WrongValues *values, Error *err) {
    Window actual = {scan->actual}, expected = {scan->expected};
    size_t kept_count = 0;

    LIST_EACH (value, *values) {
        ScanWork work = scan_work(scan, value->lane);
        Word actual_bits, expected_bits;
        if (!read_through(&actual, work.actual, value->index, &actual_bits, err) ||
            !read_through(&expected, work.expected, value->index, &expected_bits, err))
            return false;

        bool has_shrunk = distance_between(work, actual_bits, expected_bits) < value->error / 4;
        if (!has_shrunk || judge(work, actual_bits, expected_bits) != VALUE_RIGHT)
            values->items[kept_count++] = *value;
    }

    values->count = kept_count;
    return true;
}

static bool nudge_until_right(Job *job, Reference *reference, const Comparison *comparison, WrongValues *values,
                              Error *err) {
    bool is_slow = reference->seconds > job->plan.expectations.budget_seconds;
    unsigned round_count = is_slow ? SLOW_NUDGE_ROUNDS : NUDGE_ROUNDS;

    for (unsigned round = 1; round <= round_count && values->count; round++) {
        Draw draw = nudged(job->check.stated, round);
        bool has_answered;
        draw.nudge = job_rounding_nudge(job);
        job_set_draw(job, draw);
        if (!reference_try(reference, &has_answered, err) || !job_launch_on_draw(job, err))
            return false;

        const Answer *answer = reference_answer_for(reference, comparison->buffer);
        if (!has_answered || !answer)
            return true;

        Scan scan = comparison_scan(comparison, comparison->buffer->allocation->data);
        size_t earlier_count = values->count;
        scan.expected = answer->span;
        scan.expected_layout = answer->layout.is_untyped ? scan.expected_layout : &answer->layout;
        if (!keep_wrong(&scan, values, err))
            return false;

        /* Each nudge takes most values off their edges. */
        if (earlier_count > 32 && 4 * values->count > 3 * earlier_count)
            return true;
    }
    return true;
}

/* A rare race goes away under a nudge too, but it does not come back with the inputs. */
static bool come_back(Job *job, const Comparison *comparison, WrongValues values, bool *all_return, Error *err) {
    size_t count = values.count;
    job_set_draw(job, job->check.stated);
    for (int repeat = 0; repeat < REPEATS && values.count == count; repeat++) {
        if (!job_launch_on_draw(job, err))
            return false;

        Scan scan = comparison_scan(comparison, comparison->buffer->allocation->data);
        if (!keep_wrong(&scan, &values, err))
            return false;
    }

    *all_return = values.count == count;
    return true;
}

bool edges_explain(Job *job, Reference *reference, const Comparison *comparison, const Scan *scan, bool *is_explained,
                   Error *err) {
    Arena scratch = {0};
    WrongValues wrong = {0};
    bool ok = mismatches_list(&scratch, scan, &wrong, err);

    /* A NaN or an infinity is on no side of an edge. */
    bool are_finite = wrong.count > 0;
    LIST_EACH (value, wrong)
        are_finite &= isfinite(value->error) != 0;

    *is_explained = false;
    if (ok && are_finite) {
        WrongValues lasting = wrong;
        lasting.items = arena_copy(&scratch, wrong.items, wrong.count * sizeof *wrong.items);
        ok = nudge_until_right(job, reference, comparison, &lasting, err);
        if (ok && !lasting.count)
            ok = come_back(job, comparison, wrong, is_explained, err);
    }

    arena_free(&scratch);
    return ok;
}

/* A float must get to the kernel's value. A count may pass it, and an index may go to any of several near ties. */
static bool moves_as_far(const Discrepancy *value, const Reading *now) {
    const Reading *first = &value->first;
    double share_of_error = (now->expected - first->expected) / first->error;
    if (!value->comparison->scales[first->lane].is_float)
        return fabs(share_of_error) >= 0.25;

    bool are_counts = now->expected == rint(now->expected) && first->actual == rint(first->actual);
    return are_counts ? share_of_error >= 1 : fabs(share_of_error - 1) < 1.0 / 64;
}

/* Drops the values in which the reference moves as far as the kernel is off, when the inputs shift either way. */
static bool drop_unsteady(Job *job, Reference *reference, Draw draw, Discrepancies *values, Error *err) {
    for (int side = 0; side < 2 && values->count; side++) {
        bool has_answered;
        draw.shift = -draw.shift;
        job_set_draw(job, draw);
        if (!reference_try(reference, &has_answered, err))
            return false;

        size_t kept_count = 0;
        LIST_EACH (value, *values) {
            const Answer *answer = has_answered ? reference_answer_for(reference, value->comparison->buffer) : NULL;
            Reading now = value->first;
            if (answer && !reading_repeat(value->comparison, answer, &value->first, &now, err))
                return false;
            if (!moves_as_far(value, &now))
                values->items[kept_count++] = *value;
        }
        values->count = kept_count;
    }
    return true;
}

bool edges_near_zero_explain(Job *job, Reference *reference, Draw draw, Discrepancies values, bool *is_explained,
                             Error *err) {
    /* An edge at zero itself involves no rounding: there `>=` for `>` is a fault. */
    size_t count = values.count;
    draw.shift = LEAST_SHIFT;
    *is_explained = false;
    if (!drop_unsteady(job, reference, draw, &values, err))
        return false;
    if (values.count < count)
        return true;

    /* Where the first two rounds explain nothing, more would only cost time. */
    draw.shift = ROUNDING_SHIFT;
    for (; draw.shift_round < SHIFT_ROUNDS && (draw.shift_round < 2 || values.count < count); draw.shift_round++)
        if (!drop_unsteady(job, reference, draw, &values, err))
            return false;

    *is_explained = !values.count;
    return true;
}
