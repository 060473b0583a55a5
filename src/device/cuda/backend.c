/* Modules and launches on the CUDA driver. */
#include <stdlib.h>
#include <string.h>

#include "device/cuda/state.h"
#include "device/limits.h"

enum {
    FUNCTION_MAX_THREADS = 0,
    FUNCTION_SHARED_BYTES = 1,
    FUNCTION_LOCAL_BYTES = 3,
    FUNCTION_REGISTERS = 4,
    FUNCTION_MAX_DYNAMIC_SHARED_BYTES = 8,
    FUNCTION_REQUIRED_CLUSTER_X = 11,
    FUNCTION_ALLOWS_LARGE_CLUSTERS = 14,
};

struct Module {
    Arena arena;
    CuModule handle;
};

struct Kernel {
    Module *module;
    CuFunction handle;
    KernelUsage usage;
    uint32_t required_cluster[3];
    size_t allowed_shared_bytes;
    /* Room for a launch's arguments, kept from one launch to the next. */
    size_t count;
    void **values;
    CuAddress *addresses;
    size_t *sizes_bytes; /* zeros where the driver is too old to say */
};

static Device *open_device(const DeviceInfo *info, Error *err) {
    CuContext context;
    if (!cuda_load(err))
        return NULL;
    if (!cuda_check(cuda.DevicePrimaryCtxRetain(&context, info->index), "open the GPU", err)) {
        err->status = STATUS_BAD_INPUT;
        return NULL;
    }
    CudaDevice *device = must_allocate(sizeof *device);
    *device = (CudaDevice){{&cuda_backend, *info}, context};
    return &cuda_enter(&device->device)->device;
}

static void close_device(Device *device) {
    CudaDevice *own = cuda_enter(device);
    cuda_timer_close(own);
    while (own->main_queue.next)
        cuda_release_queue(device, own->main_queue.next);

    cuda.DevicePrimaryCtxRelease(device->info.index);
    free(device);
}

bool launches_from_kernels(Bytes code) {
    static const char launcher[] = "cudaCDP2LaunchDevice"; /* of the device runtime */
    return memmem(code.data, code.size_bytes, launcher, sizeof launcher - 1) != NULL;
}

static Module *load(Device *device, const ModuleSource *source, Text *log, Error *err) {
    enum { ERROR_LOG = 5, ERROR_LOG_BYTES = 6 };
    cuda_enter(device);
    device->has_nested_launches |= launches_from_kernels(source->code);
    char errors[4096] = "";
    void *values[] = {errors, (void *)(sizeof errors - 1)};
    CuModule handle;
    CuResult code = cuda.ModuleLoadDataEx(&handle, source->code.data, 2, (int[]){ERROR_LOG, ERROR_LOG_BYTES}, values);
    if (log && *errors)
        text_format(log, "%s\n", errors);
    if (code == CU_NO_BINARY_FOR_GPU && !*errors) {
        fail(err, STATUS_BAD_INPUT, "%s was built for another architecture than that of %s, which is sm_%d%d",
             source->path, device->info.name, device->info.compute_major, device->info.compute_minor);
        return NULL;
    }
    if (!cuda_check(code, "load the module", err)) {
        if (*errors)
            fail(err, STATUS_COMPILE_FAILED, "%s does not compile:\n%s", source->path, errors);
        return NULL;
    }
    Arena arena = {0};
    Module *module = NEW(&arena, Module);
    *module = (Module){arena, handle};
    return module;
}

static void unload(Device *device, Module *module) {
    cuda_timer_open_gate(cuda_enter(device));
    cuda.ModuleUnload(module->handle);
    Arena arena = module->arena;
    arena_free(&arena);
}

static int attribute(CuFunction function, int which) {
    int value = -1;
    cuda.FuncGetAttribute(&value, which, function);
    return value;
}

static Kernel *find_kernel(Device *device, Module *module, const char *symbol, Error *err) {
    cuda_enter(device);
    CuFunction handle;
    CuResult code = cuda.ModuleGetFunction(&handle, module->handle, symbol);
    if (code == CU_NOT_FOUND)
        fail(err, STATUS_BAD_INPUT, "the module has no kernel '%s'", symbol);
    if (code == CU_NOT_FOUND || !cuda_check(code, "load the kernel", err))
        return NULL;
    Kernel *kernel = NEW(&module->arena, Kernel);
    *kernel = (Kernel){module,
                       handle,
                       {attribute(handle, FUNCTION_REGISTERS), attribute(handle, FUNCTION_LOCAL_BYTES),
                        attribute(handle, FUNCTION_SHARED_BYTES), attribute(handle, FUNCTION_MAX_THREADS), -1}};
    for (int axis = 0; axis < 3 && device->info.compute_major >= 9; axis++)
        kernel->required_cluster[axis] = (uint32_t)MAX(attribute(handle, FUNCTION_REQUIRED_CLUSTER_X + axis), 0);
    return kernel;
}

