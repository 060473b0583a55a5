/* Images and samplers for OpenCL C kernels. An image is a copy of its buffer. */
#include <stdlib.h>

#include "device/limits.h"
#include "device/opencl/views.h"

typedef struct {
    View view;
    ViewShape shape;
    cl_mem buffer;
} OpenClView;

static const struct {
    cl_channel_type plain, normalized;
} channel_types[SCALAR_COUNT] = {
    [SCALAR_I8] = {CL_SIGNED_INT8, CL_SNORM_INT8},
    [SCALAR_U8] = {CL_UNSIGNED_INT8, CL_UNORM_INT8},
    [SCALAR_I16] = {CL_SIGNED_INT16, CL_SNORM_INT16},
    [SCALAR_U16] = {CL_UNSIGNED_INT16, CL_UNORM_INT16},
    [SCALAR_I32] = {CL_SIGNED_INT32},
    [SCALAR_U32] = {CL_UNSIGNED_INT32},
    [SCALAR_F16] = {CL_HALF_FLOAT},
    [SCALAR_F32] = {CL_FLOAT},
};

static cl_mem create_image(OpenClDevice *device, const ViewShape *shape, Error *err) {
    static const cl_channel_order orders[] = {CL_R, CL_RG, CL_RGB, CL_RGBA};
    static const cl_mem_object_type ranks[] = {CL_MEM_OBJECT_IMAGE1D, CL_MEM_OBJECT_IMAGE2D, CL_MEM_OBJECT_IMAGE3D};

    cl_channel_type type =
        shape->normalized_values ? channel_types[shape->element].normalized : channel_types[shape->element].plain;
    if (!type || shape->channels - 1 >= COUNT(orders) || shape->rank - 1 >= COUNT(ranks)) {
        fail(err, STATUS_BAD_INPUT, "OpenCL has no image of %u dimensions with %u channels of %s%s", shape->rank,
             shape->channels, shape->normalized_values ? "normalized " : "", scalars[shape->element].name);
        return NULL;
    }

    cl_image_format format = {orders[shape->channels - 1], type};
    cl_image_desc description = {.image_type = ranks[shape->rank - 1],
                                 .image_width = shape->extent[0],
                                 .image_height = shape->rank > 1 ? shape->extent[1] : 0,
                                 .image_depth = shape->rank > 2 ? shape->extent[2] : 0};

    cl_int code;
    cl_mem image = opencl.CreateImage(device->context, CL_MEM_READ_WRITE, &format, &description, NULL, &code);
    if (!opencl_check(code, "create the image", err))
        err->status = STATUS_BAD_INPUT;
    return image;
}

static cl_sampler create_sampler(OpenClDevice *device, const ViewShape *shape, Error *err) {
    static const cl_addressing_mode edges[] = {[EDGE_CLAMP] = CL_ADDRESS_CLAMP_TO_EDGE,
                                               [EDGE_BORDER] = CL_ADDRESS_CLAMP,
                                               [EDGE_WRAP] = CL_ADDRESS_REPEAT,
                                               [EDGE_MIRROR] = CL_ADDRESS_MIRRORED_REPEAT};
    if (shape->edge >= EDGE_WRAP && !shape->normalized_coordinates) {
        fail(err, STATUS_BAD_INPUT, "a sampler that wraps or mirrors needs normalized coordinates");
        return NULL;
    }

    cl_filter_mode filter = shape->linear_filter ? CL_FILTER_LINEAR : CL_FILTER_NEAREST;
    cl_int code;
    cl_sampler sampler =
        opencl.CreateSampler(device->context, shape->normalized_coordinates, edges[shape->edge], filter, &code);
    opencl_check(code, "create the sampler", err);
    return sampler;
}

static cl_int copy_region(cl_command_queue queue, const OpenClView *view, const size_t origin[3],
                          const size_t region[3], bool to_buffer) {
    const ViewShape *shape = &view->shape;
    cl_mem image = view->view.arg.object;
    size_t offset_bytes = shape->offset_bytes + origin[1] * shape->pitch_bytes[0] + origin[2] * shape->pitch_bytes[1];

    if (to_buffer)
        return opencl.EnqueueCopyImageToBuffer(queue, image, view->buffer, origin, region, offset_bytes, 0, NULL, NULL);
    return opencl.EnqueueCopyBufferToImage(queue, view->buffer, image, offset_bytes, origin, region, 0, NULL, NULL);
}

bool opencl_sync_view(Device *device, View *view, bool to_buffer, Error *err) {
    const OpenClView *own = (const OpenClView *)view;
    const ViewShape *shape = &own->shape;
    if (shape->kind == VIEW_SAMPLER)
        return true;

    /* OpenCL copies between images and packed rows only, so padded rows go one by one. */
    size_t row_bytes = view_row_bytes(shape), rows = view_extent(shape, 1), slices = view_extent(shape, 2);
    bool has_padded_rows = rows > 1 && shape->pitch_bytes[0] != row_bytes;
    bool has_padded_slices = slices > 1 && shape->pitch_bytes[1] != row_bytes * rows;
    size_t region[3] = {shape->extent[0], rows, slices};
    if (has_padded_rows || has_padded_slices)
        region[1] = region[2] = 1;

    cl_int code = CL_SUCCESS;
    for (size_t z = 0; z < slices; z += region[2])
        for (size_t y = 0; y < rows && code == CL_SUCCESS; y += region[1])
            code = copy_region(opencl_device(device)->queue, own, (size_t[]){0, y, z}, region, to_buffer);
    return opencl_check(code, "copy between an image and its buffer", err);
}

void opencl_release_view(Device *device, View *view) {
    (void)device;
    if (((OpenClView *)view)->shape.kind == VIEW_SAMPLER)
        opencl.ReleaseSampler(view->arg.object);
    else
        opencl.ReleaseMemObject(view->arg.object);
    free(view);
}

static void *create_object(OpenClDevice *device, const ViewShape *shape, Error *err) {
    if (shape->kind == VIEW_IMAGE)
        return create_image(device, shape, err);
    return create_sampler(device, shape, err);
}

View *opencl_create_view(Device *device, const ViewShape *shape, cl_mem buffer, Error *err) {
    if (shape->kind != VIEW_IMAGE && shape->kind != VIEW_SAMPLER) {
        fail(err, STATUS_BAD_INPUT, "an OpenCL kernel takes no %s", view_kind_name(shape->kind));
        return NULL;
    }
    if (!check_view_fits(shape, err))
        return NULL;

    OpenClView *view = malloc(sizeof *view);
    if (!view) {
        fail_host_memory(err);
        return NULL;
    }

    void *object = create_object(opencl_device(device), shape, err);
    if (!object) {
        free(view);
        return NULL;
    }

    *view = (OpenClView){{{.kind = ARG_OBJECT, .object = object}}, *shape, buffer};
    if (!opencl_sync_view(device, &view->view, false, err)) {
        opencl_release_view(device, &view->view);
        return NULL;
    }
    return &view->view;
}
