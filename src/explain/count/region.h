/* Global memory, as the sampled blocks see it. A page is fetched when a value in it is first needed, and what the
 * blocks store stays in that copy, so the case's buffers are never changed. */
#ifndef LATHE_EXPLAIN_COUNT_REGION_H
#define LATHE_EXPLAIN_COUNT_REGION_H

#include "base/text.h"

enum { PAGE_BYTES = 16 << 10, FOLLOWED_BLOCKS = 4 };

typedef struct {
    uint64_t first, end; /* offsets in bytes; `end` is 0 for none */
} Extent;

/* What the blocks loaded from a region, or stored to it. */
typedef struct {
    double lane_bytes;
    double block_sectors, block_bytes; /* each counted once for each block that touched it */
    double sample_sectors;             /* each counted once, and none that a block only read back */
    Extent extent, of_block[FOLLOWED_BLOCKS];
} RegionUse;

typedef struct {
    uint32_t bytes; /* a bit for each that `block` has touched */
    uint32_t block; /* the last to touch the sector, counted from 1 */
} SectorMark;

typedef struct {
    uint32_t count, first_block;
} AtomicMark;

typedef struct {
    char *bytes;
    SectorMark *marks[2]; /* of loads and of stores */
    AtomicMark *atomics;
} Page;

/* A buffer, or a variable of the module. */
typedef struct Region {
    const char *name;
    const char *symbol; /* of a variable, or NULL */
    uint64_t address, size_bytes;
    /* Fills in what it holds before the launch. The bytes start as zeros. */
    bool (*read)(void *context, uint64_t offset_bytes, char *bytes, size_t size_bytes, Error *err);
    void *context;

    RegionUse uses[2]; /* loads and stores */
    bool is_followed;  /* an address or a branch depends on what it holds */
    bool lost_stores;  /* it was stored to without the values being worked out */
    Page *pages;
} Region;

typedef LIST(Region) Regions;

static inline bool region_holds(const Region *region, uint64_t address) {
    return region && address - region->address < region->size_bytes;
}

/* NULL for an address that lies in none. */
Region *find_region(Regions regions, uint64_t address);
Page *region_page(Arena *arena, Region *region, uint64_t offset_bytes);
bool fetch_page(Arena *arena, Region *region, uint64_t offset_bytes, Error *err);
void extent_add(Extent *extent, uint64_t first, uint64_t end);

#endif