static bool find_variable(Device *device, Module *module, const char *symbol, Memory *memory, Error *err) {
    cuda_enter(device);
    *memory = (Memory){0};
    CuResult code = cuda.ModuleGetGlobal(&memory->address, &memory->size_bytes, module->handle, symbol);
    return code == CU_NOT_FOUND ? fail(err, STATUS_BAD_INPUT, "the module has no variable '%s'", symbol)
                                : cuda_check(code, "find the variable", err);
}

/* A kernel gets more than 48 KiB only on request. The limit is the function's, which several Kernels may share. */
static bool allow_shared_memory(Kernel *kernel, size_t size_bytes, Error *err) {
    if (size_bytes <= kernel->allowed_shared_bytes)
        return true;
    if ((int)size_bytes > attribute(kernel->handle, FUNCTION_MAX_DYNAMIC_SHARED_BYTES) &&
        !cuda_check(cuda.FuncSetAttribute(kernel->handle, FUNCTION_MAX_DYNAMIC_SHARED_BYTES, (int)size_bytes),
                    "give the kernel that much shared memory", err))
        return false;
    kernel->allowed_shared_bytes = size_bytes;
    return true;
}

static bool usage(Device *device, Kernel *kernel, const LaunchShape *shape, KernelUsage *usage, Error *err) {
    cuda_enter(device);
    *usage = kernel->usage;
    Error refusal;
    if (!shape || !check_launch_limits(&device->info, usage, shape, &refusal)) {
        usage->resident_blocks = shape ? 0 : -1; /* the launch will say why */
        return true;
    }
    int threads = (int)(shape->block[0] * shape->block[1] * shape->block[2]);
    return allow_shared_memory(kernel, shape->shared_bytes, err) &&
           cuda_check(cuda.OccupancyMaxActiveBlocksPerMultiprocessor(&usage->resident_blocks, kernel->handle, threads,
                                                                     shape->shared_bytes),
                      "work out the occupancy", err);
}

static bool make_room(Kernel *kernel, size_t count, Error *err) {
    Arena *arena = &kernel->module->arena;
    kernel->values = NEW_ARRAY(arena, void *, count + 1);
    kernel->addresses = NEW_ARRAY(arena, CuAddress, count + 1);
    kernel->sizes_bytes = NEW_ARRAY(arena, size_t, count + 1);
    kernel->count = 0;
    for (size_t i = 0, offset_bytes; i < count && cuda.FuncGetParamInfo; i++)
        if (!cuda_check(cuda.FuncGetParamInfo(kernel->handle, i, &offset_bytes, &kernel->sizes_bytes[i]),
                        "pass this many arguments", err))
            return false;
    kernel->count = count;
    return true;
}

static bool bind_arguments(Kernel *kernel, const KernelArg *args, size_t count, Error *err) {
    if (count != kernel->count && !make_room(kernel, count, err))
        return false;
    for (size_t i = 0; i < count; i++) {
        const KernelArg *arg = &args[i];
        if (arg->kind != ARG_BYTES && arg->kind != ARG_MEMORY)
            return fail(err, STATUS_BAD_INPUT, "argument %zu is of a kind that only OpenCL has", i);
        size_t size_bytes = arg->kind == ARG_BYTES ? arg->size_bytes : sizeof(CuAddress);
        if (size_bytes && kernel->sizes_bytes[i] && size_bytes != kernel->sizes_bytes[i])
            return fail(err, STATUS_BAD_INPUT, "argument %zu has %zu bytes, and its parameter %zu", i, size_bytes,
                        kernel->sizes_bytes[i]);
        kernel->addresses[i] = arg->kind == ARG_MEMORY && arg->memory ? arg->memory->address + arg->offset_bytes : 0;
        kernel->values[i] = arg->kind == ARG_BYTES ? (void *)arg->bytes : &kernel->addresses[i];
    }
    return true;
}

