/* One kernel on its way to OpenCL C: its instructions, and what the passes have learned about them. translate.c has the
 * order of the passes, passes/ the analyses, and emit/ what writes the text. */
#ifndef LATHE_TRANSLATE_IR_H
#define LATHE_TRANSLATE_IR_H

#include "base/map.h"
#include "ptx/flow.h"
#include "translate/translate.h"

/* Why a thread must let others catch up before an instruction. */
typedef enum {
    SYNC_NONE,
    SYNC_LOCKSTEP, /* an access or activemask that sees how the lanes of a warp keep step */
    SYNC_POLL,     /* a read that waits in a loop for another thread's write */
    SYNC_WARP,     /* a shuffle, vote, match, reduction or warp barrier */
    SYNC_BARRIER,
} SyncKind;

/* The most that a lane gives to a matrix product. */
enum { FRAGMENT_WORDS = 6 };

/* Sets of memory spaces have the bit 1 << PtxSpace for each. Constant memory counts as global. */
enum { IN_GLOBAL = 1 << PTX_GLOBAL, IN_SHARED = 1 << PTX_SHARED, IN_LOCAL = 1 << PTX_LOCAL, IN_PARAM = 1 << PTX_PARAM };

typedef struct {
    const char *name;
    PtxType type;
    PtxIndices readers, writers; /* instructions */
    unsigned spaces;             /* the tags that it may carry as a generic address; IN_GLOBAL stands for no tag */
    bool is_pointer;             /* kept as an OpenCL pointer into global memory, not as a number */
    bool may_be_unset;           /* some way leads to a read of it past no write */
    bool varies;                 /* between the threads of a block */
    bool is_needed_once;         /* the pass for what is uniform must compute it */
    unsigned recompute_cost;     /* instructions that make it from nothing but the launch; 0 if none do */
    unsigned slot;               /* where it waits between regions, counted from 1 */
    unsigned mark;               /* scratch, for emit/region_forms.c */
} Register;

/* A PtxBlock, with what the passes add to it. */
typedef struct {
    unsigned first, end;
    PtxIndices successors, predecessors;
    unsigned postdominator, loop_first, loop_end;

    SyncKind sync;        /* of its first instruction; such a block has one predecessor */
    bool diverges;        /* the threads of a block may not all come here together */
    bool has_whole_warps; /* but the lanes of each warp do; only found for a target with sub-groups */
    unsigned region;
} BasicBlock;

/* Threads that have nothing to do in a region, and go straight from the block `from` to its postdominator. */
typedef struct {
    unsigned step; /* all whose index along x is no multiple of this */
    bool are_last; /* all that follow the first such thread of a row */
    unsigned from;
} IdleThreads;

/* The blocks that a thread runs through from one point where threads wait for each other to the next. */
typedef struct {
    PtxIndices blocks; /* the first is the only way in */
    PtxIndices live;   /* registers that hold a value on the way in, and are not recomputed */
    bool is_scheduled; /* its threads may go different ways, so each records where */
    IdleThreads idle;
} SyncRegion;

typedef struct {
    const PtxVariable *variable;
    uint64_t offset;
} SharedPlace;

typedef struct {
    Arena *arena;
    const PtxModule *module;
    const PtxFunction *kernel;
    const TranslateTarget *target;
    TranslatedKernel *result;
    VariableLayout variables;
    unsigned threads;

    const PtxInstruction *current; /* the instruction that is being read or emitted, or NULL */
    Untranslatable obstacle;
    bool failed;

    /* From flatten_calls. Only `bra` has a guard, and there are no calls; see there for the instructions that it adds.
     */
    LIST(PtxInstruction) code;
    LIST(Register) registers;
    unsigned label_count;
    LIST(SharedPlace) shared;
    uint64_t stack_limit;
    bool has_subroutines;
    bool publishes_fragments; /* from lower_matrices */

    /* From the analyses. */
    PtxFlow flow;
    const PtxEffects *effects; /* by instruction */
    LIST(BasicBlock) blocks;
    bool *needs_lockstep;      /* by instruction: other lanes' earlier accesses must be done before this one */
    unsigned escaped_spaces;   /* tags that an address of unknown origin may have */
    bool has_partial_barriers; /* barriers that name a count of threads */
    bool polls;                /* a thread may wait for another that is anywhere in the kernel */
    bool runs_once;            /* all threads of a block would do the same, so one does */
    LIST(SyncRegion) regions;
    PtxIndices slots; /* for each slot, a register that has its type */

    /* The state of emission. */
    Text out, functions; /* the kernel, and what has been moved out of it */
    Map function_names;  /* by what they do */
    int indent;
    SourceLoc last_source;
    Map source_files;
    unsigned *parameter_widths; /* for each 8 bytes of the parameter block: in what units they are read, or 0 */
    unsigned mark;
    PtxIndices uniforms; /* registers that are kept once for a block */
    bool uses_sub_groups;
} Translation;

/* Records the first obstacle, at the current instruction. Passes go on, and are stopped at their end. */
void reject_kernel(Translation *t, const char *pattern, ...) PRINTF_LIKE(2, 3);
void reject_instruction(Translation *t);

static inline unsigned exit_block(const Translation *t) {
    return t->blocks.count - 1;
}

/* NULL for an empty block. */
const PtxInstruction *first_instruction(const Translation *t, const BasicBlock *block);
const BasicBlock *block_holding(const Translation *t, const PtxInstruction *instruction);
/* The guard of the block's closing branch if it has two successors, and otherwise NULL. */
const PtxOperand *block_condition(const Translation *t, const BasicBlock *block);
bool branch_varies(const Translation *t, const BasicBlock *block);
/* True for the exit too. */
bool starts_region(const Translation *t, unsigned block);

/* SYNC_WARP, SYNC_BARRIER or SYNC_NONE, by the opcode alone. */
SyncKind collective_kind(const PtxInstruction *instruction);
bool is_volatile_access(const PtxInstruction *instruction);
/* Whether the block's sync point is left to sub-groups, if the kernel has FORM_DIRECT. */
bool is_served_by_sub_groups(const Translation *t, const BasicBlock *block);
/* Whether lanes ask for more than one other lane's value or a ballot. */
bool combines_lanes(const PtxInstruction *instruction);
/* Whether a warp operation's mask is the constant for all 32 lanes. */
bool names_whole_warp(const PtxInstruction *instruction);
bool is_atomic_access(const PtxInstruction *instruction);
/* A sum, product or quotient of floats with .ftz. */
bool is_flushing_arithmetic(const PtxInstruction *instruction);
/* Of a load, store or atomic. */
unsigned access_bytes(const PtxInstruction *instruction);
unsigned space_set(PtxSpace space);
/* The set of spaces that an access may touch. */
unsigned accessed_spaces(const Translation *t, const PtxInstruction *instruction);
bool is_pointer_register(const Translation *t, const PtxOperand *operand);

PtxType integer_type(unsigned bits, bool is_signed);
/* The type that a register is held as: a signed one is held unsigned. */
PtxType held_type(const Register *reg);
/* The type of the slot for a register that is no pointer. Narrow ones are widened, so that more can share a slot. */
PtxType slot_type(const Register *reg);
/* Without dynamic shared memory that is passed as an argument. */
size_t declared_shared_bytes(const Translation *t);
uint64_t shared_offset(const Translation *t, const PtxVariable *variable);
uint64_t function_address(const PtxFunction *function);

#endif
