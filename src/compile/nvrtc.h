/* NVRTC runs in a pool of child processes, since it cannot be interrupted or kept within a limit of memory. */
#ifndef LATHE_COMPILE_NVRTC_H
#define LATHE_COMPILE_NVRTC_H

#include "base/text.h"

/* The life of a child: it answers its parent until that has gone. */
void nvrtc_serve(void);
/* Loads NVRTC into this process, and gives its version, such as "13.0". */
const char *nvrtc_version(Arena *arena, Error *err);

#endif
