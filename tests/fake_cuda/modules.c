/* Modules, kernels and launches. */
#include <elf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/map.h"
#include "device/limits.h"
#include "device/model.h"
#include "device/translated/translated.h"
#include "fake.h"

enum { DEFAULT_SHARED_BYTES = 48 << 10 };

struct CuModule {
    uint32_t id;
    Module *module;
    Bytes cubin;
    Map functions;
    LIST(CuAddress) variables; /* those that have been asked for */
};

struct CuFunction {
    CuModule module;
    Kernel *kernel;
    const char *symbol;
    const PtxFunction *ptx;
    KernelUsage usage;
    bool waits_for_host;
    int allowed_shared_bytes;
};

const char *function_symbol(CuFunction function) {
    return function ? function->symbol : NULL;
}

static CuResult load(CuModule *handle, const void *code, Error *err) {
    static uint32_t latest_id;
    const char *text = starts_with(code, ELFMAG) ? cubin_ptx(code) : code;
    if (!text)
        return CUDA_ERROR_NO_BINARY_FOR_GPU;

    ModuleSource source = {{text, strlen(text)}, "ptx", .checked = getenv("FAKE_CUDA_CHECKED") != NULL};
    Module *module = fake_device->backend->load(fake_device, &source, NULL, err);
    if (!module)
        return CUDA_ERROR_INVALID_PTX;

    *handle = NEW(&fake_arena, struct CuModule);
    **handle = (struct CuModule){++latest_id, module, cubin_of_ptx(&fake_arena, text, translated_module_ptx(module))};
    cupti_show_module((*handle)->id, (*handle)->cubin, true);
    return CUDA_SUCCESS;
}

ENTRY(cuModuleLoadDataEx, (CuModule *, module), (const void *, code), (unsigned, count), (const int *, options),
      (void **, values)) {
    char *log = NULL;
    size_t log_bytes = 0;
    for (unsigned i = 0; i < count; i++) {
        if (options[i] == CU_JIT_ERROR_LOG_BUFFER)
            log = values[i];
        if (options[i] == CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES)
            log_bytes = (size_t)values[i];
    }

    Error err = {0};
    CuResult result = load(module, code, &err);
    if (result && log)
        snprintf(log, log_bytes, "%s", err.message);
    return result;
}

ENTRY(cuModuleLoadData, (CuModule *, module), (const void *, code)) {
    return cuModuleLoadDataEx_body(module, code, 0, NULL, NULL);
}

ENTRY(cuModuleUnload, (CuModule, module)) {
    cupti_show_module(module->id, module->cubin, false);
    LIST_EACH (address, module->variables)
        memory_forget(*address);

    fake_device->backend->unload(fake_device, module->module);
    return CUDA_SUCCESS;
}

static CuFunction new_function(CuModule module, Kernel *kernel) {
    CuFunction function = NEW(&fake_arena, struct CuFunction);
    function->module = module;
    function->kernel = kernel;
    function->ptx = translated_kernel_ptx(kernel);
    function->symbol = arena_format(&fake_arena, "%s", function->ptx->name);
    function->allowed_shared_bytes = DEFAULT_SHARED_BYTES;

    /* Launches here end before they return, so the timer's gate would wait for the host in vain. */
    function->waits_for_host = equal(function->symbol, "lathe_gate");

    /* A kernel that cannot be translated says why when it is launched. */
    Error ignored;
    function->usage.max_block_threads = (int)fake_gpu.max_block_threads;
    fake_device->backend->usage(fake_device, kernel, NULL, &function->usage, &ignored);
    function->usage.max_block_threads = MIN(function->usage.max_block_threads, (int)fake_gpu.max_block_threads);
    function->usage.registers = KERNEL_REGISTERS;
    return function;
}

ENTRY(cuModuleGetFunction, (CuFunction *, function), (CuModule, module), (const char *, symbol)) {
    *function = map_get(&module->functions, symbol);
    if (*function)
        return CUDA_SUCCESS;

    Error err;
    Kernel *kernel = fake_device->backend->find_kernel(fake_device, module->module, symbol, &err);
    if (!kernel)
        return CUDA_ERROR_NOT_FOUND;

    *function = new_function(module, kernel);
    map_put(&fake_arena, &module->functions, (*function)->symbol, *function);
    return CUDA_SUCCESS;
}

