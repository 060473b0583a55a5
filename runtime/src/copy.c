/* Copies and fills. Every one is a box of rows, between places that are told apart by their addresses. Those that
 * touch host memory are complete when the call returns, which the Async forms also allow. */
#include <stdlib.h>
#include <string.h>

#include "runtime.h"

/* Past this many rows, one transfer of their whole span is faster than one for each. */
enum { FEW_ROWS = 16 };

typedef struct {
    Pitched to, from;
    struct cudaExtent extent;
    Context *to_device, *from_device; /* NULL for the host */
    uint32_t pattern;
    size_t pattern_bytes;
} Transfer;

static size_t span_bytes(Pitched place, struct cudaExtent extent) {
    return (extent.depth - 1) * place.slice_pitch + (extent.height - 1) * place.row_pitch + extent.width;
}

static char *row_at(Pitched place, struct cudaExtent extent, size_t row) {
    return place.start + row / extent.height * place.slice_pitch + row % extent.height * place.row_pitch;
}

static bool is_dense(Pitched place, struct cudaExtent extent) {
    return span_bytes(place, extent) == extent.width * extent.height * extent.depth;
}

/* Finds whose memory a box is in. Memory that the host can touch counts as the host's. */
static cudaError_t locate(Pitched place, struct cudaExtent extent, bool must_be_known, Context **device) {
    if (extent.height > 1 && extent.width > place.row_pitch)
        return cudaErrorInvalidPitchValue;
    REQUIRE(extent.depth == 1 || extent.height * place.row_pitch <= place.slice_pitch);
    const Block *block = block_find(place.start);
    size_t size_bytes = span_bytes(place, extent), room_bytes;
    *device = NULL;
    if (block) {
        REQUIRE(block->kind > BLOCK_PINNED || size_bytes <= block->size_bytes - (place.start - block->start));
        *device = block->kind == BLOCK_DEVICE ? block->context : NULL;
    } else if ((room_bytes = translated_bytes_from(context_current()->device, (uintptr_t)place.start))) {
        REQUIRE(size_bytes <= room_bytes);
        *device = context_current(); /* a variable, the heap, or an allocation of the device's owner */
    } else {
        REQUIRE(place.start && !must_be_known);
    }
    return cudaSuccess;
}

static cudaError_t copy_run(Context *to_device, char *to, Context *from_device, const char *from, size_t size_bytes) {
    Context *context = to_device ? to_device : from_device;
    if (!context) {
        memmove(to, from, size_bytes);
        return cudaSuccess;
    }
    if (!from_device)
        mirror_pointers_in(from, size_bytes);
    Device *device = context->device;
    Memory target = memory_at(to, size_bytes), source = memory_at(from, size_bytes);
    Error err;
    bool ok = !from_device ? device->backend->write(device, &target, 0, from, size_bytes, &err)
              : !to_device ? device->backend->read(device, &source, 0, to, size_bytes, &err)
                           : device->backend->copy(device, NULL, &target, 0, &source, 0, size_bytes, &err);
    if (to_device == from_device)
        context_note_work(context);
    return ok ? cudaSuccess : context_failure(context, &err);
}

static cudaError_t copy_rows(const Transfer *t) {
    for (size_t row = 0; row < t->extent.height * t->extent.depth; row++)
        TRY(copy_run(t->to_device, row_at(t->to, t->extent, row), t->from_device, row_at(t->from, t->extent, row),
                     t->extent.width));
    return cudaSuccess;
}

static cudaError_t do_copy(Context *context, void *work);

/* Stands a copy on the host in for one side of the transfer. */
static cudaError_t copy_staged(Context *context, Transfer t, char *stage, size_t size_bytes) {
    Context *device = t.from_device ? t.from_device : t.to_device;
    char *start = t.from_device ? t.from.start : t.to.start;
    if (t.from_device || !is_dense(t.to, t.extent))
        TRY(copy_run(NULL, stage, device, start, size_bytes));
    if (t.from_device) {
        t.from.start = stage, t.from_device = NULL;
        return do_copy(context, &t);
    }
    t.to.start = stage, t.to_device = NULL;
    TRY(copy_rows(&t));
    return copy_run(device, start, NULL, stage, size_bytes);
}

static cudaError_t do_copy(Context *context, void *work) {
    Transfer t = *(Transfer *)work;
    if (is_dense(t.to, t.extent) && is_dense(t.from, t.extent))
        t.extent = make_cudaExtent(span_bytes(t.to, t.extent), 1, 1);
    bool on_one_device = t.to_device && t.to_device == t.from_device;
    if (!on_one_device)
        TRY(context_wait(context));
    bool crosses_devices = t.to_device && t.from_device && !on_one_device;
    bool has_many_rows = !t.to_device != !t.from_device && t.extent.height * t.extent.depth > FEW_ROWS;
    if (!crosses_devices && !has_many_rows)
        return copy_rows(&t);
    size_t size_bytes = span_bytes(t.from_device ? t.from : t.to, t.extent);
    char *stage = malloc(size_bytes);
    cudaError_t error = stage ? copy_staged(context, t, stage, size_bytes) : cudaErrorMemoryAllocation;
    free(stage);
    return error;
}

