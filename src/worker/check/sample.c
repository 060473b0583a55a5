#include "worker/check/sample.h"

enum { SAMPLE_RUNS = 16, RUN_VALUES = 251 };

bool sample_values(Arena *arena, MemorySpan span, Lane lane, MemorySpan mask, size_t width, Samples *values,
                   Error *err) {
    const char *counts = mask.memory.handle;
    uint64_t count = span.size_bytes / lane.stride, run_count = MIN(CEIL_DIV(count, RUN_VALUES), SAMPLE_RUNS);
    char *bytes = arena_alloc(arena, RUN_VALUES * lane.stride);

    for (uint64_t run = 0; run < run_count; run++) {
        uint64_t first = count / run_count * run;
        while (counts && first < count && !counts[first / width])
            first++;

        uint64_t length = MIN(RUN_VALUES, count - first);
        if (!span_read(span, first * lane.stride, bytes, length * lane.stride, err))
            return false;

        for (uint64_t i = 0; i < length; i++) {
            double value = lane_value(lane, lane_load(bytes, lane, i));
            if (isfinite(value) && (!counts || counts[(first + i) / width]))
                LIST_PUSH(arena, *values, value);
        }
    }
    return true;
}

/* An attention mask such as -1e9 is one value, repeated, that dwarfs all the others. */
static Samples without_mask_value(Arena *arena, Samples magnitudes) {
    double largest = 0, next_largest = 0;
    LIST_EACH (magnitude, magnitudes)
        largest = fmax(largest, *magnitude);

    Samples rest = {0};
    LIST_EACH (magnitude, magnitudes)
        if (*magnitude < 0.99 * largest) {
            LIST_PUSH(arena, rest, *magnitude);
            next_largest = fmax(next_largest, *magnitude);
        }
    return rest.count && largest > 1000 * next_largest ? rest : magnitudes;
}

bool sample_magnitudes(MemorySpan span, Lane lane, MemorySpan mask, size_t width, Magnitudes *found, Error *err) {
    Arena arena = {0};
    Samples values = {0}, magnitudes = {0};
    bool ok = sample_values(&arena, span, lane, mask, width, &values, err);

    LIST_EACH (value, values)
        if (*value != 0 && fabs(*value) < 1e30)
            LIST_PUSH(&arena, magnitudes, fabs(*value));

    *found = (Magnitudes){0};
    LIST_EACH (magnitude, magnitudes)
        found->largest = fmax(found->largest, *magnitude);
    if (magnitudes.count)
        found->typical = samples_quantile(without_mask_value(&arena, magnitudes), 0.5);

    arena_free(&arena);
    return ok;
}
