/* The driver API in terms of the runtime's, whose error numbers it shares, and Coriander's counters. */
#include <stdio.h>
#include <stdlib.h>

#include "cuda.h"
#include "runtime.h"

enum { CONTEXT_STACK_DEPTH = 32 };
static const size_t module_limit_bytes = (size_t)1 << 30;

struct CUctx_st {
    int ordinal;
    unsigned serial; /* tells one set of counts from another */
    int launches, different_kernels;
};

static struct CUctx_st primary_contexts[MAX_DEVICES];
static _Thread_local struct CUctx_st thread_counts;
static _Thread_local CUcontext stack[CONTEXT_STACK_DEPTH];
static _Thread_local unsigned depth;

static struct CUctx_st *counts(void) {
    return depth ? stack[depth - 1] : &thread_counts;
}

void count_launch(Symbol *symbol) {
    static unsigned serials;
    struct CUctx_st *context = counts();
    context->launches++;
    if (!context->serial)
        context->serial = ++serials;
    if (symbol->counted_by.count && symbol->counted_by.items[symbol->counted_by.count - 1] == context->serial)
        return;
    LIST_EACH (serial, symbol->counted_by)
        if (*serial == context->serial)
            return;
    LIST_PUSH(&symbol->image->arena, symbol->counted_by, context->serial);
    context->different_kernels++;
}

/* The functions of hostside_opencl_funcs_ext.h, under their C++ names. */
EXPORT int count_different_kernels(void) __asm__("_ZN4cocl19getNumCachedKernelsEv");
EXPORT int count_launches(void) __asm__("_ZN4cocl17getNumKernelCallsEv");
EXPORT int count_sources(void) __asm__("_ZN4cocl15getNumClSourcesEv");

int count_different_kernels(void) {
    return counts()->different_kernels;
}

int count_launches(void) {
    return counts()->launches;
}

int count_sources(void) {
    return image_count();
}

/* The driver's errors are not for cudaGetLastError. */
#define FORWARD(name, parameters, ...)                                                                                 \
    CUresult name parameters {                                                                                         \
        last_error_set_aside();                                                                                        \
        return (CUresult)last_error_restore((cudaError_t)(__VA_ARGS__));                                               \
    }
#define NEED(condition)                                                                                                \
    do {                                                                                                               \
        if (!(condition))                                                                                              \
            return CUDA_ERROR_INVALID_VALUE;                                                                           \
    } while (0)

static cudaError_t check_device(CUdevice device) {
    Context *context;
    return LOCKED(context_find(device, &context));
}

static cudaError_t fill(CUdeviceptr to, uint32_t value, size_t value_bytes, size_t count, CUstream stream) {
    return WITH_DEVICE(
        fill_box((Pitched){(char *)to}, make_cudaExtent(count * value_bytes, 1, 1), value, value_bytes, stream));
}

/* clang-format off */
FORWARD(cuInit, (unsigned flags), flags ? cudaErrorInvalidValue : check_device(0))
FORWARD(cuDriverGetVersion, (int *version), cudaDriverGetVersion(version))
FORWARD(cuDeviceGet, (CUdevice *device, int ordinal), device ? check_device(*device = ordinal) : cudaErrorInvalidValue)
FORWARD(cuDeviceGetCount, (int *count), cudaGetDeviceCount(count))
FORWARD(cuDeviceGetAttribute, (int *value, CUdevice_attribute attribute, CUdevice device),
        cudaDeviceGetAttribute(value, (enum cudaDeviceAttr)attribute, device))
FORWARD(cuDeviceGetPCIBusId, (char *text, int length, CUdevice device), cudaDeviceGetPCIBusId(text, length, device))
FORWARD(cuDeviceCanAccessPeer, (int *can_access, CUdevice device, CUdevice peer),
        cudaDeviceCanAccessPeer(can_access, device, peer))
FORWARD(cuCtxGetDevice, (CUdevice *device), cudaGetDevice(device))
FORWARD(cuCtxSynchronize, (void), cudaDeviceSynchronize())
FORWARD(cuDevicePrimaryCtxRelease, (CUdevice device), check_device(device))

FORWARD(cuMemAlloc, (CUdeviceptr *pointer, size_t size), cudaMalloc((void **)pointer, size))
FORWARD(cuMemAllocManaged, (CUdeviceptr *pointer, size_t size, unsigned flags),
        cudaMallocManaged((void **)pointer, size, flags))
