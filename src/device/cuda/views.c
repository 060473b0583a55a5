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

/* The driver's numbers for each element type. Those of a tensor map are one higher here, so that 0 means none. */
static const struct {
    int array_format, tensor_type;
} formats[SCALAR_COUNT] = {
    [SCALAR_BOOL] = {0x01, 1}, [SCALAR_U8] = {0x01, 1},  [SCALAR_I8] = {0x08, 1},  [SCALAR_E4M3] = {0, 1},
    [SCALAR_E5M2] = {0, 1},    [SCALAR_U16] = {0x02, 2}, [SCALAR_I16] = {0x09, 2}, [SCALAR_U32] = {0x03, 3},
    [SCALAR_I32] = {0x0a, 4},  [SCALAR_U64] = {0, 5},    [SCALAR_I64] = {0, 6},    [SCALAR_F16] = {0x10, 7},
    [SCALAR_F32] = {0x20, 8},  [SCALAR_F64] = {0, 9},    [SCALAR_BF16] = {0, 10},
};

static bool check_tensor_map(const Device *device, const CudaView *view, Error *err) {
    const ViewShape *shape = &view->shape;
    uint64_t row_bytes = (uint64_t)shape->box[0] * scalars[shape->element].size_bytes;
    uint32_t swizzle = shape->swizzle_bytes;
    if (device->info.compute_major < 9)
        return fail(err, STATUS_BAD_INPUT, "a tensor map needs Hopper or later; this is %s", device->info.name);
    if (shape->channels > 1)
        return fail(err, STATUS_BAD_INPUT, "a tensor map's elements are single numbers, not vectors of %u",
                    shape->channels);
    for (unsigned axis = 0; axis < shape->rank; axis++) {
        if (shape->box[axis] - 1 >= 256)
            return fail(err, STATUS_BAD_INPUT, "a tensor map's box has 1 to 256 elements along each axis, not %u",
                        shape->box[axis]);
        if (axis > 0 && shape->pitch_bytes[axis - 1] % 16)
            return fail(err, STATUS_BAD_INPUT, "a tensor map's rows must be a multiple of 16 bytes apart, not %" PRIu64,
                        shape->pitch_bytes[axis - 1]);
    }
    if (view->address % 16 || row_bytes % 16)
        return fail(err, STATUS_BAD_INPUT, "a tensor map's start and the rows of its box need multiples of 16 bytes");
    if (swizzle && ((swizzle != 32 && swizzle != 64 && swizzle != 128) || row_bytes > swizzle))
        return fail(err, STATUS_BAD_INPUT,
                    "a swizzle is of 32, 64 or 128 bytes, and no less than a row of the box (%" PRIu64 "); not %u",
                    row_bytes, swizzle);
    return true;
}

static bool make_tensor_map(const Device *device, CudaView *view, Error *err) {
    enum { PROMOTE_128_BYTES = 2 };
    static const uint32_t steps[5] = {1, 1, 1, 1, 1};
    const ViewShape *shape = &view->shape;
    int swizzle = shape->swizzle_bytes == 128 ? 3 : (int)shape->swizzle_bytes / 32;
    view->view.arg = (KernelArg){ARG_BYTES, view->tensor_map, sizeof view->tensor_map};
    return check_tensor_map(device, view, err) &&
           cuda_check(cuda.TensorMapEncodeTiled(view->tensor_map, formats[shape->element].tensor_type - 1, shape->rank,
                                                view->address, shape->extent, shape->pitch_bytes, shape->box, steps, 0,
                                                swizzle, PROMOTE_128_BYTES, 0),
                      "make the tensor map", err);
}

static size_t row_bytes_of(const ViewShape *shape) {
    return shape->extent[0] * shape->channels * scalars[shape->element].size_bytes;
}

static bool make_resource(CudaView *view, CuResource *resource, Error *err) {
    enum { ARRAY = 0, LINEAR = 2, FOR_SURFACES = 2 };
    const ViewShape *shape = &view->shape;
    int format = formats[shape->element].array_format;
    if (!format || shape->rank > 3 || (shape->channels != 1 && shape->channels != 2 && shape->channels != 4))
        return fail(err, STATUS_BAD_INPUT, "CUDA has no %s of %u dimensions with %u channels of %s",
                    view_kind_name(shape->kind), shape->rank, shape->channels, scalars[shape->element].name);
    memset(resource, 0, sizeof *resource);
    /* This may be far longer than an array, but only tex1Dfetch reads it. */
    if (shape->kind == VIEW_TEXTURE && shape->rank == 1 && !shape->is_sampled) {
        resource->type = LINEAR;
        resource->linear = (__typeof__(resource->linear)){view->address, format, shape->channels, row_bytes_of(shape)};
        return true;
    }
    CuArrayShape array = {.format = format, shape->channels, shape->kind == VIEW_SURFACE ? FOR_SURFACES : 0};
    for (unsigned axis = 0; axis < shape->rank; axis++)
        array.extent[axis] = shape->extent[axis];
    if (!cuda_check(cuda.Array3DCreate(&view->array, &array), "make an array of this size", err))
        return false;
    resource->type = ARRAY;
    resource->array = view->array;
    return true;
}

