#include "device/translated/address_space.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    ALIGNMENT = 256,
    /* Many CUDA programs read a little outside their arrays, and get away with it. So they do at a window's ends. */
    MARGIN = 256 << 10,
    /* Memory that goes back to the system costs a page fault to use again. */
    RETURNED_FROM_BYTES = 256 << 20,
};

/* The first range that ends after the address. */
static size_t find_range(const AddressRanges *ranges, uint64_t address) {
    size_t low = 0, high = ranges->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (ranges->items[middle].end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void insert_range(Arena *arena, AddressRanges *ranges, AddressRange range) {
    size_t index = find_range(ranges, range.start);
    LIST_PUSH(arena, *ranges, range);
    memmove(&ranges->items[index + 1], &ranges->items[index], (ranges->count - 1 - index) * sizeof range);
    ranges->items[index] = range;
}

static void remove_range(AddressRanges *ranges, size_t index) {
    memmove(&ranges->items[index], &ranges->items[index + 1], (--ranges->count - index) * sizeof *ranges->items);
}

static Window *window_at(const AddressSpace *space, uint64_t address) {
    for (unsigned i = 0; i < space->window_count; i++)
        if (address - space->windows[i].base < space->windows[i].size_bytes)
            return (Window *)&space->windows[i];
    return NULL;
}

/* Far from where CUDA and the C library put things. An application's windows lie apart from all others, so that
 * addresses which were captured there are free for the replay. */
static void *preferred_place(const AddressSpace *space) {
    static atomic_uint opened_count;
    uint64_t start = space->serves_application ? 0x200000000000 : 0x180000000000;
    return (void *)(start + ((uint64_t)(opened_count++ % 256) << 35));
}

static Window *open_window(AddressSpace *space, Window window, Error *err) {
    if (space->window_count == MAX_WINDOWS) {
        fail(err, STATUS_LAUNCH_FAILED, "out of device memory: it is already made of %d OpenCL buffers", MAX_WINDOWS);
        return NULL;
    }

    window.host_bytes = window.size_bytes;
    window.host = mmap(window.is_placed ? NULL : preferred_place(space), window.host_bytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (window.host == MAP_FAILED) {
        fail_errno(err, "cannot reserve %" PRIu64 " bytes of addresses for device memory", window.size_bytes);
        return NULL;
    }

    if (!window.is_placed)
        window.base = (uintptr_t)window.host;
    if (space->shares_host_memory) {
        cl_int code;
        window.buffer_bytes = window.size_bytes;
        window.buffer = opencl.CreateBuffer(space->device->context, CL_MEM_READ_WRITE | CL_MEM_USE_HOST_PTR,
                                            window.buffer_bytes, window.host, &code);
        if (!opencl_check(code, "make a buffer for device memory", err)) {
            munmap(window.host, window.host_bytes);
            return NULL;
        }
    }

    space->windows[space->window_count] = window;
    return &space->windows[space->window_count++];
}

/* New memory is zeroed, as it is in practice under CUDA. That also makes a lazy driver find the room now. */
static bool fill_grown(OpenClDevice *device, const Window *window, cl_mem grown, uint64_t size_bytes, Error *err) {
    const uint64_t zero = 0;
    uint64_t old_bytes = window->buffer_bytes;
    if (!opencl_isolate(device, err))
        return false;
    if (!opencl_fill(device, NULL, grown, old_bytes, size_bytes - old_bytes, &zero, sizeof zero, err))
        return false;
    if (window->buffer && !opencl_copy(device, NULL, grown, 0, window->buffer, 0, old_bytes, err))
        return false;
    return opencl_finish(&device->device, err);
}

static bool replace_buffer(AddressSpace *space, Window *window, uint64_t size_bytes, Error *err) {
    cl_mem grown = opencl_create_buffer(space->device, size_bytes, err);
    if (!grown)
        return false;
    if (!fill_grown(space->device, window, grown, size_bytes, err)) {
        opencl.ReleaseMemObject(grown);
        return false;
    }

    if (window->buffer)
        opencl.ReleaseMemObject(window->buffer);
    window->buffer = grown;
    window->buffer_bytes = size_bytes;
    return true;
}

static bool back_with_memory(AddressSpace *space, Window *window, uint64_t end, Error *err) {
    uint64_t needed = MIN(ROUND_UP(end - window->base + MARGIN, MARGIN), window->size_bytes);
    uint64_t ample = MIN(MAX(needed, 2 * window->buffer_bytes + (2 << 20)), window->size_bytes);
    if (needed <= window->buffer_bytes)
        return true;

    /* Doubling keeps the copies few, but the device may have room only for what is needed. */
    if (replace_buffer(space, window, ample, err))
        return true;
    return needed < ample && replace_buffer(space, window, needed, err);
}

/* A gap follows each allocation, so that a checked kernel's overrun does not land in the next. */
static uint64_t footprint(uint64_t size_bytes) {
    return ROUND_UP(size_bytes, ALIGNMENT) + ALIGNMENT;
}

static bool record(AddressSpace *space, uint64_t address, size_t size_bytes, Error *err) {
    if (!back_with_memory(space, window_at(space, address), address + size_bytes, err))
        return false;
    insert_range(&space->arena, &space->allocations, (AddressRange){address, address + size_bytes});
    space->allocated_bytes += size_bytes;
    space->change_count++;
    return true;
}

static bool check_size(const AddressSpace *space, size_t size_bytes, Error *err) {
    const DeviceInfo *info = &space->device->device.info;
    if (size_bytes > info->memory_bytes - space->allocated_bytes)
        return fail(err, STATUS_LAUNCH_FAILED,
                    "out of device memory: %zu bytes are asked for, and %s has %" PRIu64 " left", size_bytes,
                    info->name, info->memory_bytes - space->allocated_bytes);

    uint64_t limit = space->max_window_bytes - 2 * MARGIN - ALIGNMENT;
    return size_bytes <= limit ||
           fail(err, STATUS_LAUNCH_FAILED,
                "out of device memory: %zu bytes are asked for, and one allocation on %s holds at most %" PRIu64
                " (CL_DEVICE_MAX_MEM_ALLOC_SIZE)",
                size_bytes, info->name, limit);
}

bool address_space_allocate(AddressSpace *space, size_t size_bytes, uint64_t *address, Error *err) {
    size_bytes = MAX(size_bytes, 1);
    if (!check_size(space, size_bytes, err))
        return false;

    LIST_EACH (hole, space->holes) {
        if (hole->end - hole->start < footprint(size_bytes))
            continue;
        if (!record(space, hole->start, size_bytes, err))
            return false;

        *address = hole->start;
        hole->start += footprint(size_bytes);
        if (hole->start == hole->end)
            remove_range(&space->holes, hole - space->holes.items);
        return true;
    }

    const Window *window = open_window(space, (Window){.size_bytes = space->max_window_bytes}, err);
    if (!window)
        return false;
    insert_range(&space->arena, &space->holes,
                 (AddressRange){window->base + MARGIN, window->base + window->size_bytes - MARGIN});
    return address_space_allocate(space, size_bytes, address, err);
}

/* Captured addresses come in clusters, in any order. A window starts a little below the first of a cluster. */
static Window *place_window(AddressSpace *space, uint64_t address, size_t size_bytes, Error *err) {
    uint64_t reach = MIN(256 << 20, space->max_window_bytes / 4), end = address + size_bytes;
    Window *below = window_at(space, address);
    if (below && below->is_placed && end <= below->base + below->size_bytes &&
        address <= below->base + below->buffer_bytes + reach)
        return below;

    if (below && below->is_placed) { /* it gives up what lies beyond its last allocation */
        size_t next = find_range(&space->allocations, below->base + below->size_bytes);
        uint64_t used = next ? MAX(space->allocations.items[next - 1].end, below->base) : below->base;
        below->size_bytes = MIN(below->size_bytes, ROUND_UP(used, ALIGNMENT) - below->base);
    }

    uint64_t slack = MIN(MIN(reach, address), space->max_window_bytes - size_bytes - 2 * ALIGNMENT);
    uint64_t base = (address - slack) / ALIGNMENT * ALIGNMENT, limit = base + space->max_window_bytes;
    for (const Window *other = space->windows; other < space->windows + space->window_count; other++) {
        if (other->base + other->size_bytes <= address)
            base = MAX(base, other->base + other->size_bytes);
        else
            limit = MIN(limit, other->base);
    }

    if (limit >= end)
        return open_window(space, (Window){base, limit - base, .is_placed = true}, err);
    fail(err, STATUS_LAUNCH_FAILED, "cannot allocate at 0x%" PRIx64 ": other device memory is in the way", address);
    return NULL;
}

bool address_space_allocate_at(AddressSpace *space, uint64_t address, size_t size_bytes, Error *err) {
    size_bytes = MAX(size_bytes, 1);
    size_t next = find_range(&space->allocations, address);
    if (!check_size(space, size_bytes, err))
        return false;

    if (!address || address >> 56 ||
        (next < space->allocations.count && space->allocations.items[next].start < address + size_bytes))
        return fail(err, STATUS_LAUNCH_FAILED, "cannot allocate at 0x%" PRIx64 ": that address is not free", address);
    return place_window(space, address, size_bytes, err) && record(space, address, size_bytes, err);
}

static void add_hole(AddressSpace *space, AddressRange hole) {
    AddressRanges *holes = &space->holes;
    size_t index = find_range(holes, hole.start);
    if (index < holes->count && holes->items[index].start == hole.end) {
        hole.end = holes->items[index].end;
        remove_range(holes, index);
    }

    if (index && holes->items[index - 1].end == hole.start)
        holes->items[index - 1].end = hole.end;
    else
        insert_range(&space->arena, holes, hole);
}

void address_space_release(AddressSpace *space, uint64_t address) {
    size_t index = find_range(&space->allocations, address);
    if (index == space->allocations.count || space->allocations.items[index].start != address)
        return;

    /* The next allocation may take this place while a kernel on another queue still uses it. */
    Error ignored;
    opencl_isolate(space->device, &ignored);

    uint64_t size_bytes = space->allocations.items[index].end - address;
    remove_range(&space->allocations, index);
    space->allocated_bytes -= size_bytes;
    space->change_count++;
    const Window *window = window_at(space, address);
    if (window->is_placed)
        return;
    add_hole(space, (AddressRange){address, address + footprint(size_bytes)});
    if (size_bytes >= RETURNED_FROM_BYTES && opencl.Finish(space->device->queue) == CL_SUCCESS) {
        uint64_t page = sysconf(_SC_PAGESIZE), start = ROUND_UP(address, page);
        madvise((void *)start, (address + size_bytes - start) / page * page, MADV_DONTNEED);
    }
}

const AddressRange *address_space_allocation_at(const AddressSpace *space, uint64_t address) {
    size_t index = find_range(&space->allocations, address);
    if (index == space->allocations.count || space->allocations.items[index].start > address)
        return NULL;
    return &space->allocations.items[index];
}

cl_mem address_space_find(const AddressSpace *space, uint64_t address, size_t size_bytes, size_t *offset_bytes,
                          Error *err) {
    const Window *window = window_at(space, address);
    *offset_bytes = window ? address - window->base : 0;
    if (window && *offset_bytes <= window->buffer_bytes && size_bytes <= window->buffer_bytes - *offset_bytes)
        return window->buffer;
    fail(err, STATUS_LAUNCH_FAILED, "the %zu bytes at 0x%" PRIx64 " are not device memory", size_bytes, address);
    return NULL;
}

bool address_space_write(AddressSpace *space, uint64_t address, const void *bytes, size_t size_bytes, Error *err) {
    size_t offset;
    cl_mem buffer = address_space_find(space, address, size_bytes, &offset, err);
    return !size_bytes || (buffer && opencl_write(space->device, buffer, offset, bytes, size_bytes, err));
}

bool address_space_read(AddressSpace *space, uint64_t address, void *bytes, size_t size_bytes, Error *err) {
    size_t offset;
    cl_mem buffer = address_space_find(space, address, size_bytes, &offset, err);
    return !size_bytes || (buffer && opencl_read(space->device, buffer, offset, bytes, size_bytes, err));
}

bool address_space_fill(AddressSpace *space, uint64_t address, size_t size_bytes, const void *pattern,
                        size_t pattern_bytes, Error *err) {
    size_t offset;
    cl_mem buffer = address_space_find(space, address, size_bytes, &offset, err);
    if (!size_bytes)
        return true;

    if (!buffer || !opencl_fill(space->device, NULL, buffer, offset, size_bytes, pattern, pattern_bytes, err))
        return false;
    return opencl_isolate(space->device, err);
}

void address_space_close(AddressSpace *space) {
    for (Window *window = space->windows; window < space->windows + space->window_count; window++) {
        if (window->buffer)
            opencl.ReleaseMemObject(window->buffer);
        munmap(window->host, window->host_bytes);
    }
    arena_free(&space->arena);
}
