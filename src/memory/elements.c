#include "memory/elements.h"

#include <string.h>

#include "compile/compile.h"

/* Below this the host is done before the kernels are loaded. */
enum { LEAST_DEVICE_BYTES = 1 << 20, BLOCK_THREADS = 128, MOST_BLOCKS = 1024, FOLD_GROUP = 64 };
enum { HELPER_MAKE, HELPER_SUM, HELPER_SCAN, HELPER_FOLD, HELPER_COUNT };

typedef struct Helpers {
    Kernel *kernels[HELPER_COUNT];
    MemorySpan partials, folded;
} Helpers;

static bool load_helpers(DeviceState *device_state, Error *err) {
    static const char *const names[] = {"lathe_make", "lathe_sum", "lathe_scan", "lathe_fold"};
    if (device_state->helpers)
        return true;
    Arena *arena = &device_state->arena;
    const DeviceInfo *info = &device_state->device->info;
    CompileRequest request = {.path = install_path(arena, "share/lathe/kernels/elements.cu"),
                              .language = device_capabilities(info)->language,
                              .skip_signatures = true};
    strings_add_array(arena, &request.kernels, names, COUNT(names));
    Helpers *helpers = NEW(arena, Helpers);
    Program *program = NEW(arena, Program);
    Module *module = compile_program(arena, &request, info, program, err)
                         ? program_load(arena, device_state->device, &request, program, err)
                         : NULL;
    for (size_t i = 0; i < HELPER_COUNT; i++)
        if (!module || !(helpers->kernels[i] = ON_DEVICE(device_state, find_kernel, module, names[i], err)))
            return error_context(err, "Lathe's own checking kernels");
    size_t partial_bytes = sizeof(Tally) * BLOCK_THREADS * MOST_BLOCKS;
    if (!span_allocate(device_state, partial_bytes + partial_bytes / FOLD_GROUP, &helpers->partials, err))
        return false;
    helpers->folded = span_part(helpers->partials, partial_bytes, partial_bytes / FOLD_GROUP);
    device_state->helpers = helpers;
    return true;
}

static bool suits_helpers(MemorySpan span) {
    const DeviceInfo *info = &span.device_state->device->info;
    return span.device_state->use_helpers && info->has_double && span.size_bytes >= LEAST_DEVICE_BYTES &&
           span.offset_bytes % 4096 == 0 && span.memory.address % sizeof(Word) == 0;
}

static KernelArg span_arg(const MemorySpan *span) {
    return (KernelArg){.kind = ARG_MEMORY, .memory = &span->memory, .offset_bytes = span->offset_bytes};
}

#define VALUE_ARG(value) ((KernelArg){.kind = ARG_BYTES, .bytes = &(value), .size_bytes = sizeof(value)})

static bool launch_helper(DeviceState *device_state, int helper, uint32_t blocks, const KernelArg *args, size_t count,
                          Error *err) {
    LaunchShape shape = {.grid = {blocks, 1, 1}, .block = {BLOCK_THREADS, 1, 1}};
    return ON_DEVICE(device_state, launch, NULL, device_state->helpers->kernels[helper], &shape, args, count, err);
}

static MakeWork make_work(const Layout *layout, MakeWork work, uint64_t first, uint64_t count) {
    work.first = first * layout_lane_width(layout);
    work.count = count * layout_lane_width(layout);
    return work;
}

void elements_make_here(char *to, const Layout *layout, const MakeWork *works, uint64_t first, size_t count) {
    if (!layout->is_uniform)
        memset(to, 0, count * layout->element_bytes);
    for (size_t lane = 0; lane < layout_lane_count(layout); lane++)
        make_values(to, make_work(layout, works[lane], first, count), 0, 1);
}

typedef struct {
    MemorySpan to;
    const Layout *layout;
    const MakeWork *works;
} Making;

static bool make_chunk(void *context, uint64_t first, size_t count, char *chunk, unsigned thread, Error *err) {
    const Making *making = context;
    size_t element_bytes = making->layout->element_bytes;
    (void)thread;
    elements_make_here(chunk, making->layout, making->works, first, count);
    return span_write(making->to, first * element_bytes, chunk, count * element_bytes, err);
}

bool elements_make(MemorySpan to, const Layout *layout, const MakeWork *works, Error *err) {
    uint64_t count = to.size_bytes / layout->element_bytes;
    if (!suits_helpers(to))
        return stream_chunks(to.device_state, count, layout->element_bytes, false, make_chunk,
                             &(Making){to, layout, works}, err);
    bool ok = load_helpers(to.device_state, err) && (layout->is_uniform || span_fill(to, 0, err));
    for (size_t lane = 0; ok && lane < layout_lane_count(layout); lane++) {
        MakeWork work = make_work(layout, works[lane], 0, count);
        ok = launch_helper(to.device_state, HELPER_MAKE, MOST_BLOCKS, (KernelArg[]){span_arg(&to), VALUE_ARG(work)}, 2,
                           err);
    }
    return ok;
}

