/* Changes of a launch's coordinates. */
#ifndef LATHE_FUSE_BUILT_LIFT_PLACEMENT_H
#define LATHE_FUSE_BUILT_LIFT_PLACEMENT_H

#include "fuse/built/lift/lifted.h"

enum { MOST_NEIGHBOUR_DISTANCE = 16 };

/* One way to put the old coordinates in terms of new ones. */
typedef struct {
    ThreadOf old;
    Box box; /* of the new ones */
} Substitution;

/* placement.c */

/* Gives the launch coordinates in which each store is affine and one to one, or else an obstacle. */
void straighten_launch(LiftedSequence *lifted, LiftedLaunch *launch);
/* The launch's stores become those of all the substitutions, and its loads are found anew. */
void substitute_coordinates(LiftedSequence *lifted, LiftedLaunch *launch, const Substitution *substitutions,
                            size_t count);
/* An axis with one value is replaced by that value, which frees it. */
Substitution same_coordinates(TermPool *pool, const LiftedLaunch *launch);
/* The axis's coordinate plus `shift` becomes column + width * row. Returns false if no axis is free for the rows. */
bool split_axis(LiftedSequence *lifted, LiftedLaunch *launch, int axis, int64_t shift, int64_t width);
void find_affine_indexes(LiftedLaunch *launch);
/* What a head hands on comes last, and counts only if it stores nothing else. */
const LiftedStore *widest_store(const LiftedLaunch *launch);

/* alignment.c */

void align_launches(LiftedSequence *lifted);

#endif
