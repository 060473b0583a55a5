/* Allocating, registering and asking about memory. */
#include "core/allocation.h"
#include "core/entry.h"
#include "core/mirror.h"
#include "core/stream.h"

enum { PITCH_ALIGNMENT = 512 };

cudaError_t cudaMalloc(void **pointer, size_t size) {
    return WITH_DEVICE(block_allocate(context_current(), BLOCK_DEVICE, size, 0, pointer));
}

cudaError_t cudaMallocManaged(void **pointer, size_t size, unsigned flags) {
    REQUIRE(flags == cudaMemAttachGlobal || flags == cudaMemAttachHost);
    return WITH_DEVICE(block_allocate(context_current(), BLOCK_MANAGED, size, flags, pointer));
}

cudaError_t cudaHostAlloc(void **pointer, size_t size, unsigned flags) {
    REQUIRE(flags < 2 * cudaHostAllocWriteCombined);
    return WITH_DEVICE(block_allocate(context_current(), BLOCK_PINNED, size, flags, pointer));
}

cudaError_t cudaMallocHost(void **pointer, size_t size) {
    return cudaHostAlloc(pointer, size, cudaHostAllocDefault);
}

cudaError_t cudaMallocPitch(void **pointer, size_t *pitch, size_t width, size_t height) {
    REQUIRE(pitch && width <= SIZE_MAX - PITCH_ALIGNMENT);
    *pitch = ROUND_UP(width, PITCH_ALIGNMENT);

    size_t size_bytes;
    if (__builtin_mul_overflow(*pitch, height, &size_bytes))
        return note_error(cudaErrorMemoryAllocation);
    return cudaMalloc(pointer, size_bytes);
}

cudaError_t cudaMalloc3D(struct cudaPitchedPtr *pointer, struct cudaExtent extent) {
    size_t rows;
    REQUIRE(pointer && !__builtin_mul_overflow(extent.height, extent.depth, &rows));
    *pointer = make_cudaPitchedPtr(NULL, 0, extent.width, extent.height);
    return cudaMallocPitch(&pointer->ptr, &pointer->pitch, extent.width, rows);
}

static cudaError_t free_pointer(const void *pointer, bool is_pinned) {
    if (!pointer)
        return cudaSuccess;

    MemoryBlock *block = block_find(pointer);
    REQUIRE(block && block->start == pointer);
    REQUIRE(is_pinned ? block->kind == BLOCK_PINNED : block->kind == BLOCK_DEVICE || block->kind == BLOCK_MANAGED);
    return block_free(block);
}

cudaError_t cudaFree(void *pointer) {
    return WITH_DEVICE(free_pointer(pointer, false));
}

cudaError_t cudaFreeHost(void *pointer) {
    return WITH_DEVICE(free_pointer(pointer, true));
}

static cudaError_t require_no_capture(cudaStream_t stream) {
    enum cudaStreamCaptureStatus status;
    TRY(cudaStreamIsCapturing(stream, &status));
    if (status == cudaStreamCaptureStatusNone)
        return cudaSuccess;
    return note_error(report(cudaErrorStreamCaptureUnsupported,
                             "a graph cannot hold cudaMallocAsync or cudaFreeAsync; allocate before the capture"));
}

cudaError_t cudaMallocAsync(void **pointer, size_t size, cudaStream_t stream) {
    TRY(require_no_capture(stream));
    return cudaMalloc(pointer, size);
}

cudaError_t cudaFreeAsync(void *pointer, cudaStream_t stream) {
    TRY(require_no_capture(stream));
    return cudaFree(pointer);
}

/* A device's allocator is its pool. It keeps all that is freed, which any release threshold allows. */
cudaError_t cudaDeviceGetDefaultMemPool(cudaMemPool_t *pool, int device) {
    REQUIRE(pool);
    return LOCKED(context_find(device, (Context **)pool));
}

cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t pool, enum cudaMemPoolAttr attribute, void *value) {
    REQUIRE(pool && attribute == cudaMemPoolAttrReleaseThreshold && value);
    return cudaSuccess;
}

cudaError_t cudaHostRegister(void *pointer, size_t size, unsigned flags) {
    REQUIRE(pointer && size && flags < 2 * cudaHostRegisterReadOnly);
    return WITH_DEVICE(block_register(context_current(), pointer, size, flags));
}

static cudaError_t unregister_range(const void *pointer) {
    MemoryBlock *block = block_find(pointer);
    if (!block || block->start != pointer || block->kind != BLOCK_REGISTERED)
        return cudaErrorHostMemoryNotRegistered;
    return block_free(block);
}

