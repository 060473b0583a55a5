/* The source line that each instruction of a kernel is blamed on. */
#ifndef LATHE_EXPLAIN_CODE_LINES_H
#define LATHE_EXPLAIN_CODE_LINES_H

#include "ptx/ptx.h"

typedef struct {
    SourceLoc *of_ptx_line;
    size_t count;
    SourceLoc kernel; /* where it is defined */
    bool has_source;  /* or else the lines are those of the PTX */
} LineTable;

/* Of inlined code this takes the innermost line that is in the kernel's own file, so that an atomicAdd is blamed on its
 * call and not on a header. */
LineTable read_line_table(Arena *arena, const char *ptx, const PtxModule *module, const PtxFunction *kernel);

#endif
