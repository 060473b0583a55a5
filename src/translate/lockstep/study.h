/* What is kept of a kernel to place its sync points: its accesses, the ways between them, and the branches before. */
#ifndef LATHE_TRANSLATE_LOCKSTEP_STUDY_H
#define LATHE_TRANSLATE_LOCKSTEP_STUDY_H

#include "translate/lockstep/linear.h"
#include "translate/lockstep/lockstep.h"

/* A condition that a thread has passed, and those that it passed before. */
typedef struct Guard {
    const Expression *condition;
    bool holds;
    const struct Guard *earlier;
} Guard;

/* Arrays have a bit each, and share bits where there are more than 64. */
typedef struct {
    uint64_t shared_arrays, variables;
    Expressions parameters;
    bool is_unknown; /* it may come from memory, and so lead anywhere */
} Bases;

typedef enum { ACCESS_LOAD, ACCESS_STORE, ACCESS_ATOMIC } AccessKind;

typedef struct {
    AccessKind kind;
    unsigned instruction, block, size_bytes;
    unsigned spaces; /* of IN_SHARED and IN_GLOBAL */
    Bases bases;
    const Expression *address, *stored; /* the latter is NULL but for a store of one value */

    const char *atomic_operation; /* such as "add"; NULL for an exchange, which is in effect a store */
    bool is_result_used;
    bool is_retried; /* a compare-and-swap whose loop tries again with what it found */
} Access;

typedef struct {
    PtxIndices predecessors;
    unsigned first_access, end_access;
    bool is_sync_point;
    unsigned loop;                 /* the first block of its innermost loop, or 0 */
    unsigned loop_end, outer_loop; /* of a loop's first block */
    const Guard *guards;
    const Guard *repeats; /* of a loop's first block: what a thread has passed when it goes around; may be NULL */
} StudiedBlock;

enum { VERDICT_CELLS = 1024, LAUNCH_CELLS = 64 };

typedef struct {
    uint64_t key;
    const LockstepPoints *points;
} KnownLaunch;

struct LockstepStudy {
    Arena *arena;
    uint32_t block[3];
    bool has_lockstep; /* the device has, so that only its compiler must be kept from reordering */
    const ExpressionPool *expressions;
    LIST(Access) accesses; /* in the order of their blocks */
    LIST(StudiedBlock) blocks;

    /* What earlier launches have shown. A later entry may take an earlier one's cell. */
    uint64_t verdicts[VERDICT_CELLS];      /* keys of pairs, with the verdict in the lowest bit */
    KnownLaunch launches[2][LAUNCH_CELLS]; /* by their allocations alone, and by all their numbers */
    LIST(const LockstepPoints *) results;
    ParameterValue *values; /* of the latest launch */
};

/* For a translation whose other sync points and divergence are known. NULL if it stores nothing that other lanes can
 * see. */
LockstepStudy *study_accesses(Arena *arena, Translation *t);
/* Points that are right for every launch. */
const LockstepPoints *place_points_for_any_launch(LockstepStudy *study);

#endif