typedef struct {
    MemorySpan to, from;
    Lane to_lane, from_lane;
} Conversion;

static bool convert_chunk(void *context, uint64_t first, size_t count, char *chunk, unsigned thread, Error *err) {
    const Conversion *job = context;
    char *converted = chunk + ROUND_UP(count, 8) * job->from_lane.size;
    (void)thread;
    if (!span_read(job->from, first * job->from_lane.size, chunk, count * job->from_lane.size, err))
        return false;
    for (size_t i = 0; i < count; i++)
        lane_store(converted, job->to_lane, i,
                   lane_float_bits(job->to_lane, lane_value(job->from_lane, lane_load(chunk, job->from_lane, i))));
    return span_write(job->to, first * job->to_lane.size, converted, count * job->to_lane.size, err);
}

bool elements_convert(MemorySpan to, Scalar to_scalar, MemorySpan from, Scalar from_scalar, Error *err) {
    Conversion job = {to, from, scalar_lane(to_scalar), scalar_lane(from_scalar)};
    return stream_chunks(from.device_state, from.size_bytes / job.from_lane.size, job.from_lane.size + job.to_lane.size,
                         false, convert_chunk, &job, err);
}

typedef struct {
    MemorySpan span;
    Word sums[MOST_STREAMS];
} Summing;

static bool sum_chunk(void *context, uint64_t first, size_t count, char *chunk, unsigned thread, Error *err) {
    Summing *summing = context;
    if (!span_read(summing->span, first * sizeof(Word), chunk, count * sizeof(Word), err))
        return false;
    summing->sums[thread] += sum_words((const Word *)chunk, first, count, 0, 1);
    return true;
}

static bool add_partials(void *context, uint64_t first, size_t count, char *chunk, unsigned thread, Error *err) {
    Summing *summing = context;
    if (!span_read(summing->span, first * sizeof(Word), chunk, count * sizeof(Word), err))
        return false;
    for (size_t i = 0; i < count; i++)
        summing->sums[thread] += ((const Word *)chunk)[i];
    return true;
}

bool elements_checksum(MemorySpan span, uint64_t *checksum, Error *err) {
    Word count = span.size_bytes / sizeof(Word), tail = 0;
    Summing summing = {.span = span};
    if (!span_read(span, count * sizeof(Word), &tail, span.size_bytes % sizeof(Word), err))
        return false;
    bool ok;
    if (suits_helpers(span)) {
        if (!load_helpers(span.device_state, err))
            return false;
        summing.span = span.device_state->helpers->partials;
        ok = launch_helper(span.device_state, HELPER_SUM, MOST_BLOCKS,
                           (KernelArg[]){span_arg(&span), VALUE_ARG(count), span_arg(&summing.span)}, 3, err) &&
             stream_chunks(span.device_state, MOST_BLOCKS * BLOCK_THREADS, sizeof(Word), true, add_partials, &summing,
                           err);
    } else {
        ok = stream_chunks(span.device_state, count, sizeof(Word), false, sum_chunk, &summing, err);
    }
    *checksum = scramble(tail);
    for (size_t i = 0; i < MOST_STREAMS; i++)
        *checksum += summing.sums[i];
    return ok;
}

static Word poison_value(Lane lane, uint16_t pattern) {
    Word repeated = (lane.offset & 1 ? __builtin_bswap16(pattern) : pattern) * 0x0001000100010001UL;
    Word sign = 1UL << (8 * lane.size - 1), bits = repeated & (2 * sign - 1);
    return lane.is_signed && !lane.exponent_bits ? (bits ^ sign) - sign : bits;
}

ScanWork scan_work(const Scan *scan, size_t lane) {
    Lane actual = layout_lane(scan->layout, lane), expected = layout_lane(scan->expected_layout, lane);
    size_t width = layout_lane_width(scan->layout);
    return (ScanWork){.actual = actual,
                      .expected = expected,
                      .flags = scan->flags | (scan->mask.device_state ? SCAN_MASK : 0) |
                               (scan->initial.device_state ? SCAN_INITIAL : 0),
                      .count = scan->actual.size_bytes / scan->layout->element_bytes * width,
                      .values_per_element = width,
                      .actual_poison = poison_value(actual, scan->actual_poison),
                      .expected_poison = poison_value(expected, scan->expected_poison),
                      .rtol = scan->rtol ? scan->rtol[lane] : 0,
                      .atol = scan->atol ? scan->atol[lane] : 0};
}

