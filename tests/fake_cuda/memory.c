/* Allocations, copies and fills. Pinned memory is device memory too, which on PoCL the host can reach. */
#include <stdlib.h>
#include <string.h>

#include "fake.h"

typedef struct {
    CuAddress start;
    size_t size_bytes;
    int type; /* CU_MEMORYTYPE_... */
} FakeAllocation;

static LIST(FakeAllocation) allocations;

static FakeAllocation *allocation_at(CuAddress address) {
    LIST_EACH (allocation, allocations)
        if (address - allocation->start < allocation->size_bytes)
            return allocation;
    return NULL;
}

/* Mapped ranges that touch count as one. */
static bool is_allocated(CuAddress address, size_t size_bytes) {
    for (CuAddress end = address + size_bytes; address < end;) {
        const FakeAllocation *allocation = allocation_at(address);
        if (!allocation)
            return false;
        address = allocation->start + allocation->size_bytes;
    }
    return true;
}

static size_t free_memory_bytes(void) {
    size_t used_bytes = 0;
    LIST_EACH (allocation, allocations)
        if (allocation->type == CU_MEMORYTYPE_DEVICE)
            used_bytes += allocation->size_bytes;
    return fake_gpu.memory_bytes - MIN(used_bytes, fake_gpu.memory_bytes);
}

static Memory memory_at(CuAddress address) {
    return (Memory){.handle = (void *)address, .address = address};
}

void memory_add(CuAddress address, size_t size_bytes) {
    if (!allocation_at(address))
        LIST_PUSH(&fake_arena, allocations, (FakeAllocation){address, size_bytes, CU_MEMORYTYPE_DEVICE});
}

CuResult memory_forget(CuAddress address) {
    FakeAllocation *allocation = allocation_at(address);
    if (!allocation || allocation->start != address)
        return CUDA_ERROR_INVALID_VALUE;

    *allocation = allocations.items[--allocations.count];
    return CUDA_SUCCESS;
}

static CuResult allocate(CuAddress *address, size_t size_bytes, int type) {
    Memory memory;
    Error err;
    if (size_bytes == 0)
        return CUDA_ERROR_INVALID_VALUE;
    if (size_bytes > free_memory_bytes() || !fake_device->backend->allocate(fake_device, size_bytes, &memory, &err))
        return CUDA_ERROR_OUT_OF_MEMORY;

    *address = memory.address;
    LIST_PUSH(&fake_arena, allocations, (FakeAllocation){memory.address, size_bytes, type});
    return CUDA_SUCCESS;
}

CuResult memory_allocate(CuAddress *address, size_t size_bytes) {
    return allocate(address, size_bytes, CU_MEMORYTYPE_DEVICE);
}

static void release(CuAddress address) {
    Memory memory = memory_at(address);
    fake_device->backend->release(fake_device, &memory);
}

CuResult memory_free(CuAddress address) {
    CuResult code = memory_forget(address);
    if (!code)
        release(address);
    return code;
}

ENTRY(cuMemGetInfo_v2, (size_t *, free_bytes), (size_t *, total_bytes)) {
    *free_bytes = free_memory_bytes();
    *total_bytes = fake_gpu.memory_bytes;
    return CUDA_SUCCESS;
}

ENTRY(cuMemAlloc_v2, (CuAddress *, address), (size_t, size_bytes)) {
    return memory_allocate(address, size_bytes);
}

ENTRY(cuMemFree_v2, (CuAddress, address)) {
    return memory_free(address);
}

ENTRY(cuMemHostAlloc, (void **, bytes), (size_t, size_bytes), (unsigned, flags)) {
    CuAddress address = 0;
    CuResult code = allocate(&address, size_bytes, CU_MEMORYTYPE_HOST);
    *bytes = (void *)address;
    return code;
}

ENTRY(cuMemFreeHost, (void *, bytes)) {
    return memory_free((CuAddress)bytes);
}

/* This only speeds up copies: kernels do not reach registered memory here. */
ENTRY(cuMemHostRegister_v2, (void *, bytes), (size_t, size_bytes), (unsigned, flags)) {
    return CUDA_SUCCESS;
}

ENTRY(cuMemHostUnregister, (void *, bytes)) {
    return CUDA_SUCCESS;
}

