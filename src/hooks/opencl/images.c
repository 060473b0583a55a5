#include "hooks/opencl/images.h"

#include "capture/record/recording.h"
#include "hooks/opencl/arguments.h"

typedef struct {
    cl_mem handle;
    size_t extent[3], texel_bytes;
} OpenClImage;

typedef struct {
    cl_channel_type type;
    Scalar scalar;
    bool is_normalized;
} ChannelType;

static const ChannelType channel_types[] = {
    {CL_SNORM_INT8, SCALAR_I8, true},   {CL_SNORM_INT16, SCALAR_I16, true}, {CL_UNORM_INT8, SCALAR_U8, true},
    {CL_UNORM_INT16, SCALAR_U16, true}, {CL_SIGNED_INT8, SCALAR_I8},        {CL_SIGNED_INT16, SCALAR_I16},
    {CL_SIGNED_INT32, SCALAR_I32},      {CL_UNSIGNED_INT8, SCALAR_U8},      {CL_UNSIGNED_INT16, SCALAR_U16},
    {CL_UNSIGNED_INT32, SCALAR_U32},    {CL_HALF_FLOAT, SCALAR_F16},        {CL_FLOAT, SCALAR_F32}};

static cl_int copy_texels(const AppQueue *queue, const OpenClImage *image, size_t offset_bytes, cl_mem to,
                          size_t size_bytes) {
    cl_int code = CL_SUCCESS;
    for (size_t done = 0; !code && done < size_bytes;) {
        RowBox box =
            next_box(image->extent[0] * image->texel_bytes, image->extent[1], offset_bytes + done, size_bytes - done);
        size_t origin[] = {box.x_bytes / image->texel_bytes, box.y, box.z};
        size_t extent[] = {box.row_bytes / image->texel_bytes, box.rows, 1};
        code = opencl.EnqueueCopyImageToBuffer(queue->handle, image->handle, to, origin, extent, done, 0, NULL, NULL);
        done += box.rows * box.row_bytes;
    }

    /* The application's queue may run out of order. */
    return code ? code : opencl.Finish(queue->handle);
}

static bool read_image(const AppQueue *queue, const Region *region, size_t offset_bytes, char *bytes, size_t size_bytes,
                       Error *err) {
    cl_int code;
    own_opencl_depth++;
    cl_mem between = opencl.CreateBuffer(queue->context, CL_MEM_READ_WRITE, size_bytes, NULL, &code);
    if (!code)
        code = copy_texels(queue, region->image, offset_bytes, between, size_bytes);
    if (!code)
        code = opencl.EnqueueReadBuffer(queue->handle, between, CL_TRUE, 0, size_bytes, bytes, 0, NULL, NULL);

    if (between)
        opencl.ReleaseMemObject(between);
    own_opencl_depth--;
    return opencl_check(code, "read an image", err);
}

static const ChannelType *find_channel_type(cl_channel_type type) {
    for (size_t i = 0; i < COUNT(channel_types); i++)
        if (channel_types[i].type == type)
            return &channel_types[i];
    return NULL;
}

static unsigned channel_count(cl_channel_order order) {
    switch (order) {
    case CL_R:
        return 1;
    case CL_RG:
        return 2;
    case CL_RGBA:
        return 4;
    default:
        return 0;
    }
}

