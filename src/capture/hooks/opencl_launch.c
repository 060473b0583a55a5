/* Records one OpenCL launch: the program's source and options, the shape, and each argument. */
#include <string.h>

#include "base/library.h"
#include "capture/hooks/opencl.h"

enum { USUAL_BLOCK_THREADS = 256 };

typedef struct {
    __typeof__(clGetImageInfo) *GetImageInfo;
    __typeof__(clGetSamplerInfo) *GetSamplerInfo;
    __typeof__(clGetCommandQueueInfo) *GetCommandQueueInfo;
} MoreOpenCl;

typedef struct {
    MoreOpenCl more;
    cl_command_queue queue;
    cl_context context;
    cl_device_id device;
} Access;

/* A buffer, or an image with its extent. */
typedef struct {
    cl_mem memory, image;
    size_t extent[3], texel_bytes;
} Held;

/* Going through a buffer of our own also reaches memory that the host may not read. */
static bool read_memory(void *context, const Region *region, size_t offset_bytes, void *bytes, size_t size_bytes,
                        Error *err) {
    const Access *access = context;
    const Held *held = region->handle;
    cl_int code;
    cl_mem between = opencl.CreateBuffer(access->context, CL_MEM_READ_WRITE, size_bytes, NULL, &code);
    if (!code && !held->image)
        code =
            opencl.EnqueueCopyBuffer(access->queue, held->memory, between, offset_bytes, 0, size_bytes, 0, NULL, NULL);
    for (size_t done = 0; !code && held->image && done < size_bytes;) {
        RowBox box =
            next_box(held->extent[0] * held->texel_bytes, held->extent[1], offset_bytes + done, size_bytes - done);
        code = opencl.EnqueueCopyImageToBuffer(
            access->queue, held->image, between, (size_t[]){box.x_bytes / held->texel_bytes, box.y, box.z},
            (size_t[]){box.row_bytes / held->texel_bytes, box.rows, 1}, done, 0, NULL, NULL);
        done += box.rows * box.row_bytes;
    }
    /* The application's queue may run out of order. */
    if (!code && !(code = opencl.Finish(access->queue)))
        code = opencl.EnqueueReadBuffer(access->queue, between, CL_TRUE, 0, size_bytes, bytes, 0, NULL, NULL);
    if (between)
        opencl.ReleaseMemObject(between);
    return opencl_check(code, "read the application's memory", err);
}

static bool record_image(Recording *recording, const Access *access, cl_mem image, cl_mem_object_type type,
                         size_t index) {
    static const struct {
        cl_channel_type type;
        Scalar scalar;
        bool is_normalized;
    } types[] = {
        {CL_SNORM_INT8, SCALAR_I8, true},   {CL_SNORM_INT16, SCALAR_I16, true}, {CL_UNORM_INT8, SCALAR_U8, true},
        {CL_UNORM_INT16, SCALAR_U16, true}, {CL_SIGNED_INT8, SCALAR_I8},        {CL_SIGNED_INT16, SCALAR_I16},
        {CL_SIGNED_INT32, SCALAR_I32},      {CL_UNSIGNED_INT8, SCALAR_U8},      {CL_UNSIGNED_INT16, SCALAR_U16},
        {CL_UNSIGNED_INT32, SCALAR_U32},    {CL_HALF_FLOAT, SCALAR_F16},        {CL_FLOAT, SCALAR_F32}};
    Arena *arena = &recording->arena;
    Held *held = NEW(arena, Held);
    cl_image_format format = {0};
    held->image = image;
    access->more.GetImageInfo(image, CL_IMAGE_FORMAT, sizeof format, &format, NULL);
    for (cl_uint axis = 0; axis < 3; axis++) {
        access->more.GetImageInfo(image, CL_IMAGE_WIDTH + axis, sizeof(size_t), &held->extent[axis], NULL);
        held->extent[axis] = MAX(held->extent[axis], 1);
    }
    size_t row = 0, *extent = held->extent;
    while (row < COUNT(types) && types[row].type != format.image_channel_data_type)
        row++;
    cl_channel_order order = format.image_channel_order;
    unsigned channels = order == CL_R ? 1 : order == CL_RG ? 2 : order == CL_RGBA ? 4 : 0;
    if (row == COUNT(types) || !channels || (type != CL_MEM_OBJECT_IMAGE2D && type != CL_MEM_OBJECT_IMAGE3D))
        return fail(&recording->err, STATUS_BAD_INPUT,
                    "argument %zu is an image of a kind or format that a case cannot hold", index);
    const char *name = arena_format(arena, "%zu", index), *place = place_join(arena, "parameters", name);
    const ScalarInfo *scalar = &scalars[types[row].scalar];
    case_set_entry(&recording->subject, place, "type", scalar->name);
    case_set_entry(&recording->subject, place, "channels", arena_format(arena, "%u", channels));
    case_set_entry(&recording->subject, place, "normalized", types[row].is_normalized ? "true" : NULL);
    case_set_entry(&recording->subject, "dimensions", name,
                   type == CL_MEM_OBJECT_IMAGE2D ? arena_format(arena, "%zux%zu", extent[0], extent[1])
                                                 : arena_format(arena, "%zux%zux%zu", extent[0], extent[1], extent[2]));
    held->texel_bytes = channels * scalar->size_bytes;
    LIST_PUSH(arena, recording->regions,
              (Region){REGION_ARGUMENT, name, 0, extent[0] * extent[1] * extent[2] * held->texel_bytes, held});
    return true;
}

