/* Control flow and data flow of a list of PTX instructions, from any compiler.
 *
 * PTX is not in SSA form: a register may have many writers. The analyses therefore work on each register's lists of
 * readers and writers, and take time in line with the code's size. */
#ifndef LATHE_PTX_FLOW_H
#define LATHE_PTX_FLOW_H

#include "ptx/ptx.h"

typedef LIST(unsigned) PtxIndices;

/* A function's body, or any list of instructions whose registers and labels are numbered from 0. */
typedef struct {
    const PtxInstruction *instructions;
    unsigned instruction_count, label_count, register_count;
    /* Optional, by instruction. Such an instruction opens a block that has exactly one predecessor. */
    const bool *opens_block;
} PtxCode;

PtxCode ptx_function_code(const PtxFunction *function);

typedef struct {
    unsigned first, end;   /* instructions */
    PtxIndices successors; /* after a guarded branch or return, the first is where a true guard leads */
    PtxIndices predecessors;
    unsigned dominator, postdominator; /* the nearest ones; the entry and the exit have themselves */
    unsigned loop_first, loop_end;     /* the innermost loop's blocks; loop_end is 0 outside loops */
} PtxBlock;

/* Of an instruction. One that cannot be reached has none. */
typedef struct {
    PtxIndices reads, writes; /* registers */
    unsigned block;
} PtxEffects;

/* Of a register. */
typedef struct {
    PtxIndices readers, writers; /* instructions, in the order of their blocks */
} PtxUses;

/* Only reachable blocks are listed. Every edge but a loop's goes forwards, and each loop is contiguous. The first block
 * is the entry and the last is the exit; both are empty. */
typedef struct {
    PtxCode code;
    LIST(PtxBlock) blocks;
    PtxEffects *effects; /* by instruction */
    PtxUses *uses;       /* by register */
} PtxFlow;

/* Returns NULL, or else a branch that leads to no instruction. `brx` is taken to lead to every label. */
const PtxInstruction *ptx_build_flow(Arena *arena, PtxCode code, PtxFlow *flow);
/* Whether every way from the entry to `block` passes `dominator`, and every way from it to the exit `postdominator`. */
bool ptx_dominates(const PtxFlow *flow, unsigned dominator, unsigned block);
bool ptx_postdominates(const PtxFlow *flow, unsigned postdominator, unsigned block);

/* A forward analysis. Calls `update` for each register that an instruction writes, and when that returns true (the
 * register's fact changed), again for what the register's readers write. */
typedef bool PtxUpdate(void *context, unsigned instruction, unsigned written_register);
void ptx_propagate(Arena *arena, const PtxFlow *flow, PtxUpdate *update, void *context);

/* Liveness, asked for one register at a time. `reads_early` is optional, by instruction: such an instruction opens its
 * block, and its operands count as read at the end of the block before. */
typedef struct PtxLiveness PtxLiveness;
PtxLiveness *ptx_start_liveness(Arena *arena, const PtxFlow *flow, const bool *reads_early);
/* The blocks at whose start the register holds a value that may be read. The list lasts until the next call. */
PtxIndices ptx_live_blocks(PtxLiveness *liveness, unsigned reg);

/* What may differ between the threads of a block. The blocks between a branch whose condition varies and its
 * postdominator diverge, and whatever is written in them varies. */
typedef struct {
    bool *varies;   /* by register */
    bool *diverges; /* by block: the threads may not all come here together */
} PtxDivergence;

/* Whether an instruction's result may vary even if the registers that it reads do not. With `trusts_loads`, a load from
 * one address of global or shared memory gives all threads the same, as it does where nothing races. */
bool ptx_result_varies(const PtxInstruction *instruction, bool trusts_loads);
/* `result_varies` is by instruction. With `starts_diverged`, threads are never taken to be together. */
PtxDivergence ptx_find_divergence(Arena *arena, const PtxFlow *flow, const bool *result_varies, bool starts_diverged);

#endif
