#include "memory/draws.h"

const DrawInfo draw_kinds[DRAW_KIND_COUNT] = {
    [DRAW_STATED] = {"stated", "the case's own inputs", false},
    [DRAW_ENDS] = {"ends", "inputs where only the first and last values stand out", true},
    [DRAW_SMALL] = {"small", "inputs a thousand times smaller", true},
    [DRAW_LOW] = {"low", "inputs from the low end of their range, all negative if it allows", true},
    [DRAW_TIES] = {"ties", "inputs with few distinct values, and so with ties", true},
    [DRAW_LOW_BITS] = {"low-bits", "inputs whose low bits FP16 and TF32 would drop", false},
    [DRAW_SPARSE] = {"sparse", "sparse inputs", true},
    [DRAW_EXTREMES] = {"extremes", "inputs with the largest value first and the smallest last", true},
    [DRAW_HIGH] = {"high", "inputs from the high end of their range, all positive if it allows", true},
    [DRAW_SMALL_STATE] = {"small-state", "inputs where the buffers that are updated start near zero", true},
    [DRAW_TINY] = {"tiny", "inputs a hundred thousand times smaller", true},
    [DRAW_FRESH] = {"fresh", "other random inputs", false},
    [DRAW_BEYOND] = {"beyond", "inputs 256 times as large as the stated ranges", true},
    [DRAW_THRESHOLDS] = {"thresholds", "inputs that equal the numbers which the kernel compares them with", true},
    [DRAW_SHUFFLED] = {"shuffled", "inputs whose whole numbers are shuffled", false},
    [DRAW_RESAMPLED] = {"resampled", "inputs whose whole numbers are drawn anew from among themselves", false},
};

enum { SPARSE_ONE_IN = 8, FP16_FRACTION_BITS = 10, FP32_FRACTION_BITS = 23, CLEARED_BITS = 6 };

bool draw_kind_from_name(Arena *arena, const char *name, DrawKind *kind, Error *err) {
    Strings names = {0};
    for (*kind = 0; *kind < DRAW_KIND_COUNT; ++*kind) {
        if (equal(name, draw_kinds[*kind].name))
            return true;
        LIST_PUSH(arena, names, draw_kinds[*kind].name);
    }
    return fail(err, STATUS_BAD_INPUT, "'%s' is not a draw; they are %s", name, strings_join(arena, names, ", "));
}

double least_nudge(Lane lane) {
    return fmin(fmax(ldexp(8, -(int)lane.fraction_bits), 0x1p-10), 0.25);
}

static bool is_random_float(const MakeWork *work) {
    return work->kind == MAKE_UNIFORM || (work->kind == MAKE_NORMAL && work->high > 0);
}

static bool is_random(const MakeWork *work) {
    return is_random_float(work) || work->kind == MAKE_WHOLE || work->kind == MAKE_PERMUTATION;
}

/* The generator that states the buffer's range, or NULL. */
static const MakeWork *stated_works(const Buffer *buffer) {
    return buffer->source.kind == SOURCE_MADE ? buffer->source.works : buffer->observed_works;
}

bool buffer_can_be_drawn(const Buffer *buffer) {
    const MakeWork *works = stated_works(buffer);
    for (size_t lane = 0; works && !buffer->is_peeked && lane < layout_lane_count(&buffer->layout); lane++)
        if (is_random(&works[lane]))
            return true;
    return false;
}

typedef struct {
    double low, high;
} Range;

static Range stated_range(const MakeWork *work) {
    if (work->kind == MAKE_NORMAL)
        return (Range){work->low - 3 * work->high, work->low + 3 * work->high};
    return (Range){work->low, work->high};
}

static bool includes_zero(Range range) {
    return range.low <= 0 && range.high > 0;
}

static bool has_both_signs(Range range) {
    return range.low < 0 && range.high > 0;
}

static double point_in(Range range, double share) {
    return range.low + share * (range.high - range.low);
}

static void make_uniform_in(MakeWork *work, double low, double high) {
    work->kind = MAKE_UNIFORM;
    work->low = low;
    work->high = high;
}

/* Zero, or else the end of the range that is nearest to it. */
static double resting_value(Range range) {
    if (includes_zero(range))
        return 0;
    return point_in(range, range.low > 0 ? 0x1p-7 : 1 - 0x1p-7);
}

bool buffer_rests_at_zero(const Buffer *buffer) {
    for (size_t lane = 0; buffer_can_be_drawn(buffer) && lane < layout_lane_count(&buffer->layout); lane++) {
        const MakeWork *work = &stated_works(buffer)[lane];
        if (is_random_float(work) && !includes_zero(stated_range(work)))
            return false;
    }
    return true;
}

