/* Lifts each launch of a sequence. */
#include "fuse/built/lift/lifter.h"

static bool approximates(const PtxFunction *function) {
    LIST_EACH (instruction, function->instructions)
        if (instruction->opcode->types[0] == PTX_F32 &&
            (ptx_has(instruction, "approx") || ptx_has(instruction, "full")))
            return true;
    return false;
}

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

static void lift_launch(LiftedSequence *lifted, size_t number, bool may_read_tables) {
    const RecordedLaunch *recorded = &lifted->sequence->launches[number];
    LiftedLaunch *launch = &lifted->launches[number];
    *launch = (LiftedLaunch){.obstacle = obstacle_to_reading(recorded)};
    if (launch->obstacle)
        return;

    for (int axis = 0; axis < GRID_AXES; axis++)
        launch->box.axes[axis].high = (int64_t)recorded->shape.grid[axis] * recorded->shape.block[axis] - 1;

    Arena scratch = {0};
    lift_kernel(&(Lifter){&scratch, lifted, lifted->pool, number, recorded, launch, may_read_tables,
                          approximates(recorded->kernel->function), launch->box});
    arena_free(&scratch);
    if (!launch->obstacle)
        straighten_launch(lifted, launch);
}

/* Contents of memory are taken as constants only where nothing else will do, since they cost most to guard. */
static void lift_with_fewest_guards(LiftedSequence *lifted, size_t number) {
    size_t count = lifted->arrays.count;
    const LiftedArray *before =
        arena_copy(lifted->arena, count ? lifted->arrays.items : (void *)"", count * sizeof(LiftedArray));

    for (int attempt = 0; attempt < 2; attempt++) {
        lift_launch(lifted, number, attempt);
        if (!lifted->launches[number].obstacle)
            return;

        lifted->arrays.count = count;
        for (size_t i = 0; i < count; i++)
            lifted->arrays.items[i] = before[i];
    }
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
        lift_with_fewest_guards(lifted, i);
        for (size_t j = 0; !lifted->launches[i].obstacle && j < lifted->launches[i].stores.count; j++)
            lifted->arrays.items[lifted->launches[i].stores.items[j].array].is_written = true;
    }

    for (size_t i = 0; i < sequence->count; i++)
        if (!lifted->launches[i].obstacle && reads_written_table(lifted, &lifted->launches[i]))
            lifted->launches[i].obstacle = "it takes a pointer or a size from memory that the step also writes";

    align_launches(lifted);
    return lifted;
}
