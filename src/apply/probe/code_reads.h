/* What a kernel's PTX can read of its parameters and its module's variables, in any branch. */
#ifndef LATHE_APPLY_PROBE_CODE_READS_H
#define LATHE_APPLY_PROBE_CODE_READS_H

#include "base/file.h"

typedef struct {
    /* For each byte of each parameter. An entry is NULL where the kernel takes the parameter's address. */
    LIST(bool *) parameters;
    Strings variables; /* their symbols */
} CodeReads;

/* NULL for code that is not PTX, or not all readable. */
const CodeReads *code_reads(Arena *arena, Bytes code, const char *symbol);

#endif
