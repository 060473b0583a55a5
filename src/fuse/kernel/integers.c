/* Integer arithmetic and comparisons on polynomials.
 *
 * A polynomial is the value that an expression would have without wrapping. Signed overflow cannot happen in a valid
 * program. Unsigned wrapping can, and is harmless until the value is compared, divided or widened. Those three
 * operations therefore need a proof that the value is not negative and, where they would undo a product, that it fits
 * 32 bits. A product must also fit before it is converted to int, since an int needs no further proofs. */
#include <string.h>

#include "fuse/kernel/evaluate.h"

enum { BOUNDARY_WIDTH = 16 };

static void require_inside(Evaluator *evaluator, const Poly *axis, BoundKind kind, const Poly *limit) {
    if (!evaluator->is_exploring)
        evaluator->summary->inside = bound_add(evaluator->algebra, evaluator->summary->inside, axis, kind, limit);
}

static bool is_point_axis(const Evaluator *evaluator, const Poly *axis) {
    const FusionRegion *region = evaluator->binding->region;
    return axis == region->point[0] || axis == region->point[1] || axis == region->point[2];
}

static double extent_estimate(const Evaluator *evaluator, const Poly *axis) {
    const FusionRegion *region = evaluator->binding->region;
    int index = 0;
    while (index < AXES - 1 && axis != region->point[index])
        index++;
    return evaluator->binding->extent_estimates[index];
}

/* a = sign * (axis - *limit). Returns the sign, or 0 if a is not of that form. */
static int solve(Evaluator *evaluator, const Poly *a, const Poly **axis, const Poly **limit) {
    Algebra *algebra = evaluator->algebra;
    Polys axes = {0};
    if (!poly_axes(algebra, a, &axes) || axes.count != 1)
        return 0;

    *axis = axes.items[0];
    const Poly *rest, *slope = poly_coefficient(algebra, a, *axis, &rest);
    int sign = poly_equals(slope, 1) - poly_equals(slope, -1);
    *limit = poly_multiply(algebra, rest, poly_number(algebra, -sign));
    return *limit ? sign : 0;
}

/* Inside, a coordinate that is moved a little can simply be required to stay above a limit, or below one. */
static bool is_not_negative(Evaluator *evaluator, const Poly *a) {
    const Poly *axis, *limit;
    if (prove_not_negative(evaluator->algebra, evaluator->path.box, a, &evaluator->summary->facts))
        return true;

    int sign = evaluator->is_inside ? solve(evaluator, a, &axis, &limit) : 0;
    if (!sign || !is_point_axis(evaluator, axis) || (sign > 0) != (limit->estimate <= BOUNDARY_WIDTH))
        return false;

    require_inside(evaluator, axis, sign > 0 ? AT_LEAST : BELOW, poly_plus(evaluator->algebra, limit, sign < 0));
    return true;
}

/* Whether `a` is at most `most`. A sum of coordinates and sizes always is, since those fit an int. */
static bool stays_within(Evaluator *evaluator, const Poly *a, int64_t most) {
    Algebra *algebra = evaluator->algebra;
    const Poly *room = poly_subtract(algebra, poly_number(algebra, most), a);
    bool has_product = false;
    for (size_t i = 0; a && a->is_varying && i < a->count; i++)
        has_product |= a->terms[i].factors[0] && (a->terms[i].factors[1] || a->terms[i].coefficient > 1);

    Polys needed = {0};
    const Poly *least = has_product ? least_in_box(algebra, evaluator->path.box, room, &needed) : NULL;
    /* A loop with no known end is taken to stay within the arrays. */
    if (!least)
        return true;

    /* The product of three guessed sizes is too large, but that of the real ones will not be. */
    if (!poly_is_uniform(least) || (least->estimate < 0 && !least->is_guess))
        return false;

    LIST_PUSH(evaluator->arena, needed, least);
    add_facts(algebra, &evaluator->summary->facts, needed);
    return true;
}

