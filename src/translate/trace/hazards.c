/* Walks a trace once. Each access is held against the few earlier ones that shadow memory remembers for its bytes. */
#include "translate/trace/hazards.h"

#include <string.h>

#include "translate/trace/ordering.h"
#include "translate/trace/shadow.h"

enum { LANES = 32, MAX_OF_A_KIND = 6 };

typedef struct {
    Arena *arena;
    const LaunchTrace *trace;
    Hazards *hazards;
    Ordering *ordering;
    Shadow *shadow;
    unsigned granule_bytes[PTX_SPACE_COUNT];

    size_t block;
    uint32_t first, barrier; /* records: the block's first, and its latest barrier */
    bool has_waiting_lanes;  /* some may have arrived at a warp operation since that barrier */
} Walk;

static const TraceSite *site_of(const Walk *walk, uint32_t record) {
    return &walk->trace->sites.items[walk->trace->records[record].site];
}

static bool is_in_this_block(const Walk *walk, uint32_t record) {
    return record >= walk->first;
}

/* Most pairs are settled by this, without a question to the Ordering. */
static bool is_behind_barrier(const Walk *walk, uint32_t record) {
    return is_in_this_block(walk, record) && record < walk->barrier;
}

static unsigned thread_of(const Walk *walk, uint32_t record) {
    return walk->trace->records[record].thread;
}

/* Reports */

static HazardParty party_of(const Walk *walk, uint32_t record) {
    const uint32_t *shape = walk->trace->block;
    unsigned thread = thread_of(walk, record);
    HazardParty party = {.site = *site_of(walk, record),
                         .thread = {thread % shape[0], thread / shape[0] % shape[1], thread / shape[0] / shape[1]},
                         .warp = thread / LANES};
    memcpy(party.block, walk->trace->blocks[trace_block_holding(walk->trace, record)].place, sizeof party.block);
    return party;
}

static bool is_same_line(const TraceSite *a, const TraceSite *b) {
    return a->loc.line == b->loc.line && a->loc.file == b->loc.file;
}

static bool has_these_lines(const Hazard *hazard, const TraceSite *a, const TraceSite *b) {
    if (is_same_line(&hazard->party.site, a) && is_same_line(&hazard->other.site, b))
        return true;
    return is_same_line(&hazard->party.site, b) && is_same_line(&hazard->other.site, a);
}

/* `other` is `record` again for all but a race. */
static void report(Walk *walk, HazardKind kind, uint32_t record, uint32_t other) {
    unsigned count = 0;
    LIST_EACH (hazard, *walk->hazards) {
        count += hazard->kind == kind;
        if (hazard->kind == kind && has_these_lines(hazard, site_of(walk, record), site_of(walk, other))) {
            hazard->last_traced_block = walk->block;
            return;
        }
    }
    if (count == MAX_OF_A_KIND)
        return;

    const TraceRecord *facts = &walk->trace->records[record];
    Hazard hazard = {kind, party_of(walk, record), party_of(walk, other), facts->address, walk->trace->shared_bytes};
    hazard.lane = kind == HAZARD_ABSENT_LANE ? facts->value % LANES : facts->thread % LANES;
    hazard.traced_block = hazard.last_traced_block = walk->block;
    LIST_PUSH(walk->arena, *walk->hazards, hazard);
}

static void report_absent_lane(void *walk, uint32_t record) {
    report(walk, HAZARD_ABSENT_LANE, record, record);
}

/* Races */

/* Atomics and volatile accesses do not race with each other. But between warps of a kernel that neither fences nor
 * waits, `volatile` on shared memory makes up for no barrier. */
static bool are_both_strong(const Walk *walk, uint32_t earlier, uint32_t record) {
    const TraceSite *a = site_of(walk, earlier), *b = site_of(walk, record);
    if ((!a->is_volatile && a->kind != SITE_ATOMIC) || (!b->is_volatile && b->kind != SITE_ATOMIC))
        return false;
    if (a->kind == SITE_ATOMIC || b->kind == SITE_ATOMIC || a->space == PTX_GLOBAL || walk->trace->has_signals)
        return true;
    return thread_of(walk, earlier) / LANES == thread_of(walk, record) / LANES;
}