ENTRY(cuMemGetAddressRange_v2, (CuAddress *, start), (size_t *, size_bytes), (CuAddress, address)) {
    const FakeAllocation *allocation = allocation_at(address);
    if (!allocation)
        return CUDA_ERROR_NOT_FOUND;

    if (start)
        *start = allocation->start;
    if (size_bytes)
        *size_bytes = allocation->size_bytes;
    return CUDA_SUCCESS;
}

ENTRY(cuPointerGetAttribute, (void *, value), (int, attribute), (CuAddress, address)) {
    const FakeAllocation *allocation = allocation_at(address);
    if (!allocation)
        return CUDA_ERROR_INVALID_VALUE;

    if (attribute == CU_POINTER_ATTRIBUTE_MEMORY_TYPE)
        *(int *)value = allocation->type;
    else if (attribute == CU_POINTER_ATTRIBUTE_IS_MANAGED || attribute == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL)
        *(int *)value = 0;
    else
        return CUDA_ERROR_NOT_SUPPORTED;
    return CUDA_SUCCESS;
}

/* Virtual memory. A reservation has its memory from the start, and mapping only makes that usable. */

ENTRY(cuMemAddressReserve, (CuAddress *, address), (size_t, size_bytes), (size_t, alignment), (CuAddress, wish),
      (uint64_t, flags)) {
    const Backend *backend = fake_device->backend;
    Memory memory;
    Error err;
    bool is_reserved = wish ? backend->allocate_at(fake_device, wish, size_bytes, &memory, &err)
                            : backend->allocate(fake_device, size_bytes, &memory, &err);
    if (!is_reserved)
        return CUDA_ERROR_OUT_OF_MEMORY;

    *address = memory.address;
    return CUDA_SUCCESS;
}

ENTRY(cuMemAddressFree, (CuAddress, address), (size_t, size_bytes)) {
    release(address);
    return CUDA_SUCCESS;
}

