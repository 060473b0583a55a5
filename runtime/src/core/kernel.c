#include "core/kernel.h"

#include <string.h>

#include "base/map.h"
#include "core/build_ahead.h"
#include "core/properties.h"

/* OpenCL does not count a kernel's registers, and programs divide by that count to size their blocks. This many limit
 * neither a block nor a multiprocessor's threads. */
enum { NOMINAL_REGISTERS = 32 };

cudaError_t kernel_refusal(ImageSymbol *symbol, const Error *err) {
    cudaError_t code = err->status == STATUS_COMPILE_FAILED ? cudaErrorNotSupported : cudaErrorLaunchOutOfResources;
    if (!symbol->was_reported)
        report_error(code, err);
    symbol->was_reported = true;
    return code;
}

bool kernel_shape_is_valid(const LaunchShape *shape) {
    static const uint32_t largest_grid[] = {INT32_MAX, 65535, 65535};
    static const uint32_t largest_block[] = {CUDA_BLOCK_THREADS, CUDA_BLOCK_THREADS, 64};
    const uint32_t *grid = shape->grid, *block = shape->block;
    for (int axis = 0; axis < 3; axis++)
        if (!grid[axis] || !block[axis] || grid[axis] > largest_grid[axis] || block[axis] > largest_block[axis])
            return false;
    return block[0] * block[1] * block[2] <= CUDA_BLOCK_THREADS;
}

static uint32_t block_limit(const Kernel *kernel) {
    const uint32_t *bounds = translated_kernel_ptx(kernel)->max_block;
    return bounds[0] ? bounds[0] * MAX(bounds[1], 1) * MAX(bounds[2], 1) : CUDA_BLOCK_THREADS;
}

static bool uses_grid_barrier(Arena *arena, const PtxFunction *function, Map *searched) {
    if (map_get(searched, function->name))
        return false;
    map_put(arena, searched, function->name, (void *)function);

    LIST_EACH (instruction, function->instructions) {
        for (const PtxOperand *operand = instruction->operands; operand < instruction->operands + instruction->count;
             operand++) {
            const PtxOperand *named = operand->kind == PTX_ADDRESS ? operand->items : operand;
            if (named->kind == PTX_VARIABLE && strstr(named->variable->name, "__lathe_grid_barrier"))
                return true;
            if (named->kind == PTX_FUNCTION && uses_grid_barrier(arena, named->function, searched))
                return true;
        }
    }
    return false;
}

bool kernel_syncs_grid(ImageSymbol *symbol, const Kernel *kernel) {
    if (symbol->was_searched)
        return symbol->syncs_grid;

    Arena arena = {0};
    symbol->syncs_grid = uses_grid_barrier(&arena, translated_kernel_ptx(kernel), &(Map){0});
    symbol->was_searched = true;
    arena_free(&arena);
    return symbol->syncs_grid;
}

/* A grid that waits for itself would hang unless all its blocks run at once. */
static cudaError_t check_resident_grid(ImageSymbol *symbol, const LaunchShape *shape, uint32_t threads) {
    uint64_t blocks = (uint64_t)shape->grid[0] * shape->grid[1] * shape->grid[2];
    struct cudaDeviceProp properties;
    fill_properties(context_current(), &properties);
    if (blocks > 1 && !properties.cooperativeLaunch)
        return report(cudaErrorNotSupported,
                      "%s does not say how many blocks it runs at once, so it has no cooperative "
                      "launch",
                      properties.name);

    int per_multiprocessor;
    TRY(kernel_occupancy(symbol, (int)threads, shape->shared_bytes, &per_multiprocessor));
    int resident = per_multiprocessor * properties.multiProcessorCount;
    if (blocks > (uint64_t)resident)
        return report(cudaErrorCooperativeLaunchTooLarge,
                      "the blocks of '%s' must all run at once, and %s runs only %d; size the grid by "
                      "cudaOccupancyMaxActiveBlocksPerMultiprocessor",
                      symbol->name, properties.name, resident);
    return cudaSuccess;
}

cudaError_t kernel_check_shape(ImageSymbol *symbol, const Kernel *kernel, const LaunchShape *shape) {
    if (!kernel_shape_is_valid(shape))
        return cudaErrorInvalidConfiguration;

    uint32_t threads = shape->block[0] * shape->block[1] * shape->block[2];
    size_t shared_limit = symbol->dynamic_shared_limit ? symbol->dynamic_shared_limit : CUDA_STATIC_SHARED_BYTES;
    REQUIRE(shape->shared_bytes <= shared_limit && threads <= block_limit(kernel));

    build_ahead_note(symbol, shape->block);

    const DeviceInfo *info = &context_current()->info;
    if (info->is_gpu && threads > info->max_block_threads && !symbol->was_warned_of) {
        symbol->was_warned_of = true;
        report(cudaSuccess, "the kernel '%s' has blocks of %u threads, where %s allows %u, so it will be very slow",
               symbol->name, threads, info->name, info->max_block_threads);
    }

    if (shape->cooperative || kernel_syncs_grid(symbol, kernel))
        return check_resident_grid(symbol, shape, threads);
    return cudaSuccess;
}

