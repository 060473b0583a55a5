/// Trace TraceHeader TracedBlock start_trace
/* These three match the host's, in trace/trace.h. */
typedef struct {
    ulong address;
    uint value, origin;
} TraceRecord;

typedef struct {
    uint place[3], first, capacity, count, first_lost_store;
    ushort has_lost_records, has_lost_signals;
} TracedBlock;

typedef struct {
    uint grid[3], shared_fill, absent_lane_value, padding[3];
} TraceHeader;

#define SITE_SHIFT 10
#define IS_SILENT (1u << 31)
enum { TRACE_WRITES_SHARED = 1, TRACE_SIGNALS = 2, TRACE_IS_WRONG = 4 };

typedef struct {
    __global TracedBlock *block;
    __global TraceRecord *records;
    __local uchar *shared;
    uint capacity, count, shared_bytes;
    uint count_at_barrier, count_at_warps, barrier_releases;

    /* The latest access, if it was recorded. `global_bytes` is null for one to shared memory. */
    __global TraceRecord *latest;
    __global uchar *global_bytes;
    uint size;

    uint used[THREADS], seen[THREADS][TRACE_SITES / 32 + 1];
} Trace;

__attribute__((noinline)) void start_trace(Trace *trace, __global TraceHeader *header, __global TracedBlock *block,
                                           uint block_count, __local uchar *shared, uint shared_bytes) {
    trace->block = block;
    trace->records = (__global TraceRecord *)((__global TracedBlock *)(header + 1) + block_count) + block->first;
    trace->shared = shared;
    trace->capacity = block->capacity;
    trace->shared_bytes = shared_bytes;
    trace->count = trace->count_at_barrier = trace->count_at_warps = trace->barrier_releases = 0;
    trace->latest = 0;

    uint fill = header->shared_fill;
#pragma nounroll
    for (uint i = 0; i < shared_bytes; i++)
        shared[i] = fill >> i % 4 * 8;

#pragma nounroll
    for (uint thread = 0; thread < THREADS && trace->capacity; thread++) {
        trace->used[thread] = 0;
        for (uint word = 0; word <= TRACE_SITES / 32; word++)
            trace->seen[thread][word] = 0;
    }
}

/// add_record trace_event
__global TraceRecord *add_record(Trace *trace, uint thread, uint site, ulong address, uint value) {
    if (trace->count == trace->capacity) {
        trace->block->has_lost_records = trace->block->has_lost_signals = 1;
        return 0;
    }

    __global TraceRecord *record = &trace->records[trace->count++];
    *record = (TraceRecord){address, value, site << SITE_SHIFT | thread};
    trace->block->count = trace->count;
    return record;
}

__attribute__((noinline)) void trace_event(Trace *trace, uint thread, uint site, ulong address, uint value) {
    add_record(trace, thread, site, address, value);
}

/// trace_access
/* A quarter of the room is free for all, and half is shared out among the threads. The rest is for each thread's first
 * access at each site, so that a long loop cannot hide the code after it. */
void trace_access(Trace *trace, uint thread, uint site, ulong address, uint flags) {
    trace->latest = 0;
    if (!trace->capacity)
        return;

    uint *seen = &trace->seen[thread][site / 32];
    bool is_first = !(*seen >> site % 32 & 1);
    bool has_room = trace->count < trace->capacity / 4 || trace->used[thread] < trace->capacity / 2 / THREADS;
    if (is_first || has_room || flags & TRACE_IS_WRONG) {
        *seen |= 1u << site % 32;
        trace->used[thread]++;
        trace->latest = add_record(trace, thread, site, address, 0);
        return;
    }

    __global TracedBlock *block = trace->block;
    block->has_lost_records = 1;
    if (flags & TRACE_SIGNALS)
        block->has_lost_signals = 1;
    if (flags & TRACE_WRITES_SHARED)
        block->first_lost_store = min(block->first_lost_store, trace->count);
}

/// digest_latest
/* The bytes that the latest access touches. */
__attribute__((noinline)) uint digest_latest(Trace *trace) {
    __local uchar *shared_bytes = trace->shared + trace->latest->address;
    uint digest = 0;
#pragma nounroll
    for (uint i = 0; i < trace->size; i++)
        digest = digest * 0x01000193u + (trace->global_bytes ? trace->global_bytes[i] : shared_bytes[i]);
    return digest;
}

/// trace_global trace_shared
/* Both return the pointer to use. `is_store` has the bytes noted, for trace_stored to compare with. */
__attribute__((noinline)) __global uchar *trace_global(Trace *trace, __global uchar *pointer, ulong address,
                                                       uint thread, uint site, uint size, uint flags, bool is_store) {
    trace_access(trace, thread, site, address, address & (size - 1) ? flags | TRACE_IS_WRONG : flags);
    trace->global_bytes = pointer;
    trace->size = size;
    if (is_store && trace->latest)
        trace->latest->value = digest_latest(trace);
    return pointer;
}

__attribute__((noinline)) __local uchar *trace_shared(Trace *trace, ulong address, uint thread, uint site, uint size,
                                                      uint flags, bool is_store) {
    bool is_outside = address >= trace->shared_bytes || size > trace->shared_bytes - address;
    trace_access(trace, thread, site, address, is_outside || address & (size - 1) ? flags | TRACE_IS_WRONG : flags);
    if (is_outside) {
        trace->latest = 0;
        return trace->shared;
    }

    trace->global_bytes = 0;
    trace->size = size;
    if (is_store && trace->latest)
        trace->latest->value = digest_latest(trace);
    return trace->shared + address;
}

/// trace_stored
__attribute__((noinline)) void trace_stored(Trace *trace) {
    __global TraceRecord *record = trace->latest;
    if (!record)
        return;

    uint digest = digest_latest(trace);
    if (digest == record->value)
        record->origin |= IS_SILENT;
    record->value = digest;
}

/// trace_barrier trace_all_warps trace_release
/* These two record nothing if nothing has been recorded since the last. */
__attribute__((noinline)) void trace_barrier(Trace *trace, uint site) {
    if (trace->count != trace->count_at_barrier)
        add_record(trace, 0, site, 0, 0);
    trace->count_at_barrier = trace->count_at_warps = trace->count;
}

__attribute__((noinline)) void trace_all_warps(Trace *trace, uint site) {
    if (trace->count != trace->count_at_warps)
        add_record(trace, 0, site, 0, 0);
    trace->count_at_warps = trace->count;
}

/* For a barrier that the scheduler releases. The first thread to go on from it records it. */
void trace_release(Trace *trace, uint site, uint releases) {
    if (releases != trace->barrier_releases)
        trace_barrier(trace, site);
    trace->barrier_releases = releases;
}
