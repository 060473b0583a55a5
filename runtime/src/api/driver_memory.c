/* The driver API's memory, arrays and textures. */
#include <string.h>

#include "api/driver.h"
#include "core/blocks.h"
#include "core/texture.h"

static cudaError_t fill_rows(Pitched to, uint32_t value, size_t value_bytes, size_t width, size_t height,
                             CUstream stream) {
    return WITH_DEVICE(fill_box(to, make_cudaExtent(width * value_bytes, height, 1), value, value_bytes, stream));
}

static cudaError_t fill(CUdeviceptr to, uint32_t value, size_t value_bytes, size_t count, CUstream stream) {
    return fill_rows((Pitched){(char *)to}, value, value_bytes, count, 1, stream);
}

static cudaError_t allocate_pitched(CUdeviceptr *pointer, size_t *pitch, size_t width, size_t height,
                                    unsigned element_bytes) {
    REQUIRE(element_bytes == 4 || element_bytes == 8 || element_bytes == 16);
    return cudaMallocPitch((void **)pointer, pitch, width, height);
}

static cudaError_t get_range(CUdeviceptr *start, size_t *size, CUdeviceptr pointer) {
    const MemoryBlock *block = block_find((void *)pointer);
    if (!block)
        return cudaErrorSymbolNotFound;

    if (start)
        *start = (uintptr_t)block->start;
    if (size)
        *size = block->size_bytes;
    return cudaSuccess;
}

static cudaError_t get_pointer_attribute(void *value, CUpointer_attribute attribute, CUdeviceptr pointer) {
    struct cudaPointerAttributes all;
    TRY(cudaPointerGetAttributes(&all, (void *)pointer));
    REQUIRE(value && all.type != cudaMemoryTypeUnregistered);

    switch (attribute) {
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
        *(unsigned *)value = all.type == cudaMemoryTypeHost ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
        return cudaSuccess;
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER:
        if (all.type == cudaMemoryTypeHost)
            return cudaHostGetDevicePointer(value, (void *)pointer, 0);
        *(void **)value = all.devicePointer;
        return cudaSuccess;
    case CU_POINTER_ATTRIBUTE_HOST_POINTER:
        REQUIRE(all.hostPointer);
        *(void **)value = all.hostPointer;
        return cudaSuccess;
    case CU_POINTER_ATTRIBUTE_IS_MANAGED:
        *(unsigned *)value = all.type == cudaMemoryTypeManaged;
        return cudaSuccess;
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
        *(int *)value = all.device;
        return cudaSuccess;
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
        return LOCKED(get_range(value, NULL, pointer));
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
        return LOCKED(get_range(NULL, value, pointer));
    }
    return cudaErrorInvalidValue;
}

static Pitched corner(CUmemorytype type, const void *host, CUdeviceptr device, CUarray array, size_t pitch,
                      size_t x_bytes, size_t y) {
    if (type == CU_MEMORYTYPE_ARRAY)
        return array ? array_at(array, x_bytes, y, 0) : (Pitched){0};
    return (Pitched){(type == CU_MEMORYTYPE_HOST ? (char *)host : (char *)device) + y * pitch + x_bytes, pitch};
}

