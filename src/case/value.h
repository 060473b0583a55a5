/* The syntax of an argument's value. What a value means also depends on its parameter's type, which is not known here.
 */
#ifndef LATHE_CASE_VALUE_H
#define LATHE_CASE_VALUE_H

#include "base/scalar.h"

typedef enum {
    FORM_PLAIN, /* an expression or a path */
    FORM_FILE,
    FORM_PYTHON,
    FORM_LIST,
    FORM_ZEROS,
    FORM_FILL,
    FORM_IOTA,
    FORM_PERM,
    FORM_RANDOM,
    FORM_NORMAL,
    FORM_INTEGERS,
    FORM_OUT,
    FORM_SCRATCH,
    FORM_LOCAL,
    FORM_NULL,
    FORM_POINTER,
    FORM_BYTES,
    FORM_IMAGE,
    FORM_TEXTURE,
    FORM_SURFACE,
    FORM_SAMPLER,
    FORM_TENSOR_MAP,
} Form;

typedef struct {
    Form form;
    bool has_type;
    Scalar type;
    bool is_raw;          /* FORM_FILE: its bytes as they are, whatever its format */
    const char *target;   /* the expression, the path, the buffer after '@', or the hexadecimal digits */
    const char *function; /* FORM_PYTHON */
    const char *offset;   /* after "@name+"; or NULL */
    Strings shape;        /* an expression for each axis */
    Strings parts;        /* a list's items, or what else stands between colons */
} Value;

/* An image, a texture, a surface, a sampler or a tensor map. */
static inline bool value_is_view(const Value *value) {
    return value->form >= FORM_IMAGE;
}

/* Whether its target is the name of a buffer, as in "@x" and "texture:@x". */
static inline bool value_points_at_buffer(const Value *value) {
    return value->form == FORM_POINTER || (value_is_view(value) && value->form != FORM_SAMPLER);
}

bool value_parse(Arena *arena, const char *text, Value *value, Error *err);
/* The name of the form that a path such as "randon:n" was probably meant to be, or NULL. */
const char *value_nearest_form(Arena *arena, const char *path);
/* The items of "[a,b]" or "{a,b}"; any other text is a list of one. */
Strings list_items(Arena *arena, const char *text);
/* Cuts FILE[:FUNCTION], and returns the file. The function may be NULL. */
const char *split_function(Arena *arena, const char *text, const char **function);

#endif
