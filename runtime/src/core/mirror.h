/* Memory that host and kernels both use, where the two do not really share it: managed and mapped blocks on a device
 * with its own memory, and registered memory and __managed__ variables anywhere.
 *
 * Such a block goes to the device before a launch and comes back at the next wait. The host may write other parts of it
 * meanwhile, so a snapshot of what was sent tells whose bytes are newer. Launches compare with the snapshot too, and
 * send the block again if the host has changed it, except that a large managed block is compared only when a kernel's
 * arguments first name it. A change that went unseen for that reason is an error, and so are bytes that both sides
 * changed. */
#ifndef LATHE_RUNTIME_CORE_MIRROR_H
#define LATHE_RUNTIME_CORE_MIRROR_H

#include "core/blocks.h"

/* For every new block that the host may touch, and before it is removed. */
void mirror_add(MemoryBlock *block);
void mirror_remove(MemoryBlock *block);
/* Whether there has been such a block. */
bool mirrors_are_possible(void);

/* The address at which kernels reach a pointer's memory, which from now on is kept up to date for them. */
cudaError_t mirror_expose(MemoryBlock *block, const void *pointer, void **device_pointer);
/* Notes a pointer that the next kernel gets, and rewrites it if kernels know that memory by another address. */
cudaError_t mirror_argument(void **pointer);
/* Notes the pointers to pinned and managed memory among bytes that go to a device, since kernels may follow them. */
void mirror_pointers_in(const void *bytes, size_t size_bytes);

/* Comes before a launch. */
cudaError_t mirrors_send(Context *context);
bool mirrors_are_away(const Context *context);
/* Waits for all of the device's work, and brings its blocks back. */
cudaError_t mirrors_recall(Context *context);

#endif
