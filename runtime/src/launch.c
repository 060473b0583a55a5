/* Kernel launches, all of which pass through do_launch, and what programs ask about kernels. */
#include <string.h>

#include "runtime.h"

enum { MAX_PARAMETER_BYTES = 32764, MAX_NESTED_LAUNCHES = 8, LEGACY_PARAMETER_BYTES = 4096 };

EXPORT cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared_bytes, cudaStream_t *stream);

typedef struct {
    dim3 grid, block;
    size_t shared_bytes;
    cudaStream_t stream;
} Configuration;

/* A stack, because working out one launch's arguments may launch another. */
static _Thread_local Configuration configurations[MAX_NESTED_LAUNCHES];
static _Thread_local unsigned configuration_count;

/* A failure that would repeat at every launch is described once. */
static cudaError_t refuse(Symbol *symbol, const Error *err) {
    cudaError_t code = err->status == STATUS_COMPILE_FAILED ? cudaErrorNotSupported : cudaErrorLaunchOutOfResources;
    if (!symbol->was_reported)
        report_error(code, err);
    symbol->was_reported = true;
    return code;
}

/* Any aligned word of an argument may be a pointer, since the PTX does not say what a structure holds. */
static cudaError_t mirror_arguments(Context *context, const KernelArg *args, size_t count) {
    for (size_t i = 0; i < count; i++)
        for (size_t word = 0; (uintptr_t)args[i].bytes % 8 == 0 && word < args[i].size_bytes / 8; word++)
            TRY(mirror_argument((void **)args[i].bytes + word));
    return mirrors_send(context);
}

static cudaError_t do_launch(Context *context, void *work) {
    Launch *launch = work;
    Kernel *kernel;
    TRY(symbol_kernel(context, launch->symbol, &kernel));
    const PtxVariables *parameters = &translated_kernel_ptx(kernel)->parameters;
    KernelArg args[parameters->count + 1];
    for (size_t i = 0, offset = 0; i < parameters->count; offset += args[i++].size_bytes) {
        offset = ROUND_UP(offset, parameters->items[i]->alignment);
        args[i] = (KernelArg){ARG_BYTES, launch->parameters + offset, parameters->items[i]->size_bytes};
    }
    TRY(textures_refresh(context));
    if (mirrors_wanted())
        TRY(mirror_arguments(context, args, parameters->count));
    trace_launch(launch, args, parameters->count);
    context_note_work(context);
    Error err;
    if (!MAY_COMPILE(launch_watched(context, launch, kernel, args, parameters->count, &err)))
        return refuse(launch->symbol, &err);
    count_launch(launch->symbol);
    TRY(mirrors_follow(context, launch->symbol, kernel));
    return dump_after_launch(context, launch, args, parameters->count);
}

static bool is_valid_shape(const LaunchShape *shape) {
    const uint32_t *grid = shape->grid, *block = shape->block;
    for (int axis = 0; axis < 3; axis++)
        if (!grid[axis] || !block[axis] || grid[axis] > (axis ? 65535 : INT32_MAX) ||
            block[axis] > (axis < 2 ? CUDA_BLOCK_THREADS : 64))
            return false;
    return block[0] * block[1] * block[2] <= CUDA_BLOCK_THREADS;
}

static size_t dynamic_shared_limit(const Symbol *symbol) {
    return symbol->dynamic_shared_limit ? symbol->dynamic_shared_limit : CUDA_STATIC_SHARED_BYTES;
}

static uint32_t block_limit(const PtxFunction *function) {
    const uint32_t *bounds = function->max_block;
    return bounds[0] ? bounds[0] * MAX(bounds[1], 1) * MAX(bounds[2], 1) : CUDA_BLOCK_THREADS;
}

static void warn_of_large_block(Symbol *symbol, uint32_t threads) {
    const DeviceInfo *info = &context_current()->info;
    if (!info->is_gpu || threads <= info->max_block_threads || symbol->was_warned_of)
        return;
    symbol->was_warned_of = true;
    report(cudaSuccess, "the kernel '%s' has blocks of %u threads, where %s allows %u, so it will be very slow",
           symbol->name, threads, info->name, info->max_block_threads);
}

