#include "api/launch.h"

#include <string.h>

#include "api/capture.h"
#include "compat/coriander.h"
#include "core/entry.h"
#include "core/mirror.h"
#include "core/stream.h"
#include "core/texture.h"
#include "core/wait.h"

enum { MAX_PARAMETER_BYTES = 32764, MAX_NESTED_LAUNCHES = 8, LEGACY_PARAMETER_BYTES = 4096 };

EXPORT cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared_bytes, cudaStream_t *stream);

typedef union {
    KernelLaunch launch;
    char room[sizeof(KernelLaunch) + MAX_PARAMETER_BYTES];
} LaunchBuffer;

typedef struct {
    dim3 grid, block;
    size_t shared_bytes;
    cudaStream_t stream;
} LaunchConfiguration;

/* A stack, because working out the arguments of one launch may launch another. */
static _Thread_local LaunchConfiguration configurations[MAX_NESTED_LAUNCHES];
static _Thread_local unsigned configuration_count;

/* Any aligned word of an argument may be a pointer, since the PTX does not say what a structure holds. */
static cudaError_t mirror_arguments(Context *context, const KernelArg *args, size_t count) {
    for (size_t i = 0; i < count; i++)
        for (size_t word = 0; (uintptr_t)args[i].bytes % 8 == 0 && word < args[i].size_bytes / 8; word++)
            TRY(mirror_argument((void **)args[i].bytes + word));
    return mirrors_send(context);
}

/* A kernel that may signal the host through a mirrored block runs to its end first, which CUDA allows too. */
static cudaError_t follow_signals(Context *context, ImageSymbol *symbol, const Kernel *kernel) {
    Signalling signalling = translated_kernel_signalling(kernel);
    if (signalling == SIGNALS_NONE || !mirrors_are_away(context))
        return cudaSuccess;
    if (signalling == SIGNALS_SENT)
        return wait_for_device(context);

    if (!symbol->was_warned_of && !kernel_syncs_grid(symbol, kernel))
        report(cudaSuccess,
               "the kernel '%s' waits for memory to change. If it waits for the host, it may never end: it has a "
               "copy of managed and mapped memory (concurrentManagedAccess is 0)",
               symbol->name);
    symbol->was_warned_of = true;
    return cudaSuccess;
}

/* Two such grids must not run at once: each needs the whole device, and they share the barrier's counter. */
static cudaError_t follow_cooperative_launches(Context *context, WorkQueue *queue) {
    if (context->cooperative_queue)
        TRY(queue_follow(context, queue, context->cooperative_queue));
    context->cooperative_queue = queue;
    return cudaSuccess;
}

static cudaError_t do_launch(Context *context, WorkQueue *queue, const void *work) {
    /* A graph keeps the original, and the copy's pointers may be rewritten. */
    LaunchBuffer copy;
    KernelLaunch *launch = memcpy(&copy, work, sizeof(KernelLaunch) + ((const KernelLaunch *)work)->parameter_bytes);
    ImageSymbol *symbol = launch->symbol;
    Kernel *kernel;
    TRY(symbol_kernel(context, symbol, &kernel));

    const PtxVariables *parameters = &translated_kernel_ptx(kernel)->parameters;
    size_t count = parameters->count;
    KernelArg args[count + 1];
    for (size_t i = 0; i < count; i++) {
        const PtxVariable *parameter = parameters->items[i];
        args[i] = (KernelArg){ARG_BYTES, launch->parameters + parameter->offset_bytes, parameter->size_bytes};
    }

    TRY(textures_refresh(context));
    if (mirrors_are_possible())
        TRY(mirror_arguments(context, args, count));
    if (launch->shape.cooperative || kernel_syncs_grid(symbol, kernel))
        TRY(follow_cooperative_launches(context, queue));
    launch->shape.cooperative = false; /* its grid is known to be resident, which is all that it asks */

    Error err;
    note_work(queue);
    queue->kernels_issued = queue->issued;
    if (!MAY_COMPILE(launch_watched(context, queue, launch, kernel, args, count, &err)))
        return kernel_refusal(symbol, &err);

    coriander_count_launch(symbol);
    TRY(follow_signals(context, symbol, kernel));
    return coriander_dump_after_launch(context, launch, args, count);
}

static cudaError_t pack_arguments(const PtxFunction *function, void **arguments, Bytes buffer, KernelLaunch *launch) {
    REQUIRE(arguments || buffer.data || !function->parameters.count);
    size_t limit_bytes = arguments ? MAX_PARAMETER_BYTES : MIN(buffer.size_bytes, MAX_PARAMETER_BYTES);
    REQUIRE(function->parameter_bytes <= limit_bytes);

    for (size_t i = 0; i < function->parameters.count; i++) {
        const PtxVariable *parameter = function->parameters.items[i];
        size_t offset = parameter->offset_bytes;
        memcpy(launch->parameters + offset, arguments ? arguments[i] : buffer.data + offset, parameter->size_bytes);
    }
    launch->parameter_bytes = function->parameter_bytes;
    return cudaSuccess;
}

cudaError_t launch_kernel(ImageSymbol *symbol, LaunchShape shape, void **arguments, Bytes buffer, cudaStream_t stream) {
    Kernel *kernel;
    TRY(stream_check_own(stream));
    TRY(symbol_kernel(context_current(), symbol, &kernel));
    TRY(kernel_check_shape(symbol, kernel, &shape));

    LaunchBuffer work;
    work.launch.symbol = symbol;
    work.launch.shape = shape;
    TRY(pack_arguments(translated_kernel_ptx(kernel), arguments, buffer, &work.launch));
    return stream_submit(stream, do_launch, &work, sizeof(KernelLaunch) + work.launch.parameter_bytes);
}

