/* Makes the long sequence that passes need out of a short one. */
#include "fuse/built/passes/passes.h"

enum { MOST_PATTERN_STEPS = 48, LEAST_INSTANCES = 3, LEAST_RECORDED_STEPS = 96 };

/* The time of all recorded steps, in trips through memory. Steps that no instance covers run as they are, and the last
 * pass of an instance stores more than the others. */
static double projected_trips(const SteppedSequence *stepped, const LaunchSequence *repeated, int best_depth) {
    size_t steps = repeated->count / stepped->step_launches, depth = (size_t)best_depth;
    while (depth > 1 && steps % (2 * depth))
        depth--;

    size_t recorded = stepped->lifted->sequence->instances.count * stepped->steps.count;
    size_t covered = repeated->instances.count * steps;
    return (double)(recorded - covered) + (double)covered / (double)depth + 0.5 * (double)repeated->instances.count;
}

const LaunchSequence *sequence_for_passes(Arena *arena, const ProgramRecording *recording,
                                          const SteppedSequence *stepped) {
    const LaunchSequence *sequence = stepped->lifted->sequence, *best = NULL;
    int depth = best_pass_depth(stepped, &recording->device);
    if (depth < 2 || sequence->instances.count * stepped->steps.count < LEAST_RECORDED_STEPS)
        return NULL;

    size_t most_times = MIN(MOST_PATTERN_STEPS / stepped->steps.count, MOST_FUSED_LAUNCHES / sequence->count);
    for (size_t times = 1; times <= most_times; times++) {
        const LaunchSequence *repeated = repeated_sequence(arena, recording, sequence, times);
        if (repeated->instances.count < LEAST_INSTANCES)
            continue;
        if (!best || projected_trips(stepped, repeated, depth) < projected_trips(stepped, best, depth))
            best = repeated;
    }
    return best;
}

bool have_same_arrays(const LiftedSequence *a, const LiftedSequence *b) {
    if (a->arrays.count != b->arrays.count)
        return false;

    for (size_t i = 0; i < a->arrays.count; i++)
        if (a->arrays.items[i].allocation != b->arrays.items[i].allocation)
            return false;
    return true;
}

static FusedStep later_step(Arena *arena, const FusedStep *step, size_t shift) {
    FusedStep later = {0};
    LIST_EACH (form, step->forms)
        LIST_PUSH(arena, later.forms, *form);
    LIST_EACH (launch, step->launches)
        LIST_PUSH(arena, later.launches, *launch + shift);

    LIST_EACH (each, step->parameters) {
        StepParameter parameter = *each;
        if (parameter.kind == PASS_SCALAR)
            parameter.launch += shift;
        LIST_PUSH(arena, later.parameters, parameter);
    }
    return later;
}

void add_repeated_choices(Arena *arena, const Stretch *short_stretch, Stretch *stretch) {
    LIST_EACH (choice, short_stretch->choices) {
        StretchChoice repeated = {0};
        for (size_t shift = 0; shift < stretch->count; shift += short_stretch->count)
            LIST_EACH (step, choice->steps)
                LIST_PUSH(arena, repeated.steps, later_step(arena, step, shift));
        LIST_PUSH(arena, stretch->choices, repeated);
    }
}