/* A sub-buffer is a pointer into its whole, so that two which overlap still do. */
static bool record_memory(Recording *recording, const Access *access, cl_mem memory, size_t index) {
    Arena *arena = &recording->arena;
    cl_mem_object_type type;
    cl_mem whole = NULL;
    size_t offset_bytes = 0;
    if (!opencl_check(opencl.GetMemObjectInfo(memory, CL_MEM_TYPE, sizeof type, &type, NULL), "ask about a buffer",
                      &recording->err))
        return false;
    if (type != CL_MEM_OBJECT_BUFFER)
        return record_image(recording, access, memory, type, index);
    opencl.GetMemObjectInfo(memory, CL_MEM_ASSOCIATED_MEMOBJECT, sizeof whole, &whole, NULL);
    opencl.GetMemObjectInfo(memory, CL_MEM_OFFSET, sizeof offset_bytes, &offset_bytes, NULL);
    whole = whole ? whole : memory;
    const char *name = NULL;
    LIST_EACH (region, recording->regions)
        name = ((const Held *)region->handle)->memory == whole ? region->name : name;
    if (!name) {
        Held *held = NEW(arena, Held);
        held->memory = whole;
        Region region = {offset_bytes ? REGION_OTHER : REGION_ARGUMENT,
                         arena_format(arena, offset_bytes ? "memory%zu" : "%zu", index), .handle = held};
        opencl.GetMemObjectInfo(whole, CL_MEM_SIZE, sizeof region.size_bytes, &region.size_bytes, NULL);
        LIST_PUSH(arena, recording->regions, region);
        name = region.name;
    }
    /* If the argument is that buffer itself, saving it replaces this. */
    recording_set_argument(recording, index,
                           offset_bytes ? arena_format(arena, "@%s+%zuB", name, offset_bytes)
                                        : arena_format(arena, "@%s", name));
    return true;
}

static const char *sampler_value(Arena *arena, const Access *access, cl_sampler sampler) {
    cl_bool is_unit = false;
    cl_addressing_mode edge = 0;
    cl_filter_mode filter = 0;
    access->more.GetSamplerInfo(sampler, CL_SAMPLER_NORMALIZED_COORDS, sizeof is_unit, &is_unit, NULL);
    access->more.GetSamplerInfo(sampler, CL_SAMPLER_ADDRESSING_MODE, sizeof edge, &edge, NULL);
    access->more.GetSamplerInfo(sampler, CL_SAMPLER_FILTER_MODE, sizeof filter, &filter, NULL);
    return arena_format(arena, "sampler:%s%s%s",
                        edge == CL_ADDRESS_CLAMP             ? "border"
                        : edge == CL_ADDRESS_REPEAT          ? "wrap"
                        : edge == CL_ADDRESS_MIRRORED_REPEAT ? "mirror"
                                                             : "clamp",
                        filter == CL_FILTER_LINEAR ? ":linear" : "", is_unit ? ":unit-coordinates" : "");
}

static bool record_arguments(Recording *recording, const Access *access, const OpenClLaunch *launch) {
    cl_uint count = 0;
    opencl.GetKernelInfo(launch->kernel, CL_KERNEL_NUM_ARGS, sizeof count, &count, NULL);
    for (size_t i = 0; i < count; i++) {
        SetArgument argument = i < launch->count ? launch->arguments[i] : (SetArgument){0};
        if (argument.kind == SET_NOTHING || argument.kind == SET_SHARED_POINTER)
            return fail(&recording->err, STATUS_BAD_INPUT, "argument %zu %s", i,
                        argument.kind == SET_NOTHING ? "was not seen to be set"
                                                     : "is a pointer to shared virtual memory");
        if (argument.kind == SET_MEMORY && !record_memory(recording, access, *(cl_mem *)argument.bytes, i))
            return false;
        if (argument.kind != SET_MEMORY)
            recording_set_argument(
                recording, i,
                argument.kind == SET_BYTES   ? recording_hex(recording, argument.bytes, argument.size_bytes)
                : argument.kind == SET_LOCAL ? arena_format(&recording->arena, "local<u8>:%zu", argument.size_bytes)
                                             : sampler_value(&recording->arena, access, *(cl_sampler *)argument.bytes));
    }
    return true;
}

