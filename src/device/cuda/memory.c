/* Device memory on the CUDA driver. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "device/cuda/state.h"
#include "device/limits.h"

static bool check_allocation(const Device *device, CuResult code, size_t size_bytes, Error *err) {
    if (code != CUDA_ERROR_OUT_OF_MEMORY && size_bytes <= device->info.memory_bytes)
        return cuda_check(code, "allocate device memory", err);

    size_t free_bytes = 0, total_bytes = 0;
    cuda.MemGetInfo(&free_bytes, &total_bytes);

    Arena arena = {0};
    fail(err, STATUS_LAUNCH_FAILED, "too little device memory for %s: %s has %s free of %s",
         format_bytes(&arena, size_bytes), device->info.name, format_bytes(&arena, free_bytes),
         format_bytes(&arena, total_bytes));
    arena_free(&arena);
    return false;
}

bool cuda_allocate(Device *device, size_t size_bytes, Memory *memory, Error *err) {
    cuda_enter(device);
    *memory = (Memory){.size_bytes = size_bytes};
    return check_allocation(device, cuda.MemAlloc(&memory->address, MAX(size_bytes, 1)), size_bytes, err);
}

/* The driver grants a requested address only for whole ranges of this size. Each range is mapped in one piece, which is
 * shared by the buffers that were neighbours in the captured program. */
enum { RANGE_BYTES = 32 << 20 };

struct MappedRange {
    struct MappedRange *next;
    CuAddress start;
    unsigned buffer_count;
};

static CuAddress range_start(CuAddress address) {
    return address / RANGE_BYTES * RANGE_BYTES;
}

/* The link that points to the range, or else the last link of the list. */
static struct MappedRange **find_range(CudaDevice *device, CuAddress start) {
    struct MappedRange **link = &device->ranges;
    while (*link && (*link)->start != start)
        link = &(*link)->next;
    return link;
}

