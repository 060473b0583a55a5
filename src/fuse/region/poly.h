/* Polynomials with whole coefficients over atoms: coordinates, the host's sizes, and quotients of those. They are
 * immutable, and equal ones are one object. NULL is a number that is not known, and spreads through arithmetic. */
#ifndef LATHE_FUSE_REGION_POLY_H
#define LATHE_FUSE_REGION_POLY_H

#include "base/map.h"
#include "base/text.h"

typedef struct Poly Poly;

typedef enum {
    ATOM_AXIS,   /* a coordinate, a thread's number or a loop's counter */
    ATOM_BLOCK,  /* blockIdx, which must cancel for an index to be understood */
    ATOM_SYMBOL, /* the same for all threads, and known to the host */
    ATOM_QUOTIENT,
    ATOM_LEAST,
    ATOM_GREATEST,
} AtomKind;

typedef struct {
    AtomKind kind;
    const char *name; /* as emitted code spells it */
    const Poly *left, *right;
    double estimate;
    bool is_guess; /* the source says nothing of its size */
    bool is_varying;
    bool is_int; /* it needs no cast to take part in int arithmetic */
    int depth;   /* as a HostValue's */
    unsigned number;
} Atom;

enum { MOST_FACTORS = 6 };

typedef struct {
    int64_t coefficient;
    const Atom *factors[MOST_FACTORS]; /* the highest number first; NULL after the last */
} Term;

struct Poly {
    size_t count;
    bool is_varying, is_guess;
    int depth;
    double estimate;
    Term terms[];
};

typedef struct {
    Arena *arena;
    Map known;
    unsigned atom_count;
} Algebra;

typedef LIST(const Poly *) Polys;

const Poly *poly_number(Algebra *algebra, int64_t number);
const Poly *poly_new_atom(Algebra *algebra, Atom atom);
const Poly *poly_add(Algebra *algebra, const Poly *a, const Poly *b);
const Poly *poly_subtract(Algebra *algebra, const Poly *a, const Poly *b);
const Poly *poly_multiply(Algebra *algebra, const Poly *a, const Poly *b);
const Poly *poly_plus(Algebra *algebra, const Poly *a, int64_t number);
/* C's division, min or max: folded where that is exact, and otherwise an atom. */
const Poly *poly_combine(Algebra *algebra, AtomKind kind, const Poly *a, const Poly *b);
/* Some quotient and remainder for which a = quotient * divisor + remainder; a constant remainder is the least in size.
 */
const Poly *poly_divide(Algebra *algebra, const Poly *a, const Poly *divisor, const Poly **remainder);
/* a = coefficient * axis + rest, where neither holds the axis; NULL if a is not of that form. */
const Poly *poly_coefficient(Algebra *algebra, const Poly *a, const Poly *axis, const Poly **rest);
const Poly *poly_substitute(Algebra *algebra, const Poly *a, const Poly *axis, const Poly *replacement);
/* The axes of a polynomial that is linear in them, with uniform coefficients. Returns false for any other. */
bool poly_axes(Algebra *algebra, const Poly *a, Polys *axes);

/* Some symbol that is a factor of one of its terms, or NULL. */
const Poly *poly_first_symbol(Algebra *algebra, const Poly *a);

/* Its value where the three `axes`, if any, are at `point`, and each symbol has its estimate. Returns false if it has
 * another axis. A block's number counts as 0. */
bool poly_sample(const Poly *a, const Poly *const *axes, const int64_t *point, int64_t *value);

bool poly_is_number(const Poly *a, int64_t *number);
bool poly_equals(const Poly *a, int64_t number);
bool poly_differ_by_number(Algebra *algebra, const Poly *a, const Poly *b, int64_t *difference);
/* Whether each positive term with a factor is part of a larger negative one, as in nx - nx * ny, and there is one. */
bool poly_is_outgrown(const Poly *a);
bool poly_is_uniform(const Poly *a);
bool poly_has_kind(const Poly *a, AtomKind kind);
int64_t poly_constant_term(const Poly *a);
bool polys_contain(Polys list, const Poly *a);
void polys_add(Arena *arena, Polys *list, const Poly *a); /* unless it is there */

/* C text. With `is_wide` the arithmetic is in 64 bits. */
const char *poly_format(Arena *arena, const Poly *a, bool is_wide);
const char *poly_format_operand(Arena *arena, const Poly *a, bool is_wide); /* in parentheses unless it is simple */
/* "a >= 0" with the negative terms moved to the right. */
const char *poly_format_fact(Algebra *algebra, const Poly *a);

/* What is known of an axis: it is at least `limit`, is below it, or differs from it. */
typedef enum { AT_LEAST, BELOW, EXCEPT } BoundKind;

typedef struct Bound {
    const Poly *axis, *limit;
    BoundKind kind;
    const struct Bound *next;
} Bound;

const Bound *bound_add(Algebra *algebra, const Bound *box, const Poly *axis, BoundKind kind, const Poly *limit);
/* The tightest limit, going by estimates; or NULL. */
const Poly *bound_find(const Bound *box, const Poly *axis, BoundKind kind);
/* The one value that the box leaves the axis, or NULL. */
const Poly *bound_only_value(Algebra *algebra, const Bound *box, const Poly *axis);

/* Facts are uniform polynomials that the emitted code tests to be at least 0. Adds one, and returns false if it is
 * false, or is false for the sizes that the source suggests. */
bool require_fact(Algebra *algebra, Polys *facts, const Poly *fact);
/* These two add them however unlikely they look. */
void add_fact(Algebra *algebra, Polys *facts, const Poly *fact);
void add_facts(Algebra *algebra, Polys *facts, Polys more);
/* Adds facts under which `a` is at least 0 throughout the box, or else returns false and adds none. */
bool prove_not_negative(Algebra *algebra, const Bound *box, const Poly *a, Polys *facts);
bool prove_in_range(Algebra *algebra, const Bound *box, const Poly *a, const Poly *end, Polys *facts);
/* The least or greatest value of `a` in the box, given the facts that it adds; or NULL. */
const Poly *least_in_box(Algebra *algebra, const Bound *box, const Poly *a, Polys *facts);
const Poly *greatest_in_box(Algebra *algebra, const Bound *box, const Poly *a, Polys *facts);

#endif