ENTRY(cuModuleGetGlobal_v2, (CuAddress *, address), (size_t *, size_bytes), (CuModule, module),
      (const char *, symbol)) {
    Memory memory;
    Error err;
    if (!fake_device->backend->find_variable(fake_device, module->module, symbol, &memory, &err))
        return CUDA_ERROR_NOT_FOUND;

    memory_add(memory.address, memory.size_bytes);
    LIST_PUSH(&fake_arena, module->variables, memory.address);
    if (address)
        *address = memory.address;
    if (size_bytes)
        *size_bytes = memory.size_bytes;
    return CUDA_SUCCESS;
}

ENTRY(cuFuncGetName, (const char **, symbol), (CuFunction, function)) {
    *symbol = function->symbol;
    return CUDA_SUCCESS;
}

ENTRY(cuFuncGetModule, (CuModule *, module), (CuFunction, function)) {
    *module = function->module;
    return CUDA_SUCCESS;
}

/* The stand-in has no libraries, so no handle is a CUkernel. */
ENTRY(cuKernelGetName, (const char **, symbol), (CuFunction, kernel)) {
    return CUDA_ERROR_INVALID_HANDLE;
}

ENTRY(cuKernelGetFunction, (CuFunction *, function), (CuFunction, kernel)) {
    return CUDA_ERROR_INVALID_HANDLE;
}

static size_t parameter_offset(CuFunction function, size_t index) {
    PtxVariable *const *parameters = function->ptx->parameters.items;
    size_t offset_bytes = 0;
    for (size_t i = 1; i <= index; i++)
        offset_bytes = ROUND_UP(offset_bytes + parameters[i - 1]->size_bytes, parameters[i]->alignment);
    return offset_bytes;
}

ENTRY(cuFuncGetParamInfo, (CuFunction, function), (size_t, index), (size_t *, offset_bytes), (size_t *, size_bytes)) {
    if (index >= function->ptx->parameters.count)
        return CUDA_ERROR_INVALID_VALUE;

    *offset_bytes = parameter_offset(function, index);
    if (size_bytes)
        *size_bytes = function->ptx->parameters.items[index]->size_bytes;
    return CUDA_SUCCESS;
}

/* Any other attribute is 0. */
ENTRY(cuFuncGetAttribute, (int *, value), (int, attribute), (CuFunction, function)) {
    const int values[] = {
        [CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK] = function->usage.max_block_threads,
        [CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES] = function->usage.static_shared_bytes,
        [CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES] = function->usage.local_bytes,
        [CU_FUNC_ATTRIBUTE_NUM_REGS] = function->usage.registers,
        [CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES] = function->allowed_shared_bytes,
    };
    *value = (size_t)attribute < COUNT(values) ? values[attribute] : 0;
    return CUDA_SUCCESS;
}

ENTRY(cuFuncSetAttribute, (CuFunction, function), (int, attribute), (int, value)) {
    if (attribute != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)
        return CUDA_ERROR_NOT_SUPPORTED;
    if (value < 0 || (size_t)value + (size_t)function->usage.static_shared_bytes > fake_gpu.max_shared_bytes)
        return CUDA_ERROR_INVALID_VALUE;

    function->allowed_shared_bytes = value;
    return CUDA_SUCCESS;
}

static unsigned resident_blocks(CuFunction function, unsigned threads, size_t shared_bytes) {
    Occupancy occupancy = {0};
    occupancy_of(&fake_gpu, &function->usage, threads, shared_bytes, &occupancy);
    return occupancy.blocks;
}

ENTRY(cuOccupancyMaxActiveBlocksPerMultiprocessor, (int *, blocks), (CuFunction, function), (int, threads),
      (size_t, shared_bytes)) {
    *blocks = (int)resident_blocks(function, (unsigned)threads, shared_bytes);
    return CUDA_SUCCESS;
}

/* Launches */

static CuResult check_shape(CuFunction function, const LaunchShape *shape) {
    Error ignored;
    if (!check_launch_limits(&fake_gpu, &function->usage, shape, &ignored) ||
        shape->shared_bytes > (size_t)function->allowed_shared_bytes)
        return CUDA_ERROR_INVALID_VALUE;

    unsigned threads = shape->block[0] * shape->block[1] * shape->block[2];
    uint64_t blocks = (uint64_t)shape->grid[0] * shape->grid[1] * shape->grid[2];
    if (shape->cooperative &&
        blocks > (uint64_t)resident_blocks(function, threads, shape->shared_bytes) * fake_gpu.multiprocessors)
        return CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE;
    return CUDA_SUCCESS;
}