static LaunchShape shape_of(dim3 grid, dim3 block, size_t shared_bytes) {
    return (LaunchShape){{grid.x, grid.y, grid.z}, {block.x, block.y, block.z}, .shared_bytes = shared_bytes};
}

cudaError_t cudaLaunchKernel(const void *kernel, dim3 grid, dim3 block, void **arguments, size_t shared_bytes,
                             cudaStream_t stream) {
    return LAUNCHING(
        launch_kernel(symbol_find(kernel), shape_of(grid, block, shared_bytes), arguments, (Bytes){0}, stream));
}

cudaError_t cudaLaunchCooperativeKernel(const void *kernel, dim3 grid, dim3 block, void **arguments,
                                        size_t shared_bytes, cudaStream_t stream) {
    LaunchShape shape = shape_of(grid, block, shared_bytes);
    shape.cooperative = true;
    return LAUNCHING(launch_kernel(symbol_find(kernel), shape, arguments, (Bytes){0}, stream));
}

/* The attributes that are not looked at only permit or advise. */
cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t *configuration, const void *kernel, void **arguments) {
    REQUIRE(configuration);
    LaunchShape shape = shape_of(configuration->gridDim, configuration->blockDim, configuration->dynamicSmemBytes);

    for (unsigned i = 0; i < configuration->numAttrs; i++) {
        const cudaLaunchAttribute *attribute = &configuration->attrs[i];
        const uint3 *cluster = &attribute->val.clusterDim;
        shape.cooperative |= attribute->id == cudaLaunchAttributeCooperative && attribute->val.cooperative;
        if (attribute->id == cudaLaunchAttributeClusterDimension && cluster->x * cluster->y * cluster->z > 1)
            return note_error(report(cudaErrorNotSupported, "clusters of blocks are not supported"));
    }
    return LAUNCHING(launch_kernel(symbol_find(kernel), shape, arguments, (Bytes){0}, configuration->stream));
}

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes, cudaStream_t stream) {
    if (configuration_count == MAX_NESTED_LAUNCHES)
        return note_error(report(cudaErrorInvalidConfiguration, "launches nest over %d deep", MAX_NESTED_LAUNCHES));
    configurations[configuration_count++] = (LaunchConfiguration){grid, block, shared_bytes, stream};
    return cudaSuccess;
}

cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared_bytes, cudaStream_t *stream) {
    bool is_missing = !configuration_count;
    LaunchConfiguration top = is_missing ? (LaunchConfiguration){0} : configurations[--configuration_count];

    *grid = top.grid;
    *block = top.block;
    *shared_bytes = top.shared_bytes;
    *stream = top.stream;
    return is_missing ? note_error(cudaErrorMissingConfiguration) : cudaSuccess;
}

/* The launch interface that CUDA had until version 10. */

static _Thread_local char legacy_parameters[LEGACY_PARAMETER_BYTES];

cudaError_t cudaConfigureCall(dim3 grid, dim3 block, size_t shared_bytes, cudaStream_t stream) {
    return (cudaError_t)__cudaPushCallConfiguration(grid, block, shared_bytes, stream);
}

cudaError_t cudaSetupArgument(const void *argument, size_t size, size_t offset) {
    REQUIRE(argument && offset <= sizeof legacy_parameters && size <= sizeof legacy_parameters - offset);
    memcpy(legacy_parameters + offset, argument, size);
    return cudaSuccess;
}

cudaError_t cudaLaunch(const void *kernel) {
    LaunchConfiguration c;
    TRY(__cudaPopCallConfiguration(&c.grid, &c.block, &c.shared_bytes, &c.stream));
    return LAUNCHING(launch_kernel(symbol_find(kernel), shape_of(c.grid, c.block, c.shared_bytes), NULL,
                                   (Bytes){legacy_parameters, sizeof legacy_parameters}, c.stream));
}

/* What programs ask about kernels */

cudaError_t cudaFuncGetAttributes(struct cudaFuncAttributes *attributes, const void *kernel) {
    return WITH_DEVICE(kernel_attributes(symbol_find(kernel), attributes));
}

cudaError_t cudaFuncSetAttribute(const void *kernel, enum cudaFuncAttribute attribute, int value) {
    return WITH_DEVICE(kernel_set_attribute(symbol_find(kernel), attribute, value));
}

cudaError_t cudaFuncSetCacheConfig(const void *kernel, enum cudaFuncCache preference) {
    REQUIRE(preference <= cudaFuncCachePreferEqual);
    return cudaFuncSetAttribute(kernel, cudaFuncAttributePreferredSharedMemoryCarveout, cudaSharedmemCarveoutDefault);
}

cudaError_t cudaFuncSetSharedMemConfig(const void *kernel, enum cudaSharedMemConfig banks) {
    REQUIRE(banks <= cudaSharedMemBankSizeEightByte);
    return cudaFuncSetCacheConfig(kernel, cudaFuncCachePreferNone);
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, const void *kernel, int block_threads,
                                                          size_t shared_bytes) {
    return WITH_DEVICE(kernel_occupancy(symbol_find(kernel), block_threads, shared_bytes, blocks));
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *blocks, const void *kernel, int block_threads,
                                                                   size_t shared_bytes, unsigned flags) {
    REQUIRE(flags <= cudaOccupancyDisableCachingOverride);
    return cudaOccupancyMaxActiveBlocksPerMultiprocessor(blocks, kernel, block_threads, shared_bytes);
}

cudaError_t __lathe_best_block(int *grid, int *block, const void *kernel, int limit, SharedBytesOfBlock *shared_bytes,
                               void *data) {
    return WITH_DEVICE(kernel_best_block(symbol_find(kernel), limit, shared_bytes, data, grid, block));
}
