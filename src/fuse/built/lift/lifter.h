/* Runs one launch's PTX on terms. Both sides of a branch are run and their registers merged by selections, loops are
 * unrolled, and calls inlined. */
#ifndef LATHE_FUSE_BUILT_LIFT_LIFTER_H
#define LATHE_FUSE_BUILT_LIFT_LIFTER_H

#include "fuse/built/lift/lifted.h"
#include "ptx/flow.h"

/* What a floating-point sum does with the instruction that made one of its operands. */
typedef enum {
    CONTRACTS_NOTHING,
    CONTRACTS_FIRST, /* the product in operand 1 */
    CONTRACTS_SECOND,
    CONTRACTS_UNKNOWN, /* an approximate division ends in a product, so the choice is left to the assembler */
} Contraction;

/* The threads that have taken one way through a function. */
typedef struct {
    const Term *condition;
    const Term **values; /* the registers, and then the words of the function's .param variables; NULL where unset */
} PathState;

typedef struct {
    const PtxFunction *function;
    PtxFlow flow;
    Contraction *contractions; /* by instruction */
    size_t *first_slots;       /* by variable, among a state's values */
    size_t value_count;
} LiftFrame;

typedef struct {
    Arena *scratch;
    LiftedSequence *lifted;
    TermPool *pool;
    size_t launch;
    const RecordedLaunch *recorded;
    LiftedLaunch *result;
    bool may_read_tables;
    bool keeps_floats; /* as parameters: the assembler would work out an approximation of a constant exactly */
    Box grid;

    const LiftFrame *frame;
    PathState *state;
    const PtxInstruction *instruction;
    const Term *guard; /* of that instruction */
} Lifter;

/* operands.c. After an obstacle, values are placeholders. */

void lifter_refuse(Lifter *lifter, const char *format, ...) PRINTF_LIKE(2, 3);
Sort sort_of_type(PtxType type);
/* An integer is only congruent to the register. */
const Term *lifter_read(Lifter *lifter, const PtxOperand *operand, PtxType type);
/* An integer has the value that the type gives the register's bits. At 64 bits, that is always the signed one. */
const Term *lifter_read_exactly(Lifter *lifter, const PtxOperand *operand, PtxType type);
void lifter_write(Lifter *lifter, const PtxOperand *operand, const Term *value);
/* The array for an allocation. */
size_t lifter_array(Lifter *lifter, const RecordedAllocation *allocation);
void lifter_add_guard(Lifter *lifter, PatternGuard guard);

/* memory.c */

void lift_load(Lifter *lifter);
void lift_store(Lifter *lifter);

/* arithmetic.c: any other instruction that is no branch or call. */
void lift_arithmetic(Lifter *lifter);

/* contraction.c */
Contraction *find_contractions(Arena *arena, const PtxFlow *flow);

/* control.c: leaves the stores in `result`, over the coordinates of the grid's threads, or else an obstacle. */
void lift_kernel(Lifter *lifter);

/* placement.c */

/* Gives the launch coordinates in which each store is affine and one to one, or else an obstacle. */
void straighten_launch(LiftedSequence *lifted, LiftedLaunch *launch);
/* Moves the launches' coordinates so that related launches touch the same elements at the same point. */
void align_launches(LiftedSequence *lifted);

#endif
