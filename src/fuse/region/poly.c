/* Arithmetic on polynomials. Each result is brought into one normal form and looked up, so equal ones share an object.
 */
#include "fuse/region/poly.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_TERMS = 48 };

typedef struct {
    Term terms[MOST_TERMS];
    size_t count;
    bool has_overflowed;
} Sum;

static size_t degree(const Term *term) {
    size_t count = 0;
    while (count < MOST_FACTORS && term->factors[count])
        count++;
    return count;
}

/* The higher degree first: an order that multiplication keeps, as division needs. */
static int compare_terms(const void *first, const void *second) {
    const Term *a = first, *b = second;
    if (degree(a) != degree(b))
        return degree(a) > degree(b) ? -1 : 1;

    for (size_t i = 0; i < degree(a); i++)
        if (a->factors[i] != b->factors[i])
            return a->factors[i]->number > b->factors[i]->number ? -1 : 1;
    return 0;
}

static void sum_add(Sum *sum, Term term) {
    for (size_t i = 0; i < sum->count; i++)
        if (!memcmp(sum->terms[i].factors, term.factors, sizeof term.factors)) {
            int64_t *total = &sum->terms[i].coefficient;
            sum->has_overflowed |= __builtin_add_overflow(*total, term.coefficient, total);
            if (!*total)
                sum->terms[i] = sum->terms[--sum->count];
            return;
        }

    if (sum->count == MOST_TERMS)
        sum->has_overflowed = true;
    else if (term.coefficient)
        sum->terms[sum->count++] = term;
}

static const Poly *finish(Algebra *algebra, Sum *sum) {
    if (sum->has_overflowed)
        return NULL;

    qsort(sum->terms, sum->count, sizeof(Term), compare_terms);
    char key[MOST_TERMS * (22 + 11 * MOST_FACTORS) + 1] = "", *end = key;
    for (const Term *term = sum->terms; term < sum->terms + sum->count; term++) {
        if (term->coefficient > INT64_C(1) << 48 || term->coefficient < -(INT64_C(1) << 48))
            return NULL;
        end += sprintf(end, "%+lld", (long long)term->coefficient);
        for (size_t i = 0; i < degree(term); i++)
            end += sprintf(end, "*%u", term->factors[i]->number);
    }

    Poly *poly = map_get(&algebra->known, key);
    if (poly)
        return poly;

    poly = arena_alloc(algebra->arena, sizeof *poly + sum->count * sizeof(Term));
    for (const Term *term = sum->terms; term < sum->terms + sum->count; term++) {
        double product = (double)term->coefficient;
        for (size_t i = 0; i < degree(term); i++) {
            product *= term->factors[i]->estimate;
            poly->is_varying |= term->factors[i]->is_varying;
            poly->is_guess |= term->factors[i]->is_guess;
            poly->depth = MAX(poly->depth, term->factors[i]->depth);
        }
        poly->estimate += product;
        poly->terms[poly->count++] = *term;
    }

    map_put(algebra->arena, &algebra->known, arena_strdup(algebra->arena, key), poly);
    return poly;
}

static const Poly *poly_of_term(Algebra *algebra, Term term) {
    Sum sum = {.terms = {term}, .count = term.coefficient != 0};
    return finish(algebra, &sum);
}

const Poly *poly_number(Algebra *algebra, int64_t number) {
    return poly_of_term(algebra, (Term){number});
}

const Poly *poly_new_atom(Algebra *algebra, Atom atom) {
    atom.number = ++algebra->atom_count;
    atom.is_varying |= atom.kind == ATOM_AXIS || atom.kind == ATOM_BLOCK;
    return poly_of_term(algebra, (Term){1, {arena_copy(algebra->arena, &atom, sizeof atom)}});
}

static const Poly *add_multiple(Algebra *algebra, const Poly *a, int sign, const Poly *b) {
    if (!a || !b)
        return NULL;

    Sum sum = {.count = a->count};
    memcpy(sum.terms, a->terms, a->count * sizeof(Term));
    for (size_t i = 0; i < b->count; i++) {
        Term term = b->terms[i];
        term.coefficient *= sign;
        sum_add(&sum, term);
    }

    return finish(algebra, &sum);
}

const Poly *poly_add(Algebra *algebra, const Poly *a, const Poly *b) {
    return add_multiple(algebra, a, 1, b);
}

