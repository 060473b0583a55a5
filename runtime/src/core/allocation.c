#include "core/allocation.h"

#include "core/mirror.h"
#include "core/wait.h"

static void add_owned(Context *context, MemoryBlockKind kind, void *start, size_t size_bytes, Memory memory,
                      unsigned flags) {
    MemoryBlock *block = block_add(context, kind, start, size_bytes, memory);
    block->flags = flags;

    const DriverContext *owner = driver_context_current();
    if (owner && owner->ordinal == context->ordinal)
        block->owner = owner;
    if (kind != BLOCK_DEVICE)
        mirror_add(block);
}

cudaError_t block_allocate(Context *context, MemoryBlockKind kind, size_t size_bytes, unsigned flags, void **pointer) {
    REQUIRE(pointer);
    *pointer = NULL;
    if (!size_bytes)
        return cudaSuccess;

    Memory memory;
    TRY(context_allocate(context, size_bytes, &memory));
    *pointer = (void *)memory.address;
    add_owned(context, kind, *pointer, size_bytes, memory, flags);
    return cudaSuccess;
}

cudaError_t block_register(Context *context, void *start, size_t size_bytes, unsigned flags) {
    if (block_find_overlap(start, size_bytes))
        return cudaErrorHostMemoryAlreadyRegistered;

    add_owned(context, BLOCK_REGISTERED, start, size_bytes, (Memory){0}, flags);
    return cudaSuccess;
}

void block_forget(MemoryBlock *block) {
    mirror_remove(block);
    block_remove(block);
}

cudaError_t block_free(MemoryBlock *block) {
    cudaError_t error = wait_for_device(block->context);
    if (block->memory.address)
        context_release(block->context, &block->memory);

    block_forget(block);
    return error;
}

cudaError_t blocks_free_owned_by(const DriverContext *owner) {
    cudaError_t error = cudaSuccess;
    for (MemoryBlock *block = blocks_first(), *next; block; block = next) {
        next = block->next;
        if (block->owner == owner)
            error = block_free(block);
    }
    return error;
}

void blocks_forget(const Context *context) {
    for (MemoryBlock *block = blocks_first(), *next; block; block = next) {
        next = block->next;
        if (block->context == context)
            block_forget(block);
    }
}
