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
    const Term **values; /* registers, words of .param and .local variables, and the carry flag; NULL where unset */
} PathState;

typedef struct {
    const PtxFunction *function;
    PtxFlow flow;
    Contraction *contractions; /* by instruction */
    size_t *first_slots;       /* by variable, among a state's values */
    size_t value_count;
} LiftFrame;

typedef struct CallSite {
    const LiftFrame *frame;
    PathState *state;
    const struct CallSite *caller;
} CallSite;

typedef struct {
    size_t array;
    const Term *index, *condition, *value;
    Box writers;        /* by their places in the block */
    AffineIndex affine; /* over those */
} TileStore;

typedef struct {
    LIST(TileStore) stores;
    unsigned load_count, round_count; /* a round is some stores, and the loads after them */
    bool has_loaded;
} Tiles;

/* A load from outside an array that a thread surely makes. */
typedef struct {
    ThreadOf thread;
    size_t array;
    int64_t element;
} Overrun;

/* Which threads to run, and how. */
typedef struct {
    TermPool *pool;
    LaunchShape shape;
    Box threads;
    bool may_read_tables;
    bool keeps_tail; /* else shared memory is taken for tiles */
    bool is_sample;  /* of a single thread, which may run for long */
} LiftRequest;

typedef struct {
    Arena *scratch;
    LiftedSequence *lifted;
    TermPool *pool;
    size_t launch;
    const RecordedLaunch *recorded;
    LiftedLaunch *result;
    bool may_read_tables, is_sample;
    bool keeps_floats; /* as parameters: the assembler would work out an approximation of a constant exactly */
    LaunchShape shape;
    Box grid;
    bool works_together; /* perhaps */
    const Term *thread[GRID_AXES], *block_number[GRID_AXES], *place_in_block[GRID_AXES];

    LIST(const PtxVariable *) variables; /* that are no arrays of the sequence */
    LIST(SharedArray) shared;            /* by the number of the variable */
    Tiles tiles;
    Indices loaded_arrays;
    LIST(Overrun) overruns;
    size_t visible_store_count; /* made before the latest barrier, so that other threads may load them */
    int64_t result_count;

    const CallSite *caller;
    const LiftFrame *frame;
    PathState *state;
    const PtxInstruction *instruction;
    const Term *guard; /* of that instruction */
} Lifter;

/* The number of a TERM_POINTER is an array's, or -1 minus an argument's, or this minus one among `variables`. */
enum { FIRST_VARIABLE = -(1 << 20), MOST_LOCAL_BYTES = 512 };

/* threads.c: leaves the stores over the coordinates of the threads, or else an obstacle. */
void lift_threads(LiftedSequence *lifted, size_t number, const LiftRequest *request, LiftedLaunch *launch);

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
/* Sets the step's array and index. Returns false after an obstacle. */
bool locate_element(Lifter *lifter, const Term *pointer, PtxType type, TailStep *step);

/* arithmetic.c */

/* Any other instruction that is no branch or call. */
void lift_arithmetic(Lifter *lifter);
/* `types` has the result's, and then those of the `count` operands. */
PureOperation *lifter_operation(Lifter *lifter, const char *opcode, const PtxType *types, unsigned count);
const Term *lifter_instruction(Lifter *lifter, const char *opcode, const PtxType *types, const Term **operands,
                               unsigned count);

/* carry.c. Returns false if the instruction has nothing to do with the carry flag. */
bool lift_carry(Lifter *lifter);

/* private.c. Loads give NULL after an obstacle, and otherwise bits that the caller gives their type. */

const Term *load_local(Lifter *lifter, const PtxVariable *variable, const Term *offset_bytes, PtxType type);
void store_local(Lifter *lifter, const PtxVariable *variable, const Term *offset_bytes, PtxType type, const Term *value,
                 const Term *condition);
const Term *load_library_table(Lifter *lifter, const PtxVariable *variable, const Term *index, PtxType type);
/* Returns false if the function is not one of the mathematical library. */
bool lift_library_call(Lifter *lifter, const PtxFunction *callee, const PtxOperand *results,
                       const PtxOperand *arguments);

/* overruns.c */

void note_overrun(Lifter *lifter, size_t array, const Term *index);
/* Once all stores are known. */
void refuse_used_overruns(Lifter *lifter);

/* tiles.c */

/* False only if the condition holds at no place in any block. Ranges alone cannot tell that of a thread's place. */
bool holds_in_some_thread(Lifter *lifter, const Term *condition);
const Term *tile_load(Lifter *lifter, size_t array, const Term *index);
void tile_store(Lifter *lifter, size_t array, const Term *index, const Term *value, const Term *condition);

/* tail.c */

void lift_barrier(Lifter *lifter);
void lift_shuffle(Lifter *lifter);
void lift_atomic(Lifter *lifter);
const Term *tail_load_shared(Lifter *lifter, size_t array, const Term *index, PtxType type);
void tail_store_shared(Lifter *lifter, size_t array, const Term *index, const Term *value, const Term *condition);
void tail_write(Lifter *lifter, TailStep step);
/* Finds the values that the head hands on. */
void finish_tail(Lifter *lifter);
/* Gives the value its array, and the launch a store into that. */
void hand_on_value(LiftedSequence *lifted, LiftedLaunch *launch, HandedValue *handed, const Term *condition,
                   const Term *value);

/* strides.c. Returns false if the kernel is not known to be a grid-stride loop, and the launch then means nothing. */
bool lift_strided(LiftedSequence *lifted, size_t number, const LiftRequest *real, LiftedLaunch *launch);

/* transfers.c: leaves the stores over the coordinate of the elements, or else an obstacle. */
void lift_transfer(LiftedSequence *lifted, size_t number);

/* rolling.c. Returns whether a loop became an axis. */
bool roll_loops(LiftedSequence *lifted, LiftedLaunch *launch);

/* contraction.c */
Contraction *find_contractions(Arena *arena, const PtxFlow *flow);

/* control.c */
void lift_kernel(Lifter *lifter);

#endif
