/* Arrays, and the descriptors from which device code samples textures and surfaces. An array is dense device memory.
 * An object's descriptor has an allocation of its own; a reference's is the device variable of that name. */
#ifndef LATHE_RUNTIME_CORE_TEXTURE_H
#define LATHE_RUNTIME_CORE_TEXTURE_H

#include "core/transfer.h"

struct cudaArray {
    char *data;
    struct cudaChannelFormatDesc format;
    struct cudaExtent extent; /* as it was asked for, with zeros for the axes that it lacks */
    unsigned flags;
    size_t texel_bytes;
};

typedef struct __lathe_texture TextureDescriptor;

Pitched array_at(cudaArray_const_t array, size_t x_bytes, size_t y, size_t z);
size_t texel_bytes(const TextureDescriptor *descriptor);

/* Each of the first two starts a descriptor, and the third completes one. */
cudaError_t describe_format(const struct cudaChannelFormatDesc *format, TextureDescriptor *descriptor);
cudaError_t describe_resource(const struct cudaResourceDesc *resource, TextureDescriptor *descriptor);
cudaError_t describe_sampling(const struct cudaTextureDesc *sampling, enum cudaResourceType type,
                              TextureDescriptor *descriptor);

/* Gives a texture or surface reference its descriptor. */
cudaError_t reference_store(const void *reference, const TextureDescriptor *descriptor);
cudaError_t texture_bind(const struct textureReference *reference, const struct cudaResourceDesc *resource);
cudaError_t texture_unbind(const struct textureReference *reference);
/* A program may change how a texture reference samples after binding it, which counts from the next launch. */
cudaError_t textures_refresh(Context *context);

#endif