const Poly *poly_subtract(Algebra *algebra, const Poly *a, const Poly *b) {
    return add_multiple(algebra, a, -1, b);
}

const Poly *poly_plus(Algebra *algebra, const Poly *a, int64_t number) {
    return poly_add(algebra, a, poly_number(algebra, number));
}

const Poly *poly_multiply(Algebra *algebra, const Poly *a, const Poly *b) {
    if (!a || !b)
        return NULL;

    Sum sum = {.count = 0};
    for (const Term *x = a->terms; x < a->terms + a->count; x++)
        for (const Term *y = b->terms; y < b->terms + b->count; y++) {
            Term product = {0};
            size_t left = degree(x), right = degree(y);
            if (left + right > MOST_FACTORS ||
                __builtin_mul_overflow(x->coefficient, y->coefficient, &product.coefficient))
                return NULL;

            for (size_t i = 0, j = 0; i < left || j < right;) {
                bool takes_left = j == right || (i < left && x->factors[i]->number > y->factors[j]->number);
                product.factors[i + j] = takes_left ? x->factors[i] : y->factors[j];
                if (takes_left)
                    i++;
                else
                    j++;
            }
            sum_add(&sum, product);
        }

    return finish(algebra, &sum);
}

/* Removes the divisor's factors from the term, if it has them all. */
static bool cancel_factors(Term *term, const Term *divisor) {
    Term rest = {term->coefficient};
    size_t matched = 0, kept = 0;
    for (size_t i = 0; i < degree(term); i++)
        if (matched < degree(divisor) && term->factors[i] == divisor->factors[matched])
            matched++;
        else
            rest.factors[kept++] = term->factors[i];

    if (matched == degree(divisor))
        *term = rest;
    return matched == degree(divisor);
}

const Poly *poly_divide(Algebra *algebra, const Poly *a, const Poly *divisor, const Poly **remainder) {
    const Poly *quotient = poly_number(algebra, 0);
    for (size_t i = 0; a && divisor && divisor->count && i < a->count;) {
        Term term = a->terms[i];
        int64_t leading = divisor->terms[0].coefficient;
        bool rounds = !degree(&term) && !degree(&divisor->terms[0]);
        if (!cancel_factors(&term, &divisor->terms[0]) || (!rounds && term.coefficient % leading) ||
            2 * llabs(term.coefficient) <= llabs(leading)) {
            i++;
            continue;
        }

        term.coefficient = llround((double)term.coefficient / (double)leading);
        const Poly *step = poly_of_term(algebra, term);
        quotient = poly_add(algebra, quotient, step);
        a = poly_subtract(algebra, a, poly_multiply(algebra, step, divisor));
    }

    *remainder = a;
    return a && divisor ? quotient : NULL;
}

const Poly *poly_combine(Algebra *algebra, AtomKind kind, const Poly *a, const Poly *b) {
    int64_t x, y;
    if (!a || !b || (kind == ATOM_QUOTIENT && !b->count))
        return NULL;

    if (kind == ATOM_QUOTIENT) {
        const Poly *remainder, *quotient = poly_divide(algebra, a, b, &remainder);
        if (poly_is_number(a, &x) && poly_is_number(b, &y))
            return poly_number(algebra, x / y);
        if (poly_equals(remainder, 0))
            return quotient;
    } else if (poly_differ_by_number(algebra, a, b, &x)) {
        return (x < 0) == (kind == ATOM_LEAST) ? a : b;
    }

    const char *key = arena_format(algebra->arena, "%d %p %p", kind, (const void *)a, (const void *)b);
    const Poly *poly = map_get(&algebra->known, key);
    if (poly)
        return poly;
    double estimate;
    if (kind == ATOM_QUOTIENT)
        estimate = trunc(a->estimate / (b->estimate != 0 ? b->estimate : 1));
    else
        estimate = kind == ATOM_LEAST ? fmin(a->estimate, b->estimate) : fmax(a->estimate, b->estimate);

    poly = poly_new_atom(algebra, (Atom){kind, NULL, a, b, estimate, a->is_guess || b->is_guess,
                                         a->is_varying || b->is_varying, true, MAX(a->depth, b->depth)});
    map_put(algebra->arena, &algebra->known, key, (void *)poly);
    return poly;
}

