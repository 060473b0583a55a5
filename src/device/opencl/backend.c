/* OpenCL C kernels on any OpenCL 1.2 device. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "device/limits.h"
#include "device/opencl/opencl.h"

/* A pointer into a buffer is a sub-buffer. They are kept, since making one is slow on some drivers. */
typedef struct {
    size_t offset_bytes;
    cl_mem part;
} SubBuffer;

typedef struct {
    Arena arena;
    cl_mem whole;
    LIST(SubBuffer) parts;
} Buffer;

struct Kernel {
    cl_kernel handle;
    KernelUsage usage;
    size_t required_block[3];
};

struct Module {
    Arena arena;
    cl_program program;
    LIST(Kernel *) kernels;
};

typedef struct {
    View view;
    ViewShape shape;
    cl_mem buffer;
} OpenClView;

static cl_mem whole(const Memory *memory) {
    return ((const Buffer *)memory->handle)->whole;
}

static void *allocate_state(size_t size_bytes, Error *err) {
    void *state = calloc(1, size_bytes);
    if (!state)
        fail(err, STATUS_LAUNCH_FAILED, "too little host memory");
    return state;
}

static Device *open_device(const DeviceInfo *info, Error *err) {
    OpenClDevice *device = allocate_state(sizeof *device, err);
    if (device && opencl_open(device, &opencl_backend, info, err))
        return &device->device;
    free(device);
    return NULL;
}

static void close_device(Device *device) {
    opencl_close(opencl_device(device));
    free(device);
}

static bool allocate(Device *device, size_t size_bytes, Memory *memory, Error *err) {
    Buffer *buffer = allocate_state(sizeof *buffer, err);
    if (!buffer || !(buffer->whole = opencl_create_buffer(opencl_device(device), size_bytes, err))) {
        free(buffer);
        return false;
    }
    *memory = (Memory){.handle = buffer, .size_bytes = size_bytes};
    return true;
}

static void release(Device *device, Memory *memory) {
    (void)device;
    Buffer *buffer = memory->handle;
    if (!buffer)
        return;
    LIST_EACH (sub, buffer->parts)
        opencl.ReleaseMemObject(sub->part);
    opencl.ReleaseMemObject(buffer->whole);
    arena_free(&buffer->arena);
    free(buffer);
    *memory = (Memory){0};
}

static bool write_memory(Device *device, const Memory *to, size_t offset_bytes, const void *bytes, size_t size_bytes,
                         Error *err) {
    return opencl_write(opencl_device(device), whole(to), offset_bytes, bytes, size_bytes, err);
}

static bool read_memory(Device *device, const Memory *from, size_t offset_bytes, void *bytes, size_t size_bytes,
                        Error *err) {
    return opencl_read(opencl_device(device), whole(from), offset_bytes, bytes, size_bytes, err);
}

static bool copy(Device *device, DeviceQueue *queue, const Memory *to, size_t to_offset, const Memory *from,
                 size_t from_offset, size_t size_bytes, Error *err) {
    return opencl_copy(opencl_device(device), queue, whole(to), to_offset, whole(from), from_offset, size_bytes, err);
}

static bool fill(Device *device, DeviceQueue *queue, const Memory *to, size_t offset_bytes, size_t size_bytes,
                 const void *pattern, size_t pattern_bytes, Error *err) {
    return opencl_fill(opencl_device(device), queue, whole(to), offset_bytes, size_bytes, pattern, pattern_bytes, err);
}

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
    cl_int code;
    cl_sampler sampler = opencl.CreateSampler(device->context, shape->normalized_coordinates, edges[shape->edge],
                                              shape->linear_filter ? CL_FILTER_LINEAR : CL_FILTER_NEAREST, &code);
    opencl_check(code, "create the sampler", err);
    return sampler;
}

/* OpenCL copies between images and packed rows only, so padded ones go one by one. */
static bool sync_view(Device *device, View *base, bool to_buffer, Error *err) {
    const OpenClView *view = (const OpenClView *)base;
    const ViewShape *shape = &view->shape;
    if (shape->kind == VIEW_SAMPLER)
        return true;
    size_t row_bytes = shape->extent[0] * shape->channels * scalars[shape->element].size_bytes;
    size_t rows = shape->rank > 1 ? shape->extent[1] : 1, slices = shape->rank > 2 ? shape->extent[2] : 1;
    bool is_packed =
        (rows == 1 || shape->pitch_bytes[0] == row_bytes) && (slices == 1 || shape->pitch_bytes[1] == row_bytes * rows);
    size_t region[3] = {shape->extent[0], is_packed ? rows : 1, is_packed ? slices : 1};
    cl_command_queue queue = opencl_device(device)->queue;
    cl_mem image = base->arg.object;
    cl_int code = CL_SUCCESS;
    for (size_t z = 0; z < slices; z += region[2])
        for (size_t y = 0; y < rows && code == CL_SUCCESS; y += region[1]) {
            size_t origin[3] = {0, y, z};
            size_t at = shape->offset_bytes + y * shape->pitch_bytes[0] + z * shape->pitch_bytes[1];
            code = to_buffer
                       ? opencl.EnqueueCopyImageToBuffer(queue, image, view->buffer, origin, region, at, 0, NULL, NULL)
                       : opencl.EnqueueCopyBufferToImage(queue, view->buffer, image, at, origin, region, 0, NULL, NULL);
        }
    return opencl_check(code, "copy between an image and its buffer", err);
}

