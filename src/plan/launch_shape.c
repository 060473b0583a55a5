/* A launch's block, grid, cluster and shared memory, from their expressions. */
#include <inttypes.h>
#include <string.h>

#include "plan/scope.h"

static bool read_axes(Names *names, Strings texts, uint64_t least, uint64_t axes[3], Error *err) {
    if (texts.count < 1 || texts.count > 3)
        return fail(err, STATUS_BAD_INPUT, "expected one to three numbers, not %zu", texts.count);

    axes[0] = axes[1] = axes[2] = least;
    for (size_t axis = 0; axis < texts.count; axis++) {
        if (!names_count(names, texts.items[axis], &axes[axis], err))
            return false;
        if (axes[axis] < least)
            return fail(err, STATUS_BAD_INPUT, "'%s' is zero", texts.items[axis]);
    }
    return true;
}

/* An axis that is left out gets `least`, which is 0 or 1. */
static bool evaluate_axes(Names *names, const char *place, uint64_t least, uint64_t axes[3], Error *err) {
    if (read_axes(names, case_axes(names->arena, names->subject, place), least, axes, err))
        return true;

    if (names->depth < 2) /* deep in a chain of values, the place would only lengthen the message */
        case_blame(names->subject, place, err);
    return false;
}

static bool narrow(Names *names, const char *place, const uint64_t axes[3], uint32_t narrowed[3], Error *err) {
    for (size_t axis = 0; axis < 3; axis++) {
        if (axes[axis] > UINT32_MAX) {
            fail(err, STATUS_LAUNCH_FAILED, "%" PRIu64 " is more than any device allows", axes[axis]);
            return case_blame(names->subject, place, err);
        }
        narrowed[axis] = (uint32_t)axes[axis];
    }
    return true;
}

static bool evaluate_extent(Names *names, const char *place, uint32_t extent[3], Error *err) {
    uint64_t axes[3];
    return evaluate_axes(names, place, 1, axes, err) && narrow(names, place, axes, extent, err);
}

bool names_block(Names *names, const char *launch, uint32_t block[3], Error *err) {
    const char *place = names_place(names, launch, "block");
    if (!place)
        return fail(err, STATUS_BAD_INPUT, "the block's dimensions are missing; give them with -b X[,Y[,Z]]");
    return evaluate_extent(names, place, block, err);
}

static bool evaluate_grid(Names *names, const char *launch, LaunchShape *shape, Error *err) {
    const char *grid = names_place(names, launch, "grid"), *overall = names_place(names, launch, "overall");
    if (!grid && !overall)
        return fail(err, STATUS_BAD_INPUT,
                    "the grid's dimensions are missing; give them with -g (in blocks) or -o (in threads)");

    /* The one that stands deeper, in the launch or the reference, wins. */
    bool counts_threads = !grid || (overall && strlen(overall) - strlen("overall") > strlen(grid) - strlen("grid"));
    if (!counts_threads)
        return evaluate_extent(names, grid, shape->grid, err);

    uint64_t axes[3];
    if (!evaluate_axes(names, overall, 1, axes, err))
        return false;
    for (size_t axis = 0; axis < 3; axis++)
        axes[axis] = (axes[axis] - 1) / shape->block[axis] + 1;
    return narrow(names, overall, axes, shape->grid, err);
}

static bool evaluate_offset(Names *names, const char *launch, uint64_t offset[3], Error *err) {
    const char *place = names_place(names, launch, "offset");
    if (!place)
        return true;
    if (device_capabilities(names->device)->language == LANGUAGE_OPENCL)
        return evaluate_axes(names, place, 0, offset, err);

    fail(err, STATUS_BAD_INPUT, "only an OpenCL kernel has a global offset");
    return case_blame(names->subject, place, err);
}

static bool evaluate_shared_bytes(Names *names, const char *launch, LaunchShape *shape, Error *err) {
    const char *place = names_place(names, launch, "shared");
    uint64_t size_bytes = 0;
    if (!names_count_at(names, place, &size_bytes, err))
        return false;

    if (device_capabilities(names->device)->has_dynamic_shared) {
        shape->shared_bytes = size_bytes;
        return true;
    }

    /* An OpenCL reference ignores the size that a CUDA case gives its own kernel. */
    if (size_bytes && starts_with(place, names->scope))
        return fail(err, STATUS_BAD_INPUT,
                    "OpenCL has no dynamic shared memory; give a __local parameter the value local:N");
    return true;
}

bool names_launch_shape(Names *names, const char *launch, const uint32_t required_block[3], LaunchShape *shape,
                        Error *err) {
    *shape = (LaunchShape){0};
    memcpy(shape->block, required_block, sizeof shape->block);
    bool takes_required_block = required_block[0] && !names_place(names, launch, "block");
    if (!takes_required_block && !names_block(names, launch, shape->block, err))
        return false;

    if (!evaluate_grid(names, launch, shape, err))
        return false;
    if (names->depth) /* an expression only wants the grid, and may be the size of shared memory itself */
        return true;

    const char *cooperative = names_place(names, launch, "cooperative");
    shape->cooperative = cooperative && case_flag(names->subject, cooperative, false);
    if (!evaluate_shared_bytes(names, launch, shape, err) || !evaluate_offset(names, launch, shape->offset, err))
        return false;

    const char *cluster = names_place(names, launch, "cluster");
    return !cluster || evaluate_extent(names, cluster, shape->cluster, err);
}