static bool mentions(const Poly *a, bool (*test)(const Atom *atom, const void *context), const void *context) {
    for (const Term *term = a->terms; term < a->terms + a->count; term++)
        for (size_t i = 0; i < degree(term); i++) {
            const Atom *atom = term->factors[i];
            if (test(atom, context) ||
                (atom->left && (mentions(atom->left, test, context) || mentions(atom->right, test, context))))
                return true;
        }
    return false;
}

static bool is_atom(const Atom *atom, const void *other) {
    return atom == other;
}

static bool is_of_kind(const Atom *atom, const void *kind) {
    return atom->kind == *(const AtomKind *)kind;
}

bool poly_has_kind(const Poly *a, AtomKind kind) {
    return a && mentions(a, is_of_kind, &kind);
}

const Poly *poly_coefficient(Algebra *algebra, const Poly *a, const Poly *axis, const Poly **rest) {
    const Poly *coefficient = poly_divide(algebra, a, axis, rest);
    const Atom *atom = axis->terms[0].factors[0];
    return coefficient && !mentions(coefficient, is_atom, atom) && !mentions(*rest, is_atom, atom) ? coefficient : NULL;
}

const Poly *poly_substitute(Algebra *algebra, const Poly *a, const Poly *axis, const Poly *replacement) {
    const Poly *rest, *coefficient = poly_coefficient(algebra, a, axis, &rest);
    return poly_equals(coefficient, 0) ? a : poly_add(algebra, poly_multiply(algebra, coefficient, replacement), rest);
}

bool poly_axes(Algebra *algebra, const Poly *a, Polys *axes) {
    for (size_t t = 0; a && t < a->count; t++) {
        size_t varying = 0;
        for (size_t i = 0; i < degree(&a->terms[t]); i++) {
            const Atom *atom = a->terms[t].factors[i];
            if (atom->is_varying && (atom->kind != ATOM_AXIS || varying++))
                return false;
            if (atom->is_varying)
                polys_add(algebra->arena, axes, poly_of_term(algebra, (Term){1, {atom}}));
        }
    }
    return a;
}

const Poly *poly_first_symbol(Algebra *algebra, const Poly *a) {
    for (const Term *term = a->terms; term < a->terms + a->count; term++)
        for (size_t i = 0; i < degree(term); i++)
            if (term->factors[i]->kind == ATOM_SYMBOL)
                return poly_of_term(algebra, (Term){1, {term->factors[i]}});
    return NULL;
}

int64_t poly_constant_term(const Poly *a) {
    return a->count && !degree(&a->terms[a->count - 1]) ? a->terms[a->count - 1].coefficient : 0;
}

static bool sample_atom(const Atom *atom, const Poly *const *axes, const int64_t *point, int64_t *value) {
    for (int axis = 0; axes && axis < 3; axis++)
        if (axes[axis]->terms[0].factors[0] == atom) {
            *value = point[axis];
            return true;
        }

    if (atom->kind == ATOM_SYMBOL || atom->kind == ATOM_BLOCK) {
        *value = atom->kind == ATOM_SYMBOL && fabs(atom->estimate) < 1e18 ? (int64_t)atom->estimate : 0;
        return true;
    }

    int64_t left, right;
    if (!poly_sample(atom->left, axes, point, &left) || !poly_sample(atom->right, axes, point, &right))
        return false;
    if (atom->kind == ATOM_QUOTIENT)
        *value = right > 0 ? left / right : 0;
    else
        *value = atom->kind == ATOM_LEAST ? MIN(left, right) : MAX(left, right);
    return true;
}

bool poly_sample(const Poly *a, const Poly *const *axes, const int64_t *point, int64_t *value) {
    if (!a)
        return false;

    int64_t sum = 0;
    for (const Term *term = a->terms; term < a->terms + a->count; term++) {
        int64_t product = term->coefficient, factor;
        for (int i = 0; i < MOST_FACTORS && term->factors[i]; i++)
            if (!sample_atom(term->factors[i], axes, point, &factor) ||
                __builtin_mul_overflow(product, factor, &product))
                return false;
        if (__builtin_add_overflow(sum, product, &sum))
            return false;
    }

    *value = sum;
    return true;
}

