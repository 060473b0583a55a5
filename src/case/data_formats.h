/* The formats of data files that Lathe knows, so that it never takes one of them for raw bytes. */
#ifndef LATHE_CASE_DATA_FORMATS_H
#define LATHE_CASE_DATA_FORMATS_H

#include "base/file.h"

typedef enum {
    DATA_NPY,
    DATA_ARCHIVE,    /* named arrays */
    DATA_TABLE,      /* numbers as text */
    DATA_COMPRESSED, /* around another format, or around raw bytes */
    DATA_FOREIGN,    /* known only in order to be refused */
} DataKind;

typedef struct {
    const char *extension;
    DataKind kind;
    const char *description; /* such as "a NumPy archive" */
    const char *reader;      /* its name in lathe/_serving/data_files.py, or NULL */
    const char *signature;   /* what such a file starts with, or NULL */
} DataFormat;

/* These give NULL for raw bytes. */
const DataFormat *data_format_by_extension(const char *path);
const DataFormat *data_format_by_signature(Bytes start);

/* Numbers with blanks between them, as numpy.savetxt writes. Such files have all sorts of names and no signature, and
 * a kernel that takes bytes may well want the text itself. */
extern const DataFormat text_table_format;
bool is_text_with_numbers(Bytes start);

/* Cuts ARCHIVE[:ARRAY], and returns the file. The array may be NULL. */
const char *split_array_name(Arena *arena, const char *text, const char **array);

/* Refuses a name that promises a format which outputs are not written in. */
bool check_output_format(const char *path, Error *err);

#endif
