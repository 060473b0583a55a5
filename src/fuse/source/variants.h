/* What another compiler may see differently.
 *
 * The sources are parsed once, by clang, and the output is built by nvcc, clang or `lathe cc`, in any version. A
 * conditional that tests a macro of the compiler, of the system or of a library is *open*: any of its branches may be
 * the one that is built. Device code that depends on an open conditional is not fused. Host code is followed as it
 * was parsed, with a NODE_HIDDEN wherever other code could stand. */
#ifndef LATHE_FUSE_SOURCE_VARIANTS_H
#define LATHE_FUSE_SOURCE_VARIANTS_H

#include "fuse/source/outline.h"

/* A name that some compiler defines in another way than the parser saw. */
typedef struct {
    const char *cause;
    Strings words; /* of all its definitions */
} Alternative;

struct Variants {
    LIST(const Conditional *) open;
    Map causes;       /* for each name whose meaning may vary, the compiler's macro that decides it */
    Map constants;    /* those of the causes that may stand for a constant or a type */
    Map alternatives; /* by name */
};

/* variants.c: sets the sources' variants and switches. `flags` are the user's -I and -D. */
void find_variants(Arena *arena, Sources *sources, Strings flags, const Map *library_macros);
/* The compiler's macro on which the function's text depends, or NULL. */
const char *compiler_dependence(Arena *arena, const Sources *sources, const Function *function);

/* hidden_code.c: puts the NODE_HIDDEN statements into the functions' bodies. */
void mark_hidden_code(Arena *arena, Sources *sources);

#endif
