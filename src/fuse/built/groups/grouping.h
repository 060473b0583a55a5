/* Chooses how to put a stretch's launches into groups, with the search and the cost model of the source route. The
 * model is rough, so it is asked several times with other weights, and measurement decides between the answers. */
#ifndef LATHE_FUSE_BUILT_GROUPS_GROUPING_H
#define LATHE_FUSE_BUILT_GROUPS_GROUPING_H

#include "fuse/built/groups/group.h"

/* Sets of launches, in an order in which they can run. */
typedef LIST(Set) Grouping;
typedef LIST(Grouping) Groupings;

/* Distinct ones, the likeliest first. With `forces`, just one, with as few kernels as are legal. */
Groupings find_groupings(Arena *arena, const LiftedStretch *stretch, bool forces);

#endif
