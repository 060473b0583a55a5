/* The runtime API with its C++ overloads and, in a CUDA source file, the device library. */
#ifndef __CUDA_RUNTIME_H__
#define __CUDA_RUNTIME_H__

#include "host_defines.h"

#ifdef __LATHE_DEVICE_CODE__
#include "lathe/device_library.h"
#endif

#include "cuda_runtime_api.h"
#include "library_types.h"

#ifdef __cplusplus
#include "lathe/runtime_overloads.h"
#include "lathe/texture_references.h"
#endif

#ifdef __LATHE_DEVICE_CODE__
#include "lathe/device_textures.h"

/* Thrust and CUB name these whether or not a kernel launches kernels. One that does is refused by the translator. */
extern "C" {
__device__ void *cudaGetParameterBuffer(size_t alignment, size_t size);
__device__ cudaError_t cudaLaunchDevice(void *kernel, void *arguments, dim3 grid, dim3 block, unsigned shared_bytes,
                                        cudaStream_t stream);
__device__ cudaError_t __cudaDeviceSynchronizeDeprecationAvoidance(void);
}
#endif

#endif