/* The two values have all their bits in use, and neither cancels the other. */
static void make_ends(MakeWork *work, Range range) {
    Word state = work->seed;
    double rest = resting_value(range), far = range.high > 0 ? range.high : range.low;
    double first = point_in((Range){rest, has_both_signs(range) ? range.low : far}, 0.6 + 0.2 * next_fraction(&state));
    double last = point_in((Range){rest, far}, 0.85 + 0.08 * next_fraction(&state));

    work->kind = MAKE_CONSTANT;
    work->base = lane_float_bits(work->lane, rest);
    work->variation.row_length = work->total;
    work->variation.first_bits = lane_float_bits(work->lane, first);
    work->variation.last_bits = lane_float_bits(work->lane, last);
}

static void make_extremes(MakeWork *work, Range range, uint64_t row_length) {
    make_uniform_in(work, point_in(range, 0.3), point_in(range, 0.75));
    work->variation.row_length = row_length;
    work->variation.first_bits = lane_float_bits(work->lane, point_in(range, 0.95));
    work->variation.last_bits = lane_float_bits(work->lane, point_in(range, 0.05));
}

/* Multiples of a power of two, so that short sums and products of them are exact in any order. */
static void make_levels(MakeWork *work, Range range) {
    double step = ldexp(1, ilogb((range.high - range.low) / 4));
    work->kind = MAKE_LEVELS;
    work->low = ceil(range.low / step) * step;
    work->high = step;
    work->choices = (Word)ceil((range.high - work->low) / step);
}

/* One-signed values keep away from zero, or a maximum that wrongly starts there would be nearly right. */
static void make_one_sided(MakeWork *work, Range range, bool is_high) {
    if (has_both_signs(range) && is_high)
        make_uniform_in(work, range.high / 4, range.high);
    else if (has_both_signs(range))
        make_uniform_in(work, range.low, range.low / 4);
    else if (is_high)
        make_uniform_in(work, point_in(range, 0.75), range.high);
    else
        make_uniform_in(work, range.low, point_in(range, 0.25));
}

/* Narrow types would lose their precision to underflow, so they shrink less. */
static bool make_smaller(MakeWork *work, Range range, double factor) {
    if (work->lane.exponent_bits < 8)
        factor = fmax(factor, work->lane.fraction_bits < FP16_FRACTION_BITS ? 0x1p-2 : 0x1p-6);
    if (includes_zero(range))
        make_uniform_in(work, range.low * factor, range.high * factor);
    return includes_zero(range);
}

bool can_be_threshold(double value) {
    int exponent;
    double scaled = ldexp(frexp(value, &exponent), THRESHOLD_BITS);
    return isfinite(value) && scaled == rint(scaled);
}

static bool add_thresholds(MakeWork *work, Range range, Thresholds thresholds) {
    Variation *variation = &work->variation;
    LIST_EACH (threshold, thresholds) {
        Word bits = lane_float_bits(work->lane, *threshold);
        bool is_possible =
            *threshold >= range.low && *threshold < range.high && lane_value(work->lane, bits) == *threshold;
        if (is_possible && variation->threshold_count < MOST_LANE_THRESHOLDS)
            variation->threshold_bits[variation->threshold_count++] = bits;
    }
    return variation->threshold_count > 0;
}

static uint64_t row_length_of(const Buffer *buffer, const MakeWork *work) {
    uint64_t length = buffer->shape.extent[buffer->shape.rank - 1] * layout_lane_width(&buffer->layout);
    return length >= 8 ? length : work->total;
}

/* Returns whether the values differ in kind from those that the case states. */
static bool shape_floats(MakeWork *work, Draw draw, const Buffer *buffer) {
    Range range = stated_range(work);
    bool is_large_input = 4 * work->total > draw.most_values;

    switch (draw.kind) {
    case DRAW_ENDS:
        make_ends(work, range);
        return true;
    case DRAW_SMALL:
        return is_large_input && make_smaller(work, range, 0x1p-10);
    case DRAW_TINY:
        return is_large_input && work->lane.exponent_bits >= 8 && make_smaller(work, range, 0x1p-17);
    case DRAW_SMALL_STATE:
        return buffer->is_writable && !buffer->is_only_read && make_smaller(work, range, 0x1p-17);
    case DRAW_LOW:
    case DRAW_HIGH:
        make_one_sided(work, range, draw.kind == DRAW_HIGH);
        return true;
    case DRAW_TIES:
        make_levels(work, range);
        return true;
    case DRAW_LOW_BITS:
        work->variation.rounds_down = work->lane.fraction_bits > FP16_FRACTION_BITS;
        return work->variation.rounds_down;
    case DRAW_SPARSE:
        work->variation.keep_one_in = SPARSE_ONE_IN;
        work->variation.rest_bits = lane_float_bits(work->lane, resting_value(range));
        return true;
    case DRAW_EXTREMES:
        make_extremes(work, range, row_length_of(buffer, work));
        return true;
    case DRAW_THRESHOLDS:
        return add_thresholds(work, range, draw.thresholds);
    case DRAW_BEYOND:
        make_uniform_in(work, range.low * 256, range.high * 256);
        work->variation.least = -INFINITY;
        work->variation.most = INFINITY;
        return true;
    default:
        return false;
    }
}

