/* Holds an application's launches against a replacement's pattern, and works out the new steps' values for them. */
#ifndef LATHE_APPLY_GUARDS_H
#define LATHE_APPLY_GUARDS_H

#include "apply/replacement.h"

typedef struct {
    const Replacement *replacement;
    const AppLaunch *launches;
    Place *places;       /* for each of the pattern's pointers */
    LaunchShape *shapes; /* for each new step */
    bool is_as_captured; /* in all covered scalars and launch shapes, so that no expression needs working out */
    /* Launches with one `form` are alike in all that a check depends on. Those of one `family` differ only in covered
     * values that are no sizes, and their integers are divisible by the same powers of two. */
    uint64_t form, family;
    double growth; /* how many times the captured extents its buffers may span */
    bool explains; /* a guard that fails says why, in `reason` */
    char reason[REASON_BYTES];
} Match;

/* Makes room for any match of the replacement. */
void match_init(Arena *arena, const Replacement *replacement, Match *match);
/* The launches are of the pattern's kernels. Returns whether all guards hold. */
bool match_bind(Match *match, const AppLaunch *launches);
/* Binds the captured launches themselves. */
void match_bind_captured(Arena *arena, Match *match);
double match_covered_value(const Match *match, const CoveredScalar *scalar);
/* The bytes of a scalar argument that varies. Cannot fail once the match is bound. */
bool match_scalar(const Match *match, const NewStep *step, const NewArgument *argument, void *bytes, Error *err);

#endif
