#include "capture/record/reach.h"

#include <pthread.h>
#include <string.h>
#include <sys/statvfs.h>

#include "capture/record/snapshot.h"

enum { RECENT_WORDS = 4093 };

json_t *(*describe_tensor)(uint64_t address);

typedef struct {
    Recording *recording;
    const AppLaunch *launch; /* or NULL */
    pthread_mutex_t lock;
    LIST(Allocation) found; /* not yet regions */
    bool is_in_memory;      /* the words are stored ones, not arguments */
} Search;

Region *region_at(const Recording *recording, Place place) {
    LIST_EACH (each, recording->regions) {
        Region *region = *each;
        bool is_on_device = !region->image && region->kind != REGION_UPLOAD && region->kind != REGION_DOWNLOAD;
        if (is_on_device && !region->is_withdrawn && allocation_holds(region->memory, place))
            return region;
    }
    return NULL;
}

bool argument_place(const AppArgument *argument, Place *place) {
    *place = argument->place;
    if (argument->kind == ARG_MEMORY)
        return true;
    if (argument->kind != ARG_BYTES || argument->size_bytes != sizeof place->address)
        return false;

    memcpy(&place->address, argument->bytes, sizeof place->address);
    return looks_like_address(place->address);
}

bool is_pointed_to(const Recording *recording, Place place) {
    LIST_EACH (allocation, recording->pointed_to)
        if (allocation_holds(*allocation, place))
            return true;
    return false;
}

static bool was_found(const Search *search, Place place) {
    LIST_EACH (allocation, search->found)
        if (allocation_holds(*allocation, place))
            return true;
    return false;
}

/* Returns the allocation that holds the place, which is empty if there is none. */
static Allocation follow(Search *search, Place place) {
    Recording *recording = search->recording;
    Allocation allocation;
    if (!recording->queue.backend->find_allocation(&recording->queue, place, &allocation))
        return (Allocation){0};

    pthread_mutex_lock(&search->lock);
    const Region *known = region_at(recording, place);
    if (known && known->kind == REGION_VARIABLE)
        recording_warn(recording, "it is given the address of the variable '%s', which a replay will have elsewhere",
                       known->name);
    bool needs_region = !known || known->kind == REGION_VARIABLE || !allocation_holds(known->whole, allocation.start) ||
                        known->whole.size_bytes < allocation.size_bytes;
    if (needs_region && !was_found(search, place))
        LIST_PUSH(&recording->arena, search->found, allocation);
    if (search->is_in_memory && !is_pointed_to(recording, place))
        LIST_PUSH(&recording->arena, recording->pointed_to, allocation);
    pthread_mutex_unlock(&search->lock);
    return allocation;
}

static void scan_words(void *search, size_t chunk_index, const char *bytes, size_t size_bytes) {
    uint64_t recent[RECENT_WORDS] = {0};
    Allocation latest = {0};
    (void)chunk_index;

    for (size_t at = 0; at + sizeof(uint64_t) <= size_bytes; at += sizeof(uint64_t)) {
        Place place = {0};
        memcpy(&place.address, bytes + at, sizeof place.address);
        if (!looks_like_address(place.address) || allocation_holds(latest, place))
            continue;
        if (recent[place.address % RECENT_WORDS] == place.address)
            continue;

        recent[place.address % RECENT_WORDS] = place.address;
        Allocation allocation = follow(search, place);
        if (allocation.size_bytes)
            latest = allocation;
    }
}

