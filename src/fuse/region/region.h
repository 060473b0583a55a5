/* A region is a run of launches with nothing but harmless host code between them. The emitted program records their
 * arguments where they stood, and launches them all, fused, at the last.
 *
 * Each launch becomes one or more units. A unit is a body for one point (x, y, z) of a space that the region shares:
 * the subscripts of the elements that it stores. The search puts units into groups, and a group becomes a kernel. */
#ifndef LATHE_FUSE_REGION_REGION_H
#define LATHE_FUSE_REGION_REGION_H

#include "fuse/host/trace.h"
#include "fuse/region/poly.h"
#include "fuse/set.h"

enum { AXES = 3, MOST_DIMENSIONS = 5, MOST_OFFSET = 16 };

/* Why something is left as it is. */
typedef enum { VERDICT_UNSAFE, VERDICT_NOT_UNDERSTOOD, VERDICT_NOT_FASTER, VERDICT_ASKED } Verdict;

typedef struct {
    const char *code; /* NULL: no objection */
    Verdict verdict;
    Span span;
    const char *reason;
    const char *subject; /* the kernels that it is about */
} Refusal;

typedef LIST(Refusal) Refusals;

typedef enum {
    FATE_LIVE,
    FATE_LAST_STEP, /* only what the time loop's last iteration leaves is read */
    FATE_SCRATCH,   /* nothing outside the region reads it */
} Fate;

/* A spare is a second buffer, which a kernel writes while other threads still read the array. */
typedef enum {
    SPARE_NONE,
    SPARE_COPY, /* a second buffer can be had, but must be copied back */
    SPARE_SWAP, /* every use of the array can be pointed at whichever buffer is current */
} SpareKind;

typedef struct {
    const char *name;
    size_t number;
    const CType *element;
    const CVariable *global;          /* a __device__ variable, rather than an argument */
    LIST(const HostValue *) pointers; /* in each instance of the region */
    const char *origin;               /* the recorded argument that gives it */

    /* Element i has the subscripts s for which i = sum of s[d] * strides[d]. */
    size_t rank;
    const Poly *extents[MOST_DIMENSIONS]; /* of all dimensions but the last */
    bool has_cells;                       /* one element for each point */
    const Poly *strides[MOST_DIMENSIONS];
    int axis_of[MOST_DIMENSIONS]; /* the point's axis that follows each subscript, or -1 */

    Set readers, writers;
    bool is_irregular;          /* reached as another type than `element` */
    const CType *other_element; /* the last such type */
    Fate fate;
    int steady_depth;   /* values that change in no deeper loop stay the same for the array's whole life */
    bool is_used_again; /* by another run of the region */
    bool is_promised_scratch, may_overlap;
    SpareKind spare;
    const char *no_spare_reason;
    bool is_shared_with_host; /* and has no spare for that reason alone: it must be at home whenever the host runs */
} Array;

/* An argument that is no array. */
typedef struct {
    const char *name;
    const CType *type;
    const char *origin;
    const Poly *poly; /* for an integer */
    int depth;
    bool is_derived; /* its polynomial is over other inputs, so it need not be passed */
    bool is_constant_memory;
} ScalarInput;

typedef struct {
    Array *array;
    const Node *node;
    const Node *element; /* the whole element in `node`, if it can be replaced by a value; else NULL */
    bool is_store, is_atomic;
    bool is_partial; /* of a field of the element */
    bool is_in_callee, is_in_loop;
    size_t order;      /* in the text, with calls inlined */
    uint32_t loops;    /* a bit for each loop around it */
    double repeats;    /* an estimate, for each thread */
    const Poly *index; /* NULL: unknown */
    const Bound *box;  /* holds all the points that make the access */
    bool is_exact;     /* and all points of the box make it */
    int depth;         /* in which host loops the set of elements can change */
    int index_depth;   /* and in which the index alone can */
    const Poly *inside_index;
    bool happens_inside, always_happens_inside;

    /* Set once the unit is placed. */
    const Poly *subscripts[MOST_DIMENSIONS];
    bool is_in_range; /* each subscript is, given the facts; so other subscripts mean another element */
    Polys facts;
    const Poly *keys[AXES];       /* the subscript less the point's coordinate, where that is the same for all points */
    bool is_near, is_near_inside; /* the element is the point's own, moved by a constant offset */
    int offset[AXES], inside_offset[AXES];
    bool is_own;
    bool may_see_own_store; /* a load of another element than the point's, which the thread may just have stored */
} ArrayAccess;

typedef LIST(ArrayAccess *) ArrayAccesses;

typedef struct {
    const Node *node;
    const CVariable *counter;
    const Poly *axis;
    const Poly *first, *end; /* NULL unless it counts up by 1, or strides over the grid */
    int thread_axis;         /* the one that it strides over, or -1 */
    bool is_dependent;       /* an iteration may use what an earlier one left */
} KernelLoop;

enum { MOST_LOOPS = 32 };

