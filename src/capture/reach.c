/* Which memory a CUDA launch can touch. Nothing says which bytes are pointers, so every aligned word that points into
 * an allocation is taken for one, as a conservative garbage collector does. A replay puts each allocation back at its
 * old address, so no word has to be changed, and a wrong guess only saves a little too much. */
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "base/map.h"
#include "capture/recording.h"

/* The lowest address that drivers hand out, and the bits that an address has. */
#define LEAST_ADDRESS (UINT64_C(1) << 32)
enum { ADDRESS_BITS = 47, RECENT_WORDS = 4096 };

typedef struct {
    Recording *recording;
    pthread_mutex_t lock;
    LIST(Region) found;
    Map by_start;
    uint64_t total_bytes;
} Search;

static bool holds(const Region *region, uint64_t address) {
    return address - region->address < region->size_bytes;
}

/* Returns the allocation that holds the address, which is empty if there is none. */
static Region follow(Search *search, uint64_t address) {
    Recording *recording = search->recording;
    Region allocation = {.kind = REGION_OTHER};
    LIST_EACH (variable, recording->regions)
        if (holds(variable, address)) {
            pthread_mutex_lock(&search->lock);
            recording_warn(recording,
                           "it is given the address of the variable '%s', which a replay will have elsewhere",
                           variable->name);
            pthread_mutex_unlock(&search->lock);
        }
    if (!recording->memory.find_allocation(recording->memory.context, address, &allocation.address,
                                           &allocation.size_bytes))
        return (Region){0};
    char key[24];
    snprintf(key, sizeof key, "%" PRIx64, allocation.address);
    pthread_mutex_lock(&search->lock);
    if (!map_get(&search->by_start, key)) {
        map_put(&recording->arena, &search->by_start, arena_strdup(&recording->arena, key), search);
        LIST_PUSH(&recording->arena, search->found, allocation);
        search->total_bytes += allocation.size_bytes;
    }
    pthread_mutex_unlock(&search->lock);
    return allocation;
}

static void scan_words(void *search, size_t chunk_index, const char *bytes, size_t size_bytes) {
    uint64_t recent[RECENT_WORDS] = {0};
    Region latest = {0};
    (void)chunk_index;
    for (size_t at = 0; at + sizeof(uint64_t) <= size_bytes; at += sizeof(uint64_t)) {
        uint64_t word;
        memcpy(&word, bytes + at, sizeof word);
        if (word < LEAST_ADDRESS || word >> ADDRESS_BITS || holds(&latest, word) ||
            recent[word % (RECENT_WORDS - 3)] == word)
            continue;
        recent[word % (RECENT_WORDS - 3)] = word;
        Region allocation = follow(search, word);
        latest = allocation.size_bytes ? allocation : latest;
    }
}

static uint64_t as_address(const KernelArg *arg) {
    uint64_t address = 0;
    if (arg->size_bytes == sizeof address)
        memcpy(&address, arg->bytes, sizeof address);
    return address;
}

/* An allocation is cut where arguments point into it, so that each pointer gets a buffer, and with it a type, of its
 * own. The pieces stay side by side. */
static void add_pieces(Recording *recording, Region allocation, const KernelArg *args, size_t count) {
    Arena *arena = &recording->arena;
    for (uint64_t start = allocation.address, end = start + allocation.size_bytes; start < end;) {
        Region piece = {REGION_OTHER, arena_format(arena, "memory%zu", recording->regions.count), start, end - start};
        for (size_t i = 0; i < count; i++) {
            uint64_t address = as_address(&args[i]);
            if (address == start && piece.kind == REGION_OTHER) {
                piece.kind = REGION_ARGUMENT;
                piece.name = arena_format(arena, "%zu", i);
            } else if (address == start) {
                recording_set_argument(recording, i, arena_format(arena, "@%s", piece.name));
            } else if (holds(&piece, address)) {
                piece.size_bytes = address - start;
            }
        }
        LIST_PUSH(arena, recording->regions, piece);
        start += piece.size_bytes;
    }
}

bool recording_follow_arguments(Recording *recording, const KernelArg *args, size_t count) {
    Search search = {recording, PTHREAD_MUTEX_INITIALIZER};
    for (size_t i = 0; i < count; i++) {
        recording_set_argument(recording, i, recording_hex(recording, args[i].bytes, args[i].size_bytes));
        scan_words(&search, 0, args[i].bytes, args[i].size_bytes);
    }
    LIST_EACH (variable, recording->regions)
        if (!region_visit(recording, variable, scan_words, &search))
            return false;
    for (size_t i = 0; i < search.found.count; i++) {
        Region allocation = search.found.items[i];
        if (!recording_check_size(recording, search.total_bytes) ||
            !region_visit(recording, &allocation, scan_words, &search))
            return false;
    }
    LIST_EACH (allocation, search.found)
        add_pieces(recording, *allocation, args, count);
    return true;
}
