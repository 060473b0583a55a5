#include "memory/shuffle.h"

#include <stdlib.h>
#include <string.h>

#include "base/scramble.h"

/* Sattolo's algorithm gives one cycle, so that nothing keeps its place even among two. */
static void fill_sources(uint64_t *sources, uint64_t count, ShuffleOrder order) {
    Word state = scramble(order.seed + count);
    for (uint64_t i = 0; i < count; i++)
        sources[i] = order.repeats_rows ? next_random(&state) % count : i;

    for (uint64_t i = count - 1; i > 0 && !order.repeats_rows; i--) {
        uint64_t other = next_random(&state) % i, source = sources[i];
        sources[i] = sources[other];
        sources[other] = source;
    }
}

static void move_steps(char *to, const char *from, Lane lane, const uint64_t *sources, uint64_t step_count) {
    Word whole = lane_load(from, lane, 0);
    double real = lane_value(lane, whole);
    lane_store(to, lane, 0, whole);

    for (uint64_t i = 0; i < step_count; i++) {
        Word start = lane_load(from, lane, sources[i]), end = lane_load(from, lane, sources[i] + 1);
        whole += end - start;
        real += lane_value(lane, end) - lane_value(lane, start);
        lane_store(to, lane, i + 1, lane.exponent_bits ? lane_float_bits(lane, real) : whole);
    }
}

static void move_rows(char *to, const char *from, const Shuffle *shuffle, const uint64_t *sources, uint64_t count) {
    size_t row_bytes = shuffle->row_values * shuffle->lane.stride;
    for (uint64_t i = 0; i < count; i++) {
        uint64_t first = sources[i], end = first + 1;
        if (shuffle->kind == SHUFFLE_SEGMENTS) {
            first = shuffle->offsets[sources[i]];
            end = shuffle->offsets[sources[i] + 1];
        }

        memcpy(to, from + first * row_bytes, (end - first) * row_bytes);
        to += (end - first) * row_bytes;
    }
}

static uint64_t moved_count(const Shuffle *shuffle) {
    if (shuffle->kind == SHUFFLE_SEGMENTS)
        return shuffle->segment_count;
    return shuffle->kind == SHUFFLE_STEPS ? shuffle->row_count - 1 : shuffle->row_count;
}

static void rearrange(char *to, const char *from, const Shuffle *shuffle, const uint64_t *sources) {
    size_t part_bytes = shuffle->row_count * shuffle->row_values * shuffle->lane.stride;
    for (uint64_t part = 0; part < shuffle->outer_count; part++) {
        size_t start = part * part_bytes;
        if (shuffle->kind == SHUFFLE_STEPS)
            move_steps(to + start, from + start, shuffle->lane, sources, moved_count(shuffle));
        else
            move_rows(to + start, from + start, shuffle, sources, moved_count(shuffle));
    }
}

uint64_t placement_count(const Placement *placement) {
    uint64_t count = 1;
    for (unsigned axis = 0; axis < placement->shape.rank; axis++)
        count *= placement->shape.extent[axis];
    return count;
}

static uint64_t place_of(const Placement *placement, uint64_t index) {
    uint64_t place = placement->first;
    for (unsigned axis = placement->shape.rank; axis-- > 0; index /= placement->shape.extent[axis])
        place += index % placement->shape.extent[axis] * (uint64_t)placement->strides[axis];
    return place;
}

/* How many values lie side by side. */
static uint64_t run_length(const Placement *placement) {
    uint64_t length = 1;
    for (unsigned axis = placement->shape.rank; axis-- > 0 && placement->strides[axis] == (int64_t)length;)
        length *= placement->shape.extent[axis];
    return length;
}

void shuffle_gather(const Shuffle *shuffle, char *dense, const char *whole) {
    const Placement *placement = &shuffle->placement;
    uint64_t count = placement_count(placement), run = run_length(placement), size_bytes = shuffle->lane.stride;
    for (uint64_t i = 0; i < count; i += run)
        memcpy(dense + i * size_bytes, whole + place_of(placement, i) * size_bytes, run * size_bytes);
}

static void scatter(const Shuffle *shuffle, char *whole, const char *dense) {
    const Placement *placement = &shuffle->placement;
    uint64_t count = placement_count(placement), run = run_length(placement), size_bytes = shuffle->lane.stride;
    for (uint64_t i = 0; i < count; i += run)
        memcpy(whole + place_of(placement, i) * size_bytes, dense + i * size_bytes, run * size_bytes);
}

bool shuffle_apply(MemorySpan values, ShuffleOrder order, Error *err) {
    const Shuffle *shuffle = order.shuffle;
    uint64_t count = moved_count(shuffle), dense_bytes = placement_count(&shuffle->placement) * shuffle->lane.stride;
    uint64_t *sources = malloc(count * sizeof *sources + 2 * dense_bytes + values.size_bytes);
    if (!sources)
        return fail(err, STATUS_LAUNCH_FAILED, "too little host memory to shuffle its values");

    char *before = (char *)(sources + count), *after = before + dense_bytes, *whole = after + dense_bytes;
    bool ok = span_read(values, 0, whole, values.size_bytes, err);
    if (ok) {
        fill_sources(sources, count, order);
        shuffle_gather(shuffle, before, whole);
        rearrange(after, before, shuffle, sources);
        scatter(shuffle, whole, after);
        ok = span_write(values, 0, whole, values.size_bytes, err);
    }

    free(sources);
    return ok;
}
