#include "device/limits.h"

#include <inttypes.h>

static bool check_axes(const char *what, const uint32_t size[3], const unsigned limit[3], const char *device,
                       Error *err) {
    for (int axis = 0; axis < 3; axis++) {
        if (size[axis] == 0)
            return fail(err, STATUS_LAUNCH_FAILED, "the %s is empty along %c", what, "xyz"[axis]);
        if (limit[axis] && size[axis] > limit[axis])
            return fail(err, STATUS_LAUNCH_FAILED, "the %s is too large: %u along %c, where %s allows %u", what,
                        size[axis], "xyz"[axis], device, limit[axis]);
    }
    return true;
}

static bool check_block_threads(const DeviceInfo *device, const KernelUsage *usage, const LaunchShape *shape,
                                Error *err) {
    double threads = (double)shape->block[0] * shape->block[1] * shape->block[2];
    if (device->max_block_threads && threads > device->max_block_threads)
        return fail(err, STATUS_LAUNCH_FAILED, "the block is too large: %.0f threads, where %s allows %u", threads,
                    device->name, device->max_block_threads);
    if (usage->max_block_threads <= 0 || threads <= usage->max_block_threads)
        return true;

    fail(err, STATUS_LAUNCH_FAILED, "the block is too large: %.0f threads, where this kernel allows %d", threads,
         usage->max_block_threads);
    if (usage->registers > 0)
        error_append(err, " (by its launch bounds, or its %d registers a thread)", usage->registers);
    return false;
}

static bool check_shared_memory(const DeviceInfo *device, const KernelUsage *usage, const LaunchShape *shape,
                                Error *err) {
    size_t static_bytes = (size_t)MAX(usage->static_shared_bytes, 0);
    size_t spare_bytes = device->max_shared_bytes - MIN(static_bytes, device->max_shared_bytes);
    if (!device->max_shared_bytes || shape->shared_bytes <= spare_bytes)
        return true;

    return fail(err, STATUS_LAUNCH_FAILED,
                "too much shared memory: %zu dynamic and %zu static bytes, where %s allows %" PRIu64 " a block",
                shape->shared_bytes, static_bytes, device->name, device->max_shared_bytes);
}

bool check_launch_limits(const DeviceInfo *device, const KernelUsage *usage, const LaunchShape *shape, Error *err) {
    if (!check_block_threads(device, usage, shape, err) || !check_shared_memory(device, usage, shape, err))
        return false;

    return check_axes("block", shape->block, device->max_block, device->name, err) &&
           check_axes("grid", shape->grid, device->max_grid, device->name, err);
}

const char *view_kind_name(ViewKind kind) {
    static const char *const names[] = {"image", "sampler", "texture", "surface", "tensor map"};
    return names[kind];
}

bool check_view_fits(const ViewShape *shape, Error *err) {
    if (shape->kind == VIEW_SAMPLER)
        return true;

    const char *kind = view_kind_name(shape->kind);
    if (shape->rank < 1 || shape->rank > COUNT(shape->extent))
        return fail(err, STATUS_BAD_INPUT, "the %s cannot have %u dimensions", kind, shape->rank);

    /* In floating point, which cannot overflow. */
    double span_bytes = (double)shape->extent[0] * MAX(shape->channels, 1) * scalars[shape->element].size_bytes;
    for (unsigned axis = 0; axis < shape->rank; axis++) {
        if (shape->extent[axis] == 0)
            return fail(err, STATUS_BAD_INPUT, "the %s is empty along axis %u", kind, axis);
        if (axis > 0)
            span_bytes += (double)(shape->extent[axis] - 1) * (double)shape->pitch_bytes[axis - 1];
    }

    if ((double)shape->offset_bytes + span_bytes > (double)shape->memory->size_bytes)
        return fail(err, STATUS_BAD_INPUT, "the %s spans %.0f bytes, which is more than its buffer has", kind,
                    span_bytes);
    return true;
}

size_t view_row_bytes(const ViewShape *shape) {
    return shape->extent[0] * shape->channels * scalars[shape->element].size_bytes;
}

size_t view_extent(const ViewShape *shape, unsigned axis) {
    return axis < shape->rank ? shape->extent[axis] : 1;
}

bool fail_host_memory(Error *err) {
    return fail_as(err, STATUS_LAUNCH_FAILED, ERROR_MACHINE, "too little host memory");
}
