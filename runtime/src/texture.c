/* Arrays, and the descriptors from which device code samples textures and surfaces. An array is dense device memory.
 * An object's descriptor has an allocation of its own; a reference's is the device variable of that name. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "runtime.h"

typedef struct __lathe_texture Descriptor;
_Static_assert(sizeof(Descriptor) <= 128, "the compiler driver gives a texture reference 128 bytes");

struct cudaChannelFormatDesc cudaCreateChannelDesc(int x, int y, int z, int w, enum cudaChannelFormatKind kind) {
    return (struct cudaChannelFormatDesc){x, y, z, w, kind};
}

static cudaError_t read_format(const struct cudaChannelFormatDesc *format, Descriptor *descriptor) {
    REQUIRE(format);
    int bits = format->x, channels = format->w ? 4 : format->y ? 2 : 1;
    if ((bits != 8 && bits != 16 && bits != 32) || format->y != bits * (channels > 1) ||
        format->z != bits * (channels > 2) || format->w != format->z || format->f > cudaChannelFormatKindFloat ||
        (format->f == cudaChannelFormatKindFloat && bits == 8))
        return note_error(cudaErrorInvalidChannelDescriptor);
    *descriptor = (Descriptor){.channels = channels, .channel_bytes = bits / 8, .kind = format->f, .extent = {1, 1, 1}};
    return cudaSuccess;
}

static size_t texel_bytes(const Descriptor *descriptor) {
    return (size_t)descriptor->channels * descriptor->channel_bytes;
}

cudaError_t cudaMalloc3DArray(cudaArray_t *array, const struct cudaChannelFormatDesc *format, struct cudaExtent extent,
                              unsigned flags) {
    enum { LARGEST_EXTENT = 1 << 17 };
    Descriptor layout;
    void *data;
    REQUIRE(array && extent.width && MAX(extent.width, MAX(extent.height, extent.depth)) <= LARGEST_EXTENT);
    TRY(read_format(format, &layout));
    TRY(cudaMalloc(&data, texel_bytes(&layout) * extent.width * MAX(extent.height, 1) * MAX(extent.depth, 1)));
    if (!(*array = malloc(sizeof **array)))
        return cudaFree(data), note_error(cudaErrorMemoryAllocation);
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

Pitched array_at(cudaArray_const_t array, size_t x_bytes, size_t y, size_t z) {
    size_t row_bytes = array->texel_bytes * array->extent.width, slice_bytes = row_bytes * MAX(array->extent.height, 1);
    return (Pitched){array->data + z * slice_bytes + y * row_bytes + x_bytes, row_bytes, slice_bytes};
}

cudaError_t cudaMemcpy2DToArrayAsync(cudaArray_t to, size_t x_bytes, size_t y, const void *from, size_t pitch,
                                     size_t width, size_t height, enum cudaMemcpyKind kind, cudaStream_t stream) {
    REQUIRE(to && (height <= 1 || x_bytes + width <= to->texel_bytes * to->extent.width));
    Pitched corner = array_at(to, x_bytes, y, 0);
    return cudaMemcpy2DAsync(corner.start, corner.row_pitch, from, pitch, width, height, kind, stream);
}

cudaError_t cudaMemcpy2DToArray(cudaArray_t to, size_t x_bytes, size_t y, const void *from, size_t pitch, size_t width,
                                size_t height, enum cudaMemcpyKind kind) {
    return cudaMemcpy2DToArrayAsync(to, x_bytes, y, from, pitch, width, height, kind, NULL);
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

static cudaError_t describe_array(cudaArray_const_t array, Descriptor *descriptor) {
    if (!array)
        return cudaErrorInvalidResourceHandle;
    TRY(read_format(&array->format, descriptor));
    Pitched corner = array_at(array, 0, 0, 0);
    descriptor->data = corner.start;
    descriptor->row_bytes = corner.row_pitch;
    descriptor->slice_bytes = corner.slice_pitch;
    descriptor->extent[0] = (int)array->extent.width;
    descriptor->extent[1] = (int)MAX(array->extent.height, 1);
    descriptor->extent[2] = (int)MAX(array->extent.depth, 1);
    return cudaSuccess;
}

static cudaError_t describe_resource(const struct cudaResourceDesc *resource, Descriptor *descriptor) {
    if (resource->resType == cudaResourceTypeArray)
        return describe_array(resource->res.array.array, descriptor);
    REQUIRE(resource->resType == cudaResourceTypeLinear || resource->resType == cudaResourceTypePitch2D);
    /* The two kinds begin alike. */
    char *start = resource->res.linear.devPtr;
    TRY(read_format(&resource->res.linear.desc, descriptor));
    REQUIRE(start && (uintptr_t)start % texel_bytes(descriptor) == 0);
    Block *block = block_find(start);
    descriptor->data = start;
    if (block)
        TRY(block_expose(block, start, (void **)&descriptor->data));
    if (resource->resType == cudaResourceTypeLinear) {
        size_t size_bytes = MIN(resource->res.linear.sizeInBytes,
                                block ? block->size_bytes - (size_t)(start - block->start) : SIZE_MAX);
        descriptor->extent[0] = (int)MIN(size_bytes / texel_bytes(descriptor), (size_t)INT_MAX);
        return cudaSuccess;
    }
    REQUIRE(resource->res.pitch2D.width <= INT_MAX && resource->res.pitch2D.height <= INT_MAX &&
            resource->res.pitch2D.width * texel_bytes(descriptor) <= resource->res.pitch2D.pitchInBytes);
    descriptor->row_bytes = resource->res.pitch2D.pitchInBytes;
    descriptor->extent[0] = (int)resource->res.pitch2D.width;
    descriptor->extent[1] = (int)resource->res.pitch2D.height;
    return cudaSuccess;
}

