/* The driver API's devices, contexts, streams and events. */
#include <stdio.h>

#include "api/driver.h"
#include "core/allocation.h"
#include "core/stream.h"

static DriverContext primary_contexts[MAX_DEVICES];

static cudaError_t check_device(CUdevice device) {
    Context *context;
    return LOCKED(context_find(device, &context));
}

static cudaError_t get_device(CUdevice *device, int ordinal) {
    REQUIRE(device);
    *device = ordinal;
    return check_device(ordinal);
}

static cudaError_t get_name(char *name, int length, CUdevice device) {
    struct cudaDeviceProp properties;
    REQUIRE(name && length > 0);
    TRY(cudaGetDeviceProperties(&properties, device));
    snprintf(name, length, "%s", properties.name);
    return cudaSuccess;
}

static cudaError_t get_uuid(CUuuid *uuid, CUdevice device) {
    struct cudaDeviceProp properties;
    REQUIRE(uuid);
    TRY(cudaGetDeviceProperties(&properties, device));
    *uuid = properties.uuid;
    return cudaSuccess;
}

static cudaError_t get_memory_size(size_t *size, CUdevice device) {
    struct cudaDeviceProp properties;
    REQUIRE(size);
    TRY(cudaGetDeviceProperties(&properties, device));
    *size = properties.totalGlobalMem;
    return cudaSuccess;
}

static cudaError_t get_capability(int *major, int *minor, CUdevice device) {
    TRY(cudaDeviceGetAttribute(major, cudaDevAttrComputeCapabilityMajor, device));
    return cudaDeviceGetAttribute(minor, cudaDevAttrComputeCapabilityMinor, device);
}

static cudaError_t get_properties(CUdevprop *properties, CUdevice device) {
    struct cudaDeviceProp all;
    REQUIRE(properties);
    TRY(cudaGetDeviceProperties(&all, device));

    *properties = (CUdevprop){
        .maxThreadsPerBlock = all.maxThreadsPerBlock,
        .maxThreadsDim = {all.maxThreadsDim[0], all.maxThreadsDim[1], all.maxThreadsDim[2]},
        .maxGridSize = {all.maxGridSize[0], all.maxGridSize[1], all.maxGridSize[2]},
        .sharedMemPerBlock = (int)all.sharedMemPerBlock,
        .totalConstantMemory = (int)all.totalConstMem,
        .SIMDWidth = all.warpSize,
        .memPitch = (int)all.memPitch,
        .regsPerBlock = all.regsPerBlock,
        .clockRate = all.clockRate,
        .textureAlign = (int)all.textureAlignment,
    };
    return cudaSuccess;
}

static cudaError_t pop_context(CUcontext *context) {
    if (context)
        *context = driver_context_current();
    return driver_context_pop();
}

static cudaError_t set_context(CUcontext context) {
    driver_context_pop();
    return context ? driver_context_push(context) : cudaSuccess;
}

static cudaError_t get_primary_context(CUcontext *context, CUdevice device) {
    REQUIRE(context);
    TRY(check_device(device));
    primary_contexts[device].ordinal = device;
    *context = &primary_contexts[device];
    return cudaSuccess;
}

/* A thread that has used the runtime API is in the primary context. */
static cudaError_t get_context(CUcontext *context) {
    REQUIRE(context);
    *context = driver_context_current();
    if (*context || !context_current()->device)
        return cudaSuccess;
    return get_primary_context(context, context_current()->ordinal);
}

static cudaError_t get_stream_context(CUstream handle, CUcontext *context) {
    cudaStream_t stream;
    REQUIRE(context);
    TRY(stream_find(handle, &stream));

    int ordinal = stream_context(stream)->ordinal;
    *context = driver_context_current();
    return *context && (*context)->ordinal == ordinal ? cudaSuccess : get_primary_context(context, ordinal);
}

static cudaError_t create_context(CUcontext *context, unsigned flags, CUdevice device) {
    REQUIRE(context && flags < 2 * cudaDeviceLmemResizeToMax);
    TRY(check_device(device));

    *context = must_allocate(sizeof **context);
    (*context)->ordinal = device;
    return driver_context_push(*context);
}

/* Other threads may still have it as their current one, so its own few bytes are kept. */
static cudaError_t destroy_context(CUcontext context) {
    REQUIRE(context);
    cudaError_t error = LOCKED(blocks_free_owned_by(context));
    if (driver_context_current() != context)
        return error;

    error = cudaDeviceSynchronize();
    driver_context_pop();
    return error;
}

/* clang-format off */
FORWARD(cuInit, (unsigned flags), flags ? cudaErrorInvalidValue : check_device(0))
FORWARD(cuDriverGetVersion, (int *version), cudaDriverGetVersion(version))
FORWARD(cuDeviceGet, (CUdevice *device, int ordinal), get_device(device, ordinal))
FORWARD(cuDeviceGetCount, (int *count), cudaGetDeviceCount(count))
FORWARD(cuDeviceGetAttribute, (int *value, CUdevice_attribute attribute, CUdevice device),
        cudaDeviceGetAttribute(value, (enum cudaDeviceAttr)attribute, device))
