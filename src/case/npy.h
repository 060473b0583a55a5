/* NumPy's .npy files, versions 1 to 3, of up to 8 axes. */
#ifndef LATHE_CASE_NPY_H
#define LATHE_CASE_NPY_H

#include "base/file.h"
#include "base/scalar.h"

enum { MOST_AXES = 8 };

typedef struct {
    unsigned rank;
    uint64_t extent[MOST_AXES]; /* the slowest axis first */
} Shape;

/* A number, or an array of them, in a record. */
typedef struct {
    uint64_t offset_bytes, size_bytes;
    Scalar scalar;
} NpyMember;

typedef struct {
    const char *dtype; /* as NumPy spells it, for messages */
    bool has_scalar;   /* false for records, raw items and complex numbers */
    Scalar scalar;
    size_t item_bytes;
    Shape shape;
    uint64_t count;
    size_t data_offset;
    bool is_fortran_order, is_big_endian;
    LIST(NpyMember) members; /* of records, as far as they are known */
} NpyHeader;

/* `start` is the file's beginning, of which 64 KiB will do. The file's whole size must suit the header. */
bool npy_parse(Arena *arena, Bytes start, uint64_t file_bytes, NpyHeader *header, Error *err);
/* Copies the items into C order and this machine's byte order. */
void npy_normalize(const NpyHeader *header, const char *items, char *into);
/* What goes in front of the data. */
Bytes npy_format_header(Arena *arena, const char *dtype, Shape shape);

#endif