static cudaError_t describe_sampling(const struct cudaTextureDesc *sampling, enum cudaResourceType type,
                                     Descriptor *descriptor) {
    if (sampling->sRGB)
        return report(cudaErrorNotSupported, "sRGB textures are not supported");
    bool is_float = descriptor->kind == cudaChannelFormatKindFloat;
    bool is_filtered = sampling->filterMode == cudaFilterModeLinear && type != cudaResourceTypeLinear;
    descriptor->normalized_values = sampling->readMode == cudaReadModeNormalizedFloat && !is_float;
    if (descriptor->normalized_values && descriptor->channel_bytes == 4)
        return cudaErrorInvalidNormSetting;
    if (is_filtered && !is_float && !descriptor->normalized_values)
        return cudaErrorInvalidFilterSetting;
    descriptor->stored_bytes = descriptor->normalized_values ? 0 : (int)texel_bytes(descriptor);
    descriptor->linear_filter = is_filtered;
    descriptor->normalized_coordinates = sampling->normalizedCoords;
    for (int axis = 0; axis < 3; axis++) {
        /* Only normalised coordinates wrap or mirror. */
        enum cudaTextureAddressMode mode = sampling->addressMode[axis];
        descriptor->address_mode[axis] =
            sampling->normalizedCoords || mode == cudaAddressModeBorder ? mode : cudaAddressModeClamp;
    }
    memcpy(descriptor->border, sampling->borderColor, sizeof descriptor->border);
    return cudaSuccess;
}

cudaError_t cudaCreateTextureObject(cudaTextureObject_t *object, const struct cudaResourceDesc *resource,
                                    const struct cudaTextureDesc *sampling, const struct cudaResourceViewDesc *view) {
    Descriptor descriptor;
    void *address;
    REQUIRE(object && resource && sampling && !view);
    TRY(WITH_DEVICE(describe_resource(resource, &descriptor)));
    TRY(note_error(describe_sampling(sampling, resource->resType, &descriptor)));
    TRY(cudaMalloc(&address, sizeof descriptor));
    *object = (uintptr_t)address;
    return cudaMemcpyAsync(address, &descriptor, sizeof descriptor, cudaMemcpyHostToDevice, INTERNAL_STREAM);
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

static cudaError_t store_descriptor(const void *reference, const Descriptor *descriptor) {
    if (!symbol_find(reference))
        return cudaErrorInvalidTexture;
    Memory memory;
    cudaError_t error = variable_memory(reference, &memory);
    if (error) /* a reference that no kernel uses has no variable */
        return error == cudaErrorInvalidSymbol ? cudaSuccess : error;
    return cudaMemcpyAsync((void *)memory.address, descriptor, sizeof *descriptor, cudaMemcpyHostToDevice,
                           INTERNAL_STREAM);
}

typedef struct {
    const struct textureReference *reference;
    const Context *context;
    unsigned resets;
    enum cudaResourceType type;
    Descriptor descriptor;
    struct textureReference applied; /* the reference as it was when the descriptor was made */
} Binding;

static LIST(Binding) bindings;

static cudaError_t apply_binding(Binding *binding) {
    const struct textureReference *reference = binding->reference;
    struct cudaTextureDesc sampling = {.filterMode = reference->filterMode,
                                       .readMode = reference->__readMode,
                                       .normalizedCoords = reference->normalized};
    memcpy(sampling.addressMode, reference->addressMode, sizeof sampling.addressMode);
    TRY(describe_sampling(&sampling, binding->type, &binding->descriptor));
    binding->applied = *reference;
    return store_descriptor(reference, &binding->descriptor);
}

cudaError_t textures_refresh(Context *context) {
    LIST_EACH (binding, bindings)
        if (binding->context == context && binding->resets == context->resets && symbol_find(binding->reference) &&
            memcmp(&binding->applied, binding->reference, sizeof binding->applied) != 0)
            TRY(apply_binding(binding));
    return cudaSuccess;
}

static void forget_binding(const struct textureReference *reference) {
    for (size_t i = bindings.count; i--;)
        if (bindings.items[i].reference == reference && bindings.items[i].context == context_current())
            bindings.items[i] = bindings.items[--bindings.count];
}

static cudaError_t add_binding(const struct textureReference *reference, const struct cudaResourceDesc *resource) {
    static Arena lasting;
    Binding binding = {reference, context_current(), context_current()->resets, resource->resType};
    TRY(describe_resource(resource, &binding.descriptor));
    TRY(apply_binding(&binding));
    forget_binding(reference);
    LIST_PUSH(&lasting, bindings, binding);
    return cudaSuccess;
}

static cudaError_t bind(size_t *offset, const struct textureReference *reference, struct cudaResourceDesc resource) {
    REQUIRE(reference);
    if (offset)
        *offset = 0;
    return WITH_DEVICE(add_binding(reference, &resource));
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
    Descriptor descriptor;
    TRY(array_resource(array, format, &resource));
    TRY(WITH_DEVICE(describe_resource(&resource, &descriptor)));
    return WITH_DEVICE(store_descriptor(reference, &descriptor));
}

cudaError_t cudaUnbindTexture(const struct textureReference *reference) {
    return WITH_DEVICE((forget_binding(reference), store_descriptor(reference, &(Descriptor){0})));
}
