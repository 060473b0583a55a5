/* From an application's recordings to patterns with choices to measure, and from the measurements to what is kept. */
#ifndef LATHE_FUSE_BUILT_DRAFT_H
#define LATHE_FUSE_BUILT_DRAFT_H

#include "fuse/built/code/kernel.h"

typedef LIST(ProgramRecording) ProgramRecordings;

typedef struct {
    size_t recording;
    const LiftedSequence *lifted;
    size_t first; /* its first launch in that sequence */
    FusedPattern trial;
    struct PassSearch *passes; /* NULL unless it has passes of many steps */

    const json_t *findings; /* as format/findings.h describes; or NULL, with a reason */
    const char *why_unmeasured;
    FusedPattern kept;
    bool is_kept;
} DraftPattern;

typedef struct {
    ProgramRecordings recordings;
    bool forces;
    LIST(const LiftedSequence *) sequences; /* of the first recording */
    LIST(DraftPattern) patterns;
    KernelSources sources;
    double launch_seconds[2]; /* of the whole application for each launch, alone and under the plan; or zeros */
    bool is_dropped;
} ProgramDraft;

/* Fails only if launches repeat and the program has no PTX for any of them. */
bool program_draft(Arena *arena, ProgramRecordings recordings, bool forces, ProgramDraft *draft, Error *err);
/* After measuring: adds the passes that the tuner wants to see next. Returns whether to measure again. */
bool program_draft_refine(Arena *arena, ProgramDraft *draft);
/* Returns whether anything is kept. */
bool program_draft_adopt_findings(Arena *arena, ProgramDraft *draft);
/* How long the application took for so many launches, alone and under the plan; 0 if that is not known. Drops a plan
 * that is no faster. */
void program_draft_adopt_times(ProgramDraft *draft, double alone_seconds, double applied_seconds, size_t launch_count);
/* The launches of a step, by their numbers in the pattern's sequence. */
Set step_members(const DraftPattern *pattern, const FusedStep *step);
/* One of the pattern's stretches that has choices. */
LiftedStretch draft_stretch(const DraftPattern *pattern, const Stretch *stretch);

#endif