static bool record_image(Recording *recording, cl_mem handle, size_t index) {
    Arena *arena = &recording->arena;
    cl_mem_object_type kind = 0;
    cl_image_format format = {0};
    opencl.GetMemObjectInfo(handle, CL_MEM_TYPE, sizeof kind, &kind, NULL);
    more_opencl.GetImageInfo(handle, CL_IMAGE_FORMAT, sizeof format, &format, NULL);

    const ChannelType *type = find_channel_type(format.image_channel_data_type);
    unsigned channels = channel_count(format.image_channel_order);
    if (!type || !channels || (kind != CL_MEM_OBJECT_IMAGE2D && kind != CL_MEM_OBJECT_IMAGE3D))
        return fail(&recording->err, STATUS_BAD_INPUT,
                    "argument %zu is an image of a kind or format that a case cannot hold", index);

    OpenClImage *image = NEW(arena, OpenClImage);
    Text dimensions = {.arena = arena};
    *image = (OpenClImage){handle, {1, 1, 1}, channels * scalars[type->scalar].size_bytes};
    for (cl_uint axis = 0; axis < (kind == CL_MEM_OBJECT_IMAGE2D ? 2U : 3U); axis++) {
        more_opencl.GetImageInfo(handle, CL_IMAGE_WIDTH + axis, sizeof(size_t), &image->extent[axis], NULL);
        text_format(&dimensions, "%s%zu", axis ? "x" : "", image->extent[axis]);
    }

    const char *name = arena_format(arena, "%zu", index), *place = place_join(arena, "parameters", name);
    case_set_entry(&recording->subject, place, "type", scalars[type->scalar].name);
    case_set_entry(&recording->subject, place, "channels", arena_format(arena, "%u", channels));
    case_set_entry(&recording->subject, place, "normalized", type->is_normalized ? "true" : NULL);
    case_set_entry(&recording->subject, "dimensions", name, text_string(&dimensions));

    size_t size_bytes = image->extent[0] * image->extent[1] * image->extent[2] * image->texel_bytes;
    recording_add_region(
        recording,
        (Region){REGION_ARGUMENT, name, {.size_bytes = size_bytes}, .image = image, .read_image = read_image});
    return true;
}

static const char *edge_name(cl_addressing_mode edge) {
    switch (edge) {
    case CL_ADDRESS_CLAMP:
        return "border";
    case CL_ADDRESS_REPEAT:
        return "wrap";
    case CL_ADDRESS_MIRRORED_REPEAT:
        return "mirror";
    default:
        return "clamp";
    }
}

static const char *sampler_value(Arena *arena, cl_sampler sampler) {
    cl_bool is_unit = false;
    cl_addressing_mode edge = 0;
    cl_filter_mode filter = 0;
    more_opencl.GetSamplerInfo(sampler, CL_SAMPLER_NORMALIZED_COORDS, sizeof is_unit, &is_unit, NULL);
    more_opencl.GetSamplerInfo(sampler, CL_SAMPLER_ADDRESSING_MODE, sizeof edge, &edge, NULL);
    more_opencl.GetSamplerInfo(sampler, CL_SAMPLER_FILTER_MODE, sizeof filter, &filter, NULL);

    return arena_format(arena, "sampler:%s%s%s", edge_name(edge), filter == CL_FILTER_LINEAR ? ":linear" : "",
                        is_unit ? ":unit-coordinates" : "");
}

bool opencl_record_extras(Recording *recording, const AppLaunch *launch, const char **values) {
    const EnqueueCall *call = launch->queue.call;
    size_t required[3] = {0};
    opencl.GetKernelWorkGroupInfo(call->kernel, opencl_queue_device(&launch->queue), CL_KERNEL_COMPILE_WORK_GROUP_SIZE,
                                  sizeof required, required, NULL);
    if (!call->local && !required[0])
        recording_warn(recording, "the application leaves the work-group size to the driver, which does not tell; the "
                                  "case has one that divides the global size");

    for (size_t i = 0; i < launch->count; i++) {
        if (launch->arguments[i].kind != ARG_OBJECT)
            continue;

        void *handle = *(void *const *)launch->arguments[i].bytes;
        if (opencl_handle_kind(handle) == HANDLE_SAMPLER)
            values[i] = sampler_value(&recording->arena, handle);
        else if (recording->is_sequence)
            return fail(&recording->err, STATUS_BAD_INPUT, "it has an image, which only a single launch may");
        else if (!record_image(recording, handle, i))
            return false;
    }
    return true;
}
