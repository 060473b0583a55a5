/* How close a buffer's values must be to an answer. By default that follows their type and their size. */
#include <string.h>

#include "memory/elements.h"
#include "worker/check/check.h"
#include "worker/check/mismatch.h"
#include "worker/launch.h"

/* A few roundings of the narrow types, which kernels only store in; the sums of long dot products for the wide ones. */
static const double default_rtol[SCALAR_COUNT] = {[SCALAR_E4M3] = 0.13, [SCALAR_E5M2] = 0.26, [SCALAR_F16] = 4e-3,
                                                  [SCALAR_BF16] = 2e-2, [SCALAR_F32] = 1e-4,  [SCALAR_F64] = 1e-10};

enum { SAMPLE_RUNS = 16, RUN_VALUES = 251, OTHER_DRAWS = 3, MOST_MEMBERS = 32, DWARFING_FACTOR = 100 };

/* A mask such as -1e9 is one value, repeated, that dwarfs all the others. */
static Samples without_mask_value(Arena *arena, Samples magnitudes) {
    double largest = samples_quantile(magnitudes, 1);
    Samples rest = {0};
    LIST_EACH (magnitude, magnitudes)
        if (*magnitude < 0.99 * largest)
            LIST_PUSH(arena, rest, *magnitude);
    return rest.count && largest > 1000 * samples_quantile(rest, 1) ? rest : magnitudes;
}

/* The median magnitude, in runs spread over the span. Zeros and stand-ins for infinity say nothing of the scale, nor
 * do elements that are not checked. `mask` is NULL, or has a byte for each `width` values. */
static bool typical_magnitude(MemorySpan span, Lane lane, const char *mask, size_t width, double *magnitude,
                              Error *err) {
    Arena arena = {0};
    Samples samples = {0};
    uint64_t count = span.size_bytes / lane.stride, run_count = MIN(CEIL_DIV(count, RUN_VALUES), SAMPLE_RUNS);
    char *bytes = arena_alloc(&arena, RUN_VALUES * lane.stride);
    bool ok = true;
    for (uint64_t run = 0; ok && run < run_count; run++) {
        uint64_t first = count / run_count * run;
        while (mask && first < count && !mask[first / width])
            first++;
        uint64_t length = MIN(RUN_VALUES, count - first);
        ok = span_read(span, first * lane.stride, bytes, length * lane.stride, err);
        for (uint64_t i = 0; i < length; i++) {
            double value = fabs(lane_value(lane, lane_load(bytes, lane, i)));
            if (value > 0 && value < 1e30 && (!mask || mask[(first + i) / width]))
                LIST_PUSH(&arena, samples, value);
        }
    }
    *magnitude = samples.count ? samples_quantile(without_mask_value(&arena, samples), 0.5) : 0;
    arena_free(&arena);
    return ok;
}

bool job_set_tolerance(Job *job, Buffer *buffer, MemorySpan typical, const Layout *layout, Error *err) {
    size_t lane_count = layout_lane_count(layout);
    const Layout *own = buffer->layout.is_untyped ? layout : &buffer->layout;
    buffer->rtol = NEW_ARRAY(&job->arena, double, lane_count + 1);
    buffer->atol = NEW_ARRAY(&job->arena, double, lane_count + 1);
    for (size_t lane = 0; lane < lane_count; lane++) {
        Scalar scalar = own->leaves.items[lane].scalar;
        StatedBound rtol = buffer->stated_rtol, atol = buffer->stated_atol;
        /* A tolerance meant for all of a kernel's floats must not loosen its indices and counts, where it has both. */
        bool has_floats = false;
        LIST_EACH (other, job->plan.buffers)
            has_floats |= (*other)->is_writable && layout_has_floats(&(*other)->layout);
        bool skips_shared = !scalar_is_float(scalar) && has_floats;
        double magnitude = 0;
        buffer->rtol[lane] =
            scalar_is_float(scalar) ? fmax(default_rtol[scalar], default_rtol[layout->leaves.items[lane].scalar]) : 0;
        if (rtol.is_stated && (rtol.is_own || !skips_shared))
            buffer->rtol[lane] = rtol.value;
        if (scalar_is_float(scalar) && !typical_magnitude(typical, layout_lane(layout, lane),
                                                          own == &buffer->layout ? buffer->mask.memory.handle : NULL,
                                                          layout_lane_width(own), &magnitude, err))
            return false;
        buffer->atol[lane] = buffer->rtol[lane] * fmax(magnitude, buffer->usual_magnitude);
        if (atol.is_stated && (atol.is_own || !skips_shared))
            buffer->atol[lane] = atol.value;
    }
    return true;
}

