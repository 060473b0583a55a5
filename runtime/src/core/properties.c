#include "core/properties.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "base/hash.h"

enum { TEXTURE_EXTENT = 1 << 17, SURFACE_EXTENT = 1 << 15, LAYERS = 2048 };
enum { MOST_SHARED_BYTES = 227 << 10, DRIVER_SHARED_BYTES = 64 };

void fill_properties(const Context *context, struct cudaDeviceProp *properties) {
    const DeviceInfo *info = &context->info;
    /* Programs launch with all that they are told of, and a GPU's driver takes a few bytes of it for itself. */
    size_t shared_bytes =
        MIN(info->max_shared_bytes - (info->is_gpu ? DRIVER_SHARED_BYTES : 0), (uint64_t)MOST_SHARED_BYTES);
    int threads = MIN((int)info->max_block_threads, CUDA_BLOCK_THREADS);
    /* The compute units of an Intel GPU are smaller than what one block runs on. */
    bool knows_resident_blocks = !info->is_gpu || !strstr(info->vendor, "Intel");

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
        .deviceOverlap = 1,
        .concurrentKernels = 1,
        .cooperativeLaunch = knows_resident_blocks,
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
    sscanf(info->identity, "pci-%4x:%2x:%2x", (unsigned *)&properties->pciDomainID, (unsigned *)&properties->pciBusID,
           (unsigned *)&properties->pciDeviceID);
}