FORWARD(cuMemFree, (CUdeviceptr pointer), cudaFree((void *)pointer))
FORWARD(cuMemAllocHost, (void **pointer, size_t size), cudaMallocHost(pointer, size))
FORWARD(cuMemHostAlloc, (void **pointer, size_t size, unsigned flags), cudaHostAlloc(pointer, size, flags))
FORWARD(cuMemHostGetDevicePointer, (CUdeviceptr *device_pointer, void *host_pointer, unsigned flags),
        cudaHostGetDevicePointer((void **)device_pointer, host_pointer, flags))
FORWARD(cuMemFreeHost, (void *pointer), cudaFreeHost(pointer))
FORWARD(cuMemGetInfo, (size_t *free_bytes, size_t *total_bytes), cudaMemGetInfo(free_bytes, total_bytes))
FORWARD(cuMemcpy, (CUdeviceptr to, CUdeviceptr from, size_t size),
        cudaMemcpy((void *)to, (void *)from, size, cudaMemcpyDefault))
FORWARD(cuMemcpyHtoDAsync, (CUdeviceptr to, const void *from, size_t size, CUstream stream),
        cudaMemcpyAsync((void *)to, from, size, cudaMemcpyHostToDevice, stream))
FORWARD(cuMemcpyDtoHAsync, (void *to, CUdeviceptr from, size_t size, CUstream stream),
        cudaMemcpyAsync(to, (void *)from, size, cudaMemcpyDeviceToHost, stream))
FORWARD(cuMemcpyDtoDAsync, (CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream),
        cudaMemcpyAsync((void *)to, (void *)from, size, cudaMemcpyDeviceToDevice, stream))
FORWARD(cuMemcpyHtoD, (CUdeviceptr to, const void *from, size_t size), cuMemcpyHtoDAsync(to, from, size, NULL))
FORWARD(cuMemcpyDtoH, (void *to, CUdeviceptr from, size_t size), cuMemcpyDtoHAsync(to, from, size, NULL))
FORWARD(cuMemcpyDtoD, (CUdeviceptr to, CUdeviceptr from, size_t size), cuMemcpyDtoDAsync(to, from, size, NULL))
FORWARD(cuMemsetD8, (CUdeviceptr to, unsigned char value, size_t count), fill(to, value, 1, count, NULL))
FORWARD(cuMemsetD16, (CUdeviceptr to, unsigned short value, size_t count), fill(to, value, 2, count, NULL))
FORWARD(cuMemsetD32, (CUdeviceptr to, unsigned value, size_t count), fill(to, value, 4, count, NULL))
FORWARD(cuMemsetD8Async, (CUdeviceptr to, unsigned char value, size_t count, CUstream stream),
        fill(to, value, 1, count, stream))
FORWARD(cuMemsetD32Async, (CUdeviceptr to, unsigned value, size_t count, CUstream stream),
        fill(to, value, 4, count, stream))

FORWARD(cuStreamCreate, (CUstream *stream, unsigned flags), cudaStreamCreateWithFlags(stream, flags))
FORWARD(cuStreamDestroy, (CUstream stream), cudaStreamDestroy(stream))
FORWARD(cuStreamQuery, (CUstream stream), cudaStreamQuery(stream))
FORWARD(cuStreamSynchronize, (CUstream stream), cudaStreamSynchronize(stream))
FORWARD(cuStreamWaitEvent, (CUstream stream, CUevent event, unsigned flags), cudaStreamWaitEvent(stream, event, flags))
FORWARD(cuStreamAddCallback, (CUstream stream, CUstreamCallback callback, void *data, unsigned flags),
        cudaStreamAddCallback(stream, (cudaStreamCallback_t)callback, data, flags))
FORWARD(cuEventCreate, (CUevent *event, unsigned flags), cudaEventCreateWithFlags(event, flags))
FORWARD(cuEventDestroy, (CUevent event), cudaEventDestroy(event))
FORWARD(cuEventRecord, (CUevent event, CUstream stream), cudaEventRecord(event, stream))
FORWARD(cuEventQuery, (CUevent event), cudaEventQuery(event))
FORWARD(cuEventSynchronize, (CUevent event), cudaEventSynchronize(event))
FORWARD(cuEventElapsedTime, (float *milliseconds, CUevent start, CUevent end),
        cudaEventElapsedTime(milliseconds, start, end))