/* Idioms that are races by the letter, and give the same result in any order. */
static bool is_harmless_look(const TraceSite *load, const TraceSite *write) {
    if (load->kind != SITE_LOAD)
        return false;
    if (load->is_speculative)
        return true;

    /* if (x > *largest) atomicMax(largest, x), and the first look of a compare-and-swap loop */
    if (write->kind == SITE_ATOMIC)
        return write->is_idempotent && load->position < write->position;
    /* if (!visited[v]) visited[v] = true */
    return load->is_only_tested && write->stores_constant && (load->space == PTX_GLOBAL || load->is_volatile);
}

static void judge_pair(Walk *walk, uint32_t earlier, uint32_t record) {
    if (ordering_orders(walk->ordering, earlier, record) || are_both_strong(walk, earlier, record))
        return;

    const TraceSite *a = site_of(walk, earlier), *b = site_of(walk, record);
    if (!is_harmless_look(a, b) && !is_harmless_look(b, a))
        report(walk, HAZARD_RACE, record, earlier);
}

/* `remembered` is an entry of a ShadowCell. One of the two accesses writes. */
static inline void check_pair(Walk *walk, uint32_t remembered, uint32_t record) {
    if (remembered && !is_behind_barrier(walk, remembered - 1))
        judge_pair(walk, remembered - 1, record);
}

/* 0 for the same thread, then the same warp, the same block, and another block. */
static unsigned distance(const Walk *walk, uint32_t earlier, uint32_t record) {
    if (!is_in_this_block(walk, earlier))
        return 3;
    unsigned a = thread_of(walk, earlier), b = thread_of(walk, record);
    return (a != b) + (a / LANES != b / LANES);
}

static void visit_load(Walk *walk, ShadowCell *cell, uint32_t record) {
    /* Where many blocks store one value, a block can count on it only once it has stored it too. */
    if (!cell->is_rewritten || !is_in_this_block(walk, cell->store - 1))
        check_pair(walk, cell->changing_store, record);
    check_pair(walk, cell->atomic, record);

    /* The second place keeps the reader that is least likely to be ordered with whoever writes next. */
    uint32_t latest = cell->loads[0], kept = cell->loads[1];
    bool is_kept_useful = kept && !is_behind_barrier(walk, kept - 1);
    if (latest && (!is_kept_useful || distance(walk, latest - 1, record) >= distance(walk, kept - 1, record)))
        cell->loads[1] = latest;
    cell->loads[0] = record + 1;
}

static bool writes_same_bytes(const Walk *walk, uint32_t earlier, uint32_t record) {
    const TraceRecord *a = &walk->trace->records[earlier], *b = &walk->trace->records[record];
    if (a->address == b->address && site_of(walk, earlier)->size_bytes == site_of(walk, record)->size_bytes)
        return a->value == b->value;
    return a->is_silent || b->is_silent;
}

static void visit_store(Walk *walk, ShadowCell *cell, uint32_t record) {
    bool repeats_store = cell->store && writes_same_bytes(walk, cell->store - 1, record);
    if (!repeats_store)
        check_pair(walk, cell->store, record);
    check_pair(walk, cell->atomic, record);

    /* What shared memory holds before its first store is an accident. */
    bool had_value = cell->store || cell->atomic || site_of(walk, record)->space == PTX_GLOBAL;
    bool changes_nothing = had_value && walk->trace->records[record].is_silent;
    cell->is_rewritten = changes_nothing || (repeats_store && !is_in_this_block(walk, cell->store - 1));
    cell->store = record + 1;
    if (!cell->is_rewritten)
        cell->changing_store = cell->store;

    /* A store that repeats another would have changed what was loaded before both. */
    for (size_t i = 0; i < COUNT(cell->loads); i++)
        if (cell->loads[i] < cell->changing_store)
            check_pair(walk, cell->loads[i], record);
}