/* Floats of one type share a tolerance, even as members of a struct. A member that the others dwarf may be rounding
 * noise, as the imaginary part of a real result is, or a velocity beside a position; so what fails on its own scale is
 * a warning. */
bool job_check_small_members(Job *job, const Buffer *buffer, Scan scan, Error *err) {
    Arena *arena = &job->arena;
    size_t count = scan.layout->leaves.count;
    if (!layout_is_real(scan.layout) || count < 2 || count > MOST_MEMBERS || buffer->stated_atol.is_stated)
        return true;
    Layout own = layout_by_members(arena, scan.layout, scan.layout->leaves.items[0].scalar);
    Layout theirs = layout_by_members(arena, scan.layout, scan.expected_layout->leaves.items[0].scalar);
    double rtol[MOST_MEMBERS], atol[MOST_MEMBERS];
    bool has_small_member = false;
    for (size_t member = 0; member < count; member++) {
        double magnitude;
        if (!typical_magnitude(scan.expected, layout_lane(&theirs, member), scan.mask.memory.handle, 1, &magnitude,
                               err))
            return false;
        bool is_small = magnitude > 0 && DWARFING_FACTOR * magnitude * scan.rtol[0] < scan.atol[0];
        rtol[member] = scan.rtol[0];
        atol[member] = is_small ? magnitude * scan.rtol[0] : scan.atol[0];
        has_small_member |= is_small;
    }
    scan.layout = &own;
    scan.expected_layout = &theirs;
    scan.rtol = rtol;
    scan.atol = atol;
    Tally tally = {0};
    Mismatches found;
    if (has_small_member && !elements_scan(&scan, &tally, err))
        return false;
    if (tally.differing <= buffer->allowed_mismatches)
        return true;
    if (!mismatches_find(arena, buffer, &scan, VALUE_WRONG, &found, err))
        return false;
    job_finding(
        job, SEVERITY_WARNING, FINDING_WEAK_CHECK, buffer->name,
        "the check of '%s' is weak: %s, and passes only by the tolerance of the larger members; --atol sets another",
        buffer->name, difference_text(arena, &found.first));
    return true;
}

/* Integers stay as they are, since they may be indices. */
static bool draw_other_inputs(Job *job, unsigned draw, bool *any, Error *err) {
    LIST_EACH (each, job->plan.buffers) {
        Buffer *buffer = *each;
        if (buffer->source.kind != SOURCE_MADE)
            continue;
        size_t lane_count = layout_lane_count(&buffer->layout);
        MakeWork *works = arena_copy(&job->arena, buffer->source.works, lane_count * sizeof *works);
        for (size_t lane = 0; lane < lane_count; lane++)
            if (works[lane].kind == MAKE_UNIFORM || works[lane].kind == MAKE_NORMAL) {
                works[lane].seed = scramble(works[lane].seed + draw);
                *any = true;
            }
        buffer->allocation->holds_initial = false;
        if (!elements_make(buffer->allocation->data, &buffer->layout, works, err))
            return false;
    }
    return true;
}

/* A lone sum whose terms happen to cancel is far smaller than its rounding errors assume, and has no neighbours to show
 * that. What the kernel gives for other random inputs serves in their place. */
bool job_learn_usual_magnitude(Job *job, Buffer *buffer, Error *err) {
    Samples magnitudes = {0};
    for (unsigned draw = 1; draw <= OTHER_DRAWS; draw++) {
        bool has_random_inputs = false;
        double magnitude;
        if (!job_restore(job, (Patterns){0}, NULL, (Patterns){0}, true, err) ||
            !draw_other_inputs(job, draw, &has_random_inputs, err))
            return false;
        if (!has_random_inputs)
            return true;
        if (!job_launch(job, NULL, NULL, err) ||
            !typical_magnitude(buffer->allocation->data, layout_lane(&buffer->layout, 0), buffer->mask.memory.handle,
                               layout_lane_width(&buffer->layout), &magnitude, err))
            return false;
        LIST_PUSH(&job->arena, magnitudes, magnitude);
    }
    buffer->usual_magnitude = samples_quantile(magnitudes, 0.5);
    return job_restore(job, (Patterns){0}, NULL, (Patterns){0}, true, err);
}

/* Whether a few floats are near their tolerance or past it, though not plainly wrong. */
bool job_may_have_cancelled(Job *job, const Buffer *buffer, const Tally *tally) {
    double size = sqrt(tally->expected_squares);
    return tally->considered < FEW_VALUES && layout_is_real(&buffer->layout) && !buffer->usual_magnitude &&
           buffer->first.device_state && !job->options.only_requested_checks && !buffer->stated_atol.is_stated &&
           tally->max_error > 0.1 * buffer->rtol[0] * size && tally->max_error < 0.5 * size;
}
