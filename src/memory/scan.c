#include "memory/scan.h"

#include "memory/helpers.h"
#include "memory/host_loop.h"

/* The host scans a chunk in this many parts, each of which offers its worst value to the ranking. */
enum { CHUNK_PARTS = 1021 };

static Word poison_value(Lane lane, uint16_t pattern) {
    Word repeated = (lane.offset & 1 ? __builtin_bswap16(pattern) : pattern) * 0x0001000100010001UL;
    Word sign = 1UL << (8 * lane.size - 1), bits = repeated & (2 * sign - 1);
    return lane.is_signed && !lane.exponent_bits ? (bits ^ sign) - sign : bits;
}

ScanWork scan_work(const Scan *scan, size_t lane) {
    size_t width = layout_lane_width(scan->layout);
    ScanWork work = {.actual = layout_lane(scan->layout, lane),
                     .expected = layout_lane(scan->expected_layout, lane),
                     .flags = scan->flags,
                     .count = scan->actual.size_bytes / scan->layout->element_bytes * width,
                     .values_per_element = width};
    work.actual_poison = poison_value(work.actual, scan->actual_poison);
    work.expected_poison = poison_value(work.expected, scan->expected_poison);

    if (scan->mask.device_state)
        work.flags |= SCAN_MASK;
    if (scan->initial.device_state)
        work.flags |= SCAN_INITIAL;
    if (scan->tolerances)
        work.tolerance = scan->tolerances[lane];
    return work;
}

size_t scan_expected_bytes(const Scan *scan) {
    if (!layout_lane_count(scan->layout))
        return 0;
    return layout_lane(scan->expected_layout, 0).stride * layout_lane_width(scan->layout);
}

/* What one thread has found so far. */
typedef struct {
    Tally tally;
    Ranking ranking;
} Findings;

static void rank(RankedValue *places, RankedValue value) {
    if (value.score <= places[RANKED_VALUES - 1].score)
        return;

    for (size_t place = 0; place < RANKED_VALUES; place++) {
        if (value.score <= places[place].score)
            continue;
        RankedValue displaced = places[place];
        places[place] = value;
        value = displaced;
    }
}

static void add_part(Findings *findings, size_t lane, Tally part) {
    findings->tally = add_tallies(findings->tally, part);
    rank(findings->ranking.by_tolerance, (RankedValue){part.by_tolerance.score, lane, part.by_tolerance.index});
    rank(findings->ranking.by_value, (RankedValue){part.by_value.score, lane, part.by_value.index});
}

typedef struct {
    const Scan *scan;
    Findings of_thread[MOST_STREAMS];
} HostScan;

/* One chunk of each of a scan's spans, in host memory. */
typedef struct {
    const char *actual, *expected, *initial, *mask;
} Chunks;

static inline Tally scan_lanes(Chunks chunks, ScanWork work, Lane actual, Lane expected, size_t start) {
    work.actual = actual;
    work.expected = expected;
    return scan_values(chunks.actual, chunks.expected, chunks.initial, chunks.mask, work, start, 1);
}

HOST_LOOP static Tally scan_part(Chunks chunks, const ScanWork *work, size_t start) {
    bool is_f32 = lanes_equal(work->actual, PLAIN_F32_LANE);
    if (is_f32 && lanes_equal(work->expected, PLAIN_F32_LANE))
        return scan_lanes(chunks, *work, PLAIN_F32_LANE, PLAIN_F32_LANE, start);
    if (is_f32 && lanes_equal(work->expected, PLAIN_F64_LANE))
        return scan_lanes(chunks, *work, PLAIN_F32_LANE, PLAIN_F64_LANE, start);
    return scan_lanes(chunks, *work, work->actual, work->expected, start);
}

static bool scan_chunk(void *context, uint64_t first, size_t count, char *chunk, unsigned thread, Error *err) {
    HostScan *host_scan = context;
    const Scan *scan = host_scan->scan;
    size_t actual_bytes = scan->layout->element_bytes, expected_bytes = scan_expected_bytes(scan);
    char *initial = chunk + ROUND_UP(count, 8) * actual_bytes, *expected = initial + ROUND_UP(count, 8) * actual_bytes;

    if (!span_read(scan->actual, first * actual_bytes, chunk, count * actual_bytes, err) ||
        !span_read(scan->expected, first * expected_bytes, expected, count * expected_bytes, err))
        return false;
    if (scan->initial.device_state &&
        !span_read(scan->initial, first * actual_bytes, initial, count * actual_bytes, err))
        return false;

    for (size_t lane = 0; lane < layout_lane_count(scan->layout); lane++) {
        ScanWork work = scan_work(scan, lane);
        size_t value_count = count * work.values_per_element, part_values = CEIL_DIV(value_count, CHUNK_PARTS);
        work.first = first * work.values_per_element;

        for (size_t start = 0; start < value_count; start += part_values) {
            work.count = MIN(start + part_values, value_count);
            Tally part = scan_part((Chunks){chunk, expected, initial, scan->mask.memory.handle}, &work, start);
            add_part(&host_scan->of_thread[thread], lane, part);
        }
    }
    return true;
}

