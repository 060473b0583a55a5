/* OpenCL cannot map memory at an address of the program's choice, so these are refused, as NVIDIA's driver refuses them
 * on a device that lacks the attribute. */
#include "api/driver.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

#define REFUSED(name, ...)                                                                                             \
    FORWARD(name, (__VA_ARGS__),                                                                                       \
            report(cudaErrorNotSupported, #name " needs virtual memory management, which OpenCL does not have"))

/* NOLINTBEGIN(misc-unused-parameters) */
REFUSED(cuMemGetAllocationGranularity, size_t *granularity, const CUmemAllocationProp *properties,
        CUmemAllocationGranularity_flags option)
REFUSED(cuMemAddressReserve, CUdeviceptr *pointer, size_t size, size_t alignment, CUdeviceptr address,
        unsigned long long flags)
REFUSED(cuMemAddressFree, CUdeviceptr pointer, size_t size)
REFUSED(cuMemCreate, CUmemGenericAllocationHandle *handle, size_t size, const CUmemAllocationProp *properties,
        unsigned long long flags)
REFUSED(cuMemRelease, CUmemGenericAllocationHandle handle)
REFUSED(cuMemMap, CUdeviceptr pointer, size_t size, size_t offset, CUmemGenericAllocationHandle handle,
        unsigned long long flags)
REFUSED(cuMemUnmap, CUdeviceptr pointer, size_t size)
REFUSED(cuMemSetAccess, CUdeviceptr pointer, size_t size, const CUmemAccessDesc *access, size_t count)
/* NOLINTEND(misc-unused-parameters) */
