/* A stretch of equal time steps as passes of many. This describes a step to deep/, from the launches' terms.
 *
 * Sizes are numbers here, so the offset of every load is proved, at the boundaries too, and no probe is needed. */
#ifndef LATHE_FUSE_BUILT_PASSES_PASSES_H
#define LATHE_FUSE_BUILT_PASSES_PASSES_H

#include "fuse/built/code/kernel.h"
#include "fuse/built/code/statements.h"
#include "fuse/deep/step.h"

/* What one step passes to the stages, by the order in which they first use it. */
typedef struct {
    Indices fields;  /* the array that has each role */
    Indices tables;  /* arrays that the stages read from memory themselves */
    Indices scalars; /* among the sequence's */
} StepArguments;

typedef struct {
    const LiftedSequence *lifted;
    size_t step_launches;
    LIST(StepArguments) steps;

    DeepStep step;
    LatheField shapes[MOST_DEEP_FIELDS];
    LatheTiling bounds; /* without parts */
    const char *helpers, *stages;
} SteppedSequence;

/* steps.c: returns why the whole sequence is not equal steps of a stencil, or NULL. */
const char *describe_steps(Arena *arena, const LiftedSequence *lifted, SteppedSequence *stepped);

/* repeats.c */

/* So many of a short sequence in a row as suit passes and the recording; NULL if it never comes often enough. */
const LaunchSequence *sequence_for_passes(Arena *arena, const ProgramRecording *recording,
                                          const SteppedSequence *stepped);
bool have_same_arrays(const LiftedSequence *a, const LiftedSequence *b);
/* Adds each choice of the short stretch, as often in a row as fills the long one. */
void add_repeated_choices(Arena *arena, const Stretch *short_stretch, Stretch *stretch);

/* search.c */

typedef struct PassSearch PassSearch;

/* The depth that is projected fastest on the device; less than 2 if there is no pass. */
int best_pass_depth(const SteppedSequence *stepped, const DeviceInfo *device);
/* NULL if no pass suits the sequence. */
PassSearch *pass_search_new(Arena *arena, const SteppedSequence *stepped, const DeviceInfo *device);
/* Adds a choice for each form of the next round, and its kernels. Returns whether there are any. */
bool pass_search_add_choices(Arena *arena, PassSearch *search, bool wants_one, Stretch *stretch,
                             KernelSources *sources);
/* Takes the stretch's findings. Returns whether another round is worth its time. */
bool pass_search_learn(PassSearch *search, const Stretch *stretch, const json_t *findings);

/* The rest is shared by this folder's files. */

/* One launch as a stage, while its terms are written again for a point of the grid. */
typedef struct {
    Arena *arena;
    SteppedSequence *stepped;
    StepArguments *arguments;
    KernelText *kernel;
    DeepStage *stage;
    bool is_inside;
    int unplaced_array; /* one with a load that is no neighbour, or NO_ARRAY */
} StageWriter;

/* The field that the array is in this step, or -1. */
int field_of_array(const StepArguments *arguments, size_t array);

/* kernels.c: adds the choice that runs the whole sequence as passes of this form, and their kernels. */
void add_pass_choice(Arena *arena, const SteppedSequence *stepped, const DeviceInfo *device, const DeepForm *form,
                     Stretch *stretch, KernelSources *sources);

/* stages.c */

/* The points whose elements the store may write. */
Box store_points(Arena *arena, const SteppedSequence *stepped, size_t field, const LiftedStore *store);
/* Writes the launch's statements for the points of a box, and notes its reads and writes in the stage. */
void write_stage_body(StageWriter *writer, size_t launch, Box box);

#endif