static bool prepare_cluster(const Device *device, const Kernel *kernel, const LaunchShape *shape, Error *err) {
    enum { PORTABLE_CLUSTER_BLOCKS = 8 };
    const uint32_t *required = kernel->required_cluster, *cluster = shape->cluster[0] ? shape->cluster : required;
    if (!cluster[0])
        return true;
    if (device->info.compute_major < 9)
        return fail(err, STATUS_LAUNCH_FAILED, "clusters need Hopper or later; this is %s", device->info.name);
    uint64_t blocks = 1;
    for (int axis = 0; axis < 3; axis++) {
        uint32_t size = MAX(cluster[axis], 1);
        blocks *= size;
        if (required[0] && size != MAX(required[axis], 1))
            return fail(err, STATUS_LAUNCH_FAILED, "the kernel requires a cluster of %u,%u,%u", required[0],
                        required[1], required[2]);
        if (shape->grid[axis] % size)
            return fail(err, STATUS_LAUNCH_FAILED,
                        "the grid's %u blocks along %c are no whole number of clusters of %u", shape->grid[axis],
                        "xyz"[axis], size);
    }
    return blocks <= PORTABLE_CLUSTER_BLOCKS ||
           cuda_check(cuda.FuncSetAttribute(kernel->handle, FUNCTION_ALLOWS_LARGE_CLUSTERS, 1), "allow a large cluster",
                      err);
}

static bool launch(Device *base, DeviceQueue *queue, Kernel *kernel, const LaunchShape *shape, const KernelArg *args,
                   size_t count, Error *err) {
    enum { COOPERATIVE = 2, CLUSTER = 4 };
    CudaDevice *device = cuda_enter(base);
    if (!check_launch_limits(&base->info, &kernel->usage, shape, err) ||
        !allow_shared_memory(kernel, shape->shared_bytes, err) || !prepare_cluster(base, kernel, shape, err) ||
        !bind_arguments(kernel, args, count, err))
        return false;
    const uint32_t *grid = shape->grid, *block = shape->block, *cluster = shape->cluster;
    CuLaunchAttribute attributes[2];
    CuLaunchConfig config = {{grid[0], grid[1], grid[2]},
                             {block[0], block[1], block[2]},
                             (unsigned)shape->shared_bytes,
                             .attributes = attributes};
    if (shape->cooperative)
        attributes[config.attribute_count++] = (CuLaunchAttribute){COOPERATIVE, {1}};
    if (cluster[0])
        attributes[config.attribute_count++] =
            (CuLaunchAttribute){CLUSTER, {cluster[0], MAX(cluster[1], 1), MAX(cluster[2], 1)}};
    config.stream = cuda_begin_work(device, queue);
    CuResult code = cuda.LaunchKernelEx(&config, kernel->handle, kernel->values, NULL);
    cuda_end_work(device, queue);
    KernelUsage fit;
    if (code == CU_COOPERATIVE_TOO_LARGE && usage(base, kernel, shape, &fit, err))
        return fail(err, STATUS_LAUNCH_FAILED,
                    "the grid is too large for a cooperative launch: %u blocks fit on the GPU at once",
                    (unsigned)fit.resident_blocks * base->info.multiprocessors);
    return cuda_check(code, "launch the kernel", err);
}

const Backend cuda_backend = {
    .open = open_device,
    .close = close_device,
    .allocate = cuda_allocate,
    .allocate_at = cuda_allocate_at,
    .release = cuda_release,
    .allocate_pinned = cuda_allocate_pinned,
    .release_pinned = cuda_release_pinned,
    .import_memory = cuda_import_memory,
    .write = cuda_write,
    .read = cuda_read,
    .copy = cuda_copy,
    .fill = cuda_fill,
    .create_view = cuda_create_view,
    .sync_view = cuda_sync_view,
    .release_view = cuda_release_view,
    .load = load,
    .unload = unload,
    .find_kernel = find_kernel,
    .find_variable = find_variable,
    .usage = usage,
    .launch = launch,
    .finish = cuda_finish,
    .create_queue = cuda_create_queue,
    .import_queue = cuda_import_queue,
    .release_queue = cuda_release_queue,
    .finish_queue = cuda_finish_queue,
    .create_event = cuda_create_event,
    .release_event = cuda_release_event,
    .record_event = cuda_record_event,
    .wait_event = cuda_wait_event,
    .timer_start = cuda_timer_start,
    .timer_step = cuda_timer_step,
    .timer_stop = cuda_timer_stop,
    .current_clock_mhz = cuda_current_clock_mhz,
};