#define CORNER(side)                                                                                                   \
    corner(copy->side##MemoryType, copy->side##Host, copy->side##Device, copy->side##Array, copy->side##Pitch,         \
           copy->side##XInBytes, copy->side##Y)

static cudaError_t copy_2d(const CUDA_MEMCPY2D *copy, CUstream stream) {
    REQUIRE(copy);
    struct cudaExtent extent = {copy->WidthInBytes, copy->Height, 1};
    return WITH_DEVICE(copy_box(CORNER(dst), CORNER(src), extent, cudaMemcpyDefault, stream));
}

static Pitched in_slice(Pitched corner, size_t rows, size_t z) {
    if (!corner.slice_pitch) /* only an array knows its own */
        corner.slice_pitch = corner.row_pitch * rows;
    corner.start += z * corner.slice_pitch;
    return corner;
}

static cudaError_t copy_3d(const CUDA_MEMCPY3D *copy, CUstream stream) {
    REQUIRE(copy);
    Pitched to = in_slice(CORNER(dst), copy->dstHeight, copy->dstZ);
    Pitched from = in_slice(CORNER(src), copy->srcHeight, copy->srcZ);
    struct cudaExtent extent = {copy->WidthInBytes, copy->Height, copy->Depth};
    return WITH_DEVICE(copy_box(to, from, extent, cudaMemcpyDefault, stream));
}

/* What is not a format gives a descriptor that the runtime refuses. */
static struct cudaChannelFormatDesc channel_format(CUarray_format format, unsigned channels) {
    static const struct {
        int bits;
        enum cudaChannelFormatKind kind;
    } formats[] = {[CU_AD_FORMAT_UNSIGNED_INT8] = {8, cudaChannelFormatKindUnsigned},
                   [CU_AD_FORMAT_UNSIGNED_INT16] = {16, cudaChannelFormatKindUnsigned},
                   [CU_AD_FORMAT_UNSIGNED_INT32] = {32, cudaChannelFormatKindUnsigned},
                   [CU_AD_FORMAT_SIGNED_INT8] = {8, cudaChannelFormatKindSigned},
                   [CU_AD_FORMAT_SIGNED_INT16] = {16, cudaChannelFormatKindSigned},
                   [CU_AD_FORMAT_SIGNED_INT32] = {32, cudaChannelFormatKindSigned},
                   [CU_AD_FORMAT_HALF] = {16, cudaChannelFormatKindFloat},
                   [CU_AD_FORMAT_FLOAT] = {32, cudaChannelFormatKindFloat}};

    size_t row = (size_t)format < COUNT(formats) && channels >= 1 && channels <= 4 ? format : 0;
    int bits = formats[row].bits;
    return cudaCreateChannelDesc(bits, bits * (channels > 1), bits * (channels > 2), bits * (channels > 3),
                                 formats[row].kind);
}

static cudaError_t create_array(CUarray *array, const CUDA_ARRAY_DESCRIPTOR *shape) {
    REQUIRE(shape);
    struct cudaChannelFormatDesc format = channel_format(shape->Format, shape->NumChannels);
    return cudaMallocArray(array, &format, shape->Width, shape->Height, cudaArrayDefault);
}

static cudaError_t create_texture(CUtexObject *object, const CUDA_RESOURCE_DESC *resource,
                                  const CUDA_TEXTURE_DESC *sampling, const struct cudaResourceViewDesc *view) {
    REQUIRE(resource && sampling && sampling->flags <= (CU_TRSF_READ_AS_INTEGER | CU_TRSF_NORMALIZED_COORDINATES));
    REQUIRE(resource->resType != CU_RESOURCE_TYPE_ARRAY || resource->res.array.hArray);

    /* The linear and the pitched kind begin alike, and the size of the one lies where the width of the other does. */
    const __typeof__(resource->res.pitch2D) *from = &resource->res.pitch2D;
    struct cudaResourceDesc where = {(enum cudaResourceType)resource->resType,
                                     .res.pitch2D = {(void *)from->devPtr,
                                                     channel_format(from->format, from->numChannels), from->width,
                                                     from->height, from->pitchInBytes}};

    int bits =
        resource->resType == CU_RESOURCE_TYPE_ARRAY ? resource->res.array.hArray->format.x : where.res.pitch2D.desc.x;
    bool as_fractions = !(sampling->flags & CU_TRSF_READ_AS_INTEGER) && bits < 32;
    struct cudaTextureDesc how = {.filterMode = (enum cudaTextureFilterMode)sampling->filterMode,
                                  .readMode = as_fractions ? cudaReadModeNormalizedFloat : cudaReadModeElementType,
                                  .normalizedCoords = (sampling->flags & CU_TRSF_NORMALIZED_COORDINATES) != 0};
    memcpy(how.addressMode, sampling->addressMode, sizeof how.addressMode);
    memcpy(how.borderColor, sampling->borderColor, sizeof how.borderColor);
    return cudaCreateTextureObject(object, &where, &how, view);
}

/* clang-format off */
FORWARD(cuMemAlloc, (CUdeviceptr *pointer, size_t size), cudaMalloc((void **)pointer, size))
FORWARD(cuMemAllocManaged, (CUdeviceptr *pointer, size_t size, unsigned flags),
        cudaMallocManaged((void **)pointer, size, flags))
FORWARD(cuMemFree, (CUdeviceptr pointer), cudaFree((void *)pointer))
FORWARD(cuMemAllocHost, (void **pointer, size_t size), cudaMallocHost(pointer, size))
FORWARD(cuMemHostAlloc, (void **pointer, size_t size, unsigned flags), cudaHostAlloc(pointer, size, flags))
FORWARD(cuMemHostGetDevicePointer, (CUdeviceptr *device_pointer, void *host_pointer, unsigned flags),
        cudaHostGetDevicePointer((void **)device_pointer, host_pointer, flags))
FORWARD(cuMemFreeHost, (void *pointer), cudaFreeHost(pointer))
FORWARD(cuMemGetInfo, (size_t *free_bytes, size_t *total_bytes), cudaMemGetInfo(free_bytes, total_bytes))
FORWARD(cuMemAllocPitch, (CUdeviceptr *pointer, size_t *pitch, size_t width, size_t height, unsigned element_bytes),
        allocate_pitched(pointer, pitch, width, height, element_bytes))
FORWARD(cuMemAllocAsync, (CUdeviceptr *pointer, size_t size, CUstream stream),
        cudaMallocAsync((void **)pointer, size, stream))
FORWARD(cuMemFreeAsync, (CUdeviceptr pointer, CUstream stream), cudaFreeAsync((void *)pointer, stream))
FORWARD(cuMemHostRegister, (void *pointer, size_t size, unsigned flags), cudaHostRegister(pointer, size, flags))
FORWARD(cuMemHostUnregister, (void *pointer), cudaHostUnregister(pointer))
FORWARD(cuMemGetAddressRange, (CUdeviceptr *start, size_t *size, CUdeviceptr pointer),
        LOCKED(get_range(start, size, pointer)))
FORWARD(cuMemPrefetchAsync, (CUdeviceptr pointer, size_t size, CUdevice device, CUstream stream),
        cudaMemPrefetchAsync((void *)pointer, size, device, stream))
FORWARD(cuPointerGetAttribute, (void *value, CUpointer_attribute attribute, CUdeviceptr pointer),
        get_pointer_attribute(value, attribute, pointer))

FORWARD(cuMemcpy2DUnaligned, (const CUDA_MEMCPY2D *copy), copy_2d(copy, SYNCHRONOUS))
FORWARD(cuMemcpy3D, (const CUDA_MEMCPY3D *copy), copy_3d(copy, SYNCHRONOUS))
FORWARD(cuMemcpy3DAsync, (const CUDA_MEMCPY3D *copy, CUstream stream), copy_3d(copy, stream))
FORWARD(cuMemcpyAsync, (CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream),
        cudaMemcpyAsync((void *)to, (void *)from, size, cudaMemcpyDefault, stream))
FORWARD(cuMemcpy2DAsync, (const CUDA_MEMCPY2D *copy, CUstream stream), copy_2d(copy, stream))
FORWARD(cuMemcpy2D, (const CUDA_MEMCPY2D *copy), copy_2d(copy, SYNCHRONOUS))
FORWARD(cuMemcpy, (CUdeviceptr to, CUdeviceptr from, size_t size),
        cudaMemcpy((void *)to, (void *)from, size, cudaMemcpyDefault))
FORWARD(cuMemcpyHtoDAsync, (CUdeviceptr to, const void *from, size_t size, CUstream stream),
        cudaMemcpyAsync((void *)to, from, size, cudaMemcpyHostToDevice, stream))
FORWARD(cuMemcpyDtoHAsync, (void *to, CUdeviceptr from, size_t size, CUstream stream),
        cudaMemcpyAsync(to, (void *)from, size, cudaMemcpyDeviceToHost, stream))
FORWARD(cuMemcpyDtoDAsync, (CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream),
        cudaMemcpyAsync((void *)to, (void *)from, size, cudaMemcpyDeviceToDevice, stream))
FORWARD(cuMemcpyHtoD, (CUdeviceptr to, const void *from, size_t size), cuMemcpyHtoDAsync(to, from, size, SYNCHRONOUS))
FORWARD(cuMemcpyDtoH, (void *to, CUdeviceptr from, size_t size), cuMemcpyDtoHAsync(to, from, size, SYNCHRONOUS))
FORWARD(cuMemcpyDtoD, (CUdeviceptr to, CUdeviceptr from, size_t size), cuMemcpyDtoDAsync(to, from, size, SYNCHRONOUS))
FORWARD(cuMemsetD8, (CUdeviceptr to, unsigned char value, size_t count), fill(to, value, 1, count, NULL))
FORWARD(cuMemsetD16, (CUdeviceptr to, unsigned short value, size_t count), fill(to, value, 2, count, NULL))
FORWARD(cuMemsetD32, (CUdeviceptr to, unsigned value, size_t count), fill(to, value, 4, count, NULL))
FORWARD(cuMemsetD8Async, (CUdeviceptr to, unsigned char value, size_t count, CUstream stream),
        fill(to, value, 1, count, stream))
FORWARD(cuMemsetD32Async, (CUdeviceptr to, unsigned value, size_t count, CUstream stream),
        fill(to, value, 4, count, stream))
FORWARD(cuMemsetD16Async, (CUdeviceptr to, unsigned short value, size_t count, CUstream stream),
        fill(to, value, 2, count, stream))
FORWARD(cuMemsetD2D8, (CUdeviceptr to, size_t pitch, unsigned char value, size_t width, size_t height),
        fill_rows((Pitched){(char *)to, pitch}, value, 1, width, height, NULL))
FORWARD(cuMemsetD2D16, (CUdeviceptr to, size_t pitch, unsigned short value, size_t width, size_t height),
        fill_rows((Pitched){(char *)to, pitch}, value, 2, width, height, NULL))
FORWARD(cuMemsetD2D32, (CUdeviceptr to, size_t pitch, unsigned value, size_t width, size_t height),
        fill_rows((Pitched){(char *)to, pitch}, value, 4, width, height, NULL))

FORWARD(cuArrayCreate, (CUarray *array, const CUDA_ARRAY_DESCRIPTOR *shape), create_array(array, shape))
FORWARD(cuArrayDestroy, (CUarray array), cudaFreeArray(array))
FORWARD(cuTexObjectCreate, (CUtexObject *object, const CUDA_RESOURCE_DESC *resource, const CUDA_TEXTURE_DESC *sampling,
                            const struct cudaResourceViewDesc *view),
        create_texture(object, resource, sampling, view))
FORWARD(cuTexObjectDestroy, (CUtexObject object), cudaDestroyTextureObject(object))
/* clang-format on */
