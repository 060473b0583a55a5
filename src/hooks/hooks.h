/* The library that `lathe capture` and `lathe apply` load into an application. Each GPU interface has a folder or a
 * file here, which describes the application's calls in the terms of capture/app.h and hands them on. CUDA, NVRTC and
 * OpenCL share the one library, since a kernel's source and its launch must meet. */
#ifndef LATHE_HOOKS_HOOKS_H
#define LATHE_HOOKS_HOOKS_H

#include "capture/app.h"

#define EXPORT __attribute__((visibility("default")))

/* common.c */

bool is_watching(WatchMode mode);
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

/* A part of an image that one copy can fetch: the rest of a row, or whole rows of one slice. */
typedef struct {
    size_t x_bytes, y, z, row_bytes, rows;
} RowBox;

/* The first such part of a run of bytes, in an image whose rows are counted as if packed. */
RowBox next_box(size_t row_bytes, size_t slice_rows, size_t offset_bytes, size_t size_bytes);

/* translated.c */

/* The queue of the latest launch of a program built by `lathe cc`; zeroed if there was none. */
AppQueue translated_latest_queue(void);

/* nvrtc.c */

/* Adds the source, headers and options of the NVRTC program that defined this kernel, if one did. */
bool add_nvrtc_source(Recording *recording, const char *symbol);

#endif