static bool is_empty(struct cudaExtent extent) {
    return !extent.width || !extent.height || !extent.depth;
}

cudaError_t copy_box(Pitched to, Pitched from, struct cudaExtent extent, enum cudaMemcpyKind kind,
                     cudaStream_t stream) {
    if (kind > cudaMemcpyDefault)
        return cudaErrorInvalidMemcpyDirection;
    if (is_empty(extent))
        return cudaSuccess;
    Transfer t = {to, from, extent};
    TRY(locate(to, extent, kind == cudaMemcpyHostToDevice || kind == cudaMemcpyDeviceToDevice, &t.to_device));
    TRY(locate(from, extent, kind == cudaMemcpyDeviceToHost || kind == cudaMemcpyDeviceToDevice, &t.from_device));
    return stream_submit(stream, do_copy, &t, sizeof t);
}

static cudaError_t do_fill(Context *context, void *work) {
    Transfer t = *(Transfer *)work;
    if (is_dense(t.to, t.extent))
        t.extent = make_cudaExtent(span_bytes(t.to, t.extent), 1, 1);
    if (t.to_device)
        context_note_work(t.to_device);
    else
        TRY(context_wait(context));
    for (size_t row = 0; row < t.extent.height * t.extent.depth; row++) {
        char *start = row_at(t.to, t.extent, row);
        Memory memory = memory_at(start, t.extent.width);
        Device *device = t.to_device ? t.to_device->device : NULL;
        Error err;
        if (device &&
            !device->backend->fill(device, NULL, &memory, 0, t.extent.width, &t.pattern, t.pattern_bytes, &err))
            return context_failure(t.to_device, &err);
        for (size_t i = 0; !device && i < t.extent.width; i += t.pattern_bytes)
            memcpy(start + i, &t.pattern, t.pattern_bytes);
    }
    return cudaSuccess;
}

cudaError_t fill_box(Pitched to, struct cudaExtent extent, uint32_t pattern, size_t pattern_bytes,
                     cudaStream_t stream) {
    if (is_empty(extent))
        return cudaSuccess;
    size_t edges = (uintptr_t)to.start | to.row_pitch | to.slice_pitch | extent.width;
    REQUIRE(edges % pattern_bytes == 0);
    /* Drivers fill faster with a wider pattern. */
    for (; pattern_bytes < sizeof pattern && edges % (2 * pattern_bytes) == 0; pattern_bytes *= 2)
        pattern |= pattern << 8 * pattern_bytes;
    Transfer t = {.to = to, .extent = extent, .pattern = pattern, .pattern_bytes = pattern_bytes};
    TRY(locate(to, extent, true, &t.to_device));
    return stream_submit(stream, do_fill, &t, sizeof t);
}

cudaError_t cudaMemcpy2DAsync(void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t width,
                              size_t height, enum cudaMemcpyKind kind, cudaStream_t stream) {
    return WITH_DEVICE(copy_box((Pitched){to, to_pitch}, (Pitched){(char *)from, from_pitch},
                                make_cudaExtent(width, height, 1), kind, stream));
}

cudaError_t cudaMemcpy2D(void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t width, size_t height,
                         enum cudaMemcpyKind kind) {
    return cudaMemcpy2DAsync(to, to_pitch, from, from_pitch, width, height, kind, NULL);
}

cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t size, enum cudaMemcpyKind kind, cudaStream_t stream) {
    return cudaMemcpy2DAsync(to, 0, from, 0, size, 1, kind, stream);
}

cudaError_t cudaMemcpy(void *to, const void *from, size_t size, enum cudaMemcpyKind kind) {
    return cudaMemcpyAsync(to, from, size, kind, NULL);
}

cudaError_t cudaMemcpyPeerAsync(void *to, int to_device, const void *from, int from_device, size_t size,
                                cudaStream_t stream) {
    Context *context;
    TRY(LOCKED(context_find(to_device, &context)));
    TRY(LOCKED(context_find(from_device, &context)));
    return cudaMemcpyAsync(to, from, size, cudaMemcpyDeviceToDevice, stream);
}

cudaError_t cudaMemcpyPeer(void *to, int to_device, const void *from, int from_device, size_t size) {
    return cudaMemcpyPeerAsync(to, to_device, from, from_device, size, NULL);
}

