/* Goes through the accesses in order, and makes one a sync point if it may meet an access since the last sync point. */
#include <string.h>

#include "translate/lockstep/meeting.h"

/* A search that gets longer than these ends in a sync point, which keeps the time in line with the code's size. */
enum { MAX_VISITS = 16384, MAX_COMPARISONS = 1024 };
/* Each result is a build of the kernel. Past this many, each new one includes the one before. */
enum { MAX_EXACT_RESULTS = 4 };
enum { TYPICAL_NUMBER = 4096 };

/* Placing */

/* Sets of arrays, as in Bases. */
typedef struct {
    uint64_t shared, variables, allocations;
} Arrays;

/* The arguments that the addresses and branches use. */
typedef struct {
    ParameterValue *values; /* by the id of their expression; NULL where any two pointers may lead to one array */
    unsigned variables_allocation;
    const uint32_t *grid; /* NULL where only the allocations of the values are to count */
} Arguments;

typedef struct {
    unsigned block, end_access; /* the accesses before this one are still to be compared */
    unsigned around;
} Way;

typedef struct {
    unsigned access; /* counted from 1 */
    unsigned around;
} Visit;

typedef struct {
    LockstepStudy *study;
    Arena *arena;
    Prover *prover;
    Arrays *arrays; /* by access */
    bool *is_point; /* by access */
    Visit *visits;  /* by block */
    LIST(Way) ways;
} Placement;

static Arrays arrays_of(const Access *access, const Arguments *arguments) {
    const Bases *bases = &access->bases;
    Arrays arrays = {bases->shared_arrays, bases->variables};
    bool is_unknown = bases->is_unknown || (bases->parameters.count && !arguments->values), has_stray_pointer = false;

    for (size_t i = 0; i < bases->parameters.count && arguments->values; i++) {
        ParameterValue value = arguments->values[bases->parameters.items[i]->id];
        if (!value.allocation)
            has_stray_pointer |= value.number != 0;
        else if (value.allocation == arguments->variables_allocation)
            arrays.variables = UINT64_MAX;
        else
            arrays.allocations |= 1ULL << value.allocation % 64;
    }

    /* Beside a pointer, a number that leads nowhere is an offset. */
    is_unknown |= has_stray_pointer && !arrays.shared && !arrays.variables && !arrays.allocations;
    if (is_unknown)
        arrays = (Arrays){bases->is_unknown ? UINT64_MAX : arrays.shared, UINT64_MAX, UINT64_MAX};

    if (!(access->spaces & IN_SHARED))
        arrays.shared = 0;
    if (!(access->spaces & IN_GLOBAL))
        arrays.variables = arrays.allocations = 0;
    return arrays;
}

static bool share_an_array(Arrays a, Arrays b) {
    return (a.shared & b.shared) | (a.variables & b.variables) | (a.allocations & b.allocations);
}

/* Going around a loop changes all that going around one inside it does, and outer loops start earlier. */
static bool goes_further(unsigned around, unsigned other) {
    return around && (!other || around < other);
}

static void add_ways_into(Placement *placement, Way way, unsigned access) {
    const StudiedBlock *blocks = placement->study->blocks.items;
    LIST_EACH (before, blocks[way.block].predecessors) {
        Way next = {*before, blocks[*before].end_access, way.around};
        if (*before >= way.block && goes_further(way.block, way.around))
            next.around = way.block;

        Visit *visit = &placement->visits[*before];
        if (visit->access != access + 1 || goes_further(next.around, visit->around)) {
            *visit = (Visit){access + 1, next.around};
            LIST_PUSH(placement->arena, placement->ways, next);
        }
    }
}

