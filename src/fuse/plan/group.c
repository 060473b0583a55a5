/* Decides whether a set of units can be one kernel, and how each array is kept in it. */
#include "fuse/plan/group.h"

#include <string.h>

enum { MOST_CODE_NODES = 60000, MOST_TILE_BYTES = 40 << 10, MOST_REACH = 12 };

static bool refuse(FusedGroup *group, const char *code, Verdict verdict, Span span, const char *reason) {
    group->refusal = (Refusal){code, verdict, span, reason};
    return false;
}

static bool fits_a_cell(const ArrayAccess *access) {
    if (access->is_store && (!access->is_own || access->is_partial || access->is_atomic))
        return false;
    return !access->may_see_own_store && access->element;
}

/* Whether two accesses that reach the same element are always made by the same thread. */
static bool are_in_one_thread(const FusionUnit *a, const ArrayAccess *x, const FusionUnit *b, const ArrayAccess *y) {
    for (int axis = 0; axis < AXES; axis++) {
        bool share_pin = a->is_pinned[axis] && b->is_pinned[axis] && a->first[axis] == b->first[axis];
        bool share_key = x->keys[axis] && x->keys[axis] == y->keys[axis];
        if (!share_pin && !share_key)
            return false;
    }
    return x->is_in_range && y->is_in_range;
}

static bool refuse_pair(Arena *arena, FusedGroup *group, const ArrayAccess *x, const ArrayAccess *y) {
    const ArrayAccess *store = x->is_store ? x : y, *other = store == x ? y : x;
    const char *name = store->array->name;

    if (store->is_atomic || other->is_atomic)
        return refuse(
            group, "atomic", VERDICT_UNSAFE, (store->is_atomic ? store : other)->node->span,
            arena_format(arena, "'%s' is updated atomically here, and is complete only when the launch ends", name));
    if (!store->index || !store->subscripts[0])
        return refuse(
            group, "indirect-write", VERDICT_NOT_UNDERSTOOD, store->node->span,
            arena_format(arena, "which element of '%s' is written here cannot be told from the thread's number", name));
    if (!store->is_in_range)
        return refuse(group, "not-one-to-one", VERDICT_NOT_UNDERSTOOD, store->node->span,
                      arena_format(arena, "nothing shows that this index into '%s' stays within its row", name));
    return refuse(
        group, "neighbour", VERDICT_UNSAFE, other->node->span,
        arena_format(
            arena,
            "'%s' is used here at another thread's element, and is written in a way that cannot be repeated there",
            name));
}

static bool check_memory_array(Arena *arena, FusedGroup *group, const Array *array) {
    FusionUnit *const *units = group->region->units.items;
    Set users = set_common(group->units, set_union(array->readers, array->writers));
    SET_EACH (a, users)
        SET_EACH (b, set_common(users, set_below(a)))
            LIST_EACH (x, units[a]->summary.accesses)
                for (size_t i = 0; (*x)->array == array && i < units[b]->summary.accesses.count; i++) {
                    const ArrayAccess *y = units[b]->summary.accesses.items[i];
                    if (y->array == array && ((*x)->is_store || y->is_store) &&
                        !are_in_one_thread(units[a], *x, units[b], y))
                        return refuse_pair(arena, group, y, *x);
                }
    return true;
}

static bool treat_array(Arena *arena, FusedGroup *group, const Array *array) {
    const FusionRegion *region = group->region;
    Treatment *treatment = &group->treatments[array->number];
    treatment->writers = set_common(array->writers, group->units);

    bool fits =
        array->has_cells && !array->is_irregular && !(group->anchor && set_has(array->writers, group->anchor->number));
    SET_EACH (number, set_common(group->units, set_union(array->readers, array->writers)))
        LIST_EACH (access, region->units.items[number]->summary.accesses)
            fits &= (*access)->array != array || fits_a_cell(*access);

    treatment->keeping = fits ? KEPT_IN_CELLS : KEPT_IN_MEMORY;
    treatment->storing = fits ? STORED_NEVER : STORED_ALWAYS;

    SET_EACH (writer, treatment->writers) {
        const Lifetime *lifetime = lifetime_of(region, writer, array);
        Storing storing = lifetime->is_needed_last ? STORED_IN_LAST_STEP : STORED_NEVER;
        if (lifetime->is_needed || !set_within(lifetime->readers, group->units))
            storing = STORED_ALWAYS;
        treatment->storing = MAX(treatment->storing, storing);
    }

    return fits || check_memory_array(arena, group, array);
}