static Pitched box_corner(cudaArray_const_t array, struct cudaPitchedPtr pointer, struct cudaPos at) {
    if (array)
        return array_at(array, at.x * array->texel_bytes, at.y, at.z);
    size_t slice_pitch = pointer.pitch * pointer.ysize;
    return (Pitched){(char *)pointer.ptr + at.z * slice_pitch + at.y * pointer.pitch + at.x, pointer.pitch,
                     slice_pitch};
}

cudaError_t cudaMemcpy3DAsync(const struct cudaMemcpy3DParms *copy, cudaStream_t stream) {
    REQUIRE(copy && !copy->srcArray != !copy->srcPtr.ptr && !copy->dstArray != !copy->dstPtr.ptr);
    cudaArray_const_t array = copy->srcArray ? copy->srcArray : copy->dstArray;
    struct cudaExtent extent = copy->extent;
    extent.width *= array ? array->texel_bytes : 1;
    return WITH_DEVICE(copy_box(box_corner(copy->dstArray, copy->dstPtr, copy->dstPos),
                                box_corner(copy->srcArray, copy->srcPtr, copy->srcPos), extent, copy->kind, stream));
}

cudaError_t cudaMemcpy3D(const struct cudaMemcpy3DParms *copy) {
    return cudaMemcpy3DAsync(copy, NULL);
}

static cudaError_t symbol_range(const void *symbol, size_t offset, size_t size, char **start) {
    Memory memory;
    TRY(WITH_DEVICE(variable_memory(symbol, &memory)));
    REQUIRE(offset <= memory.size_bytes && size <= memory.size_bytes - offset);
    *start = (char *)memory.address + offset;
    return cudaSuccess;
}

cudaError_t cudaMemcpyToSymbolAsync(const void *symbol, const void *from, size_t size, size_t offset,
                                    enum cudaMemcpyKind kind, cudaStream_t stream) {
    char *to;
    if (kind == cudaMemcpyHostToHost || kind == cudaMemcpyDeviceToHost)
        return note_error(cudaErrorInvalidMemcpyDirection);
    TRY(symbol_range(symbol, offset, size, &to));
    return cudaMemcpyAsync(to, from, size, kind, stream);
}

cudaError_t cudaMemcpyFromSymbolAsync(void *to, const void *symbol, size_t size, size_t offset,
                                      enum cudaMemcpyKind kind, cudaStream_t stream) {
    char *from;
    if (kind == cudaMemcpyHostToHost || kind == cudaMemcpyHostToDevice)
        return note_error(cudaErrorInvalidMemcpyDirection);
    TRY(symbol_range(symbol, offset, size, &from));
    return cudaMemcpyAsync(to, from, size, kind, stream);
}

cudaError_t cudaMemcpyToSymbol(const void *symbol, const void *from, size_t size, size_t offset,
                               enum cudaMemcpyKind kind) {
    return cudaMemcpyToSymbolAsync(symbol, from, size, offset, kind, NULL);
}

cudaError_t cudaMemcpyFromSymbol(void *to, const void *symbol, size_t size, size_t offset, enum cudaMemcpyKind kind) {
    return cudaMemcpyFromSymbolAsync(to, symbol, size, offset, kind, NULL);
}

cudaError_t cudaGetSymbolAddress(void **pointer, const void *symbol) {
    REQUIRE(pointer);
    return symbol_range(symbol, 0, 0, (char **)pointer);
}

cudaError_t cudaGetSymbolSize(size_t *size, const void *symbol) {
    Memory memory;
    REQUIRE(size);
    TRY(WITH_DEVICE(variable_memory(symbol, &memory)));
    *size = memory.size_bytes;
    return cudaSuccess;
}

cudaError_t cudaMemset3DAsync(struct cudaPitchedPtr to, int byte, struct cudaExtent extent, cudaStream_t stream) {
    return WITH_DEVICE(fill_box(box_corner(NULL, to, make_cudaPos(0, 0, 0)), extent, (uint8_t)byte, 1, stream));
}

cudaError_t cudaMemset3D(struct cudaPitchedPtr to, int byte, struct cudaExtent extent) {
    return cudaMemset3DAsync(to, byte, extent, NULL);
}

cudaError_t cudaMemset2DAsync(void *to, size_t pitch, int byte, size_t width, size_t height, cudaStream_t stream) {
    return cudaMemset3DAsync(make_cudaPitchedPtr(to, pitch, width, 0), byte, make_cudaExtent(width, height, 1), stream);
}

cudaError_t cudaMemset2D(void *to, size_t pitch, int byte, size_t width, size_t height) {
    return cudaMemset2DAsync(to, pitch, byte, width, height, NULL);
}

cudaError_t cudaMemsetAsync(void *to, int byte, size_t size, cudaStream_t stream) {
    return cudaMemset2DAsync(to, 0, byte, size, 1, stream);
}

cudaError_t cudaMemset(void *to, int byte, size_t size) {
    return cudaMemsetAsync(to, byte, size, NULL);
}