ENTRY(cuMemCreate, (uint64_t *, handle), (size_t, size_bytes), (const CuAllocationProperties *, properties),
      (uint64_t, flags)) {
    *handle = size_bytes;
    return size_bytes <= free_memory_bytes() ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

ENTRY(cuMemRelease, (uint64_t, handle)) {
    return CUDA_SUCCESS;
}

ENTRY(cuMemMap, (CuAddress, address), (size_t, size_bytes), (size_t, offset), (uint64_t, handle), (uint64_t, flags)) {
    memory_add(address, size_bytes);
    return CUDA_SUCCESS;
}

ENTRY(cuMemUnmap, (CuAddress, address), (size_t, size_bytes)) {
    return memory_forget(address);
}

ENTRY(cuMemSetAccess, (CuAddress, address), (size_t, size_bytes), (const CuAccess *, access), (size_t, count)) {
    return is_allocated(address, size_bytes) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

/* Copies */

CuResult memory_move(CuAddress to, CuAddress from, size_t size_bytes) {
    bool to_device = allocation_at(to), from_device = allocation_at(from);
    if ((to_device && !is_allocated(to, size_bytes)) || (from_device && !is_allocated(from, size_bytes)))
        return CUDA_ERROR_INVALID_VALUE;

    const Backend *backend = fake_device->backend;
    Memory target = memory_at(to), source = memory_at(from);
    Error err;
    bool ok = true;
    if (to_device && from_device)
        ok = backend->copy(fake_device, NULL, &target, 0, &source, 0, size_bytes, &err) &&
             backend->finish(fake_device, &err);
    else if (to_device)
        ok = backend->write(fake_device, &target, 0, (const void *)from, size_bytes, &err);
    else if (from_device)
        ok = backend->read(fake_device, &source, 0, (void *)to, size_bytes, &err);
    else
        memmove((void *)to, (const void *)from, size_bytes);
    return ok ? CUDA_SUCCESS : give_up(CUDA_ERROR_INVALID_VALUE, &err);
}

/* `on_device` is the side that must be device memory. */
static CuResult copy(CuAddress to, CuAddress from, CuAddress on_device, size_t size_bytes, CuStream stream) {
    if (!is_allocated(on_device, size_bytes))
        return CUDA_ERROR_INVALID_VALUE;

    stream_add_work(stream, CUPTI_ACTIVITY_KIND_MEMCPY, NULL, COPY_NS);
    return memory_move(to, from, size_bytes);
}

ENTRY(cuMemcpyHtoDAsync_v2, (CuAddress, to), (const void *, from), (size_t, size_bytes), (CuStream, stream)) {
    return copy(to, (CuAddress)from, to, size_bytes, stream);
}

ENTRY(cuMemcpyDtoHAsync_v2, (void *, to), (CuAddress, from), (size_t, size_bytes), (CuStream, stream)) {
    return copy((CuAddress)to, from, from, size_bytes, stream);
}

ENTRY(cuMemcpyDtoDAsync_v2, (CuAddress, to), (CuAddress, from), (size_t, size_bytes), (CuStream, stream)) {
    if (stream_is_captured(stream))
        return capture_copy(to, from, size_bytes);
    return is_allocated(from, size_bytes) ? copy(to, from, to, size_bytes, stream) : CUDA_ERROR_INVALID_VALUE;
}

ENTRY(cuMemcpyHtoD_v2, (CuAddress, to), (const void *, from), (size_t, size_bytes)) {
    CuResult code = cuMemcpyHtoDAsync_v2_body(to, from, size_bytes, NULL);
    return code ? code : stream_wait(NULL);
}

ENTRY(cuMemcpyDtoH_v2, (void *, to), (CuAddress, from), (size_t, size_bytes)) {
    CuResult code = cuMemcpyDtoHAsync_v2_body(to, from, size_bytes, NULL);
    return code ? code : stream_wait(NULL);
}

ENTRY(cuMemcpyDtoD_v2, (CuAddress, to), (CuAddress, from), (size_t, size_bytes)) {
    return cuMemcpyDtoDAsync_v2_body(to, from, size_bytes, NULL);
}

/* Fills */

static CuResult fill(CuAddress to, const void *pattern, size_t pattern_bytes, size_t count, CuStream stream) {
    if (to % pattern_bytes || !is_allocated(to, count * pattern_bytes))
        return CUDA_ERROR_INVALID_VALUE;

    const Backend *backend = fake_device->backend;
    Memory target = memory_at(to);
    Error err;
    stream_add_work(stream, CUPTI_ACTIVITY_KIND_MEMSET, NULL, FILL_NS);
    if (!backend->fill(fake_device, NULL, &target, 0, count * pattern_bytes, pattern, pattern_bytes, &err) ||
        !backend->finish(fake_device, &err))
        return give_up(CUDA_ERROR_INVALID_VALUE, &err);
    return CUDA_SUCCESS;
}

ENTRY(cuMemsetD8Async, (CuAddress, to), (unsigned char, value), (size_t, count), (CuStream, stream)) {
    return fill(to, &value, sizeof value, count, stream);
}

ENTRY(cuMemsetD16Async, (CuAddress, to), (unsigned short, value), (size_t, count), (CuStream, stream)) {
    return fill(to, &value, sizeof value, count, stream);
}

ENTRY(cuMemsetD32Async, (CuAddress, to), (unsigned, value), (size_t, count), (CuStream, stream)) {
    return fill(to, &value, sizeof value, count, stream);
}

ENTRY(cuMemsetD2D32Async, (CuAddress, to), (size_t, pitch_bytes), (unsigned, value), (size_t, width), (size_t, rows),
      (CuStream, stream)) {
    size_t span_bytes = rows ? (rows - 1) * pitch_bytes + width * sizeof value : 0;
    if (to % sizeof value || !is_allocated(to, span_bytes))
        return CUDA_ERROR_INVALID_VALUE;

    char *bytes = must_allocate(span_bytes + 1);
    CuResult code = memory_move((CuAddress)bytes, to, span_bytes);
    for (size_t row = 0; row < rows; row++)
        for (size_t column = 0; column < width; column++)
            memcpy(bytes + row * pitch_bytes + column * sizeof value, &value, sizeof value);
    if (!code)
        code = memory_move(to, (CuAddress)bytes, span_bytes);
    free(bytes);

    stream_add_work(stream, CUPTI_ACTIVITY_KIND_MEMSET, NULL, FILL_NS);
    return code;
}