static void release_view(Device *device, View *base) {
    (void)device;
    if (((OpenClView *)base)->shape.kind == VIEW_SAMPLER)
        opencl.ReleaseSampler(base->arg.object);
    else
        opencl.ReleaseMemObject(base->arg.object);
    free(base);
}

static View *create_view(Device *device, const ViewShape *shape, Error *err) {
    if (shape->kind != VIEW_IMAGE && shape->kind != VIEW_SAMPLER) {
        fail(err, STATUS_BAD_INPUT, "an OpenCL kernel takes no %s", view_kind_name(shape->kind));
        return NULL;
    }
    OpenClView *view = check_view_fits(shape, err) ? allocate_state(sizeof *view, err) : NULL;
    if (!view)
        return NULL;
    void *object = shape->kind == VIEW_IMAGE ? (void *)create_image(opencl_device(device), shape, err)
                                             : (void *)create_sampler(opencl_device(device), shape, err);
    if (!object) {
        free(view);
        return NULL;
    }
    *view = (OpenClView){{{.kind = ARG_OBJECT, .object = object}}, *shape, shape->memory ? whole(shape->memory) : NULL};
    if (sync_view(device, &view->view, false, err))
        return &view->view;
    release_view(device, &view->view);
    return NULL;
}

static void close_folder(void *descriptor) {
    close(*(int *)descriptor);
}

/* Drivers cut the options at spaces, and not all of them know quotes. So a folder with a space in its name is opened,
 * until the arena is freed, and goes by its descriptor. `aliases` gets each such name, then the real one. */
