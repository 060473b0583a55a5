/* Why a launch is slow. Each finder proposes causes with the work that their remedies would save, and the projection
 * then says which of them matter. */
#ifndef LATHE_EXPLAIN_CAUSES_CAUSE_H
#define LATHE_EXPLAIN_CAUSES_CAUSE_H

#include "explain/causes/profile.h"

typedef struct {
    Demand saved;
    double saved_path_cycles;
    double overlap, block_growth; /* factors on those of the workload; 0 for none */
    bool balances, evens_blocks;
} Remedy;

typedef struct {
    const char *kind;
    SourceLoc loc;
    const char *evidence, *advice;
    Remedy remedy;
    double gain; /* the time before the change over the time after it, once the earlier causes are gone; 0: unknown */

    const Pattern *pattern; /* of the worst access, or NULL */
    PtxSpace space;
    LIST(int) lines;         /* all that the change is for */
    const Divergence *split; /* or NULL */
} Cause;

typedef LIST(Cause) Causes;

typedef struct {
    Arena *arena;
    const Profile *profile;
    Causes causes;
} Search;

/* These look at one line, */
void find_global_causes(Search *search, const Line *line);
void find_shared_causes(Search *search, const Line *line);
void find_instruction_causes(Search *search, const Line *line);
/* and these at the whole launch. */
void find_narrow_accesses(Search *search);
void find_launch_causes(Search *search);

/* Those that matter, worst first. */
Causes find_causes(Arena *arena, const Profile *profile);

#endif