/* A replay has its memory at the old addresses, so the pointer needs no more than that the array is there. */
static void follow_leading_pointer(Search *search, const AppArgument *argument, size_t position) {
    enum { ALLOCATION_ALIGNMENT = 256, LARGEST_ELEMENT_BYTES = 16 };
    Place place;
    if (!argument_place(argument, &place))
        return;

    Allocation own = follow(search, place);
    if (own.size_bytes) {
        Place next = {NULL, ROUND_UP(place.address + 1, ALLOCATION_ALIGNMENT)};
        if (next.address - place.address <= LARGEST_ELEMENT_BYTES && !allocation_holds(own, next))
            follow(search, next);
        return;
    }

    for (uint64_t at = ROUND_UP(place.address, ALLOCATION_ALIGNMENT); at - place.address <= MOST_LEAD_BYTES;
         at += ALLOCATION_ALIGNMENT)
        if (follow(search, (Place){NULL, at}).size_bytes)
            return;
    if (place.address >> 45 && !region_at(search->recording, place))
        recording_warn(search->recording, "argument %zu looks like a pointer, but lies in or near no allocation",
                       position);
}

static Region other_region(Recording *recording, Allocation memory, Allocation whole) {
    return (Region){REGION_OTHER, arena_format(&recording->arena, "memory%zu", recording->regions.count), memory,
                    whole};
}

/* Ends the piece where the pointer points, or says what kind of pointer starts it. */
static void cut_at_pointer(Region *piece, Place pointer, RegionKind kind, uint64_t position) {
    if (!place_equal(pointer, piece->memory.start)) {
        if (allocation_holds(piece->memory, pointer))
            piece->memory.size_bytes = pointer.address - piece->memory.start.address;
    } else if (kind < piece->kind) {
        piece->kind = kind;
        piece->position = position;
    }
}

static void cut_at_arguments(Recording *recording, Region *piece, const AppLaunch *launch) {
    for (size_t i = 0; i < launch->count; i++) {
        const AppArgument *argument = &launch->arguments[i];
        Place pointer;
        if (argument_place(argument, &pointer)) {
            cut_at_pointer(piece, pointer, REGION_ARGUMENT, (uint64_t)i << 32);
            continue;
        }

        for (size_t at = 0; argument->kind == ARG_BYTES && at + 8 <= argument->size_bytes; at += 8) {
            memcpy(&pointer.address, (const char *)argument->bytes + at, 8);
            cut_at_pointer(piece, pointer, REGION_MEMBER, (uint64_t)i << 32 | at);
        }
    }

    if (piece->kind == REGION_ARGUMENT)
        piece->name = arena_format(&recording->arena, "%u", (unsigned)(piece->position >> 32));
}

static void cut_at_end_of_tensor(Recording *recording, Region *piece) {
    if (!describe_tensor || piece->kind == REGION_OTHER)
        return;

    json_t *tensor = json_keep(&recording->arena, describe_tensor(piece->memory.start.address));
    size_t size_bytes = (size_t)json_get_integer(tensor, "bytes");
    if (size_bytes && size_bytes <= piece->memory.size_bytes) {
        piece->memory.size_bytes = size_bytes;
        piece->tensor = tensor;
    }
}

/* For a single launch, an allocation is cut where arguments point into it, so that each pointer gets a buffer, and with
 * it a type, of its own. The pieces stay side by side. */
static void add_pieces(Recording *recording, Allocation whole, const AppLaunch *launch) {
    for (size_t done = 0; done < whole.size_bytes;) {
        Allocation rest = {place_plus(whole.start, done), whole.size_bytes - done};
        Region piece = other_region(recording, rest, whole);
        cut_at_arguments(recording, &piece, launch);
        cut_at_end_of_tensor(recording, &piece);

        recording_add_region(recording, piece);
        done += piece.memory.size_bytes;
    }
}

/* OpenCL's buffers have no addresses, and stay whole so that two sub-buffers which overlap still do. */
static void add_whole(Recording *recording, Allocation whole, const AppLaunch *launch) {
    Region region = other_region(recording, whole, whole);
    if (launch && !recording->is_sequence) {
        cut_at_arguments(recording, &region, launch);
        region.memory = whole;
    }
    recording_add_region(recording, region);
}

