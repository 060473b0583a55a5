#include "device/translated/tracing.h"

#include <stdlib.h>
#include <string.h>

#include "device/translated/state.h"

/* A block that is traced at all has room for this many accesses a thread. A few get room for long loops. */
enum { MIN_THREAD_RECORDS = 16, MAX_THREAD_RECORDS = 1 << 16, MAX_RECORDS = 1 << 30 };

typedef struct {
    uint64_t index;
    uint32_t capacity;
} ChosenBlock;

typedef LIST(ChosenBlock) ChosenBlocks; /* ascending */

/* Choosing blocks */

static uint64_t block_count(const LaunchShape *shape) {
    return (uint64_t)shape->grid[0] * shape->grid[1] * shape->grid[2];
}

/* Blocks race with their neighbours along any axis, and the ends of a grid have code of their own. So there is a run of
 * blocks at each of these places, whose first two (or last) get half of all the room. With `lists_all`, the blocks in
 * between are listed too, with no room. */
static ChosenBlocks choose_blocks(Arena *arena, const LaunchShape *shape, size_t max_records, bool lists_all) {
    uint64_t total = block_count(shape), threads = (uint64_t)shape->block[0] * shape->block[1] * shape->block[2];
    uint64_t row = shape->grid[0], plane = row * shape->grid[1];
    uint64_t wanted = MAX(max_records / 2 / (threads * MIN_THREAD_RECORDS), 1);
    uint64_t run = total <= wanted ? total : MAX(wanted / (3 + (row < plane) + (plane < total)), 2);
    uint64_t starts[] = {0, row < plane ? row : 0, plane % total, total / 2, total - MIN(run, total)};

    ChosenBlocks chosen = {0};
    LIST(size_t) deep = {0}, shallow = {0};
    for (uint64_t index = 0; index < total;) {
        uint64_t next_start = total;
        bool is_in_run = false;
        for (size_t i = 0; i < COUNT(starts); i++) {
            is_in_run |= index - starts[i] < run;
            if (starts[i] > index)
                next_start = MIN(next_start, starts[i]);
        }

        if (is_in_run)
            LIST_PUSH(arena, shallow, chosen.count);
        if (index <= 1 || index == row || index == plane || index == total - 1)
            LIST_PUSH(arena, deep, chosen.count);
        if (is_in_run || lists_all)
            LIST_PUSH(arena, chosen, (ChosenBlock){index});
        index = is_in_run || lists_all ? index + 1 : next_start;
    }

    LIST_EACH (each, shallow)
        chosen.items[*each].capacity += MIN(max_records / 2 / shallow.count, threads * MAX_THREAD_RECORDS);
    LIST_EACH (each, deep)
        chosen.items[*each].capacity += MIN(max_records / 2 / deep.count, threads * MAX_THREAD_RECORDS);
    return chosen;
}

/* The trace's buffer */

typedef struct {
    OpenClDevice *device;
    cl_mem buffer;
    size_t table_bytes, size_bytes;
    void *mapped;
} TraceBuffer;

static void release_buffer(void *object) {
    TraceBuffer *trace = object;
    if (trace->mapped)
        opencl.EnqueueUnmapMemObject(trace->device->queue, trace->buffer, trace->mapped, 0, NULL, NULL);
    if (trace->buffer)
        opencl.ReleaseMemObject(trace->buffer);
}

static TraceBuffer *create_buffer(Arena *arena, const PendingLaunch *launch, const TraceOptions *options,
                                  ChosenBlocks chosen, Error *err) {
    const uint32_t *grid = launch->shape->grid;
    TraceBuffer *trace = NEW(arena, TraceBuffer);
    trace->device = opencl_device(launch->device);
    trace->table_bytes = sizeof(TraceHeader) + chosen.count * sizeof(TracedBlock);
    arena_defer(arena, release_buffer, trace);

    TraceHeader *header = arena_alloc(arena, trace->table_bytes);
    *header = (TraceHeader){{grid[0], grid[1], grid[2]}, options->shared_fill, options->absent_lane_value};
    TracedBlock *block = (TracedBlock *)(header + 1);
    uint32_t records = 0;
    LIST_EACH (each, chosen) {
        uint64_t index = each->index;
        *block++ = (TracedBlock){.place = {index % grid[0], index / grid[0] % grid[1], index / grid[0] / grid[1]},
                                 .first = records,
                                 .capacity = each->capacity,
                                 .first_lost_store = UINT32_MAX};
        records += each->capacity;
    }

    trace->size_bytes = trace->table_bytes + records * sizeof(TraceRecord);
    trace->buffer = opencl_create_buffer(trace->device, trace->size_bytes, err);
    if (!trace->buffer || !opencl_write(trace->device, trace->buffer, 0, header, trace->table_bytes, err))
        return NULL;
    return trace;
}

