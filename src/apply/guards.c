#include "apply/guards.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

typedef struct {
    const Match *match;
    const LaunchShape *shape;
} Scope;

static bool PRINTF_LIKE(2, 3) decline(Match *match, const char *format, ...) {
    if (!match->explains)
        return false;

    va_list args;
    va_start(args, format);
    vsnprintf(match->reason, sizeof match->reason, format, args);
    va_end(args);
    return false;
}

static uint64_t mix(uint64_t key, uint64_t word) {
    key = (key ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    return key ^ key >> 29;
}

static uint64_t word_of(const void *bytes, size_t size_bytes) {
    uint64_t word = 0;
    memcpy(&word, bytes, MIN(size_bytes, sizeof word));
    return word;
}

static const AppArgument *covered_argument(const Match *match, const CoveredScalar *scalar) {
    return &match->launches[scalar->launch].arguments[scalar->argument];
}

double match_covered_value(const Match *match, const CoveredScalar *scalar) {
    return covered_value(scalar, covered_argument(match, scalar)->bytes);
}

static bool look_up(void *context, const char *name, Number *value, Error *err);

static bool evaluate(const Scope *scope, const Expr *expression, Number *value, Error *err) {
    return expr_eval(expression, &(ExprScope){(void *)scope, look_up}, value, err);
}

static bool evaluate_name(const Scope *scope, const CaseName *entry, Number *value, Error *err) {
    if (entry->covered != NO_INDEX) {
        const CoveredScalar *scalar = &scope->match->replacement->covered.items[entry->covered];
        *value = scalar_load(scalar->type, covered_argument(scope->match, scalar)->bytes);
        return true;
    }
    if (entry->expression)
        return evaluate(scope, entry->expression, value, err);

    *value = entry->value;
    return entry->has_value || fail(err, STATUS_BAD_INPUT, "%s is no number", entry->text);
}

static bool look_up(void *context, const char *name, Number *value, Error *err) {
    const Scope *scope = context;
    const CaseName *entry = map_get(&scope->match->replacement->names, name);
    if (entry)
        return evaluate_name(scope, entry, value, err);

    unsigned axis = (unsigned)(name[strlen(name) - 1] - 'x');
    if (axis < 3 && starts_with(name, "grid."))
        *value = number_integer(scope->shape->grid[axis]);
    else if (axis < 3 && starts_with(name, "block."))
        *value = number_integer(scope->shape->block[axis]);
    else
        return fail(err, STATUS_BAD_INPUT, "'%s' is not known in a running application", name);
    return true;
}

bool match_scalar(const Match *match, const NewStep *step, const NewArgument *argument, void *bytes, Error *err) {
    if (match->is_as_captured) {
        memcpy(bytes, argument->bytes, argument->size_bytes);
        return true;
    }

    /* A value that is only handed on keeps its bits, also where the capture could only guess its type. */
    const CaseName *entry = argument->name;
    if (entry->covered != NO_INDEX) {
        const CoveredScalar *scalar = &match->replacement->covered.items[entry->covered];
        bool is_same_size = scalars[scalar->type].size_bytes == argument->size_bytes;
        if (is_same_size && (scalar->is_untyped || argument->is_untyped || scalar->type == argument->type)) {
            memcpy(bytes, covered_argument(match, scalar)->bytes, argument->size_bytes);
            return true;
        }
    }

    Scope scope = {match, &match->shapes[step - match->replacement->steps.items]};
    Number value;
    return evaluate_name(&scope, entry, &value, err) && scalar_store(argument->type, value, bytes, err);
}

static bool evaluate_count(const Scope *scope, const Expr *expression, uint64_t *count, Error *err) {
    Number value;
    WideInt whole;
    if (!expression)
        return true;
    if (!evaluate(scope, expression, &value, err))
        return false;
    if (!number_as_whole(value, &whole) || whole < 0)
        return fail(err, STATUS_BAD_INPUT, "a launch shape is not a whole number");

    *count = (uint64_t)whole;
    return true;
}

static bool evaluate_shape(const Match *match, const NewStep *step, LaunchShape *shape, Error *err) {
    const ShapeRule *rule = &step->rule;
    const LaunchShape *original = &match->launches->shape;
    Scope scope = {match, shape};

    for (int axis = 0; axis < 3; axis++) {
        uint64_t block = rule->follows_block ? original->block[axis] : shape->block[axis];
        if (!evaluate_count(&scope, rule->block[axis], &block, err))
            return false;
        if (!block || block > UINT32_MAX)
            return fail(err, STATUS_BAD_INPUT, "its block is out of range");
        shape->block[axis] = (uint32_t)block;
    }

    for (int axis = 0; axis < 3; axis++) {
        uint64_t grid = rule->follows_grid ? original->grid[axis] : shape->grid[axis];
        if (!evaluate_count(&scope, rule->grid[axis], &grid, err))
            return false;
        if (rule->follows_threads)
            grid = (uint64_t)original->grid[axis] * original->block[axis];
        if (rule->follows_threads || (rule->counts_threads && rule->grid[axis]))
            grid = CEIL_DIV(grid, shape->block[axis]);
        if (!grid || grid > UINT32_MAX)
            return fail(err, STATUS_BAD_INPUT, "its grid is out of range");
        shape->grid[axis] = (uint32_t)grid;
    }

    uint64_t shared_bytes = rule->follows_shared ? original->shared_bytes : shape->shared_bytes;
    if (!evaluate_count(&scope, rule->shared, &shared_bytes, err))
        return false;
    shape->shared_bytes = shared_bytes;
    return true;
}

static bool evaluate_steps(Match *match) {
    const Replacement *replacement = match->replacement;
    Error err;
    for (size_t i = 0; i < replacement->steps.count; i++) {
        const NewStep *step = &replacement->steps.items[i];
        match->shapes[i] = step->shape;
        if (match->is_as_captured || !step->is_launch)
            continue;

        if (!evaluate_shape(match, step, &match->shapes[i], &err))
            return decline(match, "%s", err.message);
        LIST_EACH (argument, step->arguments)
            if (argument->name && !match_scalar(match, step, argument, &(uint64_t){0}, &err))
                return decline(match, "%s", err.message);
    }

    for (size_t i = 0; !match->is_as_captured && i < replacement->conditions.count; i++) {
        Number holds;
        if (!evaluate(&(Scope){match, match->shapes}, replacement->conditions.items[i], &holds, &err))
            return decline(match, "%s: %s", replacement->condition_texts.items[i], err.message);
        if (!number_is_true(holds))
            return decline(match, "%s did not hold", replacement->condition_texts.items[i]);
    }
    return true;
}

static bool guard_shape(Match *match, const LaunchShape *shape, const LaunchShape *captured) {
    if (memcmp(shape->offset, captured->offset, sizeof shape->offset) != 0)
        return decline(match, "the global offset was not the captured one");
    if (shape->cooperative != captured->cooperative)
        return decline(match, "the launch was%s cooperative", shape->cooperative ? "" : " not");

    bool is_same = shape->shared_bytes == captured->shared_bytes;
    for (int axis = 0; axis < 3; axis++) {
        is_same &= shape->grid[axis] == captured->grid[axis] && shape->block[axis] == captured->block[axis];
        if (MAX(shape->cluster[axis], 1) != MAX(captured->cluster[axis], 1))
            return decline(match, "the cluster was not the captured one");
        match->form = mix(match->form, (uint64_t)shape->grid[axis] << 32 | shape->block[axis]);
    }
    match->form = mix(match->form, shape->shared_bytes);

    match->is_as_captured &= is_same;
    if (is_same || match->replacement->covers_shape)
        return true;
    return decline(
        match,
        "the launch had a grid of %ux%ux%u, blocks of %ux%ux%u and %zu shared bytes, unlike the captured one; "
        "a condition on a size or on grid.x, under `require`, covers others",
        shape->grid[0], shape->grid[1], shape->grid[2], shape->block[0], shape->block[1], shape->block[2],
        shape->shared_bytes);
}

static bool is_covered(const Replacement *replacement, size_t launch, size_t argument) {
    LIST_EACH (scalar, replacement->covered)
        if (scalar->launch == launch && scalar->argument == argument)
            return true;
    return false;
}

/* Two sizes side by side can look like an address, so a word counts as one only near the stack, the heap or the
 * mapped libraries, all of which lie at random places. */
static bool is_stray_address(const Match *match, uint64_t word) {
    enum { NEAR_BITS = 40, LEAST_LOW_HALF = 1 << 24 };
    const uint64_t anchors[] = {(uintptr_t)&word, (uintptr_t)match->replacement, (uintptr_t)&is_stray_address};
    for (size_t i = 0; (uint32_t)word >= LEAST_LOW_HALF && looks_like_address(word) && i < COUNT(anchors); i++)
        if (!((MAX(word, anchors[i]) - MIN(word, anchors[i])) >> NEAR_BITS) && looks_like_address(anchors[i]))
            return true;
    return false;
}

/* The bytes that the original was seen to depend on must be the captured ones. The rest may be padding, or members that
 * the replacement follows. They become part of the form, and a new form is checked. Addresses all count as one. */
static bool guard_struct(Match *match, size_t launch, size_t index) {
    const CapturedArgument *captured = &match->replacement->pattern[launch].arguments.items[index];
    const AppArgument *argument = &match->launches[launch].arguments[index];
    const char *mask = match->replacement->guarded_bytes[launch][index];
    const char *bytes = argument->bytes;
    size_t next_pointer = 0;
    for (size_t at = 0; at < argument->size_bytes; at += sizeof(uint64_t)) {
        uint64_t word = word_of(bytes + at, argument->size_bytes - at);
        uint64_t changed = word ^ word_of(captured->bytes + at, argument->size_bytes - at);
        changed &= mask ? word_of(mask + at, argument->size_bytes - at) : UINT64_MAX;
        if (changed)
            return decline(match,
                           "byte %zu of argument %zu was not the captured one, and the replacement does not follow "
                           "that member of the struct",
                           at + (size_t)__builtin_ctzll(changed) / 8, index);

        bool was_pointer =
            next_pointer < captured->pointers.count && captured->pointers.items[next_pointer].at_bytes == at;
        next_pointer += was_pointer;

        bool is_address = was_pointer ? looks_like_address(word) : is_stray_address(match, word);
        match->form = mix(match->form, is_address ? UINT64_MAX : word);
    }
    return true;
}

static bool guard_argument(Match *match, size_t launch, size_t index) {
    const Replacement *replacement = match->replacement;
    const CapturedArgument *captured = &replacement->pattern[launch].arguments.items[index];
    const AppArgument *argument = &match->launches[launch].arguments[index];
    if (captured->kind == ARG_OBJECT || captured->kind == ARG_MEMORY)
        return true;
    if (argument->kind != captured->kind || argument->size_bytes != captured->size_bytes)
        return decline(match, "argument %zu had another size or kind than the captured one", index);
    if (captured->kind == ARG_LOCAL)
        return true;

    if (captured_argument_is_struct(captured))
        return is_covered(replacement, launch, index) || guard_struct(match, launch, index);

    uint64_t value = word_of(argument->bytes, argument->size_bytes),
             wanted = word_of(captured->bytes, captured->size_bytes);
    if (value == wanted || is_covered(replacement, launch, index))
        return true;
    return decline(match,
                   "argument %zu was 0x%" PRIx64 ", where the capture has 0x%" PRIx64
                   "; a condition on its parameter, under `require`, covers other values",
                   index, value, wanted);
}

static bool read_pointer(Match *match, const PatternPointer *pointer, Place *place) {
    const AppArgument *argument = &match->launches[pointer->launch].arguments[pointer->argument];
    *place = argument->place;
    if (argument->kind == ARG_BYTES && argument->size_bytes >= pointer->at_bytes + sizeof place->address)
        memcpy(&place->address, (const char *)argument->bytes + pointer->at_bytes, sizeof place->address);
    if (!pointer->is_guarded)
        return true;

    if (argument->kind != ARG_MEMORY && !looks_like_address(place->address))
        return decline(match, "argument %zu was null, or no pointer", pointer->argument);
    if (place->address % pointer->alignment)
        return decline(match, "argument %zu was not aligned to %u bytes, as the captured one is", pointer->argument,
                       pointer->alignment);
    return true;
}

/* Whether pointers are equal is guarded. Whether they overlap, or keep their distance, is known only roughly, and so is
 * part of the form. */
static bool guard_aliasing(Match *match, size_t index) {
    const PatternPointer *pointers = match->replacement->pointers.items, *pointer = &pointers[index];
    Place place = match->places[index];
    if (pointer->first_equal != NO_INDEX) {
        return place_equal(place, match->places[pointer->first_equal]) ||
               decline(match, "arguments %zu and %zu differed, and are one buffer in the capture",
                       pointers[pointer->first_equal].argument, pointer->argument);
    }

    for (size_t i = 0; i < index; i++) {
        const PatternPointer *other = &pointers[i];
        Place other_place = match->places[i];
        if (!other->is_guarded || other->first_equal != NO_INDEX || other_place.object != place.object)
            continue;
        if (other_place.address == place.address)
            return decline(match, "arguments %zu and %zu were one buffer, and differ in the capture", other->argument,
                           pointer->argument);

        uint64_t distance = place.address - other_place.address;
        bool overlaps = (double)distance < (double)other->extent_bytes * match->growth ||
                        (double)-distance < (double)pointer->extent_bytes * match->growth;
        bool has_moved = other->buffer == pointer->buffer && distance != pointer->offset_bytes - other->offset_bytes;
        bool may_conflict = overlaps && (pointer->may_be_written || other->may_be_written);
        if (may_conflict || has_moved)
            match->form = mix(match->form, (index << 16 | i) << 1 | overlaps);

        /* An extent is an upper bound, so a check that passed at one distance says nothing of another. */
        if (may_conflict)
            match->form = mix(match->form, distance);
    }
    return true;
}

/* A launch with larger sizes reaches further into its buffers than the captured one did. */
static double find_growth(const Match *match) {
    const Replacement *replacement = match->replacement;
    double by_threads = 1, by_sizes = 1;
    for (int axis = 0; replacement->covers_shape && axis < 3; axis++) {
        const LaunchShape *now = &match->launches->shape, *then = &replacement->pattern->shape;
        by_threads *= fmax(1, (double)now->grid[axis] * now->block[axis] / then->grid[axis] / then->block[axis]);
    }

    LIST_EACH (scalar, replacement->covered) {
        if (!scalar->may_be_size)
            continue;
        double captured = covered_value(scalar, replacement->pattern->arguments.items[scalar->argument].bytes);
        by_sizes *= fmax(1, match_covered_value(match, scalar) / fmax(1, captured));
    }
    return fmax(by_threads, by_sizes);
}

static bool guard_range(Match *match, const CoveredScalar *scalar) {
    const ValueRange *range = &scalar->range;
    double value = match_covered_value(match, scalar);
    bool is_below = range->differs_below && value < range->least;
    bool is_above = range->differs_above && value > range->most;
    if (!is_below && !is_above)
        return true;

    return decline(match, "'%s' was %g, and it differed from the original in a check with a value %s %g", scalar->name,
                   value, is_below ? "below" : "above", is_below ? range->least : range->most);
}

static uint64_t family_of_value(const CoveredScalar *scalar, uint64_t value) {
    enum { LARGEST_DIVISOR = 256 };
    if (scalar->may_be_size)
        return value;
    return scalar_is_float(scalar->value_type) ? 0 : (uint64_t)__builtin_ctzll(value | LARGEST_DIVISOR);
}

static bool guard_covered(Match *match) {
    const Replacement *replacement = match->replacement;
    match->family = match->form;
    LIST_EACH (scalar, replacement->covered) {
        const AppArgument *argument = covered_argument(match, scalar);
        const CapturedArgument *captured = &replacement->pattern[scalar->launch].arguments.items[scalar->argument];
        uint64_t value = word_of(argument->bytes, argument->size_bytes);
        bool is_same = value == word_of(captured->bytes, captured->size_bytes);
        if (!is_same && !scalar->is_taken && scalar->first_namesake == NO_INDEX)
            return decline(match, "'%s' changed, and no new step takes it", scalar->name);
        if (!is_same && !guard_range(match, scalar))
            return false;

        match->is_as_captured &= is_same;
        match->form = mix(match->form, value);
        match->family = mix(match->family, family_of_value(scalar, value));
        if (scalar->first_namesake == NO_INDEX)
            continue;

        const AppArgument *namesake = covered_argument(match, &replacement->covered.items[scalar->first_namesake]);
        if (value != word_of(namesake->bytes, namesake->size_bytes))
            return decline(match, "'%s' had two values in one sequence", scalar->name);
    }

    /* The two share one table. */
    match->form = mix(match->form, 1);
    match->family = mix(match->family, 2);
    return true;
}

bool match_bind(Match *match, const AppLaunch *launches) {
    const Replacement *replacement = match->replacement;
    match->launches = launches;
    match->is_as_captured = true;
    match->form = 1;

    for (size_t launch = 0; launch < replacement->pattern_count; launch++) {
        const CapturedStep *captured = &replacement->pattern[launch];
        if (launches[launch].count != captured->arguments.count)
            return decline(match, "the launch had %zu arguments", launches[launch].count);
        for (size_t i = 0; i < captured->arguments.count; i++)
            if (!guard_argument(match, launch, i))
                return false;
        if (!guard_shape(match, &launches[launch].shape, &captured->shape))
            return false;
    }

    match->growth = find_growth(match);
    for (size_t i = 0; i < replacement->pointers.count; i++) {
        const PatternPointer *pointer = &replacement->pointers.items[i];
        if (!read_pointer(match, pointer, &match->places[i]) || (pointer->is_guarded && !guard_aliasing(match, i)))
            return false;
    }
    return guard_covered(match) && evaluate_steps(match);
}

void match_init(Arena *arena, const Replacement *replacement, Match *match) {
    *match = (Match){replacement, .places = NEW_ARRAY(arena, Place, replacement->pointers.count + 1),
                     .shapes = NEW_ARRAY(arena, LaunchShape, replacement->steps.count + 1)};
}

void match_bind_captured(Arena *arena, Match *match) {
    const Replacement *replacement = match->replacement;
    AppLaunch *launches = NEW_ARRAY(arena, AppLaunch, replacement->pattern_count);

    for (size_t launch = 0; launch < replacement->pattern_count; launch++) {
        const CapturedStep *step = &replacement->pattern[launch];
        AppArgument *arguments = NEW_ARRAY(arena, AppArgument, step->arguments.count + 1);
        launches[launch] = (AppLaunch){.shape = step->shape, .arguments = arguments, .count = step->arguments.count};

        for (size_t i = 0; i < step->arguments.count; i++) {
            const CapturedArgument *captured = &step->arguments.items[i];
            arguments[i] = (AppArgument){captured->kind, captured->bytes, captured->size_bytes};
            if (captured->kind != ARG_MEMORY)
                continue;

            const CapturedPointer *pointer = captured->pointers.items;
            if (!replacement->original.kind->has_addresses)
                arguments[i].place =
                    (Place){&replacement->original.buffers.items[pointer->buffer], pointer->offset_bytes};
            else
                arguments[i].kind = ARG_BYTES;
        }
    }
    match_bind(match, launches);
}