static cudaError_t find_usage(Context *context, ImageSymbol *symbol, Kernel *kernel) {
    Error err;
    if (symbol->usage_device == context->ordinal + 1)
        return cudaSuccess;

    if (!MAY_COMPILE(context->device->backend->usage(context->device, kernel, NULL, &symbol->usage, &err)))
        return kernel_refusal(symbol, &err);
    symbol->usage_device = context->ordinal + 1;
    return cudaSuccess;
}

cudaError_t kernel_attributes(ImageSymbol *symbol, struct cudaFuncAttributes *attributes) {
    Context *context = context_current();
    Kernel *kernel;
    REQUIRE(attributes);
    TRY(symbol_kernel(context, symbol, &kernel));
    TRY(find_usage(context, symbol, kernel));

    struct cudaDeviceProp properties;
    fill_properties(context, &properties);
    const KernelUsage *usage = &symbol->usage;
    size_t static_bytes = MAX(usage->static_shared_bytes, 0);
    size_t spare_bytes = properties.sharedMemPerBlock - MIN(static_bytes, properties.sharedMemPerBlock);

    *attributes = (struct cudaFuncAttributes){
        .sharedSizeBytes = static_bytes,
        .localSizeBytes = MAX(usage->local_bytes, 0),
        .maxThreadsPerBlock = MIN(usage->max_block_threads, CUDA_BLOCK_THREADS),
        .numRegs = NOMINAL_REGISTERS,
        .ptxVersion = symbol->image->arch,
        .binaryVersion = symbol->image->arch,
        .maxDynamicSharedSizeBytes = (int)(symbol->dynamic_shared_limit ? symbol->dynamic_shared_limit : spare_bytes),
        .preferredShmemCarveout = cudaSharedmemCarveoutDefault,
    };
    return cudaSuccess;
}

cudaError_t kernel_set_attribute(ImageSymbol *symbol, enum cudaFuncAttribute attribute, int value) {
    if (!symbol || !symbol->is_kernel)
        return cudaErrorInvalidDeviceFunction;
    if (attribute == cudaFuncAttributePreferredSharedMemoryCarveout)
        return value >= -1 && value <= 100 ? cudaSuccess : cudaErrorInvalidValue; /* a hint */

    struct cudaDeviceProp properties;
    fill_properties(context_current(), &properties);
    REQUIRE(attribute == cudaFuncAttributeMaxDynamicSharedMemorySize && value >= 0 &&
            (size_t)value <= properties.sharedMemPerBlockOptin);
    symbol->dynamic_shared_limit = value;
    return cudaSuccess;
}

/* OpenCL does not count registers, so the answer by threads and shared memory may be too high. That is harmless unless
 * the blocks wait for each other. Such a kernel gets the one block that a multiprocessor is sure to run. */
cudaError_t kernel_occupancy(ImageSymbol *symbol, int block_threads, size_t shared_bytes, int *blocks) {
    Context *context = context_current();
    struct cudaFuncAttributes attributes;
    REQUIRE(blocks && block_threads > 0);
    TRY(kernel_attributes(symbol, &attributes));

    const Kernel *kernel = symbol->kernels[context->ordinal];
    struct cudaDeviceProp properties;
    fill_properties(context, &properties);
    size_t by_shared = properties.sharedMemPerMultiprocessor / MAX(shared_bytes + attributes.sharedSizeBytes, 1);
    int by_threads = MAX(properties.maxThreadsPerMultiProcessor / ROUND_UP(block_threads, properties.warpSize), 1);
    int most = symbol->usage.waits_for_blocks ? 1 : properties.maxBlocksPerMultiProcessor;

    bool can_launch = (uint32_t)block_threads <= block_limit(kernel);
    *blocks = can_launch ? (int)MIN((size_t)MIN(by_threads, most), by_shared) : 0;
    return cudaSuccess;
}

cudaError_t kernel_best_block(ImageSymbol *symbol, int limit, SharedBytesOfBlock *shared_bytes, void *data, int *grid,
                              int *block) {
    struct cudaFuncAttributes attributes;
    REQUIRE(grid && block);
    TRY(kernel_attributes(symbol, &attributes));

    int multiprocessors = (int)context_current()->info.multiprocessors;
    int largest = limit > 0 ? MIN(limit, attributes.maxThreadsPerBlock) : attributes.maxThreadsPerBlock;
    *grid = *block = 0;
    for (int threads = largest; threads > 0; threads = (threads - 1) / 32 * 32) {
        int blocks;
        TRY(kernel_occupancy(symbol, threads, shared_bytes(data, threads), &blocks));
        if (blocks * multiprocessors * threads > *grid * *block) {
            *grid = blocks * multiprocessors;
            *block = threads;
        }
    }
    return cudaSuccess;
}
