/* Which cubin a kernel came from, for `lathe apply`, which does without CUPTI. The application's calls show each image
 * that it loads, as a module or as a library, and the cubin is taken out of that when a kernel's code is asked for. */
#ifndef LATHE_HOOKS_CUDA_IMAGES_H
#define LATHE_HOOKS_CUDA_IMAGES_H

#include "hooks/cuda/driver.h"

typedef struct {
    unsigned count;
    const int *keys;
    void **values;
} JitOptions;

typedef struct {
    const void *handle;
    bool is_library;
    const char *code; /* a cubin, PTX, a fat binary, or the runtime's wrapper of one */
    const char *path; /* of a file with that, where `code` is NULL */
    JitOptions options;
} LoadedImage;

void images_note_load(const LoadedImage *loaded);
void images_note_unload(const void *handle);
/* The application has asked the library for a kernel or a module. A framework has thousands that it never opens. */
void images_note_use(const void *library);
/* A context has ended, so any module's handle may come again. */
void images_forget_modules(void);

/* Tells apart two modules that had one handle in turn. */
uint64_t images_module_serial(CuModule module);
/* Leaves `cubin` empty for a module that was not seen to be loaded. It lives as long as the process. */
bool images_find_cubin(CuModule module, const char *symbol, Bytes *cubin, Error *err);

#endif