static void visit_atomic(Walk *walk, ShadowCell *cell, uint32_t record) {
    check_pair(walk, cell->store, record);
    for (size_t i = 0; i < COUNT(cell->loads); i++)
        check_pair(walk, cell->loads[i], record);
    cell->atomic = record + 1;
}

/* The walk */

static void visit_access(Walk *walk, uint32_t record, const TraceSite *site) {
    const LaunchTrace *trace = walk->trace;
    uint64_t address = trace->records[record].address;
    bool is_shared = site->space == PTX_SHARED;
    if (is_shared && (address >= trace->shared_bytes || site->size_bytes > trace->shared_bytes - address)) {
        if (!site->is_speculative)
            report(walk, HAZARD_OUTSIDE_SHARED, record, record);
        return;
    }
    if (address & (site->size_bytes - 1)) {
        report(walk, HAZARD_MISALIGNED, record, record);
        return;
    }

    const TracedBlock *block = &trace->blocks[walk->block];
    bool needs_value = is_shared && site->kind != SITE_STORE && record - block->first < block->first_lost_store;
    unsigned granule_bytes = walk->granule_bytes[site->space];
    for (unsigned offset = 0; offset < site->size_bytes; offset += granule_bytes) {
        ShadowCell *cell = shadow_cell(walk->shadow, site->space, address + offset);
        if (!cell)
            continue;
        if (needs_value && !cell->store && !cell->atomic)
            report(walk, HAZARD_UNWRITTEN_SHARED, record, record);

        if (site->kind == SITE_LOAD)
            visit_load(walk, cell, record);
        else if (site->kind == SITE_STORE)
            visit_store(walk, cell, record);
        else
            visit_atomic(walk, cell, record);
    }
}

static void visit_sync(Walk *walk, uint32_t record, const TraceSite *site) {
    const TraceRecord *facts = &walk->trace->records[record];
    if (site->kind == SITE_BARRIER) {
        walk->barrier = record;
        walk->has_waiting_lanes = false;
    } else if (site->kind == SITE_WARP) {
        walk->has_waiting_lanes = true;
        if (!(facts->address >> facts->thread % LANES & 1))
            report(walk, HAZARD_OWN_LANE_NOT_IN_MASK, record, record);
    }
}

static void walk_block(Walk *walk) {
    const TracedBlock *block = &walk->trace->blocks[walk->block];
    walk->first = walk->barrier = block->first;
    walk->has_waiting_lanes = false;
    shadow_clear_shared(walk->shadow);
    ordering_start_block(walk->ordering, walk->block);

    for (uint32_t record = block->first, end = record + block->count; record < end; record++) {
        const TraceSite *site = site_of(walk, record);
        if (walk->has_waiting_lanes)
            ordering_announce(walk->ordering, record);

        if (site->kind <= SITE_ATOMIC)
            visit_access(walk, record, site);
        else
            visit_sync(walk, record, site);

        if (site->kind > SITE_STORE || site->is_volatile)
            ordering_apply(walk->ordering, record);
    }
    ordering_end_block(walk->ordering);
}

bool find_hazards(Arena *arena, const LaunchTrace *trace, Hazards *hazards, Error *err) {
    Arena scratch = {0};
    *hazards = (Hazards){0};
    Walk walk = {arena, trace, hazards, .shadow = shadow_new(&scratch, trace, err)};
    walk.ordering = ordering_new(&scratch, trace, report_absent_lane, &walk);
    for (PtxSpace space = 0; walk.shadow && space < PTX_SPACE_COUNT; space++)
        walk.granule_bytes[space] = shadow_granule_bytes(walk.shadow, space);

    for (; walk.shadow && walk.block < trace->block_count; walk.block++)
        if (trace->blocks[walk.block].count)
            walk_block(&walk);

    arena_free(&scratch);
    return walk.shadow;
}
