/* One job owns one arena and frees it whole, so an early return cannot leak. A zeroed Arena is an empty one.
 * Arenas hold small things and do not return when memory runs out; data whose size the user picks goes through malloc.
 */
#ifndef LATHE_BASE_ARENA_H
#define LATHE_BASE_ARENA_H

#include <stddef.h>

#include "base/error.h"

typedef struct {
    struct ArenaBlock *blocks;
    struct ArenaCleanup *cleanups;
} Arena;

/* What ends the process when a small allocation fails outside a guest_call: abort, unless the program sets another. */
extern void (*on_exhaustion)(void);
/* Zeroed, and for free(). */
void *must_allocate(size_t size_bytes);

/* Zeroed, and aligned for any type. */
void *arena_alloc(Arena *arena, size_t size_bytes);
/* The copy is followed by a NUL, so this also cuts a string out of a longer text. */
void *arena_copy(Arena *arena, const void *bytes, size_t size_bytes);
char *arena_strdup(Arena *arena, const char *text); /* NULL stays NULL */
char *arena_format(Arena *arena, const char *format, ...) PRINTF_LIKE(2, 3);
/* Calls cleanup(object) when the arena is freed, the latest first. */
void arena_defer(Arena *arena, void (*cleanup)(void *object), void *object);
void arena_free(Arena *arena);

#define NEW(arena, Type) ((Type *)arena_alloc(arena, sizeof(Type)))
#define NEW_ARRAY(arena, Type, count) ((Type *)arena_alloc(arena, sizeof(Type) * (count)))
#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#ifndef MIN
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#endif
#define CEIL_DIV(a, b) (((a) + (b)-1) / (b))
#define ROUND_UP(a, multiple) (CEIL_DIV(a, multiple) * (multiple))

/* A growing array in an arena; zeroed, it is empty. A push may move the items. One zeroed item always follows the
 * last, so a list of strings serves as an argv. */
#define LIST(Type)                                                                                                     \
    struct {                                                                                                           \
        Type *items;                                                                                                   \
        size_t count, capacity;                                                                                        \
    }
#define LIST_PUSH(arena, list, ...)                                                                                    \
    do {                                                                                                               \
        __typeof__(*(list).items) pushed_ = __VA_ARGS__;                                                               \
        (list).items = arena_grow(arena, (list).items, (list).count, &(list).capacity, sizeof pushed_);                \
        (list).items[(list).count++] = pushed_;                                                                        \
    } while (0)
/* `item` points at each item in turn. */
#define LIST_EACH(item, list)                                                                                          \
    for (__typeof__(*(list).items) *item = (list).items; item && item < (list).items + (list).count; item++)

void *arena_grow(Arena *arena, const void *items, size_t count, size_t *capacity, size_t item_bytes);

#endif
