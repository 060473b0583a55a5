/* The types of parameters and variables, as the compiler laid them out. Typedefs are resolved, but keep their name. */
#ifndef LATHE_COMPILE_TYPE_H
#define LATHE_COMPILE_TYPE_H

#include "base/scalar.h"

typedef enum {
    TYPE_VOID,   /* also what a pointer of unknown type points at */
    TYPE_SCALAR, /* half, bfloat16 and FP8 too, although CUDA makes them structs */
    TYPE_ENUM,
    TYPE_POINTER, /* references too */
    TYPE_ARRAY,
    TYPE_STRUCT, /* unions too; and vectors, whose fields are x, y, z, w or s0 to sf. Bases are flattened. */
    TYPE_BYTES,  /* only the size is known, as in a cubin without debug information */
    TYPE_TENSOR_MAP,
    TYPE_TEXTURE,
    TYPE_SURFACE,
    TYPE_IMAGE,
    TYPE_SAMPLER,
} TypeKind;

typedef struct Type Type;

typedef struct {
    const char *name; /* NULL for a parameter whose name is unknown */
    const Type *type;
    size_t offset_bytes;           /* in a struct; 0 for a parameter */
    unsigned bit_offset, bit_size; /* of a bit field, from the lowest bit at offset_bytes */
} Field;

typedef LIST(Field) Fields;

typedef struct {
    const char *name;
    WideInt value;
} Enumerator;

/* Types may form cycles through pointers. */
struct Type {
    TypeKind kind;
    const char *name; /* as the source spells it, such as "const float *" */
    size_t size_bytes;
    bool is_const;       /* also: OpenCL's __constant, and a read_only image */
    Scalar scalar;       /* TYPE_SCALAR and TYPE_ENUM */
    const Type *element; /* TYPE_POINTER and TYPE_ARRAY */
    size_t count;        /* TYPE_ARRAY: its elements; TYPE_IMAGE: its dimensions */
    bool is_local;       /* TYPE_POINTER: into OpenCL's __local memory */
    Fields fields;
    LIST(Enumerator) enumerators;
};

#endif
