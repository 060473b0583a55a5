/* What a thread computes, as a graph of pure terms over its coordinates. Equal terms are one object.
 *
 * An integer term is a mathematical integer, which is congruent to the register's bits. It is cut to a width only where
 * an instruction depends on that, and then only if its range does not fit. Sizes are plain numbers here, so an index is
 * a sum of coordinates with constant factors, and a test of a boundary is decided by comparing ranges.
 *
 * A pool has a box, in which the coordinates are known to lie. Every constructor simplifies for that box, so its result
 * holds only there. Floating-point terms are never simplified. */
#ifndef LATHE_FUSE_BUILT_TERMS_TERM_H
#define LATHE_FUSE_BUILT_TERMS_TERM_H

#include "base/file.h"
#include "base/text.h"

enum { BOX_AXES = 4, MOST_ADDENDS = 24, MOST_TERM_OPERANDS = 4 };

/* Both ends are included. */
typedef struct {
    int64_t low, high;
} IntRange;

typedef struct {
    IntRange axes[BOX_AXES];
} Box;

typedef enum { SORT_INTEGER, SORT_TRUTH, SORT_F32, SORT_F64 } Sort;

typedef enum {
    TERM_CONSTANT,    /* `value`, which for a float is its bits */
    TERM_COORDINATE,  /* along axis `value` */
    TERM_POINTER,     /* the address of array `value`; with `bits`, one in shared memory, which fits in 32 */
    TERM_SCALAR,      /* argument `value`, of those that change from step to step */
    TERM_LOAD,        /* the element of array `value` at an index */
    TERM_RESULT,      /* number `value`, of those that a thread gets from others or from its earlier iterations */
    TERM_SUM,         /* `value`, plus each operand times its factor */
    TERM_QUOTIENT,    /* the operand divided by `value`, rounded down */
    TERM_WRAP,        /* the operand's low `bits`, as a signed number if `value` is 1 */
    TERM_BIT_OR,      /* of two signed numbers */
    TERM_IS_NEGATIVE, /* of an integer */
    TERM_IS_ZERO,
    TERM_AND,
    TERM_NOT,
    TERM_SELECT,      /* condition, value if true, value if false */
    TERM_BIT_CAST,    /* between a float and a signed integer of its width */
    TERM_INSTRUCTION, /* `operation` */
} TermKind;

/* A PTX instruction that depends on its operands alone, or a function or a table of the mathematical library. */
typedef struct {
    const char *opcode;
    /* For the result and then each operand, its constraint in inline assembly, or 'p' for a predicate. */
    char types[MOST_TERM_OPERANDS + 2];
    double slots; /* how long it takes to issue, where a single-precision sum takes 1 */
    bool is_call;
    Bytes table;
} PureOperation;

typedef struct Term {
    TermKind kind;
    Sort sort;
    unsigned bits; /* of an integer load, scalar, cast or instruction, all of which are signed */
    int64_t value;
    const PureOperation *operation;
    unsigned count;
    const struct Term **operands;
    const int64_t *factors;

    unsigned id;       /* greater than those of its operands */
    bool is_geometric; /* it depends on coordinates alone */
    bool has_float, has_pointer, has_load, has_result;
    uint64_t range_stamp;
    IntRange range;
} Term;

typedef struct {
    Arena *arena;
    LIST(Term *) terms; /* by id */
    Term **table;
    size_t table_size;
    Box box;
    uint64_t stamp; /* changes with the box */
    /* With a centre, a test of coordinates is never left open: the box shrinks until the test comes out everywhere as
     * it does at the centre. That finds the interior of a grid. */
    const int64_t *centre;
} TermPool;

/* A sum, taken apart. */
typedef struct {
    int64_t constant;
    unsigned count;
    const Term *addends[MOST_ADDENDS];
    int64_t factors[MOST_ADDENDS];
} LinearForm;

/* pool.c */

TermPool *term_pool_new(Arena *arena, Box box);
void term_pool_set_box(TermPool *pool, Box box);
/* The pool's one copy of a term, with no simplification. */
const Term *term_intern(TermPool *pool, Term wanted);
const Term *term_constant(TermPool *pool, Sort sort, int64_t value);
const Term *term_coordinate(TermPool *pool, int axis);
IntRange term_range(TermPool *pool, const Term *term);
LinearForm term_linear_form(const Term *term);

/* Narrows the box to where the condition may have this value. Returns false, and changes nothing, if that is nowhere.
 */
bool term_assume(TermPool *pool, const Term *condition, bool truth);
/* Ends the assumptions made since the box was `outer`. */
void term_end_assumption(TermPool *pool, Box outer);

/* simplify.c */

const Term *term_sum(TermPool *pool, const LinearForm *form);
/* a + factor * b */
const Term *term_add_scaled(TermPool *pool, const Term *a, int64_t factor, const Term *b);
const Term *term_plus(TermPool *pool, const Term *a, int64_t constant);
const Term *term_scaled(TermPool *pool, int64_t factor, const Term *a);
const Term *term_quotient(TermPool *pool, const Term *dividend, int64_t divisor);
const Term *term_remainder(TermPool *pool, const Term *dividend, int64_t divisor);
const Term *term_wrap(TermPool *pool, const Term *term, unsigned bits, bool is_signed);
const Term *term_bit_or(TermPool *pool, const Term *a, const Term *b);
const Term *term_is_negative(TermPool *pool, const Term *term);
const Term *term_is_zero(TermPool *pool, const Term *term);
const Term *term_is_within(TermPool *pool, const Term *term, IntRange range);
const Term *term_not(TermPool *pool, const Term *condition);
const Term *term_and(TermPool *pool, const Term *a, const Term *b);
const Term *term_or(TermPool *pool, const Term *a, const Term *b);
const Term *term_select(TermPool *pool, const Term *condition, const Term *if_true, const Term *if_false);
/* The same bits as another sort. */
const Term *term_as(TermPool *pool, const Term *term, Sort sort);
/* The condition of a selection among a sum's addends, or NULL; and the sum once that is decided. */
const Term *term_open_choice(const Term *sum);
const Term *term_decide_choice(TermPool *pool, const Term *sum, const Term *condition, bool truth);

static inline const Term *term_integer(TermPool *pool, int64_t value) {
    return term_constant(pool, SORT_INTEGER, value);
}

static inline const Term *term_truth(TermPool *pool, bool value) {
    return term_constant(pool, SORT_TRUTH, value);
}

static inline bool term_is(const Term *term, int64_t value) {
    return term->kind == TERM_CONSTANT && term->value == value;
}

/* box.c */

/* Of a value whose sums may have wrapped around. */
extern const IntRange any_integer;

static inline bool range_is_bounded(IntRange range) {
    return range.low > INT64_MIN;
}

static inline IntRange range_of(int64_t value) {
    return (IntRange){value, value};
}

static inline int64_t range_size(IntRange range) {
    return range.high - range.low + 1;
}

static inline bool range_holds(IntRange outer, IntRange inner) {
    return outer.low <= inner.low && inner.high <= outer.high;
}

IntRange range_of_width(unsigned bits, bool is_signed);
/* sum + factor * range */
IntRange range_add_scaled(IntRange sum, int64_t factor, IntRange range);
int64_t floor_quotient(int64_t dividend, int64_t divisor);
int64_t floor_remainder(int64_t dividend, int64_t divisor);

bool box_holds(const Box *outer, const Box *inner);
Box box_hull(const Box *a, const Box *b);
Box box_intersection(const Box *a, const Box *b);
double box_points(const Box *box); /* 0 if it is empty */

#endif