/* The quotient of a sum over axes, if no point of the path needs a division for it; or NULL. */
static const Poly *quotient_by_form(Evaluator *evaluator, const Poly *a, const Poly *b) {
    Algebra *algebra = evaluator->algebra;
    const Poly *remainder, *whole = poly_divide(algebra, a, b, &remainder), *axis, *limit;
    const Poly *room = poly_subtract(algebra, poly_plus(algebra, b, -1), remainder);
    const Poly *least_room = least_in_box(algebra, evaluator->path.box, room, &(Polys){0});
    /* The remainder must be in range whatever the sizes are, or else the division is meant to do something. */
    int64_t number, divisor;
    bool is_tight = poly_is_number(least_room, &number) && number >= 0;
    bool wraps = evaluator->is_inside && !(poly_is_number(b, &divisor) && divisor <= BOUNDARY_WIDTH) &&
                 poly_is_number(whole, &number);
    if (!(is_tight || wraps) || !is_not_negative(evaluator, whole) || !is_not_negative(evaluator, remainder))
        return NULL;

    if (is_tight && is_not_negative(evaluator, room))
        return whole;
    if (solve(evaluator, room, &axis, &limit) >= 0 || !is_point_axis(evaluator, axis) ||
        limit->estimate * 2 <= extent_estimate(evaluator, axis))
        return NULL;

    require_inside(evaluator, axis, BELOW, poly_plus(algebra, limit, 1));
    return whole;
}

/* The division of an axis whose remainder is `a`, or NULL. */
static const Bound *division_that_left(Evaluator *evaluator, const Poly *a) {
    Algebra *algebra = evaluator->algebra;
    LIST_EACH (division, evaluator->summary->divisions) {
        const Poly *top = poly_combine(algebra, ATOM_QUOTIENT, division->axis, division->limit);
        if (a == poly_subtract(algebra, division->axis, poly_multiply(algebra, top, division->limit)))
            return division;
    }
    return NULL;
}

static const Poly *quotient(Evaluator *evaluator, const Poly *a, const Poly *b, bool needs_sign) {
    Algebra *algebra = evaluator->algebra;
    if (!a || !poly_is_uniform(b))
        return NULL;

    /* (a / b) / c is a / (b * c). */
    bool is_one_atom = a->count == 1 && a->terms[0].coefficient == 1 && !a->terms[0].factors[1];
    const Atom *inner = is_one_atom ? a->terms[0].factors[0] : NULL;
    if (inner && inner->kind == ATOM_QUOTIENT && a->is_varying)
        return quotient(evaluator, inner->left, poly_multiply(algebra, inner->right, b), needs_sign);

    Polys axes = {0};
    const Bound *earlier = a->is_varying ? division_that_left(evaluator, a) : NULL;
    const Poly *rest, *rows = earlier ? poly_divide(algebra, earlier->limit, b, &rest) : NULL;
    if (rows && !rest->count) {
        /* n % (rows * b) / b is n / b % rows. */
        const Poly *axis = earlier->axis, *planes = poly_combine(algebra, ATOM_QUOTIENT, axis, earlier->limit);
        return poly_subtract(algebra, quotient(evaluator, axis, b, needs_sign), poly_multiply(algebra, planes, rows));
    }

    if (a->is_varying && poly_axes(algebra, a, &axes)) {
        if (a == axes.items[0] && !evaluator->is_exploring)
            LIST_PUSH(evaluator->arena, evaluator->summary->divisions, (Bound){a, b});
        const Poly *whole = quotient_by_form(evaluator, a, b);
        if (whole)
            return whole;
    }

    if (needs_sign && !(is_not_negative(evaluator, a) && is_not_negative(evaluator, b)))
        return NULL;
    return poly_combine(algebra, ATOM_QUOTIENT, a, b);
}

static const Poly *modulo(Evaluator *evaluator, const Poly *a, const Poly *b, bool needs_sign) {
    Algebra *algebra = evaluator->algebra;
    return poly_subtract(algebra, a, poly_multiply(algebra, quotient(evaluator, a, b, needs_sign), b));
}