static Version *find_version(const FusedGroup *group, const Array *array, size_t writer) {
    LIST_EACH (version, group->versions)
        if ((*version)->array == array && (*version)->writer == writer)
            return *version;
    return NULL;
}

ReadKind read_kind(const FusedGroup *group, const FusionUnit *unit, const ArrayAccess *load, Version **version) {
    const Treatment *treatment = &group->treatments[load->array->number];
    size_t writer = set_last(set_common(treatment->writers, set_below(unit->number)));
    bool writes_too = set_has(treatment->writers, unit->number);
    if (treatment->keeping != KEPT_IN_CELLS || (writer == SET_CAPACITY && !(load->is_own && writes_too)))
        return READ_MEMORY;

    *version = find_version(group, load->array, writer);
    bool is_in_tile = !writes_too && *version && (*version)->is_tiled;
    return !load->is_own || is_in_tile ? READ_VERSION : READ_CELL;
}

void offsets_add(Offsets *into, const Offsets *from, const int *shift) {
    int moved = shift ? shift[0] + 256 * shift[1] + 65536 * shift[2] : 0;
    for (size_t i = 0, known = into->count; i < from->count && into->count < MOST_OFFSETS; i++) {
        uint32_t offset = from->items[i] + (uint32_t)moved;
        size_t at = 0;
        while (at < known && into->items[at] != offset)
            at++;
        if (at == known)
            into->items[into->count++] = offset;
    }
}

/* Rows that follow each other share neighbours; in one dimension a thread's points lie a block apart and share none. */
static void offsets_of_rows(const FusedGroup *group, Offsets *offsets) {
    offsets->count = group->free_axes > 1 ? (size_t)group->style.rows : 1;
    for (size_t row = 0; row < offsets->count; row++)
        offsets->items[row] = OFFSET_ZERO + ((uint32_t)row << 8 * group->axes[1]);
}

static void widen(OffsetBox *box, const OffsetBox *other, const int *shift) {
    for (int axis = 0; axis < AXES; axis++) {
        int step = shift ? shift[axis] : 0;
        box->low[axis] = MIN(box->low[axis], other->low[axis] + step);
        box->high[axis] = MAX(box->high[axis], other->high[axis] + step);
    }
}

static void add_read(Version *version, const Reach *reader, const ArrayAccess *load, bool is_busy) {
    Reach *reach = &version->reach;
    reach->is_moved |= reader->is_moved || !load->is_own;
    reach->is_far |= reader->is_far || !load->is_near;
    version->is_read_by_index |= !load->is_near;
    version->has_neighbour_reads |= !load->is_own;

    if (load->is_near)
        widen(&reach->anywhere, &reader->anywhere, load->offset);
    if (load->is_near || load->is_near_inside)
        widen(&reach->inside, &reader->inside, load->is_near ? load->offset : load->inside_offset);
    reach->copies = load->is_own ? MAX(reach->copies, reader->copies - 1) : reach->copies + reader->copies;

    if (!load->happens_inside && is_busy)
        return;
    if (load->is_near_inside) {
        size_t known = reach->needed.count;
        offsets_add(&reach->needed, &reader->needed, load->inside_offset);
        if (load->is_own && reach->needed.count == known)
            reach->extra = MAX(reach->extra, reader->extra);
        else
            reach->extra += reader->extra;
    } else if (is_busy) {
        reach->extra += load->repeats * (reader->extra + (double)reader->needed.count);
    }
}

int tile_extent(const FusedGroup *group, const Version *version, int axis) {
    const OffsetBox *halo = &version->reach.anywhere;
    return group->block[axis] * (axis ? group->style.rows : 1) + halo->high[axis] - halo->low[axis];
}

/* Passes the needs of a version's readers, which are all known by now, on to the units that produce it. */
static void settle_version(FusedGroup *group, Version *version) {
    const Reach *reach = &version->reach;
    int64_t points = tile_extent(group, version, 0) * tile_extent(group, version, 1);
    int64_t bytes = points * (version->array->element->size_bytes + 1);
    bool is_in_plane = !reach->is_far && !reach->anywhere.low[2] && !reach->anywhere.high[2];
    bool blocks_are_planar = group->free_axes > 1 && group->axes[1] == 1;
    bool fits = version->array->element->form != FORM_RECORD && group->shared_bytes + bytes <= MOST_TILE_BYTES;
    version->is_tiled =
        group->style.uses_tiles && version->has_neighbour_reads && is_in_plane && blocks_are_planar && fits;
    if (version->is_tiled)
        group->shared_bytes += bytes;

    SET_EACH (writer, set_common(group->treatments[version->array->number].writers, set_below(version->writer + 1))) {
        Reach *producer = group->reaches[writer];
        producer->is_moved |= reach->is_moved;
        producer->is_far |= reach->is_far;
        widen(&producer->anywhere, &reach->anywhere, NULL);
        widen(&producer->inside, &reach->inside, NULL);
        if (version->is_tiled) {
            producer->copies += 1;
            producer->extra += (double)points / BLOCK_THREADS;
        } else {
            producer->copies += reach->copies;
            producer->extra += reach->extra;
            offsets_add(&producer->needed, &reach->needed, NULL);
        }
    }
}