/* What running a body on symbols shows. */
typedef struct {
    ArrayAccesses accesses;
    KernelLoop loops[MOST_LOOPS];
    LIST(Bound) divisions; /* an axis and what it is divided by */
    const Bound *inside;   /* where every test of a coordinate against a boundary comes out as it does far from it */
    Polys facts;
    double operations, inside_operations; /* issue slots, roughly */
    double steady_operations;             /* those inside that work on arguments alone, and so leave a loop */
    double flops;
    size_t node_count, variable_count;
    int64_t shared_bytes;
    bool uses_unknown_thread; /* its number, where that has no meaning */
    Refusal unknown_effect;   /* nothing is known of what it touches */
    Refusal block_bound;      /* it relies on its blocks: shared memory, barriers, warps */
    Span texture_read;
    LIST(const Function *) callees;
} Summary;

typedef struct RegionLaunch RegionLaunch;

typedef struct {
    const char *name;
    size_t number;
    RegionLaunch *launch;
    Node *body;
    Summary summary;
    Refusal fixed;                       /* why it can join no group */
    const Poly *threads[AXES];           /* the original thread's number, in terms of the point */
    const Poly *first[AXES], *end[AXES]; /* the points that it may run at */
    bool is_pinned[AXES];                /* to one coordinate */
    bool is_unplaced;
    bool is_busy_inside; /* not only at a boundary */
    Polys sizes;         /* that must fit an int */
    double points;       /* how many do any work: an estimate */
    Set before;          /* units that must run first, beyond those that its arrays tell of */
    Set apart;           /* those that the user keeps out of its group */
    Set together;        /* those that the user wants in its group */
} FusionUnit;

typedef struct {
    const ArgumentSlot *slot;
    Array *array;
    ScalarInput *input;
} Argument;

struct RegionLaunch {
    const char *name; /* the kernel's, made unique */
    size_t number;
    const Event *event; /* in the instance that runs most often */
    LIST(Argument) arguments;
    ScalarInput **records; /* for each parameter that is a structure */
    const Poly *grid[AXES], *block[AXES];
    Set units;
    bool is_lookahead; /* only recorded, to show what the next step overwrites */
    /* Metadata that the user may edit. */
    double measured_us; /* 0: not measured */
    double scale;       /* corrects the estimated number of points */
    int registers;
    bool is_excluded;
};

/* One store of one unit, and who may see it. */
typedef struct {
    Set readers;         /* in the same run of the region */
    bool is_needed;      /* after the run */
    bool is_needed_last; /* after the time loop */
    Polys facts;
} Lifetime;

typedef struct {
    Array *a, *b;
    enum { APART_IF_UNEQUAL, APART_BY_FOOTPRINT, APART_BY_ALLOCATION } test;
} AliasTest;

typedef struct {
    const Event *event;
    size_t position;          /* how many launches come before it */
    const HostBranch *branch; /* instead of an event: all that this branch does */
} Interruption;

typedef struct {
    size_t number;                    /* from 1 */
    LIST(Events) instances;           /* the launches of each time that the trace passes through; the hottest first */
    LIST(Interruption) interruptions; /* transfers that happen between them now and then */
    Loop *loop;                       /* whose body runs the region exactly once, or NULL */
    size_t steps;                     /* of that loop that are fused: 1 or 2 */
    const char *why_unpaired;
    Events step_waits; /* of a paired region: those that every step makes, in code that only the host runs */
    bool has_wait;
    const Event *timer;
    SourceFile *unit; /* where the kernels are compiled */

    Algebra algebra;
    const Poly *point[AXES];
    size_t rank; /* the axes that are in use */
    LIST(RegionLaunch *) launches;
    LIST(FusionUnit *) units;
    LIST(Array *) arrays;
    LIST(ScalarInput *) inputs;
    Strings checks; /* C conditions on the recorded arguments, under which the analysis holds */
    LIST(AliasTest) alias_tests;
    Lifetime *lifetimes; /* [unit * arrays.count + array] */
    Map names;
} FusionRegion;

typedef struct {
    Arena *arena;
    Sources sources;
    Trace trace;
    LIST(FusionRegion *) regions;
    Refusals refusals;
    /* Integers that the trace has lost count as never changing. Only passes may use such an analysis, since they
     * compare the arguments of their steps. */
    bool assumes_steady_integers;
} Application;

/* members.c. `wanted`, or that with a number if the region has it already. */
const char *unique_name(Arena *arena, FusionRegion *region, const char *wanted);

Array *region_add_array(Arena *arena, FusionRegion *region, const char *name, const CType *type);
ScalarInput *region_add_input(Arena *arena, FusionRegion *region, const char *name, const CType *type,
                              const char *origin);
/* Gives an integer input an atom of its own, with the value's estimate. */
void region_add_symbol(Arena *arena, FusionRegion *region, ScalarInput *input, const HostValue *value);
/* The array that stands for a __device__ variable, made when first asked for. */
Array *global_array(Arena *arena, FusionRegion *region, const CVariable *variable);
/* The input for a __constant__ integer that is set before the region first runs and never again; or NULL. */
const ScalarInput *constant_input(Application *application, FusionRegion *region, const Node *node);

static inline Lifetime *lifetime_of(const FusionRegion *region, size_t unit, const Array *array) {
    return &region->lifetimes[unit * region->arrays.count + array->number];
}

#endif
