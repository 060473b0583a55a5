#include "apply/probe/ranges.h"

#include <math.h>
#include <string.h>

static const CapturedArgument *captured_argument(const Replacement *replacement, const CoveredScalar *scalar) {
    return &replacement->pattern[scalar->launch].arguments.items[scalar->argument];
}

static bool encode(Scalar type, double value, char *bytes) {
    Number number = scalar_is_float(type) ? number_real(value) : number_integer((WideInt)value);
    return scalar_store(type, number, bytes, &(Error){0});
}

/* Leaves out a value that the type cannot hold. */
static void add_rung(Ladder *ladder, Scalar type, double value) {
    char bytes[sizeof(uint64_t)];
    if (!isfinite(value) || !encode(type, value, bytes))
        return;

    value = number_as_double(scalar_load(type, bytes));
    size_t at = 0;
    while (at < ladder->count && ladder->values[at] < value)
        at++;
    if (!isfinite(value) || (at < ladder->count && ladder->values[at] == value))
        return;

    memmove(ladder->values + at + 1, ladder->values + at, (ladder->count++ - at) * sizeof *ladder->values);
    ladder->values[at] = value;
}

static void build_ladder(Ladder *ladder, Scalar type, double captured) {
    double size = captured != 0 ? fabs(captured) : 1;
    const double floats[] = {0,
                             1,
                             -1,
                             captured / 2,
                             captured * 2,
                             size * 0x1p8,
                             size * -0x1p8,
                             size * 0x1p20,
                             size * 0x1p-20,
                             size * -0x1p-20};
    const double integers[] = {0, captured - 1, captured + 1, captured * 2 + 1, captured + 1000, captured + 0x1p20};

    const double *rungs = scalar_is_float(type) ? floats : integers;
    size_t count = scalar_is_float(type) ? COUNT(floats) : COUNT(integers);
    for (size_t i = 0; i < count; i++)
        add_rung(ladder, type, rungs[i]);
}

Ladder *ranges_begin(Prober *prober) {
    const Replacement *replacement = prober->replacement;
    Ladder *ladders = NEW_ARRAY(prober->arena, Ladder, replacement->covered.count + 1);
    for (size_t i = 0; i < replacement->covered.count; i++) {
        const CoveredScalar *scalar = &replacement->covered.items[i];
        Ladder *ladder = &ladders[i];
        double captured = covered_value(scalar, captured_argument(replacement, scalar)->bytes);
        if (scalar->may_be_size || !scalar->is_taken || !isfinite(captured))
            continue;

        add_rung(ladder, scalar->value_type, captured);
        build_ladder(ladder, scalar->value_type, captured);
        while (ladder->captured_at + 1 < ladder->count && ladder->values[ladder->captured_at] < captured)
            ladder->captured_at++;
        ladder->least_at = ladder->most_at = ladder->captured_at;
    }
    return ladders;
}

static void set_value(Arena *arena, const Prober *prober, Variation *variation, const CoveredScalar *scalar,
                      const char *bytes) {
    const CapturedArgument *captured = captured_argument(prober->replacement, scalar);
    const char *as_bytes = arena_format(arena, "bytes:%s", format_hex(arena, bytes, captured->size_bytes));
    const char *as_number = scalar_format(arena, scalar->value_type, bytes);
    if (captured->varying_name) {
        const char *text = scalar->is_untyped ? as_bytes : as_number;
        case_set_entry(&variation->original, "let", scalar->name, text);
        case_set_entry(&variation->edited, "let", scalar->name, text);
        return;
    }

    const char *position = arena_format(arena, "%zu", scalar->argument);
    variation_set_argument(arena, prober, variation, 0, scalar->argument, bytes);
    json_t *steps = case_get(&variation->edited, "launches");
    json_t *arguments = json_ensure_object(steps ? json_array_get(steps, 0) : variation->edited.settings, "args");
    json_object_set_new(arguments, position, json_string(as_bytes));
    if (json_object_get(arguments, scalar->name))
        json_object_set_new(arguments, scalar->name, json_string(as_number));
}

static Agreement compare_at(Prober *prober, const CoveredScalar *scalar, double value, const Variation *data) {
    if (prober_is_out_of_time(prober))
        return NO_ANSWER;

    Arena arena = {0};
    char bytes[sizeof(uint64_t)];
    Variation variation = variation_copy(&arena, data);
    encode(scalar->value_type, value, bytes);
    set_value(&arena, prober, &variation, scalar, bytes);

    Agreement agreement = variation_compare(prober, &variation);
    arena_free(&arena);
    return agreement;
}

static void climb_out(Prober *prober, const CoveredScalar *scalar, Ladder *ladder, const Variation *data) {
    Agreement agreement = AGREES;
    while (agreement == AGREES && ladder->least_at > 0) {
        agreement = compare_at(prober, scalar, ladder->values[ladder->least_at - 1], data);
        ladder->least_at -= agreement == AGREES;
    }
    ladder->differs_below = agreement == DIFFERS;

    agreement = AGREES;
    while (agreement == AGREES && ladder->most_at + 1 < ladder->count) {
        agreement = compare_at(prober, scalar, ladder->values[ladder->most_at + 1], data);
        ladder->most_at += agreement == AGREES;
    }
    ladder->differs_above = agreement == DIFFERS;
}

static void climb_back(Prober *prober, const CoveredScalar *scalar, Ladder *ladder, const Variation *data) {
    while (ladder->least_at < ladder->captured_at &&
           compare_at(prober, scalar, ladder->values[ladder->least_at], data) == DIFFERS) {
        ladder->least_at++;
        ladder->differs_below = true;
    }

    while (ladder->most_at > ladder->captured_at &&
           compare_at(prober, scalar, ladder->values[ladder->most_at], data) == DIFFERS) {
        ladder->most_at--;
        ladder->differs_above = true;
    }
}

void ranges_probe(Prober *prober, Ladder *ladders, const Variation *data) {
    const Replacement *replacement = prober->replacement;
    for (size_t i = 0; i < replacement->covered.count; i++) {
        if (data->data)
            climb_back(prober, &replacement->covered.items[i], &ladders[i], data);
        else
            climb_out(prober, &replacement->covered.items[i], &ladders[i], data);
    }
}

json_t *ranges_describe(const Prober *prober, const Ladder *ladders) {
    json_t *all = json_array();
    for (const Ladder *ladder = ladders; ladder < ladders + prober->replacement->covered.count; ladder++) {
        json_t *range = json_null();
        if (ladder->count)
            range = json_pack("{sf sf sb sb}", "least", ladder->values[ladder->least_at], "most",
                              ladder->values[ladder->most_at], "differs_below", ladder->differs_below, "differs_above",
                              ladder->differs_above);
        json_array_append_new(all, range);
    }
    return all;
}
