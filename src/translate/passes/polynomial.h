/* Integer registers as polynomials, so that two addresses can be compared for all values of the parameters.
 *
 * What is no sum or product becomes a symbol. Integers are taken not to wrap. */
#ifndef LATHE_TRANSLATE_PASSES_POLYNOMIAL_H
#define LATHE_TRANSLATE_PASSES_POLYNOMIAL_H

#include "translate/ir.h"

enum { MAX_FACTORS = 4, MAX_TERMS = 24 };

/* The traits of a symbol. */
enum {
    VARIES_BY_LANE = 1,
    IS_UNKNOWN = 2, /* the warp model has to guess it */
    IS_DATA = 4,    /* each lane has its own, from memory or from another lane */
    IS_INDEX = 8,   /* the index of a block or of a warp's row, or a count of a loop's iterations */
    IS_THREAD_X = 16,
    IS_CHOICE = 32, /* 0 or 1, by the way that a thread came */
};

typedef struct {
    uint64_t key; /* the same for symbols that are computed alike */
    unsigned traits;
    unsigned block; /* the last one that gives it a new value; 0 if it is fixed for a thread */
} Symbol;

typedef struct {
    uint64_t coefficient;
    unsigned count;
    const Symbol *factors[MAX_FACTORS];
} Term;

typedef LIST(Term) Polynomial;
typedef struct Polynomials Polynomials;

/* `was_reached` is by block, and says whether the warp model ran it. */
Polynomials *polynomials_new(const Translation *t, const bool *was_reached);
/* Of a register, a constant, a variable or an address. */
Polynomial polynomial_of(Polynomials *all, const PtxOperand *operand);
uint64_t polynomial_key(Polynomial polynomial);
/* The last block that gives any of its symbols a new value. */
unsigned polynomial_last_block(Polynomial polynomial);
/* Adds `scale` times the term to a polynomial that shares its terms with no other. */
void polynomial_add_term(Arena *arena, Polynomial *sum, Term term, uint64_t scale);
unsigned term_traits(const Term *term);

#endif
