/* One tolerance cannot suit all of a buffer: a sum whose terms cancel needs more, and a small column or a small update
 * needs far less. So the few values with the largest errors are looked at one by one, with two kinds of evidence.
 *
 * Other random inputs show whether a value is small by nature or by chance. Inputs nudged by a thousandth show the size
 * of its terms, and tell a fault from rounding: a fault's error stays as it was, while rounding errors are drawn anew.
 *
 * Honest errors can be steady too, such as that of a large angle computed from an index. Those differ in sign from
 * value to value and are rarely large beside the value, so a charge within the buffer's tolerance needs many values to
 * agree.
 */
#include "worker/check/suspects.h"

#include "memory/elements.h"
#include "worker/check/inputs.h"

enum {
    NUDGE_ROUNDS = 6,
    NOISE_FACTOR = 8,  /* an error this many times its largest movement is not rounding */
    QUORUM = 12,       /* values that must agree, in a large buffer */
    STEADY_DRAWS = 16, /* in a row that clear nobody, before values count as small by nature */
    MOST_FRESH_DRAWS = 64,
    GROUP_SAMPLES = 16,
    MOST_MEMBERS = 32,
};

static const LaneScale *scale_of(const Suspect *suspect) {
    return &suspect->comparison->scales[suspect->first.lane];
}

static Tolerance tolerance_of(const Suspect *suspect) {
    return suspect->comparison->tolerances[suspect->first.lane];
}

static uint64_t member_count(const Comparison *comparison) {
    uint64_t width = layout_lane_width(comparison->layout);
    return width <= MOST_MEMBERS ? width : 1;
}

/* A sum of n terms has noise of about sqrt(n) roundings, and may also drift one way by n of them. */
static double drift_for_noise(const Suspect *suspect, double size) {
    double unit = scale_of(suspect)->unit, roundings = suspect->noise / (unit * size);
    return size * fmin(5 * roundings * roundings * unit, tolerance_of(suspect).rtol);
}

static bool has_wrong_change(const Suspect *suspect, double error) {
    const Reading *first = &suspect->first;
    Tolerance tolerance = tolerance_of(suspect);
    if (!tolerance.rounding || !isfinite(first->before))
        return false;

    double size = fabs(first->expected);
    double for_sum = tolerance.rounding * size * (suspect->has_reference ? 1 : 4) + drift_for_noise(suspect, size);
    return error > for_sum + tolerance.rtol * fabs(first->expected - first->before) + tolerance.change_atol;
}

static bool has_systematic_error(const Suspect *suspect, double error) {
    const LaneScale *scale = scale_of(suspect);
    double size = fabs(suspect->first.expected) + fmax(scale->typical, suspect->condition);
    return suspect->has_reference && error > scale->fine * size + drift_for_noise(suspect, size);
}

/* What is left of two large terms that cancel is 0 or a few of their ulps. */
static bool may_have_cancelled(const Suspect *suspect, double error) {
    const LaneScale *scale = scale_of(suspect);
    if (error > 16 * scale->unit * scale->typical || suspect->follows)
        return false;

    if (suspect->first.actual == 0)
        return !suspect->has_reference || member_count(suspect->comparison) == 1;
    return fabs(suspect->first.actual) > scale->unit * scale->typical / 16;
}

static bool is_wrong_at_own_scale(const Suspect *suspect, double error) {
    const Reading *first = &suspect->first;
    double own_size = fabs(first->expected) + fmin(suspect->usual, scale_of(suspect)->typical);
    double share = fmax(suspect->is_widespread ? 0 : 1.0 / 32, tolerance_of(suspect).rtol);

    /* Beside an exact zero, such as sin(pi), any rounding error looks large. */
    bool is_comparable = first->expected != 0 && fabs(first->actual) <= 1024 * fabs(first->expected);
    return is_comparable && error > share * own_size + tolerance_of(suspect).rtol * suspect->condition &&
           !may_have_cancelled(suspect, error);
}

