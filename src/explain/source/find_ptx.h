/* Where the PTX of a program comes from. Each of these gives NULL, with the reason, if there is none. */
#ifndef LATHE_EXPLAIN_SOURCE_FIND_PTX_H
#define LATHE_EXPLAIN_SOURCE_FIND_PTX_H

#include "compile/compile.h"

/* The compiler's own; for a cubin, the .ptx file of the same name or the text inside it; for OpenCL C, clang's.
 * `path` gets the file that it is in. */
const char *find_ptx(Arena *arena, const CompileRequest *request, const Program *program, const char **path,
                     Error *err);

/* The text that -lineinfo leaves in a cubin, as Triton's has it, with its source lines put back. */
const char *ptx_in_cubin(Arena *arena, Bytes cubin, Error *err);
/* The PTX that nvcc put into an executable beside this cubin's code; NULL, with no reason, if there is none. */
const char *ptx_in_executable(Arena *arena, const char *path, const Program *module);

#endif
