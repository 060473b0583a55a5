#include "memory/elements.h"

#include <string.h>

#include "memory/helpers.h"
#include "memory/host_loop.h"
#include "memory/kernels/scan_work.h"

static MakeWork work_for_part(const Layout *layout, MakeWork work, uint64_t first, uint64_t count) {
    work.first = first * layout_lane_width(layout);
    work.count = count * layout_lane_width(layout);
    return work;
}

bool works_keep_contents(const Layout *layout, const MakeWork *works) {
    for (size_t lane = 0; lane < layout_lane_count(layout); lane++)
        if (works[lane].kind == MAKE_KEPT)
            return true;
    return false;
}

static bool must_clear_padding(const Layout *layout, const MakeWork *works) {
    return !layout->is_uniform && !works_keep_contents(layout, works);
}

HOST_LOOP static void make_on_host(char *to, MakeWork work) {
    if (!lanes_equal(work.lane, PLAIN_F32_LANE)) {
        make_values(to, work, 0, 1);
        return;
    }

    work.lane = PLAIN_F32_LANE;
    Variation variation = work.variation;
    bool is_varied = variation.keep_one_in || variation.row_length || variation.rounds_down || variation.nudge > 0;
    is_varied |= variation.shift != 0 || variation.flipped_bit || variation.cleared_bits || variation.threshold_count;
    if (work.kind != MAKE_UNIFORM || is_varied) {
        make_values(to, work, 0, 1);
        return;
    }

    for (Word i = 0; i < work.count; i++)
        lane_store(to, work.lane, i, make_uniform(&work, first_state(&work, work.first + i)));
}

void elements_make_here(char *to, const Layout *layout, const MakeWork *works, uint64_t first, size_t count) {
    if (must_clear_padding(layout, works))
        memset(to, 0, count * layout->element_bytes);
    for (size_t lane = 0; lane < layout_lane_count(layout); lane++)
        make_on_host(to, work_for_part(layout, works[lane], first, count));
}

typedef struct {
    MemorySpan to;
    const Layout *layout;
    const MakeWork *works;
} Making;

static bool make_chunk(void *context, uint64_t first, size_t count, char *chunk, unsigned thread, Error *err) {
    const Making *making = context;
    size_t offset_bytes = first * making->layout->element_bytes, size_bytes = count * making->layout->element_bytes;
    (void)thread;

    if (works_keep_contents(making->layout, making->works) &&
        !span_read(making->to, offset_bytes, chunk, size_bytes, err))
        return false;
    elements_make_here(chunk, making->layout, making->works, first, count);
    return span_write(making->to, offset_bytes, chunk, size_bytes, err);
}

bool elements_make(MemorySpan to, const Layout *layout, const MakeWork *works, Error *err) {
    uint64_t count = to.size_bytes / layout->element_bytes;

    /* Making values takes far longer than moving them, so even a buffer of one chunk is spread over the threads. */
    bool is_small = to.size_bytes < (size_t)MOST_STREAMS * CHUNK_BYTES;
    size_t room_bytes = layout->element_bytes * (is_small ? MOST_STREAMS : 1);
    if (!helpers_suit(to))
        return stream_chunks(to.device_state, count, room_bytes, false, make_chunk, &(Making){to, layout, works}, err);

    if (must_clear_padding(layout, works) && !span_fill(to, 0, err))
        return false;

    for (size_t lane = 0; lane < layout_lane_count(layout); lane++) {
        MakeWork work = work_for_part(layout, works[lane], 0, count);
        KernelArg args[] = {span_arg(&to), VALUE_ARG(work)};
        if (!helpers_launch(to.device_state, HELPER_MAKE, args, COUNT(args), err))
            return false;
    }
    return true;
}

typedef struct {
    MemorySpan to, from;
    Lane to_lane, from_lane;
} Conversion;

static inline void convert_values(char *to, Lane to_lane, const char *from, Lane from_lane, size_t count) {
    for (size_t i = 0; i < count; i++)
        lane_store(to, to_lane, i, lane_float_bits(to_lane, lane_value(from_lane, lane_load(from, from_lane, i))));
}

