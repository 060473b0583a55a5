/* The table of cuda_backend, with its devices, modules and launches. */
#include <stdlib.h>
#include <string.h>

#include "device/cuda/state.h"
#include "device/limits.h"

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
    size_t argument_count;
    void **values;
    CuAddress *addresses;
    size_t *sizes_bytes; /* zeros where the driver is too old to say */
};

static Device *open_device(const DeviceInfo *info, Error *err) {
    if (!cuda_load(err))
        return NULL;

    CudaDevice *device = malloc(sizeof *device);
    if (!device) {
        fail_host_memory(err);
        return NULL;
    }

    *device = (CudaDevice){.device = {&cuda_backend, *info}};
    if (!cuda_check(cuda.DevicePrimaryCtxRetain(&device->context, info->index), "open the GPU", err)) {
        err->status = STATUS_BAD_INPUT;
        free(device);
        return NULL;
    }

    cuda_enter(&device->device);
    return &device->device;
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

static bool check_load(const Device *device, const ModuleSource *source, CuResult code, const char *errors,
                       Error *err) {
    if (code && *errors)
        return fail(err, STATUS_COMPILE_FAILED, "%s does not compile:\n%s", source->path, errors);
    if (code == CUDA_ERROR_NO_BINARY_FOR_GPU)
        return fail(err, STATUS_BAD_INPUT, "%s was built for another architecture than that of %s, which is sm_%d%d",
                    source->path, device->info.name, device->info.compute_major, device->info.compute_minor);
    return cuda_check(code, "load the module", err);
}

static Module *load(Device *device, const ModuleSource *source, Text *log, Error *err) {
    static const int options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
    cuda_enter(device);
    device->has_nested_launches |= launches_from_kernels(source->code);

    char errors[4096] = "";
    void *values[] = {errors, (void *)(sizeof errors - 1)};
    CuModule handle;
    CuResult code = cuda.ModuleLoadDataEx(&handle, source->code.data, COUNT(options), options, values);
    if (log && *errors)
        text_format(log, "%s\n", errors);
    if (!check_load(device, source, code, errors, err))
        return NULL;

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
    if (code == CUDA_ERROR_NOT_FOUND) {
        fail(err, STATUS_BAD_INPUT, "the module has no kernel '%s'", symbol);
        return NULL;
    }
    if (!cuda_check(code, "load the kernel", err))
        return NULL;

    Kernel *kernel = NEW(&module->arena, Kernel);
    kernel->module = module;
    kernel->handle = handle;
    kernel->usage = (KernelUsage){
        .registers = attribute(handle, CU_FUNC_ATTRIBUTE_NUM_REGS),
        .local_bytes = attribute(handle, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES),
        .static_shared_bytes = attribute(handle, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES),
        .max_block_threads = attribute(handle, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK),
        .resident_blocks = -1,
    };

    for (int axis = 0; axis < 3 && device->info.compute_major >= 9; axis++) {
        int required = attribute(handle, CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH + axis);
        kernel->required_cluster[axis] = (uint32_t)MAX(required, 0);
    }
    return kernel;
}

static bool find_variable(Device *device, Module *module, const char *symbol, Memory *memory, Error *err) {
    cuda_enter(device);
    *memory = (Memory){0};

    CuResult code = cuda.ModuleGetGlobal(&memory->address, &memory->size_bytes, module->handle, symbol);
    if (code == CUDA_ERROR_NOT_FOUND)
        return fail(err, STATUS_BAD_INPUT, "the module has no variable '%s'", symbol);
    return cuda_check(code, "find the variable", err);
}

/* A kernel gets more than 48 KiB only on request. The limit is the function's, which several Kernels may share. */
static bool allow_shared_memory(Kernel *kernel, size_t size_bytes, Error *err) {
    if (size_bytes <= kernel->allowed_shared_bytes)
        return true;

    const int limit = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
    if ((int)size_bytes > attribute(kernel->handle, limit)) {
        CuResult code = cuda.FuncSetAttribute(kernel->handle, limit, (int)size_bytes);
        if (!cuda_check(code, "give the kernel that much shared memory", err))
            return false;
    }

    kernel->allowed_shared_bytes = size_bytes;
    return true;
}

static bool usage(Device *device, Kernel *kernel, const LaunchShape *shape, KernelUsage *usage, Error *err) {
    cuda_enter(device);
    *usage = kernel->usage;
    if (!shape)
        return true;

    Error refusal;
    if (!check_launch_limits(&device->info, usage, shape, &refusal)) {
        usage->resident_blocks = 0; /* the launch will say why */
        return true;
    }
    if (!allow_shared_memory(kernel, shape->shared_bytes, err))
        return false;

    int threads = (int)(shape->block[0] * shape->block[1] * shape->block[2]);
    CuResult code = cuda.OccupancyMaxActiveBlocksPerMultiprocessor(&usage->resident_blocks, kernel->handle, threads,
                                                                   shape->shared_bytes);
    return cuda_check(code, "work out the occupancy", err);
}

static bool make_room_for_arguments(Kernel *kernel, size_t count, Error *err) {
    Arena *arena = &kernel->module->arena;
    kernel->values = NEW_ARRAY(arena, void *, count + 1);
    kernel->addresses = NEW_ARRAY(arena, CuAddress, count + 1);
    kernel->sizes_bytes = NEW_ARRAY(arena, size_t, count + 1);
    kernel->argument_count = 0;

    for (size_t i = 0; i < count && cuda.FuncGetParamInfo; i++) {
        size_t offset_bytes;
        CuResult code = cuda.FuncGetParamInfo(kernel->handle, i, &offset_bytes, &kernel->sizes_bytes[i]);
        if (!cuda_check(code, "pass this many arguments", err))
            return false;
    }

    kernel->argument_count = count;
    return true;
}

static bool bind_argument(Kernel *kernel, size_t index, const KernelArg *arg, Error *err) {
    size_t size_bytes;
    if (arg->kind == ARG_BYTES) {
        kernel->values[index] = (void *)arg->bytes;
        size_bytes = arg->size_bytes;
    } else if (arg->kind == ARG_MEMORY) {
        kernel->addresses[index] = arg->memory ? arg->memory->address + arg->offset_bytes : 0;
        kernel->values[index] = &kernel->addresses[index];
        size_bytes = sizeof(CuAddress);
    } else {
        return fail(err, STATUS_BAD_INPUT, "argument %zu is of a kind that only OpenCL has", index);
    }

    size_t parameter_bytes = kernel->sizes_bytes[index];
    if (size_bytes && parameter_bytes && size_bytes != parameter_bytes)
        return fail(err, STATUS_BAD_INPUT, "argument %zu has %zu bytes, and its parameter %zu", index, size_bytes,
                    parameter_bytes);
    return true;
}

static bool bind_arguments(Kernel *kernel, const KernelArg *args, size_t count, Error *err) {
    if (count != kernel->argument_count && !make_room_for_arguments(kernel, count, err))
        return false;

    for (size_t i = 0; i < count; i++)
        if (!bind_argument(kernel, i, &args[i], err))
            return false;
    return true;
}

static bool prepare_cluster(const Device *device, const Kernel *kernel, const LaunchShape *shape, Error *err) {
    enum { PORTABLE_CLUSTER_BLOCKS = 8 };
    const uint32_t *required = kernel->required_cluster;
    const uint32_t *cluster = shape->cluster[0] ? shape->cluster : required;
    if (!cluster[0])
        return true;
    if (device->info.compute_major < 9)
        return fail(err, STATUS_LAUNCH_FAILED, "clusters need Hopper or later; this is %s", device->info.name);

    uint64_t blocks = 1;
    for (int axis = 0; axis < 3; axis++) {
        uint32_t size = MAX(cluster[axis], 1);
        if (required[0] && size != MAX(required[axis], 1))
            return fail(err, STATUS_LAUNCH_FAILED, "the kernel requires a cluster of %u,%u,%u", required[0],
                        required[1], required[2]);
        if (shape->grid[axis] % size)
            return fail(err, STATUS_LAUNCH_FAILED,
                        "the grid's %u blocks along %c are not a whole number of clusters of %u", shape->grid[axis],
                        "xyz"[axis], size);
        blocks *= size;
    }

    if (blocks <= PORTABLE_CLUSTER_BLOCKS)
        return true;
    CuResult code = cuda.FuncSetAttribute(kernel->handle, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1);
    return cuda_check(code, "allow a large cluster", err);
}

static CuLaunchConfig launch_config(const LaunchShape *shape, CuLaunchAttribute attributes[2]) {
    CuLaunchConfig config = {.shared_bytes = (unsigned)shape->shared_bytes, .attributes = attributes};
    memcpy(config.grid, shape->grid, sizeof config.grid);
    memcpy(config.block, shape->block, sizeof config.block);

    const uint32_t *cluster = shape->cluster;
    if (shape->cooperative)
        attributes[config.attribute_count++] = (CuLaunchAttribute){CU_LAUNCH_ATTRIBUTE_COOPERATIVE, {1}};
    if (cluster[0])
        attributes[config.attribute_count++] = (CuLaunchAttribute){
            CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, {cluster[0], MAX(cluster[1], 1), MAX(cluster[2], 1)}};
    return config;
}

static bool launch(Device *device, DeviceQueue *queue, Kernel *kernel, const LaunchShape *shape, const KernelArg *args,
                   size_t count, Error *err) {
    CudaDevice *own = cuda_enter(device);
    if (!check_launch_limits(&device->info, &kernel->usage, shape, err))
        return false;
    if (!allow_shared_memory(kernel, shape->shared_bytes, err) || !prepare_cluster(device, kernel, shape, err))
        return false;
    if (!bind_arguments(kernel, args, count, err))
        return false;

    CuLaunchAttribute attributes[2];
    CuLaunchConfig config = launch_config(shape, attributes);
    config.stream = cuda_begin_work(own, queue);
    CuResult code = cuda.LaunchKernelEx(&config, kernel->handle, kernel->values, NULL);
    cuda_end_work(own, queue);

    KernelUsage fit;
    if (code == CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE && usage(device, kernel, shape, &fit, err))
        return fail(err, STATUS_LAUNCH_FAILED,
                    "the grid is too large for a cooperative launch: %u blocks fit on the GPU at once",
                    (unsigned)fit.resident_blocks * device->info.multiprocessors);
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
