/* The state of one kernel's translation, and the passes that share it. translate.c has their order. */
#ifndef LATHE_TRANSLATE_TRANSLATION_H
#define LATHE_TRANSLATE_TRANSLATION_H

#include "base/map.h"
#include "translate/translate.h"

typedef LIST(unsigned) Indices;

/* Why a thread must let others catch up before an instruction. */
typedef enum {
    SYNC_NONE,
    SYNC_LOCKSTEP, /* a volatile access or activemask, which sees how the lanes of a warp keep step */
    SYNC_POLL,     /* a read that waits in a loop for another thread's write */
    SYNC_WARP,     /* a shuffle, vote, match, reduction or warp barrier */
    SYNC_BARRIER,
} SyncKind;

typedef struct {
    const char *name;
    PtxType type;
    Indices readers, writers; /* instructions */
    unsigned spaces;          /* 1 << PtxSpace for each tag that it may carry; 1 << PTX_GLOBAL stands for no tag */
    bool is_pointer;          /* kept as an OpenCL pointer into global memory, not as a number */
    bool is_loaded_through;
    bool varies;             /* between the threads of a block */
    unsigned recompute_cost; /* instructions that make it from nothing but the launch; 0 if none do */
    unsigned slot;           /* where it waits between regions, counted from 1 */
    unsigned mark;
} Register;

typedef struct {
    Indices reads, writes; /* registers */
    unsigned block;
} Effects;

/* Blocks are in an order in which every edge but a loop's goes forwards, and each loop is contiguous. The last one
 * is empty and is where threads end. */
typedef struct {
    unsigned first, end; /* instructions */
    Indices successors;  /* with two, the first is where a true guard leads */
    Indices predecessors;
    unsigned postdominator;
    unsigned loop_first, loop_end; /* the innermost loop's blocks; loop_end is 0 outside loops */
    SyncKind sync;                 /* of its first instruction; such a block has one predecessor */
    bool diverges;                 /* the threads of a block may not all come here together */
    unsigned diverges_until;       /* where the last branch to mark it rejoins */
    unsigned region;
} Block;

/* Threads that have nothing to do in a region, and go straight from the block `from` to its postdominator. */
typedef struct {
    unsigned step; /* all whose index along x is no multiple of this */
    bool are_last; /* all that follow the first such thread of a row */
    unsigned from;
} IdleThreads;

/* The blocks that a thread runs through from one point where threads wait for each other to the next. */
typedef struct {
    Indices blocks;    /* the first is the only way in */
    Indices live;      /* registers that hold a value on the way in, and are not recomputed */
    bool is_scheduled; /* its threads may go different ways, so each records where */
    IdleThreads idle;
} Region;

typedef struct {
    const PtxVariable *variable;
    uint64_t offset;
} SharedPlace;

typedef struct {
    Arena *arena;
    Untranslatable obstacle;
    bool failed;
    const PtxModule *module;
    const PtxFunction *kernel;
    const TranslateTarget *target;
    TranslatedKernel *result;
    VariableLayout variables;
    unsigned threads;

    /* flatten.c. Only `bra` has a guard, and there are no calls; see there for the instructions that it adds. */
    LIST(PtxInstruction) code;
    LIST(Register) registers;
    unsigned label_count;
    LIST(SharedPlace) shared;
    uint64_t stack_limit;
    bool has_subroutines;

    Effects *effects;
    LIST(Block) blocks;
    unsigned escaped_spaces;   /* tags that an address of unknown origin may have */
    bool has_partial_barriers; /* that name a count of threads */
    bool polls;
    bool runs_once; /* all threads of a block would do the same, so one does */
    LIST(Region) regions;
    LIST(const char *) slot_types;

    Text out;
    int indent;
    const PtxInstruction *current;
    SourceLoc last_source;
    Map source_files;
    unsigned *parameter_widths; /* for each 8 bytes of the parameter block: in what units they are read, or 0 */
    unsigned mark;
    Indices uniforms; /* registers that are kept once for a block */
    bool uses_sub_groups;
} Translation;

/* Records the first obstacle, at the current instruction. Passes go on, and are stopped at their end. */
void reject(Translation *t, const char *pattern, ...) PRINTF_LIKE(2, 3);
void reject_instruction(Translation *t);

static inline unsigned exit_block(const Translation *t) {
    return t->blocks.count - 1;
}

/* The passes */

void flatten(Translation *t);
void build_blocks(Translation *t);
void find_sync_points(Translation *t);
void infer_spaces(Translation *t);
void choose_pointers(Translation *t);
void name_registers(Translation *t);
void find_parameter_widths(Translation *t);
/* `trusts_loads` counts a load from one address as the same for all threads, as it is where nothing races. */
void find_divergence(Translation *t, bool trusts_loads);
void find_common_updates(Translation *t);
void cut_regions(Translation *t);
void find_idle_threads(Translation *t);
void emit_direct(Translation *t);
void emit_loops(Translation *t);
void emit_steps(Translation *t);

/* What they ask of each other */

