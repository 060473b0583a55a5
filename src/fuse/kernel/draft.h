/* A launch on its way to becoming units. Its natural axes are the ones that its own code counts along: threads,
 * loops whose iterations are independent, and the rows and planes that a flat number runs through. */
#ifndef LATHE_FUSE_KERNEL_DRAFT_H
#define LATHE_FUSE_KERNEL_DRAFT_H

#include "fuse/kernel/slice.h"

typedef struct {
    const Poly *axis, *first, *end;
    int thread; /* the thread axis that it is, or is a part of; -1 for none, and for the blocks along one */
    int loop;   /* likewise */
} NaturalAxis;

typedef struct {
    RegionLaunch *launch;
    Node *body;
    KernelBinding binding;
    Summary summary;
    LIST(NaturalAxis) natural_axes;
    uint32_t parallel_loops;
    KernelLoop loops[MOST_LOOPS];
    NaturalAxis flat; /* before it was split; its axis is NULL if none was */
} Draft;

typedef LIST(Draft) Drafts;

typedef struct {
    Statements statements;
    ArrayAccesses stores, kept; /* `kept` are all the accesses of its slice */
    uint32_t loops;             /* the parallel ones around its stores */
    Node *body;
} Part;

typedef LIST(Part) Parts;

/* drafts.c */
void draft_launch(Application *application, FusionRegion *region, RegionLaunch *launch, bool finds_axes, Draft *draft);
/* Splits a natural axis that runs through whole rows of an array. Returns whether it did. */
bool adopt_rows(Draft *draft);

/* parts.c. No parts at all: its stores are not all in the same parallel loops, and cannot be parted. */
Parts split_draft(Arena *arena, const Draft *draft, size_t most_parts);
/* Where an access is, along each axis of the point. */
void position_of(Algebra *algebra, const ArrayAccess *access, const Poly **position);

/* shapes.c */
void find_shapes(FusionRegion *region, Drafts drafts);
/* Sets the access's subscripts from an index; they are NULL where it is not affine. */
void find_subscripts(Algebra *algebra, const Array *array, const Bound *box, const Poly *index,
                     const Poly **subscripts);
/* Completes the accesses of a unit that has been evaluated. */
void relate_to_point(FusionRegion *region, FusionUnit *unit);

#endif