cudaError_t launch_kernel(Symbol *symbol, LaunchShape shape, void **arguments, Bytes buffer, cudaStream_t stream) {
    Kernel *kernel;
    TRY(stream_check_own(stream));
    TRY(symbol_kernel(context_current(), symbol, &kernel));
    const PtxFunction *function = translated_kernel_ptx(kernel);
    if (!is_valid_shape(&shape))
        return cudaErrorInvalidConfiguration;
    REQUIRE(shape.shared_bytes <= dynamic_shared_limit(symbol));
    uint32_t threads = shape.block[0] * shape.block[1] * shape.block[2];
    REQUIRE(threads <= block_limit(function));
    warn_of_large_block(symbol, threads);
    REQUIRE(arguments || buffer.data || !function->parameters.count);

    union {
        Launch launch;
        char room[sizeof(Launch) + MAX_PARAMETER_BYTES];
    } work;
    work.launch.symbol = symbol;
    work.launch.shape = shape;
    size_t offset = 0;
    for (size_t i = 0; i < function->parameters.count; i++) {
        const PtxVariable *parameter = function->parameters.items[i];
        offset = ROUND_UP(offset, parameter->alignment);
        REQUIRE(offset + parameter->size_bytes <=
                (arguments ? MAX_PARAMETER_BYTES : MIN(buffer.size_bytes, MAX_PARAMETER_BYTES)));
        memcpy(work.launch.parameters + offset, arguments ? arguments[i] : buffer.data + offset, parameter->size_bytes);
        offset += parameter->size_bytes;
    }
    return stream_submit(stream, do_launch, &work, sizeof(Launch) + offset);
}

static LaunchShape shape_of(dim3 grid, dim3 block, size_t shared_bytes) {
    return (LaunchShape){{grid.x, grid.y, grid.z}, {block.x, block.y, block.z}, .shared_bytes = shared_bytes};
}

cudaError_t cudaLaunchKernel(const void *kernel, dim3 grid, dim3 block, void **arguments, size_t shared_bytes,
                             cudaStream_t stream) {
    return WITH_DEVICE(
        launch_kernel(symbol_find(kernel), shape_of(grid, block, shared_bytes), arguments, (Bytes){0}, stream));
}

cudaError_t cudaLaunchCooperativeKernel(const void *kernel, dim3 grid, dim3 block, void **arguments,
                                        size_t shared_bytes, cudaStream_t stream) {
    if (grid.x > 1 || grid.y > 1 || grid.z > 1)
        return note_error(report(cudaErrorNotSupported, "a cooperative launch is not supported: OpenCL does not "
                                                        "promise that two blocks run at the same time"));
    return cudaLaunchKernel(kernel, grid, block, arguments, shared_bytes, stream);
}

/* The attributes that are not looked at only permit or advise. */
cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t *configuration, const void *kernel, void **arguments) {
    bool is_cooperative = false;
    REQUIRE(configuration);
    for (unsigned i = 0; i < configuration->numAttrs; i++) {
        const cudaLaunchAttribute *attribute = &configuration->attrs[i];
        const uint3 *cluster = &attribute->val.clusterDim;
        is_cooperative |= attribute->id == cudaLaunchAttributeCooperative && attribute->val.cooperative;
        if (attribute->id == cudaLaunchAttributeClusterDimension && cluster->x * cluster->y * cluster->z > 1)
            return note_error(report(cudaErrorNotSupported, "clusters of blocks are not supported"));
    }
    return (is_cooperative ? cudaLaunchCooperativeKernel
                           : cudaLaunchKernel)(kernel, configuration->gridDim, configuration->blockDim, arguments,
                                               configuration->dynamicSmemBytes, configuration->stream);
}

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes, cudaStream_t stream) {
    if (configuration_count == MAX_NESTED_LAUNCHES)
        return note_error(report(cudaErrorInvalidConfiguration, "launches nest over %d deep", MAX_NESTED_LAUNCHES));
    configurations[configuration_count++] = (Configuration){grid, block, shared_bytes, stream};
    return cudaSuccess;
}

cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared_bytes, cudaStream_t *stream) {
    bool is_missing = !configuration_count;
    Configuration top = is_missing ? (Configuration){0} : configurations[--configuration_count];
    *grid = top.grid, *block = top.block, *shared_bytes = top.shared_bytes, *stream = top.stream;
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
    Configuration c;
    TRY(__cudaPopCallConfiguration(&c.grid, &c.block, &c.shared_bytes, &c.stream));
    return WITH_DEVICE(launch_kernel(symbol_find(kernel), shape_of(c.grid, c.block, c.shared_bytes), NULL,
                                     (Bytes){legacy_parameters, sizeof legacy_parameters}, c.stream));
}

