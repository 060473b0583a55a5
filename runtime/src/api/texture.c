/* Arrays, texture and surface objects, and references. */
#include <stdlib.h>

#include "core/entry.h"
#include "core/texture.h"

struct cudaChannelFormatDesc cudaCreateChannelDesc(int x, int y, int z, int w, enum cudaChannelFormatKind kind) {
    return (struct cudaChannelFormatDesc){x, y, z, w, kind};
}

cudaError_t cudaMalloc3DArray(cudaArray_t *array, const struct cudaChannelFormatDesc *format, struct cudaExtent extent,
                              unsigned flags) {
    enum { LARGEST_EXTENT = 1 << 17 };
    TextureDescriptor layout;
    void *data;
    REQUIRE(array && extent.width && MAX(extent.width, MAX(extent.height, extent.depth)) <= LARGEST_EXTENT);
    TRY(describe_format(format, &layout));
    TRY(cudaMalloc(&data, texel_bytes(&layout) * extent.width * MAX(extent.height, 1) * MAX(extent.depth, 1)));

    *array = must_allocate(sizeof **array);

    **array = (struct cudaArray){data, *format, extent, flags, texel_bytes(&layout)};
    return cudaSuccess;
}

cudaError_t cudaMallocArray(cudaArray_t *array, const struct cudaChannelFormatDesc *format, size_t width, size_t height,
                            unsigned flags) {
    return cudaMalloc3DArray(array, format, make_cudaExtent(width, height, 0), flags);
}

cudaError_t cudaFreeArray(cudaArray_t array) {
    cudaError_t error = cudaFree(array ? array->data : NULL);
    free(array);
    return error;
}

cudaError_t cudaArrayGetInfo(struct cudaChannelFormatDesc *format, struct cudaExtent *extent, unsigned *flags,
                             cudaArray_t array) {
    REQUIRE(array);
    if (format)
        *format = array->format;
    if (extent)
        *extent = array->extent;
    if (flags)
        *flags = array->flags;
    return cudaSuccess;
}

cudaError_t cudaGetChannelDesc(struct cudaChannelFormatDesc *format, cudaArray_const_t array) {
    return cudaArrayGetInfo(format, NULL, NULL, (cudaArray_t)array);
}

cudaError_t cudaCreateTextureObject(cudaTextureObject_t *object, const struct cudaResourceDesc *resource,
                                    const struct cudaTextureDesc *sampling, const struct cudaResourceViewDesc *view) {
    TextureDescriptor descriptor;
    void *address;
    REQUIRE(object && resource && sampling && !view);
    TRY(WITH_DEVICE(describe_resource(resource, &descriptor)));
    TRY(note_error(describe_sampling(sampling, resource->resType, &descriptor)));
    TRY(cudaMalloc(&address, sizeof descriptor));

    *object = (uintptr_t)address;
    return WITH_DEVICE(copy_now(address, &descriptor, sizeof descriptor));
}

cudaError_t cudaCreateSurfaceObject(cudaSurfaceObject_t *object, const struct cudaResourceDesc *resource) {
    REQUIRE(resource && resource->resType == cudaResourceTypeArray);
    return cudaCreateTextureObject(object, resource, &(struct cudaTextureDesc){0}, NULL);
}

cudaError_t cudaDestroyTextureObject(cudaTextureObject_t object) {
    return cudaFree((void *)object);
}

cudaError_t cudaDestroySurfaceObject(cudaSurfaceObject_t object) {
    return cudaDestroyTextureObject(object);
}

static cudaError_t bind(size_t *offset, const struct textureReference *reference, struct cudaResourceDesc resource) {
    REQUIRE(reference);
    if (offset)
        *offset = 0;
    return WITH_DEVICE(texture_bind(reference, &resource));
}

cudaError_t cudaBindTexture(size_t *offset, const struct textureReference *reference, const void *pointer,
                            const struct cudaChannelFormatDesc *format, size_t size) {
    REQUIRE(format);
    return bind(offset, reference,
                (struct cudaResourceDesc){cudaResourceTypeLinear, .res.linear = {(void *)pointer, *format, size}});
}

cudaError_t cudaBindTexture2D(size_t *offset, const struct textureReference *reference, const void *pointer,
                              const struct cudaChannelFormatDesc *format, size_t width, size_t height, size_t pitch) {
    REQUIRE(format);
    return bind(offset, reference,
                (struct cudaResourceDesc){cudaResourceTypePitch2D,
                                          .res.pitch2D = {(void *)pointer, *format, width, height, pitch}});
}

/* The array's own format counts, so `format` must agree with it if it is given. */
static cudaError_t array_resource(cudaArray_const_t array, const struct cudaChannelFormatDesc *format,
                                  struct cudaResourceDesc *resource) {
    REQUIRE(array);
    *resource = (struct cudaResourceDesc){cudaResourceTypeArray, .res.array = {(cudaArray_t)array}};
    bool agrees = !format || (format->x == array->format.x && format->y == array->format.y &&
                              format->w == array->format.w && format->f == array->format.f);
    return agrees ? cudaSuccess : note_error(cudaErrorInvalidChannelDescriptor);
}

cudaError_t cudaBindTextureToArray(const struct textureReference *reference, cudaArray_const_t array,
                                   const struct cudaChannelFormatDesc *format) {
    struct cudaResourceDesc resource;
    TRY(array_resource(array, format, &resource));
    return bind(NULL, reference, resource);
}

cudaError_t cudaBindSurfaceToArray(const struct surfaceReference *reference, cudaArray_const_t array,
                                   const struct cudaChannelFormatDesc *format) {
    struct cudaResourceDesc resource;
    TextureDescriptor descriptor;
    TRY(array_resource(array, format, &resource));
    TRY(WITH_DEVICE(describe_resource(&resource, &descriptor)));
    return WITH_DEVICE(reference_store(reference, &descriptor));
}

cudaError_t cudaUnbindTexture(const struct textureReference *reference) {
    return WITH_DEVICE(texture_unbind(reference));
}