/* Drops the charges that the evidence so far refutes. */
static void review(Suspect *suspect) {
    double error = fabs(suspect->first.error), size = fabs(suspect->first.expected);
    Tolerance tolerance = tolerance_of(suspect);
    if (error <= fmax(allowed_error(tolerance, size), tolerance.rtol * (size + suspect->condition)))
        suspect->charges &= ~(unsigned)CHARGE_GROSS;

    if (error <= cancellation_error(scale_of(suspect), suspect->usual))
        suspect->charges &= CHARGE_CHANGE;

    double unexplained = error - NOISE_FACTOR * suspect->noise - scale_of(suspect)->smallest;
    if (!has_wrong_change(suspect, unexplained))
        suspect->charges &= ~(unsigned)CHARGE_CHANGE;
    if (!has_systematic_error(suspect, unexplained))
        suspect->charges &= ~(unsigned)CHARGE_SYSTEMATIC;
    if (!is_wrong_at_own_scale(suspect, unexplained))
        suspect->charges &= ~(unsigned)CHARGE_SMALL;
}

/* Whether all that are charged err in one direction: up or down, or toward or away from zero. */
static bool err_alike(Suspects suspects, const Comparison *comparison) {
    size_t count = 0, upward_count = 0, outward_count = 0;
    LIST_EACH (suspect, suspects) {
        if (suspect->comparison != comparison || !(suspect->charges & CHARGE_SYSTEMATIC))
            continue;
        count++;
        upward_count += suspect->first.error > 0;
        outward_count += (suspect->first.error > 0) == (suspect->first.expected > 0);
    }
    return upward_count == 0 || upward_count == count || outward_count == 0 || outward_count == count;
}

static bool has_quorum(Suspects suspects, const Comparison *comparison, Charge charge) {
    size_t count = 0;
    LIST_EACH (suspect, suspects)
        count += suspect->comparison == comparison && suspect->charges & charge;

    uint64_t value_count = comparison->buffer->count * layout_lane_width(comparison->layout);
    if (charge == CHARGE_SMALL)
        return count >= MIN(QUORUM, CEIL_DIV(value_count, 64));
    return count >= MIN(QUORUM, CEIL_DIV(value_count, 2)) && err_alike(suspects, comparison);
}

static void drop_cleared(Suspects *suspects) {
    LIST_EACH (suspect, *suspects)
        review(suspect);

    /* A charge without a quorum is dropped for all of the buffer at once. */
    static const Charge joint_charges[] = {CHARGE_SMALL, CHARGE_SYSTEMATIC};
    for (size_t i = 0; i < COUNT(joint_charges); i++)
        LIST_EACH (suspect, *suspects) {
            if (!(suspect->charges & joint_charges[i]) || has_quorum(*suspects, suspect->comparison, joint_charges[i]))
                continue;
            LIST_EACH (other, *suspects)
                if (other->comparison == suspect->comparison)
                    other->charges &= ~(unsigned)joint_charges[i];
        }

    size_t kept_count = 0;
    LIST_EACH (suspect, *suspects)
        if (suspect->charges)
            suspects->items[kept_count++] = *suspect;
    suspects->count = kept_count;
}

void suspects_keep_gross(Suspects *suspects) {
    LIST_EACH (suspect, *suspects)
        suspect->charges &= CHARGE_GROSS;
    drop_cleared(suspects);
}

static bool is_listed(Suspects suspects, const Comparison *comparison, RankedValue value) {
    LIST_EACH (suspect, suspects)
        if (suspect->comparison == comparison && suspect->first.lane == value.lane &&
            suspect->first.index == value.index)
            return true;
    return false;
}