static bool make_object(CudaView *view, Error *err) {
    enum { READ_AS_INTEGER = 1, NORMALIZED_COORDINATES = 2 };
    static const int edges[] = {[EDGE_WRAP] = 0, [EDGE_CLAMP] = 1, [EDGE_MIRROR] = 2, [EDGE_BORDER] = 3};
    const ViewShape *shape = &view->shape;
    bool reads_integers = !scalar_is_float(shape->element) && !shape->normalized_values;
    if (shape->edge >= EDGE_WRAP && !shape->normalized_coordinates)
        return fail(err, STATUS_BAD_INPUT, "a texture that wraps or mirrors needs normalized coordinates");
    if (shape->linear_filter && reads_integers)
        return fail(err, STATUS_BAD_INPUT, "a texture of integers can be filtered only if they are normalized");
    /* The driver takes this, and the kernel then reads the integers' bits. */
    if (shape->normalized_values && !scalar_is_float(shape->element) && scalars[shape->element].size_bytes > 2)
        return fail(err, STATUS_BAD_INPUT, "only integers of 8 or 16 bits are read as fractions");
    if (shape->rank == 3 && shape->pitch_bytes[1] % shape->pitch_bytes[0])
        return fail(err, STATUS_BAD_INPUT, "the slices of a %s must be a whole number of rows apart",
                    view_kind_name(shape->kind));
    CuResource resource;
    if (!make_resource(view, &resource, err))
        return false;
    int edge = edges[shape->edge];
    CuSampling sampling = {{edge, edge, edge},
                           shape->linear_filter,
                           (reads_integers ? READ_AS_INTEGER : 0) |
                               (shape->normalized_coordinates ? NORMALIZED_COORDINATES : 0)};
    view->view.arg = (KernelArg){ARG_BYTES, &view->object, sizeof view->object};
    return shape->kind == VIEW_SURFACE
               ? cuda_check(cuda.SurfObjectCreate(&view->object, &resource), "make the surface", err)
               : cuda_check(cuda.TexObjectCreate(&view->object, &resource, &sampling, NULL), "make the texture", err);
}

bool cuda_sync_view(Device *device, View *view, bool to_buffer, Error *err) {
    enum { IN_DEVICE_MEMORY = 2, IN_ARRAY = 3 };
    const CudaView *own = (const CudaView *)view;
    const ViewShape *shape = &own->shape;
    if (!own->array)
        return true;
    cuda_enter(device);
    size_t rows = shape->rank > 1 ? shape->extent[1] : 1, slices = shape->rank > 2 ? shape->extent[2] : 1;
    size_t pitch_bytes = shape->rank > 1 ? shape->pitch_bytes[0] : row_bytes_of(shape);
    CuCopySide array = {.memory_type = IN_ARRAY, .array = own->array};
    CuCopySide buffer = {.memory_type = IN_DEVICE_MEMORY,
                         .address = own->address,
                         .pitch_bytes = pitch_bytes,
                         .rows = shape->rank > 2 ? shape->pitch_bytes[1] / pitch_bytes : rows};
    CuCopy3D copy = {to_buffer ? array : buffer, to_buffer ? buffer : array, row_bytes_of(shape), rows, slices};
    return cuda_check(cuda.Memcpy3DAsync(&copy, NULL), "copy between an array and its buffer", err);
}

void cuda_release_view(Device *device, View *view) {
    CudaView *own = (CudaView *)view;
    cuda_timer_open_gate(cuda_enter(device));
    if (own->object) {
        cuda.CtxSynchronize();
        (own->shape.kind == VIEW_SURFACE ? cuda.SurfObjectDestroy : cuda.TexObjectDestroy)(own->object);
    }
    if (own->array)
        cuda.ArrayDestroy(own->array);
    free(own);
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
        fail(err, STATUS_LAUNCH_FAILED, "too little host memory");
        return NULL;
    }
    cuda_enter(device);
    *view = (CudaView){.shape = *shape, .address = shape->memory->address + shape->offset_bytes};
    if ((shape->kind == VIEW_TENSOR_MAP ? make_tensor_map(device, view, err) : make_object(view, err)) &&
        cuda_sync_view(device, &view->view, false, err))
        return &view->view;
    cuda_release_view(device, &view->view);
    return NULL;
}
