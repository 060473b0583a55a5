#include "apply/probe/other_data.h"

#include <math.h>
#include <string.h>

#include "apply/probe/changes.h"

enum { MOST_VARIED_BYTES = 64 << 20, MOST_INTEGER_BUFFERS = 8 };
/* Scattered floats lie up to this many powers of two from the captured ones, which fills the gaps between the scales.
 */
enum { SCATTER_EXPONENT = 7 };

typedef struct {
    const char *words;
    int exponent; /* of the power of two that values are multiplied by */
    bool mixes_signs, has_zeros;
    bool fills_untyped; /* buffers of no known type that hold only zeros, which may be counters too */
    bool has_nans;
    bool scatters; /* each value has a factor of its own, of at most that power of two either way */
    uint64_t seed;
} FloatDraw;

static const FloatDraw float_draws[] = {
    {"floats of both signs, and zeros", 0, true, true},
    {"floats that are 256 times as large", 8},
    {"floats that are a thousand times as small", -10},
    {"huge floats of both signs", 24, true},
    {"tiny floats of both signs", -30, true},
    {"floats in the buffers that held zeros", 0, true, false, true},
    {"floats of many sizes", SCATTER_EXPONENT, true, .scatters = true},
    {"floats among which are NaNs", .has_nans = true},
};

/* In this order. Integers may be indices, which have to stay as they are. Large ones make the original fault if so. */
typedef enum { INTEGERS_LARGE, INTEGERS_SMALL, INTEGERS_IN_RANGE, INTEGERS_WIDEST, INTEGER_DRAW_COUNT } IntegerDraw;

static const char *const integer_draw_words[] = {"large integers", "small integers",
                                                 "integers from all over the captured range", "very large integers"};

typedef struct {
    WideInt least, most;
} IntegerRange;

/* The elements of one input. */
typedef struct {
    char *bytes;
    size_t count;
    Scalar type;
    uint64_t seed;
    /* Without a type, or with several, each word that looks like a float is taken for one. That also moves the sign and
     * the exponent of a double, and of every other half-width float. */
    bool is_guessed;
} Elements;

/* SplitMix64 */
static uint64_t next_random(uint64_t *state) {
    uint64_t bits = *state += UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return bits ^ bits >> 31;
}

static double float_at(const Elements *elements, size_t index) {
    return number_as_double(scalar_load(elements->type, elements->bytes + index * scalars[elements->type].size_bytes));
}

static void store_bits(const Elements *elements, size_t index, uint64_t bits) {
    size_t width = scalars[elements->type].size_bytes;
    memcpy(elements->bytes + index * width, &bits, width);
}

/* The geometric mean of the magnitudes, which a few stray values do not move. */
static double typical_magnitude(const Elements *elements) {
    double exponent_sum = 0, count = 0;
    for (size_t i = 0; i < elements->count; i += elements->count / 4096 + 1) {
        double value = float_at(elements, i);
        if (fabs(value) > 1e-30 && fabs(value) < 1e30) {
            exponent_sum += log2(fabs(value));
            count++;
        }
    }
    return count ? exp2(exponent_sum / count) : 1;
}

/* The low bits of a guessed word may be another value, so they must stay. */
static double scattering_factor(Elements *elements, int most_exponent) {
    double share = (double)(next_random(&elements->seed) >> 11) * 0x1p-53;
    double exponent = share * (most_exponent + SCATTER_EXPONENT) - SCATTER_EXPONENT;
    return exp2(elements->is_guessed ? round(exponent) : exponent);
}

/* Values that stand for "none" or "masked" stay. The rest keep clear of the square root of the type's range. */
static void vary_floats(Elements *elements, const FloatDraw *draw) {
    double typical = typical_magnitude(elements);
    int half_range = 1 << (scalars[elements->type].exponent_bits - 2);
    int exponent = draw->exponent;
    if (exponent > 0)
        exponent = MIN(exponent, MAX(half_range - ilogb(typical) - 2, 0));

    for (size_t i = 0; i < elements->count; i++) {
        double value = float_at(elements, i);
        uint64_t bits = next_random(&elements->seed);
        if (!(fabs(value) < 1e30))
            continue;
        if (elements->is_guessed && draw->has_nans)
            continue;
        if (elements->is_guessed && !word_looks_like_float(elements->bytes, 4 * elements->count, 4 * i))
            continue;

        if (value == 0)
            value = typical * (double)(bits >> 40) * 0x1p-23;
        if (draw->mixes_signs && bits & 1)
            value = -value;
        if (draw->has_zeros && !(bits & 14))
            value = 0;
        if (draw->has_nans && (!i || !(bits & 0x3f0)))
            value = NAN;

        value *= draw->scatters ? scattering_factor(elements, exponent) : exp2(exponent);
        store_bits(elements, i, float_encode(elements->type, value));
    }
}

