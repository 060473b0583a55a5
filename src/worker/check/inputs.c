#include "worker/check/inputs.h"

#include "worker/check/guards.h"
#include "worker/check/sample.h"
#include "worker/check/thresholds.h"
#include "worker/check/whole_numbers.h"
#include "worker/launch.h"

/* Floats that the case gives one by one state no range, so that of a sample stands in. Whole numbers may be labels or
 * a mask, and are only shuffled. */
static bool observe_range(Job *job, Buffer *buffer, Error *err) {
    MemorySpan data = buffer->allocation->data;
    buffer_forget_contents(buffer);
    if (!buffer_load(buffer, data, err))
        return false;

    MakeWork work = {.lane = layout_lane(&buffer->layout, 0),
                     .kind = MAKE_UNIFORM,
                     .seed = scramble(buffer->number + GOLDEN_STEP),
                     .total = buffer->count * layout_lane_width(&buffer->layout),
                     .low = INFINITY,
                     .high = -INFINITY};
    Arena scratch = {0};
    Samples values = {0};
    bool ok = sample_values(&scratch, data, work.lane, (MemorySpan){0}, 1, &values, err);

    bool has_fractions = false;
    LIST_EACH (value, values) {
        work.low = fmin(work.low, *value);
        work.high = fmax(work.high, *value);
        has_fractions |= *value != rint(*value);
    }
    arena_free(&scratch);

    if (has_fractions && work.low < work.high && work.high - work.low < 1e8)
        buffer->observed_works = arena_copy(&job->arena, &work, sizeof work);
    return ok;
}

static bool is_given_input(const Buffer *buffer) {
    SourceKind source = buffer->source.kind;
    return buffer->role == ROLE_DATA && source != SOURCE_NONE && source != SOURCE_MADE && source != SOURCE_MODULE;
}

bool job_prepare_inputs(Job *job, Error *err) {
    const Expectations *expectations = &job->plan.expectations;
    Draw stated = {.kind = expectations->stated_draw};

    LIST_EACH (each, job->plan.buffers) {
        Buffer *buffer = *each;
        if (buffer->role == ROLE_DATA)
            stated.most_values = MAX(stated.most_values, buffer->count * layout_lane_width(&buffer->layout));
        for (size_t lane = 0; lane < layout_lane_count(&buffer->layout); lane++) {
            Lane values = layout_lane(&buffer->layout, lane);
            if (buffer->role == ROLE_DATA && values.exponent_bits)
                stated.nudge = fmax(stated.nudge, least_nudge(values));
        }

        bool is_observed = expectations->varies_all && is_given_input(buffer) && layout_is_real(&buffer->layout);
        if (is_observed && !observe_range(job, buffer, err))
            return false;
    }

    job->check.stated = stated;
    if (stated.kind > DRAW_BEYOND && !job_study_inputs(job, err))
        return false;

    job_set_draw(job, job->check.stated);
    return true;
}

bool job_study_inputs(Job *job, Error *err) {
    if (job->check.has_studied_inputs)
        return true;
    job->check.has_studied_inputs = true;

    job_set_draw(job, job_draw(job, DRAW_STATED, 0));
    if (job_has_random_inputs(job) && !job_find_thresholds(job, &job->check.stated.thresholds, err))
        return false;

    Buffers given = {0};
    LIST_EACH (buffer, job->plan.buffers)
        if (job->plan.expectations.varies_all && is_given_input(*buffer))
            LIST_PUSH(&job->arena, given, *buffer);
    return job_plan_shuffles(job, given, err);
}

double job_rounding_nudge(const Job *job) {
    const Expectations *expectations = &job->plan.expectations;
    double nudge = expectations->has_precision ? ldexp(8, -scalars[expectations->precision].fraction_bits) : 0;

    LIST_EACH (buffer, job->plan.buffers)
        for (size_t lane = 0; buffer_can_be_nudged(*buffer) && lane < layout_lane_count(&(*buffer)->layout); lane++) {
            Lane values = layout_lane(&(*buffer)->layout, lane);
            if (values.exponent_bits)
                nudge = fmax(nudge, ldexp(values.size >= 4 ? 128 : 4, -(int)values.fraction_bits));
        }
    return fmin(nudge, 0.25);
}

void job_set_draw(Job *job, Draw draw) {
    job->check.draw = draw;
    LIST_EACH (buffer, job->plan.buffers)
        buffer_set_drawn(*buffer, draw_values(&job->arena, draw, *buffer));
}

static const Buffer *with_same_contents(const Job *job, const Buffer *wanted) {
    LIST_EACH (each, job->plan.buffers) {
        const Buffer *buffer = *each;
        if (hash_equal(buffer->key, wanted->key) && buffer_bytes(buffer) == buffer_bytes(wanted))
            return buffer;
    }
    return NULL;
}

void job_follow_draw(Job *follower, const Job *job) {
    LIST_EACH (each, follower->plan.buffers) {
        Buffer *buffer = *each;
        const Buffer *leader = buffer->source.other ? buffer->source.other : with_same_contents(job, buffer);
        if (buffer->source.kind == SOURCE_NONE)
            buffer_set_drawn(buffer, draw_values(&follower->arena, job->check.draw, buffer));
        else if (leader)
            buffer_set_drawn(buffer, leader->drawn);
    }
}

bool job_can_follow_draws(const Job *follower, const Job *job) {
    LIST_EACH (buffer, job->plan.buffers) {
        bool may_change = buffer_can_be_drawn(*buffer) || buffer_can_be_nudged(*buffer);
        may_change |= job->plan.expectations.varies_all && is_given_input(*buffer);
        if (may_change && !with_same_contents(follower, *buffer))
            return false;
    }
    return true;
}

Draw job_draw(const Job *job, DrawKind kind, unsigned round) {
    Draw draw = job->check.stated;
    draw.kind = kind;
    draw.round = round;
    return draw;
}

Draw nudged(Draw draw, unsigned round) {
    draw.nudge_round = round;
    return draw;
}

bool job_has_random_inputs(const Job *job) {
    LIST_EACH (buffer, job->plan.buffers)
        if (buffer_can_be_drawn(*buffer))
            return true;
    return false;
}

bool job_can_be_nudged(const Job *job) {
    LIST_EACH (buffer, job->plan.buffers)
        if (buffer_can_be_nudged(*buffer))
            return true;
    return false;
}

bool job_inputs_rest_at_zero(const Job *job) {
    LIST_EACH (buffer, job->plan.buffers)
        if (!buffer_rests_at_zero(*buffer))
            return false;
    return true;
}

bool job_may_draw(const Job *job, Draw draw) {
    unsigned skipped = job->plan.expectations.skipped_draws;
    if (skipped & 1U << draw.kind || (skipped & 1U << DRAW_TIES && draw_has_ties(draw.kind)))
        return false;
    if (draw.kind == DRAW_RESAMPLED && skipped & 1U << DRAW_SHUFFLED)
        return false;
    if (draw.kind == DRAW_FRESH)
        return job_has_random_inputs(job);

    LIST_EACH (buffer, job->plan.buffers)
        if (draw_is_special_for(draw, *buffer))
            return true;
    return false;
}

bool job_launch_on_draw(Job *job, Error *err) {
    if (!job_restore(job, (Patterns){0}, NULL, (Patterns){0}, true, err))
        return false;
    return job_launch(job, NULL, NULL, err) && job_inspect_memory(job, err);
}