size_t scan_expected_bytes(const Scan *scan) {
    return layout_lane_count(scan->layout)
               ? layout_lane(scan->expected_layout, 0).stride * layout_lane_width(scan->layout)
               : 0;
}

typedef struct {
    const Scan *scan;
    Tally tallies[MOST_STREAMS];
} Scanning;

static bool scan_chunk(void *context, uint64_t first, size_t count, char *chunk, unsigned thread, Error *err) {
    Scanning *scanning = context;
    const Scan *scan = scanning->scan;
    size_t actual_bytes = scan->layout->element_bytes, expected_bytes = scan_expected_bytes(scan);
    char *initial = chunk + ROUND_UP(count, 8) * actual_bytes, *expected = initial + ROUND_UP(count, 8) * actual_bytes;
    if (!span_read(scan->actual, first * actual_bytes, chunk, count * actual_bytes, err) ||
        !span_read(scan->expected, first * expected_bytes, expected, count * expected_bytes, err) ||
        (scan->initial.device_state &&
         !span_read(scan->initial, first * actual_bytes, initial, count * actual_bytes, err)))
        return false;
    for (size_t lane = 0; lane < layout_lane_count(scan->layout); lane++) {
        ScanWork work = scan_work(scan, lane);
        work.first = first * work.values_per_element;
        work.count = count * work.values_per_element;
        scanning->tallies[thread] = add_tallies(
            scanning->tallies[thread], scan_values(chunk, expected, initial, scan->mask.memory.handle, work, 0, 1));
    }
    return true;
}

static bool scan_on_device(const Scan *scan, MemorySpan mask, Tally *tally, Error *err) {
    enum { FOLDED_COUNT = MOST_BLOCKS * BLOCK_THREADS / FOLD_GROUP };
    DeviceState *device_state = scan->actual.device_state;
    const MemorySpan *initial = scan->initial.device_state ? &scan->initial : &scan->actual;
    const Helpers *helpers = device_state->helpers;
    Arena arena = {0};
    Tally *folded = NEW_ARRAY(&arena, Tally, FOLDED_COUNT);
    Word group = FOLD_GROUP;
    bool ok = true;
    for (size_t lane = 0; ok && lane < layout_lane_count(scan->layout); lane++) {
        ScanWork work = scan_work(scan, lane);
        KernelArg args[] = {span_arg(&scan->actual), span_arg(&scan->expected), span_arg(initial),
                            span_arg(&mask),         VALUE_ARG(work),           span_arg(&helpers->partials)};
        KernelArg fold_args[] = {span_arg(&helpers->partials), VALUE_ARG(group), span_arg(&helpers->folded)};
        ok = launch_helper(device_state, HELPER_SCAN, MOST_BLOCKS, args, COUNT(args), err) &&
             launch_helper(device_state, HELPER_FOLD, FOLDED_COUNT / BLOCK_THREADS, fold_args, COUNT(fold_args), err) &&
             span_read(helpers->folded, 0, folded, helpers->folded.size_bytes, err);
        for (size_t i = 0; ok && i < FOLDED_COUNT; i++)
            *tally = add_tallies(*tally, folded[i]);
    }
    arena_free(&arena);
    return ok;
}

bool elements_scan(const Scan *scan, Tally *tally, Error *err) {
    DeviceState *device_state = scan->actual.device_state;
    *tally = (Tally){0};
    MemorySpan mask = {0};
    if (suits_helpers(scan->actual) && scan->expected.device_state == device_state &&
        (!scan->initial.device_state || scan->initial.device_state == device_state) &&
        (!scan->mask.device_state || span_allocate(device_state, scan->mask.size_bytes, &mask, err))) {
        bool ok = load_helpers(device_state, err) && (!mask.device_state || span_copy(mask, scan->mask, err)) &&
                  scan_on_device(scan, mask.device_state ? mask : scan->actual, tally, err);
        span_release(&mask);
        return ok;
    }
    Scanning scanning = {.scan = scan};
    size_t element_bytes = scan->layout->element_bytes;
    bool ok = stream_chunks(device_state, scan->actual.size_bytes / element_bytes,
                            2 * element_bytes + scan_expected_bytes(scan), false, scan_chunk, &scanning, err);
    for (size_t i = 0; i < MOST_STREAMS; i++)
        *tally = add_tallies(*tally, scanning.tallies[i]);
    return ok;
}
