/* Buffers to files. */
#ifndef LATHE_MEMORY_SAVE_H
#define LATHE_MEMORY_SAVE_H

#include "memory/buffer.h"

/* Raw bytes, or a NumPy file where the path ends in .npy. The buffer gives the type and the shape. */
bool save_buffer(Arena *arena, const Buffer *buffer, MemorySpan from, const char *path, Error *err);

#endif
