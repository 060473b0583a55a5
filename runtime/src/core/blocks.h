/* The ranges of addresses that the program knows, and finding the one that holds an address. Pinned and managed memory
 * is device memory whose address the host can use too. */
#ifndef LATHE_RUNTIME_CORE_BLOCKS_H
#define LATHE_RUNTIME_CORE_BLOCKS_H

#include "core/driver_context.h"

/* The host may touch all kinds but the first. Kernels know the last two by another address than the host does. */
typedef enum { BLOCK_DEVICE, BLOCK_MANAGED, BLOCK_PINNED, BLOCK_REGISTERED, BLOCK_MANAGED_VARIABLE } MemoryBlockKind;

typedef struct MemoryBlock {
    char *start;
    size_t size_bytes;
    MemoryBlockKind kind;
    unsigned flags;
    Context *context;
    const DriverContext *owner; /* or NULL */
    Memory memory;              /* where kernels find it; empty for registered memory until one needs to */
    struct MemoryBlock *next, **link;

    /* These are mirror.c's. */
    struct MemoryBlock *next_mirror;
    bool is_mirrored;
    bool was_named;     /* by a kernel's arguments, since it was sent */
    bool is_pointed_to; /* from memory that kernels can read */
    bool may_be_stale;  /* a kernel may have used it with no check for the host's changes */
    char *snapshot;     /* the bytes that the device was given; NULL while only the host's are current */
} MemoryBlock;

MemoryBlock *block_find(const void *address);
MemoryBlock *block_find_overlap(const void *start, size_t size_bytes);
/* The newest; `next` leads to the others. */
MemoryBlock *blocks_first(void);

MemoryBlock *block_add(Context *context, MemoryBlockKind kind, void *start, size_t size_bytes, Memory memory);
void block_remove(MemoryBlock *block);

#endif
