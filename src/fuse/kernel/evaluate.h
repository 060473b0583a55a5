/* Runs a kernel's body on symbols, to learn which elements each thread reads and writes, and under what conditions.
 *
 * A placed unit is run twice. The first run holds everywhere. The second holds "inside", away from all boundaries,
 * where guards are decided and clamps and wraps do nothing; it also finds out where that is. */
#ifndef LATHE_FUSE_KERNEL_EVALUATE_H
#define LATHE_FUSE_KERNEL_EVALUATE_H

#include "fuse/region/region.h"

typedef enum { UNDECIDED, ALWAYS, NEVER } Truth;

/* A kernel's variables are the locals from this one on; local 0 stands for shared memory at file scope. */
enum { FIRST_VARIABLE = 1 };

typedef struct NodeFinding {
    const Poly *value, *inside_value;
    Truth inside_truth;
    int depth; /* of its value, as a HostValue's */
    ArrayAccess *load, *store;
    LIST(size_t) changed_locals; /* by storing to it, or by calling it */
    Node *callee_body;           /* this call's own copy */
    bool returns_copy;   /* the callee's reference may be to an element in a register, which would not outlive it */
    bool is_specialized; /* the callee uses arrays or its thread's number, so the copy must be emitted */
} NodeFinding;

typedef struct {
    const ArrayAccess *access;
    bool has_index;
    int64_t index;
} SampledUse;

/* What one point does, if every size has its estimated value. */
typedef struct {
    int64_t point[AXES];
    LIST(SampledUse) uses;
} Sample;

typedef struct {
    Application *application;
    FusionRegion *region;
    const RegionLaunch *launch;
    const Poly *threads[AXES];        /* blockIdx * blockDim + threadIdx; NULL where that has no meaning */
    const Poly *blocks[AXES];         /* blockIdx; NULL: a number that must cancel */
    const Poly *counters[MOST_LOOPS]; /* what stands for a loop's counter, by the loop's mark; NULL: a new axis */
    const Bound *box;
    const Poly *flat, *flat_axis,
        *flat_stride;              /* a number that runs through rows; its top axis, and that one's stride */
    double extent_estimates[AXES]; /* of the points, to tell a boundary from a line through the middle */
} KernelBinding;

/* Whether blocks, and the threads in one, are two natural axes; otherwise they count along one together. */
static inline bool counts_blocks(const KernelBinding *binding, int axis) {
    return binding->blocks[axis] && !poly_has_kind(binding->blocks[axis], ATOM_BLOCK);
}

void evaluate_everywhere(const KernelBinding *binding, Node *body, Summary *summary);
/* Adds to the findings and accesses of the run before. */
void evaluate_inside(const KernelBinding *binding, Node *body, Summary *summary);
/* For a body that has had both runs. It changes no finding. */
void evaluate_sample(const KernelBinding *binding, Node *body, Sample *sample);

/* normal_form.c: a copy of the function's body, with the same meaning in fewer forms. */
Node *normal_body(Arena *arena, const Function *function);
/* loop_forms.c: each changes the loop, a part of the function body `root`, only where that keeps its meaning. */
void unroll_neighbour_loop(Arena *arena, const Node *root, Node *loop);
void compute_moving_indexes(Arena *arena, const Node *root, Node *loop);

/* The rest is shared by the evaluator's own files. */

enum { MOST_LOCALS = 4096 };

typedef struct {
    const Bound *when[2]; /* what holds if it is false, and if it is true */
    bool is_exact[2];     /* and no more than that */
    Truth truth;
} Condition;

typedef enum { TARGET_UNKNOWN, TARGET_ARRAY, TARGET_LOCAL, TARGET_READ_ONLY, TARGET_ARGUMENT } TargetKind;

/* An object: where a pointer points, or what an expression names. */
typedef struct {
    TargetKind kind;
    Array *array;
    const Poly *index;
    size_t local;     /* also the parameter of TARGET_ARGUMENT */
    const char *path; /* to a field, such as ".size.x"; NULL for the whole, or for a part that is not known */
    const struct Symbolic *temporary; /* what a TARGET_READ_ONLY holds, or NULL */
    bool is_part;                     /* of an element or a local */
    int depth;
} Target;

