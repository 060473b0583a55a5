#include "base/arena.h"

#include <stdalign.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/guest.h"

enum { BLOCK_BYTES = 32 * 1024 };

struct ArenaBlock {
    struct ArenaBlock *next;
    size_t used_bytes, size_bytes;
    alignas(max_align_t) char bytes[];
};

struct ArenaCleanup {
    struct ArenaCleanup *next;
    void (*run)(void *object);
    void *object;
};

void (*on_exhaustion)(void) = abort;

void *must_allocate(size_t size_bytes) {
    void *bytes = calloc(1, size_bytes);
    if (!bytes) {
        guest_abandon_call();
        on_exhaustion();
    }
    return bytes;
}

static struct ArenaBlock *add_block(struct ArenaBlock **link, size_t size_bytes) {
    struct ArenaBlock *block = must_allocate(sizeof *block + size_bytes);
    block->size_bytes = size_bytes;
    block->next = *link;
    return *link = block;
}

void *arena_alloc(Arena *arena, size_t size_bytes) {
    size_bytes = ROUND_UP(size_bytes, alignof(max_align_t));
    struct ArenaBlock *block = arena->blocks;
    if (block && size_bytes > BLOCK_BYTES / 4)
        block = add_block(&block->next, size_bytes); /* behind the current block, whose room stays in use */
    else if (!block || block->size_bytes - block->used_bytes < size_bytes)
        block = add_block(&arena->blocks, MAX(size_bytes, BLOCK_BYTES));
    block->used_bytes += size_bytes;
    return block->bytes + block->used_bytes - size_bytes;
}

void *arena_copy(Arena *arena, const void *bytes, size_t size_bytes) {
    void *copy = arena_alloc(arena, size_bytes + 1);
    return size_bytes ? memcpy(copy, bytes, size_bytes) : copy;
}

char *arena_strdup(Arena *arena, const char *text) {
    return text ? arena_copy(arena, text, strlen(text)) : NULL;
}

char *arena_format(Arena *arena, const char *format, ...) {
    va_list args;
    va_start(args, format);
    size_t size_bytes = (size_t)vsnprintf(NULL, 0, format, args) + 1;
    va_end(args);
    char *text = arena_alloc(arena, size_bytes);
    va_start(args, format);
    vsnprintf(text, size_bytes, format, args);
    va_end(args);
    return text;
}

void arena_defer(Arena *arena, void (*cleanup)(void *object), void *object) {
    struct ArenaCleanup *entry = NEW(arena, struct ArenaCleanup);
    *entry = (struct ArenaCleanup){arena->cleanups, cleanup, object};
    arena->cleanups = entry;
}

void arena_free(Arena *arena) {
    Arena doomed = *arena; /* the Arena may live in one of its own blocks */
    *arena = (Arena){0};
    for (struct ArenaCleanup *entry = doomed.cleanups; entry; entry = entry->next)
        entry->run(entry->object);
    while (doomed.blocks) {
        struct ArenaBlock *next = doomed.blocks->next;
        free(doomed.blocks);
        doomed.blocks = next;
    }
}

void *arena_grow(Arena *arena, const void *items, size_t count, size_t *capacity, size_t item_bytes) {
    if (count + 1 < *capacity)
        return (void *)items;
    *capacity = MAX(4, 2 * count + 2);
    void *grown = arena_alloc(arena, *capacity * item_bytes);
    return count ? memcpy(grown, items, count * item_bytes) : grown;
}
