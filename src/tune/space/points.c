#include "tune/space/points.h"

struct PointSlot {
    Point point;
    size_t value;
};

static struct PointSlot *find_slot(const PointMap *map, Point point) {
    size_t at = scramble(point) & (map->capacity - 1);
    while (map->slots[at].value && map->slots[at].point != point)
        at = (at + 1) & (map->capacity - 1);
    return &map->slots[at];
}

size_t point_map_get(const PointMap *map, Point point) {
    return map->capacity ? find_slot(map, point)->value : 0;
}

void point_map_put(Arena *arena, PointMap *map, Point point, size_t value) {
    if (2 * map->count >= map->capacity) {
        PointMap larger = {.count = map->count, .capacity = MAX(64, 2 * map->capacity)};
        larger.slots = NEW_ARRAY(arena, struct PointSlot, larger.capacity);
        for (size_t i = 0; i < map->capacity; i++)
            if (map->slots[i].value)
                *find_slot(&larger, map->slots[i].point) = map->slots[i];
        *map = larger;
    }

    struct PointSlot *slot = find_slot(map, point);
    map->count += !slot->value;
    *slot = (struct PointSlot){point, value};
}
