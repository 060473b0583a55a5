/* The types of parameters and variables, as the compiler laid them out. Typedefs are resolved, but keep their name. */
#ifndef LATHE_COMPILE_SIGNATURE_TYPE_H
#define LATHE_COMPILE_SIGNATURE_TYPE_H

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
    bool is_const;        /* also: OpenCL's __constant, and a read_only image */
    Scalar scalar;        /* TYPE_SCALAR and TYPE_ENUM */
    const Type *element;  /* TYPE_POINTER and TYPE_ARRAY */
    size_t count;         /* TYPE_ARRAY: its elements; TYPE_IMAGE: its dimensions */
    bool is_local;        /* TYPE_POINTER: into OpenCL's __local memory */
    bool is_wide_integer; /* TYPE_STRUCT: an __int128, whose fields are `low` and `high` */
    Fields fields;
    LIST(Enumerator) enumerators;
};

/* A built-in type of C, CUDA or OpenCL, or a pointer to anything, as a demangler or an OpenCL driver spells it:
 * "unsigned int", "float4", "__half const*". NULL for any other. In OpenCL a vector of 3 has the size of 4. */
Type *type_from_spelling(Arena *arena, const char *spelling, bool is_opencl);
Type *type_of_bytes(Arena *arena, size_t size_bytes);
/* Makes the type an __int128 or an unsigned one. */
void type_make_wide_integer(Arena *arena, Type *type, bool is_signed);
/* Gives a struct the fields of an OpenCL or CUDA vector. */
void type_add_vector_fields(Arena *arena, Type *vector, const Type *element, size_t count);
/* Makes a type that CUDA declares as a struct or an integer, such as __half, what it stands for. */
void type_recognize(Type *type, const char *declared_name);
/* "int n", or "float coefficients[4]". */
const char *type_declaration(Arena *arena, const Type *type, const char *name);

#endif