static CuResult map_range(int ordinal, CuAddress start) {
    CuAllocationProperties properties = {
        .type = CU_MEM_ALLOCATION_TYPE_PINNED, .location_type = CU_MEM_LOCATION_TYPE_DEVICE, .location_id = ordinal};
    uint64_t handle;
    CuResult code = cuda.MemCreate(&handle, RANGE_BYTES, &properties, 0);
    if (code)
        return code;

    code = cuda.MemMap(start, RANGE_BYTES, 0, handle, 0);
    cuda.MemRelease(handle); /* the mapping keeps the memory */
    if (code)
        return code;

    CuAccess access = {CU_MEM_LOCATION_TYPE_DEVICE, ordinal, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    code = cuda.MemSetAccess(start, RANGE_BYTES, &access, 1);
    if (code)
        cuda.MemUnmap(start, RANGE_BYTES);
    return code;
}

/* The driver ignores the request while it has spare addresses of its own, so those are taken first and then given back.
 */
static bool reserve_range(CuAddress start) {
    CuAddress spares[8192], granted = 0;
    size_t count = 0;
    while (count < COUNT(spares)) {
        if (cuda.MemAddressReserve(&granted, RANGE_BYTES, 0, start, 0) != CUDA_SUCCESS || granted == start)
            break;
        spares[count++] = granted;
    }

    while (count)
        cuda.MemAddressFree(spares[--count], RANGE_BYTES);
    return granted == start;
}

static bool open_range(const Device *device, CuAddress start, size_t wanted_bytes, Error *err) {
    if (!reserve_range(start))
        return fail_as(err, STATUS_LAUNCH_FAILED, ERROR_ADDRESS_TAKEN,
                       "cannot have device memory at 0x%" PRIx64 ": this process uses that address", start);

    if (!check_allocation(device, map_range(device->info.index, start), wanted_bytes, err)) {
        cuda.MemAddressFree(start, RANGE_BYTES);
        return false;
    }
    return true;
}

static bool use_range(CudaDevice *device, CuAddress start, size_t wanted_bytes, Error *err) {
    struct MappedRange **link = find_range(device, start);
    if (*link) {
        (*link)->buffer_count++;
        return true;
    }

    struct MappedRange *range = malloc(sizeof *range);
    if (!range)
        return fail_host_memory(err);
    if (!open_range(&device->device, start, wanted_bytes, err)) {
        free(range);
        return false;
    }

    *range = (struct MappedRange){.start = start, .buffer_count = 1};
    *link = range;
    return true;
}

static void leave_ranges(CudaDevice *device, CuAddress address, CuAddress end) {
    for (CuAddress start = range_start(address); start < end; start += RANGE_BYTES) {
        struct MappedRange **link = find_range(device, start);
        struct MappedRange *range = *link;
        if (--range->buffer_count)
            continue;

        cuda.MemUnmap(start, RANGE_BYTES);
        cuda.MemAddressFree(start, RANGE_BYTES);
        *link = range->next;
        free(range);
    }
}

bool cuda_allocate_at(Device *device, uint64_t address, size_t size_bytes, Memory *memory, Error *err) {
    CudaDevice *own = cuda_enter(device);
    if (address < RANGE_BYTES || address >> 57)
        return fail(err, STATUS_BAD_INPUT, "0x%" PRIx64 " is not a device address", address);
    if (!check_allocation(device, CUDA_SUCCESS, size_bytes, err))
        return false;

    CuAddress end = address + MAX(size_bytes, 1);
    for (CuAddress start = range_start(address); start < end; start += RANGE_BYTES)
        if (!use_range(own, start, size_bytes, err)) {
            leave_ranges(own, address, start);
            return false;
        }

    /* The handle only tells cuda_release that the memory is mapped. */
    *memory = (Memory){.handle = &own->ranges, address, size_bytes};
    return true;
}

void cuda_release(Device *device, Memory *memory) {
    CudaDevice *own = cuda_enter(device);
    cuda_timer_open_gate(own);

    if (memory->handle) {
        cuda.CtxSynchronize(); /* unlike MemFree, unmapping does not wait */
        leave_ranges(own, memory->address, memory->address + MAX(memory->size_bytes, 1));
    } else if (memory->address) {
        cuda.MemFree(memory->address);
    }
    *memory = (Memory){0};
}

void *cuda_allocate_pinned(Device *device, size_t size_bytes, Error *err) {
    cuda_enter(device);
    void *bytes = NULL;
    if (!cuda_check(cuda.MemHostAlloc(&bytes, MAX(size_bytes, 1), 0), "allocate pinned memory", err))
        return NULL;
    return bytes;
}

void cuda_release_pinned(Device *device, void *bytes) {
    cuda_enter(device);
    cuda.MemFreeHost(bytes);
}

bool cuda_import_memory(Device *device, uint64_t address, size_t size_bytes, Memory *memory, Error *err) {
    cuda_enter(device);
    *memory = (Memory){.address = address, .size_bytes = size_bytes};
    if (size_bytes == 0)
        return true;

    unsigned type = 0, last_type = 0;
    if (cuda.PointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address) ||
        cuda.PointerGetAttribute(&last_type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address + size_bytes - 1))
        return fail(err, STATUS_BAD_INPUT, "the %zu bytes at 0x%" PRIx64 " are not device memory", size_bytes, address);

    /* Every GPU reaches pinned and managed memory. */
    unsigned is_managed = 0;
    int ordinal = device->info.index;
    cuda.PointerGetAttribute(&is_managed, CU_POINTER_ATTRIBUTE_IS_MANAGED, address);
    cuda.PointerGetAttribute(&ordinal, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, address);
    if (type == CU_MEMORYTYPE_DEVICE && !is_managed && ordinal != device->info.index)
        return fail(err, STATUS_BAD_INPUT, "the memory at 0x%" PRIx64 " is on cuda:%d, and the kernel on cuda:%d",
                    address, ordinal, device->info.index);
    return true;
}

/* A transfer waits for the other queues here, and for the main queue by the stream that it goes on. Large ones go on
 * the calling thread's own stream, so that several overlap. That stream and the default stream wait for each other, but
 * making it takes longer than a small copy. */
