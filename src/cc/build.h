/* Carries out an invocation: each CUDA file through clang's two passes, other sources through the host's compiler, and
 * then the link with Lathe's runtime library. */
#ifndef LATHE_CC_BUILD_H
#define LATHE_CC_BUILD_H

#include "cc/invocation.h"

/* Where a build's messages and output go. */
typedef struct {
    void (*diagnostics)(const char *text); /* a compiler's own, in whole lines */
    void (*warning)(const char *text);
    void (*output)(const char *text); /* what the goal itself prints, such as preprocessed source */
} BuildListener;

/* `program` is set to the file that a link made. */
bool cc_build(Arena *arena, const Invocation *invocation, const BuildListener *listener, const char **program,
              Error *err);
/* The settings that open the output of `nvcc -v`, from which build systems learn where the toolkit is. */
const char *cc_describe_toolkit(Arena *arena);

#endif
