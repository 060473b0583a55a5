/* OpenCL C kernels on any OpenCL 1.2 device. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "device/limits.h"
#include "device/opencl/views.h"

/* A pointer into a buffer is a sub-buffer. Sub-buffers are kept, since making one is slow on some drivers. */
typedef struct {
    size_t offset_bytes;
    cl_mem part;
} SubBuffer;

typedef struct {
    Arena arena;
    cl_mem whole;
    LIST(SubBuffer) parts;
} OpenClBuffer;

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

static cl_mem whole(const Memory *memory) {
    return ((const OpenClBuffer *)memory->handle)->whole;
}

static void *allocate_state(size_t size_bytes, Error *err) {
    void *state = calloc(1, size_bytes);
    if (!state)
        fail_host_memory(err);
    return state;
}

static Device *open_device(const DeviceInfo *info, Error *err) {
    OpenClDevice *device = allocate_state(sizeof *device, err);
    if (!device)
        return NULL;

    if (!opencl_open(device, &opencl_backend, info, err)) {
        free(device);
        return NULL;
    }
    return &device->device;
}

static void close_device(Device *device) {
    opencl_close(opencl_device(device));
    free(device);
}

static bool allocate(Device *device, size_t size_bytes, Memory *memory, Error *err) {
    OpenClBuffer *buffer = allocate_state(sizeof *buffer, err);
    if (!buffer)
        return false;

    buffer->whole = opencl_create_buffer(opencl_device(device), size_bytes, err);
    if (!buffer->whole) {
        free(buffer);
        return false;
    }

    *memory = (Memory){.handle = buffer, .size_bytes = size_bytes};
    return true;
}

