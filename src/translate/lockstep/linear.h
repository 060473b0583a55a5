/* Expressions as sums of multiples of integer unknowns, for one launch.
 *
 * The launch's numbers turn most products, shifts and masks into such sums. What remains becomes an unknown of its own,
 * an atom, of which only its range is known. */
#ifndef LATHE_TRANSLATE_LOCKSTEP_LINEAR_H
#define LATHE_TRANSLATE_LOCKSTEP_LINEAR_H

#include "translate/lockstep/expression.h"

enum { WARP_LANES = 32, MAX_TERMS = 12 };

/* The ends of a range that has none. */
#define NO_LOWER_BOUND INT64_MIN
#define NO_UPPER_BOUND INT64_MAX

typedef struct {
    int64_t low, high;
} Range;

typedef struct {
    uint64_t key; /* the same for atoms that have the same value */
    Range range;
    bool varies;                     /* between the lanes of a warp */
    bool is_exact;                   /* it can take each value that its range and its division allow */
    unsigned loop;                   /* as in Expression */
    const struct Division *division; /* whose quotient or remainder it is, or NULL */
} Atom;

typedef struct {
    const Atom *atom;
    int64_t factor;
} Term;

typedef struct {
    int64_t constant;
    unsigned count;
    bool may_wrap; /* it was read as unsigned, and is too small by a power of two where it is negative */
    Term terms[MAX_TERMS];
} Linear;

/* dividend = divisor * quotient + remainder, rounded down. */
typedef struct Division {
    Linear dividend;
    int64_t divisor;
    Atom quotient, remainder;
} Division;

/* A parameter's value. A pointer is an offset from the start of its allocation, which is left unknown. */
typedef struct {
    bool is_known;
    unsigned allocation; /* counted from 1; 0 for a number */
    int64_t number;
} ParameterValue;

/* A loop's variable or counter that is held to one value. */
typedef struct {
    const Expression *variable; /* NULL for the counter */
    unsigned loop;
    int64_t number;
} Binding;

typedef struct {
    Arena *arena;
    const uint32_t *block, *grid;     /* the latter is NULL if unknown */
    const ParameterValue *parameters; /* by the id of their expression; NULL if unknown */
    LIST(Binding) bindings;           /* a change of these needs forget_linear_forms */

    const Atom *lane, *warp;
    struct KnownForm *known; /* by the expression's id */
    unsigned generation, depth;
} Linearizer;

/* The members up to `parameters` must be set. */
void start_linearizer(Linearizer *linearizer, unsigned expression_count);
void forget_linear_forms(Linearizer *linearizer);
/* The result lasts as long as the arena. */
const Linear *linear_form(Linearizer *linearizer, const Expression *expression);
/* The key of the atom that counts a loop's completed iterations. */
uint64_t counter_key(unsigned loop);

/* Adds `factor` times the other. False, with `sum` spoiled, if the result is too large. */
bool add_linear(Linear *sum, const Linear *other, int64_t factor);
Range linear_range(const Linear *form);
/* Of the terms, without the constant. */
uint64_t terms_key(const Linear *form);
bool is_same_form(const Linear *a, const Linear *b);
uint64_t combine_keys(uint64_t first, uint64_t second);
/* For a positive divisor. */
int64_t divide_down(int64_t dividend, int64_t divisor);

#endif
