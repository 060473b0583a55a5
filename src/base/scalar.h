/* Numbers, and the element types that buffers and parameters store them in. */
#ifndef LATHE_BASE_SCALAR_H
#define LATHE_BASE_SCALAR_H

#include "base/text.h"

__extension__ typedef __int128 WideInt;

/* An integer from -2^63 to 2^64 - 1, so that it holds every int64_t and uint64_t, or a double. */
typedef struct {
    bool is_real;
    bool was_truncated; /* a division of integers dropped a remainder on the way here */
    WideInt integer;
    double real;
} Number;

static inline Number number_integer(WideInt value) {
    return (Number){.integer = value};
}
static inline Number number_real(double value) {
    return (Number){.is_real = true, .real = value};
}
static inline double number_as_double(Number n) {
    return n.is_real ? n.real : (double)n.integer;
}
static inline bool number_is_true(Number n) {
    return n.is_real ? n.real != 0 : n.integer != 0;
}
/* Succeeds for an integer, and for a double such as 1e6 that is one. */
bool number_as_whole(Number number, WideInt *whole);
/* People write a count as 1e6, so a whole number is an integer unless its text has a point. */
Number number_as_written(Number number, const char *text);
const char *number_format(Arena *arena, Number number);

typedef enum {
    SCALAR_BOOL,
    SCALAR_I8,
    SCALAR_U8,
    SCALAR_I16,
    SCALAR_U16,
    SCALAR_I32,
    SCALAR_U32,
    SCALAR_I64,
    SCALAR_U64,
    SCALAR_E4M3,
    SCALAR_E5M2,
    SCALAR_F16,
    SCALAR_BF16,
    SCALAR_F32,
    SCALAR_F64,
    SCALAR_COUNT
} Scalar;

typedef struct {
    const char *name;   /* "f32" */
    const char *c_name; /* "float" */
    const char *numpy;  /* "<f4"; NULL where NumPy has no such type */
    unsigned size_bytes;
    bool is_signed;
    int exponent_bits, fraction_bits; /* 0 for integers */
} ScalarInfo;

extern const ScalarInfo scalars[SCALAR_COUNT];

static inline bool scalar_is_float(Scalar scalar) {
    return scalars[scalar].exponent_bits > 0;
}
/* By either of its names, or one such as "uint8", "float32" or "int64_t". */
bool scalar_from_name(const char *name, Scalar *scalar);
Number scalar_load(Scalar scalar, const void *bytes);
/* Fails if the value does not fit. Floats are rounded to nearest. */
bool scalar_store(Scalar scalar, Number value, void *bytes, Error *err);
/* A float type's bits for a value, which becomes infinite if it is too large; and the reverse. */
uint64_t float_encode(Scalar scalar, double value);
double float_decode(Scalar scalar, uint64_t bits);
/* The shortest text that reads back as the same element. */
const char *scalar_format(Arena *arena, Scalar scalar, const void *bytes);

#endif
