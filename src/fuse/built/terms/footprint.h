/* The elements of an array that an index may name, over a box. */
#ifndef LATHE_FUSE_BUILT_TERMS_FOOTPRINT_H
#define LATHE_FUSE_BUILT_TERMS_FOOTPRINT_H

#include "fuse/built/terms/term.h"

enum { MOST_FOOTPRINT_STRIDES = 6 };

/* first + the sum of strides[i] * k[i], for all k[i] from 0 to steps[i]. The strides are positive, and ascend. */
typedef struct {
    bool is_anywhere;
    int64_t first;
    unsigned count;
    int64_t strides[MOST_FOOTPRINT_STRIDES], steps[MOST_FOOTPRINT_STRIDES];
} Footprint;

Footprint footprint_of(TermPool *pool, const Term *index);
/* False only if they surely have no element in common. */
bool footprints_meet(const Footprint *a, const Footprint *b);
/* From the least element to the greatest. */
IntRange footprint_range(const Footprint *footprint);
/* At most this many. */
double footprint_elements(const Footprint *footprint);

/* An index that is base + the sum of strides[axis] * coordinate. */
typedef struct {
    int64_t base, strides[BOX_AXES];
} AffineIndex;

bool affine_index_of(const Term *index, AffineIndex *affine);
/* Whether different points of the box surely have different elements. */
bool affine_is_one_to_one(const AffineIndex *affine, const Box *box);
/* Whether the first axes count elements, whole rows and whole planes. */
bool affine_is_nested(const AffineIndex *affine, int rank);
/* The point of the box that has this element, for a map that is one to one. Returns the condition that there is one. */
const Term *affine_invert(TermPool *pool, const AffineIndex *affine, const Box *box, const Term *element,
                          const Term *coordinates[BOX_AXES]);
/* Orders the axes along which the box extends by the size of their strides, and returns how many there are. */
int affine_sort_axes(const AffineIndex *affine, const Box *box, int axes[BOX_AXES]);

#endif
