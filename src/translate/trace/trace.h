/* The trace of a launch: the accesses and sync operations of some of its blocks, as a traced kernel records them. A
 * block's threads take turns, so its records are in the order in which things happened. library/trace.cl is the
 * kernel's side of these structs. */
#ifndef LATHE_TRANSLATE_TRACE_TRACE_H
#define LATHE_TRANSLATE_TRACE_TRACE_H

#include "ptx/ptx.h"

enum { MAX_TRACED_THREADS = 1024, MAX_TRACE_SITES = 1 << 21 };

typedef enum {
    SITE_LOAD,
    SITE_STORE,
    SITE_ATOMIC,
    SITE_FENCE,
    SITE_BARRIER,   /* one record for the whole block */
    SITE_ALL_WARPS, /* one record for a warp operation that every lane of the block takes part in */
    SITE_WARP,      /* one record as each lane arrives at a warp operation */
} TraceSiteKind;

/* An instruction that makes records. A generic access has a site for each space. */
typedef struct {
    TraceSiteKind kind;
    SourceLoc loc;
    unsigned position; /* in the kernel's code */
    PtxSpace space;    /* PTX_GLOBAL or PTX_SHARED */
    unsigned size_bytes;

    bool is_volatile;
    bool acquires;  /* the thread may learn here that another has finished something */
    bool has_fence; /* of its own, as st.release has */
    bool is_shuffle;
    bool is_idempotent;   /* an atomic that code may well try to spare by a plain load first, such as atomicMax */
    bool is_only_tested;  /* a load whose value goes into comparisons and nowhere else */
    bool is_speculative;  /* a load that the compiler may have taken out of a condition */
    bool stores_constant; /* the same value in all threads of a launch */
} TraceSite;

typedef LIST(TraceSite) TraceSites;

typedef struct {
    uint64_t address; /* within its space; for SITE_WARP, the mask */
    uint32_t value;   /* a digest of what a store wrote; for a shuffle, the lane that it reads */
    uint32_t thread : 10, site : 21;
    uint32_t is_silent : 1; /* a store left the bytes as they were */
} TraceRecord;

/* When its room runs short, a block records only each thread's first access at each site, and then nothing. */
typedef struct {
    uint32_t place[3];
    uint32_t first, capacity, count; /* of the launch's records */
    uint32_t first_lost_store;       /* `count` when a store to shared memory was first left out, or UINT32_MAX */
    uint16_t has_lost_records, has_lost_signals; /* signals are atomics, volatile accesses and fences */
} TracedBlock;

/* A traced kernel's last argument is this, a TracedBlock for each work-group, and the records. */
typedef struct {
    uint32_t grid[3];
    uint32_t shared_fill;       /* each word of shared memory starts as this */
    uint32_t absent_lane_value; /* what a shuffle reads from a lane that takes no part */
    uint32_t padding[3];
} TraceHeader;

typedef struct {
    TraceSites sites;
    uint32_t block[3];
    size_t shared_bytes; /* static and dynamic */
    bool has_signals;    /* the kernel has fences, or waits in a loop for another thread */
    bool polls_global_memory;

    const TracedBlock *blocks; /* in the order of their records */
    size_t block_count;
    const TraceRecord *records;
} LaunchTrace;

#endif
