/* Making and ending blocks of every kind. */
#ifndef LATHE_RUNTIME_CORE_ALLOCATION_H
#define LATHE_RUNTIME_CORE_ALLOCATION_H

#include "core/blocks.h"

cudaError_t block_allocate(Context *context, MemoryBlockKind kind, size_t size_bytes, unsigned flags, void **pointer);
cudaError_t block_register(Context *context, void *start, size_t size_bytes, unsigned flags);
/* Waits for the block's device first. */
cudaError_t block_free(MemoryBlock *block);
cudaError_t blocks_free_owned_by(const DriverContext *owner);

/* These drop blocks whose memory goes with its module or its device. */
void block_forget(MemoryBlock *block);
void blocks_forget(const Context *context);

#endif
