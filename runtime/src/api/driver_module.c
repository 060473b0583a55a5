/* The driver API's modules, kernels and launches. */
#include <string.h>

#include "api/driver.h"
#include "api/launch.h"
#include "core/wait.h"
#include "core/watcher.h"

enum { LARGEST_MODULE_BYTES = 1 << 30 };

static cudaError_t load_module(CUmodule *loaded, const char *ptx) {
    REQUIRE(loaded && ptx);
    CodeImage *image = image_add(ptx, NULL);
    image->ptx = arena_strdup(&image->arena, ptx);

    Module *module;
    cudaError_t error = image_module(context_current(), image, &module);
    if (error)
        image_remove(image);
    else
        *loaded = image;
    return error;
}

static cudaError_t load_module_file(CUmodule *loaded, const char *path) {
    REQUIRE(path);
    Arena arena = {0};
    Bytes ptx;
    Error ignored;
    cudaError_t error = cudaErrorFileNotFound;
    if (file_read(&arena, path, LARGEST_MODULE_BYTES, &ptx, &ignored))
        error = load_module(loaded, ptx.data);

    arena_free(&arena);
    return error;
}

/* The options steer NVIDIA's compiler, which is not involved, so its logs are empty. */
static cudaError_t load_module_with(CUmodule *loaded, const char *ptx, unsigned count, const CUjit_option *options,
                                    void **values) {
    REQUIRE(!count || (options && values));
    for (unsigned i = 0; i < count; i++) {
        bool is_log = options[i] == CU_JIT_INFO_LOG_BUFFER || options[i] == CU_JIT_ERROR_LOG_BUFFER;
        if (is_log && values[i])
            *(char *)values[i] = '\0';
    }
    return load_module(loaded, ptx);
}

static cudaError_t unload_module(CodeImage *image) {
    Context *context = context_current();
    Module *module;
    REQUIRE(image);
    TRY(wait_for_device(context));
    TRY(image_module(context, image, &module));

    context->device->backend->unload(context->device, module);
    if (watcher)
        watcher->module_unloaded();
    image_remove(image);
    return cudaSuccess;
}

static cudaError_t find_symbol(CodeImage *image, const char *name, bool is_kernel, ImageSymbol **symbol) {
    Module *module;
    REQUIRE(image && name && symbol);
    TRY(image_module(context_current(), image, &module));

    const PtxModule *ptx = translated_module_ptx(module);
    if (is_kernel ? !ptx_find_kernel(ptx, name) : !ptx_find_variable(ptx, name))
        return cudaErrorSymbolNotFound;

    *symbol = image_symbol_named(image, name);
    if (!*symbol)
        *symbol =
            image_add_symbol(image, (ImageSymbol){.name = arena_strdup(&image->arena, name), .is_kernel = is_kernel});
    return cudaSuccess;
}

static cudaError_t find_global(CUdeviceptr *pointer, size_t *size, CodeImage *image, const char *name) {
    ImageSymbol *symbol;
    Memory memory;
    TRY(find_symbol(image, name, false, &symbol));
    TRY(symbol_memory(context_current(), symbol, &memory));

    if (pointer)
        *pointer = memory.address;
    if (size)
        *size = memory.size_bytes;
    return cudaSuccess;
}

static cudaError_t get_attribute(int *value, CUfunction_attribute attribute, CUfunction function) {
    struct cudaFuncAttributes all;
    TRY(kernel_attributes(function, &all));

    const int values[] = {
        [CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK] = all.maxThreadsPerBlock,
        [CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES] = (int)all.sharedSizeBytes,
        [CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES] = (int)all.constSizeBytes,
        [CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES] = (int)all.localSizeBytes,
        [CU_FUNC_ATTRIBUTE_NUM_REGS] = all.numRegs,
        [CU_FUNC_ATTRIBUTE_PTX_VERSION] = all.ptxVersion,
        [CU_FUNC_ATTRIBUTE_BINARY_VERSION] = all.binaryVersion,
        [CU_FUNC_ATTRIBUTE_CACHE_MODE_CA] = all.cacheModeCA,
        [CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES] = all.maxDynamicSharedSizeBytes,
        [CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT] = all.preferredShmemCarveout,
    };
    REQUIRE(value && (size_t)attribute < COUNT(values));
    *value = values[attribute];
    return cudaSuccess;
}

/* A preference, which CUDA too is free to ignore. */
static cudaError_t set_cache_preference(CUfunction function, CUfunc_cache preference) {
    REQUIRE(preference <= CU_FUNC_CACHE_PREFER_EQUAL);
    return kernel_set_attribute(function, cudaFuncAttributePreferredSharedMemoryCarveout, cudaSharedmemCarveoutDefault);
}