static bool check_repeatable(Arena *arena, FusedGroup *group, const FusionUnit *unit) {
    if (unit == group->anchor)
        return refuse(group, "block-bound", VERDICT_UNSAFE, unit->fixed.span, unit->fixed.reason);

    LIST_EACH (each, unit->summary.accesses) {
        const ArrayAccess *access = *each;
        const Treatment *treatment = &group->treatments[access->array->number];
        if (!set_is_empty(treatment->writers) && treatment->keeping != KEPT_IN_CELLS)
            return refuse(group, access->is_atomic ? "atomic" : "side-effect", VERDICT_UNSAFE, access->node->span,
                          arena_format(arena,
                                       "%s would have to run again for its neighbours, but '%s' changes in memory here",
                                       unit->launch->name, access->array->name));
    }
    return true;
}

static bool spans_array(const FusedGroup *group, const Array *array) {
    SET_EACH (number, group->units) {
        bool spans = true;
        for (size_t axis = 0; axis < array->rank; axis++)
            spans &= !group->region->units.items[number]->is_pinned[axis];
        if (spans)
            return true;
    }
    return false;
}

static bool follow_load(Arena *arena, FusedGroup *group, const FusionUnit *unit, const ArrayAccess *load) {
    const Array *array = load->array;
    Treatment *treatment = &group->treatments[array->number];
    const Reach *reach = group->reaches[unit->number];
    if (treatment->keeping != KEPT_IN_CELLS)
        return true;

    /* What no earlier member wrote comes from memory, where this member or a later one may be replacing it. */
    if ((reach->is_moved || !load->is_own) && set_last(treatment->writers) >= unit->number &&
        treatment->storing != STORED_NEVER) {
        if (!array->spare || group->anchor)
            return refuse(
                group, "no-second-buffer", VERDICT_UNSAFE, load->node->span,
                arena_format(arena,
                             "'%s' is read here while other blocks overwrite it, and can have no second buffer: %s",
                             array->name, array->spare ? "a member relies on its own blocks" : array->no_spare_reason));
        if (!spans_array(group, array))
            return refuse(group, "thin", VERDICT_NOT_FASTER, load->node->span,
                          arena_format(arena, "all of '%s' would go to a second buffer for the sake of a slice of it",
                                       array->name));
        treatment->has_spare = true;
    }

    size_t writer = set_last(set_common(treatment->writers, set_below(unit->number)));
    if (writer == SET_CAPACITY)
        return true;

    Version *version = find_version(group, array, writer);
    if (!version) {
        version = NEW(arena, Version);
        version->array = array;
        version->writer = writer;
        LIST_PUSH(arena, group->versions, version);
    }

    add_read(version, reach, load, unit->is_busy_inside);
    return true;
}

static bool follow_reads(Arena *arena, FusedGroup *group) {
    double code_nodes = 0;
    for (Set rest = group->units; !set_is_empty(rest); rest = set_without(rest, set_of(set_last(rest)))) {
        const FusionUnit *unit = group->region->units.items[set_last(rest)];
        Reach *reach = group->reaches[unit->number];

        LIST_EACH (version, group->versions)
            if ((*version)->writer == unit->number)
                settle_version(group, *version);

        Offsets rows;
        offsets_of_rows(group, &rows);
        LIST_EACH (access, unit->summary.accesses)
            if ((*access)->is_store && group->treatments[(*access)->array->number].storing != STORED_NEVER)
                offsets_add(&reach->needed, &rows, NULL);

        if (reach->is_moved && !check_repeatable(arena, group, unit))
            return false;

        code_nodes += reach->copies * (double)unit->summary.node_count * (1 + group->style.rows);
        bool is_too_far = reach->needed.count == MOST_OFFSETS;
        for (int axis = 0; axis < AXES; axis++)
            is_too_far |= reach->inside.low[axis] < -MOST_REACH || reach->inside.high[axis] > MOST_REACH;
        if (is_too_far || (code_nodes > MOST_CODE_NODES && reach->is_moved))
            return refuse(
                group, "too-deep", VERDICT_NOT_FASTER, unit->launch->event->node->span,
                arena_format(arena, "%s would be computed again for too many neighbours", unit->launch->name));

        LIST_EACH (access, unit->summary.accesses)
            if (!(*access)->is_store && !follow_load(arena, group, unit, *access))
                return false;
    }
    return true;
}

