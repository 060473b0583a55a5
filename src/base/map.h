/* A hash table from strings to pointers, in an arena; zeroed, it is empty. Keys are borrowed. */
#ifndef LATHE_BASE_MAP_H
#define LATHE_BASE_MAP_H

#include "base/arena.h"

typedef struct {
    struct MapSlot *slots;
    size_t count, capacity;
} Map;

void *map_get(const Map *map, const char *key); /* NULL when absent */
void map_put(Arena *arena, Map *map, const char *key, void *value);

#endif