static Word whole_bits(const MakeWork *work, Word choice) {
    Word whole = work->base + work->step * choice;
    return work->lane.exponent_bits ? lane_float_bits(work->lane, (double)(long)whole) : whole;
}

static void keep_choices(MakeWork *work, Word first, Word count) {
    work->base += work->step * first;
    work->choices = count;
}

/* Whole numbers may be indices, so each stays one of the case's own choices. */
static bool shape_whole_numbers(MakeWork *work, Draw draw, const Buffer *buffer) {
    Word last = work->choices - 1, quarter = last / 4 + 1;
    bool is_ends = draw.kind == DRAW_ENDS;

    switch (draw.kind) {
    case DRAW_ENDS:
    case DRAW_EXTREMES:
        work->variation.row_length = is_ends ? work->total : row_length_of(buffer, work);
        work->variation.first_bits = whole_bits(work, is_ends ? 0 : last);
        work->variation.last_bits = whole_bits(work, is_ends ? last : 0);
        if (last >= 2)
            keep_choices(work, quarter, last - 2 * quarter + 1);
        return true;
    case DRAW_LOW:
        keep_choices(work, 0, quarter);
        return true;
    case DRAW_HIGH:
        keep_choices(work, last - quarter + 1, quarter);
        return true;
    case DRAW_TIES:
        if (last < 4)
            return false;
        work->step *= last / 3;
        work->choices = 4;
        return true;
    default:
        return false;
    }
}

static bool shape_lane(MakeWork *work, Draw draw, const Buffer *buffer) {
    if (is_random_float(work))
        return shape_floats(work, draw, buffer);
    return work->kind == MAKE_WHOLE && shape_whole_numbers(work, draw, buffer);
}

bool draw_is_special_for(Draw draw, const Buffer *buffer) {
    if (draw.kind == DRAW_SHUFFLED)
        return buffer->shuffle != NULL;
    if (draw.kind == DRAW_RESAMPLED)
        return buffer->shuffle && buffer->shuffle->kind == SHUFFLE_ROWS;
    if (!buffer_can_be_drawn(buffer))
        return false;

    for (size_t lane = 0; lane < layout_lane_count(&buffer->layout); lane++) {
        MakeWork work = stated_works(buffer)[lane];
        if (shape_lane(&work, draw, buffer))
            return true;
    }
    return false;
}

/* Floats that the case gives one by one may hold labels or indices, so their whole numbers stay. */
static void add_nudge(MakeWork *work, Draw draw, bool is_generated) {
    work->variation.nudge = draw.nudge;
    work->variation.nudge_seed = scramble(draw.nudge_round * GOLDEN_STEP);
    work->variation.keeps_whole_numbers = !is_generated;
}

bool buffer_can_be_nudged(const Buffer *buffer) {
    SourceKind source = buffer->source.kind;
    bool is_input = source != SOURCE_NONE && source != SOURCE_MODULE && buffer->role != ROLE_SCRATCH;
    return is_input && layout_has_floats(&buffer->layout) && !buffer->is_peeked;
}

static const MakeWork *all_ones(Arena *arena, const Layout *layout) {
    MakeWork *works = NEW_ARRAY(arena, MakeWork, layout_lane_count(layout) + 1);
    for (size_t lane = 0; lane < layout_lane_count(layout); lane++)
        works[lane] = (MakeWork){.lane = layout_lane(layout, lane), .kind = MAKE_WHOLE, .base = 1, .choices = 1};
    return works;
}

static bool probes_ends(Draw draw, const Buffer *buffer) {
    return draw.probe >= PROBE_NEITHER_END && buffer_can_be_drawn(buffer);
}