static bool map_buffer(TraceBuffer *trace, Error *err) {
    cl_int code;
    trace->mapped = opencl.EnqueueMapBuffer(trace->device->queue, trace->buffer, CL_TRUE, CL_MAP_READ, 0,
                                            trace->size_bytes, 0, NULL, NULL, &code);
    return opencl_check(code, "read the trace", err);
}

/* Launching */

void translated_intercept(Device *device, LaunchInterceptor *interceptor, void *context) {
    translated_device(device)->interceptor = interceptor;
    translated_device(device)->interceptor_context = context;
}

/* The blocks that are not traced run in the kernel's usual form, at its usual speed. */
static bool launch_other_blocks(const PendingLaunch *launch, ChosenBlocks chosen, Error *err) {
    if (chosen.count == block_count(launch->shape))
        return true;
    const Variant *plain = translated_variant_for(launch, false, err);
    if (!plain)
        return false;

    uint64_t first = 0;
    for (size_t i = 0; i <= chosen.count; i++) {
        uint64_t end = i < chosen.count ? chosen.items[i].index : block_count(launch->shape);
        if (end > first && !translated_enqueue(launch, plain, (LaunchPart){first, end - first}, err))
            return false;
        first = end + 1;
    }
    return true;
}

bool translated_launch_traced(const PendingLaunch *launch, TraceOptions options, Arena *arena, LaunchTrace *trace,
                              Error *err) {
    const LaunchShape *shape = launch->shape;
    const TranslateTarget *target = &translated_device(launch->device)->target;
    const Variant *traced = translated_variant_for(launch, true, err);
    if (!traced)
        return false;

    /* Only the loops form can leave blocks out, and a block that polls may wait for any other. */
    ChosenBlocks chosen = {0};
    bool runs_all_traced = preferred_form(target) != FORM_LOOPS || traced->translation.polls_global_memory;
    size_t room = MIN(launch->device->info.max_allocation_bytes / 2 / sizeof(TraceRecord), MAX_RECORDS);
    const uint32_t *only = options.only_block;
    if (only)
        LIST_PUSH(arena, chosen,
                  (ChosenBlock){((uint64_t)only[2] * shape->grid[1] + only[1]) * shape->grid[0] + only[0]});
    else
        chosen = choose_blocks(arena, shape, MIN(options.max_records, room), runs_all_traced);

    TraceBuffer *buffer = create_buffer(arena, launch, &options, chosen, err);
    if (!buffer || !translated_enqueue(launch, traced, (LaunchPart){0, chosen.count, buffer->buffer}, err))
        return false;
    if (!only && !launch_other_blocks(launch, chosen, err))
        return false;
    if (!opencl_finish(launch->device, err) || !map_buffer(buffer, err))
        return false;

    const TranslatedKernel *translation = &traced->translation;
    size_t static_bytes =
        translation->shared_is_argument ? translation->dynamic_shared_offset : translation->static_shared_bytes;
    *trace = (LaunchTrace){.sites = translation->trace_sites,
                           .block = {shape->block[0], shape->block[1], shape->block[2]},
                           .shared_bytes = static_bytes + shape->shared_bytes,
                           .has_signals = translation->has_signals,
                           .polls_global_memory = translation->polls_global_memory,
                           .blocks = (const TracedBlock *)((const TraceHeader *)buffer->mapped + 1),
                           .block_count = chosen.count,
                           .records = (const TraceRecord *)((const char *)buffer->mapped + buffer->table_bytes)};
    return true;
}
