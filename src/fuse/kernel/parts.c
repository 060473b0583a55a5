/* Splits a launch into parts, each of which becomes a unit.
 *
 * Stores go to different parts if they are for different points, as a boundary kernel's two walls are, or if they
 * have no array in common (fission). Parts then run one after the other over all threads. That is one of the orders
 * that the launch itself could take, provided that no load changes sides with a store to its array. */
#include <string.h>

#include "fuse/kernel/draft.h"

enum { MOST_STATEMENTS = 64 }; /* that store */

void position_of(Algebra *algebra, const ArrayAccess *access, const Poly **position) {
    const Poly *subscripts[MOST_DIMENSIONS];
    find_subscripts(algebra, access->array, access->box, access->index, subscripts);

    for (int axis = 0; axis < AXES; axis++)
        position[axis] = subscripts[0] ? poly_number(algebra, 0) : NULL;

    for (size_t d = 0; d < access->array->rank; d++)
        if (access->array->axis_of[d] >= 0)
            position[access->array->axis_of[d]] = subscripts[d];
}

static bool is_same_position(const Draft *draft, const ArrayAccess *a, const ArrayAccess *b) {
    const Poly *x[AXES], *y[AXES];
    position_of(&draft->binding.region->algebra, a, x);
    position_of(&draft->binding.region->algebra, b, y);
    return !memcmp(x, y, sizeof x) && !((a->loops ^ b->loops) & draft->parallel_loops);
}

static void cut_out(Arena *arena, const Draft *draft, Statements all, Part *part) {
    Statements dropped = {0};
    LIST_EACH (statement, all) {
        bool is_mine = false;
        LIST_EACH (mine, part->statements)
            is_mine |= *mine == *statement;
        if (!is_mine)
            LIST_PUSH(arena, dropped, *statement);
    }

    part->body = slice_body(arena, draft->body, dropped, draft->parallel_loops);
    part->kept = part->stores = (ArrayAccesses){0};
    collect_accesses(arena, part->body, &part->kept);
    LIST_EACH (access, part->kept)
        if ((*access)->is_store)
            LIST_PUSH(arena, part->stores, *access);

    part->loops = part->stores.count ? part->stores.items[0]->loops & draft->parallel_loops : 0;
}

static bool share_an_array(const Part *a, const Part *b) {
    LIST_EACH (x, a->kept)
        LIST_EACH (y, b->kept)
            if ((*x)->array == (*y)->array)
                return true;
    return false;
}

/* Whether all of `early` can run before all of `late`. */
static bool can_precede(const Draft *draft, const Part *early, const Part *late) {
    LIST_EACH (x, early->kept)
        LIST_EACH (y, late->kept) {
            const ArrayAccess *a = *x, *b = *y;
            bool shares_serial_loop = a->loops & b->loops & ~draft->parallel_loops ||
                                      (a->is_in_loop && b->is_in_loop && (!a->loops || !b->loops));
            if (a->array == b->array && (a->is_store || b->is_store) && (a->order > b->order || shares_serial_loop))
                return false;
        }
    return true;
}

static void merge_parts(Arena *arena, const Draft *draft, Statements all, Parts *parts, bool by_arrays) {
    for (size_t i = 0; i < parts->count; i++)
        for (size_t j = i + 1; j < parts->count; j++) {
            Part *a = &parts->items[i], *b = &parts->items[j];
            if (!is_same_position(draft, a->stores.items[0], b->stores.items[0]) ||
                (by_arrays && !share_an_array(a, b)))
                continue;

            LIST_EACH (statement, b->statements)
                LIST_PUSH(arena, a->statements, *statement);
            cut_out(arena, draft, all, a);
            memmove(b, b + 1, (--parts->count - j) * sizeof *b);
            j = i;
        }
}

static bool is_valid_split(const Draft *draft, Parts parts) {
    LIST_EACH (part, parts) {
        LIST_EACH (store, part->stores)
            if ((*store)->is_atomic || !(*store)->index || !is_same_position(draft, *store, part->stores.items[0]))
                return false;
        for (const Part *later = part + 1; later < parts.items + parts.count; later++)
            if (!can_precede(draft, part, later))
                return false;
    }
    return true;
}

Parts split_draft(Arena *arena, const Draft *draft, size_t most_parts) {
    Statements all = {0};
    Parts parts = {0};

    /* Parts would each repeat its texture reads, whose cost is not known. */
    bool may_split = !draft->summary.block_bound.code && !draft->summary.texture_read.file;
    if (find_store_statements(arena, draft->body, &all) && may_split && all.count <= MOST_STATEMENTS) {
        LIST_EACH (statement, all) {
            Part part = {0};
            LIST_PUSH(arena, part.statements, *statement);
            cut_out(arena, draft, all, &part);
            LIST_PUSH(arena, parts, part);
        }

        merge_parts(arena, draft, all, &parts, true);
        if (parts.count > most_parts || !is_valid_split(draft, parts))
            merge_parts(arena, draft, all, &parts, false);
        if (parts.count && parts.count <= most_parts && is_valid_split(draft, parts))
            return parts;
    }

    Part whole = {.statements = all};
    cut_out(arena, draft, all, &whole);
    if (draft->summary.block_bound.code)
        whole.body = draft->body;

    parts.count = 0;
    LIST_EACH (store, whole.stores)
        if (((*store)->loops & draft->parallel_loops) != whole.loops)
            return parts;
    LIST_PUSH(arena, parts, whole);
    return parts;
}