static bool record_shape(Recording *recording, const Access *access, const OpenClLaunch *launch) {
    LaunchShape shape = {{1, 1, 1}, {1, 1, 1}};
    size_t required[3] = {0}, room = USUAL_BLOCK_THREADS;
    opencl.GetKernelWorkGroupInfo(launch->kernel, access->device, CL_KERNEL_COMPILE_WORK_GROUP_SIZE, sizeof required,
                                  required, NULL);
    opencl.GetKernelWorkGroupInfo(launch->kernel, access->device, CL_KERNEL_WORK_GROUP_SIZE, sizeof room, &room, NULL);
    room = MIN(room, USUAL_BLOCK_THREADS);
    const size_t *local = launch->local ? launch->local : required[0] ? required : NULL;
    for (cl_uint axis = 0; axis < launch->dimensions; axis++) {
        size_t global = launch->global[axis], block = local ? local[axis] : MIN(room, axis == 2 ? 64 : room);
        while (!local && global % block)
            block--;
        if (!global || !block || global % block || global / block > UINT32_MAX)
            return fail(&recording->err, STATUS_BAD_INPUT,
                        "a case cannot hold a global size that is not whole work-groups");
        room = MAX(room / block, 1);
        shape.offset[axis] = launch->offset ? launch->offset[axis] : 0;
        shape.block[axis] = (uint32_t)block;
        shape.grid[axis] = (uint32_t)(global / block);
    }
    if (!local)
        recording_warn(recording, "the application leaves the work-group size to the driver, which does not tell; the "
                                  "case has one that divides the global size");
    recording_set_shape(recording, &shape);
    return true;
}

static bool record_program(Recording *recording, const Access *access, cl_kernel kernel) {
    Arena *arena = &recording->arena;
    cl_program program;
    size_t source_bytes = 0, option_bytes = 0;
    if (!opencl_check(opencl.GetKernelInfo(kernel, CL_KERNEL_PROGRAM, sizeof program, &program, NULL),
                      "find its program", &recording->err))
        return false;
    opencl.GetProgramInfo(program, CL_PROGRAM_SOURCE, 0, NULL, &source_bytes);
    opencl.GetProgramBuildInfo(program, access->device, CL_PROGRAM_BUILD_OPTIONS, 0, NULL, &option_bytes);
    char *source = arena_alloc(arena, source_bytes + 1), *options = arena_alloc(arena, option_bytes + 1);
    opencl.GetProgramInfo(program, CL_PROGRAM_SOURCE, source_bytes, source, NULL);
    opencl.GetProgramBuildInfo(program, access->device, CL_PROGRAM_BUILD_OPTIONS, option_bytes, options, NULL);
    if (!*source)
        return fail(&recording->err, STATUS_BAD_INPUT,
                    "its program was made from a binary, or linked, and so has no source; clear the application's "
                    "cache of binaries");
    Strings words = {0}, pieces = split_outside_brackets(arena, options, ' ');
    LIST_EACH (piece, pieces)
        if (**piece)
            LIST_PUSH(arena, words, starts_with(*piece, "-D") ? *piece : replace_all(arena, *piece, "\"", ""));
    return recording_add_code(recording, "kernel.cl", (Bytes){source, strlen(source)}, recording->name) &&
           recording_add_options(recording, "kernel.cl", words);
}

bool opencl_record_before(Recording *recording, const OpenClLaunch *launch) {
#define SYMBOL(name)                                                                                                   \
    { "cl" #name, offsetof(MoreOpenCl, name) }
    static const LibrarySymbol symbols[] = {SYMBOL(GetImageInfo), SYMBOL(GetSamplerInfo), SYMBOL(GetCommandQueueInfo)};
    const char *names[] = {"libOpenCL.so.1"};
    Access *access = NEW(&recording->arena, Access);
    access->queue = launch->queue;
    if (!library_load("the OpenCL loader", (Strings){names, 1}, symbols, COUNT(symbols), &access->more,
                      &recording->err))
        return false;
    access->more.GetCommandQueueInfo(launch->queue, CL_QUEUE_CONTEXT, sizeof access->context, &access->context, NULL);
    access->more.GetCommandQueueInfo(launch->queue, CL_QUEUE_DEVICE, sizeof access->device, &access->device, NULL);
    recording->memory = (MemoryAccess){access, read_memory};
    case_set(&recording->subject, "capture/device",
             opencl_device_text(&recording->arena, access->device, CL_DEVICE_NAME));
    return record_shape(recording, access, launch) && record_arguments(recording, access, launch) &&
           record_program(recording, access, launch->kernel) && recording_save_before(recording);
}
