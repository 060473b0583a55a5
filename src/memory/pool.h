/* The memory of buffers. Cases whose buffers have equal keys share one allocation, and an idle one is kept until its
 * room is needed or a later case has passed it over. */
#ifndef LATHE_MEMORY_POOL_H
#define LATHE_MEMORY_POOL_H

#include "base/hash.h"
#include "memory/span.h"

/* A multiple of any driver's alignment for a sub-buffer, and wide enough for a miss by a whole row. */
enum { GUARD_BYTES = 64 << 10 };

typedef struct Allocation {
    struct Allocation *next;
    Hash key;
    int users;
    bool is_borrowed; /* a module's variable */
    bool is_pinned;   /* a callable may still hold an array over it, so it is not dropped while idle */
    MemorySpan whole, data;
    size_t guard_bytes;
    int guard_patterns[2]; /* before and after the data; -1 where it is unknown */
    bool holds_initial;    /* the data is as the case says it starts */
    MemorySpan initial;    /* a copy to restore from; may be absent */
    bool has_checksum;
    uint64_t checksum; /* of the initial data */
} Allocation;

/* `address` is 0 for any. */
Allocation *pool_take(DeviceState *device_state, Hash key, size_t size_bytes, size_t guard_bytes, uint64_t address,
                      Error *err);
Allocation *pool_borrow(DeviceState *device_state, Memory memory);
void pool_return(Allocation *allocation);
/* Returns whether there was any. */
bool pool_drop_idle(DeviceState *device_state);
void pool_unpin_all(DeviceState *device_state);

#endif
