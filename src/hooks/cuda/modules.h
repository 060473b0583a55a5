/* Which cubin a kernel came from. CUPTI shows each cubin as it is loaded, but not which module handle it becomes. It is
 * loaded inside the call that returns the handle, or inside the first one that needs it, so the thread ties the two
 * together. */
#ifndef LATHE_HOOKS_CUDA_MODULES_H
#define LATHE_HOOKS_CUDA_MODULES_H

#include "capture/app.h"

typedef struct {
    const void *module;
    const char *symbol;
    int registers;
    Bytes cubin; /* where that is known in another way */
} KernelSought;

void cubin_loaded(uint32_t id, Bytes cubin);
void cubin_unloaded(uint32_t id);
/* The cubins that this thread loaded since the last call belong to this module. */
void cubin_bind(const void *module);
/* Tells apart two modules that had one handle in turn; 0 if the module's cubin is not known. */
uint64_t cubin_serial(const void *module);
/* Fills in all of `code` but its variables' memory. */
bool cubin_describe(Arena *arena, const KernelSought *sought, AppCode *code, Error *err);

#endif