static CuResult begin_transfer(Device *device, size_t size_bytes, CuStream *stream) {
    enum { LARGE_BYTES = 1 << 20 };
    CudaDevice *own = cuda_enter(device);
    cuda_timer_open_gate(own);
    *stream = size_bytes < LARGE_BYTES ? NULL : (CuStream)CU_STREAM_PER_THREAD;

    CuResult code = 0;
    for (const DeviceQueue *queue = own->main_queue.next; queue && !code; queue = queue->next)
        code = cuda.StreamSynchronize(queue->stream);
    return code;
}

bool cuda_write(Device *device, const Memory *to, size_t offset_bytes, const void *bytes, size_t size_bytes,
                Error *err) {
    CuStream stream;
    CuResult code = begin_transfer(device, size_bytes, &stream);
    if (!code && size_bytes)
        code = cuda.MemcpyHtoDAsync(to->address + offset_bytes, bytes, size_bytes, stream);
    if (!code)
        code = cuda.StreamSynchronize(stream);
    return cuda_check(code, "copy to the device", err);
}

bool cuda_read(Device *device, const Memory *from, size_t offset_bytes, void *bytes, size_t size_bytes, Error *err) {
    CuStream stream;
    CuResult code = begin_transfer(device, size_bytes, &stream);
    if (!code && size_bytes)
        code = cuda.MemcpyDtoHAsync(bytes, from->address + offset_bytes, size_bytes, stream);
    if (!code)
        code = cuda.StreamSynchronize(stream);
    return cuda_check(code, "copy from the device", err);
}

bool cuda_copy(Device *device, DeviceQueue *queue, const Memory *to, size_t to_offset, const Memory *from,
               size_t from_offset, size_t size_bytes, Error *err) {
    if (size_bytes == 0)
        return true;

    CudaDevice *own = cuda_enter(device);
    CuStream stream = cuda_begin_work(own, queue);
    CuResult code = cuda.MemcpyDtoDAsync(to->address + to_offset, from->address + from_offset, size_bytes, stream);
    cuda_end_work(own, queue);
    return cuda_check(code, "copy on the device", err);
}

/* The driver fills with at most 4 bytes. So fill a start with two strided passes, and double it by copies. */
static CuResult fill_wide(CuAddress start, size_t size_bytes, const uint32_t halves[2], CuStream stream) {
    size_t done_bytes = MIN(size_bytes, 1 << 18);
    CuResult code = 0;
    for (size_t half = 0; half < 2 && !code; half++)
        code = cuda.MemsetD2D32Async(start + 4 * half, 8, halves[half], 1, done_bytes / 8, stream);

    for (; done_bytes < size_bytes && !code; done_bytes *= 2)
        code = cuda.MemcpyDtoDAsync(start + done_bytes, start, MIN(done_bytes, size_bytes - done_bytes), stream);
    return code;
}

static CuResult fill(CuAddress start, size_t size_bytes, const void *pattern, size_t pattern_bytes, CuStream stream) {
    uint32_t words[2] = {0};
    memcpy(words, pattern, pattern_bytes);

    if (pattern_bytes == 1)
        return cuda.MemsetD8Async(start, (unsigned char)words[0], size_bytes, stream);
    if (pattern_bytes == 2)
        return cuda.MemsetD16Async(start, (unsigned short)words[0], size_bytes / 2, stream);
    if (pattern_bytes == 4 || words[0] == words[1])
        return cuda.MemsetD32Async(start, words[0], size_bytes / 4, stream);
    return fill_wide(start, size_bytes, words, stream);
}

bool cuda_fill(Device *device, DeviceQueue *queue, const Memory *to, size_t offset_bytes, size_t size_bytes,
               const void *pattern, size_t pattern_bytes, Error *err) {
    if (size_bytes == 0)
        return true;

    CudaDevice *own = cuda_enter(device);
    CuStream stream = cuda_begin_work(own, queue);
    CuResult code = fill(to->address + offset_bytes, size_bytes, pattern, pattern_bytes, stream);
    cuda_end_work(own, queue);
    return cuda_check(code, "fill a buffer", err);
}
