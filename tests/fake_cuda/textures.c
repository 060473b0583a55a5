/* Arrays, textures and surfaces. An array is packed rows in device memory, and an object is the translated back end's.
 */
#include <string.h>

#include "fake.h"

struct CuArray {
    CuArrayShape shape;
    CuAddress address;
};

typedef struct {
    uint64_t handle;
    View *view;
    CuResource resource;
    CuSampling sampling;
} FakeTexture;

static LIST(FakeTexture) textures;

static const Scalar format_elements[] = {
    [CU_AD_FORMAT_UNSIGNED_INT8] = SCALAR_U8,   [CU_AD_FORMAT_SIGNED_INT8] = SCALAR_I8,
    [CU_AD_FORMAT_UNSIGNED_INT16] = SCALAR_U16, [CU_AD_FORMAT_SIGNED_INT16] = SCALAR_I16,
    [CU_AD_FORMAT_UNSIGNED_INT32] = SCALAR_U32, [CU_AD_FORMAT_SIGNED_INT32] = SCALAR_I32,
    [CU_AD_FORMAT_HALF] = SCALAR_F16,           [CU_AD_FORMAT_FLOAT] = SCALAR_F32,
};

static size_t array_row_bytes(const CuArrayShape *shape) {
    return shape->extent[0] * shape->channels * scalars[format_elements[shape->format]].size_bytes;
}

ENTRY(cuArray3DCreate_v2, (CuArray *, array), (const CuArrayShape *, shape)) {
    *array = NEW(&fake_arena, struct CuArray);
    (*array)->shape = *shape;

    size_t size_bytes = array_row_bytes(shape) * MAX(shape->extent[1], 1) * MAX(shape->extent[2], 1);
    return memory_allocate(&(*array)->address, size_bytes);
}

ENTRY(cuArray3DGetDescriptor_v2, (CuArrayShape *, shape), (CuArray, array)) {
    *shape = array->shape;
    return CUDA_SUCCESS;
}

ENTRY(cuArrayDestroy, (CuArray, array)) {
    return memory_free(array->address);
}

static CuAddress row_address(const CuCopySide *side, size_t y, size_t z) {
    CuAddress start = side->memory_type == CU_MEMORYTYPE_HOST ? (CuAddress)side->host : side->address;
    size_t pitch_bytes = side->pitch_bytes, rows = side->rows;
    if (side->memory_type == CU_MEMORYTYPE_ARRAY) {
        start = side->array->address;
        pitch_bytes = array_row_bytes(&side->array->shape);
        rows = side->array->shape.extent[1];
    }
    return start + ((side->z + z) * rows + side->y + y) * pitch_bytes + side->x_bytes;
}

ENTRY(cuMemcpy3DAsync_v2, (const CuCopy3D *, copy), (CuStream, stream)) {
    CuResult code = CUDA_SUCCESS;
    for (size_t z = 0; z < copy->slices; z++)
        for (size_t y = 0; y < copy->rows && !code; y++)
            code = memory_move(row_address(&copy->to, y, z), row_address(&copy->from, y, z), copy->row_bytes);

    stream_add_work(stream, CUPTI_ACTIVITY_KIND_MEMCPY, NULL, COPY_NS);
    return code;
}

ENTRY(cuMemcpy3D_v2, (const CuCopy3D *, copy)) {
    CuResult code = cuMemcpy3DAsync_v2_body(copy, NULL);
    return code ? code : stream_wait(NULL);
}

/* The resource as an array: its start, its shape, and the bytes from one row to the next. */
static size_t lay_out(const CuResource *resource, struct CuArray *layout) {
    if (resource->type == CU_RESOURCE_TYPE_ARRAY) {
        *layout = *resource->array;
        return array_row_bytes(&layout->shape);
    }

    /* The linear and the pitched form start alike. */
    *layout = (struct CuArray){{{1}, resource->linear.format, resource->linear.channels}, resource->linear.address};
    if (resource->type == CU_RESOURCE_TYPE_PITCH2D) {
        memcpy(layout->shape.extent, resource->pitched.extent, sizeof resource->pitched.extent);
        return resource->pitched.pitch_bytes;
    }

    layout->shape.extent[0] = resource->linear.size_bytes / array_row_bytes(&layout->shape);
    return resource->linear.size_bytes;
}

