#include "explain/count/traffic.h"

#include <math.h>

#include "explain/count/patterns.h"

enum { NEW_PAGE_WORK = 20 };

static void add_units(Traffic *traffic, const Pattern *pattern, unsigned units, unsigned least_units) {
    traffic->units += units;
    traffic->least_units += least_units;

    bool is_first = !traffic->worst.lanes;
    if (is_first || units + traffic->worst_least_units > traffic->worst_units + least_units) {
        traffic->worst = *pattern;
        traffic->worst_units = units;
        traffic->worst_least_units = least_units;
    }
}

/* For integers on one address, the compiler adds up the warp's values first, and makes one atomic of them. */
static bool is_aggregated(const Site *site, unsigned repeats, unsigned count) {
    return repeats == count && !ptx_is_real(site->operation.type) && site->operation.inner > OP_MOVE;
}

/* Global memory */

static void mark_atomics(Machine *machine, Traffic *traffic, uint64_t offset_bytes, unsigned turns) {
    Page *page = region_page(machine->arena, traffic->region, offset_bytes);
    if (!page->atomics)
        page->atomics = NEW_ARRAY(machine->arena, AtomicMark, PAGE_BYTES / SECTOR_BYTES);

    AtomicMark *mark = &page->atomics[offset_bytes % PAGE_BYTES / SECTOR_BYTES];
    uint32_t block = (uint32_t)machine->counts->sampled_blocks;
    if (!mark->count)
        mark->first_block = block;
    mark->count += turns;

    double *busiest = mark->first_block == block ? &traffic->busiest_in_block : &traffic->busiest;
    *busiest = fmax(*busiest, mark->count);
}

/* Returns whether the sector is new to the block. */
static bool mark_sector(Machine *machine, Region *region, bool is_store, uint64_t offset_bytes, uint32_t bytes) {
    Page *page = region_page(machine->arena, region, offset_bytes);
    if (!page->marks[is_store]) {
        page->marks[is_store] = NEW_ARRAY(machine->arena, SectorMark, PAGE_BYTES / SECTOR_BYTES);
        machine->work += NEW_PAGE_WORK;
    }

    SectorMark *mark = &page->marks[is_store][offset_bytes % PAGE_BYTES / SECTOR_BYTES];
    RegionUse *use = &region->uses[is_store];
    uint32_t block = (uint32_t)machine->counts->sampled_blocks;
    bool is_new = mark->block != block;
    if (is_new) {
        /* What a block reads back of its own stores comes from a cache. */
        const SectorMark *stored = page->marks[true] ? page->marks[true] + (mark - page->marks[is_store]) : NULL;
        bool is_read_back = stored && stored->block == block;
        use->block_sectors++;
        use->sample_sectors += !mark->block && !is_read_back;
        *mark = (SectorMark){0, block};

        extent_add(&use->extent, offset_bytes, offset_bytes + SECTOR_BYTES);
        if (block <= FOLLOWED_BLOCKS)
            extent_add(&use->of_block[block - 1], offset_bytes, offset_bytes + SECTOR_BYTES);
    }

    if (bytes & ~mark->bytes)
        use->block_bytes += __builtin_popcount(bytes & ~mark->bytes);
    mark->bytes |= bytes;
    return is_new;
}

/* The addresses lie in one sector. Returns how many bytes of it they use. */
static unsigned count_sector(Warp *warp, Site *site, const uint64_t *addresses, unsigned count, unsigned size_bytes) {
    Machine *machine = warp->machine;
    Traffic *traffic = site->traffic[PTX_GLOBAL];
    bool is_store = site->operation.is_store;
    uint32_t bytes = 0;
    unsigned used_bytes = 0;
    for (unsigned i = 0; i < count; i++) {
        bytes |= (uint32_t)(low_bits(size_bytes) << addresses[i] % SECTOR_BYTES);
        used_bytes += i == 0 || addresses[i] != addresses[i - 1] ? size_bytes : 0;
    }

    Region *region = traffic->region;
    if (!region_holds(region, addresses[0]))
        region = find_region(machine->counts->regions, addresses[0]);
    if (!region_holds(region, addresses[count - 1] + size_bytes - 1)) {
        const Site **stray = is_store ? &machine->counts->stray_store : &machine->counts->stray_load;
        *stray = *stray ? *stray : site;
        return used_bytes;
    }

    traffic->region = region;
    region->uses[is_store].lane_bytes += count * size_bytes;
    region->lost_stores |= is_store && !site->is_needed;

    bool is_new = mark_sector(machine, region, is_store, addresses[0] - region->address, bytes);
    traffic->new_sectors += is_new;
    if ((is_new || is_store) && site->round > warp->missed_round) {
        warp->missed_round = site->round;
        warp->misses++;
    }
    return used_bytes;
}