bool is_written_inside(const FusedGroup *group, const Array *array, size_t end) {
    SET_EACH (writer, set_common(group->treatments[array->number].writers, set_below(end)))
        LIST_EACH (access, group->region->units.items[writer]->summary.accesses)
            if ((*access)->array == array && (*access)->is_store && (*access)->always_happens_inside)
                return true;
    return false;
}

bool lies_within_anchor(const FusedGroup *group, const FusionUnit *unit, Polys *facts) {
    Algebra *algebra = (Algebra *)&group->region->algebra;
    LIST_EACH (access, unit->summary.accesses)
        for (size_t axis = 0; axis < group->region->rank && (*access)->is_store && unit != group->anchor; axis++) {
            const Poly *point = poly_subtract(algebra, group->region->point[axis], group->anchor->first[axis]);
            Polys needed = {0};
            if (!prove_in_range(algebra, (*access)->box, point,
                                poly_subtract(algebra, group->anchor->end[axis], group->anchor->first[axis]), &needed))
                return false;

            LIST_EACH (fact, needed)
                if ((*fact)->estimate < 0 || !require_fact(algebra, facts, *fact))
                    return false;
        }
    return true;
}

/* Threads spread over the axes along which some member does. */
static void choose_axes(FusedGroup *group) {
    FusionUnit *const *units = group->region->units.items;
    bool is_free[AXES] = {false};
    for (int axis = 0; axis < AXES; axis++) {
        SET_EACH (number, group->units)
            is_free[axis] |= !units[number]->is_pinned[axis] ||
                             units[number]->first[axis] != units[set_last(group->units)]->first[axis];
        if (is_free[axis])
            group->axes[group->free_axes++] = axis;
    }

    for (int axis = 0, count = group->free_axes; axis < AXES; axis++)
        if (!is_free[axis])
            group->axes[count++] = axis;

    group->block[0] = group->free_axes > 1 ? 32 : BLOCK_THREADS;
    group->block[1] = BLOCK_THREADS / group->block[0];
}

static bool check_members(Arena *arena, FusedGroup *group) {
    FusionUnit *const *units = group->region->units.items;
    SET_EACH (number, group->units) {
        const FusionUnit *unit = units[number];
        Span span = unit->launch->event->node->span;
        if (unit->launch->is_excluded)
            return refuse(group, "excluded", VERDICT_ASKED, span,
                          arena_format(arena, "the metadata says not to fuse %s", unit->launch->name));
        if (set_meets(unit->apart, group->units))
            return refuse(group, "excluded", VERDICT_ASKED, span, "the order graph keeps them apart");
        if (unit->fixed.code && (group->anchor || unit->is_unplaced || !equal(unit->fixed.code, "block-bound")))
            return refuse(group, unit->fixed.code, unit->fixed.verdict, unit->fixed.span, unit->fixed.reason);
        if (unit->fixed.code)
            group->anchor = unit;
    }

    SET_EACH (number, group->units)
        if (group->anchor && !lies_within_anchor(group, units[number], &(Polys){0}))
            return refuse(group, "block-bound", VERDICT_UNSAFE, group->anchor->fixed.span,
                          arena_format(arena, "%s, and those do not cover the points of %s",
                                       group->anchor->fixed.reason, units[number]->launch->name));
    return true;
}

bool group_build(Arena *arena, const FusionRegion *region, Set units, Style style, FusedGroup *group) {
    *group = (FusedGroup){region, units, style};
    const RegionLaunch *launch = region->units.items[set_next(units, 0)]->launch;
    if (set_equal(units, launch->units)) {
        group->original = launch;
        return true;
    }

    if (!check_members(arena, group))
        return false;

    if (group->anchor)
        group->style = (Style){false, 1};
    choose_axes(group);

    group->treatments = NEW_ARRAY(arena, Treatment, region->arrays.count + 1);
    LIST_EACH (array, region->arrays)
        if (set_meets((*array)->writers, units) && !treat_array(arena, group, *array))
            return false;

    group->reaches = NEW_ARRAY(arena, Reach *, region->units.count);
    SET_EACH (number, units) {
        group->reaches[number] = NEW(arena, Reach);
        group->reaches[number]->copies = 1;
    }
    return follow_reads(arena, group);
}