FORWARD(cuModuleLoadData, (CUmodule *module, const void *image),
        module && image ? WITH_DEVICE(image_load(image, module)) : cudaErrorInvalidValue)
FORWARD(cuModuleUnload, (CUmodule module), module ? WITH_DEVICE(image_unload(module)) : cudaErrorInvalidValue)
FORWARD(cuModuleGetFunction, (CUfunction *function, CUmodule module, const char *name),
        function && module && name ? WITH_DEVICE(image_symbol(module, name, true, function)) : cudaErrorInvalidValue)
FORWARD(cuFuncSetAttribute, (CUfunction function, CUfunction_attribute attribute, int value),
        WITH_DEVICE(kernel_set_attribute(function, (enum cudaFuncAttribute)attribute, value)))
FORWARD(cuOccupancyMaxActiveBlocksPerMultiprocessor,
        (int *blocks, CUfunction function, int block_threads, size_t shared_bytes),
        WITH_DEVICE(kernel_occupancy(function, block_threads, shared_bytes, blocks)))
/* clang-format on */

CUresult cuGetErrorName(CUresult error, const char **name) {
    NEED(name);
#define NAME_CASE(runtime_name, NAME, code, meaning)                                                                   \
    case code:                                                                                                         \
        return *name = "CUDA_ERROR_" #NAME, CUDA_SUCCESS;
    switch (error) {
        __LATHE_ERRORS(NAME_CASE)
    default:
        *name = error ? NULL : "CUDA_SUCCESS";
        return error ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
    }
}

CUresult cuGetErrorString(CUresult error, const char **text) {
    NEED(!cuGetErrorName(error, text));
    *text = cudaGetErrorString((cudaError_t)error);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int length, CUdevice device) {
    struct cudaDeviceProp properties;
    NEED(name && length > 0);
    cudaError_t error = cudaGetDeviceProperties(&properties, device);
    snprintf(name, length, "%s", error ? "" : properties.name);
    return (CUresult)error;
}

CUresult cuDeviceTotalMem(size_t *size, CUdevice device) {
    struct cudaDeviceProp properties;
    NEED(size);
    cudaError_t error = cudaGetDeviceProperties(&properties, device);
    *size = error ? 0 : properties.totalGlobalMem;
    return (CUresult)error;
}

CUresult cuDeviceComputeCapability(int *major, int *minor, CUdevice device) {
    CUresult error = cuDeviceGetAttribute(major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device);
    return error ? error : cuDeviceGetAttribute(minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device);
}

CUresult cuDeviceGetProperties(CUdevprop *properties, CUdevice device) {
    struct cudaDeviceProp p;
    NEED(properties);
    cudaError_t error = cudaGetDeviceProperties(&p, device);
    if (!error)
        *properties = (CUdevprop){p.maxThreadsPerBlock,
                                  {p.maxThreadsDim[0], p.maxThreadsDim[1], p.maxThreadsDim[2]},
                                  {p.maxGridSize[0], p.maxGridSize[1], p.maxGridSize[2]},
                                  (int)p.sharedMemPerBlock,
                                  (int)p.totalConstMem,
                                  p.warpSize,
                                  (int)p.memPitch,
                                  p.regsPerBlock,
                                  p.clockRate,
                                  (int)p.textureAlignment};
    return (CUresult)error;
}

CUresult cuCtxPushCurrent(CUcontext context) {
    NEED(context && depth < CONTEXT_STACK_DEPTH);
    stack[depth++] = context;
    return (CUresult)cudaSetDevice(context->ordinal);
}

CUresult cuCtxPopCurrent(CUcontext *context) {
    if (!depth)
        return CUDA_ERROR_INVALID_CONTEXT;
    if (context)
        *context = stack[depth - 1];
    return --depth ? (CUresult)cudaSetDevice(stack[depth - 1]->ordinal) : CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context) {
    cuCtxPopCurrent(NULL);
    return context ? cuCtxPushCurrent(context) : CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
    NEED(context);
    cudaError_t error = check_device(device);
    if (!error)
        (*context = &primary_contexts[device])->ordinal = device;
    return (CUresult)error;
}

CUresult cuCtxGetCurrent(CUcontext *context) {
    NEED(context);
    *context = depth ? stack[depth - 1] : NULL;
    return depth || !context_current()->device ? CUDA_SUCCESS
                                               : cuDevicePrimaryCtxRetain(context, context_current()->ordinal);
}