typedef struct Symbolic {
    const Poly *number;
    Target target; /* of a pointer; for a structure, the argument that it is a copy of */
    const Condition *condition;
    int depth;                          /* as a HostValue's */
    const struct SymbolicField *fields; /* those of a structure that are known */
} Symbolic;

typedef struct SymbolicField {
    const char *name;
    Symbolic value;
    const struct SymbolicField *next;
} SymbolicField;

typedef struct {
    Symbolic value;
    uint32_t carried; /* the loops whose earlier iterations may have set it */
    bool was_written;
} Local;

typedef struct {
    Local *locals;
    const Bound *box;
    bool is_exact, is_certain, is_dead;
    int depth;
} Path;

typedef struct CallFrame {
    struct CallFrame *caller;
    const Function *function;
    Node *call;
    size_t base; /* of its locals */
    Target self;
    Path returned;
    Symbolic result;
} CallFrame;

typedef struct {
    Arena *arena;
    Algebra *algebra;
    const KernelBinding *binding;
    Summary *summary;
    const Poly *blocks[AXES];
    Path path;
    size_t local_count;
    CallFrame *frame;
    bool is_inside, is_exploring;
    Sample *sample; /* a run on numbers, which counts as one inside */
    uint32_t loops;
    int loop_depth;
    double repeats;
    size_t jumps, order, steps, special_uses;
} Evaluator;

/* expressions.c */
Symbolic evaluate_node(Evaluator *evaluator, Node *node);
Target locate(Evaluator *evaluator, Node *node);
Symbolic load_target(Evaluator *evaluator, Node *node, Target target);
void store_target(Evaluator *evaluator, Node *node, Target target, Symbolic value);
ArrayAccess *add_access(Evaluator *evaluator, Node *node, Target target, bool is_store);
NodeFinding *finding_of(Evaluator *evaluator, Node *node);
/* Returns false, having given up, once the kernel is too large. */
bool take_step(Evaluator *evaluator, const Node *node);
void give_up(Evaluator *evaluator, const Node *node, const char *code, const char *what);
void bind_to_block(Evaluator *evaluator, const Node *node, const char *what);
void count_work(Evaluator *evaluator, double slots, bool is_real);

/* structures.c */
Symbolic argument_value(Evaluator *evaluator, Target target, const CType *type);
Symbolic field_at(Evaluator *evaluator, Symbolic whole, const char *path, const CType *type);
Symbolic with_field(Evaluator *evaluator, Symbolic whole, const char *path, Symbolic value);
/* The value of a list in braces, or of a call such as make_int2. */
Symbolic structure_of(Evaluator *evaluator, Node *node);

/* integers.c */
Symbolic integer_arithmetic(Evaluator *evaluator, const char *operation, Symbolic a, Symbolic b, const CType *type);
Symbolic compare_integers(Evaluator *evaluator, const char *operation, Symbolic a, Symbolic b,
                          const CType *operand_type);
Symbolic extreme(Evaluator *evaluator, bool is_least, Symbolic a, Symbolic b, const CType *type);
Symbolic convert_integer(Evaluator *evaluator, Symbolic value, const CType *from, const CType *to);
Condition negated(Condition condition);
Condition condition_of(Evaluator *evaluator, Symbolic value);
Symbolic from_condition(Evaluator *evaluator, Condition condition, int depth);
void assume(Evaluator *evaluator, Symbolic test, bool outcome);

/* flow.c */
void execute_node(Evaluator *evaluator, Node *node);
Symbolic evaluate_branches(Evaluator *evaluator, Symbolic test, Node *when_true, Node *when_false);
Path copy_path(Evaluator *evaluator);
void resume(Evaluator *evaluator, Path path);
void note_return(Evaluator *evaluator, Symbolic value);
/* What a variable, parameter or result of this type is set to. */
Symbolic bound_value(Evaluator *evaluator, const CType *type, Node *node);

/* calls.c */
Symbolic evaluate_call(Evaluator *evaluator, Node *node);

static inline Symbolic unknown_value(void) {
    return (Symbolic){.depth = ALWAYS_CHANGING};
}

#endif