static bool scan_on_host(const Scan *scan, Findings *findings, Error *err) {
    HostScan host_scan = {.scan = scan};
    size_t element_bytes = scan->layout->element_bytes;
    if (!stream_chunks(scan->actual.device_state, scan->actual.size_bytes / element_bytes,
                       2 * element_bytes + scan_expected_bytes(scan), false, scan_chunk, &host_scan, err))
        return false;

    for (size_t thread = 0; thread < MOST_STREAMS; thread++) {
        const Findings *found = &host_scan.of_thread[thread];
        findings->tally = add_tallies(findings->tally, found->tally);
        for (size_t place = 0; place < RANKED_VALUES; place++) {
            rank(findings->ranking.by_tolerance, found->ranking.by_tolerance[place]);
            rank(findings->ranking.by_value, found->ranking.by_value[place]);
        }
    }
    return true;
}

/* An absent span is never read, but OpenCL wants a buffer for it. */
static KernelArg optional_arg(const MemorySpan *span, const Scan *scan) {
    return span_arg(span->device_state ? span : &scan->actual);
}

static bool scan_lane_on_device(const Scan *scan, size_t lane, Tally *folded, Error *err) {
    DeviceState *device_state = scan->actual.device_state;
    const Helpers *helpers = helpers_load(device_state, err);
    if (!helpers)
        return false;

    ScanWork work = scan_work(scan, lane);
    KernelArg args[] = {span_arg(&scan->actual),         span_arg(&scan->expected), optional_arg(&scan->initial, scan),
                        optional_arg(&scan->mask, scan), VALUE_ARG(work),           span_arg(&helpers->partials)};
    if (!helpers_launch(device_state, HELPER_SCAN, args, COUNT(args), err))
        return false;

    Word group = HELPER_FOLD_GROUP;
    KernelArg fold_args[] = {span_arg(&helpers->partials), VALUE_ARG(group), span_arg(&helpers->folded)};
    if (!helpers_launch(device_state, HELPER_FOLD, fold_args, COUNT(fold_args), err))
        return false;
    return span_read(helpers->folded, 0, folded, helpers->folded.size_bytes, err);
}

/* All of the scan's spans are on the device, the mask too. */
static bool scan_on_device(const Scan *scan, Findings *findings, Error *err) {
    enum { FOLDED_COUNT = HELPER_THREADS / HELPER_FOLD_GROUP };
    Arena arena = {0};
    Tally *folded = NEW_ARRAY(&arena, Tally, FOLDED_COUNT);

    bool ok = true;
    for (size_t lane = 0; ok && lane < layout_lane_count(scan->layout); lane++) {
        ok = scan_lane_on_device(scan, lane, folded, err);
        for (size_t i = 0; ok && i < FOLDED_COUNT; i++)
            add_part(findings, lane, folded[i]);
    }
    arena_free(&arena);
    return ok;
}

/* Copies a span from the host to the device. `copy` stays absent where no copy is needed. */
static bool bring_to_device(DeviceState *device_state, MemorySpan *span, MemorySpan *copy) {
    if (!span->device_state || span->device_state == device_state)
        return true;

    Error ignored; /* the device is full, so the host does the scan */
    if (!span_allocate(device_state, span->size_bytes, copy, &ignored) || !span_copy(*copy, *span, &ignored))
        return false;
    *span = *copy;
    return true;
}

bool scan_run(const Scan *scan, Tally *tally, Ranking *ranking, Error *err) {
    DeviceState *device_state = scan->actual.device_state;
    bool is_together = scan->expected.device_state == device_state &&
                       (!scan->initial.device_state || scan->initial.device_state == device_state);
    Scan on_device = *scan;
    MemorySpan mask = {0};
    bool uses_device =
        helpers_suit(scan->actual) && is_together && bring_to_device(device_state, &on_device.mask, &mask);

    Findings findings = {0};
    bool ok = uses_device ? scan_on_device(&on_device, &findings, err) : scan_on_host(scan, &findings, err);
    span_release(&mask);

    *tally = findings.tally;
    if (ranking)
        *ranking = findings.ranking;
    return ok;
}
