/* What an instruction does, as far as counting needs to know. */
#ifndef LATHE_EXPLAIN_CODE_OPERATION_H
#define LATHE_EXPLAIN_CODE_OPERATION_H

#include "ptx/ptx.h"

/* clang-format off */
typedef enum {
    OP_UNKNOWN, /* its results are taken to be 0 */
    OP_MOVE, OP_TO_GENERIC, OP_FROM_GENERIC, OP_IS_IN_SPACE, OP_CONVERT, OP_COMPARE, OP_SELECT,
    OP_ADD, OP_SUBTRACT, OP_MULTIPLY, OP_MULTIPLY_ADD, OP_DIVIDE, OP_REMAINDER, OP_MIN, OP_MAX, OP_ABS, OP_NEGATE,
    OP_AND, OP_OR, OP_XOR, OP_NOT, OP_LOGIC, OP_SHIFT_LEFT, OP_SHIFT_RIGHT, OP_FUNNEL,
    OP_EXTRACT, OP_INSERT, OP_PERMUTE, OP_POPULATION, OP_LEADING_ZEROS, OP_FIND_BIT, OP_REVERSE,
    OP_RECIPROCAL, OP_ROOT, OP_RECIPROCAL_ROOT, OP_EXP2, OP_LOG2, OP_SINE, OP_COSINE, OP_TANH, OP_COPY_SIGN,
    OP_SHUFFLE, OP_VOTE, OP_ACTIVE_MASK, OP_MATCH, OP_ELECT, OP_WARP_REDUCE,
    OP_WAIT, /* for an mbarrier, which is taken to be ready */
    OP_LOAD, OP_STORE, OP_ATOMIC,
    OP_ASYNC_COPY,   /* cp.async */
    OP_MATRIX_ROWS,  /* ldmatrix and stmatrix */
    OP_FRAGMENT,     /* wmma.load and wmma.store */
    OP_HIDDEN_ACCESS, /* through a texture or a tensor map, so that its addresses are not in the code */
    OP_BARRIER, OP_CALL,
} Opcode;
/* clang-format on */

/* A comparison holds for the outcomes whose bits it has. */
enum { IS_LESS = 1, IS_EQUAL = 2, IS_GREATER = 4, IS_UNORDERED = 8 };

typedef struct {
    Opcode opcode;
    Opcode inner; /* how an atomic, a reduction or a comparison combines its values; OP_UNKNOWN if in another way */
    PtxType type; /* of the sources */
    unsigned outcomes;     /* of a comparison */
    bool is_high, is_wide; /* of a product */
    bool is_store;         /* of any kind of access */
} Operation;

Operation operation_of(const PtxInstruction *instruction);

static inline bool opcode_is_access(Opcode opcode) {
    return opcode >= OP_LOAD && opcode <= OP_FRAGMENT;
}

#endif
