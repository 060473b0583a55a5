/* Cuts a grid into the tiles of a pass. It is C, since lathe fuse lays out the passes of a built program, and also goes
 * into a fused source, which learns its sizes at run time. It follows tiling.h. */
#ifndef LATHE_FUSE_DEEP_SUPPORT_LAYOUT_H
#define LATHE_FUSE_DEEP_SUPPORT_LAYOUT_H

typedef struct {
    int multiprocessors, resident_blocks, warps;
} LatheMachine;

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
    const double tiles_abreast = axis == 0 ? (double)interior->useful[1] / edge->useful[1]
                                           : (double)interior->useful[0] / edge->useful[0];
    if (rest == length || lathe_divide_up(rest, size) * tiles_abreast * edge->cost < 1)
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

static inline int lathe_planes_within(const LatheTileShape *shape, double time) {
    double planes = time / shape->cost - shape->extra_planes;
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

/* Cuts tiles that take at most `time` each, and returns the projected time of the pass. */
static inline double lathe_cut(LatheTiling *tiling, const LatheTileShape *interior, const LatheTileShape *edge,
                               LatheMachine machine, double time, int has_long_ends) {
    LatheBounds whole = tiling->domain;
    whole.first[0] -= whole.first[0] % LATHE_COLUMN_ALIGNMENT;
    LatheBounds core = lathe_core(tiling, &whole, interior, edge, has_long_ends ? lathe_planes_within(edge, time) : 0);
    lathe_cut_boxes(tiling, whole, &core);

    double blocks = 0, long_blocks = 0, work = 0, longest = 0, longest_short = 0;
    for (int number = 0; number < LATHE_PARTS; number++) {
        LathePart *part = &tiling->parts[number];
        const LatheTileShape *shape = number == LATHE_INTERIOR_PART ? interior : edge;
        part->first_block = (int)blocks;
        if (lathe_is_empty(&part->box))
            continue;

        int planes = part->box.end[2] - part->box.first[2];
        part->length = lathe_divide_up(planes, lathe_divide_up(planes, lathe_planes_within(shape, time)));
        for (int axis = 0; axis < 2; axis++)
            part->across[axis] = lathe_divide_up(part->box.end[axis] - part->box.first[axis], shape->useful[axis]);

        double count = (double)part->across[0] * part->across[1] * lathe_divide_up(planes, part->length);
        double each = (double)shape->cost * (part->length + shape->extra_planes);
        blocks += count;
        work += count * each;
        longest = each > longest ? each : longest;
        if (number <= LATHE_INTERIOR_PART || has_long_ends)
            long_blocks += count;
        else
            longest_short = each > longest_short ? each : longest_short;
    }
    tiling->block_count = (int)blocks;

    int slots = machine.multiprocessors * machine.resident_blocks;
    double waves = longest * lathe_divide_up((int)long_blocks, slots), packed = work / slots + longest_short;
    double elapsed = blocks > slots && packed > waves ? packed : waves;

    /* Up to about six warps, a multiprocessor waits for their results; beyond that they share its issue slots. */
    int sharing = blocks > slots ? machine.resident_blocks : lathe_divide_up((int)blocks, machine.multiprocessors);
    return elapsed * (sharing * machine.warps > 6 ? sharing * machine.warps : 6);
}

/* Short tiles repeat more of their neighbours' work, and long ones leave multiprocessors idle.
 * Returns the projected time of the pass, in iterations of one warp of a full multiprocessor. */
static inline double lathe_tile(LatheTiling *tiling, const LatheTileShape *interior, const LatheTileShape *edge,
                                LatheMachine machine) {
    double shortest = (double)edge->cost * (edge->extra_planes + 2);
    double longest = shortest + (edge->cost + 1.0) * (tiling->domain.end[2] - tiling->domain.first[2]);
    double least = -1, best_time = longest;
    int best_ends = 0;

    for (double time = longest; time >= shortest;) {
        for (int has_long_ends = 0; has_long_ends < 2; has_long_ends++) {
            double projected = lathe_cut(tiling, interior, edge, machine, time, has_long_ends);
            if (least < 0 || projected < least) {
                least = projected;
                best_time = time;
                best_ends = has_long_ends;
            }
        }
        time *= 0.98;
    }
    return lathe_cut(tiling, interior, edge, machine, best_time, best_ends);
}

#endif
