/* A launch: its limits, the variant that serves it, and its arguments. */
#include <string.h>

#include "device/limits.h"
#include "device/translated/state.h"

/* NVIDIA's driver keeps this much local memory for itself when local memory is an argument. */
enum { DRIVER_SHARED_BYTES = 16 };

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

static Variant *variant_for_shape(TranslatedDevice *device, Kernel *kernel, const LaunchShape *shape, Error *err) {
    if (!check_shape(device, kernel, shape, err))
        return NULL;

    VariantKey key = {.block = {shape->block[0], shape->block[1], shape->block[2]}};
    Variant *variant = translated_variant(device, kernel, key, err);
    if (!variant || !shape->shared_bytes)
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
    return translated_variant(device, kernel, key, err);
}

static KernelUsage usage_of(const TranslatedDevice *device, const Kernel *kernel, const TranslatedKernel *translation) {
    DeviceInfo info = launch_limits(device);
    return (KernelUsage){.registers = -1,
                         .local_bytes = (int)translation->frame_bytes,
                         .static_shared_bytes = (int)translation->static_shared_bytes,
                         .max_block_threads = block_limit(&info, kernel->ptx),
                         .resident_blocks = -1};
}

bool translated_usage(Device *base, Kernel *kernel, const LaunchShape *shape, KernelUsage *usage, Error *err) {
    TranslatedDevice *device = translated_device(base);
    if (shape) {
        const Variant *variant = variant_for_shape(device, kernel, shape, err);
        if (variant)
            *usage = usage_of(device, kernel, &variant->translation);
        return variant;
    }

    Arena scratch = {0};
    TranslatedKernel translation;
    bool known = translate_kernel(&scratch, kernel->module->ptx, kernel->ptx, &device->target, &translation, err);
    if (known)
        *usage = usage_of(device, kernel, &translation);
    arena_free(&scratch);
    return known;
}

/* Arguments */

static bool pack_argument(const Variant *variant, size_t index, const KernelArg *arg, Error *err) {
    const PtxVariable *parameter = variant->kernel->ptx->parameters.items[index];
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
        memcpy(variant->parameters + parameter->offset_bytes, bytes, size_bytes);
    return true;
}

static bool pack_arguments(const Variant *variant, const KernelArg *args, size_t count, Error *err) {
    const PtxFunction *kernel = variant->kernel->ptx;
    if (count != kernel->parameters.count)
        return fail(err, STATUS_BAD_INPUT, "the kernel '%s' takes %zu arguments, not %zu", kernel->name,
                    kernel->parameters.count, count);

    for (size_t i = 0; i < count; i++)
        if (!pack_argument(variant, i, &args[i], err))
            return false;
    return true;
}

static void pack_environment(const TranslatedDevice *device, const Variant *variant, size_t shared_bytes) {
    KernelEnvironment environment = {.variables = variant->kernel->module->variables,
                                     .control = device->control,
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

static bool set_arguments(TranslatedDevice *device, const Variant *variant, size_t shared_bytes, Error *err) {
    unsigned windows = variant->key.windows;
    for (unsigned i = 0; i < windows; i++)
        if (!set_argument(variant, i, sizeof(cl_mem), &device->memory.windows[i].buffer, err))
            return false;

    pack_environment(device, variant, shared_bytes);
    if (!set_parameter_block(device, variant, windows, err))
        return false;

    if (!variant->translation.shared_is_argument)
        return true;
    size_t local_bytes = ROUND_UP(MAX(variant->translation.dynamic_shared_offset + shared_bytes, 1), 16);
    return set_argument(variant, windows + 1, local_bytes, NULL, err);
}

bool translated_launch(Device *base, DeviceQueue *queue, Kernel *kernel, const LaunchShape *shape,
                       const KernelArg *args, size_t count, Error *err) {
    TranslatedDevice *device = translated_device(base);
    const Variant *variant = variant_for_shape(device, kernel, shape, err);
    if (!variant || !pack_arguments(variant, args, count, err))
        return false;
    if (!set_arguments(device, variant, shape->shared_bytes, err))
        return false;

    size_t global[3], local[3];
    for (int axis = 0; axis < 3; axis++) {
        local[axis] = variant->translation.form == FORM_LOOPS ? 1 : shape->block[axis];
        global[axis] = local[axis] * shape->grid[axis];
    }
    if (!opencl_enqueue(&device->opencl, queue, variant->entry, 3, NULL, global, local, err)) {
        if (!translated_bind_registers(device, kernel))
            return false;
        return translated_launch(base, queue, kernel, shape, args, count, err);
    }

    if (variant->translation.reports)
        translated_expect_reports(device);
    return true;
}
