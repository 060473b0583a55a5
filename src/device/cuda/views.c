/* Textures, surfaces and tensor maps on the CUDA driver. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "device/cuda/state.h"
#include "device/limits.h"

typedef struct {
    View view;
    ViewShape shape;
    CuAddress address;
    CuArray array; /* a copy of the buffer in the texture unit's own layout, or NULL */
    uint64_t object;
    _Alignas(128) char tensor_map[128];
} CudaView;

/* 0 for an element that a texture cannot hold. */
static const int array_formats[SCALAR_COUNT] = {
    [SCALAR_BOOL] = CU_AD_FORMAT_UNSIGNED_INT8, [SCALAR_U8] = CU_AD_FORMAT_UNSIGNED_INT8,
    [SCALAR_I8] = CU_AD_FORMAT_SIGNED_INT8,     [SCALAR_U16] = CU_AD_FORMAT_UNSIGNED_INT16,
    [SCALAR_I16] = CU_AD_FORMAT_SIGNED_INT16,   [SCALAR_U32] = CU_AD_FORMAT_UNSIGNED_INT32,
    [SCALAR_I32] = CU_AD_FORMAT_SIGNED_INT32,   [SCALAR_F16] = CU_AD_FORMAT_HALF,
    [SCALAR_F32] = CU_AD_FORMAT_FLOAT,
};

/* A tensor map only moves elements, so one that it does not know goes as an unsigned integer of the same size. */
static const int tensor_types[SCALAR_COUNT] = {
    [SCALAR_BOOL] = CU_TENSOR_MAP_DATA_TYPE_UINT8,    [SCALAR_U8] = CU_TENSOR_MAP_DATA_TYPE_UINT8,
    [SCALAR_I8] = CU_TENSOR_MAP_DATA_TYPE_UINT8,      [SCALAR_E4M3] = CU_TENSOR_MAP_DATA_TYPE_UINT8,
    [SCALAR_E5M2] = CU_TENSOR_MAP_DATA_TYPE_UINT8,    [SCALAR_U16] = CU_TENSOR_MAP_DATA_TYPE_UINT16,
    [SCALAR_I16] = CU_TENSOR_MAP_DATA_TYPE_UINT16,    [SCALAR_U32] = CU_TENSOR_MAP_DATA_TYPE_UINT32,
    [SCALAR_I32] = CU_TENSOR_MAP_DATA_TYPE_INT32,     [SCALAR_U64] = CU_TENSOR_MAP_DATA_TYPE_UINT64,
    [SCALAR_I64] = CU_TENSOR_MAP_DATA_TYPE_INT64,     [SCALAR_F16] = CU_TENSOR_MAP_DATA_TYPE_FLOAT16,
    [SCALAR_BF16] = CU_TENSOR_MAP_DATA_TYPE_BFLOAT16, [SCALAR_F32] = CU_TENSOR_MAP_DATA_TYPE_FLOAT32,
    [SCALAR_F64] = CU_TENSOR_MAP_DATA_TYPE_FLOAT64,
};

/* The driver's number for a swizzle, or -1 if it has none of that size. */
static int swizzle_mode(uint32_t swizzle_bytes) {
    static const uint32_t sizes_bytes[] = {[CU_TENSOR_MAP_SWIZZLE_NONE] = 0,
                                           [CU_TENSOR_MAP_SWIZZLE_32B] = 32,
                                           [CU_TENSOR_MAP_SWIZZLE_64B] = 64,
                                           [CU_TENSOR_MAP_SWIZZLE_128B] = 128};
    for (size_t mode = 0; mode < COUNT(sizes_bytes); mode++)
        if (sizes_bytes[mode] == swizzle_bytes)
            return (int)mode;
    return -1;
}

