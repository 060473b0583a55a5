/* What a register holds at one place in the code, as an expression over the launch and the thread.
 *
 * An expression stands for a whole number that is right in the low bits, as many as its register has. Where more bits
 * matter, as in a comparison, a division or a widening, the operand is an EXPRESSION_EXTEND. */
#ifndef LATHE_TRANSLATE_LOCKSTEP_EXPRESSION_H
#define LATHE_TRANSLATE_LOCKSTEP_EXPRESSION_H

#include "translate/ir.h"

typedef enum {
    EXPRESSION_CONSTANT,  /* `number` */
    EXPRESSION_PARAMETER, /* `bits` at the offset `number` */
    EXPRESSION_VARIABLE,  /* the address of the variable that `number` identifies */
    EXPRESSION_THREAD,    /* along the axis `number`, as are the next two */
    EXPRESSION_BLOCK,
    EXPRESSION_GRID,
    EXPRESSION_LANE,
    EXPRESSION_UNKNOWN,    /* two are the same if they have the same `number`, other than 0 */
    EXPRESSION_JOIN,       /* any one of its operands */
    EXPRESSION_LOAD,       /* from operand 0; loads from one address agree if they have the same `number` */
    EXPRESSION_INDUCTION,  /* operand 0, plus operand 1 for each iteration that its loop has completed */
    EXPRESSION_RECURRENCE, /* operand 0 in its loop's first iteration, and then what `next` was in the one before */
    EXPRESSION_EXTEND,     /* the low `bits` of operand 0 */
    EXPRESSION_ADD,
    EXPRESSION_SUBTRACT,
    EXPRESSION_MULTIPLY,
    EXPRESSION_DIVIDE,
    EXPRESSION_REMAINDER,
    EXPRESSION_MINIMUM,
    EXPRESSION_MAXIMUM,
    EXPRESSION_AND,
    EXPRESSION_OR,
    EXPRESSION_XOR,
    EXPRESSION_SHIFT_LEFT,
    EXPRESSION_SHIFT_RIGHT,
    EXPRESSION_SELECT,  /* operand 0 if operand 2 holds, and else operand 1 */
    EXPRESSION_COMPARE, /* holds for the outcomes in `number` */
} ExpressionKind;

enum { IF_LESS = 1, IF_EQUAL = 2, IF_GREATER = 4, ALL_OUTCOMES = 7 };

typedef struct Expression {
    ExpressionKind kind;
    unsigned id, bits, depth;
    bool is_signed;
    bool varies;   /* of an unknown, a join or a recurrence: lanes may differ in it */
    unsigned loop; /* the first block of the innermost loop whose iterations change it, or 0 */
    int64_t number;
    const struct Expression *operands[3], *next;
} Expression;

typedef LIST(const Expression *) Expressions;

/* The expressions of one kernel. They live in `arena`, and hold no pointer into the translation. */
typedef struct {
    Arena *arena;
    unsigned count;
    Expressions parameters, recurrences;
    struct ExpressionReader *reader; /* lasts as long as the translation */
} ExpressionPool;

/* The translation's registers must say whether they vary. */
ExpressionPool *start_expressions(Arena *arena, const Translation *t);
/* Of a register, a constant, a variable or an address, as the instruction `reader` sees it. */
const Expression *expression_of(ExpressionPool *pool, unsigned reader, const PtxOperand *operand);
/* Of the register that an instruction writes. */
const Expression *expression_written(ExpressionPool *pool, unsigned writer, unsigned reg);
/* Completes the variables of loops, after the last of those calls. */
void finish_expressions(ExpressionPool *pool);
/* False if a loop has several ways in. Branches then say nothing about iterations. */
bool has_simple_loops(const ExpressionPool *pool);

#endif
