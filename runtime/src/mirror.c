/* Memory that host and kernels both use, where the two do not really share it: managed and mapped blocks on a device
 * with its own memory, and registered memory and __managed__ variables anywhere.
 *
 * Such a block goes to the device before a launch and comes back at the next wait. The host may write other parts of it
 * meanwhile, so a snapshot of what was sent tells whose bytes are newer. Launches compare with the snapshot too, and
 * send the block again if the host has changed it, except that a large managed block is compared only when a kernel's
 * arguments first name it. A change that went unseen for that reason is reported, and bytes that both sides changed
 * are an error. A kernel that is written to work beside the host runs to its end first, which CUDA allows too. */
#include <stdlib.h>
#include <string.h>

#include "runtime.h"

enum { ALWAYS_COMPARED_BYTES = 4 << 20, FETCHED_BYTES = 4 << 20 };

static Block *mirrors;
static bool is_wanted;
static uintptr_t lowest_start = UINTPTR_MAX, highest_end; /* of pinned and managed blocks */

bool mirrors_wanted(void) {
    return is_wanted;
}

void mirrors_want(const Block *block) {
    is_wanted = true;
    if (block->kind <= BLOCK_PINNED && !translated_shares_host_memory(block->context->device)) {
        lowest_start = MIN(lowest_start, (uintptr_t)block->start);
        highest_end = MAX(highest_end, (uintptr_t)block->start + block->size_bytes);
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
    for (size_t i = 0; highest_end && i < size_bytes / sizeof(uintptr_t); i++) {
        uintptr_t word;
        memcpy(&word, (const char *)bytes + i * sizeof word, sizeof word);
        Block *block = word >= lowest_start && word < highest_end ? block_find((void *)word) : NULL;
        if (block && block->kind <= BLOCK_PINNED) {
            block->is_pointed_to = true;
            mirror_start(block);
        }
    }
}

static cudaError_t send(Context *context, Block *block) {
    Error err;
    if (!(block->snapshot = malloc(block->size_bytes)))
        return cudaErrorMemoryAllocation;
    memcpy(block->snapshot, block->start, block->size_bytes);
    mirror_pointers_in(block->snapshot, block->size_bytes);
    context_note_work(context); /* so that the next wait brings it back */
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
            block->may_be_stale = (block->was_named || block->is_pointed_to) && !is_always_compared(block);
        else
            TRY(send(context, block));
    }
    return cudaSuccess;
}

cudaError_t mirrors_follow(Context *context, Symbol *symbol, const Kernel *kernel) {
    Signalling signalling = translated_kernel_signalling(kernel);
    if (signalling == SIGNALS_NONE || !mirrors_are_away(context))
        return cudaSuccess;
    if (signalling == SIGNALS_SENT)
        return context_wait(context);
    if (!symbol->was_warned_of)
        report(cudaSuccess,
               "the kernel '%s' waits for memory to change. If it waits for the host, it may never end: it has a "
               "copy of managed and mapped memory (concurrentManagedAccess is 0)",
               symbol->name);
    symbol->was_warned_of = true;
    return cudaSuccess;
}

/* Only bytes that kernels changed are stored, since another thread may be writing the others at this moment. Returns
 * one that the host has changed too, or NULL. */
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
        for (size_t i = at; i < MIN(at + sizeof(uint32_t), size_bytes); i++)
            if (device[i] != snapshot[i]) {
                conflict = host[i] == snapshot[i] ? conflict : host + i;
                host[i] = device[i];
            }
    }
    return conflict;
}

static cudaError_t fetch(Context *context, Block *block) {
    static char piece[FETCHED_BYTES];
    const char *conflict = NULL;
    if (block->may_be_stale && host_changed(block))
        return report(
            cudaErrorNotSupported,
            "the host wrote the managed memory at %p while kernels were using it, and later kernels may not have "
            "seen that; this device has no concurrentManagedAccess, so synchronize first",
            (void *)block->start);
    for (size_t at = 0; at < block->size_bytes; at += sizeof piece) {
        size_t size_bytes = MIN(sizeof piece, block->size_bytes - at);
        Error err;
        if (!context->device->backend->read(context->device, &block->memory, at, piece, size_bytes, &err))
            return context_failure(context, &err);
        if (memcmp(piece, block->snapshot + at, size_bytes) != 0) {
            const char *found = merge(block->start + at, block->snapshot + at, piece, size_bytes);
            conflict = conflict ? conflict : found;
        }
    }
    return conflict ? report(cudaErrorNotSupported,
                             "the host and a kernel both wrote the managed or mapped memory at %p, and the host's "
                             "value is lost; this device has no concurrentManagedAccess, so synchronize first",
                             (const void *)conflict)
                    : cudaSuccess;
}

cudaError_t mirrors_fetch(Context *context) {
    cudaError_t first_error = cudaSuccess;
    for (Block *block = mirrors; block; block = block->next_mirror) {
        if (block->context != context || !block->snapshot)
            continue;
        cudaError_t error = context->fault ? context->fault : fetch(context, block);
        first_error = first_error ? first_error : error;
        free(block->snapshot);
        block->snapshot = NULL;
        block->was_named = block->may_be_stale = false;
    }
    return first_error;
}