static bool may_meet_earlier_access(Placement *placement, unsigned index) {
    const LockstepStudy *study = placement->study;
    const Access *later = &study->accesses.items[index];
    unsigned visits = 0, comparisons = 0;
    placement->ways.count = 0;
    LIST_PUSH(placement->arena, placement->ways, (Way){later->block, index});

    while (placement->ways.count) {
        Way way = placement->ways.items[--placement->ways.count];
        const StudiedBlock *block = &study->blocks.items[way.block];
        visits += way.end_access - block->first_access + 1;
        if (visits > MAX_VISITS)
            return true;

        bool is_synced = false;
        for (unsigned i = way.end_access; i-- > block->first_access && !is_synced;) {
            const Access *earlier = &study->accesses.items[i];
            bool has_write = earlier->kind != ACCESS_LOAD || later->kind != ACCESS_LOAD;
            is_synced = placement->is_point[i];
            if (!has_write || !share_an_array(placement->arrays[i], placement->arrays[index]))
                continue;
            if (++comparisons > MAX_COMPARISONS ||
                lanes_may_meet(placement->prover, &(AccessPair){earlier, later, way.around}))
                return true;
        }

        if (!is_synced && !block->is_sync_point)
            add_ways_into(placement, way, index);
    }
    return false;
}

/* Returns a flag for each access; or NULL, with `stops_at_first`, if one is a sync point. */
static bool *mark_points(Arena *arena, LockstepStudy *study, const Arguments *arguments, bool stops_at_first) {
    Linearizer linearizer = {arena, study->block, arguments->grid, arguments->grid ? arguments->values : NULL};
    start_linearizer(&linearizer, study->expressions->count);
    size_t count = study->accesses.count;
    Placement placement = {study,
                           arena,
                           new_prover(study, &linearizer),
                           NEW_ARRAY(arena, Arrays, count),
                           NEW_ARRAY(arena, bool, count),
                           NEW_ARRAY(arena, Visit, study->blocks.count)};

    Arrays written = {0};
    for (size_t i = 0; i < count; i++) {
        Arrays own = placement.arrays[i] = arrays_of(&study->accesses.items[i], arguments);
        if (study->accesses.items[i].kind != ACCESS_LOAD)
            written = (Arrays){written.shared | own.shared, written.variables | own.variables,
                               written.allocations | own.allocations};
    }

    for (size_t i = 0; i < count; i++) {
        placement.is_point[i] = share_an_array(placement.arrays[i], written) && may_meet_earlier_access(&placement, i);
        if (placement.is_point[i] && stops_at_first)
            return NULL;
    }
    return placement.is_point;
}

/* Results */

static bool is_same_set(const LockstepPoints *a, const LockstepPoints *b) {
    return a->count == b->count && (!a->count || !memcmp(a->items, b->items, a->count * sizeof *a->items));
}

static const LockstepPoints *keep_points(Arena *scratch, LockstepStudy *study, const bool *is_point) {
    const LockstepPoints *included =
        study->results.count < MAX_EXACT_RESULTS ? NULL : study->results.items[study->results.count - 1];
    LockstepPoints exact = {0}, widened = {0};
    for (size_t i = 0, next = 0; i < study->accesses.count; i++) {
        unsigned instruction = study->accesses.items[i].instruction;
        bool is_included = included && next < included->count && included->items[next] == instruction;
        next += is_included;
        if (is_point[i])
            LIST_PUSH(scratch, exact, instruction);
        if (is_point[i] || is_included)
            LIST_PUSH(scratch, widened, instruction);
    }

    LIST_EACH (known, study->results)
        if (is_same_set(*known, &exact) || is_same_set(*known, &widened))
            return *known;

    LockstepPoints *points = NEW(study->arena, LockstepPoints);
    LIST_EACH (instruction, widened)
        LIST_PUSH(study->arena, *points, *instruction);
    LIST_PUSH(study->arena, study->results, points);
    return points;
}

/* NULL, with `wants_none`, if there are any. */
static const LockstepPoints *place_points(LockstepStudy *study, const Arguments *arguments, bool wants_none) {
    Arena scratch = {0};
    const bool *is_point = mark_points(&scratch, study, arguments, wants_none);
    const LockstepPoints *points = is_point ? keep_points(&scratch, study, is_point) : NULL;
    arena_free(&scratch);
    return points;
}