static bool check_tensor_map(const Device *device, const CudaView *view, Error *err) {
    const ViewShape *shape = &view->shape;
    if (device->info.compute_major < 9)
        return fail(err, STATUS_BAD_INPUT, "a tensor map needs Hopper or later; this is %s", device->info.name);
    if (shape->channels > 1)
        return fail(err, STATUS_BAD_INPUT, "a tensor map's elements are single numbers, not vectors of %u",
                    shape->channels);

    for (unsigned axis = 0; axis < shape->rank; axis++) {
        if (shape->box[axis] < 1 || shape->box[axis] > 256)
            return fail(err, STATUS_BAD_INPUT, "a tensor map's box has 1 to 256 elements along each axis, not %u",
                        shape->box[axis]);
        if (axis > 0 && shape->pitch_bytes[axis - 1] % 16)
            return fail(err, STATUS_BAD_INPUT, "a tensor map's rows must be a multiple of 16 bytes apart, not %" PRIu64,
                        shape->pitch_bytes[axis - 1]);
    }

    uint64_t row_bytes = (uint64_t)shape->box[0] * scalars[shape->element].size_bytes;
    if (view->address % 16 || row_bytes % 16)
        return fail(err, STATUS_BAD_INPUT, "a tensor map's start and the rows of its box need multiples of 16 bytes");

    uint32_t swizzle = shape->swizzle_bytes;
    if (swizzle_mode(swizzle) < 0 || (swizzle && row_bytes > swizzle))
        return fail(err, STATUS_BAD_INPUT,
                    "a swizzle is of 32, 64 or 128 bytes, and no less than a row of the box (%" PRIu64 "); not %u",
                    row_bytes, swizzle);
    return true;
}

