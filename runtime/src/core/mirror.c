#include "core/mirror.h"

#include <stdlib.h>
#include <string.h>

#include "core/pointers.h"
#include "core/queue.h"

enum { ALWAYS_COMPARED_BYTES = 4 << 20, FETCHED_BYTES = 4 << 20 };

static MemoryBlock *mirrors;
static bool are_possible;
static AddressBounds
    copied_bounds; /* of the pinned and managed blocks that need a mirror once kernels can reach them */

static bool is_shared_in_place(const MemoryBlock *block) {
    return (block->kind == BLOCK_MANAGED || block->kind == BLOCK_PINNED) &&
           translated_shares_host_memory(block->context->device);
}

static void start_mirroring(MemoryBlock *block) {
    if (block->is_mirrored || block->kind == BLOCK_DEVICE || is_shared_in_place(block))
        return;

    /* At the end, so that a walk of the list that starts a mirror also comes to it. */
    MemoryBlock **last = &mirrors;
    while (*last)
        last = &(*last)->next_mirror;
    *last = block;
    block->is_mirrored = true;
}

void mirror_add(MemoryBlock *block) {
    are_possible = true;
    if (block->kind <= BLOCK_PINNED && !is_shared_in_place(block))
        bounds_extend(&copied_bounds, (uintptr_t)block->start, block->size_bytes);

    if (block->kind == BLOCK_MANAGED_VARIABLE)
        variable_pointers_add(block);
    if (block->kind == BLOCK_MANAGED || block->kind == BLOCK_MANAGED_VARIABLE)
        start_mirroring(block);
}

void mirror_remove(MemoryBlock *block) {
    if (block->kind == BLOCK_MANAGED_VARIABLE)
        variable_pointers_remove(block);
    if (!block->is_mirrored)
        return;

    MemoryBlock **link = &mirrors;
    while (*link != block)
        link = &(*link)->next_mirror;
    *link = block->next_mirror;
    free(block->snapshot);
}

bool mirrors_are_possible(void) {
    return are_possible;
}

bool mirrors_are_away(const Context *context) {
    for (const MemoryBlock *block = mirrors; block; block = block->next_mirror)
        if (block->context == context && block->snapshot)
            return true;
    return false;
}

static bool host_changed(const MemoryBlock *block) {
    return block->snapshot && memcmp(block->start, block->snapshot, block->size_bytes) != 0;
}

cudaError_t mirror_expose(MemoryBlock *block, const void *pointer, void **device_pointer) {
    if (!block->memory.address)
        TRY(context_allocate(block->context, block->size_bytes, &block->memory));

    start_mirroring(block);
    *device_pointer = (void *)(block->memory.address + ((const char *)pointer - block->start));
    return cudaSuccess;
}

cudaError_t mirror_argument(void **pointer) {
    MemoryBlock *block = block_find(*pointer);
    if (!block || block->kind == BLOCK_DEVICE)
        return cudaSuccess;

    TRY(mirror_expose(block, *pointer, pointer));
    if (block->is_mirrored && block->context != context_current())
        return report(cudaErrorNotSupported, "a kernel on device %d was given managed or mapped memory of device %d",
                      context_current()->ordinal, block->context->ordinal);

    if (!block->was_named && host_changed(block))
        TRY(mirrors_recall(block->context));
    block->was_named = true;
    return cudaSuccess;
}

static void note_pointer(void *unused, size_t offset_bytes, uintptr_t word) {
    (void)unused, (void)offset_bytes;
    MemoryBlock *block = block_find((void *)word);
    if (block && block->kind <= BLOCK_PINNED) {
        block->is_pointed_to = true;
        start_mirroring(block);
    }
}

void mirror_pointers_in(const void *bytes, size_t size_bytes) {
    find_words_within(copied_bounds, bytes, size_bytes, note_pointer, NULL);
}

/* Memory that both sides use in place is not copied, but may hold pointers to __managed__ variables. */
static void rewrite_shared_blocks(const Context *context, PointerSide side) {
    if (!variable_pointers_may_exist())
        return;

    for (MemoryBlock *block = blocks_first(); block; block = block->next)
        if (block->context == context && is_shared_in_place(block))
            variable_pointers_rewrite(block->start, block->size_bytes, side);
}

