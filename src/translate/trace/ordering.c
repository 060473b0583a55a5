#include "translate/trace/ordering.h"

#include <string.h>

enum { LANES = 32, MAX_WARPS = MAX_TRACED_THREADS / LANES };

/* Each time is a bound: the records below it are covered. */
typedef struct {
    uint32_t known[LANES]; /* of each lane of its warp, by warp operations that only some lanes took part in */
    uint32_t released, acquired;
    uint32_t arrival; /* its record at the warp operation where it waits */
} ThreadClock;

typedef struct {
    uint32_t known;   /* of all its lanes */
    uint32_t waiting; /* lanes */
} WarpClock;

typedef struct {
    uint32_t released;      /* its last fence that a signal follows */
    uint32_t signalled;     /* just past its last signal */
    uint32_t first_acquire; /* UINT32_MAX if there is none */
} BlockSignals;

struct Ordering {
    const LaunchTrace *trace;
    AbsentLaneHandler *on_absent_lane;
    void *context;
    bool has_acquires;
    BlockSignals *signals; /* by block */

    /* Times only grow, so nothing needs clearing between blocks. */
    size_t block;
    uint32_t known_to_block, known_to_all_warps;
    WarpClock warps[MAX_WARPS];
    ThreadClock threads[MAX_TRACED_THREADS];
};

size_t trace_block_holding(const LaunchTrace *trace, uint32_t record) {
    size_t low = 0, high = trace->block_count;
    while (high - low > 1) {
        size_t middle = (low + high) / 2;
        if (trace->blocks[middle].first <= record)
            low = middle;
        else
            high = middle;
    }
    return low;
}

static const TraceSite *site_of(const LaunchTrace *trace, uint32_t record) {
    return &trace->sites.items[trace->records[record].site];
}

/* Signals */

/* In a kernel that neither fences nor waits, `volatile` only keeps a warp's lanes in step. */
static bool acquires(const LaunchTrace *trace, const TraceSite *site) {
    return site->acquires && (site->kind == SITE_ATOMIC || trace->has_signals);
}

static bool releases(const LaunchTrace *trace, const TraceSite *site) {
    return site->kind == SITE_ATOMIC || (site->kind == SITE_STORE && site->is_volatile && trace->has_signals);
}

static BlockSignals find_signals(const LaunchTrace *trace, const TracedBlock *block) {
    BlockSignals signals = {.first_acquire = UINT32_MAX};
    uint32_t fence = 0;

    for (uint32_t record = block->first; record < block->first + block->count; record++) {
        const TraceSite *site = site_of(trace, record);
        if (site->kind == SITE_FENCE || site->has_fence)
            fence = record;
        if (site->space == PTX_GLOBAL && releases(trace, site)) {
            signals.released = fence;
            signals.signalled = record + 1;
        }
        if (site->space == PTX_GLOBAL && acquires(trace, site))
            signals.first_acquire = MIN(signals.first_acquire, record);
    }

    if (block->has_lost_signals)
        signals.signalled = UINT32_MAX;
    if (block->has_lost_signals && trace->has_signals)
        signals.released = UINT32_MAX;
    return signals;
}

Ordering *ordering_new(Arena *arena, const LaunchTrace *trace, AbsentLaneHandler *on_absent_lane, void *context) {
    Ordering *ordering = NEW(arena, Ordering);
    ordering->trace = trace;
    ordering->on_absent_lane = on_absent_lane;
    ordering->context = context;
    LIST_EACH (site, trace->sites)
        ordering->has_acquires |= acquires(trace, site);

    ordering->signals = NEW_ARRAY(arena, BlockSignals, trace->block_count);
    for (size_t i = 0; i < trace->block_count && ordering->has_acquires; i++)
        ordering->signals[i] = find_signals(trace, &trace->blocks[i]);
    return ordering;
}

/* Warp operations */

/* The lanes that wait with the same mask as this one. */
static uint32_t group_of(const Ordering *ordering, unsigned thread) {
    const TraceRecord *records = ordering->trace->records;
    const ThreadClock *lanes = &ordering->threads[thread / LANES * LANES];
    uint32_t waiting = ordering->warps[thread / LANES].waiting, group = 0;
    uint64_t mask = records[lanes[thread % LANES].arrival].address;

    for (unsigned lane = 0; lane < LANES; lane++)
        if (waiting >> lane & 1 && records[lanes[lane].arrival].address == mask)
            group |= 1U << lane;
    return group;
}

static void merge_clocks(ThreadClock *lanes, uint32_t group, uint32_t now) {
    uint32_t merged[LANES] = {0};
    for (unsigned lane = 0; lane < LANES; lane++) {
        if (!(group >> lane & 1))
            continue;
        for (unsigned other = 0; other < LANES; other++)
            merged[other] = MAX(merged[other], lanes[lane].known[other]);
        merged[lane] = now;
    }

    for (unsigned lane = 0; lane < LANES; lane++)
        if (group >> lane & 1)
            memcpy(lanes[lane].known, merged, sizeof merged);
}