static bool make_tensor_map(const Device *device, CudaView *view, Error *err) {
    static const uint32_t steps[5] = {1, 1, 1, 1, 1};
    if (!check_tensor_map(device, view, err))
        return false;

    const ViewShape *shape = &view->shape;
    view->view.arg = (KernelArg){ARG_BYTES, view->tensor_map, sizeof view->tensor_map};
    CuResult code = cuda.TensorMapEncodeTiled(view->tensor_map, tensor_types[shape->element], shape->rank,
                                              view->address, shape->extent, shape->pitch_bytes, shape->box, steps,
                                              CU_TENSOR_MAP_INTERLEAVE_NONE, swizzle_mode(shape->swizzle_bytes),
                                              CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
    return cuda_check(code, "make the tensor map", err);
}

static bool make_resource(CudaView *view, CuResource *resource, Error *err) {
    const ViewShape *shape = &view->shape;
    int format = array_formats[shape->element];
    bool has_valid_channels = shape->channels == 1 || shape->channels == 2 || shape->channels == 4;
    if (!format || shape->rank > 3 || !has_valid_channels)
        return fail(err, STATUS_BAD_INPUT, "CUDA has no %s of %u dimensions with %u channels of %s",
                    view_kind_name(shape->kind), shape->rank, shape->channels, scalars[shape->element].name);

    /* Linear memory may be far longer than an array, but only tex1Dfetch reads it. */
    memset(resource, 0, sizeof *resource);
    if (shape->kind == VIEW_TEXTURE && shape->rank == 1 && !shape->is_sampled) {
        resource->type = CU_RESOURCE_TYPE_LINEAR;
        resource->linear =
            (__typeof__(resource->linear)){view->address, format, shape->channels, view_row_bytes(shape)};
        return true;
    }

    CuArrayShape array = {.format = format, .channels = shape->channels};
    if (shape->kind == VIEW_SURFACE)
        array.flags = CUDA_ARRAY3D_SURFACE_LDST;
    for (unsigned axis = 0; axis < shape->rank; axis++)
        array.extent[axis] = shape->extent[axis];
    if (!cuda_check(cuda.Array3DCreate(&view->array, &array), "make an array of this size", err))
        return false;

    resource->type = CU_RESOURCE_TYPE_ARRAY;
    resource->array = view->array;
    return true;
}

static bool reads_integers(const ViewShape *shape) {
    return !scalar_is_float(shape->element) && !shape->normalized_values;
}

static bool check_texture(const ViewShape *shape, Error *err) {
    if (shape->edge >= EDGE_WRAP && !shape->normalized_coordinates)
        return fail(err, STATUS_BAD_INPUT, "a texture that wraps or mirrors needs normalized coordinates");
    if (shape->linear_filter && reads_integers(shape))
        return fail(err, STATUS_BAD_INPUT, "a texture of integers can be filtered only if they are normalized");

    /* The driver accepts wider integers, and the kernel then reads their bits. */
    if (shape->normalized_values && !scalar_is_float(shape->element) && scalars[shape->element].size_bytes > 2)
        return fail(err, STATUS_BAD_INPUT, "only integers of 8 or 16 bits are read as fractions");

    if (shape->rank == 3 && shape->pitch_bytes[1] % shape->pitch_bytes[0])
        return fail(err, STATUS_BAD_INPUT, "the slices of a %s must be a whole number of rows apart",
                    view_kind_name(shape->kind));
    return true;
}

static CuSampling sampling_of(const ViewShape *shape) {
    static const int address_modes[] = {[EDGE_WRAP] = CU_TR_ADDRESS_MODE_WRAP,
                                        [EDGE_CLAMP] = CU_TR_ADDRESS_MODE_CLAMP,
                                        [EDGE_MIRROR] = CU_TR_ADDRESS_MODE_MIRROR,
                                        [EDGE_BORDER] = CU_TR_ADDRESS_MODE_BORDER};
    int mode = address_modes[shape->edge];
    CuSampling sampling = {.edges = {mode, mode, mode}, .filter = shape->linear_filter};

    if (reads_integers(shape))
        sampling.flags |= CU_TRSF_READ_AS_INTEGER;
    if (shape->normalized_coordinates)
        sampling.flags |= CU_TRSF_NORMALIZED_COORDINATES;
    return sampling;
}

static bool make_texture_or_surface(CudaView *view, Error *err) {
    CuResource resource;
    if (!check_texture(&view->shape, err) || !make_resource(view, &resource, err))
        return false;

    view->view.arg = (KernelArg){ARG_BYTES, &view->object, sizeof view->object};
    if (view->shape.kind == VIEW_SURFACE)
        return cuda_check(cuda.SurfObjectCreate(&view->object, &resource), "make the surface", err);

    CuSampling sampling = sampling_of(&view->shape);
    return cuda_check(cuda.TexObjectCreate(&view->object, &resource, &sampling, NULL), "make the texture", err);
}

bool cuda_sync_view(Device *device, View *view, bool to_buffer, Error *err) {
    const CudaView *own = (const CudaView *)view;
    const ViewShape *shape = &own->shape;
    if (!own->array)
        return true;

    CuCopy3D copy = {
        .row_bytes = view_row_bytes(shape), .rows = view_extent(shape, 1), .slices = view_extent(shape, 2)};
    CuCopySide *array = to_buffer ? &copy.from : &copy.to;
    *array = (CuCopySide){.memory_type = CU_MEMORYTYPE_ARRAY, .array = own->array};

    CuCopySide *buffer = to_buffer ? &copy.to : &copy.from;
    *buffer = (CuCopySide){
        .memory_type = CU_MEMORYTYPE_DEVICE, .address = own->address, .pitch_bytes = copy.row_bytes, .rows = copy.rows};
    if (shape->rank > 1)
        buffer->pitch_bytes = shape->pitch_bytes[0];
    if (shape->rank > 2)
        buffer->rows = shape->pitch_bytes[1] / shape->pitch_bytes[0];

    cuda_enter(device);
    return cuda_check(cuda.Memcpy3DAsync(&copy, NULL), "copy between an array and its buffer", err);
}

void cuda_release_view(Device *device, View *view) {
    CudaView *own = (CudaView *)view;
    cuda_timer_open_gate(cuda_enter(device));

    if (own->object) {
        cuda.CtxSynchronize();
        if (own->shape.kind == VIEW_SURFACE)
            cuda.SurfObjectDestroy(own->object);
        else
            cuda.TexObjectDestroy(own->object);
    }

    if (own->array)
        cuda.ArrayDestroy(own->array);
    free(own);
}

static bool set_up_view(Device *device, CudaView *view, Error *err) {
    if (view->shape.kind == VIEW_TENSOR_MAP)
        return make_tensor_map(device, view, err);
    return make_texture_or_surface(view, err) && cuda_sync_view(device, &view->view, false, err);
}

View *cuda_create_view(Device *device, const ViewShape *shape, Error *err) {
    if (shape->kind == VIEW_IMAGE || shape->kind == VIEW_SAMPLER) {
        fail(err, STATUS_BAD_INPUT, "a CUDA kernel takes no %s; it has textures and surfaces",
             view_kind_name(shape->kind));
        return NULL;
    }
    if (!check_view_fits(shape, err))
        return NULL;

    CudaView *view = aligned_alloc(_Alignof(CudaView), sizeof *view);
    if (!view) {
        fail_host_memory(err);
        return NULL;
    }

    cuda_enter(device);
    *view = (CudaView){.shape = *shape, .address = shape->memory->address + shape->offset_bytes};
    if (!set_up_view(device, view, err)) {
        cuda_release_view(device, &view->view);
        return NULL;
    }
    return &view->view;
}