FORWARD(cuDeviceGetPCIBusId, (char *text, int length, CUdevice device), cudaDeviceGetPCIBusId(text, length, device))
FORWARD(cuDeviceCanAccessPeer, (int *can_access, CUdevice device, CUdevice peer),
        cudaDeviceCanAccessPeer(can_access, device, peer))
FORWARD(cuDeviceGetName, (char *name, int length, CUdevice device), get_name(name, length, device))
FORWARD(cuDeviceGetUuid, (CUuuid *uuid, CUdevice device), get_uuid(uuid, device))
FORWARD(cuDeviceTotalMem, (size_t *size, CUdevice device), get_memory_size(size, device))
FORWARD(cuDeviceComputeCapability, (int *major, int *minor, CUdevice device), get_capability(major, minor, device))
FORWARD(cuDeviceGetProperties, (CUdevprop *properties, CUdevice device), get_properties(properties, device))

FORWARD(cuCtxCreate, (CUcontext *context, unsigned flags, CUdevice device), create_context(context, flags, device))
FORWARD(cuCtxDestroy, (CUcontext context), destroy_context(context))
FORWARD(cuCtxPushCurrent, (CUcontext context), LOCKED(driver_context_push(context)))
FORWARD(cuCtxPopCurrent, (CUcontext *context), LOCKED(pop_context(context)))
FORWARD(cuCtxSetCurrent, (CUcontext context), LOCKED(set_context(context)))
FORWARD(cuCtxGetCurrent, (CUcontext *context), get_context(context))
FORWARD(cuCtxSetLimit, (CUlimit limit, size_t value), cudaDeviceSetLimit((enum cudaLimit)limit, value))
FORWARD(cuCtxGetLimit, (size_t *value, CUlimit limit), cudaDeviceGetLimit(value, (enum cudaLimit)limit))
FORWARD(cuCtxSetCacheConfig, (CUfunc_cache preference), cudaDeviceSetCacheConfig((enum cudaFuncCache)preference))
FORWARD(cuDevicePrimaryCtxRetain, (CUcontext *context, CUdevice device), get_primary_context(context, device))
FORWARD(cuCtxGetDevice, (CUdevice *device), cudaGetDevice(device))
FORWARD(cuCtxSynchronize, (void), cudaDeviceSynchronize())
FORWARD(cuCtxGetStreamPriorityRange, (int *least, int *greatest), cudaDeviceGetStreamPriorityRange(least, greatest))
FORWARD(cuProfilerStart, (void), cudaProfilerStart())
FORWARD(cuProfilerStop, (void), cudaProfilerStop())
FORWARD(cuDevicePrimaryCtxRelease, (CUdevice device), check_device(device))

FORWARD(cuStreamCreateWithPriority, (CUstream *stream, unsigned flags, int priority),
        cudaStreamCreateWithPriority(stream, flags, priority))
FORWARD(cuLaunchHostFunc, (CUstream stream, CUhostFn function, void *data), cudaLaunchHostFunc(stream, function, data))
FORWARD(cuStreamCreate, (CUstream *stream, unsigned flags), cudaStreamCreateWithFlags(stream, flags))
FORWARD(cuStreamDestroy, (CUstream stream), cudaStreamDestroy(stream))
FORWARD(cuStreamGetCtx, (CUstream stream, CUcontext *context), LOCKED(get_stream_context(stream, context)))
FORWARD(cuStreamGetFlags, (CUstream stream, unsigned *flags), cudaStreamGetFlags(stream, flags))
FORWARD(cuStreamGetPriority, (CUstream stream, int *priority), cudaStreamGetPriority(stream, priority))
FORWARD(cuStreamQuery, (CUstream stream), cudaStreamQuery(stream))
FORWARD(cuStreamSynchronize, (CUstream stream), cudaStreamSynchronize(stream))
FORWARD(cuStreamWaitEvent, (CUstream stream, CUevent event, unsigned flags), cudaStreamWaitEvent(stream, event, flags))
FORWARD(cuStreamAddCallback, (CUstream stream, CUstreamCallback callback, void *data, unsigned flags),
        cudaStreamAddCallback(stream, (cudaStreamCallback_t)callback, data, flags))
FORWARD(cuEventCreate, (CUevent *event, unsigned flags), cudaEventCreateWithFlags(event, flags))
FORWARD(cuEventDestroy, (CUevent event), cudaEventDestroy(event))
FORWARD(cuEventRecord, (CUevent event, CUstream stream), cudaEventRecord(event, stream))
FORWARD(cuEventRecordWithFlags, (CUevent event, CUstream stream, unsigned flags),
        cudaEventRecordWithFlags(event, stream, flags))
FORWARD(cuEventQuery, (CUevent event), cudaEventQuery(event))
FORWARD(cuEventSynchronize, (CUevent event), cudaEventSynchronize(event))
FORWARD(cuEventElapsedTime, (float *milliseconds, CUevent start, CUevent end),
        cudaEventElapsedTime(milliseconds, start, end))
/* clang-format on */