/* The first lane to go on shows that its whole group has been let go, and that none of them has done anything since. */
static void release_group(Ordering *ordering, unsigned thread, uint32_t now) {
    WarpClock *warp = &ordering->warps[thread / LANES];
    ThreadClock *lanes = &ordering->threads[thread / LANES * LANES];
    uint32_t group = group_of(ordering, thread);
    warp->waiting &= ~group;

    for (unsigned lane = 0; lane < LANES; lane++) {
        uint32_t arrival = lanes[lane].arrival;
        if (group >> lane & 1 && site_of(ordering->trace, arrival)->is_shuffle &&
            !(group >> ordering->trace->records[arrival].value % LANES & 1))
            ordering->on_absent_lane(ordering->context, arrival);
    }

    if (group == UINT32_MAX)
        warp->known = now;
    else
        merge_clocks(lanes, group, now);
}

static void release_all_groups(Ordering *ordering, uint32_t now) {
    for (unsigned warp = 0; warp < MAX_WARPS; warp++)
        while (ordering->warps[warp].waiting)
            release_group(ordering, warp * LANES + __builtin_ctz(ordering->warps[warp].waiting), now);
}

/* The walk */

void ordering_start_block(Ordering *ordering, size_t block) {
    ordering->block = block;
    ordering->known_to_block = ordering->trace->blocks[block].first;
}

void ordering_announce(Ordering *ordering, uint32_t record) {
    unsigned thread = ordering->trace->records[record].thread;
    TraceSiteKind kind = site_of(ordering->trace, record)->kind;

    if (kind == SITE_BARRIER || kind == SITE_ALL_WARPS)
        release_all_groups(ordering, record);
    else if (ordering->warps[thread / LANES].waiting >> thread % LANES & 1)
        release_group(ordering, thread, record);
}

void ordering_apply(Ordering *ordering, uint32_t record) {
    unsigned thread = ordering->trace->records[record].thread;
    const TraceSite *site = site_of(ordering->trace, record);

    if (site->kind == SITE_BARRIER) {
        ordering->known_to_block = record;
    } else if (site->kind == SITE_ALL_WARPS) {
        ordering->known_to_all_warps = record;
    } else if (site->kind == SITE_WARP) {
        ordering->threads[thread].arrival = record;
        ordering->warps[thread / LANES].waiting |= 1U << thread % LANES;
    }

    if (releases(ordering->trace, site))
        ordering->threads[thread].released = record;
    if (acquires(ordering->trace, site))
        ordering->threads[thread].acquired = record;
}

void ordering_end_block(Ordering *ordering) {
    const TracedBlock *block = &ordering->trace->blocks[ordering->block];

    /* Where the trace breaks off, the rest of a group may simply not have been recorded. */
    for (unsigned warp = 0; warp < MAX_WARPS && block->count == block->capacity; warp++)
        ordering->warps[warp].waiting = 0;
    release_all_groups(ordering, block->first + block->count);
}

/* Questions */

/* Whether a thread has seen what a lane of its own warp did at this time. */
static bool has_seen(const Ordering *ordering, unsigned thread, unsigned other, uint32_t time) {
    if (thread == other || time < ordering->known_to_all_warps || time < ordering->warps[thread / LANES].known)
        return true;
    return time < ordering->threads[thread].known[other % LANES];
}

/* One lane may signal for its warp, after a warp operation, and one may wait for it. */
static bool is_signalled_within_block(const Ordering *ordering, uint32_t earlier, unsigned from, unsigned to) {
    if (ordering->trace->blocks[ordering->block].has_lost_signals)
        return true;

    bool was_released = false, was_acquired = false;
    for (unsigned lane = 0; lane < LANES; lane++) {
        unsigned sender = from / LANES * LANES + lane, receiver = to / LANES * LANES + lane;
        was_released |= ordering->threads[sender].released > earlier && has_seen(ordering, sender, from, earlier);
        was_acquired |= ordering->threads[receiver].acquired > earlier && has_seen(ordering, to, receiver, earlier);
    }
    return was_released && was_acquired;
}

/* Only a plain store needs a fence to be done before its block's next signal. An atomic may be that signal itself. */
static bool is_signalled_between_blocks(const Ordering *ordering, uint32_t first, uint32_t second) {
    const LaunchTrace *trace = ordering->trace;
    const BlockSignals *sender = &ordering->signals[trace_block_holding(trace, first)];
    const BlockSignals *receiver = &ordering->signals[trace_block_holding(trace, second)];
    const TraceSite *site = site_of(trace, first);

    bool needs_fence = site->kind == SITE_STORE && !site->is_volatile;
    return first < (needs_fence ? sender->released : sender->signalled) && receiver->first_acquire < second;
}

bool ordering_orders(const Ordering *ordering, uint32_t earlier, uint32_t record) {
    const LaunchTrace *trace = ordering->trace;
    if (earlier < trace->blocks[ordering->block].first) {
        if (!ordering->has_acquires)
            return false;
        /* Blocks are not walked in the order in which they ran. */
        return is_signalled_between_blocks(ordering, earlier, record) ||
               is_signalled_between_blocks(ordering, record, earlier);
    }
    if (earlier < ordering->known_to_block)
        return true;

    unsigned from = trace->records[earlier].thread, to = trace->records[record].thread;
    if (from / LANES == to / LANES && has_seen(ordering, to, from, earlier))
        return true;
    return ordering->has_acquires && is_signalled_within_block(ordering, earlier, from, to);
}
