/* A buffer of a case: first a description, which needs no device, and then memory between two guards. */
#ifndef LATHE_MEMORY_BUFFER_H
#define LATHE_MEMORY_BUFFER_H

#include "case/compressed.h"
#include "case/npy.h"
#include "memory/kernels/make_work.h"
#include "memory/kernels/scan_work.h"
#include "memory/layout.h"
#include "memory/pool.h"
#include "memory/shuffle.h"

typedef struct Buffer Buffer;

/* A pointer or a view among an argument's bytes. */
typedef struct {
    size_t at_bytes;
    Buffer *buffer; /* NULL for a sampler */
    size_t offset_bytes;
    ViewShape *view_shape; /* NULL for a pointer */
    View *view;
    bool view_is_written;
} Link;

typedef struct {
    char *bytes;
    size_t size_bytes;
    LIST(Link) links;
} Packed;

typedef enum {
    SOURCE_NONE, /* an output or a workspace */
    SOURCE_MADE,
    SOURCE_FILE,
    SOURCE_PACKED,
    SOURCE_FOREIGN, /* an array that other code holds on a device */
    SOURCE_MODULE,  /* a variable's own initial value */
    SOURCE_SAVED,   /* a copy of what borrowed memory held */
    SOURCE_BEFORE,  /* what another buffer starts with */
    SOURCE_AFTER,   /* what it holds now */
} SourceKind;

typedef struct {
    SourceKind kind;
    const MakeWork *works;
    const char *path;
    size_t file_offset, file_bytes;   /* a file may be shorter than its buffer, which is then padded with zeros */
    const CompressedFile *compressed; /* NULL for raw bytes */
    Packed packed;
    MemorySpan saved;
    Buffer *other;
    bool (*load_foreign)(const void *foreign, MemorySpan to, Error *err);
    const void *foreign;
} Source;

typedef enum {
    ROLE_DATA,
    ROLE_OUT,       /* every element must be written */
    ROLE_LOOSE_OUT, /* an output that only has a size */
    ROLE_SCRATCH,
} Role;

/* Whatever differs between launches on two sets of fill patterns depends on memory that holds no input. The last two
 * are for the guards of floats, since a maximum or a minimum passes over a NaN. */
typedef enum { PATTERN_NAN, PATTERN_FINITE, PATTERN_HUGE, PATTERN_HUGE_NEGATIVE } PatternSet;

typedef struct {
    PatternSet poison, guards[2];
} Patterns;

/* An rtol or atol of the case's. */
typedef struct {
    bool is_stated;
    bool is_own; /* stated for this buffer, rather than for all */
    double value;
} StatedBound;

/* What a buffer starts with in a draw (draws.h). With no works, that is what its source says. */
typedef struct {
    const Layout *layout;
    const MakeWork *works;
    ShuffleOrder order; /* comes after the works */
} DrawnValues;

struct Buffer {
    const char *name, *place;
    Layout layout;
    Shape shape;
    uint64_t count;
    Role role;
    Source source;
    Hash key;                /* of all that decides its initial bytes */
    uint64_t address;        /* where it must lie, or 0 */
    const char *destination; /* the file that kernel-runner would write it to */
    bool size_was_guessed;
    bool is_used, is_writable, is_poisoned, has_view;
    Memory variable; /* a module's, if it is one */
    const char *symbol;

    StatedBound stated_rtol, stated_atol;
    uint64_t allowed_mismatches;
    const char *condition, *condition_place; /* on the indices of the elements that count; or NULL */

    Allocation *allocation;
    Buffer *stand_in; /* what its name points at, which `swap` changes */
    unsigned number;  /* among the case's buffers; it sets this one's guards apart from the others' */

    DrawnValues drawn;
    const MakeWork *observed_works; /* for given floats that may be drawn anew: uniform over their own range */
    const Placement *placement;     /* of a strided array; NULL if all of its values count */
    Shuffle *shuffle;               /* for given whole numbers that may be rearranged */
    bool is_peeked;                 /* an expression has read an element, so the contents must stay as they are */

    /* What the checks have learnt. */
    bool was_changed;
    bool is_only_read;                 /* although it is not const */
    bool is_trusted;                   /* it is const, and needs no checksum to show that it stays so */
    bool is_overwritten;               /* although it has initial values: those are stale, as in a capture */
    MemorySpan first;                  /* what the first launch left in it */
    MemorySpan mask;                   /* which elements count; absent: all */
    const Tolerance *drift_tolerances; /* for each lane: how far two launches may differ */
};

typedef LIST(Buffer *) Buffers;

static inline size_t buffer_bytes(const Buffer *buffer) {
    return buffer->count * buffer->layout.element_bytes;
}

/* Whether the kernel is known to write it, and it is no mere workspace. */
static inline bool buffer_is_result(const Buffer *buffer) {
    return buffer->is_writable && buffer->role != ROLE_SCRATCH && (buffer->role != ROLE_DATA || buffer->was_changed);
}

bool buffer_allocate(Buffer *buffer, DeviceState *device_state, bool guarded, Error *err);
void buffer_release(Buffer *buffer);
/* Writes what it starts with into any span of its size. */
bool buffer_load(const Buffer *buffer, MemorySpan to, Error *err);
/* One element of that, without a device. */
bool buffer_peek(Buffer *buffer, uint64_t index, char *element, Error *err);
/* Takes effect with the next restore. */
void buffer_set_drawn(Buffer *buffer, DrawnValues drawn);
/* Makes the next restore load the contents anew. */
void buffer_forget_contents(Buffer *buffer);
/* Makes the data and the guards ready for a launch. With `again`, it prepares for doing so quickly next time. */
bool buffer_restore(Buffer *buffer, Patterns patterns, bool again, Error *err);
uint16_t buffer_poison(const Buffer *buffer, PatternSet set);
/* Side 0 is before the data, and 1 after it. */
MemorySpan buffer_guard(const Buffer *buffer, int side);
/* Whether it holds just what the first launch left in it. */
bool buffer_is_as_first_launch(const Buffer *buffer, bool *is_same, Error *err);
/* Writes the pointers and views among the bytes, as they now are. */
void packed_link(Packed *packed);
/* With a last axis for the members of a vector such as float4, as NumPy has them. */
Shape buffer_value_shape(const Buffer *buffer);
/* "x[3]", "x[1,2]" or "x[3].pos.y", for a value of a lane. */
const char *buffer_value_name(Arena *arena, const Buffer *buffer, size_t lane, uint64_t value_index);

#endif