Symbolic integer_arithmetic(Evaluator *evaluator, const char *operation, Symbolic a, Symbolic b, const CType *type) {
    Algebra *algebra = evaluator->algebra;
    Symbolic result = {.depth = MAX(a.depth, b.depth)};
    int64_t right;
    bool is_number = poly_is_number(b.number, &right), is_shift = is_number && right >= 0 && right < 31;
    if (type->form != FORM_INTEGER || type->size_bytes < 4)
        return result;

    if (equal(operation, "+"))
        result.number = poly_add(algebra, a.number, b.number);
    else if (equal(operation, "-"))
        result.number = poly_subtract(algebra, a.number, b.number);
    else if (equal(operation, "*"))
        result.number = poly_multiply(algebra, a.number, b.number);
    else if (equal(operation, "/"))
        result.number = quotient(evaluator, a.number, b.number, type->is_unsigned);
    else if (equal(operation, "%"))
        result.number = modulo(evaluator, a.number, b.number, type->is_unsigned);
    else if (equal(operation, "<<") && is_shift)
        result.number = poly_multiply(algebra, a.number, poly_number(algebra, INT64_C(1) << right));
    else if (equal(operation, ">>") && is_shift)
        result.number = quotient(evaluator, a.number, poly_number(algebra, INT64_C(1) << right), true);
    else if (equal(operation, "&") && is_number && right > 0 && !(right & (right + 1)))
        result.number = modulo(evaluator, a.number, poly_number(algebra, right + 1), true);

    bool divides = strchr("/%>", operation[0]) && poly_axes(algebra, result.number, &(Polys){0});
    if (divides && type->is_unsigned && type->size_bytes == 4 && !stays_within(evaluator, a.number, UINT32_MAX))
        result.number = NULL;

    if (evaluator->sample) /* whose indexes are plain numbers, and may be large */
        return result;

    /* A large factor, as in a hash function, is there to wrap around. */
    for (size_t i = 0; result.number && type->size_bytes == 4 && i < result.number->count; i++)
        if (result.number->terms[i].coefficient > 1 << 28 || result.number->terms[i].coefficient < -(1 << 28))
            result.number = NULL;
    return result;
}

static bool keeps_value(Evaluator *evaluator, const Poly *value, const CType *from, const CType *to) {
    int64_t number;
    bool is_number = poly_is_number(value, &number);
    bool is_small = is_number && number >= 0 && number < 128;
    if (to->form != FORM_INTEGER || (to->size_bytes < 4 && !is_small))
        return false;

    bool widens_unsigned = from->is_unsigned && to->size_bytes > from->size_bytes;
    if (widens_unsigned && !(is_not_negative(evaluator, value) && stays_within(evaluator, value, UINT32_MAX)))
        return false;

    bool narrows_to_int = to->size_bytes == 4 && !to->is_unsigned && (from->is_unsigned || from->size_bytes > 4);
    if (narrows_to_int && !stays_within(evaluator, value, INT32_MAX))
        return false;
    return !is_number || to->size_bytes != 4 || number == (int32_t)number;
}

Symbolic convert_integer(Evaluator *evaluator, Symbolic value, const CType *from, const CType *to) {
    if (!keeps_value(evaluator, value.number, from, to))
        value.number = NULL;
    return (Symbolic){
        .number = value.number, .condition = to->form == FORM_INTEGER ? value.condition : NULL, .depth = value.depth};
}

Symbolic from_condition(Evaluator *evaluator, Condition condition, int depth) {
    Symbolic value = {.condition = arena_copy(evaluator->arena, &condition, sizeof condition), .depth = depth};
    if (condition.truth)
        value.number = poly_number(evaluator->algebra, condition.truth == ALWAYS);
    return value;
}

Condition condition_of(Evaluator *evaluator, Symbolic value) {
    if (value.condition)
        return *value.condition;
    Symbolic zero = {.number = poly_number(evaluator->algebra, 0)};
    return *compare_integers(evaluator, "!=", value, zero, &int_type).condition;
}