static void count_atomics(Machine *machine, Site *site, const uint64_t *sorted, unsigned count) {
    Traffic *traffic = site->traffic[PTX_GLOBAL];
    unsigned repeats = most_repeats(sorted, count);
    bool is_one = is_aggregated(site, repeats, count);
    traffic->repeats += is_one ? 1 : repeats;

    for (unsigned first = 0, end = 1; first < count; first = end++) {
        while (end < count && sorted[end] / SECTOR_BYTES == sorted[first] / SECTOR_BYTES)
            end++;
        if (region_holds(traffic->region, sorted[first]))
            mark_atomics(machine, traffic, sorted[first] - traffic->region->address,
                         is_one ? 1 : most_repeats(sorted + first, end - first));
    }
}

static void count_global(Warp *warp, Site *site, const Pattern *pattern) {
    Traffic *traffic = site->traffic[PTX_GLOBAL];
    uint64_t sorted[LANES];
    unsigned count = sorted_addresses(pattern, sorted), sectors = 0, lines = 0, used_bytes = 0;

    for (unsigned first = 0, end = 1; first < count; first = end++) {
        while (end < count && sorted[end] / SECTOR_BYTES == sorted[first] / SECTOR_BYTES)
            end++;
        sectors++;
        lines += first == 0 || sorted[first] / LINE_BYTES != sorted[first - 1] / LINE_BYTES;
        used_bytes += count_sector(warp, site, sorted + first, end - first, pattern->size_bytes);
    }

    traffic->lines += lines;
    add_units(traffic, pattern, sectors, CEIL_DIV(used_bytes, SECTOR_BYTES));
    warp->machine->work += sectors / 8;
    if (site->operation.opcode == OP_ATOMIC)
        count_atomics(warp->machine, site, sorted, count);
}

/* The other spaces */

/* Loads are not looked at, since a compiler may take one out of its condition. */
static void find_stray_shared_store(Machine *machine, const Site *site, const Pattern *pattern) {
    LANES_EACH (lane, site->operation.is_store && !machine->counts->stray_shared_store ? pattern->lanes : 0)
        if (pattern->addresses[lane] >= machine->shared_bytes)
            machine->counts->stray_shared_store = site;
}

static void count_shared(Machine *machine, Site *site, const Pattern *pattern) {
    Traffic *traffic = site->traffic[PTX_SHARED];
    BankCycles cycles = bank_cycles(pattern, site->operation.opcode);
    find_stray_shared_store(machine, site, pattern);

    if (site->operation.opcode == OP_ATOMIC) {
        uint64_t sorted[LANES];
        unsigned count = sorted_addresses(pattern, sorted), repeats = most_repeats(sorted, count);

        /* The hardware counts the lanes that add 1 to one word, and adds that. */
        const PtxOperand *addend = ptx_operand(site->instruction, site->instruction->count - 1);
        bool counts_lanes = site->operation.inner == OP_ADD && addend->kind == PTX_INTEGER && addend->value == 1;
        if (counts_lanes || is_aggregated(site, repeats, count)) {
            cycles = bank_cycles(pattern, OP_STORE);
            repeats = 1;
        }
        traffic->repeats += repeats;
    }
    add_units(traffic, pattern, cycles.cycles, cycles.least_cycles);
}

/* Constant memory serves one address at a time. So does local memory, in effect: the lanes' words are interleaved, so
 * lanes at one offset share a line, and each other offset takes another. */
static void count_by_address(Traffic *traffic, const Pattern *pattern, unsigned units_for_each) {
    uint64_t sorted[LANES];
    unsigned count = sorted_addresses(pattern, sorted), offsets = 1;
    for (unsigned i = 1; i < count; i++)
        offsets += sorted[i] / BANK_BYTES != sorted[i - 1] / BANK_BYTES;

    add_units(traffic, pattern, offsets * units_for_each, units_for_each);
}

void count_access(Warp *warp, Site *site, PtxSpace space, const Pattern *pattern) {
    if (!pattern->lanes || !pattern->size_bytes)
        return;
    if (!site->traffic[space])
        site->traffic[space] = NEW(warp->machine->arena, Traffic);

    site->traffic[space]->requests++;
    site->traffic[space]->lanes += __builtin_popcount(pattern->lanes);
    warp->machine->work++;

    if (space == PTX_GLOBAL)
        count_global(warp, site, pattern);
    else if (space == PTX_SHARED)
        count_shared(warp->machine, site, pattern);
    else
        count_by_address(site->traffic[space], pattern,
                         space == PTX_LOCAL ? CEIL_DIV(pattern->size_bytes, BANK_BYTES) : 1);
}