static IntegerRange captured_range(const Elements *elements) {
    IntegerRange range = {0};
    for (size_t i = 0; i < elements->count; i++) {
        WideInt value = 0;
        number_as_whole(scalar_load(elements->type, elements->bytes + i * scalars[elements->type].size_bytes), &value);
        range.least = i ? MIN(range.least, value) : value;
        range.most = i ? MAX(range.most, value) : value;
    }
    return range;
}

/* Returns false where the draw would show nothing new. Signed values leave room for sums, since two right kernels may
 * differ once those overflow. */
static bool find_integer_range(const Elements *elements, IntegerDraw draw, IntegerRange *range) {
    const ScalarInfo *info = &scalars[elements->type];
    unsigned bit_count = 8 * (unsigned)info->size_bytes;
    if (elements->type == SCALAR_BOOL) {
        *range = (IntegerRange){0, 1};
        return draw == INTEGERS_LARGE;
    }
    if (draw == INTEGERS_IN_RANGE) {
        *range = captured_range(elements);
        return range->least < range->most;
    }

    WideInt limit = draw == INTEGERS_SMALL ? 2 : 1 << 26;
    if (draw == INTEGERS_WIDEST) {
        if (bit_count < (info->is_signed ? 64 : 32))
            return false;
        limit = info->is_signed ? (WideInt)1 << (bit_count - 6) : ((WideInt)1 << bit_count) - 1;
    }
    *range = (IntegerRange){info->is_signed ? -limit : 0, limit};
    return true;
}

static void vary_integers(Elements *elements, IntegerRange range) {
    WideInt value_count = range.most - range.least + 1;
    for (size_t i = 0; i < elements->count; i++)
        store_bits(elements, i, (uint64_t)(range.least + next_random(&elements->seed) % value_count));
}

/* What a pointer leads to, or the texels of an image or a texture. */
typedef struct {
    const CapturedBuffer *buffer;
    size_t offset_bytes, size_bytes;
    bool has_type;
    Scalar type;
    uint64_t seed;
} Input;

typedef LIST(Input) Inputs;

static Inputs find_inputs(Arena *arena, const Replacement *replacement) {
    const CapturedCase *original = &replacement->original;
    Inputs inputs = {0};
    uint64_t seed = 0;
    for (; seed < replacement->pointers.count; seed++) {
        const PatternPointer *pointer = &replacement->pointers.items[seed];
        if (pointer->is_guarded && !pointer->comparison.is_ignored && pointer->first_equal == NO_INDEX)
            LIST_PUSH(arena, inputs,
                      (Input){&original->buffers.items[pointer->buffer], pointer->offset_bytes, pointer->extent_bytes,
                              pointer->comparison.has_type, pointer->comparison.type, seed});
    }

    LIST_EACH (buffer, original->buffers) {
        if (!json_object_get(case_get(&original->subject, "dimensions"), buffer->name))
            continue;

        const json_t *about = json_object_get(case_get(&original->subject, "parameters"), buffer->name);
        const char *type_name = json_get_string(about, "type");
        Input texels = {buffer, 0, buffer->size_bytes, .seed = seed++};
        texels.has_type = type_name && scalar_from_name(type_name, &texels.type);
        LIST_PUSH(arena, inputs, texels);
    }
    return inputs;
}

static bool has_integers(const Input *input) {
    return input->has_type && !scalar_is_float(input->type);
}

static Elements elements_of(const Input *input, char *contents) {
    Scalar type = input->has_type ? input->type : SCALAR_F32;
    size_t count = MIN(input->size_bytes, MOST_VARIED_BYTES) / scalars[type].size_bytes;
    return (Elements){contents + input->offset_bytes, count, type, input->seed, !input->has_type};
}

/* Returns whether this is what the draw is about. */
static bool draw_for_input(Elements elements, const FloatDraw *draw) {
    bool is_filled = draw->fills_untyped && elements.is_guessed && are_all_zeros(elements.bytes, 4 * elements.count);
    if (is_filled)
        elements.is_guessed = false;

    elements.seed += draw->seed;
    vary_floats(&elements, draw);
    return is_filled || !draw->fills_untyped;
}

/* Returns for how many inputs it has made a difference, or -1 after an error. */
static int draw_floats(Arena *arena, const Prober *prober, const FloatDraw *draw, Variation *data, Error *err) {
    const Replacement *replacement = prober->replacement;
    Inputs inputs = find_inputs(arena, replacement);
    int changed_count = 0;
    LIST_EACH (buffer, replacement->original.buffers) {
        Arena scratch = {0};
        char *contents = NULL;
        bool ok = true;
        LIST_EACH (input, inputs) {
            if (!ok || input->buffer != buffer || has_integers(input))
                continue;

            if (!contents)
                contents = captured_contents(&scratch, prober, buffer, err);
            ok = contents != NULL;
            if (ok)
                changed_count += draw_for_input(elements_of(input, contents), draw);
        }

        if (contents)
            ok = variation_set_contents(arena, prober, data, buffer, contents, err);
        arena_free(&scratch);
        if (!ok)
            return -1;
    }
    return changed_count;
}