const LockstepPoints *place_points_for_any_launch(LockstepStudy *study) {
    return place_points(study, &(Arguments){0}, false);
}

/* Launches */

static void assume_typical_arguments(const LockstepStudy *study, Arguments *arguments) {
    static const uint32_t grid[3] = {16, 16, 1};
    arguments->grid = grid;
    LIST_EACH (parameter, study->expressions->parameters)
        arguments->values[(*parameter)->id] = (ParameterValue){true, .number = TYPICAL_NUMBER};

    LIST_EACH (access, study->accesses)
        LIST_EACH (base, access->bases.parameters)
            arguments->values[(*base)->id] = (ParameterValue){true, .allocation = (*base)->number / 8 + 1};
}

/* Pointers count from the first one into their allocation, so that other buffers of the same layout give the same. */
typedef struct {
    uint64_t start, first_pointer;
} SeenAllocation;

typedef LIST(SeenAllocation) SeenAllocations;

static ParameterValue value_of(Arena *arena, const LockstepLaunch *launch, uint64_t bits, SeenAllocations *seen) {
    /* A pointer may also stand just past the end. */
    uint64_t start = launch->allocation_at(launch->context, bits);
    if (!start)
        start = launch->allocation_at(launch->context, bits - 1);
    if (!start)
        return (ParameterValue){true, .number = (int64_t)bits};

    size_t index = 0;
    while (index < seen->count && seen->items[index].start != start)
        index++;
    if (index == seen->count)
        LIST_PUSH(arena, *seen, (SeenAllocation){start, bits});
    return (ParameterValue){true, index + 1, (int64_t)(bits - seen->items[index].first_pointer)};
}

static void read_arguments(Arena *arena, const LockstepStudy *study, const LockstepLaunch *launch,
                           Arguments *arguments) {
    SeenAllocations seen = {0};
    arguments->grid = launch->grid;
    arguments->variables_allocation = value_of(arena, launch, launch->variables, &seen).allocation;

    LIST_EACH (parameter, study->expressions->parameters) {
        uint64_t bits = 0;
        memcpy(&bits, launch->parameters + (*parameter)->number, (*parameter)->bits / 8);
        bool may_be_pointer = (*parameter)->bits == 64;
        arguments->values[(*parameter)->id] =
            may_be_pointer ? value_of(arena, launch, bits, &seen) : (ParameterValue){true, .number = (int64_t)bits};
    }
}

static const LockstepPoints *known_or_placed(LockstepStudy *study, const Arguments *arguments) {
    bool has_numbers = arguments->grid;
    uint64_t key = combine_keys(has_numbers, arguments->variables_allocation);
    for (int axis = 0; axis < 3 && has_numbers; axis++)
        key = combine_keys(key, arguments->grid[axis]);

    LIST_EACH (parameter, study->expressions->parameters) {
        ParameterValue value = arguments->values[(*parameter)->id];
        bool may_be_null = (*parameter)->bits == 64 && !value.allocation;
        key = combine_keys(key, 2 * value.allocation + (may_be_null && !value.number));
        if (has_numbers)
            key = combine_keys(key, value.number);
    }

    KnownLaunch *known = &study->launches[has_numbers][key % LAUNCH_CELLS];
    if (known->key != key)
        *known = (KnownLaunch){key, place_points(study, arguments, !has_numbers)};
    return known->points;
}

const LockstepPoints *place_lockstep_points(LockstepStudy *study, const LockstepLaunch *launch) {
    if (!study->values)
        study->values = NEW_ARRAY(study->arena, ParameterValue, study->expressions->count);

    Arena scratch = {0};
    Arguments arguments = {study->values};
    if (launch)
        read_arguments(&scratch, study, launch, &arguments);
    else
        assume_typical_arguments(study, &arguments);
    arena_free(&scratch);

    /* Most kernels need none whatever the numbers are, and so are not looked at again when those change. */
    Arguments allocations = {arguments.values, arguments.variables_allocation};
    const LockstepPoints *points = known_or_placed(study, &allocations);
    return points ? points : known_or_placed(study, &arguments);
}
