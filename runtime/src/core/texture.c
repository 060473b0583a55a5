#include "core/texture.h"

#include <limits.h>
#include <string.h>

#include "core/mirror.h"
#include "core/module.h"

_Static_assert(sizeof(TextureDescriptor) <= 128, "the compiler driver gives a texture reference 128 bytes");

typedef struct {
    const struct textureReference *reference;
    const Context *context;
    unsigned resets;
    enum cudaResourceType type;
    TextureDescriptor descriptor;
    struct textureReference applied; /* the reference as it was when the descriptor was made */
} TextureBinding;

static LIST(TextureBinding) bindings;

static int channel_count(const struct cudaChannelFormatDesc *format) {
    if (format->w)
        return 4;
    return format->y ? 2 : 1;
}

cudaError_t describe_format(const struct cudaChannelFormatDesc *format, TextureDescriptor *descriptor) {
    REQUIRE(format);
    int bits = format->x, channels = channel_count(format);
    bool has_equal_channels =
        format->y == bits * (channels > 1) && format->z == bits * (channels > 2) && format->w == format->z;
    bool has_known_type = format->f <= cudaChannelFormatKindFloat &&
                          (bits == 16 || bits == 32 || (bits == 8 && format->f != cudaChannelFormatKindFloat));
    if (!has_equal_channels || !has_known_type)
        return note_error(cudaErrorInvalidChannelDescriptor);

    *descriptor =
        (TextureDescriptor){.channels = channels, .channel_bytes = bits / 8, .kind = format->f, .extent = {1, 1, 1}};
    return cudaSuccess;
}

size_t texel_bytes(const TextureDescriptor *descriptor) {
    return (size_t)descriptor->channels * descriptor->channel_bytes;
}

Pitched array_at(cudaArray_const_t array, size_t x_bytes, size_t y, size_t z) {
    size_t row_bytes = array->texel_bytes * array->extent.width, slice_bytes = row_bytes * MAX(array->extent.height, 1);
    return (Pitched){array->data + z * slice_bytes + y * row_bytes + x_bytes, row_bytes, slice_bytes};
}

static cudaError_t describe_array(cudaArray_const_t array, TextureDescriptor *descriptor) {
    if (!array)
        return cudaErrorInvalidResourceHandle;
    TRY(describe_format(&array->format, descriptor));

    Pitched corner = array_at(array, 0, 0, 0);
    descriptor->data = corner.start;
    descriptor->row_bytes = corner.row_pitch;
    descriptor->slice_bytes = corner.slice_pitch;
    descriptor->extent[0] = (int)array->extent.width;
    descriptor->extent[1] = (int)MAX(array->extent.height, 1);
    descriptor->extent[2] = (int)MAX(array->extent.depth, 1);
    return cudaSuccess;
}

cudaError_t describe_resource(const struct cudaResourceDesc *resource, TextureDescriptor *descriptor) {
    if (resource->resType == cudaResourceTypeArray)
        return describe_array(resource->res.array.array, descriptor);
    REQUIRE(resource->resType == cudaResourceTypeLinear || resource->resType == cudaResourceTypePitch2D);

    /* The two kinds begin alike. */
    char *start = resource->res.linear.devPtr;
    TRY(describe_format(&resource->res.linear.desc, descriptor));
    REQUIRE(start && (uintptr_t)start % texel_bytes(descriptor) == 0);

    MemoryBlock *block = block_find(start);
    descriptor->data = start;
    if (block)
        TRY(mirror_expose(block, start, (void **)&descriptor->data));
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

cudaError_t describe_sampling(const struct cudaTextureDesc *sampling, enum cudaResourceType type,
                              TextureDescriptor *descriptor) {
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

cudaError_t reference_store(const void *reference, const TextureDescriptor *descriptor) {
    if (!symbol_find(reference))
        return cudaErrorInvalidTexture;

    Memory memory;
    cudaError_t error = variable_memory(reference, &memory);
    if (error) /* a reference that no kernel uses has no variable */
        return error == cudaErrorInvalidSymbol ? cudaSuccess : error;
    return copy_now((void *)memory.address, descriptor, sizeof *descriptor);
}

static cudaError_t apply_binding(TextureBinding *binding) {
    const struct textureReference *reference = binding->reference;
    struct cudaTextureDesc sampling = {.filterMode = reference->filterMode,
                                       .readMode = reference->__readMode,
                                       .normalizedCoords = reference->normalized};
    memcpy(sampling.addressMode, reference->addressMode, sizeof sampling.addressMode);
    TRY(describe_sampling(&sampling, binding->type, &binding->descriptor));

    binding->applied = *reference;
    return reference_store(reference, &binding->descriptor);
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

cudaError_t texture_bind(const struct textureReference *reference, const struct cudaResourceDesc *resource) {
    static Arena lasting;
    TextureBinding binding = {reference, context_current(), context_current()->resets, resource->resType};
    TRY(describe_resource(resource, &binding.descriptor));
    TRY(apply_binding(&binding));

    forget_binding(reference);
    LIST_PUSH(&lasting, bindings, binding);
    return cudaSuccess;
}

cudaError_t texture_unbind(const struct textureReference *reference) {
    forget_binding(reference);
    return reference_store(reference, &(TextureDescriptor){0});
}