static Variation start_draw(Arena *arena, const Prober *prober, const FloatDraw *draw) {
    Variation data = variation_copy(arena, &prober->captured);
    data.data = draw->words;
    data.has_mixed_signs = draw->mixes_signs;
    data.has_nans = draw->has_nans;
    data.is_only_compared = draw->has_nans || draw->scatters;
    return data;
}

/* A value next to a pole is elsewhere with other signs, and a fault at a boundary stays where it is. */
static bool differs_in_same_place(Prober *prober, FloatDraw draw, int64_t index) {
    Arena arena = {0};
    draw.seed = UINT64_C(1) << 32;
    Variation data = start_draw(&arena, prober, &draw);

    bool differs = draw_floats(&arena, prober, &draw, &data, &(Error){0}) < 0;
    if (!differs && variation_compare(prober, &data) == DIFFERS)
        differs = prober->differing_index == index;
    arena_free(&arena);
    return differs;
}

static Agreement compare_on_floats(Prober *prober, const FloatDraw *draw, Variation *data) {
    Agreement agreement = variation_compare(prober, data);
    int64_t index = prober->differing_index;
    if (agreement != DIFFERS || !draw->mixes_signs)
        return agreement;

    data->forgives_strays = true;
    agreement = variation_compare(prober, data);
    if (agreement == AGREES && differs_in_same_place(prober, *draw, index))
        return DIFFERS;
    return agreement;
}

static bool visit_floats(Prober *prober, const FloatDraw *draw, DataVisitor *visit, void *context, Error *err) {
    Arena arena = {0};
    Variation data = start_draw(&arena, prober, draw);

    int changed_count = draw_floats(&arena, prober, draw, &data, err);
    bool ok = changed_count == 0;
    if (changed_count > 0)
        ok = visit(context, &data, compare_on_floats(prober, draw, &data), err);
    arena_free(&arena);
    return ok;
}

static bool visit_integers(Prober *prober, const Input *input, DataVisitor *visit, void *context, Error *err) {
    const CapturedBuffer *buffer = input->buffer;
    Agreement agreement = AGREES;
    bool ok = true;

    for (IntegerDraw draw = 0; ok && agreement == AGREES && draw < INTEGER_DRAW_COUNT; draw++) {
        Arena arena = {0};
        Variation data = variation_copy(&arena, &prober->captured);
        data.data = arena_format(&arena, "%s in '%s'", integer_draw_words[draw], buffer->name);
        data.is_only_compared = draw > INTEGERS_SMALL;

        char *contents = captured_contents(&arena, prober, buffer, err);
        ok = contents != NULL;
        Elements elements = ok ? elements_of(input, contents) : (Elements){0};
        IntegerRange range;
        bool is_drawn = ok && find_integer_range(&elements, draw, &range);
        if (is_drawn) {
            vary_integers(&elements, range);
            ok = variation_set_contents(&arena, prober, &data, buffer, contents, err);
        }

        if (is_drawn && ok) {
            agreement = variation_compare(prober, &data);
            ok = visit(context, &data, agreement, err);
        }
        arena_free(&arena);
    }
    return ok;
}

bool visit_other_data(Prober *prober, DataVisitor *visit, void *context, Error *err) {
    Inputs inputs = find_inputs(prober->arena, prober->replacement);
    bool has_untyped = false;
    LIST_EACH (input, inputs)
        has_untyped |= !input->has_type;

    for (const FloatDraw *draw = float_draws; draw < float_draws + COUNT(float_draws); draw++) {
        if ((draw->fills_untyped && !has_untyped) || (draw->has_nans && prober->assumes_no_nans))
            continue;
        if (!visit_floats(prober, draw, visit, context, err))
            return false;
    }

    size_t integer_count = 0;
    LIST_EACH (input, inputs) {
        if (!has_integers(input))
            continue;
        if (integer_count++ == MOST_INTEGER_BUFFERS)
            break;
        if (!visit_integers(prober, input, visit, context, err))
            return false;
    }
    return true;
}

json_t *find_pointers_to_data(const Prober *prober, Error *err) {
    const Replacement *replacement = prober->replacement;
    json_t *flags = json_keep(prober->arena, json_array());
    for (size_t i = 0; i < replacement->pointers.count; i++)
        json_array_append_new(flags, json_false());

    LIST_EACH (buffer, replacement->original.buffers) {
        Arena arena = {0};
        const char *contents = NULL;
        bool ok = true;
        for (size_t i = 0; ok && i < replacement->pointers.count; i++) {
            const PatternPointer *pointer = &replacement->pointers.items[i];
            if (&replacement->original.buffers.items[pointer->buffer] != buffer)
                continue;

            if (!contents)
                contents = captured_contents(&arena, prober, buffer, err);
            ok = contents != NULL;
            size_t size_bytes = MIN(pointer->extent_bytes, SAMPLED_BYTES);
            if (ok && !are_all_zeros(contents + pointer->offset_bytes, size_bytes))
                json_array_set_new(flags, i, json_true());
        }

        arena_free(&arena);
        if (!ok)
            return NULL;
    }
    return flags;
}
