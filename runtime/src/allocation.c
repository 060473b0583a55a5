/* Allocations of every kind, and finding the one that holds an address. Pinned and managed memory is device memory
 * whose address the host can use too. */
#include <search.h>
#include <stdlib.h>

#include "runtime.h"

static void *tree;
static Block *blocks;

/* Ranges that overlap are equal. */
static int compare_ranges(const void *left, const void *right) {
    const Block *a = left, *b = right;
    uintptr_t a_start = (uintptr_t)a->start, b_start = (uintptr_t)b->start;
    return a_start < b_start ? -(b_start - a_start >= a->size_bytes) : a_start - b_start >= b->size_bytes;
}

static Block *find_overlap(const void *start, size_t size_bytes) {
    Block **found = tfind(&(Block){.start = (char *)start, .size_bytes = size_bytes}, &tree, compare_ranges);
    return found ? *found : NULL;
}

Block *block_find(const void *address) {
    return find_overlap(address, 1);
}

Block *block_add(Context *context, BlockKind kind, void *start, size_t size_bytes, Memory memory) {
    Block *block = malloc(sizeof *block);
    if (!block)
        abort();
    *block = (Block){start, size_bytes, kind, .context = context, .memory = memory, .next = blocks, .link = &blocks};
    if (blocks)
        blocks->link = &block->next;
    blocks = block;
    if (!tsearch(block, &tree, compare_ranges))
        abort();
    if (kind != BLOCK_DEVICE)
        mirrors_want(block);
    return block;
}

void block_remove(Block *block) {
    mirror_stop(block);
    tdelete(block, &tree, compare_ranges);
    *block->link = block->next;
    if (block->next)
        block->next->link = block->link;
    free(block);
}

void blocks_forget(const Context *context) {
    for (Block *block = blocks, *next; block; block = next) {
        next = block->next;
        if (block->context == context)
            block_remove(block);
    }
}

static cudaError_t allocate(Context *context, size_t size_bytes, Memory *memory) {
    Error err;
    if (size_bytes > context->info.memory_bytes)
        return cudaErrorMemoryAllocation;
    if (!context->device->backend->allocate(context->device, size_bytes, memory, &err))
        return report_error(cudaErrorMemoryAllocation, &err);
    context->allocated_bytes += memory->size_bytes;
    return cudaSuccess;
}

cudaError_t block_allocate(Context *context, BlockKind kind, size_t size_bytes, unsigned flags, void **pointer) {
    Memory memory;
    REQUIRE(pointer);
    *pointer = NULL;
    if (!size_bytes)
        return cudaSuccess;
    TRY(allocate(context, size_bytes, &memory));
    *pointer = (void *)memory.address;
    Block *block = block_add(context, kind, *pointer, size_bytes, memory);
    block->flags = flags;
    if (kind == BLOCK_MANAGED)
        mirror_start(block);
    return cudaSuccess;
}

static cudaError_t release(Block *block) {
    Context *context = block->context;
    cudaError_t error = context_wait(context);
    if (block->memory.address) {
        context->allocated_bytes -= block->memory.size_bytes;
        context->device->backend->release(context->device, &block->memory);
    }
    block_remove(block);
    return error;
}

cudaError_t block_free(void *pointer, bool is_pinned) {
    Block *block = block_find(pointer);
    if (!pointer)
        return cudaSuccess;
    REQUIRE(block && block->start == pointer && (is_pinned ? block->kind == BLOCK_PINNED : block->kind < BLOCK_PINNED));
    return release(block);
}

cudaError_t block_expose(Block *block, const void *pointer, void **device_pointer) {
    if (!block->memory.address)
        TRY(allocate(block->context, block->size_bytes, &block->memory));
    mirror_start(block);
    *device_pointer = (void *)(block->memory.address + ((const char *)pointer - block->start));
    return cudaSuccess;
}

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
    size_t size_bytes;
    REQUIRE(pitch && width <= SIZE_MAX - PITCH_ALIGNMENT);
    *pitch = ROUND_UP(width, PITCH_ALIGNMENT);
    return cudaMalloc(pointer, __builtin_mul_overflow(*pitch, height, &size_bytes) ? SIZE_MAX : size_bytes);
}

cudaError_t cudaMalloc3D(struct cudaPitchedPtr *pointer, struct cudaExtent extent) {
    size_t rows;
    REQUIRE(pointer && !__builtin_mul_overflow(extent.height, extent.depth, &rows));
    *pointer = make_cudaPitchedPtr(NULL, 0, extent.width, extent.height);
    return cudaMallocPitch(&pointer->ptr, &pointer->pitch, extent.width, rows);
}

cudaError_t cudaFree(void *pointer) {
    return WITH_DEVICE(block_free(pointer, false));
}

cudaError_t cudaFreeHost(void *pointer) {
    return WITH_DEVICE(block_free(pointer, true));
}

static cudaError_t require_no_capture(cudaStream_t stream) {
    enum cudaStreamCaptureStatus status;
    TRY(cudaStreamIsCapturing(stream, &status));
    return status ? note_error(cudaErrorStreamCaptureUnsupported) : cudaSuccess;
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

static cudaError_t register_range(void *pointer, size_t size_bytes, unsigned flags) {
    if (find_overlap(pointer, size_bytes))
        return cudaErrorHostMemoryAlreadyRegistered;
    block_add(context_current(), BLOCK_REGISTERED, pointer, size_bytes, (Memory){0})->flags = flags;
    return cudaSuccess;
}

cudaError_t cudaHostRegister(void *pointer, size_t size, unsigned flags) {
    REQUIRE(pointer && size && flags < 2 * cudaHostRegisterReadOnly);
    return WITH_DEVICE(register_range(pointer, size, flags));
}

static cudaError_t unregister_range(const void *pointer) {
    Block *block = block_find(pointer);
    return block && block->start == pointer && block->kind == BLOCK_REGISTERED ? release(block)
                                                                               : cudaErrorHostMemoryNotRegistered;
}

cudaError_t cudaHostUnregister(void *pointer) {
    return WITH_DEVICE(unregister_range(pointer));
}

static cudaError_t query_host_memory(void *pointer, void **device_pointer, unsigned *flags) {
    Block *block = block_find(pointer);
    REQUIRE(block && block->kind != BLOCK_DEVICE);
    *flags = block->flags | cudaHostAllocMapped;
    return device_pointer ? block_expose(block, pointer, device_pointer) : cudaSuccess;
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
    const Block *block = block_find(pointer);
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
