/* What the host code does with the device, found by running it abstractly from main: calls are followed, both sides
 * of a branch are taken, and a loop runs until nothing new turns up.
 *
 * Two things in the trace are proved: which allocations a pointer can point into, and in which loops a value can
 * change. That two values are equal, or that a value is constant, is only a good guess, which the emitted code tests.
 */
#ifndef LATHE_FUSE_HOST_TRACE_H
#define LATHE_FUSE_HOST_TRACE_H

#include "fuse/source/ast.h"

typedef struct HostPlace HostPlace;

/* All that one call of cudaMalloc, reached along one chain of calls, ever returns. */
typedef struct {
    const Node *allocation;
    int depth; /* of loops around it */
    bool is_managed;
    bool has_escaped; /* code that the trace does not show may use it */
} TracedBuffer;

typedef LIST(TracedBuffer *) TracedBuffers;

enum { ALWAYS_CHANGING = 1 << 30 }; /* a depth */

typedef struct HostValue {
    unsigned id;
    int depth; /* it can differ between the iterations of loops nested this deep, and of those around them */
    bool is_constant;
    double estimate;   /* exact for a constant; a usual size where nothing is known */
    bool has_estimate; /* the estimate comes from the source */
    char operation;    /* one of + - * % ^ if it is computed from these two */
    const struct HostValue *left, *right;
    TracedBuffers buffers;
    bool is_foreign;   /* it may also point to memory of unknown origin */
    bool is_offset;    /* it may point past the start of its buffer */
    bool is_fresh;     /* the very result of an allocation */
    HostPlace *place;  /* a pointer to this host object */
    HostPlace *record; /* a copy of a structure */
} HostValue;

/* A scalar or pointer that a kernel receives: a parameter, or a field of one. */
typedef struct {
    size_t parameter;
    const char *path; /* "" or such as ".grid.nx" */
    const CType *type;
    const HostValue *value;
    const char *host_name; /* what the caller calls it, or NULL */
} ArgumentSlot;

typedef enum {
    EVENT_LAUNCH,   /* also a copy or fill that is all on the device */
    EVENT_TRANSFER, /* any other call that reads or writes known buffers */
    EVENT_FREE,
    EVENT_WAIT,
    EVENT_TIMER,
    EVENT_BARRIER, /* something that no launch may be moved across */
} EventKind;

typedef struct Loop Loop;

/* One side of an if statement in a loop, in code that only the host runs. */
typedef struct HostBranch {
    const Node *statement;
    bool is_else;
    bool varies;      /* its test can differ between the iterations */
    const Loop *loop; /* the innermost */
    const struct HostBranch *outer;
} HostBranch;

typedef struct {
    const Node *call;
    size_t argument;
    const HostValue *value;
    bool is_read, is_written;
    bool is_in_record;
} Use;

typedef struct {
    EventKind kind;
    const Node *node;
    Function *kernel;
    bool reads_textures;
    const HostValue *grid[3], *block[3], *stream;
    LIST(ArgumentSlot) slots;
    LIST(Use) uses;
    const char *code, *reason; /* why it is a barrier, or a launch that must stay as it is */
    unsigned scope;            /* events of one scope happen all or none, in order */
    const Function *caller;
    unsigned call_number; /* of the call of `caller` */
    Loop *loop;
    const HostBranch *branch; /* the innermost, or NULL */
    size_t number;
} Event;

typedef LIST(Event *) Events;

struct Loop {
    const Node *node;
    Loop *outer;
    size_t first_event, end_event;
    unsigned scope; /* of its body */
    bool has_exit;  /* other than by its condition */
    double trips;   /* an estimate */
    int depth;      /* the outermost has 1 */
    /* The innermost branch, or NULL, around each jump that may leave it and is no barrier. */
    LIST(const HostBranch *) exits;
    /* The counter, if the condition compares one that goes up by 1 each time with a bound that stays. */
    const CVariable *counter;
    Events ahead; /* those of the next two iterations, for short loops */
};

typedef struct {
    Events events;
    LIST(Loop *) loops;
    TracedBuffers buffers;
    Map constants; /* a HostValue that each __constant__ variable, or field of one, is set to: for estimates only */
    bool is_open;  /* code that was not given may call into the program */
    bool shares_memory; /* kernels may use memory that the host reaches through pointers of unknown origin */
    bool has_streams;
    bool has_stream_waits;  /* events then order streams, and are more than timers */
    bool has_graphs;        /* launches may be captured, and then run at any time and any number of times */
    bool has_exit_handlers; /* something may look at the device's results after a call of exit */
    bool leaves_on_errors;  /* a launch must not be deferred while an error is pending: the host may then jump away */
    bool has_device_callbacks, has_goto;
    const char *incomplete; /* why the trace was given up, or NULL */
} Trace;

void trace_host_code(Arena *arena, const Sources *sources, Trace *trace);

/* Whether a wait may order a launch against more than other launches and copies. */
static inline bool waits_matter(const Trace *trace) {
    return trace->shares_memory || trace->has_streams;
}

bool buffers_meet(TracedBuffers a, TracedBuffers b);
/* Whether code that the trace does not show may point into the same memory. */
bool may_be_unknown_memory(const HostValue *value);
bool values_may_overlap(const HostValue *a, const HostValue *b);
bool loop_contains(const Loop *loop, const Event *event);

#endif
