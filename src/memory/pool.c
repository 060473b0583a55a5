#include "memory/pool.h"

#include <stdlib.h>

static Allocation *add(DeviceState *device_state, Hash key, MemorySpan whole, size_t guard_bytes) {
    Allocation *allocation = must_allocate(sizeof *allocation);
    *allocation = (Allocation){.next = device_state->pool,
                               .key = key,
                               .users = 1,
                               .whole = whole,
                               .data = span_part(whole, guard_bytes, whole.size_bytes - 2 * guard_bytes),
                               .guard_bytes = guard_bytes,
                               .guard_patterns = {-1, -1}};
    device_state->pool = allocation;
    return allocation;
}

static bool allocate_at(DeviceState *device_state, uint64_t address, size_t size_bytes, MemorySpan *whole, Error *err) {
    if (!device_state->device->backend->allocate_at)
        return fail(err, STATUS_BAD_INPUT, "OpenCL buffers have no address, so one cannot be fixed");

    *whole = (MemorySpan){.device_state = device_state, .size_bytes = size_bytes};
    pool_drop_idle(device_state);
    return ON_DEVICE(device_state, allocate_at, address, size_bytes, &whole->memory, err);
}

Allocation *pool_take(DeviceState *device_state, Hash key, size_t size_bytes, size_t guard_bytes, uint64_t address,
                      Error *err) {
    if (address) /* its neighbours lie where the guards would */
        guard_bytes = 0;

    hash_add(&key, (uint64_t[]){size_bytes, guard_bytes, address}, 3 * sizeof(uint64_t));
    for (Allocation *known = device_state->pool; known; known = known->next)
        if (hash_equal(known->key, key)) {
            known->users++;
            return known;
        }

    MemorySpan whole;
    bool ok = address ? allocate_at(device_state, address, size_bytes, &whole, err)
                      : span_allocate(device_state, size_bytes + 2 * guard_bytes, &whole, err);
    return ok ? add(device_state, key, whole, guard_bytes) : NULL;
}

Allocation *pool_borrow(DeviceState *device_state, Memory memory) {
    Allocation *allocation = add(device_state, (Hash){0}, (MemorySpan){device_state, memory, 0, memory.size_bytes}, 0);
    allocation->is_borrowed = true;
    return allocation;
}

void pool_return(Allocation *allocation) {
    allocation->users--;
}

bool pool_drop_idle(DeviceState *device_state) {
    bool found = false;
    for (Allocation **link = &device_state->pool; *link;) {
        Allocation *allocation = *link;
        if (allocation->users || allocation->is_pinned) {
            link = &allocation->next;
            continue;
        }

        *link = allocation->next;
        if (!allocation->is_borrowed)
            span_release(&allocation->whole);
        span_release(&allocation->initial);
        free(allocation);
        found = true;
    }
    return found;
}

void pool_unpin_all(DeviceState *device_state) {
    for (Allocation *allocation = device_state->pool; allocation; allocation = allocation->next)
        allocation->is_pinned = false;
}
