/* Finds what repeats in a recording: runs of launches that could be held back together. */
#ifndef LATHE_FUSE_BUILT_RECORDING_SEQUENCES_H
#define LATHE_FUSE_BUILT_RECORDING_SEQUENCES_H

#include "fuse/built/format/plan.h"
#include "fuse/built/recording/recording.h"

/* Its instances have the same kernels and shapes, and their pointers share allocations in the same way. */
typedef struct {
    size_t count;
    Indices instances;              /* where each starts, among the recording's launches */
    const RecordedLaunch *launches; /* of a typical one */
    /* By launch, and by byte of its arguments: whether instances differ there. For a pointer, in its offset. */
    bool **changes;
    double *least_host_seconds; /* by launch */
} LaunchSequence;

typedef LIST(LaunchSequence *) LaunchSequences;

/* Those that come at least twice, and of them first those that cover most launches. */
LaunchSequences find_sequences(Arena *arena, const ProgramRecording *recording);
/* Whose instances are `times` of the sequence's in a row, with nothing between them; it may have none. */
LaunchSequence *repeated_sequence(Arena *arena, const ProgramRecording *recording, const LaunchSequence *sequence,
                                  size_t times);
/* How many launches make one step of the application, whatever comes between them; 0 if nothing repeats. */
size_t find_step_length(Arena *arena, const ProgramRecording *recording);

#endif