bool poly_is_number(const Poly *a, int64_t *number) {
    if (!a || (a->count && degree(&a->terms[0])))
        return false;
    *number = poly_constant_term(a);
    return true;
}

bool poly_equals(const Poly *a, int64_t number) {
    int64_t value;
    return poly_is_number(a, &value) && value == number;
}

bool poly_differ_by_number(Algebra *algebra, const Poly *a, const Poly *b, int64_t *difference) {
    return poly_is_number(poly_subtract(algebra, a, b), difference);
}

bool poly_is_outgrown(const Poly *a) {
    bool has_positive = false;
    for (const Term *term = a->terms; term < a->terms + a->count; term++) {
        if (term->coefficient < 0 || !degree(term))
            continue;

        bool is_part = false;
        for (const Term *larger = a->terms; larger < term; larger++) {
            Term rest = *larger;
            is_part |= larger->coefficient < 0 && cancel_factors(&rest, term);
        }

        if (!is_part)
            return false;
        has_positive = true;
    }
    return has_positive;
}

bool poly_is_uniform(const Poly *a) {
    return a && !a->is_varying;
}

bool polys_contain(Polys list, const Poly *a) {
    LIST_EACH (item, list)
        if (*item == a)
            return true;
    return false;
}

void polys_add(Arena *arena, Polys *list, const Poly *a) {
    if (!polys_contain(*list, a))
        LIST_PUSH(arena, *list, a);
}

static const char *atom_format(Arena *arena, const Atom *atom, bool is_wide, bool widens) {
    if (atom->kind == ATOM_QUOTIENT && is_wide)
        return arena_format(arena, "quotient(%s, %s)", poly_format(arena, atom->left, true),
                            poly_format(arena, atom->right, true));
    if (atom->kind == ATOM_QUOTIENT)
        return arena_format(arena, "(%s / %s)", poly_format_operand(arena, atom->left, false),
                            poly_format_operand(arena, atom->right, false));
    if (atom->left)
        return arena_format(arena, "%s(%s, %s)", atom->kind == ATOM_LEAST ? "least" : "greatest",
                            poly_format(arena, atom->left, is_wide), poly_format(arena, atom->right, is_wide));
    if (widens)
        return arena_format(arena, "(long long)%s", atom->name);
    return atom->is_int ? atom->name : arena_format(arena, "(int)%s", atom->name);
}

/* Without its sign. In wide arithmetic the first operand of a product is a long long. */
static void add_term(Text *text, const Term *term, bool is_wide) {
    long long size = llabs(term->coefficient);
    bool has_number = size != 1 || !degree(term);
    if (has_number)
        text_format(text, "%lld%s", size, is_wide && degree(term) ? "LL" : "");

    for (size_t i = 0; i < degree(term); i++) {
        bool is_first = !i && !has_number;
        bool widens = is_wide && is_first && degree(term) > 1;
        text_format(text, "%s%s", is_first ? "" : " * ", atom_format(text->arena, term->factors[i], is_wide, widens));
    }
}

const char *poly_format(Arena *arena, const Poly *a, bool is_wide) {
    Text text = {.arena = arena};

    for (int sign = 1; sign >= -1; sign -= 2)
        for (const Term *term = a->terms; term < a->terms + a->count; term++) {
            if (sign * term->coefficient < 0)
                continue;
            if (text.length)
                text_add(&text, sign > 0 ? " + " : " - ");
            else if (sign < 0)
                text_add(&text, "-");
            add_term(&text, term, is_wide);
        }

    return text.length ? text_string(&text) : "0";
}

const char *poly_format_operand(Arena *arena, const Poly *a, bool is_wide) {
    const char *text = poly_format(arena, a, is_wide);
    return strchr(text, ' ') || *text == '-' ? arena_format(arena, "(%s)", text) : text;
}

const char *poly_format_fact(Algebra *algebra, const Poly *a) {
    Sum positive = {.count = 0};
    for (size_t i = 0; i < a->count; i++)
        if (a->terms[i].coefficient > 0)
            sum_add(&positive, a->terms[i]);

    const Poly *left = finish(algebra, &positive);
    return arena_format(algebra->arena, "%s >= %s", poly_format(algebra->arena, left, true),
                        poly_format(algebra->arena, poly_subtract(algebra, left, a), true));
}
