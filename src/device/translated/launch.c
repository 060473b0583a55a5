/* A launch: its limits, the variant that serves it, and its arguments. */
#include <string.h>

#include "device/limits.h"
#include "device/translated/state.h"

/* NVIDIA's driver keeps this much local memory for itself when local memory is an argument. */
enum { DRIVER_SHARED_BYTES = 16 };

enum { MAX_CUDA_STATIC_BYTES = 48 << 10, MAX_CUDA_SHARED_BYTES = 227 << 10 };

/* The device as launches may use it. */
static DeviceInfo launch_limits(const TranslatedDevice *device) {
    static const unsigned cuda_block[3] = {1024, 1024, 64};
    DeviceInfo info = device->opencl.device.info;

    for (int axis = 0; axis < 3 && device->memory.serves_application; axis++) {
        info.max_block[axis] = MAX(info.max_block[axis], cuda_block[axis]);
        info.max_block_threads = MAX(info.max_block_threads, cuda_block[axis]);
    }
    return info;
}

static int block_limit(const DeviceInfo *info, const PtxFunction *kernel) {
    const uint32_t *bound = kernel->required_block[0] ? kernel->required_block : kernel->max_block;
    if (!bound[0])
        return (int)info->max_block_threads;
    return (int)MIN((double)bound[0] * bound[1] * bound[2], info->max_block_threads);
}

static bool check_shape(const TranslatedDevice *device, const Kernel *kernel, const LaunchShape *shape, Error *err) {
    if (shape->cooperative || (uint64_t)shape->cluster[0] * shape->cluster[1] * shape->cluster[2] > 1)
        return fail(err, STATUS_LAUNCH_FAILED,
                    "%s cannot run on OpenCL, which does not promise that blocks run side by side",
                    shape->cooperative ? "a cooperative launch" : "a cluster of blocks");

    DeviceInfo info = launch_limits(device);
    KernelUsage bounds = {.max_block_threads = block_limit(&info, kernel->ptx)};
    return check_launch_limits(&info, &bounds, shape, err);
}

/* A case is about a kernel for NVIDIA's GPUs, so a launch that none of them takes must fail on a CPU too. */
static bool check_cuda_limits(const TranslatedDevice *device, const LaunchShape *shape, size_t static_bytes,
                              Error *err) {
    static const DeviceInfo any_gpu = {.name = "CUDA",
                                       .max_block_threads = 1024,
                                       .max_block = {1024, 1024, 64},
                                       .max_grid = {INT32_MAX, 65535, 65535},
                                       .max_shared_bytes = MAX_CUDA_SHARED_BYTES};
    if (device->memory.serves_application) /* its runtime has checked, with CUDA's own error codes */
        return true;

    if (static_bytes > MAX_CUDA_STATIC_BYTES)
        return fail(err, STATUS_LAUNCH_FAILED,
                    "too much shared memory: %zu static bytes, where CUDA allows %d; only dynamic shared memory can be "
                    "larger",
                    static_bytes, MAX_CUDA_STATIC_BYTES);
    return check_launch_limits(&any_gpu, &(KernelUsage){.static_shared_bytes = (int)static_bytes}, shape, err);
}

/* `numbers` is as for translated_variant. */
static Variant *variant_for_shape(TranslatedDevice *device, Kernel *kernel, const LaunchShape *shape, bool is_traced,
                                  const LockstepLaunch *numbers, Error *err) {
    if (!check_shape(device, kernel, shape, err) || !check_cuda_limits(device, shape, 0, err))
        return NULL;

    VariantKey key = {.block = {shape->block[0], shape->block[1], shape->block[2]}, .is_traced = is_traced};
    Variant *variant = translated_variant(device, kernel, key, numbers, err);
    if (!variant)
        return NULL;
    if (!check_cuda_limits(device, shape, variant->translation.static_shared_bytes, err))
        return NULL;
    if (!shape->shared_bytes)
        return variant;

    const DeviceInfo *info = &device->opencl.device.info;
    const TranslatedKernel *translation = &variant->translation;
    size_t shared_bytes = translation->dynamic_shared_offset + shape->shared_bytes;
    if (shared_bytes > device->target.max_shared_bytes) {
        fail(err, STATUS_LAUNCH_FAILED,
             "too much shared memory: %zu dynamic and %zu static bytes, where %s allows %zu a block",
             shape->shared_bytes, translation->static_shared_bytes, info->name, device->target.max_shared_bytes);
        return NULL;
    }

    /* Programs ask for all the shared memory that there is, which leaves none for the driver or for an Exchange. */
    size_t other_bytes = translation->exchange_bytes + (info->is_gpu ? DRIVER_SHARED_BYTES : 0);
    if (!translation->shared_is_argument || shared_bytes + other_bytes <= device->target.max_shared_bytes)
        return variant;
    key.fills_shared_memory = true;
    return translated_variant(device, kernel, key, numbers, err);
}

