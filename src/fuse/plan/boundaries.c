/* Guesses what a step's loads reach at the boundaries, by running its units at the points near the corners and edges
 * of a grid of the estimated size. */
#include <stdlib.h>

#include "fuse/kernel/evaluate.h"
#include "fuse/plan/time_loop.h"

enum { MOST_SAMPLED_COORDINATES = 2 * MOST_DEEP_OFFSET + 8, MOST_EDGE_OFFSETS = 32 };

typedef struct {
    const FusionUnit *unit;
    Sample sample;
} UnitSample;

typedef LIST(UnitSample) UnitSamples;

static void cover(Arena *arena, TimeLoop *loop, const FusionUnit *unit, const ArrayAccess *access, int axis) {
    Algebra *algebra = &loop->region->algebra;
    int shift = access->offset[axis];
    CoveredRange interval = {axis};
    polys_add(arena, &interval.firsts, poly_plus(algebra, unit->first[axis], shift));
    polys_add(arena, &interval.ends, poly_plus(algebra, unit->end[axis], shift));

    for (const Bound *bound = access->box; bound; bound = bound->next)
        if (bound->axis == loop->region->point[axis] && bound->kind != EXCEPT && poly_is_uniform(bound->limit))
            polys_add(arena, bound->kind == AT_LEAST ? &interval.firsts : &interval.ends,
                      poly_plus(algebra, bound->limit, shift));
    LIST_PUSH(arena, loop->covered, interval);
}

static void cover_stores(Arena *arena, TimeLoop *loop) {
    LIST_EACH (unit, loop->region->units)
        LIST_EACH (access, (*unit)->summary.accesses)
            for (int axis = 0; (*access)->is_store && axis < loop->step.rank; axis++)
                cover(arena, loop, *unit, *access, axis);
}

/* A load at a constant offset has no probe, so it must never cross the end of an axis that wraps. */
static void cover_near_loads(Arena *arena, TimeLoop *loop) {
    LIST_EACH (unit, loop->region->units)
        LIST_EACH (load, loop->loads[(*unit)->number])
            for (int axis = 0; (*load)->is_near && axis < loop->step.rank; axis++)
                if ((*load)->offset[axis] && loop->step.wraps[deep_axis(loop->step.rank, axis)])
                    cover(arena, loop, *unit, *load, axis);
}

static int64_t estimate_of(const Poly *poly) {
    int64_t value = 0;
    poly_sample(poly, NULL, NULL, &value);
    return value;
}

Extent estimated_range(const CoveredRange *range) {
    Extent extent = {0, INT32_MAX};
    LIST_EACH (first, range->firsts)
        extent.first = MAX(extent.first, estimate_of(*first));
    LIST_EACH (end, range->ends)
        extent.end = MIN(extent.end, estimate_of(*end));
    return extent;
}

static Extent estimated_extent(const TimeLoop *loop, int axis) {
    Extent hull = {INT32_MAX, 0};
    LIST_EACH (interval, loop->covered) {
        Extent extent = estimated_range(interval);
        if (interval->axis == axis)
            hull = (Extent){MIN(hull.first, extent.first), MAX(hull.end, extent.end)};
    }
    return hull;
}

/* The middle, and both ends. The estimate of the upper end may be one too high. */
static size_t sampled_coordinates(const TimeLoop *loop, int axis, int64_t *coordinates) {
    size_t count = 0;
    if (axis >= loop->step.rank) {
        coordinates[count++] = 0;
        return count;
    }

    Extent extent = estimated_extent(loop, axis);
    int reach = deep_reach(&loop->step, deep_axis(loop->step.rank, axis));
    coordinates[count++] = (extent.first + extent.end) / 2;
    for (int i = 0; i <= reach; i++)
        coordinates[count++] = extent.first + i;
    for (int i = 0; i <= reach + 1; i++)
        coordinates[count++] = extent.end - 1 - i;
    return count;
}

static UnitSamples take_samples(Application *application, const TimeLoop *loop) {
    int64_t coordinates[AXES][MOST_SAMPLED_COORDINATES];
    size_t counts[AXES];
    for (int axis = 0; axis < AXES; axis++)
        counts[axis] = sampled_coordinates(loop, axis, coordinates[axis]);

    UnitSamples samples = {0};
    for (size_t i = 0; i < counts[0] * counts[1] * counts[2]; i++)
        LIST_EACH (unit, loop->region->units) {
            Sample sample = {{coordinates[0][i % counts[0]], coordinates[1][i / counts[0] % counts[1]],
                              coordinates[2][i / counts[0] / counts[1]]}};
            evaluate_sample(&(KernelBinding){application, loop->region, (*unit)->launch}, (*unit)->body, &sample);
            LIST_PUSH(application->arena, samples, (UnitSample){*unit, sample});
        }
    return samples;
}

static int64_t sampled_period(UnitSamples samples, int axis) {
    Extent stored = {INT32_MAX, 0};
    LIST_EACH (each, samples)
        LIST_EACH (use, each->sample.uses)
            if (use->access->is_store)
                stored = (Extent){MIN(stored.first, each->sample.point[axis]),
                                  MAX(stored.end, each->sample.point[axis] + 1)};
    return stored.end - stored.first;
}

/* Returns false if the element is far from the point, even around the ends of the grid. */
static bool find_offset(TimeLoop *loop, const Sample *sample, const SampledUse *use, const int64_t *periods,
                        DeepOffset *offset) {
    int64_t index = use->index;
    for (int axis = loop->step.rank - 1; axis >= 0; axis--) {
        int64_t stride = MAX(1, estimate_of(use->access->array->strides[axis]));
        int64_t distance = index / stride - sample->point[axis];
        index %= stride;

        int64_t around = distance > 0 ? distance - periods[axis] : distance + periods[axis];
        if (llabs(around) < llabs(distance)) {
            loop->step.wraps[deep_axis(loop->step.rank, axis)] = true;
            distance = around;
        }

        if (llabs(distance) > MOST_DEEP_OFFSET)
            return false;
        offset->along[deep_axis(loop->step.rank, axis)] = (int)distance;
    }
    return true;
}

static const ArrayAccess *add_sampled_offsets(Application *application, TimeLoop *loop) {
    UnitSamples samples = take_samples(application, loop);
    int64_t periods[AXES];
    for (int axis = 0; axis < AXES; axis++)
        periods[axis] = sampled_period(samples, axis);

    LIST_EACH (each, samples)
        LIST_EACH (use, each->sample.uses) {
            DeepRead *read = (DeepRead *)time_loop_read(loop, each->unit, use->access);
            DeepOffset offset = {{0}};
            if (!read || !read->picker || !use->has_index)
                continue;

            if (!find_offset(loop, &each->sample, use, periods, &offset) || read->at_edges.count == MOST_EDGE_OFFSETS)
                return use->access;
            deep_offsets_add(application->arena, &read->at_edges, offset);
        }
    return NULL;
}

const ArrayAccess *find_boundaries(Application *application, TimeLoop *loop) {
    Arena *arena = application->arena;
    cover_stores(arena, loop);
    if (!deep_has_pickers(&loop->step))
        return NULL;

    const ArrayAccess *far_load = add_sampled_offsets(application, loop);
    cover_near_loads(arena, loop);

    /* No sample reached these. If a point does, the probe will say so. */
    LIST_EACH (stage, loop->step.stages)
        LIST_EACH (read, stage->reads)
            if (read->picker && !read->at_edges.count)
                LIST_PUSH(arena, read->at_edges, (DeepOffset){{0}});
    return far_load;
}
