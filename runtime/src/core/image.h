/* What each object file registers as the program starts: its PTX, and the kernels and variables in that. Registering
 * makes no OpenCL call, and reads the PTX only for the initial values of __managed__ variables. */
#ifndef LATHE_RUNTIME_CORE_IMAGE_H
#define LATHE_RUNTIME_CORE_IMAGE_H

#include "core/context.h"

typedef struct CUmod_st CodeImage;
typedef struct CUfunc_st ImageSymbol;

/* One source file's PTX. Files that use each other's device code are loaded as one module, which their `leader` has. */
struct CUmod_st {
    Arena arena;
    const char *ptx;
    int arch;          /* that it was compiled for, such as 70 */
    const void *owner; /* the program or shared library that holds it */
    const void *wrapper;
    unsigned registrations; /* lathe_cuda.h and clang each make one */
    CodeImage *next, *leader;
    const char *private_suffix; /* what linking added to its private names */
    ImageSymbol *symbols;
    struct {
        Module *module;
        unsigned resets;
    } loaded[MAX_DEVICES];
};

/* A kernel, variable, texture or surface, which the host knows by the address of its stub or stand-in. */
struct CUfunc_st {
    const void *host;
    const char *name;
    CodeImage *image;
    ImageSymbol *next;
    bool is_kernel, is_managed;
    size_t size_bytes; /* a variable's */

    /* The rest are a kernel's. */
    size_t dynamic_shared_limit;   /* if the program has set one */
    bool was_searched, syncs_grid; /* see kernel_syncs_grid */
    KernelUsage usage;
    int usage_device;                            /* one more than the ordinal that `usage` is for */
    uint32_t latest_block[3], expected_block[3]; /* for build_ahead.c */
    bool was_reported, was_warned_of;
    Kernel *kernels[MAX_DEVICES];
    LIST(unsigned) counted_by; /* for compat/counters.c */
};

/* The newest; `next` leads to the others. */
CodeImage *images_first(void);
CodeImage *image_add(const char *ptx, const void *owner);
/* A device's module stays until the device is closed: at exit, the driver may be gone by now. */
void image_remove(CodeImage *image);

ImageSymbol *image_add_symbol(CodeImage *image, ImageSymbol fields);
ImageSymbol *image_symbol_named(const CodeImage *image, const char *name);
ImageSymbol *symbol_find(const void *host);

/* The host's copies of __managed__ variables lie in sections of their own. */
void images_add_managed_section(const char *start, const char *end);
/* Once an image's symbols are all known. */
void image_initialise_managed(CodeImage *image);

#endif
