/* The abstract machine that runs host code.
 *
 * Memory is a tree of places. A branch is not undone: when it ends, each place that it wrote gets the merge of all the
 * values that the place has held since the branch began. That also covers break, continue and early returns. */
#ifndef LATHE_FUSE_HOST_MACHINE_H
#define LATHE_FUSE_HOST_MACHINE_H

#include "fuse/host/trace.h"

struct HostPlace {
    const char *name; /* of a field, or an element's index */
    HostPlace *parent;
    LIST(HostPlace *) parts;
    const HostValue *value;  /* for a structure or array: what its parts hold until they are set */
    const HostValue *merged; /* scratch space for merging */
    TracedBuffers history;   /* all that it has ever pointed into */
    HostPlace *array;        /* set if this stands for an element of that array whose index is not known */
    const HostValue *subscript;
    unsigned birth;  /* the machine's count when its variable came to be */
    bool is_foreign; /* it lies behind a pointer of unknown origin, so perhaps on the device */
    bool is_leaked;  /* code that the trace does not show may read and write it */
};

typedef struct {
    HostPlace *place;
    const HostValue *before;
} Write;

typedef enum { JUMP_NONE, JUMP_CONTINUE, JUMP_BREAK, JUMP_RETURN } Jump;

typedef struct Frame {
    struct Frame *caller;
    const Function *function;
    HostPlace **variables, *self, *result_place;
    const char **argument_names;
    const HostValue *result;
    const char *path; /* the chain of calls */
    unsigned number;
    int branch_depth;
    int loop_depth;       /* of its own loops and switches that are being recorded */
    bool leaves_on_error; /* it may have returned from a handler of a launch's error */
} Frame;

typedef struct {
    Arena *arena;
    const Sources *sources;
    Trace *trace;
    Map values, globals, heap, buffers, kernels;
    LIST(Write) writes;
    Frame *frame;
    Events *events; /* NULL while a loop is only being explored */
    Loop *loop;
    const HostBranch *branch;
    Jump jump; /* the farthest that was seen in the construct that is being run */
    int depth;
    unsigned scope, next_number;
    size_t steps, throws;
    bool has_temporary; /* with a destructor, in the statement that is being run */
    Map followed;       /* the functions that some call has run */
    /* What cudaGetLastError and the waits return while no other CUDA call has followed the last launch; or NULL. The
     * emitted code defers no launch while an error is pending, so when this is a failure, no launch is waiting. */
    const HostValue *launch_status;
    bool is_handling_launch_error; /* under a test of launch_status */
    bool is_about_to_exit;         /* in a branch that ends the process, after which nothing looks at the device */
    bool has_lent_shared_memory;   /* to a library's object, such as a span or an iterator, which may use it later */
    int try_depth;
    bool is_unseen_call; /* in a function that may be called at any time */
    bool is_unordered;   /* in a construct whose control flow is not followed */
} Machine;

/* memory.c */
const HostValue *value_unknown(Machine *machine, bool is_foreign);
const HostValue *value_constant(Machine *machine, double number);
/* The same `how` and operands always give the same value. The caller may complete one that `*is_new`. */
HostValue *value_derived(Machine *machine, const char *how, const HostValue *a, const HostValue *b, bool *is_new);
const HostValue *value_merge(Machine *machine, const HostValue *a, const HostValue *b);
const HostValue *value_address(Machine *machine, HostPlace *place);
/* The value reaches code that may keep it. */
void value_escape(Machine *machine, const HostValue *value);

HostPlace *place_new(Machine *machine, const HostValue *value);
/* The object behind a pointer that is not followed. What it holds is only a guess. */
HostPlace *place_behind(Machine *machine, const HostValue *pointer);
HostPlace *place_part(Machine *machine, HostPlace *whole, const char *name);
HostPlace *place_element(Machine *machine, HostPlace *array, const HostValue *subscript);
/* A place of NULL is memory that is not followed. */
const HostValue *place_read(Machine *machine, HostPlace *place, const CType *type);
void place_write(Machine *machine, HostPlace *place, const HostValue *value);
/* A library reads what is there, and unless `only_reads` leaves anything; it keeps no pointer to the place. */
void place_lend(Machine *machine, HostPlace *place, bool only_reads);
void place_leak(Machine *machine, HostPlace *place);
/* Merges what was written since `mark`. Returns whether any place that was `born_before` can now point to more than it
 * could at `mark`, or has newly become variable. */
bool merge_writes(Machine *machine, size_t mark, unsigned born_before);

/* interpret.c */
const HostValue *host_value(Machine *machine, const Node *node);
HostPlace *host_place(Machine *machine, const Node *node);
const HostValue *host_arithmetic(Machine *machine, const char *operation, const HostValue *a, const HostValue *b,
                                 const CType *type);
HostPlace *variable_place(Machine *machine, const CVariable *variable);
void initialize_place(Machine *machine, HostPlace *place, const CType *type, const Node *initializer);
Event *add_event(Machine *machine, EventKind kind, const Node *node);
void add_barrier(Machine *machine, const Node *node, const char *code, const char *reason);

/* control.c */
typedef struct {
    size_t mark;
    unsigned scope;
    Jump jump;
} Branch;

Branch open_branch(Machine *machine);
void close_branch(Machine *machine, Branch branch);
void host_statement(Machine *machine, const Node *node);
void run_unfollowed(Machine *machine, const Node *node);
/* Whether an exception that is thrown now may be caught, rather than end the process. */
bool may_be_caught(const Machine *machine);
/* Notes that the code at `node` may throw, or with `goes_anywhere` call longjmp. */
void note_possible_throw(Machine *machine, const Node *node, bool goes_anywhere);
/* Notes a call of a function such as exit. */
void note_exit(Machine *machine, const Node *call);
bool is_exit_call(const Node *node);

/* calls.c. `self` is the object of a constructor. `*result_place` is set for a call that returns a reference. */
const HostValue *run_host_call(Machine *machine, const Node *node, HostPlace *self, HostPlace **result_place);
const char *host_name_of(Machine *machine, const Node *node);
void run_root(Machine *machine, const Function *function);
bool was_followed(const Machine *machine, const Function *function);

/* size.c: marks as too large each function whose calls would take more than a few thousand steps to follow. With
 * `keeps_launches`, those that launch kernels are followed all the same. */
void give_up_large_functions(Arena *arena, const Sources *sources, bool keeps_launches);

/* runtime.c */
void host_launch(Machine *machine, const Node *node);
/* The call's result; NULL if it is not one of the CUDA runtime's calls that are understood. */
const HostValue *host_runtime_call(Machine *machine, const Node *node, const HostValue **arguments);

#endif
