#include "hooks/cuda/memory.h"

#include <pthread.h>
#include <string.h>

#include "hooks/cuda/driver.h"

enum { SPAN_BITS = 32, SPAN_COUNT = 1 << 15 };

typedef struct {
    uint64_t start, end;
} Reservation;

static atomic_bool used_spans[SPAN_COUNT];

static struct {
    pthread_mutex_t lock;
    Arena arena;
    LIST(Reservation) all;
} reservations = {PTHREAD_MUTEX_INITIALIZER};

void cuda_note_allocation(uint64_t address, uint64_t size_bytes) {
    uint64_t last = MIN((address + size_bytes) >> SPAN_BITS, SPAN_COUNT - 1);
    for (uint64_t span = address >> SPAN_BITS; span <= last; span++)
        used_spans[span] = true;
}

void cuda_note_pointers(const void *bytes, size_t size_bytes) {
    for (size_t at = 0; at + sizeof(CuAddress) <= size_bytes; at += sizeof(CuAddress)) {
        CuAddress word, start;
        size_t allocation_bytes;
        memcpy(&word, (const char *)bytes + at, sizeof word);
        if (!looks_like_address(word) || used_spans[word >> SPAN_BITS])
            continue;

        if (!driver.MemGetAddressRange(&start, &allocation_bytes, word))
            cuda_note_allocation(start, allocation_bytes);
    }
}

void cuda_note_reservation(uint64_t address, uint64_t size_bytes) {
    cuda_note_allocation(address, size_bytes);

    pthread_mutex_lock(&reservations.lock);
    for (size_t i = reservations.all.count; i-- > 0;)
        if (reservations.all.items[i].start == address)
            reservations.all.items[i] = reservations.all.items[--reservations.all.count];
    if (size_bytes)
        LIST_PUSH(&reservations.arena, reservations.all, (Reservation){address, address + size_bytes});
    pthread_mutex_unlock(&reservations.lock);
}

/* Programs grow an array by reserving the addresses next to it, so reservations that touch count as one. */
static bool is_reserved(uint64_t address) {
    bool is_found = false;
    pthread_mutex_lock(&reservations.lock);
    LIST_EACH (reservation, reservations.all)
        is_found |= address >= reservation->start && address < reservation->end;
    pthread_mutex_unlock(&reservations.lock);
    return is_found;
}

/* Among reserved addresses the driver reports only one mapping, and an array may lie across many, as in PyTorch's
 * expandable segments. So the allocation is the whole unbroken run of mappings. */
static void join_mappings(CuAddress *start, CuAddress *end) {
    CuAddress next;
    size_t size_bytes;
    while (is_reserved(*start - 1) && !driver.MemGetAddressRange(&next, &size_bytes, *start - 1))
        *start = next;
    while (is_reserved(*end) && !driver.MemGetAddressRange(&next, &size_bytes, *end))
        *end = next + size_bytes;
}

static bool ask_driver(CuContext context, uint64_t address, Allocation *allocation) {
    CuAddress start;
    size_t size_bytes;
    if (cuda.CtxSetCurrent(context) || driver.MemGetAddressRange(&start, &size_bytes, address))
        return false;

    CuAddress end = start + size_bytes;
    if (is_reserved(address))
        join_mappings(&start, &end);
    *allocation = (Allocation){{NULL, start}, end - start};
    return true;
}

bool cuda_find_allocation(const AppQueue *queue, Place place, Allocation *allocation) {
    if (!looks_like_address(place.address) || !used_spans[place.address >> SPAN_BITS])
        return false;

    own_call_depth++;
    bool is_found = ask_driver(queue->context, place.address, allocation);
    own_call_depth--;
    return is_found;
}