bool suspects_add(Job *job, Suspects *suspects, Suspect model, const Scan *scan, const Ranking *ranking, Error *err) {
    const RankedValue *lists[] = {ranking->by_tolerance, ranking->by_value};
    for (size_t list = 0; list < COUNT(lists); list++)
        for (const RankedValue *value = lists[list]; value < lists[list] + RANKED_VALUES && value->score; value++) {
            const LaneScale *scale = &model.comparison->scales[value->lane];
            bool is_negligible = value->score < (list == 0 ? 1.0 / 16 : scale->fine);
            if (is_negligible || !scale->is_float || scale->is_stated || is_listed(*suspects, model.comparison, *value))
                continue;

            Suspect suspect = model;
            suspect.follows = model.has_reference;
            if (!reading_take(scan, value->lane, value->index, &suspect.first, err))
                return false;
            LIST_PUSH(&job->arena, *suspects, suspect);
        }

    drop_cleared(suspects);
    return true;
}

/* Those that could be cleared by being larger on other inputs. */
static size_t count_hopeful(Suspects suspects) {
    size_t count = 0;
    LIST_EACH (suspect, suspects) {
        const LaneScale *scale = scale_of(suspect);
        bool is_slight = fabs(suspect->first.error) <= cancellation_error(scale, scale->largest);
        count += suspect->charges & CHARGE_SMALL || (is_slight && suspect->charges != CHARGE_CHANGE);
    }
    return count;
}

/* The largest expected magnitude among some of `count` values, `stride` apart. */
static bool group_size(const Suspect *suspect, uint64_t first, uint64_t stride, uint64_t count, double *size,
                       Error *err) {
    const Answer *answer = &suspect->comparison->answer;
    Lane lane = layout_lane(&answer->layout, suspect->first.lane);
    *size = 0;

    for (uint64_t i = 0; i < MIN(count, GROUP_SAMPLES); i++) {
        Word bits;
        uint64_t place = count <= GROUP_SAMPLES ? i : scramble(i + 1) % count;
        if (!elements_read_value(answer->span, lane, first + place * stride, &bits, err))
            return false;
        *size = fmax(*size, fabs(lane_value(lane, bits)));
    }
    return true;
}

/* With no random inputs, the smallest of a value's member, column and row gives its scale. */
static bool learn_from_groups(Suspect *suspect, Error *err) {
    const Buffer *buffer = suspect->comparison->buffer;
    uint64_t width = layout_lane_width(suspect->comparison->layout), index = suspect->first.index;
    uint64_t members = member_count(suspect->comparison), total = buffer->count * width;
    uint64_t row_length = buffer->shape.extent[buffer->shape.rank - 1] * width;
    bool has_rows = buffer->shape.rank > 1 && !buffer->layout.is_untyped;

    const struct {
        bool exists;
        uint64_t first, stride, count;
    } groups[] = {
        {members > 1, index % members, members, total / members},
        {has_rows && total / row_length >= GROUP_SAMPLES, index % row_length, row_length, total / row_length},
        {has_rows && row_length >= GROUP_SAMPLES, index - index % row_length, 1, row_length},
    };

    suspect->usual = scale_of(suspect)->typical;
    for (size_t i = 0; i < COUNT(groups); i++) {
        double size;
        if (!groups[i].exists)
            continue;
        if (!group_size(suspect, groups[i].first, groups[i].stride, groups[i].count, &size, err))
            return false;
        suspect->usual = fmin(suspect->usual, size);
    }
    return true;
}

/* Values that are small by chance thin out from draw to draw, and those that are small by nature do not. */
static bool learn_from_draws(Job *job, Suspects *suspects, Error *err) {
    unsigned steady_count = 0;
    for (unsigned round = 1; steady_count < STEADY_DRAWS && count_hopeful(*suspects); round++) {
        job_set_draw(job, job_draw(job, DRAW_FRESH, round));
        if (!job_launch_on_draw(job, err))
            return false;

        LIST_EACH (suspect, *suspects) {
            Reading now;
            if (!reading_repeat(suspect->comparison, NULL, &suspect->first, &now, err))
                return false;
            double size = round < MOST_FRESH_DRAWS ? fabs(now.actual) : INFINITY;
            suspect->usual = fmax(suspect->usual, fmin(size, scale_of(suspect)->largest));
        }

        size_t earlier_count = count_hopeful(*suspects);
        drop_cleared(suspects);
        steady_count = count_hopeful(*suspects) == earlier_count ? steady_count + 1 : 0;
    }
    return true;
}

