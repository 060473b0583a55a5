#include "core/blocks.h"

#include <search.h>
#include <stdlib.h>

static void *tree;
static MemoryBlock *blocks;

/* Ranges that overlap are equal. */
static int compare_ranges(const void *left, const void *right) {
    const MemoryBlock *a = left, *b = right;
    uintptr_t a_start = (uintptr_t)a->start, b_start = (uintptr_t)b->start;
    if (a_start < b_start)
        return b_start - a_start >= a->size_bytes ? -1 : 0;
    return a_start - b_start >= b->size_bytes;
}

MemoryBlock *block_find_overlap(const void *start, size_t size_bytes) {
    MemoryBlock key = {.start = (char *)start, .size_bytes = size_bytes};
    MemoryBlock **found = tfind(&key, &tree, compare_ranges);
    return found ? *found : NULL;
}

MemoryBlock *block_find(const void *address) {
    return block_find_overlap(address, 1);
}

MemoryBlock *blocks_first(void) {
    return blocks;
}

MemoryBlock *block_add(Context *context, MemoryBlockKind kind, void *start, size_t size_bytes, Memory memory) {
    MemoryBlock *block = must_allocate(sizeof *block);
    *block = (MemoryBlock){start, size_bytes, kind, .context = context, .memory = memory};
    if (!tsearch(block, &tree, compare_ranges))
        abort();

    block->next = blocks;
    block->link = &blocks;
    if (blocks)
        blocks->link = &block->next;
    blocks = block;
    return block;
}

void block_remove(MemoryBlock *block) {
    tdelete(block, &tree, compare_ranges);

    *block->link = block->next;
    if (block->next)
        block->next->link = block->link;
    free(block);
}
