/* The steps of prepare_kernel that have files of their own. */
#ifndef LATHE_EXPLAIN_CODE_PASSES_H
#define LATHE_EXPLAIN_CODE_PASSES_H

#include "explain/code/kernel.h"

/* Marks what addresses and branches depend on, and gives its registers their rows. */
void find_needed(Arena *arena, KernelCode *code, CodeOptions options);
/* Joins accesses to neighbouring words of shared memory, as NVIDIA's assembler does. */
void join_shared_accesses(Arena *arena, const KernelCode *code, Routine *routine);

#endif
