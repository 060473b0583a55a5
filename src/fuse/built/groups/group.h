/* How some launches of a stretch become one kernel, or why they cannot.
 *
 * A thread works out, at its point, each store that anything can still read. Where a member loads what an earlier
 * member stored, the thread finds the earlier member's point from the element, and computes the value again. That holds
 * at any distance, so halo kernels and flat indexes need no rules of their own. What is left are loads of memory as it
 * was before the kernel. No other thread may store to those elements; where one would, the kernel writes the whole
 * array into a spare buffer instead. */
#ifndef LATHE_FUSE_BUILT_GROUPS_GROUP_H
#define LATHE_FUSE_BUILT_GROUPS_GROUP_H

#include "fuse/built/lift/lifted.h"
#include "fuse/search/projection.h"

/* Consecutive launches with no obstacle. All that they leave in memory may be read afterwards. */
typedef struct {
    const LiftedSequence *lifted;
    size_t first, end;
    bool allows_spares;
} LiftedStretch;

typedef struct {
    size_t launch;
    const LiftedStore *store;
} LaunchStore;

/* A store that the kernel makes. */
typedef struct {
    size_t launch, array;
    const LiftedStore *store;      /* NULL: it copies into the spare buffer what no member stores */
    LIST(LaunchStore) overwriters; /* where one of these stores the element, this one does not */
    AffineIndex affine;
    Box box;
    Footprint footprint;
    size_t part;
} GroupStore;

/* Stores that share their threads. Each part has blocks of its own. */
typedef struct {
    Box box;
    int rank;
} GroupPart;

typedef struct {
    const LiftedStretch *stretch;
    Set members; /* by their numbers in the sequence */
    const char *obstacle;
    bool is_too_large; /* which is an obstacle too */
    LIST(GroupStore) stores;
    LIST(GroupPart) parts;
    bool *has_spare; /* by array */
    /* The member that has a tail, if one has. The kernel then has that launch's blocks, which run the first part. */
    const LiftedLaunch *anchor;
} LaunchGroup;

typedef struct {
    size_t array;
    const Term *index, *condition, *value;
} PointStore;

/* What a thread does, if its first point lies in the pool's box. All loads come before all stores. */
typedef struct {
    TermPool *pool;
    LIST(PointStore) stores;
    bool *is_used; /* by the id of a term */
    bool is_too_large;
} PartCode;

/* A thread's points lie `step` apart along one axis. */
typedef struct {
    int count, axis;
    int64_t step;
} ThreadRows;

/* group.c */

LaunchGroup launch_group_build(Arena *arena, const LiftedStretch *stretch, Set members);
void launch_group_refuse_size(LaunchGroup *group);
/* For one point anywhere in the part's box. */
PartCode part_general_code(Arena *arena, const LaunchGroup *group, size_t part);
/* For the points so far from every boundary that no test of coordinates is left. */
PartCode part_interior_code(Arena *arena, const LaunchGroup *group, size_t part, ThreadRows rows);

/* workload.c */

/* Sets the group's obstacle if its code is too large. */
Workload launch_group_workload(LaunchGroup *group);
/* Of the launch as it is, with all of its stores. */
Workload original_workload(const LiftedSequence *lifted, size_t launch);
double term_slots(const Term *term);

#endif
