/* The memory of buffers. Cases whose buffers have equal keys share one allocation, and an idle one is kept until its
 * room is needed or a later case has passed it over. */
#ifndef LATHE_WORKER_MEMORY_POOL_H
#define LATHE_WORKER_MEMORY_POOL_H

#include "base/hash.h"
#include "worker/memory/span.h"

/* A multiple of any driver's alignment for a sub-buffer, and wide enough for a miss by a whole row. */
enum { GUARD_BYTES = 64 << 10 };

typedef struct Allocation {
    struct Allocation *next;
    Hash key;
    int users;
    bool is_borrowed; /* a module's variable */
    Store whole, data;
    size_t guard_bytes;
    int guard_patterns[2]; /* before and after the data; -1 where it is unknown */
    bool holds_initial;    /* the data is as the case says it starts */
    Store initial;         /* a copy to restore from; may be absent */
    bool has_checksum;
    uint64_t checksum; /* of the initial data */
} Allocation;

/* `address` is 0 for any. */
Allocation *pool_take(Station *station, Hash key, size_t size_bytes, size_t guard_bytes, uint64_t address, Error *err);
Allocation *pool_borrow(Station *station, Memory memory);
void pool_return(Allocation *allocation);
/* Returns whether there was any. */
bool pool_drop_idle(Station *station);

#endif