static KernelUsage usage_of(const TranslatedDevice *device, const Kernel *kernel, const TranslatedKernel *translation) {
    DeviceInfo info = launch_limits(device);
    return (KernelUsage){.registers = -1,
                         .local_bytes = (int)translation->frame_bytes,
                         .static_shared_bytes = (int)translation->static_shared_bytes,
                         .max_block_threads = block_limit(&info, kernel->ptx),
                         .resident_blocks = -1,
                         .waits_for_blocks = translation->polls_global_memory};
}

bool translated_usage(Device *base, Kernel *kernel, const LaunchShape *shape, KernelUsage *usage, Error *err) {
    TranslatedDevice *device = translated_device(base);
    if (shape) {
        const Variant *variant = variant_for_shape(device, kernel, shape, false, NULL, err);
        if (variant)
            *usage = usage_of(device, kernel, &variant->translation);
        return variant;
    }

    Arena scratch = {0};
    TranslatedKernel translation;
    TranslateTarget target = device->target;
    target.lockstep_points = &(LockstepPoints){0}; /* they make no difference to the usage */
    bool known = translate_kernel(&scratch, kernel->module->ptx, kernel->ptx, &target, &translation, err);
    if (known)
        *usage = usage_of(device, kernel, &translation);
    arena_free(&scratch);
    return known;
}

/* Arguments */

static bool pack_argument(const Kernel *kernel, size_t index, const KernelArg *arg, Error *err) {
    const PtxVariable *parameter = kernel->ptx->parameters.items[index];
    const void *bytes = arg->bytes;
    size_t size_bytes = arg->size_bytes ? arg->size_bytes : parameter->size_bytes;
    uint64_t address;

    if (arg->kind == ARG_MEMORY) {
        address = arg->memory ? arg->memory->address + arg->offset_bytes : 0;
        bytes = &address;
        size_bytes = sizeof address;
    } else if (arg->kind != ARG_BYTES) {
        return fail(err, STATUS_BAD_INPUT, "argument %zu is of a kind that only OpenCL kernels take", index);
    }

    if (size_bytes != parameter->size_bytes)
        return fail(err, STATUS_BAD_INPUT, "argument %zu has %zu bytes, where the kernel takes %zu", index, size_bytes,
                    (size_t)parameter->size_bytes);
    if (size_bytes)
        memcpy(kernel->parameters + parameter->offset_bytes, bytes, size_bytes);
    return true;
}

static bool pack_arguments(const PendingLaunch *launch, Error *err) {
    Kernel *kernel = launch->kernel;
    const PtxFunction *ptx = kernel->ptx;
    if (launch->count != ptx->parameters.count)
        return fail(err, STATUS_BAD_INPUT, "the kernel '%s' takes %zu arguments, not %zu", ptx->name,
                    ptx->parameters.count, launch->count);

    if (!kernel->parameters)
        kernel->parameters = arena_alloc(&kernel->module->arena, ptx->parameter_bytes + 1);
    for (size_t i = 0; i < launch->count; i++)
        if (!pack_argument(kernel, i, &launch->args[i], err))
            return false;
    return true;
}

static uint64_t allocation_start(const void *memory, uint64_t address) {
    const AddressRange *allocation = address_space_allocation_at(memory, address);
    return allocation ? allocation->start : 0;
}

Variant *translated_variant_for(const PendingLaunch *launch, bool is_traced, Error *err) {
    TranslatedDevice *device = translated_device(launch->device);
    Kernel *kernel = launch->kernel;
    if (!pack_arguments(launch, err))
        return NULL;

    LockstepLaunch numbers = {kernel->parameters, launch->shape->grid, kernel->module->variables, allocation_start,
                              &device->memory};
    return variant_for_shape(device, kernel, launch->shape, is_traced, &numbers, err);
}

