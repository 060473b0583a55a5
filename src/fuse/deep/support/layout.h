/* Cuts a grid into the tiles of a pass. It is C, since lathe fuse lays out the passes of a built program, and also goes
 * into a fused source, which learns its sizes at run time. It follows tiling.h. */
#ifndef LATHE_FUSE_DEEP_SUPPORT_LAYOUT_H
#define LATHE_FUSE_DEEP_SUPPORT_LAYOUT_H

#include <math.h>

static inline int lathe_divide_up(int a, int b) {
    return (a + b - 1) / b;
}

static inline void lathe_clip(LatheBounds *box, int axis, long long first, long long end) {
    if (box->first[axis] < first)
        box->first[axis] = (int)(first < box->end[axis] ? first : box->end[axis]);
    if (box->end[axis] > end)
        box->end[axis] = (int)(end > box->first[axis] ? end : box->first[axis]);
}

static inline int lathe_is_empty(const LatheBounds *box) {
    return box->first[0] >= box->end[0] || box->first[1] >= box->end[1] || box->first[2] >= box->end[2];
}

/* `stores` holds every point that a step writes. The domain adds what those read, as far as any field has elements.
 * Along an axis that wraps it adds nothing, since its size is the period. */
static inline void lathe_bound(LatheTiling *tiling, LatheBounds stores, LatheBounds inside, const int *reach,
                               const int *wraps, const LatheField *fields, int field_count) {
    for (int axis = 0; axis < 3; axis++) {
        int most = 0;
        for (int i = 0; i < field_count; i++) {
            const LatheField *field = &fields[i];
            const int whole[] = {field->width, field->height, field->count / field->plane};
            int partial = whole[axis] + (axis == 2 && field->count % field->plane != 0);
            most = partial > most ? partial : most;
            lathe_clip(&inside, axis, 0, whole[axis]);
        }

        int margin = wraps[axis] ? 0 : reach[axis];
        stores.first[axis] -= margin;
        stores.end[axis] += margin;
        lathe_clip(&stores, axis, 0, most);
        lathe_clip(&inside, axis, stores.first[axis] + reach[axis], stores.end[axis] - reach[axis]);
    }

    tiling->domain = stores;
    tiling->inside = inside;
}

/* Edge tiles are dear, so the core leaves them only the sides that it must, in whole tiles. Its last tile overlaps the
 * one before, unless a few more edge tiles cost less. */
static inline void lathe_fit_core(LatheBounds *core, const LatheBounds *whole, int axis, const LatheTileShape *interior,
                                  const LatheTileShape *edge) {
    const int alignment = axis == 0 ? LATHE_COLUMN_ALIGNMENT : 1, size = edge->useful[axis];
    const int low_tiles = lathe_divide_up(core->first[axis] - whole->first[axis], size);
    const int high_tiles = lathe_divide_up(whole->end[axis] - core->end[axis] / alignment * alignment, size);
    const int end = lathe_divide_up(whole->end[axis] - high_tiles * size, alignment) * alignment;
    lathe_clip(core, axis, whole->first[axis] + low_tiles * size, end);

    const int length = core->end[axis] - core->first[axis], rest = length % interior->useful[axis];
    const double tiles_abreast =
        axis == 0 ? (double)interior->useful[1] / edge->useful[1] : (double)interior->useful[0] / edge->useful[0];
    if (rest == length || lathe_divide_up(rest, size) * tiles_abreast * edge->latency_ns < interior->latency_ns)
        core->end[axis] -= rest;
}

/* What the interior tiles cover. */
static inline LatheBounds lathe_core(const LatheTiling *tiling, const LatheBounds *whole,
                                     const LatheTileShape *interior, const LatheTileShape *edge, int end_length) {
    LatheBounds core = *whole;
    for (int axis = 0; axis < 3; axis++)
        lathe_clip(&core, axis, (long long)tiling->inside.first[axis] + interior->below[axis],
                   (long long)tiling->inside.end[axis] - interior->above[axis]);
    lathe_clip(&core, 2, (long long)whole->first[2] + end_length, (long long)whole->end[2] - end_length);

    for (int axis = 0; axis < 2; axis++)
        lathe_fit_core(&core, whole, axis, interior, edge);

    if (lathe_is_empty(&core)) {
        core = *whole;
        core.first[0] = core.end[0];
    }
    return core;
}

static inline int lathe_planes_within(const LatheTileShape *shape, double time_ns) {
    double planes = time_ns / shape->latency_ns - shape->extra_planes;
    return planes < 1 ? 1 : (int)planes;
}

