/* NVRTC runs in a pool of child processes, since it cannot be interrupted or kept within a limit of memory. */
#ifndef LATHE_COMPILE_CUDA_NVRTC_H
#define LATHE_COMPILE_CUDA_NVRTC_H

#include "compile/compile.h"

typedef struct {
    const char *text;
    const char *headers;   /* the start of the text, if that is worth precompiling; else NULL */
    Strings early_defines; /* the macros that are not in the text */
} NvrtcSource;

/* Where a file starts by including NVIDIA's large headers, which take seconds, this marks their end and defines the
 * user's macros after it. They can then be precompiled once for all the edits and variants of the file. */
bool nvrtc_arrange_source(Arena *arena, const CompileRequest *request, NvrtcSource *source, Error *err);

/* The life of a child: it answers its parent until that has gone. */
void nvrtc_serve(void);
/* Loads NVRTC into this process, and gives its version, such as "13.0". */
const char *nvrtc_version(Arena *arena, Error *err);

#endif
