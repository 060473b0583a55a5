#include "explain/count/region.h"

Region *find_region(Regions regions, uint64_t address) {
    LIST_EACH (region, regions)
        if (region_holds(region, address))
            return region;
    return NULL;
}

Page *region_page(Arena *arena, Region *region, uint64_t offset_bytes) {
    if (!region->pages)
        region->pages = NEW_ARRAY(arena, Page, CEIL_DIV(region->size_bytes, PAGE_BYTES));
    return &region->pages[offset_bytes / PAGE_BYTES];
}

bool fetch_page(Arena *arena, Region *region, uint64_t offset_bytes, Error *err) {
    enum { WIDEST_ACCESS_BYTES = 32 }; /* which a misaligned access may run over the end */
    uint64_t first = offset_bytes / PAGE_BYTES * PAGE_BYTES;
    Page *page = region_page(arena, region, offset_bytes);

    page->bytes = arena_alloc(arena, PAGE_BYTES + WIDEST_ACCESS_BYTES);
    return region->read(region->context, first, page->bytes, MIN(region->size_bytes - first, PAGE_BYTES), err);
}

void extent_add(Extent *extent, uint64_t first, uint64_t end) {
    extent->first = extent->end ? MIN(extent->first, first) : first;
    extent->end = MAX(extent->end, end);
}