static bool refuse_overlap(Recording *recording, Allocation fresh) {
    LIST_EACH (each, recording->regions) {
        const Region *region = *each;
        if (region->kind == REGION_VARIABLE || region->is_withdrawn || !region->whole.size_bytes)
            continue;
        if (allocation_holds(fresh, region->whole.start) || allocation_holds(region->whole, fresh.start))
            return fail(&recording->err, STATUS_BAD_INPUT,
                        "memory is freed and allocated again, with another size, between its steps");
    }
    return true;
}

/* What the launches do not touch is cut out later, so until then only the disk limits its size. */
static bool check_size(Recording *recording, uint64_t size_bytes) {
    Arena *arena = &recording->arena;
    uint64_t most_bytes = ledger_shared()->settings.most_bytes;
    if (size_bytes <= most_bytes)
        return true;

    struct statvfs disk;
    if (statvfs(recording->directory, &disk) == 0 && size_bytes <= (uint64_t)disk.f_bavail * disk.f_frsize / 3)
        return true;
    return fail(&recording->err, STATUS_BAD_INPUT,
                "it reaches at least %s of memory, which is above the limit of %s, and the disk has no room to find "
                "out how much of that it touches; --max-size raises it",
                format_bytes(arena, size_bytes), format_bytes(arena, most_bytes));
}

static bool add_found(Search *search) {
    Recording *recording = search->recording;
    bool cuts = search->launch && !recording->is_sequence && queue_kind(&recording->queue)->has_addresses;

    LIST_EACH (allocation, search->found) {
        const Region *known = region_at(recording, allocation->start);
        bool is_listed = known && known->kind != REGION_VARIABLE && place_equal(known->whole.start, allocation->start);
        if (is_listed && known->whole.size_bytes >= allocation->size_bytes)
            continue;
        if (!refuse_overlap(recording, *allocation))
            return false;

        if (cuts)
            add_pieces(recording, *allocation, search->launch);
        else
            add_whole(recording, *allocation, search->launch);
    }

    search->found.count = 0;
    return check_size(recording, recording->total_bytes);
}

Region *reach_place(Recording *recording, Place place) {
    Region *known = region_at(recording, place);
    if (known)
        return known;

    Search search = {recording, NULL, PTHREAD_MUTEX_INITIALIZER};
    follow(&search, place);
    if (!add_found(&search))
        return NULL;

    known = region_at(recording, place);
    if (!known)
        fail(&recording->err, STATUS_BAD_INPUT, "a copy or a fill reaches memory that is in no allocation");
    return known;
}

bool reach_and_save(Recording *recording, const AppLaunch *launch) {
    const AppQueue *queue = &recording->queue;
    bool has_addresses = queue_kind(queue)->has_addresses;
    Search search = {recording, launch, PTHREAD_MUTEX_INITIALIZER};

    for (size_t i = 0; launch && i < launch->count; i++) {
        const AppArgument *argument = &launch->arguments[i];
        if (argument->kind == ARG_MEMORY)
            follow(&search, argument->place);
        else if (argument->kind == ARG_BYTES && has_addresses && argument->size_bytes == sizeof(uint64_t))
            follow_leading_pointer(&search, argument, i);
        else if (argument->kind == ARG_BYTES && has_addresses)
            scan_words(&search, 0, argument->bytes, argument->size_bytes);
    }
    if (!add_found(&search))
        return false;

    /* Saving a region may find more, which join the end of the list. */
    bool has_waited = false;
    search.is_in_memory = true;
    for (size_t i = 0; i < recording->regions.count; i++) {
        Region *region = recording->regions.items[i];
        if (region->before)
            continue;
        if (!has_waited && !recording_wait(recording))
            return false;
        has_waited = true;

        if (has_addresses && !region->image && !region_visit(recording, region, scan_words, &search))
            return false;
        if (!add_found(&search) || !region_save_before(recording, region))
            return false;
    }
    return true;
}
