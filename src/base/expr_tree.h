/* The tree that the parser of expressions hands to their evaluator. */
#ifndef LATHE_BASE_EXPR_TREE_H
#define LATHE_BASE_EXPR_TREE_H

#include "base/expr.h"

typedef enum {
    OP_OR,
    OP_AND,
    OP_BIT_OR,
    OP_BIT_XOR,
    OP_BIT_AND,
    OP_EQUAL,
    OP_UNEQUAL,
    OP_AT_MOST,
    OP_AT_LEAST,
    OP_SHIFT_LEFT,
    OP_SHIFT_RIGHT,
    OP_LESS,
    OP_GREATER,
    OP_ADD,
    OP_SUBTRACT,
    OP_MULTIPLY,
    OP_DIVIDE,
    OP_REMAINDER,
    OP_CEIL_DIV,
    OP_MIN,
    OP_MAX,
    OP_POW,
    OP_SQRT,
    OP_LOG2,
    OP_ABS,
    OP_FLOOR,
    OP_CEIL,
    OP_REAL,
    OP_NOT,
    OP_COMPLEMENT,
    OP_NEGATE,
    OP_CHOOSE,
    OP_NUMBER,
    OP_NAME,
    OP_LENGTH,
    OP_BYTES,
    OP_ELEMENT
} Op;

struct Expr {
    Op op;
    int depth;
    Number number;
    const char *name;
    const Expr *operands[3];
};

#endif
