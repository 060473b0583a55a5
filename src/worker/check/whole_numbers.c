#include "worker/check/whole_numbers.h"

#include <stdlib.h>
#include <string.h>

/* A larger array would take seconds to shuffle. */
#define MOST_SHUFFLED_BYTES ((size_t)1 << 30)

static Placement placement_of(const Buffer *buffer) {
    if (buffer->placement)
        return *buffer->placement;

    Placement placement = {buffer_value_shape(buffer)};
    int64_t stride = 1;
    for (unsigned axis = placement.shape.rank; axis-- > 0;) {
        placement.strides[axis] = stride;
        stride *= (int64_t)placement.shape.extent[axis];
    }
    return placement;
}

/* Values that overlap, as sliding windows do, cannot move one by one. */
static bool has_overlaps(const Placement *placement, const Buffer *buffer) {
    double count = 1;
    for (unsigned axis = 0; axis < placement->shape.rank; axis++)
        count *= (double)placement->shape.extent[axis];
    return count > (double)(buffer->count * layout_lane_width(&buffer->layout));
}

static double value_at(const Shuffle *shuffle, const char *bytes, uint64_t index) {
    return lane_value(shuffle->lane, lane_load(bytes, shuffle->lane, index));
}

static bool are_all_whole(const Shuffle *shuffle, const char *bytes, uint64_t count) {
    for (uint64_t i = 0; i < count && shuffle->lane.exponent_bits; i++)
        if (!isfinite(value_at(shuffle, bytes, i)) || value_at(shuffle, bytes, i) != rint(value_at(shuffle, bytes, i)))
            return false;
    return true;
}

/* Zeros and minus infinity, as attention adds to its scores. */
static bool is_additive_mask(const Shuffle *shuffle, const char *bytes, uint64_t count) {
    for (uint64_t i = 0; i < count; i++)
        if (value_at(shuffle, bytes, i) != 0 && value_at(shuffle, bytes, i) != -INFINITY)
            return false;
    return true;
}

/* The rows lie along the first axis on which the values differ. There is none in a constant array. */
static bool choose_axis(const char *bytes, Shuffle *shuffle) {
    Shape shape = shuffle->placement.shape;
    shuffle->outer_count = 1;
    shuffle->row_values = placement_count(&shuffle->placement);

    for (unsigned axis = 0; axis < shape.rank; axis++) {
        shuffle->row_count = shape.extent[axis];
        shuffle->row_values /= shuffle->row_count;

        size_t row_bytes = shuffle->row_values * shuffle->lane.stride;
        if (memcmp(bytes, bytes + row_bytes, (shuffle->row_count - 1) * row_bytes) != 0)
            return true;
        shuffle->outer_count *= shuffle->row_count;
    }
    return false;
}

typedef struct {
    double least, most;
} Steps;

/* Between neighbours in the first part, which the others equal. */
static Steps measure_steps(const Shuffle *shuffle, const char *bytes) {
    Steps steps = {INFINITY, -INFINITY};
    for (uint64_t i = 1; i < shuffle->row_count; i++) {
        double step = value_at(shuffle, bytes, i) - value_at(shuffle, bytes, i - 1);
        steps = (Steps){fmin(steps.least, step), fmax(steps.most, step)};
    }
    return steps;
}

static bool is_extent_of_a_buffer(const Job *job, double value) {
    LIST_EACH (buffer, job->plan.buffers) {
        Placement placement = placement_of(*buffer);
        for (unsigned axis = 0; axis < placement.shape.rank; axis++)
            if ((double)placement.shape.extent[axis] == value)
                return true;
    }
    return false;
}

static void keep_as_offsets(Job *job, Shuffle *shuffle, const char *bytes) {
    uint64_t *offsets = NEW_ARRAY(&job->arena, uint64_t, shuffle->row_count);
    for (uint64_t i = 0; i < shuffle->row_count; i++)
        offsets[i] = (uint64_t)value_at(shuffle, bytes, i);

    shuffle->offsets = offsets;
    shuffle->segment_count = shuffle->row_count - 1;
}

