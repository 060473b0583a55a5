/* The state of the block that is being run. Each instruction is carried out for all lanes of a warp at once. */
#ifndef LATHE_EXPLAIN_COUNT_MACHINE_H
#define LATHE_EXPLAIN_COUNT_MACHINE_H

#include "explain/count/count.h"

#define EVERY_LANE(lane) for (unsigned lane = 0; lane < LANES; lane++)
#define LANES_EACH(lane, mask)                                                                                         \
    for (uint32_t rest_ = (mask), lane; rest_ && (lane = (uint32_t)__builtin_ctz(rest_), true); rest_ &= rest_ - 1)

enum { MISS_CYCLES = 500 }; /* only to tell which warp or block is the slowest */

/* Generic addresses. In local memory, the offsets from KERNEL_PARAMETERS up are the kernel's parameters. */
#define SHARED_WINDOW 0x7E00000000000000ULL
#define LOCAL_WINDOW 0x7F00000000000000ULL
#define WINDOW_MASK 0xFF00000000000000ULL
enum { KERNEL_PARAMETERS = 1 << 30 };

typedef struct {
    uint64_t of[LANES];
} Row;

/* Lanes of a warp that are at one place in the code. */
typedef struct {
    uint32_t lanes;
    unsigned block, step;
    unsigned order; /* the path with the lowest goes next, so that lanes meet again as early as they can */
    Stretch *split; /* the branch at which it parted from other lanes, or NULL */
    Site *barrier;  /* at which it waits, or NULL */
} Path;

typedef struct Frame {
    Routine *routine;
    Row *rows;
    uint64_t base_bytes; /* of its variables, in each lane's local memory */
    Path paths[LANES];
    unsigned path_count;

    struct Frame *caller, *spare; /* `spare` served the last call from here */
    const Site *call;
} Frame;

typedef struct Warp {
    struct Machine *machine;
    unsigned index;
    Frame *frame;
    char *locals; /* `local_bytes` for each lane */

    double cycles, misses; /* since the last barrier */
    double clock_cycles;
    unsigned missed_round; /* the latest whose wait has been counted */

    uint64_t polled[8]; /* by site: a digest of what it last read */
    unsigned idle_polls;
} Warp;

typedef struct Machine {
    Arena *arena;
    Counts *counts;
    const LaunchShape *shape;
    const uint64_t *variable_addresses; /* by the index of the module's variable */
    char *parameters, *shared;
    size_t parameter_bytes, shared_bytes, local_bytes;

    Warp *warps;
    unsigned warp_count;
    uint32_t block[3];
    unsigned voters, votes; /* at a barrier that reduces */

    struct Recorder *recorder; /* or NULL */
    uint64_t work, end_work;   /* in warps' instructions; the block is cut short at `end_work` */
    Error *err;
    bool has_failed;
} Machine;

static inline uint64_t low_bits(unsigned bits) {
    return bits >= 64 ? UINT64_MAX : (1ULL << bits) - 1;
}

/* values.c */

/* The operand's bits as they are. The result is `scratch`, or a register's own row. */
const Row *operand_bits(const Warp *warp, const PtxOperand *operand, Row *scratch);
/* Its value as an integer of this type, extended to 64 bits; or the bits of a float of that type. */
void operand_values(const Warp *warp, const PtxOperand *operand, PtxType type, Row *values);
void set_operand(Warp *warp, const PtxOperand *operand, uint32_t lanes, const Row *values);
/* The lanes in which a predicate is true. */
uint32_t true_lanes(const Warp *warp, const PtxOperand *predicate);
double real_of_bits(PtxType type, uint64_t bits);
uint64_t bits_of_real(PtxType type, double value);

/* arithmetic.c and collective.c */
void run_arithmetic(Warp *warp, const Site *site, uint32_t lanes);
/* For atomics and reductions, on values as operand_values gives them. */
uint64_t combine_values(Opcode opcode, PtxType type, uint64_t a, uint64_t b);
void run_collective(Warp *warp, const Site *site, uint32_t lanes);

/* access.c */
void run_access(Warp *warp, Site *site, uint32_t lanes);
void read_addresses(const Warp *warp, const PtxOperand *operand, Pattern *pattern);
/* The space of a generic address, which also becomes an address in that space. */
PtxSpace resolve_address(PtxSpace stated, uint64_t *address);
/* NULL for an address that leads nowhere. */
char *locate_bytes(Warp *warp, const Site *site, PtxSpace stated, unsigned lane, uint64_t address);

/* block.c */
void move_to_block(Machine *machine, uint64_t index);
void run_block(Machine *machine, uint64_t most_work);

/* sample.c */
/* With `stops_at_lost_stores`, it ends as soon as reads_lost_stores holds. */
void run_sample(Machine *machine, double effort, bool stops_at_lost_stores);
/* Whether an address or a branch may depend on stored values that were not worked out. */
bool reads_lost_stores(const Counts *counts);

#endif
