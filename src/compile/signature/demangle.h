/* C++ linker names as people read and type them. */
#ifndef LATHE_COMPILE_SIGNATURE_DEMANGLE_H
#define LATHE_COMPILE_SIGNATURE_DEMANGLE_H

#include "base/text.h"

typedef struct {
    const char *name;       /* "ns::scale<float, 4>", without a result type or anonymous namespaces */
    const char *parameters; /* "float*, int"; NULL for a variable, or a symbol that is not mangled */
} ReadableName;

/* Takes a symbol apart. One that is not mangled is its own name. */
ReadableName name_demangle(Arena *arena, const char *symbol);
/* The same for text such as `f<int>(float *, int)`. */
ReadableName name_split(Arena *arena, const char *text);

/* "f<int>(float*, int)", or the name alone if it has no parameters. */
const char *name_with_parameters(Arena *arena, ReadableName name);

/* How well what the user typed fits a name: 0 not at all, and more for each part that it does not leave out
 * (namespaces, template arguments). Spaces do not count. */
int name_fit(Arena *arena, const char *typed, ReadableName name);
/* A C++ expression for the address of the function that the user typed, which settles an overload by a cast. */
const char *name_expression(Arena *arena, const char *typed);
/* Refuses what cannot be a function's name, before it is pasted into a source. */
bool name_check(const char *typed, Error *err);

#endif