/* Unlike in size, since a sum of squares would not tell a value from its negative. */
static void set_ends(MakeWork *work, Range range, ProbeKind probe) {
    work->variation.row_length = work->total;
    work->variation.first_bits = lane_float_bits(work->lane, point_in(range, probe == PROBE_FIRST_VALUE ? 0.95 : 0.3));
    work->variation.last_bits = lane_float_bits(work->lane, point_in(range, probe == PROBE_LAST_VALUE ? 0.95 : 0.3));
}

static bool probes_bits(Draw draw, const Buffer *buffer) {
    return draw.probed == buffer || (draw.probe == PROBE_NEARLY_NARROW && buffer_can_be_nudged(buffer));
}

static void probe_bits(MakeWork *work, ProbeKind probe) {
    if (!work->lane.exponent_bits || work->lane.size < 4)
        return;

    Word dropped_count = work->lane.fraction_bits - (work->lane.size == 8 ? FP32_FRACTION_BITS : FP16_FRACTION_BITS);
    if (probe == PROBE_LOW_BITS)
        work->variation.flipped_bit = 1UL << (dropped_count - 2);
    else if (probe == PROBE_NEARLY_NARROW)
        work->variation.cleared_bits = ((1UL << CLEARED_BITS) - 1) << (dropped_count - CLEARED_BITS);
    else
        add_nudge(work, (Draw){.nudge = 0x1p-6, .nudge_round = 1}, false);
}

static bool redraws(Draw draw, const Buffer *buffer) {
    return draw.kind != DRAW_STATED && !draw_is_shuffle(draw.kind) && buffer_can_be_drawn(buffer);
}

static MakeWork lane_work(Draw draw, const Buffer *buffer, size_t lane) {
    bool is_made = redraws(draw, buffer) || buffer->source.kind == SOURCE_MADE;
    MakeWork work = {.lane = layout_lane(&buffer->layout, lane), .kind = MAKE_KEPT};
    if (is_made)
        work = stated_works(buffer)[lane];

    /* Given floats that may be drawn anew have a range even where they are kept. */
    const MakeWork *ranged = buffer_can_be_drawn(buffer) ? &stated_works(buffer)[lane] : &work;
    Range range = stated_range(ranged);
    bool has_range = is_random_float(ranged), is_generated = is_random_float(&work);
    work.total = ranged->total;
    work.variation.least = work.kind == MAKE_UNIFORM ? work.low : -INFINITY;
    work.variation.most = work.kind == MAKE_UNIFORM ? work.high : INFINITY;

    if (redraws(draw, buffer)) {
        work.seed = scramble(work.seed + (draw.kind + (Word)draw.round * 64) * GOLDEN_STEP);
        shape_lane(&work, draw, buffer);
    }
    if (is_generated && work.lane.exponent_bits >= 8) {
        work.variation.shift = draw.shift * (range.high - range.low);
        work.variation.shift_seed = draw.shift_round * GOLDEN_STEP;
    }
    if (has_range && probes_ends(draw, buffer))
        set_ends(&work, range, draw.probe);
    if (probes_bits(draw, buffer))
        probe_bits(&work, draw.probe);
    if (draw.nudge_round && buffer_can_be_nudged(buffer) && work.lane.exponent_bits)
        add_nudge(&work, draw, is_generated);
    return work;
}

/* One for each lane, or NULL if the values stay as the case states. */
static const MakeWork *draw_works(Arena *arena, Draw draw, const Buffer *buffer) {
    if (draw.fills_outputs && buffer->role == ROLE_LOOSE_OUT)
        return all_ones(arena, &buffer->layout);

    /* Fixed inputs may be the thresholds themselves. */
    bool is_nudged = draw.nudge_round && buffer_can_be_nudged(buffer) && draw.kind != DRAW_THRESHOLDS;
    bool is_probed = probes_bits(draw, buffer) || probes_ends(draw, buffer);
    if (!redraws(draw, buffer) && !is_nudged && !is_probed)
        return NULL;

    MakeWork *works = NEW_ARRAY(arena, MakeWork, layout_lane_count(&buffer->layout));
    for (size_t lane = 0; lane < layout_lane_count(&buffer->layout); lane++)
        works[lane] = lane_work(draw, buffer, lane);
    return works;
}

DrawnValues draw_values(Arena *arena, Draw draw, const Buffer *buffer) {
    DrawnValues values = {&buffer->layout, draw_works(arena, draw, buffer)};
    if (draw_is_shuffle(draw.kind) && draw_is_special_for(draw, buffer))
        values.order = (ShuffleOrder){buffer->shuffle, draw.kind + (Word)draw.round * 64, draw.kind == DRAW_RESAMPLED};
    return values;
}
