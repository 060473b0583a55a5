/* Boxes of axis values, and what can be proved in a box. A proof may rely on facts about sizes, which the emitted code
 * tests before it takes the fused path. */
#include "fuse/region/poly.h"

const Bound *bound_add(Algebra *algebra, const Bound *box, const Poly *axis, BoundKind kind, const Poly *limit) {
    Bound *bound = NEW(algebra->arena, Bound);
    *bound = (Bound){axis, limit, kind, box};
    return limit ? bound : box;
}

const Poly *bound_find(const Bound *box, const Poly *axis, BoundKind kind) {
    const Poly *best = NULL;
    for (; box; box = box->next) {
        if (box->axis != axis || box->kind != kind)
            continue;
        if (!best || (kind == BELOW ? box->limit->estimate < best->estimate : box->limit->estimate > best->estimate))
            best = box->limit;
    }
    return best;
}

const Poly *bound_only_value(Algebra *algebra, const Bound *box, const Poly *axis) {
    for (const Bound *low = box; low; low = low->next) {
        if (low->axis != axis || low->kind != AT_LEAST)
            continue;
        for (const Bound *high = box; high; high = high->next)
            if (high->axis == axis && high->kind == BELOW && high->limit == poly_plus(algebra, low->limit, 1))
                return low->limit;
    }
    return NULL;
}

void add_fact(Algebra *algebra, Polys *facts, const Poly *fact) {
    int64_t number;
    if (poly_is_number(fact, &number) && number >= 0)
        return;

    if (!fact) /* what cannot be stated cannot be tested */
        fact = poly_number(algebra, -1);
    LIST_EACH (known, *facts)
        if (poly_differ_by_number(algebra, fact, *known, &number)) {
            if (number < 0)
                *known = fact;
            return;
        }
    LIST_PUSH(algebra->arena, *facts, fact);
}

bool require_fact(Algebra *algebra, Polys *facts, const Poly *fact) {
    if (!poly_is_uniform(fact) || (fact->estimate < 0 && (!fact->is_guess || poly_is_outgrown(fact))))
        return false;
    add_fact(algebra, facts, fact);
    return true;
}

const Poly *least_in_box(Algebra *algebra, const Bound *box, const Poly *a, Polys *facts) {
    Polys axes = {0};
    if (!poly_axes(algebra, a, &axes))
        return NULL;

    LIST_EACH (axis, axes) {
        const Poly *rest, *slope = poly_coefficient(algebra, a, *axis, &rest);
        if (!slope)
            return NULL;

        bool rises = slope->estimate >= 0;
        if (!require_fact(algebra, facts, rises ? slope : poly_subtract(algebra, poly_number(algebra, 0), slope)))
            return NULL;

        const Poly *end =
            rises ? bound_find(box, *axis, AT_LEAST) : poly_plus(algebra, bound_find(box, *axis, BELOW), -1);
        a = poly_substitute(algebra, a, *axis, end);
    }
    return a;
}

const Poly *greatest_in_box(Algebra *algebra, const Bound *box, const Poly *a, Polys *facts) {
    const Poly *zero = poly_number(algebra, 0);
    return poly_subtract(algebra, zero, least_in_box(algebra, box, poly_subtract(algebra, zero, a), facts));
}

void add_facts(Algebra *algebra, Polys *facts, Polys more) {
    LIST_EACH (fact, more)
        add_fact(algebra, facts, *fact);
}

bool prove_not_negative(Algebra *algebra, const Bound *box, const Poly *a, Polys *facts) {
    Polys needed = {0};
    const Poly *least = least_in_box(algebra, box, a, &needed);

    /* Guessed sizes may be far off, but a sum of negative terms is negative whatever they are. */
    bool has_hope = least && !least->count;
    for (size_t i = 0; least && i < least->count; i++)
        has_hope |= least->terms[i].coefficient > 0 && (least->terms[i].factors[0] || least->estimate >= 0);
    if (!has_hope || !require_fact(algebra, &needed, least))
        return false;

    add_facts(algebra, facts, needed);
    return true;
}

bool prove_in_range(Algebra *algebra, const Bound *box, const Poly *a, const Poly *end, Polys *facts) {
    Polys needed = {0};
    if (!prove_not_negative(algebra, box, a, &needed) ||
        !prove_not_negative(algebra, box, poly_subtract(algebra, poly_plus(algebra, end, -1), a), &needed))
        return false;

    add_facts(algebra, facts, needed);
    return true;
}
