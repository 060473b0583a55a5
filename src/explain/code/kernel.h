/* A kernel made ready for counting, with room for the counts.
 *
 * Only what decides an address or a branch has to be worked out. So the products of a GEMM are never computed: they are
 * counted by how often their basic block runs. */
#ifndef LATHE_EXPLAIN_CODE_KERNEL_H
#define LATHE_EXPLAIN_CODE_KERNEL_H

#include "explain/code/cost.h"
#include "explain/code/lines.h"
#include "explain/code/operation.h"
#include "ptx/flow.h"

enum { LANES = 32, SECTOR_BYTES = 32, LINE_BYTES = 128, BANKS = 32, BANK_BYTES = 4 };

/* One access of one warp. */
typedef struct {
    uint64_t addresses[LANES];
    uint32_t lanes;
    unsigned size_bytes;
} Pattern;

/* What one instruction did in one space of memory, over all warps. */
typedef struct {
    double requests, lanes;
    double units, least_units; /* sectors of global memory, or cycles of the others; and with the best addresses */
    double lines;              /* of global memory */
    double new_sectors;        /* which the block had not touched before */
    double repeats;            /* of an atomic: the most lanes on one address, summed over the requests */
    double busiest, busiest_in_block; /* atomics on one sector: that several blocks use, and that one block does */
    struct Region *region;
    Pattern worst;
    unsigned worst_units, worst_least_units;
} Traffic;

/* What is lost while some lanes of a warp wait for the others. */
typedef struct {
    double splits;
    Demand wasted;
    uint32_t taken, not_taken; /* in one of the splits */
} Divergence;

typedef struct Site {
    const PtxInstruction *instruction;
    Operation operation;
    Cost cost;
    SourceLoc loc;
    struct Stretch *stretch;
    bool is_needed;  /* its results, or the values that it stores */
    bool is_guessed; /* they are needed, but cannot be worked out */
    bool may_poll;   /* a load in a loop that may wait for another thread */

    /* Of an access. The assembler joins neighbours in shared memory, and then the first stands for all. */
    unsigned size_bytes, counted_bytes;
    int counted_shift_bytes;
    unsigned round; /* loads of one round are under way together; from 1 */
    Traffic *traffic[PTX_SPACE_COUNT];
    unsigned trace_site; /* its index in a trace, or 0 */

    double waits, wait_cycles; /* of a barrier: how often it opened, and the time since the one before */
} Site;

/* A basic block. */
typedef struct Stretch {
    LIST(Site *) steps; /* what has to be carried out, or have its addresses counted */
    Site *branch;       /* its last instruction, if that decides where to go on */
    Demand demand;
    double cycles; /* for a warp that has the multiprocessor to itself, if nothing misses a cache */

    double runs, lanes;
    double earlier_runs; /* before the block that is being run */
    Divergence divergence;
    struct Stretch *outer_split; /* the branch that had divided the warp before this one last did */
} Stretch;

typedef struct {
    const PtxFunction *function;
    PtxFlow flow;
    Site *sites;        /* by instruction; one that cannot be reached has no `stretch` */
    Stretch *stretches; /* by the flow's blocks */
    unsigned *rows;     /* by register: where its values are kept. Row 0 takes those that nothing needs */
    unsigned row_count;
    uint64_t *offsets; /* by variable: in the frame, or in shared memory */
    uint64_t frame_bytes;
} Routine;

typedef struct {
    const PtxVariable *variable;
    uint64_t offset_bytes;
} SharedArray;

typedef struct {
    const PtxModule *module;
    LineTable lines;
    LIST(Routine *) routines; /* the kernel's own, and then all that it may call */
    Routine **of_function;    /* by the function's index */
    uint64_t *shared_offsets; /* by the index of the module's variable */
    LIST(SharedArray) shared_arrays;
    uint64_t static_shared_bytes;
    uint64_t local_array_bytes;
    bool follows_atomics; /* an address or a branch depends on what an atomic returned */
} KernelCode;

typedef struct {
    bool keeps_stores; /* all that is stored to global memory is worked out, as for a kernel that reads it back */
    bool is_traced;    /* accesses are not joined, and `keeps_stores` holds for shared memory too */
} CodeOptions;

KernelCode *prepare_kernel(Arena *arena, const char *ptx, const PtxModule *module, const PtxFunction *function,
                           CodeOptions options, Error *err);

#define EACH_SITE(site, code)                                                                                          \
    LIST_EACH (routine_, (code)->routines)                                                                             \
        for (Site *site = (*routine_)->sites; site < (*routine_)->sites + (*routine_)->function->instructions.count;   \
             site++)                                                                                                   \
            if (site->stretch)

#endif