cudaError_t cudaHostUnregister(void *pointer) {
    return WITH_DEVICE(unregister_range(pointer));
}

static cudaError_t query_host_memory(void *pointer, void **device_pointer, unsigned *flags) {
    MemoryBlock *block = block_find(pointer);
    REQUIRE(block && block->kind != BLOCK_DEVICE);
    *flags = block->flags | cudaHostAllocMapped;
    return device_pointer ? mirror_expose(block, pointer, device_pointer) : cudaSuccess;
}

cudaError_t cudaHostGetDevicePointer(void **device_pointer, void *host_pointer, unsigned flags) {
    REQUIRE(device_pointer && !flags);
    return WITH_DEVICE(query_host_memory(host_pointer, device_pointer, &flags));
}

cudaError_t cudaHostGetFlags(unsigned *flags, void *host_pointer) {
    REQUIRE(flags);
    return WITH_DEVICE(query_host_memory(host_pointer, NULL, flags));
}

static cudaError_t describe_pointer(struct cudaPointerAttributes *attributes, void *pointer) {
    static const enum cudaMemoryType types[] = {[BLOCK_DEVICE] = cudaMemoryTypeDevice,
                                                [BLOCK_MANAGED] = cudaMemoryTypeManaged,
                                                [BLOCK_PINNED] = cudaMemoryTypeHost,
                                                [BLOCK_REGISTERED] = cudaMemoryTypeHost,
                                                [BLOCK_MANAGED_VARIABLE] = cudaMemoryTypeManaged};

    Context *context = context_current();
    const MemoryBlock *block = block_find(pointer);
    if (block)
        *attributes = (struct cudaPointerAttributes){types[block->kind], block->context->ordinal, pointer,
                                                     block->kind == BLOCK_DEVICE ? NULL : pointer};
    else if (translated_bytes_from(context->device, (uintptr_t)pointer))
        *attributes = (struct cudaPointerAttributes){cudaMemoryTypeDevice, context->ordinal, pointer, NULL};
    else
        *attributes = (struct cudaPointerAttributes){cudaMemoryTypeUnregistered, cudaInvalidDeviceId, NULL, pointer};
    return cudaSuccess;
}

cudaError_t cudaPointerGetAttributes(struct cudaPointerAttributes *attributes, const void *pointer) {
    REQUIRE(attributes);
    return WITH_DEVICE(describe_pointer(attributes, (void *)pointer));
}

/* Managed memory moves whole, at launches and waits, so hints about its place are checked and not acted on. */
static cudaError_t check_hint(const void *pointer, int device) {
    struct cudaPointerAttributes attributes;
    Context *context;
    TRY(cudaPointerGetAttributes(&attributes, pointer));
    REQUIRE(attributes.type == cudaMemoryTypeManaged);
    return device == cudaCpuDeviceId ? cudaSuccess : LOCKED(context_find(device, &context));
}

cudaError_t cudaMemPrefetchAsync(const void *pointer, size_t size, int device, cudaStream_t stream) {
    (void)size;
    TRY(LOCKED(stream_find(stream, &stream)));
    return check_hint(pointer, device);
}

cudaError_t cudaMemAdvise(const void *pointer, size_t size, enum cudaMemoryAdvise advice, int device) {
    REQUIRE(size && advice >= cudaMemAdviseSetReadMostly && advice <= cudaMemAdviseUnsetAccessedBy);
    return check_hint(pointer, advice <= cudaMemAdviseUnsetReadMostly ? cudaCpuDeviceId : device);
}

cudaError_t cudaStreamAttachMemAsync(cudaStream_t stream, void *pointer, size_t size, unsigned flags) {
    REQUIRE(flags == cudaMemAttachGlobal || flags == cudaMemAttachHost || flags == cudaMemAttachSingle);
    return cudaMemPrefetchAsync(pointer, size, cudaCpuDeviceId, stream);
}

static cudaError_t measure_memory(const Context *context, size_t *free_bytes, size_t *total_bytes) {
    *total_bytes = context->info.memory_bytes;
    *free_bytes = *total_bytes - MIN(*total_bytes, context->allocated_bytes);
    return cudaSuccess;
}

cudaError_t cudaMemGetInfo(size_t *free_bytes, size_t *total_bytes) {
    REQUIRE(free_bytes && total_bytes);
    return WITH_DEVICE(measure_memory(context_current(), free_bytes, total_bytes));
}