static const char *join_options(Arena *arena, Strings options, Strings *aliases) {
    Text text = {.arena = arena};
    LIST_EACH (option, options) {
        const char *word = *option;
        int folder = strpbrk(word, " \t\"'\\") ? open(word, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
        if (folder >= 0) {
            arena_defer(arena, close_folder, arena_copy(arena, &folder, sizeof folder));
            word = arena_format(arena, "/proc/self/fd/%d/", folder);
            STRINGS_ADD(arena, aliases, word, arena_format(arena, "%s/", *option));
        }
        text_format(&text, "%s ", word);
    }
    return text_string(&text);
}

/* Sources are not taken from the cache of binaries, since a binary need not know its parameters' names. */
static Module *load(Device *device, const ModuleSource *source, Text *log, Error *err) {
    Module *module = allocate_state(sizeof *module, err);
    if (!module)
        return NULL;
    Arena arena = {0};
    Strings aliases = {0};
    Text said = {.arena = &arena};
    const char *options = join_options(&arena, source->options, &aliases);
    module->program = (source->is_binary ? opencl_build_binary : opencl_build_source)(
        opencl_device(device), source->code, options, &said, err);
    const char *readable = text_string(&said);
    for (size_t i = 0; i < aliases.count; i += 2)
        readable = replace_all(&arena, readable, aliases.items[i], aliases.items[i + 1]);
    if (log)
        text_add(log, readable);
    arena_free(&arena);
    if (module->program)
        return module;
    free(module);
    return NULL;
}

static void unload(Device *device, Module *module) {
    (void)device;
    LIST_EACH (kernel, module->kernels)
        opencl.ReleaseKernel((*kernel)->handle);
    opencl.ReleaseProgram(module->program);
    arena_free(&module->arena);
    free(module);
}

cl_program opencl_module_program(const Module *module) {
    return module->program;
}

static Kernel *find_kernel(Device *device, Module *module, const char *symbol, Error *err) {
    cl_int code;
    cl_kernel handle = opencl.CreateKernel(module->program, symbol, &code);
    if (code == CL_INVALID_KERNEL_NAME)
        fail(err, STATUS_BAD_INPUT, "the program has no kernel '%s'", symbol);
    if (code == CL_INVALID_KERNEL_NAME || !opencl_check(code, "create the kernel", err))
        return NULL;
    Kernel *kernel = NEW(&module->arena, Kernel);
    kernel->handle = handle;
    /* Now, before any __local argument is counted in. */
    opencl_kernel_usage(opencl_device(device), handle, &kernel->usage);
    opencl.GetKernelWorkGroupInfo(handle, opencl_device(device)->id, CL_KERNEL_COMPILE_WORK_GROUP_SIZE,
                                  sizeof kernel->required_block, kernel->required_block, NULL);
    LIST_PUSH(&module->arena, module->kernels, kernel);
    return kernel;
}

static bool usage(Device *device, Kernel *kernel, const LaunchShape *shape, KernelUsage *usage, Error *err) {
    (void)device, (void)shape, (void)err;
    *usage = kernel->usage;
    return true;
}

static cl_mem buffer_at(const OpenClDevice *device, const Memory *memory, size_t offset_bytes, Error *err) {
    Buffer *buffer = memory->handle;
    if (offset_bytes == 0)
        return buffer->whole;
    LIST_EACH (sub, buffer->parts)
        if (sub->offset_bytes == offset_bytes)
            return sub->part;
    unsigned alignment_bits = opencl_device_number(device->id, CL_DEVICE_MEM_BASE_ADDR_ALIGN);
    cl_int code;
    cl_buffer_region region = {offset_bytes, memory->size_bytes - offset_bytes};
    cl_mem part = opencl.CreateSubBuffer(buffer->whole, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, &code);
    if (code == CL_MISALIGNED_SUB_BUFFER_OFFSET)
        fail(err, STATUS_BAD_INPUT, "on %s, OpenCL can point into a buffer only at multiples of %u bytes",
             device->device.info.name, alignment_bits / 8);
    else if (opencl_check(code, "point into a buffer", err))
        LIST_PUSH(&buffer->arena, buffer->parts, (SubBuffer){offset_bytes, part});
    return part;
}

static bool set_argument(const OpenClDevice *device, cl_kernel kernel, cl_uint index, const KernelArg *arg,
                         Error *err) {
    void *object = arg->kind == ARG_OBJECT ? arg->object : NULL;
    if (arg->kind == ARG_MEMORY && arg->memory && !(object = buffer_at(device, arg->memory, arg->offset_bytes, err)))
        return false;
    cl_int code = arg->kind == ARG_BYTES   ? opencl.SetKernelArg(kernel, index, arg->size_bytes, arg->bytes)
                  : arg->kind == ARG_LOCAL ? opencl.SetKernelArg(kernel, index, MAX(arg->size_bytes, 1), NULL)
                                           : opencl.SetKernelArg(kernel, index, sizeof object, &object);
    return opencl_check(code, "set it", err);
}

static bool launch(Device *device, DeviceQueue *queue, Kernel *kernel, const LaunchShape *shape, const KernelArg *args,
                   size_t count, Error *err) {
    if (shape->cooperative || shape->cluster[0] || shape->shared_bytes)
        return fail(err, STATUS_BAD_INPUT, "OpenCL has no %s",
                    shape->cooperative  ? "cooperative launch"
                    : shape->cluster[0] ? "clusters"
                                        : "dynamic shared memory; give a __local parameter the value local:COUNT");
    LaunchShape with_locals = *shape;
    for (size_t i = 0; i < count; i++) {
        if (!set_argument(opencl_device(device), kernel->handle, (cl_uint)i, &args[i], err))
            return error_context(err, "argument %zu", i);
        with_locals.shared_bytes += args[i].kind == ARG_LOCAL ? args[i].size_bytes : 0;
    }
    if (!check_launch_limits(&device->info, &kernel->usage, &with_locals, err))
        return false;
    size_t global[3], local[3];
    for (int axis = 0; axis < 3; axis++) {
        local[axis] = shape->block[axis];
        global[axis] = local[axis] * shape->grid[axis];
    }
    const size_t *required = kernel->required_block;
    if (required[0] && memcmp(required, local, sizeof local) != 0)
        return fail(err, STATUS_LAUNCH_FAILED, "the kernel requires a block of %zu,%zu,%zu, not %zu,%zu,%zu",
                    required[0], required[1], required[2], local[0], local[1], local[2]);
    return opencl_enqueue(opencl_device(device), queue, kernel->handle, global[2] > 1 || shape->offset[2] ? 3 : 2,
                          shape->offset, global, local, err);
}

const Backend opencl_backend = {
    .open = open_device,
    .close = close_device,
    .allocate = allocate,
    .release = release,
    .allocate_pinned = opencl_allocate_pinned,
    .release_pinned = opencl_release_pinned,
    .write = write_memory,
    .read = read_memory,
    .copy = copy,
    .fill = fill,
    .create_view = create_view,
    .sync_view = sync_view,
    .release_view = release_view,
    .load = load,
    .unload = unload,
    .find_kernel = find_kernel,
    .usage = usage,
    .launch = launch,
    .finish = opencl_finish,
    .create_queue = opencl_create_queue,
    .release_queue = opencl_release_queue,
    .finish_queue = opencl_finish_queue,
    .create_event = opencl_create_event,
    .release_event = opencl_release_event,
    .record_event = opencl_record_event,
    .wait_event = opencl_wait_event,
    .timer_start = opencl_timer_start,
    .timer_step = opencl_timer_step,
    .timer_stop = opencl_timer_stop,
};
