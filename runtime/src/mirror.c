/* Memory that host and kernels both use, where the two do not really share it: managed and mapped blocks on a device
 * with its own memory, and registered memory and __managed__ variables anywhere.
 *
 * Such a block goes to the device before a launch and comes back at the next wait. The host may write other parts of it
 * meanwhile, so a snapshot of what was sent tells whose bytes are newer. Launches compare with the snapshot too, and
 * send the block again if the host has changed it, except that a large managed block is compared only when a kernel's
 * arguments first name it. A change that went unseen for that reason is reported. */
#include <stdlib.h>
#include <string.h>

#include "runtime.h"

enum { ALWAYS_COMPARED_BYTES = 4 << 20, SEARCHED_BYTES = 1 << 20 };

static Block *mirrors;
static bool is_wanted;
static uintptr_t pinned_start = UINTPTR_MAX, pinned_end;

bool mirrors_wanted(void) {
    return is_wanted;
}

void mirrors_want(const Block *block) {
    is_wanted = true;
    if (block->kind == BLOCK_PINNED && !translated_shares_host_memory(block->context->device)) {
        pinned_start = MIN(pinned_start, (uintptr_t)block->start);
        pinned_end = MAX(pinned_end, (uintptr_t)block->start + block->size_bytes);
    }
}

void mirror_start(Block *block) {
    bool is_shared =
        (uintptr_t)block->start == block->memory.address && translated_shares_host_memory(block->context->device);
    if (block->is_mirrored || block->kind == BLOCK_DEVICE || is_shared)
        return;
    block->is_mirrored = true;
    Block **last = &mirrors; /* so that a walk that starts one comes to it */
    while (*last)
        last = &(*last)->next_mirror;
    *last = block;
}

void mirror_stop(Block *block) {
    for (Block **link = &mirrors; block->is_mirrored && *link; link = &(*link)->next_mirror)
        if (*link == block) {
            *link = block->next_mirror;
            break;
        }
    free(block->snapshot);
}

bool mirrors_are_away(const Context *context) {
    for (const Block *block = mirrors; block; block = block->next_mirror)
        if (block->context == context && block->snapshot)
            return true;
    return false;
}

static bool host_changed(const Block *block) {
    return block->snapshot && memcmp(block->start, block->snapshot, block->size_bytes) != 0;
}

cudaError_t mirror_argument(void **pointer) {
    Block *block = block_find(*pointer);
    if (!block || block->kind == BLOCK_DEVICE)
        return cudaSuccess;
    TRY(block_expose(block, *pointer, pointer));
    if (block->is_mirrored && block->context != context_current())
        return report(cudaErrorNotSupported, "a kernel on device %d was given managed or mapped memory of device %d",
                      context_current()->ordinal, block->context->ordinal);
    if (!block->was_named && host_changed(block))
        TRY(context_wait(block->context));
    block->was_named = true;
    return cudaSuccess;
}

void mirror_pointers_in(const void *bytes, size_t size_bytes) {
    for (size_t i = 0; pinned_end && i < MIN(size_bytes, SEARCHED_BYTES) / sizeof(uintptr_t); i++) {
        uintptr_t word;
        memcpy(&word, (const char *)bytes + i * sizeof word, sizeof word);
        Block *block = word >= pinned_start && word < pinned_end ? block_find((void *)word) : NULL;
        if (block && block->kind == BLOCK_PINNED)
            mirror_start(block);
    }
}

static cudaError_t send(Context *context, Block *block) {
    Error err;
    if (!(block->snapshot = malloc(block->size_bytes)))
        return cudaErrorMemoryAllocation;
    memcpy(block->snapshot, block->start, block->size_bytes);
    mirror_pointers_in(block->snapshot, block->size_bytes);
    return context->device->backend->write(context->device, &block->memory, 0, block->snapshot, block->size_bytes, &err)
               ? cudaSuccess
               : context_failure(context, &err);
}

static bool is_always_compared(const Block *block) {
    return block->kind != BLOCK_MANAGED || block->size_bytes <= ALWAYS_COMPARED_BYTES;
}

cudaError_t mirrors_send(Context *context) {
    for (Block *block = mirrors; block; block = block->next_mirror)
        if (block->context == context && is_always_compared(block) && host_changed(block))
            TRY(context_wait(context));
    for (Block *block = mirrors; block; block = block->next_mirror) {
        if (block->context != context)
            continue;
        if (block->snapshot)
            block->may_be_stale = block->was_named && !is_always_compared(block);
        else
            TRY(send(context, block));
    }
    return cudaSuccess;
}

/* Only bytes that kernels changed are stored, since another thread may be writing the others at this moment. */
static void merge(char *host, const char *snapshot, const char *device, size_t size_bytes) {
    enum { CHUNK_BYTES = 4096 };
    for (size_t start = 0; start < size_bytes; start += CHUNK_BYTES) {
        size_t end = MIN(size_bytes, start + CHUNK_BYTES);
        if (!memcmp(device + start, snapshot + start, end - start))
            continue;
        for (size_t i = start; i < end; i++)
            if (device[i] != snapshot[i])
                host[i] = device[i];
    }
}

static cudaError_t fetch(Context *context, Block *block) {
    Error err;
    bool must_merge = host_changed(block);
    char *bytes = must_merge ? malloc(block->size_bytes) : block->start;
    if (!bytes)
        return cudaErrorMemoryAllocation;
    bool ok = context->device->backend->read(context->device, &block->memory, 0, bytes, block->size_bytes, &err);
    if (ok && must_merge)
        merge(block->start, block->snapshot, bytes, block->size_bytes);
    if (must_merge)
        free(bytes);
    if (must_merge && block->may_be_stale)
        report(cudaSuccess,
               "the host wrote the managed memory at %p while kernels were using it, and later kernels may not have "
               "seen that; this device has no concurrentManagedAccess, so synchronize first",
               (void *)block->start);
    free(block->snapshot);
    block->snapshot = NULL;
    block->was_named = block->may_be_stale = false;
    return ok ? cudaSuccess : context_failure(context, &err);
}

cudaError_t mirrors_fetch(Context *context) {
    for (Block *block = mirrors; block; block = block->next_mirror)
        if (block->context == context && block->snapshot)
            TRY(fetch(context, block));
    return cudaSuccess;
}
