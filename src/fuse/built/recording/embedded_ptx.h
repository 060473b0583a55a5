/* Finds a kernel's PTX: among the texts that an application handed to its driver, or in the fat binaries that nvcc puts
 * into a program and its libraries. NVIDIA's own libraries are not looked into. */
#ifndef LATHE_FUSE_BUILT_RECORDING_EMBEDDED_PTX_H
#define LATHE_FUSE_BUILT_RECORDING_EMBEDDED_PTX_H

#include "ptx/ptx.h"

typedef struct {
    const char *text;
    const PtxModule *module; /* NULL until it is needed */
    bool is_unreadable;
} PtxSource;

typedef LIST(PtxSource) PtxSources;

/* Start one as `{arena}`. */
typedef struct {
    Arena *arena;
    int architecture; /* of the device, such as 90: PTX for a later one is passed over */
    PtxSources handed, embedded;
    LIST(Bytes) files; /* those that have fat binaries, mapped */
} PtxLibrary;

void ptx_library_add_file(PtxLibrary *library, const char *path);
/* These are numbered from 0. */
void ptx_library_add_text(PtxLibrary *library, const char *text);
/* The module that defines the kernel, or NULL. `number` is that of its text, or -1 if that is not known. */
const PtxModule *ptx_library_find(PtxLibrary *library, const char *symbol, int number);
/* Whether one of the application's own files has a kernel of this name, with PTX or without. */
bool ptx_library_mentions(const PtxLibrary *library, const char *symbol);

#endif