static cudaError_t send(Context *context, MemoryBlock *block) {
    if (context->has_host_transfers)
        TRY(queues_finish(context));

    block->snapshot = malloc(block->size_bytes);
    if (!block->snapshot)
        return cudaErrorMemoryAllocation;
    memcpy(block->snapshot, block->start, block->size_bytes);
    mirror_pointers_in(block->snapshot, block->size_bytes);

    Error err;
    Device *device = context->device;
    variable_pointers_rewrite(block->snapshot, block->size_bytes, FOR_DEVICE);
    bool ok = device->backend->write(device, &block->memory, 0, block->snapshot, block->size_bytes, &err);
    variable_pointers_rewrite(block->snapshot, block->size_bytes, FOR_HOST);
    return ok ? cudaSuccess : context_failure(context, &err);
}

static bool is_always_compared(const MemoryBlock *block) {
    return block->kind != BLOCK_MANAGED || block->size_bytes <= ALWAYS_COMPARED_BYTES;
}

cudaError_t mirrors_send(Context *context) {
    for (MemoryBlock *block = mirrors; block; block = block->next_mirror)
        if (block->context == context && is_always_compared(block) && host_changed(block))
            TRY(mirrors_recall(context));

    if (!mirrors_are_away(context))
        rewrite_shared_blocks(context, FOR_DEVICE);
    for (MemoryBlock *block = mirrors; block; block = block->next_mirror) {
        if (block->context != context)
            continue;
        if (block->snapshot)
            block->may_be_stale = (block->was_named || block->is_pointed_to) && !is_always_compared(block);
        else
            TRY(send(context, block));
    }
    return cudaSuccess;
}

/* Only bytes that kernels changed are stored, since another thread may be writing the others at this moment. Returns
 * a byte that the host has changed too, or NULL. */
static char *merge(char *host, const char *snapshot, const char *device, size_t size_bytes) {
    char *conflict = NULL;
    for (size_t at = 0; at < size_bytes; at += sizeof(uint32_t)) {
        bool is_word = size_bytes - at >= sizeof(uint32_t);
        if (is_word && !memcmp(device + at, snapshot + at, sizeof(uint32_t)))
            continue;
        if (is_word && !memcmp(host + at, snapshot + at, sizeof(uint32_t))) {
            memcpy(host + at, device + at, sizeof(uint32_t));
            continue;
        }

        for (size_t i = at; i < MIN(at + sizeof(uint32_t), size_bytes); i++) {
            if (device[i] == snapshot[i])
                continue;
            if (host[i] != snapshot[i])
                conflict = host + i;
            host[i] = device[i];
        }
    }
    return conflict;
}

static cudaError_t fetch(Context *context, MemoryBlock *block) {
    static char piece[FETCHED_BYTES];
    bool was_missed = block->may_be_stale && host_changed(block);
    const char *conflict = NULL;
    for (size_t at = 0; at < block->size_bytes; at += sizeof piece) {
        size_t size_bytes = MIN(sizeof piece, block->size_bytes - at);
        Error err;
        if (!context->device->backend->read(context->device, &block->memory, at, piece, size_bytes, &err))
            return context_failure(context, &err);

        variable_pointers_rewrite(piece, size_bytes, FOR_HOST);
        if (!memcmp(piece, block->snapshot + at, size_bytes))
            continue;
        const char *found = merge(block->start + at, block->snapshot + at, piece, size_bytes);
        if (!conflict)
            conflict = found;
    }

    if (conflict)
        return report(cudaErrorNotSupported,
                      "the host and a kernel both wrote the managed or mapped memory at %p, and the host's value is "
                      "lost; this device has no concurrentManagedAccess, so synchronize first",
                      (const void *)conflict);
    if (was_missed)
        return report(cudaErrorNotSupported,
                      "the host wrote the managed memory at %p while kernels were using it, and later kernels may not "
                      "have seen that; this device has no concurrentManagedAccess, so synchronize first",
                      (void *)block->start);
    return cudaSuccess;
}

cudaError_t mirrors_recall(Context *context) {
    cudaError_t first_error = queues_finish(context);
    if (!mirrors_are_away(context))
        return first_error;

    rewrite_shared_blocks(context, FOR_HOST);
    for (MemoryBlock *block = mirrors; block; block = block->next_mirror) {
        if (block->context != context || !block->snapshot)
            continue;

        cudaError_t error = context->fault ? context->fault : fetch(context, block);
        if (!first_error)
            first_error = error;
        free(block->snapshot);
        block->snapshot = NULL;
        block->was_named = block->may_be_stale = false;
    }
    return first_error;
}