HOST_LOOP static bool convert_chunk(void *context, uint64_t first, size_t count, char *chunk, unsigned thread,
                                    Error *err) {
    const Conversion *conversion = context;
    Lane from = conversion->from_lane, to = conversion->to_lane;
    char *converted = chunk + ROUND_UP(count, 8) * from.size;
    (void)thread;
    if (!span_read(conversion->from, first * from.size, chunk, count * from.size, err))
        return false;

    if (lanes_equal(from, PLAIN_F32_LANE) && lanes_equal(to, PLAIN_F64_LANE))
        convert_values(converted, PLAIN_F64_LANE, chunk, PLAIN_F32_LANE, count);
    else
        convert_values(converted, to, chunk, from, count);
    return span_write(conversion->to, first * to.size, converted, count * to.size, err);
}

bool elements_convert(MemorySpan to, Scalar to_scalar, MemorySpan from, Scalar from_scalar, Error *err) {
    Conversion conversion = {to, from, scalar_lane(to_scalar), scalar_lane(from_scalar)};
    size_t from_bytes = conversion.from_lane.size, to_bytes = conversion.to_lane.size;
    return stream_chunks(from.device_state, from.size_bytes / from_bytes, from_bytes + to_bytes, false, convert_chunk,
                         &conversion, err);
}

typedef struct {
    MemorySpan span;
    Word sums[MOST_STREAMS];
} Summing;

static bool sum_chunk(void *context, uint64_t first, size_t count, char *chunk, unsigned thread, Error *err) {
    Summing *summing = context;
    if (!span_read(summing->span, first * sizeof(Word), chunk, count * sizeof(Word), err))
        return false;

    summing->sums[thread] += sum_words((const Word *)chunk, first, count, 0, 1);
    return true;
}

static bool add_partial_sums(void *context, uint64_t first, size_t count, char *chunk, unsigned thread, Error *err) {
    Summing *summing = context;
    if (!span_read(summing->span, first * sizeof(Word), chunk, count * sizeof(Word), err))
        return false;

    for (size_t i = 0; i < count; i++)
        summing->sums[thread] += ((const Word *)chunk)[i];
    return true;
}

static bool sum_on_device(Summing *summing, Word word_count, Error *err) {
    MemorySpan span = summing->span;
    const Helpers *helpers = helpers_load(span.device_state, err);
    if (!helpers)
        return false;

    summing->span = helpers->partials;
    KernelArg args[] = {span_arg(&span), VALUE_ARG(word_count), span_arg(&helpers->partials)};
    if (!helpers_launch(span.device_state, HELPER_SUM, args, COUNT(args), err))
        return false;
    return stream_chunks(span.device_state, HELPER_THREADS, sizeof(Word), true, add_partial_sums, summing, err);
}

bool elements_checksum(MemorySpan span, uint64_t *checksum, Error *err) {
    Word word_count = span.size_bytes / sizeof(Word), tail = 0;
    if (!span_read(span, word_count * sizeof(Word), &tail, span.size_bytes % sizeof(Word), err))
        return false;

    Summing summing = {.span = span};
    bool ok = helpers_suit(span)
                  ? sum_on_device(&summing, word_count, err)
                  : stream_chunks(span.device_state, word_count, sizeof(Word), false, sum_chunk, &summing, err);

    *checksum = scramble(tail);
    for (size_t i = 0; i < MOST_STREAMS; i++)
        *checksum += summing.sums[i];
    return ok;
}

bool elements_read_value(MemorySpan span, Lane lane, uint64_t index, Word *bits, Error *err) {
    Word bytes = 0;
    if (!span_read(span, lane.offset + index * lane.stride, &bytes, lane.size, err))
        return false;

    lane.offset = 0;
    lane.stride = 1;
    *bits = lane_load((const char *)&bytes, lane, 0);
    return true;
}
