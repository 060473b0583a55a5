/* Lifts each launch of a sequence. */
#include "fuse/built/lift/lifter.h"
#include "fuse/built/lift/placement.h"

enum { MOST_STORES = 128 };

static const char *obstacle_to_reading(const RecordedLaunch *launch) {
    if (launch->kernel->is_in_library)
        return "it is a library's kernel, or was loaded as machine code";
    if (!*launch->kernel->code_hash)
        return "its code was loaded in a way that could not be followed";
    if (!launch->kernel->function)
        return "the program has no PTX for it";
    if (launch->shape.cooperative || launch->shape.cluster[0])
        return "its blocks work together";
    return NULL;
}

/* With its loops as axes, or else as they were unrolled. */
static void place_launch(LiftedSequence *lifted, LiftedLaunch *launch) {
    LiftedLaunch rolled = *launch;
    if (roll_loops(lifted, &rolled)) {
        straighten_launch(lifted, &rolled);
        if (!rolled.obstacle || launch->has_long_loop) {
            *launch = rolled;
            return;
        }
    }

    if (launch->has_long_loop)
        launch->obstacle = "it has a long loop whose iterations depend on each other";
    else if (launch->stores.count > MOST_STORES)
        launch->obstacle = arena_format(lifted->arena, "each of its threads stores more than %d values", MOST_STORES);
    else
        straighten_launch(lifted, launch);
}

static void lift_launch(LiftedSequence *lifted, size_t number, const LiftRequest *request) {
    LiftedLaunch *launch = &lifted->launches[number];
    size_t array_count = lifted->arrays.count;
    if (lift_strided(lifted, number, request, launch)) {
        place_launch(lifted, launch);
        if (!launch->obstacle)
            return;
    }

    lifted->arrays.count = array_count;
    lift_threads(lifted, number, request, launch);
    if (launch->obstacle)
        return;

    for (size_t i = 0; launch->tail && i < launch->tail->values.count; i++) {
        HandedValue *handed = &launch->tail->values.items[i];
        hand_on_value(lifted, launch, handed, term_truth(lifted->pool, true), handed->term);
    }
    place_launch(lifted, launch);
}

static size_t count_gathers(const LiftedLaunch *launch) {
    size_t count = 0;
    LIST_EACH (load, launch->loads)
        count += load->index->has_load;
    return count;
}

/* The arrays as they were before a launch was lifted. */
typedef struct {
    const LiftedArray *items;
    size_t count;
} EarlierArrays;

static void restore_arrays(LiftedSequence *lifted, EarlierArrays earlier) {
    lifted->arrays.count = earlier.count;
    for (size_t i = 0; i < earlier.count; i++)
        lifted->arrays.items[i] = earlier.items[i];
}

static void lift_afresh(LiftedSequence *lifted, size_t number, EarlierArrays earlier, bool reads_tables,
                        bool has_tail) {
    const LaunchShape *shape = &lifted->sequence->launches[number].shape;
    restore_arrays(lifted, earlier);
    lifted->launches[number] = (LiftedLaunch){0};
    lift_launch(lifted, number, &(LiftRequest){lifted->pool, *shape, threads_of(shape), reads_tables, has_tail});
}

/* Contents of memory cost most to guard. So they are taken as constants only where nothing else will do, or where they
 * turn a gather into a stencil, as the table of a lattice's directions does. */
static void lift_with_fewest_guards(LiftedSequence *lifted, size_t number, EarlierArrays earlier, bool has_tail) {
    const LiftedLaunch *launch = &lifted->launches[number];
    lift_afresh(lifted, number, earlier, false, has_tail);
    bool needs_tables = launch->obstacle != NULL;
    size_t gather_count = count_gathers(launch);
    if (!needs_tables && !gather_count)
        return;

    lift_afresh(lifted, number, earlier, true, has_tail);
    if (!needs_tables && (launch->obstacle || count_gathers(launch) >= gather_count))
        lift_afresh(lifted, number, earlier, false, has_tail);
}

/* A tail binds the new kernel to the original's blocks, so a kernel keeps one only where it must. */
static void lift_most_freely(LiftedSequence *lifted, size_t number) {
    LiftedLaunch *launch = &lifted->launches[number];
    launch->obstacle = obstacle_to_reading(&lifted->sequence->launches[number]);
    if (launch->obstacle)
        return;

    size_t count = lifted->arrays.count;
    EarlierArrays earlier = {
        arena_copy(lifted->arena, count ? lifted->arrays.items : (void *)"", count * sizeof(LiftedArray)), count};
    const char *obstacle = NULL;
    for (int has_tail = 0; has_tail <= 1; has_tail++) {
        lift_with_fewest_guards(lifted, number, earlier, has_tail);
        if (!launch->obstacle)
            return;

        /* Without a step of its own, a tail failed for no reason that would help the user. */
        if (!launch->tail || launch->tail->steps.count)
            obstacle = launch->obstacle;
    }

    *launch = (LiftedLaunch){obstacle};
    restore_arrays(lifted, earlier);
}

static void mark_written(LiftedSequence *lifted, const LiftedLaunch *launch) {
    LIST_EACH (store, launch->stores)
        lifted->arrays.items[store->array].is_written = true;
    for (size_t i = 0; i < lifted->arrays.count; i++)
        lifted->arrays.items[i].is_written |= tail_writes(launch->tail, i);
}

static bool reads_written_table(const LiftedSequence *lifted, const LiftedLaunch *launch) {
    LIST_EACH (guard, launch->guards)
        if (guard->kind == GUARD_TABLE && lifted->arrays.items[guard->source].is_written)
            return true;
    return false;
}

LiftedSequence *lift_sequence(Arena *arena, const LaunchSequence *sequence, bool contracts) {
    LiftedSequence *lifted = NEW(arena, LiftedSequence);
    Box nowhere = {0};
    *lifted = (LiftedSequence){arena, sequence, contracts, term_pool_new(arena, nowhere)};
    lifted->launches = NEW_ARRAY(arena, LiftedLaunch, sequence->count);

    for (size_t i = 0; i < sequence->count; i++) {
        if (!sequence->launches[i].kernel->is_transfer)
            lift_most_freely(lifted, i);
        mark_written(lifted, &lifted->launches[i]);
    }

    for (size_t i = 0; i < sequence->count; i++) {
        if (!sequence->launches[i].kernel->is_transfer)
            continue;

        lift_transfer(lifted, i);
        if (!lifted->launches[i].obstacle)
            straighten_launch(lifted, &lifted->launches[i]);
        mark_written(lifted, &lifted->launches[i]);
    }

    /* Now that the table is known to be written, a second lifting takes nothing from it. */
    for (size_t i = 0; i < sequence->count; i++) {
        if (lifted->launches[i].obstacle || !reads_written_table(lifted, &lifted->launches[i]))
            continue;

        lift_most_freely(lifted, i);
        if (lifted->launches[i].obstacle)
            lifted->launches[i].obstacle = "it takes a pointer or a size from memory that the step also writes";
        mark_written(lifted, &lifted->launches[i]);
    }

    align_launches(lifted);
    return lifted;
}