cudaError_t kernel_attributes(Symbol *symbol, struct cudaFuncAttributes *attributes) {
    Context *context = context_current();
    Kernel *kernel;
    KernelUsage usage;
    Error err;
    REQUIRE(attributes);
    TRY(symbol_kernel(context, symbol, &kernel));
    if (!MAY_COMPILE(context->device->backend->usage(context->device, kernel, NULL, &usage, &err)))
        return refuse(symbol, &err);
    struct cudaDeviceProp properties;
    fill_properties(context, &properties);
    size_t static_bytes = MAX(usage.static_shared_bytes, 0);
    size_t spare_bytes = properties.sharedMemPerBlock - MIN(static_bytes, properties.sharedMemPerBlock);
    *attributes = (struct cudaFuncAttributes){
        .sharedSizeBytes = static_bytes,
        .localSizeBytes = MAX(usage.local_bytes, 0),
        .maxThreadsPerBlock = MIN(usage.max_block_threads, CUDA_BLOCK_THREADS),
        .numRegs = MAX(usage.registers, 0),
        .ptxVersion = symbol->image->arch,
        .binaryVersion = 70,
        .maxDynamicSharedSizeBytes = (int)(symbol->dynamic_shared_limit ? symbol->dynamic_shared_limit : spare_bytes),
        .preferredShmemCarveout = cudaSharedmemCarveoutDefault,
    };
    return cudaSuccess;
}

cudaError_t cudaFuncGetAttributes(struct cudaFuncAttributes *attributes, const void *kernel) {
    return WITH_DEVICE(kernel_attributes(symbol_find(kernel), attributes));
}

cudaError_t kernel_set_attribute(Symbol *symbol, enum cudaFuncAttribute attribute, int value) {
    struct cudaDeviceProp properties;
    if (!symbol || !symbol->is_kernel)
        return cudaErrorInvalidDeviceFunction;
    if (attribute == cudaFuncAttributePreferredSharedMemoryCarveout)
        return value >= -1 && value <= 100 ? cudaSuccess : cudaErrorInvalidValue; /* a hint */
    fill_properties(context_current(), &properties);
    REQUIRE(attribute == cudaFuncAttributeMaxDynamicSharedMemorySize && value >= 0 &&
            (size_t)value <= properties.sharedMemPerBlockOptin);
    symbol->dynamic_shared_limit = value;
    return cudaSuccess;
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

/* By threads and shared memory: OpenCL does not count registers. */
cudaError_t kernel_occupancy(Symbol *symbol, int block_threads, size_t shared_bytes, int *blocks) {
    struct cudaFuncAttributes attributes;
    struct cudaDeviceProp properties;
    REQUIRE(blocks && block_threads > 0);
    TRY(kernel_attributes(symbol, &attributes));
    fill_properties(context_current(), &properties);
    shared_bytes += attributes.sharedSizeBytes;
    int by_threads = properties.maxThreadsPerMultiProcessor / ROUND_UP(block_threads, properties.warpSize);
    size_t by_shared = properties.sharedMemPerMultiprocessor / MAX(shared_bytes, 1);
    *blocks = block_threads > attributes.maxThreadsPerBlock
                  ? 0
                  : (int)MIN((size_t)MIN(by_threads, properties.maxBlocksPerMultiProcessor), by_shared);
    return cudaSuccess;
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, const void *kernel, int block_threads,
                                                          size_t shared_bytes) {
    return WITH_DEVICE(kernel_occupancy(symbol_find(kernel), block_threads, shared_bytes, blocks));
}

/* The block size that keeps most threads resident, the larger of equals, and the grid that then fills the device. */
cudaError_t kernel_best_block(Symbol *symbol, int limit, SharedBytesOfBlock *shared_bytes, void *data, int *grid,
                              int *block) {
    struct cudaFuncAttributes attributes;
    int multiprocessors = (int)context_current()->info.multiprocessors;
    REQUIRE(grid && block);
    TRY(kernel_attributes(symbol, &attributes));
    *grid = *block = 0;
    limit = limit > 0 ? MIN(limit, attributes.maxThreadsPerBlock) : attributes.maxThreadsPerBlock;
    for (int threads = limit, blocks; threads > 0; threads = (threads - 1) / 32 * 32) {
        TRY(kernel_occupancy(symbol, threads, shared_bytes(data, threads), &blocks));
        if (blocks * multiprocessors * threads > *grid * *block)
            *grid = blocks * multiprocessors, *block = threads;
    }
    return cudaSuccess;
}

cudaError_t __lathe_best_block(int *grid, int *block, const void *kernel, int limit, SharedBytesOfBlock *shared_bytes,
                               void *data) {
    return WITH_DEVICE(kernel_best_block(symbol_find(kernel), limit, shared_bytes, data, grid, block));
}
