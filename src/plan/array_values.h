/* Arrays and raw bytes as the values of buffers. These functions fill in a buffer's count, shape and source. */
#ifndef LATHE_PLAN_ARRAY_VALUES_H
#define LATHE_PLAN_ARRAY_VALUES_H

#include "memory/buffer.h"

/* What happens where an array's type is not the buffer's. */
typedef enum {
    TYPE_MUST_MATCH,
    TYPE_FROM_ARRAY,  /* the buffer takes the array's type: for answers, which may be more precise */
    TYPE_FROM_BUFFER, /* each value is converted, and must fit: for text, and for NumPy's default of 64 bits */
} TypeRule;

/* Only the count and shape. `what` names the bytes in a message. */
bool describe_bytes(uint64_t size_bytes, const char *what, Buffer *buffer, Error *err);
/* The bytes must last as long as the buffer. */
bool describe_held_bytes(Bytes bytes, const char *what, Buffer *buffer, Error *err);

/* Whether the array's items can be copied into the buffer as they lie. */
bool npy_is_laid_out_for(const NpyHeader *header, const Layout *layout);
/* Only the count and shape, for such an array. */
bool describe_npy_header(Arena *arena, const NpyHeader *header, TypeRule rule, Buffer *buffer, Error *err);
/* A whole .npy file. `bits_of`, or NULL, names the scalar whose bits its integers hold, such as "bf16". */
bool describe_npy(Arena *arena, Bytes npy, const char *bits_of, TypeRule rule, Buffer *buffer, Error *err);

/* Three numbers in the room of four, as OpenCL's float3 is. */
bool is_padded_triple(const Layout *layout);

#endif
