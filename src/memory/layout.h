/* Where the numbers lie in a buffer's elements. */
#ifndef LATHE_MEMORY_LAYOUT_H
#define LATHE_MEMORY_LAYOUT_H

#include "compile/signature/type.h"
#include "memory/kernels/lane.h"

typedef struct {
    const char *member; /* such as ".pos.x"; "" for a plain element */
    size_t offset_bytes;
    Scalar scalar;
} Leaf;

typedef struct {
    const Type *type;
    size_t element_bytes;
    LIST(Leaf) leaves; /* without padding and pointers */
    bool is_uniform;   /* nothing but leaves of one type, as in float and float4: all of them make one lane */
    bool is_untyped;   /* bytes, for want of a type */
} Layout;

const Type *scalar_type(Arena *arena, Scalar scalar);
/* A type of NULL, void or unknown layout gives untyped bytes. */
Layout layout_of(Arena *arena, const Type *element);
const char *layout_name(const Layout *layout);
bool layout_has_floats(const Layout *layout);
/* Whether it is uniform, and of floats. */
bool layout_is_real(const Layout *layout);
size_t layout_lane_count(const Layout *layout);
/* How many values each element gives to a lane. */
size_t layout_lane_width(const Layout *layout);
Lane layout_lane(const Layout *layout, size_t lane);
Lane scalar_lane(Scalar scalar);
const char *layout_format(Arena *arena, const Layout *layout, const char *element);

#endif
