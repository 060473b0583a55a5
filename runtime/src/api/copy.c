/* The many forms of copy and fill, each as a box. */
#include "api/launch.h"
#include "core/entry.h"
#include "core/module.h"
#include "core/texture.h"

cudaError_t cudaMemcpy2DAsync(void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t width,
                              size_t height, enum cudaMemcpyKind kind, cudaStream_t stream) {
    return LAUNCHING(copy_box((Pitched){to, to_pitch}, (Pitched){(char *)from, from_pitch},
                              make_cudaExtent(width, height, 1), kind, stream));
}

cudaError_t cudaMemcpy2D(void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t width, size_t height,
                         enum cudaMemcpyKind kind) {
    return cudaMemcpy2DAsync(to, to_pitch, from, from_pitch, width, height, kind, SYNCHRONOUS);
}

cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t size, enum cudaMemcpyKind kind, cudaStream_t stream) {
    return cudaMemcpy2DAsync(to, 0, from, 0, size, 1, kind, stream);
}

cudaError_t cudaMemcpy(void *to, const void *from, size_t size, enum cudaMemcpyKind kind) {
    return cudaMemcpyAsync(to, from, size, kind, SYNCHRONOUS);
}

cudaError_t cudaMemcpyPeerAsync(void *to, int to_device, const void *from, int from_device, size_t size,
                                cudaStream_t stream) {
    Context *context;
    TRY(LOCKED(context_find(to_device, &context)));
    TRY(LOCKED(context_find(from_device, &context)));
    return cudaMemcpyAsync(to, from, size, cudaMemcpyDeviceToDevice, stream);
}

cudaError_t cudaMemcpyPeer(void *to, int to_device, const void *from, int from_device, size_t size) {
    return cudaMemcpyPeerAsync(to, to_device, from, from_device, size, SYNCHRONOUS);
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
    return cudaMemcpy3DAsync(copy, SYNCHRONOUS);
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
    return cudaMemcpyToSymbolAsync(symbol, from, size, offset, kind, SYNCHRONOUS);
}

cudaError_t cudaMemcpyFromSymbol(void *to, const void *symbol, size_t size, size_t offset, enum cudaMemcpyKind kind) {
    return cudaMemcpyFromSymbolAsync(to, symbol, size, offset, kind, SYNCHRONOUS);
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

cudaError_t cudaMemcpy2DToArrayAsync(cudaArray_t to, size_t x_bytes, size_t y, const void *from, size_t pitch,
                                     size_t width, size_t height, enum cudaMemcpyKind kind, cudaStream_t stream) {
    REQUIRE(to && (height <= 1 || x_bytes + width <= to->texel_bytes * to->extent.width));
    Pitched corner = array_at(to, x_bytes, y, 0);
    return cudaMemcpy2DAsync(corner.start, corner.row_pitch, from, pitch, width, height, kind, stream);
}

cudaError_t cudaMemcpy2DToArray(cudaArray_t to, size_t x_bytes, size_t y, const void *from, size_t pitch, size_t width,
                                size_t height, enum cudaMemcpyKind kind) {
    return cudaMemcpy2DToArrayAsync(to, x_bytes, y, from, pitch, width, height, kind, SYNCHRONOUS);
}

cudaError_t cudaMemcpy2DFromArray(void *to, size_t pitch, cudaArray_const_t from, size_t x_bytes, size_t y,
                                  size_t width, size_t height, enum cudaMemcpyKind kind) {
    REQUIRE(from && (height <= 1 || x_bytes + width <= from->texel_bytes * from->extent.width));
    Pitched corner = array_at(from, x_bytes, y, 0);
    return cudaMemcpy2D(to, pitch, corner.start, corner.row_pitch, width, height, kind);
}

cudaError_t cudaMemcpyToArray(cudaArray_t to, size_t x_bytes, size_t y, const void *from, size_t size,
                              enum cudaMemcpyKind kind) {
    return cudaMemcpy2DToArray(to, x_bytes, y, from, size, size, 1, kind);
}

cudaError_t cudaMemcpyFromArray(void *to, cudaArray_const_t from, size_t x_bytes, size_t y, size_t size,
                                enum cudaMemcpyKind kind) {
    return cudaMemcpy2DFromArray(to, size, from, x_bytes, y, size, 1, kind);
}

cudaError_t cudaMemset3DAsync(struct cudaPitchedPtr to, int byte, struct cudaExtent extent, cudaStream_t stream) {
    return LAUNCHING(fill_box(box_corner(NULL, to, make_cudaPos(0, 0, 0)), extent, (uint8_t)byte, 1, stream));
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