static bool learn_usual_sizes(Job *job, Suspects *suspects, Error *err) {
    if (job_has_random_inputs(job))
        return learn_from_draws(job, suspects, err);

    LIST_EACH (suspect, *suspects)
        if (suspect->charges & CHARGE_SMALL && !learn_from_groups(suspect, err))
            return false;
    drop_cleared(suspects);
    return true;
}

static void note_movement_of_both(Suspect *suspect, const Reading *now, double nudge) {
    const Reading *first = &suspect->first;
    double moved = now->expected - first->expected;
    suspect->condition = fmax(suspect->condition, fabs(moved) / nudge);
    suspect->noise = fmax(suspect->noise, fabs(now->error - first->error));

    double actual_share = now->actual / first->actual - 1, expected_share = moved / first->expected;
    suspect->follows &= fabs(actual_share - expected_share) <= fabs(expected_share) / 8 + 8 * scale_of(suspect)->unit;
}

/* With no reference, all of the kernel's own movement may be noise. Only half of it counts toward the size of the
 * terms, so that a kernel which gives garbage cannot excuse itself. */
static void note_movement_of_kernel(Suspect *suspect, const Reading *now, double nudge) {
    const Reading *first = &suspect->first;
    double moved = now->actual - first->actual, change_moved = moved - (now->before - first->before);
    suspect->condition = fmax(suspect->condition, fabs(moved) / nudge / 2);
    suspect->noise = fmax(suspect->noise, fmin(fabs(moved), fabs(change_moved)));
}

static bool wants_reference(Suspects suspects) {
    LIST_EACH (suspect, suspects)
        if (suspect->has_reference)
            return true;
    return false;
}

static bool learn_from_nudge(Job *job, Suspects *suspects, Reference *reference, unsigned round, Error *err) {
    job_set_draw(job, nudged(job->check.stated, round));
    bool has_answered = false;
    if (wants_reference(*suspects) && !reference_try(reference, &has_answered, err))
        return false;
    if (!job_launch_on_draw(job, err))
        return false;

    LIST_EACH (suspect, *suspects) {
        const Comparison *comparison = suspect->comparison;
        const Answer *answer =
            suspect->has_reference && has_answered ? reference_answer_for(reference, comparison->buffer) : NULL;
        Reading now;
        if (!reading_repeat(comparison, answer, &suspect->first, &now, err))
            return false;

        if (!isfinite(now.error))
            suspect->charges &= CHARGE_GROSS;
        else if (answer)
            note_movement_of_both(suspect, &now, job->check.stated.nudge);
        else
            note_movement_of_kernel(suspect, &now, job->check.stated.nudge);
    }
    drop_cleared(suspects);
    return true;
}

bool suspects_weigh(Job *job, Suspects *suspects, Reference *reference, Error *err) {
    if (!learn_usual_sizes(job, suspects, err))
        return false;

    if (!job_can_be_nudged(job)) {
        /* Noise cannot be measured, so only errors that no rounding reaches count. */
        LIST_EACH (suspect, *suspects) {
            suspect->charges &= CHARGE_GROSS | CHARGE_SMALL;
            suspect->follows = false;
        }
        drop_cleared(suspects);
        return true;
    }

    for (unsigned round = 1; round <= NUDGE_ROUNDS && suspects->count; round++)
        if (!learn_from_nudge(job, suspects, reference, round, err))
            return false;
    return true;
}
