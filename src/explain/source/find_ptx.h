/* Where the PTX of a program comes from. Each of these gives NULL, with the reason, if there is none. */
#ifndef LATHE_EXPLAIN_SOURCE_FIND_PTX_H
#define LATHE_EXPLAIN_SOURCE_FIND_PTX_H

#include "compile/compile.h"

/* The compiler's own; for a cubin, the .ptx file of the same name or the text inside it; for OpenCL C, clang's. */
const char *find_ptx(Arena *arena, const CompileRequest *request, const Program *program, Error *err);

/* The text that -lineinfo leaves in a cubin, as Triton's has it, with its source lines put back. */
const char *ptx_in_cubin(Arena *arena, Bytes cubin, Error *err);

#endif
