#include "worker/check/time_step.h"

#include "worker/check/reading.h"

enum {
    SAMPLE_COUNT = 32,
    LEAST_ROUNDINGS = 16, /* a smaller difference is a copy with noise, as after a transform and its inverse */
};

/* The usual tolerance is enough for a larger step. */
#define LARGEST_STEP 0x1p-7

static bool may_precede(const Buffer *input, const Buffer *output) {
    bool keeps_its_values = !input->is_writable || input->is_only_read;
    if (input == output || input->role != ROLE_DATA || !keeps_its_values || !layout_is_real(&input->layout))
        return false;

    return input->layout.leaves.items[0].scalar == output->layout.leaves.items[0].scalar &&
           input->allocation->data.size_bytes == output->allocation->data.size_bytes;
}

static bool is_small_step(const Comparison *step, bool *is_small, Error *err) {
    Scan scan = comparison_scan(step, step->buffer->allocation->data);
    uint64_t value_count = step->buffer->count * layout_lane_width(step->layout);
    double size = 0, change = 0;

    for (uint64_t i = 0; i < SAMPLE_COUNT && change <= LARGEST_STEP * SAMPLE_COUNT * step->scales[0].largest; i++) {
        Reading reading;
        if (!reading_take(&scan, 0, scramble(i + 1) % value_count, &reading, err))
            return false;
        size += fabs(reading.expected);
        change += fabs(reading.expected - reading.before);
    }

    *is_small = change > LEAST_ROUNDINGS * step->scales[0].unit * size && change < LARGEST_STEP * size;
    return true;
}

bool comparison_as_time_step(Job *job, const Comparison *comparison, Comparison **step, Error *err) {
    const Buffer *output = comparison->buffer;
    *step = NULL;
    if (!output->count || !layout_is_real(&output->layout) || comparison->scales[0].is_stated)
        return true;

    LIST_EACH (input, job->plan.buffers) {
        if (!may_precede(*input, output))
            continue;

        Comparison candidate = *comparison;
        candidate.predecessor = *input;
        bool is_small;
        if (!is_small_step(&candidate, &is_small, err))
            return false;
        if (!is_small)
            continue;

        /* Real values have one lane. */
        candidate.scales = arena_copy(&job->arena, comparison->scales, sizeof *comparison->scales);
        candidate.tolerances = arena_copy(&job->arena, comparison->tolerances, sizeof *comparison->tolerances);
        *step = arena_copy(&job->arena, &candidate, sizeof candidate);
        break;
    }
    return true;
}
