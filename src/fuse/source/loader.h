/* Loading libclang, for those who need none of its declarations. */
#ifndef LATHE_FUSE_SOURCE_LOADER_H
#define LATHE_FUSE_SOURCE_LOADER_H

#include "base/arena.h"

/* Tries $LATHE_LIBCLANG alone if that is set, and otherwise the newest version that is installed. */
bool libclang_load(Arena *arena, Error *err);

#endif