static bool is_sorted(const Shuffle *shuffle, const char *bytes) {
    if (shuffle->row_values > 1)
        return false;

    Steps steps = measure_steps(shuffle, bytes);
    return steps.least >= 0 || steps.most <= 0;
}

/* Sorted values stay sorted. Consecutive ones have no steps to move, and are positions unless they end as offsets do.
 */
static void choose_kind(Job *job, Shuffle *shuffle, const char *bytes) {
    Steps steps = measure_steps(shuffle, bytes);
    double first = value_at(shuffle, bytes, 0), last = value_at(shuffle, bytes, shuffle->row_count - 1);
    bool are_offsets = first == 0 && steps.least >= 0 && is_extent_of_a_buffer(job, last);
    bool are_consecutive = steps.least == steps.most && fabs(steps.least) == 1;
    if (are_offsets)
        keep_as_offsets(job, shuffle, bytes);
    if (are_offsets || !are_consecutive)
        shuffle->kind = SHUFFLE_STEPS;
}

static void study_values(Job *job, Buffer *buffer, Shuffle shuffle, const char *bytes) {
    uint64_t count = placement_count(&shuffle.placement);
    bool is_whole = are_all_whole(&shuffle, bytes, count);

    /* Other floats are drawn anew, unless their range is too wide for that. */
    if (!is_whole && buffer->observed_works)
        return;
    if (!choose_axis(bytes, &shuffle))
        return;

    shuffle.kind = SHUFFLE_ROWS;
    if (is_sorted(&shuffle, bytes) && is_whole)
        choose_kind(job, &shuffle, bytes);
    else if (is_sorted(&shuffle, bytes) && !is_additive_mask(&shuffle, bytes, count))
        return;

    buffer->shuffle = arena_copy(&job->arena, &shuffle, sizeof shuffle);
}

static bool plan_shuffle(Job *job, Buffer *buffer, Error *err) {
    Shuffle shuffle = {.lane = layout_lane(&buffer->layout, 0), .placement = placement_of(buffer)};
    if (has_overlaps(&shuffle.placement, buffer))
        return true;

    size_t size_bytes = buffer_bytes(buffer);
    char *whole = malloc(2 * size_bytes);
    if (!whole)
        return fail(err, STATUS_LAUNCH_FAILED, "too little host memory to look at '%s'", buffer->name);

    bool ok = buffer_restore(buffer, (Patterns){0}, true, err) &&
              span_read(buffer->allocation->data, 0, whole, size_bytes, err);
    if (ok) {
        shuffle_gather(&shuffle, whole + size_bytes, whole);
        study_values(job, buffer, shuffle, whole + size_bytes);
    }

    free(whole);
    return ok;
}

/* Rows that offsets divide up, as the columns of a sparse matrix are, move together with their segment. */
static void follow_offsets(Shuffle *shuffle, Buffers given) {
    LIST_EACH (buffer, given) {
        const Shuffle *other = (*buffer)->shuffle;
        if (!other || other->kind != SHUFFLE_STEPS || !other->offsets)
            continue;
        if (other == shuffle || other->offsets[other->segment_count] != shuffle->row_count)
            continue;

        shuffle->kind = SHUFFLE_SEGMENTS;
        shuffle->offsets = other->offsets;
        shuffle->segment_count = other->segment_count;
        return;
    }
}

bool job_plan_shuffles(Job *job, Buffers given, Error *err) {
    LIST_EACH (each, given) {
        Buffer *buffer = *each;
        bool has_numbers = buffer->layout.is_uniform && !buffer->layout.is_untyped && buffer->count > 0;
        bool stays = buffer->is_peeked || buffer->observed_works || buffer_bytes(buffer) > MOST_SHUFFLED_BYTES;
        if (has_numbers && !stays && !plan_shuffle(job, buffer, err))
            return false;
    }

    LIST_EACH (buffer, given)
        if ((*buffer)->shuffle && (*buffer)->shuffle->kind == SHUFFLE_ROWS)
            follow_offsets((*buffer)->shuffle, given);
    return true;
}