static CuResult create_object(uint64_t *handle, ViewKind kind, const CuResource *resource, const CuSampling *sampling) {
    static const EdgeMode edges[] = {[CU_TR_ADDRESS_MODE_WRAP] = EDGE_WRAP,
                                     [CU_TR_ADDRESS_MODE_CLAMP] = EDGE_CLAMP,
                                     [CU_TR_ADDRESS_MODE_MIRROR] = EDGE_MIRROR,
                                     [CU_TR_ADDRESS_MODE_BORDER] = EDGE_BORDER};
    struct CuArray layout;
    size_t pitch_bytes = lay_out(resource, &layout);
    const size_t *extent = layout.shape.extent;
    ViewShape shape = {
        .kind = kind,
        .memory = &(Memory){.address = layout.address, .size_bytes = SIZE_MAX},
        .element = format_elements[layout.shape.format],
        .channels = layout.shape.channels,
        .rank = 1 + (extent[1] > 0) + (extent[2] > 0),
        .extent = {extent[0], extent[1], extent[2]},
        .pitch_bytes = {pitch_bytes, pitch_bytes * extent[1]},
        .normalized_values = !(sampling->flags & CU_TRSF_READ_AS_INTEGER),
        .linear_filter = sampling->filter,
        .normalized_coordinates = sampling->flags & CU_TRSF_NORMALIZED_COORDINATES,
        .edge = edges[sampling->edges[0]],
    };

    Error err;
    View *view = fake_device->backend->create_view(fake_device, &shape, &err);
    if (!view)
        return give_up(CUDA_ERROR_INVALID_VALUE, &err);

    memcpy(handle, view->arg.bytes, sizeof *handle);
    LIST_PUSH(&fake_arena, textures, (FakeTexture){*handle, view, *resource, *sampling});
    return CUDA_SUCCESS;
}

ENTRY(cuTexObjectCreate, (uint64_t *, handle), (const CuResource *, resource), (const CuSampling *, sampling),
      (const void *, view)) {
    return view ? CUDA_ERROR_NOT_SUPPORTED : create_object(handle, VIEW_TEXTURE, resource, sampling);
}

ENTRY(cuSurfObjectCreate, (uint64_t *, handle), (const CuResource *, resource)) {
    if (resource->type != CU_RESOURCE_TYPE_ARRAY || !(resource->array->shape.flags & CUDA_ARRAY3D_SURFACE_LDST))
        return CUDA_ERROR_INVALID_VALUE;
    return create_object(handle, VIEW_SURFACE, resource, &(CuSampling){.flags = CU_TRSF_READ_AS_INTEGER});
}

static FakeTexture *find_texture(uint64_t handle) {
    LIST_EACH (texture, textures)
        if (texture->handle == handle)
            return texture;
    return NULL;
}

ENTRY(cuTexObjectDestroy, (uint64_t, handle)) {
    FakeTexture *texture = find_texture(handle);
    if (!texture)
        return CUDA_ERROR_INVALID_VALUE;

    fake_device->backend->release_view(fake_device, texture->view);
    *texture = textures.items[--textures.count];
    return CUDA_SUCCESS;
}

ENTRY(cuSurfObjectDestroy, (uint64_t, handle)) {
    return cuTexObjectDestroy_body(handle);
}

ENTRY(cuTexObjectGetResourceDesc, (CuResource *, resource), (uint64_t, handle)) {
    const FakeTexture *texture = find_texture(handle);
    if (!texture)
        return CUDA_ERROR_INVALID_VALUE;

    *resource = texture->resource;
    return CUDA_SUCCESS;
}

ENTRY(cuSurfObjectGetResourceDesc, (CuResource *, resource), (uint64_t, handle)) {
    return cuTexObjectGetResourceDesc_body(resource, handle);
}

ENTRY(cuTexObjectGetTextureDesc, (CuSampling *, sampling), (uint64_t, handle)) {
    const FakeTexture *texture = find_texture(handle);
    if (!texture)
        return CUDA_ERROR_INVALID_VALUE;

    *sampling = texture->sampling;
    return CUDA_SUCCESS;
}

/* The stand-in's GPU is older than Hopper. */
ENTRY(cuTensorMapEncodeTiled, (void *, map)) {
    return CUDA_ERROR_NOT_SUPPORTED;
}
