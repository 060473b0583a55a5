#include "worker/check/reading.h"

#include "memory/elements.h"

bool reading_take(const Scan *scan, size_t lane, uint64_t index, Reading *reading, Error *err) {
    ScanWork work = scan_work(scan, lane);
    *reading = (Reading){.lane = lane, .index = index, .before = NAN};
    if (!elements_read_value(scan->actual, work.actual, index, &reading->actual_bits, err))
        return false;
    if (scan->expected.device_state &&
        !elements_read_value(scan->expected, work.expected, index, &reading->expected_bits, err))
        return false;

    reading->actual = lane_value(work.actual, reading->actual_bits);
    reading->expected = lane_value(work.expected, reading->expected_bits);
    reading->error = copysign(distance_between(work, reading->actual_bits, reading->expected_bits),
                              reading->actual - reading->expected);
    if (!scan->initial.device_state)
        return true;

    Word before_bits;
    if (!elements_read_value(scan->initial, work.actual, index, &before_bits, err))
        return false;
    reading->before = lane_value(work.actual, before_bits);
    return true;
}

bool reading_repeat(const Comparison *comparison, const Answer *answer, const Reading *first, Reading *reading,
                    Error *err) {
    Scan scan = comparison_scan(comparison, comparison->buffer->allocation->data);
    scan.expected = answer ? answer->span : (MemorySpan){0};
    if (answer && !answer->layout.is_untyped)
        scan.expected_layout = &answer->layout;
    return reading_take(&scan, first->lane, first->index, reading, err);
}