Condition negated(Condition condition) {
    static const Truth opposites[] = {[UNDECIDED] = UNDECIDED, [ALWAYS] = NEVER, [NEVER] = ALWAYS};
    return (Condition){{condition.when[1], condition.when[0]},
                       {condition.is_exact[1], condition.is_exact[0]},
                       opposites[condition.truth]};
}

/* Which side of a limit the bulk of the points lies on: 1 above, -1 below, and 0 if it cuts through them. */
static int bulk_side(const Evaluator *evaluator, const Poly *axis, const Poly *limit) {
    if (!evaluator->is_inside || !is_point_axis(evaluator, axis))
        return 0;
    double extent = extent_estimate(evaluator, axis);
    if (limit->estimate <= BOUNDARY_WIDTH && limit->estimate * 2 < extent)
        return 1;
    return limit->estimate >= 0.75 * extent || limit->estimate + 2 * BOUNDARY_WIDTH >= extent ? -1 : 0;
}

/* Requires the inside to start at `first` if the bulk lies above a limit, and to stop at `end` if it lies below. */
static void keep_inside_to_side(Evaluator *evaluator, const Poly *axis, int side, const Poly *first, const Poly *end) {
    if (side > 0)
        require_inside(evaluator, axis, AT_LEAST, first);
    else
        require_inside(evaluator, axis, BELOW, end);
}

/* The test a >= 0, where `a` is a limit plus or minus the flat number that runs through the rows. The test confines the
 * row, and does so exactly if the limit lies between two rows. Inside, the row alone decides. */
static Condition test_of_flat_number(Evaluator *evaluator, const Poly *a) {
    Algebra *algebra = evaluator->algebra;
    const KernelBinding *binding = evaluator->binding;
    const Poly *axis, *shift, *stride = binding->flat_stride, *remainder;
    if (!binding->flat || solve(evaluator, binding->flat_axis, &axis, &shift) != 1)
        return (Condition){0};

    const Poly *limit = poly_subtract(algebra, binding->flat, a);
    bool rises = poly_is_uniform(limit);
    if (!rises)
        limit = poly_plus(algebra, poly_add(algebra, binding->flat, a), 1);
    if (!poly_is_uniform(limit))
        return (Condition){0};

    /* From here on the test is flat >= limit. */
    poly_divide(algebra, limit, stride, &remainder);
    bool is_exact = poly_equals(remainder, 0);
    const Poly *rounded_up = is_exact ? limit : poly_plus(algebra, poly_add(algebra, limit, stride), -1);
    const Poly *first = poly_add(algebra, poly_combine(algebra, ATOM_QUOTIENT, limit, stride), shift);
    const Poly *end = poly_add(algebra, poly_combine(algebra, ATOM_QUOTIENT, rounded_up, stride), shift);
    if (!first || !end)
        return (Condition){0};

    Condition above = {{bound_add(algebra, NULL, axis, BELOW, end), bound_add(algebra, NULL, axis, AT_LEAST, first)},
                       {is_exact, is_exact}};

    int side = bulk_side(evaluator, axis, first);
    if (side) {
        keep_inside_to_side(evaluator, axis, side, end, first);
        above.truth = side > 0 ? ALWAYS : NEVER;
    }
    return rises ? above : negated(above);
}

/* a >= 0 */
static Condition at_least_zero(Evaluator *evaluator, const Poly *a) {
    Algebra *algebra = evaluator->algebra;
    int64_t number;
    if (poly_is_number(a, &number))
        return (Condition){.is_exact = {true, true}, .truth = number >= 0 ? ALWAYS : NEVER};

    const Poly *axis, *limit;
    int sign = solve(evaluator, a, &axis, &limit);
    if (!sign)
        return test_of_flat_number(evaluator, a);

    limit = poly_plus(algebra, limit, sign < 0);
    Condition above = {{bound_add(algebra, NULL, axis, BELOW, limit), bound_add(algebra, NULL, axis, AT_LEAST, limit)},
                       {true, true}};

    int side = bulk_side(evaluator, axis, limit);
    if (side) {
        keep_inside_to_side(evaluator, axis, side, limit, limit);
        above.truth = side > 0 ? ALWAYS : NEVER;
    }
    return sign > 0 ? above : negated(above);
}