/* `extra` is a list of keys and values, in which key 1 has all of the arguments in one buffer. */
static KernelArg *read_arguments(Arena *arena, CuFunction function, void **arguments, void **extra) {
    const char *packed = NULL;
    for (; extra && *extra; extra += 2)
        if (*extra == (void *)1)
            packed = extra[1];

    const PtxVariables *parameters = &function->ptx->parameters;
    if (parameters->count && !arguments && !packed)
        return NULL;

    KernelArg *args = NEW_ARRAY(arena, KernelArg, parameters->count + 1);
    for (size_t i = 0; i < parameters->count; i++) {
        const void *bytes = arguments ? arguments[i] : packed + parameter_offset(function, i);
        args[i] = (KernelArg){ARG_BYTES, bytes, parameters->items[i]->size_bytes};
    }
    return args;
}

static void log_launch(Arena *arena, CuFunction function, const LaunchShape *shape, const KernelArg *args) {
    Text bytes = {.arena = arena};
    for (size_t i = 0; i < function->ptx->parameters.count; i++)
        text_format(&bytes, " %s", format_hex(arena, args[i].bytes, args[i].size_bytes));

    const uint32_t *grid = shape->grid, *block = shape->block;
    call_log("launch %s %u,%u,%u %u,%u,%u %zu%s\n", function->symbol, grid[0], grid[1], grid[2], block[0], block[1],
             block[2], shape->shared_bytes, text_string(&bytes));
}

static CuResult run(CuFunction function, LaunchShape shape, const KernelArg *args) {
    static const CuResult fault_codes[] = {
        [FAULT_ASSERT] = CUDA_ERROR_ASSERT, [FAULT_ADDRESS] = CUDA_ERROR_ILLEGAL_ADDRESS};
    const Backend *backend = fake_device->backend;
    Error err;
    shape.cooperative = false; /* a kernel that needs it to be cannot be translated */
    if (!backend->launch(fake_device, NULL, function->kernel, &shape, args, function->ptx->parameters.count, &err))
        return give_up(CUDA_ERROR_NOT_SUPPORTED, &err);
    if (backend->finish(fake_device, &err))
        return CUDA_SUCCESS;

    FaultKind fault = translated_last_fault(fake_device);
    bool has_own_code = fault < COUNT(fault_codes) && fault_codes[fault];
    fake_fault = has_own_code ? fault_codes[fault] : CUDA_ERROR_LAUNCH_FAILED;
    return CUDA_SUCCESS;
}

static CuResult launch(CuFunction function, LaunchShape shape, CuStream stream, void **arguments, void **extra) {
    if (fake_fault)
        return fake_fault;
    CuResult code = function ? check_shape(function, &shape) : CUDA_ERROR_INVALID_HANDLE;
    if (code)
        return code;
    if (stream_is_captured(stream))
        return capture_launch(function, &shape, arguments);

    Arena arena = {0};
    const KernelArg *args = read_arguments(&arena, function, arguments, extra);
    if (args)
        log_launch(&arena, function, &shape, args);
    else
        code = CUDA_ERROR_INVALID_VALUE;

    if (!code && !function->waits_for_host)
        code = run(function, shape, args);
    arena_free(&arena);

    if (!code)
        stream_add_work(stream, CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, function->symbol, KERNEL_NS);
    return code;
}

ENTRY(cuLaunchKernel, (CuFunction, function), (unsigned, grid_x), (unsigned, grid_y), (unsigned, grid_z),
      (unsigned, block_x), (unsigned, block_y), (unsigned, block_z), (unsigned, shared_bytes), (CuStream, stream),
      (void **, arguments), (void **, extra)) {
    LaunchShape shape = {{grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, .shared_bytes = shared_bytes};
    return launch(function, shape, stream, arguments, extra);
}

ENTRY(cuLaunchKernelEx, (const CuLaunchConfig *, config), (CuFunction, function), (void **, arguments),
      (void **, extra)) {
    LaunchShape shape = {.shared_bytes = config->shared_bytes};
    memcpy(shape.grid, config->grid, sizeof shape.grid);
    memcpy(shape.block, config->block, sizeof shape.block);

    for (unsigned i = 0; i < config->attribute_count; i++) {
        if (config->attributes[i].id != CU_LAUNCH_ATTRIBUTE_COOPERATIVE)
            return CUDA_ERROR_NOT_SUPPORTED;
        shape.cooperative = config->attributes[i].value[0];
    }
    return launch(function, shape, config->stream, arguments, extra);
}
