/* Some code that nvcc accepts is an error to clang. Where clang's errors point at such code, it is rewritten in a copy
 * of the file, and clang is told to read the copy under the file's name. Every line keeps its number. */
#ifndef LATHE_COMPILE_CLANG_SOURCE_WORKAROUNDS_H
#define LATHE_COMPILE_CLANG_SOURCE_WORKAROUNDS_H

#include "compile/clang/diagnostics.h"

typedef struct {
    const char *directory; /* where the copies go */
    Strings paths;         /* of the files that have one */
    Strings flags;         /* that make clang read the copies */
} SourceCopies;

/* Returns whether any file changed, so that another run of clang may get further. */
bool rewrite_rejected_sources(Arena *arena, ClangDiagnostics diagnostics, SourceCopies *copies);

/* The text with `k << <1, 2 >> > ()` written as `k <<< 1, 2 >>>  ()`. Its length stays the same. */
const char *with_joined_launch_brackets(Arena *arena, const char *text);

#endif
