#include "worker/memory/pool.h"

#include <stdlib.h>

static Allocation *add(Station *station, Hash key, Store whole, size_t guard_bytes) {
    Allocation *allocation = must_allocate(sizeof *allocation);
    *allocation = (Allocation){.next = station->pool,
                               .key = key,
                               .users = 1,
                               .whole = whole,
                               .data = store_part(whole, guard_bytes, whole.size_bytes - 2 * guard_bytes),
                               .guard_bytes = guard_bytes,
                               .guard_patterns = {-1, -1}};
    return station->pool = allocation;
}

static bool allocate_at(Station *station, uint64_t address, size_t size_bytes, Store *whole, Error *err) {
    if (!station->device->backend->allocate_at)
        return fail(err, STATUS_BAD_INPUT, "OpenCL buffers have no address, so one cannot be fixed");
    *whole = (Store){.station = station, .size_bytes = size_bytes};
    pool_drop_idle(station);
    return ON_DEVICE(station, allocate_at, address, size_bytes, &whole->memory, err);
}

Allocation *pool_take(Station *station, Hash key, size_t size_bytes, size_t guard_bytes, uint64_t address, Error *err) {
    guard_bytes = address ? 0 : guard_bytes;
    hash_add(&key, (uint64_t[]){size_bytes, guard_bytes, address}, 3 * sizeof(uint64_t));
    for (Allocation *known = station->pool; known; known = known->next)
        if (hash_equal(known->key, key)) {
            known->users++;
            return known;
        }
    Store whole;
    bool ok = address ? allocate_at(station, address, size_bytes, &whole, err)
                      : store_allocate(station, size_bytes + 2 * guard_bytes, &whole, err);
    return ok ? add(station, key, whole, guard_bytes) : NULL;
}

Allocation *pool_borrow(Station *station, Memory memory) {
    Allocation *allocation = add(station, (Hash){0}, (Store){station, memory, 0, memory.size_bytes}, 0);
    allocation->is_borrowed = true;
    return allocation;
}

void pool_return(Allocation *allocation) {
    allocation->users--;
}

bool pool_drop_idle(Station *station) {
    bool found = false;
    for (Allocation **link = &station->pool; *link;) {
        Allocation *allocation = *link;
        if (allocation->users) {
            link = &allocation->next;
            continue;
        }
        *link = allocation->next;
        if (!allocation->is_borrowed)
            store_release(&allocation->whole);
        store_release(&allocation->initial);
        free(allocation);
        found = true;
    }
    return found;
}