CUresult cuCtxCreate(CUcontext *context, unsigned flags, CUdevice device) {
    NEED(context && flags < 2 * cudaDeviceLmemResizeToMax);
    cudaError_t error = check_device(device);
    if (error || !(*context = calloc(1, sizeof **context)))
        return error ? (CUresult)error : CUDA_ERROR_OUT_OF_MEMORY;
    (*context)->ordinal = device;
    return cuCtxPushCurrent(*context);
}

/* Other threads may still have it as their current one, so its few bytes are kept. */
CUresult cuCtxDestroy(CUcontext context) {
    NEED(context);
    if (!depth || stack[depth - 1] != context)
        return CUDA_SUCCESS;
    CUresult error = cuCtxSynchronize();
    cuCtxPopCurrent(NULL);
    return error;
}

CUresult cuModuleLoad(CUmodule *module, const char *path) {
    Arena arena = {0};
    Bytes image;
    Error err;
    NEED(path);
    CUresult error = file_read(&arena, path, module_limit_bytes, &image, &err) ? cuModuleLoadData(module, image.data)
                                                                               : CUDA_ERROR_FILE_NOT_FOUND;
    arena_free(&arena);
    return error;
}

static cudaError_t find_global(CUmodule module, const char *name, Memory *memory) {
    Symbol *symbol;
    TRY(image_symbol(module, name, false, &symbol));
    return symbol_memory(context_current(), symbol, memory);
}

CUresult cuModuleGetGlobal(CUdeviceptr *pointer, size_t *size, CUmodule module, const char *name) {
    Memory memory = {0};
    NEED(module && name);
    cudaError_t error = WITH_DEVICE(find_global(module, name, &memory));
    if (pointer)
        *pointer = memory.address;
    if (size)
        *size = memory.size_bytes;
    return (CUresult)error;
}

CUresult cuFuncGetAttribute(int *value, CUfunction_attribute attribute, CUfunction function) {
    struct cudaFuncAttributes a = {0};
    cudaError_t error = WITH_DEVICE(kernel_attributes(function, &a));
    const int values[] = {a.maxThreadsPerBlock,
                          (int)a.sharedSizeBytes,
                          (int)a.constSizeBytes,
                          (int)a.localSizeBytes,
                          a.numRegs,
                          a.ptxVersion,
                          a.binaryVersion,
                          a.cacheModeCA,
                          a.maxDynamicSharedSizeBytes,
                          a.preferredShmemCarveout};
    NEED(value && (size_t)attribute < COUNT(values));
    *value = values[attribute];
    return (CUresult)error;
}

typedef struct {
    CUoccupancyB2DSize of_block;
    size_t fixed_bytes;
} SharedSize;

static size_t shared_size(void *data, int block_threads) {
    const SharedSize *size = data;
    return size->of_block ? size->of_block(block_threads) : size->fixed_bytes;
}

CUresult cuOccupancyMaxPotentialBlockSize(int *grid, int *block, CUfunction function,
                                          CUoccupancyB2DSize shared_of_block, size_t shared_bytes, int limit) {
    SharedSize size = {shared_of_block, shared_bytes};
    return (CUresult)WITH_DEVICE(kernel_best_block(function, limit, shared_size, &size, grid, block));
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                        unsigned block_y, unsigned block_z, unsigned shared_bytes, CUstream stream, void **arguments,
                        void **extra) {
    LaunchShape shape = {{grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, .shared_bytes = shared_bytes};
    Bytes buffer = {0};
    for (; extra && *extra != CU_LAUNCH_PARAM_END; extra += 2) {
        NEED(!arguments && extra[1] &&
             (*extra == CU_LAUNCH_PARAM_BUFFER_POINTER || *extra == CU_LAUNCH_PARAM_BUFFER_SIZE));
        if (*extra == CU_LAUNCH_PARAM_BUFFER_POINTER)
            buffer.data = extra[1];
        else
            buffer.size_bytes = *(unsigned *)extra[1]; /* programs pass an int as often as a size_t */
    }
    cudaError_t error = WITH_DEVICE(launch_kernel(function, shape, arguments, buffer, stream));
    return error == cudaErrorInvalidConfiguration ? CUDA_ERROR_INVALID_VALUE : (CUresult)error;
}