static void release(Device *device, Memory *memory) {
    (void)device;
    OpenClBuffer *buffer = memory->handle;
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

static View *create_view(Device *device, const ViewShape *shape, Error *err) {
    return opencl_create_view(device, shape, shape->memory ? whole(shape->memory) : NULL, err);
}

static void close_folder(void *descriptor) {
    close(*(int *)descriptor);
}

/* Drivers split the options at spaces, and not all of them know quotes. So a folder with a space in its name is opened,
 * until the arena is freed, and is named by its descriptor. `aliases` gets each such name, then the real one. */
static const char *safe_option(Arena *arena, const char *option, Strings *aliases) {
    if (!strpbrk(option, " \t\"'\\"))
        return option;

    int folder = open(option, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return option;
    arena_defer(arena, close_folder, arena_copy(arena, &folder, sizeof folder));

    const char *alias = arena_format(arena, "/proc/self/fd/%d/", folder);
    STRINGS_ADD(arena, aliases, alias, arena_format(arena, "%s/", option));
    return alias;
}

/* Sources are not taken from the cache of binaries, since a binary need not know its parameters' names. */
cl_program opencl_build_module(OpenClDevice *device, const ModuleSource *source, Text *log, Error *err) {
    Arena arena = {0};
    Strings aliases = {0};
    Text options = {.arena = &arena};
    LIST_EACH (option, source->options)
        text_format(&options, "%s ", safe_option(&arena, *option, &aliases));

    Text raw_log = {.arena = &arena};
    cl_program program;
    if (source->is_binary)
        program = opencl_build_binary(device, source->code, text_string(&options), &raw_log, err);
    else
        program = opencl_build_source(device, source->code, text_string(&options), &raw_log, err);

    const char *readable_log = text_string(&raw_log);
    for (size_t i = 0; i < aliases.count; i += 2)
        readable_log = replace_all(&arena, readable_log, aliases.items[i], aliases.items[i + 1]);
    if (log)
        text_add(log, readable_log);

    arena_free(&arena);
    return program;
}

static Module *load(Device *device, const ModuleSource *source, Text *log, Error *err) {
    Module *module = allocate_state(sizeof *module, err);
    if (!module)
        return NULL;

    module->program = opencl_build_module(opencl_device(device), source, log, err);
    if (!module->program) {
        free(module);
        return NULL;
    }
    return module;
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
    if (code == CL_INVALID_KERNEL_NAME) {
        fail(err, STATUS_BAD_INPUT, "the program has no kernel '%s'", symbol);
        return NULL;
    }
    if (!opencl_check(code, "create the kernel", err))
        return NULL;

    /* The usage is read now, since the driver later counts __local arguments in. */
    Kernel *kernel = NEW(&module->arena, Kernel);
    kernel->handle = handle;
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
    OpenClBuffer *buffer = memory->handle;
    if (offset_bytes == 0)
        return buffer->whole;
    LIST_EACH (sub, buffer->parts)
        if (sub->offset_bytes == offset_bytes)
            return sub->part;

    cl_int code;
    cl_buffer_region region = {offset_bytes, memory->size_bytes - offset_bytes};
    cl_mem part = opencl.CreateSubBuffer(buffer->whole, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, &code);
    if (code == CL_MISALIGNED_SUB_BUFFER_OFFSET) {
        unsigned alignment_bits = opencl_device_number(device->id, CL_DEVICE_MEM_BASE_ADDR_ALIGN);
        fail(err, STATUS_BAD_INPUT, "on %s, OpenCL can point into a buffer only at multiples of %u bytes",
             device->device.info.name, alignment_bits / 8);
        return NULL;
    }
    if (!opencl_check(code, "point into a buffer", err))
        return NULL;

    LIST_PUSH(&buffer->arena, buffer->parts, (SubBuffer){offset_bytes, part});
    return part;
}

static bool set_argument(const OpenClDevice *device, cl_kernel kernel, cl_uint index, const KernelArg *arg,
                         Error *err) {
    if (arg->kind == ARG_BYTES)
        return opencl_check(opencl.SetKernelArg(kernel, index, arg->size_bytes, arg->bytes), "set it", err);
    if (arg->kind == ARG_LOCAL)
        return opencl_check(opencl.SetKernelArg(kernel, index, MAX(arg->size_bytes, 1), NULL), "set it", err);

    void *object = NULL;
    if (arg->kind == ARG_OBJECT) {
        object = arg->object;
    } else if (arg->memory) {
        object = buffer_at(device, arg->memory, arg->offset_bytes, err);
        if (!object)
            return false;
    }
    return opencl_check(opencl.SetKernelArg(kernel, index, sizeof object, &object), "set it", err);
}

static bool refuse_cuda_features(const LaunchShape *shape, Error *err) {
    if (shape->cooperative)
        return fail(err, STATUS_BAD_INPUT, "OpenCL has no cooperative launch");
    if (shape->cluster[0])
        return fail(err, STATUS_BAD_INPUT, "OpenCL has no clusters");
    if (shape->shared_bytes)
        return fail(err, STATUS_BAD_INPUT,
                    "OpenCL has no dynamic shared memory; give a __local parameter the value local:COUNT");
    return true;
}

static bool launch(Device *device, DeviceQueue *queue, Kernel *kernel, const LaunchShape *shape, const KernelArg *args,
                   size_t count, Error *err) {
    if (!refuse_cuda_features(shape, err))
        return false;

    LaunchShape with_locals = *shape;
    for (size_t i = 0; i < count; i++) {
        if (!set_argument(opencl_device(device), kernel->handle, (cl_uint)i, &args[i], err))
            return error_context(err, "argument %zu", i);
        if (args[i].kind == ARG_LOCAL)
            with_locals.shared_bytes += args[i].size_bytes;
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

    unsigned dimensions = global[2] > 1 || shape->offset[2] ? 3 : 2;
    return opencl_enqueue(opencl_device(device), queue, kernel->handle, dimensions, shape->offset, global, local, err);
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
    .sync_view = opencl_sync_view,
    .release_view = opencl_release_view,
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
