/* A configuration as one number, and the few things that every search does with such numbers. */
#ifndef LATHE_TUNE_SPACE_POINTS_H
#define LATHE_TUNE_SPACE_POINTS_H

#include <stdint.h>

#include "base/arena.h"
#include "base/scramble.h"

/* Its digits, in a mixed radix, are the places of the parameters' values. So 0 has every parameter's first value. */
typedef uint64_t Point;
typedef LIST(Point) Points;

/* Zeroed, it is empty. */
typedef struct {
    struct PointSlot *slots;
    size_t count, capacity;
} PointMap;

/* 0 where the point is absent, so that a value must not be 0. */
size_t point_map_get(const PointMap *map, Point point);
void point_map_put(Arena *arena, PointMap *map, Point point, size_t value);

/* A seeded generator. */
typedef struct {
    uint64_t state;
} Dice;

static inline uint64_t dice_below(Dice *dice, uint64_t limit) {
    return next_random(&dice->state) % limit;
}

#endif
