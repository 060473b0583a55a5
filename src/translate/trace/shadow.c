#include "translate/trace/shadow.h"

#include <stdlib.h>
#include <string.h>

#include "base/scramble.h"

enum { MAX_GRANULE_SHIFT = 4, PAGE_SHIFT = 12, PAGE_FILTER_SIZE = 1 << 16, RUN_GRANULES = 64, PROBE_STEP = 4099 };

typedef struct {
    uint64_t key; /* the granule plus one */
    ShadowCell cell;
} GlobalCell;

struct Shadow {
    unsigned granule_shifts[PTX_SPACE_COUNT];
    ShadowCell *shared;
    size_t shared_count;

    /* An open hash table of the granules that are written. Most loads read inputs, and the filter turns those away. */
    GlobalCell *global;
    size_t global_mask;
    bool may_write_page[PAGE_FILTER_SIZE];
};

unsigned shadow_granule_bytes(const Shadow *shadow, PtxSpace space) {
    return 1U << shadow->granule_shifts[space];
}

/* Runs of neighbouring granules stay neighbours in the table, which keeps it in the cache. */
static GlobalCell *probe(const Shadow *shadow, uint64_t address) {
    uint64_t granule = address >> shadow->granule_shifts[PTX_GLOBAL];
    for (size_t slot = scramble(granule / RUN_GRANULES) + granule % RUN_GRANULES;; slot += PROBE_STEP) {
        GlobalCell *entry = &shadow->global[slot & shadow->global_mask];
        if (!entry->key || entry->key == granule + 1)
            return entry;
    }
}

typedef LIST(const TraceRecord *) Writes;

static Writes find_global_writes(Arena *arena, const LaunchTrace *trace) {
    Writes writes = {0};
    for (const TracedBlock *block = trace->blocks; block < trace->blocks + trace->block_count; block++)
        for (uint32_t i = 0; i < block->count; i++) {
            const TraceRecord *record = &trace->records[block->first + i];
            const TraceSite *site = &trace->sites.items[record->site];
            if (site->space == PTX_GLOBAL && site->kind != SITE_LOAD)
                LIST_PUSH(arena, writes, record);
        }
    return writes;
}

static void enter_write(Shadow *shadow, uint64_t first, unsigned size_bytes) {
    unsigned shift = shadow->granule_shifts[PTX_GLOBAL];
    for (unsigned offset = 0; offset < size_bytes; offset += 1U << shift) {
        uint64_t address = first + offset;
        probe(shadow, address)->key = (address >> shift) + 1;
        shadow->may_write_page[(address >> PAGE_SHIFT) % PAGE_FILTER_SIZE] = true;
    }
}

Shadow *shadow_new(Arena *arena, const LaunchTrace *trace, Error *err) {
    Shadow *shadow = NEW(arena, Shadow);
    unsigned *shifts = shadow->granule_shifts;
    shifts[PTX_GLOBAL] = shifts[PTX_SHARED] = MAX_GRANULE_SHIFT;
    LIST_EACH (site, trace->sites)
        if (site->size_bytes)
            shifts[site->space] = MIN(shifts[site->space], (unsigned)__builtin_ctz(site->size_bytes));

    shadow->shared_count = (trace->shared_bytes >> shifts[PTX_SHARED]) + 1;
    shadow->shared = NEW_ARRAY(arena, ShadowCell, shadow->shared_count);

    Writes writes = find_global_writes(arena, trace);
    size_t slots = RUN_GRANULES, written = 0;
    LIST_EACH (write, writes)
        written += trace->sites.items[(*write)->site].size_bytes >> shifts[PTX_GLOBAL];
    while (slots < written + written / 2)
        slots *= 2;
    shadow->global_mask = slots - 1;
    shadow->global = calloc(slots, sizeof *shadow->global);
    if (!shadow->global) {
        fail(err, STATUS_LAUNCH_FAILED, "too little host memory to look for races");
        return NULL;
    }

    arena_defer(arena, free, shadow->global);
    LIST_EACH (write, writes)
        enter_write(shadow, (*write)->address, trace->sites.items[(*write)->site].size_bytes);
    return shadow;
}

ShadowCell *shadow_cell(Shadow *shadow, PtxSpace space, uint64_t address) {
    if (space == PTX_SHARED)
        return &shadow->shared[address >> shadow->granule_shifts[PTX_SHARED]];
    if (!shadow->may_write_page[(address >> PAGE_SHIFT) % PAGE_FILTER_SIZE])
        return NULL;

    GlobalCell *entry = probe(shadow, address);
    return entry->key ? &entry->cell : NULL;
}

void shadow_clear_shared(Shadow *shadow) {
    memset(shadow->shared, 0, shadow->shared_count * sizeof *shadow->shared);
}
