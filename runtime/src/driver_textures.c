/* The driver API's pitched memory, arrays and textures, in terms of the runtime's. */
#include <string.h>

#include "cuda.h"
#include "runtime.h"

CUresult cuMemAllocPitch(CUdeviceptr *pointer, size_t *pitch, size_t width, size_t height, unsigned element_bytes) {
    if (element_bytes != 4 && element_bytes != 8 && element_bytes != 16)
        return CUDA_ERROR_INVALID_VALUE;
    return (CUresult)cudaMallocPitch((void **)pointer, pitch, width, height);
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

CUresult cuMemcpy2DAsync(const CUDA_MEMCPY2D *copy, CUstream stream) {
    if (!copy)
        return CUDA_ERROR_INVALID_VALUE;
    struct cudaExtent extent = {copy->WidthInBytes, copy->Height, 1};
    return (CUresult)WITH_DEVICE(copy_box(CORNER(dst), CORNER(src), extent, cudaMemcpyDefault, stream));
}

CUresult cuMemcpy2D(const CUDA_MEMCPY2D *copy) {
    return cuMemcpy2DAsync(copy, NULL);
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

CUresult cuArrayCreate(CUarray *array, const CUDA_ARRAY_DESCRIPTOR *shape) {
    if (!shape)
        return CUDA_ERROR_INVALID_VALUE;
    struct cudaChannelFormatDesc format = channel_format(shape->Format, shape->NumChannels);
    return (CUresult)cudaMallocArray(array, &format, shape->Width, shape->Height, cudaArrayDefault);
}

CUresult cuArrayDestroy(CUarray array) {
    return (CUresult)cudaFreeArray(array);
}

CUresult cuTexObjectCreate(CUtexObject *object, const CUDA_RESOURCE_DESC *resource, const CUDA_TEXTURE_DESC *sampling,
                           const struct cudaResourceViewDesc *view) {
    if (!resource || !sampling || sampling->flags > (CU_TRSF_READ_AS_INTEGER | CU_TRSF_NORMALIZED_COORDINATES) ||
        (resource->resType == CU_RESOURCE_TYPE_ARRAY && !resource->res.array.hArray))
        return CUDA_ERROR_INVALID_VALUE;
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
    return (CUresult)cudaCreateTextureObject(object, &where, &how, view);
}

CUresult cuTexObjectDestroy(CUtexObject object) {
    return (CUresult)cudaDestroyTextureObject(object);
}