static void pack_environment(const TranslatedDevice *device, const Variant *variant, size_t shared_bytes,
                             LaunchPart part) {
    KernelEnvironment environment = {.variables = variant->kernel->module->variables,
                                     .control = device->control,
                                     .first_block = part.first_block,
                                     .block_count = part.block_count,
                                     .dynamic_shared_bytes = shared_bytes,
                                     .kernel_id = variant->id};
    for (unsigned i = 0; i < variant->key.windows; i++) {
        environment.windows[i].base = device->memory.windows[i].base;
        environment.windows[i].size_bytes = device->memory.windows[i].size_bytes;
    }

    const TranslatedKernel *translation = &variant->translation;
    memcpy(variant->parameters + translation->environment_offset, &environment,
           translation->parameter_bytes - translation->environment_offset);
}

static bool set_argument(const Variant *variant, cl_uint index, size_t size_bytes, const void *bytes, Error *err) {
    return opencl_check(opencl.SetKernelArg(variant->entry, index, size_bytes, bytes), "pass the kernel's arguments",
                        err);
}

static bool set_parameter_block(TranslatedDevice *device, const Variant *variant, cl_uint index, Error *err) {
    size_t size_bytes = variant->translation.parameter_bytes;
    if (!variant->parameter_buffer)
        return set_argument(variant, index, size_bytes, variant->parameters, err);

    if (!opencl_write(&device->opencl, variant->parameter_buffer, 0, variant->parameters, size_bytes, err))
        return false;
    return set_argument(variant, index, sizeof(cl_mem), &variant->parameter_buffer, err);
}

static bool set_arguments(TranslatedDevice *device, const Variant *variant, size_t shared_bytes, LaunchPart part,
                          Error *err) {
    cl_uint index = 0;
    for (; index < variant->key.windows; index++)
        if (!set_argument(variant, index, sizeof(cl_mem), &device->memory.windows[index].buffer, err))
            return false;

    pack_environment(device, variant, shared_bytes, part);
    if (!set_parameter_block(device, variant, index++, err))
        return false;

    size_t local_bytes = ROUND_UP(MAX(variant->translation.dynamic_shared_offset + shared_bytes, 1), 16);
    if (variant->translation.shared_is_argument && !set_argument(variant, index++, local_bytes, NULL, err))
        return false;
    return !variant->key.is_traced || set_argument(variant, index, sizeof(cl_mem), &part.trace_buffer, err);
}

/* Launching */

static bool prepare_kernel(const PendingLaunch *launch, const Variant *variant, LaunchPart part, Error *err) {
    memcpy(variant->parameters, launch->kernel->parameters, launch->kernel->ptx->parameter_bytes);
    return set_arguments(translated_device(launch->device), variant, launch->shape->shared_bytes, part, err);
}

static bool start_kernel(const PendingLaunch *launch, const Variant *variant, LaunchPart part, Error *err) {
    TranslatedDevice *device = translated_device(launch->device);
    size_t global[3] = {part.block_count, 1, 1}, local[3] = {1, 1, 1};
    for (int axis = 0; axis < 3 && !variant->key.is_traced; axis++) {
        if (variant->translation.form != FORM_LOOPS)
            local[axis] = launch->shape->block[axis];
        global[axis] = local[axis] * launch->shape->grid[axis];
    }

    if (!opencl_enqueue(&device->opencl, launch->queue, variant->entry, 3, NULL, global, local, err))
        return false;
    if (variant->translation.reports)
        translated_expect_reports(device);
    return true;
}

bool translated_enqueue(const PendingLaunch *launch, const Variant *variant, LaunchPart part, Error *err) {
    return prepare_kernel(launch, variant, part, err) && start_kernel(launch, variant, part, err);
}

bool translated_launch_plainly(const PendingLaunch *launch, Error *err) {
    const LaunchPart whole = {.block_count = UINT64_MAX};
    const Variant *variant = translated_variant_for(launch, false, err);
    if (!variant || !prepare_kernel(launch, variant, whole, err))
        return false;
    if (start_kernel(launch, variant, whole, err))
        return true;

    /* NVIDIA's driver refuses a kernel that took more registers than this block can have. */
    if (!translated_bind_registers(translated_device(launch->device), launch->kernel))
        return false;
    return translated_launch_plainly(launch, err);
}

bool translated_launch(Device *base, DeviceQueue *queue, Kernel *kernel, const LaunchShape *shape,
                       const KernelArg *args, size_t count, Error *err) {
    const TranslatedDevice *device = translated_device(base);
    PendingLaunch launch = {base, queue, kernel, shape, args, count};
    if (device->interceptor)
        return device->interceptor(device->interceptor_context, &launch, err);
    return translated_launch_plainly(&launch, err);
}
