/* A launch's block, grid, cluster and shared memory, from their expressions. */
#include <inttypes.h>
#include <string.h>

#include "plan/scope.h"

/* An axis that is left out gets `least`, which is 0 or 1. */
static bool evaluate_axes(Names *names, const char *place, uint64_t least, uint64_t axes[3], Error *err) {
    Strings texts = case_axes(names->arena, names->subject, place);
    bool ok = (texts.count >= 1 && texts.count <= 3) ||
              fail(err, STATUS_BAD_INPUT, "expected one to three numbers, not %zu", texts.count);
    for (size_t axis = 0; ok && axis < 3; axis++) {
        axes[axis] = least;
        ok = axis >= texts.count ||
             (names_count(names, texts.items[axis], &axes[axis], err) &&
              (axes[axis] >= least || fail(err, STATUS_BAD_INPUT, "'%s' is zero", texts.items[axis])));
    }
    return ok || (names->depth < 2 && case_blame(names->subject, place, err));
}

static bool narrow(Names *names, const char *place, const uint64_t axes[3], uint32_t narrowed[3], Error *err) {
    for (size_t axis = 0; axis < 3; axis++) {
        if (axes[axis] > UINT32_MAX)
            return fail(err, STATUS_LAUNCH_FAILED, "%" PRIu64 " is more than any device allows", axes[axis]) ||
                   case_blame(names->subject, place, err);
        narrowed[axis] = (uint32_t)axes[axis];
    }
    return true;
}

bool names_block(Names *names, const char *launch, uint32_t block[3], Error *err) {
    const char *place = names_place(names, launch, "block");
    uint64_t axes[3];
    if (!place)
        return fail(err, STATUS_BAD_INPUT, "the block's dimensions are missing; give them with -b X[,Y[,Z]]");
    return evaluate_axes(names, place, 1, axes, err) && narrow(names, place, axes, block, err);
}

static bool evaluate_grid(Names *names, const char *launch, LaunchShape *shape, Error *err) {
    const char *grid = names_place(names, launch, "grid"), *overall = names_place(names, launch, "overall");
    if (!grid && !overall)
        return fail(err, STATUS_BAD_INPUT,
                    "the grid's dimensions are missing; give them with -g (in blocks) or -o (in threads)");
    /* The one that stands deeper, in the launch or the reference, wins. */
    bool counts_threads = !grid || (overall && strlen(overall) - strlen("overall") > strlen(grid) - strlen("grid"));
    const char *place = counts_threads ? overall : grid;
    uint64_t axes[3];
    if (!evaluate_axes(names, place, 1, axes, err))
        return false;
    for (size_t axis = 0; counts_threads && axis < 3; axis++)
        axes[axis] = (axes[axis] - 1) / shape->block[axis] + 1;
    return narrow(names, place, axes, shape->grid, err);
}

static bool evaluate_offset(Names *names, const char *launch, uint64_t offset[3], Error *err) {
    const char *place = names_place(names, launch, "offset");
    if (!place)
        return true;
    if (names->device->route == ROUTE_OPENCL)
        return evaluate_axes(names, place, 0, offset, err);
    return fail(err, STATUS_BAD_INPUT, "only an OpenCL kernel has a global offset") ||
           case_blame(names->subject, place, err);
}

bool names_launch_shape(Names *names, const char *launch, const uint32_t required_block[3], LaunchShape *shape,
                        Error *err) {
    *shape = (LaunchShape){0};
    memcpy(shape->block, required_block, sizeof shape->block);
    if ((!required_block[0] || names_place(names, launch, "block")) && !names_block(names, launch, shape->block, err))
        return false;
    const char *cluster = names_place(names, launch, "cluster"),
               *cooperative = names_place(names, launch, "cooperative");
    const char *shared = names_place(names, launch, "shared");
    uint64_t axes[3], shared_bytes = 0;
    if (!evaluate_grid(names, launch, shape, err))
        return false;
    if (names->depth) /* an expression only wants the grid, and may be the size of shared memory itself */
        return true;
    if (!names_count_at(names, shared, &shared_bytes, err) || !evaluate_offset(names, launch, shape->offset, err) ||
        (cluster &&
         !(evaluate_axes(names, cluster, 1, axes, err) && narrow(names, cluster, axes, shape->cluster, err))))
        return false;
    if (shared_bytes && names->device->route == ROUTE_OPENCL && starts_with(shared, names->scope))
        return fail(err, STATUS_BAD_INPUT,
                    "OpenCL has no dynamic shared memory; give a __local parameter the value local:N");
    shape->shared_bytes = names->device->route == ROUTE_OPENCL ? 0 : shared_bytes;
    shape->cooperative = cooperative && case_flag(names->subject, cooperative, false);
    return true;
}
