#include "base/map.h"

#include <string.h>
#include <xxhash.h>

struct MapSlot {
    const char *key;
    void *value;
};

static struct MapSlot *find_slot(const Map *map, const char *key) {
    for (size_t i = XXH3_64bits(key, strlen(key));; i++) {
        struct MapSlot *slot = &map->slots[i & (map->capacity - 1)];
        if (!slot->key || strcmp(slot->key, key) == 0)
            return slot;
    }
}

void *map_get(const Map *map, const char *key) {
    return map->count ? find_slot(map, key)->value : NULL;
}

void map_put(Arena *arena, Map *map, const char *key, void *value) {
    if (2 * (map->count + 1) > map->capacity) {
        Map old = *map;
        map->capacity = MAX(16, 2 * old.capacity);
        map->slots = NEW_ARRAY(arena, struct MapSlot, map->capacity);
        for (size_t i = 0; i < old.capacity; i++)
            if (old.slots[i].key)
                *find_slot(map, old.slots[i].key) = old.slots[i];
    }

    struct MapSlot *slot = find_slot(map, key);
    map->count += !slot->key;
    *slot = (struct MapSlot){key, value};
}
