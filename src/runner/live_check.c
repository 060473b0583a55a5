/* Results are compared by checksums, so a check needs no room beyond the one copy of the arrays. */
#include "memory/elements.h"
#include "memory/scan.h"
#include "runner/live_state.h"

/* The order of atomics may stay the same for many runs. Once it has varied, a few more runs show by how much. */
enum { LEAST_RUNS = 2, LEAST_UNORDERED_RUNS = 12, MOST_UNORDERED_RUNS = 64 };

static const double spread_margin = 4;

static bool has_unordered_floats(const LiveArray *array) {
    return array->is_unordered && array->float_bytes;
}

/* Stirring may bring about NaNs that the program never has, and their signs and payloads do not count. */
static bool sum_up(const Buffer *buffer, MemorySpan span, LiveData data, uint64_t *checksum, Error *err) {
    if (data == LIVE_STIRRED_DATA && layout_is_real(&buffer->layout)) {
        MakeWork merging = {layout_lane(&buffer->layout, 0), MAKE_KEPT, .variation.merges_nans = true};
        if (!elements_make(span, &buffer->layout, &merging, err))
            return false;
    }
    return elements_checksum(span, checksum, err);
}

static bool compare_floats(const Buffer *buffer, MemorySpan span, const LiveAnswer *answer, Tolerance tolerance,
                           Tally *tally, Error *err) {
    Scan scan = {span, answer->values, .layout = &buffer->layout, .expected_layout = &buffer->layout,
                 .tolerances = &tolerance};
    return scan_run(&scan, tally, NULL, err);
}

/* The original */

static bool note_result(LiveCase *live, size_t index, LiveData data, bool is_first_run, Error *err) {
    const Buffer *buffer = live->buffers.items[index];
    LiveAnswer *answer = &live->answers[data][index];
    MemorySpan span = buffer->allocation->data;
    uint64_t checksum;
    if (!sum_up(buffer, span, data, &checksum, err))
        return false;

    bool keeps_values = has_unordered_floats(&live->subject.arrays.items[index]);
    if (is_first_run) {
        answer->checksum = checksum;
        return !keeps_values || span_snapshot(&answer->values, span, err);
    }

    answer->varies |= checksum != answer->checksum;
    if (!keeps_values || checksum == answer->checksum)
        return true;

    Tally tally;
    if (!compare_floats(buffer, span, answer, (Tolerance){0}, &tally, err))
        return false;
    answer->spread = fmax(answer->spread, tally.max_error);
    return true;
}

static int runs_needed(const LiveCase *live, LiveData data) {
    int count = LEAST_RUNS;
    for (size_t i = 0; i < live->buffers.count; i++) {
        const LiveArray *array = &live->subject.arrays.items[i];
        if (has_unordered_floats(array) && !array->unordered_share)
            count = MAX(count, live->answers[data][i].varies ? LEAST_UNORDERED_RUNS : MOST_UNORDERED_RUNS);
    }
    return count;
}

static LiveData data_kinds(const LiveCase *live) {
    return live->subject.may_be_stirred ? LIVE_DATA_KINDS : LIVE_STIRRED_DATA;
}

bool live_case_expect(LiveCase *live, Error *err) {
    for (LiveData data = 0; data < data_kinds(live); data++)
        for (int run = 0; run < runs_needed(live, data); run++) {
            if (!live_case_run(live, live->subject.original, data, err))
                return false;
            for (size_t i = 0; i < live->buffers.count; i++)
                if (!note_result(live, i, data, run == 0, err))
                    return false;
        }
    return true;
}

/* Other steps */

static bool judge_unordered(const LiveArray *array, const Buffer *buffer, MemorySpan span, const LiveAnswer *answer,
                            LiveVerdict *verdict, Error *err) {
    Tally tally;
    if (!compare_floats(buffer, span, answer, (Tolerance){0}, &tally, err))
        return false;

    double typical = sqrt(tally.expected_squares / (double)tally.considered);
    Tolerance tolerance = {array->unordered_share,
                           fmax(spread_margin * answer->spread, array->unordered_share * typical)};
    if (!compare_floats(buffer, span, answer, tolerance, &tally, err))
        return false;

    *verdict = tally.differing ? LIVE_DIFFERS : LIVE_CLOSE;
    return true;
}

static bool judge_array(LiveCase *live, size_t index, MemorySpan span, LiveData data, LiveVerdict *verdict,
                        Error *err) {
    const LiveArray *array = &live->subject.arrays.items[index];
    const Buffer *buffer = live->buffers.items[index];
    const LiveAnswer *answer = &live->answers[data][index];
    uint64_t checksum;
    if (!sum_up(buffer, span, data, &checksum, err))
        return false;

    bool may_be_close = has_unordered_floats(array) && (answer->varies || array->unordered_share);
    if (checksum != answer->checksum && may_be_close)
        return judge_unordered(array, buffer, span, answer, verdict, err);

    if (answer->varies && !may_be_close)
        *verdict = LIVE_VARIES;
    else
        *verdict = checksum == answer->checksum ? LIVE_SAME : LIVE_DIFFERS;
    return true;
}

bool live_case_check(LiveCase *live, LiveSteps steps, LiveVerdict *verdict, Error *err) {
    *verdict = LIVE_SAME;

    /* Stirred data shows more, so it comes first. */
    for (LiveData data = data_kinds(live); data-- > 0 && *verdict != LIVE_DIFFERS;) {
        if (!live_case_run(live, steps, data, err))
            return false;

        for (size_t i = 0; i < live->buffers.count && *verdict != LIVE_DIFFERS; i++) {
            LiveVerdict own;
            if (!judge_array(live, i, live->buffers.items[i]->allocation->data, data, &own, err))
                return false;
            *verdict = MAX(*verdict, own);
        }
    }
    return true;
}

bool live_case_judge(LiveCase *live, size_t index, Memory memory, LiveVerdict *verdict, Error *err) {
    MemorySpan span = {live->device.state, memory, 0, memory.size_bytes};
    return ON_DEVICE(live->device.state, finish, err) && judge_array(live, index, span, LIVE_OWN_DATA, verdict, err);
}
