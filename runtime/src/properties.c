/* What a device says of itself, and its settings. It presents as compute capability 7.0, with OpenCL's figures where
 * OpenCL has them and that generation's where it has none. */
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "base/hash.h"
#include "runtime.h"

enum { TEXTURE_EXTENT = 1 << 17, SURFACE_EXTENT = 1 << 15, LAYERS = 2048 };
enum { MOST_SHARED_BYTES = 227 << 10, DRIVER_SHARED_BYTES = 64 };

void fill_properties(const Context *context, struct cudaDeviceProp *properties) {
    const DeviceInfo *info = &context->info;
    /* Programs launch with all that they are told of, and a GPU's driver takes a few bytes of it for itself. */
    size_t shared_bytes =
        MIN(info->max_shared_bytes - (info->is_gpu ? DRIVER_SHARED_BYTES : 0), (uint64_t)MOST_SHARED_BYTES);
    int threads = MIN((int)info->max_block_threads, CUDA_BLOCK_THREADS);
    *properties = (struct cudaDeviceProp){
        .totalGlobalMem = info->memory_bytes,
        .totalConstMem = 64 << 10,
        .memPitch = INT_MAX,
        .sharedMemPerBlock = MIN(shared_bytes, (size_t)CUDA_STATIC_SHARED_BYTES),
        .sharedMemPerBlockOptin = shared_bytes,
        .sharedMemPerMultiprocessor = MAX(shared_bytes, info->is_gpu ? info->multiprocessor_shared_bytes : 0),
        .textureAlignment = 256,
        .texturePitchAlignment = 32,
        .surfaceAlignment = 256,
        .major = 7,
        .multiProcessorCount = (int)info->multiprocessors,
        .warpSize = 32,
        .clockRate = (int)info->clock_mhz * 1000,
        .l2CacheSize = (int)MIN(info->l2_bytes, (uint64_t)INT_MAX),
        .regsPerBlock = 65536,
        .regsPerMultiprocessor = 65536,
        .maxThreadsPerMultiProcessor = 2 * threads,
        .maxBlocksPerMultiProcessor = 32,
        .maxThreadsPerBlock = threads,
        .maxThreadsDim = {MIN(threads, (int)info->max_block[0]), MIN(threads, (int)info->max_block[1]),
                          MIN(64, (int)info->max_block[2])},
        .maxGridSize = {INT_MAX, 65535, 65535},
        .maxTexture1D = TEXTURE_EXTENT,
        .maxTexture1DLinear = 1 << 28,
        .maxTexture2D = {TEXTURE_EXTENT, TEXTURE_EXTENT / 2},
        .maxTexture2DLinear = {TEXTURE_EXTENT, TEXTURE_EXTENT / 2, 1 << 21},
        .maxTexture3D = {SURFACE_EXTENT / 2, SURFACE_EXTENT / 2, SURFACE_EXTENT / 2},
        .maxTextureCubemap = SURFACE_EXTENT,
        .maxTexture1DLayered = {SURFACE_EXTENT, LAYERS},
        .maxTexture2DLayered = {SURFACE_EXTENT, SURFACE_EXTENT, LAYERS},
        .maxSurface1D = SURFACE_EXTENT,
        .maxSurface2D = {TEXTURE_EXTENT, TEXTURE_EXTENT / 2},
        .maxSurface3D = {SURFACE_EXTENT / 2, SURFACE_EXTENT / 2, SURFACE_EXTENT / 2},
        .integrated = !info->is_gpu,
        .deviceOverlap = 1, /* programs take this to mean that streams and Async copies work */
        .asyncEngineCount = 1,
        .canMapHostMemory = 1,
        .unifiedAddressing = 1,
        .managedMemory = 1,
        .hostRegisterSupported = 1,
        .memoryPoolsSupported = 1,
        .singleToDoublePrecisionPerfRatio = 2,
    };
    snprintf(properties->name, sizeof properties->name, "%s", info->name);
    Hash identity = {0};
    hash_add_string(&identity, info->identity);
    hash_add_string(&identity, info->name);
    memcpy(properties->uuid.bytes, &identity, sizeof properties->uuid.bytes);
    /* NOLINTNEXTLINE(cert-err34-c): an identity that is no PCI address leaves zeros */
    sscanf(info->identity, "%4x:%2x:%2x", (unsigned *)&properties->pciDomainID, (unsigned *)&properties->pciBusID,
           (unsigned *)&properties->pciDeviceID);
}

cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *properties, int device) {
    Context *context;
    REQUIRE(properties);
    TRY(LOCKED(context_find(device, &context)));
    fill_properties(context, properties);
    return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int *value, enum cudaDeviceAttr attribute, int device) {
    struct cudaDeviceProp properties;
    REQUIRE(value);
    TRY(cudaGetDeviceProperties(&properties, device));
#define READ_MEMBER(name, NAME, number, member)                                                                        \
    case number:                                                                                                       \
        *value = (int)properties.member;                                                                               \
        return cudaSuccess;
    switch (attribute) { __LATHE_DEVICE_ATTRIBUTES(READ_MEMBER) }
    return note_error(cudaErrorInvalidValue);
}

