/* The library that `lathe capture` loads into an application. Whatever fails in it, the application goes on as it would
 * have: failures are left in the ledger, for the command to show. */
#ifndef LATHE_CAPTURE_HOOKS_HOOKS_H
#define LATHE_CAPTURE_HOOKS_HOOKS_H

#include "capture/recording.h"
#include "compile/compile.h"

#define EXPORT __attribute__((visibility("default")))

/* The path of the loaded library whose file name starts with this, or NULL. */
const char *loaded_library(const char *start);
/* The function of this name that the application would have called, from the loaded library whose file name starts
 * with `library`. Aborts if there is none, since the application then could not have made the call. */
void *original_function(const char *library, const char *name);
#define ORIGINAL(library, name)                                                                                        \
    static _Atomic(void *) cached_original;                                                                            \
    if (!cached_original)                                                                                              \
        cached_original = original_function(library, #name);                                                           \
    __typeof__(name) *original = (void *)cached_original

/* The name that picks a kernel in an edited source too, if one does; else its symbol. */
const char *kernel_selector(const Program *program, const char *symbol);
/* Adds the source, headers and options of the NVRTC program that defined this kernel, if one did. */
bool add_nvrtc_source(Recording *recording, const char *symbol);

/* A part of an image that one copy can fetch: the rest of a row, or whole rows of one slice. */
typedef struct {
    size_t x_bytes, y, z, row_bytes, rows;
} RowBox;

/* The first such part of a run of bytes, in an image whose rows are counted as if packed. */
RowBox next_box(size_t row_bytes, size_t slice_rows, size_t offset_bytes, size_t size_bytes);

/* cuda_modules.c: which cubin a kernel came from. */
void cubin_loaded(uint32_t id, Bytes cubin);
void cubin_unloaded(uint32_t id);
/* The cubins that this thread loaded since the last call belong to this module. */
void cubin_bind(const void *module);
bool cubin_find(Recording *recording, const void *module, const char *symbol, Bytes *cubin, Program *program);

#endif