typedef struct {
    CUoccupancyB2DSize of_block;
    size_t fixed_bytes;
} SharedSize;

static size_t shared_size(void *data, int block_threads) {
    const SharedSize *size = data;
    return size->of_block ? size->of_block(block_threads) : size->fixed_bytes;
}

static cudaError_t launch(CUfunction function, LaunchShape shape, CUstream stream, void **arguments, void **extra) {
    Bytes buffer = {0};
    for (; extra && *extra != CU_LAUNCH_PARAM_END; extra += 2) {
        REQUIRE(!arguments && extra[1]);
        REQUIRE(*extra == CU_LAUNCH_PARAM_BUFFER_POINTER || *extra == CU_LAUNCH_PARAM_BUFFER_SIZE);
        if (*extra == CU_LAUNCH_PARAM_BUFFER_POINTER)
            buffer.data = extra[1];
        else
            buffer.size_bytes = *(unsigned *)extra[1]; /* programs pass an int as often as a size_t */
    }

    cudaError_t error = LAUNCHING(launch_kernel(function, shape, arguments, buffer, stream));
    return error == cudaErrorInvalidConfiguration ? cudaErrorInvalidValue : error;
}

#define SHAPE_PARAMETERS                                                                                               \
    unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x, unsigned block_y, unsigned block_z,           \
        unsigned shared_bytes
#define SHAPE(is_cooperative)                                                                                          \
    ((LaunchShape){{grid_x, grid_y, grid_z},                                                                           \
                   {block_x, block_y, block_z},                                                                        \
                   .shared_bytes = shared_bytes,                                                                       \
                   .cooperative = (is_cooperative)})

/* clang-format off */
FORWARD(cuModuleLoad, (CUmodule *module, const char *path), WITH_DEVICE(load_module_file(module, path)))
FORWARD(cuModuleLoadData, (CUmodule *module, const void *image), WITH_DEVICE(load_module(module, image)))
FORWARD(cuModuleLoadFatBinary, (CUmodule *module, const void *image), WITH_DEVICE(load_module(module, image)))
FORWARD(cuModuleLoadDataEx, (CUmodule *module, const void *image, unsigned count, CUjit_option *options, void **values),
        WITH_DEVICE(load_module_with(module, image, count, options, values)))
FORWARD(cuModuleUnload, (CUmodule module), WITH_DEVICE(unload_module(module)))
FORWARD(cuModuleGetFunction, (CUfunction *function, CUmodule module, const char *name),
        WITH_DEVICE(find_symbol(module, name, true, function)))
FORWARD(cuModuleGetGlobal, (CUdeviceptr *pointer, size_t *size, CUmodule module, const char *name),
        WITH_DEVICE(find_global(pointer, size, module, name)))

FORWARD(cuFuncGetAttribute, (int *value, CUfunction_attribute attribute, CUfunction function),
        WITH_DEVICE(get_attribute(value, attribute, function)))
FORWARD(cuFuncSetCacheConfig, (CUfunction function, CUfunc_cache preference),
        WITH_DEVICE(set_cache_preference(function, preference)))
FORWARD(cuFuncSetAttribute, (CUfunction function, CUfunction_attribute attribute, int value),
        WITH_DEVICE(kernel_set_attribute(function, (enum cudaFuncAttribute)attribute, value)))
FORWARD(cuOccupancyMaxActiveBlocksPerMultiprocessor,
        (int *blocks, CUfunction function, int block_threads, size_t shared_bytes),
        WITH_DEVICE(kernel_occupancy(function, block_threads, shared_bytes, blocks)))
FORWARD(cuOccupancyMaxPotentialBlockSize,
        (int *grid, int *block, CUfunction function, CUoccupancyB2DSize shared_of_block, size_t shared_bytes, int limit),
        WITH_DEVICE(kernel_best_block(function, limit, shared_size, &(SharedSize){shared_of_block, shared_bytes}, grid,
                                      block)))

FORWARD(cuLaunchKernel, (CUfunction function, SHAPE_PARAMETERS, CUstream stream, void **arguments, void **extra),
        launch(function, SHAPE(false), stream, arguments, extra))
FORWARD(cuLaunchCooperativeKernel, (CUfunction function, SHAPE_PARAMETERS, CUstream stream, void **arguments),
        launch(function, SHAPE(true), stream, arguments, NULL))
/* clang-format on */