cudaError_t cudaDeviceGetPCIBusId(char *text, int length, int device) {
    struct cudaDeviceProp properties;
    REQUIRE(text && length > 0);
    TRY(cudaGetDeviceProperties(&properties, device));
    snprintf(text, length, "%04x:%02x:%02x.0", properties.pciDomainID, properties.pciBusID, properties.pciDeviceID);
    return cudaSuccess;
}

/* All devices have one compute capability, so they differ in memory alone. */
cudaError_t cudaChooseDevice(int *device, const struct cudaDeviceProp *wanted) {
    int count;
    REQUIRE(device && wanted);
    TRY(cudaGetDeviceCount(&count));
    *device = 0;
    for (int i = count - 1; i >= 0; i--) {
        struct cudaDeviceProp properties;
        TRY(cudaGetDeviceProperties(&properties, i));
        if (properties.totalGlobalMem >= wanted->totalGlobalMem)
            *device = i;
    }
    return cudaSuccess;
}

_Static_assert((int)cudaLimitStackSize == LIMIT_STACK && (int)cudaLimitPrintfFifoSize == LIMIT_PRINTF &&
                   (int)cudaLimitMallocHeapSize == LIMIT_HEAP,
               "the back end numbers its limits as CUDA does");

static cudaError_t set_limit(Device *device, TranslatedLimit limit, size_t size_bytes) {
    enum { MOST_STACK_BYTES = 512 << 10 };
    if (limit >= LIMIT_COUNT)
        return cudaErrorUnsupportedLimit;
    REQUIRE((limit != LIMIT_STACK || size_bytes <= MOST_STACK_BYTES) &&
            translated_set_limit(device, limit, size_bytes));
    return cudaSuccess;
}

cudaError_t cudaDeviceSetLimit(enum cudaLimit limit, size_t value) {
    return WITH_DEVICE(set_limit(context_current()->device, (TranslatedLimit)limit, value));
}

cudaError_t cudaDeviceGetLimit(size_t *value, enum cudaLimit limit) {
    REQUIRE(value);
    if ((TranslatedLimit)limit >= LIMIT_COUNT)
        return note_error(cudaErrorUnsupportedLimit);
    return WITH_DEVICE((*value = translated_limit(context_current()->device, (TranslatedLimit)limit), cudaSuccess));
}

/* The next six are preferences, which CUDA too is free to ignore. */

cudaError_t cudaSetDeviceFlags(unsigned flags) {
    REQUIRE(flags < 2 * cudaDeviceLmemResizeToMax);
    return WITH_DEVICE((context_current()->flags = flags, cudaSuccess));
}

cudaError_t cudaGetDeviceFlags(unsigned *flags) {
    REQUIRE(flags);
    return WITH_DEVICE((*flags = context_current()->flags | cudaDeviceMapHost, cudaSuccess));
}

cudaError_t cudaDeviceSetCacheConfig(enum cudaFuncCache preference) {
    REQUIRE(preference <= cudaFuncCachePreferEqual);
    return WITH_DEVICE((context_current()->cache_preference = preference, cudaSuccess));
}

cudaError_t cudaDeviceGetCacheConfig(enum cudaFuncCache *preference) {
    REQUIRE(preference);
    return WITH_DEVICE((*preference = context_current()->cache_preference, cudaSuccess));
}

cudaError_t cudaDeviceSetSharedMemConfig(enum cudaSharedMemConfig banks) {
    REQUIRE(banks <= cudaSharedMemBankSizeEightByte);
    return WITH_DEVICE((context_current()->bank_preference = banks, cudaSuccess));
}

cudaError_t cudaDeviceGetSharedMemConfig(enum cudaSharedMemConfig *banks) {
    REQUIRE(banks);
    return WITH_DEVICE((*banks = MAX(context_current()->bank_preference, cudaSharedMemBankSizeFourByte), cudaSuccess));
}

cudaError_t cudaDeviceGetStreamPriorityRange(int *least, int *greatest) {
    if (least)
        *least = 0;
    if (greatest)
        *greatest = 0;
    return cudaSuccess;
}

cudaError_t cudaDeviceCanAccessPeer(int *can_access, int device, int peer) {
    Context *context;
    REQUIRE(can_access);
    *can_access = 0;
    TRY(LOCKED(context_find(device, &context)));
    return LOCKED(context_find(peer, &context));
}

cudaError_t cudaDeviceEnablePeerAccess(int peer, unsigned flags) {
    Context *context;
    REQUIRE(!flags);
    TRY(LOCKED(context_find(peer, &context)));
    return note_error(context == context_current() ? cudaErrorInvalidDevice : cudaErrorPeerAccessUnsupported);
}

cudaError_t cudaDeviceDisablePeerAccess(int peer) {
    Context *context;
    TRY(LOCKED(context_find(peer, &context)));
    return note_error(cudaErrorPeerAccessNotEnabled);
}

cudaError_t cudaRuntimeGetVersion(int *version) {
    REQUIRE(version);
    *version = CUDART_VERSION;
    return cudaSuccess;
}

cudaError_t cudaDriverGetVersion(int *version) {
    return cudaRuntimeGetVersion(version);
}

/* As in CUDA when no profiler is attached, these have nothing to do. */

cudaError_t cudaProfilerStart(void) {
    return WITH_DEVICE(cudaSuccess);
}

cudaError_t cudaProfilerStop(void) {
    return WITH_DEVICE(cudaSuccess);
}