static Condition is_zero(Evaluator *evaluator, const Poly *a) {
    Algebra *algebra = evaluator->algebra;
    int64_t number;
    if (poly_is_number(a, &number))
        return (Condition){.is_exact = {true, true}, .truth = number ? NEVER : ALWAYS};

    const Poly *axis, *limit;
    if (!solve(evaluator, a, &axis, &limit))
        return (Condition){0};

    const Poly *next = poly_plus(algebra, limit, 1);
    Condition same = {{bound_add(algebra, NULL, axis, EXCEPT, limit),
                       bound_add(algebra, bound_add(algebra, NULL, axis, AT_LEAST, limit), axis, BELOW, next)},
                      {true, true}};

    /* A bare symbol is more likely a probe's position than a boundary. */
    int side = limit->is_guess && !poly_constant_term(limit) ? 0 : bulk_side(evaluator, axis, limit);
    if (side) {
        keep_inside_to_side(evaluator, axis, side, next, limit);
        same.truth = NEVER;
    }
    return same;
}

Symbolic compare_integers(Evaluator *evaluator, const char *operation, Symbolic a, Symbolic b,
                          const CType *operand_type) {
    Algebra *algebra = evaluator->algebra;
    const Poly *excess = poly_subtract(algebra, a.number, b.number);
    if (excess && operand_type->is_unsigned &&
        !(is_not_negative(evaluator, a.number) && is_not_negative(evaluator, b.number)))
        excess = NULL;

    Condition condition;
    if (operation[0] == '=' || operation[0] == '!')
        condition = is_zero(evaluator, excess);
    else
        condition = at_least_zero(evaluator,
                                  poly_plus(algebra, excess, equal(operation, ">") || equal(operation, "<=") ? -1 : 0));
    if (operation[0] == '<' || operation[0] == '!')
        condition = negated(condition);
    return from_condition(evaluator, condition, MAX(a.depth, b.depth));
}

Symbolic extreme(Evaluator *evaluator, bool is_least, Symbolic a, Symbolic b, const CType *type) {
    Truth takes_first = compare_integers(evaluator, is_least ? "<=" : ">=", a, b, type).condition->truth;
    Symbolic result = {.depth = MAX(a.depth, b.depth)};
    if (takes_first)
        result.number = takes_first == ALWAYS ? a.number : b.number;

    if (!takes_first && !type->is_unsigned && poly_is_uniform(a.number) && poly_is_uniform(b.number))
        result.number = poly_combine(evaluator->algebra, is_least ? ATOM_LEAST : ATOM_GREATEST, a.number, b.number);
    return result;
}

/* Leaving out one value narrows the box only if it is at an end. */
static void exclude(Evaluator *evaluator, const Bound *exception) {
    Algebra *algebra = evaluator->algebra;
    Path *path = &evaluator->path;
    const Poly *next = poly_plus(algebra, exception->limit, 1);

    for (const Bound *bound = path->box; bound; bound = bound->next)
        if (bound->axis == exception->axis && bound->limit == (bound->kind == BELOW ? next : exception->limit)) {
            const Poly *limit = bound->kind == BELOW ? exception->limit : next;
            path->box = bound_add(algebra, path->box, bound->axis, bound->kind, limit);
            return;
        }
    path->is_exact = false;
}

void assume(Evaluator *evaluator, Symbolic test, bool outcome) {
    Condition condition = condition_of(evaluator, test);
    Path *path = &evaluator->path;
    path->is_exact &= condition.is_exact[outcome];
    path->is_certain &= condition.truth != UNDECIDED;
    path->depth = MAX(path->depth, test.depth);

    for (const Bound *bound = condition.when[outcome]; bound; bound = bound->next)
        if (bound->kind != EXCEPT)
            path->box = bound_add(evaluator->algebra, path->box, bound->axis, bound->kind, bound->limit);
    for (const Bound *bound = condition.when[outcome]; bound; bound = bound->next)
        if (bound->kind == EXCEPT)
            exclude(evaluator, bound);
}