/* A sink where the instruction has too few. */
const PtxOperand *operand_at(const PtxInstruction *instruction, unsigned index);
/* The first PTX_ADDRESS operand, or NULL. */
const PtxOperand *address_of(const PtxInstruction *instruction);
/* 1 << PtxSpace for each space that an access may touch, with constant memory counted as global. */
unsigned accessed_spaces(const Translation *t, const PtxInstruction *instruction);
bool may_update_in_place(const Translation *t, const PtxInstruction *instruction);
bool is_volatile(const PtxInstruction *instruction);
/* SYNC_WARP, SYNC_BARRIER or SYNC_NONE, by the opcode alone. */
SyncKind collective_kind(const PtxInstruction *instruction);
bool special_varies(const char *name);
bool special_is_native(const char *name); /* NVIDIA's driver reads it with inline PTX */
/* Runs `update` on every register that is written, and again on what the readers of a changed one write. */
void propagate(Translation *t, bool (*update)(Translation *t, unsigned instruction, Register *written));
/* The guard of the block's closing branch if it has two successors, and otherwise NULL. */
const PtxOperand *block_condition(const Translation *t, const Block *block);
bool branch_varies(const Translation *t, const Block *block);
uint64_t function_address(const PtxFunction *function);

/* operands.c: values as OpenCL C */

const char *format(Translation *t, const char *pattern, ...) PRINTF_LIKE(2, 3);
void line(Translation *t, const char *pattern, ...) PRINTF_LIKE(2, 3); /* braces at its ends indent */
const char *c_type(Translation *t, PtxType type);
PtxType integer_type(unsigned bits, bool is_signed);
const char *register_type(Translation *t, const Register *reg);
bool is_pointer(const Translation *t, const PtxOperand *operand);
/* An expression of exactly c_type(type) that needs no parentheses. */
const char *read_value(Translation *t, const PtxOperand *operand, PtxType type);
/* The current instruction's operand. */
const char *source(Translation *t, unsigned index, PtxType type);
/* A wider register gets the value extended. */
void assign(Translation *t, const PtxOperand *operand, PtxType type, const char *value);
/* Rejects the instruction unless it has just so many operands, and only modifiers from the space-separated list. */
bool check_shape(Translation *t, unsigned min_operands, unsigned max_operands, const char *modifiers);
const char *space_tag(PtxSpace space);

/* Instructions, each the current one */

void emit_instruction(Translation *t, const PtxInstruction *instruction);
void emit_arithmetic(Translation *t);
void emit_carry_arithmetic(Translation *t);
void emit_dot_product(Translation *t);
bool is_video(const PtxInstruction *instruction);
void emit_video(Translation *t);
void emit_comparison(Translation *t);
void emit_conversion(Translation *t);
void emit_load(Translation *t);
void emit_store(Translation *t);
void emit_async_copy(Translation *t);
void emit_atomic(Translation *t);
void emit_address_conversion(Translation *t);
void emit_space_test(Translation *t);
void emit_builtin(Translation *t);
void emit_fault(Translation *t);
/* NVIDIA's driver gets the instruction as it is, but for `opcode`; `pointer` stands for its address operand. */
void emit_inline_ptx(Translation *t, const char *opcode, const char *pointer);

/* Calls `access` for each space that the current instruction may touch, with a `uchar` pointer into it. */
typedef void Access(Translation *t, PtxSpace space, const char *pointer);
void for_each_space(Translation *t, unsigned size_bytes, Access *access);
const char *space_qualifier(PtxSpace space);
const char *opcode_in_space(Translation *t, PtxSpace space);
/* The number by which a fault names the current instruction's line. */
unsigned fault_site(Translation *t);

/* A source as a float or double, or as it is for other types; `half` picks one of a pair of 16-bit floats. */
const char *real_source(Translation *t, unsigned index, PtxType type, unsigned half);
/* These apply the instruction's .ftz and .sat. */
const char *flushed(Translation *t, PtxType type, const char *value);
const char *saturated(Translation *t, PtxType type, const char *value);
/* The library's name for .rz, .rm or .rp, and otherwise NULL. */
const char *rounding_direction(const PtxInstruction *instruction);
const char *half_to_float(Translation *t, PtxType type, const char *bits, unsigned index);
const char *float_to_half(Translation *t, PtxType type, const char *value, const char *direction);
const char *pack_halves(Translation *t, const char *low, const char *high);
unsigned half_count(PtxType type);

/* collective.c: a collective publishes its operands on the way to its block, and takes its result within it. */
void emit_arrival(Translation *t, const Block *block);
/* In FORM_LOOPS: what happens between the two when all threads have come together. */
void emit_exchange(Translation *t, const Block *block);
bool has_whole_warp_answer(const Translation *t, const Block *block);
/* For the warps between two threads, which are expressions. */
void emit_whole_warp_answer(Translation *t, const Block *block, const char *first, const char *end);
void emit_collective(Translation *t);
void emit_barrier_arrival(Translation *t);
void emit_active_mask(Translation *t);
/* In FORM_DIRECT: what keeps lanes in step before a block. */
void emit_lockstep(Translation *t, const Block *block);

/* source_lines.c */
void note_source(Translation *t, SourceLoc loc);
void emit_line_directive(Translation *t);
const char *inert(Translation *t, const char *text, bool is_quoted);

/* emit.c: what the three forms share */

/* Emits the statements that lead from one block to another. */
typedef void EdgeEmitter(Translation *t, unsigned from, unsigned to);
void emit_branch(Translation *t, unsigned index, EdgeEmitter *edge);
void declare_registers(Translation *t, Indices registers);
void emit_goto(Translation *t, unsigned from, unsigned to);
bool needs_label(const Translation *t, unsigned block);
const char *window_arguments(Translation *t, bool with_types);
void emit_kernel_head(Translation *t);
void assemble_source(Translation *t);

/* library.c: the helpers among `names`, to which it adds all that those name. */
const char *library_for(Arena *arena, Map *names);
/* Adds each identifier in the code to the set. */
void collect_identifiers(Arena *arena, const char *code, Map *names);

#endif