static inline void lathe_cut_boxes(LatheTiling *tiling, LatheBounds rest, const LatheBounds *core) {
    static const int first_part[] = {0, 2, LATHE_INTERIOR_PART + 1};
    for (int axis = 0; axis < 3; axis++) {
        LatheBounds *low = &tiling->parts[first_part[axis]].box, *high = &tiling->parts[first_part[axis] + 1].box;
        *low = *high = rest;
        low->end[axis] = rest.first[axis] = core->first[axis];
        high->first[axis] = rest.end[axis] = core->end[axis];
    }
    tiling->parts[LATHE_INTERIOR_PART].box = rest;
}

/* Cuts tiles that take at most `time_ns` each. */
static inline void lathe_cut(LatheTiling *tiling, const LathePassShape *pass, double time_ns, int has_long_ends) {
    LatheBounds whole = tiling->domain;
    whole.first[0] -= whole.first[0] % LATHE_COLUMN_ALIGNMENT;
    const int end_length = has_long_ends ? lathe_planes_within(&pass->edge, time_ns) : 0;
    LatheBounds core = lathe_core(tiling, &whole, &pass->interior, &pass->edge, end_length);
    lathe_cut_boxes(tiling, whole, &core);

    tiling->block_count = 0;
    for (int number = 0; number < LATHE_PARTS; number++) {
        LathePart *part = &tiling->parts[number];
        const LatheTileShape *shape = number == LATHE_INTERIOR_PART ? &pass->interior : &pass->edge;
        part->first_block = tiling->block_count;
        part->across[0] = part->across[1] = part->length = 1;
        if (lathe_is_empty(&part->box))
            continue;

        const int planes = part->box.end[2] - part->box.first[2];
        part->length = lathe_divide_up(planes, lathe_divide_up(planes, lathe_planes_within(shape, time_ns)));
        for (int axis = 0; axis < 2; axis++)
            part->across[axis] = lathe_divide_up(part->box.end[axis] - part->box.first[axis], shape->useful[axis]);
        tiling->block_count += part->across[0] * part->across[1] * lathe_divide_up(planes, part->length);
    }
}

/* The time of a pass that has been cut. Its three limits overlap, but not fully. */
static inline double lathe_project(const LatheTiling *tiling, const LathePassShape *pass, int multiprocessors) {
    double points = 1;
    for (int axis = 0; axis < 3; axis++)
        points *= tiling->domain.end[axis] - tiling->domain.first[axis];

    double memory = points * pass->point_ns, issue = 0, all_tiles = 0, longest_end = 0, longest_other = 0;
    for (int number = 0; number < LATHE_PARTS; number++) {
        const LathePart *part = &tiling->parts[number];
        const LatheTileShape *shape = number == LATHE_INTERIOR_PART ? &pass->interior : &pass->edge;
        const int blocks = (number + 1 < LATHE_PARTS ? part[1].first_block : tiling->block_count) - part->first_block;
        const double iterations = blocks ? part->length + shape->extra_planes : 0;
        memory += blocks * iterations * shape->memory_ns;
        issue += blocks * iterations * shape->issue_ns / multiprocessors;
        all_tiles += blocks * iterations * shape->latency_ns;

        double *longest = number > LATHE_INTERIOR_PART ? &longest_end : &longest_other;
        *longest = fmax(*longest, iterations * shape->latency_ns);
    }

    /* Blocks that find no room start as others end, and those of the ends come last. */
    const int slots = multiprocessors * pass->resident_blocks;
    double latency = fmax(longest_end, longest_other);
    if (tiling->block_count > slots) {
        const int waves = lathe_divide_up(tiling->parts[LATHE_INTERIOR_PART + 1].first_block, slots);
        latency = fmax(waves * longest_other, all_tiles / slots + longest_end / 2);
    }
    return pass->start_ns + cbrt(latency * latency * latency + issue * issue * issue + memory * memory * memory);
}

/* Short tiles repeat more of their neighbours' work, and long ones leave multiprocessors idle.
 * Returns the projected time of the pass, in nanoseconds. */
static inline double lathe_tile(LatheTiling *tiling, const LathePassShape *pass, int multiprocessors) {
    const int planes = tiling->domain.end[2] - tiling->domain.first[2];
    const double shortest = (double)pass->edge.latency_ns * (pass->edge.extra_planes + 1.5);
    const double longest = shortest + ((double)pass->edge.latency_ns + pass->interior.latency_ns) * planes;
    double least = -1, best_time = longest;
    int best_ends = 0;

    /* The longest tile takes at least half the time that it may, so nothing beyond twice the best can win. */
    for (double time = shortest; time <= longest && (least < 0 || time < 2 * least);) {
        for (int has_long_ends = 0; has_long_ends < 2; has_long_ends++) {
            lathe_cut(tiling, pass, time, has_long_ends);
            const double projected = lathe_project(tiling, pass, multiprocessors);
            if (least < 0 || projected < least) {
                least = projected;
                best_time = time;
                best_ends = has_long_ends;
            }
        }
        time *= 1.03;
    }

    lathe_cut(tiling, pass, best_time, best_ends);
    return least;
}

#endif
